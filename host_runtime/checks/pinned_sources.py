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
from collections.abc import Sequence

import numpy as np

from host_runtime.aclrt.copies import MemoryTask
from host_runtime.gm.memory import Allocation, Memory
from host_runtime.streams.tasks import Clock, Task


class PinnedSources:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._checksums: dict[Allocation, dict[MemoryTask, int]] = {}
        self._last_writers: dict[tuple[object, Allocation | None], Task] = {}
        """The last task of each stream that writes each pinned allocation. None is for a host function: any of them."""

    def _checksum(self, task: MemoryTask) -> int:
        rows = task.rows
        assert rows is not None
        source = self._memory.view(task.operands[1].address, rows.extent(rows.source_pitch))
        array = np.ndarray((rows.height, rows.width), np.uint8, source, strides=(rows.source_pitch, 1))
        return zlib.crc32(np.ascontiguousarray(array).data)

    def queued(self, task: Task) -> None:
        """A source is watched only while no task could change it, so that a change must be the host's."""
        if task.seen_by_host:
            written = task.operands[0].allocation if isinstance(task, MemoryTask) else None
            self._last_writers[task.stream, written] = task
            self.forget(written)
        elif isinstance(task, MemoryTask) and task.operands[1:] and task.operands[1].heap.device is None:
            source = task.operands[1].allocation
            self._last_writers = {
                key: writer for key, writer in self._last_writers.items() if not writer.stream.has_passed(writer.number)
            }
            if not any(written in (None, source) for _, written in self._last_writers):
                self._checksums.setdefault(source, {})[task] = self._checksum(task)

    def forget(self, allocation: Allocation | None) -> None:
        """Stops watching that allocation, or all of them for None."""
        if allocation is None:
            self._checksums.clear()
        else:
            self._checksums.pop(allocation, None)

    def changed(self, learned: Sequence[Clock]) -> list[MemoryTask]:
        """The copies whose source has changed, among those that the host has just learned are done."""
        found = []
        for source, checksums in list(self._checksums.items()):
            for task in list(checksums):
                is_done = any(clock.get(task.stream, 0) >= task.number for clock in learned)
                if is_done and checksums.pop(task) != self._checksum(task):
                    found.append(task)
            if not checksums:
                del self._checksums[source]
        return found
