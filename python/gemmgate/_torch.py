"""PyTorch tensors, on the CPU or on a GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ._arrays import Bytes, Call, NumpyArrays
from ._core import Error, uses_triton_interpreter

_DELAY_CYCLES = 2_000_000  # about a millisecond, in which Python has launched its kernels
# Timed calls queue up behind a delay of so many cycles each. It grows if Python is slower.
_LEAST_LEAD_CYCLES, _MOST_LEAD_CYCLES = _DELAY_CYCLES // 4, _DELAY_CYCLES * 4
_LARGEST_INFINITY_CACHE = 256 << 20  # It lies behind an AMD GPU's L2, and HIP does not report it.


def gfx_name(device: Any) -> str:
    """Without features such as ":xnack-". PyTorch for CUDA puts the card's own name here."""
    name = str(getattr(torch.cuda.get_device_properties(device), "gcnArchName", ""))
    return name.partition(":")[0] if name.startswith("gfx") else ""


class TorchArrays:
    library = "torch"
    array_type: type[Any] = torch.Tensor
    types: Mapping[str, Any] = {
        "e4m3": torch.float8_e4m3fn,
        "e4m3fnuz": torch.float8_e4m3fnuz,
        "e5m2": torch.float8_e5m2,
        "e5m2fnuz": torch.float8_e5m2fnuz,
        "bf16": torch.bfloat16,
        "f16": torch.float16,
        "f32": torch.float32,
        "i8": torch.int8,
        "i32": torch.int32,
        "u8": torch.uint8,
        "u16": torch.uint16,
        "u32": torch.int32,  # PyTorch has few operations on uint32, and checkpoints use int32
    }

    def __init__(self, device: object) -> None:
        try:
            self._device = torch.empty(1, device=device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise Error(f"PyTorch cannot use the device {device!r}: {error}") from error
        if self._device.type not in ("cpu", "cuda"):
            raise Error(f"the device is {device!r}, and must be 'cpu' or 'cuda' (also on ROCm)")
        self.on_cpu: bool = self._device.type == "cpu"
        self._host = NumpyArrays()
        self.device_name: str = (
            self._host.device_name if self.on_cpu else torch.cuda.get_device_name(self._device)
        )
        if uses_triton_interpreter():
            self.device_name += (
                " (Triton's interpreter, which may truncate where a GPU rounds to bf16)"
            )
        self.architecture: str = "" if self.on_cpu else gfx_name(self._device)
        self._streams = [] if self.on_cpu else [torch.cuda.Stream(self._device) for _ in range(2)]
        self.has_graphs: bool = not self.on_cpu
        self._lead_cycles = _LEAST_LEAD_CYCLES

    @property
    def cache_bytes(self) -> int:
        if self.on_cpu:
            return 0
        if self.architecture:
            return _LARGEST_INFINITY_CACHE
        return int(torch.cuda.get_device_properties(self._device).L2_cache_size)

    def empty(self, size: int) -> Any:
        return torch.empty(size, dtype=torch.uint8, device=self._device)

    def sparse(self, size: int) -> Any:
        if self.on_cpu:
            return torch.from_numpy(self._host.sparse(size))
        try:  # PyTorch has no sparse mappings on a GPU
            return self.empty(size)
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(f"the GPU has no room for {size} bytes") from error

    def before_unmapped(self, size: int) -> Any:
        return torch.from_numpy(self._host.before_unmapped(size))

    def address(self, memory: Any) -> int:
        return int(memory.data_ptr())

    def upload(self, content: Bytes) -> Any:
        return torch.from_numpy(content).to(self._device)

    def download(self, array: Any) -> Bytes:
        dense = torch.empty(array.numel() * array.element_size(), dtype=torch.uint8)
        if array.numel() > 0:
            dense.view(array.dtype).view(array.shape).copy_(array.detach())
        content: Bytes = dense.numpy()
        return content

    def equal(self, memory: Any, other: Any) -> bool:
        return bool(torch.equal(memory, other))

    def run(self, calls: Sequence[Call], late: Sequence[Sequence[Any]], overlapping: bool) -> None:
        if self.on_cpu:
            self._host.run([_in_this_mode(call) for call in calls], late, overlapping)
            return
        held = [[memory.clone() for memory in memories] for memories in late]
        for memories in late:
            for memory in memories:
                memory.fill_(0xFF)
        self.finish()
        streams = self._streams[: len(calls)] if overlapping else self._streams[:1] * len(calls)
        with torch.cuda.device(self._device):
            # Both streams wait for one delay, so that their work starts together.
            with torch.cuda.stream(streams[0]):
                if overlapping or any(late):
                    torch.cuda._sleep(_DELAY_CYCLES * len(calls))
                for memories, contents in zip(late, held, strict=True):
                    for memory, content in zip(memories, contents, strict=True):
                        memory.copy_(content)
            if overlapping:
                streams[1].wait_stream(streams[0])
            for call, stream in zip(calls, streams, strict=True):
                with torch.cuda.stream(stream):
                    call()

    def capture(self, call: Call) -> Call:
        graph = torch.cuda.CUDAGraph()
        # Earlier calls ran on this stream, so libraries such as cuBLAS are set up for it.
        with torch.cuda.device(self._device), torch.cuda.graph(graph, stream=self._streams[0]):
            call()
        replay: Call = graph.replay
        return replay

    def clear(self, array: Any) -> None:
        with torch.inference_mode():  # which may write to any tensor
            array.detach().zero_()

    def microseconds(self, calls: Sequence[Call]) -> float:
        if self.on_cpu:
            return self._host.microseconds(calls)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.finish()
        with torch.cuda.device(self._device), torch.cuda.stream(self._streams[0]):
            torch.cuda._sleep(self._lead_cycles * len(calls))
            start.record()
            for call in calls:
                call()
            end.record()
            if start.query():  # The delay ended first, so the GPU may have waited for Python.
                self._lead_cycles = min(4 * self._lead_cycles, _MOST_LEAD_CYCLES)
        self.finish()
        return 1000 * float(start.elapsed_time(end))

    def finish(self) -> None:
        if not self.on_cpu:
            torch.cuda.synchronize(self._device)

    def prepare_copy(self) -> None:
        torch.set_num_threads(1)  # OpenMP would wait for threads that were not copied


def _in_this_mode(call: Call) -> Call:
    """Each thread has its own autograd mode, and the call must keep the user's."""
    inference, gradients = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def run() -> None:
        with torch.inference_mode(inference), torch.set_grad_enabled(gradients):
            call()

    return run
