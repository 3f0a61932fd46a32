"""Events. There are three kinds, one for each call that creates them.

For all, a wait is for the latest record at the time of its call. An event from aclrtCreateEventWithFlag is also one bit
on the device, which a record sets and a reset clears, and a wait needs that bit as well. So only for that kind can a
wait come before its record, and a reset can leave a waiter behind.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from host_runtime.aclrt.state import FOREVER, RuntimeState, look_up, timed_out
from host_runtime.device import MAX_EVENTS
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail, Finding
from host_runtime.streams.tasks import Call, Context, Step, Stream, Task, TaskRunner

SYNC, CAPTURE_STREAM_PROGRESS, TIME_LINE = 0x1, 0x2, 0x8
_UNEMULATED_FLAGS = {0x10: "DEVICE_USE_ONLY", 0x20: "EXTERNAL", 0x40: "IPC"}


class _Kind(Enum):
    PLAIN = "aclrtCreateEvent"
    WITH_FLAG = "aclrtCreateEventWithFlag"
    EX = "aclrtCreateEventExWithFlag"


@dataclass(eq=False)
class _Event:
    kind: _Kind
    flags: int
    context: Context
    latest: _Record | None = None
    reset_queued: bool = False
    """Whether a reset has been queued since the latest record."""
    is_set: bool = False
    set_by: _Record | None = None
    cleared_by: Call | None = None
    last_waits: dict[Stream, _Wait] = field(default_factory=dict)
    queued_records: dict[_Record, None] = field(default_factory=dict)
    waiting_for_bit: dict[_Wait, None] = field(default_factory=dict)
    queued_waits: dict[_Wait, None] = field(default_factory=dict)

    @property
    def has_bit(self) -> bool:
        return self.kind is _Kind.WITH_FLAG and bool(self.flags & SYNC)


class _Record(Task):
    def __init__(self, event: _Event) -> None:
        self._event = event
        self.timestamp: int | None = None
        self.dropped = False
        self.waiting: dict[_Wait, None] = {}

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


class _Reset(Task):
    def __init__(self, event: _Event) -> None:
        self._event = event

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self._event.is_set, self._event.cleared_by = False, self.call
        return Step.DONE


class _Wait(Task):
    def __init__(self, event: _Event, timeout_ns: int | None) -> None:
        self._event, self.timeout_ns = event, timeout_ns
        self._record = None if event.reset_queued else event.latest
        self.satisfied = False

    def _awaited(self) -> _Record | None:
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
        record = self._record or self._event.set_by
        return [record] if record and record.timestamp is not None else ()

    def _records(self) -> list[_Record]:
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


class Events:
    def __init__(self, state: RuntimeState) -> None:
        self._state = state
        self._events: dict[int, _Event] = {}
        self._wait_timeout_s = 0
        state.context_ended.append(self._destroy_events_of)

    def aclrtCreateEvent(self) -> int:
        return self._create(_Kind.PLAIN, SYNC | TIME_LINE)

    def aclrtCreateEventWithFlag(self, flags: int) -> int:
        return self._create(_Kind.WITH_FLAG, flags)

    def aclrtCreateEventExWithFlag(self, flags: int) -> int:
        return self._create(_Kind.EX, flags)

    def _create(self, kind: _Kind, flags: int) -> int:
        event = _Event(kind, flags, self._state.current())
        for bit, name in _UNEMULATED_FLAGS.items():
            if flags & bit:
                raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"ACL_EVENT_{name} is not emulated")
        if not flags or flags & ~(SYNC | CAPTURE_STREAM_PROGRESS | TIME_LINE):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{flags:#x} is not a set of ACL_EVENT_ flags")
        if event.has_bit and event.context.chip.in_use["events"] >= MAX_EVENTS:
            raise refusal(Code.ACL_ERROR_RT_NO_EVENT_RESOURCE, f"a device has at most {MAX_EVENTS} events of this kind")
        if event.has_bit:
            event.context.chip.in_use["events"] += 1
        handle = self._state.new_handle()
        self._events[handle] = event
        return handle

    def aclrtDestroyEvent(self, handle: int) -> None:
        """Records and waits that are already queued still happen."""
        event = self._event(handle)
        if event.has_bit:
            event.context.chip.in_use["events"] -= 1
        del self._events[handle]

    def _destroy_events_of(self, context: Context) -> None:
        for handle in [handle for handle, event in self._events.items() if event.context is context]:
            self.aclrtDestroyEvent(handle)

    def _event(self, handle: int) -> _Event:
        self._state.check_caller()
        return look_up(self._events, handle, "event")

    def _on_stream(self, handle: int, stream_handle: int) -> tuple[_Event, Stream]:
        event, stream = self._event(handle), self._state.stream(stream_handle)
        own, other = event.context.chip.index, stream.context.chip.index
        if own != other:
            message = f"the event belongs to device {own}, and the stream to device {other}; a notify works across them"
            raise refusal(Code.ACL_ERROR_RT_STREAM_CONTEXT, message)
        self._state.scheduler.check_accepts(stream)
        return event, stream

    @staticmethod
    def _refuse_ex(event: _Event) -> None:
        if event.kind is _Kind.EX:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"it does not take an event from {event.kind.value}")

    @staticmethod
    def _require_sync(event: _Event) -> None:
        if not event.flags & SYNC:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the event was created without ACL_EVENT_SYNC")

    def aclrtRecordEvent(self, handle: int, stream_handle: int) -> None:
        event, stream = self._on_stream(handle, stream_handle)
        record = _Record(event)
        event.latest, event.reset_queued = record, False
        event.queued_records[record] = None
        self._state.submit(stream, record)

    def aclrtResetEvent(self, handle: int, stream_handle: int) -> None:
        event, stream = self._on_stream(handle, stream_handle)
        self._refuse_ex(event)
        self._require_sync(event)
        if event.kind is _Kind.PLAIN:
            self._state.warn("it is undefined for an event from aclrtCreateEvent, and does nothing here")
            return
        event.reset_queued = True
        self._state.submit(stream, _Reset(event))

    def aclrtSetOpWaitTimeout(self, seconds: int) -> None:
        if seconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {seconds} s, and must be at least 0")
        self._wait_timeout_s = seconds

    def aclrtStreamWaitEvent(self, stream_handle: int, handle: int) -> None:
        self.aclrtStreamWaitEventWithTimeout(stream_handle, handle, self._wait_timeout_s)

    def aclrtStreamWaitEventWithTimeout(self, stream_handle: int, handle: int, seconds: int) -> None:
        event, stream = self._on_stream(handle, stream_handle)
        self._require_sync(event)
        if seconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {seconds} s, and must be at least 0")
        if event.latest is None and event.kind is _Kind.PLAIN:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the event has not been recorded")
        if event.latest is not None or event.has_bit:
            wait = _Wait(event, seconds * 1_000_000_000 or None)
            event.queued_waits[wait] = None
            event.last_waits[stream] = wait
            self._state.submit(stream, wait)

    def aclrtQueryEventStatus(self, handle: int) -> int:
        """Returns 1 if it is complete."""
        event = self._event(handle)
        record = event.latest
        if record is None:
            return event.kind is _Kind.EX
        if record.dropped or not self._state.poll([record.stream], lambda: record.timestamp is not None):
            return False
        self._state.host_learned(tasks=[record])
        return event.is_set

    def aclrtQueryEvent(self, handle: int) -> int:
        """Returns 0 if it is complete."""
        self._refuse_ex(self._event(handle))
        return not self.aclrtQueryEventStatus(handle)

    def aclrtQueryEventWaitStatus(self, handle: int) -> int:
        """Returns 0 if it is complete."""
        event = self._event(handle)
        self._refuse_ex(event)
        streams = list(dict.fromkeys(wait.stream for wait in event.queued_waits))
        if not self._state.poll(streams, lambda: not event.queued_waits):
            return 1
        self._state.host_learned(tasks=list(event.last_waits.values()))
        return 0

    def aclrtSynchronizeEvent(self, handle: int) -> None:
        self.aclrtSynchronizeEventWithTimeout(handle, FOREVER)

    def aclrtSynchronizeEventWithTimeout(self, handle: int, timeout: int) -> None:
        record = self._event(handle).latest
        if not self._state.wait_for([(record.stream, record.number)] if record else [], timeout):
            raise timed_out(Code.ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, timeout)
        self._state.host_learned(tasks=[record] if record else [])
        if record and (record.dropped or record.stream.failed_at < record.number):
            self._state.raise_errors([record.stream])
        if record and record.dropped:
            finding = Finding("acl", "the event's record was dropped", [record.call.detail("it was queued at")])
            raise AclError(Code.ACL_ERROR_RT_STREAM_ABORT, [finding])

    def aclrtEventGetTimestamp(self, handle: int) -> int:
        """In microseconds."""
        return self._timestamps(handle)[0] // 1000

    def aclrtEventElapsedTime(self, start: int, end: int) -> float:
        """In milliseconds."""
        first, last = self._timestamps(start, end)
        return (last - first) / 1e6

    def _timestamps(self, *handles: int) -> list[int]:
        events = list(map(self._event, handles))
        records = [event.latest for event in events if event.latest]
        if len(records) < len(events):
            raise refusal(Code.ACL_ERROR_RT_INTERNAL_ERROR, "the event has not been recorded")
        if not all(event.flags & TIME_LINE for event in events):
            message = "the event was created without ACL_EVENT_TIME_LINE"
            raise refusal(Code.ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, message)
        streams = [record.stream for record in records]
        if not self._state.poll(streams, lambda: all(record.timestamp is not None for record in records)):
            message = "the stream has not reached the event's record yet: synchronise first"
            raise refusal(Code.ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, message)
        return [record.timestamp or 0 for record in records]
