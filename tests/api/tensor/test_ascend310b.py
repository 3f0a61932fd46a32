"""Where the Ascend 310B differs from the 910B, which it otherwise follows."""

import numpy as np
import pytest
from device import same
from programs import cited, kernels, marked

import spmd_ascend
from spmd_ascend.compiler.vendor_flags import VendorFlags

DIFFERENCES = """
#if !defined(__DAV_M300__) || defined(__DAV_C220_VEC__) || __CCE_AICORE__ != 300 || __NPU_ARCH__ != 3002
#error the macros are those of another chip
#endif
template <typename T> __aicore__ LocalTensor<T> Loaded(__gm__ T* x, int count) {
    DataCopy(Ub<T>(0), Gm(x), count);
    PipeBarrier<PIPE_ALL>();
    return Ub<T>(0);
}
template <typename T> __aicore__ void Store(__gm__ T* x, LocalTensor<T> from, int count) {
    PipeBarrier<PIPE_ALL>();
    DataCopy(Gm(x), from, count);
}
__global__ __vector__ void reverse(__gm__ int8_t* x) {
    for (int i = 0; i < 32; ++i) Ub<uint32_t>(4096).SetValue(i, 31 - i);
    Scatter(Ub<int8_t>(8192), Loaded(x, 32), Ub<uint32_t>(4096), 0, 32);
    Store(x, Ub<int8_t>(8192), 32);
}
__global__ __vector__ void magnitudes(__gm__ int16_t* x) {
    Abs(Ub<int16_t>(4096), Loaded(x, 16), 16);
    Store(x, Ub<int16_t>(4096), 16);
}
__global__ __vector__ void below(__gm__ int32_t* x, __gm__ uint8_t* bits) {
    Duplicate(Ub<uint16_t>(4096), uint16_t(0), 16);
    Compares(Ub<uint8_t>(4096), Loaded(x, 64), 40, CMPMODE::LT, 16, 1, {1, 1, 8, 8});
    Store(bits, Ub<uint8_t>(4096), 32);
}
__global__ __vector__ void sum(__gm__ float* x) {
    ReduceSum(Ub<float>(4096), Loaded(x, 256), Ub<float>(8192), 256);
    Store(x, Ub<float>(4096), 8);
}
"""


def test_calls_and_results_that_the_910b_does_not_have():
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend310b"):
        ops = kernels(DIFFERENCES, device="ascend310b", strict=True)
        x = np.arange(32, dtype=np.int8)
        ops.reverse[1](x)
        same(x, np.arange(32)[::-1])
        x = np.arange(-8, 8, dtype=np.int16)
        ops.magnitudes[1](x)
        same(x, abs(np.arange(-8, 8)))
        bits = np.ones(32, np.uint8)
        ops.below[1](np.arange(64, dtype=np.int32), bits)
        same(np.unpackbits(bits[:8], bitorder="little"), np.arange(64) < 16, "the mask counts")
        x = np.zeros(256, np.float32)
        x[::64] = [2**24, 0, 1, 1]  # added in turn, each 1 would be lost
        ops.sum[1](x)
        same(x[:1], 2**24 + 2)


UNPORTABLE = """
__global__ __mix__(0, 1) void k(__gm__ bfloat16_t* x, __gm__ float* y, uint32_t length) {
    SyncAll();  // HERE
    Brcb(Ub<float>(256), Ub<float>(0), 1, {1, 8});  // HERE
    y[0] = float(x[0]);  // HERE
    y[1] = float(length);
    PipeBarrier<PIPE_ALL>();
}"""


@pytest.mark.full
def test_what_the_chip_lacks_gets_a_warning():
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(UNPORTABLE, device="ascend310b", strict=True)
    assert {finding.kind for finding in caught.value.findings} == {"portability"}
    assert cited(caught.value.findings) == marked(UNPORTABLE)
    assert "ascend310b does not have SyncAll" in str(caught.value)


@pytest.mark.parametrize(
    "flag", ["--npu-arch=dav-3002", "--npu-arch=dav-m300", "--npu-soc=Ascend310B4", "--cce-aicore-arch=dav-m300"]
)
def test_each_spelling_of_the_chip(flag):
    assert VendorFlags.taken_from([flag])[0].arch == 3002
