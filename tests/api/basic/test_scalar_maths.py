"""What the vendor's compiler gives scalar code with no header, and helpers that operators use without a manual."""

import numpy as np
import pytest
from claims import on_device
from device import same, samples

import spmd_ascend

pytestmark = pytest.mark.full

MATHS = """
__global__ __vector__ void floats(__gm__ float* x, __gm__ float* y, __gm__ float* out, int count) {
    for (int i = 0; i < count; ++i, out += 4)
        out[0] = abs(x[i]), out[1] = sqrt(x[i]), out[2] = min(x[i], y[i]), out[3] = max(x[i], y[i]);
}
__global__ __vector__ void integers(__gm__ int64_t* x, __gm__ int64_t* out, int count) {
    for (int i = 0; i < count; ++i, out += 4) {
        out[0] = abs(x[i] / 2), out[1] = abs(int8_t(x[i]));
        out[2] = sbitset0(x[i], i % 64), out[3] = sbitset1(x[i], i % 64);
    }
    static_assert(B8_BYTE_SIZE + B16_BYTE_SIZE + B32_BYTE_SIZE + B64_BYTE_SIZE == 15 && BRCB_BROADCAST_NUMBER == 8);
    static_assert(AscendCUtils::GetBitSize(sizeof(half)) == 16);
}"""


@on_device("basic.scalar", MATHS)
def test_values(rt, ops):
    x, y = samples(np.float32, 2, count=500)
    y[(x == 0) & (y == 0)] = 1  # NumPy does not say which zero is the less
    out = np.zeros((len(x), 4), np.float32)
    ops.floats[1](x, y, out, len(x))
    with np.errstate(invalid="ignore"):
        same(out, np.stack([abs(x), np.sqrt(x), np.minimum(x, y), np.maximum(x, y)], 1))

    (x,) = samples(np.int64, count=500)
    out, bit = np.zeros((len(x), 4), np.int64), np.int64(1) << np.arange(len(x)) % 64
    ops.integers[1](x, out, len(x))
    halves = [abs(int(value)) // 2 for value in x]
    same(out, np.stack([halves, abs(x.astype(np.int8).astype(np.int64)), x & ~bit, x | bit], 1))


USE = """
__global__ __vector__ void k(__gm__ float* x) { x[0] = abs(x[0]) + sqrt(x[1]) + max(x[0], x[1]) + abs(int(x[0])); }"""
OWN = """
template <typename T> __aicore__ inline T abs(T x) { return 100; }
__aicore__ inline float sqrt(float x) { return 1000; }
template <typename T> __aicore__ inline T max(T x, T y) { return 10000; }"""


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("", 8.5),
        ("#include <cstdlib>\n#include <cmath>", 8.5),
        ("#include <stdlib.h>\n#include <math.h>\n#include <algorithm>\nusing namespace std;", 8.5),
        ("using namespace AscendC::Std;", 8.5),
        (OWN, 11200),
    ],
    ids=["no header", "C's alone", "std", "Std", "its own"],
)
def test_they_give_way_to_the_libraries_and_the_programs_own(rt, before, value):
    x = np.float32([-1.5, 4])
    spmd_ascend.compile(source=f'#include "kernel_operator.h"\n{before}{USE}').k[1](x)
    assert x[0] == value
