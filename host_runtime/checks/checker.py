"""The host's checker: the tool that hands each event of a run to the checks that need it.

Method. When a task ends, what it touched becomes a list of uses, each of one allocation. For a launch, these come from
`launch_checks`, and for a copy from its operands. `stream_order` finds the races among them. A use of a freed
allocation is reported, and so is a free of one whose uses the host has not waited for. GM that is still allocated when
a program exits with 0 is a leak. The checker changes nothing in the run except when freed pages are released.

Source. What orders streams follows from the vendor's manual. The rest is our own.

What it can miss. A task that is dropped is never checked, and a copy that fails counts as touching nothing. What a
running kernel writes is not known until it ends. So a wait for a value, or a kernel that polls, is taken to come after
the whole of each running kernel that was given a pointer into that allocation.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from host_runtime.aclrt.copies import MemoryTask
from host_runtime.checks import stream_races
from host_runtime.checks.allocations import Allocations, TrackedAllocation
from host_runtime.checks.footprints import Ranges
from host_runtime.checks.launch_checks import LaunchChecks
from host_runtime.checks.log import FindingLog
from host_runtime.checks.options import CheckOptions
from host_runtime.checks.pending_copies import PendingCopies
from host_runtime.checks.pinned_sources import PinnedSources
from host_runtime.checks.stream_order import AllocationUse, Race, StreamOrder
from host_runtime.findings import Location
from host_runtime.gm.memory import Allocation, CallSite, Heap, Operand, Rows
from host_runtime.launches.launch import Launch
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.tasks import Call, Clock, Stream, Task
from host_runtime.streams.tools import Tool
from workers.abi import PINNED_BASE, Access


class Checker(Tool):
    def __init__(self, scheduler: Scheduler, options: CheckOptions, sees_host_code: bool) -> None:
        """Without `sees_host_code`, the host's writes to a copy's pinned source are noticed by a checksum."""
        self._scheduler, self._memory = scheduler, scheduler.memory
        self.log = FindingLog(options)
        self._allocations = Allocations(self._memory)
        self._order = StreamOrder(scheduler.active)
        self._of_callbacks: dict[Task, list[AllocationUse]] = defaultdict(list)
        self._sources = None if sees_host_code else PinnedSources(self._memory)
        self.pending_copies: PendingCopies | None = None

    def serve_watcher(self) -> None:
        """For a built program, which must be told which pinned memory to watch."""
        self.pending_copies = PendingCopies(self._memory)

    def allocated(self, heap: Heap, allocation: Allocation) -> None:
        self._allocations.add(heap, allocation)

    def freed(self, allocation: Allocation, call: Call) -> None:
        tracked = self._allocations[allocation]
        tracked.freed, tracked.freed_at = call, self._order.host_time
        for use in self._order.unordered(tracked):
            self.log.add(stream_races.use_after_free(use, call, in_flight=True))
        if self._sources:
            self._sources.forget(allocation)
        self._allocations.hold(tracked, self._scheduler.active)

    def program_ended(self) -> None:
        leaks: dict[tuple[Location, ...], list[TrackedAllocation]] = defaultdict(list)
        for tracked in self._allocations.live():
            if tracked.in_gm:
                leaks[tuple(tracked.allocation.site())].append(tracked)
        for leaked in leaks.values():
            self.log.add(stream_races.leak(leaked))

    # Tasks

    def queued(self, task: Task) -> None:
        self._order.queued(task)
        if isinstance(task, MemoryTask) and any(operand.heap.device is None for operand in task.operands):
            self._set_copy_pending(True)
        if self._sources:
            self._sources.queued(task)
        if self.pending_copies:
            self.pending_copies.queued(task)

    def finished(self, task: Task, succeeded: bool) -> None:
        if self.pending_copies:
            self.pending_copies.finished(task)
        uses = self._of_callbacks.pop(task, [])
        after: Iterable[Clock] = [awaited.clock for awaited in task.waited_for()]
        if isinstance(task, Launch):
            uses = self._check_launch(task)
            after = [clock for use in uses if use.polls for clock in self._running_users_of(use.tracked.allocation)]
        elif isinstance(task, MemoryTask) and task.rows is None:
            after = self._writers_of(task.operands[0])
        elif isinstance(task, MemoryTask) and task.rows is not None and succeeded:
            uses = self._copied(task.call, task.rows, *task.operands)
        self._log_races(self._order.finished(task, uses, after))
        for use in uses:
            if use.tracked.freed:
                in_flight = task.queued_at <= use.tracked.freed_at
                self.log.add(stream_races.use_after_free(use, use.tracked.freed, in_flight))

    def _check_launch(self, launch: Launch) -> list[AllocationUse]:
        checks = LaunchChecks(launch, self._allocations)
        for candidate in checks.candidates():
            self.log.add(candidate)
        return [
            AllocationUse(tracked, site.access, footprint.ranges(), launch.call, site, site.element)
            for tracked, touched in checks.touched.items()
            for site, footprint in touched.items()
            if not site.access.is_of_cache
        ]

    def _copied(
        self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None
    ) -> list[AllocationUse]:
        if into:
            self._allocations.mark_written(into.address, out_of.address if out_of else None, rows)
        ends = (into, Access.WRITE, rows.target_pitch), (out_of, Access.READ, rows.source_pitch)
        # A value that a stream writes is a signal, as an atomic's is.
        return [
            AllocationUse(
                self._allocations[operand.allocation],
                Access.ATOMIC if call.name == "aclrtValueWrite" else access,
                Ranges.rows(operand.address, rows.width, rows.height, pitch),
                call,
            )
            for operand, access, pitch in ends
            if operand
        ]

    def _writers_of(self, word: Operand) -> list[Clock]:
        """The clocks of whatever may have written the word. A wait for its value comes after those."""
        ranges, allocation = Ranges.rows(word.address, 8), word.allocation
        uses = self._order.unordered(self._allocations[allocation], {})
        clocks = [use.clock for use in uses if use.access.stores and use.ranges.first_overlap(ranges)]
        return clocks + self._running_users_of(allocation)

    def _running_users_of(self, allocation: Allocation) -> list[Clock]:
        """The clocks of the running kernels that have a pointer into it, each as if the kernel had ended."""
        clocks: list[Clock] = []
        for launch in self._scheduler.dispatcher.running:
            if any(allocation.start <= pointer.address < allocation.end for pointer in launch.pointer_arguments()):
                clocks += [self._order.clock_of(launch.stream), launch.clock, {launch.stream: launch.number}]
        return clocks

    def _log_races(self, races: Iterator[Race]) -> None:
        for race in races:
            self.log.add(stream_races.race(*race))

    # The host

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        if into and self._sources:
            self._sources.forget(into.allocation)
        self._log_races(self._order.host_did(self._copied(call, rows, into, out_of)))

    def staged(self, address: int, size: int) -> None:
        """An array has been copied into an allocation that nothing else knows of yet."""
        self._allocations.mark_written(address, None, Rows(size))

    def host_touched(self, writes: bool, site: CallSite, edges: Sequence[int], callback: Task | None) -> None:
        starts, ends = np.array(edges).reshape(-1, 2).T
        uses = []
        while len(starts) and (nearest := self._allocations.nearest(int(starts[0]))):
            own = int(np.searchsorted(starts, nearest[1]))
            access, call = Access.WRITE if writes else Access.READ, Call(stream_races.HOST_CODE, site)
            uses.append(AllocationUse(nearest[0], access, Ranges(starts[:own].copy(), ends[:own].copy()), call))
            starts, ends = starts[own:], ends[own:]
        if callback:
            self._of_callbacks[callback] += uses
        else:
            self._log_races(self._order.host_did(uses))

    def host_learned(self, call: Call, streams: Sequence[Stream], tasks: Sequence[Task]) -> None:
        clocks = [*map(self._order.clock_of, streams), *({**task.clock, task.stream: task.number} for task in tasks)]
        if self._sources:
            for task in self._sources.changed(clocks):
                self.log.add(stream_races.changed_source(task, self._allocations[task.operands[1].allocation], call))
        if self.pending_copies:
            self.pending_copies.host_learned(clocks)
        self._order.host_learned(clocks)
        self._allocations.release_unused()
        if self._order.is_settled:
            self._set_copy_pending(False)

    def _set_copy_pending(self, is_pending: bool) -> None:
        """Host code reads this flag, in the first byte of pinned memory, to know whether to report its accesses."""
        # The view is not kept, because it would keep all of the memory mapped after the runtime has closed.
        self._memory.view(PINNED_BASE, 1)[0] = is_pending
