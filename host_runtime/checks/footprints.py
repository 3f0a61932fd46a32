"""Sets of bytes, with the blocks that touched them (workers/native/checker/footprint.h), and where two sets meet.

Method. A footprint is a sorted array of ranges, each with a block. To find the bytes that two footprints touch from
different blocks, a sweep over the ranges' edges counts, at each edge, the ranges that cover it, the sum of their blocks
and the sum of their squares. These three numbers tell whether the blocks are all the same, so no pairs are compared.

Source. The test is the case of equality in the Cauchy-Schwarz inequality. Its use here is our own.

What it can miss. No bytes are left out, but blocks are. A worker keeps only the lowest two blocks that touched a byte,
and none for a call stack with very many scattered accesses. A report then says "some block".
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from host_runtime.device import MAX_BLOCKS
from workers.abi import FootprintRun

Numbers = NDArray[np.int64]

_RUN = np.dtype(FootprintRun)
_WINDOW = 1 << 18
"""Runs are compared this many at a time, so that the memory for that stays small."""


class Ranges:
    """At least one range of bytes, from `low` to `high`. They are sorted, and do not overlap.

    A single range, as most copies have, keeps no arrays.
    """

    __slots__ = ("_edges", "high", "low")

    def __init__(self, starts: Numbers | Sequence[int], ends: Numbers | Sequence[int]) -> None:
        self.low, self.high = int(starts[0]), int(ends[-1])
        self._edges = (np.asarray(starts), np.asarray(ends)) if len(starts) > 1 else None

    @classmethod
    def rows(cls, start: int, width: int, height: int = 1, pitch: int = 0) -> Ranges:
        if height == 1 or pitch <= width:
            return cls([start], [start + (height - 1) * pitch + width])
        starts = start + pitch * np.arange(height)
        return cls(starts, starts + width)

    @classmethod
    def union(cls, starts: Numbers, ends: Numbers) -> Ranges:
        """`starts` is sorted."""
        reach = np.maximum.accumulate(ends)
        gaps = np.flatnonzero(starts[1:] > reach[:-1])
        return cls(starts[np.append(0, gaps + 1)], reach[np.append(gaps, len(starts) - 1)])

    @property
    def starts(self) -> Numbers:
        return self._edges[0] if self._edges else np.array([self.low])

    @property
    def ends(self) -> Numbers:
        return self._edges[1] if self._edges else np.array([self.high])

    def key(self) -> tuple[int, ...]:
        if self._edges is None:
            return self.low, self.high
        return self.low, self.high, len(self.starts), zlib.crc32(self.ends.data, zlib.crc32(self.starts.data))

    def shifted(self, distance: int) -> Ranges:
        return Ranges(self.starts + distance, self.ends + distance)

    def clipped(self, start: int, end: int) -> Ranges | None:
        inside = (self.starts < end) & (self.ends > start)
        if not inside.any():
            return None
        return Ranges(np.maximum(self.starts[inside], start), np.minimum(self.ends[inside], end))

    def contains(self, other: Ranges) -> bool:
        index = np.searchsorted(self.starts, other.starts, side="right") - 1
        return bool(index[0] >= 0 and (other.ends <= self.ends[index]).all())

    def first_overlap(self, other: Ranges) -> tuple[int, int] | None:
        if self.low >= other.high or other.low >= self.high:
            return None
        if self._edges is None and other._edges is None:
            return max(self.low, other.low), min(self.high, other.high)
        index = np.minimum(np.searchsorted(other.ends, self.starts, side="right"), len(other.ends) - 1)
        starts, ends = np.maximum(self.starts, other.starts[index]), np.minimum(self.ends, other.ends[index])
        hits = np.flatnonzero(starts < ends)
        return (int(starts[hits[0]]), int(ends[hits[0]])) if len(hits) else None

    def around(self, address: int) -> tuple[int, int]:
        """The range that holds the address."""
        index = np.searchsorted(self.ends, address, side="right")
        return int(self.starts[index]), int(self.ends[index])


@dataclass(frozen=True, eq=False)
class Footprint:
    """Ranges in the order of their starts, each with one block. They may overlap."""

    starts: Numbers
    ends: Numbers
    blocks: NDArray[np.int32]

    @classmethod
    def unpack(cls, parts: Sequence[bytes], new_number: Callable[[], int]) -> Footprint:
        """Each part is one worker's. Its runs with no known block share a `new_number`, which is no real block's."""
        tables = [np.frombuffer(part, _RUN) for part in parts]
        shared = [table.take(np.flatnonzero(table["first"] != table["second"])) for table in tables]
        starts = np.concatenate([table["start"] for table in tables + shared])
        ends = starts + np.concatenate([table["bytes"] for table in tables + shared])
        numbered = [np.where(table["first"] == MAX_BLOCKS, np.int32(new_number()), table["first"]) for table in tables]
        blocks = np.concatenate([*numbered, *(table["second"] for table in shared)], dtype=np.int32)
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            for column in (starts, ends, blocks):
                column[:] = column[order]
        return cls(starts, ends, blocks)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | NDArray[np.bool_]) -> Footprint:
        return Footprint(self.starts[which], self.ends[which], self.blocks[which])

    def clipped(self, start: int, end: int) -> Footprint:
        part = self[: int(np.searchsorted(self.starts, end))]
        if len(part) and part.starts[0] >= start and part.ends.max() <= end:
            return part
        part = part[part.ends > start]
        return Footprint(np.maximum(part.starts, start), np.minimum(part.ends, end), part.blocks)

    def ranges(self) -> Ranges:
        return Ranges.union(self.starts, self.ends)

    def blocks_at(self, address: int) -> list[int]:
        return sorted(set(self.blocks[(self.starts <= address) & (address < self.ends)].tolist()))

    def extent(self, block: int, address: int) -> tuple[int, int]:
        """The range of that block's which holds the address."""
        return self[self.blocks == block].ranges().around(address)

    def cover(self, points: Numbers) -> Numbers:
        """At each point: how many ranges hold it, and the sums of their blocks and of the blocks' squares."""
        totals = np.zeros((3, len(points)), np.int64)
        order = np.argsort(self.ends, kind="stable")
        for sign, edges, blocks in ((1, self.starts, self.blocks), (-1, self.ends[order], self.blocks[order])):
            passed, wide = np.searchsorted(edges, points, side="right"), blocks.astype(np.int64)
            totals += sign * np.stack(
                [passed, *(np.append(0, np.cumsum(values))[passed] for values in (wide, wide * wide))]
            )
        return totals


def shared_between_blocks(first: Footprint, second: Footprint) -> Ranges | None:
    """The bytes that both touch, in different blocks. The two may be the same."""
    found = [part for pair in _windows(first, second) if (part := _shared_in_window(*pair))]
    if not found:
        return None
    return Ranges.union(np.concatenate([part.starts for part in found]), np.concatenate([part.ends for part in found]))


def _windows(first: Footprint, second: Footprint) -> Iterator[tuple[Footprint, Footprint]]:
    cuts = np.unique(np.concatenate([first.starts[::_WINDOW], second.starts[::_WINDOW], [1 << 62]])).tolist()
    if max(len(first), len(second)) <= _WINDOW:
        yield first, second
        return
    reaches = [np.maximum.accumulate(footprint.ends) for footprint in (first, second)]
    for start, end in itertools.pairwise(cuts):
        one, other = (
            footprint[int(np.searchsorted(reach, start, side="right")) :].clipped(start, end)
            for footprint, reach in zip((first, second), reaches, strict=True)
        )
        yield one, other


def _shared_in_window(first: Footprint, second: Footprint) -> Ranges | None:
    """Numbers are all equal exactly if their count times the sum of their squares is the square of their sum."""
    points = np.sort(np.concatenate([first.starts, first.ends, second.starts, second.ends]), kind="stable")
    points = points[np.append(True, points[1:] != points[:-1])[: len(points)]]
    one, other = first.cover(points), second.cover(points)
    count, total, squares = one + other
    hits = np.flatnonzero((one[0] > 0) & (other[0] > 0) & (count * squares != total * total))
    return Ranges.union(points[hits], points[hits + 1]) if len(hits) else None
