"""Pieces, the changes to one page that GM on a cluster is made of.

Small pieces travel inside messages. The others lie in bundles. A bundle is one Ray object: a list of NumPy arrays,
which Ray maps into a process without a copy.
"""

from __future__ import annotations

import ctypes
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workers.abi import PAGE_BYTES, PieceForm
from workers.protocol import Range

INLINE_BYTES = 16 << 10
"""The largest piece that travels inside messages, and stays with the driver."""

BUNDLE_BYTES = 64 << 20
"""The largest bundle. Ray's cost for each object is then small beside that of its bytes."""

WHOLE_PAGE = (0, PAGE_BYTES)

Bytes = NDArray[np.uint8]

_HEAD = struct.Struct("<II")
"""An offset in the page, and then a length of 24 bits below a form."""


class Piece(NamedTuple):
    """It is `size` bytes long. They are `data`, or else they start at `offset` in that `array` of a bundle.

    `span` has the offsets in the page that it changes. A dense piece sets all of those, and so hides what earlier
    pieces wrote there. A plain piece is just those bytes. Any other is a list of records (native/cluster/pieces.h).
    """

    size: int
    span: Range
    is_dense: bool = True
    is_plain: bool = True
    data: bytes | None = None
    array: int = 0
    offset: int = 0

    def covers(self, span: Range) -> bool:
        return self.is_dense and self.span[0] <= span[0] and span[1] <= self.span[1]

    def bytes_in(self, bundle: Any = None) -> Bytes:
        if self.data is not None:
            return np.frombuffer(self.data, np.uint8)
        found: Bytes = bundle[self.array][self.offset : self.offset + self.size]
        return found


class Change(NamedTuple):
    """`atomic_span` covers what atomics changed. With `has_log`, the piece has their operands, and counts only once."""

    page: int
    piece: Piece
    atomic_span: Range = (0, 0)
    has_log: bool = False


def plain(offset: int, data: bytes) -> Piece:
    return Piece(len(data), (offset, offset + len(data)), data=data)


def fill(offset: int, length: int, pattern: bytes) -> Piece:
    """The pattern has 8 bytes."""
    record = _HEAD.pack(offset, length | PieceForm.FILL << 24) + pattern
    return Piece(len(record), (offset, offset + length), is_plain=False, data=record)


def run_record(offset: int, data: bytes | memoryview) -> bytes:
    return _HEAD.pack(offset, len(data) | PieceForm.RUN << 24) + data


class Applier:
    """Applies pieces to pages, with the engine's code."""

    def __init__(self, engine: ctypes.CDLL) -> None:
        self._apply = engine.spmd_apply_piece
        self._apply.argtypes, self._apply.restype = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t], None

    def apply(self, page: Bytes, piece: Piece, data: Bytes, span: Range = WHOLE_PAGE) -> None:
        """`data` has the piece's bytes. Those of the page outside `span` may be left as they are."""
        if piece.is_plain:
            start, end = max(span[0], piece.span[0]), min(span[1], piece.span[1])
            page[start:end] = data[start - piece.span[0] : end - piece.span[0]]
        else:
            self._apply(page.ctypes.data, data.ctypes.data, piece.size)
