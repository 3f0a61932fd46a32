"""Writes the function that runs a block's threads, with a loop for each region. fission.py has the method."""

from __future__ import annotations

from enum import Enum, auto

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.sync_points import COUNTDOWNS, STATE, THREAD, SyncPoints
from spmd_ascend.compiler.simt.thread_variables import ThreadVariables
from workers.abi import REGION_ENDED, REGION_STUCK, StopKind

OWN_ARGUMENTS = "%spmd.own"
"""The function's own copy of the packed arguments, which no store of the kernel's can alias."""

REGION_LABEL = "region."
"""How the label of each region's first block starts. The region's other blocks follow it."""

_NEXT = "%spmd.next"  # the variable that has the number of the thread's next region
_MAX_COPIED_INSTRUCTIONS = 60_000
_MAX_COPIED_PAUSES = 1000  # which take the back end about ten seconds


class Way(Enum):
    TOGETHER = auto()
    """All threads reach each point together."""
    APART = auto()
    SEEDED = auto()
    """Apart, in the seed's order, and with pauses."""


class RegionLoops:
    """The function is a loop around a switch, which chooses the next region. Region 0 is the start of the code."""

    def __init__(self, flat: FlatFunction, points: SyncPoints, variables: ThreadVariables, way: Way, line: str) -> None:
        self._flat, self._points, self._variables, self._way, self._line = flat, points, variables, way, line
        together = self._together = way is Way.TOGETHER
        self._hooks = "@spmd_seeded" if way is Way.SEEDED else "@spmd_regions"
        """How the names of the hooks start that a seed has its own of."""
        self._starts = [flat.blocks[0], *(block for block in flat.blocks if block.label in points.by_label)]
        if len(self._starts) >= REGION_STUCK:
            raise ir.Unsuitable
        self._numbers = {block.label: number for number, block in enumerate(self._starts)}
        self._live = variables.live_at_starts()
        self._blocks: list[ir.Block] = []
        self._copied = self._copied_pauses = 0
        kept = {name for label in (*points.by_label, *points.pauses) for name in self._live[label]}
        kept -= variables.rematerialised.keys()
        self._uniform = [name for name in flat.variables if together and name in kept and name not in variables.varying]
        """Each has one value for the block. A region reads it from NAME.old, and writes it to NAME.new."""
        self._arrays = [
            name
            for name in flat.variables
            if name not in self._uniform and (name in kept or name not in variables.registers)
        ]
        """Each has an element for each thread, in NAME.array."""

    def _begin(self, label: str) -> None:
        self._blocks.append(ir.Block(label.removeprefix("%"), []))

    def _do(self, *instructions: str) -> None:
        """Emits them, with a line on each call."""
        for instruction in instructions:
            is_call = ir.opcode(instruction) == "call"
            self._blocks[-1].instructions.append(instruction + self._line if is_call else instruction)

    def _value(self, operation: str) -> str:
        """Emits the operation, and returns the name of its result."""
        name = self._flat.new_name("w")
        self._do(f"{name} = {operation}")
        return name

    def write(self, module: ir.Module, table: str, argument_bytes: int | str) -> list[ir.Block]:
        """Returns the function's blocks. `table` names a new constant, for the kind of each region's start."""
        kinds = [StopKind.CONVERGE, *(self._points.by_label[block.label].kind for block in self._starts[1:])]
        elements = ", ".join(f"i8 {kind:d}" for kind in kinds)
        module.declare(f"{table} = private constant [{len(kinds)} x i8] [{elements}]")
        module.declare("declare noalias align 64 ptr @spmd_thread_array(i32, i64) nounwind")
        module.declare("declare void @spmd_note_stop() nounwind nomerge")
        self._prologue(argument_bytes)
        self._choice_of_region(table)
        for number, start in enumerate(self._starts):
            self._begin(f"{REGION_LABEL}{number}")
            if self._together:
                self._for_the_block(start, kinds[number])
            else:
                self._for_the_active_lanes(start)
        return self._blocks

    def _prologue(self, argument_bytes: int | str) -> None:
        self._begin("entry")
        self._do(f"{OWN_ARGUMENTS} = alloca i8, i64 {argument_bytes}, align 64")
        self._do(f"{THREAD} = alloca i32", f"{_NEXT} = alloca i8")
        for name, type_ in self._variables.registers.items():
            self._do(f"{name} = alloca {type_}")
            if name in self._uniform:
                self._do(f"{name}.old = alloca {type_}", f"{name}.new = alloca {type_}")
        self._do(ir.memcpy(OWN_ARGUMENTS, entries.ARGUMENTS, argument_bytes), f"store i8 0, ptr {_NEXT}")
        self._do(f"{STATE} = call ptr {self._hooks}_start(i1 zeroext {str(self._together).lower()})")
        if self._way is Way.SEEDED:
            self._do(f"{COUNTDOWNS} = call ptr @spmd_seeded_countdowns()")
        for index, name in enumerate(self._arrays, 1):
            type_, alignment = self._flat.variables[name]
            padded = self._value(f"add i64 {ir.size_of(type_)}, {alignment - 1}")
            self._do(f"{name}.pitch = and i64 {padded}, -{alignment}")
            self._do(f"{name}.array = call ptr @spmd_thread_array(i32 {index}, i64 {name}.pitch)")
        self._do("br label %choose")

    def _choice_of_region(self, table: str) -> None:
        self._begin("choose")
        if self._together:
            chosen = self._value(f"load i8, ptr {_NEXT}")
        else:
            chosen = self._value(f"call i8 {self._hooks}_next(ptr {STATE}, ptr {table})")
        cases = " ".join(f"i8 {number}, label %{REGION_LABEL}{number}" for number in range(len(self._starts)))
        self._do(f"switch i8 {chosen}, label %done [ {cases} i8 {REGION_STUCK}, label %stuck ]")
        self._begin("stuck")
        if not self._together:
            # The report of a deadlock learns each point's call stack from a call that has its line.
            lines = (self._points.by_label[start.label].line for start in self._starts[1:])
            self._blocks[-1].instructions += (f"call void @spmd_note_stop(){line}" for line in lines)
            self._do(f"call void @spmd_regions_stuck(ptr {STATE}, ptr {table})")
        self._do("br label %done")
        self._begin("done")
        self._do("ret void")

    def _for_the_block(self, start: ir.Block, kind: StopKind) -> None:
        """A loop over the block's rows, around one over threadIdx.x that the optimiser can vectorise."""
        if kind is StopKind.EXCHANGE:
            self._do(f"call void @spmd_regions_exchange(ptr {STATE})")
        elif kind is StopKind.BARRIER:
            self._do("call void @spmd_regions_barrier()")
        rows, lanes, lane_done, row_done, end, row, x, next_row, next_x = (self._flat.new_name("w") for _ in range(9))
        width = self._value("load i32, ptr @spmd_blockDim")
        height = self._value("call i32 @spmd_regions_rows()")
        self._begin_loop(rows, row, "0", next_row, row_done)
        self._do(f"call void @spmd_regions_enter_row(i32 {row})")
        first = self._value(f"mul nuw nsw i32 {row}, {width}")
        self._begin_loop(lanes, x, "0", next_x, lane_done)
        self._do(f"store i32 {x}, ptr @spmd_threadIdx")
        self._one_thread(start, self._value(f"add nuw nsw i32 {first}, {x}"), lane_done)
        self._begin(lane_done)
        self._count_up(x, next_x, width, again=lanes, done=row_done)
        self._begin(row_done)
        self._count_up(row, next_row, height, again=rows, done=end)
        self._begin(end)
        for name in self._uniform:
            self._move(self._variables.registers[name], f"{name}.new", f"{name}.old")
        self._do("br label %choose")

    def _begin_loop(self, header: str, counter: str, initial: str, following: str, latch: str) -> None:
        self._do(f"br label {header}")
        before = self._blocks[-1].label
        self._begin(header)
        self._do(f"{counter} = phi i32 [ {initial}, %{before} ], [ {following}, {latch} ]")

    def _next_lane(self, left: str, rest: str, again: str) -> None:
        """Ends a loop over the bits of a mask: `rest` is `left` without its lowest."""
        self._do(f"{rest} = and i32 {left}, {self._value(f'sub i32 {left}, 1')}")
        self._do(f"br i1 {self._value(f'icmp ne i32 {rest}, 0')}, label {again}, label %choose")

    def _count_up(self, counter: str, following: str, limit: str, again: str, done: str) -> None:
        self._do(f"{following} = add nuw nsw i32 {counter}, 1")
        goes_on = self._value(f"icmp slt i32 {following}, {limit}")
        self._do(f"br i1 {goes_on}, label {again}, label {done}")

    def _for_the_active_lanes(self, start: ir.Block) -> None:
        """A loop over the bits of one warp's active mask."""
        lanes, lane_done, left, rest = (self._flat.new_name("w") for _ in range(4))
        active = self._value(f"call i32 {self._hooks}_active(ptr {STATE})")
        first = self._value(f"call i32 {self._hooks}_first(ptr {STATE})")
        self._begin_loop(lanes, left, active, rest, lane_done)
        thread = self._value(f"call i32 {self._hooks}_enter_lane(ptr {STATE}, i32 {first}, i32 {left})")
        self._one_thread(start, thread, lane_done)
        self._begin(lane_done)
        self._park(thread)
        self._next_lane(left, rest, again=lanes)

    def _park(self, thread: str) -> None:
        self._do(f"call void @spmd_regions_park(ptr {STATE}, i32 {thread}, ptr {_NEXT})")

    def _move(self, type_: str, source: str, target: str) -> None:
        self._do(f"store {type_} {self._value(f'load {type_}, ptr {source}')}, ptr {target}")

    def _one_thread(self, start: ir.Block, thread: str, done: str) -> None:
        """A copy of the region for one thread, which loads its variables first, and stores them at each end.

        A pause is both another end and another start.
        """
        blocks, ends = self._points.region(start)
        pauses = [block for block in blocks if block.label in self._points.pauses]
        instructions = list(ir.instructions_in(blocks))
        changed = set(filter(None, map(self._variables.written, instructions)))
        used = {name for instruction in instructions for name in ir.locals_in(instruction)}
        to_store = {label: self._live[label] & changed for label in (*ends, *(pause.label for pause in pauses))}
        to_load = {block.label: self._live[block.label] & used for block in (start, *pauses)}
        self._copied += len(instructions) + sum(len(to_load[pause.label]) for pause in pauses)
        self._copied_pauses += len(pauses)
        if self._copied > _MAX_COPIED_INSTRUCTIONS or self._copied_pauses > _MAX_COPIED_PAUSES:
            raise ir.Unsuitable
        recomputed = self._rematerialising(set().union(*to_load.values()))
        used |= {name for step in recomputed for name in ir.locals_in(step)}

        self._do(f"store i32 {thread}, ptr {THREAD}")
        elements = self._address_elements(thread, used)
        names = {name: address for name, address in elements.items() if name not in self._variables.registers}
        names |= {name: self._flat.new_name("v") for name in ir.definitions_in(blocks)}
        names |= {f"%{label}": self._flat.new_name("b") for label in (*(block.label for block in blocks[1:]), *ends)}

        returns = self._branch_to_pauses(thread, len(pauses)) if pauses else []
        self._load(to_load[start.label], elements)
        for block in blocks:
            if block.label in self._points.pauses:
                continue
            if block is not start:
                self._begin(names[f"%{block.label}"])
            self._blocks[-1].instructions += (ir.replace_locals(original, names) for original in block.instructions)
            if ir.opcode(block.terminator) == "ret":
                self._blocks[-1].instructions[-1:] = [f"store i8 {REGION_ENDED}, ptr {_NEXT}", f"br label {done}"]

        for label in ends:
            self._begin(names[f"%{label}"])
            self._store(to_store[label], elements)
            self._do(f"store i8 {self._numbers[label]}, ptr {_NEXT}", f"br label {done}")
        for number, (pause, comes_back) in enumerate(zip(pauses, returns, strict=True), 1):
            self._begin(names[f"%{pause.label}"])
            self._store(to_store[pause.label], elements)
            self._do(f"call void @spmd_seeded_pause(ptr {STATE}, i32 {thread}, i32 {number})")
            self._do(f"store i8 {self._numbers[start.label]}, ptr {_NEXT}", f"br label {done}")
            self._begin(comes_back)
            self._load(to_load[pause.label], elements)
            self._do(ir.replace_locals(pause.terminator, names))

    def _branch_to_pauses(self, thread: str, count: int) -> list[str]:
        """Returns the label for threads that come back to each pause, and begins the block for those that start."""
        afresh, labels = self._flat.new_name("b"), [self._flat.new_name("b") for _ in range(count)]
        paused_at = self._value(f"call i32 @spmd_seeded_paused_at(ptr {STATE}, i32 {thread})")
        cases = " ".join(f"i32 {number}, label {label}" for number, label in enumerate(labels, 1))
        self._do(f"switch i32 {paused_at}, label {afresh} [ {cases} ]")
        self._begin(afresh)
        return labels

    def _load(self, registers: set[str], elements: dict[str, str]) -> None:
        """Gives those registers the thread's values. `elements` has its address in each array."""
        names = {name: address for name, address in elements.items() if name not in self._variables.registers}
        for step in self._rematerialising(registers):
            if result := ir.result(step):
                names[result] = self._flat.new_name("v")
            self._blocks[-1].instructions.append(ir.replace_locals(step, names))
        for name in self._kept_among(registers, elements):
            self._move(self._variables.registers[name], elements.get(name, f"{name}.old"), name)

    def _store(self, registers: set[str], elements: dict[str, str]) -> None:
        for name in self._kept_among(registers, elements):
            self._move(self._variables.registers[name], name, elements.get(name, f"{name}.new"))

    def _kept_among(self, registers: set[str], elements: dict[str, str]) -> list[str]:
        return sorted(name for name in registers if name in elements or name in self._uniform)

    def _address_elements(self, thread: str, used: set[str]) -> dict[str, str]:
        """Emits, and returns, the address of the thread's element in each array that is used."""
        index, elements = self._value(f"zext nneg i32 {thread} to i64"), {}
        for name in self._arrays:
            if name in used:
                offset = self._value(f"mul nuw nsw i64 {index}, {name}.pitch")
                elements[name] = self._value(f"getelementptr inbounds i8, ptr {name}.array, i64 {offset}")
        return elements

    def _rematerialising(self, needed: set[str]) -> list[str]:
        """The instructions that compute again those of the needed registers that can be, with all that they read."""
        steps_for, wanted = self._variables.rematerialised, set(needed)
        for name in reversed(steps_for):
            if name in wanted:
                wanted.update(value for step in steps_for[name] for value in ir.locals_in(step))
        return [step for name in steps_for if name in wanted for step in steps_for[name]]
