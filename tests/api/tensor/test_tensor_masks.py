"""Masks, repeats and strides: which elements an operation reads and writes. Also Compare and Select."""

import operator

import numpy as np
import pytest
from claims import on_device
from device import BF16, same
from tensors import (
    F16,
    F32,
    F64,
    NEW,
    OLD,
    S8,
    S16,
    S32,
    S64,
    SCALAR_FIRST,
    U8,
    U16,
    Cases,
    after,
    ordinary,
    places,
    runtime,
    words,
)

pytestmark = pytest.mark.full

# The numbers are the mask's two words, the repeats, three strides of blocks and three of repeats.
UNARY, BINARY = "p[2], {p[3], p[4], p[6], p[7]}", "p[2], {p[3], p[4], p[5], p[6], p[7], p[8]}"
OPERATIONS = [
    (f"Sub<T, SET>(d, a, b, MASK, {BINARY})", F16, F16, lambda a, b, d: a - b),
    (f"Muls<T, SET>(d, a, 3, MASK, {UNARY})", S32, S32, lambda a, b, d: a * 3),
    (f"Cast<half, T, SET>(d, a, RM::CAST_NONE, MASK, {UNARY})", F32, F16, lambda a, b, d: a),
    (f"MulAddDst<float, T, SET>(d, a, b, MASK, {BINARY})", F16, F32, lambda a, b, d: a.astype(F32) * b + d),
    ("Duplicate<T, SET>(d, 3, MASK, p[2], p[3], p[6])", U16, U16, lambda a, b, d: np.full_like(a, 3)),
]
FORMS = {
    "first": ("", "true", "p[0]"),
    "bits": ("", "true", "p"),
    "first, in the register": ("SetVectorMask<T, MaskMode::NORMAL>(p[0]);", "false", "MASK_PLACEHOLDER"),
    "bits, in the register": ("SetVectorMask<T>(p[1], p[0]);", "false", "MASK_PLACEHOLDER_LIST"),
    "first, by the utilities": ("AscendCUtils::SetMask<T>(p[0]);", "false", "MASK_PLACEHOLDER"),
    "bits, by the utilities": ("AscendCUtils::SetMask<T>(p[1], p[0]);", "false", "MASK_PLACEHOLDER_LIST"),
    "count": ("SetMaskCount();", "true", "p[0]"),
    "count, in the register": (
        "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(p[0]);",
        "false",
        "MASK_PLACEHOLDER",
    ),
}
MASKED = Cases()
MASKED_CASES = [
    (
        MASKED.add(before + text.replace("SET", sets).replace("MASK", mask), source, d=result),
        form,
        source,
        result,
        model,
    )
    for text, source, result, model in OPERATIONS
    for form, (before, sets, mask) in FORMS.items()
]
COPY = "Copy(d, a, p[0], p[2], CopyRepeatParams(p[3], p[4], p[6], p[7]))"
MASKED_CASES.append((MASKED.add(COPY, BF16), "first", BF16, BF16, lambda a, b, d: a))
MASKED_CASES.append((MASKED.add("CreateVecIndex(d, T(0), p, p[2], p[3], p[6])", S16), "bits", S16, S16, None))
COUNTED_COPY = MASKED.add(f"SetMaskCount(); {COPY}", BF16)
BRCB = MASKED.add("Brcb(d, a, 3, BrcbRepeatParams(2, 17))", F32)
LINGERING = MASKED.add(
    """constexpr UnaryRepeatParams rows(DEFAULT_BLK_STRIDE, 1, DEFAULT_REPEAT_STRIDE, DEFAULT_BLK_NUM);
    constexpr int LANES = ONE_REPEAT_BYTE_SIZE / sizeof(T);
    const auto again = [&](int row) { Muls<T, false>(d[row * LANES], a, 3, MASK_PLACEHOLDER, 1, rows); };
    Muls(d, a, 3, 5, 1, rows); again(1);
    ResetMask(); again(2);
    SetMaskCount(); Muls(d[3 * LANES], a, 3, 7); again(4);
    SetMaskCount(); SetMaskNorm(); Muls(d[5 * LANES], a, 3, 1000, 1, rows); Muls(d[6 * LANES], a, 3, 0, 1, rows)""",
    S32,
)
ACCUMULATED = MASKED.add("Sub(d, a, d, 128, 4, BinaryRepeatParams(1, 1, 1, 0, 8, 0))", F16)
NARROWED = MASKED.add("Cast(d.ReinterpretCast<half>(), d, RM::CAST_NONE, 1000)", F32)
WIDENED = MASKED.add("Cast(d, d.ReinterpretCast<half>(), RM::CAST_NONE, 64)", F32)


def selection(form, lanes, random):
    """The numbers that say so, and which lanes of which repeats are on."""
    repeats = int(random.integers(1, 5))
    if "count" in form:
        count = int(random.integers(0, 4 * lanes))
        return [count, 0, 1], np.arange(4 * lanes).reshape(4, lanes) < count
    if "bits" in form:
        on = random.random(lanes) < random.choice([0.05, 0.5, 1])
        return [*words(on), repeats], np.tile(on, (repeats, 1))
    first = int(random.choice([random.integers(1, lanes), lanes]))
    return [first, 0, repeats], np.tile(np.arange(lanes) < first, (repeats, 1))


@pytest.mark.parametrize("options", [{"device": NEW}, {"device": OLD, "check": True}], ids=str)
@on_device("basic.vector", MASKED.source())
def test_which_elements_are_computed(ops, options):
    random = np.random.default_rng(0)
    with runtime(**options) as rt:
        for case, form, source, result, model in MASKED_CASES:
            lanes = 256 // max(source.itemsize, result.itemsize)
            dense = [1, 1, 1, *(lanes * dtype.itemsize // 32 for dtype in (result, source, source))]
            for trial in range(6):
                numbers, on = selection(form, lanes, random)
                spread = [
                    random.integers(1, 4),
                    *random.integers(0, 4, 2),
                    random.integers(24, 40),
                    *random.integers(0, 40, 2),
                ]
                strides = spread if trial > 1 else dense
                out = MASKED.run(
                    ops, case, numbers + strides, a=ordinary(source, 1), b=ordinary(source, 2), d=ordinary(result, 3)
                )
                d, a, b = (
                    places(dtype.itemsize, lanes, len(on), *strides[i::3])[on]
                    for i, dtype in enumerate((result, source, source))
                )
                values = model(out.a[a], out.b[b], out.old.d[d]) if model else np.flatnonzero(on)
                same(out.d, after(out.old.d, values, d), out.what)

        out = MASKED.run(ops, COUNTED_COPY, [150, 0, 3, 2, 1, 30, 30, 1], a=ordinary(BF16, 1))
        same(out.d, after(out.old.d, out.a[places(2, 150, 3, 1, 1)], places(2, 150, 3, 2, 30)))
        out = MASKED.run(ops, BRCB, a=ordinary(F32, 1))
        same(out.d, after(out.old.d, out.a[:24].repeat(8).reshape(3, 64), places(4, 64, 3, 2, 17)))
        out = MASKED.run(ops, LINGERING, a=np.ones(64, S32))
        same((out.d[: 8 * 64] == 3).reshape(8, 64).sum(1), [5, 5, 64, 7, 64, 64, 0, 0])
        out = MASKED.run(ops, ACCUMULATED, a=ordinary(F16, 1), d=ordinary(F16, 2))
        rows = out.a[:512].reshape(4, 128)
        same(out.d, after(out.old.d, rows[3] - (rows[2] - (rows[1] - (rows[0] - out.old.d[:128])))))
        out = MASKED.run(ops, NARROWED, d=ordinary(F32, 1))
        same(out.d.view(F16)[:1000], out.old.d[:1000].astype(F16))
        out = MASKED.run(ops, WIDENED, d=ordinary(F16, 1))
        same(out.d[:64], out.old.d.view(F16)[:64])
        assert rt.findings == []


COMPARISONS = [operator.lt, operator.gt, operator.eq, operator.le, operator.ge]
SIGNS = ["<", ">", "==", "<=", ">=", "!="]
SCALAR, TENSORS, REUSED = (
    f"SELMODE::VSEL_{mode}" for mode in ("TENSOR_SCALAR_MODE", "TENSOR_TENSOR_MODE", "CMPMASK_SPR")
)


def few_values(dtype, seed):
    values = np.random.default_rng(seed).integers(0, 5, 8192 // dtype.itemsize).astype(dtype)
    if dtype.kind not in "iu":
        values[seed::17] = np.nan
    return values


def packed(truths):
    return np.packbits(truths, bitorder="little")


def chip_test(device):
    cases, new = Cases(), device == NEW
    unequal = operator.ne if new else lambda a, b: (a < b) | (a > b)  # the older chip finds no NaN unequal

    def only_on_new(dtype):
        return (dtype,) if new else ()

    compared = [
        (cases.add(text, T, d=U8), T, operands)
        for text, types, operands in [
            ("Compare(d, a, b, CMPMODE(p[0]), 512)", (S8, BF16, S64, F64) if new else (F16,), lambda a, b: (a, b)),
            ("Compares(d, a, T(2), CMPMODE(p[0]), 512)", (U16,) if new else (F32,), lambda a, b: (a, 2)),
            ("CompareScalar(d, a, T(2), CMPMODE(p[0]), 512)", (F32,), lambda a, b: (a, 2)),
            ("Compares(d, T(2), a, CMPMODE(p[0]), 512)", only_on_new(S32), lambda a, b: (2, a)),
            ("Compares(d, a, b[3], CMPMODE(p[0]), 512)", only_on_new(F16), lambda a, b: (a, b[3])),
            (
                "d.SetSize(64); " + " ".join(f"if (p[0] == {i}) d = a {sign} b;" for i, sign in enumerate(SIGNS)),
                (F16,),
                lambda a, b: (a, b),
            ),
        ]
        for T in types
    ]
    masked = cases.add("Compare(d, a, b, CMPMODE::LE, p, 3, {1, 2, 1, 8, 16, 0})", F16, d=U8)
    held = cases.add("Compare(a, b, CMPMODE::NE, p, {}); GetCmpMask(d[16])", F16, d=U8)
    everywhere, first = (lambda bits: bits), (lambda bits: np.resize(bits[:64], bits.size))
    set_bits = "SetVectorMask<T>(0, p[0]); SetCmpMask"
    selected = [
        (cases.add(text, T, c=U8), T, "300" in text, choices, operands)
        for text, types, choices, operands in [
            (f"Select(d, c, a, b, {TENSORS}, 300)", (U8, F16, S64) if new else (F16,), everywhere, lambda a, b: (a, b)),
            (f"Select(d, c, a, b, {REUSED}, 300)", (F32,), first, lambda a, b: (a, b)),
            (f"Select(d, c, a, T(9), {SCALAR}, 300)", (F16,), everywhere, lambda a, b: (a, 9)),
            (f"Select(d, c, T(9), b, {SCALAR}, 300)", only_on_new(S32), everywhere, lambda a, b: (9, b)),
            (
                f"{SCALAR_FIRST} Select<BinaryDefaultType, uint8_t, FIRST>(d, c, a[1], b, {SCALAR}, 300)",
                only_on_new(S16),
                everywhere,
                lambda a, b: (a[1], b),
            ),
            (f"Select(d, c, a, b, {TENSORS}, p, 4, {{}})", (F32,), everywhere, lambda a, b: (a, b)),
            (f"{set_bits}(c); Select<T, {REUSED}>(d, a, b, 4, {{}})", (F32,), first, lambda a, b: (a, b)),
            (f"{set_bits}(b); Select(d, c, a, 4, {{}})", (F32,), everywhere, lambda a, b: (a, b[0])),
            (
                f"""auto address = e.ReinterpretCast<uint32_t>(); Duplicate(address, uint32_t(c.GetPhyAddr()), 8);
                {set_bits}(address); Select<T, {TENSORS}>(d, a, b, 4, {{}})""",
                (F32,),
                everywhere,
                lambda a, b: (a, b),
            ),
        ]
        for T in types
    ]

    @on_device("basic.vector", cases.source(), device=device)
    def test(ops):
        on = np.random.default_rng(0).random(128) < 0.6
        with runtime(device), np.errstate(all="ignore"):
            for case, T, operands in compared:
                for mode, compare in enumerate([*COMPARISONS, unequal]):
                    out = cases.run(ops, case, [mode], a=few_values(T, 1), b=few_values(T, 2))
                    same(out.d, after(out.old.d, packed(compare(*operands(out.a[:512], out.b[:512])))), out.what)
            given = {"a": few_values(F16, 1), "b": few_values(F16, 2)}
            out = cases.run(ops, masked, words(on), **given)
            same(out.d, after(out.old.d, packed((out.a[places(2, 128, 3, 2, 16)] <= out.b[:128]) & (on | (not new)))))
            out = cases.run(ops, held, words(on), **given)
            same(out.d, after(out.old.d, packed(unequal(out.a, out.b)[:128] & on), np.arange(16, 32)))
            for case, T, is_counted, choices, operands in selected:
                out = cases.run(ops, case, words(on[:64]), a=ordinary(T, 1), b=ordinary(T, 2), c=ordinary(U8, 3))
                bits = choices(np.unpackbits(out.c, bitorder="little")[:300])
                at = np.arange(300) if is_counted else np.flatnonzero(np.tile(on[:64], 4))
                same(out.d, after(out.old.d, np.where(bits, *operands(out.a[:300], out.b[:300]))[at], at), out.what)

    return test


test_compare_and_select_on_3510, test_compare_and_select_on_2201 = chip_test(NEW), chip_test(OLD)
