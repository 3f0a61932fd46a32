"""The calls that set up the runtime, its devices and their contexts."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    CONTEXT,
    FLOAT,
    INT32,
    INT64,
    SIZE,
    STREAM,
    TEXT,
    TEXT_RESULT,
    UINT32,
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
    CALLERS,
    DEVICE,
    MILLISECONDS,
    OPTIONAL_STREAM,
)

_PEER = In(INT32, "peerDeviceId", "peer")
_LEVEL = In(enumeration("aclrtLastErrLevel"), "level")
_HALF = Kind("aclFloat16")
_PACKAGE = In(TEXT, "pkgName", "package")
_RESOURCE = In(enumeration("aclrtDevResLimitType"), "type", "resource")
_LIMIT, _LIMIT_RESULT = In(UINT32, "value", "cores"), Out(UINT32, "value")

_SET_UP = [
    Call("aclInit", [In(TEXT, "configPath")], "Is optional, and does not read its file.", by_hand=ALL_SIDES),
    Call("aclFinalize", [], "Allows aclInit to be called again. It frees nothing.", by_hand=Side.SERVER | Side.PYTHON),
]

_ERRORS = [
    Call(
        "aclrtGetLastError",
        [_LEVEL],
        "Gives the code of this thread's last failed call, and clears it.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtPeekAtLastError",
        [_LEVEL],
        "Gives the code of this thread's last failed call, and keeps it.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclGetRecentErrMsg",
        [],
        "Gives the message of this thread's last failed call, and clears it.",
        result=TEXT,
        by_hand=ALL_SIDES,
    ),
]

_QUERIES = [
    Call("aclrtGetDeviceCount", [Out(UINT32, "count")], "Gives the number of devices in the profile."),
    Call(
        "aclrtGetDeviceInfo",
        [In(UINT32, "deviceId", "device"), In(enumeration("aclrtDevAttr"), "attr", "attribute"), Out(INT64, "value")],
        "Gives one attribute of a device, such as ACL_DEV_ATTR_VECTOR_CORE_NUM.",
    ),
    Call(
        "aclGetDeviceCapability",
        [In(UINT32, "deviceId", "device"), In(enumeration("aclDeviceInfo"), "deviceInfo", "info"), Out(INT64, "value")],
        "Gives the number of AI cores or of vector cores. L2 is not emulated, so its size is refused.",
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
    Call(
        "aclrtQueryDeviceStatus",
        [DEVICE, Out(enumeration("aclrtDeviceStatus"), "deviceStatus")],
        "Always gives ACL_RT_DEVICE_STATUS_NORMAL.",
    ),
    Call(
        "aclrtGetErrorVerbose",
        [DEVICE, Out(Kind("aclrtErrorInfo", "int"), "errorInfo")],
        "Gives the type of the hardware's own fault, which is always ACL_RT_NO_ERROR.",
    ),
    Call(
        "aclrtGetDeviceUtilizationRate",
        [DEVICE, Out(Kind("aclrtUtilizationInfo", "int"), "utilizationInfo")],
        "Gives the percentage of the vector cores that are busy at this moment.",
    ),
    Call(
        "aclrtDeviceGetBareTgid", [Out(INT32, "pid")], "Gives the id by which other processes may let this one import."
    ),
    Call(
        "aclsysGetVersionStr",
        [_PACKAGE, Out(TEXT_RESULT, "versionStr", room="ACL_PKG_VERSION_MAX_SIZE")],
        "Gives 9.1.0 for any package: the release whose manual is followed.",
    ),
    Call("aclsysGetVersionNum", [_PACKAGE, Out(INT32, "versionNum")], "Gives that release as a number."),
    Call(
        "aclDataTypeSize",
        [In(enumeration("aclDataType"), "dataType", "data_type")],
        "Gives the bytes of one element.",
        result=SIZE,
    ),
]

_DEVICES = [
    Call("aclrtSetDevice", [DEVICE], "Makes the device's default context this thread's current one."),
    Call("aclrtGetDevice", [Out(INT32, "deviceId")], "Gives this thread's current device."),
    Call("aclrtResetDevice", [DEVICE], "Undoes one aclrtSetDevice. Undoing the last ends the default context."),
    Call("aclrtResetDeviceForce", [DEVICE], "Ends the device's default context, however often it was set."),
    Call("aclrtSynchronizeDevice", [], "Waits for all streams of the current context, and reports a task that failed."),
    Call(
        "aclrtSynchronizeDeviceWithTimeout",
        [MILLISECONDS],
        "Waits for all streams of the current context, for at most that many milliseconds. -1 is no limit.",
    ),
    Call(
        "aclrtDeviceCanAccessPeer",
        [Out(INT32, "canAccessPeer"), DEVICE, _PEER],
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
        [Out(CONTEXT, "context"), DEVICE],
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

_CORE_LIMITS = [
    Call("aclrtGetDeviceResLimit", [DEVICE, _RESOURCE, _LIMIT_RESULT], "Gives the device's limit on cores."),
    Call(
        "aclrtSetDeviceResLimit",
        [DEVICE, _RESOURCE, _LIMIT],
        "Sets the number of cores that this process plans its launches for, on that device.",
    ),
    Call("aclrtResetDeviceResLimit", [DEVICE], "Ends the device's limit."),
    Call(
        "aclrtGetStreamResLimit",
        [ANY_STREAM, _RESOURCE, _LIMIT_RESULT],
        "Gives the stream's limit on cores, or else its device's.",
    ),
    Call(
        "aclrtSetStreamResLimit",
        [ANY_STREAM, _RESOURCE, _LIMIT],
        "Sets the number of cores that launches on the stream are planned for.",
    ),
    Call("aclrtResetStreamResLimit", [OPTIONAL_STREAM], "Ends the stream's limit."),
    Call("aclrtUseStreamResInCurrentThread", [OPTIONAL_STREAM], "Makes the stream's limit this thread's."),
    Call("aclrtUnuseStreamResInCurrentThread", [OPTIONAL_STREAM], "Makes the device's limit this thread's again."),
    Call("aclrtGetResInCurrentThread", [_RESOURCE, _LIMIT_RESULT], "Gives this thread's limit on cores."),
]

_HALF_FLOATS = [
    Call(
        "aclFloatToFloat16",
        [In(FLOAT, "value")],
        "Gives the bits of the half that is nearest to a float.",
        result=_HALF,
        by_hand=CALLERS,
    ),
    Call(
        "aclFloat16ToFloat",
        [In(_HALF, "value")],
        "Gives the value of the half that has those bits.",
        result=FLOAT,
        by_hand=CALLERS,
    ),
]

FAMILIES = [
    Family("set_up", "Initialisation", None, _SET_UP),
    Family("errors", "Last errors", None, _ERRORS),
    Family("queries", "Queries of devices", "host.queries", _QUERIES),
    Family("devices", "Devices", "host.contexts", _DEVICES),
    Family("contexts", "Contexts", "host.contexts", _CONTEXTS),
    Family("core_limits", "Limits on cores", "host.core_limits", _CORE_LIMITS),
    Family("half", "Half floats", None, _HALF_FLOATS),
]
