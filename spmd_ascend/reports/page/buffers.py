"""Lays out the picture of a buffer: a row for the buffer, one for each access, and one for the bytes at issue."""

from __future__ import annotations

from typing import NamedTuple

from host_runtime.findings import BufferPicture, count

_ZOOM = 8
"""The picture shows only a part of the buffer if the accesses cover less than one in so many of its bytes."""

_MOST_CELLS = 64


class Row(NamedTuple):
    """`left` and `width` are percentages."""

    label: str
    role: str
    left: float
    width: float


class BufferView(NamedTuple):
    """`first` and `last` are the indices at its edges. If there are few, `cell` is the width of each."""

    rows: list[Row]
    first: int
    last: int
    noun: str
    cell: float | None
    is_part: bool


def view_of(picture: BufferPicture) -> BufferView:
    unit, size = picture.unit, max(picture.size, 0)
    extents = [*picture.accesses, picture.at_issue]
    low, high = min(extent.start for extent in extents), max(extent.end for extent in extents)
    margin = max((high - low) // 4 // unit, 4) * unit
    is_part = size > _ZOOM * (high - low + 2 * margin)
    if is_part:
        start, end = max(low - margin, min(low, 0)), min(high + margin, max(high, size))
        # An access far outside is shown together with the edge that it has passed.
        start, end = min(start, (size - margin) // unit * unit), max(end, margin)
    else:
        start, end = min(low, 0), max(high, size, unit)

    def row(label: str, role: str, first: int, last: int) -> Row:
        first, last = max(first, start), min(last, end)
        return Row(label, role, 100 * (first - start) / (end - start), 100 * max(last - first, 0) / (end - start))

    noun = "byte" if unit == 1 else "element"
    length = count(size // unit, noun) if unit == 1 else f"{count(size // unit, noun)} of {unit} bytes"
    rows = [row(f"{picture.name}: {length}", "buffer", 0, size)]
    rows += [row(label, "access", first, last) for label, first, last in picture.accesses]
    rows.append(row(picture.at_issue.label, "issue", picture.at_issue.start, picture.at_issue.end))
    cell = 100 * unit / (end - start) if end - start <= _MOST_CELLS * unit else None
    return BufferView(rows, start // unit, (end - 1) // unit, noun, cell, is_part)
