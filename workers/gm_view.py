"""A worker's mapping of GM. Only the pages that hold allocations can be reached, so a wild pointer faults."""

from __future__ import annotations

import ctypes
import mmap
import os
from collections.abc import Iterable, Sequence

from workers.abi import DEVICE_SPAN, GM_BASE, GM_SPAN, PAGE_BYTES, STATES_OFFSET
from workers.fresh_pages import TABLE_BYTES, FreshPages, pages_of
from workers.protocol import Alias, Range

NO_ACCESS, READ_WRITE = 0, mmap.PROT_READ | mmap.PROT_WRITE
_MAP_FIXED, _MAP_FIXED_NOREPLACE = 0x10, 0x100000
_MADV_POPULATE_WRITE, _MADV_COLLAPSE = 23, 25

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
libc.mprotect.argtypes = libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
libc.fallocate.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_long, ctypes.c_long]


def map_at(address: int, size: int, access: int, flags: int, descriptor: int, replaces: bool, offset: int = 0) -> None:
    flags |= _MAP_FIXED if replaces else _MAP_FIXED_NOREPLACE
    if libc.mmap(address, size, access, flags, descriptor, offset) != address:
        raise OSError(ctypes.get_errno(), f"cannot map GM at {address:#x}: {os.strerror(ctypes.get_errno())}")
    libc.madvise(address, size, mmap.MADV_DONTDUMP)


def drop_page_tables(address: int, size: int, access: int, descriptor: int, offset: int) -> None:
    """For whole pages of a mapping that hold nothing any more. Addresses keep rising, so their tables would pile up.

    `descriptor` must be the one that it was mapped from, or Linux would not join the parts again. It may fail.
    """
    if libc.mmap(address, size, access, mmap.MAP_SHARED | _MAP_FIXED, descriptor, offset) == address:
        libc.madvise(address, size, mmap.MADV_DONTDUMP)


def map_aligned(descriptor: int, offset: int, size: int) -> int:
    """Maps part of a file at any multiple of PAGE_BYTES, where it can have huge pages, and returns the address."""
    room: int = libc.mmap(None, size + PAGE_BYTES, NO_ACCESS, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    address = room + -room % PAGE_BYTES
    map_at(address, size, READ_WRITE, mmap.MAP_SHARED, descriptor, replaces=True, offset=offset)
    libc.munmap(room, address - room)
    libc.munmap(address + size, room + PAGE_BYTES - address)
    return address


def allocate_huge_page(address: int) -> None:
    """For PAGE_BYTES of a memory file. From Linux 6.1 on they become one huge page, which saves 511 faults."""
    ctypes.string_at(address, 1)
    if libc.madvise(address, PAGE_BYTES, _MADV_COLLAPSE) != 0:
        libc.madvise(address, PAGE_BYTES, _MADV_POPULATE_WRITE)


def with_states(alias: Alias) -> list[Alias]:
    """An alias of GM also shows the states of its target's bytes. Pinned memory has none."""
    start, size, target = alias
    if target >= GM_BASE + GM_SPAN:
        return [alias]
    return [alias, (start + STATES_OFFSET, size, target + STATES_OFFSET)]


class _DeferredPages:
    """The pages that the engine is to open, and to poison if they are still fresh, once a kernel touches them."""

    def __init__(self, path: str, engine: ctypes.CDLL) -> None:
        self._engine, self._descriptor = engine, os.open(path, os.O_RDWR)
        self.fresh = FreshPages(self._descriptor)
        self._table = mmap.mmap(-1, TABLE_BYTES, mmap.MAP_PRIVATE)
        tables = (ctypes.byref(ctypes.c_char.from_buffer(table)) for table in (self.fresh.table, self._table))
        engine.spmd_defer_pages(*tables, self._descriptor)

    def set(self, start: int, end: int, is_deferred: bool) -> None:
        pages = pages_of(start, end)
        self._table[pages] = bytes([is_deferred]) * (pages.stop - pages.start)

    def close(self) -> None:
        self._engine.spmd_defer_pages(None, None, -1)
        os.close(self._descriptor)


class GmView:
    def __init__(self, path: str, engine: ctypes.CDLL, replaces: bool) -> None:
        self._engine = engine
        self._deferred = _DeferredPages(path, engine)
        self._descriptor = os.open(path, os.O_RDWR)
        self._aliases: set[Alias] = set()
        self._map([(GM_BASE, GM_SPAN, GM_BASE)], NO_ACCESS, replaces)
        self._all_open = self._states_open = False

    def _map(self, aliases: Iterable[Alias], access: int, replaces: bool = True) -> None:
        for start, size, target in aliases:
            map_at(start, size, access, mmap.MAP_SHARED, self._descriptor, replaces, target - GM_BASE)

    def change_aliases(self, ended: Sequence[Alias], begun: Sequence[Alias]) -> None:
        """Call this before `update`, which then closes the addresses that are no longer mapped."""
        if ended or begun:
            self._aliases = self._aliases.difference(ended).union(begun)
            own_bytes = [(start, size, start) for alias in ended for start, size, _ in with_states(alias)]
            self._map([*own_bytes, *(part for alias in begun for part in with_states(alias))], READ_WRITE)

    def open_states(self) -> None:
        """Opens the states of GM's bytes, for checked kernels. The checker, not a fault, finds wild pointers there."""
        if self._states_open:
            return
        for start in range(GM_BASE + STATES_OFFSET, GM_BASE + GM_SPAN, DEVICE_SPAN):
            libc.mprotect(start, DEVICE_SPAN - STATES_OFFSET, READ_WRITE)
        self._states_open = True

    def update(self, to_close: Iterable[Range], to_open: Iterable[Range]) -> None:
        """A range with pages that lack their poison is left closed, and each page opens when touched."""
        for start, end in to_close:
            self._deferred.set(start, end, is_deferred=False)
            self._protect(start, end, NO_ACCESS)
            self._drop_page_tables(start, end)
        for start, end in to_open:
            if not self._deferred.fresh.has_any(start, end):
                self._protect(start, end, READ_WRITE)
                continue
            self._deferred.set(start, end, is_deferred=True)
            self._protect(start, end, NO_ACCESS)
            if self._all_open:
                self._engine.spmd_open_all_pages()

    def _drop_page_tables(self, start: int, end: int) -> None:
        """An alias that is only out of this launch's reach must stay."""
        if any(first < end and start < first + size for first, size, _ in self._aliases):
            return
        if not self._all_open:
            drop_page_tables(start, end - start, NO_ACCESS, self._descriptor, start - GM_BASE)
        if self._states_open:
            states = start + STATES_OFFSET
            drop_page_tables(states, end - start, READ_WRITE, self._descriptor, states - GM_BASE)

    def _protect(self, start: int, end: int, access: int) -> None:
        """Linux limits a process's mappings. Past that, correct programs still run, and fewer wild pointers fault."""
        if not self._all_open and libc.mprotect(start, end - start, access) != 0:
            self._all_open = True
            self._engine.spmd_open_all_pages()

    def close(self) -> None:
        """The mapping stays, for the next view to replace."""
        os.close(self._descriptor)
        self._deferred.close()
