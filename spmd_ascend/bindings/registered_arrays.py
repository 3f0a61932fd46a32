"""The methods of Runtime that register arrays (host_runtime/aclrt/host_memory.py).

An array that is not pinned keeps its addresses and its values, and gets the pages of its twin in pinned memory.
"""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_runtime.aclrt.host_memory import MAPPED
from host_runtime.errors import Code, refusal
from spmd_ascend.bindings.handles import DevicePointer
from spmd_ascend.bindings.memory_calls import MemoryCalls
from spmd_ascend.bindings.plain_values import integer
from spmd_ascend.bindings.staging import as_bytes


class RegistrationCalls(MemoryCalls):
    _registered: dict[int, NDArray[np.uint8]]
    """The arrays that have a twin's pages, by their addresses. Their memory must not be freed before it has its own."""

    def aclrtHostRegisterV2(self, array: NDArray[Any], flags: int) -> None:
        """Pins an array, which must fill whole pages unless it is pinned already. See ACL_HOST_REG_MAPPED."""
        with self._call():
            self._register(array, integer(flags, "flags"))

    def aclrtHostRegister(self, array: NDArray[Any], kind: int = 0) -> DevicePointer:
        """Pins an array as aclrtHostRegisterV2 does, and gives the pointer by which kernels reach it."""
        with self._call() as host:
            address = self._register(array, integer(kind, "kind") | MAPPED)
            return DevicePointer(host.host_memory.aclrtHostGetDevicePointer(address, 0), self)

    def aclrtHostGetDevicePointer(self, array: NDArray[Any]) -> DevicePointer:
        """Gives the pointer by which kernels reach a registered array."""
        with self._call() as host:
            return DevicePointer(host.host_memory.aclrtHostGetDevicePointer(self._extent(array, "array")[0], 0), self)

    def aclrtHostUnregister(self, array: NDArray[Any]) -> None:
        """Ends a registration, and waits for no stream."""
        with self._call() as host:
            address = self._extent(array, "array")[0]
            if host.host_memory.bytes_to_take_back(address):
                self._pinned.move(self._registered.pop(address), None)
            host.host_memory.unregister(address)

    def _register(self, array: NDArray[Any], flags: int) -> int:
        address, size = self._target(array)
        twin, twin_size = self._host.host_memory.register(address, size, flags)
        if twin_size > size:  # the rest of its last page may hold other objects
            self._host.host_memory.unregister(address)
            message = f"the array has {size} bytes, and must fill whole pages of {mmap.PAGESIZE}"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message)
        if twin_size:
            self._registered[address] = as_bytes(array)
            self._pinned.move(self._registered[address], twin)
        return address

    def _take_back_all(self) -> None:
        while self._registered:
            self._pinned.move(self._registered.popitem()[1], None)
