"""The host's checker: the tool that hands each event of a run to the checks that need it.

Method. When a task ends, what it touched becomes a list of uses, each of one allocation. For a launch, these come from
`launch_checks`, and for a copy from its operands. `host_order` and `stream_order` give each use its stamp. Then
`race_finder` looks for races among them, `recycling` for those through a tensor's reused memory, and `lifetimes` for
uses of memory that was given up. `core_shortage` looks for launches that may hang, and `unwritten_downloads` at what
the host copies back. The checker changes nothing in the run except when freed pages are released, and what the host
finds in unwritten bytes of CPU mode (`unseen_writes`) and of tensors.

Source. What orders streams follows from the vendor's manual. The rest is our own.

What it can miss. A task that is dropped is never checked, and a copy that fails counts as touching nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from host_runtime.checks import operator_outputs, stream_races
from host_runtime.checks.allocations import Allocations
from host_runtime.checks.call_counts import CallCounts
from host_runtime.checks.clocks import Stamp
from host_runtime.checks.core_shortage import CoreShortage
from host_runtime.checks.footprints import Ranges
from host_runtime.checks.hand_overs import HandOvers
from host_runtime.checks.host_order import HostOrder
from host_runtime.checks.inherited_modes import InheritedModes
from host_runtime.checks.launch_checks import LaunchChecks
from host_runtime.checks.lifetimes import Lifetimes
from host_runtime.checks.log import FindingLog
from host_runtime.checks.options import CheckOptions
from host_runtime.checks.pending_copies import PendingCopies
from host_runtime.checks.pinned_sources import PinnedSources
from host_runtime.checks.race_finder import RaceFinder
from host_runtime.checks.recycling import Recycling
from host_runtime.checks.stored_values import UNKNOWN, StoredValues
from host_runtime.checks.stream_order import StreamOrder
from host_runtime.checks.unseen_writes import CpuModeBuffers, MappedPinnedMemory
from host_runtime.checks.unwritten_downloads import UnwrittenDownloads
from host_runtime.checks.uses import HOST_CODE, AllocationUse, KernelRun
from host_runtime.findings import Finding
from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation, CallSite, Heap, Operand, Rows
from host_runtime.launches.launch import Launch, dropped_launch
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.callers import Call, HostProcess, HostThread
from host_runtime.streams.tasks import Stream, Task, Touch, touches_of_copy
from host_runtime.streams.tools import Tool, Use
from workers.abi import CHECK_SIGNALS_BASE, Access, CheckSignals


class Checker(Tool):
    """A C++ program tells `hosts` how its threads order each other."""

    def __init__(self, scheduler: Scheduler, options: CheckOptions, sees_host_code: bool) -> None:
        """Without `sees_host_code`, the host's writes to a copy's pinned source are noticed by a checksum."""
        self._scheduler, self._memory = scheduler, scheduler.memory
        self.log = FindingLog(options)
        self.hosts = HostOrder(self._count_outside_change)
        self._allocations = Allocations(self._memory)
        self._order = StreamOrder(self.hosts)
        self._races = RaceFinder(self._memory)
        self._counts = CallCounts()
        self._modes = InheritedModes()
        self._hand_overs = HandOvers(self._order, scheduler.dispatcher.running)
        self._lifetimes = Lifetimes(self._allocations, self.hosts, self._races, self._counts, self.log)
        self._recycling = Recycling(self._counts, self.log)
        self._cores = CoreShortage(self.log, scheduler.dispatcher.running)
        self._output_names = operator_outputs.OutputNames()
        self._downloads = UnwrittenDownloads(self._memory, self._allocations, self.log, self._output_names)
        self._mapped_pinned = MappedPinnedMemory(self._memory, scheduler.dispatcher.running)
        self.cpu_mode = CpuModeBuffers(self._memory, self._allocations)
        self._uses_of_callbacks: dict[Task, list[AllocationUse]] = defaultdict(list)
        self._ends_of_callbacks: dict[Task, Stamp] = {}
        self._sources = None if sees_host_code else PinnedSources(self._memory)
        self.pending_copies: PendingCopies | None = None
        self._is_settled = True
        """Whether nothing is queued, and the host's only thread knew of all that had run when it last asked."""
        self._outside_changes = 0
        self._signal(CheckSignals.is_checked.offset, 1)

    def serve_watcher(self) -> None:
        """For built programs, which must be told which pinned memory to watch."""
        self.pending_copies = self.pending_copies or PendingCopies(self._memory)

    def take_findings(self) -> list[Finding]:
        self._word_races()
        return self.log.take()

    def peek_findings(self) -> list[Finding]:
        """What `take_findings` would give now. Later work may still join or reword them."""
        return self.log.peek([stream_races.race(race, self._counts) for race in self._races.pending_races()])

    def _word_races(self) -> None:
        for race in self._races.take_races():
            self.log.add(stream_races.race(race, self._counts))

    def _signal(self, offset: int, value: int) -> None:
        """Sets a field of the CheckSignals, which programs read."""
        self._memory.write_word(CHECK_SIGNALS_BASE + offset, value)

    def _count_outside_change(self) -> None:
        self._outside_changes += 1
        self._signal(CheckSignals.outside_changes.offset, self._outside_changes)

    # Memory

    def allocated(self, heap: Heap, allocation: Allocation, is_runtimes: bool = False) -> None:
        tracked = self._allocations.add(heap, allocation)
        tracked.can_leak = tracked.in_gm and not is_runtimes and not allocation.is_reservation
        if is_runtimes:
            self.staged(allocation.start, allocation.size)

    def padded(self, allocation: Allocation) -> None:
        self._allocations.mark_padding(allocation)

    def staged(self, address: int, size: int) -> None:
        """An array has been copied into an allocation that nothing else knows of yet."""
        self._allocations.mark_written(address, None, Rows(size))
        self._allocations.holding(address).is_staged = True

    def freed(self, allocation: Allocation, call: Call | None) -> None:
        tracked = self._allocations[allocation]
        self._lifetimes.freed(tracked, call)
        self._downloads.freed(allocation)
        self._recycling.released(allocation)
        if self.pending_copies and tracked.taken_back and not tracked.in_gm:
            self.pending_copies.released(allocation)
        if self._sources:
            self._sources.forget(allocation)
        self._allocations.hold(tracked, self._scheduler.active)
        self._races.forget(self._allocations.release_unused())

    def tensor_made(self, allocation: Allocation, stream: Stream) -> None:
        self._allocations[allocation].is_tensor = True
        self._recycling.made(allocation, stream)

    def tensor_freed(self, allocation: Allocation, call: Call, shared_with: Collection[Stream]) -> None:
        self._recycling.freed(allocation, call, shared_with)

    def tensor_taken_back(self, allocation: Allocation, death: Call, call: Call) -> None:
        self._lifetimes.taken_back(self._allocations[allocation], death, call)

    def tensor_cache_emptied(self) -> None:
        self._recycling.forget_dead()

    def exported(self, allocation: Allocation) -> None:
        self.hosts.shares_memory, self._is_settled = True, False

    def imported(self, allocation: Allocation, call: Call) -> None:
        self._allocations[allocation].importers[call.thread.process] = None

    def import_closed(self, allocation: Allocation, call: Call) -> None:
        if self._allocations.has(allocation):
            self._lifetimes.import_closed(self._allocations[allocation], call)

    def mapped(self, mapping: Mapping) -> None:
        if mapping.is_of_pinned:
            self.staged(mapping.shown.start - mapping.shift, len(mapping.shown))
            self._mapped_pinned.mapped(mapping)

    def unmapped(self, mapping: Mapping, call: Call) -> None:
        self._lifetimes.unmapped(mapping, call)
        self._mapped_pinned.unmapped(mapping)

    def program_ended(self) -> None:
        self._lifetimes.report_leaks()

    # Tasks

    def queued(self, task: Task) -> None:
        stamp, self._is_settled = self._order.queued(task), False
        if not task.is_queued_by_host:
            return
        self._counts.add(task.call)
        pinned = task.pinned_touches()
        if pinned:
            self._signal(CheckSignals.reports_pinned.offset, 1)
        if self._sources:
            self._sources.queued(task, stamp, pinned)
        if self.pending_copies:
            self.pending_copies.queued(task, stamp, pinned)

    def started(self, task: Task) -> None:
        if isinstance(task, Launch):
            self._mapped_pinned.launch_started(task)
            self.cpu_mode.launch_started()

    def finished(self, task: Task, succeeded: bool) -> None:
        if not succeeded:
            self._downloads.task_failed()
        if self.pending_copies:
            self.pending_copies.finished(task)
        given = self._uses_of_callbacks.pop(task, [])
        given += self._uses_of(task.call, task.touches, self._stored_by(task)) if succeeded else []
        given += self._uses_of_computation(task)
        run = self._check_launch(task, given) if isinstance(task, Launch) else None
        for tool in self._scheduler.tools:
            tool.used(
                task, (Use(use.tracked.allocation, use.access, use.site.frames if use.site else ()) for use in given)
            )
        uses = [behind for use in given for behind in self._lifetimes.behind_mappings(use, self._memory.mappings)]
        if run:
            run.uses.extend(use for use in uses if use.run)
        after = self._order.stamps_of_ended(task.waited_for())
        if returned := self._ends_of_callbacks.pop(task, None):
            after.append(returned)
        for poll in (use for use in uses if use.polls):
            after += self._hand_overs.receive(poll, self._races.unordered_stores(poll, self._order.stamp_of(task)))
        start = self._order.stamp_of(task) if run else None
        stamp = self._order.finished(task, after)
        for use in (*given, *uses):
            use.stream, use.stamp = task.stream, stamp
        if isinstance(task, Launch) and run and start and succeeded:
            self._downloads.launch_ended(task, given)
            for overrun in operator_outputs.overruns(task, given, self._output_names):
                self.log.add(overrun)
            self._cores.launch_ended(task, start, run, lambda poll: self._races.unordered_stores(poll, start))
        self._hand_overs.send(task, uses)
        self._races.add(uses)
        for use in given:
            self._lifetimes.used(use, queued_at=stamp.time)
            self._recycling.used(use)

    def _uses_of_computation(self, task: Task) -> list[AllocationUse]:
        uses = []
        for allocation, access, starts, ends in task.extents:
            if (starts[1:] < starts[:-1]).any():
                order = np.argsort(starts, kind="stable")
                starts, ends = starts[order], ends[order]
            ranges = Ranges(starts, ends) if (starts[1:] > ends[:-1]).all() else Ranges.union(starts, ends)
            uses.append(AllocationUse(self._allocations[allocation], access, ranges, task.call))
        return uses

    def _check_launch(self, launch: Launch, uses: list[AllocationUse]) -> KernelRun:
        """Adds the kernel's uses to the list."""
        self._mapped_pinned.launch_ended()
        checks = LaunchChecks(launch, self._allocations, self._modes)
        for candidate in checks.candidates():
            self.log.add(replace(candidate, finding=replace(candidate.finding, calls=[launch.call.number])))
        run = KernelRun([], checks.orders)
        uses += [
            AllocationUse(tracked, site.access, footprint.ranges(), launch.call, site, run, stored=site.stored)
            for tracked, touched in checks.touched.items()
            for site, footprint in touched.items()
            if not site.access.is_of_cache
        ]
        return run

    def _stored_by(self, task: Task) -> StoredValues:
        """For a fill or a copy that has just ended."""
        match task.touches:
            case [Touch(target)] if task.fills_with:
                return StoredValues.of_fill(target.address, task.fills_with)
            case [Touch(target, Access.WRITE, size, 1), Touch(source)] if task.copies and self._memory.gm_is_here:
                if target.heap.device is not None:
                    return StoredValues.of_copy(target.address, self._memory.read(source.address, size))
        return UNKNOWN

    def _uses_of(self, call: Call, touches: Sequence[Touch], stored: StoredValues) -> list[AllocationUse]:
        """`stored` is for the first. It also notes which bytes the touches have written."""
        if touches and touches[0].access.stores:
            (into, access, width, height, pitch), *others = touches
            source = others[0] if others and access is Access.WRITE else None
            rows = Rows(width, height, pitch, source.pitch if source else 0)
            self._allocations.mark_written(into.address, source.operand.address if source else None, rows)
            if source:
                self._downloads.copied(into.allocation, source.operand.allocation)
        uses = [
            AllocationUse(self._allocations[operand.allocation], access, Ranges.rows(operand.address, *shape), call)
            for operand, access, *shape in touches
        ]
        if uses:
            uses[0].stored = stored
        return uses

    def abandoned(self, stream: Stream, call: Call) -> None:
        if launch := self._order.unawaited_launch(call.thread, stream):
            self._scheduler.observer.report(dropped_launch(launch, call))

    # The host

    def called(self, call: Call) -> None:
        self.hosts.called(call.thread)

    def _host_did(self, thread: HostThread, uses: Sequence[AllocationUse]) -> None:
        if self._is_settled and self.hosts.is_alone(thread):
            return
        stamp, self._is_settled = self.hosts.act(thread), False
        uses = [behind for use in uses for behind in self._lifetimes.behind_mappings(use, self._memory.mappings)]
        for use in uses:
            use.stamp = stamp
            self._recycling.used(use)
        self._races.add(uses)

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        self._host_wrote(call, into, touches_of_copy(rows, into, out_of), UNKNOWN)

    def host_filled(self, call: Call, size: int, into: Operand, pattern: bytes) -> None:
        self._host_wrote(call, into, touches_of_copy(Rows(size), into), StoredValues.of_fill(into.address, pattern))

    def _host_wrote(self, call: Call, into: Operand | None, touches: Sequence[Touch], stored: StoredValues) -> None:
        if into and self._sources:
            self._sources.forget(into.allocation)
        self._counts.add(call)
        self._host_did(call.thread, self._uses_of(call, touches, stored))

    def expects_array(self, address: int, dtype: Any) -> None:
        self._downloads.expects_items(address, dtype.itemsize)

    def expects_output(self, address: int, name: str) -> None:
        """An operator is to write all of that allocation and no more. It is downloaded only if the launch succeeds."""
        self._output_names[self._allocations.holding(address).allocation] = name

    def derived(self, result: Allocation, source: Allocation) -> None:
        """A computation has made one from the other, which has unwritten bytes."""
        self._downloads.derived(result, source)

    def used_unwritten(self, call: Call, message: str, address: int, item_size: int) -> None:
        """A computation's result for the host depends on unwritten bytes, of which the first is at that address."""
        self._downloads.used(call, message, address, item_size)

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        self._downloads.downloaded(call, address, rows)

    def host_touched(
        self, thread: HostThread, writes: bool, site: CallSite, edges: Sequence[int], callback: Task | None
    ) -> None:
        """The program's own code has read or written pinned memory.

        `edges` holds the start and the end of each range. If the code is a host function or a callback for which its
        stream waits, `callback` is that task.
        """
        starts, ends = np.array(edges).reshape(-1, 2).T
        access, call, uses = Access.WRITE if writes else Access.READ, Call(HOST_CODE, site, thread), []
        while len(starts) and (nearest := self._allocations.nearest(int(starts[0]))):
            own = int(np.searchsorted(starts, nearest[1]))
            ranges = Ranges(starts[:own].copy(), ends[:own].copy())
            uses.append(AllocationUse(nearest[0], access, ranges, call, stream=callback.stream if callback else None))
            starts, ends = starts[own:], ends[own:]
        if writes and self._sources:
            for use in uses:
                self._sources.forget(use.tracked.allocation)
        if callback and not thread.process.follows_threads:
            self._uses_of_callbacks[callback] += uses
        else:
            self.hosts.called(thread)
            self._host_did(thread, uses)

    def host_learned(self, call: Call, streams: Sequence[Stream], tasks: Sequence[Task]) -> None:
        self._learn(call, [*self._order.taught_by_wait(call.thread, streams), *self._order.stamps_of_ended(tasks)])

    def callback_started(self, task: Task, call: Call) -> None:
        """Where threads count as one, the function may tell any of them that its stream has got this far."""
        stamp = self._order.stamp_of(task)
        if call.thread.process.follows_threads:
            self.hosts.learn(call.thread, [stamp.just_before()])
        else:
            self._learn(call, [stamp])

    def callback_returned(self, task: Task, call: Call) -> None:
        if call.thread.process.follows_threads and not task.stream.has_passed(task.number):
            self._ends_of_callbacks[task] = self.hosts.stamp(call.thread)

    def _learn(self, call: Call, stamps: Iterable[Stamp]) -> None:
        self.hosts.learn(call.thread, stamps)
        stamp, active = self.hosts.stamp(call.thread), self._scheduler.active
        if self._sources:
            for task, source in self._sources.changed(stamp):
                self.log.add(stream_races.changed_source(task.call, task.stream, self._allocations[source], call))
        if self.pending_copies:
            self.pending_copies.host_learned(stamp)
        self._races.forget(self._allocations.release_unused())
        if not self.hosts.is_alone(call.thread):
            return
        if not active and self._order.is_known_to(stamp) and self.hosts.forget_if_known(call.thread):
            self._order.forget()
            self._races.forget()
            self._cores.forget()
            self._recycling.forget()
            self._is_settled = True
            self._signal(CheckSignals.reports_pinned.offset, 0)
        elif self._races.is_worth_pruning:
            queued_tasks = sum(len(stream.tasks) for stream in active)
            self._races.prune([stamp, *self._order.queued_stamps(active)], queued_tasks)

    def process_started(self, process: HostProcess) -> None:
        self.hosts.process_started(process)

    def process_ended(self, process: HostProcess) -> None:
        self._word_races()  # while it is still known whether its threads were followed
        if self.pending_copies:
            self.pending_copies.process_ended(process)
        self.hosts.process_ended(process)
        self._order.forget(process)
