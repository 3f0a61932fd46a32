"""What a computation on the CPU sees of GM, and how it tells the checker what it has touched."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from host_runtime.aclrt.operands import find_operand
from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Allocation, Memory, Rows
from host_runtime.host import Host
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Extents
from workers.abi import STATES_OFFSET, Access


class Window:
    """Some bytes of one allocation. Change `bytes` and `states` in place, and say so with `writes`.

    Only a checked run has `states`, which has one for each byte: 0 if it is unwritten, and otherwise GM_WRITTEN.
    On a cluster both are copies, so two windows on the same bytes do not see each other's changes.
    """

    def __init__(self, memory: Memory, allocation: Allocation, address: int, size: int, is_checked: bool) -> None:
        self._memory, self.allocation, self.address = memory, allocation, address
        self.bytes = self._array(address, size)
        self.states = self._array(address + STATES_OFFSET, size) if is_checked else None
        self.extents: list[Extents] = []

    def _array(self, address: int, size: int) -> NDArray[np.uint8]:
        if self._memory.gm_is_here:
            return np.frombuffer(self._memory.view(address, size), np.uint8)
        copy = np.empty(size, np.uint8)
        self._memory.download(copy.data, address, Rows(size))
        return copy

    def reads(self, starts: ArrayLike, ends: ArrayLike) -> None:
        """The ranges count from the window's start. They may be in any order, and overlap."""
        self._note(Access.READ, starts, ends)

    def writes(self, starts: ArrayLike, ends: ArrayLike) -> None:
        self._note(Access.WRITE, starts, ends)

    def _note(self, access: Access, starts: ArrayLike, ends: ArrayLike) -> None:
        firsts, lasts = (np.atleast_1d(np.asarray(edges, np.int64)) + self.address for edges in (starts, ends))
        if len(firsts):
            self.extents.append(Extents(self.allocation, access, firsts, lasts))

    def write_back(self) -> None:
        """For a cluster. Bytes between the written ranges are read anew, as another stream may have changed them."""
        written = [extents for extents in self.extents if extents.access is Access.WRITE]
        if not written:
            return
        starts = np.concatenate([extents.starts for extents in written]) - self.address
        ends = np.concatenate([extents.ends for extents in written]) - self.address
        low, high = int(starts.min()), int(ends.max())
        for offset, own in ((0, self.bytes), (STATES_OFFSET, self.states)):
            if own is not None:
                address, values = self.address + offset + low, own[low:high]
                if len(starts) > 1:
                    values = np.where(_covered(starts - low, ends - low), values, self._array(address, high - low))
                self._memory.upload(address, values.data, Rows(high - low))


def _covered(starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each byte up to the last end, whether a range holds it."""
    depth = np.zeros(int(ends.max()) + 1, np.int32)
    np.add.at(depth, starts, 1)
    np.add.at(depth, ends, -1)
    return np.cumsum(depth[:-1], dtype=np.int32) > 0


class Workbench:
    """For one computation. Its methods are called without the runtime's lock."""

    def __init__(self, host: Host, call: Call) -> None:
        self._host, self._call = host, call
        self._windows: list[Window] = []
        self.is_checked = host.checker is not None
        self.needs_ranges = self.is_checked or not host.memory.gm_is_here
        """Otherwise nothing looks at what the windows are told of reads and writes."""

    def open(self, address: int, size: int) -> Window:
        """`size` is not 0. It raises AclError unless all those bytes lie in one allocation of GM."""
        with self._host.scheduler.lock:
            operand = find_operand(self._host.contexts, "tensor", address, size)
        if operand is None or operand.heap.device is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the tensor is on the npu device, and its data is not in GM")
        window = Window(self._host.memory, operand.allocation, address, size, self.is_checked)
        self._windows.append(window)
        return window

    def derives(self, result: Window, source: Window) -> None:
        """The result has unwritten bytes because the source has, so reports name the launch that left those alone."""
        assert self._host.checker is not None
        with self._host.scheduler.lock:
            self._host.checker.derived(result.allocation, source.allocation)

    def report_unwritten(self, message: str, window: Window, offset: int, item_size: int) -> None:
        """An `uninitialized` error. The first unwritten byte that is to blame is at that offset in the window."""
        assert self._host.checker is not None
        with self._host.scheduler.lock:
            self._host.checker.used_unwritten(self._call, message, window.address + offset, item_size)

    def finish(self) -> list[Extents]:
        if not self._host.memory.gm_is_here:
            for window in self._windows:
                window.write_back()
        return [extents for window in self._windows for extents in window.extents]
