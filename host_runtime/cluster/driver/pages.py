"""The driver's table of GM. Each page is a chain of pieces which, applied in order to zeros, give its bytes.

A piece of a launch that is still running is pending on that launch, and what it covers is kept, so that the launch can
be undone. This module fetches no bytes: `assemble` is given the bundles that it needs.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workers.abi import PAGE_BYTES
from workers.cluster.messages import Source
from workers.cluster.pieces import WHOLE_PAGE, Applier, Bytes, Piece
from workers.protocol import Range

# Past any of these, a chain is worth replacing by one piece.
_LONGEST_CHAIN, _MOST_IN_BUNDLES = 128, 24
_MOST_BYTES = PAGE_BYTES * 9 // 4
_MOST_SMALL_BYTES = PAGE_BYTES // 8


def overlap(one: Range, other: Range) -> bool:
    return max(one[0], other[0]) < min(one[1], other[1])


@dataclass(eq=False)
class Bundle:
    """A Ray object with pieces in it. `references` has one for each copy, by the node that holds it."""

    size: int
    references: dict[int, Any] = field(default_factory=dict)

    def reference_for(self, node: int) -> Any:
        return self.references.get(node) or next(iter(self.references.values()))


@dataclass(eq=False)
class Entry:
    """`serial` numbers the commit, and `pending` holds the ids of the launches whose undoing would remove it.

    It has a `bundle` unless its piece has the data.
    """

    serial: int
    piece: Piece
    bundle: Bundle | None
    pending: frozenset[int]

    @property
    def is_lost(self) -> bool:
        return self.bundle is not None and not self.bundle.references

    def source_for(self, node: int) -> Source:
        if self.bundle is None:
            return Source(self.serial, self.piece)
        lender = None if node in self.bundle.references else next(iter(self.bundle.references))
        return Source(self.serial, self.piece, self.bundle.reference_for(node), self.bundle.size, lender)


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
        if not later.piece.is_dense:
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

    def needed(self, span: Range = WHOLE_PAGE) -> Sequence[Entry]:
        """What gives that span its bytes."""
        needed = []
        for entry in reversed(self.entries):
            if overlap(entry.piece.span, span):
                needed.append(entry)
                if entry.piece.covers(span):
                    break
        return needed[::-1]

    @property
    def is_long(self) -> bool:
        if len(self.entries) < 3:
            return False
        entries = self.needed()
        small = [entry.piece.size for entry in entries if entry.bundle is None]
        too_many = len(entries) > _LONGEST_CHAIN or len(entries) - len(small) > _MOST_IN_BUNDLES
        too_much = sum(entry.piece.size for entry in entries) > _MOST_BYTES or sum(small) > _MOST_SMALL_BYTES
        return (too_many or too_much) and lost_span(entries) is None


def lost_span(entries: Iterable[Entry]) -> Range | None:
    return next((entry.piece.span for entry in entries if entry.is_lost), None)


def assemble(
    applier: Applier, page: Bytes, entries: Sequence[Entry], bundles: Mapping[Bundle | None, Any], span: Range
) -> None:
    """Sets that span of `page` to what the entries give."""
    if not entries or not entries[0].piece.covers(span):
        page[span[0] : span[1]] = 0
    for entry in entries:
        applier.apply(page, entry.piece, entry.piece.bytes_in(bundles.get(entry.bundle)), span)
