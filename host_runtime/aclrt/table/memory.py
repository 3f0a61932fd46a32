"""The calls that allocate, copy and set memory."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    CONST_DEVICE_POINTER,
    CONST_POINTER,
    DEVICE_POINTER,
    INT32,
    POINTER,
    SIZE,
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
    CALLERS,
    OPTIONAL_STREAM,
    RESERVED,
)

_POLICY = In(enumeration("aclrtMemMallocPolicy"), "policy", default="0")
_DIRECTION = In(enumeration("aclrtMemcpyKind"), "kind")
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
        by_hand=CALLERS,
    ),
]

_COPIES = [
    Call("aclrtMemcpy", _COPY, "Copies bytes now, and waits for no stream.", by_hand=CALLERS),
    Call(
        "aclrtMemcpyAsync",
        [*_COPY, ANY_STREAM],
        "Queues a copy. With host memory that is not pinned, it waits for the stream and then copies.",
        by_hand=CALLERS,
    ),
    Call("aclrtMemcpy2d", _COPY_2D, "Copies rows of bytes between the host and GM now.", by_hand=CALLERS),
    Call("aclrtMemcpy2dAsync", [*_COPY_2D, ANY_STREAM], "Queues a copy of rows of bytes.", by_hand=CALLERS),
    Call(
        "aclrtMemset",
        _SET_BYTES,
        "Sets bytes of GM or pinned memory now, and waits for no stream.",
        by_hand=Side.PYTHON,
    ),
    Call("aclrtMemsetAsync", [*_SET_BYTES, ANY_STREAM], "Queues a task that sets bytes.", by_hand=Side.PYTHON),
    Call("aclrtMemsetD32", _SET_WORDS, "Sets 32-bit words of GM or pinned memory now.", by_hand=Side.PYTHON),
    Call(
        "aclrtMemsetD32Async",
        [*_SET_WORDS, ANY_STREAM],
        "Queues a task that sets 32-bit words of GM. Pinned memory is set at once.",
        by_hand=Side.PYTHON,
    ),
]

_REDUCTIONS = [
    Call(
        "aclrtReduceAsync",
        [
            In(DEVICE_POINTER, "dst"),
            In(CONST_DEVICE_POINTER, "src"),
            In(UINT64, "count"),
            In(enumeration("aclrtReduceKind"), "kind"),
            In(enumeration("aclDataType"), "type", "data_type"),
            OPTIONAL_STREAM,
            RESERVED,
        ],
        "Queues a task that combines that many bytes of elements into those of `dst`.",
    ),
]

FAMILIES = [
    Family("memory", "Allocation", "host.allocator", _MEMORY),
    Family("copies", "Copying and setting memory", "host.copies", _COPIES),
    Family("reductions", "Reductions", "host.reductions", _REDUCTIONS),
]
