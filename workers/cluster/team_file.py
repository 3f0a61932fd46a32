"""The sparse file that a team's workers share: their copy of GM, the marks of their stores, and their common state."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers import abi, gm_view, memory_files
from workers.abi import GM_BASE, GM_SPAN, MARKS_BASE, PAGE_BYTES, TEAM_END, TEAM_STATE_BASE
from workers.cluster.pieces import Bytes
from workers.gm_view import libc
from workers.protocol import Range

PAGE_COST = PAGE_BYTES + PAGE_BYTES // 4
"""Bytes of memory, with the marks of its stores."""

_WINDOW_BYTES = 1 << 30
_PUNCH_HOLE = 0x3  # FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE


def runs_of(pages: Iterable[int]) -> Iterator[Range]:
    """The ranges of addresses that these pages fill."""
    start = end = 0
    for page in sorted(pages):
        if page != end:
            if start:
                yield start, end
            start = page
        end = page + PAGE_BYTES
    if start:
        yield start, end


def _marks_offset(address: int) -> int:
    return GM_SPAN + (address - GM_BASE) // 4


class TeamFile:
    """GM comes first, and then what workers have from MARKS_BASE on.

    The node's actor may have many teams, so it maps only the windows that it uses, wherever there is room.
    """

    def __init__(self) -> None:
        self._descriptor = memory_files.create("spmd-ascend-cache")
        os.ftruncate(self._descriptor, GM_SPAN + TEAM_END - MARKS_BASE)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self._windows: dict[int, Bytes] = {}
        self._mapping_lock = threading.Lock()
        self.state = abi.TeamState.from_buffer(self._array(TEAM_STATE_BASE, abi.TeamState, 1).data)
        self._notes = self._array(abi.PAGE_NOTES_BASE, abi.PageNote, GM_SPAN // PAGE_BYTES)
        self._changed = self._array(abi.CHANGED_PAGES_BASE, np.uint32, GM_SPAN // PAGE_BYTES)
        self._log = self._array(abi.LOG_BASE, abi.LoggedAtomic, 2 * abi.MAX_LOGGED)
        self._log_slots = self._array(abi.LOG_SLOTS_BASE, np.uint64, abi.LOG_SLOTS)

    def _view(self, offset: int, size: int) -> Bytes:
        """Those bytes of the file, which must lie in one window."""
        first = offset - offset % _WINDOW_BYTES
        with self._mapping_lock:
            if first not in self._windows:
                address = gm_view.map_aligned(self._descriptor, first, _WINDOW_BYTES)
                self._windows[first] = np.ctypeslib.as_array((ctypes.c_uint8 * _WINDOW_BYTES).from_address(address))
        return self._windows[first][offset - first : offset - first + size]

    def _array(self, base: int, element: type, count: int) -> NDArray[Any]:
        return self._view(GM_SPAN + base - MARKS_BASE, count * np.dtype(element).itemsize).view(element)

    def are_adjacent_here(self, page: int, next_page: int) -> bool:
        return next_page == page + PAGE_BYTES and (next_page - GM_BASE) % _WINDOW_BYTES != 0

    def bytes_at(self, address: int, size: int = PAGE_BYTES) -> Bytes:
        return self._view(address - GM_BASE, size)

    def marks_at(self, address: int, size: int = PAGE_BYTES) -> Bytes:
        """Those of each word that has any of these bytes."""
        return self._view(_marks_offset(address), (address % 4 + size + 3) // 4)

    def allocate(self, page: int) -> None:
        gm_view.allocate_huge_page(self.bytes_at(page).ctypes.data)

    def release(self, pages: Iterable[int]) -> None:
        """Gives their memory back, after which they hold zeros."""
        for start, end in runs_of(pages):
            libc.fallocate(self._descriptor, _PUNCH_HOLE, start - GM_BASE, end - start)
            libc.fallocate(self._descriptor, _PUNCH_HOLE, _marks_offset(start), (end - start) // 4)

    def is_changed(self, page: int) -> bool:
        return bool(self._notes[(page - GM_BASE) // PAGE_BYTES]["is_changed"])

    def atomic_span(self, page: int) -> Range:
        _, from_end, end = self._notes[(page - GM_BASE) // PAGE_BYTES].item()
        return (PAGE_BYTES - from_end, end) if end else (0, 0)

    def take_changes(self) -> tuple[dict[int, Range], NDArray[np.void]]:
        """The changed pages in order, each with its `atomic_span`, and the log. The marks are left to the caller."""
        numbers = np.sort(self._changed[: self.state.changed_pages])
        pages = (GM_BASE + number * PAGE_BYTES for number in numbers.tolist())
        spans = {page: self.atomic_span(page) for page in pages}
        log = self._log[: self.state.logged_atomics].copy()
        self._notes[numbers] = 0
        if len(log):
            self._log_slots[:] = 0
        self.state.changed_pages = self.state.logged_atomics = 0
        return spans, log

    def close(self) -> None:
        """The memory is freed now, though workers may still have the file mapped."""
        libc.fallocate(self._descriptor, _PUNCH_HOLE, 0, GM_SPAN + TEAM_END - MARKS_BASE)
        for window in self._windows.values():
            libc.munmap(window.ctypes.data, _WINDOW_BYTES)
        os.close(self._descriptor)
