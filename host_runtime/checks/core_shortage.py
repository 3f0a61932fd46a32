"""Finds launches that hang if the device happens to share out its cores badly.

Method. A block keeps its core while it waits. The engine tells how many blocks of a launch must hold cores together
(workers/native/engine/core_needs.cpp), so the launch can be stuck with one core fewer. A batch launch gets all its
cores or none. Launches that nothing orders can hang in two ways:

- a split: together they can be stuck on all the cores of the device; - starvation: some poll a flag in all their
blocks, and leave too few cores for a launch that the flag's store is behind.

Of the launches that a lane makes at one place, only the last is kept. What is unordered with an earlier one, and ends
later, is unordered with that one too.

Source. The first is in the manual's notes on SyncAll and `__schedmode__`. The second follows from the same rules.

What it can miss. A group of three or more launches is chosen greedily. A launch that polls in only some of its blocks
counts for those that wait for each other. A flag that the poller also writes is taken for a lock, and starves nobody.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from host_runtime.checks import hand_overs
from host_runtime.checks.clocks import Stamp
from host_runtime.checks.log import Candidate, FindingLog
from host_runtime.checks.uses import AllocationUse, KernelRun
from host_runtime.findings import Detail, Finding, count
from host_runtime.launches.launch import Launch

_FLAG_BYTES = 64
"""For each block that polls."""


@dataclass(eq=False)
class _Ended:
    """A launch that has ended. `start` has what it came after before it began, and `polls` are its loops' reads.

    `stores` are other tasks' to the polled bytes, in no order with it. `overlapped` were still running at its end.
    """

    launch: Launch
    start: Stamp
    run: KernelRun
    polls: Sequence[AllocationUse]
    stores: list[AllocationUse] = field(default_factory=list)
    overlapped: set[Launch] = field(default_factory=set)

    def writes(self, poll: AllocationUse) -> bool:
        return any(_is_store_to(use, poll) for use in self.run.uses)

    @property
    def need(self) -> int:
        """How many cores it must have at once. A loop counts only if its own blocks, and nothing else, can end it."""
        need = self.launch.core_need
        if need is None or (need.polls and (self.stores or not any(map(self.writes, self.polls)))):
            return 1
        return need.blocks

    @property
    def cores_when_stuck(self) -> int:
        return 0 if self.launch.kernel.batch else self.need - 1

    @property
    def cores_to_end(self) -> int:
        return min(self.launch.blocks, self.launch.device.cores) if self.launch.kernel.batch else self.need

    def cores_while_polling(self, poll: AllocationUse) -> int:
        orders = self.run.orders
        if orders.is_complete and all(poll.site in turns for turns in orders.blocks):
            return self.launch.blocks
        return self.need

    def signals_for(self, poll: AllocationUse) -> list[AllocationUse]:
        """The others' stores that can end its loop. A lock, a retried update and a search of a table have none."""
        is_small = int((poll.ranges.ends - poll.ranges.starts).sum()) <= _FLAG_BYTES * self.launch.blocks
        if not is_small or any(_is_store_to(use, poll) and use is not poll for use in self.run.uses):
            return []
        return [store for store in self.stores if _is_store_to(store, poll) and not store.polls]

    def may_run_beside(self, other: _Ended) -> bool:
        one, another = self.launch, other.launch
        if one.chip is not another.chip or one.stream is another.stream:
            return False
        is_in_one_replay = one.call.replayed_by is another.call.replayed_by
        if (one.stream.parent or one.stream) is (another.stream.parent or another.stream) and not is_in_one_replay:
            return False
        return not self._comes_after(other) and not other._comes_after(self)

    def _comes_after(self, other: _Ended) -> bool:
        """It is enough that the other has stored a flag for which this one's stream has waited: it has its cores."""
        polls = (hand_over.poll for use in other.run.uses for hand_over in hand_overs.reach(use, self.start))
        return self.start.follows(other.start) or any(poll.run is not self.run for poll in polls)


def _is_store_to(use: AllocationUse, poll: AllocationUse) -> bool:
    return use.access.stores and use.tracked is poll.tracked and use.ranges.first_overlap(poll.ranges) is not None


def _group(first: _Ended, cores: dict[_Ended, int], enough: int) -> list[_Ended]:
    """Launches that may all run side by side, and together hold enough `cores`. It is empty if none are found."""
    group = [first]
    for other in sorted(cores, key=lambda ended: (-cores[ended], ended.launch.call.number)):
        if sum(map(cores.__getitem__, group)) < enough and all(map(other.may_run_beside, group)):
            group.append(other)
    if sum(map(cores.__getitem__, group)) < enough:
        return []
    return sorted(group, key=lambda ended: _turn_of(ended.launch))


def _turn_of(launch: Launch) -> tuple[int, Sequence[object]]:
    """It does not depend on which branch of a graph got there first."""
    return (launch.call.replayed_by or launch.call).number, launch.call.site()


class CoreShortage:
    def __init__(self, log: FindingLog, running: dict[Launch, None]) -> None:
        """`running` is kept up to date by the scheduler."""
        self._log, self._running = log, running
        self._launches: dict[Hashable, _Ended] = {}
        self._waiting: dict[Hashable, _Ended] = {}
        """Those that poll, or whose blocks wait for each other."""

    def forget(self) -> None:
        """For when all later work comes after all earlier work."""
        self._launches.clear()
        self._waiting.clear()

    def launch_ended(
        self, launch: Launch, start: Stamp, run: KernelRun, stores_to: Callable[[AllocationUse], list[AllocationUse]]
    ) -> None:
        """`stores_to` gives the stores to a poll's bytes that have ended, and that the launch does not come after."""
        ended = _Ended(launch, start, run, [use for use in run.uses if use.polls])
        key = start.agent, launch.call.site, launch.kernel.key, launch.blocks
        self._launches[key] = ended
        for earlier in self._waiting.values():
            if launch in earlier.overlapped:
                earlier.overlapped.remove(launch)
                earlier.stores += [use for use in run.uses if any(_is_store_to(use, poll) for poll in earlier.polls)]
                self._look_for_starvation(earlier)
        if ended.polls or launch.core_need:
            self._waiting[key] = ended
            ended.stores = [store for poll in ended.polls for store in stores_to(poll)]
            ended.overlapped = set(self._running) if ended.polls else set()
            self._look_for_split(ended)
            self._look_for_starvation(ended)

    def _look_for_split(self, ended: _Ended) -> None:
        cores = {other: held for other in self._waiting.values() if (held := other.cores_when_stuck)}
        if ended in cores and (group := _group(ended, cores, ended.launch.device.cores)):
            self._log.add(_split(group))

    def _look_for_starvation(self, ended: _Ended) -> None:
        if not ended.stores:
            return
        pollers: dict[_Ended, dict[_Ended, AllocationUse]] = defaultdict(dict)
        for waiting in self._waiting.values():
            for awaited, poll in self._awaited_by(waiting):
                pollers[awaited][waiting] = poll
        for awaited, polls in pollers.items():
            cores = {waiting: waiting.cores_while_polling(poll) for waiting, poll in polls.items()}
            too_many = ended.launch.device.cores - awaited.cores_to_end + 1
            if ended in cores and (group := _group(ended, cores, too_many)):
                self._log.add(_starvation([(one, polls[one], cores[one]) for one in group], awaited))

    def _awaited_by(self, waiting: _Ended) -> Iterator[tuple[_Ended, AllocationUse]]:
        """The launches that must run before a poll can end, whichever of the stores to its bytes it waits for."""
        for poll in waiting.polls:
            if stores := waiting.signals_for(poll):
                for other in self._launches.values():
                    if all(store.stamp.follows(other.start) for store in stores) and other.may_run_beside(waiting):
                        yield other, poll


def _named(launch: Launch) -> str:
    return f"{launch.kernel.name} on {launch.stream}"


def _candidate(message: str, details: Sequence[Detail], launches: Iterable[Launch]) -> Candidate:
    calls, names = zip(*((launch.call.number, launch.kernel.name) for launch in launches), strict=True)
    stacks = [detail.stack for detail in details if detail.stack]
    return Candidate(Finding("deadlock", message, details, calls=calls), stacks, kernels=names, rank=calls)


def _split(group: Sequence[_Ended]) -> Candidate:
    launches, details = [ended.launch for ended in group], []
    for number, launch in enumerate(launches, 1):
        assert launch.core_need
        text = f"({number}) {_named(launch)} needs {launch.core_need.blocks} cores at once, as its blocks wait at"
        details += [Detail(text, launch.stack(launch.core_need.frames).locations), *launch.launched_at()]
    cores = launches[0].device.cores
    message = f"{' and '.join(map(_named, launches))} can split the device's {cores} cores, and then wait for ever"
    advice = (
        "mark them __schedmode__(1), so that each starts only when all its cores are free, or order them by an event"
    )
    return _candidate(message, [*details, Detail(f"help: {advice}")], launches)


def _starvation(pollers: Sequence[tuple[_Ended, AllocationUse, int]], awaited: _Ended) -> Candidate:
    launches, needed, details = [ended.launch for ended, _, _ in pollers], awaited.launch, []
    device_cores, (first, first_poll, _) = needed.device.cores, pollers[0]
    for ended, poll, cores in pollers:
        text = f"{_named(ended.launch)} holds up to {count(min(cores, device_cores), 'core')} while it polls at"
        details += [Detail(text, poll.stack), *ended.launch.launched_at()]
    cores_needed = count(awaited.cores_to_end, "core")
    details += [
        Detail("for the store at", first.signals_for(first_poll)[0].stack),
        Detail(
            f"which cannot come until {_named(needed)} has got {cores_needed}; it is launched at",
            needed.call.own_lines(),
        ),
        Detail(f"help: leave {cores_needed} of the {device_cores} free, or wait for an event instead of the flag"),
    ]
    message = (
        f"{' and '.join(map(_named, launches))} can wait for ever for {_named(needed)}, and leave it too few cores"
    )
    return _candidate(message, details, [*launches, needed])
