"""The calls that ask what the devices are."""

from __future__ import annotations

from host_runtime.aclrt.state import RuntimeState
from host_runtime.device import MAX_BLOCKS, MAX_EVENTS, MAX_STREAMS, MAX_THREADS
from host_runtime.errors import Code, refusal

_RUN_MODE_HOST = 1
_LEAST_PRIORITY, _GREATEST_PRIORITY = 7, 0
_DEVICE_STATUS_NORMAL = _NO_ERROR = 0

_ATTRIBUTE_OF_INFO = {0: 101, 1: 201}
"""The aclrtDevAttr that says the same as each aclDeviceInfo."""

_RELEASE, _RELEASE_NUMBER = "9.1.0", 90_100_000
"""The release of the vendor's runtime whose manual is followed."""

_BYTES_OF_TYPES = {
    **dict.fromkeys((2, 4, 12, 29, 30, *range(34, 42)), 1),
    **dict.fromkeys((1, 6, 7, 27), 2),
    **dict.fromkeys((0, 3, 8, 33), 4),
    **dict.fromkeys((9, 10, 11, 16), 8),
    17: 16,
}
"""By aclDataType. A type of under 8 bits takes a byte."""


class DeviceQueries:
    def __init__(self, state: RuntimeState) -> None:
        self._state = state

    def aclrtGetDeviceCount(self) -> int:
        return len(self._state.devices)

    def aclrtGetSocName(self) -> str:
        return self._state.rely_on_device().soc

    def aclrtGetRunMode(self) -> int:
        return _RUN_MODE_HOST

    def aclrtGetDeviceInfo(self, index: int, attribute: int) -> int:
        """The keys are the values of aclrtDevAttr. On both chips, an AI core is a cube core and two vector cores."""
        self._state.visible_device(index)
        device = self._state.rely_on_device()
        of_simt = {202: 32, 203: MAX_THREADS, 204: device.ub_bytes - device.ub_reserved_bytes - device.min_dcache_bytes}
        of_simt |= dict.fromkeys(range(205, 209), MAX_BLOCKS) | dict.fromkeys(range(209, 213), MAX_THREADS)
        values = of_simt if device.simt else dict.fromkeys(of_simt, 0)
        values |= dict.fromkeys((101, 102), max(device.cores // 2, 1))
        values |= {201: device.cores, 301: self._state.memory.gm_capacity, 501: 0, 601: device.arch}
        if attribute not in values:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"attribute {attribute} is not emulated")
        return values[attribute]

    def aclGetDeviceCapability(self, index: int, info: int) -> int:
        if info not in _ATTRIBUTE_OF_INFO:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"the aclDeviceInfo {info} is not emulated")
        return self.aclrtGetDeviceInfo(index, _ATTRIBUTE_OF_INFO[info])

    def aclrtQueryDeviceStatus(self, index: int) -> int:
        self._state.visible_device(index)
        return _DEVICE_STATUS_NORMAL

    def aclrtGetErrorVerbose(self, index: int) -> int:
        self._state.visible_device(index)
        return _NO_ERROR

    def aclrtGetDeviceUtilizationRate(self, index: int) -> int:
        cores = self._state.device.cores
        return 100 * (cores - self._state.visible_device(index).chip.free_cores) // cores

    def aclrtDeviceGetBareTgid(self) -> int:
        return self._state.process.id

    def aclsysGetVersionStr(self, package: bytes) -> str:
        return _RELEASE

    def aclsysGetVersionNum(self, package: bytes) -> int:
        return _RELEASE_NUMBER

    def aclDataTypeSize(self, data_type: int) -> int:
        return _BYTES_OF_TYPES.get(data_type, 0)

    def aclrtDeviceGetStreamPriorityRange(self) -> tuple[int, int]:
        return _LEAST_PRIORITY, _GREATEST_PRIORITY

    def aclrtGetStreamAvailableNum(self) -> int:
        return MAX_STREAMS - self._state.current().chip.in_use["streams"]

    def aclrtGetEventAvailNum(self) -> int:
        return MAX_EVENTS - self._state.current().chip.in_use["events"]

    def PlatformAscendC(self) -> tuple[int, int, int, int]:
        """What that class is made from: the architecture, vector cores, and the bytes of UB and of GM."""
        device = self._state.rely_on_device()
        return device.arch, device.cores, device.ub_bytes_for_tiling, self._state.memory.gm_capacity
