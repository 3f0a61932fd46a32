"""Events and their tasks. There are three kinds of event, one for each call that creates them.

For all, a wait is for the latest record at the time of its call. An event from aclrtCreateEventWithFlag is also one bit
on the device, which a record sets and a reset clears, and a wait needs that bit as well. So only for that kind can a
wait come before its record, and a reset can leave a waiter behind.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from host_runtime.findings import Detail
from host_runtime.graphs.recorders import Builder, Capture, Progress
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Step, Stream, Task, TaskRunner
from host_runtime.streams.waiters import Waiter

SYNC, CAPTURE_STREAM_PROGRESS, TIME_LINE, EXTERNAL, IPC = 0x1, 0x2, 0x8, 0x20, 0x40


class EventKind(Enum):
    PLAIN = "aclrtCreateEvent"
    WITH_FLAG = "aclrtCreateEventWithFlag"
    EX = "aclrtCreateEventExWithFlag"


class RecordInGraph(NamedTuple):
    """A record that went into a graph. `edge` stands for it in each replay. Only a capture has a `progress`."""

    recorder: Capture | Builder
    edge: Event
    call: Call
    progress: Progress | None


@dataclass(eq=False)
class Event:
    kind: EventKind
    flags: int
    latest: Record | None = None
    reset_queued: bool = False
    """Whether a reset has been queued since the latest record."""
    is_recorded_twice: bool = False
    """Whether no reset was queued between the last two records, though the event needs one."""
    in_graph: RecordInGraph | None = None
    """The last record, if that went into a graph."""
    call_flags: dict[str, int] = field(default_factory=dict)
    is_set: bool = False
    set_by: Record | None = None
    cleared_by: Call | None = None
    last_waits: dict[Stream, Wait] = field(default_factory=dict)
    queued_records: dict[Record, None] = field(default_factory=dict)
    waiting_for_bit: dict[Wait, None] = field(default_factory=dict)
    queued_waits: dict[Wait, None] = field(default_factory=dict)

    @property
    def has_bit(self) -> bool:
        return self.kind is EventKind.WITH_FLAG and bool(self.flags & SYNC)


class Record(Task):
    awaited_with = "aclrtStreamWaitEvent"

    def __init__(self, event: Event) -> None:
        self._event = event
        self.timestamp: int | None = None
        self.dropped = False
        self.waiting: dict[Wait, None] = {}

    def bind(self) -> None:
        event = self._event
        needs_reset = event.has_bit and not event.flags & EXTERNAL
        event.is_recorded_twice = needs_reset and event.latest is not None and not event.reset_queued
        event.latest, event.reset_queued = self, False
        event.queued_records[self] = None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        event = self._event
        self.timestamp, event.is_set = scheduler.timestamp(), True
        event.set_by = self
        for wait in [*self.waiting, *event.waiting_for_bit]:
            wait.satisfied = True
            scheduler.wake(wait.stream)
        return Step.DONE

    def leave(self, finished: bool) -> None:
        self.dropped = not finished
        self._event.queued_records.pop(self, None)


class Reset(Task):
    def __init__(self, event: Event) -> None:
        self._event = event

    def bind(self) -> None:
        self._event.reset_queued = True

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self._event.is_set, self._event.cleared_by = False, self.call
        return Step.DONE


class Wait(Task):
    def __init__(self, event: Event, timeout_ns: int | None) -> None:
        self._event, self.timeout_ns = event, timeout_ns
        self._record: Record | None = None
        self.satisfied = False

    def bind(self) -> None:
        """A graph is queued whole, so its waits for an event's bit have no latest record to go by."""
        event = self._event
        goes_by_bit = event.reset_queued or (event.has_bit and not self.is_queued_by_host)
        self._record = None if goes_by_bit else event.latest
        event.queued_waits[self] = None
        event.last_waits[self.stream] = self

    def _awaited(self) -> Record | None:
        return self._record if self._record and self._record.timestamp is None else None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        if record := self._awaited():
            record.waiting[self] = None
        elif self._event.has_bit and not self._event.is_set and not self.satisfied:
            self._event.waiting_for_bit[self] = None
        else:
            return Step.DONE
        return Step.BLOCKED

    def leave(self, finished: bool) -> None:
        self._event.queued_waits.pop(self, None)
        self._event.waiting_for_bit.pop(self, None)
        if self._record:
            self._record.waiting.pop(self, None)

    def waited_for(self) -> Iterable[Task]:
        """A wait with no record of its own was let go by whichever record had set the event's bit."""
        record = self._record or (self._event.set_by if self._event.has_bit else None)
        return [record] if record and record.timestamp is not None else ()

    def _records(self) -> list[Record]:
        awaited = self._awaited()
        return [awaited] if awaited else list(self._event.queued_records)[:1]

    def needs(self) -> Iterable[Stream]:
        return [record.stream for record in self._records() if not record.dropped]

    def explain(self) -> list[Detail]:
        details = super().explain()
        if records := self._records():
            record = records[0]
            state = "was dropped from" if record.dropped else "is queued on"
            return [*details, record.call.detail(f"the event's record {state} {record.stream}")]
        if self._event.cleared_by:
            return [*details, self._event.cleared_by.detail("the event was reset, and no record of it is queued")]
        return [*details, Detail("no record of the event is queued")]


class RecordWaiter(Waiter):
    """Waits until the record has run or was dropped. One of a graph may not be on its stream yet."""

    def __init__(self, call: Call, record: Record | None) -> None:
        super().__init__(call)
        self._record = record

    def reached(self) -> bool:
        return not self.streams()

    def streams(self) -> Sequence[Stream]:
        record = self._record
        return [record.stream] if record and record.timestamp is None and not record.dropped else ()
