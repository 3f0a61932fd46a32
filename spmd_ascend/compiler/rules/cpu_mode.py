"""Where a function runs in the vendor's CPU mode, in which all code is plain C++ and qualifiers mean nothing.

Method: it follows calls. A function needs a core if it leads to the engine, and launches if it leads to a kernel.

Source: the manual on debugging on the CPU, and the unit tests of operator libraries.

Can miss: the target of a function pointer, which is taken to launch.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from host_runtime.findings import Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit


def needs_a_core(unit: Unit, function: str) -> bool:
    reached = unit.original.reachable([function])
    return any(unit.original.is_hook(symbol) or unit.is_vf(symbol) for symbol in reached)


def may_launch(unit: Unit, function: str) -> bool:
    reached = unit.original.reachable([function])
    if any("__global__" in unit.tags[symbol] for symbol in reached):
        return True
    callers = unit.original.definitions(itertools.filterfalse(unit.is_emulators, reached))
    is_open = any(ir.is_indirect_call(call) for caller in callers for call in caller.instructions())
    return is_open or not unit.original.functions[function].defined


def mark_device_functions(unit: Unit) -> None:
    """Gives __aicore__ to each function with no qualifier that a kernel reaches, and that the host cannot run."""
    for function in unit.module.definitions(filter(unit.is_users, unit.device_code)):
        tags = unit.tags[function.name]
        if tags.keys().isdisjoint({*DEVICE_SPACES, "__global__"}) and needs_a_core(unit, function.name):
            tags["__aicore__"] = ()


def calls_with_launches(function: ir.Function) -> Iterator[tuple[str, bool]]:
    """Each call, and whether it is launched. A launch calls spmd_launched right after its kernel."""
    calls = [call for call in function.instructions() if ir.callee(call) and not ir.callee(call).startswith("@llvm.")]
    for call, following in itertools.pairwise([*calls, ""]):
        if not ir.is_indirect_call(call):
            yield call, ir.callee(following) == "@spmd_launched"


def runs_without_a_kernel(unit: Unit) -> set[Location]:
    """The lines that launch a function which leads to no kernel, and so is to run on the cores itself."""
    module = unit.original
    return {
        unit.debug.line_of(call)
        for function in module.definitions(filter(unit.is_users, module.functions))
        if "@spmd_launched" in module.references(function.name)
        for call, is_launched in calls_with_launches(function)
        if is_launched and not may_launch(unit, ir.callee(call))
    }
