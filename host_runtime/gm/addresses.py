"""Says what a bad address is, in the user's terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from host_runtime.findings import BufferPicture, Detail, Extent, count
from host_runtime.gm.memory import Allocation, Memory

NULL_REACH = 1 << 32
"""An address below this is taken for a null pointer plus an index."""


class Explanation(NamedTuple):
    """A finding's kind, a phrase for what the address is, and more about that."""

    kind: str
    what: str
    details: Sequence[Detail] = ()
    picture: BufferPicture | None = None


def explain_shared(address: int, memory: Memory, names: Mapping[int, str]) -> Explanation:
    """For an address in GM or pinned memory that no allocation holds.

    `names` has the names of the pointers that the code at fault was given.
    """
    heap = memory.heap_of(address)
    assert heap is not None
    space = "pinned memory" if heap is memory.pinned else "GM"
    if freed := heap.freed_at(address):
        allocation, freed_at = freed
        details = [*allocated_at(allocation), Detail("and freed at", freed_at())]
        name = _name(allocation, names)
        picture = _picture(name, allocation, address, "freed")
        return Explanation("use-after-free", f"{name}, which has been freed", details, picture)
    given = list(filter(None, map(heap.holding, names)))
    before = [allocation for allocation in given if allocation.start <= address]
    nearest = max(before, key=lambda allocation: allocation.start, default=None)
    if nearest is None and given:
        nearest = min(given, key=lambda allocation: allocation.start)
        where = f"{count(nearest.start - address, 'byte')} before the start"
    elif nearest := nearest or heap.at_or_before(address):
        where = f"{count(address - nearest.end, 'byte')} past the end"
    else:
        return Explanation("out-of-bounds", f"{space} that was never allocated")
    name = _name(nearest, names)
    picture = _picture(name, nearest, address, "out of bounds")
    return Explanation("out-of-bounds", f"{space} {where} of {name}", allocated_at(nearest), picture)


def _picture(name: str, allocation: Allocation, address: int, fault: str) -> BufferPicture:
    offset = address - allocation.start
    return BufferPicture(
        name, allocation.size, 1, [], Extent(f"{fault}: the access at byte {offset}", offset, offset + 1)
    )


def allocated_at(allocation: Allocation) -> list[Detail]:
    stack = allocation.site()
    return [Detail(f"its {count(allocation.size, 'byte')} were allocated at", stack)] if stack else []


def _name(allocation: Allocation, names: Mapping[int, str]) -> str:
    named = (name for pointer, name in names.items() if allocation.start <= pointer < allocation.end)
    return next(named, f"a {allocation.size}-byte allocation")
