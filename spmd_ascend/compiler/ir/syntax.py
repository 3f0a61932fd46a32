"""The pieces of IR text: names, operands, types, and the outline that all instructions share.

A symbol keeps its sigil and any quotes, as in `@main` or `%"a b"`. An operand is a type, any attributes, and a value,
as in `ptr noundef %p`.
"""

from __future__ import annotations

import functools
import re

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_GLOBAL = re.compile(rf'"[^"]*"|(@{NAME})')
_LOCAL = re.compile(rf'"[^"]*"|(%{NAME})')
_RESULT = re.compile(rf"(%{NAME}) = ")
_BLOCK_START = re.compile(rf"({NAME}):")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')
_DEBUG_SUFFIX = re.compile(r", !dbg !\d+")

cached = functools.lru_cache(maxsize=1 << 16)
"""For what parses an instruction: the passes ask about each one many times."""


class Unsuitable(Exception):
    """The code has something that a pass does not handle. Threads with such code are left to run as fibers."""


def split(text: str) -> list[str]:
    """Splits at the commas that no bracket encloses, up to the first bracket that closes without having opened."""
    return list(_split(text))


@cached
def _split(text: str) -> list[str]:
    parts, start, depth, end = [], 0, 0, len(text)
    for match in _PUNCTUATION.finditer(text):
        mark = match[0]
        if mark in "([{<":
            depth += 1
        elif mark in ")]}>":
            depth -= 1
            if depth < 0:
                end = match.start()
                break
        elif mark == "," and depth == 0:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    last = text[start:end].strip()
    return [*parts, last] if last else parts


@cached
def leading_type(text: str) -> str:
    depth = 0
    for match in re.finditer(r'"[^"]*"|[][{}<> ]', text):
        if match[0] in "[{<":
            depth += 1
        elif match[0] in "]}>":
            depth -= 1
        elif match[0] == " " and depth == 0:
            return text[: match.start()]
    return text


@cached
def value_of(operand: str) -> str:
    """Of `ptr noundef %p`, `%p`. Of a constant expression, the global that it is made from."""
    if operand.endswith(")"):
        return next(iter(globals_in(operand)), "constant")
    match = re.search(rf"[@%]?{NAME}$", operand)
    return match[0] if match else operand


def value_in(operand: str) -> str:
    """Like `value_of`, but keeps a constant expression whole. A constant vector, array or struct is `Unsuitable`."""
    if operand.endswith((")", ">", "}", "]")):
        if expression := re.search(r"\b(getelementptr|ptrtoint|inttoptr)\b.*", operand):
            return expression[0]
        raise Unsuitable
    return value_of(operand) if operand.endswith('"') else operand.rpartition(" ")[2]


def integer(value: str) -> int | None:
    """None unless the value is a constant integer."""
    return int(value) if value.removeprefix("-").isdigit() else None


def globals_in(text: str) -> list[str]:
    return list(filter(None, _GLOBAL.findall(text))) if "@" in text else []


def locals_in(text: str) -> list[str]:
    """The names of values, and also those of blocks and of struct types."""
    return [symbol for symbol in _LOCAL.findall(text) if symbol]


def replace_globals(text: str, replacements: dict[str, str]) -> str:
    return _GLOBAL.sub(lambda match: replacements.get(match[0], match[0]), text) if "@" in text else text


def replace_locals(text: str, replacements: dict[str, str]) -> str:
    return _LOCAL.sub(lambda match: replacements.get(match[0], match[0]), text)


@cached
def result(instruction: str) -> str | None:
    match = _RESULT.match(instruction)
    return match[1] if match else None


@cached
def operation(instruction: str) -> str:
    """The instruction without the name of its result."""
    match = _RESULT.match(instruction)
    return instruction[match.end() :] if match else instruction


@cached
def opcode(instruction: str) -> str:
    return operation(instruction).partition(" ")[0].rstrip(",")


def used_values(instruction: str) -> list[str]:
    """The local names among its operands."""
    return locals_in(operation(instruction))


def is_debug_record(instruction: str) -> bool:
    """Such as `#dbg_declare(...)`, which stands among the instructions and does nothing."""
    return instruction.startswith("#")


def debug_suffix(instruction: str) -> str:
    """The text that gives a new instruction this one's source line. It is empty if this one has none."""
    match = _DEBUG_SUFFIX.search(instruction)
    return match[0] if match else ""


def label_of(line: str) -> str | None:
    """The label, if the line starts a block."""
    match = _BLOCK_START.match(line)
    return match[1] if match else None


def alignment(text: str) -> int:
    """That of an operand, an instruction or a global variable. It is 1 if none is stated."""
    stated = re.findall(r"\balign (\d+)", text)
    return int(stated[-1]) if stated else 1


def byval_type(parameter: str) -> str | None:
    """The type of a struct parameter that the ABI passes in memory."""
    _, found, rest = parameter.partition("byval(")
    return split(rest)[0] if found else None


def sret_type(parameter: str) -> str | None:
    """The type of a struct that the ABI returns through this parameter."""
    _, found, rest = parameter.partition(" sret(")
    return split(rest)[0] if found else None


@cached
def unquote(text: str) -> bytes:
    """The bytes of a quoted string."""

    def unescape(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])

    return re.sub(rb"\\(\\|\w\w)", unescape, text[1:-1].encode())
