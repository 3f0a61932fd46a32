"""Launches through aclrtlaunch_<kernel>.h, which knows a kernel's name and not its parameters."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from host_runtime.errors import CallError, Code, refusal
from host_runtime.findings import count
from host_runtime.program import Field, Kernel


class NamedArgument(NamedTuple):
    """An argument in each form that its parameter may need, as acl/launch_by_name.h describes it.

    `word` is its value as an integer, and `real` is the bits of its value as a double. `object` is the bytes of the
    struct that it is, or that it points to on the host.
    """

    word: int
    real: int
    object: bytes


def _refused(name: str, why: str) -> CallError:
    return refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the launch of {name} is refused: {why}", kind="launch")


def is_named(kernel: Kernel, name: str) -> bool:
    return kernel.name.rpartition("::")[2] == name


def find(name: str, kernels: Iterable[Kernel]) -> Kernel:
    found = {kernel.location: kernel for kernel in kernels if is_named(kernel, name)}
    if len(found) != 1:
        raise _refused(name, f"ACLRT_LAUNCH_KERNEL needs one kernel of that name, and there are {len(found)}")
    return found.popitem()[1]


def _converted(kernel: Kernel, parameter: Field, given: NamedArgument) -> bytes:
    type_ = parameter.type
    if type_.kind in ("struct", "opaque"):
        if len(given.object) != type_.size:
            raise _refused(kernel.name, f"{parameter.name} needs the host's {type_.name}, or a pointer of that type")
        return given.object
    if type_.kind == "float" and type_.size > 2:
        (real,) = struct.unpack("d", given.real.to_bytes(8, "little"))
        return bytes(ctypes.c_float(real) if type_.size == 4 else ctypes.c_double(real))
    if type_.kind in ("float", "bfloat"):
        raise _refused(kernel.name, f"ACLRT_LAUNCH_KERNEL is not emulated for {parameter.name}, a {type_.name}")
    return (bool(given.word) if type_.kind == "bool" else given.word).to_bytes(16, "little")[: type_.size]


def pack(kernel: Kernel, arguments: Sequence[NamedArgument]) -> bytes:
    if len(arguments) != len(kernel.parameters):
        raise _refused(kernel.name, f"it takes {count(len(kernel.parameters), 'argument')}, not {len(arguments)}")
    packed = bytearray(kernel.argument_bytes)
    for parameter, given in zip(kernel.parameters, arguments, strict=True):
        packed[parameter.offset : parameter.offset + parameter.type.size] = _converted(kernel, parameter, given)
    return bytes(packed)
