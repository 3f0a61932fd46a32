"""Pinned memory as NumPy arrays, which may outlive their Runtime.

The runtime's own view of pinned memory takes 1 TiB of addresses and a file descriptor. An array must keep neither, so
arrays lie in small windows onto the same file, each of which is unmapped when its last array goes.
"""

from __future__ import annotations

import bisect
import ctypes
import mmap
import os
import weakref
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Memory
from workers.abi import GM_BASE, PAGE_BYTES
from workers.gm_view import libc

_MAP_FIXED = 0x10
_MAP_FAILED = ctypes.c_void_p(-1).value


class _Window:
    """Maps the runtime's addresses `shared` at `start`. It uses C's mmap, as Python's keeps a descriptor open."""

    def __init__(self, descriptor: int, shared: range) -> None:
        self.shared = shared
        self.start = self.map(descriptor, None, mmap.MAP_SHARED)
        if self.start == _MAP_FAILED:
            message = f"cannot map {len(shared)} bytes of pinned memory: {os.strerror(ctypes.get_errno())}"
            raise refusal(Code.ACL_ERROR_RT_MEMORY_ALLOCATION, message, kind="out-of-memory")
        weakref.finalize(self, libc.munmap, self.start, len(shared)).atexit = False

    def map(self, descriptor: int, at: int | None, flags: int) -> int:
        access, offset = mmap.PROT_READ | mmap.PROT_WRITE, self.shared.start - GM_BASE
        return int(libc.mmap(at, len(self.shared), access, flags, descriptor, offset))


class _Block:
    """One allocation. It is the base of its array, and so lives as long as any view of that."""

    def __init__(self, window: _Window, address: int, size: int) -> None:
        self._window = window
        local = window.start + address - window.shared.start
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (local, False)}


class _WindowEntry(NamedTuple):
    start: int
    window: weakref.ref[_Window]


class PinnedArrays:
    """Its methods need the runtime's lock, or a runtime that has stopped."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._blocks: weakref.WeakValueDictionary[int, _Block] = weakref.WeakValueDictionary()
        self._windows: weakref.WeakValueDictionary[range, _Window] = weakref.WeakValueDictionary()
        self._by_start: list[_WindowEntry] = []
        """The windows, sorted by the address at which this process maps them."""
        self.tensors: Collection[int] = ()
        """The addresses of torch's pinned tensors, which outlive the Runtime as arrays do."""

    def array(self, address: int, size: int) -> NDArray[np.uint8]:
        end = address + size
        pages = range(address - address % PAGE_BYTES, end + -end % PAGE_BYTES)
        window = self._windows.get(pages) or self._add_window(pages)
        block = self._blocks[address] = _Block(window, address, size)
        return np.asarray(block)

    def _add_window(self, pages: range) -> _Window:
        window = self._windows[pages] = _Window(self._memory.descriptor, pages)
        self._by_start = [entry for entry in self._by_start if entry.window()]
        bisect.insort(self._by_start, _WindowEntry(window.start, weakref.ref(window)), key=lambda entry: entry.start)
        return window

    def shared_address(self, local: int) -> int:
        """Turns an address in a window into the one that the runtime and kernels use. Any other is returned as is."""
        index = bisect.bisect(self._by_start, local, key=lambda entry: entry.start)
        window = self._by_start[index - 1].window() if index else None
        if window is None or local >= window.start + len(window.shared):
            return local
        return window.shared[local - window.start]

    def move(self, pages: NDArray[np.uint8], twin: int | None) -> None:
        """Gives an array of whole pages those of pinned memory at `twin`, or its own again. It keeps its values."""
        values, access = pages.copy(), mmap.PROT_READ | mmap.PROT_WRITE
        if twin is None:
            backing = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED, -1, 0
        else:
            backing = mmap.MAP_SHARED | _MAP_FIXED, self._memory.descriptor, twin - GM_BASE
        if libc.mmap(pages.ctypes.data, len(pages), access, *backing) == _MAP_FAILED:
            message = f"cannot map {len(pages)} bytes: {os.strerror(ctypes.get_errno())}"
            raise refusal(Code.ACL_ERROR_RT_MEMORY_ALLOCATION, message, kind="out-of-memory")
        pages[:] = values

    def make_private(self) -> None:
        """Makes the windows copy-on-write. A forked child calls this, as its stores must not reach its parent."""
        for window in self._windows.values():
            window.map(self._memory.descriptor, window.start, mmap.MAP_PRIVATE | _MAP_FIXED)

    def close(self) -> None:
        """Any one array keeps the whole file alive, so the pages that no array shows are given back now."""
        if not self._blocks:
            return
        heap = self._memory.pinned
        for allocation in heap.overlapping(heap.window.start, heap.window.stop):
            if allocation.start not in self._blocks and allocation.start not in self.tensors:
                heap.release(allocation)
