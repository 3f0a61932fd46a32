"""What the checker, the range checks and the compiler say about normalisation and quantisation."""

import numpy as np
import pytest
from programs import cited, kernels, marked

import spmd_ascend

pytestmark = pytest.mark.full

# `x` and `ones` are defined, `y` and `z` are not, and `ragged` has 5 defined columns in each row of 8.
START = """
#define out(x, count) (PipeBarrier<PIPE_ALL>(), DataCopy(Gm(gm), (x).ReinterpretCast<float>(), count))
#define use(value) (PipeBarrier<PIPE_ALL>(), Gm(gm).SetValue(0, value))
constexpr RmsNormTiling rms{1, 8, 8, 5, 0.2f};
constexpr LayerNormTiling layer{1, 8, 8, 5};
constexpr LayerNormGradTiling gradient{0, 1, 8, 8, 5};
constexpr LayerNormGradBetaTiling sums{0, 1, 8, 8, 5};
constexpr LayerNormSeparateTiling separate{8, 5};
constexpr DeepNormTiling deep{1, 8, 8, 8};
constexpr GroupNormTiling groups{1, 8, 5, 8};
constexpr NormalizeConfig ONE_ROW{{}, 1};
constexpr QuantizeConfig GROUPS{QuantizePolicy::PER_GROUP, false};
// Clang crashes on code that refers to a config which is a static variable of a template.
template <typename T> __aicore__ void with_static_configs(LocalTensor<T> y, LocalTensor<T> z, LocalTensor<T> x) {
    static constexpr LayerNormConfig layer{};
    static constexpr NormalizeConfig normal{};
    static constexpr WelfordUpdateConfig update{};
    static constexpr WelfordFinalizeConfig finalize{};
    static constexpr AscendQuantConfig quant{true};
    static constexpr AscendDeQuantConfig dequant{};
    static constexpr AscendAntiQuantConfig antiquant{};
    static constexpr auto quant_policy = AscendQuantPolicy::PER_TOKEN;
    static constexpr auto dequant_policy = AscendDeQuantPolicy::PER_TOKEN;
    static constexpr auto antiquant_policy = AscendAntiQuantPolicy::PER_TOKEN;
    const auto bytes = z.template ReinterpretCast<int8_t>();
    LayerNorm<T, T, false, layer>(y, z, z[8], x, x, x, 1, {1, 8, 8}, separate);
    Normalize<T, T, false, normal>(y, z, x, x, x, x, x, 1, {1, 8, 8});
    WelfordUpdate<T, T, false, update>(y, z, x, x, x, {1, 8, 8, 1});
    WelfordFinalize<false, finalize>(y, z, x, x, {1, 8, 1, 8});
    AscendQuant<T, false, quant>(bytes, x, 1.f, 0.f, 32);
    AscendQuant<int8_t, T, T, false, quant, quant_policy>(bytes, x, x, x, {1, 32, 32});
    AscendDequant<T, T, T, dequant, dequant_policy>(y, x, x, x, {1, 32, 32});
    AscendAntiQuant<T, int8_t, T, antiquant, antiquant_policy>(y, bytes, x, x, {1, 32, 32});
}
__global__ __vector__ void k(__gm__ float* gm, int which) {
    LocalMemAllocator<> ub;
    auto x = ub.Alloc<float>(128), y = ub.Alloc<float>(128), z = ub.Alloc<float>(128), ones = ub.Alloc<float>(128);
    auto ragged = ub.Alloc<float>(128);
    auto tmp = ones.ReinterpretCast<uint8_t>();
    auto bytes = y.ReinterpretCast<int8_t>();
    auto ints = x.ReinterpretCast<int32_t>();
    Duplicate(x, 1, 128);
    Duplicate(ones, 1, 128);
    for (int i = 0; i < 8; ++i) Duplicate(ragged[8 * i], 1, 5);
    PipeBarrier<PIPE_ALL>();
    switch (which) {
"""

# Each with the kind of its one finding and some words of that, or with nothing.
ON_2201 = {
    "RmsNorm(y, ragged, ragged, 1, rms); use(y.GetValue(60))": None,
    "RmsNorm(y, ragged, ones, 1, rms); use(y.GetValue(61))": ("uninitialized", ""),
    "RmsNorm(y, x, x, tmp, 1, rms); out(ones[32], 8)": ("uninitialized", "as sharedTmpBuffer"),
    "RmsNorm(y, x, x, tmp, 1, rms); out(ones[40], 88)": None,
    "tmp.SetSize(16); RmsNorm(y, x, x, tmp, 1, rms)": ("out-of-bounds", "32"),
    "RmsNorm(y, x, ones, z.GetValue(0), rms); out(y, 8)": ("uninitialized", ""),
    "AscendQuant(bytes, x, z.GetValue(0), 0.f, 32); out(y, 8)": ("uninitialized", ""),
    "Normalize(y, z, x, x, x, x, x, z.GetValue(9), {1, 8, 8}); out(y, 8)": ("uninitialized", ""),
    "RmsNorm(y, x, y[8], 1, rms)": ("overlap", "the destination of RmsNorm overlaps a source"),
    "RmsNorm(y[72], x, ones, 1, rms)": ("out-of-bounds", "RmsNorm"),
    "DataCopy(ones, Gm(gm), 8); RmsNorm(y, x, ones, 1, rms)": ("pipe-race", "RmsNorm"),
    "RmsNorm(y, x, ones, 1, {})": ("fault", "bLength * sLength of RmsNorm is 0"),
    "RmsNorm(y, x, ones, 1, {1, 1, 8, 8})": ("fault", "reciprocalOfHLength of RmsNorm is 0"),
    "RmsNorm<float, true>(y, x, ones, 1, rms)": ("fault", "with isBasicBlock, hLength of RmsNorm is 8"),
    "LayerNorm(y, z, z[8], ragged, ragged, ragged, 1, layer); out(z, 16); use(y.GetValue(60))": None,
    "LayerNorm(y, z, x[8], x, ones, ones, 1, layer)": ("overlap", "LayerNorm"),
    "LayerNorm<float, true>(y, z, z[8], x, ones, ones, 1, layer); out(x, 8)": ("uninitialized", "with isReuseSource"),
    "LayerNorm(y, z, z[8], ragged, ragged, ragged, 1, {8, 5, 8}, separate); out(z, 16); use(y.GetValue(60))": None,
    "LayerNorm(y, z, z[8], ragged, ones, ones, 1, {8, 6, 8}, separate); out(z, 8)": ("uninitialized", ""),
    "LayerNorm(x, z, z[8], x, ones, ones, 1, {8, 5, 8}, separate)": ("overlap", "LayerNorm"),
    "LayerNorm(y, z, z[16], x, ones, ones, 1, {9, 5, 8}, separate)": ("fault", "aLength of LayerNorm is 9"),
    "Normalize(y, z, z[8], ones, x, ones, ones, 1, {8, 8, 8}); out(z, 8)": None,
    "Normalize(y, z, z[8], ones, x, ones, ones, 1, {8, 8, 8}); out(y, 8)": ("uninitialized", ""),
    "Normalize(y, z, ones, ones, x, ones, ones, 1, {2, 5, 12})": ("fault", "rLengthWithPadding of Normalize is 12"),
    "Normalize<float, float, false, ONE_ROW>(y, z[1], x, x, x, x, x, 1, {1, 8, 8})": ("misaligned", "Normalize"),
    "DeepNorm(x, z, z[8], x, ones, ones, ones, 1, 1, deep)": ("overlap", "DeepNorm"),
    "DeepNorm(y, z, z[8], x, ones, ones, ones, 1, 1, {1, 1, 2048, 8})": ("fault", "hLength of DeepNorm is 2048"),
    "GroupNorm(y, z, z[8], ragged, ones, ones, 1, groups); out(z, 16); use(y.GetValue(60))": None,
    "GroupNorm(y, z, z[8], x, ones, ones, 1, {1, 8, 8, 3})": ("fault", "c of GroupNorm is 8, and must be a multiple"),
    "BatchNorm(y, z, z[8], ragged, ones, ones, 1, {8, 8}); use(y.GetValue(60) + z.GetValue(12))": None,
    "BatchNorm(y, z, z[8], ragged, ones, ones, 1, {8, 8}); use(z.GetValue(5))": ("uninitialized", ""),
    "LayerNormGrad(y, z, ragged, x, ones, ones, ragged, 1, gradient); out(z, 64); use(y.GetValue(60))": None,
    "LayerNormGradBeta(y, z, ragged, x, sums); out(z, 8); use(y.GetValue(4))": None,
    "LayerNormGradBeta(y, z, ragged, x, sums); out(y, 8)": ("uninitialized", ""),
    "WelfordUpdate(y, z, ones, ragged, x, {1, 8, 8, 1}); out(y, 8); use(z.GetValue(4))": None,
    "WelfordUpdate(x, ones, x, ones, ragged, {1, 8, 5, 1}); out(x, 8)": None,
    "WelfordUpdate(x, z, x[8], ones, ones, {1, 16, 16, 1})": ("overlap", "WelfordUpdate"),
    "WelfordUpdate(y, z, x, x, x, {2, 8, 8, 1})": ("fault", "rnLength of WelfordUpdate is 2, and must be 1"),
    "WelfordFinalize(y, z, x, ragged, {1, 8, 1, 8, 0, 0, 1, 1}); use(y.GetValue(0))": None,
    "WelfordFinalize(y, z, x, ragged, {1, 8, 1, 8, 0, 0, 1, 1}); use(z.GetValue(0))": ("uninitialized", ""),
    "WelfordFinalize(y, z, x, x, {1, 8, 1, 4, 0, 4, 1, 1})": ("fault", "tailCountLength of WelfordFinalize is 4"),
    "AscendQuant(bytes, ragged, 2.f, 0.f, 32); use(bytes.GetValue(28))": None,
    "AscendQuant(bytes, x, ragged, 0.f, 32, 64); use(bytes.GetValue(61))": ("uninitialized", ""),
    "AscendQuant(bytes, ones, tmp, 2.f, 0.f, 32)": ("overlap", "sharedTmpBuffer of AscendQuant overlaps an operand"),
    "AscendQuant(bytes, x, ones, 0.f, 32, 48)": (
        "fault",
        "calCount of AscendQuant is 48, and must be a multiple of 32",
    ),
    "AscendDequant(y, ints, ragged, {4, 8, 5}); use(y.GetValue(28))": None,
    "AscendDequant(ones, ints, 2.f, {4, 8, 5}); use(ones.GetValue(29))": ("uninitialized", ""),
    "AscendDequant(x, ints, 2.f, {4, 8, 8})": ("overlap", "AscendDequant"),
    "AscendDequant(y, ints, 2.f, {4, 8, 9})": ("fault", "calCount of AscendDequant is 9, and must be 1 to 8"),
    "auto h = z.ReinterpretCast<half>(); AscendAntiQuant<int8_t, half, false>(h, bytes, h, h, 2)": (
        "fault",
        "scaleHeight of AscendAntiQuant is 0",
    ),
}
ON_3510 = {
    "with_static_configs(y, z, x); out(y, 32)": None,
    "Normalize<float, float, false, ONE_ROW>(y, z[1], x[3], x[5], x, x, x, tmp, 1, {1, 8, 8}); out(ones, 128)": None,
    "Normalize<float, float, false, ONE_ROW>(y, z, x, x, x, x, x, 1, {2, 8, 8})": (
        "fault",
        "aLength of Normalize is 2",
    ),
    "Quantize<GROUPS>(bytes, x, tmp, ragged, z, {2, 64, 32}); out(bytes, 32)": None,
    "Quantize<GROUPS>(bytes, x, z, 0, {2, 64, 32}); out(bytes, 32)": ("uninitialized", ""),
    "Quantize<GROUPS>(bytes, y, ones, 0, {2, 64, 32})": ("overlap", "Quantize"),
    "Quantize<GROUPS>(bytes, x, ones, 0, {3, 64, 32})": ("out-of-bounds", "Quantize"),
    "Quantize<GROUPS>(bytes, x, ones, 0, {2, 64})": ("fault", "groupSize of Quantize is 0"),
    "Quantize<GROUPS>(bytes, x, ones, 0, {2, 40, 32})": ("fault", "n of Quantize is 40, and must be a multiple of 32"),
}


@pytest.mark.parametrize(("device", "cases"), [("ascend910b", ON_2201), ("ascend950", ON_3510)], ids=["2201", "3510"])
def test_findings(device, cases):
    # A race or an overrun hides later undefined values in its tensor, so those cases come last.
    cases = dict(sorted(cases.items(), key=lambda case: bool(case[1]) and case[1][0] != "uninitialized"))
    lines = [f"case {number}: {{ {call}; break; }}" for number, call in enumerate(cases)]
    source = START + "\n".join(lines) + "\n}}"
    ops, wrong = kernels(source, device=device), []
    with spmd_ascend.Runtime(backend="local", workers=1, check=True, device=device) as runtime:
        for number, (line, wanted) in enumerate(zip(lines, cases.values(), strict=True)):
            earlier = len(runtime.findings)
            try:
                ops.k[1](np.zeros(256, np.float32), number)
            except spmd_ascend.AclError:
                assert wanted, line
            found = runtime.findings[earlier:]
            report = "\n".join(map(str, found))
            is_right = [finding.kind for finding in found] == ([wanted[0]] if wanted else [])
            if wanted:
                is_right &= wanted[1] in report and marked(source.replace(line, line + "// HERE")) <= cited(found)
            if not is_right:
                wrong.append(f"{line}\n{report}")
    assert not wrong, "\n\n".join(wrong)


REFUSED = {
    "RmsNorm(Ub<bfloat16_t>(0), Ub<bfloat16_t>(0), Ub<bfloat16_t>(0), 1, {})": "does not take this element type",
    "LayerNorm<float, float, false, VARIANCE>(F, F, F, F, F, F, 1, {}, {})": "isOutputRstd must be true",
    "Normalize(F, F, F, F, F, Ub<half>(0), Ub<half>(0), 1, {})": "gamma and beta must have",
    "WelfordFinalize<false, CORRECTED>(F, F, F, F, {})": "has no isCorrection",
    "AscendQuant(Ub<int8_t>(0), Ub<bfloat16_t>(0), 1.f, 0.f)": "does not take this element type",
    "AscendDequant(Ub<half>(0), Ub<int>(0), F, {1, 8, 8})": "does not take this element type",
    "Quantize<WHOLE>(Ub<int8_t>(0), F, 1.f, 0.f, {1, 32})": "the chosen chip does not have this call",
}


def test_what_the_2201_does_not_compile():
    text = """#define F Ub<float>(0)
    constexpr LayerNormConfig VARIANCE{false, false, false, false};
    constexpr WelfordFinalizeConfig CORRECTED{true};
    constexpr QuantizeConfig WHOLE{QuantizePolicy::PER_TENSOR, true};
    """
    text += "".join(f"__global__ __vector__ void k{i}() {{ {call}; }}  // HERE\n" for i, call in enumerate(REFUSED))
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(text, device="ascend910b")
    for line, words in zip(sorted(marked(text)), REFUSED.values(), strict=True):
        messages = [finding.message for finding in caught.value.findings if line in cited([finding])]
        assert any(words in message for message in messages), str(caught.value)
