import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from host_runtime.gm.memory import Heap
from workers.abi import PAGE_BYTES

SIZES = st.sampled_from([32, 4128, PAGE_BYTES // 2 + 32, PAGE_BYTES, 3 * PAGE_BYTES + 32])


@settings(max_examples=200)
@given(st.lists(SIZES | st.integers(-20, -1), min_size=30, max_size=80))
def test_live_allocations_are_apart_reachable_and_never_released(steps):
    """A negative step frees one. The span is small, so that addresses wrap around and run out."""
    live = []

    def release(start, size):
        assert not any(start < each.end and each.start < start + size for each in live)

    heap = Heap(1 << 40, 24 * PAGE_BYTES, release)
    for step in steps:
        if step < 0 and live:
            assert heap.free(live.pop(step % len(live)).start, tuple)
        elif step > 0 and (allocation := heap.allocate(step, step, tuple)):
            assert allocation.start % 64 == 0 and allocation.end in heap
            live.append(allocation)
        elif step > 0:
            assert live
        in_order = sorted(live, key=lambda each: each.start)
        assert all(first.end <= second.start for first, second in itertools.pairwise(in_order))
        opened = {page for start, end in heap.open_ranges() for page in range(start // PAGE_BYTES, end // PAGE_BYTES)}
        assert opened == {page for each in live for page in range(each.start // PAGE_BYTES, -(-each.end // PAGE_BYTES))}
        assert heap.used == sum(each.size for each in live)
