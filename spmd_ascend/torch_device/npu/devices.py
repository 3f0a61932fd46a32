"""Which devices there are, and which is current."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import torch

from host_runtime.device import Device
from spmd_ascend.torch_device import adapter, callbacks, places

DeviceLike: TypeAlias = torch.device | str | int | None

_SOC_VERSIONS = {2201: 220, 3002: 240, 3510: 260}
"""The first number of each architecture's family of chips."""


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int
    vector_core_num: int
    cube_core_num: int


def index_of(device: DeviceLike) -> int:
    """None, and a device with no index, mean the current one."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "npu":
            raise ValueError(f"this needs an npu device, and was given {device}")
        device = device.index
    if device is None:
        return current_device()
    if not isinstance(device, int):
        raise TypeError(f"a device is a torch.device, its name or its index, and not {device!r}")
    if not 0 <= device < (count := device_count()):
        raise RuntimeError(f"there is no device npu:{device}, as the number of devices is {count}")
    return device


def device_count() -> int:
    return callbacks.device_count()


def is_available() -> bool:
    return device_count() > 0


def init() -> None:
    places.current()


def is_initialized() -> bool:
    return places.in_use() is not None


def current_device() -> int:
    return int(adapter.native().current_device())


def _is_no_device(device: DeviceLike) -> bool:
    """torch gives a tensor on the CPU the index -1, and to choose that does nothing."""
    return isinstance(device, int) and device < 0


def set_device(device: DeviceLike) -> None:
    if not _is_no_device(device):
        torch.accelerator.set_device_index(index_of(device))


class device(torch.accelerator.device_index):
    """Makes that device the current one within a `with` block."""

    def __init__(self, device: DeviceLike) -> None:
        super().__init__(None if _is_no_device(device) else index_of(device))


class device_of(device):
    def __init__(self, tensor: torch.Tensor | torch.UntypedStorage) -> None:
        super().__init__(tensor.device if tensor.is_npu else -1)


def synchronize(device: DeviceLike = None) -> None:
    callbacks.synchronize_device(index_of(device))


def _chip() -> Device:
    return places.current().runtime._host.contexts.rely_on_device()


def get_device_name(device: DeviceLike = None) -> str:
    return get_device_properties(device).name


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    index, runtime, chip = index_of(device), places.current().runtime, _chip()
    cube_cores = runtime.aclrtGetDeviceInfo(index, runtime.ACL_DEV_ATTR_CUBE_CORE_NUM)
    _, total_bytes = callbacks.free_and_total_bytes(index)
    return DeviceProperties(chip.soc, total_bytes, chip.cores, cube_cores)


def get_soc_version() -> int:
    return _SOC_VERSIONS[_chip().arch]


def is_bf16_supported() -> bool:
    return True
