"""Static and dynamic UB, and their limits. The reports on kernels that pass those limits are tested in cases/."""

import numpy as np
import pytest
from programs import Batch, kernels

import spmd_ascend

KB = 1024

SHARING = {
    "array": "__ubuf__ int cells[64];",
    "static": "static __ubuf__ int cells[64];",
    "two dimensions": "__ubuf__ int rows[2][64]; auto& cells = rows[1];",
    "qualifier last": "int __ubuf__ other[3], cells[64];",
    "through a macro": "SHARED int cells[64];",
    "through a typedef": "Cell cells[64];",
    "a table of pointers": "int* __ubuf__ at[1]; __ubuf__ int all[64]; if (!threadIdx.x) *at = all; MEET cells = *at;",
    "pointers by typedef": "__ubuf__ Pointer at; __ubuf__ int all[64]; if (!threadIdx.x) at = all; MEET cells = at;",
    "struct": "__ubuf__ Holder holder; int* cells = holder.cells;",
    "in a template": "__ubuf__ int* cells = from_template<int, 64>();",
    "file scope": "__ubuf__ int* cells = &at_file_scope[2];",
    "extern": "extern __ubuf__ int cells[];",
    "extern as a number": "extern __ubuf__ char raw[]; int* cells = (int*)(uint64_t(&raw[8]) + 24);",
}


def sharing_kernel(declaration):
    return f"""
#define SHARED __ubuf__
#define MEET asc_syncthreads(); __ubuf__ auto
using Cell = __ubuf__ int;
using Pointer = int*;
struct Holder {{ int cells[64]; }};
__ubuf__ int at_file_scope[66];
template <typename T, int N> __aicore__ __ubuf__ T* from_template() {{ __ubuf__ T cells[N]; return cells; }}
__global__ void k(int* out, uint32_t* arrived) {{
    {declaration}
    __ubuf__ int* mine[1];
    mine[0] = &cells[threadIdx.x];
    *mine[0] = blockIdx.x * 64 + threadIdx.x;
    asc_syncthreads();
    if (threadIdx.x == 0) asc_atomic_add(arrived, 1u);
    while (*(volatile uint32_t*)arrived < gridDim.x) {{}}
    out[*mine[0]] = cells[63 - threadIdx.x];
}}"""


@pytest.fixture(scope="module")
def sharing_kernels():
    return Batch({way: sharing_kernel(declaration) for way, declaration in SHARING.items()})


@pytest.mark.parametrize("way", SHARING)
def test_threads_of_a_block_share_storage_and_blocks_do_not(rt, sharing_kernels, way):
    out = np.zeros((4, 64), np.int32)
    sharing_kernels[way][4, 64, 512, None](out, np.zeros(1, np.uint32))
    np.testing.assert_array_equal(out, np.arange(256).reshape(4, 64)[:, ::-1])


def test_dynamic_ub_starts_after_each_kernels_own_static_arrays(rt):
    ops = kernels("""
__aicore__ int64_t offset(const void* p) { return uint64_t(p) - Ub<char>(0).GetPhyAddr(); }
__aicore__ int64_t helper() { __ubuf__ char own[40]{}; return offset(own); }
__global__ __vector__ void by_array(__gm__ int64_t* out) {
    extern __ubuf__ char a[];
    extern __ubuf__ float b[];
    out[0] = helper(), out[1] = offset(a), out[2] = offset(b);
}
__global__ __vector__ void by_allocator(__gm__ int64_t* out) {
    __ubuf__ char first[1], second[100];
    LocalMemAllocator<Hardware::UB> ub;
    out[0] = offset(second) - offset(first);
    out[1] = offset((void*)ub.Alloc<half>(3).GetPhyAddr()), out[2] = offset((void*)ub.Alloc<half, 3>().GetPhyAddr());
    helper();
}
__global__ __vector__ void by_pipe(__gm__ int64_t* out) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(queue, 2, 33);
    pipe.InitBuffer(buffer, 32);
    for (int i = 0; i < 2; ++i) out[i] = offset((void*)queue.AllocTensor<half>().GetPhyAddr());
    out[2] = offset((void*)buffer.Get<half>().GetPhyAddr());
}""")
    out = np.zeros(3, np.int64)
    for name, expected in {"by_array": [0, 64, 64], "by_allocator": [32, 224, 256], "by_pipe": [0, 64, 128]}.items():
        ops[name][1](out)
        assert out.tolist() == expected, name


LIMITS = """
__global__ void simt(int* out) {
    __ubuf__ int big[16 * 1024];
    big[threadIdx.x] = 1;
    *out = big[0];
}
__simt_vf__ void vf(__gm__ int* out) { *out = 1; }
__global__ __vector__ void hybrid(__gm__ int* out) { asc_vf_call<vf>(dim3(1), out); }
__global__ __vector__ void simd(__gm__ int* out) { *out = 1; }
"""


@pytest.mark.parametrize(("name", "threads", "most"), [("simt", [1], 152), ("hybrid", [], 216), ("simd", [], 248)])
def test_the_last_byte_of_dynamic_ub(rt, name, threads, most):
    kernel, out = kernels(LIMITS)[name], np.zeros(1, np.int32)
    with pytest.raises(spmd_ascend.AclError, match=f"dynUBufSize can be at most {most * KB}"):
        kernel[1, *threads, most * KB + 1, None](out)
    assert out[0] == 0
    kernel[1, *threads, most * KB, None](out)
    assert out[0] == 1


ALLOCATING = """
__simt_vf__ void vf() {}
template <bool simt> __global__ __vector__ void k(uint32_t bytes) {
    LocalMemAllocator<Hardware::UB> ub;
    ub.Alloc<char>(1024);
    ub.Alloc<char>(bytes);
    if constexpr (simt) asc_vf_call<vf>(dim3(1));
}
template __global__ void k<true>(uint32_t);
template __global__ void k<false>(uint32_t);
"""


def test_dyn_ubuf_size_binds_only_beside_simt(rt):
    ops = kernels(ALLOCATING)
    for launch in (lambda: ops["k<false>"][1, 0](247 * KB), lambda: ops["k<true>"][1, 2 * KB](KB)):
        launch()
        rt.aclrtSynchronizeDevice()
    with pytest.warns(RuntimeWarning, match=r"1025 bytes .* after the 1024 in use, .* dynUBufSize is 2048"):
        ops["k<true>"][9, 2 * KB](KB + 1)
        rt.aclrtSynchronizeDevice()
