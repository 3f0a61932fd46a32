"""One example of values for each family that runs on the device. All share one build, so this is the quick way in.

The folders here test each family in full. Those that need a host program have their examples there too.
"""

import numpy as np
import pytest
from claims import on_device
from device import same, switch_cases

X = np.arange(64, dtype=np.float32) - 20
T = np.arange(64)
UB_BYTES = 4096  # a kernel with threads must say how much of UB it takes

# Scalar code, with X in the tensor `x`. It leaves its result in the tensor `y`, which starts as zeros.
# `xs` and `ys` point to those two, and `gm` to X in GM.
SCALAR = {
    "basic.atomic": ("y(0) = AtomicAdd(gm + 1, 4.f); y(1) = AtomicAdd(gm + 1, 0.f)", [-19, -15]),
    "basic.aux_types": ("y(0) = Crd2Idx(MakeCoord(1, 2), MakeShape(3, 4), MakeStride(20, 5))", [30]),
    "basic.cache": (
        "gm[0] = 7; DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(Gm(gm)); DataCopy(y, Gm(gm), 8)",
        [7, *X[1:8]],
    ),
    "basic.copy": ("DataCopyPad(y, Gm(gm), DataCopyExtParams{1, 12, 0, 0, 0}, {true, 0, 5, 9})", [*X[:3], *[9] * 5]),
    "basic.resource": (
        "TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 96); y(0) = buffer.Get<half>().GetSize()",
        [48],
    ),
    "basic.scalar": ("y(0) = AlignUp(int(x(33)), 8); y(1) = CountLeadingZero(1)", [16, 63]),
    "basic.spr": ("SetCtrlSpr<59, 60>(1); y(0) = GetCtrlSpr<56, 63>(); ResetCtrlSpr<59, 60>()", [8]),
    "basic.sync": ("Adds(y, x, 1, 64); SetFlag<HardEvent::V_S>(0); WaitFlag<HardEvent::V_S>(0); y(0) = y(63)", [44]),
    "basic.sysvar": ("y(0) = GetBlockNum(); y(1) = GetVecLen(); y(2) = NumericLimits<int8_t>::Max()", [1, 256, 127]),
    "basic.tensor": ("y.SetValue(0, x[8].GetValue(1)); y.SetValue(1, x.GetSize())", [-11, 64]),
    "basic.vector": ("Mul(y, x, x, 64)", X * X),
    "reg": ("asc_vf_call<Negate>(ys, xs)", -X),
    "capi.cache_ctrl": ("gm[0] = 7; asc_dcci_single(gm); asc_copy_gm2ub(ys, gm, 32)", [7, *X[1:8]]),
    "capi.enum": (
        "asc_copy_gm2ub_align(ys, gm, 2, 32, 0, 0, false, asc_load_l2_cache_mode::NOTALLOC_KEEP, 64, 32)",
        [*X[:8], *X[16:24]],
    ),
    "capi.misc": ("SetMaskCount(); asc_init(); Adds(y, x, 1, 3, 2, {1, 1, 1, 1})", [-19, -18, -17, *[0] * 5, -11]),
    "capi.reg": ("asc_vf_call<Magnitude>(ys, xs)", abs(X)),
    "capi.scalar_compute": ("y(0) = asc_popc(0xF1); y(1) = asc_float2int32_rd(x(0) / 8)", [5, -3]),
    "capi.simd_atomic": (
        """asc_set_atomic_add_float(); asc_copy_ub2gm(gm, xs, 32); asc_set_atomic_none();
        asc_sync(); asc_copy_gm2ub(ys, gm, 32)""",
        2 * X[:8],
    ),
    "capi.struct": (
        """asc_ndim_pad_count_config pads{}; pads.loop1_lp_count = 1; asc_set_ndim_pad_count(pads);
        asc_set_ndim_pad_value(7.f); asc_set_ndim_loop0_stride(1, 1); asc_set_ndim_loop1_stride(2, 2);
        asc_set_ndim_loop2_stride(4, 0); asc_set_ndim_loop3_stride(4, 0); asc_set_ndim_loop4_stride(4, 0);
        asc_ndim_copy_gm2ub(ys, gm, 2, 1, 1, 1, 1, 0, 0, true, asc_load_l2_cache_mode::NOTALLOC_KEEP)""",
        [7, 7, -20, -19],
    ),
    "capi.sync": ("asc_copy_gm2ub(ys, gm, 32); asc_sync(); ys[0] = ys[7]", [-13]),
    "capi.sys_var": ("y(0) = asc_get_block_num(); y(1) = asc_get_vf_len()", [1, 256]),
    "capi.vector_compute": (
        "asc_bitsort(ys, xs, (__ubuf__ uint32_t*)xs, 1)",
        X[31::-1].repeat(2),  # each score, and then the same bits as its index
    ),
    "capi.vector_datamove": ("asc_copy_ub2ub(ys, xs + 8, 32)", X[8:16]),
    "adv.activation": ("ReGlu(y, x, x, 64)", X * np.maximum(X, 0)),
    "adv.index": ("Arange(y, 0.5f, 0.25f, 64)", 0.5 + T / 4),
    "adv.math": ("ClampMax(y, x, 2.f, 64)", np.minimum(X, 2)),
    "adv.reduce": ("Sum(y, x, SumParams{2, 32, 32})", X.reshape(2, 32).sum(1)),
    "adv.transform": (
        "const uint32_t to[] = {2, 8}, from[] = {2, 1}; Broadcast<float, 2, 1>(y, x, to, from)",
        X[:2].repeat(8),
    ),
    "utils.debug": ("const uint64_t before = clock(); Nop<9>(); y(0) = clock() >= before", [1]),
    "utils.std": ("y(0) = Std::get<1>(Std::make_tuple(1, Std::max(x(0), x(30))))", [10]),
}

# An expression for each of 64 threads, which has its index in `t` and its element of X in `x`.
THREADS = {
    "simt_addrspace": ("10 * __isUbuf(ys) + __isGlobal(ys)", np.full(64, 10)),
    "simt_atomic": ("(asc_atomic_add(ys + t, x), asc_atomic_max(ys + t, 0.f))", X),
    "simt_coop_groups": ("tiled_partition<8>(this_thread_block()).shfl(x, 3)", X[T // 8 * 8 + 3]),
    "simt_ldst": ("asc_ldcg(gm + 63 - t)", X[::-1]),
    "simt_math.bf16": ("__bfloat162float(__float2bfloat16_rz(x + 301))", (X + 301) // 2 * 2),
    "simt_math.convert": ("__float2int_rd(x / 8)", X // 8),
    "simt_math.float": ("fmodf(x + 20, 7)", T % 7),
    "simt_math.fp8": ("__hif822float2(__float22hif82_rna(make_float2(0, 1 << t % 8))).y", 2 ** (T % 8)),
    "simt_math.half": ("__half2float(__hmax(half(x), half(3)))", np.maximum(X, 3)),
    "simt_math.int": ("__popc(unsigned(t))", [index.bit_count() for index in range(64)]),
    "simt_older": ("Simt::Abs(x)", abs(X)),
    "simt_sync": ("(xs[t] = 2 * x, asc_syncthreads(), xs[63 - t])", 2 * X[::-1]),
    "simt_vectors": ("make_float3(1, x, 3).y", X),
    "simt_warp": ("asc_shfl_xor(x, 9)", X[T ^ 9]),
}

# What the examples of registers call.
VECTOR_FUNCTIONS = {
    "reg": """
__simd_vf__ void Negate(__ubuf__ float* ys, __ubuf__ float* xs) {
    Reg::RegTensor<float> values;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::LoadAlign(values, xs);
    Reg::Neg(values, values, all);
    Reg::StoreAlign(ys, values, all);
}""",
    "capi.reg": """
__simd_vf__ void Magnitude(__ubuf__ float* ys, __ubuf__ float* xs) {
    vector_float values;
    vector_bool all = asc_create_mask_b32(PAT_ALL);
    asc_loadalign(values, xs);
    asc_abs(values, values, all);
    asc_storealign(ys, values, all);
}""",
}

EXAMPLES = SCALAR | THREADS
SOURCE = f"""
#include "c_api/asc_simd.h"
#include "simt_api/cooperative_groups.h"
using namespace cooperative_groups;
{"".join(VECTOR_FUNCTIONS.values())}
__simt_vf__ void Threads(int which, __ubuf__ float* ys, __ubuf__ float* xs, __gm__ float* gm) {{
    const int t = threadIdx.x;
    const float x = xs[t];
    switch (which) {{ {switch_cases(f"ys[t] = {expression}" for expression, _ in THREADS.values())} }}
}}
__global__ __vector__ void example(int which, __gm__ float* gm, __gm__ float* out) {{
    InitSocState();
    const LocalTensor<float> x(TPosition::VECCALC, 1024, 64), y(TPosition::VECCALC, 2048, 64);
    auto *xs = (__ubuf__ float*)x.GetPhyAddr(), *ys = (__ubuf__ float*)y.GetPhyAddr();
    DataCopy(x, Gm(gm), 64);
    Duplicate(y, 0, 64);
    PipeBarrier<PIPE_ALL>();
    switch (which) {{
        {switch_cases(statement for statement, _ in SCALAR.values())}
        default: asc_vf_call<Threads>(dim3(64), which - {len(SCALAR)}, ys, xs, gm);
    }}
    PipeBarrier<PIPE_ALL>();
    DataCopy(Gm(out), y, 64);
}}"""


@pytest.mark.parametrize("family", EXAMPLES)
def test_an_example(rt, family):
    code, wanted = EXAMPLES[family]

    @on_device(family, SOURCE, only=[VECTOR_FUNCTIONS.get(family, code)])
    def run(ops):
        found = np.zeros(64, np.float32)
        ops.example[1, UB_BYTES](list(EXAMPLES).index(family), X.copy(), found)
        same(found[: len(wanted)], wanted, code)

    assert run.claims[family], "the example has no name of its family"
    run()
