"""Tells padding from holes, among the bytes of a download that were never written. docs/checks.md states the rule.

Method. Padding makes what follows it start at a round offset, or repeats with each row. A hole has no such reason. At
the end of a download, padding makes a ragged length round, whereas a dropped remainder leaves a round part of a ragged
length. Where a gap could be either, it is padding.

Source. This is our own.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from host_runtime.checks.footprints import Numbers
from host_runtime.program import Type

_DATA_BLOCK = 32
_LONGEST_MEMBER_RUN = 128
_SYSTEM_WORKSPACE = 16 << 20
_SPARE_MEMBER = re.compile(r"pad|reserv|rsv|unused|dummy|spare", re.IGNORECASE)


@dataclass(frozen=True)
class Gaps:
    """Sorted ranges, as offsets into `size` bytes. Those are all of the download if it `is_complete`."""

    starts: Numbers
    ends: Numbers
    size: int
    is_complete: bool = True

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | NDArray[np.bool_]) -> Gaps:
        return replace(self, starts=self.starts[which], ends=self.ends[which])

    @property
    def lengths(self) -> Numbers:
        return self.ends - self.starts

    def written(self) -> Gaps:
        """The ranges between them."""
        runs = replace(self, starts=np.append(0, self.ends), ends=np.append(self.starts, self.size))
        return runs[runs.lengths > 0]


class Hints(NamedTuple):
    """What the launch that wrote the memory tells of it. `lengths` are those, in bytes, of its inputs and arguments."""

    element: Type | None = None
    has_count: bool = False
    lengths: frozenset[int] = frozenset()


def _roundness(offset: Any) -> Any:
    """The largest power of two that divides it."""
    return offset & -offset


def holes_among(gaps: Gaps, hints: Hints) -> Gaps:
    nothing = gaps[:0]
    if hints.element and hints.element.fields and gaps.size >= hints.element.size:
        if len(members := _forgotten_members(gaps, hints.element)):
            return members
        gaps = _whole_records(gaps, hints.element.size)
    if not len(gaps) or hints.has_count:
        return nothing
    if not len(gaps.written()):
        return gaps
    if _are_between_members(gaps, hints.element) or _are_ends_of_rows(gaps):
        return nothing
    is_last = gaps.ends == gaps.size
    inner = gaps[~is_last & ((gaps.starts > 0) | (gaps.ends != _SYSTEM_WORKSPACE))]
    if len(inner) and not _are_ends_of_slots(inner):
        return gaps
    if is_last[-1] and gaps.is_complete and _is_dropped_remainder(int(gaps.starts[-1]), gaps.size, hints):
        return gaps[-1:]
    return nothing


def holes_of_tensor(gaps: Gaps, counts: Iterable[int], item_size: int) -> Gaps:
    """A tensor's shape is exact, so each gap is a hole, except an end that follows one of those numbers of rows."""
    if len(gaps) > 1 or gaps.ends[0] != gaps.size:
        return gaps
    written, size = int(gaps.starts[0]) // item_size, gaps.size // item_size
    for count in counts:
        if count == written or (0 < count < written and written % count == 0 and size % (written // count) == 0):
            return gaps[:0]
    return gaps


def _needed_members(record: Type, offset: int = 0) -> Iterator[tuple[int, int]]:
    """An array may be filled in part, and a union's members overlap, so neither is needed."""
    for field in record.fields:
        is_shared = sum(other.offset == field.offset for other in record.fields) > 1
        if is_shared or field.type.kind in ("array", "opaque") or _SPARE_MEMBER.search(field.name):
            continue
        if field.type.kind == "struct":
            yield from _needed_members(field.type, offset + field.offset)
        else:
            yield offset + field.offset, field.type.size


def _forgotten_members(gaps: Gaps, record: Type) -> Gaps:
    """The gaps that hold a member of a struct of which something else was written."""
    is_forgotten = np.zeros(len(gaps), bool)
    for offset, size in _needed_members(record):
        for index in (gaps.starts // record.size, (gaps.ends - 1) // record.size):
            start = index * record.size
            is_whole = (gaps.starts <= start) & (start + record.size <= gaps.ends)
            is_forgotten |= ~is_whole & (gaps.starts <= start + offset) & (start + offset + size <= gaps.ends)
    return gaps[is_forgotten]


def _whole_records(gaps: Gaps, size: int) -> Gaps:
    ends = np.where(gaps.ends == gaps.size, gaps.size, gaps.ends // size * size)
    records = replace(gaps, starts=gaps.starts + -gaps.starts % size, ends=ends)
    return records[records.lengths > 0]


def _are_between_members(gaps: Gaps, element: Type | None) -> bool:
    """For memory of no known type: whether each gap only aligns a member, or the end of a struct."""
    is_typed = element is not None and element.size > 1
    if is_typed or gaps.starts[0] == 0 or gaps.written().lengths.max() > _LONGEST_MEMBER_RUN:
        return False
    return bool((gaps.lengths < np.minimum(_roundness(gaps.ends), 16)).all())


def _are_ends_of_rows(gaps: Gaps) -> bool:
    """Whether rows of one width lie at one pitch. The last may be shorter, and unused rows may follow it."""
    rows = gaps.written()
    if len(rows) < 2:
        return False
    width, pitch = int(rows.ends[0]), int(rows.starts[1])
    is_regular = (rows.starts == pitch * np.arange(len(rows))).all() and (rows.lengths[:-1] == width).all()
    has_round_pitch = pitch % (_DATA_BLOCK // 2) == 0 and gaps.size % pitch == 0
    return bool(is_regular and rows.lengths[-1] <= width and (pitch < 2 * width or has_round_pitch))


def _are_ends_of_slots(gaps: Gaps) -> bool:
    """Whether each gap leads up to the aligned start of a slot, and they are not all whole tiles that were skipped."""
    slot = np.maximum(_roundness(gaps.ends), np.gcd.reduce(gaps.ends))
    lead_to_slots = (gaps.ends % _DATA_BLOCK == 0) & (gaps.lengths < slot) & (gaps.starts > 0)
    are_tiles = (gaps.lengths % _DATA_BLOCK == 0) & (gaps.starts % gaps.lengths == 0)
    return bool(lead_to_slots.all() and not are_tiles.all())


def _is_dropped_remainder(written: int, size: int, hints: Hints) -> bool:
    is_meant_whole = size in hints.lengths and written not in hints.lengths
    return is_meant_whole and 2 * written > size and _roundness(written) > _roundness(size)
