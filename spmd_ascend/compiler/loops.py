"""The loops of a function, as the source has them.

Clang writes blocks in source order, so a loop is the run of blocks from the target of a backward branch to the last
such branch. Unlike a natural loop, that includes the code before a `break`.
"""

from __future__ import annotations

from dataclasses import dataclass

from spmd_ascend.compiler import ir


@dataclass(frozen=True, eq=False)
class Loop:
    blocks: list[ir.Block]
    first: int

    @property
    def header(self) -> ir.Block:
        return self.blocks[0]


def find(function: ir.Function) -> list[Loop]:
    """Outer loops come before those within them. Loops that `goto` makes overlap are made to nest."""
    position = {block.label: index for index, block in enumerate(function.blocks)}
    last = {
        position[target]: index
        for index, block in enumerate(function.blocks)
        for target in block.successors()
        if position[target] <= index
    }
    for first in sorted(last, reverse=True):
        last[first] = max(end for start, end in last.items() if first <= start <= last[first])
    return [Loop(function.blocks[first : last[first] + 1], first) for first in sorted(last)]


def count_iterations(function: ir.Function, loop: Loop) -> tuple[str, str]:
    """Returns a variable that counts from 1 in each activation of the loop, and its new value in the header."""
    counter, old, new = (function.temporary(hint) for hint in ("counter", "old", "iteration"))
    inside = {block.label for block in loop.blocks}
    for block in function.blocks:
        if block.label not in inside and not inside.isdisjoint(block.successors()):
            block.instructions.insert(-1, f"store i64 0, ptr {counter}")
    start = loop.header.first_after_phis()
    loop.header.instructions[start:start] = [
        f"{old} = load i64, ptr {counter}",
        f"{new} = add i64 {old}, 1",
        f"store i64 {new}, ptr {counter}",
    ]
    function.at_entry(f"{counter} = alloca i64")
    return counter, new
