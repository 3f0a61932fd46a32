"""Bytes of GM as the values that the user thinks of. A NumPy dtype stands for each type, whether C++'s or Python's."""

from __future__ import annotations

import mmap
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from host_runtime.gm.memory import POISON_BYTES
from host_runtime.program import Type

Dtype = np.dtype[Any]

_BFLOAT16: Dtype = np.dtype(ml_dtypes.bfloat16)
_KINDS = {"int": "i", "uint": "u", "float": "f", "bool": "u", "pointer": "u"}

# For each type that a device call can be instantiated with: the compiler's name, the user's, and NumPy's.
_API_TYPES = {
    "float": ("float", "float32"),
    "_Float16": ("half", "float16"),
    "__bf16": ("bfloat16_t", "bfloat16"),
    "signed char": ("int8_t", "int8"),
    "unsigned char": ("uint8_t", "uint8"),
    "short": ("int16_t", "int16"),
    "unsigned short": ("uint16_t", "uint16"),
    "int": ("int32_t", "int32"),
    "unsigned int": ("uint32_t", "uint32"),
    "long": ("int64_t", "int64"),
    "unsigned long": ("uint64_t", "uint64"),
}


class Element(NamedTuple):
    name: str
    dtype: Dtype


def of_pointee(type_: Type | None) -> Element | None:
    """None for the types that stand for any memory, such as the uint8_t of GM_ADDR."""
    if type_ is None or (type_.size == 1 and (type_.kind == "uint" or type_.name == "char")):
        return None
    dtype = _dtype_of(type_)
    return None if dtype is None else Element(type_.name, dtype)


def of_api_arguments(names: set[str]) -> Element | None:
    """The type that those calls agree on."""
    known = [_API_TYPES[name] for name in names if name in _API_TYPES]
    return Element(known[0][0], np.dtype(known[0][1])) if len(known) == 1 else None


def of_array(dtype: Dtype | None) -> Element | None:
    """None for an array of bytes, as pinned memory is."""
    if dtype is None or dtype == np.uint8 or not (dtype.names or dtype.kind in "biuf" or _is_float(dtype)):
        return None
    return Element("record" if dtype.names else dtype.name, dtype)


def _dtype_of(type_: Type) -> Dtype | None:
    if type_.kind == "bfloat":
        return _BFLOAT16
    if type_.kind in _KINDS and type_.size in (1, 2, 4, 8):
        return np.dtype(f"{_KINDS[type_.kind]}{type_.size}")
    if type_.kind == "array" and type_.size and type_.element and (base := _dtype_of(type_.element)) is not None:
        return np.dtype((base, (type_.size // base.itemsize,)))
    if type_.kind != "struct":
        return None
    members = {
        field.name: (dtype, field.offset) for field in type_.fields if (dtype := _dtype_of(field.type)) is not None
    }
    if list(members) == ["spmd_bits"]:  # a number that the emulator keeps as its bits
        return members["spmd_bits"][0]
    if not members:
        return None
    formats, offsets = zip(*members.values(), strict=True)
    return np.dtype({"names": list(members), "formats": formats, "offsets": offsets, "itemsize": type_.size})


def _is_float(dtype: Dtype) -> bool:
    return "float" in dtype.name


class Scalar(NamedTuple):
    """A number within an element. `path` is like ".x[2]", and is empty if the element is that number."""

    path: str
    offset: int
    dtype: Dtype


def scalar_at(dtype: Dtype, offset: int) -> Scalar | None:
    """The number that holds that byte of an element. Padding has none."""
    if dtype.subdtype:
        index = offset // dtype.base.itemsize
        subscripts = "".join(f"[{part}]" for part in np.unravel_index(index, dtype.shape))
        members = [(subscripts, dtype.base, index * dtype.base.itemsize)]
    elif dtype.fields:
        members = [(f".{name}", field[0], field[1]) for name, field in dtype.fields.items()]
    else:
        return Scalar("", 0, dtype)
    for path, member, start in members:
        if start <= offset < start + member.itemsize and (inner := scalar_at(member, offset - start)):
            return Scalar(path + inner.path, start + inner.offset, inner.dtype)
    return None


def is_poison(data: bytes | memoryview | mmap.mmap, start: int, size: int, address: int) -> bool:
    """For the bytes from `start` on, which lay at `address`. A byte alone proves little, so its word must match."""
    if size == 1:
        start, size, address = start - address % 4, 4, 0
    return start >= 0 and data[start : start + size] == (POISON_BYTES * size)[address % 2 :][:size]


def are_close(own: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether only floats differ, and those agree in the first half of their digits.

    Terms that cancel leave an error that is large beside their sum. So no value counts as smaller than the median of
    those that differ.
    """
    if own.dtype.names:
        return all(are_close(own[name], other[name]) for name in own.dtype.names)
    if not _is_float(own.dtype):
        return bool(np.array_equal(own, other))
    with np.errstate(all="ignore"):
        one, another = own.astype(np.float64), other.astype(np.float64)
        differs = (one != another) & ~(np.isnan(one) & np.isnan(another))
        one, another = one[differs], another[differs]
        sizes = np.maximum(abs(one), abs(another))
        if not len(sizes) or not np.isfinite(sizes).all():
            return not len(sizes)
        tolerance = float(ml_dtypes.finfo(own.dtype.type).eps) ** 0.5  # type: ignore[no-untyped-call]
        return bool((abs(one - another) <= tolerance * np.maximum(sizes, np.median(sizes))).all())
