"""Which branches decide whether a block runs, within one round of a loop or one call of a function."""

from __future__ import annotations

from collections import defaultdict

from spmd_ascend.compiler import ir

# These stand for labels. A round ends by leaving, or by going on: to a loop's next round, or back to the caller.
_END, _GOES_ON = "", " "


class ControlFlow:
    """`blocks` are those of a loop or of a function, and start with its header or its entry."""

    def __init__(self, blocks: list[ir.Block], function: ir.Function) -> None:
        """A branch to a block that aborts, such as a failing assert, is no way out."""
        self.blocks = blocks
        self.exits: list[ir.Block] = []
        self._predecessors: dict[str, list[str]] = defaultdict(list)
        labels = {block.label for block in blocks}
        aborts = {block.label for block in function.blocks if block.aborts}
        for block in blocks:
            targets = set(block.successors()) - aborts
            returns = ir.opcode(block.terminator) == "ret"
            if returns or targets - labels:
                self.exits.append(block)
                self._predecessors[_END].append(block.label)
            if returns or blocks[0].label in targets:
                self._predecessors[_END].append(block.label)
                self._predecessors[_GOES_ON].append(block.label)
            for target in (targets & labels) - {blocks[0].label}:
                self._predecessors[target].append(block.label)

    def deciders(self, block: ir.Block) -> list[ir.Block]:
        """The blocks from which a round can go on to `block`, and can also end without it."""
        labels = self._ancestors(block.label, avoiding=None) & self._ancestors(_END, avoiding=block.label)
        return [other for other in self.blocks if other.label in labels]

    def is_unavoidable(self, block: ir.Block) -> bool:
        """Whether it runs in each round that leads to another, or in each call that returns."""
        return self.blocks[0].label not in self._ancestors(_GOES_ON, avoiding=block.label)

    def _ancestors(self, label: str, avoiding: str | None) -> set[str]:
        found: set[str] = set()
        waiting = [label]
        while waiting:
            new = set(self._predecessors[waiting.pop()]) - found - {avoiding}
            found |= new
            waiting += new
        return found
