"""Checks of the numbers and names that Python's calls take. Each error names the parameter."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Iterable
from typing import SupportsIndex


def integer(value: SupportsIndex, name: str) -> int:
    """The value as an int, which must fit int64_t or uint64_t."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {reprlib.repr(value)}, and must be an integer") from None
    if not -(1 << 63) <= number < 1 << 64:
        raise ValueError(f"{name} has {number.bit_length()} bits, and must fit in 64")
    return number


def strings(value: str | Iterable[str] | None, name: str) -> list[str]:
    """A list, from one string, several or None."""
    if value is None:
        return []
    listed = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str) for item in listed):
        raise TypeError(f"{name} is {reprlib.repr(value)}, and must be a string or a list of strings")
    return listed
