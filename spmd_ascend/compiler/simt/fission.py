"""Loop fission: compiles threads that wait for each other into plain loops, with no fibers.

The code is cut at its stops (sync_points.py), and each region from one stop to the next becomes a loop over threads. What a
thread keeps across a stop is in an array for each variable, unless it can be computed again or is the same for all.

- If all threads are proved to reach each stop together, a region runs for the whole block, and can be vectorised.
- Otherwise each thread has a state, which is the stop that it is at, and each warp runs the lanes at its earliest one
  (workers/native/include/spmd/simt/regions.h). Those are the lanes that the reference engine would run, in its order.

It is left to the reference engine where threads poll, or where a stop is reached by recursion or through a pointer.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, pointers
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.simt import sync_points
from spmd_ascend.compiler.simt.flattening import Flat, Unsuitable, renamed
from spmd_ascend.compiler.simt.sync_points import STATE, THREAD, Kind, Stops
from spmd_ascend.compiler.simt.thread_variables import Variables

_ARGUMENTS, _NEXT = "%spmd.own", "%spmd.next"
_STUCK, _ENDED = 254, 255  # as in regions.h
_MAX_COPIED_INSTRUCTIONS = 60_000
_NEEDS_FIBERS = {"@spmd_poll", "@spmd_tile_barrier", "@llvm.frameaddress.p0"}


def add_entry(module: ir.Module, name: str, body: str, argument_bytes: int | str, in_step: bool, checked: bool) -> bool:
    """Adds a function that runs a block's threads, if it can. Unless they are `in_step`, only strides gain by it."""
    reached = module.reachable([body])
    refused = _NEEDS_FIBERS | {"@spmd_lanes_barrier"} if checked else _NEEDS_FIBERS
    callees = {
        callee for each in module.definitions(reached) for callee in map(ir.callee, each.instructions()) if callee
    }
    if not refused.isdisjoint(reached) or any(callee.startswith("%") for callee in callees):
        return False
    not_internal = module.definitions(each for each in reached if not module.is_internal(each))
    striding = module.leading_to((each.name for each in not_internal if _may_stride(each)), reached)
    if not in_step and not striding:
        return False
    function, line = entries.start_function(module, name)
    try:
        flat = _flatten(module, line, body, in_step, striding)
        cuts = Stops(flat, line)
        variables = Variables(module, flat, _ARGUMENTS)
        cuts.add_at_strides(variables)
        if not in_step and not any(stop.kind is Kind.STRIDE for stop in cuts.at.values()):
            return False
        together = not any(label in variables.divergent or stop.kind is Kind.STRIDE for label, stop in cuts.at.items())
        cuts.add_at_uniform_branches(variables) if together else cuts.add_for_divergence()
        flat.confine_values()
        writer = _Writer(flat, cuts, Variables(module, flat, _ARGUMENTS), together, line)
        function.blocks[:] = writer.write(module, f"{name}.kinds", argument_bytes)
    except Unsuitable:
        return False
    module.add(function)
    return True


def _flatten(module: ir.Module, line: str, body: str, in_step: bool, striding: set[str]) -> Flat:
    """An atomic whose result nobody uses has no order that could be seen, so it is no stop."""
    reached = module.reachable([body])
    certain = module.leading_to(sync_points.KINDS.keys() - {"@spmd_atomic_turn"}, reached)
    atomic = module.leading_to(["@spmd_atomic_turn"], reached) if in_step else set()

    def inlines(caller: ir.Function, call: str) -> bool:
        function = module.functions[ir.callee(call) or ""]
        if not function.defined or function.name in certain or function.name in striding:
            return function.defined
        if function.name in atomic:
            result = ir.result(call)
            return (
                not result
                or sum(result in ir.locals_in(each) for each in caller.instructions()) > 1
                or len(function.blocks) > 1
            )
        return False

    flat = Flat(module, line, body, _ARGUMENTS, inlines)
    _unpack_parameters(flat)
    for block in flat.blocks if not in_step else ():
        block.instructions = [each for each in block.instructions if ir.callee(each) != "@spmd_atomic_turn"]
    return flat


def _may_stride(function: ir.Function) -> bool:
    return any(sync_points.wide_steps(loop) for loop in loops.find(function))


def _unpack_parameters(flat: Flat) -> None:
    """A scalar parameter is set by a store of poison, and then a copy. With one store, it can be a register."""
    first = flat.blocks[1]
    poison = {ir.result(each) for each in first.instructions if each.endswith(" poison")}
    slots = {ir.result(each) for each in first.instructions if f"ptr {_ARGUMENTS}," in each}
    instructions, first.instructions = first.instructions, []
    for each in instructions:
        if ir.opcode(each) == "store" and ir.value_of(ir.split(each)[0]) in poison:
            continue
        if pointers.is_copy(each) and ir.value_of(ir.arguments(each)[1]) in slots:
            target, source = map(ir.value_of, ir.arguments(each)[:2])
            if re.fullmatch(r"\w+", type_ := flat.variables.get(target, ("",))[0]):
                value = flat.name("v")
                first.instructions += [
                    f"{value} = load {type_}, ptr {source}, align 1",
                    f"store {type_} {value}, ptr {target}",
                ]
                continue
        first.instructions.append(each)


class _Writer:
    def __init__(self, flat: Flat, cuts: Stops, variables: Variables, together: bool, line: str) -> None:
        self._flat, self._cuts, self._variables, self._together, self._line = flat, cuts, variables, together, line
        self._starts = [flat.blocks[0], *(block for block in flat.blocks if block.label in cuts.at)]
        self._numbers = {block.label: number for number, block in enumerate(self._starts)}
        self._live = variables.live_at_starts()
        self._blocks: list[ir.Block] = []
        self._copied = 0
        kept = {name for block in self._starts[1:] for name in self._live[block.label]} - variables.recipes.keys()
        self._shared = [name for name in flat.variables if name in kept and together and name not in variables.varying]
        """Each has one value for the block. A region reads it from NAME.old, and writes it to NAME.new."""
        self._arrays = [
            name
            for name in flat.variables
            if name not in self._shared and (name in kept or name not in variables.registers)
        ]
        if len(self._starts) >= _STUCK:
            raise Unsuitable

    def _begin(self, label: str) -> None:
        self._blocks.append(ir.Block(label.removeprefix("%"), []))

    def _do(self, *instructions: str) -> None:
        self._blocks[-1].instructions += (each + self._line * (ir.opcode(each) == "call") for each in instructions)

    def _value(self, operation: str) -> str:
        self._do(f"{(name := self._flat.name('w'))} = {operation}")
        return name

    def write(self, module: ir.Module, table: str, argument_bytes: int | str) -> list[ir.Block]:
        kinds = [Kind.CONVERGE, *(self._cuts.at[block.label].kind for block in self._starts[1:])]
        module.declare(
            f"{table} = private constant [{len(kinds)} x i8] [{', '.join(f'i8 {each:d}' for each in kinds)}]"
        )
        module.declare("declare noalias align 64 ptr @spmd_thread_array(i32, i64) nounwind")
        module.declare("declare void @spmd_note_stop() nounwind nomerge")
        self._begin("entry")
        self._do(
            f"{_ARGUMENTS} = alloca i8, i64 {argument_bytes}, align 64",
            f"{THREAD} = alloca i32",
            f"{_NEXT} = alloca i8",
        )
        for name, type_ in self._variables.registers.items():
            self._do(
                *(
                    f"{name}{suffix} = alloca {type_}"
                    for suffix in ("", ".old", ".new")[: 3 if name in self._shared else 1]
                )
            )
        self._do(ir.memcpy(_ARGUMENTS, entries.ARGUMENTS, argument_bytes), f"store i8 0, ptr {_NEXT}")
        self._do(f"{STATE} = call ptr @spmd_regions_start(i1 zeroext {str(self._together).lower()})")
        for index, name in enumerate(self._arrays, 1):
            type_, alignment = self._flat.variables[name]
            padded = self._value(f"add i64 {ir.size_of(type_)}, {alignment - 1}")
            self._do(f"{name}.pitch = and i64 {padded}, -{alignment}")
            self._do(f"{name}.array = call ptr @spmd_thread_array(i32 {index}, i64 {name}.pitch)")
        self._do("br label %choose")
        self._begin("choose")
        state = self._value(
            f"load i8, ptr {_NEXT}" if self._together else f"call i8 @spmd_regions_next(ptr {STATE}, ptr {table})"
        )
        cases = " ".join(f"i8 {number}, label %region.{number}" for number in range(len(kinds)))
        self._do(f"switch i8 {state}, label %done [ {cases} i8 {_STUCK}, label %stuck ]")
        self._begin("stuck")
        if not self._together:
            self._blocks[-1].instructions += (
                f"call void @spmd_note_stop(){self._cuts.at[each.label].line}" for each in self._starts[1:]
            )
            self._do(f"call void @spmd_regions_stuck(ptr {STATE}, ptr {table})")
        self._do("br label %done")
        self._begin("done")
        self._do("ret void")
        for number, start in enumerate(self._starts):
            self._begin(f"region.{number}")
            self._for_the_block(start, kinds[number]) if self._together else self._for_the_active_lanes(start)
        return self._blocks

    def _for_the_block(self, start: ir.Block, kind: Kind) -> None:
        if kind is Kind.EXCHANGE:
            self._do(f"call void @spmd_regions_exchange(ptr {STATE})")
        elif kind is Kind.BARRIER:
            self._do("call void @spmd_regions_barrier()")
        rows, lanes, lane_done, row_done, end, row, x, next_row, next_x = (self._flat.name("w") for _ in range(9))
        width = self._value("load i32, ptr @spmd_blockDim")
        height = self._value("call i32 @spmd_regions_rows()")
        self._do(f"br label {rows}")
        before = self._blocks[-1].label
        self._begin(rows)
        self._do(f"{row} = phi i32 [ 0, %{before} ], [ {next_row}, {row_done} ]")
        self._do(f"call void @spmd_regions_enter_row(i32 {row})")
        first = self._value(f"mul nuw nsw i32 {row}, {width}")
        self._do(f"br label {lanes}")
        self._begin(lanes)
        self._do(f"{x} = phi i32 [ 0, {rows} ], [ {next_x}, {lane_done} ]", f"store i32 {x}, ptr @spmd_threadIdx")
        self._one_thread(start, self._value(f"add nuw nsw i32 {first}, {x}"), lane_done)
        for label, counter, following, limit, again, out in (
            (lane_done, x, next_x, width, lanes, row_done),
            (row_done, row, next_row, height, rows, end),
        ):
            self._begin(label)
            self._do(f"{following} = add nuw nsw i32 {counter}, 1")
            self._do(f"br i1 {self._value(f'icmp slt i32 {following}, {limit}')}, label {again}, label {out}")
        self._begin(end)
        for name in self._shared:
            self._move(self._variables.registers[name], f"{name}.new", f"{name}.old")
        self._do("br label %choose")

    def _for_the_active_lanes(self, start: ir.Block) -> None:
        lanes, lane_done, left, rest = (self._flat.name("w") for _ in range(4))
        active = self._value(f"call i32 @spmd_regions_active(ptr {STATE})")
        first = self._value(f"call i32 @spmd_regions_first(ptr {STATE})")
        self._do(f"br label {lanes}")
        before = self._blocks[-1].label
        self._begin(lanes)
        self._do(f"{left} = phi i32 [ {active}, %{before} ], [ {rest}, {lane_done} ]")
        thread = self._value(f"call i32 @spmd_regions_enter_lane(ptr {STATE}, i32 {first}, i32 {left})")
        self._one_thread(start, thread, lane_done)
        self._begin(lane_done)
        self._do(f"call void @spmd_regions_park(ptr {STATE}, i32 {thread}, ptr {_NEXT})")
        self._do(f"{rest} = and i32 {left}, {self._value(f'sub i32 {left}, 1')}")
        self._do(f"br i1 {self._value(f'icmp ne i32 {rest}, 0')}, label {lanes}, label %choose")

    def _move(self, type_: str, source: str, target: str) -> None:
        self._do(f"store {type_} {self._value(f'load {type_}, ptr {source}')}, ptr {target}")

    def _one_thread(self, start: ir.Block, thread: str, done: str) -> None:
        variables, (blocks, ends) = self._variables, self._cuts.region(start)
        instructions = [each for block in blocks for each in block.instructions]
        self._copied += len(instructions)
        if self._copied > _MAX_COPIED_INSTRUCTIONS:
            raise Unsuitable
        changed = {name for each in instructions if (name := variables.written(each))}
        used = {name for each in instructions for name in ir.locals_in(each)}
        stored = {label: self._live[label] & changed for label in ends}
        needed = self._live[start.label] & used.union(*stored.values())
        recomputed = self._recipes_for(needed)
        used |= {name for step in recomputed for name in ir.locals_in(step)}
        self._do(f"store i32 {thread}, ptr {THREAD}")
        index = self._value(f"zext nneg i32 {thread} to i64")
        own = {}
        for name in filter(used.__contains__, self._arrays):
            offset = self._value(f"mul nuw nsw i64 {index}, {name}.pitch")
            own[name] = self._value(f"getelementptr inbounds i8, ptr {name}.array, i64 {offset}")
        names = {name: address for name, address in own.items() if name not in variables.registers}
        for step in recomputed:
            names |= {name: self._flat.name("v") for name in filter(None, [ir.result(step)])}
            self._blocks[-1].instructions.append(renamed(step, names))
        for name, type_ in variables.registers.items():
            if name in needed and (name in own or name in self._shared):
                self._move(type_, own.get(name, f"{name}.old"), name)
        names |= {name: self._flat.name("v") for each in instructions if (name := ir.result(each))}
        names |= {f"%{label}": self._flat.name("b") for label in (*(block.label for block in blocks[1:]), *ends)}
        for block in blocks:
            if block is not start:
                self._begin(names[f"%{block.label}"])
            self._blocks[-1].instructions += (renamed(each, names) for each in block.instructions)
            if ir.opcode(block.instructions[-1]) == "ret":
                self._blocks[-1].instructions[-1:] = [f"store i8 {_ENDED}, ptr {_NEXT}", f"br label {done}"]
        for label in ends:
            self._begin(names[f"%{label}"])
            for name, type_ in variables.registers.items():
                if name in stored[label] and (name in own or name in self._shared):
                    self._move(type_, name, own.get(name, f"{name}.new"))
            self._do(f"store i8 {self._numbers[label]}, ptr {_NEXT}", f"br label {done}")

    def _recipes_for(self, needed: set[str]) -> list[str]:
        recipes, wanted = self._variables.recipes, set(needed)
        for name in reversed(recipes):
            if name in wanted:
                wanted.update(each for step in recipes[name] for each in ir.locals_in(step))
        return [step for name in recipes if name in wanted for step in recipes[name]]
