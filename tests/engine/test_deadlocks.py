import threading
import time

import numpy as np
import pytest
from programs import failure, kernels

# The kernel, the parts of its launch, and what the report must say. `gm` starts as zeros.
STUCK = {
    "threads return before a barrier": (
        "__global__ void k(int* gm) { if (threadIdx.x >= 40) return;\n asc_syncthreads();  // HERE\n}",
        (200, 96),
        ["threads 0-39 of blocks", "needs all 96 threads", "never came: threads 40-95"],
    ),
    "warps at different barriers": (
        (
            "__global__ void k(int* gm) { if (threadIdx.x < 32)\n"
            " asc_syncthreads();  // HERE\n"
            " else asc_syncthreads();  // HERE\n"
            "}"
        ),
        (1, 64),
        ["threads 0-31", "threads 32-63"],
    ),
    "a lane waits for a lane of its warp": (
        "__global__ void k(volatile int* gm) { if (threadIdx.x == 0) while (!*gm) {}  // HERE\n *gm = 1;  // HERE\n}",
        (1, 2),
        ["thread 0 of block 0 in a loop", "one program counter"],
    ),
    "a lane waits for the other side of its branch": (
        "__global__ void k(int* gm) { if (threadIdx.x == 0) while (!*gm) {}  // HERE\n else *gm = 1;  // HERE\n}",
        (1, 2),
        ["one program counter"],
    ),
    "a plain poll that counts its turns": (
        "__global__ void k(int* gm) { long turns = 0;\n while (gm[0] == 0) ++turns;  // HERE\n gm[1] = turns; }",
        (3, 64),
        ["threads 0-63 of blocks 0-2"],
    ),
    "a poll that only a return leaves": (
        (
            "__aicore__ void wait(volatile int* flag) { while (true) {\n if (*flag == 1) return;  // HERE\n} }\n"
            "__global__ __vector__ void k(int* gm) { __ubuf__ int flag[8]; flag[0] = 0; wait(flag); }"
        ),
        (1,),
        ["polls memory"],
    ),
    "a poll with an inner loop": (
        (
            "__global__ void k(int* gm) { for (int sum = 0; sum == 0;)\n"
            " for (int i = gm[1]; i < gm[2] + 3000; ++i)  // HERE\n"
            " sum += *gm; }"
        ),
        (1, 1),
        ["polls memory"],
    ),
    "a poll with barriers": (
        (
            "__global__ void k(int* gm) { __ubuf__ int seen; do {\n"
            " if (threadIdx.x == 0) seen = *gm;\n"
            " asc_syncthreads();\n"
            " } while (!seen);  // HERE\n"
            "}"
        ),
        (2, 64),
        ["polls memory"],
    ),
    "a scalar poll of a stale line": (
        (
            "__global__ __vector__ void k(volatile int* gm) { int seen = *gm; AtomicAdd((int*)gm, 1);\n"
            " while (*gm == seen) {}  // HERE\n"
            "}"
        ),
        (1,),
        ["DataCacheCleanAndInvalid"],
    ),
    "a poll by copying": (
        "__global__ __vector__ void k(int* gm) { LocalTensor<int> x = Ub<int>(0); do { DataCopy(x, Gm(gm), 8);\n"
        "Order<HardEvent::MTE2_S>(); } while (x.GetValue(0) == 0);  // HERE\n}",
        (2,),
        ["blocks 0-1 in a loop"],
    ),
    "the wrong event id": (
        (
            "__global__ __vector__ void k(int* gm) { SetFlag<HardEvent::V_S>(1);\n"
            " WaitFlag<HardEvent::V_S>(2);  // HERE\n"
            "}"
        ),
        (1,),
        ["WaitFlag<V_S>(2)", "never waited for: block 0, SetFlag<V_S>(1)"],
    ),
    "more waits than sets": (
        "__global__ __vector__ void k(int* gm) { SetFlag<HardEvent::V_MTE2>(0);\n"
        "for (int i = 0; i < 2; ++i) WaitFlag<HardEvent::V_MTE2>(0);  // HERE\n}",
        (1,),
        ["pipe MTE2"],
    ),
    "endless issue to a waiting pipe": (
        (
            "__global__ __vector__ void k(int* gm) {\n"
            " WaitFlag<HardEvent::MTE2_V>(0);  // HERE\n"
            " for (;;) Duplicate(Ub<int>(0), 1, 8); }"
        ),
        (1,),
        ["pipe V"],
    ),
    "more blocks than cores": (
        "__global__ __mix__(0, 1) void k(int* gm) {\n SyncAll();  // HERE\n}",
        (65,),
        ["blocks 0-63 in SyncAll", "never came: block 64, with no core", "64 cores"],
    ),
    "a block skips SyncAll": (
        "__global__ __mix__(0, 1) void k(int* gm) { if (GetBlockIdx() != 2)\n SyncAll();  // HERE\n}",
        (8,),
        ["blocks 0-1, 3-7", "never came: block 2, already ended"],
    ),
    "no IBSet": (
        "__global__ __vector__ void k(int* gm) {\n IBWait(Gm(gm), Ub<int>(0), 1, 0);  // HERE\n}",
        (2,),
        ["IBSet with block index 1 and event 0"],
    ),
    "another cross-core flag": (
        (
            "__global__ __mix__(0, 1) void k(int* gm) { CrossCoreSetFlag<0, PIPE_V>(1);\n"
            " CrossCoreWaitFlag(2);  // HERE\n"
            "}"
        ),
        (4,),
        ["CrossCoreWaitFlag(2)"],
    ),
}


@pytest.mark.parametrize("case", STUCK)
def test_reported(rt, case):
    text, parts, words = STUCK[case]
    code, finding = failure(text, lambda ops: ops.k[parts](np.zeros(64, np.int32)))
    assert (code, finding.kind) == (507034, "deadlock")
    assert all(word in str(finding) for word in words), str(finding)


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


@pytest.mark.parametrize("way", SLOW)
def test_slow_progress_is_not_accused(rt, way):
    ops = kernels(f"""
struct Counter {{ int at; __aicore__ bool below(int end) {{ return at++ < end; }} }};
__global__ void k(int* gm) {{
    if (blockIdx.x == 0) {{ {SLOW[way]} gm[0] = 1; }}
    while (gm[0] == 0) {{}}
    asc_atomic_add(gm + 32, 1);
}}""")
    gm = np.zeros(64, np.int32)
    gm[1] = 400_000_000
    ops.k[2, 1](gm)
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
