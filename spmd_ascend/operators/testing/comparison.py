"""Decides whether an output agrees with the reference, or with another run.

Integers must be equal, and NaNs and infinities must be in the same places. A float is close if it is within
`atol + rtol * |expected|`. The figures are those of the libraries' test kit, which also lets 1% of the elements miss
by up to a wide cap. That would pass a wrong tail, so two rules are narrower here:

- The 1% may miss only by as much as a sum that cancels does: by a few times the tolerance of a typical element.
- `atol` is at most a small part of a typical element, so that zeros do not pass for an output of small values.

It can miss a wrong element whose right value happens to be within that distance of it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.testing.input_data import Array, as_plain, is_whole, limits_of

_RTOL_AND_ATOL = {
    "float64": (2.0**-30, 2.0**-40),
    "float32": (2.0**-10, 2.0**-16),
    "float16": (2.0**-9, 2.0**-9),
    "bfloat16": (2.0**-6, 2.0**-6),
}
_SHARE_THAT_MAY_MISS = 0.01
_WIDTH_OF_A_MISS = 4
_MOST_ATOL_OF_TYPICAL = 1 / 16


@dataclass(frozen=True)
class Tolerance:
    """None stands for the type's default. If either is given, every element must be within them."""

    rtol: float | None = None
    atol: float | None = None


EXACT = Tolerance(0, 0)


def wrong_elements(actual: Array, expected: Array, element_type: ElementType, tolerance: Tolerance) -> NDArray[np.intp]:
    """Their flat indices, or none if the arrays agree. Both are of that type, and of one size."""
    got, wanted = _numbers(actual), _numbers(expected)
    if got.tobytes() == wanted.tobytes():
        return np.empty(0, np.intp)
    is_wrong = got != wanted if is_whole(element_type) else _wrong_floats(got, wanted, tolerance)
    return np.flatnonzero(is_wrong.reshape(actual.size, -1).any(axis=1))


def _numbers(array: Array) -> Array:
    """Flat, with a complex number as two. A bool is its byte, because only 0 and 1 are right."""
    flat = np.ascontiguousarray(as_plain(array)).reshape(-1)
    if flat.dtype.kind == "c":
        return flat.view(flat.real.dtype)
    return flat.view(np.uint8) if flat.dtype == np.bool_ else flat


def _wrong_floats(actual: Array, expected: Array, tolerance: Tolerance) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        is_finite = np.isfinite(got) & np.isfinite(wanted)
        is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        distance, magnitude = np.abs(got - wanted), np.abs(wanted)
        telling = magnitude[np.isfinite(wanted) & (wanted != 0)]
        typical = float(np.median(telling)) if telling.size else None
        rtol, atol = _figures(actual.dtype, typical, tolerance)
        misses: NDArray[np.bool_] = ~(is_same | (is_finite & (distance <= atol + rtol * magnitude)))
        if tolerance != Tolerance() or np.count_nonzero(misses) > _SHARE_THAT_MAY_MISS * misses.size:
            return misses
        widest = _WIDTH_OF_A_MISS * (atol + rtol * np.maximum(magnitude, typical or 0))
        far: NDArray[np.bool_] = misses & ~(is_finite & (distance <= widest))
        return far


def _figures(dtype: np.dtype[Any], typical: float | None, tolerance: Tolerance) -> tuple[float, float]:
    """Floats of 8 bits and fewer may be one step off."""
    limits = limits_of(dtype)
    rtol, atol = _RTOL_AND_ATOL.get(dtype.name, (float(limits.eps), 0.0))
    if typical is not None:
        atol = min(atol, typical * _MOST_ATOL_OF_TYPICAL)
    # Some instructions flush the subnormals of the types that have float32's range.
    least = limits.smallest_normal if limits.nexp >= 8 else limits.smallest_subnormal
    atol = max(atol, float(least))
    return rtol if tolerance.rtol is None else tolerance.rtol, atol if tolerance.atol is None else tolerance.atol


def element_text(array: Array, index: int) -> str:
    parts = _numbers(array).reshape(array.size, -1)[index]
    return str(parts[0]) if len(parts) == 1 else f"({', '.join(map(str, parts))})"
