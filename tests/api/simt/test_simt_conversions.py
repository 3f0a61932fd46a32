"""SIMT's conversions, in each rounding mode and under each setting of the control register."""

import functools
import itertools

import ml_dtypes
import numpy as np
import pytest
from claims import on_device
from device import BF16, every, same, samples
from elementwise import Case, Table, pair
from rounding import HIFLOAT8, MODES, saturated, to_float, to_integer, to_whole

pytestmark = pytest.mark.full

F32, F16 = np.dtype(np.float32), np.dtype(np.float16)
FLOATS = {"float": F32, "half": F16, "bfloat16": BF16}
INTEGERS = {"int": np.int32, "uint": np.uint32, "ll": np.int64, "ull": np.uint64}
E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2

# Each 16-bit value, the ties between neighbours, and their own neighbours.
_halves = np.concatenate([every(F16)[::7].astype(F32), every(BF16)[::7].astype(F32), np.float32([65504, 65520, 65536])])
_bits = _halves.view(np.uint32)
NEAR_TIES = [
    np.concatenate(
        [samples(F32)[0], *((_bits + np.uint32(n)).view(F32) for n in (0, 1, 0x1000, 0x1001, 0x8000, 0x7FFF))]
    )
]


def _near_ties(dtype):
    sizes = [
        (1 << top) + (step << max(top - bits, 0)) + nudge
        for top in range(8, 63)
        for bits in (8, 11, 24)
        for step in (1, 3)
        for nudge in (-1, 0, 1)
    ]
    values = np.array([*sizes, 65504, 65519, 65520], np.int64)
    return [np.concatenate([samples(dtype)[0], values.astype(dtype), (-values).astype(dtype)])]


_rounded = {}


def narrowing(target, mode, asks=False, only_global=False):
    def model(x, saturates, by_name):
        key = (x.dtype, x.shape, target, mode)
        if key not in _rounded:
            _rounded[key] = to_float(x, target, mode)
        plain = _rounded[key]
        clips = asks if by_name and not only_global else saturates
        return saturated(plain, target) if clips and target != F32 else plain

    return model


def whole(mode):
    return lambda x, saturates, by_name: (
        saturated(to_whole(x, mode), x.dtype) if saturates and x.dtype != F32 else to_whole(x, mode)
    )


def fixed(model):
    """For a result that no setting changes, which is computed only once."""
    results = []

    def once(*inputs, **_):
        if not results:
            results.append(model(*inputs))
        return results[0]

    return once


def rounding_cases():
    for mode, (name, dtype) in itertools.product(MODES, FLOATS.items()):
        inputs = NEAR_TIES if dtype == F32 else None
        yield Case(f"__{name}2{name}_{mode}(x)", dtype, (dtype,), whole(mode), inputs=inputs)
        for short, integer in INTEGERS.items():
            model = fixed(functools.partial(to_integer, target=integer, mode=mode))
            yield Case(f"__{name}2{short}_{mode}(x)", integer, (dtype,), model)
            suffixes = ("", "_sat") if name == "half" and "int" in short else ("",)
            for suffix in suffixes:
                model = narrowing(dtype, mode, bool(suffix))
                yield Case(f"__{short}2{name}_{mode}{suffix}(x)", dtype, (integer,), model, inputs=_near_ties(integer))
    for mode in MODES:
        yield Case(f"__half2bfloat16_{mode}(x)", BF16, (F16,), narrowing(BF16, mode, only_global=True))
    for suffix, mode in itertools.product(("", "_sat"), (*MODES, "ro")):
        targets = ("half",) if mode == "ro" else ("half", "bfloat16")
        for name in targets:
            target = FLOATS[name]
            model = narrowing(target, mode, bool(suffix))
            yield Case(f"__float2{name}_{mode}{suffix}(x)", target, (F32,), model, inputs=NEAR_TIES)
            yield Case(f"__float22{name}2_{mode}{suffix}(x)", pair(target), (pair(F32),), model)
        if mode != "ro":
            yield Case(f"__bfloat162half_{mode}{suffix}(x)", F16, (BF16,), narrowing(F16, mode, bool(suffix)))
    for name, short in (("half", "half"), ("bfloat16", "bfloat16_t")):
        target = FLOATS[name]
        yield Case(f"__float2{name}(x)", target, (F32,), narrowing(target, "rn"))
        yield Case(f"__floats2{name}2_rn(x.x, x.y)", pair(target), (pair(F32),), narrowing(target, "rn"))
        yield Case(f"{short}(x)", target, (F32,), narrowing(target, "rn", only_global=True))
        yield Case(f"__{name}2float(x)", F32, (target,), fixed(lambda x: x.astype(F32)))
    twice = narrowing(BF16, "rn")
    yield Case("__float2bfloat162_rn(x.y)", pair(BF16), (pair(F32),), lambda x, **k: twice(x, **k)[:, [1, 1]])
    for dtype, (c_type, integer) in itertools.product(FLOATS.values(), (("int", np.int32), ("unsigned", np.uint32))):
        yield Case(f"{c_type}(x)", integer, (dtype,), fixed(functools.partial(to_integer, target=integer, mode="rz")))


def under_each_control(table, ops):
    table.check(ops, saturates=False, by_name=False)
    table.check(ops, overflows=0, saturates=True, by_name=False)
    table.check(ops, is_global=0, saturates=False, by_name=True)


ROUNDINGS = Table(rounding_cases())


@on_device("simt_math.half simt_math.bf16 simt_math.convert", ROUNDINGS.source)
def test_every_rounding_mode(rt, ops):
    under_each_control(ROUNDINGS, ops)


def test_the_model_agrees_with_numpy():
    (x,) = NEAR_TIES
    for target in (F16, BF16, E4M3, E5M2):
        with np.errstate(all="ignore"):
            same(to_float(x, target, "rn"), x.astype(target))
    same(to_float(_near_ties(np.int64)[0], F32, "rn"), _near_ties(np.int64)[0].astype(F32))


def packing_cases():
    for name, dtype in (("half", F16), ("bfloat16", BF16)):
        two = pair(dtype)
        yield Case(f"__ushort_as_{name}(x)", dtype, (np.uint16,), lambda x, dtype=dtype: x.view(dtype))
        yield Case(f"__{name}22float2(x)", pair(F32), (two,), lambda x: x)
        yield Case(f"__halves2{name}2(x.y, x.x)", two, (two,), lambda x: x[:, ::-1])
        yield Case("__lowhigh2highlow(x)", two, (two,), lambda x: x[:, ::-1])
        for at, side in enumerate(("low", "high")):
            yield Case(f"__{side}2{name}(x)", dtype, (two,), lambda x, at=at: x[:, at])
            yield Case(f"__{side}2float(x)", F32, (two,), lambda x, at=at: x[:, at])
            yield Case(f"__{side}2{name}2(x)", two, (two,), lambda x, at=at: x[:, [at, at]])
            yield Case(
                f"__{side}s2{name}2(x, y)", two, (two, two), lambda x, y, at=at: np.stack([x[:, at], y[:, at]], 1)
            )
    yield Case("__bfloat162bfloat162(x.x)", pair(BF16), (pair(BF16),), lambda x: x[:, [0, 0]])
    for name, dtype in (("int", np.int32), ("uint", np.uint32)):
        yield Case(f"__{name}_as_float(x)", F32, (dtype,), lambda x: x.view(F32))
        yield Case(f"__float_as_{name}(x)", dtype, (F32,), lambda x, dtype=dtype: x.view(dtype))


PACKING = Table(packing_cases())


@on_device("simt_math.half simt_math.bf16 simt_math.convert", PACKING.source)
def test_packing_and_bit_casts(rt, ops):
    PACKING.check(ops)


def small_float_cases():
    bytes_, floats = pair(np.uint8), pair(F32)
    for name, c_type, dtype in (("e4m3", "float8_e4m3x2_t", E4M3), ("e5m2", "float8_e5m2x2_t", E5M2)):
        yield Case(
            f"__{name}x22float2(As<{c_type}>(x))", floats, (bytes_,), fixed(lambda x, dtype=dtype: x.view(dtype))
        )
        for how in ("__ASC_NOSAT", "__ASC_SATFINITE"):

            def model(x, saturates, by_name, dtype=dtype, how=how):
                return to_float(x, dtype, "rn", how == "__ASC_SATFINITE" if by_name else saturates)

            call = f"__{name}x22float2(As<{c_type}>(__asc_cvt_float2_to_fp8x2(x, {how}, __ASC_{name.upper()})))"
            yield Case(call, floats, (floats,), model, inputs=NEAR_TIES)
    yield Case("__hif822float2(As<hifloat8x2_t>(x))", floats, (bytes_,), fixed(lambda x: HIFLOAT8[x]))

    def as_half(x, saturates, by_name):
        return saturated(HIFLOAT8[x], F16) if saturates else HIFLOAT8[x]

    yield Case("__hif822half2(As<hifloat8x2_t>(x))", pair(F16), (bytes_,), as_half)
    for name, suffix in itertools.product(("float", "half"), ("", "_sat")):
        source = (pair(FLOATS[name]),)
        yield Case(
            f"__hif822float2(__{name}22hif82_rna{suffix}(x))",
            floats,
            source,
            narrowing("hifloat8", "rna", bool(suffix)),
        )
        yield Case(f"__hif822float2(__{name}22hif82_rh{suffix}(x))", floats, source, hybrid(bool(suffix)))


def hybrid(asks):
    """By the HiFloat8 paper."""

    def model(x, saturates, by_name):
        size = abs(x.astype(np.float64))
        table = np.append(np.unique(abs(HIFLOAT8[np.isfinite(HIFLOAT8)])), [49152, np.inf])
        index = np.minimum(np.searchsorted(table, size, "right") - 1, len(table) - 2)
        low, high = table[index], table[index + 1]
        bits = x.view(f"u{x.itemsize}")
        threshold = 0.25 + bits % 2 / 2 if x.dtype == F16 else bits % 2**14 / 2**14
        threshold = np.where((size >= 2**-3) & (size < 16), 0.5, threshold)
        up = (size > low) & ((size - low) / (high - low) >= threshold)
        result = np.where(np.isnan(x), np.nan, np.copysign(np.where(up, high, low), x))
        return to_float(result, "hifloat8", "rna", asks if by_name else saturates)

    return model


SMALL_FLOATS = Table(small_float_cases())


@on_device("simt_math.fp8", SMALL_FLOATS.source)
def test_8_bit_floats(rt, ops):
    under_each_control(SMALL_FLOATS, ops)
