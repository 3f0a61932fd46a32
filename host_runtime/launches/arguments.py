"""A launch's arguments: the pointers among them, by which reports name memory, and the forms that they come in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from host_runtime.findings import count
from host_runtime.gm.memory import Allocation, Memory
from host_runtime.launches.rules import refused
from host_runtime.program import Field, Kernel, Type
from workers.protocol import Range

_MOST_ALLOCATIONS_SENT = 512


class PointerArgument(NamedTuple):
    """`number` counts the kernel's parameters from 1. A member of a struct has the number of that struct."""

    address: int
    name: str
    number: int
    element: Type | None

    @property
    def is_const(self) -> bool:
        return self.element is not None and self.element.const


def find_pointers(
    fields: Sequence[Field], packed: bytes, prefix: str = "", struct_number: int = 0
) -> Iterator[PointerArgument]:
    for position, field in enumerate(fields, 1):
        name, number = prefix + field.name, struct_number or position
        value = packed[field.offset : field.offset + field.type.size]
        if field.type.kind == "pointer":
            yield PointerArgument(int.from_bytes(value, "little"), name, number, field.type.element)
        yield from find_pointers(field.type.fields, value, f"{name}.", number)


def extents_for(fields: Sequence[Field], packed: bytes, memory: Memory) -> list[Range]:
    """Those of the allocations that a launch may have pointers into, in rising order.

    A pointer may also be read from GM, so that is all of a device's, unless there are too many to send each time.
    """
    found: set[Allocation | None] = set()
    addresses = [pointer.address for pointer in find_pointers(fields, packed)]
    for heap in set(filter(None, map(memory.gm_of, addresses))):
        if heap.live_count <= _MOST_ALLOCATIONS_SENT:
            found.update(heap.overlapping(heap.window.start, heap.window.stop))
        else:
            found.update(map(heap.holding, addresses))
    return sorted((allocation.start, allocation.end) for allocation in found if allocation)


def _alignment(type_: Type) -> int:
    if type_.fields:
        return max(_alignment(field.type) for field in type_.fields)
    if type_.kind == "array" and type_.element:
        return _alignment(type_.element)
    return min(type_.size & -type_.size, 8) or 1


def struct_offsets(kernel: Kernel) -> list[int]:
    """Where each parameter lies if they are the members of a C struct, as the runtime's launch calls take them."""
    offsets, end = [], 0
    for parameter in kernel.parameters:
        offsets.append(end + -end % _alignment(parameter.type))
        end = offsets[-1] + parameter.type.size
    return offsets


def from_struct(kernel: Kernel, given: bytes | memoryview) -> list[bytes]:
    """The bytes of each parameter."""
    values = []
    for parameter, offset in zip(kernel.parameters, struct_offsets(kernel), strict=True):
        values.append(bytes(given[offset : offset + parameter.type.size]))
        if len(values[-1]) < parameter.type.size:
            raise refused(kernel, f"the {count(len(given), 'byte')} of arguments end before {parameter.name} does")
    return values


def as_struct(kernel: Kernel, packed: bytes) -> bytes:
    struct = b""
    for parameter, offset in zip(kernel.parameters, struct_offsets(kernel), strict=True):
        struct = struct.ljust(offset, b"\0") + packed[parameter.offset : parameter.offset + parameter.type.size]
    return struct


def fitted(kernel: Kernel, values: Sequence[bytes]) -> list[bytes]:
    """Checks that there is a value for each parameter, with at least its bytes."""
    if len(values) != len(kernel.parameters):
        raise refused(kernel, f"it takes {count(len(kernel.parameters), 'argument')}, not {len(values)}")
    for parameter, value in zip(kernel.parameters, values, strict=True):
        if len(value) < parameter.type.size:
            raise refused(kernel, f"{parameter.name} has {parameter.type.size} bytes, and is given {len(value)}")
    return list(values)
