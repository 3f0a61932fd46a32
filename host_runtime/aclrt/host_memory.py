"""The calls that register the host's memory: to make it pinned, or to let kernels reach it.

Pageable memory becomes pinned by getting a twin in pinned memory. The caller, who alone can reach the original, then
puts the twin's pages in place of its own. Kernels reach pinned memory through a mapping (gm/mappings.py).
"""

from __future__ import annotations

import bisect
import mmap
from collections.abc import Callable
from dataclasses import dataclass

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.operands import find_operand
from host_runtime.aclrt.state import RuntimeState
from host_runtime.aclrt.virtual_memory import require_one_machine
from host_runtime.errors import Code, refusal
from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation

MAPPED, PINNED = 0x2, 0x1000_0000


@dataclass
class _Registration:
    """The program's addresses from `start` on are those of pinned memory from `pinned` on."""

    start: int
    size: int
    pinned: int
    twin: Allocation | None = None
    reservation: Allocation | None = None
    mapping: Mapping | None = None


def _whole_pages(start: int, size: int) -> range:
    end = start + size
    return range(start - start % mmap.PAGESIZE, end + -end % mmap.PAGESIZE)


class HostMemory:
    def __init__(self, state: RuntimeState, allocator: Allocator) -> None:
        self._state, self._memory, self._allocator = state, state.memory, allocator
        self._registrations: list[_Registration] = []
        """Sorted by their starts."""
        self.behind_view: Callable[[int], int] = int
        """Python has views of pinned memory at other addresses. For one of those, this gives the runtime's own."""
        allocator.before_free.append(self._unregister_within)

    def close(self) -> None:
        """For a process that has ended."""
        for registration in list(self._registrations):
            self._remove(registration)

    def _last_before(self, end: int) -> _Registration | None:
        index = bisect.bisect_left(self._registrations, end, key=lambda registration: registration.start)
        return self._registrations[index - 1] if index else None

    def _holding(self, address: int, size: int) -> _Registration | None:
        found = self._last_before(address + 1)
        return found if found and address + size <= found.start + found.size else None

    def as_pinned(self, address: int, size: int) -> int:
        """Where those bytes lie in pinned memory, if they are registered. Any other address is returned as it is."""
        registration = self._holding(address, size)
        return registration.pinned + address - registration.start if registration else self.behind_view(address)

    def register(self, address: int, size: int, flags: int) -> tuple[int, int]:
        """Returns the start and the size of the twin whose pages the caller must put at the address, or zeros."""
        gm = self._state.current().chip.gm
        if not flags or flags & ~(MAPPED | PINNED):
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "only the flags MAPPED and PINNED are supported")
        if flags & MAPPED:
            require_one_machine(self._state, "host memory that kernels reach")
        if size <= 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"cannot register {size} bytes")
        operand = find_operand(self._state, "pointer", address, size)
        if (before := self._last_before(address + size)) and before.start + before.size > address:
            raise refusal(Code.ACL_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "some of those bytes are already registered")
        if operand and (operand.heap.device is not None or flags & PINNED):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory is GM, or is pinned already")
        if operand is None and address % mmap.PAGESIZE:
            message = f"the pointer is {address % mmap.PAGESIZE} bytes past a multiple of {mmap.PAGESIZE}"
            raise refusal(Code.ACL_ERROR_RT_ADDR_UNALIGNED, message, kind="misaligned")
        registration, twin_pages = _Registration(address, size, pinned=address), range(0)
        if operand is None:
            room = len(_whole_pages(address, size))
            registration.twin = self._allocator.allocate(self._memory.pinned, room + mmap.PAGESIZE)
            registration.pinned = registration.twin.start + -registration.twin.start % mmap.PAGESIZE
            twin_pages = _whole_pages(registration.pinned, room)
        if flags & MAPPED:
            pages, shown = (
                _whole_pages(registration.pinned, size),
                range(registration.pinned, registration.pinned + size),
            )
            registration.reservation = self._allocator.reserve(gm, shown.stop - pages.start)
            start = registration.reservation.start
            registration.mapping = Mapping(start, start + len(pages), pages.start - start, shown)
            self._allocator.map(registration.mapping)
        bisect.insort(self._registrations, registration, key=lambda other: other.start)
        return twin_pages.start, len(twin_pages)

    def aclrtHostGetDevicePointer(self, address: int, flags: int) -> int:
        self._state.check_caller()
        registration = self._holding(address, 1)
        if registration is None or registration.mapping is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory has not been registered with the flag MAPPED")
        return self.as_pinned(address, 1) - registration.mapping.shift

    def _starting_at(self, address: int) -> _Registration:
        self._state.check_caller()
        registration = self._holding(address, 1)
        if registration is None or registration.start != address:
            raise refusal(Code.ACL_ERROR_HOST_MEMORY_NOT_REGISTERED, "no registered memory starts at that pointer")
        return registration

    def bytes_to_take_back(self, address: int) -> int:
        """How many bytes the caller must give pages of its own again, before `unregister`."""
        registration = self._starting_at(address)
        return len(_whole_pages(address, registration.size)) if registration.twin else 0

    def unregister(self, address: int) -> None:
        self._state.let_device_work()
        self._remove(self._starting_at(address))

    def _unregister_within(self, allocation: Allocation) -> None:
        while (registration := self._last_before(allocation.end)) and registration.start >= allocation.start:
            self._remove(registration)

    def _remove(self, registration: _Registration) -> None:
        self._registrations.remove(registration)
        if registration.mapping:
            self._allocator.unmap(registration.mapping)
        for allocation in filter(None, (registration.reservation, registration.twin)):
            self._allocator.release(allocation, self._state.thread.call)
