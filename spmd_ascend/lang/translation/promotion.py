"""Which type arithmetic is done in. These are NumPy 2's rules (NEP 50), whichever NumPy is installed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spmd_ascend.lang.translation import types
from spmd_ascend.lang.translation.types import Scalar
from spmd_ascend.lang.translation.values import Operand, integer_in, scalar_of


def _rank(type_: Scalar) -> int:
    return 0 if type_.is_bool else 1 if type_.is_integer else 2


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


def holding_all(numbers: Sequence[Operand]) -> Scalar | None:
    """The type for whichever of them is chosen at run time. None if they are integers that no one type holds.

    It is the type of their sum, except that a Python int never takes an integer type which it may not fit.
    """
    scalars = [(scalar, integer_in(number)) for number in numbers if (scalar := scalar_of(number))]
    strong_first = sorted((scalar for scalar, _ in scalars), key=lambda scalar: (scalar.weak, not scalar.is_float))
    result = strong_first[0]
    for scalar in strong_first[1:]:
        result = promoted(result, scalar)
    if result.is_float:
        return result if any(scalar.is_float for scalar in strong_first) else None
    python_ints = [value for scalar, value in scalars if scalar == types.PYTHON_INT]
    if any(scalar.is_integer and not scalar.weak for scalar in strong_first):
        if all(value is not None and result.holds(value) for value in python_ints):
            return result
        return None if result == types.UINT64 else types.PYTHON_INT
    return types.PYTHON_INT if python_ints else result
