"""Has neighbouring warps take a step of a grid-stride loop at once, in a loop that the optimiser can vectorise.

Method: the loop gets a point before its condition and at each exit, so one step is a region of its own. Each thread has
its variables in arrays, from which the optimiser could not tell that neighbours touch neighbouring memory. So before a
step, the kernel's code compares those arrays (workers/native/include/spmd/simt/whole_warps.h). It finds the whole
warps in which the loop's counter goes up by one from thread to thread, the rest of each address is the same, and so is
the outcome of the loop's condition. Their step computes those variables from the first thread's. Any other warp takes
its step lane by lane (region_loops.py).

Source: our own.

Leaves alone: loops that have other loops in them or a call in their condition, and the builds of `check`, `profile`
and seeds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.simt import sync_points
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.region_loops import OWN_ARGUMENTS, RegionLoops, Way
from spmd_ascend.compiler.simt.sync_points import STATE, SyncPoint, SyncPoints
from spmd_ascend.compiler.simt.thread_variables import ThreadVariables
from workers.abi import WARP_SIZE, StopKind

_BITS = {"i32": 32, "i64": 64, "ptr": 64}  # of the types that addresses are made of
_SHORT_REGION = 300  # instructions
_MAX_LOOPS = 32  # each takes more of the numbers that regions can have


class StepPoints(SyncPoints):
    def __init__(self, flat: FlatFunction, any_line: str) -> None:
        super().__init__(flat, any_line)
        self.counters: dict[str, list[str]] = {}
        """For each point at which a step starts, the variables that the loop steps alike in all threads."""

    def _add_at_stride(self, loop: loops.Loop, variables: ThreadVariables) -> None:
        blocks, steps = self._flat.blocks, loops.steps(loop.blocks[-1])
        wide = variables.varying.intersection(sync_points.wide_steps(loop))
        counters = sorted(name for name in wide if steps[name] not in variables.varying)
        targets = {label for block in loop.blocks for label in block.successors()}
        goes_back = any(block.label in targets for block in blocks[: loop.first])
        has_inner_loop = any(inner.header in loop.blocks[1:] for inner in self._loops())
        is_simple = _is_test(loop.header) and not goes_back and not has_inner_loop
        if not counters or not is_simple or len(self.counters) == _MAX_LOOPS:
            super()._add_at_stride(loop, variables)
            return
        point = SyncPoint(StopKind.STRIDE, self._line_of(loop.header))
        for block in blocks[loop.first + len(loop.blocks) :]:
            is_exit = block.label in targets and not block.aborts
            if is_exit and block.label not in self.by_label and not self._may_run_ahead(block):
                self._cut(block, 0, point)
        self._cut(loop.header, 0, point)
        self.counters[loop.header.successors()[0]] = counters


def _is_test(block: ir.Block) -> bool:
    """Whether it does nothing but choose between two blocks, so that it may run twice."""

    def has_effect(instruction: str) -> bool:
        if access := ir.as_access(instruction):
            return access.is_store or access.volatile
        return ir.opcode(instruction) in ("call", "fence") or ir.as_atomic(instruction) is not None

    return block.terminator.startswith("br i1 ") and not any(map(has_effect, block.instructions))


class _StepVariables(ThreadVariables):
    """Keeps a quotient, such as the number of a warp, in an array. There neighbours can be seen to share it."""

    def _can_be_repeated(self, instruction: str) -> bool:
        return ir.opcode(instruction) not in ("udiv", "sdiv", "lshr", "ashr") and super()._can_be_repeated(instruction)


class _Threads(NamedTuple):
    """Values for some neighbours: the first's number, its threadIdx.x, and its registers that have `spacings`."""

    first: str
    first_x: str
    registers: dict[str, str]
    spacings: dict[str, int]


class StepLoops(RegionLoops):
    _points: StepPoints

    def __init__(self, module: ir.Module, flat: FlatFunction, points: StepPoints, line: str) -> None:
        super().__init__(flat, points, _StepVariables(module, flat, OWN_ARGUMENTS), Way.APART, line)
        module.declare("declare i32 @llvm.umin.i32(i32, i32)")
        self._computed: dict[str, str] = {}
        """In the loop that is being written, the values of the registers that need not be read from their arrays."""

    def _for_the_active_lanes(self, start: ir.Block) -> None:
        lane_by_lane = self._flat.new_name("w")
        if start.label in self._points.counters:
            self._step(start, lane_by_lane)
            self._begin(lane_by_lane)
        elif start is self._starts[0] and self._only_leads_to_steps(start):
            self._run(start, *self._find_threads({}, lane_by_lane))
            self._begin(lane_by_lane)
        super()._for_the_active_lanes(start)

    def _only_leads_to_steps(self, start: ir.Block) -> bool:
        """Whether the region is a warp's whole turn, and so short that a loop over lanes would be its main cost."""
        blocks, ends = self._points.region(start)
        is_short = sum(len(block.instructions) for block in blocks) <= _SHORT_REGION
        return is_short and self._points.counters.keys() >= set(ends)

    def _step(self, start: ir.Block, otherwise: str) -> None:
        """There is a loop for each outcome of the test, so that no access in them needs a mask for it."""
        test = self._points.region(start)[0][1]
        threads, count = self._find_threads(self._spacings(start), otherwise)
        self._enter(threads, "0")
        outcome = self._outcome(test, threads.first)
        count = self._while_outcome_is(outcome, test, threads, count)
        self._unless_zero(count, otherwise)
        copies = self._flat.new_name("w"), self._flat.new_name("w")
        self._do(f"br i1 {outcome}, label {copies[0]}, label {copies[1]}")
        branch = test.terminator
        for label, target in zip(copies, test.successors(), strict=True):
            test.instructions[-1] = f"br label %{target}"  # only while this copy is made
            self._begin(label)
            self._run(start, threads, count)
        test.instructions[-1] = branch

    def _find_threads(self, spacings: dict[str, int], otherwise: str) -> tuple[_Threads, str]:
        """Returns those that can run the current region at once, and their count."""
        types = self._variables.registers
        first = self._value(f"call i32 @spmd_regions_first(ptr {STATE})")
        count = self._value(f"call i32 @spmd_whole_warps_in_row(ptr {STATE})")
        elements = self._address_elements(first, set(spacings))
        for name, spacing in spacings.items():
            hook = f"@spmd_whole_warps_spaced_{_BITS[types[name]]}"
            count = self._value(f"call i32 {hook}(ptr {elements[name]}, i32 {spacing}, i32 {count})")
        count = self._value(f"call i32 @spmd_whole_warps_ready(ptr {STATE}, i32 {count})")
        self._unless_zero(count, otherwise)
        registers = {name: self._value(f"load {types[name]}, ptr {elements[name]}") for name in spacings}
        return _Threads(first, self._value("load i32, ptr @spmd_threadIdx"), registers, spacings), count

    def _unless_zero(self, count: str, otherwise: str) -> None:
        label = self._flat.new_name("w")
        self._do(f"br i1 {self._value(f'icmp ne i32 {count}, 0')}, label {label}, label {otherwise}")
        self._begin(label)

    def _enter(self, threads: _Threads, index: str) -> str:
        """Makes that one of the threads the current one, and returns its number."""
        self._do(f"store i32 {self._value(f'add nuw nsw i32 {threads.first_x}, {index}')}, ptr @spmd_threadIdx")
        offsets = {"i32": index, "i64": self._value(f"zext nneg i32 {index} to i64")}
        self._computed = dict(threads.registers)
        for name, value in threads.registers.items():
            if threads.spacings[name] == 1:
                type_ = self._variables.registers[name]
                self._computed[name] = self._value(f"add {type_} {value}, {offsets[type_]}")
        return self._value(f"add nuw nsw i32 {threads.first}, {index}")

    @contextmanager
    def _for_each(self, threads: _Threads, count: str) -> Iterator[str]:
        """Puts a loop around what is written meanwhile. Gives the number of its thread."""
        before, header, latch, end, index, following = (self._flat.new_name("w") for _ in range(6))
        self._do(f"br label {before}")
        self._begin(before)
        self._begin_loop(header, index, "0", following, latch)
        yield self._enter(threads, index)
        self._computed = {}
        self._do(f"br label {latch}")
        self._begin(latch)
        self._count_up(index, following, count, again=header, done=end)
        self._begin(end)

    def _outcome(self, test: ir.Block, thread: str) -> str:
        """Emits a copy of the test for the current thread, and returns its condition."""
        used = {name for instruction in test.instructions for name in ir.locals_in(instruction)}
        elements = self._address_elements(thread, used)
        self._load(used & self._variables.registers.keys(), elements)
        names = {name: address for name, address in elements.items() if name not in self._variables.registers}
        names |= {name: self._flat.new_name("v") for name in ir.definitions_in([test])}
        *copy, branch = (ir.replace_locals(instruction, names) for instruction in test.instructions)
        self._do(*copy)
        return ir.branch_condition(branch) or ""

    def _while_outcome_is(self, outcome: str, test: ir.Block, threads: _Threads, count: str) -> str:
        """Returns how many of the threads are in the warps before the first that has the other outcome."""
        end = self._flat.new_name("w")
        self._blocks[0].instructions.insert(0, f"{end} = alloca i32")
        self._do(f"store i32 {self._value(f'add i32 {threads.first}, {count}')}, ptr {end}")
        with self._for_each(threads, count) as thread:
            is_same = self._value(f"icmp eq i1 {self._outcome(test, thread)}, {outcome}")
            limit = self._value(f"select i1 {is_same}, i32 -1, i32 {thread}")
            least = self._value(f"call i32 @llvm.umin.i32(i32 {limit}, i32 {self._value(f'load i32, ptr {end}')})")
            self._do(f"store i32 {least}, ptr {end}")
        same = self._value(f"sub i32 {self._value(f'load i32, ptr {end}')}, {threads.first}")
        return self._value(f"and i32 {same}, -{WARP_SIZE}")

    def _run(self, start: ir.Block, threads: _Threads, count: str) -> None:
        with self._for_each(threads, count) as thread:
            done = self._flat.new_name("w")
            self._one_thread(start, thread, done)
            self._begin(done)
            self._park(thread)
        self._do(f"call void @spmd_whole_warps_stepped(ptr {STATE}, i32 {count})", "br label %choose")

    def _spacings(self, start: ir.Block) -> dict[str, int]:
        """For the registers that must be evenly spaced: 1 for a counter, and 0 for one that all threads share."""
        variables, counters = self._variables, self._points.counters[start.label]
        instructions = list(ir.instructions_in(self._points.region(start)[0]))
        used = {name for instruction in instructions for name in ir.locals_in(instruction)}
        unchanged = used.difference(map(variables.written, instructions))
        shared = (unchanged - variables.varying) | (unchanged & self._in_addresses(instructions))
        wanted = dict.fromkeys(counters, 1) | dict.fromkeys(sorted(shared), 0)
        kept = self._live[start.label].intersection(self._arrays)
        return {name: spacing for name, spacing in wanted.items() if name in kept and self._is_packed_word(name)}

    def _is_packed_word(self, name: str) -> bool:
        """Whether the hooks can compare the register's array. One that is aligned beyond its size has gaps."""
        type_, alignment = self._flat.variables[name]
        return alignment * 8 <= _BITS.get(type_, 0)

    def _in_addresses(self, instructions: list[str]) -> set[str]:
        """The values and the variables from which those instructions compute addresses."""
        sources: dict[str | None, list[str]] = defaultdict(list)
        for instruction in instructions:
            sources[ir.result(instruction) or self._variables.written(instruction)] += ir.used_values(instruction)
        waiting = [name for step in instructions if ir.getelementptr_base(step) for name in ir.used_values(step)]
        found: set[str] = set()
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += sources[name]
        return found

    def _load(self, registers: set[str], elements: dict[str, str]) -> None:
        super()._load(registers - self._computed.keys(), elements)
        for name, value in self._computed.items():
            self._do(f"store {self._variables.registers[name]} {value}, ptr {name}")
