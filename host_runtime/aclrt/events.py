"""The calls on events. `event_tasks` says what an event is, and `graph_events` what these calls do in a graph."""

from __future__ import annotations

import functools

from host_runtime.aclrt import graph_events
from host_runtime.aclrt.event_tasks import (
    CAPTURE_STREAM_PROGRESS,
    EXTERNAL,
    IPC,
    SYNC,
    TIME_LINE,
    Event,
    EventKind,
    Record,
    RecordWaiter,
    Reset,
    Wait,
)
from host_runtime.aclrt.state import FOREVER, RuntimeState, look_up, timed_out
from host_runtime.device import MAX_EVENTS
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail, Finding
from host_runtime.streams.tasks import Context, Stream

_DEVICE_USE_ONLY = 0x10
_CALL_DEFAULT, _CALL_EXTERNAL = 0, 1
"""The flags of aclrtRecordEventWithFlag and aclrtStreamWaitEventWithFlag."""


class Events:
    def __init__(self, state: RuntimeState) -> None:
        self._state = state
        self._events: dict[int, Event] = {}
        self._contexts: dict[int, Context] = {}
        """The context that owns each handle."""
        self._wait_timeout_s = 0
        state.context_ended.append(self._destroy_events_of)

    def aclrtCreateEvent(self) -> int:
        return self._create(EventKind.PLAIN, SYNC | TIME_LINE)

    def aclrtCreateEventWithFlag(self, flags: int) -> int:
        return self._create(EventKind.WITH_FLAG, flags)

    def aclrtCreateEventExWithFlag(self, flags: int) -> int:
        return self._create(EventKind.EX, flags)

    def _create(self, kind: EventKind, flags: int) -> int:
        self._state.current()
        if flags & _DEVICE_USE_ONLY:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_EVENT_DEVICE_USE_ONLY is not emulated")
        if (kind, flags) in ((EventKind.WITH_FLAG, EXTERNAL), (EventKind.EX, IPC)):
            return self.add(Event(kind, flags | SYNC))
        if flags & (EXTERNAL | IPC):
            name, maker = ("IPC", EventKind.EX) if flags & IPC else ("EXTERNAL", EventKind.WITH_FLAG)
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"ACL_EVENT_{name} is only for {maker.value}, by itself")
        if not flags or flags & ~(SYNC | CAPTURE_STREAM_PROGRESS | TIME_LINE):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{flags:#x} is not a set of ACL_EVENT_ flags")
        return self.add(Event(kind, flags))

    def add(self, event: Event) -> int:
        """Gives it a handle in the current context."""
        context = self._state.current()
        if event.has_bit and context.chip.in_use["events"] >= MAX_EVENTS:
            raise refusal(Code.ACL_ERROR_RT_NO_EVENT_RESOURCE, f"a device has at most {MAX_EVENTS} events of this kind")
        if event.has_bit:
            context.chip.in_use["events"] += 1
        handle = self._state.new_handle()
        self._events[handle], self._contexts[handle] = event, context
        return handle

    def aclrtDestroyEvent(self, handle: int) -> None:
        """Records and waits that are already queued still happen."""
        if self.event(handle).has_bit:
            self._contexts[handle].chip.in_use["events"] -= 1
        del self._events[handle], self._contexts[handle]

    def _destroy_events_of(self, context: Context) -> None:
        for handle in [handle for handle, owner in self._contexts.items() if owner is context]:
            self.aclrtDestroyEvent(handle)

    def event(self, handle: int) -> Event:
        self._state.check_caller()
        return look_up(self._events, handle, "event")

    def _to_ask_about(self, handle: int) -> Event:
        event = self.event(handle)
        graph_events.refuse_if_captured(event)
        return event

    def _on_stream(self, handle: int, stream_handle: int) -> tuple[Event, Stream]:
        event, stream = self.event(handle), self._state.stream(stream_handle)
        own, other = self._contexts[handle].device.index, stream.context.device.index
        if own != other:
            message = f"the event belongs to device {own}, and the stream to device {other}; a notify works across them"
            raise refusal(Code.ACL_ERROR_RT_STREAM_CONTEXT, message)
        self._state.check_accepts(stream)
        return event, stream

    @staticmethod
    def _refuse_ex(event: Event) -> None:
        if event.kind is EventKind.EX:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"it does not take an event from {event.kind.value}")

    @staticmethod
    def _require_sync(event: Event) -> None:
        if not event.flags & SYNC:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the event was created without ACL_EVENT_SYNC")

    def aclrtRecordEvent(self, handle: int, stream_handle: int) -> None:
        self.aclrtRecordEventWithFlag(handle, stream_handle, _CALL_DEFAULT)

    def aclrtRecordEventWithFlag(self, handle: int, stream_handle: int, flag: int) -> None:
        event, stream = self._on_stream(handle, stream_handle)
        if self._is_external(event, "record", flag):
            graph_events.add_external(self._state, stream, event, functools.partial(Record, event))
        elif not graph_events.record(self._state, stream, event):
            event.in_graph = None
            self._state.submit(stream, functools.partial(Record, event))

    @staticmethod
    def _is_external(event: Event, action: str, flag: int) -> bool:
        """The first record of an event fixes the flag of all its records, and the first wait that of its waits."""
        if flag not in (_CALL_DEFAULT, _CALL_EXTERNAL):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{flag:#x} is not an ACL_EVENT_{action.upper()}_ flag")
        if event.call_flags.setdefault(action, flag) != flag:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"an earlier {action} of the event had the other flag")
        return flag == _CALL_EXTERNAL

    def aclrtResetEvent(self, handle: int, stream_handle: int) -> None:
        event, stream = self._on_stream(handle, stream_handle)
        self._refuse_ex(event)
        self._require_sync(event)
        if event.kind is EventKind.PLAIN:
            self._state.warn("it is undefined for an event from aclrtCreateEvent, and does nothing here")
            return
        self._state.submit(stream, functools.partial(Reset, event))

    def aclrtSetOpWaitTimeout(self, seconds: int) -> None:
        if seconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {seconds} s, and must be at least 0")
        self._wait_timeout_s = seconds

    def aclrtStreamWaitEvent(self, stream_handle: int, handle: int) -> None:
        self.aclrtStreamWaitEventWithTimeout(stream_handle, handle, self._wait_timeout_s)

    def aclrtStreamWaitEventWithTimeout(self, stream_handle: int, handle: int, seconds: int) -> None:
        self.aclrtStreamWaitEventWithFlag(stream_handle, handle, seconds, _CALL_DEFAULT)

    def aclrtStreamWaitEventWithFlag(self, stream_handle: int, handle: int, seconds: int, flag: int) -> None:
        event, stream = self._on_stream(handle, stream_handle)
        self._require_sync(event)
        if seconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {seconds} s, and must be at least 0")
        timeout_ns = seconds * 1_000_000_000 or None
        if self._is_external(event, "wait", flag):
            if seconds:
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the timeout of an external wait must be 0")
            graph_events.add_external(self._state, stream, event, functools.partial(Wait, event, None))
        elif not graph_events.wait(self._state, stream, event, timeout_ns):
            self._queue_wait(stream, event, timeout_ns)

    def wait_on_any_device(self, stream_handle: int, handle: int) -> None:
        """For a framework, whose events order the streams of different devices too."""
        event, stream = self.event(handle), self._state.stream(stream_handle)
        self._state.check_accepts(stream)
        if not graph_events.wait(self._state, stream, event, None):
            self._queue_wait(stream, event, None)

    def _queue_wait(self, stream: Stream, event: Event, timeout_ns: int | None) -> None:
        if event.latest is None and event.kind is EventKind.PLAIN:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the event has not been recorded")
        if event.latest and event.is_recorded_twice and not stream.recorder:
            message = "the event was recorded again with no reset, so on hardware this can pass on the earlier record"
            hint = Detail("help: queue aclrtResetEvent after each wait, or use aclrtCreateEventExWithFlag")
            self._state.warn(message, event.latest.call.detail("it was recorded again at"), hint)
        if event.latest is not None or event.has_bit:
            self._state.submit(stream, functools.partial(Wait, event, timeout_ns))

    def aclrtQueryEventStatus(self, handle: int) -> int:
        """Returns 1 if it is complete."""
        event = self._to_ask_about(handle)
        record = event.latest
        if record is None:
            return event.kind is EventKind.EX
        if record.dropped or not self._state.poll([record.stream], lambda: record.timestamp is not None):
            return False
        self._state.host_learned(tasks=[record])
        return event.is_set

    def aclrtQueryEvent(self, handle: int) -> int:
        """Returns 0 if it is complete."""
        self._refuse_ex(self.event(handle))
        return not self.aclrtQueryEventStatus(handle)

    def aclrtQueryEventWaitStatus(self, handle: int) -> int:
        """Returns 0 if it is complete."""
        event = self._to_ask_about(handle)
        self._refuse_ex(event)
        streams = list(dict.fromkeys(wait.stream for wait in event.queued_waits))
        if not self._state.poll(streams, lambda: not event.queued_waits):
            return 1
        self._state.host_learned(tasks=list(event.last_waits.values()))
        return 0

    def aclrtSynchronizeEvent(self, handle: int) -> None:
        self.aclrtSynchronizeEventWithTimeout(handle, FOREVER)

    def aclrtSynchronizeEventWithTimeout(self, handle: int, timeout: int) -> None:
        record = self._to_ask_about(handle).latest
        streams = [record.stream] if record else []
        if not self._state.wait_for(RecordWaiter(self._state.thread.call, record), streams, timeout):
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
        events = list(map(self._to_ask_about, handles))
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
