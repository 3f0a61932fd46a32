"""Notices that Python code changed the pinned source of a queued copy.

Method. Python's accesses to pinned memory cannot be seen. So this takes a CRC-32 of the source when the copy is queued,
and compares it with another from when the host learns that the copy is done.

Source. This is our own.

What it can miss. It sees no reads, no writes to a copy's destination, and no write that leaves the bytes as they were
or is undone in time. A source is not watched while a queued copy or host function could change it too, or once it has
been freed or a blocking copy has written to it.
"""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from host_runtime.checks.clocks import Agent, Stamp
from host_runtime.gm.memory import Allocation, Memory
from host_runtime.streams.tasks import Stream, Task, Touch


class _Watched(NamedTuple):
    time: int
    task: Task
    source: Touch
    checksum: int


class PinnedSources:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._watched: dict[Allocation, dict[Agent, deque[_Watched]]] = {}
        self._last_writers: dict[Allocation | None, dict[Stream, int]] = {}
        """The last task of each stream that writes each pinned allocation. None is for a host function: any of them."""

    def _checksum(self, touch: Touch) -> int:
        source = self._memory.view(touch.operand.address, touch.end - touch.operand.address)
        if touch.height == 1:
            return zlib.crc32(source)
        array = np.ndarray((touch.height, touch.width), np.uint8, source, strides=(touch.pitch, 1))
        return zlib.crc32(np.ascontiguousarray(array).data)

    def queued(self, task: Task, stamp: Stamp, pinned: Sequence[Touch]) -> None:
        """A source is watched only while no task could change it, so that a change must be the host's."""
        written: list[Allocation | None] = [touch.operand.allocation for touch in pinned if touch.access.stores]
        for allocation in [None] if task.runs_host_code else written:
            self._last_writers.setdefault(allocation, {})[task.stream] = task.number
            self.forget(allocation)
        for touch in pinned:
            source = touch.operand.allocation
            if not self._has_writer(source) and not self._has_writer(None):
                lanes = self._watched.setdefault(source, {})
                lanes.setdefault(stamp.agent, deque()).append(_Watched(stamp.time, task, touch, self._checksum(touch)))

    def _has_writer(self, allocation: Allocation | None) -> bool:
        writers = self._last_writers.get(allocation, {})
        if all(stream.has_passed(number) for stream, number in writers.items()):
            self._last_writers.pop(allocation, None)
        return allocation in self._last_writers

    def forget(self, allocation: Allocation | None) -> None:
        """Stops watching that allocation, or all of them for None."""
        if allocation is None:
            self._watched.clear()
        else:
            self._watched.pop(allocation, None)

    def changed(self, stamp: Stamp) -> list[tuple[Task, Allocation]]:
        """The copies whose source has changed, among those that the host now knows to be done."""
        found = []
        for source, lanes in list(self._watched.items()):
            for lane, copies in list(lanes.items()):
                while copies and copies[0].time <= stamp.time_of(lane):
                    copy = copies.popleft()
                    if copy.checksum != self._checksum(copy.source):
                        found.append((copy.task, source))
                if not copies:
                    del lanes[lane]
            if not lanes:
                del self._watched[source]
        return found
