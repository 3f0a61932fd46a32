"""Writes common instructions, and changed copies of instructions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from spmd_ascend.compiler.ir.instructions import arguments, callee
from spmd_ascend.compiler.ir.syntax import NAME, leading_type, split, value_of

MEMCPY_DECLARATION = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
MEMMOVE_DECLARATION = "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)"
MEMSET_DECLARATION = "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)"

_PREDECESSOR = re.compile(rf", %({NAME}) \]")
_EXPRESSION_OPCODES = r"getelementptr[ a-z]*?|ptrtoint|inttoptr|trunc|(?:add|sub|xor)[ a-z]*?"


def size_of(type_: str) -> str:
    """A constant expression for the bytes that the type takes in an array."""
    return f"ptrtoint (ptr getelementptr ({type_}, ptr null, i32 1) to i64)"


def memcpy(target: str, source: str, size: int | str) -> str:
    """The module must have MEMCPY_DECLARATION."""
    return f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)"


def memmove(target: str, source: str, size: int | str) -> str:
    """The module must have MEMMOVE_DECLARATION."""
    return f"call void @llvm.memmove.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)"


def memset(target: str, byte: int | str, size: int | str) -> str:
    """The module must have MEMSET_DECLARATION."""
    return f"call void @llvm.memset.p0.i64(ptr {target}, i8 {byte}, i64 {size}, i1 false)"


def with_value(operand: str, value: str) -> str:
    """The same type and attributes, on another value."""
    return operand.removesuffix(value_of(operand)) + value


def with_arguments(call: str, new: Iterable[str]) -> str:
    opening = f"{callee(call)}("
    return call.replace(opening + ", ".join(arguments(call)), opening + ", ".join(new), 1)


def with_address(instruction: str, address: str) -> str:
    """The same load, store or `getelementptr`, on another address."""
    first, _, *rest = split(instruction)
    return ", ".join([first, address, *rest])


def volatile(load: str) -> str:
    return load.replace(" = load ", " = load volatile ", 1)


def without_sret(text: str) -> str:
    """Makes the `sret` parameter of a call or a function's header an ordinary pointer.

    The attributes before it go too, because they promise that nobody else reaches that memory.
    """
    return re.sub(r'\(ptr [\w ]*sret\((?:"[^"]*"|[^()"])*\)', "(ptr", text, count=1)


def without_debug_info(text: str) -> str:
    """Of an instruction or a function's header."""
    return re.sub(r",? !dbg !\d+", "", text)


def without_metadata(instruction: str) -> str:
    return instruction.partition(", !")[0]


def without_loop_metadata(instruction: str) -> str:
    return re.sub(r", !llvm.loop !\d+", "", instruction)


def replace_predecessors(text: str, replacements: dict[str, str]) -> str:
    """Renames the blocks that phis take their values from. The labels have no sigils."""
    return _PREDECESSOR.sub(lambda match: f", %{replacements.get(match[1], match[1])} ]", text)


def replace_expressions(instruction: str, prefix: str, compute: Callable[[str], str]) -> str:
    """Takes out each constant expression that is constant no longer, as it has a value that starts with `prefix`.

    `compute` gets the expression as an operation, the innermost first. It returns the name of a value that holds
    the result, which must start with `prefix` too.
    """

    def replace(match: re.Match[str]) -> str:
        parts = split(match[2])
        if match[1].startswith(("add", "sub", "xor")):
            parts[1] = parts[1].removeprefix(leading_type(parts[1]))  # an instruction states the type only once
        return compute(f"{match[1]} {', '.join(parts)}")

    while prefix in instruction:
        pattern = rf"\b({_EXPRESSION_OPCODES}) \(([^()]*{re.escape(prefix)}[^()]*)\)"
        instruction, changes = re.subn(pattern, replace, instruction)
        if not changes:
            break
    return instruction
