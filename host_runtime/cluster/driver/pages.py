"""The driver's table of GM. Each page is a chain of pieces which, applied in order to zeros, give its bytes.

A piece of a launch that is still running is pending on that launch, and what it covers is kept, so that the launch can
be undone. This module only keeps the books: it moves no bytes.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from workers.abi import PAGE_BYTES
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
    """A change to one page. The driver has its `data`, or else each node in `references` has it as a Ray object.

    A `dense` piece sets every byte of its `span`, so it hides what earlier pieces wrote there.
    """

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
    """`serial` numbers the commit, and `pending` holds the ids of the launches whose undoing would remove it."""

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
        index = bisect.bisect(self.entries, entry.serial, key=lambda other: other.serial)
        self.entries.insert(index, entry)
        self._forget_covered(index)

    def _forget_covered(self, index: int) -> int:
        """Drops the earlier entries that this one hides for good, and returns its new index."""
        later = self.entries[index]
        if not later.piece.dense:
            return index
        kept = [
            earlier
            for earlier in self.entries[:index]
            if not (later.pending <= earlier.pending and later.piece.covers(earlier.piece.span))
        ]
        self.entries[:index] = kept
        return len(kept)

    def settle(self, launch: int) -> None:
        for entry in self.entries:
            entry.pending -= {launch}
        index = len(self.entries)
        while index:
            index = self._forget_covered(index - 1)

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
