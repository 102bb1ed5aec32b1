"""Where a call's buffers lie: between guards, and at the addresses that the gate asks for."""

from typing import Any

import numpy as np

from ._arrays import NUMPY_TYPES, Arrays
from ._core import Buffer, Place, Placement

Damage = tuple[str, Place, int]
"""A buffer's name, and where a write that was not allowed went."""

# A guard holds as many rows as a tile may overhang, within these sizes in bytes.
_GUARD_ROWS = 256
_LEAST_GUARD, _MOST_GUARD = 4096, 1 << 22
# As far back as a signed 32-bit offset can wrap, in elements. It then still meets memory.
_WRAP_ELEMENTS = 1 << 31


def _form_of(buffer: Buffer) -> tuple[object, ...]:
    return buffer.element, buffer.shape, buffer.stride, buffer.alignment


def typed_view(arrays: Arrays, buffer: Buffer, memory: Any) -> Any:
    """A new array each time, because a function may reshape its argument in place."""
    elements = memory.view(arrays.types[buffer.element])
    if not buffer.stride:
        return elements.reshape(buffer.shape)
    return elements.reshape(buffer.shape[0], buffer.stride)[:, : buffer.shape[1]]


class Guarded:
    """A buffer between two guards, with a copy of how all three were before the call.

    Its memory has two dimensions: one line for the whole buffer, or one for each far row.
    """

    def __init__(self, arrays: Arrays, buffer: Buffer, shift: int = 0) -> None:
        self._arrays = arrays
        self.buffer = buffer
        size, rows = len(buffer.content), max(buffer.shape[0], 1)
        guard = min(max(_GUARD_ROWS * (size // rows), _LEAST_GUARD), _MOST_GUARD)
        far = buffer.placement == Placement.FAR_ROWS
        self._start = _LEAST_GUARD if far else guard
        self._end = self._start + (size // rows if far else size)
        if far:
            self._memory = self._far_rows(rows)
        elif buffer.placement == Placement.BEFORE_UNMAPPED:
            self._memory = arrays.before_unmapped(self._end + -size % buffer.alignment)[None]
        else:
            self._memory = self._aligned(self._end + guard, shift)[None]
        self.write(buffer)

    def _aligned(self, size: int, shift: int) -> Any:
        period = 2 * self.buffer.alignment
        block = self._arrays.empty(size + period * (shift + 1))
        odd = self.buffer.placement == Placement.LEAST_ALIGNED
        wanted = self.buffer.alignment if odd else 0
        first = (wanted - self._arrays.address(block) - self._start) % period + period * shift
        return block[first : first + size]

    def _far_rows(self, rows: int) -> Any:
        stride, width = self.buffer.far_stride, self._end + _LEAST_GUARD
        if stride < width:
            raise MemoryError("the rows are too long to lie apart")
        behind = _WRAP_ELEMENTS * max(NUMPY_TYPES[self.buffer.element].itemsize, 2)
        block = self._arrays.sparse(behind + rows * stride)
        return block[behind:].reshape(rows, stride)[:, :width]

    def write(self, buffer: Buffer) -> None:
        """Fills it, and its guards, from a buffer of the same form."""
        self.buffer = buffer
        lines, width = self._memory.shape
        whole = np.full(lines * width // 2 + 1, buffer.guard, np.uint16).view(np.uint8)
        whole = whole[: lines * width].reshape(lines, width)
        content = np.frombuffer(buffer.content, np.uint8)
        whole[:, self._start : self._end] = content.reshape(lines, self._end - self._start)
        self._before = self._arrays.upload(whole)
        self._memory[:] = self._before

    def take_over(self, buffer: Buffer) -> bool:
        """Puts another buffer at this one's address, if it has the same form."""
        old = self.buffer
        if _form_of(buffer) != _form_of(old):
            return False
        if buffer.content is not old.content or buffer.guard != old.guard:
            self.write(buffer)
        return True

    @property
    def inside(self) -> Any:
        return self._memory[:, self._start : self._end]

    def view(self) -> Any:
        far = len(self._memory) > 1
        return typed_view(self._arrays, self.buffer, self.inside if far else self.inside[0])

    def damage(self, writable: bool = False) -> list[Damage]:
        """What the call changed and should not have, which is then put right for the next."""
        parts = {Place.AFTER: slice(self._end, None), Place.BEFORE: slice(self._start)}
        if not writable:
            if self._arrays.equal(self._memory, self._before):
                return []
            parts[Place.INSIDE] = slice(self._start, self._end)
        found = []
        for place, part in parts.items():
            now, before = self._memory[:, part], self._before[:, part]
            if self._arrays.equal(now, before):
                continue
            differs = self._arrays.download(now) != self._arrays.download(before)
            changed = np.flatnonzero(differs.reshape(now.shape).any(axis=0))
            offset = self._start - changed[-1] if place == Place.BEFORE else changed[0]
            found.append((self.buffer.name, place, int(offset)))
            now[:] = before
        return found


class Buffers:
    """Keeps each buffer at its address for as long as its shape stays, as a server's pool does."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._kept: dict[tuple[str, int], Guarded] = {}
        self._shifts = 0

    def place(self, buffer: Buffer, call: int, fresh: bool) -> Guarded:
        """`call` tells the buffers of two calls apart. A `fresh` one is at a new address."""
        if fresh:  # The allocator may return an old block, so start further into it each time.
            self._shifts = self._shifts % 1024 + 1
            return Guarded(self._arrays, buffer, self._shifts)
        if buffer.placement != Placement.USUAL:
            return Guarded(self._arrays, buffer)
        key = buffer.name, call
        if key not in self._kept or not self._kept[key].take_over(buffer):
            self._kept[key] = Guarded(self._arrays, buffer)
        return self._kept[key]
