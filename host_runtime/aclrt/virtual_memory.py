"""The calls that reserve addresses, allocate physical memory, and map the one to the other.

Physical memory is an allocation in GM whose address the program never learns (gm/mappings.py).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.exports import Export, Exports
from host_runtime.aclrt.state import RuntimeState, look_up
from host_runtime.errors import Code, refusal
from host_runtime.findings import size_text
from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation
from workers.abi import PAGE_BYTES

_LOCATION_DEVICE, _READ_WRITE = 1, 3
_GIGABYTE_PAGE_ATTRIBUTES = (10, 11, 14, 17)
_ANY_PROCESS = 0x1


@dataclass(eq=False)
class _Physical:
    """It is freed with the last of its handles and mappings, in whichever process that is."""

    allocation: Allocation
    references: int = 0
    export: Export[_Physical] | None = None


def require_one_machine(state: RuntimeState, what: str) -> None:
    if not state.memory.gm_is_here:
        raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"{what} is not emulated on a cluster")


def _require_zero(**values: int) -> None:
    for name, value in values.items():
        if value:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{name} is {value}, and must be 0")


class VirtualMemory:
    """A `properties` is the fields of an aclrtPhysicalMemProp: its memAttr, and the type and the id of its location."""

    def __init__(self, state: RuntimeState, allocator: Allocator, exports: Exports) -> None:
        self._state, self._memory, self._allocator, self._exports = state, state.memory, allocator, exports
        self._handles: dict[int, _Physical] = {}
        self._reservations: dict[int, Allocation] = {}
        self._mapped: dict[int, tuple[Mapping, _Physical]] = {}

    def close(self) -> None:
        """For a process that has ended."""
        for mapping, physical in self._mapped.values():
            self._memory.remove_mapping(mapping)
            self._drop_reference(physical, by_program=False)
        for physical in self._handles.values():
            self._drop_reference(physical, by_program=False)
        for reservation in self._reservations.values():
            self._allocator.release(reservation)

    # Physical memory

    def _granularity(self, properties: Sequence[int]) -> int:
        if not properties:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "prop is null")
        attribute, location_type, _ = properties
        if location_type != _LOCATION_DEVICE:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "physical memory on the host is not emulated")
        return 1 << 30 if attribute in _GIGABYTE_PAGE_ATTRIBUTES else PAGE_BYTES

    def aclrtMemGetAllocationGranularity(self, properties: Sequence[int], option: int) -> int:
        return self._granularity(properties)

    def aclrtMallocPhysical(self, size: int, properties: Sequence[int], flags: int) -> int:
        self._state.current()
        require_one_machine(self._state, "virtual memory")
        _require_zero(flags=flags)
        granularity = self._granularity(properties)
        if size <= 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"cannot allocate {size} bytes")
        gm = self._state.visible_device(properties[2]).chip.gm
        return self._new_handle(_Physical(self._allocator.allocate(gm, size + -size % granularity)))

    def _new_handle(self, physical: _Physical) -> int:
        handle = self._state.new_handle()
        self._handles[handle] = physical
        physical.references += 1
        return handle

    def _physical(self, handle: int) -> _Physical:
        self._state.check_caller()
        return look_up(self._handles, handle, "physical memory")

    def aclrtFreePhysical(self, handle: int) -> None:
        self._drop_reference(self._physical(handle))
        del self._handles[handle]

    def _drop_reference(self, physical: _Physical, by_program: bool = True) -> None:
        physical.references -= 1
        if physical.references == 0:
            if physical.export:
                self._exports.withdraw(physical.export)
            self._allocator.release(physical.allocation, self._state.thread.call if by_program else None)

    # Addresses

    def aclrtReserveMemAddress(self, size: int, alignment: int, expected: int, flags: int) -> int:
        gm = self._state.current().chip.gm
        require_one_machine(self._state, "virtual memory")
        _require_zero(alignment=alignment)
        if expected:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "an expectPtr other than null is not emulated")
        if size <= 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"cannot reserve {size} bytes")
        reservation = self._allocator.reserve(gm, size + -size % PAGE_BYTES)
        self._reservations[reservation.start] = reservation
        return reservation.start

    def aclrtReleaseMemAddress(self, address: int) -> None:
        self._state.check_caller()
        reservation = self._reservations.get(address)
        if reservation is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the pointer is not one that aclrtReserveMemAddress gave")
        if self._memory.mappings.overlapping(reservation.start, reservation.end):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "some of it is still mapped: call aclrtUnmapMem first")
        self._allocator.release(self._reservations.pop(address), self._state.thread.call)

    def aclrtMapMem(self, address: int, size: int, offset: int, handle: int, flags: int) -> None:
        physical, gm = self._physical(handle), self._memory.gm_of(address)
        _require_zero(offset=offset, flags=flags)
        reservation, target = gm.holding(address) if gm else None, physical.allocation
        if reservation is None or reservation.start not in self._reservations or address + size > reservation.end:
            why = "those bytes do not lie in addresses from aclrtReserveMemAddress"
        elif size != target.size:
            why = f"size is {size}, and must be the physical memory's {size_text(target.size)}"
        elif address % PAGE_BYTES:
            why = f"the address is not a multiple of the granularity, {size_text(PAGE_BYTES)}"
        elif self._memory.mappings.overlapping(address, address + size):
            why = "some of those addresses are already mapped"
        else:
            mapping = Mapping(address, address + size, target.start - address, range(target.start, target.end))
            self._mapped[address] = mapping, physical
            physical.references += 1
            self._allocator.map(mapping)
            return
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, why)

    def aclrtUnmapMem(self, address: int) -> None:
        self._state.check_caller()
        self._state.let_device_work()
        if address not in self._mapped:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the pointer is not one that was given to aclrtMapMem")
        mapping, physical = self._mapped.pop(address)
        self._allocator.unmap(mapping)
        self._drop_reference(physical)

    def aclrtMemSetAccess(self, address: int, size: int, descriptions: Sequence[int]) -> None:
        """Each description is three numbers: the flags, and the type and the id of a location."""
        self._state.check_caller()
        gm = self._memory.gm_of(address)
        if gm is None or address not in self._mapped or not self._memory.mappings.cover(address, address + size):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "those bytes have not been mapped by aclrtMapMem")
        if not descriptions:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "desc is null or empty")
        if set(descriptions[0::3]) != {_READ_WRITE} or set(descriptions[1::3]) != {_LOCATION_DEVICE}:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "only READWRITE access for a device is emulated")
        for device in [self._state.visible_device(index) for index in descriptions[2::3]]:
            self._state.let_reach(device, gm)

    # Sharing

    def aclrtMemExportToShareableHandle(self, handle: int, handle_type: int, flags: int) -> int:
        physical = self._physical(handle)
        _require_zero(handleType=handle_type)
        if physical.export:
            earlier = physical.export.call.detail("it was exported at")
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "physical memory can be exported only once", earlier)
        physical.export = self._exports.add(physical, self._state.thread.call, checks_ids=not flags & _ANY_PROCESS)
        for tool in self._state.scheduler.tools:
            tool.exported(physical.allocation)
        return physical.export.number

    def aclrtMemSetPidToShareableHandle(self, number: int, ids: Sequence[int]) -> None:
        self._exports.find(number, _Physical).allow(self._state.process, ids)

    def aclrtMemImportFromShareableHandle(self, number: int, device: int) -> int:
        self._state.visible_device(device)
        export = self._exports.find(number, _Physical)
        export.admit(self._state.process)
        return self._new_handle(export.item)
