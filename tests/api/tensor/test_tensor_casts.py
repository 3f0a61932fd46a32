"""Cast in each rounding mode, Truncate, and the conversions that have a scale."""

import ml_dtypes
import numpy as np
import pytest
import rounding
from claims import on_device
from device import BF16, same, samples
from tensors import (
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    OLD,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    Cases,
    after,
    ordinary,
    places,
    runtime,
    words,
)

pytestmark = pytest.mark.full

COUNT = 1000
MODES = {"NONE": "rn", "RINT": "rn", "FLOOR": "rd", "CEIL": "ru", "ROUND": "rna", "TRUNC": "rz", "ODD": "ro"}
FIVE = "RINT FLOOR CEIL ROUND TRUNC"
NIBBLES = {
    "int4b_t": np.array([*range(8), *range(-8, 0)], float),
    "fp4x2_e2m1_t": np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(float),
    "fp4x2_e1m2_t": np.concatenate([np.arange(8) / 4, -(np.arange(8) / 4)]),
}

# Every pair, and every mode for each kind of conversion.
PAIRS = [
    *((source, result, "NONE") for source, results in {
        "int4b_t": (S16, F16, BF16), S8: (S16, F16, S32), U8: (U16, F16, U32), "fp4x2_e2m1_t": (BF16,),
        "fp4x2_e1m2_t": (BF16,), "hifloat8_t": (F16, F32), E5M2: (F32,), E4M3: (F32,),
        S16: ("int4b_t", U8, S32, U32, F32), U16: (U8, U32), F16: (F32,), BF16: (F32,), S32: (U8, S16, U16, S64),
        U32: (U8, S16, U16), S64: (S32,), "complex32": ("complex64",),
    }.items() for result in results),
    (S16, F16, "NONE CEIL"), (F16, "int4b_t", "NONE FLOOR"), (F16, S8, "NONE ROUND"), (F16, U8, "CEIL"),
    (F16, "hifloat8_t", "ROUND"), (F16, S16, "TRUNC"), (F16, BF16, "FLOOR"), (F16, S32, "RINT"),
    (BF16, "fp4x2_e2m1_t", FIVE), (BF16, "fp4x2_e1m2_t", "RINT CEIL"), (BF16, F16, "ROUND"), (BF16, S32, "FLOOR"),
    (S32, F32, "NONE TRUNC"), (F32, "hifloat8_t", "ROUND"), (F32, E5M2, "RINT"), (F32, E4M3, "RINT"),
    (F32, S16, "CEIL"), (F32, F16, f"NONE ODD {FIVE}"), (F32, BF16, "RINT TRUNC"), (F32, S32, FIVE),
    (F32, F32, "RINT FLOOR"), (F32, S64, "ROUND"), (S64, F32, "RINT CEIL"), (S64, F64, FIVE), (F64, BF16, "RINT"),
    (F64, S32, "TRUNC"), (F64, F32, "FLOOR"), (F64, S64, "TRUNC"), ("complex64", "complex32", "ODD"),
    ("complex64", "complex64", "CEIL"),
]  # fmt: skip
PARTS = {"complex32": F16, "complex64": F32}


def unpacked(data, kind):
    if kind in NIBBLES:
        return NIBBLES[kind][np.stack([data & 15, data >> 4], 1).ravel()]
    return rounding.HIFLOAT8[data] if kind == "hifloat8_t" else data


def neighbour(x, low, high, low_is_even, mode):
    """For exact values, and their two neighbours on the number line."""
    tie, nearer_high = x - low == high - x, x - low > high - x
    up = {
        "rn": nearer_high | tie & ~low_is_even,
        "rna": nearer_high | tie & (x > 0),
        "rd": False,
        "ru": True,
        "rz": x < 0,
    }
    return np.where(up[mode] & (x != low) | (x == high), high, low)


def converted(values, source, result, mode):
    result = PARTS.get(result, result)
    if result == "int4b_t":
        return np.clip(rounding.to_integer(values, S32, mode), -8, 7)
    if result in NIBBLES:
        grid = np.unique(NIBBLES[result])
        x = np.clip(np.nan_to_num(values.astype(float), nan=0), grid[0], grid[-1])
        index = np.minimum(np.searchsorted(grid, x, "right") - 1, len(grid) - 2)
        return np.copysign(neighbour(x, grid[index], grid[index + 1], index % 2 == 1, mode), x)
    if result == "hifloat8_t":
        return rounding.to_float(values, "hifloat8", mode)
    if source == F64 and result == F32:  # beyond the range, every mode overflows
        values = np.where(abs(values) >= 2.0**128, values * np.inf, values)
    if result == F64:
        near = values.astype(F64)
        low = np.where(rounding.wide(near) > rounding.wide(values), np.nextafter(near, -np.inf), near)
        return neighbour(*map(rounding.wide, (values, low, np.nextafter(low, np.inf))), low.view(S64) % 2 == 0, mode)
    if result.kind in "iu":
        return rounding.to_integer(values, result, mode)
    return (
        rounding.to_whole(values, mode)
        if result == PARTS.get(source, source)
        else rounding.to_float(values, result, mode)
    )


CASTS = Cases()


def add_cast(source, result, mode):
    count = COUNT // 2 if source in PARTS else COUNT
    return CASTS.add(f"Cast(d, a, RM::CAST_{mode}, {count})", source, d=result), source, result, MODES[mode]


CAST_CASES = [add_cast(source, result, mode) for source, result, modes in PAIRS for mode in modes.split()]
TRUNCATED = [
    (CASTS.add(f"Truncate<T, RM::CAST_{mode}>(d, a, {COUNT})", T), T, MODES[mode])
    for T, mode in [(F16, "RINT"), (BF16, "CEIL"), (F32, "ROUND")]
]
HYBRID = CASTS.add(f"Cast(d, a, RM::CAST_HYBRID, {COUNT})", F32, d="hifloat8_t")


def sources(kind):
    kind = PARTS.get(kind, kind)
    if isinstance(kind, str) or kind.itemsize == 1:
        return np.resize(np.arange(256, dtype=U8), COUNT).view(U8 if isinstance(kind, str) else kind)
    return np.resize(samples(kind, 1, COUNT - 30)[0], COUNT)


@on_device("basic.vector", CASTS.source())
@pytest.mark.usefixtures("rt")
@np.errstate(all="ignore")
def test_each_pair_of_types(ops):
    for case, source, result, mode in CAST_CASES:
        data = sources(source)
        out = CASTS.run(ops, case, a=data)
        values = unpacked(data, source)[:COUNT]
        same(
            unpacked(out.d, result),
            after(unpacked(out.old.d, result), converted(values, source, result, mode)),
            out.what,
        )
    for case, T, mode in TRUNCATED:
        out = CASTS.run(ops, case, a=sources(T))
        same(out.d, after(out.old.d, rounding.to_whole(sources(T), mode).astype(F32)), out.what)
    data = ordinary(F32, 0, COUNT) ** 3
    found = rounding.HIFLOAT8[CASTS.run(ops, HYBRID, a=data).d[:COUNT]]
    down, up = (rounding.to_float(data, "hifloat8", mode) for mode in ("rd", "ru"))
    same((found == down) | (found == up), True)
    assert (found != rounding.to_float(data, "hifloat8", "rna")).any()


SCALED = Cases()
TO_HALF = [
    SCALED.add(f"SetDeqScale(half(0.375)); {call}; SetDeqScale(half(1))", S32, d=F16)
    for call in ("Cast(d, a, RM::CAST_NONE, 200)", "CastDequant<half, T, false>(d, a, 200)")
]
TO_BYTES = SCALED.add("SetDeqScale(0.2501f, -20, true); CastDeq<int8_t, T, false, false>(d, a, 200)", S16, d=S8)
BY_TABLE = SCALED.add(
    """float scales[16]; int16_t offsets[16]; bool signs[16];
    for (int i = 0; i < 16; ++i) scales[i] = i / 8.0f, offsets[i] = 10 * i, signs[i] = false;
    SetDeqScale(e, VdeqInfo(scales, offsets, signs)); CastDequant(d, a, 128, 2, {1, 1, 10, 8})""",
    S16,
    d=U8,
    e=np.dtype("u8"),
)
PACKED = SCALED.add("Cast(d, a, RM::CAST_FLOOR, p, 3, {1, 1, 3, 8})", F16, d="int4b_t")
ZERO = SCALED.add("Cast(d, a, RM::CAST_CEIL, 2)", F32)


@on_device("basic.vector", SCALED.source(), device=OLD)
def test_scales_and_packed_masks(ops):
    numbers = np.random.default_rng(0).integers(-300, 300, 256).astype(S16)
    with runtime(OLD):
        for case in TO_HALF:
            out = SCALED.run(ops, case, a=numbers.astype(S32) * 301)
            same(out.d, after(out.old.d, out.a[:200] * 0.375), out.what)
        # The scale keeps ten bits of its fraction, and each block of results fills half of a block.
        index = np.arange(256)
        out = SCALED.run(ops, TO_BYTES, a=numbers * 2)
        same(
            out.d,
            after(out.old.d, np.clip(np.rint(numbers / 2) - 20, -128, 127)[:200], (index + index // 16 * 16)[:200]),
        )
        out = SCALED.run(ops, BY_TABLE, a=numbers)
        wanted = np.clip(np.clip(np.rint(numbers * (index % 16 / 8)), -256, 255) + index % 16 * 10, 0, 255)
        same(out.d, after(out.old.d, wanted, index + index // 16 * 16 + index // 128 * 64 + 16))

        on = np.repeat(np.random.default_rng(1).random(64) < 0.5, 2)
        out = SCALED.run(ops, PACKED, words(on), a=ordinary(F16, 0))
        wanted = np.clip(np.floor(out.a[places(2, 128, 3)]), -8, 7) + 0.0
        at = np.arange(3)[:, None] * 3 * 64 + np.arange(128)
        same(unpacked(out.d, "int4b_t"), after(unpacked(out.old.d, "int4b_t"), wanted[:, on], at[:, on]))
        same(SCALED.run(ops, ZERO, a=np.array([-0.0, 1.5], F32)).d[:2], [0, 2])
