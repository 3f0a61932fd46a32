"""Marks where a seed may switch to other work (workers/native/engine/schedule.h), and poisons local variables.

Method: there is a switch point before each access that may be to shared memory, so another party can come between a
read and the write that follows it. There is one after each signal, which is an atomic or a volatile store, and after
each call that leads to one: that is where most hand-overs go wrong. There is one in each loop too, so that no kernel
keeps its worker for ever. Each has a site, which is a number from its function's name and its place there. So it is the
same in every variant of a program.

A thread's plain stores also note what they replace, so that they can be late (workers/native/engine/late_stores.h).

Source: our own.

Leaves alone: the inside of a copy and of most API calls. Arrays of variable length are not poisoned.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, type_sizes
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.simt.reconvergence import SWITCH
from workers.abi import SIGNAL_SITES, SWITCH_SITES

_ASKS_ENGINE = "@spmd_lane_must_pause"
_SIGNAL_SITES, _OTHER_SITES = range(SIGNAL_SITES), range(SIGNAL_SITES, SWITCH_SITES)


def instrument(unit: Unit, module: ir.Module, functions: list[ir.Function], is_scalar: bool) -> None:
    """For the scalar unit, each call of the API counts as an access. For a thread, only atomics and fences do."""
    module.declare(f"declare void {SWITCH}(i32) nounwind nomerge")
    if not is_scalar and _ASKS_ENGINE in module.functions:
        # C++ cannot say this. It lets the optimiser keep threadIdx and its kin in registers through a loop over lanes.
        module.functions[_ASKS_ENGINE].header += " memory(argmem: readwrite, inaccessiblemem: readwrite)"
    reached = module.reachable([function.name for function in functions])

    def tagged(tag: str) -> list[str]:
        return [symbol for symbol in reached if tag in unit.tags[symbol]]

    ordering = module.leading_to(tagged("atomic") + tagged("orders-blocks"), reached)
    accessing = set(filter(unit.is_emulators, reached) if is_scalar else filter(unit.is_left_alone, ordering))
    own_signals = [function.name for function in functions if any(map(_is_signal, function.instructions()))]
    signalling = module.leading_to(tagged("atomic") + own_signals, reached)
    for function in functions:
        _add_points(function, accessing, signalling)


def _is_signal(instruction: str) -> bool:
    store, atomic = ir.as_store(instruction), ir.as_atomic(instruction)
    return bool((store and store.volatile) or (atomic and atomic.writes))


def _add_points(function: ir.Function, accessing: set[str], signalling: set[str]) -> None:
    """The sets are of the functions whose calls count as accesses, and as signals."""
    pointers, numbers = Pointers(function), itertools.count(zlib.crc32(ascii(function.name).encode()))

    def point(instruction: str, sites: range) -> str:
        return f"call void {SWITCH}(i32 {sites[next(numbers) % len(sites)]}){function.line_of(instruction)}"

    def is_access(instruction: str) -> bool:
        if (callee := ir.callee(instruction)).startswith("@_Z"):
            return callee in accessing
        if (source := ir.read_address(instruction)) and pointers.base(source) == entries.ARGUMENTS:
            return False
        return pointers.accesses_shared(instruction) or ir.as_atomic(instruction) is not None

    def with_points(instruction: str) -> Iterator[str]:
        if is_access(instruction):
            yield point(instruction, _OTHER_SITES)
        yield instruction
        if ir.callee(instruction) in signalling or _is_signal(instruction):
            yield point(instruction, _SIGNAL_SITES)

    function.expand(with_points)
    for loop in loops.find(function):
        loop.header.instructions.insert(-1, point(loop.header.terminator, _OTHER_SITES))


def make_stores_late(functions: list[ir.Function]) -> None:
    """For SIMT code that has its points. The compiler's own fences and atomics may release, so they publish."""
    for function in functions:
        _make_stores_late(function)


def _make_stores_late(function: ir.Function) -> None:
    pointers = Pointers(function)
    site = None  # of the point whose access is yet to come

    def with_hook(instruction: str) -> list[str]:
        nonlocal site
        if ir.callee(instruction) == SWITCH:
            site = ir.arguments(instruction)[0]
        elif ir.opcode(instruction) == "fence" or ir.as_atomic(instruction):
            return [f"call void @spmd_publish_stores(){function.line_of(instruction)}", instruction]
        elif site and pointers.writes_shared(instruction) and (written := _plainly_written(instruction)):
            return [f"call void @spmd_before_late_store({written}, {site}){function.line_of(instruction)}", instruction]
        return [instruction]

    function.expand(with_hook)


def _plainly_written(instruction: str) -> str | None:
    """The address and the size, as arguments. None for a volatile store."""
    if store := ir.as_store(instruction):
        return None if store.volatile else f"{store.address}, i64 {type_sizes.stored_bytes(store.type)}"
    intrinsic = ir.as_memory_intrinsic(instruction)
    assert intrinsic
    return f"ptr {ir.value_of(intrinsic.target)}, {intrinsic.size}"


def poison_locals(module: ir.Module, functions: list[ir.Function]) -> None:
    """Otherwise they would hold what was on the stack, which has addresses that differ from run to run."""

    def fill(instruction: str) -> list[str]:
        alloca, name = ir.as_alloca(instruction), ir.result(instruction) or ""
        if not alloca or alloca.has_count or name.startswith(ir.TEMPORARY_PREFIX):
            return [instruction]
        return [instruction, ir.memset(name, 0xFF, ir.size_of(alloca.type))]

    for function in functions:
        module.declare(ir.MEMSET_DECLARATION)
        function.expand(fill)
