"""The pages that a node's kernels may reach, as its slices open and close them."""

from __future__ import annotations

import bisect

from workers.abi import DEVICE_SPAN, GM_BASE, PAGE_BYTES, STATES_OFFSET
from workers.protocol import Range, Slice


def without_state_offset(address: int) -> int:
    """Under check, a byte's state has an address of its own. For that, this is the address of the byte."""
    return address - STATES_OFFSET if (address - GM_BASE) % DEVICE_SPAN >= STATES_OFFSET else address


class Permissions:
    def __init__(self) -> None:
        self._ranges: list[Range] = []
        self._with_states = False

    def update(self, work: Slice) -> None:
        for span in work.gm_to_close:
            del self._ranges[bisect.bisect_left(self._ranges, span)]
        for span in work.gm_to_open:
            bisect.insort(self._ranges, span)
        self._with_states = work.spec.checked

    def range_around(self, page: int) -> Range | None:
        """A large allocation, or a page of small ones. The checker, not a fault, finds wild pointers to states."""
        shift = page - without_state_offset(page)
        if shift and not self._with_states:
            return None
        index = bisect.bisect(self._ranges, page - shift, key=lambda span: span[0])
        if index > 0 and page - shift < self._ranges[index - 1][1]:
            start, end = self._ranges[index - 1]
            return start + shift, end + shift
        return (page, page + PAGE_BYTES) if shift else None
