"""Makes device code report to the profiler (workers/native/profiler).

Each access that may be to shared memory calls a hook, and so does each branch in the user's SIMT code. For a thread
both are meeting points (places.py). This runs before optimisation, so the counts are of what the source says.

The headers are compiled with the checker's hooks, which name the exact bytes of each instruction. Those that the
profiler has a use for, and the calls that issue or order work, go to its functions of the same name. The checker's
other hooks do nothing.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers
from spmd_ascend.compiler.ir.unit import Unit

_STORES, _PASSES_CACHE = 1, 2

_DECLARATIONS = (
    "declare void @spmd_profile_touch_memory(ptr, i64, i64, i32) nounwind nomerge",
    "declare void @spmd_profile_branch(i32) nounwind nomerge",
    "declare void @spmd_profile_refresh(ptr, i1 zeroext) nounwind",
)
_OF_ENGINE = """
issue issue_simt set_flag wait_flag mark wait_mark drain_pipes lock unlock auto_sync
sync_all cross_core_set cross_core_wait ib_exchange atomic_turn
"""
_OF_CHECKER = "access touch register buffer ub_origins"
_REDIRECTED = {
    f"@spmd_{prefix}{name}": f"@spmd_profile_{name}"
    for prefix, names in (("", _OF_ENGINE), ("check_", _OF_CHECKER))
    for name in names.split()
}


def instrument(unit: Unit, module: ir.Module, functions: list[ir.Function], threads: Collection[str]) -> None:
    """`threads` are the SIMT kernels and VFs."""
    for declaration in _DECLARATIONS:
        module.declare(declaration)
    of_threads = set(module.reachable(threads))
    for function in functions:
        _add_hooks(unit, function, with_branches=function.name in of_threads and unit.is_users(function.name))


def _add_hooks(unit: Unit, function: ir.Function, with_branches: bool) -> None:
    known, any_line = pointers.Pointers(function), function.any_line()
    own_flags = _PASSES_CACHE * ("passes-cache" in unit.tags[function.name])
    # Earlier passes make some reads volatile, which on a device still go through the cache.
    as_written = pointers.Pointers(unit.module.functions[function.name]).definitions

    def with_hooks(instruction: str) -> list[str]:
        line, callee = ir.debug_suffix(instruction) or any_line, ir.callee(instruction) or ""
        loaded = (ir.result(instruction) or "") if ir.access(instruction) else ""
        hooks = [
            f"call void @spmd_profile_touch_memory(ptr {at}, i64 {size}, i64 {align}, i32 {flags | own_flags}){line}"
            for at, size, align, flags in _accesses(as_written.get(loaded, instruction))
            if at.startswith("%") and known.is_shared(at) and known.base(at) != "%spmd.arguments"
        ]
        if callee.startswith("@_Z") and "refreshes-cache" in unit.tags[callee]:
            address, entire = ir.arguments(instruction)[0], str("entire" in unit.debug.name(callee)).lower()
            hooks.append(f"call void @spmd_profile_refresh({address}, i1 zeroext {entire}){line}")
        if with_branches and (choice := _side_taken(function, instruction)):
            hooks += [*choice, f"call void @spmd_profile_branch(i32 {ir.result(choice[-1])}){line}"]
        return [*hooks, instruction]

    function.expand(with_hooks)


def _alignment(text: str) -> str:
    return next(iter(re.findall(r"align (\d+)", text)), "1")


def _accesses(instruction: str) -> list[tuple[str, str, str, int]]:
    """The address, size, alignment and flags of each."""
    if access := ir.access(instruction):
        flags = _STORES * access.is_store | _PASSES_CACHE * access.volatile
        return [(ir.value_of(access.address), ir.size_of(access.type), _alignment(instruction), flags)]
    if not pointers.is_copy(instruction) and not pointers.is_fill(instruction):
        return []
    target, source, size, *_ = ir.arguments(instruction)
    ends = [(source, 0)] * pointers.is_copy(instruction) + [(target, _STORES)]
    size = size.removeprefix("i64 ").removeprefix("noundef ")
    return [(ir.value_of(operand), size, _alignment(operand), flags) for operand, flags in ends]


def _side_taken(function: ir.Function, instruction: str) -> list[str]:
    """Instructions of which the last numbers the side. A branch that a pass has added is not the user's."""
    if branch := re.match(rf"br i1 (%(?!spmd\.){ir.NAME}),", instruction):
        return [f"{function.temporary('side')} = zext i1 {branch[1]} to i32"]
    switch = re.match(rf"switch (i\d+) (%(?!cleanup\.dest){ir.NAME}), label (%{ir.NAME}) ", instruction)
    if not switch:
        return []
    type_, value, default = switch.groups()
    sides, chosen, steps = {default: 0}, "0", []
    for case, label in re.findall(rf"{type_} (\S+), label (%{ir.NAME})", instruction[switch.end() :]):
        matches, before, chosen = function.temporary("case"), chosen, function.temporary("side")
        steps.append(f"{matches} = icmp eq {type_} {value}, {case}")
        steps.append(f"{chosen} = select i1 {matches}, i32 {sides.setdefault(label, len(sides))}, i32 {before}")
    return steps


def silence_checker(module: ir.Module, kept: Collection[str] = ()) -> None:
    for name, function in list(module.functions.items()):
        if name.startswith("@spmd_check_") and module.is_hook(name) and not function.defined and name not in kept:
            type_ = function.header.partition(name)[0].split()[-1]
            header = f"define internal {type_} {name}({', '.join(function.parameters)}) nounwind alwaysinline"
            module.add(ir.Function(header, f"entry:\n  ret {type_}{' zeroinitializer' * (type_ != 'void')}\n"))


def text(module: ir.Module, roots: list[str]) -> str:
    """As `Module.text`, with the calls redirected."""
    silence_checker(module, kept=_REDIRECTED)
    redirected = {name: other for name, other in _REDIRECTED.items() if module.is_hook(name)}
    return re.sub(r"@spmd_\w+", lambda match: redirected.get(match[0], match[0]), module.text(roots))
