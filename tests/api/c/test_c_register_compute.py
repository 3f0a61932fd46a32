"""The C API's arithmetic, logic, comparisons, reductions and rearrangements of registers."""

import functools
import operator

import numpy as np
import pytest
from c_register_cases import DTYPES, Case, between, bits, check, lanes_of, source, wide, zeroed
from claims import on_device

pytestmark = pytest.mark.full

FLOATS, SIGNED, UNSIGNED = "half float", "int8_t int16_t int32_t", "uint8_t uint16_t uint32_t"
INTEGERS, WIDER = f"{SIGNED} {UNSIGNED}", "int16_t uint16_t int32_t uint32_t"
NUMBERS = f"{INTEGERS} {FLOATS} bfloat16_t"
MOVABLE = "uint8_t fp8_e4m3fn_t half bfloat16_t int32_t float"
# Sums and products of these are exact, in any order.
EXACT = dict.fromkeys("abds", between(-6, 6, 0.5))
CASES = []


def add(code, types, model, values=None, ulps=0):
    """In a word of `types`, colons part the types of a, d, b and s.

    The rules are the register API's, and are tested there. To save compile time, calls take turns at a long list.
    """
    words = types.split()
    step = (len(words) + 2) // 3
    CASES.extend(
        Case(code, word.replace(":", " "), model, values or {}, ulps) for word in words[len(CASES) % step :: step]
    )


def lanewise(name, operands, types, rule, values=None, ulps=0):
    def model(given):
        return {"d": zeroed(given.m, rule(*(wide(getattr(given, operand)) for operand in operands)))}

    add(f"asc_{name}(d, {', '.join(operands.replace('d', ''))}, m)", types, model, values, ulps)


def larger(a, b):
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def smaller(a, b):
    return -larger(-a, -b)


POSITIVE = {"a": between(0.25, 9, 1 / 64)}
lanewise("abs", "a", f"{SIGNED} {FLOATS}", abs)
lanewise("neg", "a", f"{SIGNED} {FLOATS}", operator.neg)
lanewise("relu", "a", f"int32_t {FLOATS}", lambda a: np.maximum(a, 0), EXACT)
lanewise("exp", "a", FLOATS, np.exp, {"a": between(-8, 8, 1 / 64)}, 1)
lanewise("ln", "a", FLOATS, np.log, POSITIVE, 1)
lanewise("sqrt", "a", FLOATS, np.sqrt, POSITIVE, 1)
lanewise("sub", "ab", NUMBERS, operator.sub)
lanewise("div", "ab", FLOATS, operator.truediv, {"a": EXACT["a"], "b": POSITIVE["a"]}, 1)
lanewise("div", "ab", WIDER, lambda a, b: np.trunc(a / b).astype(np.int64), {"b": between(1, 300)})
lanewise("abs_sub", "ab", FLOATS, lambda a, b: abs(a - b))
# By the manual's table of special values, +0 passes whatever the slope.
lanewise("prelu", "ab", FLOATS, lambda a, b: np.where(np.signbit(a), a * b, a), EXACT)
lanewise("leakyrelu", "as", FLOATS, lambda a, s: np.where(np.signbit(a), a * s, a), EXACT)
lanewise("axpy", "das", FLOATS, lambda d, a, s: a * s + d, EXACT)
lanewise("madd", "dab", FLOATS, lambda d, a, b: d * a + b, EXACT)
for name, types, rule in [
    ("add", NUMBERS, operator.add),
    ("mul", f"{WIDER} {FLOATS} bfloat16_t", operator.mul),
    ("max", NUMBERS, larger),
    ("min", NUMBERS, smaller),
]:
    lanewise(name, "ab", types, rule)
    lanewise(f"{name}_scalar", "as", types.replace("bfloat16_t", "") if name in ("mul", "min") else types, rule)


def with_carry(rule, given):
    total = zeroed(given.m, rule(wide(given.a), wide(given.b), lanes_of(given.x, given.a)))
    return {"d": total, "r": total >> 32 != 0}


for code, rule in {
    "asc_add(r, d, a, b, m)": lambda a, b, x: a + b,
    "asc_addc(r, d, a, b, x, m)": lambda a, b, x: a + b + x,
    "asc_sub(r, d, a, b, m)": lambda a, b, x: a + (b ^ 0xFFFFFFFF) + 1,
    "asc_subc(r, d, a, b, x, m)": lambda a, b, x: a + (b ^ 0xFFFFFFFF) + x,
}.items():
    add(code, "uint32_t", functools.partial(with_carry, rule))


def long_product(given):
    product = zeroed(given.m, wide(given.a) * wide(given.b))
    return {"d": product, "e": product >> 32}


def scaled_to_half(part, given):
    result = np.zeros(given.d.shape)
    result[:, part::2] = zeroed(given.m, wide(given.a) * wide(given.s))
    return {"d": result}


def exp_of_difference(part, given):
    step = 4 // given.a.itemsize
    return {"d": np.exp(wide(given.a) - wide(given.b))[:, part % step :: step] * lanes_of(given.m, given.d)}


add("asc_mull(d, e, a, b, m)", "int32_t uint32_t", long_product)
for part, suffix in enumerate(["", "_v2"]):
    add(f"asc_muls{suffix}(d, a, s, m)", "float:half", functools.partial(scaled_to_half, part), EXACT)
    for type_, mask in {"float": "m", "half:float": "m = asc_create_mask_b16(PAT_H)"}.items():

        def model(given, part=part, is_low_half=mask != "m"):
            given.m = np.broadcast_to(np.arange(256) < 128, given.m.shape) if is_low_half else given.m
            return exp_of_difference(part, given)

        add(f"asc_exp_sub{suffix}(d, a, b, {mask})", type_, model, EXACT, 1)


def bitwise(rule, operands, given):
    raw = (getattr(given, operand).view(f"u{given.a.itemsize}") for operand in operands)
    return {"d": zeroed(given.m, rule(*raw)).view(given.a.dtype)}


for name, types, rule in [
    ("and", f"{NUMBERS} fp8_e5m2_t", operator.and_),
    ("or", f"{INTEGERS} {FLOATS}", operator.or_),
    ("xor", INTEGERS, operator.xor),
]:
    add(f"asc_{name}(d, a, b, m)", types, functools.partial(bitwise, rule, "ab"))
    add(f"asc_{name}(r, x, y, m)", "uint8_t", lambda given, rule=rule: {"r": rule(given.x, given.y) & given.m})
add("asc_not(d, a, m)", f"{INTEGERS} {FLOATS}", functools.partial(bitwise, operator.invert, "a"))
add("asc_not(r, x, m)", "uint8_t", lambda given: {"r": ~given.x & given.m})


def keeping_the_sign(size, a, count):
    return a << count & (1 << size - 1) - 1 | np.where(a < 0, -1 << size - 1, 0)


for type_ in INTEGERS.split():
    size = 8 * DTYPES[type_].itemsize
    left = functools.partial(keeping_the_sign, size) if type_ in SIGNED.split() else operator.lshift
    counts = dict.fromkeys("bs", between(0, size - 1))
    for name, rule in {"shiftleft": left, "shiftright": operator.rshift}.items():
        types = f"{type_}:{type_}:{type_.removeprefix('u')}:int16_t"
        lanewise(name, "ab", types, rule, counts)
        lanewise(f"{name}_scalar", "as", types, rule, counts)


def compared(rule, right, given):
    return {"r": zeroed(given.m, rule(wide(given.a), wide(getattr(given, right))))}


for index, name in enumerate(["ne", "eq", "lt", "le", "gt", "ge"]):
    rule, types = getattr(operator, name), NUMBERS.split()
    near = dict.fromkeys("abs", between(-2, 2))
    add(f"asc_{name}(r, a, b, m)", " ".join(types[index % 3 :: 3]), functools.partial(compared, rule, "b"), near)
    add(f"asc_{name}(r, a, b, m)", "float", functools.partial(compared, rule, "b"))
    add(f"asc_{name}_scalar(r, a, s, m)", " ".join(types[index % 3 :: 3]), functools.partial(compared, rule, "s"), near)


def front(rows, like):
    result = np.zeros_like(like)
    for to, row in zip(result, rows, strict=True):
        to[: len(row)] = row
    return {"d": result}


def squeezed(given):
    return front([row[on] for row, on in zip(given.a, lanes_of(given.m, given.a), strict=True)], given.d)


def counted(given):
    on = lanes_of(given.m, given.d)
    return {"d": np.cumsum(on, 1) - on}


add("asc_select(d, a, b, m)", MOVABLE, lambda given: {"d": np.where(lanes_of(given.m, given.a), given.a, given.b)})
add("asc_select(r, x, y, m)", "uint8_t", lambda given: {"r": np.where(given.m, given.x, given.y)})
add("asc_squeeze(d, a, m)", MOVABLE + " hifloat8_t", squeezed)
add("asc_unsqueeze(d, m)", INTEGERS, counted)
add("asc_copy(d, a, m)", NUMBERS, lambda given: {"d": np.where(lanes_of(given.m, given.a), given.a, given.d)})
add("asc_copy(r, x)", "uint8_t", lambda given: {"r": given.x})
add("asc_copy(r, x, m)", "uint8_t", lambda given: {"r": given.x & given.m})
for type_, part in [("uint16_t", 0), ("uint16_t", 15), ("uint32_t", 5), ("uint32_t", 31)]:

    def spread(given, part=part):
        size = given.a.itemsize
        return {"r": np.repeat(bits(given.a.view(np.uint8)).reshape(len(given.a), -1, 256 // size)[:, part], size, 1)}

    add(f"asc_copy(r, a, {part})", type_, spread)

add("asc_duplicate(d, a, m)", MOVABLE, lambda given: {"d": zeroed(given.m, given.a[:, [0] * given.a.shape[1]])})
add("asc_duplicate_scalar(d, s)", MOVABLE + " fp8_e8m0_t", lambda given: {"d": given.s})
add(
    "asc_duplicate_scalar(d, s, m)",
    MOVABLE,
    lambda given: {"d": zeroed(given.m, np.broadcast_to(given.s, given.d.shape))},
)
for name, step in {"asc_arange": 1, "asc_arange_descend": -1}.items():

    def steps(given, step=step):
        return {"d": wide(given.s) + np.arange(given.d.shape[1])[::step]}

    add(f"{name}(d, s)", f"{SIGNED} {FLOATS}", steps, {"s": between(-100, 100)})


def shuffled(given):
    return {"d": np.take_along_axis(given.a, wide(given.b) % given.a.shape[1], 1)}


add("asc_gather(d, a, b)", "int8_t:int8_t:uint8_t half:half:uint16_t int32_t:int32_t:uint32_t", shuffled)


def interleaved(a, b):
    return np.split(np.stack([a, b], 2).reshape(len(a), -1, *a.shape[2:]), 2, 1)


def deinterleaved(a, b):
    both = np.concatenate([a, b], 1)
    return both[:, ::2], both[:, 1::2]


for name, rule in {"asc_intlv": interleaved, "asc_deintlv": deinterleaved}.items():
    add(f"{name}(d, e, a, b)", MOVABLE, lambda given, rule=rule: dict(zip("de", rule(given.a, given.b), strict=True)))
    add(f"{name}(d, e, d, e)", "half", lambda given, rule=rule: dict(zip("de", rule(given.d, given.e), strict=True)))
    for size in (1, 2, 4):
        for index, results in enumerate(["r, m", "m, r"]):

            def of_masks(given, rule=rule, size=size, index=index):
                groups = (mask.reshape(len(mask), -1, size) for mask in (given.x, given.y))
                return {"r": rule(*groups)[index].reshape(given.x.shape)}

            add(f"{name}_b{8 * size}({results}, x, y)", "uint8_t", of_masks)

for names, order in {"asc_pack_to_low asc_pack": 1, "asc_pack_to_high asc_pack_v2": -1}.items():

    def halves(values, order=order):
        return np.concatenate([values, np.zeros_like(values)][::order], 1)

    for name, types in zip(names.split(), ["uint16_t:uint8_t uint32_t:uint16_t", "int16_t:uint8_t"], strict=True):
        add(f"{name}(d, a)", types, lambda given, halves=halves: {"d": halves(given.a)})
        add(f"{name}(r, x)", "uint8_t", lambda given, halves=halves: {"r": halves(given.x[:, ::2])})

for index, name in enumerate(["asc_unpack_lower", "asc_unpack_upper"]):

    def unpacked_mask(given, index=index):
        half = np.split(given.x, 2, 1)[index]
        return {"r": np.stack([half, np.zeros_like(half)], 2).reshape(given.x.shape)}

    types = "uint8_t:uint16_t int8_t:int16_t uint16_t:uint32_t int16_t:int32_t"
    add(f"{name}(d, a)", types, lambda given, index=index: {"d": np.split(given.a, 2, 1)[index]})
    add(f"{name}(r, x)", "uint8_t", unpacked_mask)


def sums(group_bytes, given):
    group = group_bytes // given.a.itemsize if group_bytes else 2
    return front(zeroed(given.m, wide(given.a)).reshape(len(given.a), -1, group).sum(2), given.d)


def extremes(pick, group_bytes, given):
    dtype = given.a.dtype
    limits = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = np.where(lanes_of(given.m, given.a), wide(given.a), limits[pick is np.argmin])
    groups = values.reshape(len(values), -1, group_bytes // dtype.itemsize)
    index = pick(groups, 2)
    result = front(np.take_along_axis(groups, index[..., None], 2)[..., 0], given.d)
    if group_bytes == 256:
        result["d"].view(f"u{dtype.itemsize}")[:, 1:2] = index
    return result


SUMS = "int16_t:int32_t uint16_t:uint32_t int32_t uint32_t"
NO_ZEROS = {"a": between(1, 7, 0.5)}
add("asc_pair_reduce_sum(d, a, m)", FLOATS, functools.partial(sums, 0), NO_ZEROS)
for suffix, group_bytes in {"": 256, "_datablock": 32}.items():
    add(f"asc_reduce_sum{suffix}(d, a, m)", FLOATS, functools.partial(sums, group_bytes), NO_ZEROS)
    add(f"asc_reduce_sum{suffix}(d, a, m)", SUMS, functools.partial(sums, group_bytes), {"a": between(-9999, 30000)})
    for name, pick in {"max": np.argmax, "min": np.argmin}.items():
        model = functools.partial(extremes, pick, group_bytes)
        add(f"asc_reduce_{name}{suffix}(d, a, m)", f"{WIDER} {FLOATS}", model, {"a": between(-50, 50)})


def histogram(accumulate, half, given):
    counts = np.array([np.bincount(row[on], minlength=256) for row, on in zip(given.a, given.m, strict=True)])
    return {"d": given.d + np.split(np.cumsum(counts, 1) if accumulate else counts, 2, 1)[half]}


for accumulate, name in enumerate(["frequency", "cumulative"]):
    for half in (0, 1):
        model = functools.partial(histogram, accumulate, half)
        add(f"asc_{name}_histogram_bin{half}(d, a, m)", "uint8_t:uint16_t", model, {"d": between(0, 60000)})


def mask_of(where, lanes):
    return lambda given: {"r": where(np.arange(lanes))[None]}


for size in (8, 16, 32):
    lanes = 2048 // size
    patterns = {f"VL{count}": count for count in (1, 2, 3, 4, 8, 16, 32, 64, 128) if count <= lanes}
    for pattern, count in (patterns | {"ALL": lanes, "H": lanes // 2, "Q": lanes // 4, "ALLF": 0}).items():
        add(f"r = asc_create_mask_b{size}(PAT_{pattern})", "uint8_t", mask_of(lambda i, n=count: i < n, lanes))
    for step in (3, 4):
        add(f"r = asc_create_mask_b{size}(PAT_M{step})", "uint8_t", mask_of(lambda i, n=step: i % n == 0, lanes))
    for calls in (1, 2, 3):
        code = f"uint32_t left = {lanes + 9};" + f"r = asc_update_mask_b{size}(left);" * calls
        add(code, "uint8_t", mask_of(lambda i, n=lanes + 9 - (calls - 1) * lanes: i < n, lanes))


@on_device("capi.reg", source(CASES))
def test_operations(rt, ops):
    check(rt, ops, CASES)
