"""The calls that allocate, free and ask about memory. None waits for a stream, unless its name says so."""

from __future__ import annotations

import mmap
from collections.abc import Callable

from host_runtime.aclrt.exports import Exports
from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.gm import addresses
from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation, CallSite, Heap, Rows
from host_runtime.streams.callers import Call
from workers.abi import PAGE_BYTES

_GIGABYTE_PAGE_POLICIES = (6, 7)
_MEMORY_ATTRIBUTES = range(18)
_LOCATION_HOST, _LOCATION_DEVICE, _LOCATION_UNREGISTERED = range(3)


class Allocator:
    def __init__(self, state: RuntimeState, exports: Exports, poisons: bool, keeps_freed_pages: bool) -> None:
        """`poisons` fills new memory with NaNs. With `keeps_freed_pages`, a tool decides when freed pages go."""
        self._state, self._memory, self._exports = state, state.memory, exports
        self._live: dict[int, Allocation] = {}
        """What the program has from aclrtMalloc and aclrtMallocHost, by its start."""
        self.before_free: list[Callable[[Allocation], None]] = []
        self.poisons, self._keeps_freed_pages = poisons, keeps_freed_pages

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
        allocation = self.allocate(heap, size, padding)
        self._live[allocation.start] = allocation
        return allocation.start

    def allocate(self, heap: Heap, size: int, padding: int = 0) -> Allocation:
        """For the program, which cannot give it to aclrtFree."""
        self._state.warn_if_in_callback("allocate memory")
        allocation = self._memory.allocate(heap, size, padding, self._state.thread.call.site, self._state.process)
        if self.poisons:
            self._memory.poison(heap, allocation)
        for tool in self._state.scheduler.tools:
            tool.allocated(heap, allocation)
        return allocation

    def allocate_own(self, heap: Heap, content: bytes, call: Call) -> Allocation:
        """For the runtime itself, on behalf of that call. `release` with no call frees it."""
        allocation = self._memory.allocate(heap, len(content), 0, call.site, self._state.process)
        self._memory.upload(allocation.start, memoryview(content), Rows(len(content)))
        for tool in self._state.scheduler.tools:
            tool.allocated(heap, allocation, is_runtimes=True)
        return allocation

    def reserve(self, gm: Heap, size: int) -> Allocation:
        reservation = self._memory.reserve(gm, size, self._state.thread.call.site, self._state.process)
        for tool in self._state.scheduler.tools:
            tool.allocated(gm, reservation)
        return reservation

    def map(self, mapping: Mapping) -> None:
        self._memory.add_mapping(mapping)
        for tool in self._state.scheduler.tools:
            tool.mapped(mapping)

    def unmap(self, mapping: Mapping) -> None:
        for tool in self._state.scheduler.tools:
            tool.unmapped(mapping, self._state.thread.call)
        self._memory.remove_mapping(mapping)
        self._state.scheduler.gm_written()

    def release(self, allocation: Allocation, call: Call | None = None, freed_at: CallSite = tuple) -> None:
        """With no `call`, the runtime releases it, which may be for what the program has `freed_at` earlier."""
        heap = self._memory.heap_of(allocation.start)
        assert heap is not None
        # Another process's import keeps the pages, as the driver's count of references does on hardware.
        is_held = not self._keeps_freed_pages and self._exports.hold_pages(heap, allocation)
        heap.free(allocation.start, call.site if call else freed_at, keeps_pages=self._keeps_freed_pages or is_held)
        for tool in self._state.scheduler.tools:
            tool.freed(allocation, call)
        if call:
            self._state.scheduler.gm_written()

    def close(self) -> None:
        """For a process that has ended. What another process has imported lives on."""
        for allocation in self._live.values():
            if not self._exports.is_imported(allocation):
                self.release(allocation)
        self._live.clear()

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
        streams = [stream for stream in self._state.all_streams() if stream.context.chip is chip]
        self._state.refuse_if_captured(streams)
        self._state.wait(streams)

    def _free(self, heap: Heap | None, address: int, maker: str) -> None:
        self._state.check_caller()
        if not address:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer is null")
        self._state.let_device_work()
        if heap and address in heap and (allocation := self._live.pop(address, None)):
            self._state.warn_if_in_callback("free memory")
            for listener in self.before_free:
                listener(allocation)
            self.release(allocation, self._state.thread.call)
            return
        if heap and (other := heap.holding(address)) and other.owner is not self._state.process:
            message = "the memory is another process's, and only that process frees it"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, *addresses.allocated_at(other))
        freed = heap and heap.freed_at(address)
        if freed and freed[0].start == address:
            details = addresses.explain_shared(address, self._memory, {}).details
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
        own_index = next((device.index for device in self._state.devices if device.chip.gm is heap), heap.device)
        return own_index, _LOCATION_DEVICE, PAGE_BYTES
