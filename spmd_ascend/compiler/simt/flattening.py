"""Copies a function with some of its callees inlined, into a form that is easy to cut up.

In the result there are no phis, and no value is used outside its block: each such value has become a variable. Blocks
stay in source order, and keep their lines and inlined calls.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from spmd_ascend.compiler import ir

_MAX_INSTRUCTIONS = 40_000
_LOCAL = re.compile(rf'(?<!%)"[^"]*"|%{ir.NAME}')
_FLAGS = re.compile(r"(?:(?:nuw|nsw|exact|disjoint|nneg|volatile|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*")
_RESULT_ATTRIBUTES = re.compile(r"(?:(?:noundef|zeroext|signext|nonnull|noalias|align \d+|\w+\([^()]*\)) )*")
_OF_FIRST_OPERAND = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem fneg freeze load"


Inlines = Callable[[ir.Function, str], bool]
"""Asked about a function, and a call in it."""


class Unsuitable(Exception):
    """The function has something that these passes do not handle, so it is left to the reference engine."""


def renamed(text: str, names: dict[str, str]) -> str:
    return _LOCAL.sub(lambda match: names.get(match[0], match[0]), text)


def value_in(operand: str) -> str:
    """All of the value, without its type and attributes."""
    if operand.endswith((")", ">", "}", "]")):
        if expression := re.search(r"\b(getelementptr|ptrtoint|inttoptr)\b.*", operand):
            return expression[0]
        raise Unsuitable
    return ir.value_of(operand) if operand.endswith('"') else operand.rpartition(" ")[2]


def _after(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub("", text, count=1)


def _type_of(instruction: str) -> str:
    opcode, _, rest = ir.operation(instruction).partition(" ")
    operands = ir.split(_after(_FLAGS, rest))
    if opcode == "call":
        return ir.leading_type(_after(_RESULT_ATTRIBUTES, operands[0]))
    if opcode in _OF_FIRST_OPERAND.split() or opcode == "select":
        return ir.leading_type(operands[opcode == "select"])
    if opcode in ("icmp", "fcmp") and "<" not in rest:
        return "i1"
    if opcode == "getelementptr":
        return "ptr"
    if " to " in operands[0]:
        return operands[0].rpartition(" to ")[2]
    raise Unsuitable


class Flat:
    """`variables` has the type and the alignment of each, whose allocas are in no block."""

    def __init__(self, module: ir.Module, line: str, root: str, argument: str, inlines: Inlines) -> None:
        self._module, self._inlines, self._count, self._size = module, inlines, itertools.count(), 0
        self.variables: dict[str, tuple[str, int]] = {}
        self.blocks = [ir.Block(self.name("start")[1:], [])]
        # The calls may nest more deeply than Python's can, so they wait here.
        unfinished = [self._inline(f"call void {root}(ptr {argument}){line}", ())]
        while unfinished:
            if inner := next(unfinished[-1], None):
                unfinished.append(self._inline(*inner))
            else:
                unfinished.pop()
        self.blocks[-1].instructions.append("ret void")

    def name(self, hint: str) -> str:
        return f"%spmd.flat.{hint}.{next(self._count)}"

    def add_variable(self, type_: str, alignment: int = 1) -> str:
        self.variables[name := self.name("variable")] = type_, alignment
        return name

    def _inline(self, call: str, callers: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Yields each call in it that must be inlined before it goes on, with that one's callers."""
        function = self._module.functions[ir.callee(call) or ""]
        self._size += sum(len(block.instructions) for block in function.blocks)
        if function.name in callers or "..." in function.parameters or self._size > _MAX_INSTRUCTIONS:
            raise Unsuitable
        names = {name: self.name("v") for each in function.instructions() if (name := ir.result(each))}
        names |= {f"%{block.label}": self.name("b") for block in function.blocks}
        for parameter, argument in zip(function.parameters, ir.arguments(call), strict=True):
            value = value_in(argument)
            if struct := ir.by_value(parameter):
                value, original = self.add_variable(struct, 64), value
                self.blocks[-1].instructions.append(ir.memcpy(value, original, ir.size_of(struct)))
            names[ir.value_of(parameter)] = value
        result, after = ir.result(call), self.name("after")
        slot = self.add_variable(_type_of(call)) if result else None
        self.blocks[-1].instructions.append(f"br label {names[f'%{function.blocks[0].label}']}{ir.debug_suffix(call)}")
        inlined = {
            renamed(each, names).partition(", !")[0]
            for each in function.instructions()
            if ir.callee(each) and self._inlines(function, each)
        }
        for block in self._copy(function, names, ir.debug_suffix(call)):
            self.blocks.append(ir.Block(block.label, []))
            for instruction in block.instructions:
                if ir.opcode(instruction) == "ret":
                    returned = ir.split(instruction)[0].removeprefix("ret ")
                    self.blocks[-1].instructions += [f"store {returned}, ptr {slot}"] * bool(slot)
                    self.blocks[-1].instructions.append(f"br label {after}{ir.debug_suffix(instruction)}")
                elif instruction.partition(", !")[0] in inlined:
                    line = "" if ir.debug_suffix(instruction) else ir.debug_suffix(call)
                    yield instruction + line, [*callers, function.name]
                else:
                    self.blocks[-1].instructions.append(instruction)
        self.blocks.append(ir.Block(after[1:], [f"{result} = load {_type_of(call)}, ptr {slot}"] if result else []))

    def _copy(self, function: ir.Function, names: dict[str, str], call_line: str) -> list[ir.Block]:
        metadata = self._module.metadata
        site = self._module.add_metadata("distinct " + metadata[call_line.split()[-1]].removeprefix("distinct "))
        lines: dict[str, str] = {}

        def inlined(match: re.Match[str]) -> str:
            if match[1] not in lines:
                lines[match[1]] = self._module.add_metadata(f"{metadata[match[1]][:-1]}, inlinedAt: {site})")
            return f", !dbg {lines[match[1]]}"

        blocks = {names[f"%{each.label}"]: ir.Block(names[f"%{each.label}"][1:], []) for each in function.blocks}
        edges: list[tuple[str, str]] = []
        for block, original in zip(blocks.values(), function.blocks, strict=True):
            for text in original.instructions:
                if text.startswith("#"):
                    continue
                text = re.sub(r", !dbg (!\d+)", inlined, re.sub(r", !llvm.loop !\d+", "", renamed(text, names)))
                opcode, name = ir.opcode(text), ir.result(text) or ""
                if opcode == "alloca":
                    type_, *rest = ir.split(ir.operation(text).removeprefix("alloca "))
                    alignment = int(rest[0].split()[1]) if rest and rest[0].startswith("align") else 1
                    if alignment > 64 or any(not each.startswith(("align", "!")) for each in rest):
                        raise Unsuitable
                    self.variables[name] = type_, alignment
                elif opcode == "phi":
                    head, _, incoming = ir.operation(text).partition(" [ ")
                    type_ = _after(_FLAGS, head.removeprefix("phi "))
                    slot = self.add_variable(type_)
                    pairs = (ir.split(edge[1:]) for edge in ir.split(f"[ {incoming}") if edge[0] == "[")
                    edges += [(label, f"store {type_} {value}, ptr {slot}") for value, label in pairs]
                    block.instructions.append(f"{name} = load {type_}, ptr {slot}")
                elif opcode in ("indirectbr", "callbr", "invoke"):
                    raise Unsuitable
                else:
                    block.instructions.append(text)
        for label, store in edges:
            blocks[label].instructions.insert(-1, store)
        return list(blocks.values())

    def confine_values(self) -> None:
        """Call it once the blocks are cut."""
        homes = {
            name: (block, each) for block in self.blocks for each in block.instructions if (name := ir.result(each))
        }
        slots: dict[str, str] = {}
        for block in self.blocks:
            foreign = [
                n for each in block.instructions for n in ir.locals_in(each) if n in homes and homes[n][0] is not block
            ]
            names = {name: self.name("v") for name in dict.fromkeys(foreign)}
            loads = []
            for name, own in names.items():
                type_ = _type_of(homes[name][1])
                slots[name] = slots.get(name) or self.add_variable(type_)
                loads.append(f"{own} = load {type_}, ptr {slots[name]}")
            if names:
                block.instructions = loads + [renamed(each, names) for each in block.instructions]
        for block in self.blocks:
            instructions, block.instructions = block.instructions, []
            for each in instructions:
                block.instructions.append(each)
                if slot := slots.get(ir.result(each) or ""):
                    block.instructions.append(f"store {self.variables[slot][0]} {ir.result(each)}, ptr {slot}")
