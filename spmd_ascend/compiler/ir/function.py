"""A function, as blocks of instructions that passes can edit."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from spmd_ascend.compiler.ir.instructions import branch_targets
from spmd_ascend.compiler.ir.syntax import debug_suffix, globals_in, label_of, opcode, result, split
from spmd_ascend.compiler.ir.writing import replace_predecessors

TEMPORARY_PREFIX = "%spmd."
"""How the names of the values and blocks that passes add start."""

_CONTINUATION = re.compile(r"\n(?:    +(?!#dbg| )|  (?=\]))")  # within a `switch` or an `invoke`


@dataclass(eq=False)
class Block:
    label: str
    instructions: list[str]

    @property
    def terminator(self) -> str:
        return self.instructions[-1]

    @property
    def aborts(self) -> bool:
        """Whether it ends in `unreachable`, as after a failing assert."""
        return opcode(self.instructions[-1]) == "unreachable"

    def successors(self) -> list[str]:
        return branch_targets(self.instructions[-1])

    def first_after_phis(self) -> int:
        return next(index for index, instruction in enumerate(self.instructions) if opcode(instruction) != "phi")


def instructions_in(blocks: Iterable[Block]) -> Iterator[str]:
    return (instruction for block in blocks for instruction in block.instructions)


def definitions_in(blocks: Iterable[Block]) -> dict[str, str]:
    """The instruction that defines each value."""
    return {
        name: instruction for block in blocks for instruction in block.instructions if (name := result(instruction))
    }


class Function:
    """A declaration has no body. The body stays one string until someone asks for its blocks."""

    def __init__(self, header: str, body: str | None) -> None:
        self.header, self._body = header, body
        self._blocks: list[Block] | None = None
        self._temporaries = 0
        self.name = globals_in(header)[0]

    def copy(self) -> Function:
        other = copy.copy(self)
        other._blocks = self._blocks and [Block(block.label, list(block.instructions)) for block in self._blocks]
        return other

    @property
    def defined(self) -> bool:
        return self._body is not None

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            self._blocks = []
            for line in filter(None, _CONTINUATION.sub(" ", self._body or "").split("\n")):
                if label := label_of(line):
                    self._blocks.append(Block(label, []))
                elif self._blocks:
                    self._blocks[-1].instructions.append(line.strip())
                else:  # clang's own helpers give their entry no name, so it has the number after their parameters'
                    unnamed = re.findall(r" %\d+[,)]", self.header)
                    self._blocks.append(Block(str(len(unnamed)), [line.strip()]))
        return self._blocks

    def instructions(self) -> Iterator[str]:
        return instructions_in(self.blocks)

    def _around_parameters(self) -> tuple[str, list[str], str]:
        before, _, rest = self.header.partition(f"{self.name}(")
        parameters = split(rest)
        return before, parameters, rest[len(", ".join(parameters)) + 1 :]

    @property
    def scalar_return_type(self) -> str:
        """Of a function that returns void, a number or a pointer."""
        return self._around_parameters()[0].split()[-1]

    @property
    def parameters(self) -> list[str]:
        return self._around_parameters()[1]

    def set_parameters(self, parameters: Iterable[str]) -> None:
        before, _, after = self._around_parameters()
        self.header = f"{before}{self.name}({', '.join(parameters)}){after}"

    def add_attribute(self, attribute: str) -> None:
        """Only for a definition."""
        before, parameters, after = self._around_parameters()
        after = re.sub(r"^( (?:local_)?unnamed_addr)?", rf"\g<0> {attribute}", after)
        self.header = f"{before}{self.name}({', '.join(parameters)}){after}"

    def temporary(self, hint: str) -> str:
        """A new name for a value."""
        self._temporaries += 1
        return f"{TEMPORARY_PREFIX}{hint}.{self._temporaries}"

    def any_line(self) -> str:
        """A debug suffix for a new call, which must have one if it is to be inlined."""
        return next(filter(None, map(debug_suffix, self.instructions())), "")

    def line_of(self, instruction: str) -> str:
        """The debug suffix for a new call beside that instruction."""
        return debug_suffix(instruction) or self.any_line()

    def at_entry(self, *instructions: str) -> None:
        self.blocks[0].instructions[:0] = instructions

    def expand(self, replace: Callable[[str], Iterable[str]], blocks: Iterable[Block] | None = None) -> None:
        """Replaces each instruction by what `replace` gives for it."""
        for block in self.blocks if blocks is None else blocks:
            block.instructions = [new for old in block.instructions for new in replace(old)]

    def split_block(self, block: Block, index: int) -> Block:
        """Moves the instructions from `index` on to a new block behind it, which leaves `block` unterminated."""
        rest = Block(self.temporary("rest")[1:], block.instructions[index:])
        del block.instructions[index:]
        self.blocks.insert(self.blocks.index(block) + 1, rest)
        targets = set(rest.successors())
        successors = [other for other in self.blocks if other.label in targets]
        self.expand(lambda instruction: [replace_predecessors(instruction, {block.label: rest.label})], successors)
        return rest

    def text(self) -> str:
        if not self.defined:
            return self.header
        if self._blocks is None:
            return f"{self.header} {{\n{self._body}}}"
        body = "".join(f"{block.label}:\n  " + "\n  ".join(block.instructions) + "\n" for block in self._blocks)
        return f"{self.header} {{\n{body}}}"
