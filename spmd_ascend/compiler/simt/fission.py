"""Loop fission: compiles threads that wait for each other into plain loops, with no fibers.

Method: the code is inlined (flattening.py) and cut at its synchronisation points (sync_points.py). Each region from one
point to the next becomes a loop over threads (region_loops.py). What a thread keeps across a point is in an array for
each variable, unless it can be computed again or is the same for all (thread_variables.py).

- If all threads are proved to reach each point together, a region runs for the whole block, and can be vectorised.
- Otherwise each thread's state is the point that it is at, and each warp runs the lanes at its earliest one
  (workers/native/include/spmd/simt/regions.h). Those are the lanes that fibers would run, in the same order.
  Whole warps take the steps of a grid-stride loop at once, which can be vectorised too (whole_warps.py).

A seed always takes the second way. At each of its switch points, a lane can leave its region and come back later
(workers/native/include/spmd/simt/seeded_regions.h).

`profile` takes the second way too, with a point at each access and branch (counted_loops.py).

Source: the first way is the loop fission of MCUDA (Stratton, Stone and Hwu, 2008). The second is our own.

Leaves to fibers: threads that poll, use tiles of several warps, call through a pointer or reach a point by recursion,
and code that is too large.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, type_sizes
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.simt import counted_loops, debugged_loops, sync_points
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.reconvergence import COUNTED, SWITCH
from spmd_ascend.compiler.simt.region_loops import OWN_ARGUMENTS, RegionLoops, Way
from spmd_ascend.compiler.simt.sync_points import SyncPoints
from spmd_ascend.compiler.simt.thread_variables import ThreadVariables
from spmd_ascend.compiler.simt.whole_warps import StepLoops, StepPoints
from workers.abi import StopKind

_NEEDS_FIBERS = {"@spmd_poll", "@spmd_tile_barrier", "@llvm.frameaddress.p0"}
_ATOMIC_TURN = "@spmd_atomic_turn"


def add_entry(module: ir.Module, name: str, body: str, argument_bytes: int | str, meet: bool, request: Request) -> bool:
    """Adds a function that runs `body` for a block's threads, and returns whether it has.

    Threads that never `meet` gain by it only if they have a grid-stride loop, or a seed.
    """
    reached = module.reachable([body])
    functions = module.definitions(reached)
    # The checker needs fibers to order a group of lanes, and a seed must mean the same with and without it.
    refused = _NEEDS_FIBERS | {"@spmd_lanes_barrier"} if request.checked or request.seeded else _NEEDS_FIBERS
    if not refused.isdisjoint(reached) or any(map(_calls_indirectly, functions)):
        return False
    not_internal = (function for function in functions if not module.is_internal(function.name))
    striding = module.leading_to((function.name for function in not_internal if _may_stride(function)), reached)
    needs_regions = meet or request.seeded
    if not needs_regions and not striding:
        return False
    entry, line = entries.start_function(module, name)
    try:
        flat = _flatten(module, line, body, meet, striding)
        if request.profiled:
            entry.blocks[:] = counted_loops.write(module, flat, line, f"{name}.kinds", argument_bytes)
            module.add(entry)
            return True
        is_plain = not request.checked and not request.seeded
        points = StepPoints(flat, line) if is_plain else SyncPoints(flat, line)
        variables = ThreadVariables(module, flat, OWN_ARGUMENTS)
        points.add_at_strides(variables)
        has_strides = any(point.kind is StopKind.STRIDE for point in points.by_label.values())
        if not needs_regions and not has_strides:
            return False
        together = not has_strides and not request.seeded and variables.divergent.isdisjoint(points.by_label)
        if together:
            points.add_at_uniform_branches(variables)
        else:
            points.add_for_divergence()
        points.add_pauses()
        slots = debugged_loops.keep_in_arrays(flat, points) if request.debug else {}
        flat.demote_values()
        if points.pauses:
            flat.join_variables(ThreadVariables(module, flat, OWN_ARGUMENTS).longest_lived(points.pauses))
        way = Way.TOGETHER if together else Way.SEEDED if request.seeded else Way.APART
        writer: RegionLoops
        if isinstance(points, StepPoints) and points.counters:
            writer = StepLoops(module, flat, points, line)
        else:
            writer = RegionLoops(flat, points, ThreadVariables(module, flat, OWN_ARGUMENTS), way, line)
        entry.blocks[:] = writer.write(module, f"{name}.kinds", argument_bytes)
        if request.debug:
            debugged_loops.describe_regions(module, entry, slots)
    except ir.Unsuitable:
        return False
    module.add(entry)
    return True


def _calls_indirectly(function: ir.Function) -> bool:
    return any(map(ir.is_indirect_call, function.instructions()))


def _may_stride(function: ir.Function) -> bool:
    return any(sync_points.wide_steps(loop) for loop in loops.find(function))


def _flatten(module: ir.Module, line: str, body: str, meet: bool, striding: set[str]) -> FlatFunction:
    """Inlines the functions that lead to a synchronisation point, a switch point or a grid-stride loop."""
    reached = module.reachable([body])
    synchronising = module.leading_to({*sync_points.KINDS, SWITCH, *COUNTED} - {_ATOMIC_TURN}, reached)
    atomic = module.leading_to([_ATOMIC_TURN], reached) if meet else set()

    def should_inline(caller: ir.Function, call: str) -> bool:
        callee = module.functions[ir.callee(call)]
        if not callee.defined:
            return False
        if callee.name in synchronising or callee.name in striding:
            return True
        # An atomic whose result nobody uses has no order that could be seen, so it needs no point.
        return callee.name in atomic and (len(callee.blocks) > 1 or not _is_result_dropped(caller, call))

    flat = FlatFunction(module, f"call void {body}(ptr {OWN_ARGUMENTS}){line}", should_inline)
    _unpack_parameters(flat)
    if not meet:
        for block in flat.blocks:
            block.instructions = [kept for kept in block.instructions if ir.callee(kept) != _ATOMIC_TURN]
    return flat


def _is_result_dropped(caller: ir.Function, call: str) -> bool:
    result = ir.result(call)
    return result is not None and not any(result in ir.used_values(user) for user in caller.instructions())


def _unpack_parameters(flat: FlatFunction) -> None:
    """entries.py sets a scalar parameter by a store of poison and then a copy. With one store it can be a register."""
    prologue = flat.blocks[1]
    definitions = ir.definitions_in([prologue])
    poison = {name for name, instruction in definitions.items() if instruction.endswith(" poison")}
    packed = f"ptr {OWN_ARGUMENTS}"
    slots = {name for name, instruction in definitions.items() if ir.getelementptr_base(instruction) == packed}

    def unpack(instruction: str) -> list[str]:
        if (store := ir.as_store(instruction)) and ir.value_of(store.stored) in poison:
            return []
        copy = ir.as_memory_intrinsic(instruction)
        if not copy or ir.value_of(copy.source) not in slots:
            return [instruction]
        target, source = ir.value_of(copy.target), ir.value_of(copy.source)
        if target not in flat.variables or not type_sizes.is_scalar(flat.variables[target].type):
            return [instruction]
        type_, value = flat.variables[target].type, flat.new_name("v")
        return [f"{value} = load {type_}, ptr {source}, align 1", f"store {type_} {value}, ptr {target}"]

    prologue.instructions = [new for old in prologue.instructions for new in unpack(old)]
