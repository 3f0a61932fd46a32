"""Which type arithmetic is done in. These are NumPy 2's rules (NEP 50), whichever NumPy is installed."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from spmd_ascend.lang.translation import types
from spmd_ascend.lang.translation.types import Scalar
from spmd_ascend.lang.translation.values import Operand, integer_in, scalar_of

_BITWISE, _SHIFTS = ("&", "|", "^"), ("<<", ">>")


def _rank(type_: Scalar) -> int:
    """A bool is below any integer, and an integer below any float."""
    return [type_.is_bool, type_.is_integer, type_.is_float].index(True)


def promoted(left: Scalar, right: Scalar) -> Scalar:
    if left.weak and right.weak:
        return max(left, right, key=_rank)
    if left.weak or right.weak:
        weak, strong = (left, right) if left.weak else (right, left)
        return strong if _rank(weak) <= _rank(strong) else Scalar(weak.dtype)
    try:
        return Scalar(np.promote_types(left.dtype, right.dtype))
    except TypeError:  # bfloat16 has few rules of its own. NumPy's operators go on to a type that holds both
        return promoted(promoted(left, types.FLOAT32), promoted(right, types.FLOAT32))


def of_operator(sign: str, left: Scalar, right: Scalar) -> Scalar | None:
    """The type of the result, and of both operands as it is computed. None if the operator does not take them."""
    type_ = promoted(left, right)
    if sign == "@" or (type_.is_float and sign in _BITWISE + _SHIFTS):
        return None
    if sign == "/" and not left.is_float and not right.is_float:
        return types.FLOAT32  # NumPy's float64 would be slow on the device
    if not type_.is_bool or sign in _BITWISE:
        return type_
    if type_.weak:
        return types.PYTHON_INT
    if sign == "-":
        return None
    return types.BOOL if sign in ("+", "*") else types.INT8  # for NumPy's bools, those two are `or` and `and`


def holding_all(numbers: Sequence[Operand]) -> Scalar | None:
    """The type for whichever of them is chosen at run time. None if they are integers that no one type holds.

    It is the type of their sum, except that a Python int never takes an integer type which it may not fit.
    """
    found = [scalar for number in numbers if (scalar := scalar_of(number))]
    # The order of a sum matters: with float16 first, int8 and uint8 do not lead to float32.
    found.sort(key=lambda scalar: (scalar.weak, not scalar.is_float))
    of_the_sum = functools.reduce(promoted, found)
    if of_the_sum.is_float:
        return of_the_sum if any(scalar.is_float for scalar in found) else None
    python_ints = [integer_in(number) for number in numbers if scalar_of(number) == types.PYTHON_INT]
    if not python_ints:
        return of_the_sum
    has_numpy_integer = any(scalar.is_integer and not scalar.weak for scalar in found)
    if has_numpy_integer and all(value is not None and of_the_sum.holds(value) for value in python_ints):
        return of_the_sum
    return None if of_the_sum == types.UINT64 else types.PYTHON_INT
