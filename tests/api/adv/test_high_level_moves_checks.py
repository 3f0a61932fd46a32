"""What the checker and the range checks say about the calls that sort, move or filter elements."""

import numpy as np
import pytest
from high_level import assert_findings
from programs import kernels, marked

import spmd_ascend

pytestmark = pytest.mark.full

# `x`, `index` and `mask` are defined. `y`, `z`, `fresh` and `tmp` are not.
START = """
#define out(x, count) (PipeBarrier<PIPE_ALL>(), DataCopy(Gm(gm), (x).template ReinterpretCast<float>(), count))
using F = LocalTensor<float>;
struct Tensors {
    LocalMemAllocator<> ub;
    F x = ub.Alloc<float>(128), y = ub.Alloc<float>(128), fresh = ub.Alloc<float>(128), spare = ub.Alloc<float>(128);
    LocalTensor<uint32_t> index = ub.Alloc<uint32_t>(128), z = ub.Alloc<uint32_t>(128);
    LocalTensor<uint8_t> mask = ub.Alloc<uint8_t>(128), tmp = ub.Alloc<uint8_t>(512);
    __aicore__ __attribute__((noinline)) Tensors() {
        Duplicate(x, 1, 128), Duplicate(index, 0u, 128), Duplicate(mask, uint8_t(0), 128);
        PipeBarrier<PIPE_ALL>();
    }
    __aicore__ __attribute__((noinline)) void top(F from, int k, TopKInfo shape) {
        TopK(y, z.ReinterpretCast<int>(), from, {}, {}, tmp, k, {}, shape);
    }
};
#define TENSORS Tensors t; const F x = t.x, y = t.y, fresh = t.fresh, spare = t.spare; \\
    const auto index = t.index, z = t.z; const auto mask = t.mask, tmp = t.tmp
#define PIPE TPipe pipe; TBuf<> buffer
constexpr SortConfig MERGE{SortType::MERGE_SORT};
constexpr TransposeType MATRIX = TransposeType::TRANSPOSE_ND2ND_ONLY;
"""
UNDEFINED = ("uninitialized", "")
LOAD = "pipe.InitBuffer(buffer, 64); DataCopy(buffer.Get<float>(), Gm(gm + 64), 16)"
MERGE_TWO = (
    "const uint16_t lengths[4] = {8, 8}; uint32_t taken[4]; "
    "MrgSort<float, true>(y, {x, x[16], x, x}, lengths, taken, 3, 1)"
)

# Each with the kind of its one finding and some words of that, or with nothing.
FILLS = {
    "float unset[2]; unset[0] = 1; Fill(Gm(gm), 8, unset[GetBlockIdx() + 1])": UNDEFINED,
    "Fill(Gm(gm), 257, 1.f)": ("out-of-bounds", "Fill"),
    "Fill(Gm(gm), 8, 1.f); Fill(Gm(gm + 8), 8, 1.f)": None,
    "Fill(Gm(gm), 8, 1.f); Fill(Gm(gm + 8), 8, 2.f)": ("pipe-race", "Fill"),
    "Fill(Gm(gm), 8, 1.f); Order<HardEvent::MTE3_V>(); Fill(Gm(gm + 8), 8, 2.f)": None,
    f"Fill(Gm(gm), 8, 0.f); {LOAD}": ("pipe-race", "Fill"),
    f"Fill(Gm(gm), 8, 0.f); Order<HardEvent::MTE3_MTE2>(); {LOAD}": None,
}
ON_TENSORS = {
    "F s; Concat(s, x, spare, 4); Sort<float, true>(y, s, index, spare, 2); out(y, 128)": None,
    "Sort<float, true>(y, x, index, y, 2)": ("overlap", "sharedTmpBuffer of Sort"),
    "Sort<float, true>(y[8], x, index, spare, 2)": ("out-of-bounds", "Sort"),
    "Sort<float, true>(y, x, index, spare, 256)": ("fault", "repeatTime of Sort is 256"),
    "Sort<float, true>(y, x, z, spare, 2); Extract(fresh, z, y, 2); out(fresh, 64)": None,
    "Sort<float, true>(y, x, z, spare, 2); Extract(fresh, index, y, 2); out(index, 64)": UNDEFINED,
    f"{MERGE_TWO}; out(y, taken[0] + taken[1])": None,
    "Sort(y, z, x, tmp, 100); out(z, 96); gm += 128; out(x, 128)": None,
    "Sort<float, true>(y, z, x, tmp, 100); out(x, 8)": ("uninitialized", "with isReuseSource"),
    "Sort(x, z, x, tmp, 100)": ("overlap", "the destination of Sort"),
    "Sort<float, false, MERGE>(y, x, tmp, 96)": ("out-of-bounds", "Sort"),
    "Sort<float, false, MERGE>(y, x, tmp, 40)": ("fault", "calCount of Sort is 40"),
    "Duplicate(fresh, 1, 20); t.top(fresh, 8, {1, 32, 20}); out(y, 8); gm += 8; out(z, 8)": None,
    "Duplicate(fresh, 1, 20); t.top(fresh, 8, {1, 32, 21}); out(z, 8)": UNDEFINED,
    "t.top(x, 21, {1, 32, 20})": ("fault", "k of TopK is 21, and must be 1 to 20"),
    "t.top(x, 2, {1, 40, 20})": ("fault", "inner of TopK is 40"),
    "PhiloxRandom(y, {1, 2}, {3, 4, 5, 6}, 129)": ("out-of-bounds", "PhiloxRandom"),
    "PhiloxRandom(y, {1, 2}, {3, 4, 5, 6}, {4, 2, 8})": ("fault", "stride of PhiloxRandom is 4"),
    "Duplicate(fresh, 1, 5); Pad(y, fresh, {0, 3, 0}, PadTiling{1, 8, 5}); out(y, 8)": None,
    "Duplicate(y, 1, 64); Pad(y, x, {0, 2, 0}, PadTiling{8, 5, 5}); out(y, 8)": UNDEFINED,
    "Pad(y, x, {2, 2, 0}, PadTiling{8, 5, 5})": ("fault", "leftPad + rightPad of Pad is 4, and must be 0 to 3"),
    "UnPad(y, x, {0, 8}, UnPadTiling{2, 16})": ("fault", "rightPad of UnPad is 8"),
    "Transpose(x, x, MATRIX, {8, 16, 8})": ("overlap", "the destination of Transpose"),
    "Transpose(y, x, TransposeType::TRANSPOSE_ND2ND_B16, {8, 16, 8})": ("fault", "transposeType of Transpose is 10"),
    "DropOut(y, fresh, mask, tmp, 0.5f, {2, 32, 32}); out(y, 64)": None,
    "DropOut(y, x, tmp, 0.5f, {2, 32, 32}); out(y, 64)": UNDEFINED,
    "DropOut(y, x, mask, 0.f, {2, 32, 32})": ("fault", "keepProb of DropOut is 0"),
    "DataCopy(spare, Gm(gm), 64); UnPad(spare, x, {0, 1}, UnPadTiling{2, 16})": ("pipe-race", "UnPad"),
    "Select(y, 1.f, fresh, mask, tmp, {2, 16, 32}); out(y, 32)": None,
    "Select(y, fresh, 1.f, mask, tmp, {2, 16, 32}); out(y, 32)": UNDEFINED,
    "Select(y, x, 1.f, mask, tmp, {2, 16, 16})": ("fault", "maskLastAxis of Select is 16"),
}
CASES = {f"PIPE; {call}": wanted for call, wanted in FILLS.items()}
CASES |= {f"TENSORS; {call}": wanted for call, wanted in ON_TENSORS.items()}
LINES = [f"__global__ __vector__ void k{number}(__gm__ float* gm) {{ {call}; }}" for number, call in enumerate(CASES)]
SHORT = "__global__ __vector__ void too_short(__gm__ float*) { TENSORS; Sort<float, true>(y, x, index, spare[8], 2); }"
SOURCE = START + "\n".join([*LINES, SHORT])


@pytest.fixture(scope="module")
def checked():
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as runtime:
        yield runtime, kernels(SOURCE)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_findings(checked, number):
    assert_findings(*checked, number, CASES, marked(SOURCE.replace(LINES[number], LINES[number] + "// HERE")))


def test_a_full_sort_needs_a_second_list_of_records(checked):
    _, ops = checked
    with pytest.warns(RuntimeWarning, match="480 bytes of scratch space, and needs at least 512"):
        ops.too_short[1](np.zeros(1, np.float32))
