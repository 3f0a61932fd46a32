"""Makes device code report to the profiler (workers/native/profiler).

Method: each access that may be to shared memory calls a hook, and so does each branch in the user's SIMT code. For a
thread both are meeting points (simt/reconvergence.py). This runs before optimisation, so the counts are of what the
source says.

The headers are compiled with the checker's hooks, which name the exact bytes of each instruction. Those that the
profiler has a use for, and the calls that issue or order work, go to its functions of the same name. The checker's
other hooks do nothing.

Source: our own.

Can miss: the compiler's own atomics, branches in libraries, and a `?:` that clang makes without a branch. It also
counts accesses that the vendor's optimiser would remove.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from host_runtime.findings import Detail, Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import broken_rule
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import entries
from workers.abi import TouchFlags

_DECLARATIONS = (
    "declare void @spmd_profile_touch_memory(ptr, i64, i64, i32) nounwind nomerge",
    "declare void @spmd_profile_branch(i32) nounwind nomerge",
    "declare void @spmd_profile_refresh(ptr, i1 zeroext) nounwind",
)
_OF_ENGINE = """
issue issue_simt set_flag wait_flag mark wait_mark drain_pipes lock unlock auto_sync
sync_all cross_core_set cross_core_wait ib_exchange
"""
_OF_CHECKER = "access touch register buffer ub_origins"
_REDIRECTED = {
    f"@spmd_{prefix}{name}": f"@spmd_profile_{name}"
    for prefix, names in (("", _OF_ENGINE), ("check_", _OF_CHECKER))
    for name in names.split()
}


class _Touch(NamedTuple):
    """An access, as the profiler is told of it."""

    pointer: str
    size: str
    alignment: int
    flags: int


def check_names(unit: Unit) -> Iterator[Finding]:
    """No header declares the profiler's functions, so clang does not notice a program that takes one's name."""
    taken = {*_REDIRECTED.values(), *(ir.globals_in(declaration)[0] for declaration in _DECLARATIONS)}
    for symbol in sorted(taken & unit.module.lookalikes):
        message = f"the profiler needs the name {unit.debug.name(symbol)} for itself"
        yield broken_rule(message, unit.location(symbol), Detail("help: rename it"), kind="unsupported")


def instrument(unit: Unit, module: ir.Module, functions: list[ir.Function], threads: Collection[str]) -> None:
    """`threads` are the SIMT kernels and VFs."""
    for declaration in _DECLARATIONS:
        module.declare(declaration)
    of_threads = set(module.reachable(threads))
    for function in functions:
        _add_hooks(unit, function, with_branches=function.name in of_threads and unit.is_users(function.name))


def _add_hooks(unit: Unit, function: ir.Function, with_branches: bool) -> None:
    pointers, any_line = Pointers(function), function.any_line()
    own_flags = int(TouchFlags.PASSES_CACHE) if "passes-cache" in unit.tags[function.name] else 0
    # Earlier passes make some reads volatile, which on a device still go through the cache.
    as_written = ir.definitions_in(unit.module.functions[function.name].blocks)

    def with_hooks(instruction: str) -> list[str]:
        original = as_written.get(ir.result(instruction) or "", instruction) if ir.as_load(instruction) else instruction
        hooks = []
        for pointer, size, alignment, flags in _touches(original):
            if pointer.startswith("%") and pointers.is_shared(pointer) and pointers.base(pointer) != entries.ARGUMENTS:
                operands = f"ptr {pointer}, i64 {size}, i64 {alignment}, i32 {flags | own_flags}"
                hooks.append(f"call void @spmd_profile_touch_memory({operands})")
        callee = ir.callee(instruction)
        if callee.startswith("@_Z") and "refreshes-cache" in unit.tags[callee]:
            is_entire = "true" if "entire" in unit.debug.name(callee) else "false"
            hooks.append(f"call void @spmd_profile_refresh({ir.arguments(instruction)[0]}, i1 zeroext {is_entire})")
        steps = _number_side_taken(function, instruction) if with_branches else []
        if steps:
            hooks.append(f"call void @spmd_profile_branch(i32 {ir.result(steps[-1])})")
        return [*steps, *(hook + (ir.debug_suffix(instruction) or any_line) for hook in hooks), instruction]

    function.expand(with_hooks)


def _touches(instruction: str) -> list[_Touch]:
    if access := ir.as_access(instruction):
        flags = int(TouchFlags.STORES) if access.is_store else 0
        if access.volatile:
            flags |= int(TouchFlags.PASSES_CACHE)
        return [_Touch(ir.value_of(access.address), ir.size_of(access.type), ir.alignment(instruction), flags)]
    intrinsic = ir.as_memory_intrinsic(instruction)
    if not intrinsic:
        return []
    ends = [(intrinsic.source, 0)] if intrinsic.is_copy else []
    ends.append((intrinsic.target, int(TouchFlags.STORES)))
    return [_Touch(ir.value_of(end), intrinsic.size_value, ir.alignment(end), flags) for end, flags in ends]


def _number_side_taken(function: ir.Function, instruction: str) -> list[str]:
    """For one of the user's branches, instructions of which the last gives the number of the side that it takes."""
    condition = ir.branch_condition(instruction)
    # Passes add branches of their own, and so does clang around destructors.
    if not condition or not condition.startswith("%") or condition.startswith((ir.TEMPORARY_PREFIX, "%cleanup.dest")):
        return []
    switch = ir.as_switch(instruction)
    if not switch:
        return [f"{function.temporary('side')} = zext i1 {condition} to i32"]
    sides, chosen, steps = {switch.default: 0}, "0", []
    for case, label in switch.cases:
        side, otherwise = sides.setdefault(label, len(sides)), chosen
        matches, chosen = function.temporary("case"), function.temporary("side")
        steps.append(f"{matches} = icmp eq {switch.type} {condition}, {case}")
        steps.append(f"{chosen} = select i1 {matches}, i32 {side}, i32 {otherwise}")
    return steps


def silence_checker(module: ir.Module, kept: Collection[str] = ()) -> None:
    """Defines the checker's hooks, except those that are `kept`, as functions that do nothing."""
    for name, function in list(module.functions.items()):
        if name.startswith("@spmd_check_") and module.is_hook(name) and not function.defined and name not in kept:
            type_ = function.scalar_return_type
            header = f"define internal {type_} {name}({', '.join(function.parameters)}) nounwind alwaysinline"
            returned = "void" if type_ == "void" else f"{type_} zeroinitializer"
            module.add(ir.Function(header, f"entry:\n  ret {returned}\n"))


def silence_atomics(module: ir.Module) -> None:
    """Defines the hook of a thread's atomic as the turn that it takes in other builds, which needs no address."""
    if "@spmd_profile_atomic" in module.functions:
        module.declare("declare void @spmd_atomic_turn() nounwind nomerge")
        header = "define internal void @spmd_profile_atomic(ptr %address, i64 %bytes) nounwind alwaysinline"
        module.add(ir.Function(header, "entry:\n  call void @spmd_atomic_turn()\n  ret void\n"))


def redirected_text(module: ir.Module, roots: list[str]) -> str:
    """As `Module.text`, with the calls of the engine and the checker going to the profiler."""
    silence_checker(module, kept=_REDIRECTED)
    redirected = {name: other for name, other in _REDIRECTED.items() if module.is_hook(name)}
    lines = module.text(roots).split("\n")
    return "\n".join(ir.replace_globals(line, redirected) if "@spmd_" in line else line for line in lines)
