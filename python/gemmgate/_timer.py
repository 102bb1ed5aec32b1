"""Times a function as harness/worker/timer.cpp times a compiled kernel: with a cold cache."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ._arrays import Arrays, Call
from ._buffers import typed_view
from ._core import Buffer, Request
from ._signature import Signature

_SLACK = 1 << 20  # for kernels that read past the end and discard it
_CACHE_MULTIPLE = 4


class _Copies:
    """A buffer several times over. Calls take the copies in turn."""

    def __init__(self, arrays: Arrays, buffer: Buffer, count: int) -> None:
        self._arrays, self._buffer = arrays, buffer
        size = len(buffer.content)
        pitch = size + -size % buffer.alignment
        block = arrays.empty(count * pitch + buffer.alignment + _SLACK)
        first = -arrays.address(block) % buffer.alignment
        self._copies = block[first : first + count * pitch].reshape(count, pitch)[:, :size]
        self._copies[:] = arrays.upload(np.frombuffer(buffer.content, np.uint8).copy())
        self._turns = itertools.cycle(range(count))

    def next_view(self) -> Any:
        return typed_view(self._arrays, self._buffer, self._copies[next(self._turns)])


class Timer:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._entries: dict[int, tuple[Signature, dict[str, _Copies]]] = {}
        self._copies: dict[object, _Copies] = {}  # Entries with the same data share it.

    def _copies_of(self, buffer: Buffer, count: int = 1) -> _Copies:
        key = (buffer.name, buffer.element, *buffer.shape, buffer.alignment, buffer.content, count)
        if key not in self._copies:
            self._copies[key] = _Copies(self._arrays, buffer, count)
        return self._copies[key]

    def prepare(self, entry: int, signature: Signature, request: Request) -> None:
        """Keeps the request's operands on the device, with enough weights to overflow its cache."""
        weight_bytes = sum(max(len(each.content), each.alignment) for each in request.weights)
        count = 1 + math.ceil(_CACHE_MULTIPLE * self._arrays.cache_bytes / weight_bytes)
        *inputs, out = request.calls[0]
        operands = {each.name: self._copies_of(each, count) for each in request.weights}
        operands |= {each.name: self._copies_of(each) for each in inputs}
        if signature.takes_out:
            operands["out"] = self._copies_of(out)
        self._entries[entry] = signature, operands

    def microseconds(self, entry: int, iterations: int) -> float:
        """The mean of so many calls in a row."""
        signature, operands = self._entries[entry]

        def next_call() -> Call:
            views = {name: copies.next_view() for name, copies in operands.items()}
            return functools.partial(signature.call, views)

        return self._arrays.microseconds([next_call() for _ in range(iterations)]) / iterations

    def drop(self) -> None:
        self._entries.clear()
        self._copies.clear()
