"""A heap under random allocations and frees."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from host_runtime.gm.memory import Heap
from workers.abi import PAGE_BYTES

SIZES = st.sampled_from([32, 4128, PAGE_BYTES // 2 + 32, PAGE_BYTES, 3 * PAGE_BYTES + 32])


def pages_of(allocation):
    return range(allocation.start // PAGE_BYTES, (allocation.end - 1) // PAGE_BYTES + 1)


@settings(max_examples=200)
@given(st.lists(SIZES | st.integers(-20, -1), min_size=30, max_size=80))
def test_live_allocations_are_apart_reachable_and_never_released(steps):
    """A negative step frees one. The span is small, so that addresses wrap around and run out."""
    live = []

    def release(start, size):
        assert not any(start < allocation.end and allocation.start < start + size for allocation in live)

    heap = Heap(1 << 40, 24 * PAGE_BYTES, release)
    for step in steps:
        if step < 0 and live:
            assert heap.free(live.pop(step % len(live)).start, tuple)
        elif step > 0 and (allocation := heap.allocate(step, step, tuple)):
            assert allocation.start % 64 == 0 and allocation.end in heap
            live.append(allocation)
        elif step > 0:
            assert live
        in_order = sorted(live, key=lambda allocation: allocation.start)
        assert all(first.end <= second.start for first, second in itertools.pairwise(in_order))
        opened = {page for start, end in heap.open_ranges() for page in range(start // PAGE_BYTES, end // PAGE_BYTES)}
        assert opened == {page for allocation in live for page in pages_of(allocation)}
        assert heap.used == sum(allocation.size for allocation in live)
