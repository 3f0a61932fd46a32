"""The whole pages of a large allocation in GM get their poison, if any, only when they are first touched.

A table in the memory file has a byte for each page, which is set while the page still lacks its poison. Whoever is
about to touch such a page locks the file, fills the page and clears the byte. The host does so before each access. A
worker leaves those pages closed, and does so when a kernel faults on one (native/engine/fresh_pages.cpp). So no program
can tell when a page was filled.
"""

from __future__ import annotations

import fcntl
import mmap
import threading
from collections.abc import Callable

from workers.abi import DEVICE_SPAN, GM_BASE, GM_SPAN, PAGE_BYTES

TABLE_BYTES = GM_SPAN // PAGE_BYTES

_TABLE_OFFSET = GM_SPAN - DEVICE_SPAN * 3 // 4
"""In the file, after the runtime's own tables."""

_FRESH = b"\1"


def pages_of(start: int, end: int) -> slice:
    """The entries of a table for all pages that those addresses lie in."""
    return slice((start - GM_BASE) // PAGE_BYTES, -((GM_BASE - end) // PAGE_BYTES))


class FreshPages:
    """Each process needs a `descriptor` that it has opened itself, because the lock belongs to that."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lock = descriptor, threading.Lock()
        self.table = mmap.mmap(descriptor, TABLE_BYTES, offset=_TABLE_OFFSET)

    def set(self, start: int, end: int, is_fresh: bool) -> None:
        pages = pages_of(start, end)
        self.table[pages] = bytes([is_fresh]) * (pages.stop - pages.start)

    def has_any(self, start: int, end: int) -> bool:
        pages = pages_of(start, end)
        return self.table.find(_FRESH, pages.start, pages.stop) >= 0

    def touch(self, start: int, end: int, poison: Callable[[int], None]) -> None:
        """Calls `poison` with the address of each fresh page there."""
        pages = pages_of(start, end)
        while (page := self.table.find(_FRESH, pages.start, pages.stop)) >= 0:
            with self._lock:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                try:
                    if self.table[page]:
                        poison(GM_BASE + page * PAGE_BYTES)
                        self.table[page] = 0
                finally:
                    fcntl.flock(self._descriptor, fcntl.LOCK_UN)
