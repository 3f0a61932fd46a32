"""A worker's own copy of some pages of GM, on a cluster. The driver decides which: any other page faults."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Iterable

from workers import gm_view, protocol
from workers.abi import GM_BASE, GM_SPAN, MARKS_BASE, PAGE_BYTES
from workers.pieces import Applier, Change

PAGE_COST = PAGE_BYTES + PAGE_BYTES // 8
"""Bytes of memory, with the marks of its stores."""

_MAP_NORESERVE = 0x4000
_PRIVATE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
_MARKS_SPAN = GM_SPAN // 8 + GM_SPAN // PAGE_BYTES


class PageCache:
    """Use it only while no kernel runs, or while one waits for a page."""

    def __init__(self, engine: ctypes.CDLL) -> None:
        self._engine, self._applier = engine, Applier(engine)
        engine.spmd_changed_pages.restype = ctypes.c_size_t
        engine.spmd_take_change.restype = ctypes.c_void_p
        engine.spmd_page_is_changed.argtypes, engine.spmd_page_is_changed.restype = [ctypes.c_uint64], ctypes.c_bool
        self._map(replaces=False)

    def _map(self, replaces: bool) -> None:
        gm_view.map_at(GM_BASE, GM_SPAN, gm_view.NO_ACCESS, _PRIVATE, -1, replaces)
        gm_view.map_at(MARKS_BASE, _MARKS_SPAN, gm_view.READ_WRITE, _PRIVATE, -1, replaces)
        gm_view.libc.madvise(GM_BASE, GM_SPAN, mmap.MADV_HUGEPAGE)
        gm_view.libc.madvise(MARKS_BASE, _MARKS_SPAN, mmap.MADV_NOHUGEPAGE)

    def clear(self) -> None:
        """Drops every page, with any changes that it has."""
        while self.changed_count:
            self.take_change()
        self._map(replaces=True)

    @property
    def changed_count(self) -> int:
        return int(self._engine.spmd_changed_pages())

    def any_changed(self, pages: Iterable[int]) -> bool:
        return any(map(self._engine.spmd_page_is_changed, pages))

    def take_change(self) -> tuple[Change, bytes]:
        """The changes of one page, as a piece with its description. The page then counts as unchanged."""
        length, piece = ctypes.c_size_t(), ctypes.c_void_p()
        start = self._engine.spmd_take_change(ctypes.byref(length), ctypes.byref(piece))
        change = Change(*protocol.unpack(ctypes.string_at(start, length.value)))
        return change, ctypes.string_at(piece, change.size)

    def close(self, page: int) -> None:
        """Makes accesses to the page fault. It keeps its bytes."""
        self._protect(page, gm_view.NO_ACCESS)

    def drop(self, page: int) -> None:
        self.close(page)
        gm_view.libc.madvise(page, PAGE_BYTES, mmap.MADV_DONTNEED)
        gm_view.libc.madvise(MARKS_BASE + (page - GM_BASE) // 8, PAGE_BYTES // 8, mmap.MADV_DONTNEED)

    def open(self, page: int, from_zeros: bool, pieces: Iterable[bytes]) -> None:
        if from_zeros:
            gm_view.libc.madvise(page, PAGE_BYTES, mmap.MADV_DONTNEED)
        self._protect(page, gm_view.READ_WRITE)
        self._applier.apply(page, pieces)

    @staticmethod
    def _protect(page: int, access: int) -> None:
        if gm_view.libc.mprotect(page, PAGE_BYTES, access) != 0:
            raise OSError(
                ctypes.get_errno(), "cannot map a page of GM: lower the node's cache, or raise vm.max_map_count"
            )
