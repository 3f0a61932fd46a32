"""Host threads that wait in the runtime."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence

from host_runtime.errors import AclError
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream


class Waiter:
    """The scheduler ends the wait when it is `reached`, at its deadline, or with a `failure`."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.thread = threading.get_ident()
        self.deadline: int | None = None
        self.real_deadline: int | None = None
        self.released = False
        self.gate = threading.Lock()
        """It is locked while the thread waits. Unlike a Condition, a bare lock is safe to interrupt."""
        self.failure: AclError | None = None

    def reached(self) -> bool:
        raise NotImplementedError

    def streams(self) -> Sequence[Stream]:
        """The streams that it may still be waiting for."""
        return ()


class TaskWaiter(Waiter):
    """Waits until each stream has passed the task of some number."""

    def __init__(self, call: Call, goals: Iterable[tuple[Stream, int]]) -> None:
        super().__init__(call)
        self._numbers = {stream: number for stream, number in goals if not stream.has_passed(number)}
        self._streams = list(self._numbers)

    def reached(self) -> bool:
        while self._streams and self._streams[-1].has_passed(self._numbers[self._streams[-1]]):
            self._streams.pop()
        return not self._streams

    def streams(self) -> Sequence[Stream]:
        return self._streams
