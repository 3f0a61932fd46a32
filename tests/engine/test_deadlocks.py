"""Waits that are long, but are no deadlocks. The kernels that do deadlock are in cases/deadlock."""

import threading
import time

import numpy as np
import pytest
from programs import Batch, kernels

pytestmark = pytest.mark.full

# Block 0 works for many slices of time while the others poll for its result. Each way hides its progress elsewhere.
SLOW = {
    "in a local": "for (int i = 0; i < gm[1]; ++i) {}",
    "in GM": "while (gm[2] < gm[1]) ++gm[2];",
    "in UB": "__ubuf__ int count; for (count = 0; count < gm[1];) ++count;",
    "in an object": "Counter counter{0}; while (counter.below(gm[1])) {}",
    "in a capture": "int i = 0, done = 0; auto step = [&] { done = ++i >= gm[1]; }; while (!done) step();",
    "behind a store": "for (int i = 0; gm[2] == 0; ++i) if (i == gm[1]) gm[2] = 1;",
    "behind a break": "for (int i = 0;; ++i) { if (gm[2]) continue; if (i == gm[1]) break; }",
    "in the clock": "for (uint64_t start = clock(); clock() - start < 600'000'000;) {}",
}


def slow_kernel(work):
    return f"""
struct Counter {{ int at; __aicore__ bool below(int end) {{ return at++ < end; }} }};
__global__ void k(int* gm) {{
    if (blockIdx.x == 0) {{ {work} gm[0] = 1; }}
    while (gm[0] == 0) {{}}
    asc_atomic_add(gm + 32, 1);
}}"""


@pytest.fixture(scope="module")
def slow_kernels():
    return Batch({way: slow_kernel(work) for way, work in SLOW.items()})


@pytest.mark.parametrize("way", SLOW)
def test_slow_progress_is_not_accused(rt, slow_kernels, way):
    gm = np.zeros(64, np.int32)
    gm[1] = 400_000_000
    slow_kernels[way][2, 1](gm)
    assert gm[32] == 2


WAITING = """
__global__ void wait(volatile int* flag) { while (*flag == 0) {} flag[1] = 7; }
__global__ void release(int* flag) { for (uint64_t start = clock(); clock() - start < 600'000'000;) {} *flag = 1; }
"""


@pytest.mark.parametrize("who", ["the host", "another thread", "another stream"])
def test_a_poll_that_someone_outside_will_end(rt, who):
    ops, flag, seen = kernels(WAITING), rt.aclrtMalloc(8), np.zeros(2, np.int32)
    rt.aclrtMemset(flag, 0)
    ops.wait[1, 1](flag)
    if who == "the host":
        time.sleep(1)
        rt.aclrtMemset(flag, 1, 1)
    elif who == "another thread":
        threading.Timer(1, rt.aclrtMemset, (flag, 1, 1)).start()
    else:
        ops.release[1, 1, 0, rt.aclrtCreateStream()](flag)
    rt.aclrtSynchronizeStream()
    rt.aclrtMemcpy(seen, flag)
    assert seen.tolist() == [1, 7]
