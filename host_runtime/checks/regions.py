"""Names memory as the program does: by a kernel's parameter, an array, or the variable that a buffer was put in."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from host_runtime.checks.allocations import TrackedAllocation
from host_runtime.checks.notes import UbObject
from host_runtime.findings import BufferPicture, Detail, Extent, Location, count, printable, source_line
from host_runtime.launches.launch import Launch
from workers.abi import BufferKind

_ALLOCATED = re.compile(r"Malloc\w*\s*\([^,&]*&\s*([\w.]+)\s*\)*\s*,|([\w.]+)\s*=\s*[\w.]*aclrtMalloc")
_BUFFER = re.compile(
    r"InitBuffer\s*\(\s*(?:this->)?([\w.]+)|(\w+)\s*=[^=,;]*?\bAlloc\s*[<\[]"
    r"|>\s*(\w+)\s*[({]\s*(?:\w+::)?TPosition::|(\w+)\s*=\s*[\w.]*LocalTensor\[[^]]*\]\("
)


@dataclass(frozen=True)
class Region:
    """Memory with a name. Indices count from `origin`, in units of `element` bytes, or else of the access's size."""

    identity: Hashable
    name: str
    origin: int
    end: int
    detail: Detail
    element: int | None = None
    is_named: bool = True

    def unit_for(self, access: int, *addresses: int) -> int:
        units = (unit for unit in (self.element, access) if unit)
        return next((unit for unit in units if all((address - self.origin) % unit == 0 for address in addresses)), 1)

    def part(self, start: int, end: int, access: int) -> str:
        """For example "z[3]", "z[0:2048]" or "bytes 1:3 of z"."""
        unit = self.unit_for(access, start, end)
        first, last = (start - self.origin) // unit, (end - self.origin) // unit
        span = str(first) if last == first + 1 else f"{first}:{last}"
        if self.is_named and unit > 1:
            return f"{self.name}[{span}]"
        noun = "byte" if unit == 1 else "element"
        plural = "" if last == first + 1 else "s"
        return f"{noun}{plural} {span} of {self.name}"

    def picture(self, access: int, at_issue: Extent, *accesses: Extent) -> BufferPicture:
        """The extents are given as addresses. Each label gets the part that it is about."""
        extents = [
            Extent(f"{label} {self.part(start, end, access)}", start - self.origin, end - self.origin)
            for label, start, end in (at_issue, *accesses)
        ]
        unit = self.unit_for(access, *(address for _, *edges in (at_issue, *accesses) for address in edges))
        return BufferPicture(self.name, self.end - self.origin, unit, extents[1:], extents[0])

    def length(self, access: int) -> str:
        unit = self.unit_for(access, self.end)
        return count((self.end - self.origin) // unit, "byte" if unit == 1 else "element")


def _names_at(location: Location, pattern: re.Pattern[str]) -> list[str]:
    return [next(filter(None, match.groups())) for match in pattern.finditer(printable(source_line(location)))]


def of_allocation(tracked: TrackedAllocation, address: int, launches: Iterable[Launch]) -> Region:
    allocation, stack = tracked.allocation, tracked.allocation.site()
    size = count(allocation.size, "byte")
    for launch in launches:
        arguments = launch.pointer_arguments()
        inside = [pointer for pointer in arguments if allocation.start <= pointer.address <= allocation.end]
        if inside:
            # Where several point into one allocation, it is the nearest one before the address that is meant.
            pointer = min(inside, key=lambda one: (one.address > address, abs(address - one.address), one.is_const))
            argument, element = f"argument {pointer.number} of {launch.kernel.name}", None
            if pointer.element and pointer.element.size > 1:
                argument, element = f"{argument}, {pointer.element.name}", pointer.element.size
            text = f"memory: {pointer.name} ({argument}), in {size}"
            detail = Detail(f"{text} allocated at" if stack else text, stack)
            return Region(allocation, pointer.name, pointer.address, allocation.end, detail, element)
    if tracked.is_tensor:
        detail = Detail(f"memory: a tensor of {size}, allocated at", stack)
        return Region(allocation, "a tensor", allocation.start, allocation.end, detail, is_named=False)
    space = "GM" if tracked.in_gm else "pinned memory"
    names = _names_at(stack[0], _ALLOCATED) if len(stack) == 1 else []
    name = names[0] if len(names) == 1 else f"an allocation in {space}"
    detail = Detail(f"memory: {size} of {space}, allocated at", stack)
    return Region(allocation, name, allocation.start, allocation.end, detail, is_named=len(names) == 1)


def of_ub(offset: int, objects: Sequence[UbObject], launch: Launch) -> Region:
    holders = [holder for holder in objects if holder.start <= offset < holder.end]
    if not holders:
        start, end = launch.spec.dynamic_start, launch.spec.declared_end
        name, origin = ("dynamic UB", start) if offset >= start else ("UB", 0)
        return Region((launch.kernel.key, name), name, origin, end, Detail(""), is_named=False)
    found = min(holders, key=lambda holder: (holder.kind is BufferKind.VIEW, -holder.start))
    identity, size = (launch.kernel.key, found.start), count(found.end - found.start, "byte")
    if found.kind is BufferKind.STATIC:
        array = launch.kernel.static_arrays[launch.spec.static_arrays.index((found.start, found.end - found.start))]
        detail = Detail(f"memory: {array.name}, {size} of UB, declared at", [array.location])
        return Region(identity, array.name, found.start, found.end, detail)
    # One line may make several buffers, and one call a queue's several.
    line = found.site.stack[0]
    sites = dict.fromkeys(other.site for other in objects)
    calls = [site for site in sites if site.frames and site.stack[0] == line]
    names = _names_at(line, _BUFFER)
    variable = names[calls.index(found.site)] if len(names) == len(calls) else ""
    kind = "a buffer of the queue " if found.kind is BufferKind.QUEUE else ""
    label = f"{kind}{variable}, " if variable else ""
    detail = Detail(f"memory: {label}{size} of UB, allocated at", found.site.stack)
    return Region(identity, variable or "a buffer in UB", found.start, found.end, detail, is_named=bool(variable))
