"""The rules on how kernels and vector functions are declared.

Method: checks each one's qualifiers, and its signature in the debug information. What needs a unit that is not
emulated, or that the chosen chip lacks, is refused by name.

Source: the vendor's manual.

Can miss: templates that are never instantiated and inline functions that are never used, as clang emits neither.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.device import DEFAULT_LAUNCH_BOUND, MAX_THREADS, Device
from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.compiler.errors import broken_rule
from spmd_ascend.compiler.ir.debug_info import REFERENCES
from spmd_ascend.compiler.ir.qualifiers import VFS, Tags
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace, spaces_of

_MAX_REGISTERS = 128
_REGISTER_FILE = 16 * MAX_THREADS


def thread_bound(tags: Tags) -> tuple[int, str]:
    """The most threads that a function may be started with, and what says so."""
    if "__launch_bounds__" in tags:
        return tags["__launch_bounds__"][0], f"its __launch_bounds__({tags['__launch_bounds__'][0]})"
    if "__maxnreg__" in tags:
        asked = tags["__maxnreg__"][0]
        return _REGISTER_FILE // max(16, 1 << (asked - 1).bit_length()), f"its __maxnreg__({asked})"
    return DEFAULT_LAUNCH_BOUND, "the default of __launch_bounds__"


def check(unit: Unit, device: Device) -> Iterator[Finding]:
    for symbol in unit.defined_with({"__global__", *VFS}):
        name, location = unit.debug.name(symbol), unit.location(symbol)
        for problem in _not_available(unit, symbol, device):
            yield broken_rule(f"{name} {problem}", location, kind="unsupported")
        for problem in (*_check_signature(unit, symbol), *_check_bounds(unit.tags[symbol])):
            yield broken_rule(f"{name} {problem}", location)
    for symbol, tags in unit.tags.items():
        if "__aicpu__" in tags:
            message = f"{unit.debug.name(symbol)} is __aicpu__, and the AI CPU is not emulated"
            yield broken_rule(message, unit.location(symbol), kind="unsupported")


def advise(unit: Unit, kernel: str, reached: dict[str, Location]) -> Iterator[Finding]:
    """The manual asks for __mix__ on a kernel that synchronises cores. Its own examples omit it, so this warns."""
    if "__mix__" in unit.tags[kernel] or "__vector__" not in unit.tags[kernel]:
        return
    for symbol, location in reached.items():
        if "needs-mix" in unit.tags[symbol]:
            message = f"{unit.debug.name(kernel)} synchronises cores, for which the manual asks for __mix__(0, 1)"
            yield Finding("compile", f"{message} in place of __vector__", [Detail("", [location])], "warning")
            return


def _not_available(unit: Unit, symbol: str, device: Device) -> Iterator[str]:
    tags = unit.tags[symbol]
    if "__cube__" in tags:
        yield "is a __cube__ kernel, and only vector cores are emulated"
    if tags.get("__mix__", (0, 1)) != (0, 1):
        yield f"is __mix__{tags['__mix__']}, which needs a cube core, and only vector cores are emulated"
    is_simt_kernel = "__global__" in tags and spaces_of(unit, symbol, device) == [ExecutionSpace.THREAD]
    if (is_simt_kernel or "__simt_vf__" in tags) and not device.simt:
        yield f"is SIMT code, and {device.name} has no SIMT"
    if "__simd_vf__" in tags and device.arch != 3510:
        yield f"is a __simd_vf__ function, and {device.name} has no vector registers"


def _check_signature(unit: Unit, symbol: str) -> Iterator[str]:
    tags = unit.tags[symbol]
    kind = next(tag for tag in ("__global__", *VFS) if tag in tags)
    returned, *parameters = unit.debug.signature(symbol)
    if unit.debug.plain(returned):
        yield f"returns {unit.debug.describe(returned).name}, and a {kind} function must return void"
    if kind == "__global__" and unit.debug.node(unit.debug.of(symbol).get("scope"))["kind"] == "!DICompositeType":
        yield "is a member function, which a __global__ function cannot be"
    if kind == "__global__" and ("__host__" in tags or VFS & set(tags)):
        yield f"is __global__, so it cannot also be {next(tag for tag in ('__host__', *VFS) if tag in tags)}"
    for number, parameter in enumerate(map(unit.debug.plain, parameters), 1):
        if not parameter:
            yield f"takes a variable number of arguments, which a {kind} function cannot"
        elif parameter.get("tag") in REFERENCES:
            yield f"takes parameter {number} by reference, and the arguments of a {kind} function are copied"
        elif "PassByReference" in parameter.get("flags", ""):
            yield f"takes parameter {number} of a type with its own copy constructor or destructor, not plain data"


def _check_bounds(tags: Tags) -> Iterator[str]:
    for tag, most in (("__launch_bounds__", MAX_THREADS), ("__maxnreg__", _MAX_REGISTERS)):
        if tag in tags and not 1 <= tags[tag][0] <= most:
            yield f"has {tag}({tags[tag][0]}), and the value must be 1 to {most}"
    if tags.get("__schedmode__", (0,))[0] not in (0, 1):
        yield f"has __schedmode__({tags['__schedmode__'][0]}), and the mode must be 0 or 1"
    if "__launch_bounds__" in tags and "__maxnreg__" in tags:
        yield "has both __launch_bounds__ and __maxnreg__, and may have only one"
