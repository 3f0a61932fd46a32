"""Every conversion between the C API's registers: each name is its types, rounding, saturation and position."""

import functools
import itertools

import numpy as np
import pytest
import rounding
from c_register_cases import DTYPES, Case, any_values, check, lanes_of, source, zeroed
from claims import on_device

pytestmark = pytest.mark.full

TYPES = {name.removesuffix("_t"): name for name in DTYPES if "16" in name or "int" in name}
TYPES |= {"half": "half", "float": "float", "hif8": "hifloat8_t", "e4m3": "fp8_e4m3fn_t", "e5m2": "fp8_e5m2_t"}
TYPES |= {"e1m2x2": "fp4x2_e1m2_t", "e2m1x2": "fp4x2_e2m1_t"}
NIBBLES = {
    "int4x2": np.r_[0:8, -8:0].astype(float),
    "e2m1x2": np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6.0]).ravel(),
    "e1m2x2": np.outer([1, -1], np.arange(8) / 4).ravel(),
}
FIVE = " ".join(rounding.MODES)

# By the roundings that they have, and whether they have a form that saturates.
PAIRS = {
    ("", False): """bfloat16:float e1m2x2:bfloat16 e2m1x2:bfloat16 e4m3:float e5m2:float half:float hif8:float hif8:half
        int16:float int16:int32 int16:uint32 int32:int64 int4x2:bfloat16 int4x2:half int4x2:int16 int8:half int8:int16
        int8:int32 uint16:uint32 uint8:half uint8:uint16 uint8:uint32""",
    ("", True): """int16:uint8 int32:int16 int32:uint16 int32:uint8 int64:int32 uint16:uint8 uint32:int16 uint32:uint16
        uint32:uint8""",
    (FIVE, False): "bfloat16:e1m2x2 bfloat16:e2m1x2 half:bfloat16 half:int32 int16:half int32:float int64:float",
    (FIVE, True): """bfloat16:half bfloat16:int32 float:bfloat16 float:int16 float:int32 float:int64 half:int16
        half:int4x2 half:int8 half:uint8""",
    (FIVE + " ro", True): "float:half",
    ("rn", True): "float:e4m3 float:e5m2",
    ("rna rh", True): "float:hif8 half:hif8",
}


def width(name):
    return 4 if name in NIBBLES else 8 * DTYPES[TYPES[name]].itemsize


def decoded(name, raw):
    raw = raw.view(np.uint8)
    if name in NIBBLES:
        return NIBBLES[name][np.stack([raw & 15, raw >> 4], -1).reshape(len(raw), -1)]
    return rounding.HIFLOAT8[raw] if name == "hif8" else raw.view(DTYPES[TYPES[name]])


def to_integer(values, least, most, mode, saturates):
    whole = np.nan_to_num(rounding.to_whole(values, mode), nan=0, posinf=most, neginf=least)
    exact = np.array([int(value) for value in whole.ravel()], object).reshape(whole.shape)
    return np.clip(exact, least, most) if saturates else (exact - least) % (most - least + 1) + least


def to_four_bit_float(values, target, mode):
    table, x = NIBBLES[target][:8], np.nan_to_num(values.astype(np.float64), nan=0)
    x = np.clip(x, -table[-1], table[-1])
    index = np.minimum(np.searchsorted(table, abs(x), "right") - 1, 6)
    size = rounding.pick_neighbour(x, table[index], table[index + 1], index % 2 == 0, mode)
    return np.copysign(np.where(abs(x) == table[-1], table[-1], size), x)


def to_hybrid(values, saturates):
    """From 2**-3 to 2**4 it rounds half away. Elsewhere the source's lowest bits are the threshold."""
    low, away = (rounding.to_float(values, "hifloat8", mode, saturates) for mode in ("rz", "rna"))
    high = np.copysign(rounding.to_float(abs(values), "hifloat8", "ru", saturates), low)
    raw = values.view(f"u{values.itemsize}")
    threshold = (raw & 0x3FFF) / 0x4000 if values.itemsize == 4 else (2 * (raw & 1) + 1) / 4
    picked = np.where((values - low) / (high - low) >= threshold, high, low)
    return np.where((abs(values) >= 1 / 8) & (abs(values) < 16), away, picked)


def converted(values, target, mode, saturates):
    dtype = DTYPES[TYPES[target]]
    if target == "int4x2":
        return to_integer(values, -8, 7, mode, saturates).astype(float)
    if target in NIBBLES:
        return to_four_bit_float(values, target, mode)
    if "int" in target:
        return to_integer(values, np.iinfo(dtype).min, np.iinfo(dtype).max, mode, saturates).astype(dtype)
    if mode == "rh":
        return to_hybrid(values, saturates)
    return rounding.to_float(values, "hifloat8" if target == "hif8" else dtype, mode, saturates)


def model(origin, target, mode, has_sat, part, given):
    """Narrow elements take every second or fourth place, and those of four bits go in pairs."""
    is_integer = "int" in target
    saturates = is_integer if given.global_modes else has_sat or (origin, target) == ("int16", "uint32")
    values, unit = decoded(origin, given.a), 2 if {origin, target} & NIBBLES.keys() else 1
    on = np.repeat(lanes_of(given.m, values[:, ::unit]), unit, 1)
    parts = max(width(origin) // width(target), width(target) // width(origin))
    places = np.arange(2048 // min(width(origin), width(target))) // unit % parts == part
    if width(origin) < width(target):
        values, on = values[:, places], on[:, places]
    result = converted(values, target, mode or "rn", saturates)
    result = np.where(on, result, np.zeros((), result.dtype))
    if width(origin) <= width(target):
        return {"d": result}
    spread = np.zeros((len(result), len(places)), result.dtype)
    spread[:, places] = result
    return {"d": spread}


def values_for(target, mode):
    def make(dtype, random, shape):
        if dtype.itemsize == 1:
            return random.integers(0, 256, shape, np.uint8).view(dtype)
        values = any_values(dtype, random, shape)
        if dtype.kind in "iu":
            return values
        if mode == "rh":
            return (random.choice([-1, 1], shape) * 2 ** random.uniform(-13, 14, shape)).astype(dtype)
        ties = (random.integers(-40, 40, shape) / random.choice([2, 8], shape)).astype(dtype)
        # The manual does not say which bits are left of a number that no 64-bit integer holds.
        is_vast = np.isfinite(values) & (abs(values.astype(np.float64)) >= 2.0**63) & ("int" in target)
        return np.where((random.random(shape) < 0.3) | is_vast, ties, values)

    return make


def name_of(origin, target, mode, saturates, part):
    words = ["asc", f"{origin}2{target}"]
    if mode:
        words.append(mode)
    if saturates:
        words.append("sat")
    if part > 0:
        words.append(f"v{part + 1}")
    return "_".join(words)


def conversions():
    for (modes, has_saturation), pairs in PAIRS.items():
        for origin, target in (pair.split(":") for pair in pairs.split()):
            parts = max(width(origin) // width(target), width(target) // width(origin))
            saturations = (False, True) if has_saturation else (False,)
            for mode, has_sat, part in itertools.product(modes.split(" "), saturations, range(parts)):
                name = name_of(origin, target, mode, has_sat, part)
                yield Case(
                    f"{name}(d, a, m)",
                    f"{TYPES[origin]} {TYPES[target]}",
                    functools.partial(model, origin, target, mode, has_sat, part),
                    {"a": values_for(target, mode)},
                    decode=functools.partial(decoded, target),
                )


def to_whole(mode, given):
    return {"d": zeroed(given.m, rounding.to_whole(given.a, mode).astype(np.float32))}


CASES = list(conversions())
CASES += [
    Case(f"asc_{name}(d, a, m)", type_, functools.partial(to_whole, mode), {"a": values_for("float", mode)})
    for name, mode in {"ceil": "ru", "floor": "rd", "rint": "rn", "round": "rna", "trunc": "rz"}.items()
    for type_ in ("half", "bfloat16_t", "float")
]


@on_device("capi.reg", source(CASES))
def test_conversions(rt, ops):
    """A name's `_sat` counts only once bit 60 of the control register is clear."""
    check(rt, ops, CASES, global_modes=False)
    check(rt, ops, CASES, global_modes=True)
