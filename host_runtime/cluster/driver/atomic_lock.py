"""Keeps a slice that needs the true results of its atomics apart from all other slices that have atomics."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(eq=False)
class _Turn:
    alone: bool


class Turns:
    """A readers-writer lock that serves in order of arrival."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[_Turn] = []

    @contextlib.contextmanager
    def take(self, alone: bool) -> Iterator[None]:
        turn = _Turn(alone)

        def has_come() -> bool:
            ahead = self._queue[: self._queue.index(turn)]
            return not ahead if alone else not any(each.alone for each in ahead)

        with self._changed:
            self._queue.append(turn)
            self._changed.wait_for(has_come)
        try:
            yield
        finally:
            with self._changed:
                self._queue.remove(turn)
                self._changed.notify_all()
