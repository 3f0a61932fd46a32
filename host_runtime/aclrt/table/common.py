"""What the rows of several modules share."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    INT32,
    POINTER,
    SIZE,
    STREAM_OR_DEFAULT,
    TEXT_RESULT,
    UINT32,
    UINT64,
    In,
    OnlyInC,
    Out,
    Side,
    integers,
)

CALLERS = Side.SHIM | Side.PYTHON
ALL_SIDES = Side.SHIM | Side.SERVER | Side.PYTHON

DEVICE = In(INT32, "deviceId", "device")
ANY_STREAM = In(STREAM_OR_DEFAULT, "stream")
OPTIONAL_STREAM = In(STREAM_OR_DEFAULT, "stream", default="None")
FLAGS = In(UINT32, "flag", "flags")
MILLISECONDS = In(INT32, "timeout", "milliseconds")
OPTIONAL_FLAGS = In(UINT64, "flags", default="0")
RESERVED = OnlyInC(POINTER, "reserve")
PROCESS_IDS: list[In | OnlyInC] = [In(integers("int32_t*", "num"), "pid", "process_ids"), OnlyInC(SIZE, "num")]
NAME_RESULT: list[OnlyInC | Out] = [OnlyInC(UINT32, "maxLen"), Out(TEXT_RESULT, "name", room="maxLen")]
