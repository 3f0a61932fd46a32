"""Blocks that wait for each other, on any number of workers."""

import numpy as np
import pytest
from programs import Batch, kernels

import spmd_ascend

BARRIERS = {
    "hardware": "SyncAll()",
    "software": "SyncAll(Gm(space), Ub<int>(1024))",
    "flags": "CrossCoreSetFlag<0, PIPE_MTE3>(2); CrossCoreWaitFlag(2)",
}


def ring_kernel(barrier):
    return f"""
__global__ __mix__(0, 1) void k(__gm__ int* ring, __gm__ int* space) {{
    for (int round = 0; round < 20; ++round) {{
        DataCopy(Ub<int>(0), Gm(ring + (GetBlockIdx() + 1) % GetBlockNum() * 8), 8);
        Order<HardEvent::MTE2_MTE3>();
        {barrier};
        DataCopy(Gm(ring + GetBlockIdx() * 8), Ub<int>(0), 8);
        {barrier};
    }}
}}"""


@pytest.fixture(scope="module")
def ring_kernels():
    return Batch({name: ring_kernel(barrier) for name, barrier in BARRIERS.items()})


@pytest.mark.parametrize("barrier", BARRIERS)
def test_blocks_pass_data_around_a_ring(any_workers, ring_kernels, barrier):
    ring = np.arange(64 * 8, dtype=np.int32)
    ring_kernels[barrier][64](ring, np.zeros(64 * 8, np.int32))
    np.testing.assert_array_equal(ring, np.roll(np.arange(64 * 8), -20 * 8))


@pytest.mark.full
@pytest.mark.parametrize("kernel", ["meet", "notify"])
def test_check_names_a_workspace_that_nothing_has_cleared(kernel):
    with spmd_ascend.Runtime(backend="local", check=True, workers=1) as rt:
        ops = kernels("""
__global__ __vector__ void meet(__gm__ int* space) { SyncAll(Gm(space), Ub<int>(0)); }
__global__ __vector__ void notify(__gm__ int* space) { IBSet(Gm(space), Ub<int>(0), GetBlockIdx(), 0); }""")
        with pytest.raises(spmd_ascend.AclError, match=rf"(?s)error\[uninitialized\].* of {kernel} .*space\[0\]"):
            ops[kernel][2, 0, rt.aclrtCreateStream()](rt.aclrtMalloc(64))
            rt.aclrtSynchronizeDevice()


def test_ib_signals_pass_a_count_backwards(any_workers):
    ops = kernels("""
__global__ __vector__ void k(__gm__ int* count, __gm__ int* seen, __gm__ int* space) {
    const int block = GetBlockIdx();
    if (block + 1 < GetBlockNum()) IBWait(Gm(space), Ub<int>(0), block + 1, 1);
    WriteGmByPassDCache(seen + block, AtomicAdd(count, 1));
    if (block > 0) IBSet(Gm(space), Ub<int>(0), block, 1);
}""")
    seen, space = np.zeros(20, np.int32), np.zeros(2 * 20 * 8, np.int32)
    ops.k[20](np.zeros(1, np.int32), seen, space)
    assert seen.tolist() == list(range(19, -1, -1)) and not space.any()


def test_the_first_wave_is_the_first_blocks_and_no_wave_is_larger(any_workers):
    ops = kernels("""
__global__ void k(int* arrived, int* running, int* most) {
    asc_atomic_max(most, asc_atomic_add(running, 1) + 1);
    if (blockIdx.x < 64) asc_atomic_add(arrived, 1);
    while (*arrived < 64) {}
    asc_atomic_sub(running, 1);
}""")
    arrived, running, most = (np.zeros(1, np.int32) for _ in range(3))
    ops.k[1000, 1](arrived, running, most)
    assert (running[0], most[0]) == (0, 64)


def test_each_block_polls_for_the_one_before(any_workers):
    ops = kernels("""
__aicore__ int peek(const int* at) { return *at; }
__global__ void k(int* sums) {
    if (threadIdx.x != 0) return;
    int before = 0;
    if (blockIdx.x > 0) do before = peek(sums + blockIdx.x - 1); while (before == 0);
    asc_threadfence();
    sums[blockIdx.x] = before + 1;
}""")
    sums = np.zeros(500, np.int32)
    ops.k[500, 33](sums)
    np.testing.assert_array_equal(sums, np.arange(1, 501))


POLLS = [
    "auto look = [&] { seen = *flag; }; while (!seen) look();",
    "Watcher watcher(&seen, flag); while (!seen) watcher.look();",
    "again: seen = *flag; if (!seen) goto again;",
    "for (int tries = 0; tries < 2'000'000'000 && !seen; ++tries) __builtin_memcpy(&seen, flag, 4);",
]


def polling_kernel(wait):
    return f"""
struct Watcher {{
    int *to, *from;
    __aicore__ Watcher(int* to, int* from) : to(to), from(from) {{}}
    __aicore__ void look() {{ *to = *from; }}
}};
__global__ void k(int* flag) {{
    int seen = 0;
    if (threadIdx.x == 0) {{ {wait} flag[1] = seen; }}
    if (threadIdx.x == 32) *flag = 5;
}}"""


@pytest.fixture(scope="module")
def polling_kernels():
    return Batch({wait: polling_kernel(wait) for wait in POLLS})


@pytest.mark.parametrize("wait", POLLS)
def test_a_poll_gives_way_however_it_is_written(rt, polling_kernels, wait):
    flag = np.zeros(2, np.int32)
    polling_kernels[wait][1, 64](flag)
    assert flag[1] == 5


def test_a_lock_that_lanes_release_before_they_join(any_workers):
    ops = kernels("""
__global__ void k(uint32_t* lock, volatile uint32_t* total) {
    for (bool done = false; !done;) {
        if (asc_atomic_cas(lock, 0, 1) != 0) continue;
        *total = *total + 1;
        asc_threadfence();
        asc_atomic_exch(lock, 0);
        done = true;
    }
}""")
    total = np.zeros(1, np.uint32)
    ops.k[9, 70](np.zeros(1, np.uint32), total)
    assert total[0] == 630


def test_scalar_units_poll_through_their_caches(any_workers):
    ops = kernels("""
__global__ __vector__ void k(__gm__ int* flags) {
    GlobalTensor<int> mine = Gm(flags + GetBlockIdx() * 16), next = mine[16];
    while (next.GetValue(0) == 0) DataCacheCleanAndInvalid<int, CacheLine::SINGLE_CACHE_LINE>(next);
    mine.SetValue(0, next.GetValue(0) + 1);
}""")
    flags = np.zeros((11, 16), np.int32)
    flags[10, 0] = 1
    ops.k[10](flags)
    assert flags[:, 0].tolist() == list(range(11, 0, -1))
