"""Operations on registers, lane by lane, and reductions."""

import operator

import ml_dtypes
import numpy as np
import pytest
import rounding
from claims import on_device
from device import close, same, samples
from vector_functions import FLOATS, INTEGERS, NUMBERS, Snippets, dtype_of, lanes_of, masks, random_rows, rows

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

PAIR = "int64_t, RegTraitNumTwo"
SIGNED = [*INTEGERS[::2], *FLOATS]
WIDE = NUMBERS[2:]


def is_integer(values):
    return values.dtype.kind in "iu"


def extreme(larger):
    def choose(a, b, d=None):
        if is_integer(a):
            return np.where((a > b) == larger, a, b)
        a, b = a.astype(np.float32), np.asarray(b).astype(np.float32)
        first = np.where(a == b, np.signbit(a) != larger, (a > b) == larger)
        return np.where(np.isnan(a) | np.isnan(b), np.nan, np.where(first, a, b))

    return choose


def fused(a, b, c):
    if is_integer(a):
        return a * b + c
    product, c = rounding.wide(a) * rounding.wide(b), rounding.wide(c)
    total = product + c
    # Rounded to odd, so that what the sum lost decides a tie.
    lost = np.where(abs(product) > abs(c), (product - total) + c, (c - total) + product)
    is_even = np.frexp(total)[0] * 2.0 ** (np.finfo(total.dtype).nmant + 1) % 2 == 0
    total = np.where((abs(lost) > 0) & is_even, np.nextafter(total, lost * np.inf), total)
    return total if a.dtype == np.float32 else rounding.to_float(total, a.dtype, "rn")


def leaky(a, slope):
    return np.where(np.signbit(a), a * slope, a)


def on_whole_numbers(function, *arrays):
    """On Python's integers, wrapped to the first array's type."""
    results = np.frompyfunc(function, len(arrays), 1)(*(np.asarray(array).astype(object) for array in arrays))
    return (results % 2**64).astype(np.uint64).astype(arrays[0].dtype)


def shifted(a, counts, left):
    width = 8 * a.itemsize
    sign = 1 << width - 1 if a.dtype.kind == "i" else 0
    if left:
        return on_whole_numbers(lambda x, n: (x << n) & ~sign | x & sign if n < width else 0, a, counts)
    return on_whole_numbers(operator.rshift, a, counts)


def quotient(x, y):
    if y == 0:
        return -1
    size = abs(x) // abs(y)
    return size if (x < 0) == (y < 0) else -size


def three(a):
    return np.full_like(a, 3)


EXACT = {
    "Add(d, a, b, m)": ([*NUMBERS, PAIR], lambda a, b, d: a + b),
    "Add<T, MaskMergeMode::MERGING>(d, a, b, m)": (["uint8_t", "float", PAIR], lambda a, b, d: a + b),
    "Sub(d, a, b, m)": (NUMBERS, lambda a, b, d: a - b),
    "Mul(d, a, b, m)": ([*WIDE, PAIR], lambda a, b, d: a * b),
    "Max(d, a, b, m)": (NUMBERS, extreme(True)),
    "Min(d, a, b, m)": (NUMBERS, extreme(False)),
    "Max<T, MaskMergeMode::MERGING>(d, a, b, m)": (["half"], extreme(True)),
    "Adds(d, a, 3, m)": (["int8_t", "bfloat16_t", "float", PAIR], lambda a, b, d: a + three(a)),
    "Muls(d, a, 3, m)": (["int16_t", "half", "uint64_t"], lambda a, b, d: a * three(a)),
    "Maxs(d, a, 3, m)": (["uint8_t", "float"], lambda a, b, d: extreme(True)(a, three(a))),
    "Mins(d, a, 3, m)": (["int32_t", "half"], lambda a, b, d: extreme(False)(a, three(a))),
    "Abs(d, a, m)": (SIGNED, lambda a, b, d: abs(a)),
    "Neg(d, a, m)": (SIGNED, lambda a, b, d: -a),
    "Relu(d, a, m)": (SIGNED[2:], lambda a, b, d: extreme(True)(a, np.zeros_like(a))),
    "Prelu(d, a, b, m)": (FLOATS, lambda a, b, d: leaky(a, b)),
    "LeakyRelu(d, a, -3, m)": (FLOATS, lambda a, b, d: leaky(a, -three(a))),
    "AbsSub(d, a, b, m)": (SIGNED[3:], lambda a, b, d: abs(a - b)),
    "FusedAbsSub(d, a, b, m)": (["float"], lambda a, b, d: abs(a - b)),
    "MulAddDst(d, a, b, m)": (["int16_t", "uint64_t", *NUMBERS[8:]], fused),
    "Mula(d, a, b, m)": (["uint32_t"], fused),
    "MulDstAdd(d, a, b, m)": (NUMBERS[8:], lambda a, b, d: fused(d, a, b)),
    "FusedMulDstAdd(d, a, b, m)": (["float"], lambda a, b, d: fused(d, a, b)),
    "Axpy(d, a, 3, m)": (SIGNED[3:], lambda a, b, d: fused(a, three(a), d)),
    "Not(d, a, m)": (["uint8_t", "int32_t", "half"], lambda a, b, d: (~a.view(f"u{a.itemsize}")).view(a.dtype)),
    "And(d, a, b, m)": (["int8_t", "uint32_t", PAIR], lambda a, b, d: a & b),
    "Or(d, a, b, m)": (["uint16_t", "int64_t"], lambda a, b, d: a | b),
    "Xor(d, a, b, m)": (["uint8_t", "int32_t"], lambda a, b, d: a ^ b),
    "Div(d, a, b, m)": (
        ["int16_t", "uint32_t", "int32_t", PAIR],
        lambda a, b, d: on_whole_numbers(quotient, a, b),
    ),
    "Select(d, a, b, m); m = all": (["uint8_t", "half", "float", PAIR], None),
    "Move(d, a, m)": (["int8_t", "bfloat16_t", "uint64_t"], lambda a, b, d: a),
    "Copy(d, a, m)": (["float"], lambda a, b, d: a),
    "Duplicate(d, 3, m)": (["uint8_t", "half", PAIR], lambda a, b, d: three(a)),
    "Duplicate<T, MaskMergeMode::MERGING>(d, 3, m)": (["float"], lambda a, b, d: three(a)),
    "Duplicate(d, a, m)": (["int16_t", "float", PAIR], lambda a, b, d: a[:, :1]),
}
COUNTS = "AS(std::make_signed_t<T>, b)"
SHIFTS = {
    f"ShiftLeft(d, a, {COUNTS}, m)": ["uint8_t", "int16_t", "int64_t"],
    f"ShiftRight(d, a, {COUNTS}, m)": ["int8_t", "uint32_t", "int64_t"],
    "ShiftLefts(d, a, n, m)": ["int32_t", "uint16_t", PAIR],
    "ShiftRights(d, a, n, m)": ["int16_t", "uint64_t"],
}
COMPARISONS = {
    f"{call.format(mode.upper())}; StoreAlign(out, m); return": (types, getattr(operator, mode))
    for call, modes, types in (
        ("Compare<T, CMPMODE::{}>(m, a, b, m)", ("lt", "gt", "eq", "le", "ge", "ne"), ["float"]),
        (
            "Compare<T, CMPMODE::{}>(m, a, b, m) ",
            ("le",),
            ["int8_t", "uint16_t", "half", "bfloat16_t", "uint64_t", PAIR],
        ),
        ("Compares<T, CMPMODE::{}>(m, a, 3, m)", ("gt",), ["int32_t", "half"]),
        ("CompareScalar<T, CMPMODE::{}>(m, a, 3, m)", ("ne",), ["uint8_t"]),
    )
    for mode in modes
}
CARRIES = {
    f"MaskReg c; {name}(c, d, a, b, {'m, m' if takes else 'm'}); StoreAlign(out + 64, c)": (
        name.startswith("Sub"),
        takes,
    )
    for takes, names in enumerate(("Add Sub AddCarryOut SubCarryOut", "AddC SubC AddCarryOuts SubCarryOuts"))
    for name in names.split()
}
MULL = "Mull(d, a, a, b, m); StoreAlign(out + 64, a, all)"
LANEWISE = Snippets(
    [(register, code) for table in (EXACT, COMPARISONS) for code, (types, _) in table.items() for register in types]
    + [(register, code) for code, types in SHIFTS.items() for register in types]
    + [("int32_t", code) for code in CARRIES]
    + [(register, MULL) for register in ("int32_t", "uint32_t")]
)


def operands(register):
    """Three arrays, the mask's bits, and the lanes that are on. The edge values come twice, first with all lanes on."""
    lanes = lanes_of(register)
    arrays = [np.tile(rows(values, lanes), (2, 1)) for values in samples(dtype_of(register), 3, 1024)]
    mask = masks(len(arrays[0]))
    mask[: len(mask) // 2] = True
    return *arrays, mask, mask[:, :: 256 // lanes]


def result(snippets, ops, register, code, *arrays, **options):
    return snippets.run(ops, register, code, *arrays, **options).view(dtype_of(register))[:, : lanes_of(register)]


@on_device("reg", LANEWISE.source, only=EXACT)
def test_exact_operations(rt, ops):
    for code, (registers, model) in EXACT.items():
        for register in registers:
            a, b, d, mask, on = operands(register)
            kept = d if "MERGING" in code or code[:4] in ("Move", "Copy") else np.zeros_like(d)
            wanted = np.where(on, model(a, b, d).astype(a.dtype), kept) if model else np.where(on, a, b)
            same(result(LANEWISE, ops, register, code, a, b, d, mask), wanted, f"{code} on {register}", a, b, d)


@on_device("reg", LANEWISE.source, only=["Add Sub Mul"])
def test_saturation(rt, ops):
    for name, model in (("Add", operator.add), ("Sub", operator.sub), ("Mul", operator.mul)):
        code = f"{name}(d, a, b, m)"
        for register in ("int16_t", "uint16_t", "int32_t", "uint32_t", "half", "float"):
            a, b, *_ = operands(register)
            if is_integer(a):
                info = np.iinfo(a.dtype)
                wanted = np.clip(model(a.astype(object), b.astype(object)), info.min, info.max).astype(a.dtype)
            else:
                wanted = rounding.saturated(model(a, b), a.dtype) if register == "half" else model(a, b)
            same(result(LANEWISE, ops, register, code, a, b, control=(53, 60)), wanted, f"{code} on {register}", a, b)


@on_device("reg", LANEWISE.source, only=SHIFTS)
def test_shifts(rt, ops):
    for code, registers in SHIFTS.items():
        for register in registers:
            a = random_rows(dtype_of(register), 4, lanes_of(register))
            mask, width = masks(4), 8 * a.itemsize
            for n in (0, 3, width - 1, width, 100):
                counts = np.full_like(a, n) if "n, m" in code else random_rows(a.dtype, *a.shape, n) % (width + 3)
                wanted = np.where(mask[:, :: 256 // a.shape[1]], shifted(a, counts, "Left" in code), 0)
                same(result(LANEWISE, ops, register, code, a, counts, mask=mask, n=n), wanted, code, a, counts)
    example = np.full((1, 128), 0b1010101010101010, np.uint16).view(np.int16)
    found = result(LANEWISE, ops, "int16_t", next(iter(SHIFTS)), example, np.ones_like(example))
    same(found.view(np.uint16), 0b1101010101010100)


@on_device("reg", LANEWISE.source, only=COMPARISONS)
def test_comparisons(rt, ops):
    for code, (registers, model) in COMPARISONS.items():
        for register in registers:
            a, b, _, mask, on = operands(register)
            wanted = np.zeros_like(mask)
            wanted[:, :: 256 // a.shape[1]] = on & model(a, three(a) if ", 3," in code else b)
            found = LANEWISE.run(ops, register, code, a, b, mask=mask)[:, :32]
            same(np.unpackbits(found, axis=1, bitorder="little"), wanted, f"{code} on {register}")


@on_device("reg", LANEWISE.source, only=[*CARRIES, MULL])
def test_carries_and_long_products(rt, ops):
    a, b, _, mask, on = operands("uint32_t")
    for code, (subtracts, takes) in CARRIES.items():
        total = np.where(on, a.astype(np.uint64) + (~b if subtracts else b) + int(takes or subtracts), 0)
        found = LANEWISE.run(ops, "int32_t", code, a, b, mask=mask)
        same(found.view(np.uint32)[:, :64], total.astype(np.uint32), code)
        same(np.unpackbits(found[:, 256:288], axis=1, bitorder="little"), np.kron(total >> 32, [1, 0, 0, 0]), code)
    for register, wide in (("int32_t", np.int64), ("uint32_t", np.uint64)):
        x, y = a.view(dtype_of(register)), b.view(dtype_of(register))
        product = np.where(on, x.astype(wide) * y, 0)
        found = LANEWISE.run(ops, register, MULL, x, y, mask=mask).view(x.dtype)
        same(found[:, :128], np.hstack([product, product >> 32]).astype(x.dtype), register)


FUNCTIONS = {"Exp": np.exp, "Ln": np.log, "Log": np.log, "Log2": np.log2, "Log10": np.log10, "Sqrt": np.sqrt}
FUNCTIONS |= {"Div": np.divide}


def precise_mode(name):
    flag = "false, " if name in ("Sqrt", "Div") else ""
    fields = f"MaskMergeMode::ZEROING, {flag}{name}Algo::PRECISION_1ULP_FTZ_FALSE"
    return f"constexpr {name}SpecificMode precise{name} = {{{fields}}};  // used through precise{name}\n"


def approximation(name, is_precise):
    mode = f"<T, &precise{name}>" if is_precise else ""
    sources = "a, b" if name == "Div" else "a"
    return f"{name}{mode}(d, {sources}, m)"


PRECISE = "".join(map(precise_mode, FUNCTIONS))
APPROXIMATE = {
    approximation(name, precise): (model, precise) for name, model in FUNCTIONS.items() for precise in (False, True)
}
COMPLEX = {f"{name}(d, a, b, m)": getattr(np, model) for name, model in (("Sub", "subtract"), ("Mul", "multiply"))}
COMPLEX |= {"Div(d, a, b, m)": np.divide, "Adds(d, a, T(1, 2), m)": lambda a, b: a + (1 + 2j)}
COMPLEXES = ["complex64", "complex32", "complex32, RegTraitNumTwo"]
MODULUS = "RegTensor<decltype(T::real)> size; Abs(size, a, m); StoreAlign(&out->real, size, all); return"
ROUNDED = Snippets(
    [(register, code) for code in APPROXIMATE for register in FLOATS]
    + [(register, code) for code in [*COMPLEX, MODULUS] for register in COMPLEXES],
    PRECISE,
)


def flushed(values):
    return np.where(abs(values) < ml_dtypes.finfo(values.dtype).smallest_normal, values * 0, values)


@on_device("reg", ROUNDED.source, only=[PRECISE, *APPROXIMATE])
def test_functions_flush_subnormals_unless_asked(rt, ops):
    for code, (model, precise) in APPROXIMATE.items():
        for register in FLOATS:
            a, b, _, mask, on = operands(register)
            treat = (lambda values: values) if precise else flushed
            exact = model(*(treat(values).astype(np.float64) for values in (a, b)[: model.nin]))
            wanted = np.where(on, treat(exact.astype(a.dtype)), 0)
            close(result(ROUNDED, ops, register, code, a, b, mask=mask), wanted, 1, f"{code} on {register}", a, b)


@on_device("reg", ROUNDED.source, only=[*COMPLEX, MODULUS])
def test_complex_numbers(rt, ops):
    for register in COMPLEXES:
        part, lanes = (np.float32, 32) if register == "complex64" else (np.float16, 128 if "Two" in register else 64)
        a, b, mask = random_rows(part, 4, 2 * lanes), random_rows(part, 4, 2 * lanes, 1), masks(4)
        x, y = (values.astype(np.float64).view(np.complex128) for values in (a, b))
        on = mask[:, :: 256 // lanes]
        for code, model in COMPLEX.items():
            found = ROUNDED.run(ops, register, code, a, b, mask=mask).view(part)[:, : 2 * lanes]
            close(found, np.where(on, model(x, y), 0).view(np.float64), 1, f"{code} on {register}")
        close(ROUNDED.run(ops, register, MODULUS, a, mask=mask).view(part)[:, :lanes], abs(x) * on, 1, register)


@on_device("reg", ROUNDED.source, only=list(COMPLEX))
def test_complex_numbers_with_parts_that_are_zero_or_not_finite(rt, ops):
    parts = np.array([0, 2, -3, np.inf, -np.inf, np.nan], np.float32)
    choices = np.resize(np.indices([len(parts)] * 4).reshape(4, -1).T, (41, 32, 4))
    a, b = (parts[half].reshape(41, 64) for half in (choices[..., :2], choices[..., 2:]))
    for code, model in COMPLEX.items():
        with np.errstate(all="ignore"):
            wanted = model(*(values.astype(np.float64).view(np.complex128) for values in (a, b))).view(np.float64)
        close(ROUNDED.run(ops, "complex64", code, a, b).view(np.float32)[:, :64], wanted, 1, code)


SUMS = {"int16_t": "int32_t", "uint16_t": "uint32_t"}
REDUCTIONS = {
    "Reduce<ReduceType::SUM>": ("sum", 1, ["half", "float", "int16_t", "uint16_t", "int32_t", PAIR]),
    "Reduce<ReduceType::MAX>": ("max", 1, ["half", "float", "int16_t", "uint64_t"]),
    "Reduce<ReduceType::MIN>": ("min", 1, ["float", "uint32_t"]),
    "ReduceSum": ("sum", 1, ["float"]),
    "ReduceMax": ("max", 1, ["float"]),
    "ReduceMin": ("min", 1, ["float"]),
    "ReduceDataBlock<ReduceType::SUM>": ("sum", 8, ["half", "int16_t"]),
    "ReduceDataBlock<ReduceType::MAX>": ("max", 8, ["half", "int32_t"]),
    "ReduceSumWithDataBlock": ("sum", 8, ["float"]),
    "ReduceMaxWithDataBlock": ("max", 8, ["float"]),
    "ReduceMinWithDataBlock": ("min", 8, ["float", "uint16_t"]),
    "PairReduceElem<PairReduce::SUM>": ("sum", None, FLOATS),
}


def reduction(call, kind, register):
    """Sums of 16-bit integers are wider."""
    target = f"AS({SUMS[register]}, d)" if kind == "sum" and register in SUMS else "d"
    return f"{call}({target}, a, m)"


def histogram(half, kind):
    return f"Histograms<T, uint16_t, HistogramsBinType::BIN{half}, HistogramsType::{kind}>(AS(uint16_t, d), a, m)"


REDUCING = {
    (register, reduction(call, kind, register)): (kind, count)
    for call, (kind, count, registers) in REDUCTIONS.items()
    for register in registers
}
HISTOGRAMS = {histogram(half, kind): (half, kind) for half in (0, 1) for kind in ("FREQUENCY", "ACCUMULATE")}
ACROSS = Snippets([*REDUCING, *(("uint8_t", code) for code in HISTOGRAMS)])


@on_device("reg", ACROSS.source, only=REDUCTIONS)
def test_reductions(rt, ops):
    for (register, code), (kind, count) in REDUCING.items():
        lanes = lanes_of(register)
        a, mask = random_rows(dtype_of(register), 12, lanes).copy(), masks(12)
        a[2] = np.resize(a[2, :5], lanes)
        if not is_integer(a):
            a[3, [9, 20]], a[4], a[5] = np.nan, np.resize([-0.0, -0.0, 0.0], lanes), np.resize([0.0, -0.0], lanes)
        on = mask[:, :: 256 // lanes]
        dtype = dtype_of(SUMS.get(register, register)) if kind == "sum" else a.dtype
        least, most = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_integer(a) else (-np.inf, np.inf)
        level = np.where(on, a.astype(dtype), dtype.type({"sum": 0, "max": least, "min": most}[kind]))
        while level.shape[1] > (count or lanes // 2):
            level = (np.add if kind == "sum" else extreme(kind == "max"))(level[:, ::2], level[:, 1::2]).astype(dtype)
        found = ACROSS.run(ops, register, code, a, mask=mask)[:, : a[0].nbytes].view(dtype)
        rest = found[:, level.shape[1] :].view(f"u{dtype.itemsize}")
        same(found[:, : level.shape[1]], level, f"{code} on {register}")
        if kind != "sum" and count == 1:
            holds = ((a == level) & (np.signbit(a) == np.signbit(level))) | np.isnan(a)
            same(rest[:, 0], (holds & on).argmax(axis=1), f"the index of {code} on {register}")
            rest = rest[:, 1:]
        same(rest, 0, code)


@on_device("reg", ACROSS.source, only=HISTOGRAMS)
def test_histograms(rt, ops):
    a, d, mask = random_rows(np.uint8, 4, 256), random_rows(np.uint16, 4, 128) // 2, masks(4)
    counts = np.array([np.bincount(row[on], minlength=256) for row, on in zip(a, mask, strict=True)])
    for code, (half, kind) in HISTOGRAMS.items():
        wanted = d + (counts.cumsum(axis=1) if kind == "ACCUMULATE" else counts)[:, 128 * half :][:, :128]
        same(ACROSS.run(ops, "uint8_t", code, a, d=d, mask=mask).view(np.uint16)[:, :128], wanted, code)
