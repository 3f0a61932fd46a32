"""Keeps a slice that needs the true results of its atomics apart from all other slices that have atomics."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(eq=False)
class _Request:
    exclusive: bool


class AtomicLock:
    """A readers-writer lock that serves in order of arrival."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[_Request] = []

    @contextlib.contextmanager
    def hold(self, exclusive: bool) -> Iterator[None]:
        request = _Request(exclusive)

        def is_granted() -> bool:
            ahead = self._queue[: self._queue.index(request)]
            return not ahead if exclusive else not any(other.exclusive for other in ahead)

        with self._changed:
            self._queue.append(request)
            self._changed.wait_for(is_granted)
        try:
            yield
        finally:
            with self._changed:
                self._queue.remove(request)
                self._changed.notify_all()
