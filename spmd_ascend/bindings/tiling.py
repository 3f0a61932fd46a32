"""Declares the structs that an operator project's framework would generate for GET_TILING_DATA."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spmd_ascend.bindings import dtypes
from spmd_ascend.compiler.toolchain import cache

Named = Mapping[np.dtype[Any], str]
"""The structs that have been declared so far."""


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isascii() and name.isidentifier()


def _declaration(dtype: np.dtype[Any], name: str, named: Named) -> str:
    if dtype.subdtype:
        return _declaration(dtype.base, name + "".join(f"[{size}]" for size in dtype.shape), named)
    if dtype.fields:
        return f"{named.get(dtype) or _struct(dtype, '', named)} {name}"
    if number := dtypes.number_in_cpp(dtype):
        return f"{number} {name}"
    raise TypeError(f"tiling: the field {name} is {dtype}, and must be a number, an array or a record")


def _struct(dtype: np.dtype[Any], name: str, named: Named) -> str:
    """It keeps the record's own offsets, so the record need not be aligned as C would align it."""
    members, end = [], 0
    assert dtype.fields is not None
    for field, (field_type, offset, *_) in sorted(dtype.fields.items(), key=lambda item: item[1][1]):
        if not _is_name(field) or offset < end:
            raise ValueError(f"tiling: the field {field!r} must have a name of C's, and overlap no other")
        if offset > end:
            members.append(_padding(end, offset))
        members.append(_declaration(field_type, field, named))
        end = offset + field_type.itemsize
    if dtype.itemsize > end:
        members.append(_padding(end, dtype.itemsize))
    body = "".join(f"{member}; " for member in members)
    return f"struct {name} {{ {body}}}"


def _padding(start: int, end: int) -> str:
    return f"char spmd_gap_{start}[{end - start}]"


def _records(tiling: Any) -> dict[str, np.dtype[Any]]:
    """The dtype of each struct, by its name."""
    by_name = tiling if isinstance(tiling, Mapping) and tiling else {"SpmdTilingData": tiling}
    records = {}
    for name, given in by_name.items():
        if not _is_name(name):
            raise ValueError(f"tiling: {name!r} must be the name of a struct")
        records[name] = dtype = np.dtype(given)
        if not dtype.fields:
            raise TypeError(f"tiling is {dtype}, and must be the dtype of a record, such as [('totalLength', 'u4')]")
    return records


def _depth(dtype: np.dtype[Any]) -> int:
    return 1 + max((_depth(field_type.base) for field_type, *_ in (dtype.fields or {}).values()), default=0)


def header_for(tiling: Any) -> Path:
    """A field whose dtype is that of a named struct gets that type, so the inner structs come first."""
    records, lines = _records(tiling), ["#pragma pack(push, 1)"]
    named: dict[np.dtype[Any], str] = {}
    for name, dtype in sorted(records.items(), key=lambda item: _depth(item[1])):
        lines.append(f"{_struct(dtype, name, named)};")
        named.setdefault(dtype, name)
    lines += ["#pragma pack(pop)", f"using compile_with_tiling_or_REGISTER_TILING_DEFAULT = {next(iter(records))};\n"]
    text = "\n".join(lines)

    def write(folder: Path) -> None:
        (folder / "<tiling>").write_text(text)

    return cache.entry(cache.digest(["tiling", text]), write) / "<tiling>"
