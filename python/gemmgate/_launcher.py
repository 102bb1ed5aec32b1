"""One launch of the function under test: guarded arrays go in, and output words come back."""

import functools
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._arrays import NUMPY_TYPES, Arrays, Call
from ._buffers import Buffers, Damage, Guarded
from ._core import Buffer, Outcome, Placement, Request, SecondCall
from ._signature import Signature
from ._spare import Died, run_in_copy

_HANG_SECONDS = 60  # in a spare process; a new shape may have to be compiled first
_MOST_SHAPES_WITHOUT_COPY = 3  # each may cost a hang, so no spare process is tried after these
_IN_THE_SAME_BUFFERS = (SecondCall.REPLAY, SecondCall.ON_LEFTOVERS)


class Decline(Exception):
    """Raise this, with a reason, for a shape that the function does not take. It skips the case."""


class BadCall(Exception):
    """The call gave nothing that can be judged. The text is the reason for its failure."""


class Report(NamedTuple):
    outcome: Outcome
    message: str = ""
    damage: Sequence[Damage] = ()
    outputs: Sequence[bytes] = ()
    """For each call, all rows of its output, with the padding between them."""
    exit_status: int = 0
    """Of a spare process that died; minus its signal if it got one."""


_NO_COPY = Report(Outcome.NOT_POSSIBLE, "the function cannot run in a spare process")


def _shape_of(request: Request) -> tuple[int, int, int]:
    a, *_, out = request.calls[0]
    return out.shape[0], out.shape[1], a.shape[1]


def _valid(text: str) -> str:
    """A file's name, or a kernel's message, need not be valid UTF-8."""
    return text.encode(errors="replace").decode()


def summary_of(error: BaseException) -> str:
    """Its type, and the first line of its text."""
    text = f"{type(error).__name__}: {str(error).strip()}"
    return _valid(text.splitlines()[0].removesuffix(": "))


def _describe(error: Exception) -> str:
    if isinstance(error, Decline | BadCall):
        return _valid(str(error)) or "no reason given"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if Path(each.filename).parent != Path(__file__).parent]
    place = f" ({Path(theirs[0].filename).name}:{theirs[0].lineno})" if theirs else ""
    return f"it raised {summary_of(error)}{_valid(place)}"


class _Call:
    """The buffers that one call has to itself, and what came of it."""

    def __init__(self, inputs: list[Guarded], out: Buffer, target: Guarded | None) -> None:
        self.inputs, self.out, self.target = inputs, out, target
        self.word = f"u{8 * NUMPY_TYPES[out.element].itemsize}"  # the type of a raw output word
        self.result: object = None
        self.error: Exception | None = None

    def operands(self, weights: list[Guarded]) -> dict[str, Any]:
        operands = {each.buffer.name: each.view() for each in self.inputs + weights}
        return operands if self.target is None else operands | {"out": self.target.view()}

    def run(self, signature: Signature, operands: dict[str, Any]) -> None:
        try:
            self.result = signature.call(operands)
        except Exception as error:
            self.error = error

    def refill(self, buffers: list[Buffer], keep_output: bool) -> None:
        """Readies the same addresses for another call."""
        *inputs, out = buffers
        for guarded, buffer in zip(self.inputs, inputs, strict=True):
            guarded.write(buffer)
        if self.target is not None and not keep_output:
            self.target.write(out)

    def damage(self) -> list[Damage]:
        found = [damage for each in self.inputs for damage in each.damage()]
        return found + ([] if self.target is None else self.target.damage(writable=True))

    def output(self, arrays: Arrays) -> bytes:
        out, target = self.out, self.target
        if target is None:
            words = np.frombuffer(out.content, NUMPY_TYPES[self.word])
            words = words.reshape(out.shape[0], out.stride).copy()
            words[:, : out.shape[1]] = self._words_of(arrays, self.result)
            return words.tobytes()
        # Anything else may be returned beside `out`, such as the handle of a Triton launch.
        if isinstance(self.result, arrays.array_type) and not np.array_equal(
            self._words_of(arrays, self.result), self._words_of(arrays, target.view())
        ):
            raise BadCall("it takes `out`, and returned an array with other contents")
        return arrays.download(target.inside).tobytes()

    def _words_of(self, arrays: Arrays, result: Any) -> Any:
        if not isinstance(result, arrays.array_type):
            raise BadCall(
                f"it returned {type(result).__name__}, and must return a {arrays.library} array "
                "or take `out`"
            )
        wanted, shape = arrays.types[self.out.element], self.out.shape
        if result.dtype not in (wanted, arrays.types[self.word]):
            raise BadCall(f"it returned {result.dtype}, and its output is declared as {wanted}")
        if list(result.shape) != shape:
            raise BadCall(f"it returned the shape {list(result.shape)}, not {shape}")
        return arrays.download(result).view(NUMPY_TYPES[self.word]).reshape(shape)


class Launcher:
    """Launches one function, for CallableSubject or for the worker of a plug-in."""

    def __init__(self, signature: Signature, arrays: Arrays, buffers: Buffers) -> None:
        self._signature = signature
        self._arrays = arrays
        self._buffers = buffers
        self._last_that_ran: tuple[Request, float] | None = None  # with its seconds
        self._copies_work: bool | None = None if arrays.on_cpu else False
        self._copy_runs_at: dict[tuple[int, int, int], bool] = {}
        self.on_cpu = arrays.on_cpu
        self.first_error: Exception | None = None

    def launch(self, request: Request) -> Report:
        if request.in_spare_process:
            return self._launch_in_copy(request)
        start = time.monotonic()
        report = self._launch(request)
        if report.outcome == Outcome.RAN:
            self._last_that_ran = request, time.monotonic() - start
        return report

    def _launch_in_copy(self, request: Request) -> Report:
        # A function may need a GPU or threads that a copy of the process does not have, perhaps
        # only at some shapes. A plain launch there tells, so that it is not blamed for that.
        if self._copies_work is None and self._last_that_ran is not None:
            self._copies_work = self._runs_plainly_in_copy(self._last_that_ran[0])
        # Once a shape has failed so, ask first: a plain launch is given far less time to hang.
        asks_first = not all(self._copy_runs_at.values())
        if not self._copies_work or (asks_first and not self._runs_plainly_in_copy(request)):
            return _NO_COPY
        report = self._run_in_copy(request, _HANG_SECONDS)
        went_wrong = report.outcome in (Outcome.CRASHED, Outcome.HUNG, Outcome.THREW)
        return _NO_COPY if went_wrong and not self._runs_plainly_in_copy(request) else report

    def _runs_plainly_in_copy(self, request: Request) -> bool:
        assert self._last_that_ran is not None
        known, seconds = self._last_that_ran
        shape = _shape_of(request)
        if shape[0] == 0:  # M = 0 is itself the condition, and follows its case's other launches.
            shape = _shape_of(known)
        if shape not in self._copy_runs_at:
            if shape == _shape_of(known):
                report = self._run_in_copy(known, 5 + 20 * seconds)
            else:
                report = self._run_in_copy(request.plain(), _HANG_SECONDS)
            self._copy_runs_at[shape] = report.outcome == Outcome.RAN
            if list(self._copy_runs_at.values()).count(False) >= _MOST_SHAPES_WITHOUT_COPY:
                self._copies_work = False
        return self._copy_runs_at[shape]

    def _run_in_copy(self, request: Request, seconds: float) -> Report:
        def launch() -> Report:
            self._arrays.prepare_copy()
            return self._launch(request)

        try:
            return run_in_copy(launch, seconds)
        except Died as death:
            return Report(Outcome.CRASHED, str(death), exit_status=death.status)
        except TimeoutError as error:
            return Report(Outcome.HUNG, str(error))
        except OSError as error:
            return Report(Outcome.NOT_POSSIBLE, f"there is no spare process: {error}")

    def _place(self, request: Request) -> tuple[list[Guarded], list[_Call]]:
        place = functools.partial(self._buffers.place, fresh=request.fresh_addresses)
        placed = request.calls[:1] if request.second_call in _IN_THE_SAME_BUFFERS else request.calls
        calls = [
            _Call(
                [place(each, index) for each in inputs],
                out,
                place(out, index) if self._signature.takes_out else None,
            )
            for index, (*inputs, out) in enumerate(placed)
        ]
        return [place(each, 0) for each in request.weights], calls

    def _launch(self, request: Request) -> Report:
        try:
            weights, calls = self._place(request)
        except MemoryError as shortage:
            if all(
                each.placement == Placement.USUAL for each in request.weights + request.calls[0]
            ):
                raise
            return Report(Outcome.NOT_POSSIBLE, str(shortage))
        graph = self._capture(request, weights, calls[0]) if request.through_graph else None
        if isinstance(graph, Report):
            return graph
        first = self._run(request, weights, calls, graph)
        if request.second_call not in _IN_THE_SAME_BUFFERS or first.outcome != Outcome.RAN:
            return first
        calls[0].refill(request.calls[1], request.second_call == SecondCall.ON_LEFTOVERS)
        second = self._run(request, weights, calls, graph)
        return second._replace(
            damage=first.damage or second.damage, outputs=[*first.outputs, *second.outputs]
        )

    def _bind(self, weights: list[Guarded], call: _Call) -> Call:
        return functools.partial(call.run, self._signature, call.operands(weights))

    def _capture(self, request: Request, weights: list[Guarded], call: _Call) -> Call | Report:
        """Returns what replays the call, or else why there is no graph."""
        try:
            replay = self._arrays.capture(self._bind(weights, call))
            self._arrays.finish()
        except RuntimeError as refusal:
            return Report(Outcome.NO_GRAPH, _describe(call.error or refusal))
        if call.error is not None or not request.replays_graph:
            return Report(Outcome.NO_GRAPH, _describe(call.error) if call.error else "")
        # Work that escaped the capture has run by now, and must not count as the replay's.
        if call.target is not None:
            call.target.write(call.out)

        def replay_afresh() -> None:
            if call.target is None and isinstance(call.result, self._arrays.array_type):
                self._arrays.clear(call.result)
            replay()

        return replay_afresh

    def _run(
        self, request: Request, weights: list[Guarded], calls: list[_Call], graph: Call | None
    ) -> Report:
        self._arrays.run(
            [graph or self._bind(weights, call) for call in calls],
            [[each.inside for each in call.inputs if request.late_inputs] for call in calls],
            request.second_call == SecondCall.OVERLAPPING,
        )
        error = next((call.error for call in calls if call.error is not None), None)
        if not isinstance(error, Decline | BadCall):
            self.first_error = self.first_error or error
        try:
            self._arrays.finish()
        except RuntimeError as fault:
            self.first_error = self.first_error or fault
            return Report(Outcome.CRASHED, str(fault).partition("\n")[0])

        damage = [found for call in calls for found in call.damage()]
        damage += [found for each in weights for found in each.damage()]
        if error is not None:
            outcome = Outcome.DECLINED if isinstance(error, Decline) else Outcome.THREW
            return Report(outcome, _describe(error), damage)
        try:
            return Report(Outcome.RAN, "", damage, [call.output(self._arrays) for call in calls])
        except BadCall as fault:
            return Report(Outcome.THREW, str(fault), damage)
