"""GM on a cluster, as the host sees it. The allocations are here, and the bytes are with the driver (see `store`).

Pinned memory stays in this machine's file. Other bytes pass through windows in that file, a part at a time, so the
host never holds GM whole.
"""

from __future__ import annotations

import contextlib
import itertools
import mmap
import threading
import time
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from host_runtime.background import Background
from host_runtime.cluster.ledger import Ledger
from host_runtime.cluster.options import NO_ROOM, WINDOW_BYTES
from host_runtime.cluster.placement import History
from host_runtime.cluster.pool import ClusterPool
from host_runtime.device import Device
from host_runtime.errors import AclError, Code, SetupError
from host_runtime.findings import Detail, Finding
from host_runtime.gm import addresses
from host_runtime.gm.memory import Allocation, Memory, Part, Rows, copy_rows
from workers import protocol
from workers.abi import DEVICE_SPAN, GM_BASE, GM_SPAN, PAGE_BYTES
from workers.cluster.permissions import without_state_offset

_WINDOW_ROWS = 1 << 16
_FIRST_WINDOW = GM_SPAN - DEVICE_SPAN // 2
_LEAST_PART_BYTES = 8 << 20
_READ_AHEAD_BYTES = 2 * WINDOW_BYTES
_MAX_NAMED = 8


def _window_parts(rows: Rows, address: int, most: int = WINDOW_BYTES) -> Iterator[tuple[int, int, int, int]]:
    """Parts of at most that many bytes: the first row and column of each, its width and its height.

    A long first row is cut where the pages of GM at `address` end.
    """
    step = max(min(most // rows.width, _WINDOW_ROWS), 1)
    cuts = range(most - address % PAGE_BYTES, rows.width, most) if rows.width > most else ()
    for row, (start, end) in itertools.product(range(0, rows.height, step), itertools.pairwise([0, *cuts, rows.width])):
        yield row, start, end - start, min(rows.height - row, step)


class ClusterMemory(Memory):
    """It also keeps what launches learn: `history` says where they ran, and `noted` what the user has been told.

    `gathered` has the kernels that run on one node, and `names` what the ledger calls each allocation. `team_sizes`
    has the workers behind each of the run's links, and `handing_over` the running launches with a fence or a wait.
    """

    gm_is_here = False
    copy_part_bytes = WINDOW_BYTES

    def __init__(self, device: Device, pool: ClusterPool, ledger: Ledger, uses_whole_nodes: bool) -> None:
        super().__init__(device)
        self.node_count, self.left_out, self.ledger = len(pool.workers_per_node), pool.left_out, ledger
        self.team_sizes = pool.workers_per_node if uses_whole_nodes else [1]
        self.history = History(self.team_sizes)
        self.noted: set[object] = set()
        self.handing_over: set[object] = set()
        self.gathered: dict[object, str] = {}
        self.names: weakref.WeakKeyDictionary[Allocation, str] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()
        self._window_offsets = itertools.count(_FIRST_WINDOW, WINDOW_BYTES)
        self._spare_windows: list[tuple[int, memoryview]] = []
        self._connection = pool.open("add_memory", (self.path, uses_whole_nodes))
        self._answers_owed = 1
        self._answer()

    def _answer(self) -> Any:
        """The answer to the last request. If Ctrl-C cut an earlier wait short, that one's answer is skipped first."""
        try:
            while self._answers_owed:
                answer = protocol.receive(self._connection)
                self._answers_owed -= 1
        except ConnectionError:
            raise SetupError("Ray's driver has ended, and the cluster's GM with it") from None
        if protocol.is_failure(answer):
            cause = protocol.unpack(answer)
            if cause.startswith(NO_ROOM):
                raise AclError(Code.ACL_ERROR_RT_SYS_DMA, [Finding("out-of-memory", cause, blames_machine=True)])
            finding = Finding("node-lost", f"the cluster's GM cannot be reached: {cause}")
            raise AclError(Code.ACL_ERROR_RT_SYS_DMA, [finding])
        return protocol.unpack(answer)[0]

    def request(self, *message: object) -> Any:
        with self._lock:
            self._answers_owed += 1
            with contextlib.suppress(OSError):
                protocol.send(self._connection, protocol.pack(message))
            return self._answer()

    def close(self) -> None:
        """Waits until the driver has forgotten this memory, because the next memory may get the same path."""
        with contextlib.suppress(SetupError, AclError):
            self.request("close")
        self._connection.close()
        self._spare_windows.clear()
        super().close()

    @staticmethod
    def is_remote(address: int) -> bool:
        return address < GM_BASE + GM_SPAN

    @contextlib.contextmanager
    def _window(self) -> Iterator[tuple[int, memoryview]]:
        try:
            window = self._spare_windows.pop()
        except IndexError:
            offset = next(self._window_offsets)
            window = offset, memoryview(mmap.mmap(self.descriptor, WINDOW_BYTES, offset=offset))
        try:
            yield window
        finally:
            self._spare_windows.append(window)

    def _get(self, address: int, width: int, height: int, pitch: int, file_offset: int, bytes_ahead: int = 0) -> None:
        if lost := self.request("get", address, width, height, pitch, file_offset, bytes_ahead):
            raise self.loss_error(lost, Code.ACL_ERROR_RT_SYS_DMA)

    def parts(self, address: int, rows: Rows, writes: bool) -> Iterator[Part]:
        """Before it takes the next part, the caller fills the window if it `writes` to GM, or else reads it."""
        began = time.monotonic()
        yield from self._parts_to_write(address, rows) if writes else self._parts_to_read(address, rows)
        self.ledger.add_copying(time.monotonic() - began)

    def _parts_to_read(self, address: int, rows: Rows) -> Iterator[Part]:
        with self._window() as (offset, window):
            for row, column, width, height in _window_parts(rows, address):
                ahead = min(rows.width - column - width, _READ_AHEAD_BYTES)
                self._get(address + row * rows.source_pitch + column, width, height, rows.source_pitch, offset, ahead)
                yield Part(row * rows.target_pitch + column, offset, width, height, window[: width * height])

    def _parts_to_write(self, address: int, rows: Rows) -> Iterator[Part]:
        """Each part becomes one Ray object, which a node fetches whole. So it is no larger than a node's share.

        The caller fills one window while the driver empties the other.
        """
        share = rows.width * rows.height // self.node_count // PAGE_BYTES * PAGE_BYTES
        parts = list(_window_parts(rows, address, min(max(share, _LEAST_PART_BYTES), WINDOW_BYTES)))
        sent: Future[None] | None = None
        with self._window() as one, self._window() as other, Background() as sender:
            for index, (row, column, width, height) in enumerate(parts):
                offset, window = other if index % 2 else one
                yield Part(row * rows.source_pitch + column, offset, width, height, window[: width * height])
                if sent:
                    sent.result()
                put = "put", address + row * rows.target_pitch + column, width, height, rows.target_pitch, offset
                if index + 1 < len(parts):
                    sent = sender.submit(self.request, *put)
                else:
                    self.request(*put)

    def upload(self, target: int, source: memoryview, rows: Rows) -> None:
        if not self.is_remote(target) or not rows.width:
            return super().upload(target, source, rows)
        for start, _, width, height, window in self.parts(target, rows, writes=True):
            copy_rows(window, source[start:], Rows(width, height, width, rows.source_pitch))

    def download(self, target: memoryview, source: int, rows: Rows) -> None:
        if not self.is_remote(source) or not rows.width:
            return super().download(target, source, rows)
        for start, _, width, height, window in self.parts(source, rows, writes=False):
            copy_rows(target[start:], window, Rows(width, height, rows.target_pitch, width))

    def read(self, address: int, size: int) -> memoryview:
        data = memoryview(bytearray(size))
        self.download(data, address, Rows(size))
        return data

    def write_word(self, address: int, value: int) -> None:
        self.fill(address, value.to_bytes(8, "little"), 8)

    def copy(self, target: int, source: int, rows: Rows) -> None:
        if not self.is_remote(source):
            self.upload(target, self.view(source, rows.extent(rows.source_pitch)), rows)
        elif not self.is_remote(target):
            self.download(self.view(target, rows.extent(rows.target_pitch)), source, rows)
        elif source < target + rows.extent(rows.target_pitch) and target < source + rows.extent(rows.source_pitch):
            self.upload(target, self.read(source, rows.extent(rows.source_pitch)), rows)
        else:
            is_page_aligned = rows.height == 1 and target % PAGE_BYTES == source % PAGE_BYTES == 0
            whole = rows.width // PAGE_BYTES * PAGE_BYTES if is_page_aligned else 0
            shared = whole if whole and self.request("share", target, source, whole) else 0
            if shared < rows.width:
                self._copy_through_window(target + shared, source + shared, rows._replace(width=rows.width - shared))

    def _copy_through_window(self, target: int, source: int, rows: Rows) -> None:
        with self._window() as (offset, _):
            for row, column, width, height in _window_parts(rows, target):
                self._get(source + row * rows.source_pitch + column, width, height, rows.source_pitch, offset)
                self.request("put", target + row * rows.target_pitch + column, width, height, rows.target_pitch, offset)

    def fill(self, target: int, pattern: bytes, size: int) -> None:
        if self.is_remote(target):
            self.request("fill", target, size, pattern)
        else:
            super().fill(target, pattern, size)

    def release(self, start: int, size: int) -> None:
        if self.is_remote(start):
            self.request("release", start, size)
        else:
            super().release(start, size)

    def loss_error(self, address: int, code: Code, *details: Detail) -> AclError:
        """It names the allocation with that address first, and then the others that have lost bytes."""
        spans = [(address, address + 1), *self.request("lost_spans")]
        lost = {}
        for start, end in spans:
            shift = start - without_state_offset(start)
            gm = self.gm_of(start)
            lost.update(dict.fromkeys(gm.overlapping(start - shift, end - shift) if gm else ()))
        named = [detail for allocation in list(lost)[:_MAX_NAMED] for detail in addresses.allocated_at(allocation)]
        if len(lost) > _MAX_NAMED:
            named.append(Detail(f"and {len(lost) - _MAX_NAMED} more"))
        causes = [Detail(cause) for cause in self.request("losses")]
        message = f"bytes of {len(lost) or 'some'} of the allocations in GM were lost with every node that held them"
        return AclError(code, [Finding("data-lost", message, [*named, *causes, *details])])
