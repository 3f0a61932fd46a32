"""What tasks and the host have done to allocations, kept so that a new use soon finds those that it may race with.

Method. An allocation's uses are kept twice: by their agents in the order of time, and in a grid by their addresses. The
first is quick when few uses are unordered, and the second when few are near. A search walks both in turn, and takes the
one that ends first. Of the uses that one agent makes of the same bytes at the same place, the last stands for all.

Source. The grid has a level for each power of two, as in a hierarchical spatial hash. The rest is our own.

What it can miss. Nothing, but it is slow for thousands of unordered uses whose bytes interleave, such as the columns of
one matrix, because the grid knows only the first and the last byte of each.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from host_runtime.checks.allocations import TrackedAllocation
from host_runtime.checks.clocks import Agent, Stamp
from host_runtime.checks.footprints import Ranges
from host_runtime.checks.notes import AccessSite, BlockOrders
from host_runtime.checks.stored_values import UNKNOWN, StoredValues
from host_runtime.findings import Location
from host_runtime.gm.mappings import Mapping
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream
from workers.abi import Access

HOST_CODE = "host code"
"""Stands for the name of a call, in the program's own accesses to pinned memory."""

_REMEMBERED_REPEATS = 1024

NOT_YET = Stamp(Agent({}), 0, {})


class KernelRun(NamedTuple):
    """All the uses of one launch, and the order in which its blocks made them."""

    uses: list[AllocationUse]
    orders: BlockOrders


class HandOver(NamedTuple):
    """Says of a use that it comes before the store `signal`, which `poll` has read. It may hold only `in_part`."""

    signal: AllocationUse
    poll: AllocationUse
    in_part: bool


@dataclass(eq=False, slots=True)
class AllocationUse:
    """What one task, or one piece of host code, did to one allocation. Only a kernel has a `site` and a `run`.

    The host's own uses have no `stream`. `repeats` has the times and the calls of the earlier uses that it stands for.
    """

    tracked: TrackedAllocation
    access: Access
    ranges: Ranges
    call: Call
    site: AccessSite | None = None
    run: KernelRun | None = None
    through: Mapping | None = None
    stream: Stream | None = None
    stamp: Stamp = NOT_YET
    hand_overs: Sequence[HandOver] = ()
    repeats: list[tuple[int, Call]] | None = None
    stored: StoredValues = UNKNOWN

    @property
    def stack(self) -> Sequence[Location]:
        return self.site.stack if self.site else self.call.site()

    @property
    def turn(self) -> int:
        """The number of the call that queued it. Unlike its time, that does not depend on when a graph got to it."""
        return (self.call.replayed_by or self.call).number

    @property
    def element(self) -> int:
        return self.site.element if self.site else 1

    @property
    def polls(self) -> bool:
        """Whether it waits for a value: it is a kernel's loop, or aclrtValueWait."""
        return self.site.waits_for_value if self.site else self.access is Access.VOLATILE_READ

    @property
    def place(self) -> Hashable:
        """Stands for its access and the code that makes it."""
        return self.access, self.call.site, self.site and (self.site.launch.spec.library, self.site.frames)

    def first_unknown_to(self, stamp: Stamp) -> AllocationUse:
        """The earliest of the uses that it stands for, among those that the stamp does not come after."""
        repeats = self.repeats or []
        index = bisect.bisect_right(repeats, stamp.time_of(self.stamp.agent), key=lambda repeat: repeat[0])
        if index == len(repeats):
            return self
        time, call = repeats[index]
        return replace(self, call=call, stamp=self.stamp.agent.stamp_at(time))


class _Grid:
    """A use lies in the cell of its first byte, on the level whose cells are at least as long as it is."""

    def __init__(self) -> None:
        self._levels: dict[int, dict[int, list[AllocationUse]]] = {}

    @staticmethod
    def _level_of(use: AllocationUse) -> int:
        return (use.ranges.high - use.ranges.low - 1).bit_length()

    def add(self, use: AllocationUse) -> None:
        level = self._level_of(use)
        self._levels.setdefault(level, {}).setdefault(use.ranges.low >> level, []).append(use)

    def remove(self, use: AllocationUse) -> None:
        level = self._level_of(use)
        cells, number = self._levels[level], use.ranges.low >> level
        cells[number].remove(use)
        if not cells[number]:
            del cells[number]

    def near(self, low: int, high: int) -> Iterator[AllocationUse | None]:
        """It gives None for each step that finds nothing."""
        for level, cells in self._levels.items():
            numbers = range((low >> level) - 1, ((high - 1) >> level) + 1)
            for number in numbers if len(numbers) < len(cells) else cells:
                if number in numbers and number in cells:
                    yield from cells[number]
                else:
                    yield None


class UseIndex:
    """The uses of one allocation."""

    def __init__(self) -> None:
        self._by_agent: dict[Agent, dict[Hashable, AllocationUse]] = {}
        self._stores, self._reads = _Grid(), _Grid()

    def __len__(self) -> int:
        return sum(map(len, self._by_agent.values()))

    def _grid_of(self, use: AllocationUse) -> _Grid:
        return self._stores if use.access.stores else self._reads

    def add(self, use: AllocationUse) -> bool:
        """Returns False if it only took the place of an earlier one."""
        own, key = self._by_agent.setdefault(use.stamp.agent, {}), (use.place, use.ranges.key())
        if earlier := own.pop(key, None):
            self._grid_of(earlier).remove(earlier)
            use.stored = use.stored.joined(earlier.stored)
            if not earlier.hand_overs:
                use.repeats = earlier.repeats or []
                use.repeats.append((earlier.stamp.time, earlier.call))
                if len(use.repeats) > 2 * _REMEMBERED_REPEATS:
                    del use.repeats[_REMEMBERED_REPEATS:-1]  # the earliest make the best report
        own[key] = use
        self._grid_of(use).add(use)
        return earlier is None

    def _newest_first(self, stamp: Stamp) -> Iterator[AllocationUse | None]:
        for agent, uses in self._by_agent.items():
            known = stamp.time_of(agent)
            for use in reversed(uses.values()):
                if use.stamp.time <= known:
                    break
                yield use
            yield None

    def unordered(self, stamp: Stamp) -> list[AllocationUse]:
        """The uses that the stamp does not come after."""
        return list(filter(None, self._newest_first(stamp)))

    def unordered_near(self, stamp: Stamp, ranges: Ranges, with_reads: bool) -> list[AllocationUse]:
        """Of those, at least the stores that overlap the ranges, and `with_reads` the reads too."""
        grids = (self._stores, self._reads) if with_reads else (self._stores,)
        by_place = itertools.chain.from_iterable(grid.near(ranges.low, ranges.high) for grid in grids)
        in_time: list[AllocationUse | None] = []
        in_place: list[AllocationUse | None] = []
        for found in self._newest_first(stamp):
            in_time.append(found)
            in_place += itertools.islice(by_place, 1)
            if len(in_place) < len(in_time):
                return [use for use in in_place if use and not stamp.follows(use.stamp)]
        return list(filter(None, in_time))

    def drop_known(self, horizon: Callable[[Agent], int]) -> None:
        """Drops each agent's uses up to the time that `horizon` gives for it."""
        for agent, uses in list(self._by_agent.items()):
            time = horizon(agent)
            for key in [key for key, use in uses.items() if use.stamp.time <= time]:
                self._grid_of(uses[key]).remove(uses.pop(key))
            if not uses:
                del self._by_agent[agent]
