"""The ranges of pinned memory that host code could race on, for the watcher in a built program (native/watcher/).

Method. A built program's host code is not instrumented, so the watcher protects the pages of pending copies and sees
the accesses that fault. This module tells it which ranges those are. A copy is pending until some thread knows that it
is done. A callback on another stream knows only what the host knew when it queued that callback, so the copy stays
pending until the callback has run. `race_finder` then judges the accesses that the watcher reports.

Source. This is our own.

What it can miss. Once one thread has waited for a copy, another's access to its memory is not seen. Only the device's
work makes a range pending, so a race between two pieces of host code is not watched. A 2-D copy is watched from its
first row to its last, which costs time but hides nothing.
"""

from __future__ import annotations

import ctypes
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from host_runtime.checks.clocks import Agent, Stamp
from host_runtime.gm.memory import Allocation, Memory
from host_runtime.streams.callers import HostProcess
from host_runtime.streams.tasks import Stream, Task, Touch
from workers.abi import CHECK_SIGNALS_BASE, CheckSignals, PinnedChange

_CHANGE_BYTES = ctypes.sizeof(PinnedChange)


@dataclass
class _LaneCopies:
    """The pending ranges of one lane, each with its last task's time. Some thread knows it is done up to `known`."""

    stream: Stream
    touches: OrderedDict[Touch, int] = field(default_factory=OrderedDict)
    known: int = 0


class PendingCopies:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._copies: dict[Agent, _LaneCopies] = {}
        self._callbacks: dict[Stream, dict[Task, Stamp]] = defaultdict(dict)
        """The callbacks that have not run, each with what the host knew when it queued that callback."""
        self._changes = bytearray()

    @property
    def is_empty(self) -> bool:
        return not self._copies

    def queued(self, task: Task, stamp: Stamp, pinned: Sequence[Touch]) -> None:
        if task.runs_host_code:
            self._callbacks[task.stream][task] = stamp
        for touch in pinned:
            touches = self._copies.setdefault(stamp.agent, _LaneCopies(task.stream)).touches
            if touches.pop(touch, None) is None:
                self._change(touch, +1)
            touches[touch] = stamp.time

    def released(self, allocation: Allocation) -> None:
        """For a dead tensor's memory, whose copies are over although the host may never wait for them."""
        for lane, copies in list(self._copies.items()):
            for touch in [touch for touch in copies.touches if touch.operand.allocation is allocation]:
                del copies.touches[touch]
                self._change(touch, -1)
            if not copies.touches:
                del self._copies[lane]

    def finished(self, task: Task) -> None:
        if task in self._callbacks.get(task.stream, ()):
            del self._callbacks[task.stream][task]
            if not self._callbacks[task.stream]:
                del self._callbacks[task.stream]
            self._release_known()

    def host_learned(self, stamp: Stamp) -> None:
        for lane, copies in self._copies.items():
            copies.known = max(copies.known, stamp.time_of(lane))
        self._release_known()

    def process_ended(self, process: HostProcess) -> None:
        for lane, copies in list(self._copies.items()):
            if copies.stream.context.process is process:
                self._release(lane, max(copies.touches.values()))

    def _release_known(self) -> None:
        for lane, copies in list(self._copies.items()):
            others = (callbacks for stream, callbacks in self._callbacks.items() if stream is not copies.stream)
            self._release(lane, min([copies.known, *(next(iter(other.values())).time_of(lane) for other in others)]))

    def _release(self, lane: Agent, time: int) -> None:
        touches = self._copies[lane].touches
        while touches and next(iter(touches.values())) <= time:
            self._change(touches.popitem(last=False)[0], -1)
        if not touches:
            del self._copies[lane]

    def _change(self, touch: Touch, copies: int) -> None:
        self._changes += bytes(PinnedChange(touch.operand.address, touch.end, touch.access.stores, copies))
        count_address = CHECK_SIGNALS_BASE + CheckSignals.pinned_changes.offset
        self._memory.write_word(count_address, len(self._changes) // _CHANGE_BYTES)

    def take_changes(self) -> bytes:
        """For a runtime in Python, which has only one watcher to tell."""
        changes, self._changes = bytes(self._changes), bytearray()
        return changes

    def changes_after(self, count: int) -> bytes:
        return bytes(self._changes[count * _CHANGE_BYTES :])
