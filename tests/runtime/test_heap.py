"""A heap under random allocations and frees, and what many of them leave behind."""

import itertools
import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from programs import kernels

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


POKE = "__global__ void poke(int* x, int at) { x[at] = 1; }"


def poke_and_free(rt, poke, size, place=0):
    x = rt.aclrtMalloc(size)
    poke[1, 1](x, place // 4)
    rt.aclrtSynchronizeDevice()
    rt.aclrtFree(x)


def test_freed_memory_leaves_no_page_tables(checked_rt):
    """Each turn would leave 8 KiB in the host, and as much in its worker."""

    def kibibytes():
        ids = ["self", *checked_rt._host.scheduler._pool.process_ids]
        return sum(int(re.search(r"VmPTE:\s+(\d+)", Path(f"/proc/{one}/status").read_text())[1]) for one in ids)

    poke = kernels(POKE).poke
    poke_and_free(checked_rt, poke, PAGE_BYTES)
    before = kibibytes()
    for _ in range(200):
        poke_and_free(checked_rt, poke, PAGE_BYTES)
    assert kibibytes() - before < 400


def test_check_forgets_freed_memory_whose_addresses_are_used_again(checked_rt):
    poke, gm = kernels(POKE).poke, checked_rt._host.memory.gms[0]
    gm.keep_within(range(gm.window.start, gm.window.start + 8 * PAGE_BYTES))
    for _ in range(8):
        poke_and_free(checked_rt, poke, PAGE_BYTES // 2)
    poke_and_free(checked_rt, poke, 6 * PAGE_BYTES, place=5 * PAGE_BYTES)
    assert gm.has_wrapped and not checked_rt.findings
