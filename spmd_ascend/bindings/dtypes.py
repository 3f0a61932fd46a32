"""What Ascend C calls NumPy's dtypes. They go by their names here, because ml_dtypes is slow to import."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

NUMBERS = {
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "bool": "bool",
    "float16": "half",
    "bfloat16": "bfloat16_t",
    "float32": "float",
    "float64": "double",
}

BYTE_FLOATS = {"float8_e4m3fn": "fp8_e4m3fn_t", "float8_e5m2": "fp8_e5m2_t", "float8_e8m0fnu": "fp8_e8m0_t"}
"""These are structs in Ascend C, and have no arithmetic."""


@functools.cache
def number_in_cpp(dtype: np.dtype[Any]) -> str:
    """It is empty if the device has no such number."""
    return NUMBERS.get(dtype.name, "") if dtype.isnative else ""
