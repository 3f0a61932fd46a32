"""The high-level calls that work element for element, against NumPy in double precision."""

import math
from fractions import Fraction

import high_level
import numpy as np
import pytest
from claims import on_device
from device import BF16, samples
from high_level import Case

pytestmark = pytest.mark.full

F16, F32, F64 = np.float16, np.float32, np.float64
COUNT = 1001


def inputs(dtype, arity=1, count=COUNT):
    """In slots b and up. Each has edge values first, and then a mix of random bits and ordinary values."""
    arrays = samples(dtype, arity, 4096)
    edges = np.arange(len(arrays[0]) - 4096)[:: 1 if arity < 3 else 23]
    chosen = np.concatenate([edges, np.random.default_rng(1).permutation(len(arrays[0]))])[:count]
    return {slot: values[chosen] for slot, values in zip("bcd", arrays, strict=False)}


def in_double(dtype, call, function, arity=1, ulps=1, only_3510=False):
    """A call that names no count takes whole slots."""
    count = COUNT if str(COUNT) in call else high_level.SLOT_BYTES // np.dtype(dtype).itemsize

    def wanted(**given):
        return {"a": function(*(values.astype(F64) for values in given.values())).astype(dtype)}

    return Case(dtype, call, inputs(dtype, arity, count), wanted, ulps, only_3510)


def exactly(dtype, call, function, arity=1, only_3510=True, **more):
    return Case(
        dtype, call, inputs(dtype, arity) | more, lambda **given: {"a": function(*given.values())}, 0, only_3510
    )


def lgamma(x):
    return math.inf if math.isinf(x) or (x <= 0 and x == round(x)) else math.lgamma(x)


def digamma(x):
    """Binet's integral by Gauss-Laguerre quadrature, after moving the argument to where that converges."""
    if x == 0:
        return -math.copysign(math.inf, x)
    if not math.isfinite(x):
        return x if x > 0 else math.nan
    if x < 0:
        return math.nan if x == round(x) else digamma(1 - x) - math.pi / math.tan(math.pi * math.remainder(x, 1))
    z = x + 30
    t = NODES / z
    integral = WEIGHTS @ np.where(t < 1e-4, 0.5 + t / 12, -1 / np.expm1(-t) - 1 / t) / z
    return math.log(z) - integral - sum(1 / (x + k) for k in range(30))


NODES, WEIGHTS = np.polynomial.laguerre.laggauss(12)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gelu(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def fast_gelu_2(x):
    sign = np.where(x < 0, -1, 1)
    return x * (sign * -0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2 + (sign * 0.5 + 0.5))


def fused(a, b, c):
    if not all(map(math.isfinite, (a, b, c))) or a * b == 0:
        return a * b + c
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def integer_power(base, exponent):
    def power(x, y):
        if y >= 0:
            return pow(x, y, 1 << 32)
        return x ** (y % 2) if abs(x) == 1 else 0

    values = [power(int(x), int(y)) for x, y in np.broadcast(base, exponent)]
    return np.array(values, np.int64).astype(np.result_type(base, exponent))


def clamp(x, least, most):
    x = np.where(x < least, least, x)
    return np.where(x > most, most, x)


TAILS = [f", {COUNT}", f", tmp, {COUNT}", "", ", tmp"]

# Each with how many of those tails it takes.
UNARY = {
    **{name: (getattr(np, name.lower()), 4) for name in ["Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh", "Log2"]},
    **{f"A{name}": (getattr(np, f"arc{name}"), 4) for name in ["cos", "cosh", "sin", "sinh", "tan", "tanh"]},
    "Erf": (np.vectorize(math.erf), 4),
    "Erfc": (np.vectorize(math.erfc), 4),
    "Lgamma": (np.vectorize(lgamma), 2),
    "Digamma": (np.vectorize(digamma), 2),
    "Exp<T, 12>": (np.exp, 2),
}
WHOLE_NUMBERS = {
    "Ceil": (np.ceil, 2),
    "Floor": (np.floor, 2),
    "Round": (np.rint, 2),
    "Trunc": (np.trunc, 4),
    "Frac": (lambda x: x - np.trunc(x), 4),
    "Sign": (lambda x: (x > 0).astype(F64) - (x < 0), 4),
}


def in_each_overload(table, operands="a, b", **options):
    """The overloads alternate between the two types."""
    return [
        in_double((F32, F16, F16, F32)[number], f"{name}({operands}{tail})", function, **options)
        for name, (function, overloads) in table.items()
        for number, tail in enumerate(TAILS[:overloads])
    ]


MATHS = [
    *in_each_overload(UNARY),
    *in_each_overload(WHOLE_NUMBERS, ulps=0),
    *in_each_overload({"Fmod": (np.fmod, 4)}, "a, b, c", arity=2, ulps=0),
    *in_each_overload({"Power": (np.power, 4)}, "a, b, c", arity=2),
    *in_each_overload({"Power": (lambda x: x**3, 4)}, "a, b, T(3)"),
    *in_each_overload({"Power": (lambda x: 1.5**x, 4)}, "a, T(1.5), b"),
    in_double(F32, f"Log(a, b, {COUNT})", np.log),
    in_double(F16, "Log(a, b)", np.log),
    in_double(F16, f"Log10(a, b, {COUNT})", np.log10),
    in_double(F32, "Log10(a, b)", np.log10, ulps=2),
    in_double(F32, f"ClampMax(a, b, T(2), {COUNT})", lambda x: np.minimum(x, 2), ulps=0),
    in_double(F16, f"ClampMax(a, b, tmp, T(-1), {COUNT})", lambda x: np.minimum(x, -1), ulps=0),
    in_double(F16, f"ClampMin(a, b, T(2), {COUNT})", lambda x: np.maximum(x, 2), ulps=0),
    in_double(F32, f"ClampMin(a, b, tmp, T(-1), {COUNT})", lambda x: np.maximum(x, -1), ulps=0),
    # The basic API has calls of the same names.
    Case(F32, "Exp(a, b, 8); Exp<T>(a[8], b, 1)", {"b": np.zeros(8, F32)}, lambda b: {"a": np.ones(9, F32)}),
    Case(F32, "Axpy(a, b, 2.f, Ceil(3, 2))", {"a": F32([1, 2]), "b": F32([3, 4])}, lambda a, b: {"a": a + 2 * b}),
    exactly(np.int32, f"Power(a, b, c, {COUNT})", integer_power, 2, False),
    exactly(np.int16, f"Xor(a, b, c, {COUNT})", np.bitwise_xor, 2, False),
    exactly(np.uint16, f"Xor(a, b, c, tmp, {COUNT})", np.bitwise_xor, 2, False),
    *(
        Case(
            total,
            f"Axpy(a, As<{name}>(b), {name}(1.3), tmp, {COUNT})",
            {"a": inputs(total)["b"][::-1], "b": inputs(part)["b"]},
            lambda a, b: {"a": a + b.astype(a.dtype) * b.dtype.type(1.3).astype(a.dtype)},
        )
        for total, part, name in [(F32, F32, "float"), (F16, F16, "half"), (F32, F16, "half")]
    ),
    *in_each_overload({"Rint": (np.rint, 2)}, ulps=0, only_3510=True),
    *in_each_overload({"Hypot": (np.hypot, 4)}, "a, b, c", arity=2, only_3510=True),
    *in_each_overload({"Fma": (np.vectorize(fused), 2)}, "a, b, c, d", arity=3, ulps=0, only_3510=True),
    in_double(BF16, f"Hypot(a, b, c, {COUNT})", np.hypot, 2, only_3510=True),
    in_double(BF16, f"Power<T, false, POWER>(a, b, c, {COUNT})", np.power, 2, only_3510=True),
    in_double(F32, f"Sin<T, false, SIN>(a, b, {COUNT})", np.sin, only_3510=True),
    in_double(F32, f"Cos<T, false, COS>(a, b, {COUNT})", np.cos, only_3510=True),
    in_double(F32, f"Atan<T, false, ATAN>(a, b, {COUNT})", np.arctan, only_3510=True),
    in_double(F32, f"Tanh<T, false, TANH>(a, b, {COUNT})", np.tanh, only_3510=True),
    in_double(F32, f"Erf<T, false, ERF>(a, b, {COUNT})", UNARY["Erf"][0], only_3510=True),
    in_double(F32, f"Fmod<T, false, FMOD>(a, b, c, {COUNT})", np.fmod, 2, only_3510=True),
    exactly(np.int64, f"Sign(a, b, {COUNT})", np.sign),
    *(exactly(dtype, f"Power(a, b, c, {COUNT})", integer_power, 2) for dtype in (np.int8, np.uint16, np.uint32)),
    *(
        Case(
            dtype,
            f"SinCos(a, c, b{tail})",
            inputs(dtype),
            lambda b: {"a": np.sin(b.astype(F64)).astype(b.dtype), "c": np.cos(b.astype(F64)).astype(b.dtype)},
            ulps=1,
            only_3510=True,
        )
        for dtype, tail in zip((F32, F16), TAILS, strict=False)
    ),
    *(exactly(dtype, f"Clamp(a, b, c, d, {COUNT})", clamp, 3) for dtype in (F32, BF16, np.uint8, np.int64)),
    exactly(F16, f"Clamp(a, b, T(2), T(1), {COUNT})", lambda x: np.where(np.isnan(x), x, F16(1))),
    exactly(np.int16, f"Clamp(a, b, T(-7), c, {COUNT})", lambda x, most: clamp(x, np.int16(-7), most), 2),
]
CONFIGS = """
constexpr PowerConfig POWER{PowerAlgo::DOUBLE_FLOAT_TECH};
constexpr SinConfig SIN{SinAlgo::RADIAN_REDUCTION};
constexpr CosConfig COS{CosAlgo::RADIAN_REDUCTION};
constexpr AtanConfig ATAN{AtanAlgo::POLYNOMIAL_APPROXIMATION};
constexpr TanhConfig TANH{TanhAlgo::SUBSECTION_COMPENSATION};
constexpr ErfConfig ERF{ErfAlgo::SUBSECTION_POLYNOMIAL_APPROXIMATION};
constexpr FmodConfig FMOD{FmodAlgo::ITERATION_COMPENSATION, 3};
constexpr LogicalAndsConfig FIRST{false, 0};
"""

TRUTHS = np.random.default_rng(2).random(COUNT) < 0.5
LOGIC = [
    *(
        exactly(dtype, f"{name}(a, b, c, {COUNT})", function, 2)
        for name, function in {
            "BitwiseAnd": np.bitwise_and,
            "BitwiseOr": np.bitwise_or,
            "BitwiseXor": np.bitwise_xor,
        }.items()
        for dtype in (np.int8, np.uint64)
    ),
    *(exactly(dtype, f"BitwiseNot(a, b, {COUNT})", np.invert) for dtype in (np.uint16, np.int32)),
    *(
        exactly(dtype, f"Logical{name}(As<bool>(a), b, c, {COUNT})", getattr(np, f"logical_{name.lower()}"), 2)
        for name in ("And", "Or", "Xor")
        for dtype in (F16, np.int64)
    ),
    *(exactly(dtype, f"LogicalNot(As<bool>(a), b, {COUNT})", lambda x: x == 0) for dtype in (BF16, np.uint8)),
    Case(bool, f"LogicalXor(a, b, c, {COUNT})", {"b": TRUTHS, "c": TRUTHS[::-1]}, lambda b, c: {"a": b ^ c}, 0, True),
    exactly(F32, f"LogicalAnds(As<bool>(a), b, T(0.5), {COUNT})", lambda x: x != 0),
    exactly(F32, f"LogicalOrs(As<bool>(a), T(0), b, {COUNT})", lambda x: x != 0),
    exactly(np.int16, f"LogicalOrs(As<bool>(a), b, c[1], {COUNT})", lambda x, _: x != 0, c=np.int16([1, 0, 1])),
    exactly(np.int16, f"LogicalAnds<FIRST>(As<bool>(a), c, b, {COUNT})", lambda x, _: x != 0, c=np.int16([4, 0])),
    exactly(BF16, f"IsFinite(a, b, {COUNT})", lambda x: np.isfinite(x).astype(BF16)),
    exactly(F32, f"IsFinite(As<bool>(a), b, {COUNT})", np.isfinite),
    exactly(F16, f"IsInf(As<bool>(a), b, {COUNT})", np.isinf),
    exactly(F32, f"IsInf(a, b, tmp, {COUNT})", lambda x: np.isinf(x).astype(F32)),
    exactly(F16, f"IsNan(a, b, {COUNT})", lambda x: np.isnan(x).astype(F16)),
    exactly(F32, f"IsNan(As<bool>(a), b, tmp, {COUNT})", np.isnan),
    exactly(np.int64, f"Where(a, b, c, As<bool>(d), {COUNT})", lambda b, c, d: np.where(d, b, c), 2, d=TRUTHS),
    exactly(F16, f"Where(a, T(7), b, As<bool>(d), {COUNT})", lambda b, d: np.where(d, F16(7), b), d=TRUTHS),
    exactly(np.int8, f"Where(a, T(7), T(2), As<bool>(d), {COUNT})", lambda b, d: np.int8(2 + 5 * d), d=TRUTHS),
]

ACTIVATIONS = [
    *in_each_overload({"Sigmoid": (sigmoid, 4), "Gelu": (gelu, 2), "FasterGeluV2<T, true>": (fast_gelu_2, 2)}),
    *in_each_overload({"FasterGelu<T, false, true>": (lambda x: x * sigmoid(1.702 * x), 2)}),
    *in_each_overload({"GeGLU": (lambda x, y: x * gelu(y), 4)}, "a, b, c", arity=2),
    *in_each_overload({"ReGlu": (lambda x, y: x * np.maximum(y, 0), 2)}, "a, b, c", arity=2),
    *in_each_overload({"SwiGLU": (lambda x, y: x * y * sigmoid(0.75 * y), 4)}, "a, b, c, 0.75f", arity=2),
    in_double(BF16, f"ReGlu(a, b, c, {COUNT})", lambda x, y: x * np.maximum(y, 0), 2),
    *(in_double(dtype, f"Silu(a, b, {COUNT})", lambda x: x * sigmoid(x)) for dtype in (F16, F32)),
    *(in_double(dtype, f"Swish(a, b, {COUNT}, T(1.5))", lambda x: x * sigmoid(1.5 * x)) for dtype in (F16, F32)),
    Case(
        F16,
        "AscendCUtils::SetOverflow(0); ReGlu(a, b, b, 1); AscendCUtils::SetOverflow(1); ReGlu(c, b, b, 1)",
        {"b": F16([300])},
        lambda b: {"a": F16([65504]), "c": F16([np.inf])},
    ),
    Case(F32, f"Gelu(b, b, {COUNT})", inputs(F32), lambda b: {"b": gelu(b.astype(F64)).astype(F32)}, 1),
]

# The spellings are the same on both chips, so the older one gets a sample of them.
OLDER = high_level.on_both_chips(MATHS + ACTIVATIONS)[::9]


@on_device("adv.math", high_level.source(MATHS + LOGIC, CONFIGS))
def test_maths(rt, ops):
    high_level.check(ops, MATHS + LOGIC)


@on_device("adv.activation basic.spr", high_level.source(ACTIVATIONS))
def test_activations(rt, ops):
    high_level.check(ops, ACTIVATIONS)


@on_device("adv.math adv.activation", high_level.source(OLDER), device="ascend910b")
def test_on_the_2201(ops):
    high_level.check_on_2201(ops, OLDER)
