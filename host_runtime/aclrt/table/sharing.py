"""The calls that give memory a second address, and that share things with other processes."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    DEVICE_POINTER,
    EVENT,
    NOTIFY,
    POINTER,
    SIZE,
    TEXT,
    TEXT_RESULT,
    UINT64,
    Call,
    Family,
    In,
    Kind,
    OnlyInC,
    Out,
    Side,
    enumeration,
)
from host_runtime.aclrt.table.common import (
    ALL_SIDES,
    DEVICE,
    FLAGS,
    OPTIONAL_FLAGS,
    PROCESS_IDS,
)


def _properties(c: str) -> Kind:
    """Python names only the device."""
    return Kind(c, "int", "fields({name})", "values.physical_properties({name})")


_PHYSICAL = Kind("aclrtDrvMemHandle", "PhysicalMemory")
_ACCESS = Kind("aclrtMemAccessDesc*", "Mapping[int, int]", "fields({name}, count)", "values.access({name})")
_EVENT_KEY = Kind("aclrtIpcEventHandle", "int", "fields({name})")

_HANDLE = In(_PHYSICAL, "handle", "memory")
_ADDRESS = In(DEVICE_POINTER, "virPtr", "pointer")
_SHAREABLE = In(UINT64, "shareableHandle", "shareable")
_HOST_BYTES = [In(POINTER, "ptr"), In(UINT64, "size")]
_KEY = In(TEXT, "key")
_NEW_KEY: list[In | Out] = [Out(TEXT_RESULT, "key", room="len"), In(SIZE, "len", "length", default="65")]

_VIRTUAL = [
    Call(
        "aclrtMemGetAllocationGranularity",
        [
            In(_properties("aclrtPhysicalMemProp*"), "prop", "device"),
            In(enumeration("aclrtMemGranularityOptions"), "option", default="0"),
            Out(SIZE, "granularity"),
        ],
        "Gives the size that physical memory comes in multiples of.",
    ),
    Call(
        "aclrtMallocPhysical",
        [
            Out(_PHYSICAL, "handle"),
            In(SIZE, "size"),
            In(_properties("const aclrtPhysicalMemProp*"), "prop", "device"),
            OPTIONAL_FLAGS,
        ],
        "Allocates GM that has no address yet.",
    ),
    Call("aclrtFreePhysical", [_HANDLE], "Frees it, once nothing maps it."),
    Call(
        "aclrtReserveMemAddress",
        [
            Out(DEVICE_POINTER, "virPtr"),
            In(SIZE, "size"),
            In(SIZE, "alignment", default="0"),
            In(Kind("void*", "int"), "expectPtr", "expected", default="0"),
            OPTIONAL_FLAGS,
        ],
        "Reserves addresses that have no memory yet.",
    ),
    Call("aclrtReleaseMemAddress", [_ADDRESS], "Releases reserved addresses."),
    Call(
        "aclrtMapMem",
        [_ADDRESS, In(SIZE, "size"), In(SIZE, "offset"), _HANDLE, OPTIONAL_FLAGS],
        "Puts physical memory at reserved addresses.",
    ),
    Call("aclrtUnmapMem", [_ADDRESS], "Ends a mapping, and waits for no stream."),
    Call(
        "aclrtMemSetAccess",
        [_ADDRESS, In(SIZE, "size"), In(_ACCESS, "desc", "flags_by_device"), OnlyInC(SIZE, "count")],
        "Sets what each device may do with a mapping.",
    ),
    Call(
        "aclrtMemExportToShareableHandle",
        [
            _HANDLE,
            In(enumeration("aclrtMemHandleType"), "handleType", "handle_type", default="0"),
            OPTIONAL_FLAGS,
            Out(UINT64, "shareableHandle"),
        ],
        "Gives a number by which other processes import physical memory.",
    ),
    Call("aclrtMemSetPidToShareableHandle", [_SHAREABLE, *PROCESS_IDS], "Names the processes that may import it."),
    Call(
        "aclrtMemImportFromShareableHandle",
        [_SHAREABLE, DEVICE, Out(_PHYSICAL, "handle")],
        "Gives a handle to another process's physical memory.",
    ),
]

_REGISTERED = [
    Call(
        "aclrtHostRegister",
        [*_HOST_BYTES, In(enumeration("aclrtHostRegisterType"), "type"), Out(DEVICE_POINTER, "devPtr")],
        "Pins the host's memory, and gives the pointer by which kernels reach it.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtHostRegisterV2",
        [*_HOST_BYTES, FLAGS],
        "Pins the host's memory. With ACL_HOST_REG_MAPPED, kernels can also reach it.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtHostGetDevicePointer",
        [In(POINTER, "pHost"), Out(DEVICE_POINTER, "pDevice"), FLAGS],
        "Gives the pointer by which kernels reach registered memory.",
        by_hand=Side.PYTHON,
    ),
    Call(
        "aclrtHostUnregister", [In(POINTER, "ptr")], "Ends a registration, and waits for no stream.", by_hand=ALL_SIDES
    ),
]

_SHARING = [
    Call(
        "aclrtIpcMemGetExportKey",
        [In(DEVICE_POINTER, "devPtr", "pointer"), In(SIZE, "size"), *_NEW_KEY, OPTIONAL_FLAGS],
        "Gives a key by which other processes import GM.",
    ),
    Call("aclrtIpcMemSetImportPid", [_KEY, *PROCESS_IDS], "Names the processes that may import it."),
    Call(
        "aclrtIpcMemImportByKey",
        [Out(DEVICE_POINTER, "devPtr"), _KEY, OPTIONAL_FLAGS],
        "Gives a pointer to another process's GM.",
    ),
    Call("aclrtIpcMemClose", [_KEY], "Ends an import or an export, and waits for no stream."),
    Call(
        "aclrtIpcGetEventHandle",
        [In(EVENT, "event"), Out(_EVENT_KEY, "handle")],
        "Gives what other processes open an event with. The event must have ACL_EVENT_IPC.",
    ),
    Call("aclrtIpcOpenEventHandle", [In(_EVENT_KEY, "handle"), Out(EVENT, "event")], "Gives another process's event."),
    Call(
        "aclrtNotifyGetExportKey",
        [In(NOTIFY, "notify"), *_NEW_KEY, OPTIONAL_FLAGS],
        "Gives a key by which other processes import a notify.",
    ),
    Call("aclrtNotifySetImportPid", [In(NOTIFY, "notify"), *PROCESS_IDS], "Names the processes that may import it."),
    Call("aclrtNotifyImportByKey", [Out(NOTIFY, "notify"), _KEY, OPTIONAL_FLAGS], "Gives another process's notify."),
]

FAMILIES = [
    Family("virtual_memory", "Virtual memory", "host.virtual_memory", _VIRTUAL),
    Family("host_memory", "Registered host memory", "host.host_memory", _REGISTERED),
    Family("sharing", "Sharing between processes", "host.sharing", _SHARING),
]
