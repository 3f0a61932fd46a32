"""The normalisations, against NumPy in float64."""

import high_level
import numpy as np
import pytest
from claims import on_device
from device import BF16
from high_level import Case

pytestmark = pytest.mark.full

F16, F32, F64 = np.float16, np.float32, np.float64
RANDOM = np.random.default_rng(0)
EPSILON = 0.25


def uniform(dtype, *shape, least=1, most=4):
    return RANDOM.uniform(least, most, shape).astype(dtype)


def bias(dtype, count):
    """Large enough that no result is a small difference, whose last bits would mean nothing."""
    return uniform(dtype, count, least=20, most=30)


def untouched(dtype, *shape):
    return np.full((*shape, np.dtype(dtype).itemsize), 0x55, np.uint8).view(dtype)[..., 0]


def case(dtype, call, given, function, only_3510=False, ulps=4):
    """`function` works in float64. Its results are rounded to `dtype`, unless they have another type already."""

    def wanted(**arrays):
        results = function(**{slot: values.astype(F64) for slot, values in arrays.items()})
        return {slot: x.astype(dtype) if x.dtype == F64 else x for slot, x in results.items()}

    return Case(dtype, call, given, wanted, ulps if dtype == F32 else 2, only_3510)


def normalised(x, counted, axis=-1):
    """With the mean and variance of `counted`, which is `x` without its padding."""
    mean, variance = counted.mean(axis, keepdims=True), counted.var(axis, keepdims=True)
    return (x - mean) / np.sqrt(variance + EPSILON), mean, variance


def rms_norm(dtype, call, rows, padded, used, to="a"):
    def wanted(b, c):
        return {to: b / np.sqrt((b[:, :used] ** 2).mean(-1, keepdims=True) + EPSILON) * c}

    tiling = f"RmsNormTiling t{{2, {rows // 2}, {padded}, {used}, 1.f / {used}}}"
    return case(dtype, f"{tiling}; {call}", {"b": uniform(dtype, rows, padded), "c": uniform(dtype, padded)}, wanted)


def layer_norm(dtype, call, used, to="a"):
    def wanted(d, e, f):
        y, mean, variance = normalised(d, d[:, :used])
        return {to: y * e + f, "b": mean, "c": variance}

    given = {"d": uniform(dtype, 6, 48), "e": uniform(dtype, 48), "f": bias(dtype, 48)}
    return case(dtype, f"LayerNormTiling t{{2, 3, 48, {used}}}; {call}", given, wanted)


def deep_norm(dtype, call, rows, padded, used, to="a"):
    def wanted(d, e, f, g):
        x = 2 * d + e
        y, mean, variance = normalised(x, x[:, :used])
        return {to: y * g + f, "b": mean, "c": variance}

    given = {slot: uniform(dtype, rows, padded) for slot in "de"} | {"f": bias(dtype, padded)}
    tiling = f"DeepNormTiling t{{1, {rows}, {padded}, {used}}}"
    return case(dtype, f"{tiling}; {call}", given | {"g": uniform(dtype, padded)}, wanted)


def with_padding(dtype, rows):
    """Of 37 columns in 48."""
    return np.hstack([rows.astype(dtype), untouched(dtype, len(rows), 11)])


def layer_norm_of_rows(dtype, gamma_type, call, *, gamma=1, beta=1, gives_rstd=True, only_3510=False):
    def wanted(d, e, f):
        y, mean, variance = normalised(d[:, :37], d[:, :37])
        spread = (variance + EPSILON) ** -0.5 if gives_rstd else variance
        return {"a": with_padding(dtype, y * e**gamma + f * beta), "b": F32(mean), "c": F32(spread)}

    # Without beta some results are near 0, so there the mean is made exact.
    x = uniform(dtype, 5, 48) if beta else np.tile(np.arange(48) * 0.25, (5, 1)).astype(dtype)
    given = {"d": x, "e": uniform(gamma_type, 37), "f": bias(gamma_type, 37)}
    return case(dtype, f"LayerNormSeparateTiling t; {call}", given, wanted, only_3510)


def normalize(dtype, gamma_type, call, *, gamma=1, beta=1, only_3510=False):
    def wanted(c, d, e, f, g):
        rstd = (d + EPSILON) ** -0.5
        return {"a": with_padding(dtype, (e[:, :37] - c) * rstd * f**gamma + g * beta), "b": F32(rstd)}

    given = {"c": uniform(F32, 5, 1), "d": uniform(F32, 5, 1), "e": uniform(dtype, 5, 48)}
    return case(dtype, call, given | {"f": uniform(gamma_type, 37), "g": bias(gamma_type, 37)}, wanted, only_3510)


def group_norm(dtype, call, area):
    def wanted(d, e, f):
        y, mean, variance = normalised(d, d[..., :area], (2, 3))
        return {"a": y * e.reshape(3, 2, 1) + f.reshape(3, 2, 1), "b": mean, "c": variance}

    given = {"d": uniform(dtype, 2, 3, 2, 16), "e": uniform(dtype, 6), "f": bias(dtype, 6)}
    return case(dtype, f"GroupNormTiling t{{2, 6, {area}, 3, 2, 16, 32}}; {call}", given, wanted)


def batch_norm(dtype, call, batch, columns, to="a"):
    def wanted(d, e, f):
        y, mean, variance = normalised(d, d, 0)
        return {to: y * e[:, None] + f[:, None], "b": mean, "c": variance}

    given = {"d": uniform(dtype, batch, columns), "e": uniform(dtype, batch), "f": bias(dtype, batch)}
    return case(dtype, f"BatchNormTiling t{{{batch}, {columns}}}; {call}", given, wanted)


def input_gradient(dtype, call, used, to="ab"):
    """In the textbook's form, which is not the manual's."""
    x = RANDOM.integers(-8, 8, (6, 32)) / 4
    x[:, used - 1] -= x[:, :used].sum(-1)
    x += np.arange(6)[:, None]
    mean, variance = x[:, :used].mean(-1, keepdims=True), x[:, :used].var(-1, keepdims=True)

    def wanted(c, d, e, f, g):
        rstd = (e + EPSILON) ** -0.5
        normal, scaled = (d - f) * rstd, c * g
        first, second = (terms[:, :used].mean(-1, keepdims=True) for terms in (scaled, scaled * normal))
        return {to[0]: rstd * (scaled - first - normal * second), to[1]: normal}

    dy = RANDOM.choice([-4, -3, 3, 4], (6, 32))
    arrays = dy, x, variance, mean, RANDOM.choice([1.5, 2], 32)
    given = {slot: values.astype(dtype) for slot, values in zip("cdefg", arrays, strict=True)}
    return case(dtype, f"LayerNormGradTiling t{{0, 2, 3, 32, {used}}}; {call}", given, wanted, ulps=64)


def affine_gradients(dtype, call, to="ab"):
    def wanted(c, d):
        return {to[0]: (c * d).sum(0), to[1]: d.sum(0)}

    given = {"c": uniform(dtype, 6, 32), "d": uniform(dtype, 6, 32)}
    return case(dtype, f"LayerNormGradBetaTiling t{{0, 2, 3, 32, 32}}; {call}", given, wanted)


def welford_update(dtype, call, lanes, to="ab", only_3510=False):
    def wanted(c, d, e):
        mean = c + (e - c) / 4
        pairs = zip(to, [mean, d + (e - c) * (e - mean)], [c, d], strict=True)
        return {slot: F32([*after[:35], *before[35:lanes]]) for slot, after, before in pairs}

    given = {"c": uniform(F32, 48), "d": bias(F32, 48), "e": uniform(dtype, 48)}
    return case(F32, f"WelfordUpdateParam p{{1, 48, 35, 0.25}}; {call}", given, wanted, only_3510)


def welford_finalize(call, counts, correction=0):
    """The lanes are those of real values, so the results must be the mean and variance of all of them."""
    lanes = [uniform(F64, count) for count in counts]
    means, squares = F32([lane.mean() for lane in lanes]), F32([lane.var() * len(lane) for lane in lanes])
    values = np.concatenate(lanes)
    results = {"a": values.mean(keepdims=True), "b": values.var(ddof=correction, keepdims=True)}
    return case(F32, call, {"c": means, "d": squares, "e": np.int32(counts)}, lambda **_: results, bool(correction))


STATISTICS = "As<float>(b), As<float>(c)"
GIVEN_STATISTICS = f"a, {STATISTICS}, As<float>(d), e"
UNEVEN = [*range(1, 17)]
CASES = [
    rms_norm(F32, "RmsNorm(a, b, c, 0.25, t)", 6, 40, 37),
    rms_norm(F16, "RmsNorm<T, true>(b, b, c, tmp, 0.25, t)", 8, 128, 128, to="b"),
    layer_norm(F32, "LayerNorm<T, false>(a, b, c, d, e, f, 0.25, t)", 43),
    layer_norm(F16, "LayerNorm(d, b, c, d, e, f, tmp, 0.25, t)", 48, to="d"),
    deep_norm(F32, "DeepNorm<T, true, true>(d, b, c, d, e, f, g, tmp, 2, 0.25, t)", 8, 64, 64, to="d"),
    deep_norm(F16, "DeepNorm(a, b, c, d, e, f, g, 2, 0.25, t)", 3, 32, 21),
    layer_norm_of_rows(F32, F32, "LayerNorm(a, b, c, d, e, f, 0.25f, {5, 37, 48}, t)"),
    layer_norm_of_rows(
        F16,
        F32,
        f"LayerNorm<float, T, false, NO_BETA>(a, {STATISTICS}, d, As<float>(e), {{}}, 0.25f, tmp, {{5, 37, 48}}, t)",
        beta=0,
    ),
    layer_norm_of_rows(
        BF16,
        BF16,
        f"LayerNorm<T, T, false, VARIANCE>(a, {STATISTICS}, d, {{}}, f, 0.25f, {{5, 37, 48}}, t)",
        gamma=0,
        gives_rstd=False,
        only_3510=True,
    ),
    normalize(F32, F32, "Normalize(a, b, c, d, e, f, g, tmp, 0.25f, {5, 37, 48})"),
    normalize(
        F16, F16, f"Normalize<T, T, false, NLCFG_NOGAMMA>({GIVEN_STATISTICS}, f, g, 0.25f, {{5, 37, 48}})", gamma=0
    ),
    normalize(F32, F32, "Normalize<T, T, false, NLCFG_NOBETA>(a, b, c, d, e, f, g, 0.25f, {5, 37, 48})", beta=0),
    normalize(
        BF16,
        F32,
        f"Normalize({GIVEN_STATISTICS}, As<float>(f), As<float>(g), 0.25f, {{5, 37, 48}})",
        only_3510=True,
    ),
    group_norm(F32, "GroupNorm(a, b, c, d, e, f, tmp, 0.25, t)", 16),
    group_norm(F16, "GroupNorm<T, false>(a, b, c, d, e, f, 0.25, t)", 9),
    batch_norm(F32, "BatchNorm<T, false, true>(a, b, c, d, e, f, 0.25, t)", 8, 64),
    batch_norm(F16, "BatchNorm(d, b, c, d, e, f, tmp, 0.25, t)", 5, 48, to="d"),
    input_gradient(F32, "LayerNormGrad(a, b, c, d, e, f, g, 0.25, t)", 27),
    input_gradient(F16, "LayerNormGrad<T>(d, c, c, d, e, f, g, tmp, 0.25, t, {DataFormat::ND})", 32, to="dc"),
    affine_gradients(F32, "LayerNormGradBeta(a, b, c, d, t)"),
    affine_gradients(F16, "LayerNormGradBeta(d, c, c, d, tmp, t)", to="dc"),
    welford_update(F32, "WelfordUpdate(a, b, c, d, e, p)", 35),
    welford_update(F16, "WelfordUpdate<half, T, false, COPIES>(a, b, c, d, As<half>(e), tmp, p)", 48),
    welford_update(BF16, "WelfordUpdate(c, d, c, d, As<bfloat16_t>(e), p)", 35, to="cd", only_3510=True),
    welford_finalize("WelfordFinalize(a, b, c, d, {5, 16, 5, 16, 0, 0, 1.f / 16, 1.f / 80})", [5] * 16),
    welford_finalize("WelfordFinalize(a, b, c, d, tmp, {5, 16, 5, 3, 4, 13, 0, 1.f / 67})", [5] * 3 + [4] * 13),
    welford_finalize("WelfordFinalize(a, b, c, d, As<int>(e), {16, 16, 0, 0, 0, 0, 0, 1.f / 136})", UNEVEN),
    welford_finalize(
        "WelfordFinalize<false, CORRECTED>(a, b, c, d, As<int>(e), tmp, {16, 16, 0, 0, 0, 0, 0, 1.f / 136, 1.f / 135})",
        UNEVEN,
        correction=1,
    ),
]
CONFIGS = """
constexpr LayerNormConfig NO_BETA{true}, VARIANCE{false, true, false, false};
constexpr WelfordUpdateConfig COPIES{true};
constexpr WelfordFinalizeConfig CORRECTED{true};
"""
ON_BOTH = high_level.on_both_chips(CASES)


@on_device("adv.norm", high_level.source(CASES, CONFIGS))
def test_on_the_3510(rt, ops):
    high_level.check(ops, CASES)


@on_device("adv.norm", high_level.source(ON_BOTH, CONFIGS), device="ascend910b")
def test_on_the_2201(ops):
    high_level.check_on_2201(ops, ON_BOTH)
