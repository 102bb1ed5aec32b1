"""What a launch needs of an array library, and NumPy's way of doing it."""

import ctypes
import mmap
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ._turns import run_in_turns

Bytes = NDArray[np.uint8]
Call = Callable[[], object]

_MAP_NORESERVE = 0x4000  # Linux's; the mmap module has it only from Python 3.13
_UNMAPPED_BYTES = 1 << 24

NUMPY_TYPES: Mapping[str, np.dtype[Any]] = {
    "e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "e4m3fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "e5m2fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f16": np.dtype(np.float16),
    "f32": np.dtype(np.float32),
    "i8": np.dtype(np.int8),
    "i32": np.dtype(np.int32),
    "u8": np.dtype(np.uint8),
    "u16": np.dtype(np.uint16),
    "u32": np.dtype(np.uint32),
}


class Arrays(Protocol):
    """`memory` is an array of bytes on the library's device."""

    library: str
    device_name: str
    architecture: str  # the device's gfx name; empty unless it is an AMD GPU
    on_cpu: bool
    has_graphs: bool
    array_type: type[Any]
    types: Mapping[str, Any]

    @property
    def cache_bytes(self) -> int:
        """What a timing must overflow. It is 0 on the CPU."""

    def empty(self, size: int) -> Any: ...

    def sparse(self, size: int) -> Any:
        """Gigabytes, of which little is used. Raises MemoryError if there is no room."""

    def before_unmapped(self, size: int) -> Any:
        """Memory that ends where a page starts that cannot be read. Only on the CPU."""

    def address(self, memory: Any) -> int: ...

    def upload(self, content: Bytes) -> Any: ...

    def download(self, array: Any) -> Bytes:
        """The bytes of any array, in row-major order."""

    def equal(self, memory: Any, other: Any) -> bool: ...

    def run(self, calls: Sequence[Call], late: Sequence[Sequence[Any]], overlapping: bool) -> None:
        """Makes the calls. Each has memories in `late`, valid only in the order of its stream."""

    def capture(self, call: Call) -> Call:
        """Records the call's work in a graph, and returns what replays it. Raises RuntimeError."""

    def clear(self, array: Any) -> None:
        """Fills any array with zeros, in the order of the current stream."""

    def microseconds(self, calls: Sequence[Call]) -> float:
        """How long the device takes for the calls, one after the other."""

    def finish(self) -> None:
        """Waits for the device, and raises if its work ended in a fault."""

    def prepare_copy(self) -> None:
        """Makes the library fit for use in a process that was just forked."""


class NumpyArrays:
    library = "numpy"
    device_name = "the CPU"
    architecture = ""
    on_cpu = True
    has_graphs = False
    cache_bytes = 0
    array_type: type[Any] = np.ndarray
    types: Mapping[str, Any] = NUMPY_TYPES

    def empty(self, size: int) -> Bytes:
        return np.empty(size, np.uint8)

    def sparse(self, size: int) -> Bytes:
        try:
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
        except OSError as error:
            raise MemoryError(f"{size} bytes cannot be mapped: {error}") from error
        return np.frombuffer(pages, np.uint8)

    def before_unmapped(self, size: int) -> Bytes:
        end = size + -size % mmap.PAGESIZE
        memory = self.sparse(end + _UNMAPPED_BYTES)
        page = ctypes.c_void_p(self.address(memory) + end)
        if ctypes.CDLL(None).mprotect(page, ctypes.c_size_t(_UNMAPPED_BYTES), 0) != 0:
            raise MemoryError("a page cannot be protected")
        return memory[end - size : end]

    def address(self, memory: Bytes) -> int:
        return memory.ctypes.data

    def upload(self, content: Bytes) -> Bytes:
        return content

    def download(self, array: NDArray[Any]) -> Bytes:
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8)

    def equal(self, memory: Bytes, other: Bytes) -> bool:
        return np.array_equal(memory, other)

    def run(self, calls: Sequence[Call], late: Sequence[Sequence[Any]], overlapping: bool) -> None:
        if overlapping:
            run_in_turns(calls)
            return
        for call in calls:
            call()

    def capture(self, call: Call) -> Call:
        raise RuntimeError("the CPU has no graphs")

    def clear(self, array: NDArray[Any]) -> None:
        array.fill(0)

    def microseconds(self, calls: Sequence[Call]) -> float:
        start = time.perf_counter()
        for call in calls:
            call()
        return 1e6 * (time.perf_counter() - start)

    def finish(self) -> None:
        pass

    def prepare_copy(self) -> None:
        pass
