"""The driver's table of GM. Each page is a chain of pieces which, applied in order to zeros, give its bytes.

A piece of a launch that is still running is pending on that launch, and what it covers is kept, so that the launch can
be undone. This module only keeps the books: it moves no bytes.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from workers.address_space import PAGE_BYTES
from workers.protocol import Range

WHOLE_PAGE = (0, PAGE_BYTES)

# Past any of these, a chain is worth replacing by one piece.
_LONGEST_CHAIN = 24
_MOST_BYTES = PAGE_BYTES * 9 // 4
_MOST_SMALL_BYTES = PAGE_BYTES // 8


def overlap(one: Range, other: Range) -> bool:
    return max(one[0], other[0]) < min(one[1], other[1])


@dataclass(eq=False)
class Piece:
    """Either the driver has its `data`, or each node in `references` has it as a Ray object."""

    size: int
    span: Range
    dense: bool
    data: bytes | None = None
    references: dict[int, Any] = field(default_factory=dict)

    @property
    def is_lost(self) -> bool:
        return self.data is None and not self.references

    def source_for(self, node: int) -> Any:
        if self.data is not None:
            return self.data
        return self.references.get(node) or next(iter(self.references.values()))

    def covers(self, span: Range) -> bool:
        return self.dense and self.span[0] <= span[0] and span[1] <= self.span[1]


@dataclass(eq=False)
class Entry:
    """`serial` numbers the commit, and `pending` holds the ids of the launches that would take it with them."""

    serial: int
    piece: Piece
    pending: frozenset[int]


class Page:
    """`latest` is the serial of the last commit to it, and `undoings` counts the times that it lost entries."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.latest = self.undoings = 0

    def add(self, entry: Entry) -> None:
        self.latest = max(self.latest, entry.serial)
        place = bisect.bisect(self.entries, entry.serial, key=lambda each: each.serial)
        self.entries.insert(place, entry)
        self._forget_covered(place)

    def _forget_covered(self, place: int) -> int:
        """Returns the entry's new place."""
        later = self.entries[place]
        if not later.piece.dense:
            return place
        kept = [
            each
            for each in self.entries[:place]
            if not (later.pending <= each.pending and later.piece.covers(each.piece.span))
        ]
        self.entries[:place] = kept
        return len(kept)

    def settle(self, launch: int) -> None:
        for entry in self.entries:
            entry.pending -= {launch}
        place = len(self.entries)
        while place:
            place = self._forget_covered(place - 1)

    def undo(self, launch: int) -> None:
        self.entries = [entry for entry in self.entries if launch not in entry.pending]
        self.undoings += 1

    def needed(self, after: int = 0, span: Range = WHOLE_PAGE) -> Sequence[Entry]:
        """What gives that span its bytes, in a copy that has the commits up to `after`."""
        needed = []
        for entry in reversed(self.entries):
            if entry.serial <= after:
                break
            if overlap(entry.piece.span, span):
                needed.append(entry)
                if entry.piece.covers(span):
                    break
        return needed[::-1]

    @property
    def is_long(self) -> bool:
        pieces = [entry.piece for entry in self.needed()]
        small = sum(piece.size for piece in pieces if piece.data is not None)
        too_much = sum(piece.size for piece in pieces) > _MOST_BYTES or small > _MOST_SMALL_BYTES
        return (too_much or len(pieces) > _LONGEST_CHAIN) and not any(piece.is_lost for piece in pieces)


def lost_span(entries: Iterable[Entry]) -> Range | None:
    return next((entry.piece.span for entry in entries if entry.piece.is_lost), None)
