"""Two calls on two threads, which take turns after each line of Python.

Left to themselves, two short calls would hardly ever overlap.
"""

import contextvars
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

_MOST_TURNS = 2000
# A thread that waits longer than this for its turn goes on, because the other may be waiting for
# a lock that it holds. From then on both run freely.
_PATIENCE_SECONDS = 0.1


class _Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._whose = 0
        self._left = _MOST_TURNS

    def wait(self, thread: int) -> None:
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._whose == thread or self._left <= 0, _PATIENCE_SECONDS
            ):
                self._left = 0

    def give_away(self, thread: int, for_good: bool = False) -> None:
        with self._changed:
            self._whose = 1 - thread
            self._left = 0 if for_good else self._left - 1
            self._changed.notify_all()

    def run(self, thread: int, call: Callable[[], object]) -> None:
        def trace(_frame: object, event: str, _argument: object) -> Any:
            if self._left <= 0:
                return None
            if event == "line":
                self.give_away(thread)
                self.wait(thread)
            return trace

        self.wait(thread)
        sys.settrace(trace)
        try:
            call()
        finally:
            sys.settrace(None)
            self.give_away(thread, for_good=True)


def run_in_turns(calls: Sequence[Callable[[], object]]) -> None:
    """Raises what a call raised, once both have ended."""
    turns = _Turns()
    raised: list[BaseException] = []

    def run(index: int) -> None:
        try:
            turns.run(index, calls[index])
        except BaseException as error:
            raised.append(error)

    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=(run, index), daemon=True)
        for index in (0, 1)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if raised:
        raise raised[0]
