"""Turns a tiling key back into the template arguments of the kernel's instance.

Method: the lists ASCENDC_TPL_ARGS_DECL and ASCENDC_TPL_SEL are read from the kernel's text after its macros have been
expanded, as the vendor's build reads them. A key holds the parameters in their order, from bit 0 up. An integer is
there as its index in its list, and anything else as its value. The host's template_argument.h packs them so.

Source: the vendor's manual describes the lists, and not the packing. Both ends of that are ours.
"""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spmd_ascend.compiler.frontend.tokens import Token, closing, depth_change, spelled
from spmd_ascend.compiler.toolchain import clang
from spmd_ascend.operators.calls import Call, Tensor

_PREFIX = "ASCENDC_TPL_"
_RANGES, _LIST, _MIXED = range(3)
_KERNEL_TYPES = (
    *("AIV_ONLY", "AIC_ONLY", "MIX_AIV_1_0", "MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2"),
    *("AICORE", "VECTORCORE", "MIX_AICORE", "MIX_VECTOR_CORE"),
)
_NOT_PARAMETERS = ("KERNEL_TYPE_SEL", "DETERMINISTIC_SEL", "TILING_STRUCT_SEL")
_OPERATIONS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
    ast.BitOr: operator.or_,
}


class Argument(NamedTuple):
    name: str
    value: int


class _Use(NamedTuple):
    """A use of one of the macros. Its `name` lacks their common prefix."""

    name: str
    items: list[list[Token]]


class _Parameter(NamedTuple):
    name: str
    bits: int
    values: Sequence[int]
    is_indexed: bool


class TemplateLists:
    """The lists of one variant of a kernel. Its methods raise ValueError for a list that they cannot read."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._declaration = _first_use(tokens, "ARGS_DECL")
        self._selections = _first_use(tokens, "SEL")

    def __bool__(self) -> bool:
        return self._declaration is not None

    def arguments(self, key: int) -> list[Argument] | None:
        """None if no values that the declaration lists give this key."""
        assert self._declaration
        found = []
        for item in self._declaration.items[1:]:
            parameter = _declared(_as_use(item))
            key, field = divmod(key, 1 << parameter.bits)
            if parameter.is_indexed and field >= len(parameter.values):
                return None
            found.append(Argument(parameter.name, parameter.values[field] if parameter.is_indexed else field))
        return None if key else found

    def selects(self, arguments: Sequence[Argument], call: Call) -> bool:
        """Whether the vendor's build would have made this instance."""
        selections = self._selections.items if self._selections else []
        return not selections or any(_allows(_as_use(selection), arguments, call) for selection in selections)


def _first_use(tokens: Sequence[Token], name: str) -> _Use | None:
    for index, token in enumerate(tokens):
        if token.text == _PREFIX + name and (last := closing(tokens, index + 1)):
            return _as_use(tokens[index : last + 1])
    return None


def _as_use(tokens: Sequence[Token]) -> _Use:
    if len(tokens) < 3 or not tokens[0].text.startswith(_PREFIX) or closing(tokens, 1) != len(tokens) - 1:
        raise ValueError(f"'{spelled(tokens).strip()}' is not one of the macros {_PREFIX}...")
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[2:-1]:
        depth += depth_change(token.text)
        if token.text == "," and depth == 0:
            items.append([])
        else:
            items[-1].append(token)
    return _Use(tokens[0].text.removeprefix(_PREFIX), list(filter(None, items)))


def _declared(use: _Use) -> _Parameter:
    name, *values = use.items
    if use.name == "UINT_DECL":
        bits, *listed = map(_number, values)
        return _Parameter(name[0].text, bits, _integers(listed), is_indexed=True)
    return _Parameter(name[0].text, 1 if use.name == "BOOL_DECL" else 8, (), is_indexed=False)


def _allows(selection: _Use, arguments: Sequence[Argument], call: Call) -> bool:
    parts = [use for use in map(_as_use, selection.items) if use.name not in _NOT_PARAMETERS]
    return all(argument.value in _selected(part, call) for part, argument in zip(parts, arguments, strict=False))


def _selected(use: _Use, call: Call) -> Sequence[int]:
    values = use.items[1:]
    if use.name == "UINT_SEL":
        return _integers(list(map(_number, values)))
    if values[0][0].text in (f"{_PREFIX}INPUT", f"{_PREFIX}OUTPUT"):
        tensors = _tensors(_as_use(values[0]), call)
        if not tensors:
            return range(1 << 8)
        return [tensors[0].format if use.name == "FORMAT_SEL" else tensors[0].type.number]
    return list(map(_number, values))


def _tensors(use: _Use, call: Call) -> Sequence[Tensor]:
    parameters, index = call.inputs if use.name == "INPUT" else call.outputs, _number(use.items[0])
    return parameters[index] if index < len(parameters) else ()


def _integers(listed: Sequence[int]) -> list[int]:
    """After the mode, ranges are a count and then the first and the last of each. Single values come last."""
    mode, *rest = listed
    if mode == _LIST:
        return rest
    count, *rest = rest
    bounds, singles = rest[: 2 * count], rest[2 * count :]
    ranges = [range(first, last + 1) for first, last in zip(bounds[::2], bounds[1::2], strict=False)]
    return [*(value for values in ranges for value in values), *singles]


@functools.cache
def _named_numbers() -> dict[str, int]:
    types_and_formats = re.findall(r"X\((\w+), (\d+)\)", (clang.SHARED_HEADERS / "graph/c_types.h").read_text())
    ours = {"UI_RANGE": _RANGES, "UI_LIST": _LIST, "UI_MIX": _MIXED, **{f"{bits}_BW": bits for bits in (1, 2, 4, 8)}}
    ours |= {name: number for number, name in enumerate(_KERNEL_TYPES)}
    return {
        **{prefix + name: int(number) for name, number in types_and_formats for prefix in ("C_", "")},
        **{_PREFIX + name: number for name, number in ours.items()},
        "false": 0,
        "true": 1,
    }


def _number(tokens: Sequence[Token]) -> int:
    number = number_in(tokens)
    if number is None:
        raise ValueError(
            f"'{spelled(tokens).strip()}' must be a number or a macro, as the lists are read before compiling"
        )
    return number


def number_in(tokens: Sequence[Token]) -> int | None:
    """The value of simple arithmetic on literals, or None for any other expression."""
    text = re.sub(r"\b(0[xX][\da-fA-F]+|0[bB][01]+|\d+)[uUlL]*\b", _in_decimal, spelled(tokens).replace("'", ""))
    try:
        return _value_of(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, KeyError, ValueError, ZeroDivisionError):
        return None


def _in_decimal(literal: re.Match[str]) -> str:
    is_octal = re.fullmatch(r"0[0-7]+", literal[1])
    return str(int(literal[1], 8)) if is_octal else literal[1]


def _value_of(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.Name(id=name):
            return _named_numbers()[name]
        case ast.BinOp(left, operation, right):
            return _OPERATIONS[type(operation)](_value_of(left), _value_of(right))
    raise ValueError(node)
