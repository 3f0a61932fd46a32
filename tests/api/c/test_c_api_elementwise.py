"""The C API's arithmetic, conversions and comparisons on UB, in each of their forms."""

from dataclasses import dataclass

import numpy as np
import pytest
import rounding
from c_api import A2, REGION, Cases, noise
from claims import on_device
from device import BF16, C_TYPES, close, same, samples

import spmd_ascend

pytestmark = pytest.mark.full

F16, F32, I8, U8, I16, U16, I32, U32, I64 = map(np.dtype, ["f2", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8"])
FAMILY = "capi.vector_compute"
HIGH, LOW = 0x0123456789ABCDEF, 0xF0E1D2C3B4A59687
MASKED = f"asc_set_vector_mask({HIGH}u, {LOW}u)"
BLOCK_STRIDES, REPEAT_STRIDES, REPEATS = (2, 1, 3), (17, 9, 0), 3


def places(dtype, lanes, block_stride, repeat_stride):
    """Of each lane of each repeat."""
    per_block, lane = 32 // dtype.itemsize, np.arange(lanes)
    return (
        np.arange(REPEATS)[:, None] * repeat_stride + lane // per_block * block_stride
    ) * per_block + lane % per_block


def is_on(lanes):
    return np.array([(HIGH << 64 | LOW) >> lane & 1 for lane in range(lanes)], bool)


def values_of(dtype, seed):
    """A region of edge values, random bits and ordinary numbers, mixed."""
    return np.random.default_rng(seed).choice(samples(dtype, count=200)[0], REGION // dtype.itemsize)


@dataclass
class Call:
    """`model` takes the old values of the destination, and then the sources."""

    name: str
    types: tuple
    model: object
    scalar: str = ""
    ulps: int = 0
    has_strides: bool = True

    @property
    def lanes(self):
        return 256 // max(dtype.itemsize for dtype in self.types)

    def statement(self, ending, *numbers):
        operands = [f"{region}({C_TYPES[dtype]})" for region, dtype in zip("DAB", self.types, strict=False)]
        if self.scalar:
            operands.append(self.scalar)
        return f"{self.name}{ending}({', '.join(map(str, [*operands, *numbers]))})"

    def statements(self):
        counted = self.statement("_sync", "p[0]")
        if not self.has_strides:
            return [counted]
        strides = (*BLOCK_STRIDES[: len(self.types)], *REPEAT_STRIDES[: len(self.types)])
        return [counted, f"{MASKED}; {self.statement('', REPEATS, *strides)}"]

    def check(self, cases, ops, runtime):
        regions = [values_of(dtype, seed) for seed, dtype in enumerate(self.types)]
        strided = [
            places(dtype, self.lanes, *strides)[:, is_on(self.lanes)]
            for dtype, *strides in zip(self.types, BLOCK_STRIDES, REPEAT_STRIDES, strict=False)
        ]
        count = 3 * self.lanes + 5
        for statement, where in zip(self.statements(), ([np.arange(count)] * 3, strided), strict=False):
            wanted = regions[0].copy()
            with np.errstate(all="ignore"):
                wanted[where[0]] = self.model(*(region[at] for region, at in zip(regions, where, strict=False)))
            found = cases.run(ops, runtime, statement, regions, [count])[0]
            if self.ulps:
                close(found, wanted, self.ulps, statement)
            else:
                same(found, wanted, statement)


def ordered(pick):
    """A NaN wins, and -0 is less than +0."""

    def model(a, b):
        b = np.broadcast_to(np.asarray(b, a.dtype), a.shape)
        return np.where(a == b, np.where(np.signbit(a) == (pick is np.minimum), a, b), pick(a, b))

    return model


MAX, MIN = ordered(np.maximum), ordered(np.minimum)
FLOATS, NUMBERS = (F16, F32), (F16, F32, I16, I32)
ON_ONE = {
    "asc_abs": (abs, FLOATS, 0),
    "asc_exp": (lambda x: np.exp(x.astype(float)), FLOATS, 1),
    "asc_log": (lambda x: np.log(x.astype(float)), FLOATS, 1),
    "asc_sqrt": (np.sqrt, FLOATS, 0),
    "asc_rsqrt": (lambda x: 1 / np.sqrt(x.astype(float)), FLOATS, 1),
    "asc_rcp": (lambda x: 1 / x, FLOATS, 0),
    "asc_relu": (lambda x: MAX(x, 0), (*FLOATS, I32), 0),
    "asc_not": (np.invert, (I16, U16), 0),
    "asc_copy": (lambda x: x, (I16, U32), 0),
}
ON_TWO = {
    "asc_add": (np.add, NUMBERS),
    "asc_sub": (np.subtract, (F32, I16)),
    "asc_mul": (np.multiply, (F16, I32)),
    "asc_max": (MAX, (F16, I32)),
    "asc_min": (MIN, (F32, I16)),
    "asc_div": (np.divide, FLOATS),
    "asc_and": (np.bitwise_and, (I16,)),
    "asc_or": (np.bitwise_or, (U16,)),
    "asc_add_relu": (lambda a, b: MAX(a + b, 0), (*FLOATS, I16)),
    "asc_sub_relu": (lambda a, b: MAX(a - b, 0), (*FLOATS, I16)),
}


def narrowed(values, target):
    return values.astype(target) if target == F16 else rounding.to_integer(values, target, "rn")


def arithmetic():
    for name, (model, types, ulps) in ON_ONE.items():
        yield from (Call(name, (dtype,) * 2, lambda _, x, f=model: f(x), ulps=ulps) for dtype in types)
    for name, (model, types) in ON_TWO.items():
        yield from (Call(name, (dtype,) * 3, lambda _, a, b, f=model: f(a, b)) for dtype in types)
    for name, (model, types) in list(ON_TWO.items())[:5]:
        yield from (Call(f"{name}_scalar", (dtype,) * 2, lambda _, x, f=model: f(x, -3), "-3") for dtype in types[:2])
    for dtype in FLOATS:
        yield Call("asc_leakyrelu", (dtype,) * 2, lambda _, x: np.where(x > 0, x, x * 0.25), "0.25")
        yield Call("asc_mul_add", (dtype,) * 3, lambda old, a, b: a * old + b)
        yield Call("asc_mul_add_relu", (dtype,) * 3, lambda old, a, b: MAX(a * old + b, 0))
    for total, factor in [(F16, F16), (F32, F16), (F32, F32)]:
        yield Call("asc_axpy", (total, factor), lambda old, x: x.astype(old.dtype) * 1.5 + old, "1.5")
        yield Call("asc_fma", (total, factor, factor), lambda old, a, b: a.astype(old.dtype) * b + old)
    for target, source in [(I8, I16), (I8, F16), (F16, F32)]:
        for name in ("asc_add_relu", "asc_sub_relu"):

            def model(old, a, b, compute=ON_TWO[name][0]):
                return narrowed(compute(a.astype(I32) if a.dtype == I16 else a, b), old.dtype)

            yield Call(name, (target, source, source), model)
    for dtype in (I8, U8):
        yield Call(f"asc_mul_cast_half2{dtype}", (dtype, F16, F16), lambda old, a, b: narrowed(a * b, old.dtype))
    for dtype in (U16, U32):
        yield Call("asc_shiftleft", (dtype,) * 2, lambda _, x: x << 3, "3")
    for dtype in (I16, U32):
        yield Call("asc_shiftright", (dtype,) * 2, lambda _, x: x >> 3, "3")
    for dtype in (I16, I32):
        yield Call("asc_shiftright_round", (dtype,) * 2, lambda _, x: x.astype(I64) + 4 >> 3, "3")
    yield from (Call("asc_duplicate", (dtype,), lambda _: 5, "5") for dtype in (BF16, U16, F32))


def thinned(calls):
    """Compiling is the cost. All types share the code of the form with strides, so each name has it for one."""
    seen = set()
    for call in calls:
        call.has_strides = call.name not in seen or len(set(call.types)) > 1
        seen.add(call.name)
        yield call


ARITHMETIC = list(thinned(arithmetic()))
COUNTER = """asc_set_mask_count(); asc_set_vector_mask(0, p[0]); asc_add(D(int), A(int), B(int), 1, 1, 1, 1, 8, 8, 8);
    asc_set_mask_norm(); asc_set_vector_mask(0, 5); asc_duplicate(D(int) + 512, 9, p[1], 1, 8)"""
BLOCKS = "asc_brcb(D(uint16_t), A(uint16_t), 2, 17, 3)", "asc_brcb_sync(D(uint32_t), A(uint32_t), 2, 17, 3)"
SHIFT = "asc_shiftleft(D(int16_t), A(int16_t), p[0], 1)"
STRIDE = "asc_add(D(int), A(int), B(int), 1, 1, 1, 1, p[0], 8, 8)"
CONTROL = """const int64_t usual = asc_get_ctrl(); asc_set_ctrl(usual ^ p[0]); p[1] = asc_get_ctrl() ^ usual;
    asc_set_vector_mask(0, 3); asc_add(D(int), A(int), B(int), 1, 1, 1, 1, 8, 8, 8); asc_set_ctrl(usual)"""
ARITHMETIC_CASES = Cases(
    [*(statement for call in ARITHMETIC for statement in call.statements()), COUNTER, *BLOCKS, SHIFT, STRIDE, CONTROL]
)


@on_device(f"{FAMILY} capi.sys_var", ARITHMETIC_CASES.source(), device=A2)
def test_arithmetic(ops, a2):
    for call in ARITHMETIC:
        call.check(ARITHMETIC_CASES, ops, a2)
    wanted, a, b = regions = [noise(I32, seed) for seed in range(3)]
    found = ARITHMETIC_CASES.run(ops, a2, COUNTER, regions, [333, 2])[0]
    wanted[:333], wanted[[512, 514, 576, 578]] = (a + b)[:333], 9
    same(found, wanted)
    large = [np.zeros(4, I32), *[np.full(4, 2**30, I32)] * 2]
    for bits, sums in [(0, [-(2**31)] * 2 + [0, 0]), (1 << 53 | 1 << 56, [2**31 - 1] * 3 + [0])]:
        found, _, numbers = ARITHMETIC_CASES.run(ops, a2, CONTROL, large, [bits])
        same([*found[:4], numbers[1]], [*sums, bits])
    for statement, dtype in zip(BLOCKS, (U16, U32), strict=True):
        wanted, source = regions = [noise(dtype, seed) for seed in range(2)]
        found = ARITHMETIC_CASES.run(ops, a2, statement, regions)[0]
        wanted[places(dtype, 256 // dtype.itemsize, 2, 17).reshape(24, -1)] = source[:24, None]
        same(found, wanted, statement)
    for statement, numbers, words in [
        (COUNTER, [1, 256], "repeat of asc_duplicate is 256, and must be 0 to 255"),
        (CONTROL, [1 << 49], "a changed bit of config of asc_set_ctrl is 49, which is not emulated"),
        (SHIFT, [17], "the distance of asc_shiftleft is 17, and must be 0 to 16"),
        (STRIDE, [256], "dst_repeat_stride of asc_add is 256, and must be 0 to 255"),
    ]:
        with pytest.raises(spmd_ascend.AclError, match=words):
            ARITHMETIC_CASES.run(ops, a2, statement, regions, numbers)


NAMES = {F16: "half", F32: "float", BF16: "bfloat16"}
FIVE = tuple(f"_{mode}" for mode in rounding.MODES)
ENDINGS = {
    ("",): [(BF16, F32), (F16, F32), (I8, F16), (U8, F16), (I16, F32), (I32, I16), (I32, I64), (I64, I32)],
    FIVE: [
        (BF16, I32),
        (F32, BF16),
        (F32, F32),
        (F32, I16),
        (F32, I32),
        (F32, I64),
        (F16, I16),
        (F16, I32),
        (I64, F32),
    ],
    ("", *FIVE): [(F16, I8), (F16, U8), (I16, F16), (I32, F32)],
    ("", "_ro", *FIVE): [(F32, F16)],
}


def conversion(source, target, ending):
    mode = ending[1:] or "rn"

    def model(_, x):
        if source == target:
            return rounding.to_whole(x + 0.0, mode)
        return (rounding.to_integer if target.kind in "iu" else rounding.to_float)(x, target, mode)

    return Call(f"asc_{NAMES.get(source, source)}2{NAMES.get(target, target)}{ending}", (target, source), model)


CONVERSIONS = [conversion(*pair, ending) for endings, pairs in ENDINGS.items() for pair in pairs for ending in endings]
CASTS = Cases(statement for call in CONVERSIONS for statement in call.statements())
PACKS = {
    ending: [
        CASTS.add(f"asc_half2int4{ending}_sync(D(int4b_t), A(half), 256)"),
        CASTS.add(f"asc_half2int4{ending}(D(int4b_t), A(half), 2, 1, 1, 2, 8)"),
    ]
    for ending in ("", *FIVE)
}
UNPACKS = [
    CASTS.add("asc_int42half_sync(D(half), A(int4b_t), 256)"),
    CASTS.add("asc_int42half(D(half), A(int4b_t), 2, 1, 1, 8, 2)"),
]
SCALED = [
    CASTS.add("asc_set_deq_scale(half(0.25)); asc_deq_int322half_sync(D(half), A(int), 128)"),
    CASTS.add("asc_set_deq_scale(half(0.25)); asc_deq_int322half(D(half), A(int), 2, 1, 1, 4, 8)"),
]
TABLE = """float scales[ASC_VDEQ_SIZE]; int16_t offsets[ASC_VDEQ_SIZE]; bool signs[ASC_VDEQ_SIZE];
    for (int i = 0; i < 16; ++i) scales[i] = i / 8.0f, offsets[i] = 3 - i, signs[i] = {0};
    asc_set_deq_scale(B(uint64_t), scales, offsets, signs)"""
QUANTISED = {
    (kind, half, dtype): CASTS.add(
        f"{setting.format(int(dtype == I8))};"
        f"asc_{kind}_int162b8_{half}{ending}(D({C_TYPES[dtype]}), A(int16_t), {rest})"
    )
    for kind, setting in [("deq", "asc_set_deq_scale(0.375f, -7, {0})"), ("vdeq", TABLE)]
    for half in "lh"
    for dtype, ending, rest in [(I8, "_sync", "256"), (U8, "", "2, 1, 1, 8, 8")]
}


@on_device(FAMILY, CASTS.source(), device=A2)
def test_conversions(ops, a2):
    def expect(statement, dtype, source, where, values):
        wanted = noise(dtype, 0)
        found = CASTS.run(ops, a2, statement, [wanted, source])[0]
        wanted[where] = values
        same(found, wanted, statement)

    for call in CONVERSIONS:
        call.check(CASTS, ops, a2)
    halves = np.arange(-128, 128, dtype=F16) / 12
    for ending, statements in PACKS.items():
        nibbles = np.clip(rounding.to_integer(halves, I8, ending[1:] or "rn"), -8, 7) & 15
        for statement in statements:
            expect(statement, U8, halves, slice(128), nibbles[::2] | nibbles[1::2] << 4)
    packed, whole = noise(I8, 1, 128), np.random.default_rng(0).integers(-500, 500, 256)
    for statement in UNPACKS:
        expect(statement, F16, packed, slice(256), np.c_[packed << 4 >> 4, packed >> 4].ravel())
    for statement in SCALED:
        expect(statement, F16, whole.astype(I32) * 99, slice(128), whole[:128] * 99 / 4)
    for (kind, half, dtype), statement in QUANTISED.items():
        lane, start = np.arange(256) % 16, 16 if half == "h" else 0
        scale, offset = (0.375, -7) if kind == "deq" else (lane / 8, 3 - lane)
        values = rounding.to_integer(np.clip(np.rint(whole * scale), -256, 255) + offset, dtype, "rn")
        expect(statement, dtype, whole.astype(I16), np.arange(256) // 16 * 32 + start + lane, values)


RELATIONS = {"eq": np.equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
RELATIONS["ne"] = lambda a, b: (a < b) | (a > b)  # false of a NaN


def comparisons(name, dtype):
    """Of two vectors, of a vector and a scalar, and for floats into the comparison's register."""
    kind, ending = C_TYPES[dtype], "_sync" if dtype == F32 else ""
    statements = [
        f"{MASKED}; asc_{name}{ending}(D(uint8_t), A({kind}), B({kind}), {REPEATS}, 1, 1, 3, 8, 9, 0)",
        f"{MASKED}; asc_{name}_scalar{ending}(D(uint8_t), A({kind}), 1, {REPEATS}, 1, 1, 8, 9)",
    ]
    if dtype != I32:
        call = f"asc_{name}{ending}(A({kind}), B({kind}), 5, 1, 1, 3, 8, 9, 0)"
        statements.append(f"asc_set_cmp_mask(ub); {MASKED}; {call}; asc_get_cmp_mask(ub + 32)")
    return statements


COMPARISONS = {(name, dtype): comparisons(name, dtype) for name in RELATIONS for dtype in FLOATS}
COMPARISONS["eq", I32] = comparisons("eq", I32)
SELECTIONS = {
    F16: "asc_set_cmp_mask(ub); asc_select_sync(D(half), A(half), B(half), 300)",
    F32: "asc_set_cmp_mask(ub); asc_select(D(float), A(float), B(float), 3, 2, 1, 3, 17, 9, 0)",
}
COMPARING = Cases(
    [*(statement for statements in COMPARISONS.values() for statement in statements), *SELECTIONS.values()]
)


@on_device(FAMILY, COMPARING.source(), device=A2)
def test_comparisons_and_selection(ops, a2):
    before = noise(U8, 0)
    for (name, dtype), statements in COMPARISONS.items():
        choices = np.array([-1, 0, 1, 2] if dtype == I32 else [-1, 0, 1, 2, np.nan], dtype)
        a, b = np.random.default_rng(0).choice(choices, (2, REGION // dtype.itemsize))
        lanes = 256 // dtype.itemsize
        left = a[places(dtype, lanes, 1, 9)]
        truths = RELATIONS[name](left, b[places(dtype, lanes, 3, 0)])
        held = np.unpackbits(before[:16], bitorder="little")
        held[:lanes] = np.where(is_on(lanes), truths[0], held[:lanes])
        for statement, start, bits in zip(
            statements, (0, 0, 32), (truths, RELATIONS[name](left, 1), held), strict=False
        ):
            wanted = before.copy()
            wanted[start:][: bits.size // 8] = np.packbits(bits, bitorder="little")
            same(COMPARING.run(ops, a2, statement, [before, a, b])[0], wanted, statement)
    bits = np.unpackbits(before[:16], bitorder="little")
    for dtype, statement in SELECTIONS.items():
        wanted, a, b = regions = [before.view(dtype).copy(), noise(dtype, 1), noise(dtype, 2)]
        found = COMPARING.run(ops, a2, statement, regions)[0]
        if dtype == F16:
            wanted[:300] = np.where(np.resize(bits, 300), a[:300], b[:300])
        else:
            wanted[places(F32, 64, 2, 17)] = np.where(bits[:64], a[places(F32, 64, 1, 9)], b[places(F32, 64, 3, 0)])
        same(found, wanted, statement)
