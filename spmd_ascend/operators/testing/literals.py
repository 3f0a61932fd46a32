"""Reads the Python literals of a CSV's cells and of the command line. Nothing in them is ever run."""

from __future__ import annotations

import ast
import math
import warnings

from spmd_ascend.operators import element_types
from spmd_ascend.operators.definition import Attribute, AttributeValue
from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.testing.cases import DEFAULT_RANGE, FORMATS, Number, Shape

_MAX_QUOTED = 60
_MAX_RANK = 32

_CONSTANTS = {"inf": math.inf, "nan": math.nan, "true": True, "false": False, "none": None}
_OTHER_TYPE_NAMES = {
    "fp16": "float16",
    "half": "float16",
    "fp32": "float32",
    "float": "float32",
    "bf16": "bfloat16",
    "fp64": "float64",
    "double": "float64",
    "float8_e8m0": "float8_e8m0fnu",
    "float4_e2m1": "float4_e2m1fn",
}


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}..."


def tree_of(text: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(f"({text.strip()}\n)", mode="eval").body
    except SyntaxError as error:
        cause = error.msg.partition(". ")[0]
    except (ValueError, RecursionError, MemoryError):
        cause = "it is too long or too deep"
    raise ValueError(f"{quoted(text)} is not a Python literal: {cause}")


def parse(text: str) -> object:
    """Lists come back as tuples. A bare word is a string, but for inf, nan, True, False and None in any case."""
    return value_of(tree_of(text))


def value_of(node: ast.expr) -> object:
    match node:
        case ast.Constant(value=bool() | int() | float() | str() | None):
            return node.value
        case ast.Name(id=word):
            return _CONSTANTS.get(word.lower(), word)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            return tuple(map(value_of, parts))
        case ast.Dict(keys=keys, values=values) if all(isinstance(key, ast.Constant | ast.Name) for key in keys):
            return {value_of(key): value_of(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=ast.Constant() | ast.Name() | ast.Call()):
            if isinstance(number := value_of(node.operand), int | float):
                return -number if isinstance(node.op, ast.USub) else number
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str() as text)], keywords=[]):
            return float(text)
    raise ValueError("it has a calculation or a call, and may have only numbers, strings, tuples, lists and dicts")


def as_type(value: object) -> ElementType:
    name = str(value).strip().lower()
    if (found := element_types.BY_NAME.get(_OTHER_TYPE_NAMES.get(name, name))) is None:
        raise ValueError(f"{quoted(value)} is not a type such as 'float16' or 'int32'")
    return found


def as_format(value: object) -> int:
    if isinstance(value, int):
        return value
    if (found := FORMATS.get(str(value).strip().upper())) is None:
        raise ValueError(f"{quoted(value)} is none of the formats {', '.join(FORMATS)}")
    return found


def is_shape(value: object) -> bool:
    return isinstance(value, tuple) and all(type(size) is int for size in value)


def as_shape(value: object) -> Shape:
    if not isinstance(value, tuple) or not is_shape(value) or not all(0 <= size < 1 << 63 for size in value):
        raise ValueError(f"{quoted(value)} is not a shape such as (3, 5)")
    if len(value) > _MAX_RANK:
        raise ValueError(f"a shape has {len(value)} dimensions, and may have {_MAX_RANK}")
    return value


def as_range(value: object) -> tuple[Number, ...]:
    """None stands for the default, of the whole range or of one end."""
    if value is None or value == ():
        return DEFAULT_RANGE
    if not isinstance(value, tuple) or len(value) < 2:
        raise ValueError(f"{quoted(value)} is not a range such as (-1, 1)")
    ends = [default if end is None else end for end, default in zip(value, DEFAULT_RANGE, strict=False)]
    return as_numbers((*ends, *value[2:]))


def as_numbers(value: object) -> tuple[Number, ...]:
    """All those of a nested list, in their order."""
    if isinstance(value, tuple):
        return tuple(number for part in value for number in as_numbers(part))
    if not isinstance(value, int | float):
        raise ValueError(f"{quoted(value)} is not a number")
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
        return (float(str(value)),)  # it may be infinite
    return (value,)


def as_attribute(attribute: Attribute, value: object) -> AttributeValue:
    try:
        return _of_kind(attribute.kind, value)
    except (ValueError, OverflowError):
        kind = attribute.kind.replace("list_", "list of ")
        raise ValueError(f"the attribute {attribute.name} is {quoted(value)}, and must be of the type {kind}") from None


def _of_kind(kind: str, value: object) -> AttributeValue:
    if kind.startswith("list_"):
        parts = value if isinstance(value, tuple) else (value,)
        return tuple(_of_kind(kind.removeprefix("list_"), part) for part in parts)
    if kind == "string" and isinstance(value, str):
        return value
    if isinstance(value, int | float):
        if kind == "float":
            return float(value)
        if kind == "int" and value == int(value) and -(1 << 63) <= value < 1 << 63:
            return int(value)
        if kind == "bool" and value in (0, 1):
            return bool(value)
    raise ValueError
