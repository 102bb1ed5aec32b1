import enum
from collections.abc import Mapping, Sequence

version: str
protocol_version: str

class Error(ValueError): ...

class Extent:
    def __init__(
        self, least: int, most: int, multiple: int, tile: int, switches: Sequence[int], /
    ) -> None: ...

class Configuration:
    name: str
    weights: str
    activations: str
    bias: str
    rounds_before_bias: bool
    code_offset: int
    layout: str
    output: str
    accumulator: str
    m: Extent
    n: Extent
    k: Extent
    splits: int
    stride_multiple: int
    weight_stride_multiple: int
    alignment: int
    binades: int
    special_codes: bool
    large_offsets: bool
    concurrent: bool
    empty_batch: bool
    repeatable: bool
    batch_invariant: bool
    tolerance: float
    routing: str
    routing_tile: int
    experts: Extent
    top_k: Extent
    routing_weight: bool
    sums_slots: bool
    slot_inputs: bool
    expert_parallel: bool
    def check(self) -> None: ...
    def formats(self) -> str: ...
    def needed_operands(self) -> list[str]: ...
    def layout_operands(self) -> list[str]: ...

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
        strict: bool,
        fail_fast: bool,
        /,
    ) -> None: ...

class ReportFolder:
    def __init__(self, folder: str, /) -> None: ...
    def record_refusal(self, cause: str, /) -> None: ...
    def unlock(self) -> None: ...

class Campaign:
    def __init__(self, kernel: Configuration, choice: VectorChoice, /) -> None: ...
    @property
    def kernel(self) -> Configuration: ...
    def cases(self) -> list[tuple[str, int]]: ...
    def gate(
        self,
        launcher: object,
        name: str,
        backend: str,
        device: str,
        architecture: str,
        only: tuple[str, int] | None,
        folder: ReportFolder | None,
        verbose: bool,
    ) -> tuple[int, str, str, str]: ...

def find_architecture(text: str, /) -> str: ...

class Placement(enum.Enum):
    USUAL = ...
    LEAST_ALIGNED = ...
    BEFORE_UNMAPPED = ...
    FAR_ROWS = ...

class SecondCall(enum.Enum):
    NONE = ...
    REPLAY = ...
    ON_LEFTOVERS = ...
    AFTERWARDS = ...
    OVERLAPPING = ...

class Buffer:
    name: str
    element: str
    shape: list[int]
    stride: int
    guard: int
    content: bytes
    placement: Placement
    alignment: int
    far_stride: int

class Request:
    weights: list[Buffer]
    calls: list[list[Buffer]]
    second_call: SecondCall
    through_graph: bool
    replays_graph: bool
    late_inputs: bool
    fresh_addresses: bool
    in_spare_process: bool
    def plain(self) -> Request: ...

class Outcome(enum.Enum):
    RAN = ...
    DECLINED = ...
    NO_GRAPH = ...
    THREW = ...
    CRASHED = ...
    HUNG = ...
    NOT_POSSIBLE = ...

class Place(enum.Enum):
    BEFORE = ...
    INSIDE = ...
    AFTER = ...

class SubjectInfo:
    backend: str
    compiler: str
    device: str
    architecture: str
    device_error: str
    on_cpu: bool
    cache_bytes: int
    configurations: list[Configuration]

def uses_triton_interpreter() -> bool: ...
def serve(path: str, plugin: object, /) -> None: ...
def use_one_thread() -> None: ...
def decode(
    is_weights: bool, text: str, arrays: Mapping[str, tuple[Sequence[int], int, bytes]], /
) -> tuple[int, int, bytearray]: ...
def operand_types(is_weights: bool, text: str, /) -> dict[str, str]: ...
def round_output(output: str, values: bytes, /) -> bytearray: ...
