"""GM and pinned host memory: one sparse file, and the allocations in it."""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import functools
import mmap
import os
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from host_runtime.device import Device
from host_runtime.errors import CallError, Code, SetupError
from host_runtime.findings import Finding, Location, size_text
from host_runtime.gm.mappings import Mapping, Mappings
from host_runtime.limits import machine_memory
from workers import gm_view, memory_files
from workers.abi import DEVICE_SPAN, GM_BASE, GM_SPAN, PAGE_BYTES, PINNED_BASE, PINNED_SPAN, POISON, STATES_OFFSET
from workers.fresh_pages import FreshPages
from workers.protocol import Range

ALIGNMENT = 64
_SIZE_UNIT = 32
_LEAST_GAP, _LARGEST_GAP = 64 << 10, 64 << 20
_REMEMBERED_FREES = 4096
_TABLES_SPAN = DEVICE_SPAN // 4
POISON_BYTES = POISON.to_bytes(2, "little")

CallSite = Callable[[], Sequence[Location]]
"""Where a call was made. Finding that out is slow, so it waits until a report needs it."""


@dataclass(frozen=True, eq=False)
class Allocation:
    """`size` is what the program asked for, and `extent` is that with its rounding and padding.

    `owner` is the process that made it. A reservation is only addresses, to which other memory can be mapped.
    """

    start: int
    size: int
    extent: int
    site: CallSite
    owner: object = None
    is_reservation: bool = False

    @property
    def end(self) -> int:
        return self.start + self.size

    def page_ranges(self) -> list[Range]:
        """A large allocation has its pages to itself, as one range. Others may share each page of a small one."""
        if self.is_reservation:
            return []
        first, end = self.start // PAGE_BYTES * PAGE_BYTES, _round_up(self.start + self.extent, PAGE_BYTES)
        if self.extent >= PAGE_BYTES:
            return [(first, end)]
        return [(page, page + PAGE_BYTES) for page in range(first, end, PAGE_BYTES)]


class Rows(NamedTuple):
    """The shape of a copy."""

    width: int
    height: int = 1
    target_pitch: int = 0
    source_pitch: int = 0

    def extent(self, pitch: int) -> int:
        return (self.height - 1) * pitch + self.width


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _room_for(extent: int) -> int:
    return _round_up(extent, ALIGNMENT) if extent < PAGE_BYTES else _round_up(extent, PAGE_BYTES) + PAGE_BYTES


class Heap:
    """Small allocations share pages, and large ones are followed by an empty page.

    Addresses are handed out in rising order and wrap around, so a stale pointer stays stale for a long time.
    """

    def __init__(self, base: int, span: int, release: Callable[[int, int], None], device: int | None = None) -> None:
        self.device = device
        self._first, self._end = base + PAGE_BYTES, base + (span if device is None else STATES_OFFSET) - PAGE_BYTES
        self.window = range(base, base + span)
        self._release = release
        self._next = self._first
        self._starts: list[int] = []
        self._live: dict[int, Allocation] = {}
        self._freed: deque[tuple[Allocation, CallSite]] = deque(maxlen=_REMEMBERED_FREES)
        self._users = Counter[Range]()
        self._open_ranges: frozenset[Range] | None = frozenset()
        self._backed: set[Allocation] = set()
        self.used = 0
        self.leaves_gaps = False
        self.spare_bytes = 0
        """What is left free after each allocation, for `pad`."""
        self.has_wrapped = False
        """Whether an address may have been handed out twice."""

    def __contains__(self, address: int) -> bool:
        return address in self.window

    def keep_within(self, addresses: range) -> None:
        """For later allocations."""
        self._first, self._end = max(self._first, addresses.start), min(self._end, addresses.stop)
        self._next = max(self._next, self._first)

    def skip_ahead(self, share: float) -> None:
        """Later allocations start that far into its addresses, unless it has got further already."""
        self._next = max(self._next, self._first + _round_up(int((self._end - self._first) * share), PAGE_BYTES))

    def allocate(
        self, size: int, extent: int, site: CallSite, owner: object = None, is_reservation: bool = False
    ) -> Allocation | None:
        start = self._find_room(self._next, extent) or self._find_room(self._first, extent)
        if start is None:
            return None
        self.has_wrapped |= start < self._next
        allocation = self._live[start] = Allocation(start, size, extent, site, owner, is_reservation)
        bisect.insort(self._starts, start)
        self._backed.add(allocation)
        gap = min(max(extent, _LEAST_GAP), _LARGEST_GAP) if self.leaves_gaps else 0
        self._next = start + _room_for(extent + self.spare_bytes) + gap
        self.used += 0 if is_reservation else extent
        if any(pages not in self._users for pages in allocation.page_ranges()):
            self._open_ranges = None
        self._users.update(allocation.page_ranges())
        return allocation

    def pad(self, padding: int) -> list[Allocation]:
        """Gives that much padding to the allocations that have less, and have room for it. Returns those."""
        padded = []
        for start, limit in zip(self._starts, [*self._starts[1:], self._end], strict=False):
            allocation = self._live[start]
            extent = _round_up(allocation.size, _SIZE_UNIT) + padding
            has_room = start + _room_for(extent) <= limit and not allocation.extent < PAGE_BYTES <= extent
            if extent > allocation.extent and has_room and not allocation.is_reservation:
                self._users -= Counter(allocation.page_ranges())
                self.used += extent - allocation.extent
                object.__setattr__(allocation, "extent", extent)  # it must stay the same object
                self._users.update(allocation.page_ranges())
                self._next = max(self._next, start + _room_for(extent))
                padded.append(allocation)
        self._open_ranges = None
        return padded

    def _find_room(self, start: int, extent: int) -> int | None:
        alignment = ALIGNMENT if extent < PAGE_BYTES else PAGE_BYTES
        start = _round_up(start, alignment)
        for index in range(max(bisect.bisect(self._starts, start) - 1, 0), len(self._starts)):
            other = self._live[self._starts[index]]
            if start + _room_for(extent) <= other.start:
                return start
            start = max(start, _round_up(other.start + _room_for(other.extent), alignment))
        return start if start + extent <= self._end else None

    def free(self, start: int, site: CallSite, keeps_pages: bool = False) -> Allocation | None:
        """With `keeps_pages`, kernels and copies reach its bytes until `release`."""
        allocation = self._live.pop(start, None)
        if allocation is None:
            return None
        del self._starts[bisect.bisect_left(self._starts, start)]
        self._freed.append((allocation, site))
        self.used -= 0 if allocation.is_reservation else allocation.extent
        if not keeps_pages:
            self.release(allocation)
        return allocation

    def has_pages_of(self, allocation: Allocation) -> bool:
        return allocation in self._backed

    def release(self, allocation: Allocation) -> None:
        start = allocation.start
        self._backed.remove(allocation)
        self._users.subtract(allocation.page_ranges())
        for first, end in allocation.page_ranges():
            if self._users[first, end]:
                # Neighbours keep the page, but not the machine's small pages that only this allocation used.
                first = max(first, _round_up(start, mmap.PAGESIZE))
                end = min(end, (start + allocation.extent) // mmap.PAGESIZE * mmap.PAGESIZE)
            else:
                del self._users[first, end]
                self._open_ranges = None
            if first < end:
                self._release(first, end - first)

    def set_mapped(self, pages: Range, is_mapped: bool) -> None:
        """For pages of a reservation, which kernels reach only while they are mapped."""
        if is_mapped:
            self._users[pages] = 1
        else:
            del self._users[pages]
        self._open_ranges = None

    @property
    def live_count(self) -> int:
        return len(self._live)

    def at_or_before(self, address: int) -> Allocation | None:
        index = bisect.bisect(self._starts, address)
        return self._live[self._starts[index - 1]] if index else None

    def holding(self, address: int) -> Allocation | None:
        allocation = self.at_or_before(address)
        return allocation if allocation and address < allocation.start + allocation.extent else None

    def overlapping(self, start: int, end: int) -> list[Allocation]:
        starts = self._starts[max(bisect.bisect(self._starts, start) - 1, 0) : bisect.bisect_left(self._starts, end)]
        return [self._live[live_start] for live_start in starts if self._live[live_start].end > start]

    def freed_at(self, address: int) -> tuple[Allocation, CallSite] | None:
        return next((entry for entry in reversed(list(self._freed)) if entry[0].start <= address < entry[0].end), None)

    def open_ranges(self) -> frozenset[Range]:
        """The pages that hold allocations. It is the same object until they change."""
        if self._open_ranges is None:
            self._open_ranges = frozenset(self._users)
        return self._open_ranges


class Operand(NamedTuple):
    """An address that a call was given, and the allocation that holds it. `role` is its name in reports."""

    role: str
    address: int
    heap: Heap
    allocation: Allocation


class Part(NamedTuple):
    """Rows of a copy, packed in `window`, which lies at `file_offset`. In the host's buffer, `start` is theirs."""

    start: int
    file_offset: int
    width: int
    height: int
    window: memoryview


class Memory:
    """The file has no name, so it goes with the last process that has it open, however that ends.

    `gms` has a heap for each device, and `tables` is for the runtime's own use, where kernels reach it too.
    Only pinned memory may be viewed, unless `gm_is_here`.
    """

    gm_is_here = True

    copy_part_bytes = 4 << 20
    """A stream's copy goes in parts of this size, so that a large one holds up neither the host nor other streams."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._machine_bytes = machine_memory()
        self.gms = [Heap(GM_BASE + i * DEVICE_SPAN, DEVICE_SPAN, self.release, i) for i in range(device.devices)]
        self.tables = Heap(GM_BASE + GM_SPAN - DEVICE_SPAN, _TABLES_SPAN, self.release)
        self.pinned = Heap(PINNED_BASE, PINNED_SPAN, self.release)
        self.mappings = Mappings()
        self._views: dict[int, mmap.mmap] = {}
        self._fresh: FreshPages | None = None
        self.defers_poison = self.gm_is_here
        """A cluster has no need to: it keeps a fill as a short record, until a node fetches the page."""
        self.descriptor = memory_files.create("spmd-ascend-gm")
        try:
            os.ftruncate(self.descriptor, GM_SPAN + PINNED_SPAN)
            for heap in (self.gms[0], self.tables, self.pinned):
                self._map(heap)
        except OSError as error:
            os.close(self.descriptor)
            raise SetupError(
                f"cannot reserve address space for GM ({error.strerror}); lift any `ulimit -v` or `ulimit -f`"
            ) from None

    def change_device(self, device: Device) -> list[Allocation]:
        """Returns the allocations that have gained that chip's padding. A cluster's nodes keep them as they are."""
        self._device = device
        if not self.gm_is_here:
            return []
        return [allocation for gm in self.gms for allocation in gm.pad(device.malloc_padding_bytes)]

    def _map(self, heap: Heap) -> None:
        """Only the devices that are used take this process's addresses."""
        if heap.window.start not in self._views:
            mapping = mmap.mmap(self.descriptor, len(heap.window), offset=heap.window.start - GM_BASE)
            mapping.madvise(mmap.MADV_DONTDUMP)
            self._views[heap.window.start] = mapping

    def _mapped(self, address: int) -> tuple[mmap.mmap, int]:
        offset = (address - GM_BASE) % DEVICE_SPAN
        return self._views[address - offset], offset

    @property
    def path(self) -> str:
        return f"/proc/{os.getpid()}/fd/{self.descriptor}"

    @property
    def gm_capacity(self) -> int:
        return min(self._device.gm_bytes, self._machine_bytes) if self.gm_is_here else self._device.gm_bytes

    def _used(self) -> int:
        """The bytes that are allocated in this machine's memory."""
        in_gm = sum(gm.used for gm in self.gms) if self.gm_is_here else 0
        return self.pinned.used + in_gm

    def free_bytes(self, gm: Heap) -> int:
        free = self._device.gm_bytes - gm.used
        return min(free, self._machine_bytes - self._used()) if self.gm_is_here else free

    def allocate(self, heap: Heap, size: int, padding: int, site: CallSite, owner: object) -> Allocation:
        in_gm, used = heap is not self.pinned, self._used()
        extent = _round_up(size, _SIZE_UNIT) + padding
        self._map(heap)
        is_the_machines = False
        if in_gm and heap.used + extent > self._device.gm_bytes:
            why = f"{self._device.name} has {size_text(self._device.gm_bytes)}, and {size_text(heap.used)} are in use"
        elif used + extent > self._machine_bytes and (self.gm_is_here or not in_gm):
            why = f"this machine has room for {size_text(self._machine_bytes)}, and {size_text(used)} are in use"
            is_the_machines = in_gm or extent < PINNED_SPAN  # no real host has more pinned memory either
        elif allocation := heap.allocate(size, extent, site, owner):
            return allocation
        else:
            why = "no free range of addresses is that long"
        message = f"{'GM' if in_gm else 'pinned memory'} is exhausted: cannot allocate {size_text(size)}; {why}"
        finding = Finding("out-of-memory", message, blames_machine=is_the_machines)
        raise CallError(Code.ACL_ERROR_RT_MEMORY_ALLOCATION, [finding])

    def poison(self, heap: Heap, allocation: Allocation) -> None:
        """Whole pages of GM are filled when they are first touched (workers/fresh_pages.py).

        Host code touches pinned memory unseen. And a worker may still have an address open that is used again.
        """
        defers = self.defers_poison and heap.device is not None and not heap.has_wrapped
        deferred = allocation.extent // PAGE_BYTES * PAGE_BYTES if defers else 0
        if deferred:
            self._fresh = self._fresh or FreshPages(self.descriptor)
            self._fresh.set(allocation.start, allocation.start + deferred, is_fresh=True)
        if deferred < allocation.extent:
            self.fill(allocation.start + deferred, POISON_BYTES, allocation.extent - deferred)

    def touch(self, address: int, size: int) -> None:
        """Those bytes are about to be read or written. All other methods call this themselves."""
        if self._fresh:
            self._fresh.touch(address, address + size, self._poison_page)

    def _poison_page(self, address: int) -> None:
        mapping, offset = self._mapped(address)
        mapping[offset : offset + PAGE_BYTES] = _page_of_poison()

    def reserve(self, gm: Heap, size: int, site: CallSite, owner: object) -> Allocation:
        self._map(gm)
        if reservation := gm.allocate(size, _round_up(size, PAGE_BYTES), site, owner, is_reservation=True):
            return reservation
        message = f"cannot reserve {size_text(size)}: a device has {size_text(STATES_OFFSET)} of addresses in all"
        raise CallError(Code.ACL_ERROR_RT_MEMORY_ALLOCATION, [Finding("out-of-memory", message)])

    def add_mapping(self, mapping: Mapping) -> None:
        self.touch(mapping.start + mapping.shift, mapping.end - mapping.start)
        self.mappings.add(mapping)
        self._show(mapping, is_mapped=True)

    def remove_mapping(self, mapping: Mapping) -> None:
        self.mappings.remove(mapping)
        self._show(mapping, is_mapped=False)

    def _show(self, mapping: Mapping, is_mapped: bool) -> None:
        """Changes what this process sees at the mapping's addresses. The workers follow with their next slice."""
        gm = self.gm_of(mapping.start)
        assert gm is not None
        gm.set_mapped((mapping.start, mapping.end), is_mapped)
        for start, size, target in gm_view.with_states(mapping.alias):
            own_address, offset = ctypes.addressof(self._pointer(start)), (target if is_mapped else start) - GM_BASE
            gm_view.map_at(own_address, size, gm_view.READ_WRITE, mmap.MAP_SHARED, self.descriptor, True, offset)

    def parts(self, address: int, rows: Rows, writes: bool) -> Iterator[Part]:
        """Where the rows of a reservation lie in the file. The caller `writes` to them, or else reads them."""
        pitches = rows.target_pitch, rows.source_pitch
        own_pitch, callers_pitch = pitches if writes else reversed(pitches)
        for row in range(rows.height):
            first = address + row * own_pitch
            for mapping in self.mappings.overlapping(first, first + rows.width):
                start, end = max(first, mapping.start), min(first + rows.width, mapping.end)
                window, offset = self.view(start, end - start), start + mapping.shift - GM_BASE
                yield Part(row * callers_pitch + start - first, offset, end - start, 1, window)

    def gm_of(self, address: int) -> Heap | None:
        index = (address - GM_BASE) // DEVICE_SPAN
        return self.gms[index] if 0 <= index < len(self.gms) else None

    def heap_of(self, address: int) -> Heap | None:
        return self.pinned if address in self.pinned else self.gm_of(address)

    def view(self, address: int, size: int) -> memoryview:
        self.touch(address, size)
        mapping, offset = self._mapped(address)
        return memoryview(mapping)[offset : offset + size]

    def read(self, address: int, size: int) -> memoryview:
        """The result may be a copy or a view, so later writes may or may not show in it."""
        return self.view(address, size)

    def write_word(self, address: int, value: int) -> None:
        """Writes the word in one store, because a kernel may be reading it."""
        self.view(address, 8).cast("Q")[0] = value

    def upload(self, target: int, source: memoryview, rows: Rows) -> None:
        copy_rows(self.view(target, rows.extent(rows.target_pitch)), source, rows)

    def download(self, target: memoryview, source: int, rows: Rows) -> None:
        copy_rows(target, self.view(source, rows.extent(rows.source_pitch)), rows)

    def _pointer(self, address: int) -> ctypes.Array[ctypes.c_char]:
        """While the result lives, close() in another thread leaves the mapping alone."""
        return (ctypes.c_char * 1).from_buffer(*self._mapped(address))

    def copy(self, target: int, source: int, rows: Rows) -> None:
        if rows.height == 1:
            self.touch(target, rows.width)
            self.touch(source, rows.width)
            ctypes.memmove(self._pointer(target), self._pointer(source), rows.width)
        else:
            into = self.view(target, rows.extent(rows.target_pitch))
            out_of = self.view(source, rows.extent(rows.source_pitch))
            copy_rows(into, out_of, rows)

    def fill(self, target: int, pattern: bytes, size: int) -> None:
        if len(pattern) == 1:
            self.touch(target, size)
            ctypes.memset(self._pointer(target), pattern[0], size)
            return
        self.view(target, len(pattern))[:] = pattern
        done = len(pattern)
        while done < size:
            part = min(done, size - done, PAGE_BYTES)
            self.copy(target + done, target, Rows(part))
            done += part

    def release(self, start: int, size: int) -> None:
        if self._fresh and self._fresh.has_any(start, start + size):
            self._fresh.set(start, start + size, is_fresh=False)
        mapping, offset = self._mapped(start)
        mapping.madvise(mmap.MADV_REMOVE, offset, size)
        if start % PAGE_BYTES == size % PAGE_BYTES == 0:
            self._drop_page_tables(start, size)
            if (gm := self.gm_of(start)) and gm.leaves_gaps and start < gm.window.start + STATES_OFFSET:
                self._drop_page_tables(start + STATES_OFFSET, size)

    def _drop_page_tables(self, start: int, size: int) -> None:
        own_address = ctypes.addressof(self._pointer(start))
        gm_view.drop_page_tables(own_address, size, gm_view.READ_WRITE, self.descriptor, start - GM_BASE)

    def close(self) -> None:
        """Arrays over pinned memory keep its mapping, and their values, for as long as they live."""
        for start, mapping in self._views.items():
            if start != PINNED_BASE:
                mapping.madvise(mmap.MADV_REMOVE)
            with contextlib.suppress(BufferError):
                mapping.close()
        if self._fresh:
            self._fresh.table.close()
            self._fresh = None
        os.close(self.descriptor)


@functools.cache
def _page_of_poison() -> bytes:
    return POISON_BYTES * (PAGE_BYTES // len(POISON_BYTES))


def copy_rows(target: memoryview, source: memoryview, rows: Rows) -> None:
    if rows.height == 1 and rows.width <= mmap.PAGESIZE:
        target[: rows.width] = source[: rows.width]
        return
    import numpy as np  # slow to import, and few programs get here

    shape = rows.height, rows.width
    into = np.ndarray(shape, np.uint8, target, strides=(rows.target_pitch, 1))
    into[:] = np.ndarray(shape, np.uint8, source, strides=(rows.source_pitch, 1))
