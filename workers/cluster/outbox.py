"""A team's changes since its last commit, as pieces. The team must stay stopped until all have been exported."""

from __future__ import annotations

import ctypes

import numpy as np
from numpy.typing import NDArray

from workers.abi import PAGE_BYTES, PackedPage
from workers.cluster.pieces import BUNDLE_BYTES, INLINE_BYTES, Bytes, Change, Piece
from workers.cluster.team_file import TeamFile
from workers.protocol import Range

_MOST_INLINE_BYTES = 256 << 10
"""Of one commit. Past this, even small pieces go into bundles, so that they do not pass through the driver."""


def _by_page(log: NDArray[np.void]) -> dict[int, NDArray[np.void]]:
    if not len(log):
        return {}
    pages = log["address"] // np.uint64(PAGE_BYTES) * np.uint64(PAGE_BYTES)
    order = np.argsort(pages, kind="stable")
    distinct, starts = np.unique(pages[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(log[order], starts[1:]), strict=True))


class Outbox:
    """`pages` has all the pages that were touched, of which some may turn out to have no change."""

    def __init__(self, file: TeamFile, engine: ctypes.CDLL) -> None:
        self._file, self._pack_page = file, engine.spmd_pack_page
        self._pack_page.restype = PackedPage
        self._pack_page.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_size_t, ctypes.c_void_p]
        self.pages, log = file.take_changes()
        self._logs = _by_page(log)
        self.small_changes: list[Change] = []
        self.bundles: list[list[Change]] = []
        self._inline_bytes = self._last_bundle_bytes = 0
        for page, atomic_span in self.pages.items():
            if (change := self._measure(page, atomic_span)).piece.size:
                self._add(change)

    def _pack(self, page: int, out: Bytes | None) -> PackedPage:
        log = self._logs.get(page)
        atomics = (None, 0) if log is None else (log.ctypes.data, len(log))
        values, marks = self._file.bytes_at(page), self._file.marks_at(page)
        target = None if out is None else out.ctypes.data
        packed: PackedPage = self._pack_page(values.ctypes.data, marks.ctypes.data, *atomics, target)
        return packed

    def _measure(self, page: int, atomic_span: Range) -> Change:
        packed = self._pack(page, None)
        span = packed.start, packed.end
        if packed.atomics:
            span = min(span[0], atomic_span[0]), max(span[1], atomic_span[1])
        is_dense = not packed.atomics and packed.stored_bytes == span[1] - span[0]
        is_plain = is_dense and packed.stored_bytes <= 2 * packed.size  # or else much of it repeats
        piece = Piece(packed.stored_bytes if is_plain else packed.size, span, is_dense, is_plain)
        return Change(page, piece, atomic_span, has_log=page in self._logs)

    def _add(self, change: Change) -> None:
        piece = change.piece
        if piece.size <= INLINE_BYTES and self._inline_bytes + piece.size <= _MOST_INLINE_BYTES:
            self._inline_bytes += piece.size
            self.small_changes.append(change._replace(piece=piece._replace(data=self._take(change).tobytes())))
            return
        if not self.bundles or self._last_bundle_bytes + piece.size > BUNDLE_BYTES:
            self.bundles.append([])
            self._last_bundle_bytes = 0
        elif self._continues(last := self.bundles[-1][-1], change):
            piece = piece._replace(array=last.piece.array, offset=last.piece.offset + last.piece.size)
        else:
            piece = piece._replace(array=last.piece.array + 1)
        self.bundles[-1].append(change._replace(piece=piece))
        self._last_bundle_bytes += piece.size

    def _continues(self, last: Change, change: Change) -> bool:
        """Whether the two are one stretch of the file, which can then go to Ray as one array."""
        meet = last.piece.span[1] == PAGE_BYTES and change.piece.span[0] == 0
        are_plain = last.piece.is_plain and change.piece.is_plain
        return meet and are_plain and self._file.are_adjacent_here(last.page, change.page)

    def _take(self, change: Change) -> Bytes:
        """The piece's bytes, which for a plain one are a view of its page. This clears its marks."""
        start, end = change.piece.span
        if change.piece.is_plain:
            taken = self._file.bytes_at(change.page + start, end - start)
        else:
            taken = np.empty(change.piece.size, np.uint8)
            self._pack(change.page, taken)
        self._file.marks_at(change.page + start, end - start)[:] = 0
        return taken

    def export(self, index: int) -> list[Bytes]:
        arrays: list[Bytes] = []
        for change in self.bundles[index]:
            taken, piece = self._take(change), change.piece
            if piece.offset:
                start = change.page - piece.offset
                arrays[-1] = self._file.bytes_at(start, piece.offset + piece.size)
            else:
                arrays.append(taken)
        return arrays
