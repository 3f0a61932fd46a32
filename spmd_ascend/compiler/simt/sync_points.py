"""Cuts flattened thread code at its synchronisation points, where a thread lets others catch up (fission.py).

Method: each barrier, warp operation and call that asks lanes to converge becomes such a point. More are added at the
end of each step of a grid-stride loop, and wherever lanes that may have diverged must join again, by the rule of
reconvergence.py. If all threads stay together, they are added instead at the branches that choose between points.

Source: our own.

Can miss: a grid-stride loop that does not step its variable in its last block. That costs only speed.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.simt import reconvergence
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.thread_variables import ThreadVariables
from workers.abi import WARP_SIZE, StopKind

STATE, THREAD = "%spmd.regions", "%spmd.thread"
"""The spmd::Regions, and the variable that has the running thread's number."""

COUNTDOWNS = "%spmd.countdowns"
"""The table that says when to stop at a seed's switch point."""

KINDS = {
    "@spmd_converge": StopKind.CONVERGE,
    "@spmd_atomic_turn": StopKind.CONVERGE,
    "@spmd_lanes_barrier": StopKind.CONVERGE,
    "@spmd_warp_exchange": StopKind.EXCHANGE,
    "@spmd_barrier": StopKind.BARRIER,
}


class SyncPoint(NamedTuple):
    """`line` is a debug suffix."""

    kind: StopKind
    line: str


class SyncPoints:
    """Each point is an empty block, so any branch to it is the end of a region."""

    def __init__(self, flat: FlatFunction, any_line: str) -> None:
        self._flat, self._any_line = flat, any_line
        self.by_label: dict[str, SyncPoint] = {}
        self.pauses: set[str] = set()
        """The labels of empty blocks within regions, at which a lane leaves its region for a while."""
        for block in list(flat.blocks):
            while (index := first_call(block, KINDS)) is not None:
                block = self._replace_call(block, index)
        flat.demote_values()

    def _line_of(self, block: ir.Block) -> str:
        return next(filter(None, map(ir.debug_suffix, block.instructions)), self._any_line)

    def _cut(self, block: ir.Block, index: int, point: SyncPoint) -> ir.Block:
        """Puts the point before that instruction, and returns the block that has the rest."""
        own = ir.Block(self._flat.new_label("stop"), [])
        rest = ir.Block(self._flat.new_label("rest"), block.instructions[index:])
        block.instructions = [*block.instructions[:index], f"br label %{own.label}"]
        own.instructions.append(f"br label %{rest.label}")
        after = self._flat.blocks.index(block) + 1
        self._flat.blocks[after:after] = [own, rest]
        self.by_label[own.label] = point
        return rest

    def _replace_call(self, block: ir.Block, index: int) -> ir.Block:
        call = block.instructions.pop(index)
        kind, line = KINDS[ir.callee(call)], ir.debug_suffix(call) or self._any_line
        rest = self._cut(block, index, SyncPoint(kind, line))
        if kind is StopKind.EXCHANGE:
            thread, value = f"ptr {STATE}, ptr {THREAD}", ir.value_in(ir.arguments(call)[0])
            block.instructions.insert(-1, f"call void @spmd_regions_post({thread}, i64 {value}){line}")
            rest.instructions.insert(0, f"{ir.result(call)} = call ptr @spmd_regions_received({thread}){line}")
        return rest

    def _add_at_start(self, block: ir.Block) -> None:
        self._cut(block, 0, SyncPoint(StopKind.CONVERGE, self._line_of(block)))

    def _add_on_backward_branches(self, loop: loops.Loop, kind: StopKind) -> None:
        header, last = f"%{loop.header.label}", loop.blocks[-1]
        own = ir.Block(self._flat.new_label("stop"), [f"br label {header}"])
        for block in loop.blocks:
            block.instructions[-1] = ir.replace_locals(block.terminator, {header: f"%{own.label}"})
        self._flat.blocks.insert(self._flat.blocks.index(last) + 1, own)
        self.by_label[own.label] = SyncPoint(kind, self._line_of(last))

    def region(self, start: ir.Block) -> tuple[list[ir.Block], list[str]]:
        """The blocks that run from there, and the labels of the points at which they end."""
        all_blocks = {block.label: block for block in self._flat.blocks}
        blocks, ends, seen = [start], dict[str, None](), {start.label}
        for block in blocks:
            for label in block.successors():
                if label in self.by_label:
                    ends[label] = None
                elif label not in seen:
                    seen.add(label)
                    blocks.append(all_blocks[label])
        return blocks, list(ends)

    def add_at_uniform_branches(self, variables: ThreadVariables) -> None:
        """Where all threads are together, a choice between points is made once, and outside the loops over threads."""
        all_blocks = {block.label: block for block in self._flat.blocks}
        targets: dict[str, None] = {}
        for block in self._flat.blocks:
            labels = list(dict.fromkeys(block.successors()))
            if len(labels) < 2 or not variables.divergent.isdisjoint([block.label, *labels]):
                continue
            sides = [all_blocks[label] for label in labels if not all_blocks[label].aborts]
            ends_of_sides = {frozenset(self.region(side)[1]) for side in sides}
            if len(ends_of_sides) > 1:
                targets |= dict.fromkeys(side.label for side in sides if side.label not in self.by_label)
        for label in targets:
            self._add_at_start(all_blocks[label])

    def _loops(self) -> list[loops.Loop]:
        """They must be found again after each point that is added."""
        return loops.among(self._flat.blocks)

    def add_at_strides(self, variables: ThreadVariables) -> None:
        """In a grid-stride loop, neighbouring threads touch neighbouring memory. So they take each step in turn."""
        headers = [loop.header for loop in self._loops() if variables.varying.intersection(wide_steps(loop))]
        for header in headers:
            loop = _with_header(self._loops(), header)
            if not any(block.label in self.by_label for block in loop.blocks):
                self._add_at_stride(loop, variables)

    def _add_at_stride(self, loop: loops.Loop, variables: ThreadVariables) -> None:
        self._add_on_backward_branches(loop, StopKind.STRIDE)

    def add_for_divergence(self) -> None:
        """After this, running the lanes at the earliest point gives the order in which fibers would run."""
        meetings = {label for label, point in self.by_label.items() if point.kind is not StopKind.STRIDE}
        meets = [block.label in meetings for block in self._flat.blocks]
        for block in reconvergence.after_skips(self._flat.blocks, meets):
            if block.label not in self.by_label and not self._may_run_ahead(block):
                self._add_at_start(block)
        for header in [loop.header for loop in reversed(self._loops())]:
            all_loops = self._loops()
            loop = _with_header(all_loops, header)
            points = [block for block in loop.blocks if block.label in self.by_label]
            if points and not _ends_each_iteration(points, loop, all_loops):
                self._add_on_backward_branches(loop, StopKind.CONVERGE)

    def add_pauses(self) -> None:
        """Turns each of a seed's switch points into a branch that is seldom taken. Call it last."""
        blocks = []
        for block in self._flat.blocks:
            instructions, block.instructions = block.instructions, []
            blocks.append(block)
            for instruction in instructions:
                if ir.callee(instruction) == reconvergence.SWITCH:
                    blocks += self._end_with_pause(blocks[-1], instruction)
                else:
                    blocks[-1].instructions.append(instruction)
        self._flat.blocks[:] = blocks

    def _end_with_pause(self, block: ir.Block, call: str) -> list[ir.Block]:
        """Returns the pause, and an empty block for what follows."""
        pause, rest, is_due = self._flat.new_label("pause"), self._flat.new_label("rest"), self._flat.new_name("v")
        site, line = ir.arguments(call)[0], ir.debug_suffix(call) or self._any_line
        block.instructions += [
            f"{is_due} = call zeroext i1 @spmd_seeded_must_pause(ptr {COUNTDOWNS}, {site}){line}",
            f"br i1 {is_due}, label %{pause}, label %{rest}",
        ]
        self.pauses.add(pause)
        return [ir.Block(pause, [f"br label %{rest}"]), ir.Block(rest, [])]

    def _may_run_ahead(self, start: ir.Block) -> bool:
        """Whether lanes need not join there, as nothing but branches lies between there and the thread's end."""
        blocks, ends = self.region(start)
        return not ends and all(len(block.instructions) == 1 for block in blocks)


def first_call(block: ir.Block, callees: Container[str]) -> int | None:
    return next((index for index, call in enumerate(block.instructions) if ir.callee(call) in callees), None)


def _with_header(all_loops: list[loops.Loop], header: ir.Block) -> loops.Loop:
    return next(loop for loop in all_loops if loop.header is header)


def _ends_each_iteration(points: list[ir.Block], loop: loops.Loop, all_loops: list[loops.Loop]) -> bool:
    """Whether lanes get to the next iteration only from the last of the loop's points, where they are together."""
    last = points[-1]
    if any(last in inner.blocks for inner in all_loops if inner.first > loop.first):
        return False
    # Walk backwards from the branches to the header. Every path must come to `last` before any other point.
    seen = [block for block in loop.blocks if loop.header.label in block.successors()]
    for block in seen:
        if block is last:
            continue
        if block is loop.header or block in points:
            return False
        seen += [earlier for earlier in loop.blocks if block.label in earlier.successors() and earlier not in seen]
    return True


def wide_steps(loop: loops.Loop) -> list[str]:
    """The variables that each iteration steps by a warp's width or more, or by an amount that is not constant."""
    steps = {name: ir.integer(step) for name, step in loops.steps(loop.blocks[-1]).items()}
    return [name for name, step in steps.items() if step is None or abs(step) >= WARP_SIZE]
