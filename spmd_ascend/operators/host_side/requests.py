"""Writes the requests that native/host_side/main.cpp and call.cpp read."""

from __future__ import annotations

import ctypes
import enum
import itertools
import struct
from collections.abc import Iterator
from typing import Any

from spmd_ascend.operators.calls import Call, Tensors
from spmd_ascend.operators.definition import AttributeKind, Definition

MAX_RANK = 25

_DEVICE_START, _DEVICE_STEP = 1 << 44, 1 << 36
"""A tensor on the device is given an address that tells its parameter, and at which the process has nothing."""

_PLAIN_BYTES, _LIST, _LIST_OF_LISTS = range(3)
_ELEMENTS: dict[str, Any] = {"bool": ctypes.c_bool, "float": ctypes.c_float}


class Task(enum.IntEnum):
    INFER_TYPES = 0
    INFER_SHAPES = 1
    INFER_LARGEST_SHAPES = 2
    TILE = 3
    DEMANGLE = 4


def for_call(task: Task, definition: Definition, call: Call) -> bytes:
    """Raises ValueError if a tensor or an attribute is beyond what a host side can be given."""
    addresses = itertools.count(_DEVICE_START, _DEVICE_STEP)
    parts = [_numbers(task), _counted(definition.name.encode())]
    parts += [*_tensors(call.inputs, addresses), *_tensors(call.outputs, addresses), _numbers(len(call.attributes))]
    for attribute, value in zip(definition.attributes, call.attributes, strict=True):
        parts.append(_attribute(attribute.kind, value))
    return _counted(b"".join(parts))


def to_demangle(symbol: str) -> bytes:
    return _counted(_numbers(Task.DEMANGLE) + _counted(symbol.encode()))


def parameter_at(address: int, definition: Definition) -> str | None:
    index = (address - _DEVICE_START) // _DEVICE_STEP
    return definition.parameters[index].name if 0 <= index < len(definition.parameters) else None


def _numbers(*numbers: int) -> bytes:
    try:
        return struct.pack(f"{len(numbers)}q", *numbers)
    except struct.error:
        raise ValueError(f"{max(numbers, key=abs)} does not fit the 64 bits of a host side's integers") from None


def _counted(data: bytes) -> bytes:
    return _numbers(len(data)) + data


def _tensors(parameters: Tensors, addresses: Iterator[int]) -> Iterator[bytes]:
    yield _numbers(len(parameters))
    for tensors, address in zip(parameters, addresses, strict=False):
        yield _numbers(len(tensors))
        for tensor in tensors:
            if len(tensor.shape) > MAX_RANK:
                raise ValueError(f"a tensor has {len(tensor.shape)} dimensions, and the most is {MAX_RANK}")
            yield _numbers(tensor.type.number, tensor.format, len(tensor.shape), *tensor.shape)
            yield _numbers(address) if tensor.values is None else _numbers(0) + _counted(tensor.values)


def _attribute(kind: AttributeKind, value: Any) -> bytes:
    element = kind.rpartition("_")[2]
    if kind == "string":
        return _numbers(_PLAIN_BYTES) + _counted(value.encode(errors="surrogateescape"))
    if kind == "list_list_int":
        return _numbers(_LIST_OF_LISTS, len(value)) + b"".join(_list(element, row) for row in value)
    if kind.startswith("list_"):
        return _numbers(_LIST) + _list(element, value)
    return _numbers(_PLAIN_BYTES) + _counted(_elements(element, [value]))


def _list(element: str, values: Any) -> bytes:
    return _numbers(len(values)) + _counted(_elements(element, values))


def _elements(element: str, values: Any) -> bytes:
    return _numbers(*values) if element == "int" else bytes((_ELEMENTS[element] * len(values))(*values))
