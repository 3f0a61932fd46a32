"""Every aclrt call that is emulated. acl.h, the shim's stubs, Runtime's methods and the API page are made from this.

To add an ordinary call:

1. Add its row to a family below.
2. Give the family's owner a method of the same name. It takes the `In` parameters as integers, in their order, and
   returns the `Out` ones: one value, or a tuple of several. It raises AclError to fail.
3. Run `python -m spmd_ascend.generate`.

A call that passes anything but integers, handles and device pointers needs hand-written code, and its row says on which
sides. New types and constants go into acl/acl_types.h. Running programs do not import this module.
"""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    CONST_POINTER,
    CONTEXT,
    DEVICE_POINTER,
    EVENT,
    FLOAT,
    INT32,
    INT64,
    NOTIFY,
    POINTER,
    SIZE,
    STREAM,
    STREAM_OR_DEFAULT,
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

_CALLERS = Side.SHIM | Side.PYTHON
_ALL_SIDES = Side.SHIM | Side.SERVER | Side.PYTHON

# Parameters that several calls have.
_DEVICE = In(INT32, "deviceId", "device")
_PEER = In(INT32, "peerDeviceId", "peer")
_STREAM = In(STREAM_OR_DEFAULT, "stream")
_OPTIONAL_STREAM = In(STREAM_OR_DEFAULT, "stream", default="None")
_EVENT = In(EVENT, "event")
_NOTIFY = In(NOTIFY, "notify")
_FLAGS = In(UINT32, "flag", "flags")
_MILLISECONDS = In(INT32, "timeout", "milliseconds")
_LEVEL = In(enumeration("aclrtLastErrLevel"), "level")
_THREAD = In(UINT64, "threadId", "thread")
_POLICY = In(enumeration("aclrtMemMallocPolicy"), "policy", default="0")
_DIRECTION = In(enumeration("aclrtMemcpyKind"), "kind")
_HALF = Kind("aclFloat16")

_WORD_AND_VALUE = [In(DEVICE_POINTER, "devAddr", "word"), In(UINT64, "value"), In(UINT32, "flag", default="0")]
_COPY = [In(POINTER, "dst"), In(SIZE, "destMax"), In(CONST_POINTER, "src"), In(SIZE, "count"), _DIRECTION]
_COPY_2D = [
    In(POINTER, "dst"),
    In(SIZE, "dpitch"),
    In(CONST_POINTER, "src"),
    In(SIZE, "spitch"),
    In(SIZE, "width"),
    In(SIZE, "height"),
    _DIRECTION,
]
_SET_BYTES = [In(POINTER, "devPtr"), In(SIZE, "maxCount"), In(INT32, "value"), In(SIZE, "count")]
_SET_WORDS = [In(POINTER, "ptr"), In(SIZE, "memSize"), In(UINT32, "value"), In(SIZE, "count")]

_SET_UP = [
    Call("aclInit", [In(TEXT, "configPath")], "Is optional, and does not read its file.", by_hand=_ALL_SIDES),
    Call("aclFinalize", [], "Allows aclInit to be called again. It frees nothing.", by_hand=Side.SERVER | Side.PYTHON),
]

_ERRORS = [
    Call(
        "aclrtGetLastError",
        [_LEVEL],
        "Gives the code of this thread's last failed call, and clears it.",
        by_hand=_ALL_SIDES,
    ),
    Call(
        "aclrtPeekAtLastError",
        [_LEVEL],
        "Gives the code of this thread's last failed call, and keeps it.",
        by_hand=_ALL_SIDES,
    ),
    Call(
        "aclGetRecentErrMsg",
        [],
        "Gives the message of this thread's last failed call, and clears it.",
        result=TEXT,
        by_hand=_ALL_SIDES,
    ),
]

_QUERIES = [
    Call("aclrtGetDeviceCount", [Out(UINT32, "count")], "Gives the number of devices in the profile."),
    Call(
        "aclrtGetDeviceInfo",
        [In(UINT32, "deviceId", "device"), In(enumeration("aclrtDevAttr"), "attr", "attribute"), Out(INT64, "value")],
        "Gives one attribute of a device, such as ACL_DEV_ATTR_VECTOR_CORE_NUM.",
    ),
    Call("aclrtGetSocName", [], "Gives the chip's name.", result=TEXT, by_hand=Side.SHIM),
    Call("aclrtGetRunMode", [Out(enumeration("aclrtRunMode"), "runMode")], "Always gives ACL_HOST."),
    Call(
        "aclrtDeviceGetStreamPriorityRange",
        [Out(INT32, "leastPriority"), Out(INT32, "greatestPriority")],
        "Gives the least and the greatest priority of a stream, which are 7 and 0.",
    ),
    Call(
        "aclrtGetStreamAvailableNum",
        [Out(UINT32, "streamCount")],
        "Gives how many more streams the current device has room for.",
    ),
    Call(
        "aclrtGetEventAvailNum",
        [Out(UINT32, "eventCount")],
        "Gives how many more events from aclrtCreateEventWithFlag, with ACL_EVENT_SYNC, the device has room for.",
    ),
]

_DEVICES = [
    Call("aclrtSetDevice", [_DEVICE], "Makes the device's default context this thread's current one."),
    Call("aclrtGetDevice", [Out(INT32, "deviceId")], "Gives this thread's current device."),
    Call("aclrtResetDevice", [_DEVICE], "Undoes one aclrtSetDevice. Undoing the last ends the default context."),
    Call("aclrtResetDeviceForce", [_DEVICE], "Ends the device's default context, however often it was set."),
    Call("aclrtSynchronizeDevice", [], "Waits for all streams of the current context, and reports a task that failed."),
    Call(
        "aclrtSynchronizeDeviceWithTimeout",
        [_MILLISECONDS],
        "Waits for all streams of the current context, for at most that many milliseconds. -1 is no limit.",
    ),
    Call(
        "aclrtDeviceCanAccessPeer",
        [Out(INT32, "canAccessPeer"), _DEVICE, _PEER],
        "Gives 1 for any two different devices.",
    ),
    Call(
        "aclrtDeviceEnablePeerAccess",
        [_PEER, In(UINT32, "flags", default="0")],
        "Lets the current device reach the peer's GM.",
    ),
    Call("aclrtDeviceDisablePeerAccess", [_PEER], "Ends the current device's access to the peer's GM."),
]

_CONTEXTS = [
    Call(
        "aclrtCreateContext",
        [Out(CONTEXT, "context"), _DEVICE],
        "Creates a context, which becomes this thread's current one.",
    ),
    Call(
        "aclrtDestroyContext",
        [In(CONTEXT, "context")],
        "Waits for the context's streams, and destroys it with its streams, events and notifies.",
    ),
    Call("aclrtSetCurrentContext", [In(CONTEXT, "context")], "Makes the context this thread's current one."),
    Call("aclrtGetCurrentContext", [Out(CONTEXT, "context")], "Gives this thread's current context."),
    Call("aclrtCtxGetCurrentDefaultStream", [Out(STREAM, "stream")], "Gives the current context's default stream."),
]

_STREAMS = [
    Call("aclrtCreateStream", [Out(STREAM, "stream")], "Creates a stream in the current context."),
    Call(
        "aclrtCreateStreamWithConfig",
        [Out(STREAM, "stream"), In(UINT32, "priority"), _FLAGS],
        "Creates a stream with a priority and flags for speed, which are kept but have no effect.",
    ),
    Call("aclrtDestroyStream", [In(STREAM, "stream")], "Waits for the stream's work, and then destroys it."),
    Call("aclrtDestroyStreamForce", [In(STREAM, "stream")], "Aborts the stream's work, and then destroys it."),
    Call("aclrtStreamAbort", [_OPTIONAL_STREAM], "Stops the stream's running kernel, and drops its queue."),
    Call(
        "aclrtSetStreamFailureMode",
        [_STREAM, In(UINT64, "mode")],
        "Chooses ACL_CONTINUE_ON_FAILURE or ACL_STOP_ON_FAILURE, once for each stream.",
    ),
    Call(
        "aclrtStreamQuery",
        [_OPTIONAL_STREAM, Out(enumeration("aclrtStreamStatus"), "status")],
        "Gives 0 if the stream's work is complete, and 1 if not.",
    ),
    Call("aclrtSynchronizeStream", [_OPTIONAL_STREAM], "Waits for the stream, and reports a task that failed on it."),
    Call(
        "aclrtSynchronizeStreamWithTimeout",
        [_STREAM, _MILLISECONDS],
        "Waits for the stream, for at most that many milliseconds. -1 is no limit.",
    ),
    Call(
        "aclrtStreamGetId",
        [_OPTIONAL_STREAM, Out(INT32, "streamId")],
        "Gives the number by which reports name the stream.",
    ),
    Call(
        "aclrtStreamGetPriority",
        [_OPTIONAL_STREAM, Out(UINT32, "priority")],
        "Gives the priority that the stream was created with.",
    ),
    Call(
        "aclrtStreamGetFlags",
        [_OPTIONAL_STREAM, Out(UINT32, "flags")],
        "Gives the flags that the stream was created with.",
    ),
]

_TIME_LIMITS = [
    Call(
        "aclrtSetOpExecuteTimeOut",
        [In(UINT32, "timeout", "seconds")],
        "Limits each later launch to that many seconds of the device's time. 0 is no limit.",
    ),
    Call(
        "aclrtSetOpExecuteTimeOutV2",
        [In(UINT64, "timeout", "microseconds"), Out(UINT64, "actualTimeout")],
        "Limits each later launch to that many microseconds, and gives the limit. 0 is none, and gives 2^64 - 1.",
    ),
]

_EVENTS = [
    Call("aclrtCreateEvent", [Out(EVENT, "event")], "Creates an event that can be waited for and timed."),
    Call(
        "aclrtCreateEventWithFlag",
        [Out(EVENT, "event"), _FLAGS],
        "Creates an event that can be reset, and waited for before its first record.",
    ),
    Call(
        "aclrtCreateEventExWithFlag",
        [Out(EVENT, "event"), _FLAGS],
        "Creates an event that needs no reset, and is complete until its first record.",
    ),
    Call("aclrtDestroyEvent", [_EVENT], "Destroys the event. Its queued records and waits still happen."),
    Call("aclrtRecordEvent", [_EVENT, _OPTIONAL_STREAM], "Queues a record of the event."),
    Call("aclrtResetEvent", [_EVENT, _OPTIONAL_STREAM], "Queues a reset, after which waits need a new record."),
    Call("aclrtStreamWaitEvent", [_STREAM, _EVENT], "Makes the stream wait for the event's latest record."),
    Call(
        "aclrtStreamWaitEventWithTimeout",
        [_STREAM, _EVENT, In(INT32, "timeout", "seconds")],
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
        [_EVENT, _MILLISECONDS],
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
]

_NOTIFIES = [
    Call(
        "aclrtCreateNotify",
        [Out(NOTIFY, "notify"), In(UINT64, "flag", "flags", default="0")],
        "Creates a notify, which is one bit that works across devices.",
    ),
    Call("aclrtDestroyNotify", [_NOTIFY], "Destroys the notify."),
    Call("aclrtRecordNotify", [_NOTIFY, _OPTIONAL_STREAM], "Queues a task that sets the notify."),
    Call(
        "aclrtWaitAndResetNotify",
        [_NOTIFY, _OPTIONAL_STREAM, In(UINT32, "timeout", "seconds", default="0")],
        "Makes the stream wait for the notify and clear it. The timeout is in seconds, and 0 is no limit.",
    ),
    Call("aclrtValueWrite", [*_WORD_AND_VALUE, _OPTIONAL_STREAM], "Queues a write of a 64-bit word in GM."),
    Call(
        "aclrtValueWait",
        [*_WORD_AND_VALUE, _OPTIONAL_STREAM],
        "Makes the stream wait until a 64-bit word in GM passes a test, such as ACL_STREAM_WAIT_VALUE_EQ.",
    ),
]

_HOST_CODE = [
    Call(
        "aclrtLaunchHostFunc",
        [_STREAM, In(Kind("aclrtHostFunc"), "fn"), In(POINTER, "args")],
        "Queues a function, which runs on a thread of the runtime's while the stream waits.",
        by_hand=_ALL_SIDES,
    ),
    Call(
        "aclrtSubscribeReport",
        [_THREAD, _OPTIONAL_STREAM],
        "Chooses the thread that runs the stream's callbacks, by its pthread_t or Python's `ident`.",
    ),
    Call("aclrtUnSubscribeReport", [_THREAD, _OPTIONAL_STREAM], "Ends the thread's subscription to the stream."),
    Call(
        "aclrtLaunchCallback",
        [
            In(Kind("aclrtCallback"), "fn"),
            In(POINTER, "userData"),
            In(enumeration("aclrtCallbackBlockType"), "blockType"),
            _STREAM,
        ],
        "Queues a function for the subscribed thread. With ACL_CALLBACK_BLOCK, the stream waits for it.",
        by_hand=Side.SERVER | Side.PYTHON,
    ),
    Call(
        "aclrtProcessReport",
        [_MILLISECONDS],
        "Runs one callback on this thread, after waiting at most that many milliseconds for one.",
        by_hand=_ALL_SIDES,
    ),
]

_MEMORY = [
    Call(
        "aclrtMalloc",
        [Out(DEVICE_POINTER, "devPtr"), In(SIZE, "size"), _POLICY],
        "Allocates bytes of GM on the current device, with the profile's padding after them.",
    ),
    Call(
        "aclrtMallocAlign32",
        [Out(DEVICE_POINTER, "devPtr"), In(SIZE, "size"), _POLICY],
        "Allocates bytes of GM on the current device, without aclrtMalloc's padding.",
    ),
    Call(
        "aclrtMallocHost",
        [Out(POINTER, "hostPtr"), In(SIZE, "size")],
        "Allocates bytes of pinned memory.",
        by_hand=Side.PYTHON,
    ),
    Call("aclrtFree", [In(POINTER, "devPtr")], "Frees GM, and waits for no stream.", by_hand=Side.PYTHON),
    Call(
        "aclrtFreeHost", [In(POINTER, "hostPtr")], "Frees pinned memory, and waits for no stream.", by_hand=Side.PYTHON
    ),
    Call(
        "aclrtFreeWithDevSync",
        [In(POINTER, "devPtr")],
        "Waits for all streams of the current device, and then frees GM.",
        by_hand=Side.PYTHON,
    ),
    Call(
        "aclrtFreeHostWithDevSync",
        [In(POINTER, "hostPtr")],
        "Waits for all streams of the current device, and then frees pinned memory.",
        by_hand=Side.PYTHON,
    ),
    Call(
        "aclrtGetMemInfo",
        [In(enumeration("aclrtMemAttr"), "attr", "attribute", default="1"), Out(SIZE, "free"), Out(SIZE, "total")],
        "Gives the free and the total bytes of the current device's GM.",
    ),
    Call(
        "aclrtPointerGetAttributes",
        [In(CONST_POINTER, "ptr"), Out(Kind("aclrtPtrAttributes"), "attributes")],
        "Tells whether an address is in GM, in pinned memory or in neither, and gives its device and page size.",
        by_hand=_CALLERS,
    ),
]

_COPIES = [
    Call("aclrtMemcpy", _COPY, "Copies bytes now, and waits for no stream.", by_hand=_CALLERS),
    Call(
        "aclrtMemcpyAsync",
        [*_COPY, _STREAM],
        "Queues a copy. With host memory that is not pinned, it waits for the stream and then copies.",
        by_hand=_CALLERS,
    ),
    Call("aclrtMemcpy2d", _COPY_2D, "Copies rows of bytes between the host and GM now.", by_hand=_CALLERS),
    Call("aclrtMemcpy2dAsync", [*_COPY_2D, _STREAM], "Queues a copy of rows of bytes.", by_hand=_CALLERS),
    Call(
        "aclrtMemset",
        _SET_BYTES,
        "Sets bytes of GM or pinned memory now, and waits for no stream.",
        by_hand=Side.PYTHON,
    ),
    Call("aclrtMemsetAsync", [*_SET_BYTES, _STREAM], "Queues a task that sets bytes.", by_hand=Side.PYTHON),
    Call("aclrtMemsetD32", _SET_WORDS, "Sets 32-bit words of GM or pinned memory now.", by_hand=Side.PYTHON),
    Call(
        "aclrtMemsetD32Async",
        [*_SET_WORDS, _STREAM],
        "Queues a task that sets 32-bit words of GM. Pinned memory is set at once.",
        by_hand=Side.PYTHON,
    ),
]

_HALF_FLOATS = [
    Call(
        "aclFloatToFloat16",
        [In(FLOAT, "value")],
        "Gives the bits of the half that is nearest to a float.",
        result=_HALF,
        by_hand=_CALLERS,
    ),
    Call(
        "aclFloat16ToFloat",
        [In(_HALF, "value")],
        "Gives the value of the half that has those bits.",
        result=FLOAT,
        by_hand=_CALLERS,
    ),
]

FAMILIES = [
    Family("set_up", "Initialisation", None, _SET_UP),
    Family("errors", "Last errors", None, _ERRORS),
    Family("queries", "Queries of devices", "host.queries", _QUERIES),
    Family("devices", "Devices", "host.contexts", _DEVICES),
    Family("contexts", "Contexts", "host.contexts", _CONTEXTS),
    Family("streams", "Streams", "host.contexts", _STREAMS),
    Family("time_limits", "Time limits of launches", "host", _TIME_LIMITS),
    Family("events", "Events", "host.events", _EVENTS),
    Family("notifies", "Notifies and values", "host.notifies", _NOTIFIES),
    Family("host_code", "Host functions and callbacks", "host.callbacks", _HOST_CODE),
    Family("memory", "Allocation", "host.allocator", _MEMORY),
    Family("copies", "Copying and setting memory", "host.copies", _COPIES),
    Family("half", "Half floats", None, _HALF_FLOATS),
]
