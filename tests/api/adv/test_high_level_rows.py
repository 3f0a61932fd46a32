"""The high-level calls on matrices: reductions, running sums, Broadcast and the SoftMax group."""

import high_level
import numpy as np
import pytest
from claims import on_device
from device import BF16
from high_level import Case

pytestmark = pytest.mark.full

F16, F32, F64 = np.float16, np.float32, np.float64
RANDOM = np.random.default_rng(0)


def matrix(dtype, *shape, least=-4, most=4):
    if np.dtype(dtype).kind in "iu":
        return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return RANDOM.uniform(least, most, shape).astype(dtype)


def lanes(dtype):
    return 32 // np.dtype(dtype).itemsize


def tree(x, operation=np.add):
    """Along the last axis, neighbours first."""
    while x.shape[-1] > 1:
        even = x.shape[-1] // 2 * 2
        x = np.concatenate([operation(x[..., 0:even:2], x[..., 1:even:2]), x[..., even:]], -1)
    return x[..., 0]


def reductions(name, dtype, function, values=None, dense=False, only_3510=False):
    """Of 11 rows of 37, which are padded unless `dense`."""
    values = matrix(dtype, 11, 37 if dense else -(-37 // lanes(dtype)) * lanes(dtype)) if values is None else values
    return [
        Case(
            dtype,
            f"{name}<T, Pattern::Reduce::{pattern}>(a, b, {tmp}SHAPE, {int(not dense)})",
            {"b": values},
            lambda b, turn=turn: {"a": function(turn(b[:, :37])).astype(dtype)},
            only_3510=only_3510,
        )
        for pattern, tmp, turn in [("AR", "", np.asarray), ("RA", "tmp, ", np.transpose)]
    ]


def largest(x):
    return x.max(-1)


def smallest(x):
    return x.min(-1)


RARE = RANDOM.random((11, 64)) < 0.03
REDUCTIONS = [
    *reductions("ReduceSum", F32, tree),
    *reductions("ReduceSum", np.int64, tree, dense=True, only_3510=True),
    *reductions("ReduceMean", F32, lambda x: tree(x) / F32(x.shape[-1])),
    *reductions("ReduceProd", F32, lambda x: tree(x, np.multiply)),
    *reductions("ReduceMax", F16, largest),
    *reductions("ReduceMax", np.int8, largest, only_3510=True),
    *reductions("ReduceMin", F32, smallest),
    *reductions("ReduceMin", BF16, smallest, dense=True, only_3510=True),
    *reductions("ReduceAny", np.uint8, lambda x: x.any(-1), RARE.astype(np.uint8)),
    *reductions("ReduceAll", F32, lambda x: x.all(-1), (~RARE[:, :40]).astype(F32)),
    # The basic API has calls of the same names.
    *(
        Case(F32, f"Reduce{name}(a, b, As<T>(tmp), 3)", {"b": F32([4, 1, 2])}, lambda b, to=value: {"a": F32([to])})
        for name, value in {"Sum": 7, "Max<T>": 4, "Min": 1}.items()
    ),
    Case(F16, "Sum(a, b, SumParams{5, 304, 299})", {"b": matrix(F16, 5, 304)}, lambda b: {"a": tree(b[:, :299])}),
    Case(F32, "Sum(a, b, tmp, {3, 8, 1})", {"b": matrix(F32, 3, 8)}, lambda b: {"a": b[:, 0]}),
    Case(F32, "Mean(a, b, MeanParams{5, 72, 70})", {"b": matrix(F32, 5, 72)}, lambda b: {"a": tree(b[:, :70]) / 70}),
    Case(
        F16,
        "Mean<T, float>(a, b, tmp, {2, 304, 300})",
        {"b": matrix(F16, 2, 304, least=1000, most=60000)},
        lambda b: {"a": (tree(b[:, :300].astype(F32)) / 300).astype(F16)},
    ),
    *(
        Case(
            np.int16,
            f"ReduceXorSum(a, b, c, {tmp}99)",
            {slot: RANDOM.integers(0, most, 99, np.int16) for slot in "bc"},
            lambda b, c: {"a": np.int16([min((b ^ c).sum(dtype=int), 32767)])},
        )
        for tmp, most in [("", 100), ("tmp, ", 9000)]
    ),
]


def running_sums(dtype, call, axis, has_last_row, **options):
    def wanted(b):
        sums = np.cumsum(b, axis, F32).astype(dtype)
        return {"a": sums, "c": sums[-1]} if has_last_row else {"a": sums}

    return Case(dtype, call, {"b": matrix(dtype, 7, 48)}, wanted, **options)


def broadcast(dtype, call, to, given, **options):
    shapes = f"const uint32_t to[] = {{{str(to)[1:-1]}}}, from[] = {{{str(given)[1:-1]}}};"
    return Case(dtype, shapes + call, {"b": matrix(dtype, *given)}, lambda b: {"a": np.broadcast_to(b, to)}, **options)


ANY_RANK = "BroadcastTiling t; GetBroadcastTilingInfo<T>({}, to, from, false, t); Broadcast<T>(a, b, to, from, &t)"
SEQUENCES = [
    running_sums(F32, "CumSum(a, c, b, CumSumInfo{7, 48})", 1, True),
    running_sums(F16, "CumSum<T, DOWN>(a, c, b, tmp, {7, 48})", 0, True),
    running_sums(F16, "CumSum<T, ALONG>(a, c, b, {7, 48})", 1, False, only_3510=True),
    Case(F32, "Arange(a, 0.5f, 0.25f, 77)", {}, lambda: {"a": F32(0.5 + 0.25 * np.arange(77))}),
    Case(F16, "Arange<T>(a, -3, 1, min(3000, max(which, 4000)))", {}, lambda: {"a": F16(np.arange(3000) - 3)}),
    Case(np.int16, "ArithProgression<T>(a, 9, 700, 99)", {}, lambda: {"a": (9 + 700 * np.arange(99)).astype(np.int16)}),
    Case(np.int64, "Arange<T>(a, -1, 1ll << 40, 9)", {}, lambda: {"a": (np.arange(9) << 40) - 1}, only_3510=True),
    broadcast(F32, "Broadcast<T, 2, 1>(a, b, to, from)", (5, 13), (5, 1)),
    broadcast(F16, "Broadcast<T, 2, 0>(a, b, to, from, tmp)", (5, 48), (1, 48)),
    broadcast(np.int8, "BroadCast<T, 1, 0>(a, b, to, from)", (77,), (1,)),
    broadcast(F32, "BroadCast<T, 2, 0>(a, b, to, from, tmp)", (3, 5), (3, 5)),
    broadcast(np.int64, ANY_RANK.format(5), (2, 3, 4, 5, 3), (2, 1, 4, 1, 3), only_3510=True),
    broadcast(BF16, ANY_RANK.format(3), (4, 3, 7), (1, 3, 1), only_3510=True),
]
CONFIGS = """
constexpr CumSumConfig DOWN{false, false, true}, ALONG{true, false, false, CumSumAlgorithm::CUMSUM_ALGORITHM_SKLANSKY};
constexpr SoftmaxConfig BARE{true, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC}, FIXED{false, 5, 43};
constexpr SoftMaxShapeInfo PADDED{5, 48, 5, 43};
constexpr SoftMaxTiling NONE;  // used through NONE
constexpr uint32_t SHAPE[] = {11, 37};
"""


def blocks(column, dtype, count=None):
    return np.repeat(column, count or lanes(dtype), -1).astype(dtype)


def to_nz(x):
    return x.reshape(len(x), -1, 16).transpose(1, 0, 2)


def softmax(dtype, call, statistic=None, shape=(5, 48), used=43, layout=np.asarray, last=np.asarray, target="a"):
    """From b to `target`. With a `statistic`, the sums go to c and the maxima to d."""
    x = matrix(dtype, *shape, least=-2, most=2)
    most = x[:, :used].max(1, keepdims=True).astype(F64)
    total = np.exp(x - most)[:, :used].sum(1, keepdims=True)
    wanted = {target: layout(last(np.exp(x - most) / total).astype(dtype))}
    if statistic:
        wanted |= {"c": blocks(total, statistic), "d": blocks(most, statistic)}
    return Case(dtype, call, {"b": layout(x)}, lambda b: wanted, ulps=4)


def simple(dtype, call, statistic):
    x, total, most = matrix(dtype, 5, 48), matrix(statistic, 5, 1, least=1), matrix(statistic, 5, 1)
    given = {"b": x, "c": blocks(total, statistic), "d": blocks(most, statistic)}
    return Case(dtype, call, given, lambda **_: {"a": (np.exp(x.astype(F64) - most) / total).astype(dtype)}, ulps=8)


def gradient(dtype, call, is_front, layout=np.asarray):
    """In eighths, so that the sums are exact."""
    grad, y = (np.round(matrix(F64, 5, 48, least=-1, most=1) * 8) / 8 for _ in range(2))
    total = (grad * y)[:, :43].sum(1, keepdims=True)
    wanted = blocks(total, dtype) if is_front else layout((grad - total) * y).astype(dtype)
    return Case(
        dtype, call, {"b": layout(grad).astype(dtype), "c": layout(y).astype(dtype)}, lambda **_: {"a": wanted}, 1
    )


def flash(dtype, name, version, statistic, updates, tail="NONE, PADDED", count=None, own_max="", in_place=False):
    """The source is b. The sum, max and expMax go to c, d and e, from a sum and max in f and g."""
    x, old_sum = matrix(dtype, 5, 48, least=-2, most=2), matrix(statistic, 5, 1, least=1)
    old_max = matrix(statistic, 5, 1, least=1, most=3)
    own = x[:, :43].max(1, keepdims=True).astype(F64)
    most = np.maximum(own, old_max) if updates else own
    powers, scale = np.exp(x - most), np.exp(old_max - most)
    total = powers[:, :43].sum(1, keepdims=True) + updates * scale * old_sum
    if version == 1:
        powers, scale = powers / total, scale * old_sum / total
    y, sums, maxima = "bfg" if in_place else "acd"
    wanted = {y: powers.astype(dtype), sums: blocks(total, statistic, count), maxima: blocks(most, statistic, count)}
    if updates:
        wanted["e"] = blocks(scale, dtype, count)
        if own_max:
            wanted["h"] = own.astype(dtype)
    given = {"b": x, "f": blocks(old_sum, statistic, count), "g": blocks(old_max, statistic, count)}
    c, d, f, g = (f"As<float>({slot})" if statistic != dtype else slot for slot in (sums, maxima, "f", "g"))
    return Case(dtype, f"{name}({y}, {own_max}{c}, {d}, b, e, {f}, {g}, {tail})", given, lambda **_: wanted, ulps=8)


def flash_3(updates, tmp):
    """In place. With 512 columns, the manual's partial means are those of each eighth of a row."""
    x, (old_mean, old_sum, old_max) = matrix(F16, 8, 512, least=0, most=1), matrix(F32, 3, 8, 1, least=0.4, most=0.6)
    gain, parts = 0.75 / (1 - 0.75), x.astype(F64).reshape(8, 8, 64).mean(2)
    own = parts.mean(1, keepdims=True)
    shifted = x - np.repeat((own - parts) * gain, 64, 1)
    mean = (own + old_mean.astype(F64) * 2) / 3 if updates else own
    current, previous = (own - mean) * gain, (old_mean - mean) * gain
    most = current + shifted.max(1, keepdims=True)
    most = np.maximum(most, previous + old_max) if updates else most
    powers, scale = np.exp(shifted - (most - current)), np.exp(old_max - most + previous)
    total = powers.sum(1, keepdims=True) + updates * scale * old_sum
    wanted = {"b": powers.astype(F16), "f": blocks(mean, F32), "g": blocks(total, F32), "h": blocks(most, F32)}
    if updates:
        wanted["e"] = blocks(scale, F16)
    given = {"b": x, "f": blocks(old_mean, F32), "g": blocks(old_sum, F32), "h": blocks(old_max, F32)}
    state = "As<float>(f), As<float>(g), As<float>(h)"
    params = "SoftMaxParams{8, 512, 8, 512, 3, 8, 0.75}"
    call = f"SoftmaxFlashV3<T, float, {int(updates)}>(b, {state}, b, e, {state}, {tmp}NONE, {params})"
    return Case(F16, call, given, lambda **_: wanted, ulps=8)


def adjust(options, maxima, bits):
    """Stores in c what the call returns."""
    x, is_found = matrix(F32, 5, 48), maxima[:, :1].view(np.uint32) == bits
    call = f"As<int>(c).SetValue(0, AdjustSoftMaxRes<T, T{options}>(a, b, {bits}, 7, PADDED))"
    wanted = {"a": np.where(is_found, F32(7), x), "c": np.int32([is_found.any()])}
    return Case(F32, call, {"a": x, "b": maxima}, lambda **_: wanted)


MIXED, MAXIMA = "As<float>(c), As<float>(d)", F32([[2], [1], [3], [1], [5]])
SOFTMAX = [
    softmax(F32, "SoftMax(a, c, d, b, NONE, PADDED)", F32),
    softmax(F16, "SoftMax<T>(b, c, d, b, tmp, NONE, PADDED)", F16, target="b"),
    softmax(F16, f"SoftMax<T>(a, {MIXED}, b, NONE, PADDED)", F32),
    softmax(F32, "SoftMax<T, false, false, true>(a, c, d, b, NONE, PADDED)", F32, layout=to_nz),
    softmax(F32, "SoftMax<T, false, true>(a, b, tmp, NONE, {8, 64, 8, 64})", shape=(8, 64), used=64),
    softmax(F32, "SoftMax(a, b, SoftMaxFlashV2TilingFunc(PADDED, 4, 4, 1000))", used=48),
    softmax(
        F16,
        "uint32_t now[] = {1, 5, 48}, was[] = {5, 43}; b.SetShapeInfo({3, now, 2, was, DataFormat::ND});"
        "SoftMax(a, b, NONE)",
    ),
    softmax(F32, "LogSoftMax(a, c, d, b, tmp, LogSoftMaxTiling{}, PADDED)", F32, last=np.log10),
    softmax(F16, "LogSoftMax<T, false, true>(a, c, d, b, tmp, {}, PADDED)", F16, layout=to_nz, last=np.log10),
    simple(F32, "SimpleSoftMax(a, c, d, b, NONE, PADDED)", F32),
    simple(F16, f"SimpleSoftMax<T>(a, {MIXED}, b, tmp, NONE, PADDED)", F32),
    gradient(F32, "SoftmaxGrad(a, b, c, NONE, false, PADDED)", False),
    gradient(F16, "SoftmaxGrad<T, false, true>(a, b, c, tmp, NONE, false, PADDED)", False, to_nz),
    gradient(F16, "SoftmaxGrad(a, b, c, NONE, true, PADDED)", True),
    gradient(F32, "SoftmaxGradFront(a, b, c, NONE, PADDED)", True),
    gradient(F16, "SoftmaxGradFront<T, false, true>(a, b, c, tmp, NONE, PADDED)", True, to_nz),
    flash(F32, "SoftmaxFlash", 1, F32, False, "NONE, false, PADDED"),
    flash(F16, "SoftmaxFlash<T>", 1, F32, True, "tmp, NONE, true, PADDED", in_place=True),
    flash(F32, "SoftmaxFlashV2", 2, F32, False),
    flash(F32, "SoftmaxFlashV2<T, true>", 2, F32, True, "tmp, NONE, PADDED", in_place=True),
    flash(F16, "SoftmaxFlashV2<T, true>", 2, F32, True),
    flash(F16, "SoftmaxFlashV2<T, true, false, false, false, FIXED>", 2, F16, True, "NONE"),
    flash(F32, "SoftmaxFlashV2<T, true, false, false, false, BARE>", 2, F32, True, count=1),
    flash(F32, "SoftmaxFlashV2<T, true, false, false, false, BARE>", 2, F32, True, count=1, own_max="h, "),
    flash(F16, "SoftmaxFlashV2<T, false, false, false, false, BARE>", 2, F16, False, "tmp, NONE, PADDED", 1, "h, "),
    flash_3(False, ""),
    flash_3(True, "tmp, "),
    adjust("", blocks(MAXIMA, F32), 0x3F800000),
    adjust("", blocks(MAXIMA, F32), 0xFF7FFFFF),
    adjust(", false, 1", MAXIMA, 0x3F800000),
]

CASES = REDUCTIONS + SEQUENCES + SOFTMAX
OLDER = high_level.on_both_chips(CASES)[2::3]
FAMILIES = "adv.math adv.reduce adv.index adv.transform adv.activation adv_host_tiling"


@on_device(FAMILIES, high_level.source(CASES, CONFIGS))
def test_rows(rt, ops):
    high_level.check(ops, CASES)


@on_device(FAMILIES, high_level.source(OLDER, CONFIGS), device="ascend910b")
def test_on_the_2201(ops):
    high_level.check_on_2201(ops, OLDER)
