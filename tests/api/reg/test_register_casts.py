"""Cast between every pair of types that the manual lists, and the other operations that change widths."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import rounding
from claims import on_device
from device import close, every, same, samples
from vector_functions import NAMES, Snippets, masks, random_rows, rows

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

MODES = {"RINT": "rn", "FLOOR": "rd", "CEIL": "ru", "ROUND": "rna", "TRUNC": "rz", "ODD": "ro"}
FIVE = list(MODES)[:5]
TARGETS = {
    "int4x2_t": "int16_t half bfloat16_t",
    "int8_t": "int16_t half int32_t",
    "uint8_t": "uint16_t half uint32_t",
    "fp4x2_e2m1_t": "bfloat16_t",
    "fp4x2_e1m2_t": "bfloat16_t",
    "hifloat8_t": "half float",
    "fp8_e8m0_t": "bfloat16_t",
    "fp8_e5m2_t": "float",
    "fp8_e4m3fn_t": "float",
    "int16_t": "int4x2_t uint8_t half int32_t uint32_t float",
    "uint16_t": "uint8_t uint32_t",
    "half": "int4x2_t int8_t uint8_t hifloat8_t int16_t bfloat16_t int32_t float",
    "bfloat16_t": "fp4x2_e2m1_t fp4x2_e1m2_t fp8_e8m0_t half int32_t float",
    "int32_t": "uint8_t int16_t uint16_t float int64_t",
    "uint32_t": "uint8_t int16_t uint16_t",
    "float": "hifloat8_t fp8_e5m2_t fp8_e4m3fn_t int16_t half bfloat16_t int32_t int64_t",
    "int64_t": "int32_t float",
}
EIGHTS = {"fp8_e5m2_t": ml_dtypes.float8_e5m2, "fp8_e4m3fn_t": ml_dtypes.float8_e4m3fn}
ONLY_MODE = {"hifloat8_t": ["ROUND"], "fp8_e5m2_t": ["RINT"], "fp8_e4m3fn_t": ["RINT"]}
SIZES = {"fp4x2_e2m1_t": [0, 0.5, 1, 1.5, 2, 3, 4, 6], "fp4x2_e1m2_t": np.arange(8) / 4}
TABLES = {name: np.concatenate([sizes, -np.array(sizes, float)]) for name, sizes in SIZES.items()}
TABLES |= {name: every(dtype).astype(np.float64) for name, dtype in EIGHTS.items()}
TABLES |= {"int4x2_t": np.r_[0:8, -8:0], "hifloat8_t": rounding.HIFLOAT8}
TABLES |= {"fp8_e8m0_t": np.append(2.0 ** np.arange(-127, 128), np.nan)}


def width(name):
    return NAMES[name].itemsize if name in NAMES else 1


def widths(source, target):
    """Of what converts as one: the 4-bit types go in pairs."""
    return width(source) * (2 if "x2" in target else 1), width(target) * (2 if "x2" in source else 1)


def casts():
    """Modes and layouts take turns, and a few pairs have them all."""
    turn = itertools.count()
    for source, targets in TARGETS.items():
        for target in targets.split():
            modes = ONLY_MODE.get(target, FIVE)
            if (source, target) == ("float", "half"):
                modes = list(MODES)
            elif target not in SIZES and (source, target) != ("float", "int32_t"):
                modes = [modes[next(turn) % len(modes)]]
            for mode in modes:
                ratio = max(widths(source, target)) // min(widths(source, target))
                yield source, target, mode, next(turn) // 2 % ratio, next(turn) % 4 < 2 or next(turn) % 3 == 0


def trait(mode, part, saturates):
    layout, saturation = ("ZERO", "ONE", "TWO", "THREE")[part], "SAT" if saturates else "NO_SAT"
    return (
        f"static constexpr CastTrait trait = {{RegLayout::{layout}, SatMode::{saturation}, MaskMergeMode::ZEROING, "
        f"RoundMode::CAST_{mode}}};"
    )


CASTS = {
    f"{trait(*rest)} Cast<{target}, {source}, trait>(AS({target}, d), AS({source}, a), m)": (source, target, *rest)
    for source, target, *rest in casts()
}
CASTS["Cast<float, half, layoutZMrgZ>(AS(float, d), AS(half, a), m)"] = "half", "float", "RINT", 0, False
CASTS["Cast<half, float, LayoutZMrgZRndRSatNS>(AS(half, d), AS(float, a), m)"] = "float", "half", "RINT", 0, False
TO_PAIR = trait("FLOOR", 0, True) + "Cast<T, float, trait>(d, AS(float, b.reg[0]), m)"
FROM_PAIR = trait("RINT", 0, True) + "Cast<int32_t, T, trait>(AS(int32_t, d.reg[0]), a, m); d.reg[1] = d.reg[0]"
PAIR = "int64_t, RegTraitNumTwo"
WHOLES = {
    f"Truncate<{name}, RoundMode::CAST_{mode}>(AS({name}, d), AS({name}, a), m)": (name, mode)
    for name, mode in zip(itertools.cycle(("half", "float", "bfloat16_t")), FIVE)
}
POWERS = {
    "ExpSub(AS(float, d), AS(float, a), AS(float, b), m)": (np.float32, slice(None)),
    "ExpSub(AS(float, d), AS(half, a), AS(half, b), m)": (np.float16, slice(0, None, 2)),
    "FusedExpSub<float, half, RegLayout::ONE>(AS(float, d), AS(half, a), AS(half, b), m)": (
        np.float16,
        slice(1, None, 2),
    ),
}
SCALINGS = [
    "MulsCast(AS(half, d), AS(float, a), 0.75f, m)",
    "FusedMulsCast<half, float, float, RegLayout::ONE>(AS(half, d), AS(float, a), 0.75f, m)",
]
CASTING = Snippets(
    [("uint8_t", code) for code in [*CASTS, *WHOLES, *POWERS, *SCALINGS]] + [(PAIR, TO_PAIR), (PAIR, FROM_PAIR)]
)


def decoded(data, name):
    if name in NAMES:
        return data.view(NAMES[name])
    if "x2" in name:
        data = np.stack([data & 15, data >> 4], axis=-1).reshape(len(data), -1)
    return TABLES[name][data]


def to_integer(values, least, most, mode, saturates):
    whole = rounding.to_whole(values, mode)
    clipped = np.clip(np.nan_to_num(whole, nan=0), np.longdouble(least), np.longdouble(most))
    span = np.longdouble(most - least + 1)
    low = np.fmod(np.where(np.isfinite(whole), whole, 0), span)
    wrapped = low + span * (low < least) - span * (low > most)
    return clipped if saturates else np.where(np.isinf(whole), clipped, wrapped)


def to_four_bits(values, sizes, mode):
    x, sizes = rounding.wide(values), np.array(sizes, float)
    size = np.minimum(np.nan_to_num(abs(x)), sizes[-1])
    index = np.minimum(np.searchsorted(sizes, size, "right") - 1, 6)
    picked = rounding.pick_neighbour(np.copysign(size, x), sizes[index], sizes[index + 1], index % 2 == 0, mode)
    return np.where(np.isnan(x), 0, np.copysign(np.where(size == sizes[-1], size, picked), x))


def converted(values, source, target, mode, floats_saturate, integers_saturate):
    if target == "int4x2_t":
        return to_integer(values, -8, 7, mode, integers_saturate).astype(int)
    if "int" in target:
        info, widens = np.iinfo(NAMES[target]), "int" in source and width(target) > width(source)
        return to_integer(values, info.min, info.max, mode, integers_saturate or widens).astype(info.dtype)
    if target in SIZES:
        return to_four_bits(values, SIZES[target], mode)
    if target == "fp8_e8m0_t":
        size = abs(values.astype(np.float64))
        return 2.0 ** np.clip(np.floor(np.log2(size)), -127, 127)
    narrows = (
        source in ("half", "bfloat16_t", "float") and target != "float" and (source, target) != ("half", "bfloat16_t")
    )
    kind = "hifloat8" if target == "hifloat8_t" else np.dtype(EIGHTS.get(target) or NAMES[target])
    return rounding.to_float(values, kind, mode, floats_saturate and narrows)


@on_device("reg", CASTING.source, only=CASTS)
def test_every_pair_of_types(rt, ops):
    for code, (source, target, mode, part, asked) in CASTS.items():
        unit, wide = widths(source, target)[0], max(widths(source, target))
        values = samples(NAMES[source], 1, 4096)[0] if width(source) > 1 else every(np.uint8)
        a = np.tile(rows(np.repeat(values, wide // unit), 256 // width(source)).view(np.uint8), (2, 1))
        a[1::2] = np.roll(a[1::2], width(source), axis=1)
        mask = masks(len(a))
        mask[: len(a) // 2] = True
        first = part * unit % wide
        picked = a.reshape(len(a), -1, wide)[:, :, first : first + unit].reshape(len(a), -1)
        on = np.repeat(mask[:, first::wide], 2 if "x2" in source + target else 1, axis=1)
        for control, floats, integers in (((48, 60), False, True), ((59, 60), True, False), ((48,), asked, asked)):
            found = CASTING.run(ops, "uint8_t", code, a, mask=mask, control=control)[:, :256].reshape(len(a), -1, wide)
            size = widths(source, target)[1]
            place = np.s_[part * size % wide : part * size % wide + size]
            same(np.append(np.delete(found, place, axis=2), 0), 0, f"the lanes between, of {code}")
            found = np.ascontiguousarray(found[:, :, place]).reshape(len(a), -1)
            values = decoded(np.ascontiguousarray(picked), source)
            wanted = converted(values, source, target, MODES[mode], floats, integers)
            same(decoded(found, target)[on], wanted[on], f"{code} with the bits {control}", values[on])
            same(found.reshape(len(a), -1, size)[~mask[:, first::wide]], 0, f"the lanes that are off, of {code}")


@on_device("reg", CASTING.source, only=[TO_PAIR, FROM_PAIR])
def test_a_pair_of_registers_converts_lane_for_lane(rt, ops):
    x, mask = rows(samples(np.float32, 1, 512)[0], 64), masks(9)
    found = CASTING.run(ops, PAIR, TO_PAIR, x, x.view(np.uint32).astype(np.uint64), mask=mask).view(np.int64)
    same(found[:, :64], rounding.to_integer(x, np.int64, "rd") * mask[:, ::4])
    a = rows(samples(np.int64, 1, 512)[0], 64)
    found = CASTING.run(ops, PAIR, FROM_PAIR, a, mask=mask).view(np.int32)
    same(found[:, :128:2], np.clip(a, -(2**31), 2**31 - 1) * mask[:, ::4])


@on_device("reg", CASTING.source, only=[*WHOLES, *POWERS, *SCALINGS])
def test_rounding_and_fused_conversions(rt, ops):
    for code, (name, mode) in WHOLES.items():
        a = rows(samples(NAMES[name], 1, 1024)[0], 256 // width(name))
        mask = masks(len(a))
        found = CASTING.run(ops, "uint8_t", code, a, mask=mask)[:, :256].view(a.dtype)
        same(found, np.where(mask[:, :: a.itemsize], rounding.to_whole(a, MODES[mode]), 0), code, a)
    mask = masks(6)
    for code, (dtype, part) in POWERS.items():
        a, b = (random_rows(dtype, 6, 256 // np.dtype(dtype).itemsize, seed) for seed in (0, 1))
        wanted = np.exp((a.astype(np.float32) - b).astype(np.float64)) * mask[:, :: a.itemsize]
        close(CASTING.run(ops, "uint8_t", code, a, b, mask=mask)[:, :256].view(np.float32), wanted[:, part], 1, code)
    a = random_rows(np.float16, 6, 64).astype(np.float32)
    for part, code in enumerate(SCALINGS):
        wanted = np.zeros((6, 128))
        wanted[:, part::2] = np.where(mask[:, ::4], rounding.to_float(a * 0.75, np.dtype(np.float16), "rna"), 0)
        same(CASTING.run(ops, "uint8_t", code, a, mask=mask)[:, :256].view(np.float16), wanted, code)
