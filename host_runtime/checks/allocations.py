"""The allocations of a checked run: which one an address is meant for, and which of their bytes were ever written.

Method. In a checked run the heaps leave a gap after each allocation, so an address that overruns one is still nearest
to it. An allocation that is freed under queued work keeps its pages until that work is done, so what is found does not
depend on which came first. Each byte of GM has a state byte, which says whether it has been written.

Source. The gaps and the delayed release are the red zones and the quarantine of AddressSanitizer (Serebryany and
others, 2012), in a simple form.

What it can miss. An overrun that is longer than the gap can land in the next allocation, and passes there. Only the
last 4,096 released allocations are remembered, so a pointer to an older one is blamed on its nearest neighbour.
"""

from __future__ import annotations

import bisect
import mmap
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation, Heap, Memory, Rows
from host_runtime.streams.callers import Call, HostProcess
from host_runtime.streams.tasks import Stream
from workers.abi import GM_PADDING, GM_WRITTEN, STATES_OFFSET

_WRITTEN, _PADDING = bytes([GM_WRITTEN]), bytes([GM_PADDING])

_REMEMBERED_FREES = 4096


class Ending(NamedTuple):
    """A call that gave memory up, what it did to the memory, and the checker's time then."""

    call: Call
    fate: str
    time: int


@dataclass(eq=False)
class TrackedAllocation:
    """What the runtime frees by itself is not live, and yet was not `freed`. `importers` have closed it, or not.

    One that `is_staged` mirrors memory of the host, so its copies back are not the program's own. The memory of a dead
    tensor is `taken_back`, which ends it only for the tasks that are queued afterwards.
    """

    allocation: Allocation
    heap: Heap
    is_live: bool = True
    can_leak: bool = False
    is_staged: bool = False
    is_tensor: bool = False
    freed: Ending | None = None
    taken_back: Ending | None = None
    importers: dict[HostProcess, Ending | None] = field(default_factory=dict)
    unmappings: Sequence[tuple[Mapping, Ending]] = ()

    @property
    def in_gm(self) -> bool:
        return self.heap.device is not None


class Allocations:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._starts: list[int] = []
        self._tracked: dict[int, TrackedAllocation] = {}
        self._held: deque[tuple[TrackedAllocation, list[tuple[Stream, int]]]] = deque()
        self._released: deque[TrackedAllocation] = deque()

    def add(self, heap: Heap, allocation: Allocation) -> TrackedAllocation:
        # Once a heap's addresses have wrapped around, released allocations may still be remembered there.
        first, end = (bisect.bisect_left(self._starts, allocation.start + offset) for offset in (0, allocation.extent))
        for start in self._starts[first:end]:
            del self._tracked[start]
        self._starts[first:end] = [allocation.start]
        tracked = self._tracked[allocation.start] = TrackedAllocation(allocation, heap)
        if tracked.in_gm:
            self.mark_padding(allocation)
        return tracked

    def mark_padding(self, allocation: Allocation) -> None:
        if allocation.extent > allocation.size:
            self._memory.fill(allocation.end + STATES_OFFSET, _PADDING, allocation.extent - allocation.size)

    def has(self, allocation: Allocation) -> bool:
        return allocation.start in self._tracked and self[allocation].allocation is allocation

    def holding(self, address: int) -> TrackedAllocation:
        """For an address that is known to be allocated."""
        return self._tracked[self._starts[bisect.bisect(self._starts, address) - 1]]

    def __getitem__(self, allocation: Allocation) -> TrackedAllocation:
        return self._tracked[allocation.start]

    def live(self) -> list[TrackedAllocation]:
        return [tracked for tracked in self._tracked.values() if tracked.is_live]

    def nearest(self, address: int) -> tuple[TrackedAllocation, int] | None:
        """The allocation that the address is meant for, and the address from which the next one is meant."""
        index = max(bisect.bisect(self._starts, address) - 1, 0)
        for position in range(index, min(index + 2, len(self._starts))):
            tracked = self._tracked[self._starts[position]]
            following = self._starts[position + 1] if position + 1 < len(self._starts) else 1 << 62
            # Overruns are far more common than underruns, and go further.
            border = following - (following - tracked.allocation.end) // 4
            if address < border:
                return tracked, border
        return None

    def hold(self, tracked: TrackedAllocation, queued: Iterable[Stream]) -> None:
        """Keeps the pages of a freed allocation until those streams have run all that they hold now."""
        self._held.append((tracked, [(stream, stream.submitted) for stream in queued]))

    def release_unused(self) -> list[TrackedAllocation]:
        """Returns those whose pages it has released."""
        released = []
        while self._held and all(stream.has_passed(number) for stream, number in self._held[0][1]):
            tracked, _ = self._held.popleft()
            tracked.heap.release(tracked.allocation)
            if tracked.in_gm:
                self._clear_states(tracked.allocation)
            released.append(tracked)
        self._released += released
        while len(self._released) > _REMEMBERED_FREES:
            oldest = self._released.popleft()
            if self._tracked.get(oldest.allocation.start) is oldest:
                del self._tracked[oldest.allocation.start]
                del self._starts[bisect.bisect_left(self._starts, oldest.allocation.start)]
        return released

    def _clear_states(self, allocation: Allocation) -> None:
        """No two allocations share one of the machine's pages."""
        start = allocation.start // mmap.PAGESIZE * mmap.PAGESIZE
        self._memory.release(start + STATES_OFFSET, allocation.start + allocation.extent - start)

    def mark_written(self, target: int, source: int | None, rows: Rows) -> None:
        """A copy within GM gives each byte the state of its source, so an unwritten byte stays unwritten."""
        memory = self._memory
        if memory.gm_of(target) is None:
            return
        if source is not None and memory.gm_of(source):
            memory.copy(target + STATES_OFFSET, source + STATES_OFFSET, rows)
        elif rows.height == 1:
            memory.fill(target + STATES_OFFSET, _WRITTEN, rows.width)
        else:
            memory.upload(target + STATES_OFFSET, memoryview(_WRITTEN * rows.width), rows._replace(source_pitch=0))
