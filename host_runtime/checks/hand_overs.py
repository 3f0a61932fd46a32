"""The order that a flag in GM gives: one kernel stores it, and a kernel of another stream, or aclrtValueWait, polls it.

Method. The poller comes after the work that the signalling kernel came after, but not after that kernel as a whole. Of
the kernel's own uses, it gets those that were made before the store, and a fence. Of the poller's uses, only those
after the poll count as ordered. Both are read from the first and the last turn of each call stack in each block. If
only some of a call stack's accesses are on the wrong side, that is a race only with a use that covers all its bytes.

Source. This is release and acquire, judged for call stacks and not for single accesses. That form of it is our own.

What it can miss. Two kernels count as ordered as wholes if the signalling one polls too, if a copy instruction or a
plain store of a thread writes the flag, or if its blocks meet. Any store to the flag counts as the awaited one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto

from host_runtime.checks.clocks import Stamp
from host_runtime.checks.notes import AccessSite, Turns
from host_runtime.checks.stream_order import StreamOrder
from host_runtime.checks.uses import AllocationUse, HandOver
from host_runtime.launches.launch import Launch
from host_runtime.streams.tasks import Task
from workers.abi import FIRST_UNIT, Access


class _Share(Enum):
    """How many of a use's accesses are on the right side of a signal or a poll."""

    NONE = auto()
    SOME = auto()
    ALL = auto()


def _is_signal(site: AccessSite) -> bool:
    return site.may_signal or site.access is Access.ATOMIC


def _may_acquire(site: AccessSite) -> bool:
    return site.access in (Access.VOLATILE_READ, Access.ATOMIC) or site.polls


def _share(
    use: AllocationUse,
    flag: AllocationUse,
    may_relay: Callable[[AccessSite], bool],
    in_block: Callable[[Turns, list[Turns]], _Share],
) -> _Share:
    """Both uses are of one kernel. If its blocks can order each other, any site that `may_relay` counts as the flag."""
    assert use.site and flag.site and use.run
    launch, blocks = use.site.launch, use.run.orders.blocks
    is_the_flag = may_relay(use.site) and use.stack == flag.stack and use.tracked is flag.tracked
    if is_the_flag or not use.run.orders.is_complete or (launch.entry.meets and launch.blocks > 1):
        return _Share.ALL
    relays = launch.blocks > 1 and launch.spec.orders_blocks and (launch.entry.has_atomics or launch.entry.may_wait)

    def is_flag(site: AccessSite) -> bool:
        return may_relay(site) and (relays or site.stack == flag.stack)  # the optimiser may copy a line

    shares = set()
    for turns in (turns for turns in blocks if use.site in turns):
        flags = [own for site, own in turns.items() if is_flag(site)]
        shares.add(in_block(turns[use.site], flags) if flags else _Share.NONE)
    return shares.pop() if len(shares) == 1 else _Share.SOME


def _share_before(use: AllocationUse, signal: AllocationUse) -> _Share:
    assert signal.site
    needs_fence = signal.site.agent < FIRST_UNIT

    def in_block(own: Turns, signals: list[Turns]) -> _Share:
        last = max(signals, key=lambda turns: turns.last)
        if own.last < last.last and (own.last_time < last.last_time or not needs_fence):
            return _Share.ALL
        if own.first < last.last and (own.first_time < last.last_time or not needs_fence):
            return _Share.SOME
        return _Share.NONE

    return _share(use, signal, _is_signal, in_block)


def _share_after(use: AllocationUse, poll: AllocationUse) -> _Share:
    def in_block(own: Turns, polls: list[Turns]) -> _Share:
        first = min(turns.first for turns in polls)
        if own.first > first:
            return _Share.ALL
        return _Share.SOME if own.last > first else _Share.NONE

    return _share(use, poll, _may_acquire, in_block)


def _is_followed(store: AllocationUse) -> bool:
    """Whether it is known which of its task's uses that store hands over."""
    if store.site is None or store.run is None:
        return False
    return _is_signal(store.site) and not any(use.polls for use in store.run.uses)


def _mark(signal: AllocationUse, poll: AllocationUse) -> None:
    """Notes the hand-over on the uses of the signal's kernel that come before the signal."""
    assert signal.run
    is_followed = _is_followed(signal)
    for use in signal.run.uses:
        share = _share_before(use, signal) if is_followed else _Share.ALL
        if share is not _Share.NONE:
            use.hand_overs = [*use.hand_overs, HandOver(signal, poll, in_part=share is _Share.SOME)]


def reach(use: AllocationUse, stamp: Stamp) -> list[HandOver]:
    """The use's hand-overs to polls that the stamp comes after."""
    return [hand_over for hand_over in use.hand_overs if stamp.follows(hand_over.poll.stamp)]


def orders(earlier: AllocationUse, later: AllocationUse) -> bool:
    """Whether a flag may put the one use before the other, wherever their bytes overlap."""
    hand_overs = reach(earlier, later.stamp)
    flags = {(one.poll.stamp.time, tuple(one.poll.stack), tuple(one.signal.stack)) for one in hand_overs}
    is_only_flag = len(flags) == 1  # several could each order another part
    for _, poll, in_part in hand_overs:
        after = _share_after(later, poll) if later.run and later.run is poll.run else _Share.ALL
        meets_late_part = in_part and later.ranges.contains(earlier.ranges)
        meets_early_part = after is _Share.SOME and earlier.ranges.contains(later.ranges)
        if after is not _Share.NONE and not (is_only_flag and (meets_late_part or meets_early_part)):
            return True
    return False


class HandOvers:
    """What a kernel stores is known only once it has ended, which may be after its poller has."""

    def __init__(self, order: StreamOrder, running: dict[Launch, None]) -> None:
        """`running` is kept up to date by the scheduler."""
        self._order, self._running = order, running
        self._polls_during: dict[Task, list[AllocationUse]] = defaultdict(list)

    def receive(self, poll: AllocationUse, stores: Sequence[AllocationUse]) -> list[Stamp]:
        """What the poll's task comes after. `stores` are the unordered ones that have written the polled bytes."""
        after = []
        for store in stores:
            if _is_followed(store):
                _mark(store, poll)
                after.append(store.stamp.just_before())
            else:
                after.append(store.stamp)
        suspects = [launch for launch in self._running if _points_into(launch, poll)]
        for launch in suspects or (() if stores else self._running):
            if launch.kernel.polls:  # it may be passing on a flag of any other task
                after += [*self._order.everything(), *map(self._order.stamp_of, self._running)]
            after.append(self._order.stamp_of(launch).just_before())
        for launch in self._running:
            self._polls_during[launch].append(poll)
        return after

    def send(self, task: Task, uses: Sequence[AllocationUse]) -> None:
        """For the polls that ended while this task was running."""
        for poll in self._polls_during.pop(task, ()):
            for use in uses:
                if use.access.stores and use.tracked is poll.tracked and use.ranges.first_overlap(poll.ranges):
                    _mark(use, poll)


def _points_into(launch: Launch, use: AllocationUse) -> bool:
    allocation = use.tracked.allocation
    return any(allocation.start <= pointer.address < allocation.end for pointer in launch.pointer_arguments())
