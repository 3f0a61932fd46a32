"""Reads the operands of instructions. An instruction is a string on one line.

Each `as_...` function gives a record for one kind of instruction, and None for any other. A field that is called an
operand or an address has its type, as in `ptr %p`. One that is called a value has none, as in `%p`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from spmd_ascend.compiler.ir.syntax import NAME, Unsuitable, cached, leading_type, opcode, operation, split

_CALLEE = re.compile(rf"(?:%{NAME} = )?(?:\w*tail )?(?:call|invoke) .*?([@%]{NAME})\(")
_ACCESS = re.compile(r"(load|store) (volatile )?(?!atomic )")
_ATOMIC = re.compile(r"(?:atomicrmw (?:volatile )?\w+|cmpxchg(?: weak)?(?: volatile)?|\w+ atomic(?: volatile)?) (.*)")
_FLAGS = re.compile(
    r"(?:(?:nuw|nsw|exact|disjoint|nneg|samesign|volatile|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*"
)
_RESULT_ATTRIBUTES = re.compile(r"(?:(?:noundef|zeroext|signext|nonnull|noalias|align \d+|\w+\([^()]*\)) )*")
_TARGET = re.compile(rf"label %({NAME})")
_SWITCH = re.compile(rf"switch (\w+) (.*?), label (%{NAME}) ")
_CASE = re.compile(rf"i\d+ (\S+), label (%{NAME})")
_COPIES = ("@llvm.memcpy.", "@llvm.memmove.")
_MEMORY_INTRINSICS = (*_COPIES, "@llvm.memset.")

FLOAT_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "frem"})
_BINARY = FLOAT_ARITHMETIC | {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem"}
_BINARY |= {"shl", "lshr", "ashr", "and", "or", "xor"}
FLOAT_CASTS = frozenset({"fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"})
_CASTS = FLOAT_CASTS | {"trunc", "zext", "sext", "ptrtoint", "inttoptr", "bitcast", "addrspacecast"}


def _skip(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub("", text, count=1)


def operands(instruction: str) -> list[str]:
    """What follows the opcode and its flags, split at the commas. Attached metadata is left out."""
    rest = _skip(_FLAGS, operation(instruction).partition(" ")[2])
    return [part for part in split(rest) if not part.startswith("!")]


def _type_and_value(operand: str) -> tuple[str, str]:
    type_ = leading_type(operand)
    return type_, operand[len(type_) + 1 :]


@cached
def callee(instruction: str) -> str:
    """Of a `call` or an `invoke`. It is empty for any other instruction, and a local name for an indirect call."""
    match = _CALLEE.match(instruction)
    return match[1] if match else ""


def is_indirect_call(instruction: str) -> bool:
    return callee(instruction).startswith("%")


def arguments(instruction: str) -> list[str]:
    """The operands of a call. Any other instruction has none."""
    match = _CALLEE.match(instruction) if callee(instruction) else None
    return split(instruction[match.end() :]) if match else []


class Access(NamedTuple):
    """A load or a store that is not atomic. `stored` is the operand that a store writes, and is empty for a load."""

    is_store: bool
    volatile: bool
    type: str
    address: str
    stored: str


@cached
def as_access(instruction: str) -> Access | None:
    match = _ACCESS.match(operation(instruction))
    if not match:
        return None
    first, address, *_ = split(match.string[match.end() :])
    is_store = match[1] == "store"
    return Access(is_store, bool(match[2]), leading_type(first), address, first if is_store else "")


def as_load(instruction: str) -> Access | None:
    access = as_access(instruction)
    return access if access and not access.is_store else None


def as_store(instruction: str) -> Access | None:
    access = as_access(instruction)
    return access if access and access.is_store else None


class Atomic(NamedTuple):
    """One of LLVM's own atomics: `atomicrmw`, `cmpxchg`, or an atomic load or store."""

    reads: bool
    writes: bool
    type: str
    address: str


def as_atomic(instruction: str) -> Atomic | None:
    match = _ATOMIC.match(operation(instruction)) if "atomic" in instruction or "cmpxchg" in instruction else None
    if not match:
        return None
    first, second, *_ = split(re.sub(r' syncscope\("\w*"\)', "", match[1]))
    kind = opcode(instruction)
    if kind in ("load", "store"):
        address = second.rpartition(" ")[0]  # without the ordering
        return Atomic(kind == "load", kind == "store", leading_type(first), address)
    return Atomic(True, True, leading_type(second), first)


class MemoryIntrinsic(NamedTuple):
    """A copy (memcpy or memmove) or a fill (memset), with its operands. The `source` of a fill is its byte."""

    is_copy: bool
    target: str
    source: str
    size: str

    @property
    def size_value(self) -> str:
        return self.size.removeprefix("i64 ").removeprefix("noundef ")

    @property
    def argument_list(self) -> str:
        """For a call of a function that takes the same three arguments."""
        return f"{self.target}, {self.source}, {self.size}"


def as_memory_intrinsic(instruction: str) -> MemoryIntrinsic | None:
    name = callee(instruction)
    if not name.startswith(_MEMORY_INTRINSICS):
        return None
    target, source, size, *_ = arguments(instruction)
    return MemoryIntrinsic(name.startswith(_COPIES), target, source, size)


def read_address(instruction: str) -> str | None:
    """Of a plain load or a copy."""
    if access := as_access(instruction):
        return None if access.is_store else access.address
    intrinsic = as_memory_intrinsic(instruction)
    return intrinsic.source if intrinsic and intrinsic.is_copy else None


def written_address(instruction: str) -> str | None:
    """Of a plain store, a copy or a fill."""
    if access := as_access(instruction):
        return access.address if access.is_store else None
    intrinsic = as_memory_intrinsic(instruction)
    return intrinsic.target if intrinsic else None


class Alloca(NamedTuple):
    """Clang always states the `alignment`. Some variables that the passes add have none."""

    type: str
    has_count: bool
    alignment: int | None


@cached
def as_alloca(instruction: str) -> Alloca | None:
    if opcode(instruction) != "alloca":
        return None
    type_, *rest = operands(instruction)
    stated = [int(part.removeprefix("align ")) for part in rest if part.startswith("align ")]
    return Alloca(type_, len(rest) > len(stated), stated[0] if stated else None)


def getelementptr_base(instruction: str) -> str | None:
    """The address to which a `getelementptr` adds its offset."""
    return split(instruction)[1] if opcode(instruction) == "getelementptr" else None


class Phi(NamedTuple):
    """`incoming` has each value with the block that it comes from, as in `("0", "%entry")`."""

    type: str
    incoming: list[tuple[str, str]]


def as_phi(instruction: str) -> Phi | None:
    if opcode(instruction) != "phi":
        return None
    first, *others = operands(instruction)
    type_, first_edge = _type_and_value(first)
    pairs = (split(edge.removeprefix("[")) for edge in (first_edge, *others))
    return Phi(type_, [(value, block) for value, block in pairs])


class Select(NamedTuple):
    """Its three operands."""

    condition: str
    if_true: str
    if_false: str


def as_select(instruction: str) -> Select | None:
    return Select(*operands(instruction)) if opcode(instruction) == "select" else None


class Binary(NamedTuple):
    """Arithmetic or logic on two values."""

    opcode: str
    type: str
    left: str
    right: str


def as_binary(instruction: str) -> Binary | None:
    if opcode(instruction) not in _BINARY:
        return None
    first, right = operands(instruction)
    return Binary(opcode(instruction), *_type_and_value(first), right)


class Comparison(NamedTuple):
    """An `icmp` or an `fcmp` of two values."""

    opcode: str
    predicate: str
    type: str
    left: str
    right: str


def as_comparison(instruction: str) -> Comparison | None:
    if opcode(instruction) not in ("icmp", "fcmp"):
        return None
    first, right = operands(instruction)
    predicate, _, left = first.partition(" ")
    return Comparison(opcode(instruction), predicate, *_type_and_value(left), right)


class Cast(NamedTuple):
    opcode: str
    source_type: str
    value: str
    target_type: str


def as_cast(instruction: str) -> Cast | None:
    if opcode(instruction) not in _CASTS:
        return None
    source, _, target_type = operands(instruction)[0].rpartition(" to ")
    return Cast(opcode(instruction), *_type_and_value(source), target_type)


def branch_targets(terminator: str) -> list[str]:
    """The labels, without their sigils."""
    return _TARGET.findall(terminator)


def branch_condition(instruction: str) -> str | None:
    """The value that decides a conditional `br` or a `switch`."""
    if not instruction.startswith(("br i1 ", "switch ")):
        return None
    return _type_and_value(operands(instruction)[0])[1]


class Switch(NamedTuple):
    """`cases` has each constant with its block, as in `("1", "%sw.bb")`."""

    type: str
    value: str
    default: str
    cases: list[tuple[str, str]]


def as_switch(instruction: str) -> Switch | None:
    match = _SWITCH.match(instruction)
    return Switch(match[1], match[2], match[3], _CASE.findall(instruction, match.end())) if match else None


def returned_operand(instruction: str) -> str | None:
    """Of a `ret` that returns something."""
    if opcode(instruction) != "ret":
        return None
    (operand,) = operands(instruction)
    return None if operand == "void" else operand


def result_type(instruction: str) -> str:
    """Raises `Unsuitable` where the type is not written in the instruction, as for `extractvalue`."""
    kind, parts = opcode(instruction), operands(instruction)
    if kind == "call":
        return leading_type(_skip(_RESULT_ATTRIBUTES, parts[0]))
    if kind in _BINARY or kind in ("fneg", "freeze", "load"):
        return leading_type(parts[0])
    if kind == "select":
        return leading_type(parts[1])
    if kind in ("icmp", "fcmp") and "<" not in instruction:
        return "i1"
    if kind == "getelementptr":
        return "ptr"
    if cast := as_cast(instruction):
        return cast.target_type
    raise Unsuitable
