"""Pieces, the changes to one page that GM on a cluster is made of. native/cluster/pieces.h has their format."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterable
from typing import NamedTuple

from workers.abi import PAGE_BYTES, PieceForm
from workers.protocol import Range

INLINE_BYTES = 16 << 10
"""A piece up to this size travels inside messages, and stays with the driver. A larger one is a Ray object."""

_HEAD = struct.Struct("<II")
"""An offset in the page, and then a length of 24 bits below a form."""


class Change(NamedTuple):
    """Describes a piece. Spans are offsets in the page, and a `dense` piece stores every byte of its span.

    `atomic_span` covers what atomics changed. With `has_log`, it holds their operands: applying it twice is wrong.
    """

    page: int
    size: int
    span: Range
    dense: bool = True
    atomic_span: Range = (0, 0)
    has_log: bool = False


def run(offset: int, data: bytes | memoryview) -> bytes:
    return _HEAD.pack(offset, len(data) | PieceForm.RUN << 24) + data


def fill(offset: int, length: int, pattern: bytes) -> bytes:
    """The pattern has 8 bytes."""
    return _HEAD.pack(offset, length | PieceForm.FILL << 24) + pattern


class Applier:
    """Applies pieces to memory, with the engine's code."""

    def __init__(self, engine: ctypes.CDLL) -> None:
        self._apply = engine.spmd_apply_piece
        self._apply.argtypes, self._apply.restype = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t], None

    def apply(self, address: int, pieces: Iterable[bytes]) -> None:
        """Applies them in order to the page at that address of this process."""
        for piece in pieces:
            self._apply(address, piece, len(piece))

    def page_of(self, pieces: Iterable[bytes]) -> memoryview:
        """The page that results from applying them to zeros."""
        page = ctypes.create_string_buffer(PAGE_BYTES)
        self.apply(ctypes.addressof(page), pieces)
        return memoryview(page).cast("B")
