"""What a check returns or raises."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Hazard:
    """Something that went wrong beyond what the function has promised. It fails no case."""

    id: str
    """Its kind, such as "special-codes"."""
    text: str
    vector: str
    m: int


@dataclass(frozen=True)
class CaseResult:
    vector: str
    m: int
    verdict: Literal["pass", "fail", "skip"]
    reason: str
    """Why it failed or was skipped."""
    cause: str
    """The id of a failure's diagnosis, such as "missing-k"; empty if there is none."""
    relative_error: float | None
    output_hash: str | None
    hazards: tuple[Hazard, ...] = ()


@dataclass(frozen=True)
class Result:
    text: str = field(repr=False)
    """The terminal report, which is also what str() gives."""
    data: dict[str, Any] = field(repr=False)
    """All that results.json holds."""
    cases: tuple[CaseResult, ...] = field(repr=False)
    passed: int
    failed: int
    skipped: int
    hazards: tuple[Hazard, ...] = ()
    """The first of each kind."""

    def __str__(self) -> str:
        return self.text


class HazardWarning(UserWarning):
    """Shows a hazard of a check that passed. It is never raised, whatever the filters say."""


class GateFailure(AssertionError):
    """The function did not pass. The message is the terminal report."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class NotTested(GateFailure):
    """No case failed, but too little was tested, or the run could not be finished."""


def read_result(text: str, results_json: str) -> Result:
    data = json.loads(results_json)
    cases = tuple(
        CaseResult(
            each["vector"],
            each["m"],
            each["verdict"],
            each.get("reason", ""),
            each.get("cause", ""),
            each["relative_error"],
            each["output_hash"],
            tuple(
                Hazard(hazard["id"], hazard["text"], each["vector"], each["m"])
                for hazard in each.get("hazards", ())
            ),
        )
        for each in data["results"]
    )
    verdicts = [case.verdict for case in cases]
    passed, failed, skipped = (verdicts.count(verdict) for verdict in ("pass", "fail", "skip"))
    first_of_kind: dict[str, Hazard] = {}
    for case in cases:
        for hazard in case.hazards:
            first_of_kind.setdefault(hazard.id, hazard)
    return Result(text, data, cases, passed, failed, skipped, tuple(first_of_kind.values()))
