"""Seeds aim at narrow races, let stores be late only where the hardware may, and mean the same in every variant."""

import re
from pathlib import Path

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

RACES = Path(__file__).parents[2] / "benchmarks/races.asc"
NAMES = re.findall(r"__global__ (?:__vector__ )?void (\w+)", RACES.read_text())
LAUNCHES = 32  # each draws choices of its own, as each seed does

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def twins():
    return [spmd_ascend.compile(RACES, defines={"MENDED": mended}) for mended in (0, 1)]


def strikes(ops, name, blocks):
    inputs, data, flags, wrong = (np.zeros(count, np.int32) for count in (blocks * 512, blocks * 128, 2048, 1))
    ops[name][(blocks,) if name.startswith("simd") else (blocks, 128)](inputs, data, flags, wrong)
    return bool(wrong[0])


@pytest.mark.parametrize("blocks", [4, 150])
def test_each_race_strikes_and_no_mended_twin_does(twins, blocks):
    racy, mended = twins
    with spmd_ascend.Runtime(backend="local", seed=1, timeout=60):
        assert [name for name in NAMES if not any(strikes(racy, name, blocks) for _ in range(LAUNCHES))] == []
        assert [name for name in NAMES if any(strikes(mended, name, blocks) for _ in range(LAUNCHES))] == []


def test_the_checker_agrees_on_which_twins_race(twins):
    racy, mended = twins
    for name in NAMES:
        with spmd_ascend.Runtime(backend="local", seed=1, check=True) as rt:
            assert not any(strikes(mended, name, 4) for _ in range(4))
            with pytest.raises(spmd_ascend.AclError):
                for _ in range(4):
                    strikes(racy, name, 4)
            assert any(finding.kind.endswith("-race") for finding in rt.findings), name


def test_two_threads_among_thousands_lose_an_update():
    keys, lost = np.arange(4096, dtype=np.int32), 0
    keys[3000] = keys[1500]
    with spmd_ascend.Runtime(backend="local", seed=1):
        ops = kernels("__global__ void k(int* keys, int* bins) { ++bins[keys[blockIdx.x * 1024 + threadIdx.x]]; }")
        for _ in range(LAUNCHES):
            bins = np.zeros_like(keys)
            ops.k[4, 1024](keys, bins)
            lost += len(keys) - bins.sum()
    assert 3 <= lost < LAUNCHES


LATE = """
struct alignas(16) Four { int words[4]; };

// The first block publishes, and the second looks at once.
template <typename Publish>
__simt_callee__ void hand_over(int* data, int* flag, int* seen, Publish publish) {
    if (blockIdx.x == 0) {
        publish();
        asc_atomic_exch(flag, 1);
    } else if (asc_atomic_add(flag, 0) == 1) {
        *seen = *(volatile int*)data == 7 ? 1 : -1;
    }
}
#define KERNEL(name, statements) \\
    __global__ void name(int* data, int* flag, int* seen) { hand_over(data, flag, seen, [=] { statements; }); }
KERNEL(plain, *data = 7)
KERNEL(byte, *(char*)data = 7)
KERNEL(object, *(Four*)data = (Four{7, 1, 2, 3}))
KERNEL(fenced_in_its_block, *data = 7; asc_threadfence_block())
KERNEL(fenced, *data = 7; asc_threadfence())
KERNEL(fenced_by_the_compiler, *data = 7; __sync_synchronize())
KERNEL(marked_volatile, *(volatile int*)data = 7)
KERNEL(past_the_cache, asc_stcg(data, 7))

// Each thread overwrites its own words in several widths, more often than a core can keep stores back.
__global__ void overwrites(unsigned* words, unsigned* tickets) {
    unsigned* own = words + 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int round = 0; round < 9; ++round) {
        own[0] += 0x01010101;
        ((uint8_t*)own)[1] += 1;
        *(uint64_t*)own += uint64_t(1) << 32;
        asc_atomic_add(own + 1, 2u);
        ((uint16_t*)own)[5] = own[0] + own[1];
        asc_atomic_add(tickets, 1u);
    }
}"""


@pytest.mark.parametrize(
    ("names", "can_be_late"),
    [
        (["plain", "byte", "object", "fenced_in_its_block"], True),
        (["fenced", "fenced_by_the_compiler", "marked_volatile", "past_the_cache"], False),
    ],
)
def test_which_stores_can_be_late(names, can_be_late):
    with spmd_ascend.Runtime(backend="local", seed=1, timeout=60):
        ops = kernels(LATE)
        for name in names:
            outcomes = set()
            for _ in range(100):
                data, flag, seen = (np.zeros(4, np.int32) for _ in range(3))
                ops[name][2, 1](data, flag, seen)
                assert data[0] == 7
                outcomes.add(int(seen[0]))
            assert outcomes == ({-1, 0, 1} if can_be_late else {0, 1}), name


SCALAR_STORES = """
__global__ __vector__ void hand_over(__gm__ int* cells, int between) {
    if (GetBlockIdx() == 0) {
        WriteGmByPassDCache(cells + 1, 7);
        if (between == 1) DataSyncBarrier<MemDsbT::DDR>();
        if (between == 2) PipeBarrier<PIPE_ALL>();
        WriteGmByPassDCache(cells, 1);
    } else {
        while (ReadGmByPassDCache(cells) == 0) {}
        WriteGmByPassDCache(cells + 2, ReadGmByPassDCache(cells + 1));
    }
}"""


@pytest.mark.parametrize(("between", "can_be_late"), [(0, True), (1, False), (2, False)])
def test_a_scalar_store_past_the_cache_can_be_overtaken_unless_a_barrier_follows(between, can_be_late):
    outcomes = set()
    with spmd_ascend.Runtime(backend="local", seed=1, timeout=60):
        ops = kernels(SCALAR_STORES)
        for _ in range(100):
            cells = np.zeros(3, np.int32)
            ops.hand_over[2](cells, between)
            assert cells[:2].tolist() == [1, 7]
            outcomes.add(int(cells[2]))
    assert outcomes == ({0, 7} if can_be_late else {7})


@pytest.mark.parametrize("threads", [1, 70])
def test_a_core_sees_its_own_late_stores_and_loses_none(threads):
    with spmd_ascend.Runtime(backend="local", seed=2, timeout=60):
        ops = kernels(LATE)
        for _ in range(LAUNCHES):
            words, tickets = np.zeros((6 * threads, 4), np.uint32), np.zeros(1, np.uint32)
            ops.overwrites[6, threads](words, tickets)
            assert (words == [0x09091209, 27, (0x1209 + 27) << 16, 0]).all() and tickets[0] == 9 * 6 * threads


ORDERS = """
// What each leaves depends on the whole order of its warps and blocks.
__simt_callee__ void mix(unsigned* cells) {
    __ubuf__ unsigned shared[4];
    if (threadIdx.x < 4) shared[threadIdx.x] = 1;
    asc_syncthreads();
    for (unsigned i = threadIdx.x; i < 200; i += blockDim.x) {
        shared[i % 4] = shared[i % 3] * 3 + asc_atomic_add(cells + 8, 1u);
        if (i % 5 == 0) cells[i % 8] = cells[(i + 1) % 8] * 5 + shared[0] + asc_activemask();
    }
}
__global__ void in_loops(unsigned* cells) { mix(cells); }
__global__ void on_fibers(unsigned* cells) {
    mix(cells);
    while (*(volatile unsigned*)(cells + 8) < 200) {}
}
__global__ __vector__ void in_pipes(__gm__ unsigned* cells) {
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 2> queue;
    pipe.InitBuffer(queue, 2, 32);
    for (int round = 0; round < 6; ++round) {
        auto tile = queue.AllocTensor<int>();
        DataCopy(tile, Gm((int*)cells), 8);
        queue.EnQue(tile);
        tile = queue.DeQue<int>();
        Adds(tile, tile, int(GetBlockIdx() + AtomicAdd(cells + 16, 1u)), 8);
        DataCopy(Gm((int*)cells), tile, 8);
        queue.FreeTensor(tile);
    }
}"""


def orders(**options):
    found = []
    with spmd_ascend.Runtime(seed=5, timeout=60, **options) as rt:
        ops, pointer, cells = kernels(ORDERS), rt.aclrtMalloc(128), np.empty(32, np.uint32)
        for name, parts in [("in_loops", (5, 70)), ("on_fibers", (5, 70)), ("in_pipes", (5,))] * 8:
            rt.aclrtMemset(pointer, 0)
            ops[name][parts](pointer)
            rt.aclrtSynchronizeStream()
            rt.aclrtMemcpy(cells, pointer)
            found.append((name, *cells.tolist()))
    return found


@pytest.mark.parametrize(
    "variant", [{"backend": "local", "check": True, "kinds": ["out-of-bounds"]}, {"nodes": 2}], ids=str
)
def test_a_seed_means_the_same_order_when_checked_and_on_a_cluster(variant):
    plain = orders(backend="local")
    assert len(set(plain)) > 20 and orders(**variant) == plain
