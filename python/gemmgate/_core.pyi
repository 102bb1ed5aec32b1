import enum
from collections.abc import Sequence

version: str

class Error(ValueError): ...

class Extent:
    def __init__(
        self, least: int, most: int, multiple: int, tile: int, switches: Sequence[int], /
    ) -> None: ...

class Configuration:
    name: str
    weights: str
    activations: str
    layout: str
    output: str
    accumulator: str
    m: Extent
    n: Extent
    k: Extent
    splits: int
    stride_multiple: int
    repeatable: bool
    batch_invariant: bool
    tolerance: float

class VectorChoice:
    def __init__(
        self,
        file: str,
        shapes: Sequence[str],
        patterns: Sequence[str],
        globs: Sequence[str],
        m: Sequence[int],
        seed: int,
        exact_bits: int,
        /,
    ) -> None: ...

class ReportFolder:
    def __init__(self, folder: str, /) -> None: ...
    def record_refusal(self, cause: str, /) -> None: ...
    def unlock(self) -> None: ...

class Campaign:
    def __init__(self, kernel: Configuration, choice: VectorChoice, /) -> None: ...
    def cases(self) -> list[tuple[str, int]]: ...
    def gate(
        self,
        launcher: object,
        name: str,
        backend: str,
        device: str,
        only: tuple[str, int] | None,
        folder: ReportFolder | None,
        verbose: bool,
    ) -> tuple[int, str, str, str]: ...

class Buffer:
    name: str
    element: str
    shape: list[int]
    stride: int
    guard: int
    content: bytes

class Outcome(enum.Enum):
    RAN = ...
    DECLINED = ...
    THREW = ...
    CRASHED = ...

class Place(enum.Enum):
    BEFORE = ...
    INSIDE = ...
    AFTER = ...

class Damage:
    def __init__(self, buffer: str, place: Place, offset: int, /) -> None: ...

def decode_weights(
    weights: str,
    w: tuple[Sequence[int], bytes],
    w_scale: tuple[Sequence[int], bytes],
    w_ref: tuple[Sequence[int], bytes],
    /,
) -> tuple[int, bytearray]: ...
def round_output(output: str, values: bytes, /) -> bytearray: ...
