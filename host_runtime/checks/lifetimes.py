"""Finds uses of memory that the program has freed, closed or unmapped, or will never free.

Method. A call that gives memory up is compared with the uses that have been made of it and that its thread has not
waited for. A task that ends later is compared with that call. GM that a process leaves allocated is a leak, if the
run ends with status 0.

Source. That none of these calls waits for a stream follows from the vendor's manual.

What it can miss. Memory that a program's own allocator hands out again is never freed here. Only the last 64 unmappings
in each reservation are remembered.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from host_runtime.checks import stream_races
from host_runtime.checks.allocations import Allocations, Ending, TrackedAllocation
from host_runtime.checks.call_counts import CallCounts
from host_runtime.checks.host_order import HostOrder
from host_runtime.checks.log import FindingLog
from host_runtime.checks.race_finder import RaceFinder
from host_runtime.checks.uses import AllocationUse
from host_runtime.findings import Location
from host_runtime.gm.mappings import Mapping, Mappings
from host_runtime.streams.callers import Call

_REMEMBERED_UNMAPPINGS = 64


class Lifetimes:
    def __init__(
        self, allocations: Allocations, hosts: HostOrder, races: RaceFinder, counts: CallCounts, log: FindingLog
    ) -> None:
        self._allocations, self._hosts, self._races, self._counts, self._log = allocations, hosts, races, counts, log
        self._left_behind: list[TrackedAllocation] = []

    def _report(self, use: AllocationUse, ending: Ending, in_flight: bool = True) -> None:
        self._log.add(stream_races.use_after_free(use, ending.call, ending.fate, in_flight, self._counts))

    def _in_flight(self, tracked: TrackedAllocation, call: Call) -> list[AllocationUse]:
        if not self._hosts.is_running(call.thread.process):
            return []  # the runtime is tidying up after it
        return self._races.in_flight(tracked, self._hosts.stamp(call.thread))

    def freed(self, tracked: TrackedAllocation, call: Call | None) -> None:
        tracked.is_live = False
        if call:
            tracked.freed = Ending(call, "freed", self._hosts.now)
            for use in self._in_flight(tracked, call):
                self._report(use, tracked.freed)
        elif tracked.can_leak:
            self._left_behind.append(tracked)

    def taken_back(self, tracked: TrackedAllocation, death: Call, call: Call) -> None:
        """Its time is the call's number, because the tasks of a graph are queued later than their replay is."""
        tracked.taken_back, tracked.can_leak = Ending(death, "freed", call.number), False

    def import_closed(self, tracked: TrackedAllocation, call: Call) -> None:
        closed = tracked.importers[call.thread.process] = Ending(call, "closed", self._hosts.now)
        for use in self._in_flight(tracked, call):
            if use.call.thread.process is call.thread.process:
                self._report(use, closed)

    def unmapped(self, mapping: Mapping, call: Call) -> None:
        ending, reservation = Ending(call, "unmapped", self._hosts.now), self._allocations.holding(mapping.start)
        reservation.unmappings = [*reservation.unmappings[1 - _REMEMBERED_UNMAPPINGS :], (mapping, ending)]
        for use in self._in_flight(self._allocations.holding(mapping.shown.start), call):
            if use.through is mapping:
                self._report(use, ending)

    def used(self, use: AllocationUse, queued_at: int) -> None:
        """For each use of a task that has ended, at the addresses that the task gave."""
        tracked, process = use.tracked, use.call.thread.process
        if tracked.allocation.owner is not process:
            if process not in tracked.importers:
                self._log.add(stream_races.never_imported(use, self._counts))
            elif closed := tracked.importers[process]:
                self._report(use, closed, in_flight=queued_at <= closed.time)
        for mapping, ending in tracked.unmappings:
            if queued_at <= ending.time and use.ranges.clipped(mapping.start, mapping.end):
                self._report(use, ending)
        if tracked.freed:
            self._report(use, tracked.freed, in_flight=queued_at <= tracked.freed.time)
        if tracked.taken_back and use.turn > tracked.taken_back.time:
            self._report(use, tracked.taken_back, in_flight=False)

    def behind_mappings(self, use: AllocationUse, mappings: Mappings) -> Iterator[AllocationUse]:
        """A use of reserved addresses, as uses of the memory that is mapped there."""
        if not use.tracked.allocation.is_reservation:
            yield use
            return
        for mapping in mappings.overlapping(use.ranges.low, use.ranges.high):
            if ranges := use.ranges.clipped(mapping.start, mapping.end):
                tracked = self._allocations.holding(mapping.shown.start)
                yield replace(use, tracked=tracked, ranges=ranges.shifted(mapping.shift), through=mapping)

    def report_leaks(self) -> None:
        leaks: dict[tuple[Location, ...], list[TrackedAllocation]] = defaultdict(list)
        for tracked in [*self._left_behind, *self._allocations.live()]:
            if tracked.can_leak:
                leaks[tuple(tracked.allocation.site())].append(tracked)
        for leaked in leaks.values():
            self._log.add(stream_races.leak(leaked))
