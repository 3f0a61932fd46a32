"""Tells the memory that only one activation of a function can reach from memory that others may share."""

from __future__ import annotations

import re
from typing import NamedTuple

from spmd_ascend.compiler import ir

_COPIES = ("@llvm.memcpy.", "@llvm.memmove.")
_FILL = "@llvm.memset."
_ATOMIC = re.compile(r"(?:atomicrmw (?:volatile )?\w+|cmpxchg(?: weak)?(?: volatile)?|\w+ atomic(?: volatile)?) (.*)")


class Atomic(NamedTuple):
    """One of the compiler's own atomics. `address` is the whole operand, as in `ptr %p`."""

    reads: bool
    writes: bool
    type: str
    address: str


def atomic(instruction: str) -> Atomic | None:
    match = _ATOMIC.match(ir.operation(instruction))
    if not match:
        return None
    first, second, *_ = ir.split(re.sub(r' syncscope\("\w*"\)', "", match[1]))
    opcode = ir.opcode(instruction)
    if opcode in ("load", "store"):
        return Atomic(opcode == "load", opcode == "store", ir.leading_type(first), second.rpartition(" ")[0])
    return Atomic(True, True, ir.leading_type(second), first)


def is_copy(instruction: str) -> bool:
    return (ir.callee(instruction) or "").startswith(_COPIES)


def is_fill(instruction: str) -> bool:
    return (ir.callee(instruction) or "").startswith(_FILL)


def read_addresses(instruction: str) -> list[str]:
    access = ir.access(instruction)
    return [access.address] if access and not access.is_store else ir.arguments(instruction)[1:2] * is_copy(instruction)


def written_addresses(instruction: str) -> list[str]:
    if access := ir.access(instruction):
        return [access.address] * access.is_store
    return ir.arguments(instruction)[:1] * (is_copy(instruction) or is_fill(instruction))


class Pointers:
    """Before optimisation every variable is an alloca, so following offsets back to their base is enough."""

    def __init__(self, function: ir.Function) -> None:
        self.definitions = {name: each for each in function.instructions() if (name := ir.result(each))}
        self.variables = {
            name: ir.split(ir.operation(each).removeprefix("alloca "))[0]
            for name, each in self.definitions.items()
            if ir.opcode(each) == "alloca"
        }
        for parameter in function.parameters:
            # A struct is returned into a local variable of the caller's: hidden_accesses.py sees to that.
            if struct := ir.by_value(parameter) or ir.returned(parameter):
                self.variables[ir.value_of(parameter)] = struct

    def base(self, operand: str) -> str:
        value = ir.value_of(operand)
        while ir.opcode(self.definitions.get(value, "")) == "getelementptr":
            value = ir.value_of(ir.split(self.definitions[value])[1])
        return value

    def is_shared(self, operand: str) -> bool:
        """Globals are not: device code has only constants and built-in variables."""
        base = self.base(operand)
        return base not in self.variables and not base.startswith("@")
