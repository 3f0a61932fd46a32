"""Sees this process's own accesses to pinned memory that has a copy pending, and to GM, whichever code makes them.

Method. The watcher (host_runtime/native/watcher/) protects those pages, and calls Python from its signal handler,
where the user's lines are still on the stack. The accesses go to the checker at the start of the next call, before that
can teach the host anything. Host code that touches GM would crash on hardware. Here it is reported and gets a copy
until its next call, so that one test's mistake does not end the others.

Source. This is our own.

What it can miss. A system call on a protected page fails with EFAULT, and is not reported. The arrays of
Runtime.aclrtMallocHost lie elsewhere, and have only `checks/pinned_sources.py`. To touch the GM of a Runtime that no
library has called yet is a plain crash.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from host_runtime.checks.footprints import Ranges
from host_runtime.errors import SetupError
from host_runtime.findings import Detail, Finding
from host_runtime.gm import addresses
from host_runtime.gm.memory import CallSite
from host_runtime.streams.callers import Call
from host_runtime.streams.tools import Tool
from spmd_ascend.bindings.python_stacks import users_stack
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.compiler.toolchain import native_libraries
from spmd_ascend.libraries import loaded, pinned_slots
from workers.abi import PinnedChange

_Frames = ctypes.POINTER(ctypes.c_uint64)
_CHANGE = np.dtype(PinnedChange)
_ADVICE = "host code reaches GM only through a copy, such as aclrtMemcpy or Tensor.cpu"

_watched: list[HostAccesses] = []


def _site_of(frames: Any, depth: int) -> CallSite:
    """The frames are return addresses."""
    return loaded.site(tuple(frame - 1 for frame in frames[:depth]), users_stack())


def _pinned_touched(frames: Any, depth: int, start: int, end: int, writes: bool) -> None:
    for accesses in _watched:
        if start in accesses.pinned:
            accesses.touches.append((_site_of(frames, depth), writes, start, end))


def _gm_touched(frames: Any, depth: int, address: int) -> bool:
    return any(accesses.lend(address, _site_of(frames, depth)) for accesses in reversed(_watched))


_CALLBACKS = (
    ctypes.CFUNCTYPE(None, _Frames, ctypes.c_int, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_bool)(_pinned_touched),
    ctypes.CFUNCTYPE(ctypes.c_bool, _Frames, ctypes.c_int, ctypes.c_uint64)(_gm_touched),
)


@functools.cache
def _watcher() -> ctypes.PyDLL:
    library = ctypes.PyDLL(str(native_libraries.watcher()))
    library.spmd_watch_change.argtypes = ctypes.c_char_p, ctypes.c_size_t
    library.spmd_watch_change.restype = ctypes.c_bool
    library.spmd_watch_in_python(*_CALLBACKS)
    return library


class HostAccesses(Tool):
    """For one Runtime, whose pinned memory lies at those addresses. What the handlers use takes no lock."""

    def __init__(self, runtime: Runtime, pinned: range) -> None:
        self._runtime, self._host, self.pinned = runtime, runtime._host, pinned
        self._watcher = _watcher()
        self.touches: deque[tuple[CallSite, bool, int, int]] = deque()
        self._crashes: deque[Finding] = deque()
        self._lent: deque[range] = deque()
        with runtime._locked() as host:
            if host.checker:
                host.checker.serve_watcher()
            host.scheduler.tools.insert(0, self)
            self.update()
        _watched.append(self)

    def lend(self, address: int, site: CallSite) -> bool:
        """Returns whether the address is in this Runtime's GM."""
        memory = self._host.memory
        gm = memory.gm_of(address)
        if gm is None or (allocation := gm.holding(address)) is None:
            return False
        details = [Detail("at", site()), *addresses.allocated_at(allocation), Detail(f"help: {_ADVICE}")]
        self._crashes.append(Finding("crash", "host code touches device memory, which ends it on hardware", details))
        first, end = allocation.start, allocation.start + allocation.extent
        self._lent.append(pages := range(first - first % mmap.PAGESIZE, end))
        pinned_slots.map_in_place(pages, memory.descriptor, is_shared=False)
        return True

    def called(self, call: Call) -> None:
        while self._crashes:
            self._runtime._observer.report(crash := self._crashes.popleft())
            self._runtime._observer.unraised.append(crash)
        self._take_back_gm()
        ranges: dict[tuple[CallSite, bool], list[tuple[int, int]]] = defaultdict(list)
        while self.touches:
            site, writes, start, end = self.touches.popleft()
            ranges[site, writes].append((start, end))
        for (site, writes), touched in ranges.items():
            assert self._host.checker is not None
            self._host.checker.host_touched(call.thread, writes, site, _edges_of(touched), None)

    def _take_back_gm(self) -> None:
        while self._lent:
            pinned_slots.unmap(self._lent.popleft())

    def update(self) -> None:
        """After each call, with the lock: protects the pages of the copies that are pending now."""
        pending = self._host.checker.pending_copies if self._host.checker else None
        changes = pending.take_changes() if pending else b""
        if changes:
            records = np.frombuffer(changes, _CHANGE)
            changes = records[(records["start"] >= self.pinned.start) & (records["end"] <= self.pinned.stop)].tobytes()
        if not self._watcher.spmd_watch_change(changes, len(changes) // _CHANGE.itemsize):
            raise SetupError("too many pinned buffers have copies pending to be watched: raise vm.max_map_count")

    def close(self) -> None:
        """With the lock."""
        if self._host.checker and self._host.checker.pending_copies:
            self._host.checker.pending_copies.process_ended(self._host.process)
        self.update()
        self._take_back_gm()
        _watched.remove(self)


def _edges_of(touched: Sequence[tuple[int, int]]) -> list[int]:
    starts, ends = np.array(sorted(touched)).T
    joined = Ranges.union(starts, ends)
    return np.stack([joined.starts, joined.ends], axis=1).ravel().tolist()


def _forget() -> None:
    _watched.clear()
    _watcher.cache_clear()


os.register_at_fork(after_in_child=_forget)
