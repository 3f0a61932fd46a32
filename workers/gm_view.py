"""A worker's mapping of GM. Only the pages that hold allocations can be reached, so a wild pointer faults."""

from __future__ import annotations

import ctypes
import mmap
import os
from collections.abc import Iterable

from workers.address_space import DEVICE_SPAN, GM_BASE, GM_SPAN, STATES_OFFSET
from workers.protocol import Range

_PROT_NONE = 0
_MAP_FIXED, _MAP_FIXED_NOREPLACE = 0x10, 0x100000

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.mprotect.argtypes = _libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class GmView:
    def __init__(self, path: str, replaces: bool) -> None:
        descriptor = os.open(path, os.O_RDWR)
        try:
            flags = mmap.MAP_SHARED | (_MAP_FIXED if replaces else _MAP_FIXED_NOREPLACE)
            if _libc.mmap(GM_BASE, GM_SPAN, _PROT_NONE, flags, descriptor, 0) != GM_BASE:
                raise OSError(ctypes.get_errno(), f"cannot map GM at {GM_BASE:#x}: {os.strerror(ctypes.get_errno())}")
        finally:
            os.close(descriptor)
        _libc.madvise(GM_BASE, GM_SPAN, mmap.MADV_DONTDUMP)
        self._all_open = self._states_open = False

    def open_states(self) -> None:
        """For checked kernels. Their wild pointers there are found by the checker, and not by a fault."""
        for start in [] if self._states_open else range(GM_BASE + STATES_OFFSET, GM_BASE + GM_SPAN, DEVICE_SPAN):
            _libc.mprotect(start, DEVICE_SPAN - STATES_OFFSET, mmap.PROT_READ | mmap.PROT_WRITE)
        self._states_open = True

    def update(self, to_close: Iterable[Range], to_open: Iterable[Range]) -> None:
        for ranges, access in ((to_close, _PROT_NONE), (to_open, mmap.PROT_READ | mmap.PROT_WRITE)):
            for start, end in ranges:
                if not self._all_open and _libc.mprotect(start, end - start, access) != 0:
                    self._open_all()

    def _open_all(self) -> None:
        """Linux limits a process's mappings. Past that, correct programs still run, and fewer wild pointers fault."""
        self._all_open = True
        _libc.mprotect(GM_BASE, GM_SPAN, mmap.PROT_READ | mmap.PROT_WRITE)
