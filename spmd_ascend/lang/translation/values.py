"""What an expression comes to: a constant that Python has computed, or C++ text with its type."""

from __future__ import annotations

import enum
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spmd_ascend.bindings import dtypes
from spmd_ascend.lang.device_names import DeviceConstant
from spmd_ascend.lang.translation import types
from spmd_ascend.lang.translation.cpp_file import SYMBOL
from spmd_ascend.lang.translation.types import Memory, Scalar, Type

MAX_TABLE_ELEMENTS = 1 << 18


class Precedence(enum.IntEnum):
    """Of C++'s operators, the loosest first."""

    CONDITIONAL = enum.auto()
    OR = enum.auto()
    AND = enum.auto()
    BITWISE = enum.auto()
    COMPARISON = enum.auto()
    SHIFT = enum.auto()
    SUM = enum.auto()
    PRODUCT = enum.auto()
    UNARY = enum.auto()
    POSTFIX = enum.auto()


@dataclass(frozen=True)
class Place:
    """Where a value lies, if it can be assigned to.

    It `is_fixed` unless it is in a variable that may be given another object. With `is_own`, it ends with the function.
    """

    memory: Memory = "local"
    is_fixed: bool = True
    is_own: bool = False


@dataclass(frozen=True)
class Value:
    """The text has exactly the C++ type `type`. With `made_as`, it is an object of the API made from constants."""

    text: str
    type: Type
    precedence: Precedence = Precedence.POSTFIX
    place: Place | None = None
    made_as: DeviceConstant | None = None

    def within(self, precedence: int) -> str:
        """Its text as an operand that must bind at least so tightly."""
        return self.text if self.precedence >= precedence else f"({self.text})"

    @property
    def is_only_a_name(self) -> bool:
        """If so, its text may be repeated, as reading it costs nothing and has no effect."""
        return re.fullmatch(rf"(?:{SYMBOL}|\w+)(?:\.(?:{SYMBOL}|\w+))*", self.text) is not None


@dataclass(frozen=True, eq=False)
class Constant:
    """Any Python object. `name` is the global that it came from. An int may be `spelled` by such names in C++."""

    value: object
    name: str = ""
    spelled: Value | None = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and fingerprint(self.value) == fingerprint(other.value)

    def __hash__(self) -> int:
        return hash(self.value if isinstance(self.value, int) else type(self.value))


@dataclass(frozen=True)
class Tuple:
    """A tuple or a list that is written out, and is not all constants."""

    items: tuple[Operand, ...]


@dataclass(frozen=True)
class Text:
    """An f-string: each value with its format, which is empty for the text between them."""

    parts: tuple[tuple[Operand, str], ...]


@dataclass(frozen=True)
class LargeArray:
    """Stands for an array that is too large to be a constant, so that no launch has to compare its elements."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]


Operand = Value | Constant | Tuple | Text


def fingerprint(value: object) -> object:
    """It is equal for constants that give the same code, and keeps what a later change to the object would alter."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return tuple, *map(fingerprint, value)
    if isinstance(value, dict):
        return dict, *map(fingerprint, value.items())
    if isinstance(value, set):
        return frozenset(value)
    return type(value), value.hex() if isinstance(value, float) else value


def scalar_of(operand: Operand) -> Scalar | None:
    """Its type, if it is a number."""
    if isinstance(operand, Value):
        return operand.type if isinstance(operand.type, Scalar) else None
    value = operand.value if isinstance(operand, Constant) else None
    if isinstance(value, np.generic):
        return Scalar(value.dtype) if dtypes.number_in_cpp(value.dtype) else None
    for python_type, scalar in ((bool, types.PYTHON_BOOL), (int, types.PYTHON_INT), (float, types.PYTHON_FLOAT)):
        if isinstance(value, python_type):
            return scalar
    return None


def integer_in(operand: Operand) -> int | None:
    """Its value, if it is a constant integer."""
    value = operand.value if isinstance(operand, Constant) else None
    return int(value) if isinstance(value, int | np.integer) else None


def items_of(operand: Operand) -> tuple[Operand, ...] | None:
    """Those of a tuple or a list that is written out, or is constant."""
    if isinstance(operand, Constant) and isinstance(operand.value, tuple | list):
        return tuple(map(Constant, operand.value))
    return operand.items if isinstance(operand, Tuple) else None


def is_none(operand: Operand) -> bool:
    return isinstance(operand, Constant) and operand.value is None


def may_have_effects(operand: Operand) -> bool:
    """Whether it has a call that is not a cast to a number."""
    if isinstance(operand, Tuple):
        return any(map(may_have_effects, operand.items))
    called = re.findall(rf"({SYMBOL}|\w+|>)\(", operand.text) if isinstance(operand, Value) else []
    return not set(called) <= set(dtypes.NUMBERS.values())


def order_matters(operands: Iterable[Operand]) -> bool:
    """Whether one of them may change another. No call changes a constant, or a variable that it is not given."""
    changeable = [
        operand
        for operand in operands
        if isinstance(operand, Tuple) or (isinstance(operand, Value) and not re.fullmatch(SYMBOL, operand.text))
    ]
    return len(changeable) > 1 and any(map(may_have_effects, changeable))


def describe(operand: Operand) -> str:
    """Its type, for a message."""
    if isinstance(operand, Value):
        return str(operand.type)
    if isinstance(operand, Constant):
        value = operand.value
        if isinstance(value, LargeArray):
            return f"an array of more than {MAX_TABLE_ELEMENTS} elements"
        is_ours = type(value).__module__.startswith("spmd_ascend.")
        return repr(value) if value is None or is_ours else str(scalar_of(operand) or type(value).__name__)
    return f"tuple[{describe_all(operand.items)}]" if isinstance(operand, Tuple) else "str"


def describe_all(operands: Iterable[Operand]) -> str:
    return ", ".join(map(describe, operands))


def call(function: str, arguments: Iterable[Value], result: Type) -> Value:
    """Like Python, clang evaluates arguments and operands from left to right."""
    return Value(f"{function}({', '.join(argument.text for argument in arguments)})", result)


def after(steps: Sequence[Value], value: Value) -> Value:
    """The steps are evaluated first, for their effects."""
    return Value(f"({', '.join(part.text for part in (*steps, value))})", value.type) if steps else value
