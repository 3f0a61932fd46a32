"""The order of the streams' tasks.

Method. The tasks that one thread puts on one stream form a lane, which is an agent with a vector clock. A task comes
after what its thread knew when it queued it, after the earlier tasks of its lane, and after the records that it waited
for. It comes after a task of another lane of its stream only if its thread knew that to be queued. Otherwise the two
threads could as well have queued them the other way round. A thread's wait for a stream teaches it by the same rule.

Source. This is Lamport's happens-before, kept in vector clocks as by Fidge and Mattern. Which calls give an order
follows from the vendor's manual. The lanes are our own.

What it can miss. A wait comes after the record that it met in this run, even if another thread queued that one in no
defined order. Two replays of one graph count as ordered, because they never run at once.
"""

from __future__ import annotations

import bisect
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from host_runtime.checks.clocks import Agent, Clock, Stamp, joined, merged
from host_runtime.checks.host_order import HostOrder
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call, HostProcess, HostThread
from host_runtime.streams.tasks import Stream, Task

_REMEMBERED_RECORDS = 1 << 15


class QueuedRecord(NamedTuple):
    """A record of an event or a notify, which a report can offer as the thing to wait for."""

    time: int
    call: Call
    awaited_with: str


class Lane(Agent):
    """Its `time` is that of its last task that has ended. The runtime's own tasks have no `queuer`."""

    def __init__(self, queuer: Agent | None) -> None:
        super().__init__({}, queuer)
        self.absorbed: Clock | None = None
        """The queuer's clock for that task."""
        self.last_launch: Launch | None = None
        self._records: list[QueuedRecord] = []

    def add_record(self, record: QueuedRecord) -> None:
        self._records.append(record)
        if len(self._records) > 2 * _REMEMBERED_RECORDS:
            del self._records[:-_REMEMBERED_RECORDS]

    def record_from(self, time: int) -> QueuedRecord | None:
        """The first that was queued at that time or later."""
        index = bisect.bisect_left(self._records, time, key=lambda record: record.time)
        return self._records[index] if index < len(self._records) else None


@dataclass(slots=True)
class _TaskOrder:
    """`stamp` has what the task's thread knew, until the task has ended. Then it has all that the task came after."""

    lane: Lane
    stamp: Stamp
    has_ended: bool = False


class StreamOrder:
    def __init__(self, hosts: HostOrder) -> None:
        self._hosts = hosts
        self._lanes: dict[Stream, dict[Agent | None, Lane]] = {}
        self._tasks: weakref.WeakKeyDictionary[Task, _TaskOrder] = weakref.WeakKeyDictionary()

    def queued(self, task: Task) -> Stamp:
        if task.is_queued_by_host:
            queuer, time, known = self._hosts.act(task.call.thread)
        else:
            queuer, time, known = None, self._hosts.tick(), {}
        lanes = self._lanes.setdefault(task.stream, {})
        lane = lanes.get(queuer) or lanes.setdefault(queuer, Lane(queuer))
        if task.awaited_with and queuer:
            lane.add_record(QueuedRecord(time, task.call, task.awaited_with))
        if isinstance(task, Launch):
            lane.last_launch = task
        order = self._tasks[task] = _TaskOrder(lane, Stamp(lane, time, known))
        return order.stamp

    def stamp_of(self, task: Task) -> Stamp:
        """For a task that has ended, or that its stream has got to. One that is running counts as if it had ended."""
        order = self._tasks[task]
        lane, time, queuer_knew = order.stamp
        if order.has_ended:
            return order.stamp
        known = lane.known
        if queuer_knew is not order.lane.absorbed:
            known = merged(known, queuer_knew)
            others = [other for other in self._lanes[task.stream].values() if other is not lane]
            known = joined(known, self._ended_of(others, order.stamp))
        return Stamp(lane, time, known)

    def stamps_of_ended(self, tasks: Iterable[Task]) -> list[Stamp]:
        """A task that was dropped has none."""
        orders = filter(None, map(self._tasks.get, tasks))
        return [order.stamp for order in orders if order.has_ended]

    def _ended_of(self, lanes: Iterable[Lane], stamp: Stamp) -> list[Stamp]:
        """Of each lane, the last task that has ended, among those that the stamp knows to be queued."""
        return [lane.stamp_at(stamp.time_of(lane.queuer) if lane.queuer else lane.time) for lane in lanes]

    def finished(self, task: Task, after: Iterable[Stamp]) -> Stamp:
        order, before = self._tasks[task], self.stamp_of(task)
        order.lane.absorbed, order.lane.time = order.stamp.known, before.time
        order.stamp, order.has_ended = before._replace(known=joined(before.known, after)), True
        order.lane.learn(before.time, order.stamp.known)
        return order.stamp

    def taught_by_wait(self, thread: HostThread, streams: Iterable[Stream]) -> list[Stamp]:
        lanes = [lane for stream in streams for lane in self._lanes.get(stream, {}).values()]
        return self._ended_of(lanes, self._hosts.stamp(thread))

    def everything(self) -> list[Stamp]:
        """The last task that has ended in each lane."""
        return [lane.stamp_at(lane.time) for lanes in self._lanes.values() for lane in lanes.values()]

    def unawaited_launch(self, thread: HostThread, stream: Stream) -> Launch | None:
        stamp = self._hosts.stamp(thread)
        launches = filter(None, (lane.last_launch for lane in self._lanes.get(stream, {}).values()))
        return next((launch for launch in launches if self._may_be_unfinished(launch, stamp)), None)

    def _may_be_unfinished(self, launch: Launch, stamp: Stamp) -> bool:
        order = self._tasks[launch]
        was_aborted = not order.has_ended and launch.stream.has_passed(launch.number)
        return not was_aborted and not stamp.follows(order.stamp)

    def queued_stamps(self, streams: Iterable[Stream]) -> list[Stamp]:
        """What the host knew when it queued the tasks that those streams hold: the earliest stamp for each clock."""
        earliest: dict[tuple[Agent, int], Stamp] = {}
        for stream in streams:
            for task in stream.tasks:
                if task.is_queued_by_host:
                    stamp = self._tasks[task].stamp
                    earliest.setdefault((stamp.agent, id(stamp.known)), stamp)
        return list(earliest.values())

    def is_known_to(self, stamp: Stamp) -> bool:
        """Whether it comes after every task that has ended."""
        return all(stamp.time_of(lane) >= lane.time for lanes in self._lanes.values() for lane in lanes.values())

    def forget(self, process: HostProcess | None = None) -> None:
        """Drops the lanes of that process, or all of them."""
        for stream in [stream for stream in self._lanes if process in (None, stream.context.process)]:
            for lane in self._lanes.pop(stream).values():
                lane.last_launch = None  # or the launch's entry in `_tasks` would keep the launch alive
