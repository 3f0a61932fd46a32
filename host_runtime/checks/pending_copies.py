"""The ranges of pinned memory that host code could race on, for the watcher in a built program (native/watcher/).

Method. A built program's host code is not instrumented, so the watcher protects the pages of pending copies and sees
the accesses that fault. This module tells it which ranges those are. A copy is pending until the host knows that it is
done. A callback on another stream knows only what the host knew when it queued that callback, so the copy stays pending
until the callback has run. `stream_order` then judges the accesses that the watcher reports.

Source. This is our own.

What it can miss. Only copies and fills make a range pending, so a race between two pieces of host code is not watched.
A 2-D copy is watched from its first row to its last, which costs time but hides nothing.
"""

from __future__ import annotations

import ctypes
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from host_runtime.aclrt.copies import MemoryTask
from host_runtime.gm.memory import Memory
from host_runtime.streams.tasks import Clock, Stream, Task
from workers.abi import PINNED_BASE, PinnedChange

_CHANGE_BYTES = ctypes.sizeof(PinnedChange)

_COUNT_OF_CHANGES = PINNED_BASE + 8
"""The shim reads this word after each call, and asks for the changes only if there are new ones."""


class _Range(NamedTuple):
    start: int
    end: int
    is_destination: bool


class PendingCopies:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._copies: dict[Stream, deque[tuple[int, _Range]]] = defaultdict(deque)
        """The pending ranges of each stream, each with the number of its task."""
        self._known: dict[Stream, int] = {}
        """Of the streams that have pending copies: the last task that the host knows to be done."""
        self._callbacks: dict[Stream, dict[Task, Clock]] = defaultdict(dict)
        """The callbacks that have not run, each with what the host knew when it queued that callback."""
        self._changes = bytearray()

    @property
    def is_empty(self) -> bool:
        return not self._copies

    def queued(self, task: Task) -> None:
        if not isinstance(task, MemoryTask):
            if task.seen_by_host:
                self._callbacks[task.stream][task] = task.clock
        elif rows := task.rows:
            for operand, is_destination in zip(task.operands, (True, False), strict=False):
                if operand.heap.device is None:
                    size = rows.extent(rows.target_pitch if is_destination else rows.source_pitch)
                    pinned = _Range(operand.address, operand.address + size, is_destination)
                    self._copies[task.stream].append((task.number, pinned))
                    self._change(pinned, +1)

    def finished(self, task: Task) -> None:
        if task in self._callbacks.get(task.stream, ()):
            del self._callbacks[task.stream][task]
            if not self._callbacks[task.stream]:
                del self._callbacks[task.stream]
            self.host_learned(())

    def host_learned(self, clocks: Sequence[Clock]) -> None:
        for stream, copies in list(self._copies.items()):
            known = self._known[stream] = max([self._known.get(stream, 0), *(clock.get(stream, 0) for clock in clocks)])
            for other, callbacks in self._callbacks.items():
                if other is not stream:
                    known = min(known, next(iter(callbacks.values())).get(stream, 0))
            while copies and copies[0][0] <= known:
                self._change(copies.popleft()[1], -1)
            if not copies:
                del self._copies[stream], self._known[stream]

    def _change(self, pinned: _Range, copies: int) -> None:
        self._changes += bytes(PinnedChange(pinned.start, pinned.end, pinned.is_destination, copies))
        self._memory.write_word(_COUNT_OF_CHANGES, len(self._changes) // _CHANGE_BYTES)

    def changes_after(self, count: int) -> bytes:
        return bytes(self._changes[count * _CHANGE_BYTES :])
