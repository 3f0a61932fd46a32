"""Notices that Python code changed the pinned source of a queued copy. Its accesses cannot be seen, so this compares a
checksum from when the copy was queued with one from when the host learns that it is done."""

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
        """For each stream, and each pinned allocation or None for host functions."""

    def _checksum(self, task: MemoryTask) -> int:
        rows = task.rows
        assert rows is not None
        source = self._memory.view(task.operands[1].address, rows.extent(rows.source_pitch))
        array = np.ndarray((rows.height, rows.width), np.uint8, source, strides=(rows.source_pitch, 1))
        return zlib.crc32(np.ascontiguousarray(array).data)

    def queued(self, task: Task) -> None:
        """A source is watched only while no task could change it instead."""
        if task.seen_by_host:
            written = task.operands[0].allocation if isinstance(task, MemoryTask) else None
            self._last_writers[task.stream, written] = task
            self.forget(written)
        elif isinstance(task, MemoryTask) and task.operands[1:] and task.operands[1].heap.device is None:
            source = task.operands[1].allocation
            writers = {key: each for key, each in self._last_writers.items() if not each.stream.has_passed(each.number)}
            self._last_writers = writers
            if not any(written in (None, source) for _, written in writers):
                self._checksums.setdefault(source, {})[task] = self._checksum(task)

    def forget(self, allocation: Allocation | None) -> None:
        """None stands for all."""
        self._checksums.clear() if allocation is None else self._checksums.pop(allocation, None)

    def changed(self, learned: Sequence[Clock]) -> list[MemoryTask]:
        found = []
        for source, checksums in list(self._checksums.items()):
            for task in [
                each for each in checksums if any(clock.get(each.stream, 0) >= each.number for clock in learned)
            ]:
                found += [task] * (checksums.pop(task) != self._checksum(task))
            if not checksums:
                del self._checksums[source]
        return found
