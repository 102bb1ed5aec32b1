"""The gate for a Python callable."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ._buffers import Buffers
from ._core import Campaign, Error, ReportFolder, find_architecture
from ._devices import open_arrays
from ._launcher import Launcher
from ._options import Options, make_campaign
from ._results import GateFailure, HazardWarning, NotTested, Result, read_result
from ._signature import Signature, name_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_ONE_AT_A_TIME = threading.RLock()  # HDF5 is not thread-safe


@dataclass(frozen=True)
class Case:
    """The first m rows of one vector, with the declarations that `cases` was given."""

    vector: str
    m: int
    _campaign: Campaign = field(repr=False, compare=False)

    @property
    def id(self) -> str:
        return f"{self.vector}-m{self.m}"

    @property
    def __name__(self) -> str:  # pytest takes this as a parameter's id
        return self.id


def cases(**options: Unpack[Options]) -> list[Case]:
    """The cases that `check` would run with these options, for `pytest.mark.parametrize`.

    The list is never empty, and its ids are the same on every machine. No vector is made yet.
    """
    with _ONE_AT_A_TIME:
        campaign = make_campaign(options, "cases")
        return [Case(vector, m, campaign) for vector, m in campaign.cases()]


@contextmanager
def _report_folder(
    report: str | os.PathLike[str] | None, case: Case | None
) -> Iterator[ReportFolder | None]:
    """Holds the folder, if there is one. From here on, no older verdict is left in it."""
    if report is None:
        yield None
        return
    folder = ReportFolder(os.fspath(report) if case is None else os.path.join(report, case.id))
    try:
        yield folder
    except (Error, TypeError) as error:
        folder.record_refusal(str(error))
        raise
    finally:
        folder.unlock()  # A traceback can keep the object alive long after the run.


def _show_hazards(name: str, result: Result) -> None:
    """As warnings, because pytest lists those and hides all else that a passing test says."""
    caller = sys._getframe(2)
    for hazard in result.hazards:
        warning = HazardWarning(f"{name} has the hazard {hazard.id}: {hazard.text}")
        try:
            warnings.warn(warning, stacklevel=3)
        except HazardWarning:  # Many projects make errors of warnings, and a hazard is none.
            warnings.showwarning(warning, HazardWarning, caller.f_code.co_filename, caller.f_lineno)


def check(
    function: Callable[..., object],
    case: Case | None = None,
    *,
    arrays: Literal["numpy", "torch"] | None = None,
    device: object = "cpu",
    arch: str | None = None,
    name: str | None = None,
    report: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Gates `function(a, w, a_scale, w_scale)`, which returns the [M][N] output.

    It gets NumPy arrays, or PyTorch tensors with `arrays="torch"` or a `device` other than the
    CPU. A function that names `out` writes its output there. Further buffers of the formats, such
    as `w_zero`, `w_global` and `bias`, go to parameters of those names.
    `arch`, such as "gfx1100", names the AMD GPU whose arithmetic is accepted. By default it is
    that of `device`.
    With `case`, one of `cases(...)`, only that case runs. `report` is a folder for the reports;
    a case's go into a folder inside it, named by its id.

    Raises GateFailure, an AssertionError, if a case failed or too little was tested, and
    Error on bad input. Gives a HazardWarning for each kind of hazard.
    """
    __tracebackhide__ = True  # pytest shows the caller's line instead
    if case is not None and not isinstance(case, Case):
        raise TypeError(f"the second argument is {case!r}, and must come from gemmgate.cases()")
    with _ONE_AT_A_TIME, _report_folder(report, case) as folder:
        if case is not None and options:
            raise TypeError(f"a case has its own options: give {', '.join(options)} to cases()")
        signature = Signature(function)
        name = name or name_of(function)
        library = open_arrays(arrays, device)
        launcher = Launcher(signature, library, Buffers(library))
        campaign = make_campaign(options, name) if case is None else case._campaign
        signature.check_takes(campaign.kernel)
        status, problem, text, results_json = campaign.gate(
            launcher,
            name,
            library.library,
            library.device_name,
            library.architecture if arch is None else find_architecture(str(arch)),
            None if case is None else (case.vector, case.m),
            folder,
            verbose,
        )
    result = read_result(text, results_json)
    if status == 0:
        _show_hazards(name, result)
        return result
    failure = GateFailure if result.failed else NotTested
    raise failure(text + problem, result) from launcher.first_error
