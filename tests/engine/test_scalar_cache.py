"""Scalar accesses of GM go through a cache, which copies, atomics and other cores do not see."""

import numpy as np
import pytest
from programs import Batch, kernels

CLEAN = "DataCacheCleanAndInvalid<int, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(Gm(gm));"
CLEAN_ALL = "DataCacheCleanAndInvalid<int, CacheLine::ENTIRE_DATA_CACHE>(Gm(gm + 64));"
DMA_STORE = "Duplicate(ub, 5, 8); Order<HardEvent::V_MTE3>(); DataCopy(Gm(gm), ub, 8); PipeBarrier<PIPE_ALL>();"
DMA_LOAD = "DataCopy(ub, Gm(gm), 8); seen = ub.GetValue(0);"

# The body, then what it sees and what gm[0] and gm[1] hold at the end. GM starts as all ones.
CASES = {
    "a store reaches GM when the block ends": ("gm[0] = 2; seen = gm[0];", [2, 2, 1]),
    "a copy does not see a dirty line": (f"gm[0] = 2; {DMA_LOAD}", [1, 2, 1]),
    "nor does it after SetValue": (f"Gm(gm).SetValue(0, 2); {DMA_LOAD}", [1, 2, 1]),
    "nor after a struct is stored": (f"Two two{{2, 3}}; *(Two*)gm = two; {DMA_LOAD}", [1, 2, 3]),
    "it does after a clean": (f"gm[0] = 2; {CLEAN} {DMA_LOAD}", [2, 2, 1]),
    "or after cleaning everything": (f"gm[0] = 2; {CLEAN_ALL} {DMA_LOAD}", [2, 2, 1]),
    "or after dcci": (f"gm[0] = 2; dcci(gm, cache_line_t::SINGLE_CACHE_LINE); {DMA_LOAD}", [2, 2, 1]),
    "or after an eviction": (f"gm[0] = 2; for (int i = 16; i < 16384; ++i) seen += gm[i]; {DMA_LOAD}", [2, 2, 1]),
    "a load stays stale": (f"seen = gm[1]; {DMA_STORE} seen = Gm(gm).GetValue(0);", [1, 5, 5]),
    "until a clean": (f"seen = gm[1]; {DMA_STORE} {CLEAN} seen = gm[0];", [5, 5, 5]),
    "the next line is not stale": (f"seen = gm[16]; {DMA_STORE} seen = gm[0];", [5, 5, 5]),
    "a late write-back undoes a copy": (f"gm[15] = 2; {DMA_STORE}", [0, 1, 1]),
    "a read can bypass": (f"seen = gm[1]; {DMA_STORE} seen = ReadGmByPassDCache(gm);", [5, 5, 5]),
    "a write can bypass": (f"WriteGmByPassDCache(gm, 2); {DMA_LOAD}", [2, 2, 1]),
    "an atomic does not see a dirty line": ("gm[0] = 2; seen = AtomicAdd(gm, 10);", [1, 2, 1]),
    "a copy across lines": ("gm[15] = 4, gm[16] = 6; __builtin_memcpy(gm, gm + 15, 8); seen = gm[1];", [6, 4, 6]),
    "a fill": ("__builtin_memset(gm, 0, 4); Two two = *(Two*)gm; seen = two.a + two.b;", [1, 0, 1]),
}


def kernel_around(body):
    return f"""
struct Two {{ int a, b; }};
__global__ __vector__ void k(__gm__ int* gm, __gm__ int* out) {{
    LocalTensor<int> ub = Ub<int>(0);
    int seen = 0;
    {body}
    *out = seen;
}}"""


@pytest.fixture(scope="module")
def batch():
    return Batch({case: kernel_around(body) for case, (body, _) in CASES.items()})


@pytest.mark.parametrize("case", CASES)
def test_one_core(rt, batch, case):
    _, expected = CASES[case]
    gm, out = np.ones(16384, np.int32), np.zeros(1, np.int32)
    batch[case][1](gm, out)
    assert [out[0], gm[0], gm[1]] == expected


@pytest.mark.parametrize(("stride", "survivors"), [(1, 1), (16, 2)])
def test_cores_that_dirty_one_line_lose_an_update(rt, stride, survivors):
    ops = kernels(
        "__global__ __mix__(0, 1) void k(__gm__ int* gm, int stride) { gm[block_idx * stride] = 1; SyncAll(); }"
    )
    gm = np.zeros(32, np.int32)
    ops.k[2](gm, stride)
    assert gm.sum() == survivors
