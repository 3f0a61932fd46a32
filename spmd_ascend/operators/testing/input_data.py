"""Makes a case's inputs. They depend only on what the case says of them, so that a command can repeat them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from spmd_ascend.operators.arrays import dtype_of
from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.testing.cases import Case, Number, Operand

Array = NDArray[Any]
Arrays = tuple[tuple[Array, ...], ...]
"""For each parameter, the arrays of its tensors."""

_PARTS = {"complex32": np.float16, "complex64": np.float32, "complex128": np.float64}
_WITHOUT_DATA = ("uint1", "float4_e1m2")


def can_be_made(element_type: ElementType) -> bool:
    return element_type.bits > 0 and element_type.name not in _WITHOUT_DATA


def is_whole(element_type: ElementType) -> bool:
    """Whether its values are compared exactly."""
    return element_type.name.startswith(("int", "uint", "bool", "hifloat8"))


def limits_of(dtype: np.dtype[Any]) -> Any:
    """As NumPy's iinfo or finfo has them."""
    info: Any = ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo
    return info(dtype)


def arrays_of(case: Case) -> Arrays:
    return tuple(arrays_for(index, operands) for index, operands in enumerate(case.inputs))


def arrays_for(index: int, operands: Sequence[Operand]) -> tuple[Array, ...]:
    """For the input of that index."""
    return tuple(array_of(operand, seed=(index, position)) for position, operand in enumerate(operands))


def array_of(operand: Operand, seed: Sequence[int] = (0,)) -> Array:
    assert operand.shape is not None
    dtype, random = dtype_of(operand.type), np.random.default_rng(seed)
    part = _PARTS.get(operand.type.name)
    with np.errstate(all="ignore"):
        if operand.values is not None:
            flat = np.resize(_exactly(operand.values, np.dtype(part or _plain(dtype))), operand.size)
            flat = np.stack([flat, np.zeros_like(flat)], axis=-1) if part else flat
        elif part:
            flat = _floats(random, 2 * operand.size, operand.range, np.dtype(part))
        elif operand.type.name == "hifloat8":  # NumPy cannot convert to it, so any bits serve
            flat = random.integers(0, 256, operand.size, np.uint8)
        elif is_whole(operand.type):
            flat = _integers(random, operand.size, operand.range, dtype)
        else:
            flat = _floats(random, operand.size, operand.range, dtype)
    return flat.reshape(-1).view(dtype).reshape(operand.shape)


def _plain(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype[0] if dtype.fields else dtype


def _exactly(values: Sequence[Number], dtype: np.dtype[Any]) -> Array:
    """An integer that does not fit wraps round, as in C."""
    if all(isinstance(value, int) for value in values) and dtype.kind in "iu":
        return np.array([value % (1 << 64) for value in values], np.uint64).astype(dtype)
    return np.array(values, np.float64).astype(dtype)


def _integers(random: np.random.Generator, size: int, numbers: Sequence[Number], dtype: np.dtype[Any]) -> Array:
    """Both ends may occur. Numbers beyond the type stand for its limits."""
    least, most = (0, 1) if dtype == np.bool_ else (int(limits_of(dtype).min), int(limits_of(dtype).max))
    fitted = [0 if math.isnan(number) else int(min(max(number, least), most)) for number in numbers]
    low, high = sorted(fitted[:2])
    wide: np.dtype[Any] = np.dtype(np.uint64 if least == 0 else np.int64)
    array: Array = random.integers(low, high, size, wide, endpoint=True)
    return _with_special(random, array, fitted[2:]).astype(dtype)


def _floats(random: np.random.Generator, size: int, numbers: Sequence[Number], dtype: np.dtype[Any]) -> Array:
    """An end that is not finite also occurs itself."""
    most = float(limits_of(dtype).max)
    ends = [end for end in numbers[:2] if not math.isnan(end)] or [math.nan]
    if len(set(ends)) == 1:
        array = np.full(size, ends[0], np.float64)
    else:
        low, high = (min(max(end, -most), most) for end in ends)
        share = random.random(size)
        array = low * (1 - share) + high * share  # their difference may be infinite
    special = [*(end for end in numbers[:2] if not math.isfinite(end)), *numbers[2:]]
    return _with_special(random, array, special).astype(dtype)


def _with_special(random: np.random.Generator, array: Array, numbers: Sequence[Number]) -> Array:
    if numbers and array.size:
        places = random.choice(array.size, min(len(numbers), array.size), replace=False)
        for place, number in zip(places, numbers, strict=False):
            array[place] = number
    return array


def as_plain(array: Array) -> Array:
    """As references have it: complex32 is float16 with a last axis of 2, and hifloat8 is its bits."""
    if not array.dtype.fields:
        return array
    parts = len(array.dtype.fields)
    return array.reshape(-1).view(array.dtype[0]).reshape((*array.shape, parts) if parts > 1 else array.shape)


def from_plain(array: Array, element_type: ElementType) -> Array:
    """Converts what a reference has returned. Raises ValueError or TypeError if that cannot be done."""
    dtype = dtype_of(element_type)
    if array.dtype.kind == "c" and element_type.name not in _PARTS:
        raise ValueError("it is complex")
    with np.errstate(all="ignore"):
        if element_type.name != "complex32":
            return array.astype(_plain(dtype), order="C").view(dtype)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        shape = array.shape[:-1] if array.shape[-1:] == (2,) else (-1,)
        return array.astype(np.float16, order="C").reshape(-1).view(dtype).reshape(shape)
