"""The calls that allocate, free and ask about memory. None waits for a stream, unless its name says so."""

from __future__ import annotations

import mmap

from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.gm import addresses
from host_runtime.gm.memory import Heap
from workers.abi import PAGE_BYTES, POISON

_GIGABYTE_PAGE_POLICIES = (6, 7)
_MEMORY_ATTRIBUTES = range(18)
_LOCATION_HOST, _LOCATION_DEVICE, _LOCATION_UNREGISTERED = range(3)


class Allocator:
    def __init__(self, state: RuntimeState, poisons: bool, keeps_freed_pages: bool) -> None:
        """`poisons` fills new memory with NaNs. With `keeps_freed_pages`, a tool decides when freed pages go."""
        self._state, self._memory = state, state.memory
        self._poisons, self._keeps_freed_pages = poisons, keeps_freed_pages

    def aclrtMalloc(self, size: int, policy: int = 0) -> int:
        is_padded = policy & 0xFF not in _GIGABYTE_PAGE_POLICIES
        return self._allocate(size, in_gm=True, padding=self._state.device.malloc_padding_bytes if is_padded else 0)

    def aclrtMallocAlign32(self, size: int, policy: int = 0) -> int:
        return self._allocate(size, in_gm=True)

    def aclrtMallocHost(self, size: int) -> int:
        return self._allocate(size, in_gm=False)

    def _allocate(self, size: int, in_gm: bool, padding: int = 0) -> int:
        if size <= 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"cannot allocate {size} bytes")
        chip = self._state.current().chip
        heap = chip.gm if in_gm else self._memory.pinned
        allocation = self._memory.allocate(heap, size, padding, self._state.thread.call.site)
        if self._poisons:
            self._memory.fill(allocation.start, POISON.to_bytes(2, "little"), allocation.extent)
        for tool in self._state.scheduler.tools:
            tool.allocated(heap, allocation)
        return allocation.start

    def aclrtFree(self, address: int) -> None:
        self._free(self._memory.gm_of(address), address, "aclrtMalloc")

    def aclrtFreeHost(self, address: int) -> None:
        self._free(self._memory.pinned, address, "aclrtMallocHost")

    def aclrtFreeWithDevSync(self, address: int) -> None:
        self._wait_for_device()
        self.aclrtFree(address)

    def aclrtFreeHostWithDevSync(self, address: int) -> None:
        self._wait_for_device()
        self.aclrtFreeHost(address)

    def _wait_for_device(self) -> None:
        chip = self._state.current().chip
        self._state.wait([stream for stream in self._state.all_streams() if stream.context.chip is chip])

    def _free(self, heap: Heap | None, address: int, maker: str) -> None:
        self._state.check_caller()
        if not address:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer is null")
        self._state.let_device_work()
        call = self._state.thread.call
        if heap and (allocation := heap.free(address, call.site, keeps_pages=self._keeps_freed_pages)):
            for tool in self._state.scheduler.tools:
                tool.freed(allocation, call)
            self._state.scheduler.gm_written()
            return
        freed = heap and heap.freed_at(address)
        if freed and freed[0].start == address:
            _, _, details = addresses.explain_shared(address, self._memory, {})
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory has already been freed", *details)
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the pointer is not one that {maker} returned")

    def aclrtGetMemInfo(self, attribute: int) -> tuple[int, int]:
        """Free and total bytes. GM is all of one kind here, so each attribute gives the same."""
        if attribute not in _MEMORY_ATTRIBUTES:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{attribute} is not an aclrtMemAttr")
        return self._memory.free_bytes(self._state.current().chip.gm), self._memory.gm_capacity

    def aclrtPointerGetAttributes(self, address: int) -> tuple[int, int, int]:
        """The device, the aclrtMemLocationType and the page size."""
        if not address:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer is null")
        heap = self._memory.heap_of(address)
        if heap is None or heap.holding(address) is None:
            return 0, _LOCATION_UNREGISTERED, 0
        if heap.device is None:
            return 0, _LOCATION_HOST, mmap.PAGESIZE
        return heap.device, _LOCATION_DEVICE, PAGE_BYTES
