"""The loops of a function, as the source has them.

Clang writes blocks in source order, so a loop is the run of blocks from the target of a backward branch to the last
such branch. Unlike a natural loop, that includes the code before a `break`.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from spmd_ascend.compiler import ir


@dataclass(frozen=True, eq=False)
class Loop:
    """`first` is the position of its header, and `entries` are the blocks outside that branch into it."""

    blocks: list[ir.Block]
    first: int
    entries: list[ir.Block]

    @property
    def header(self) -> ir.Block:
        return self.blocks[0]


def find(function: ir.Function) -> list[Loop]:
    return among(function.blocks)


def among(blocks: list[ir.Block]) -> list[Loop]:
    """Outer loops come before those within them. Loops that `goto` makes overlap are made to nest."""
    position = {block.label: index for index, block in enumerate(blocks)}
    edges = [(index, position[target]) for index, block in enumerate(blocks) for target in block.successors()]
    last = {target: source for source, target in edges if target <= source}
    sources: dict[int, list[int]] = defaultdict(list)
    for source, target in edges:
        sources[target].append(source)
    found = []
    for first in sorted(last, reverse=True):
        last[first] = max(last.get(index, 0) for index in range(first, last[first] + 1))
        inside = range(first, last[first] + 1)
        entries = sorted({source for index in inside for source in sources[index] if source not in inside})
        found.append(Loop(blocks[first : inside.stop], first, [blocks[index] for index in entries]))
    return found[::-1]


def steps(block: ir.Block) -> dict[str, str]:
    """The integer variables that the block adds to or subtracts from, each with the value that it steps by."""
    definitions = ir.definitions_in([block])
    found = {}
    for store in filter(None, map(ir.as_store, block.instructions)):
        step = ir.as_binary(definitions.get(ir.value_of(store.stored), ""))
        if step and step.opcode in ("add", "sub") and step.type.startswith("i"):
            old = ir.as_load(definitions.get(step.left, ""))
            if old and old.address == store.address:
                found[ir.value_of(store.address)] = step.right
    return found


def count_iterations(function: ir.Function, loop: Loop) -> tuple[str, str]:
    """Returns a variable that counts from 1 in each activation of the loop, and its new value in the header."""
    counter, old, new = (function.temporary(hint) for hint in ("counter", "old", "iteration"))
    for block in loop.entries:
        block.instructions.insert(-1, f"store i64 0, ptr {counter}")
    start = loop.header.first_after_phis()
    loop.header.instructions[start:start] = [
        f"{old} = load i64, ptr {counter}",
        f"{new} = add i64 {old}, 1",
        f"store i64 {new}, ptr {counter}",
    ]
    function.at_entry(f"{counter} = alloca i64")
    return counter, new
