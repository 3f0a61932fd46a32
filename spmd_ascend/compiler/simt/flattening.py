"""Copies a function with some of its callees inlined, into a form that is easy to cut up (fission.py).

Method: ordinary inlining, after which each phi, and each value that is used outside its block, becomes a variable.
Blocks stay in source order, and instructions keep their lines and the calls that they were inlined through.

Source: the second step is what LLVM's `reg2mem` does.

Refuses, by raising `ir.Unsuitable`: recursion, variadic functions, computed gotos, arrays of variable length, variables
that are aligned to more than 64 bytes, and more than 40,000 instructions.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import InlinedLines, declared_address

_MAX_INSTRUCTIONS = 40_000
_MAX_ALIGNMENT = 64
_WORD_TYPES = {"i1", "i8", "i16", "i32", "i64", "half", "bfloat", "float", "double", "ptr"}

ShouldInline = Callable[[ir.Function, str], bool]
"""It is asked about a function, and a call in that function."""


class Variable(NamedTuple):
    type: str
    alignment: int


class FlatFunction:
    """The allocas of its `variables` are in none of its blocks."""

    def __init__(self, module: ir.Module, call: str, should_inline: ShouldInline) -> None:
        """It does what `call` does, which must have a line and no result."""
        self._module, self._should_inline = module, should_inline
        self._numbers, self._size = itertools.count(), 0
        self.variables: dict[str, Variable] = {}
        self.declarations: dict[str, str] = {}
        """The debug record of each variable that the source names."""
        self.blocks = [ir.Block(self.new_label("start"), [])]
        # The calls may nest more deeply than Python's can, so they wait here.
        unfinished = [self._inline(call, ())]
        while unfinished:
            if inner := next(unfinished[-1], None):
                unfinished.append(self._inline(*inner))
            else:
                unfinished.pop()
        self._append("ret void")

    def new_name(self, hint: str) -> str:
        return f"{ir.TEMPORARY_PREFIX}flat.{hint}.{next(self._numbers)}"

    def new_label(self, hint: str) -> str:
        return self.new_name(hint).removeprefix("%")

    def _add_variable(self, type_: str, alignment: int = 1) -> str:
        name = self.new_name("variable")
        self.variables[name] = Variable(type_, alignment)
        return name

    def _append(self, instruction: str) -> None:
        self.blocks[-1].instructions.append(instruction)

    def _inline(self, call: str, callers: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        """Appends the callee's code. Yields each call in it that must be inlined first, with that one's callers."""
        function, call_line = self._module.functions[ir.callee(call)], ir.debug_suffix(call)
        self._size += sum(len(block.instructions) for block in function.blocks)
        if function.name in callers or "..." in function.parameters or self._size > _MAX_INSTRUCTIONS:
            raise ir.Unsuitable
        names = {name: self.new_name("v") for name in ir.definitions_in(function.blocks)}
        names |= {f"%{block.label}": self.new_name("b") for block in function.blocks}
        names |= self._pass_arguments(function, call)
        result, after = ir.result(call), self.new_label("after")
        slot = self._add_variable(ir.result_type(call)) if result else None
        self._append(f"br label {names[f'%{function.blocks[0].label}']}{call_line}")
        to_inline = {
            ir.without_metadata(ir.replace_locals(instruction, names))
            for instruction in function.instructions()
            if ir.callee(instruction) and self._should_inline(function, instruction)
        }
        for block in self._copy(function, names, InlinedLines(self._module, call)):
            self.blocks.append(ir.Block(block.label, []))
            for instruction in block.instructions:
                if ir.opcode(instruction) == "ret":
                    if slot:
                        self._append(f"store {ir.returned_operand(instruction)}, ptr {slot}")
                    self._append(f"br label %{after}{ir.debug_suffix(instruction)}")
                elif ir.without_metadata(instruction) in to_inline:
                    with_line = instruction if ir.debug_suffix(instruction) else instruction + call_line
                    yield with_line, [*callers, function.name]
                else:
                    self._append(instruction)
        self.blocks.append(ir.Block(after, [f"{result} = load {ir.result_type(call)}, ptr {slot}"] if result else []))

    def _pass_arguments(self, function: ir.Function, call: str) -> dict[str, str]:
        """Returns the value that stands for each parameter. A struct that is passed by value is copied."""
        values = {}
        for parameter, argument in zip(function.parameters, ir.arguments(call), strict=True):
            value = ir.value_in(argument)
            if struct := ir.byval_type(parameter):
                copy = self._add_variable(struct, _MAX_ALIGNMENT)
                self._append(ir.memcpy(copy, value, ir.size_of(struct)))
                value = copy
            values[ir.value_of(parameter)] = value
        return values

    def _copy(self, function: ir.Function, names: dict[str, str], lines: InlinedLines) -> list[ir.Block]:
        """The function's blocks under new names. Its allocas and phis become variables of this function."""
        blocks: dict[str, ir.Block] = {}
        stores_for_phis: list[tuple[str, str]] = []
        for original in function.blocks:
            label = names[f"%{original.label}"]
            block = blocks[label] = ir.Block(label[1:], [])
            for instruction in itertools.filterfalse(ir.is_debug_record, original.instructions):
                instruction = lines.apply(ir.without_loop_metadata(ir.replace_locals(instruction, names)))
                name = ir.result(instruction) or ""
                if alloca := ir.as_alloca(instruction):
                    alignment = alloca.alignment or 1
                    if alloca.has_count or alignment > _MAX_ALIGNMENT:
                        raise ir.Unsuitable
                    self.variables[name] = Variable(alloca.type, alignment)
                elif phi := ir.as_phi(instruction):
                    slot = self._add_variable(phi.type)
                    for value, predecessor in phi.incoming:
                        stores_for_phis.append((predecessor, f"store {phi.type} {value}, ptr {slot}"))
                    block.instructions.append(f"{name} = load {phi.type}, ptr {slot}")
                elif ir.opcode(instruction) in ("indirectbr", "callbr", "invoke"):
                    raise ir.Unsuitable
                else:
                    block.instructions.append(instruction)
        for record in filter(ir.is_debug_record, function.instructions()):
            address = declared_address(record) or ""
            if names.get(address) in self.variables:
                self.declarations[names[address]] = lines.apply(record)
        for predecessor, store in stores_for_phis:
            blocks[predecessor].instructions.insert(-1, store)
        return list(blocks.values())

    def join_variables(self, names: Sequence[str]) -> None:
        """Makes those that fit a word the elements of one array, so that a single address serves for all."""
        words = [name for name in names if self._fits_a_word(name)]
        if not words:
            return
        whole, numbers = self._add_variable(f"[{len(words)} x i64]", 8), {name: n for n, name in enumerate(words)}
        for name in words:
            del self.variables[name]
        for block in self.blocks:
            used = (name for instruction in block.instructions for name in ir.locals_in(instruction))
            fields = {name: self.new_name("v") for name in dict.fromkeys(used) if name in numbers}
            block.instructions = [
                *(f"{new} = getelementptr i64, ptr {whole}, i64 {numbers[old]}" for old, new in fields.items()),
                *(ir.replace_locals(instruction, fields) for instruction in block.instructions),
            ]

    def _fits_a_word(self, name: str) -> bool:
        type_, alignment = self.variables[name]
        return type_ in _WORD_TYPES and alignment <= 8

    def demote_values(self) -> None:
        """Passes each value that is used outside its block through a variable. Call it again after cutting blocks."""
        definitions = ir.definitions_in(self.blocks)
        slots: dict[str, str] = {}
        for block in self.blocks:
            own = ir.definitions_in([block])
            used = dict.fromkeys(name for instruction in block.instructions for name in ir.locals_in(instruction))
            reloaded = {name: self.new_name("v") for name in used if name in definitions and name not in own}
            if not reloaded:
                continue
            loads = []
            for name, new_name in reloaded.items():
                type_ = ir.result_type(definitions[name])
                if name not in slots:
                    slots[name] = self._add_variable(type_)
                loads.append(f"{new_name} = load {type_}, ptr {slots[name]}")
            block.instructions = loads + [
                ir.replace_locals(instruction, reloaded) for instruction in block.instructions
            ]
        for block in self.blocks:
            instructions, block.instructions = block.instructions, []
            for instruction in instructions:
                block.instructions.append(instruction)
                if (result := ir.result(instruction)) in slots:
                    slot = slots[result]
                    block.instructions.append(f"store {self.variables[slot].type} {result}, ptr {slot}")
