"""The types that the table of aclrt calls (table/) is written in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto


@dataclass(frozen=True)
class Kind:
    """A kind of value, as each language spells its type. `python` is empty if only hand-written code can convert it.

    `sent` is the C++ expression for what the host runtime takes, and `checked` is the Python one. In both, `{name}` is
    the parameter. Python checks integers, device pointers and handles with no such expression.
    """

    c: str
    python: str = ""
    sent: str = "{name}"
    checked: str = ""


INT32 = Kind("int32_t", "int")
UINT32 = Kind("uint32_t", "int")
INT64 = Kind("int64_t", "int")
UINT64 = Kind("uint64_t", "int")
SIZE = Kind("size_t", "int")
FLOAT = Kind("float", "float")
TEXT = Kind("const char*", "str", "text({name})", 'values.text({name}, "{name}")')
TEXT_RESULT = Kind("char", "str")
DEVICE_POINTER = Kind("void*", "DevicePointer")
CONST_DEVICE_POINTER = Kind("const void*", "DevicePointer")
CONTEXT = Kind("aclrtContext", "Context")
STREAM = Kind("aclrtStream", "Stream")
STREAM_OR_DEFAULT = Kind("aclrtStream", "Stream | None")
EVENT = Kind("aclrtEvent", "Event")
NOTIFY = Kind("aclrtNotify", "Notify")
FUNCTION = Kind("aclrtFuncHandle", "Function")

ERROR_CODE = Kind("aclError")
POINTER = Kind("void*")
CONST_POINTER = Kind("const void*")


def enumeration(name: str) -> Kind:
    """One of those in acl/acl_types.h."""
    return Kind(name, "int")


def integers(c: str, count: str) -> Kind:
    """An array in C, whose length is the parameter `count`."""
    return Kind(c, "Sequence[int]", f"list({{name}}, {count})", 'values.integers({name}, "{name}")')


@dataclass(frozen=True)
class In:
    """A parameter that the caller gives.

    `name` is C's, and also Python's unless `python_name` is given. `default` is Python's default, as source text.
    """

    kind: Kind
    name: str
    python_name: str = ""
    default: str = ""


@dataclass(frozen=True)
class Out:
    """A result. C takes a pointer to store it through, and Python returns it.

    For a text, `room` is the C expression for the size of the buffer.
    """

    kind: Kind
    name: str
    room: str = ""


@dataclass(frozen=True)
class OnlyInC:
    """A parameter that the host runtime is not given: the length of an array, or one that the vendor reserves."""

    kind: Kind
    name: str


class Side(Flag):
    """The places where a call may need hand-written code."""

    SHIM = auto()
    """Its C function, in host_runtime/native/shim/."""
    SERVER = auto()
    """A method of the shim's server, which then answers C++ programs in place of the family's owner."""
    PYTHON = auto()
    """Its method of Runtime, in spmd_ascend/bindings/."""


NO_SIDE = Side(0)


@dataclass(frozen=True)
class Call:
    """`parameters` are in C's order. `doc` is one line, and must hold for both languages."""

    name: str
    parameters: Sequence[In | Out | OnlyInC]
    doc: str
    result: Kind = ERROR_CODE
    by_hand: Side = NO_SIDE

    @property
    def inputs(self) -> list[In]:
        return [parameter for parameter in self.parameters if isinstance(parameter, In)]

    @property
    def outputs(self) -> list[Out]:
        return [parameter for parameter in self.parameters if isinstance(parameter, Out)]


@dataclass(frozen=True)
class Family:
    """`owner` is the object whose methods implement the calls, as Python reaches it from a `Host` named `host`.

    A family with no owner is hand-written on every side that it needs.
    """

    key: str
    title: str
    owner: str | None
    calls: Sequence[Call]
