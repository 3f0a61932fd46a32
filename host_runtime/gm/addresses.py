"""Says what a bad address is, in the user's terms."""

from __future__ import annotations

from collections.abc import Mapping

from host_runtime.findings import Detail, count
from host_runtime.gm.memory import Allocation, Memory

NULL_REACH = 1 << 32
"""An address below this is taken for a null pointer plus an index."""


def explain_shared(address: int, memory: Memory, names: Mapping[int, str]) -> tuple[str, str, list[Detail]]:
    """A finding's kind, a phrase and details, for an address in GM or pinned memory that no allocation holds.

    `names` has the names of the pointers that the code at fault was given.
    """
    heap = memory.heap_of(address)
    assert heap is not None
    space = "pinned memory" if heap is memory.pinned else "GM"
    if freed := heap.freed_at(address):
        allocation, freed_at = freed
        details = [*allocated_at(allocation), Detail("and freed at", freed_at())]
        return "use-after-free", f"{_name(allocation, names)}, which has been freed", details
    given = list(filter(None, map(heap.holding, names)))
    before = [allocation for allocation in given if allocation.start <= address]
    nearest = max(before, key=lambda allocation: allocation.start, default=None)
    if nearest is None and given:
        nearest = min(given, key=lambda allocation: allocation.start)
        where = f"{count(nearest.start - address, 'byte')} before the start"
    elif nearest := nearest or heap.at_or_before(address):
        where = f"{count(address - nearest.end, 'byte')} past the end"
    else:
        return "out-of-bounds", f"{space} that was never allocated", []
    return "out-of-bounds", f"{space} {where} of {_name(nearest, names)}", allocated_at(nearest)


def allocated_at(allocation: Allocation) -> list[Detail]:
    stack = allocation.site()
    return [Detail(f"its {count(allocation.size, 'byte')} were allocated at", stack)] if stack else []


def _name(allocation: Allocation, names: Mapping[int, str]) -> str:
    named = (name for pointer, name in names.items() if allocation.start <= pointer < allocation.end)
    return next(named, f"a {allocation.size}-byte allocation")
