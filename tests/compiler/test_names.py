"""A program may give its own functions and variables names that look like the emulator's."""

import numpy as np
import pytest
from programs import cited, kernels, marked

import spmd_ascend

LOOKALIKES = """
extern "C" {
inline constexpr int spmd_offsets[2] = {0, 100};
__ubuf__ int spmd_shared[64];
}
extern "C" __aicore__ inline int spmd_issue_turn(int value)
{
    __ubuf__ int tile[64];
    tile[threadIdx.x] = value;
    asc_syncthreads();
    return tile[63 - threadIdx.x];
}
namespace spmd {
__aicore__ inline void put(int* to, int value) { *to = value; }
}
extern "C" __global__ void spmd_vector_0_0(int* out)
{
    __ubuf__ int tile[64];
    tile[threadIdx.x] = spmd_shared[threadIdx.x] = spmd_issue_turn(threadIdx.x);
    asc_syncthreads();
    const int other = threadIdx.x ^ 1;
    spmd::put(out + threadIdx.x, tile[other] + spmd_shared[other] + spmd_offsets[threadIdx.x % 2]);
}
"""


@pytest.mark.parametrize("options", [{}, {"check": True, "seed": 1}], ids=["plain", "checked-and-seeded"])
def test_names_do_not_change_the_result(options):
    out, threads = np.zeros(64, np.int32), np.arange(64)
    with spmd_ascend.Runtime(backend="local", workers=1, **options):
        kernels(LOOKALIKES).spmd_vector_0_0[1, 64](out)
    assert out.tolist() == (2 * (63 - (threads ^ 1)) + threads % 2 * 100).tolist()


def test_a_report_keeps_a_function_that_is_named_like_a_hook(rt):
    text = """
    extern "C" __aicore__ inline void spmd_check_store(int* out) { *out = 1; }  // HERE
    extern "C" __global__ void spmd_kernel(int* out) { spmd_check_store(out); }  // HERE"""
    with pytest.raises(spmd_ascend.AclError) as caught:
        kernels(text).spmd_kernel[1, 1](None)
        rt.aclrtSynchronizeDevice()
    assert marked(text) <= cited(caught.value.findings)


def test_names_do_not_lift_the_rules():
    text = """
    int spmd_total;
    extern int spmd_elsewhere;
    extern "C" void spmd_on_the_host();
    extern "C" int spmd_helper() { return threadIdx.x; }  // HERE
    __global__ void k()
    {
        spmd_total = 1;  // HERE
        spmd_elsewhere = 1;  // HERE
        spmd_on_the_host();  // HERE
    }"""
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(text)
    assert len(caught.value.findings) == 4 and marked(text) <= cited(caught.value.findings)
