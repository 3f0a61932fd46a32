"""The calls that make streams, and order their work."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    DEVICE_POINTER,
    EVENT,
    FLOAT,
    INT32,
    NOTIFY,
    POINTER,
    STREAM,
    TEXT,
    UINT32,
    UINT64,
    Call,
    Family,
    In,
    Kind,
    Out,
    Side,
    enumeration,
)
from host_runtime.aclrt.table.common import (
    ANY_STREAM,
    FLAGS,
    MILLISECONDS,
    OPTIONAL_STREAM,
)

_EVENT = In(EVENT, "event")
_NOTIFY = In(NOTIFY, "notify")
_WORD_AND_VALUE = [In(DEVICE_POINTER, "devAddr", "word"), In(UINT64, "value"), In(UINT32, "flag", default="0")]

_STREAMS = [
    Call("aclrtCreateStream", [Out(STREAM, "stream")], "Creates a stream in the current context."),
    Call(
        "aclrtCreateStreamWithConfig",
        [Out(STREAM, "stream"), In(UINT32, "priority"), FLAGS],
        "Creates a stream with a priority and flags for speed, which are kept but have no effect.",
    ),
    Call("aclrtDestroyStream", [In(STREAM, "stream")], "Waits for the stream's work, and then destroys it."),
    Call("aclrtDestroyStreamForce", [In(STREAM, "stream")], "Aborts the stream's work, and then destroys it."),
    Call("aclrtStreamAbort", [OPTIONAL_STREAM], "Stops the stream's running kernel, and drops its queue."),
    Call(
        "aclrtSetStreamFailureMode",
        [ANY_STREAM, In(UINT64, "mode")],
        "Chooses ACL_CONTINUE_ON_FAILURE or ACL_STOP_ON_FAILURE, once for each stream.",
    ),
    Call(
        "aclrtStreamQuery",
        [OPTIONAL_STREAM, Out(enumeration("aclrtStreamStatus"), "status")],
        "Gives 0 if the stream's work is complete, and 1 if not.",
    ),
    Call("aclrtSynchronizeStream", [OPTIONAL_STREAM], "Waits for the stream, and reports a task that failed on it."),
    Call(
        "aclrtSynchronizeStreamWithTimeout",
        [ANY_STREAM, MILLISECONDS],
        "Waits for the stream, for at most that many milliseconds. -1 is no limit.",
    ),
    Call(
        "aclrtStreamGetId",
        [OPTIONAL_STREAM, Out(INT32, "streamId")],
        "Gives the number by which reports name the stream.",
    ),
    Call(
        "aclrtStreamGetPriority",
        [OPTIONAL_STREAM, Out(UINT32, "priority")],
        "Gives the priority that the stream was created with.",
    ),
    Call(
        "aclrtStreamGetFlags",
        [OPTIONAL_STREAM, Out(UINT32, "flags")],
        "Gives the flags that the stream was created with.",
    ),
    Call("aclrtStreamStop", [In(STREAM, "stream")], "Stops the stream's running kernel, and keeps its queue."),
    Call(
        "aclrtGetThreadLastTaskId",
        [Out(UINT32, "taskId")],
        "Gives the number of the task that this thread queued last.",
    ),
    Call(
        "aclrtRegStreamStateCallback",
        [In(TEXT, "regName"), In(Kind("aclrtStreamStateCallback"), "callback"), In(POINTER, "args")],
        "Has a function called after each stream is created, and before each is destroyed.",
        by_hand=Side.SERVER | Side.PYTHON,
    ),
]

_EVENTS = [
    Call("aclrtCreateEvent", [Out(EVENT, "event")], "Creates an event that can be waited for and timed."),
    Call(
        "aclrtCreateEventWithFlag",
        [Out(EVENT, "event"), FLAGS],
        "Creates an event that can be reset, and waited for before its first record.",
    ),
    Call(
        "aclrtCreateEventExWithFlag",
        [Out(EVENT, "event"), FLAGS],
        "Creates an event that needs no reset, and is complete until its first record.",
    ),
    Call("aclrtDestroyEvent", [_EVENT], "Destroys the event. Its queued records and waits still happen."),
    Call("aclrtRecordEvent", [_EVENT, OPTIONAL_STREAM], "Queues a record of the event."),
    Call("aclrtResetEvent", [_EVENT, OPTIONAL_STREAM], "Queues a reset, after which waits need a new record."),
    Call("aclrtStreamWaitEvent", [ANY_STREAM, _EVENT], "Makes the stream wait for the event's latest record."),
    Call(
        "aclrtStreamWaitEventWithTimeout",
        [ANY_STREAM, _EVENT, In(INT32, "timeout", "seconds")],
        "Makes the stream wait for the event's latest record, for at most that many seconds. 0 is no limit.",
    ),
    Call(
        "aclrtSetOpWaitTimeout",
        [In(UINT32, "timeout", "seconds")],
        "Limits each later aclrtStreamWaitEvent to that many seconds. 0 is no limit.",
    ),
    Call(
        "aclrtQueryEvent",
        [_EVENT, Out(enumeration("aclrtEventStatus"), "status")],
        "Gives 0 if the event's latest record is complete, and 1 if not.",
    ),
    Call(
        "aclrtQueryEventStatus",
        [_EVENT, Out(enumeration("aclrtEventRecordedStatus"), "status")],
        "Gives 1 if the event's latest record is complete, and 0 if not.",
    ),
    Call(
        "aclrtQueryEventWaitStatus",
        [_EVENT, Out(enumeration("aclrtEventWaitStatus"), "status")],
        "Gives 0 if all the streams' waits for the event are complete, and 1 if not.",
    ),
    Call("aclrtSynchronizeEvent", [_EVENT], "Waits for the event's latest record."),
    Call(
        "aclrtSynchronizeEventWithTimeout",
        [_EVENT, MILLISECONDS],
        "Waits for the event's latest record, for at most that many milliseconds. -1 is no limit.",
    ),
    Call(
        "aclrtEventGetTimestamp",
        [_EVENT, Out(UINT64, "timestamp")],
        "Gives the time of the event's latest record, in microseconds.",
    ),
    Call(
        "aclrtEventElapsedTime",
        [Out(FLOAT, "ms"), In(EVENT, "startEvent", "start"), In(EVENT, "endEvent", "end")],
        "Gives the time between the latest records of two events, in milliseconds.",
    ),
    Call(
        "aclrtRecordEventWithFlag",
        [_EVENT, ANY_STREAM, In(UINT32, "flag")],
        "Queues a record. With ACL_EVENT_RECORD_EXTERNAL, a captured one is seen outside its graph.",
    ),
    Call(
        "aclrtStreamWaitEventWithFlag",
        [ANY_STREAM, _EVENT, In(UINT32, "timeout", "seconds"), In(UINT32, "flag")],
        "Queues a wait. With ACL_EVENT_WAIT_EXTERNAL, a captured one waits for a record outside its graph.",
    ),
]

_NOTIFIES = [
    Call(
        "aclrtCreateNotify",
        [Out(NOTIFY, "notify"), In(UINT64, "flag", "flags", default="0")],
        "Creates a notify, which is one bit that works across devices.",
    ),
    Call("aclrtDestroyNotify", [_NOTIFY], "Destroys the notify."),
    Call("aclrtRecordNotify", [_NOTIFY, OPTIONAL_STREAM], "Queues a task that sets the notify."),
    Call(
        "aclrtWaitAndResetNotify",
        [_NOTIFY, OPTIONAL_STREAM, In(UINT32, "timeout", "seconds", default="0")],
        "Makes the stream wait for the notify and clear it. The timeout is in seconds, and 0 is no limit.",
    ),
    Call("aclrtValueWrite", [*_WORD_AND_VALUE, OPTIONAL_STREAM], "Queues a write of a 64-bit word in GM."),
    Call(
        "aclrtValueWait",
        [*_WORD_AND_VALUE, OPTIONAL_STREAM],
        "Makes the stream wait until a 64-bit word in GM passes a test, such as ACL_STREAM_WAIT_VALUE_EQ.",
    ),
]

FAMILIES = [
    Family("streams", "Streams", "host.contexts", _STREAMS),
    Family("events", "Events", "host.events", _EVENTS),
    Family("notifies", "Notifies and values", "host.notifies", _NOTIFIES),
]
