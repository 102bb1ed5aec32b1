"""A Python plug-in inside its worker process. python/core/worker.cpp calls these methods."""

import platform
import sys
import traceback
from types import FrameType

from ._buffers import Buffers
from ._core import Error, Request, SubjectInfo
from ._devices import open_arrays
from ._imports import TOOLKITS, Imports
from ._kernel import Kernel, registered
from ._launcher import Launcher, Report, summary_of
from ._timer import Timer


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _print_traceback(error: BaseException) -> None:
    """It starts in the user's code. The parent shows what a worker prints."""
    frames = error.__traceback__
    while frames and _package_of(frames.tb_frame) in ("gemmgate", "ast"):
        frames = frames.tb_next
    steps = list(traceback.walk_tb(frames))
    is_from_gemmgate = bool(steps) and _package_of(steps[-1][0]) == "gemmgate"
    if not (is_from_gemmgate and isinstance(error, Error | TypeError)):
        traceback.print_exception(type(error), error, frames)
        return
    # A refusal says what to mend, so only the user's own lines help.
    theirs = (step for step in steps if _package_of(step[0]) != "gemmgate")
    lines = traceback.StackSummary.extract(theirs).format()
    print("Traceback (most recent call last):\n", *lines, sep="", end="", file=sys.stderr)
    traceback.print_exception(type(error), error, None, chain=False)


def _versions() -> str:
    loaded = [name for name in TOOLKITS if name in sys.modules]
    versions = [f"{name} {getattr(sys.modules[name], '__version__', '')}" for name in loaded]
    return ", ".join([f"Python {platform.python_version()}", *versions])


class PluginFile:
    """Kernels are numbered in the order in which the file registers them."""

    def __init__(self, path: str) -> None:
        self._imports = Imports(path)
        self._kernels: list[Kernel] = []
        self._launchers: list[Launcher] = []
        self._timers: dict[str, Timer] = {}  # by library
        self._timer_of_entry: dict[int, Timer] = {}
        self.is_users = self._imports.is_users
        self.new_modules = self._imports.take_new_modules
        self.has_graphs = False

    def load(self) -> str:
        """Returns what is wrong with the file, to follow its name in a message, or else ""."""
        try:
            self._imports.import_file()
        except BaseException as error:  # Even sys.exit(0) leaves no plug-in.
            _print_traceback(error)
            return f"cannot be imported: {summary_of(error)}"
        self._kernels = list(registered)
        if not self._kernels:
            return 'registers no kernel; put @gemmgate.kernel("name") above a function'
        first = self._kernels[0]
        for other in self._kernels:
            if (other.device, other.architecture) != (first.device, first.architecture):
                return (
                    f"gives {first.configuration.name} and {other.configuration.name} another "
                    "device or arch each, and a run has only one; put them in two files"
                )
        return ""

    def describe(self) -> SubjectInfo:
        """Starts the device. Without one, the declarations can still be listed."""
        first = self._kernels[0]
        libraries = sorted({each.library for each in self._kernels})
        info = SubjectInfo()
        info.backend = "+".join(libraries)
        info.configurations = [each.configuration for each in self._kernels]
        try:
            opened = {library: open_arrays(library, first.device) for library in libraries}
        except Error as error:
            info.device_error = str(error).partition("\n")[0]
            return info

        # Configurations share their buffers, so that weights lie on the device only once.
        buffers = {library: Buffers(arrays) for library, arrays in opened.items()}
        self._launchers = [
            Launcher(each.signature, opened[each.library], buffers[each.library])
            for each in self._kernels
        ]
        self._timers = {library: Timer(arrays) for library, arrays in opened.items()}
        arrays = opened[first.library]
        self.has_graphs = arrays.has_graphs
        info.compiler = _versions()
        info.device, info.on_cpu = arrays.device_name, arrays.on_cpu
        info.architecture = first.architecture or arrays.architecture
        info.cache_bytes = arrays.cache_bytes
        return info

    def launch(self, kernel: int, request: Request) -> Report:
        launcher = self._launchers[kernel]
        had_error = launcher.first_error is not None
        report = launcher.launch(request)
        if launcher.first_error is not None and not had_error:
            _print_traceback(launcher.first_error)
        return report

    def prepare_timing(self, entry: int, kernel: int, request: Request) -> None:
        timer = self._timer_of_entry[entry] = self._timers[self._kernels[kernel].library]
        timer.prepare(entry, self._kernels[kernel].signature, request)

    def time(self, entry: int, iterations: int) -> float:
        return self._timer_of_entry[entry].microseconds(entry, iterations)

    def drop_timings(self) -> None:
        for timer in self._timers.values():
            timer.drop()
