"""Runs a launch in a copy of this process, so that a crash, or state that it spoils, ends there."""

import faulthandler
import multiprocessing
import os
import pickle
import resource
import signal
import warnings
from collections.abc import Callable
from typing import TypeVar

from . import _core

_T = TypeVar("_T")


class Died(Exception):
    """The copy ended without a result. `status` is its exit status, or minus its signal."""

    def __init__(self, status: int) -> None:
        super().__init__(
            signal.strsignal(-status) if status < 0 else f"it exited with status {status}"
        )
        self.status = status


def run_in_copy(work: Callable[[], _T], seconds: float) -> _T:
    """Raises Died, or TimeoutError after `seconds`, or OSError if there can be no copy."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    with reader, writer:
        with warnings.catch_warnings():  # about other threads, which the caller allows for
            warnings.simplefilter("ignore")
            child = os.fork()
        if child == 0:
            try:
                faulthandler.disable()
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                _core.use_one_thread()  # OpenMP would wait for threads that were not copied
                writer.send_bytes(pickle.dumps(work()))
            finally:
                os._exit(1)
        writer.close()
        try:
            if not reader.poll(seconds):
                raise TimeoutError(f"no result after {seconds:.0f} s")
            result: _T = pickle.loads(reader.recv_bytes())
            return result
        except EOFError:
            pass
        finally:
            os.kill(child, signal.SIGKILL)  # One that is already dying keeps its own status.
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    raise Died(status)
