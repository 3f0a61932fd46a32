"""Finds races between streams, and between a stream and the host.

Method. Each stream is an agent with a vector clock, and its time is the number of its task. The host is one more agent.
A task comes after what the host knew when it queued it, after its stream's earlier tasks, and after the records that it
waited for. Two uses of an allocation race if their bytes overlap, their accesses conflict, and neither comes after the
other. A use is kept until the host and all queued tasks know of it.

Source. This is Lamport's happens-before, kept in vector clocks as by Fidge and Mattern. Which calls give an order
follows from the vendor's manual.

What it can miss. The host's threads count as one, because their locks cannot be seen from here. Two kernels count as
ordered if one polls what the other writes. Of the uses that one stream makes of the same bytes at the same line, only
the last is kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from host_runtime.checks.allocations import TrackedAllocation
from host_runtime.checks.footprints import Ranges
from host_runtime.checks.notes import AccessSite, conflict
from host_runtime.findings import Location
from host_runtime.streams.tasks import Call, Clock, Stream, Task
from workers.abi import Access

HOST = None


@dataclass(eq=False)
class AllocationUse:
    """What one task, or one piece of host code, did to one allocation. Only a kernel has a `site`."""

    tracked: TrackedAllocation
    access: Access
    ranges: Ranges
    call: Call
    site: AccessSite | None = None
    element: int = 1

    stream: Stream | None = HOST
    number: int = 0
    queued_at: int = 0
    clock: Clock = field(default_factory=dict)

    @property
    def stack(self) -> Sequence[Location]:
        return self.site.stack if self.site else self.call.site()

    @property
    def polls(self) -> bool:
        return self.site is not None and self.site.polls

    def key(self) -> Hashable:
        """A later use with the same key races with all that this one would."""
        return self.access, self.ranges.key(), self.site.frames if self.site else self.call.name


Race = tuple[AllocationUse, AllocationUse, tuple[int, int]]


def join(clock: Clock, other: Clock) -> None:
    for agent, time in other.items():
        if time > clock.get(agent, 0):
            clock[agent] = time


class StreamOrder:
    def __init__(self, active: Iterable[Stream]) -> None:
        """`active` is kept up to date by the scheduler."""
        self._active = active
        self.host_time = 0
        self._host: Clock = {}
        """What the host knows. Queued tasks share this object, so it is replaced and never changed."""
        self._clocks: dict[Stream, Clock] = {}
        self._uses: dict[TrackedAllocation, dict[Stream | None, dict[Hashable, AllocationUse]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._kept, self._kept_after_pruning = 0, 0

    @property
    def is_settled(self) -> bool:
        """Whether nothing is queued, and the host knows of all that has run."""
        return not self._clocks and not any(self._active)

    def queued(self, task: Task) -> None:
        self.host_time += 1
        task.clock, task.queued_at = self._host, self.host_time

    def finished(self, task: Task, uses: Sequence[AllocationUse], after: Iterable[Clock]) -> Iterator[Race]:
        clock = {**self._clocks.get(task.stream, {}), task.stream: task.number}
        queuing: Clock = {HOST: task.queued_at}
        for earlier in (task.clock, queuing, *after):
            join(clock, earlier)
        task.clock = self._clocks[task.stream] = clock
        for use in uses:
            use.stream, use.number, use.queued_at, use.clock = task.stream, task.number, task.queued_at, clock
        # A kernel that polls what another writes is ordered with it in a way that cannot be followed. It is trusted.
        for own, other, _ in [race for use in uses for race in self._conflicts(use, clock)]:
            if own.polls or other.polls:
                join(clock, other.clock)
        yield from self._add(uses, clock)

    def host_did(self, uses: Sequence[AllocationUse]) -> Iterator[Race]:
        if self.is_settled:
            return
        self.host_time += 1
        clock = {**self._host, HOST: self.host_time}
        for use in uses:
            use.number, use.queued_at, use.clock = self.host_time, self.host_time, clock
        yield from self._add(uses, clock)

    def _add(self, uses: Sequence[AllocationUse], clock: Clock) -> Iterator[Race]:
        for use in uses:
            yield from self._conflicts(use, clock)
            kept = self._uses[use.tracked][use.stream]
            if kept.pop(use.key(), None) is None:
                self._kept += 1
            kept[use.key()] = use

    def unordered(self, tracked: TrackedAllocation, clock: Clock | None = None) -> Iterator[AllocationUse]:
        """The allocation's uses that the clock does not know of. With no clock, those that the host does not."""
        clock = {**self._host, HOST: self.host_time} if clock is None else clock
        for agent, uses in self._uses.get(tracked, {}).items():
            for use in reversed(uses.values()):
                if use.number <= clock.get(agent, 0):
                    break
                yield use

    def _conflicts(self, use: AllocationUse, clock: Clock) -> Iterator[Race]:
        for other in self.unordered(use.tracked, clock):
            if use.stream is not HOST and other.clock.get(use.stream, 0) >= use.number:
                continue  # it waited for this kernel while that was still running
            may_signal = Access.VOLATILE_READ in (use.access, other.access) and use.access.stores != other.access.stores
            polled = may_signal and (use.polls or other.polls)
            may_race = polled or conflict(use.access, other.access)
            if may_race and (overlap := use.ranges.first_overlap(other.ranges)):
                yield use, other, overlap

    def clock_of(self, stream: Stream) -> Clock:
        """The clock of the stream's last task that has ended."""
        return self._clocks.get(stream, {})

    def host_learned(self, clocks: Iterable[Clock]) -> None:
        self._host = dict(self._host)
        for clock in clocks:
            join(self._host, clock)
        is_known = (self._host.get(stream, 0) >= clock[stream] for stream, clock in self._clocks.items())
        if not any(self._active) and all(is_known):
            self._host, self._clocks, self._kept, self._kept_after_pruning = {}, {}, 0, 0
            self._uses.clear()
        elif self._kept > 2 * self._kept_after_pruning + 64:
            self._prune()

    def _prune(self) -> None:
        """Drops the uses that the host and every queued task come after, as nothing can race with those."""
        heads = [stream.tasks[0] for stream in self._active]
        self._kept = 0
        for tracked, by_agent in list(self._uses.items()):
            for agent, uses in list(by_agent.items()):
                times = [
                    head.queued_at if agent is HOST else head.clock.get(agent, 0)
                    for head in heads
                    if head.stream is not agent
                ]
                known = min([self.host_time if agent is HOST else self._host.get(agent, 0), *times])
                by_agent[agent] = {key: use for key, use in uses.items() if use.number > known}
                self._kept += len(by_agent[agent])
                if not by_agent[agent]:
                    del by_agent[agent]
            if not by_agent:
                del self._uses[tracked]
        self._kept_after_pruning = self._kept
