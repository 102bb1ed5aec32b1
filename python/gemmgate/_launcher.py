"""One call of the function under test: guarded arrays go in, and output words come back."""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Arrays
from ._core import Buffer, Damage, Outcome, Place
from ._signature import Signature

# A guard holds as many rows as a tile may overhang, within these sizes in bytes.
_GUARD_ROWS = 256
_LEAST_GUARD, _MOST_GUARD = 4096, 1 << 22


class Decline(Exception):
    """Raise this, with a reason, for a shape that the function does not take. It skips the case."""


class _BadResult(Exception):
    pass


class _Guarded:
    """A buffer between two guards, with a copy of how all three were before the call."""

    def __init__(self, arrays: Arrays, buffer: Buffer, zeroed_guards: Sequence[str] = ()) -> None:
        self._arrays = arrays
        self.buffer = buffer
        content = np.frombuffer(buffer.content, np.uint8)
        wanted = _GUARD_ROWS * (content.size // buffer.shape[0])
        self._start = min(max(wanted, _LEAST_GUARD), _MOST_GUARD)
        self._end = self._start + content.size
        word = 0 if buffer.name in zeroed_guards else buffer.guard
        guard = np.full(self._start // 2, word, np.uint16).view(np.uint8)
        whole = np.concatenate([guard, content, guard])
        self.memory = arrays.upload(whole)
        self._before = arrays.upload(whole)

    @property
    def inside(self) -> Any:
        return self.memory[self._start : self._end]

    def view(self) -> Any:
        """A new array each time, because a function may reshape its argument in place."""
        elements = self.inside.view(self._arrays.types[self.buffer.element])
        if not self.buffer.stride:
            return elements.reshape(self.buffer.shape)
        rows, columns = self.buffer.shape
        return elements.reshape(rows, self.buffer.stride)[:, :columns]

    def damage(self, writable: bool = False) -> list[Damage]:
        """What the call changed and should not have, which is then put right for the next."""
        parts = {Place.AFTER: slice(self._end, None), Place.BEFORE: slice(self._start)}
        if not writable:
            if self._arrays.equal(self.memory, self._before):
                return []
            parts[Place.INSIDE] = slice(self._start, self._end)
        found = []
        for place, part in parts.items():
            now, before = self.memory[part], self._before[part]
            if self._arrays.equal(now, before):
                continue
            changed = np.flatnonzero(self._arrays.download(now) != self._arrays.download(before))
            offset = self._start - changed[-1] if place == Place.BEFORE else changed[0]
            found.append(Damage(self.buffer.name, place, int(offset)))
            self.memory[part] = before
        return found


def _describe(error: Exception) -> str:
    text = f"{type(error).__name__}: {str(error).strip()}".splitlines()[0].removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if Path(each.filename).parent != Path(__file__).parent]
    return text + (f" ({Path(theirs[0].filename).name}:{theirs[0].lineno})" if theirs else "")


class Launcher:
    """The Python half of CallableSubject, which calls these two methods."""

    def __init__(self, signature: Signature, arrays: Arrays) -> None:
        self._signature = signature
        self._arrays = arrays
        self._weights: list[_Guarded] = []
        self._zeroed_guards: Sequence[str] = []
        self.first_error: Exception | None = None

    def use_weights(self, weights: list[Buffer], zeroed_guards: Sequence[str] = ()) -> None:
        self._weights = [_Guarded(self._arrays, each, zeroed_guards) for each in weights]
        self._zeroed_guards = list(zeroed_guards)

    def launch(
        self, activations: list[Buffer], out: Buffer, zeroed_guards: list[str], late_inputs: bool
    ) -> tuple[Outcome, str, list[Damage], bytes]:
        if zeroed_guards != self._zeroed_guards:
            self.use_weights([each.buffer for each in self._weights], zeroed_guards)
        fresh = [_Guarded(self._arrays, each, zeroed_guards) for each in activations]
        inputs = fresh + self._weights
        operands = {each.buffer.name: each.view() for each in inputs}
        target = _Guarded(self._arrays, out) if self._signature.takes_out else None
        if target is not None:
            operands["out"] = target.view()

        outcome, message, result = Outcome.RAN, "", None
        with self._arrays.launching([each.inside for each in fresh if late_inputs]):
            try:
                result = self._signature.call(operands)
            except Decline as reason:
                outcome, message = Outcome.DECLINED, str(reason) or "no reason given"
            except Exception as error:
                self.first_error = self.first_error or error
                outcome, message = Outcome.THREW, "it raised " + _describe(error)
        try:
            self._arrays.finish()
        except RuntimeError as error:
            self.first_error = self.first_error or error
            return Outcome.CRASHED, str(error).partition("\n")[0], [], b""

        damage = [found for each in inputs for found in each.damage()]
        if target is not None:
            damage += target.damage(writable=True)
        if outcome != Outcome.RAN:
            # A file's name, or a kernel's message, need not be valid UTF-8.
            return outcome, message.encode(errors="replace").decode(), damage, b""
        try:
            return outcome, "", damage, self._output(result, out, target)
        except _BadResult as fault:
            return Outcome.THREW, str(fault), damage, b""

    def _output(self, result: object, out: Buffer, target: _Guarded | None) -> bytes:
        """All rows of the output, with the padding between them."""
        if target is None:
            words = np.frombuffer(out.content, np.uint16).reshape(-1, out.stride).copy()
            words[:, : out.shape[1]] = self._words_of(result, out)
            return words.tobytes()
        # Anything else may be returned beside `out`, such as the handle of a Triton launch.
        if isinstance(result, self._arrays.array_type) and not np.array_equal(
            self._words_of(result, out), self._words_of(target.view(), out)
        ):
            raise _BadResult("it takes `out`, and returned an array with other contents")
        return self._arrays.download(target.inside).tobytes()

    def _words_of(self, result: Any, out: Buffer) -> Any:
        arrays = self._arrays
        if not isinstance(result, arrays.array_type):
            raise _BadResult(
                f"it returned {type(result).__name__}, and must return a {arrays.library} array "
                "or take `out`"
            )
        wanted = arrays.types[out.element]
        if result.dtype not in (wanted, arrays.types["u16"]):
            raise _BadResult(f"it returned {result.dtype}, and its output is declared as {wanted}")
        if list(result.shape) != out.shape:
            raise _BadResult(f"it returned the shape {list(result.shape)}, not {out.shape}")
        return arrays.download(result).view(np.uint16).reshape(out.shape)
