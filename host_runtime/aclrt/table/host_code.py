"""The calls that have the runtime run the program's own functions."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    DEVICE_POINTER,
    FUNCTION,
    POINTER,
    STREAM,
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
    ALL_SIDES,
    ANY_STREAM,
    MILLISECONDS,
    OPTIONAL_STREAM,
)

_THREAD = In(UINT64, "threadId", "thread")
_CALLBACK = In(Kind("aclrtExceptionInfoCallback"), "callback")
_INFO = In(Kind("const aclrtExceptionInfo*", "ExceptionInfo"), "info")

_HOST_CODE = [
    Call(
        "aclrtLaunchHostFunc",
        [ANY_STREAM, In(Kind("aclrtHostFunc"), "fn"), In(POINTER, "args")],
        "Queues a function, which runs on a thread of the runtime's while the stream waits.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtSubscribeReport",
        [_THREAD, OPTIONAL_STREAM],
        "Chooses the thread that runs the stream's callbacks, by its pthread_t or Python's `ident`.",
    ),
    Call("aclrtUnSubscribeReport", [_THREAD, OPTIONAL_STREAM], "Ends the thread's subscription to the stream."),
    Call(
        "aclrtLaunchCallback",
        [
            In(Kind("aclrtCallback"), "fn"),
            In(POINTER, "userData"),
            In(enumeration("aclrtCallbackBlockType"), "blockType"),
            ANY_STREAM,
        ],
        "Queues a function for the subscribed thread. With ACL_CALLBACK_BLOCK, the stream waits for it.",
        by_hand=Side.SERVER | Side.PYTHON,
    ),
    Call(
        "aclrtProcessReport",
        [MILLISECONDS],
        "Runs one callback on this thread, after waiting at most that many milliseconds for one.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtSubscribeHostFunc",
        [_THREAD, In(STREAM, "stream")],
        "Chooses a thread of the program's to run the stream's host functions.",
    ),
    Call("aclrtUnSubscribeHostFunc", [_THREAD, In(STREAM, "stream")], "Ends that subscription."),
    Call(
        "aclrtProcessHostFunc",
        [MILLISECONDS],
        "Runs one host function on this thread, after waiting at most that many milliseconds for one.",
        by_hand=ALL_SIDES,
    ),
]

_EXCEPTIONS = [
    Call(
        "aclrtSetExceptionInfoCallback",
        [_CALLBACK],
        "Sets the one function that hears of each task that fails.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtExceptionInfoCallbackRegister",
        [_CALLBACK],
        "Adds a function that hears of each task that fails.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtExceptionInfoCallbackUnregister",
        [_CALLBACK],
        "Removes such a function.",
        by_hand=Side.SERVER | Side.PYTHON,
    ),
    Call("aclrtGetTaskIdFromExceptionInfo", [_INFO], "Gives the failed task's number in its stream.", result=UINT32),
    Call("aclrtGetStreamIdFromExceptionInfo", [_INFO], "Gives the number of the failed task's stream.", result=UINT32),
    Call(
        "aclrtGetThreadIdFromExceptionInfo",
        [_INFO],
        "Gives the number of the thread that queued the failed task.",
        result=UINT32,
    ),
    Call("aclrtGetDeviceIdFromExceptionInfo", [_INFO], "Gives the failed task's device.", result=UINT32),
    Call("aclrtGetErrorCodeFromExceptionInfo", [_INFO], "Gives the failed task's code.", result=UINT32),
    Call("aclrtGetFuncHandleFromExceptionInfo", [_INFO, Out(FUNCTION, "func")], "Gives the kernel that failed."),
    Call(
        "aclrtGetArgsFromExceptionInfo",
        [_INFO, Out(DEVICE_POINTER, "devArgsPtr"), Out(UINT32, "devArgsLen")],
        "Gives a copy in GM of the failed kernel's arguments, which lasts until the callback returns.",
    ),
]

FAMILIES = [
    Family("host_code", "Host functions and callbacks", "host.callbacks", _HOST_CODE),
    Family("exceptions", "Exception callbacks", "host.exceptions", _EXCEPTIONS),
]
