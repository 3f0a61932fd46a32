"""Each kind of finding inside a kernel, with its mended twin, and the sound patterns that must stay quiet."""

import numpy as np
import pytest
from programs import cited, kernels, marked

import spmd_ascend

SIMT = "__global__ void k(int* gm, int* fresh) { const int t = threadIdx.x, b = blockIdx.x;\n"
SIMD = "__global__ __mix__(0, 1) void k(__gm__ int* gm, __gm__ int* fresh) { const int b = GetBlockIdx();\n"
UB = SIMD + "LocalMemAllocator<> ub; auto x = ub.Alloc<int>(64), y = ub.Alloc<int>(64);\n"
FILLED = UB + "Duplicate(x, 1, 64); Duplicate(y, 1, 64); PipeBarrier<PIPE_ALL>();\n"
QUEUE = SIMD + "TPipe pipe; TQue<TPosition::VECOUT, 1> q; pipe.InitBuffer(q, 1, 256); auto x = q.AllocTensor<int>();\n"
SEND = "q.EnQue(x); x = q.DeQue<int>(); DataCopy(Gm(gm), x, 64);"
CLEAN = "dcci(gm, cache_line_t::ENTIRE_DATA_CACHE);"
COPY_VF = """__simd_vf__ void copy(__ubuf__ int* to, __ubuf__ int* from, uint32_t count) {
Reg::RegTensor<int> r; Reg::MaskReg mask = Reg::UpdateMask<int>(count); Reg::LoadAlign(r, from);
Reg::Adds(r, r, 1, Reg::CreateMask<int>()); Reg::StoreAlign(to, r, mask);MARK
}
#define RAW(x) (int*)x.GetPhyAddr()
"""
VF, MARKED_VF = COPY_VF.replace("MARK", ""), COPY_VF.replace("MARK", "  // HERE")

# The kind; the launch; a kernel that FIXED mends; and what the report must say.
BUGS = {
    "blocks of different waves": (
        "gm-race",
        (300, 1),
        SIMT + "gm[FIXED ? b : b % 299] = b;  // HERE\n}",
        ["blocks 0 and 299 of", "both write gm[0]"],
    ),
    "threads of one block in GM": (
        "gm-race",
        (1, 64),
        SIMT + "gm[t] = t;  // HERE\nif (FIXED) asc_syncthreads();\ngm[64 + t] = gm[63 - t];  // HERE\n}",
        ["in block 0 of", "write and read gm[", "asc_syncthreads() between"],
    ),
    "threads use a freed tensor": (
        "use-after-free",
        (1, 256),
        "__simt_vf__ void fill(uint64_t to) { ((__ubuf__ int*)to)[threadIdx.x] = 1; }  // HERE\n"
        + QUEUE
        + "if (!FIXED) q.FreeTensor(x);\nasc_vf_call<fill>(dim3(64), x.GetPhyAddr());  // HERE\n"
        "if (FIXED) q.FreeTensor(x); }",
        ["a tensor from q after FreeTensor"],
    ),
    "a struct that is returned into GM": (
        "gm-race",
        (2, 1),
        "struct Five { int v[5]; }; __aicore__ Five five() { return {}; }"
        + SIMT
        + "new (gm + b * (4 + FIXED)) Five(five());  // HERE\n}",
        ["both write gm[4]"],
    ),
    "the compiler's own atomic": (
        "gm-race",
        (2, 1),
        SIMT + "if (b == 0 && !FIXED) *gm = 0;  // HERE\n__atomic_fetch_add(gm, 1, __ATOMIC_RELAXED);  // HERE\n}",
        ["atomically updates gm[0]"],
    ),
    "an undefined value in the twentieth argument": (
        "uninitialized",
        (1, 1),
        f"__aicore__ int last({'int, ' * 19}int x) {{ return x; }}"
        + SIMT
        + f"if (last({'0, ' * 19}FIXED ? *gm : *fresh)) gm[1] = 1;  // HERE\n}}",
        ["branches on"],
    ),
    "a lost update": (
        "gm-race",
        (4, 8),
        SIMT + "if (FIXED) asc_atomic_add(gm, 1); else gm[0] += 1;  // HERE\n}",
        ["it needs an atomic"],
    ),
    "a plain store against atomics": (
        "gm-race",
        (2, 1),
        SIMT + "if (b == 0 && !FIXED) *gm = 0;  // HERE\nasc_atomic_add(gm, 1);  // HERE\n}",
        ["atomically updates gm[0]"],
    ),
    "one byte of a word": (
        "gm-race",
        (2, 1),
        SIMT + "if (b == 0) gm[1] = 1;  // HERE\nelse ((char*)gm)[7 + FIXED] = 1;  // HERE\n}",
        ["byte 7 of gm"],
    ),
    "a struct that is copied": (
        "gm-race",
        (2, 1),
        "struct Five { int v[5]; };" + SIMT + "Five five{}; *(Five*)(gm + b * (4 + FIXED)) = five;  // HERE\n}",
        ["both write gm[4]", "start 4 elements apart, but each writes 5"],
    ),
    "a helper, with its callers": (
        "gm-race",
        (2, 1),
        "__simt_callee__ __attribute__((noinline)) void put(int* at) { *at = 1; }  // HERE\n"
        + SIMT
        + "put(gm + 8 + b);\nput(gm + FIXED * b);  // HERE\n}",
        [],
    ),
    "a fence that reaches only the block": (
        "gm-race",
        (2, 1),
        SIMT + "gm[b] = 1;  // HERE\nif (FIXED) asc_threadfence(); else asc_threadfence_block();\n"
        "if (asc_atomic_add(gm + 8, 1) == 1) gm[9] = gm[1 - b];  // HERE\n}",
        [],
    ),
    "a store after the fence": (
        "gm-race",
        (2, 1),
        SIMT + "if (!FIXED) asc_threadfence();\ngm[b] = 1;  // HERE\nif (FIXED) asc_threadfence();\n"
        "if (asc_atomic_add(gm + 8, 1) == 1) gm[9] = gm[1 - b];  // HERE\n}",
        [],
    ),
    "a ticket that does not wait for the block's other warps": (
        "gm-race",
        (2, 64),
        SIMT + "gm[64 * b + t] = 1;  // HERE\nasc_threadfence(); if (FIXED) asc_syncthreads();\n"
        "if (t == 0 && asc_atomic_add(gm + 200, 1) == 1) gm[201] = gm[64 * (1 - b) + 40];  // HERE\n}",
        [],
    ),
    "a volatile flag with no fence": (
        "gm-race",
        (2, 1),
        SIMT + "volatile int* flag = gm + 8;\nif (b == 1) { gm[0] = 5;  // HERE\n"
        "if (FIXED) asc_threadfence(); *flag = 1; return; }\nwhile (*flag == 0) {}\ngm[1] = gm[0];  // HERE\n}",
        [],
    ),
    "a second SyncAll": (
        "gm-race",
        (3,),
        FILLED + "DataCopy(Gm(gm + 64 * b), x, 64); SyncAll();\nDataCopy(y, Gm(gm + (b + 1) % 3 * 64), 64);  // HERE\n"
        "if (FIXED) SyncAll();\nDataCopy(Gm(gm + 64 * b), x, 64);  // HERE\n}",
        ["pipe MTE2", "pipe MTE3"],
    ),
    "a cross-core flag on the wrong pipe": (
        "gm-race",
        (2,),
        FILLED + "DataCopy(Gm(gm + 64 * b), x, 64);  // HERE\nCrossCoreSetFlag<0, FIXED ? PIPE_MTE3 : PIPE_V>(1);\n"
        "CrossCoreWaitFlag(1);\nDataCopy(y, Gm(gm + 64 - 64 * b), 64);  // HERE\n}",
        [],
    ),
    "a copy that is not atomic": (
        "gm-race",
        (3,),
        FILLED + "if (FIXED) SetAtomicAdd<int>();\nDataCopy(Gm(gm), x, 64);  // HERE\nDisableDmaAtomic(); }",
        [],
    ),
    "the barrier at the end of a loop": (
        "ub-race",
        (1, 64),
        SIMT + "__ubuf__ int tile[64];\nfor (int i = 0; i < 2; ++i) {\ntile[t] = i;  // HERE\nasc_syncthreads();\n"
        "gm[t] += tile[63 - t];  // HERE\nif (FIXED) asc_syncthreads(); } }",
        ["tile["],
    ),
    "the last warp of a reduction": (
        "ub-race",
        (1, 32),
        SIMT + "__ubuf__ int sums[64]; sums[t] = sums[t + 32] = t; asc_syncthreads(); volatile int* v = sums;\n"
        "for (int s = 16; s > 0; s /= 2) { if (t < s) v[t] += v[t + s];  // HERE\nif (FIXED) asc_syncthreads(); } }",
        [],
    ),
    "counters that are cleared with no barrier": (
        "ub-race",
        (1, 64),
        SIMT + "__ubuf__ int bins[4];\nif (t < 4) bins[t] = 0;  // HERE\nif (FIXED) asc_syncthreads();\n"
        "asc_atomic_add(bins + t % 4, 1);  // HERE\nasc_syncthreads(); if (t < 4) gm[t] = bins[t]; }",
        [],
    ),
    "a flag for the wrong pipes": (
        "pipe-race",
        (1,),
        UB + "DataCopy(x, Gm(gm), 64);  // HERE\nOrder<FIXED ? HardEvent::MTE2_V : HardEvent::V_MTE2>();\n"
        "Adds(y, x, 1, 64);  // HERE\n}",
        ["pipes MTE2 and V", "write and read x[0:64]"],
    ),
    "a raw scalar read of a vector result": (
        "pipe-race",
        (1,),
        UB + "Duplicate(x, 1, 64);  // HERE\n*gm = FIXED ? x.GetValue(3) : ((int*)x.GetPhyAddr())[3];  // HERE\n}",
        ["pipes V and S", "x[3]"],
    ),
    "a raw scalar store before a copy": (
        "pipe-race",
        (1,),
        FILLED + "if (FIXED) x(0) = 2; else *(int*)x.GetPhyAddr() = 2;  // HERE\nDataCopy(Gm(gm), x, 8);  // HERE\n}",
        [],
    ),
    "two copies on one pipe": (
        "pipe-race",
        (1,),
        FILLED + "DataCopy(Gm(gm), x, 16);  // HERE\nif (FIXED) PipeBarrier<PIPE_MTE3>();\n"
        "DataCopy(Gm(gm + 8), y, 16);  // HERE\n}",
        ["two copies on pipe MTE3", "gm[8:16]"],
    ),
    "a workspace in GM": (
        "pipe-race",
        (1,),
        FILLED + "DataCopy(Gm(gm), x, 64);  // HERE\nif (FIXED) Order<HardEvent::MTE3_MTE2>();\n"
        "DataCopy(y, Gm(gm), 64);  // HERE\n}",
        [],
    ),
    "a SIMT VF and a copy": (
        "pipe-race",
        (1, 512),
        "__simt_vf__ void vf(__ubuf__ int* x) { x[threadIdx.x] = 1; }  // HERE\n"
        + UB
        + "asc_vf_call<vf>(dim3(64), (int*)x.GetPhyAddr()); if (FIXED) Order<HardEvent::V_MTE3>();\n"
        "DataCopy(Gm(gm), x, 64);  // HERE\n}",
        [],
    ),
    "a register store and a copy": (
        "pipe-race",
        (1,),
        MARKED_VF + FILLED + "DataCopy(Gm(gm), x[8], 8);  // HERE\ncopy(RAW(x), RAW(y), FIXED ? 8 : 9); }",
        ["x[8]"],
    ),
    "the mutex of another buffer": (
        "pipe-race",
        (1,),
        UB + "Mutex::Lock<PIPE_V>(0);\nDuplicate(x, 1, 8);  // HERE\nMutex::Unlock<PIPE_V>(0);\n"
        "Mutex::Lock<PIPE_MTE3>(!FIXED);\nDataCopy(Gm(gm), x, 8);  // HERE\nMutex::Unlock<PIPE_MTE3>(!FIXED); }",
        [],
    ),
    "two cores in one line": (
        "cache-line",
        (2,),
        SIMD + "gm[b * (FIXED ? 16 : 15)] = 1;  // HERE\n}",
        ["whole cache line"],
    ),
    "two cores in one line, between barriers": (
        "cache-line",
        (2,),
        SIMD + f"for (int i = 0; i < 2; ++i) {{ if (i == b) gm[b] = 1;  // HERE\nif (FIXED) {CLEAN} SyncAll(); }} }}",
        [],
    ),
    "a store that is not flushed before SyncAll": (
        "cache-line",
        (2,),
        SIMD + f"if (b == 0) gm[0] = 1;  // HERE\nif (FIXED) {CLEAN} SyncAll();\n"
        "if (b == 1) gm[32] = gm[0];  // HERE\nSyncAll(); }",
        ["may still be in its scalar cache when block 1"],
    ),
    "a store that is not flushed before a copy": (
        "cache-line",
        (1,),
        UB + f"Gm(gm).SetValue(0, 1);  // HERE\nif (FIXED) {CLEAN} Order<HardEvent::S_MTE2>();\n"
        "DataCopy(x, Gm(gm), 8);  // HERE\n}",
        ["its pipe MTE2"],
    ),
    "a stale load after a copy": (
        "cache-line",
        (1,),
        FILLED + "int old = gm[0];\nDataCopy(Gm(gm), x, 8);  // HERE\n"
        f"PipeBarrier<PIPE_ALL>(); if (FIXED) {CLEAN}\ngm[32] = gm[1] + old;  // HERE\n}}",
        ["may read gm[1] from its scalar cache"],
    ),
    "one element past an allocation": (
        "out-of-bounds",
        (5, 256),
        SIMT + "int i = b * 256 + t;\nif (i + FIXED <= 1001) gm[i] = 1;  // HERE\n}",
        ["block 3 of", "writes gm[1001], past the end of its 1001 elements"],
    ),
    "before an allocation": (
        "out-of-bounds",
        (1, 8),
        SIMT + "gm[8 + t] = gm[t - !FIXED];  // HERE\n}",
        ["reads gm[-1], before its start"],
    ),
    "a copy past an allocation's padding": (
        "out-of-bounds",
        (1,),
        UB + "DataCopy(x, Gm(gm + 1000), FIXED ? 8 : 16);  // HERE\nOrder<HardEvent::MTE2_V>(); Adds(y, x, 1, 16); }",
        ["gm[1000:1016]"],
    ),
    "into the next static array": (
        "out-of-bounds",
        (1, 9),
        SIMT + "__ubuf__ int first[8 + FIXED], second[16]; second[t] = 0;\nfirst[t] = 1;  // HERE\n}",
        ["thread 8 of block 0", "first[8], past the end of its 8 elements"],
    ),
    "a pointer that is moved into the next array": (
        "out-of-bounds",
        (1, 3),
        SIMT + "__ubuf__ int rows[2 + FIXED][8], second[16]; second[t] = 0; int* row = rows[0]; row += 8 * t;\n"
        "row[1] = 1;  // HERE\n}",
        ["rows[17], past the end of its 16 elements"],
    ),
    "a buffer past dynUBufSize, beside SIMT": (
        "out-of-bounds",
        (1, 64),
        "__simt_vf__ void vf() {}" + SIMD + "asc_vf_call<vf>(dim3(1)); LocalMemAllocator<> ub;\n"
        "ub.Alloc<int>(17 - FIXED);  // HERE\n}",
        ["dynUBufSize is 64"],
    ),
    "before a static array": (
        "out-of-bounds",
        (1, 1),
        SIMT + "__ubuf__ int first[8], second[8]; first[7] = 0;\nsecond[t - !FIXED] = 1;  // HERE\n}",
        ["second[-1], before its start"],
    ),
    "past dynUBufSize": (
        "out-of-bounds",
        (1, 17, 64),
        SIMT + "extern __ubuf__ int dynamic[];\nif (t + FIXED < 17) dynamic[t] = 1;  // HERE\n}",
        ["element 16 of dynamic UB", "dynUBufSize"],
    ),
    "a tensor's element": (
        "out-of-bounds",
        (1,),
        FILLED + "*gm = x[32].GetValue(32 - FIXED);  // HERE\n}",
        ["reads x[64]"],
    ),
    "a tensor that starts in the next buffer": (
        "out-of-bounds",
        (1,),
        FILLED + "Duplicate(x[FIXED ? 56 : 64], 2, 8);  // HERE\n}",
        ["writes x[64:72]"],
    ),
    "a register store": (
        "out-of-bounds",
        (1,),
        MARKED_VF + FILLED + "copy(RAW(x[32]), RAW(y), FIXED ? 32 : 33); }",
        ["x[32:65]"],
    ),
    "a local array": (
        "out-of-bounds",
        (1, 5),
        SIMT + "int own[4 + FIXED];\nown[t] = 1;  // HERE\ngm[t] = own[t]; }",
        ["offset 16 of a local array of 16 bytes"],
    ),
    "a tensor that was freed": (
        "use-after-free",
        (1,),
        QUEUE + "Duplicate(x, 1, 64); q.EnQue(x); x = q.DeQue<int>();\nif (!FIXED) q.FreeTensor(x);  // HERE\n"
        "DataCopy(Gm(gm), x, 64);  // HERE\nif (FIXED) q.FreeTensor(x); }",
        ["a tensor from q after FreeTensor"],
    ),
    "a VF on a tensor that was freed": (
        "use-after-free",
        (1,),
        VF + QUEUE + "Duplicate(x, 1, 64); if (!FIXED) q.FreeTensor(x);\n"
        "copy(RAW(x), RAW(x), 8);  // HERE\nif (FIXED) q.FreeTensor(x); }",
        [],
    ),
    "a reused queue slot": (
        "uninitialized",
        (1,),
        QUEUE + f"Duplicate(x, 1, 64); {SEND} q.FreeTensor(x); x = q.AllocTensor<int>();\n"
        f"if (FIXED) Duplicate(x, 0, 64);\nAdds(x, x, 1, 64);  // HERE\n{SEND}  // HERE\nq.FreeTensor(x); }}",
        ["since AllocTensor handed its buffer out again"],
    ),
    "an accumulator with no value": (
        "uninitialized",
        (1, 1),
        "__simt_callee__ float twice(float v) { return 2 * v; }\n" + SIMT + "float sum;  // HERE\n"
        "if (FIXED) sum = 0; for (int i = 0; i < 9; ++i) sum += gm[i];\ngm[0] = twice(sum);  // HERE\n}",
        ["stores to gm[0]", "it comes from sum"],
    ),
    "one element of a local array": (
        "uninitialized",
        (1, 4),
        SIMT + "int own[4];  // HERE\nfor (int i = 0; i < 3 + FIXED; ++i) own[i] = i;\ngm[t] = own[t];  // HERE\n}",
        ["thread 3 of block 0"],
    ),
    "a branch on UB": (
        "uninitialized",
        (1, 2),
        SIMT + "__ubuf__ int cells[2]; if (t == 0 || FIXED) cells[t] = 0;\nint value = cells[t];  // HERE\n"
        "if (value == 12345) gm[t] = 1;  // HERE\n}",
        ["branches on", "a read of cells[1]"],
    ),
    "an index from GM": (
        "uninitialized",
        (1, 1),
        SIMT + "if (FIXED) fresh[3] = 0;\ngm[1 + (fresh[3] & 1)] = 1;  // HERE\n}",
        ["computes an address from", "a read of fresh[3]"],
    ),
    "a counter in GM that nobody cleared": (
        "uninitialized",
        (4, 32),
        SIMT + "asc_atomic_add(FIXED ? gm : fresh, 1);  // HERE\n}",
        [],
    ),
    "an atomic copy into GM that nobody cleared": (
        "uninitialized",
        (1,),
        FILLED + "SetAtomicAdd<int>();\nDataCopy(Gm(FIXED ? gm : fresh), x, 8);  // HERE\nDisableDmaAtomic(); }",
        [],
    ),
    "bins that nobody cleared": (
        "uninitialized",
        (1, 1),
        SIMT + "__ubuf__ int bin; if (FIXED) bin = 0;\nasc_atomic_add(&bin, 1);  // HERE\n*gm = bin;  // HERE\n}",
        [],
    ),
    "through registers": (
        "uninitialized",
        (1,),
        VF + UB + "Duplicate(y, 1, 7 + FIXED); copy(RAW(x), RAW(y), 8); Order<HardEvent::V_MTE3>();\n"
        "DataCopy(Gm(gm), x, 8);  // HERE\n}",
        ["stores to gm[7]", "a read of y[7]"],
    ),
    "through an accessor and a scalar operand": (
        "uninitialized",
        (1,),
        UB + "if (FIXED) y.SetValue(0, 1);\nint value = y.GetValue(0);  // HERE\n"
        "Duplicate(x, value + 1, 8); Order<HardEvent::V_MTE3>();\nDataCopy(Gm(gm), x, 8);  // HERE\n}",
        [],
    ),
    "padding that was not asked to be filled": (
        "uninitialized",
        (1,),
        UB + "DataCopyPad(x, Gm(gm), {1, 20, 0, 0, 0}, {FIXED, 1, 2, 0}); Order<HardEvent::MTE2_MTE3>();\n"
        "DataCopy(Gm(gm + 8), x, 8);  // HERE\n}",
        ["stores to gm[8]"],
    ),
    "a view": ("misaligned", (1,), FILLED + "Duplicate(x[FIXED ? 8 : 1], 2, 8);  // HERE\n}", []),
    "a load of less than a block": (
        "truncated-copy",
        (1,),
        UB + "DataCopy(x, Gm(gm), FIXED ? 8 : 5);  // HERE\n*gm = x.GetValue(0); }",
        ["asked for 5 elements and moves 0"],
    ),
    "a flag that nobody sets": (
        "deadlock",
        (2,),
        SIMD + "if (FIXED) SetFlag<HardEvent::V_S>(0);\nWaitFlag<HardEvent::V_S>(0);  // HERE\n}",
        [],
    ),
    "a flag that nobody takes": (
        "leftover-state",
        (2,),
        SIMD + "SetFlag<HardEvent::MTE3_V>(2);  // HERE\nif (FIXED) WaitFlag<HardEvent::MTE3_V>(2); }",
        ["MTE3_V(2)"],
    ),
    "a tensor that is never freed": (
        "leftover-state",
        (1,),
        QUEUE[:-1] + "  // HERE\nif (FIXED) q.FreeTensor(x); }",
        ["without FreeTensor of a tensor from q"],
    ),
    "a mutex that stays locked": (
        "leftover-state",
        (1,),
        SIMD + "Mutex::Lock<PIPE_V>(4);  // HERE\nif (FIXED) Mutex::Unlock<PIPE_V>(4); }",
        ["mutex 4 locked"],
    ),
    "atomic mode": (
        "leftover-state",
        (1,),
        SIMD + "SetAtomicMax<int>();  // HERE\nif (FIXED) InitSocState(); }",
        ["atomic mode"],
    ),
}

SOUND = {
    "a VF is given numbers and pointers that it does not use, into a tensor that is freed": (
        (1,),
        """struct Range { short tag; int* end; };
        __simd_vf__ void fill(__ubuf__ int* to, uint16_t, uint64_t, Range, __ubuf__ int*) {
            Reg::RegTensor<int> r; Reg::Duplicate(r, 1); Reg::StoreAlign(to, r, Reg::CreateMask<int>()); }"""
        + QUEUE
        + """TQue<TPosition::VECIN, 1> next; pipe.InitBuffer(next, 1, 256); auto y = next.AllocTensor<int>();
        next.FreeTensor(y); int* to = (int*)x.GetPhyAddr();
        fill(to, 1, uint64_t(to + 64), {1, to + 64}, to + 64); """
        + SEND
        + "q.FreeTensor(x); }",
    ),
    "neighbouring bytes": ((7, 33), SIMT + "((char*)gm)[t * 7 + b] += 1; }"),
    "a lock across waves of blocks": (
        (70, 64),
        SIMT + "if (laneid() != 0) return; while (asc_atomic_cas(gm, 0, 1) != 0) {}"
        "gm[1] += 1; asc_threadfence(); asc_atomic_exch(gm, 0); }",
    ),
    "a lock that a volatile store frees": (
        (5, 1),
        SIMT + "while (asc_atomic_cas(gm, 0, 1) != 0) {} gm[1] += 1; asc_threadfence(); *(volatile int*)gm = 0; }",
    ),
    "a plain store after a fence, which a loop polls": (
        (2, 1),
        SIMT + "if (b == 1) { gm[1] = 4; asc_threadfence(); gm[0] = 1; return; }"
        "while (*(volatile int*)gm == 0) {} gm[2] = gm[1]; }",
    ),
    "a lock in UB": (
        (2, 128),
        SIMT + "__ubuf__ int lock, sum; if (t == 0) lock = sum = 0; asc_syncthreads();"
        "if (laneid() == 0) { while (asc_atomic_cas(&lock, 0, 1) != 0) {} sum += t; asc_threadfence_block();"
        "asc_atomic_exch(&lock, 0); } asc_syncthreads(); if (t == 0) gm[b] = sum; }",
    ),
    "a ticket after a barrier, and the whole last block reads": (
        (9, 64),
        SIMT + "__ubuf__ int last; gm[64 * b + t] = 1; asc_syncthreads();"
        "if (t == 0) { asc_threadfence(); last = asc_atomic_add(gm + 900, 1) == 8; } asc_syncthreads();"
        "if (last) for (int i = 0; i < 9; ++i) gm[800 + t] += gm[64 * i + 63 - t]; }",
    ),
    "a ticket of every thread": (
        (3, 200),
        SIMT + "gm[200 * b + t] = 1; asc_threadfence();"
        "if (asc_atomic_add(gm + 900, 1) == 599) for (int i = 0; i < 600; ++i) gm[i] += 1; }",
    ),
    "a chain of blocks": (
        (100, 1),
        SIMT + "if (b > 0) while (asc_atomic_add(gm + b - 1, 0) == 0) {} gm[500] += gm[200 + b / 2];"
        "gm[200 + b] = b; asc_threadfence(); asc_atomic_exch(gm + b, 1); }",
    ),
    "slots from an atomic": ((9, 100), SIMT + "fresh[asc_atomic_add(gm, 1)] = t; }"),
    "an exchange into fresh memory": ((2, 2), SIMT + "asc_atomic_exch(fresh, 1); }"),
    "shuffles of lanes that hold nothing": (
        (1, 32),
        SIMT + "int value; if (t == 0) value = 3; gm[t] = asc_shfl(value, 0); }",
    ),
    "a variable that a callee sets": (
        (1, 1),
        "struct Mixed { char c; int i; int bits : 3; }; __simt_callee__ void set(int& to) { to = 1; }"
        + SIMT
        + "int value; set(value); Mixed m; m.c = 1, m.i = value, m.bits = 2; *(Mixed*)gm = m; gm[9] = m.bits; }",
    ),
    "a pointer to the end of an array": (
        (1, 1),
        SIMT + "__ubuf__ int first[8], second[8]; int* end = first + 8; end[-1] = second[0] = 1; *gm = first[7]; }",
    ),
    "computing on padding": (
        (3,),
        UB + "DataCopyPad(x, Gm(gm + 5 * b), {1, 20, 0, 0, 0}, {}); Order<HardEvent::MTE2_V>(); Mul(y, x, x, 64);"
        "Order<HardEvent::V_MTE3>(); DataCopyPad(Gm(fresh + 5 * b), y, {1, 20, 0, 0, 0}); }",
    ),
    "an undefined tail that lands in an allocation's padding": (
        (1,),
        UB + "Duplicate(x, 1, 1); Order<HardEvent::V_MTE3>(); DataCopy(Gm(gm + 1000), x, 8); }",
    ),
    "interleaved rows": ((2,), FILLED + "DataCopy(Gm(gm + 8 * b), x, DataCopyParams{4, 1, 0, 1}); }"),
    "a register load that runs into the next buffer": (
        (1,),
        VF + FILLED + "DataCopy(y, Gm(gm), 64); copy(RAW(x), RAW(x[56]), 8); Order<HardEvent::V_MTE3>();"
        "DataCopy(Gm(fresh), x, 64); }",
    ),
    "order through the scalar unit": (
        (1,),
        UB + "DataCopy(x, Gm(gm), 8); x.SetValue(0, x.GetValue(1) + 1); Adds(y, x, 1, 8); Order<HardEvent::V_S>();"
        "DataCopy(Gm(fresh), y, 8); }",
    ),
    "double buffering": (
        (2,),
        SIMD + "TPipe pipe; TQueBind<TPosition::VECIN, TPosition::VECOUT, 2> q; pipe.InitBuffer(q, 2, 32);"
        "for (int i = 0; i < 30; ++i) { auto x = q.AllocTensor<int>(); DataCopy(x, Gm(gm + 8 * i), 8); q.EnQue(x);"
        "x = q.DeQue<int>(); DataCopy(Gm(fresh + 240 * b + 8 * i), x, 8); q.FreeTensor(x); } }",
    ),
    "rounds with cross-core flags": (
        (4,),
        UB + "for (int i = 0; i < 6; ++i) { if (i % 2) DataCopy(Gm(gm + 8 * b), x, 8);"
        "else DataCopy(x, Gm(gm + (b + 1) % 4 * 8), 8), Order<HardEvent::MTE2_MTE3>();"
        "CrossCoreSetFlag<0, PIPE_MTE3>(2); CrossCoreWaitFlag(2); } }",
    ),
    "IBSet and IBWait": (
        (2,),
        FILLED + "if (b == 0) { DataCopy(Gm(fresh), x, 64); IBSet(Gm(gm), y, 0, 0); }"
        "else { IBWait(Gm(gm), y, 0, 0); DataCopy(x, Gm(fresh), 64); } }",
    ),
    "a scalar ticket": (
        (5,),
        FILLED + "DataCopy(Gm(fresh + 8 * b), x, 8); PipeBarrier<PIPE_ALL>();"
        "if (AtomicAdd(gm, 1) == 4) DataCopy(y, Gm(fresh), 40); }",
    ),
    "a flag that bypasses the cache": (
        (2,),
        SIMD + f"if (b == 1) {{ fresh[0] = 1; {CLEAN} WriteGmByPassDCache(gm, 1); return; }}"
        "while (ReadGmByPassDCache(gm) == 0) {} gm[32] = fresh[0]; }",
    ),
    "scalar code that serves a running VF": (
        (1,),
        "__simt_vf__ void vf(__ubuf__ volatile int* x) { x[1] = 4; asc_threadfence_block(); x[0] = 1; }"
        + SIMD
        + "__ubuf__ volatile int x[8]; x[0] = 0; Order<HardEvent::S_V>(); asc_vf_call<vf>(dim3(1), x);"
        "while (x[0] == 0) {} *gm = x[1]; }",
    ),
}


def space(name, fixed):
    return f"case{[*BUGS, *SOUND].index(name)}_{int(fixed)}"


PARTS = {space(name, fixed): BUGS[name][2] for name in BUGS for fixed in (False, True)}
PARTS |= {space(name, True): text for name, (_, text) in SOUND.items()}
SOURCE = "#include <new>\n" + "".join(
    f"namespace {name} {{ enum {{ FIXED = {name[-1]} }};\n{text} }}\n" for name, text in PARTS.items()
)


def marked_in(name):
    before, _, rest = SOURCE.partition(f"namespace {name} ")
    return marked(before + rest.partition("\nnamespace ")[0]) - marked(before)


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


@pytest.fixture(scope="module", params=[{"workers": 2}, {"workers": 1}, {"seed": 1}, {"seed": 6}], ids=str)
def checked(request):
    with spmd_ascend.Runtime(backend="local", check=True, timeout=60, **request.param) as runtime:
        yield runtime, "seed" in request.param


def findings_of(rt, ops, name, parts):
    gm, fresh = rt.aclrtMalloc(4004), rt.aclrtMalloc(4096)
    rt.aclrtMemcpy(gm, np.zeros(1001, np.int32))
    ops[f"{name}::k"][parts](gm, fresh)
    try:
        rt.aclrtSynchronizeDevice()
    except spmd_ascend.AclError as error:
        return error.findings
    return []


REPORTS = {}


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_one_finding_and_its_mended_twin_is_none(checked, ops, bug):
    (rt, seeded), (kind, parts, _, words) = checked, BUGS[bug]
    assert findings_of(rt, ops, space(bug, True), parts) == []
    found = findings_of(rt, ops, space(bug, False), parts)
    report = "\n".join(map(str, found))
    assert [finding.kind for finding in found] == [kind], report
    assert marked_in(space(bug, False)) <= cited(found) and found[0] in rt.findings, report
    if not seeded:
        assert all(word in report for word in words), report
        assert "asc_atomic_add(gm + " in BUGS[bug][2] or REPORTS.setdefault(bug, report) == report


@pytest.mark.parametrize("pattern", SOUND)
def test_sound_code_is_quiet(checked, ops, pattern):
    assert "\n".join(map(str, findings_of(checked[0], ops, space(pattern, True), SOUND[pattern][0]))) == ""


@pytest.mark.parametrize("workers", [1, 2])
def test_scattered_accesses_lose_no_race_and_gain_none(workers):
    """Their footprints are too large to keep the number of each block."""
    ops = kernels("""
__global__ void move(int* data, const int* from, const int* to) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[to[i]] = data[from[i]] + data[to[i]];
}
__global__ void put(int* data, const int* to) { data[to[blockIdx.x * blockDim.x + threadIdx.x]] = 1; }
__global__ void take(int* data, const int* from, const int* to) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[to[i]] = data[from[i]];
}""")
    count = 1 << 19
    source, target = np.random.default_rng(0).permutation(2 * count).astype(np.int32).reshape(2, -1)
    data = np.zeros(2 * count, np.int32)
    with spmd_ascend.Runtime(backend="local", check=True, workers=workers):
        ops.move[count // 256, 256](data, source, target)
        ops.put[count // 256, 256](data, target)
        ops.take[count // 256, 256](data, source, target)
        source[-1] = target[count // 2 - 1]
        with pytest.raises(spmd_ascend.AclError, match=rf"two blocks of take .* data\[{source[-1]}\], in no"):
            ops.take[count // 256, 256](data, source, target)
        target[-2] = target[count // 2 - 2]
        with pytest.raises(spmd_ascend.AclError, match=rf"of put both write data\[{target[-2]}\], in no"):
            ops.put[count // 256, 256](data, target)
