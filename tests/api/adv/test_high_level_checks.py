"""What the checker, the range checks and the compiler say about high-level calls."""

import numpy as np
import pytest
from high_level import assert_findings
from programs import cited, kernels, marked, run

import spmd_ascend

pytestmark = pytest.mark.full

START = """
using namespace Pattern::Reduce;
#define out(gm, x, count) (PipeBarrier<PIPE_ALL>(), DataCopy(Gm(gm), x, count))
template <typename Body> __aicore__ inline void with_tensors(Body body) {
    LocalMemAllocator<> ub;
    auto x = ub.Alloc<float>(128), y = ub.Alloc<float>(128), kept = ub.Alloc<float>(128), fresh = ub.Alloc<float>(128);
    Duplicate(x, 1, 128);
    Duplicate(kept, 0, 128);
    PipeBarrier<PIPE_ALL>();
    body(x, y, kept, fresh, kept.ReinterpretCast<uint8_t>());
}
constexpr uint32_t rows[] = {8, 5}, column[] = {8, 1}, row[] = {1, 5};
constexpr SoftMaxTiling plan;
using F = const LocalTensor<float>&;
#define TENSORS F x, F y, F kept, F fresh, const LocalTensor<uint8_t>& tmp
"""
FIVE_OF_EIGHT = "for (int i = 0; i < 8; ++i) Duplicate(fresh[8 * i], 1, 5);"

# Each with the kind of its one finding and some words of that, or with nothing.
CASES = {
    "Sin(y, x, tmp, 100); out(gm, kept[96], 8)": ("uninitialized", "as sharedTmpBuffer"),
    "Sin(y, x, tmp, 100); out(gm, kept[104], 24); out(gm + 24, x, 128)": None,
    "Sin<float, true>(y, x, 64); out(gm, x[56], 8)": ("uninitialized", "with isReuseSource"),
    "Sin<float, true>(y, x, 64); out(gm, x[64], 64); out(gm + 64, y, 64)": None,
    "ReduceSum<float, AR, true>(y, x, rows, true); out(gm, x, 8)": ("uninitialized", ""),
    f"{FIVE_OF_EIGHT} ReduceSum<float, AR, true>(y, fresh, tmp, rows, true); out(gm, y, 8)": None,
    f"{FIVE_OF_EIGHT} Sum(y, fresh, SumParams{{8, 8, 6}}); out(gm, y, 8)": ("uninitialized", ""),
    f"{FIVE_OF_EIGHT} SoftMax(y, x, kept, fresh, plan, {{8, 8, 8, 5}}); out(gm, x, 64)": None,
    f"{FIVE_OF_EIGHT} SoftMax(y, fresh, plan, {{8, 8, 8, 5}}); out(gm, y, 64)": ("uninitialized", ""),
    f"{FIVE_OF_EIGHT} SoftMax(y, fresh, plan, {{8, 8, 8, 5}}); if (y.GetValue(12) > 1) out(gm, x, 8)": None,
    "SoftmaxFlashV2(y, y[64], y[96], x, fresh, fresh, fresh, plan, {4, 16, 4, 16}); out(gm, y, 128)": None,
    "SoftmaxFlashV2<float, true>(y, y[64], y[96], x, kept, x, fresh, plan, {4, 16, 4, 16}); out(gm, y, 8)": (
        "uninitialized",
        "",
    ),
    "Where(y, fresh, x, kept.ReinterpretCast<bool>(), 128); out(gm, y, 128)": None,
    "Where(y, x, x, fresh.ReinterpretCast<bool>(), 128); out(gm, y, 128)": ("uninitialized", ""),
    "Tanh(y, x, 129)": ("out-of-bounds", "Tanh"),
    "DataCopy(kept, Gm(gm), 64); Erf(y, x, tmp, 64)": ("pipe-race", "Erf"),
    "Sigmoid(x, x, 64)": ("overlap", "the destination of Sigmoid overlaps a source"),
    "Gelu(x, x, 64); Trunc(x, x); Axpy(x, kept, 2.f, fresh.ReinterpretCast<uint8_t>(), 64); out(gm, x, 128)": None,
    "Gelu(kept[32], x, tmp, 64)": ("overlap", "sharedTmpBuffer of Gelu overlaps an operand"),
    "Cos(y, x, tmp[4], 8)": ("misaligned", "Cos"),
    "Sum(y, x, SumParams{2, 12, 9})": ("fault", "inner of Sum is 12, and must be a multiple of 8"),
    "Mean(y, x, MeanParams{2, 8, 9})": ("fault", "n of Mean is 9, and must be 1 to 8"),
    "ReduceProd<float, RA>(y, x, rows, false)": ("fault", "srcInnerPad of ReduceProd is 0, and must be 1"),
    "Broadcast<float, 2, 0>(y, x, rows, row)": ("fault", "srcShape[1] of Broadcast is 5, and must be a multiple of 8"),
    "Broadcast<float, 2, 0>(y, x, rows, column)": ("fault", "dstShape[1] of Broadcast is 5, and must be 1"),
    "CumSum(y, kept, x, CumSumInfo{2, 4})": ("fault", "inner of CumSum is 4"),
    "if (*gm) SoftMax(y, x, plan, {1, 8, 1, 8}); else SoftMax(x, y, plan, {1, 8, 1, 9})": (
        "fault",
        "oriSrcK of SoftMax is 9",
    ),
    "if (*gm) BroadCast<float, 2, 1>(x, y, rows, column); else Broadcast<float, 2, 1>(y[96], x, rows, column)": (
        "out-of-bounds",
        "Broadcast",
    ),
    "SoftMax(y, x, plan)": ("fault", "srcM of SoftMax is 0"),
    "SoftMax<float, false, true>(y, x, plan, {2, 64, 2, 64})": ("fault", "with isBasicBlock, srcM of SoftMax is 2"),
}
LINES = [
    f"__global__ __vector__ void k{number}(__gm__ float* gm) {{ with_tensors([=](TENSORS) {{ {call}; }}); }}"
    for number, call in enumerate(CASES)
]
SOURCE = START + "\n".join(LINES)


@pytest.fixture(scope="module")
def checked():
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as runtime:
        yield runtime, kernels(SOURCE)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_findings(checked, number):
    assert_findings(*checked, number, CASES, marked(SOURCE.replace(LINES[number], LINES[number] + "// HERE")))


REFUSED = {
    "Sin(Ub<int>(0), Ub<int>(4096), 8)": "does not take this element type",
    "ReduceSum<int, Pattern::Reduce::AR>(Ub<int>(0), Ub<int>(4096), shape, true)": "does not take this element type",
    "Rint(Ub<float>(0), Ub<float>(4096), 8)": "the chosen chip does not have this call",
    "Erf<float, false, EXACT>(Ub<float>(0), Ub<float>(4096))": "no choice of algorithm",
    "Mean<float, half>(Ub<float>(0), Ub<float>(4096), {1, 8, 8})": "accType must be",
}


def test_what_the_2201_does_not_compile():
    start = "constexpr ErfConfig EXACT{ErfAlgo(1)}; constexpr uint32_t shape[] = {1, 8};\n"
    text = start + "".join(
        f"__global__ __vector__ void k{i}() {{ {call}; }}  // HERE\n" for i, call in enumerate(REFUSED)
    )
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(text, device="ascend910b")
    for line, words in zip(sorted(marked(text)), REFUSED.values(), strict=True):
        messages = [finding.message for finding in caught.value.findings if line in cited([finding])]
        assert any(words in message for message in messages), str(caught.value)


@pytest.mark.full
def test_a_falling_sequence_runs_and_may_not_port(rt):
    body = "Arange(Ub<float>(0), 5.f, -2.f, 8); PipeBarrier<PIPE_ALL>(); DataCopy(Gm(out), Ub<float>(0), 8);"
    out = np.zeros(8, np.float32)
    with pytest.warns(RuntimeWarning, match=r"portability\]: diffValue of Arange is below 0"):
        kernels(f"__global__ __vector__ void k(__gm__ float* out) {{ {body} }}").k[1](out)
    assert out.tolist() == list(range(5, -11, -2))


FAR_APART = """
__global__ __vector__ void k() {
    Duplicate(Ub<float>(0), 1.f, 256);
    for (uint32_t at = 8192; at < 200000; at += 2048) SinCos(Ub<float>(4096), Ub<float>(at), Ub<float>(0), 256);
}

int main() {
    aclrtSetDevice(0);
    k<<<1, nullptr>>>();
    return aclrtSynchronizeDevice();
}"""


@pytest.mark.full
def test_a_second_result_far_beyond_all_that_was_touched(tmp_path, monkeypatch):
    """The checker's table of UB grows as it is needed. With this setting, a read past its end finds no zeros."""
    monkeypatch.setenv("MALLOC_PERTURB_", "165")
    done = run(tmp_path, FAR_APART, command="check")
    assert (done.status, done.report["findings"]) == (0, []), done.stderr
