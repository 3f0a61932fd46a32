"""Finds races between streams, and between them and the host's threads.

Method. Two uses of an allocation race if their bytes overlap, their accesses conflict, and neither comes after the
other, by their stamps or by a flag (`hand_overs`). Of the races between two places in the code, the earliest is kept.
A use is kept until all the host's threads and all queued tasks are known to come after it.

Source. The rule is the usual one. The bookkeeping is our own.

What it can miss. A race on a flag that is polled is not reported. Nor is one between two threads' own accesses to
pinned memory, in which the device has no part.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from host_runtime.checks import hand_overs
from host_runtime.checks.allocations import TrackedAllocation
from host_runtime.checks.clocks import Agent, Stamp
from host_runtime.checks.notes import conflict
from host_runtime.checks.uses import HOST_CODE, AllocationUse, UseIndex
from host_runtime.gm.memory import Memory


class Race(NamedTuple):
    """`first` was queued first."""

    first: AllocationUse
    second: AllocationUse
    overlap: tuple[int, int]
    stores_agree: bool
    """Whether the two places have stored the same bytes, each time that they raced."""

    @property
    def rank(self) -> tuple[int, ...]:
        return self.first.turn, self.second.turn, self.overlap[0]


def _may_race(one: AllocationUse, other: AllocationUse) -> bool:
    if not conflict(one.access, other.access) or other.stamp.follows(one.stamp):
        return False
    if (one.access.stores and other.polls) or (other.access.stores and one.polls):
        return False
    return not all(use.call.name == HOST_CODE and use.stream is None for use in (one, other))


class RaceFinder:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._indexes: dict[TrackedAllocation, UseIndex] = defaultdict(UseIndex)
        self._races: dict[Hashable, Race] = {}
        self._added = self._prune_at = 0

    def add(self, uses: Sequence[AllocationUse]) -> None:
        for use in uses:
            index = self._indexes[use.tracked]
            for other in index.unordered_near(use.stamp, use.ranges, with_reads=use.access.stores):
                overlap = _may_race(use, other) and use.ranges.first_overlap(other.ranges)
                if overlap and not hand_overs.orders(other, use) and not hand_overs.orders(use, other):
                    self._note(use, other.first_unknown_to(use.stamp), overlap)
            self._added += index.add(use)

    def _note(self, one: AllocationUse, other: AllocationUse, overlap: tuple[int, int]) -> None:
        if one.turn == other.turn:
            first, second = sorted((one, other), key=lambda use: tuple(use.call.site()))
        else:
            first, second = sorted((one, other), key=lambda use: use.turn)
        key = one.tracked, first.place, second.place
        known = self._races.get(key)
        agree = (known is None or known.stores_agree) and one.stored.agree_with(other.stored, self._memory)
        race = Race(first, second, overlap, agree)
        self._races[key] = known._replace(stores_agree=agree) if known and known.rank <= race.rank else race

    def pending_races(self) -> list[Race]:
        return list(self._races.values())

    def take_races(self) -> list[Race]:
        races, self._races = self.pending_races(), {}
        return races

    def unordered_stores(self, use: AllocationUse, stamp: Stamp) -> list[AllocationUse]:
        """Those that overlap the use, and that the stamp does not come after."""
        near = self._indexes[use.tracked].unordered_near(stamp, use.ranges, with_reads=False)
        return [other for other in near if other.access.stores and other.ranges.first_overlap(use.ranges)]

    def in_flight(self, tracked: TrackedAllocation, stamp: Stamp) -> list[AllocationUse]:
        """The allocation's uses that the stamp does not come after: the earliest at each place in the code."""
        earliest: dict[Hashable, AllocationUse] = {}
        for use in self._indexes[tracked].unordered(stamp) if tracked in self._indexes else ():
            if not hand_overs.reach(use, stamp):
                earliest[use.place, use.stamp.agent, use.through] = use
        return list(earliest.values())

    def forget(self, allocations: Iterable[TrackedAllocation] | None = None) -> None:
        """Drops the uses of those allocations, or of all."""
        if allocations is None:
            self._indexes.clear()
            self._added = self._prune_at = 0
        for tracked in allocations or ():
            self._indexes.pop(tracked, None)

    @property
    def is_worth_pruning(self) -> bool:
        return self._added > self._prune_at + 64

    def prune(self, stamps: Sequence[Stamp], queued_tasks: int) -> None:
        """Drops the uses that all those stamps come after. The next time waits until this one's cost is repaid."""

        @functools.cache
        def horizon(agent: Agent) -> int:
            return min(stamp.time_of(agent) for stamp in stamps)

        for index in self._indexes.values():
            index.drop_known(horizon)
        self.forget([tracked for tracked, index in self._indexes.items() if not len(index)])
        self._added, self._prune_at = 0, sum(map(len, self._indexes.values())) + queued_tasks
