"""Declares the struct that an operator project's framework would generate for GET_TILING_DATA."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from spmd_ascend.compiler import cache

_NAMES = {"float16": "half", "float32": "float", "float64": "double", "bfloat16": "bfloat16_t", "bool": "bool"}


def _declaration(dtype: np.dtype[Any], name: str) -> str:
    if dtype.subdtype:
        return _declaration(dtype.base, name + "".join(f"[{size}]" for size in dtype.shape))
    if dtype.fields:
        return f"{_struct(dtype, '')} {name}"
    if dtype.isnative and (dtype.kind in "iu" or dtype.name in _NAMES):
        return f"{_NAMES.get(dtype.name, f'{dtype.name}_t')} {name}"
    raise TypeError(f"tiling: the field {name} is {dtype}, and must be a number, an array or a record")


def _struct(dtype: np.dtype[Any], name: str) -> str:
    """With the record's own offsets, so it need not be aligned as C would."""
    members, end = [], 0
    assert dtype.fields is not None
    for field, (own, offset, *_) in sorted(dtype.fields.items(), key=lambda item: item[1][1]):
        if not (field.isascii() and field.isidentifier()) or offset < end:
            raise ValueError(f"tiling: the field {field!r} must have a name of C's, and overlap no other")
        members += [f"char spmd_gap_{end}[{offset - end}]"] * (offset > end) + [_declaration(own, field)]
        end = offset + own.itemsize
    members += [f"char spmd_gap_{end}[{dtype.itemsize - end}]"] * (dtype.itemsize > end)
    return f"struct __attribute__((packed)) {name} {{ {''.join(f'{each}; ' for each in members)}}}"


def header_for(tiling: Any) -> Path:
    dtype = np.dtype(tiling)
    if not dtype.fields:
        raise TypeError(f"tiling is {dtype}, and must be the dtype of a record, such as [('totalLength', 'u4')]")
    name = "compile_with_tiling_or_REGISTER_TILING_DEFAULT"
    text = f"{_struct(dtype, 'SpmdTilingData')};\nusing {name} = SpmdTilingData;\n"

    def write(folder: Path) -> None:
        (folder / "<tiling>").write_text(text)

    return cache.entry(cache.digest(["tiling", text]), write) / "<tiling>"
