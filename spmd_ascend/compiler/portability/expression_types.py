"""Finds the arithmetic types and the casts of expressions in the source. In the IR, implicit conversions hide both."""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.frontend.tokens import depth_change
from spmd_ascend.compiler.ir.debug_info import Node, text_of
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.users_text import Cursor

_SPELLINGS = {
    "bool": (),
    "int8_t": ("signed char",),
    "uint8_t": ("unsigned char",),
    "int16_t": ("short",),
    "uint16_t": ("unsigned short",),
    "int32_t": ("int",),
    "uint32_t": ("unsigned int", "unsigned"),
    "int64_t": ("long",),
    "uint64_t": ("unsigned long", "size_t"),
    "bfloat16_t": ("__bf16",),
    "half": ("_Float16",),
    "float": (),
    "double": (),
}
"""In the order in which arithmetic converts one to another."""

NAMES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
"""For each spelling of a type, the one that a message uses."""

_OPERATORS = {"(", ")", "+", "-", "*", "/"}


def name_of(type_: Node) -> str | None:
    return NAMES.get(text_of(type_, "name")) if type_.get("kind") == "!DIBasicType" else None


def arguments_in(words: list[str]) -> list[list[str]]:
    """It stops at a comma that may lie between a template's arguments."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += depth_change(word)
        if word != "," or depth:
            arguments[-1].append(word)
        elif arguments[-1].count("<") > arguments[-1].count(">"):
            return arguments[:-1]
        else:
            arguments.append([])
    return arguments


def before_conversion(code: DeviceCode, function: ir.Function, value: str, words: list[str]) -> str | None:
    """`value` is what the IR passes for those words. None stands for the type that it has there, or an unknown one."""
    words = code.text.expanded(words)
    while words[:1] == ["("] and Cursor(words, 0).partner().position == len(words) - 1:
        words = words[1:-1]
    if (cast := _type_in_cast(words)) is not None:
        return NAMES.get(" ".join(cast))
    definitions = ir.definitions_in(function.blocks)
    if value.startswith("%ref.tmp"):
        stores = filter(None, map(ir.as_store, function.instructions()))
        value = next((ir.value_of(store.stored) for store in stores if ir.value_of(store.address) == value), value)
    if value not in definitions:
        return _type_of_constants(code, words)
    conversion = ir.as_cast(definitions[value]) if value.startswith("%conv") else None
    load = ir.as_load(definitions.get(conversion.value if conversion else value, ""))
    debug = code.unit.debug
    for address, variable, _ in debug.variables(function):
        if load and address == ir.value_of(load.address) and words == [text_of(variable, "name")]:
            return name_of(debug.plain(debug.node(variable.get("type"))))
    if conversion is None:
        return None
    return NAMES.get(conversion.source_type, "bfloat16_t" if conversion.source_type == "bfloat" else "another integer")


def is_explicit(code: DeviceCode, function: ir.Function, conversion: str) -> bool:
    """Whether that instruction is written as a cast. Either way its place lies in its operand."""
    operand = code.token_of(conversion)
    if _ends_a_cast(code, operand.start_of_postfix().moved(-1)):
        return True
    bracket = operand.enclosing_bracket()
    while bracket.moved(-1).word == "(" and bracket.partner().moved(1).word == ")":
        bracket = bracket.moved(-1)
    before = bracket.moved(-1)
    is_named_cast = before.word == ">" and before.partner().moved(-1).word == "static_cast"
    if bracket.word != "(" or not (is_named_cast or _ends_a_cast(code, before) or _is_type(code, [before.word])):
        return False
    # In `float(n / 2.0f)` the conversion of n is implicit, which shows in a use of it within the brackets.
    inside = range(bracket.position, bracket.partner().position)
    uses = (use for use in function.instructions() if ir.result(conversion) in ir.used_values(use))
    return not any(code.token_of(use).position in inside for use in uses)


def _ends_a_cast(code: DeviceCode, cursor: Cursor) -> bool:
    return cursor.word == ")" and _is_type(code, cursor.enclosed()) and cursor.partner().moved(-1).word != "sizeof"


def _is_type(code: DeviceCode, words: list[str]) -> bool:
    spelling = " ".join(code.text.expanded(words))
    return spelling in NAMES or spelling in code.text.template_parameters


def _type_in_cast(words: list[str]) -> list[str] | None:
    """If the words may be a cast as a whole. `name(...)` may be one, and so may a macro's name."""
    first = Cursor(words, 0)
    if first.word == "(" and _is_one_operand(words[first.partner().position + 1 :]):
        return first.enclosed()
    name = first.after_scopes()
    opening = name.moved(1).partner().moved(1) if name.moved(1).word == "<" else name.moved(1)
    if opening.word in ("(", "{") and opening.partner().position == len(words) - 1:
        return name.moved(1).enclosed() if name.word.endswith("_cast") else words[: opening.position]
    return words if "?" in words else None


def _is_one_operand(words: list[str]) -> bool:
    """Whether no binary operator stands outside their brackets."""
    cursor = Cursor(words, 0)
    while cursor.word:
        if cursor.word in ("(", "[", "<"):
            cursor = cursor.partner()
        elif cursor.word in ("+", "-", "*", "/") and cursor.position:
            return False
        cursor = cursor.moved(1)
    return True


def _type_of_constants(code: DeviceCode, words: list[str]) -> str | None:
    """Of arithmetic on literals and named constants."""
    types = [_type_of_literal(word) or _type_of_constant(code, word) for word in words if word not in _OPERATORS]
    known = [type_ for type_ in types if type_]
    if not known or len(known) < len(types):
        return None
    return max(known if len(words) == 1 else [*known, "int32_t"], key=list(_SPELLINGS).index)


def _type_of_literal(word: str) -> str | None:
    if integer := re.fullmatch(r"(0x[\da-f]+|\d+)(u?)(l?)", word.lower()):
        digits, is_unsigned, is_long = integer.groups()
        if int(digits, 16 if "x" in digits else 10) >= 1 << 31:
            return None
        return f"{'u' if is_unsigned else ''}int{64 if is_long else 32}_t"
    if real := re.fullmatch(r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?(f?)", word.lower()):
        return "float" if real[1] else "double"
    return None


def _type_of_constant(code: DeviceCode, name: str) -> str | None:
    """If all that declares that name in the text gives it one type."""
    if not name.isidentifier():
        return None
    before = re.findall(rf"((?:(?:un)?signed\s+)?\w+|[&*>])\s+{name}\s*[=,>{{]", code.text.text)
    types = {NAMES.get(words) for words in before}
    return types.pop() if len(types) == 1 else None
