"""Kernels that depend on the order inside the V pipe, or on the DCache of SIMT threads.

Each is `k(gm, mended)`, where `gm` has 512 ints. A bug marks its two lines, and MEND holds what makes it correct.
"""

from dataclasses import dataclass, field

PRELUDE = """#include "c_api/asc_simd.h"
#define MEND(...) if (mended) { __VA_ARGS__; }
#define BAR(from, to) Reg::LocalMemBar<Reg::MemType::from, Reg::MemType::to>()
"""


@dataclass(frozen=True)
class Bug:
    body: str
    says: str
    strikes: bool = True
    """Whether seeds can make it change the result."""


@dataclass(frozen=True)
class Family:
    kernel: str
    """With BODY in place of each row's own code."""
    bugs: dict
    sound: dict
    kind: str = "pipe-race"
    blocks: int = 1
    options: dict = field(default_factory=dict)

    def texts(self):
        bodies = {name: bug.body for name, bug in self.bugs.items()} | self.sound
        return {name: self.kernel.replace("BODY", body) for name, body in bodies.items()}


# The tensors x, y and z, which the pointers px, py and pz point to, start as 1, 2 and 3, and then go to GM.
OF_INSTRUCTIONS = """__global__ __vector__ void k(__gm__ float* gm, int mended) {
    auto x = Ub<float>(0), y = Ub<float>(256), z = Ub<float>(512), spare = Ub<float>(8192);
    auto *px = (__ubuf__ float*)x.GetPhyAddr(), *py = px + 64, *pz = px + 128;
    Duplicate(x, 1.f, 64); Duplicate(y, 2.f, 64); Duplicate(z, 3.f, 64);
    PipeBarrier<PIPE_ALL>();
    BODY
    PipeBarrier<PIPE_ALL>();
    DataCopy(Gm(gm), x, 192);
}"""
ON_POINTERS = "asc_sync_pipe(PIPE_V) comes between them; the compiler adds none for calls on pointers"

POINTERS = Family(
    OF_INSTRUCTIONS,
    options={"device": "ascend910b"},
    bugs={
        "read after write": Bug(
            """asc_add(py, px, pz, 64);  // HERE
            MEND(asc_sync_pipe(PIPE_V))
            asc_mul(py, py, py, 64);  // HERE""",
            ON_POINTERS,
        ),
        "write after read": Bug(
            """asc_add(py, px, px, 64);  // HERE
            MEND(pipe_barrier(PIPE_V))
            asc_add(px, pz, pz, 64);  // HERE""",
            "read and write",
        ),
        "write after write": Bug(
            """asc_add(py, pz, pz, 64);  // HERE
            MEND(Order<HardEvent::V_V>())
            asc_add(py + 56, px, px, 8);  // HERE""",
            "both write",
        ),
        "one line in a loop": Bug(
            """for (int i = 0; i < 3; ++i) {
                asc_add(py, py, px, 64);  // HERE
                MEND(Order<HardEvent::V_S>())
            }""",
            "two instructions on pipe V",
            strikes=False,
        ),
        "a flag that only another pipe waits for": Bug(
            """asc_add(py, px, pz, 64);  // HERE
            Order<HardEvent::V_MTE3>(); MEND(Order<HardEvent::MTE3_V>())
            asc_mul(py, py, py, 64);  // HERE""",
            ON_POINTERS,
            strikes=False,
        ),
        "a pointer after a tensor": Bug(
            """Adds(y, x, 5.f, 64);  // HERE
            MEND(PipeBarrier<PIPE_V>())
            asc_mul(pz, py, py, 64);  // HERE""",
            ON_POINTERS,
        ),
        "a tensor after a pointer": Bug(
            """asc_add(py, pz, pz, 64);  // HERE
            MEND(asc_sync_vec())
            Adds(x, y, 5.f, 64);  // HERE""",
            ON_POINTERS,
        ),
    },
    sound={
        "tensors": "Adds(y, x, 5.f, 64); Mul(z, y, y, 64); Adds(y, x, 7.f, 64);",
        "neighbours": "asc_add(py, px, px, 32); asc_mul(py + 32, px, px, 32);",
        "a call that waits": "asc_add_sync(py, px, pz, 64); asc_mul(pz, py, py, 64);",
        "the compiler's barrier between two others": """asc_add(py, pz, pz, 64);
            Adds(x, x, 1.f, 64); Adds(x, x, 1.f, 64); asc_mul(pz, py, py, 64);""",
    },
)

UNSYNCHRONISED = Family(
    OF_INSTRUCTIONS,
    options={"device": "ascend910b", "flags": ["--cce-auto-sync=off"]},
    bugs={
        "tensors": Bug(
            """Adds(y, x, 5.f, 64);  // HERE
            Muls(spare, x, 1.f, 64); MEND(PipeBarrier<PIPE_V>())
            Mul(z, y, y, 64);  // HERE""",
            "PipeBarrier<PIPE_V>() comes between them; the compiler adds none under --cce-auto-sync=off",
        ),
        "the result of a high-level call": Bug(
            """Sigmoid(y, x, spare.ReinterpretCast<uint8_t>(), 64);  // HERE
            MEND(PipeBarrier<PIPE_V>())
            Mul(z, y, y, 64);  // HERE""",
            "(Sigmoid, pipe V)",
        ),
        "the source of a reduction": Bug(
            """Adds(y, x, 5.f, 64);  // HERE
            MEND(PipeBarrier<PIPE_V>())
            ReduceSum(z, y, spare, 64);  // HERE""",
            "(ReduceSum, pipe V)",
        ),
    },
    sound={
        "inside a high-level call": """uint32_t shape[] = {8, 8};
            ReduceSum<float, Pattern::Reduce::AR, true>(y, x, spare.ReinterpretCast<uint8_t>(), shape, true);
            PipeBarrier<PIPE_V>(); Duplicate(x, 0.f, 64);""",
        "across a high-level call": """Adds(z, z, 1.f, 64);
            Sigmoid(y, x, spare.ReinterpretCast<uint8_t>(), 64); Mul(z, z, z, 64);""",
        "lanes that take turns": """uint64_t even[] = {0x5555555555555555, 0}, odd[] = {0xAAAAAAAAAAAAAAAA, 0};
            Adds(y, x, 5.f, even, 1, {1, 1, 8, 8}); Adds(y, x, 7.f, odd, 1, {1, 1, 8, 8});""",
    },
)

# x has 256 ints, which start as 1 and then go to GM. The registers `a` and `b` start as 5 and 7.
IN_A_VF = Family(
    """using namespace Reg;
    __simd_callee__ inline void put(__ubuf__ int* to, RegTensor<int>& from) { Store(to, from); }
    __simd_vf__ void vf(__ubuf__ int* x, int mended) {
        RegTensor<int> a, b, c; RegTensor<uint32_t> i; UnalignReg u; MaskReg m, all = CreateMask<int>();
        Reg::Duplicate(a, 5); Reg::Duplicate(b, 7); Reg::Arange((RegTensor<int>&)i, 0);
        BODY
    }
    __global__ __vector__ void k(__gm__ int* gm, int mended) {
        auto x = Ub<int>(0);
        AscendC::Duplicate(x, 1, 256);
        asc_vf_call<vf>((__ubuf__ int*)x.GetPhyAddr(), mended);
        Order<HardEvent::V_MTE3>();
        AscendC::DataCopy(Gm(gm), x, 256);
    }""",
    bugs={
        "store after store": Bug(
            """StoreAlign(x, a, all);  // HERE
            BAR(VEC_STORE, VEC_LOAD); BAR(VEC_LOAD, VEC_STORE); MEND(BAR(VEC_STORE, VEC_STORE))
            Store(x + 3, b, 2);  // HERE""",
            "LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>()",
        ),
        "load after store": Bug(
            """StoreAlign(x, a, all);  // HERE
            BAR(VEC_STORE, VEC_STORE); BAR(VEC_ALL, SCALAR_ALL); MEND(BAR(VEC_ALL, VEC_ALL))
            LoadAlign(b, x);  // HERE
            StoreAlign(x + 64, b, all);""",
            "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>()",
        ),
        "store after load": Bug(
            """LoadAlign(a, x);  // HERE
            BAR(VEC_STORE, VEC_STORE); MEND(BAR(VEC_LOAD, VEC_STORE))
            StoreAlign(x, b, all);  // HERE
            StoreAlign(x + 64, a, all);""",
            "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>()",
            strikes=False,
        ),
        "the next turn of a loop": Bug(
            """for (int turn = 0; turn < 2; ++turn) {
                MEND(asc_mem_bar(VST_VLD))
                asc_loadalign(c, x);  // HERE
                asc_add(a, c, b, all);
                asc_storealign(x, a, all);  // HERE
            }""",
            "asc_mem_bar(VST_VLD)",
        ),
        "a gather after a scatter": Bug(
            """Reg::Scatter(x, a, i, all);  // HERE
            MEND(BAR(VEC_STORE, VEC_LOAD))
            Reg::Gather(b, x, i, all);  // HERE
            put(x + 64, b);""",
            "(Gather, pipe V)",
        ),
        "the tail of an unaligned store": Bug(
            """auto* to = x; StoreUnAlign(to, a, u, 3);
            StoreUnAlignPost(to, u, 0);  // HERE
            MEND(asc_mem_bar(VST_VST))
            asc_storealign(x, b, all);  // HERE""",
            "asc_mem_bar(VST_VST)",
        ),
        "a mask": Bug(
            """StoreAlign((__ubuf__ uint32_t*)x, all);  // HERE
            MEND(BAR(VEC_STORE, VEC_LOAD))
            LoadAlign(m, (__ubuf__ uint32_t*)x);  // HERE
            Reg::Select(c, a, b, m); put(x + 64, c);""",
            "write and read",
        ),
        "a scalar load": Bug(
            """StoreAlign(x, a, all);  // HERE
            BAR(VEC_ALL, VEC_ALL); MEND(BAR(VEC_STORE, SCALAR_LOAD))
            x[100] = x[3];  // HERE""",
            "MemType::VEC_STORE, MemType::SCALAR_LOAD",
        ),
        "a scalar store": Bug(
            """x[3] = 9;  // HERE
            BAR(VEC_STORE, VEC_LOAD); MEND(asc_mem_bar(SV_ALL))
            asc_loadalign(a, x);  // HERE
            put(x + 64, a);""",
            "asc_mem_bar(ST_VLD)",
        ),
        "a store after a scalar load": Bug(
            """x[100] = x[3];  // HERE
            MEND(asc_mem_bar(LD_VST))
            StoreAlign(x, a, all);  // HERE""",
            "MemType::SCALAR_LOAD, MemType::VEC_STORE",
            strikes=False,
        ),
    },
    sound={
        "one register": "put(x, a); Reg::Adds(a, a, 1, all); put(x + 8, a); Load(a, x); put(x + 128, a);",
        "a sum in UB": """for (int turn = 0; turn < 2; ++turn) for (int row = 0; row < 2; ++row) {
            Load(a, x + 64 * row); Reg::Add(a, a, b, all); put(x + 64 * row, a); }""",
        "in place": "Load(a, x); Reg::Add(c, a, b, all); RegTensor<int> copy = c; put(x, copy);",
        "in place through a mask": "Load(c, x); Reg::Compares(m, c, 1, all); StoreAlign(x, b, m);",
        "in place through a scalar": "Reg::Duplicate(c, x[0] + 1); put(x, c);",
        "in place and unaligned": """Load(c, x + 1); Reg::Add(a, c, b, all);
            auto* to = x + 1; StoreUnAlign(to, a, u, 3); StoreUnAlignPost(to, u, 0);""",
        "stored again from what was loaded": """put(x, a); BAR(VEC_STORE, VEC_LOAD);
            Load(b, x); Reg::Add(c, b, b, all); put(x, c);""",
        "two barriers with a scalar store between": """put(x, a); BAR(VEC_STORE, SCALAR_STORE);
            x[3] = 9; BAR(SCALAR_STORE, VEC_LOAD); Load(b, x); put(x + 64, b);""",
        "two barriers with a load between": """put(x, a); BAR(VEC_STORE, VEC_LOAD);
            Load(c, x); BAR(VEC_LOAD, VEC_STORE); put(x, b);""",
        "lanes that are dropped": "Store(x + 40, a, 8); Load(b, x); Store(x + 128, b, 40); Store(x + 50, a, 2);",
        "lanes that take turns": """Reg::Compares<uint32_t, CMPMODE::LT>(m, i, 3, all); StoreAlign(x, a, m);
            Reg::Not(m, m, all); StoreAlign(x, b, m);""",
    },
)


def of_threads(write, read, first="gm[threadIdx.x]"):
    """Threads of block 0 load `first`, then `write` replaces ints of gm[0:32], and then they run `read`."""
    return f"""__simt_vf__ void first(__gm__ int* gm) {{ gm[128 + threadIdx.x] = {first}; }}
    __simt_vf__ void again(__gm__ int* gm, int mended) {{
        __gm__ int *from = gm + threadIdx.x, *to = from + 256;
        {read}
    }}
    __global__ __mix__(0, 1) void k(__gm__ int* gm, int mended) {{
        Duplicate(Ub<int>(0), 9, 32);
        if (GetBlockIdx() == 0) asc_vf_call<first>(dim3(32), gm);
        {write}
        if (GetBlockIdx() == 0) asc_vf_call<again>(dim3(32), gm, mended);
    }}"""


BY_COPY = """Order<HardEvent::V_MTE3>();
    if (GetBlockIdx() == 0) DataCopy(Gm(gm), Ub<int>(0), 32);  // HERE
    Order<HardEvent::MTE3_V>();"""
BY_SCALAR = """PipeBarrier<PIPE_ALL>();
    if (GetBlockIdx() == 0) gm[3] = 9;  // HERE
    dcci(gm, cache_line_t::SINGLE_CACHE_LINE); PipeBarrier<PIPE_ALL>();"""
BY_OTHER_CORE = """SyncAll();
    if (GetBlockIdx() == 1) DataCopy(Gm(gm), Ub<int>(0), 32);  // HERE
    SyncAll();"""
HAND_OVER = """__simt_vf__ void hand_over(__gm__ int* gm, int mended) {
    if (blockIdx.x == 1) {
        while (asc_atomic_add(gm + 64, 0) != 1) {}
        gm[1] = 9;  // HERE
        asc_threadfence(); asc_atomic_add(gm + 64, 1);
        return;
    }
    gm[128] = gm[0];
    asc_threadfence(); asc_atomic_add(gm + 64, 1);
    while (asc_atomic_add(gm + 64, 0) != 2) {}
    asc_threadfence();
    MEND(asc_dcci_single(gm))
    gm[256] = gm[1];  // HERE
}
__global__ __mix__(0, 1) void k(__gm__ int* gm, int mended) { asc_vf_call<hand_over>(dim3(1), gm, mended); }"""

DCACHE = Family(
    "BODY",
    kind="cache-line",
    blocks=2,
    bugs={
        "after a copy": Bug(
            of_threads(BY_COPY, "*to = mended ? int(*(volatile __gm__ int*)from) : *from;  // HERE"),
            "from their DCache, as it was before its pipe MTE3 wrote it",
        ),
        "after the scalar unit": Bug(
            of_threads(BY_SCALAR, "MEND(asc_dcci_entire(gm))\n*to = asc_ldca(from);  // HERE"), "its pipe S"
        ),
        "after another core": Bug(
            of_threads(BY_OTHER_CORE, "*to = mended ? asc_ldcg(from) : *from;  // HERE"), "before block 1 wrote it"
        ),
        "in a line that another load fetched": Bug(
            of_threads(BY_COPY, "asc_dcci_single(mended ? gm : gm + 64);\nif (from) *to = *from;  // HERE", "gm[31]"),
            "asc_dcci_single",
        ),
        "of what threads had stored": Bug(
            of_threads(BY_COPY, "*to = mended ? asc_ldcg(from) : *from;  // HERE", first="gm[threadIdx.x] = 4"),
            "its pipe MTE3",
        ),
        "a short vector": Bug(
            of_threads(
                BY_COPY, "auto* four = (__gm__ int4*)gm;\n*to = (mended ? asc_ldcg(four) : int4(*four)).y;  // HERE"
            ),
            "gm[0:",
        ),
        "after a fence and a flag": Bug(HAND_OVER, "before thread 0 of block 1 wrote it"),
    },
    sound={
        "the first load": of_threads(BY_COPY, "*to = *from;", first="gm[32 + threadIdx.x]"),
        "a load that passed the cache": of_threads(BY_COPY, "*to = *from;", first="asc_ldcg(gm + threadIdx.x)"),
        "a store that passed the cache": of_threads(BY_COPY, "*to = *from;", "(asc_stcg(gm + threadIdx.x, 4), 0)"),
        "beside what threads had stored": of_threads(BY_SCALAR, "*to = gm[3];", "gm[4 + threadIdx.x] = 4"),
        "the threads' own stores": of_threads(BY_COPY, "*from = 4; asc_syncthreads(); *to = gm[31 - threadIdx.x];"),
        "the threads' own atomics": of_threads("", "asc_atomic_add(gm, 1); asc_syncthreads(); *to = gm[0];"),
    },
)

FAMILIES = {"pointers": POINTERS, "auto-sync off": UNSYNCHRONISED, "in a VF": IN_A_VF, "DCache": DCACHE}
