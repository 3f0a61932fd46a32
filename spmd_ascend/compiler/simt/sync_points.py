"""Cuts flattened thread code at its stops: the places where a thread lets others catch up (fission.py)."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.simt import reconvergence
from spmd_ascend.compiler.simt.flattening import Flat, value_in
from spmd_ascend.compiler.simt.thread_variables import Variables

STATE, THREAD = "%spmd.regions", "%spmd.thread"
"""The spmd::Regions, and the variable that has the running thread's number."""


class Kind(IntEnum):
    """spmd::StopKind."""

    CONVERGE = 0
    EXCHANGE = 1
    BARRIER = 2
    STRIDE = 3


KINDS = {
    "@spmd_converge": Kind.CONVERGE,
    "@spmd_atomic_turn": Kind.CONVERGE,
    "@spmd_lanes_barrier": Kind.CONVERGE,
    "@spmd_warp_exchange": Kind.EXCHANGE,
    "@spmd_barrier": Kind.BARRIER,
}
_WIDE_STEP = 32


class Stop(NamedTuple):
    kind: Kind
    line: str


class Stops:
    """Each stop is an empty block, so any branch to it is the end of a region."""

    def __init__(self, flat: Flat, any_line: str) -> None:
        self._flat, self._any_line = flat, any_line
        self.at: dict[str, Stop] = {}
        for block in list(flat.blocks):
            while (
                index := next((i for i, each in enumerate(block.instructions) if ir.callee(each) in KINDS), -1)
            ) >= 0:
                block = self._replace_call(block, index)
        flat.confine_values()

    def _line_of(self, block: ir.Block) -> str:
        return next(filter(None, map(ir.debug_suffix, block.instructions)), self._any_line)

    def _cut(self, block: ir.Block, index: int, stop: Stop) -> ir.Block:
        own, rest = (ir.Block(self._flat.name(hint)[1:], []) for hint in ("stop", "rest"))
        block.instructions, rest.instructions = block.instructions[:index], block.instructions[index:]
        block.instructions.append(f"br label %{own.label}")
        own.instructions.append(f"br label %{rest.label}")
        after = self._flat.blocks.index(block) + 1
        self._flat.blocks[after:after] = [own, rest]
        self.at[own.label] = stop
        return rest

    def _replace_call(self, block: ir.Block, index: int) -> ir.Block:
        call = block.instructions.pop(index)
        kind, line = KINDS[ir.callee(call) or ""], ir.debug_suffix(call) or self._any_line
        rest = self._cut(block, index, Stop(kind, line))
        if kind is Kind.EXCHANGE:
            value = value_in(ir.arguments(call)[0])
            block.instructions.insert(-1, f"call void @spmd_regions_post(ptr {STATE}, ptr {THREAD}, i64 {value}){line}")
            rest.instructions.insert(
                0, f"{ir.result(call)} = call ptr @spmd_regions_received(ptr {STATE}, ptr {THREAD}){line}"
            )
        return rest

    def _add_at_start(self, block: ir.Block, kind: Kind = Kind.CONVERGE) -> None:
        self._cut(block, 0, Stop(kind, self._line_of(block)))

    def _add_on_edges(self, sources: list[ir.Block], target: ir.Block, after: ir.Block, kind: Kind) -> None:
        own = ir.Block(self._flat.name("stop")[1:], [f"br label %{target.label}"])
        for block in sources:
            block.instructions[-1] = re.sub(rf"%{re.escape(target.label)}\b", f"%{own.label}", block.instructions[-1])
        self._flat.blocks.insert(self._flat.blocks.index(after) + 1, own)
        self.at[own.label] = Stop(kind, self._line_of(after))

    def region(self, start: ir.Block) -> tuple[list[ir.Block], list[str]]:
        """The blocks that run from there, and the stops at which they end."""
        by_label = {block.label: block for block in self._flat.blocks}
        blocks, ends = [start], dict[str, None]()
        for block in blocks:
            for label in block.successors():
                if label in self.at:
                    ends[label] = None
                elif by_label[label] not in blocks:
                    blocks.append(by_label[label])
        return blocks, list(ends)

    def add_at_uniform_branches(self, variables: Variables) -> None:
        """Where all threads are together, a choice between stops is made once, and outside the loops over threads."""
        by_label = {block.label: block for block in self._flat.blocks}
        targets: dict[str, None] = {}
        for block in self._flat.blocks:
            sides = [by_label[label] for label in dict.fromkeys(block.successors())]
            if len(sides) < 2 or any(each.label in variables.divergent for each in (block, *sides)):
                continue
            sides = [side for side in sides if ir.opcode(side.instructions[-1]) != "unreachable"]
            if len({frozenset(self.region(side)[1]) for side in sides}) > 1:
                targets |= dict.fromkeys(side.label for side in sides if side.label not in self.at)
        for label in targets:
            self._add_at_start(by_label[label])

    def _loops(self) -> list[loops.Loop]:
        return loops.among(self._flat.blocks)

    def add_at_strides(self, variables: Variables) -> None:
        """In a grid-stride loop, neighbouring threads touch neighbouring memory. So they take each step in turn."""
        for header in [loop.header for loop in self._loops() if variables.varying.intersection(wide_steps(loop))]:
            loop = next(each for each in self._loops() if each.header is header)
            if not any(block.label in self.at for block in loop.blocks):
                self._add_on_edges(loop.blocks, header, loop.blocks[-1], Kind.STRIDE)

    def add_for_divergence(self) -> None:
        """Then running the lanes at the earliest stop is what the reference engine does with its places."""
        strides = {label for label, stop in self.at.items() if stop.kind is Kind.STRIDE}
        has_stop = [block.label in self.at and block.label not in strides for block in self._flat.blocks]
        for block in reconvergence.after_skips(self._flat.blocks, has_stop):
            if block.label not in self.at and not self._only_ends(block):
                self._add_at_start(block)
        for header in [loop.header for loop in reversed(self._loops())]:
            all_loops = self._loops()
            loop = next(each for each in all_loops if each.header is header)
            inside = [block for block in loop.blocks if block.label in self.at]
            if inside and not self._ends_each_iteration(inside, loop, all_loops):
                self._add_on_edges(loop.blocks, header, loop.blocks[-1], Kind.CONVERGE)

    def _only_ends(self, block: ir.Block) -> bool:
        blocks, ends = self.region(block)
        return not ends and all(len(each.instructions) == 1 for each in blocks)

    def _ends_each_iteration(self, inside: list[ir.Block], loop: loops.Loop, all_loops: list[loops.Loop]) -> bool:
        """Whether lanes get to the next iteration only from the loop's last stop, where they are together."""
        if any(inside[-1] in each.blocks for each in all_loops if each.first > loop.first):
            return False
        seen = [block for block in loop.blocks if loop.header.label in block.successors()]
        for block in seen:
            if block is not inside[-1]:
                if block is loop.header or block in inside:
                    return False
                seen += [each for each in loop.blocks if block.label in each.successors() and each not in seen]
        return True


def wide_steps(loop: loops.Loop) -> list[str]:
    """The variables that each iteration steps by a warp's width or more, or by an amount that is not constant."""
    steps = loops.steps(loop.blocks[-1]).items()
    return [name for name, step in steps if not step.lstrip("-").isdigit() or abs(int(step)) >= _WIDE_STEP]
