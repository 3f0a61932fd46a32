"""Kernels that are deeper or longer than the passes' own calls and tables."""

import numpy as np
import pytest
from programs import cited, kernels, marked

import spmd_ascend

pytestmark = pytest.mark.full

DESCEND = """
template <int N> __aicore__ inline unsigned descend(unsigned* out, unsigned value) {
    if constexpr (N > 0) return descend<N - 1>(out, value + 1);
    if constexpr (N == 0) out[threadIdx.x] = value, asc_syncthreads();
    return N == 0 ? out[threadIdx.x ^ 1] : 0;
}
"""
CHAIN = "unsigned v0 = threadIdx.x ^ 1;" + "".join(f"unsigned v{i + 1} = v{i} + 1;" for i in range(400))
# Each body stores the index of the neighbouring thread, plus the number that is given with it.
BODIES = {
    "calls": (1000, "out[8 + threadIdx.x] = descend<1000>(out, threadIdx.x);"),
    "variables": (400, CHAIN + "asc_syncthreads(); out[8 + threadIdx.x] = v400;"),
    "terms": (1200, f"unsigned v = (threadIdx.x ^ 1){' + 1' * 1200}; asc_syncthreads(); out[8 + threadIdx.x] = v;"),
    "barriers": (300, "out[8 + threadIdx.x] = threadIdx.x ^ 1;" + "++out[8 + threadIdx.x]; asc_syncthreads();" * 300),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_result_is_right(rt, name):
    added, body = BODIES[name]
    out = np.zeros(16, np.uint32)
    kernels(f"{DESCEND} __global__ void k(unsigned* out) {{ {body} }}").k[1, 8](out)
    assert out[8:].tolist() == ((np.arange(8) ^ 1) + added).tolist()


def test_a_fault_below_many_inlined_calls_has_its_line(rt):
    text = """
    template <int N> __aicore__ __attribute__((always_inline)) inline void put(int* out) {
        if constexpr (N > 0) put<N - 1>(out);
        else *out = 1;  // HERE
    }
    __global__ void k(int* out) { put<1000>(out); }"""
    with pytest.raises(spmd_ascend.AclError) as caught:
        kernels(text).k[1, 1](None)
        rt.aclrtSynchronizeDevice()
    assert marked(text) <= cited(caught.value.findings)
