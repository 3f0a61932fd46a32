"""What a Runtime hands out."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, SupportsIndex

from host_runtime.findings import Location
from host_runtime.gm.memory import CallSite
from host_runtime.host import Host
from spmd_ascend.bindings.plain_values import integer


class Owner(Protocol):
    """The Runtime that a pointer or a handle came from."""

    _host: Host


@dataclass(frozen=True)
class DevicePointer:
    """An address in GM. Adding a number moves it by that many bytes, and int() gives the address."""

    address: int
    runtime: Owner = field(repr=False)

    def __add__(self, offset: SupportsIndex) -> DevicePointer:
        return DevicePointer(self.address + integer(offset, "a pointer's offset"), self.runtime)

    def __int__(self) -> int:
        return self.address

    def __repr__(self) -> str:
        gm = self.runtime._host.memory.gm_of(self.address)
        if gm is None or (allocation := gm.holding(self.address)) is None:
            return f"<DevicePointer {self.address:#x}, in no allocation>"
        place = f"byte {self.address - allocation.start} of {allocation.size} on device {gm.device}"
        return f"<DevicePointer {self.address:#x}, {place}>"


@dataclass(frozen=True, repr=False)
class Handle:
    """`noun` and `maker` are for the error that a wrong argument gets."""

    noun: ClassVar[str]
    maker: ClassVar[str]

    handle: int
    runtime: Owner = field(repr=False)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.handle:#x}>"


class Context(Handle):
    noun, maker = "context", "aclrtCreateContext"


class Stream(Handle):
    noun, maker = "stream", "aclrtCreateStream"


class Event(Handle):
    noun, maker = "event", "aclrtCreateEvent"


class Notify(Handle):
    noun, maker = "notify", "aclrtCreateNotify"


class Graph(Handle):
    noun, maker = "graph", "aclmdlRICaptureEnd or aclmdlRIBuildBegin"


class TaskGroup(Handle):
    noun, maker = "group", "aclmdlRICaptureTaskGrpEnd"


class Label(Handle):
    noun, maker = "label", "aclrtCreateLabel"


class LabelList(Handle):
    noun, maker = "list of labels", "aclrtCreateLabelList"


class PhysicalMemory(Handle):
    noun, maker = "memory", "aclrtMallocPhysical"


class Binary(Handle):
    noun, maker = "binary", "aclrtBinaryLoadFromFile"


class Function(Handle):
    noun, maker = "function", "aclrtBinaryGetFunction or aclrtGetFuncBySymbol"


class ArgumentList(Handle):
    noun, maker = "list of arguments", "aclrtKernelArgsInit"


class Parameter(Handle):
    noun, maker = "parameter", "aclrtKernelArgsAppend"


class ExceptionInfo(Handle):
    noun, maker = "info", "an exception callback"


class MemoryLocation(NamedTuple):
    """`id` is the device, and `type` is one of the ACL_MEM_LOCATION_TYPE_ constants."""

    id: int
    type: int


class PointerAttributes(NamedTuple):
    """The fields have the names that aclrtPtrAttributes has in C."""

    location: MemoryLocation
    pageSize: int


def callers_site() -> CallSite:
    """The innermost line outside this package that led to the call."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("spmd_ascend", "contextlib"):
        frame = frame.f_back
    return _site(frame.f_code.co_filename, frame.f_lineno)


@functools.lru_cache(maxsize=1024)
def _site(file: str, line: int) -> CallSite:
    return lambda: [Location(file, line)]
