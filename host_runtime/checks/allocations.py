"""The allocations of a checked run: which one an address is meant for, and which of their bytes were ever written.

Each lies apart from the next, so an overrun stays nearest to its own. One that is freed under queued work keeps its
pages until that work is done, so that what is found does not depend on which came first.
"""

from __future__ import annotations

import bisect
import mmap
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from host_runtime.gm.memory import Allocation, Heap, Memory, Rows
from host_runtime.streams.tasks import Call, Stream
from workers.address_space import STATES_OFFSET

# The states of a byte of GM, as in workers/native/checker/origins.cpp. It starts as 0.
_WRITTEN, _PADDING = b"\1", b"\2"

_REMEMBERED_FREES = 4096


@dataclass(eq=False)
class Tracked:
    allocation: Allocation
    heap: Heap
    freed: Call | None = None
    freed_at: int = 0
    """In the host's time."""

    @property
    def in_gm(self) -> bool:
        return self.heap.device is not None


class Allocations:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._starts: list[int] = []
        self._tracked: dict[int, Tracked] = {}
        self._held: deque[tuple[Tracked, list[tuple[Stream, int]]]] = deque()
        self._released: deque[Tracked] = deque()

    def add(self, heap: Heap, allocation: Allocation) -> None:
        if allocation.start not in self._tracked:
            bisect.insort(self._starts, allocation.start)
        tracked = self._tracked[allocation.start] = Tracked(allocation, heap)
        if tracked.in_gm and allocation.extent > allocation.size:
            self._memory.fill(allocation.end + STATES_OFFSET, _PADDING, allocation.extent - allocation.size)

    def __getitem__(self, allocation: Allocation) -> Tracked:
        return self._tracked[allocation.start]

    def live(self) -> list[Tracked]:
        return [each for each in self._tracked.values() if each.freed is None]

    def nearest(self, address: int) -> tuple[Tracked, int] | None:
        """Also the address from which the next allocation is nearer."""
        index = max(bisect.bisect(self._starts, address) - 1, 0)
        for place in range(index, min(index + 2, len(self._starts))):
            tracked = self._tracked[self._starts[place]]
            following = self._starts[place + 1] if place + 1 < len(self._starts) else 1 << 62
            # Overruns are far more common than underruns, and go further.
            border = following - (following - tracked.allocation.end) // 4
            if address < border:
                return tracked, border
        return None

    def hold(self, tracked: Tracked, queued: Iterable[Stream]) -> None:
        self._held.append((tracked, [(stream, stream.submitted) for stream in queued]))
        self.release_unused()

    def release_unused(self) -> None:
        while self._held and all(stream.has_passed(number) for stream, number in self._held[0][1]):
            tracked, _ = self._held.popleft()
            tracked.heap.release(tracked.allocation)
            if tracked.in_gm:
                self._clear_states(tracked.allocation)
            self._released.append(tracked)
        while len(self._released) > _REMEMBERED_FREES:
            oldest = self._released.popleft()
            if self._tracked[oldest.allocation.start] is oldest:
                del self._tracked[oldest.allocation.start]
                del self._starts[bisect.bisect_left(self._starts, oldest.allocation.start)]

    def _clear_states(self, allocation: Allocation) -> None:
        """No two allocations share one of the machine's pages."""
        start = allocation.start // mmap.PAGESIZE * mmap.PAGESIZE
        self._memory.release(start + STATES_OFFSET, allocation.start + allocation.extent - start)

    def mark_written(self, target: int, source: int | None, rows: Rows) -> None:
        """A copy within GM passes on what its source's bytes were."""
        memory = self._memory
        if memory.gm_of(target) is None:
            return
        if source is not None and memory.gm_of(source):
            memory.copy(target + STATES_OFFSET, source + STATES_OFFSET, rows)
        elif rows.height == 1:
            memory.fill(target + STATES_OFFSET, _WRITTEN, rows.width)
        else:
            memory.upload(target + STATES_OFFSET, memoryview(_WRITTEN * rows.width), rows._replace(source_pitch=0))
