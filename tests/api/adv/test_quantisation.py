"""The quantisation calls, against NumPy and ml_dtypes, bit for bit."""

import high_level
import ml_dtypes
import numpy as np
import pytest
from claims import on_device
from device import BF16
from high_level import Case

pytestmark = pytest.mark.full

F16, F32, S8 = np.float16, np.float32, np.int8
E4M3, E5M2, E2M1 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn
RANDOM = np.random.default_rng(0)


def uniform(dtype, *shape, most=4):
    return RANDOM.uniform(-most, most, shape).astype(dtype)


def whole(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def spread(factors, like, group=None):
    """Gives each element of `like` its factor. Only an axis with fewer factors than elements has groups."""
    for axis, length in enumerate(like.shape):
        if factors.shape[axis] not in (1, length):
            factors = factors.repeat(group or length // factors.shape[axis], axis).take(range(length), axis)
    return factors.astype(F32)


def to_int8(values, rounding=np.rint):
    return rounding(values).clip(-128, 127).astype(S8)


def away(values):
    return np.trunc(values.astype(np.float64) + np.copysign(0.5, values))


def as_bytes(dtype):
    return lambda values: values.astype(dtype).view(np.uint8)


def packed(codes):
    codes = codes.view(np.uint8) & 15
    return codes[..., 0::2] | codes[..., 1::2] << 4


def quantise(
    dtype, call, shape, factors=None, *, step=F32, to=to_int8, offset=None, scale_type=None, slot="a", most=40
):
    """With no `factors` the scale is 2.3. An `offset` that is None is a tensor. The 2201 has only steps in half."""
    given = {"b": uniform(dtype, *shape, most=most)}
    if factors:
        given |= {name: uniform(scale_type or dtype, *factors) for name in "cd"}

    def wanted(b, c=None, d=None):
        scale = F32(2.3) if c is None else spread(c, b, 32)
        shift = spread(d, b, 32) if offset is None else F32(offset)
        return {slot: to(b.astype(step) * scale.astype(step) + shift.astype(step))}

    return Case(dtype, call, given, wanted, only_3510=step is F32)


def dequantise(dtype, call, shape, factors=None, *, source=np.int32, scale_type=F32, only_3510=True):
    given = {"b": uniform(source, *shape, most=9000)}
    if factors:
        given["c"] = uniform(scale_type, *factors)

    def wanted(b, c=None):
        return {"a": (b.astype(F32) * (F32(2.3) if c is None else spread(c, b, 32))).astype(dtype)}

    return Case(dtype, call, given, wanted, only_3510=only_3510)


def antiquantise(
    dtype,
    call,
    values,
    factors=None,
    *,
    step=F32,
    offset=None,
    group=None,
    stored=None,
    scale_type=None,
    only_3510=False,
):
    """With no `factors` the scale is 2.5. An `offset` that is None is a tensor."""
    given = {"b": values if stored is None else stored}
    if factors:
        given |= {name: uniform(scale_type or dtype, *factors) for name in "cd"}

    def wanted(b, c=None, d=None):
        scale = F32(2.5) if c is None else spread(c, values, group)
        shift = spread(d, values, group) if offset is None else F32(offset)
        return {"a": ((values.astype(step) + shift.astype(step)) * scale.astype(step)).astype(dtype)}

    return Case(dtype, call, given, wanted, only_3510=only_3510)


def from_float4(dtype, call, shape, factors):
    values, exponents = uniform(E2M1, *shape, most=6), RANDOM.integers(120, 135, factors, np.uint8)
    results = {"a": (values.astype(F32) * spread(2.0 ** (exponents - 127.0), values, 32)).astype(dtype)}
    return Case(dtype, call, {"b": packed(values), "c": exponents}, lambda b, c: results, only_3510=True)


def padded_rows(b, c):
    """5 of 8 columns, in rows of 16. The scales are the low halves of 64 bits."""
    rows = np.full((3, 16), 0x5555, np.uint16).view(F16)
    rows[:, :5] = b[:, :5].astype(F32) * c[:, 0]
    return {"a": rows}


def to_float4(values):
    return packed(values.astype(E2M1))


I8, I32, FLOAT4, NONE = "As<int8_t>", "As<int32_t>", "As<fp4x2_e2m1_t>", -0.0
QUANTISED = [
    quantise(F32, f"AscendQuant({I8}(a), b, 2.3f, 0.9f, 1022)", (1, 1022), step=F16, offset=0.9, most=70),
    quantise(F16, f"b.SetSize(96); AscendQuant<T>({I8}(b), b, tmp, 2.3f, 1)", (1, 96), step=F16, offset=1, slot="b"),
    quantise(F16, f"AscendQuant<T, false, COUNTS>({I8}(a), b, tmp, 2.3f, 1, 8)", (1, 128), step=F16, offset=1),
    quantise(F16, f"AscendQuant({I8}(a), b, c, T(0.5), 64, 192)", (3, 64), (1, 64), step=F16, offset=0.5),
    quantise(F32, f"AscendQuant<T>({I8}(a), b, tmp, c, d, 32, 32, 160)", (5, 32), (1, 32), step=F16),
    quantise(F32, f"c.SetSize(64), d.SetSize(64); AscendQuant({I8}(a), b, c, d)", (32, 64), (1, 64), step=F16),
    quantise(BF16, "AscendQuant(As<fp8_e4m3fn_t>(a), b, 2.3f, 0.9f, 64)", (1, 64), to=as_bytes(E4M3), offset=0.9),
    quantise(
        F32,
        "AscendQuant<fp8_e5m2_t, T>(As<fp8_e5m2_t>(a), b, c, d, 32, 32, 64)",
        (2, 32),
        (1, 32),
        to=as_bytes(E5M2),
    ),
    quantise(
        F16,
        f"AscendQuant<int8_t, T, T, false, FLOORED, QUANT_TOKEN>({I8}(a), b, tmp, c, d, {{5, 64, 320}})",
        (5, 64),
        (5, 1),
        to=lambda values: to_int8(values, np.floor),
    ),
    quantise(
        BF16,
        f"AscendQuant<int8_t, T, float, false, DOWN, QUANT_GROUP>({I8}(a), b, As<float>(c), 3.f, {{40, 32, 1280, 32}})",
        (40, 32),
        (2, 32),
        scale_type=F32,
        offset=3,
    ),
    quantise(F32, f"Quantize<Q_TENSOR>({I8}(a), b, 2.3f, 0.9f, {{2, 512}})", (2, 512), offset=0.9, most=70),
    quantise(
        F16,
        f"Quantize<Q_CHANNEL>({I8}(a), b, tmp, c, T(0.5), {{9, 64}})",
        (9, 64),
        (1, 64),
        to=lambda values: to_int8(values, away),
        offset=0.5,
    ),
    # fp8 has no CAST_CEIL, and falls back to CAST_RINT.
    quantise(F16, "Quantize<Q_TOKEN>(As<fp8_e4m3fn_t>(a), b, c, d, {3, 32})", (3, 32), (3, 1), to=as_bytes(E4M3)),
    quantise(
        BF16,
        f"Quantize<Q_GROUP>({FLOAT4}(a), b, c, 0, {{3, 128, 32}})",
        (3, 128),
        (3, 4),
        to=to_float4,
        offset=NONE,
        most=2,
    ),
    # hifloat8_t has no CAST_RINT. Its steps are 1/8 from 1 to 2, where the codes start at 8, and ties go away from 0.
    Case(
        F32,
        "Quantize<Q_TENSOR>(As<hifloat8_t>(a), b, 0.5f, 1.f, {1, 32})",
        {"b": F32([0, 0.125, 0.375, 1.5] * 8)},
        lambda b: {"a": np.uint8([8, 9, 10, 14] * 8)},
        only_3510=True,
    ),
]
DEQUANTISED = [
    dequantise(F32, f"AscendDequant(a, {I32}(b), c, {{5, 24, 24}})", (5, 24), (1, 24), only_3510=False),
    dequantise(BF16, f"AscendDequant(a, {I32}(b), 2.3f, tmp, {{3, 16, 16}})", (3, 16), only_3510=False),
    dequantise(
        BF16, f"AscendDequant(a, {I32}(b), c, {{1, 64, 16}})", (4, 16), (1, 16), scale_type=BF16, only_3510=False
    ),
    dequantise(
        F32,
        f"AscendDequant<T, T, DeQuantMode::DEQUANT_WITH_MULTI_ROW>(a, {I32}(b), c, tmp, {{1, 64, 16}})",
        (1, 16),
        (1, 16),
        only_3510=False,
    ),
    dequantise(F32, f"b.SetSize(32); AscendDequant(a, {I32}(b), c, 8)", (4, 8), (1, 8), only_3510=False),
    dequantise(
        F32, f"b.SetSize(48), c.SetSize(16); AscendDequant(a, {I32}(b), c, tmp)", (3, 16), (1, 16), only_3510=False
    ),
    dequantise(
        F16,
        f"AscendDequant<T, int, T, ACROSS, DEQUANT_GROUP>(a, {I32}(b), c, d, {{3, 80, 240, 32}})",
        (3, 80),
        (3, 3),
        scale_type=F16,
    ),
    dequantise(F32, f"Dequantize<D_TENSOR>(a, {I32}(b), 2.3f, 0, {{3, 8}})", (3, 8)),
    dequantise(BF16, f"Dequantize<D_CHANNEL>(a, {I32}(b), As<float>(c), d, tmp, {{3, 16}})", (3, 16), (1, 16)),
    dequantise(F32, "Dequantize<D_TOKEN>(a, b, c, LocalTensor<T>(), {7, 8})", (7, 8), (7, 1), source=F32),
    dequantise(F16, f"Dequantize<D_GROUP>(a, {I32}(b), As<float>(c), d, {{70, 16, 32}})", (70, 16), (3, 16)),
]
# Its padding is undefined, so the checker would rightly object when the bench stores it.
PADDED = Case(
    F16,
    f"AscendDequant(a, {I32}(b), As<uint64_t>(c), {{3, 8, 5}})",
    {"b": uniform(np.int32, 3, 8, most=9000), "c": uniform(F32, 5, 2)},
    padded_rows,
)
NIBBLES = RANDOM.integers(-8, 8, (4, 64), S8)
ANTI = "AscendAntiQuant<int8_t, T, {}>(a, As<int8_t>(b), {})".format
SHAPED = "const uint32_t shape[] = {2, 32}; d.SetShapeInfo(ShapeInfo(2, shape));"
ANTIQUANTISED = [
    antiquantise(F16, ANTI("false", "d, c, tmp, 6, {1, 64, 1, 64}"), whole(S8, 6, 64), (1, 64), step=F16),
    antiquantise(BF16, SHAPED + ANTI("false", "d, c, 6"), whole(S8, 6, 32), (2, 32)),
    antiquantise(BF16, ANTI("true", "d, c, tmp, 64, {5, 2, 5, 2}"), whole(S8, 5, 64), (5, 2)),
    antiquantise(F16, ANTI("true", "c, tmp, 32, {0, 0, 5, 1}"), whole(S8, 5, 32), (5, 1), step=F16, offset=NONE),
    antiquantise(F16, "b.SetSize(32); " + ANTI("false", "T(0.3), T(2.5), 2"), whole(S8, 2, 32), step=F16, offset=0.3),
    antiquantise(BF16, "b.SetSize(32); " + ANTI("true", "T(2.5), tmp, 32"), whole(S8, 2, 32), offset=NONE),
    antiquantise(
        F16,
        "AscendAntiQuant<fp8_e4m3fn_t, T, false>(a, As<fp8_e4m3fn_t>(b), d, c, 3, {1, 32, 1, 32})",
        uniform(E4M3, 3, 32, most=400),
        (1, 32),
        only_3510=True,
    ),
    from_float4(
        BF16,
        f"b.SetSize(1024); AscendAntiQuant<fp4x2_e2m1_t, T, false>(a, {FLOAT4}(b), As<fp8_e8m0_t>(c), 64)",
        (64, 64),
        (2, 64),
    ),
    from_float4(
        F16,
        f"b.SetSize(96); AscendAntiQuant<fp4x2_e2m1_t, T, true>(a, {FLOAT4}(b), As<fp8_e8m0_t>(c), tmp, 128)",
        (3, 128),
        (3, 4),
    ),
    antiquantise(
        F32,
        f"AscendAntiQuant<T, int8_t, T, TURNED, ANTI_GROUP>(a, {I8}(b), c, d, {{40, 32, 1280, 32}})",
        whole(S8, 40, 32),
        (2, 32),
        group=32,
        only_3510=True,
    ),
    antiquantise(
        F16, f"AntiQuantize<A_TENSOR>(a, {I8}(b), T(2.5), T(3), {{2, 32}})", whole(S8, 2, 32), offset=3, only_3510=True
    ),
    antiquantise(
        F16, f"AntiQuantize<A_CHANNEL>(a, {I8}(b), c, d, tmp, {{8, 64}})", whole(S8, 8, 64), (1, 64), only_3510=True
    ),
    antiquantise(
        BF16,
        "AntiQuantize<A_TOKEN>(a, As<fp8_e5m2_t>(b), As<float>(c), As<float>(d), {3, 32})",
        uniform(E5M2, 3, 32, most=400),
        (3, 1),
        scale_type=F32,
        only_3510=True,
    ),
    from_float4(BF16, f"AntiQuantize<A_GROUP>(a, {FLOAT4}(b), As<fp8_e8m0_t>(c), 0, {{3, 64, 32}})", (3, 64), (3, 2)),
]
INT4 = antiquantise(
    F16,
    "AscendAntiQuant<int4b_t, T, false>(a, As<int4b_t>(b), d, c, 4, {2, 64, 2, 64})",
    NIBBLES,
    (2, 64),
    step=F16,
    stored=packed(NIBBLES),
)
CONFIGS = """
constexpr AscendQuantConfig COUNTS = {128, 0, 0, 512}, FLOORED = {true, 1, RoundMode::CAST_FLOOR}, DOWN = {true, 0};
constexpr AscendQuantPolicy QUANT_TOKEN = AscendQuantPolicy::PER_TOKEN, QUANT_GROUP = AscendQuantPolicy::PER_GROUP;
constexpr QuantizeConfig Q_TENSOR{QuantizePolicy::PER_TENSOR, true}, Q_GROUP{QuantizePolicy::PER_GROUP, false},
    Q_CHANNEL{QuantizePolicy::PER_CHANNEL, true, RoundMode::CAST_ROUND, -1},
    Q_TOKEN{QuantizePolicy::PER_TOKEN, true, RoundMode::CAST_CEIL};
constexpr AscendDeQuantConfig ACROSS{false, 1};
constexpr AscendDeQuantPolicy DEQUANT_GROUP = AscendDeQuantPolicy::PER_GROUP;
constexpr DequantizeConfig D_TENSOR{DequantizePolicy::PER_TENSOR}, D_CHANNEL{DequantizePolicy::PER_CHANNEL},
    D_TOKEN{DequantizePolicy::PER_TOKEN}, D_GROUP{DequantizePolicy::PER_GROUP, false, 0};
constexpr AscendAntiQuantConfig TURNED{true, true, 1};
constexpr AscendAntiQuantPolicy ANTI_GROUP = AscendAntiQuantPolicy::PER_GROUP;
constexpr AntiQuantizeConfig A_TENSOR{AntiQuantizePolicy::PER_TENSOR, true},
    A_TOKEN{AntiQuantizePolicy::PER_TOKEN, true},
    A_CHANNEL{AntiQuantizePolicy::PER_CHANNEL, true},
    A_GROUP{AntiQuantizePolicy::PER_GROUP, false};
"""
SHARED = [*QUANTISED, *DEQUANTISED, *ANTIQUANTISED]
ON_3510, ON_2201 = [*SHARED, PADDED], [*high_level.on_both_chips(SHARED), INT4]


@on_device("adv.quant", high_level.source(ON_3510, CONFIGS))
def test_on_the_3510(rt, ops):
    high_level.check(ops, ON_3510)


@on_device("adv.quant", high_level.source(ON_2201, CONFIGS), device="ascend910b")
def test_on_the_2201(ops):
    high_level.check_on_2201(ops, ON_2201)
