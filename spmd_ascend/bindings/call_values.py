"""Turns Python's forms of the aclrt API's texts, arrays and structs into what the host runtime takes."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping

import numpy as np

from spmd_ascend.bindings.handles import DevicePointer
from spmd_ascend.bindings.plain_values import integer

Argument = DevicePointer | np.generic | bytes
"""A kernel's argument, where no signature says what its type is. A NumPy record stands for a struct."""

_HUGE_PAGES_OF_HBM, _ON_DEVICE = 4, 1


def text(value: str, name: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {reprlib.repr(value)}, and must be a string")
    return value.encode(errors="surrogateescape")


def integers(values: Iterable[int], name: str) -> list[int]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} is {reprlib.repr(values)}, and must be a list of integers")
    return [integer(value, f"an item of {name}") for value in values]


def pairs(values: Iterable[tuple[int, int]], name: str) -> list[int]:
    return integers((number for first, second in values for number in (first, second)), name)


def _items(values: Mapping[int, int], name: str) -> list[tuple[int, int]]:
    if not isinstance(values, Mapping):
        raise TypeError(f"{name} is {reprlib.repr(values)}, and must be a dict")
    return list(values.items())


def attributes(values: Mapping[int, int] | None) -> list[int]:
    """An aclrtLaunchKernelCfg, from the value of each ACL_RT_LAUNCH_KERNEL_ATTR_ constant."""
    return [] if values is None else pairs(_items(values, "attributes"), "attributes")


def physical_properties(device: int) -> list[int]:
    return [_HUGE_PAGES_OF_HBM, _ON_DEVICE, integer(device, "device")]


def access(flags_by_device: Mapping[int, int]) -> list[int]:
    items = _items(flags_by_device, "flags_by_device")
    return integers((number for device, flags in items for number in (flags, _ON_DEVICE, device)), "flags_by_device")


def argument(value: Argument) -> bytes:
    if isinstance(value, DevicePointer):
        return value.address.to_bytes(8, "little")
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    raise TypeError(f"an argument is {reprlib.repr(value)}, and must be a pointer, bytes, or a scalar like np.int32(1)")
