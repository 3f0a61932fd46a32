"""What each element-wise tensor operation computes, for the types of each chip."""

import ml_dtypes
import numpy as np
import pytest
import rounding
from claims import on_device
from device import BF16, close, same, samples
from tensors import (
    F16,
    F32,
    NEW,
    OLD,
    S8,
    S16,
    S32,
    S64,
    SCALAR_FIRST,
    U8,
    U16,
    U32,
    U64,
    Cases,
    after,
    ordinary,
    runtime,
)

pytestmark = pytest.mark.full

COUNT = 1001


def inputs(dtype, arity=3):
    """Edge values, random bits and ordinary values."""
    arrays = samples(dtype, min(arity, 2), 500)
    return [np.resize(values, COUNT) for values in (*arrays, np.random.default_rng(3).permutation(arrays[0]))]


def is_float(x):
    return x.dtype in (F16, BF16, F32)


def flushed(x):
    return np.where(abs(x) < ml_dtypes.finfo(x.dtype).smallest_normal, np.copysign(0, x), x).astype(x.dtype)


def maximum(a, b):
    if not is_float(a):
        return np.maximum(a, b)
    of_equals = np.where(np.signbit(a), b, a)  # +0 is more than -0
    return np.where(a == b, of_equals, np.maximum(a, b)).astype(a.dtype)


def minimum(a, b):
    return -maximum(-a, -b) if is_float(a) else np.minimum(a, b)


def relu(x):
    return maximum(x, np.zeros_like(x))


def whole(function):
    """For Python's integers, wrapped to the first operand's type."""

    def apply(a, b):
        pairs = zip(a.tolist(), np.broadcast_to(b, a.shape).tolist(), strict=True)
        return np.array([function(x, y, 8 * a.itemsize) % 2**64 for x, y in pairs], np.uint64).astype(a.dtype)

    return apply


quotient = whole(lambda x, y, _: abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else -1)
shift_right = whole(lambda x, n, _: x >> n)


def shift_left(a, n):
    if a.dtype.kind == "u":
        return whole(lambda x, n, _: x << n)(a, n)
    return whole(lambda x, n, bits: 0 if n >= bits else (x << n) % 2 ** (bits - 1) - (x < 0) * 2 ** (bits - 1))(a, n)


def leaky(a, b):
    return np.where(np.signbit(a), a * b, a)


def table(device):
    """Each row is a statement, its types, and a model that takes a, b and the old d."""
    new, floats = device == NEW, (F16, F32)
    flush = flushed if new else lambda x: x

    def pick(on_new, on_old=()):
        return on_new if new else on_old

    def divide(a, b):
        return flush(flush(a) / flush(b)) if is_float(a) else quotient(a, b)

    def multiply_add(a, b, c):
        if not new or not is_float(c):
            return a.astype(c.dtype) * b.astype(c.dtype) + c
        product = rounding.wide(a) * rounding.wide(b)
        exact = product + rounding.wide(c)
        # An addend that is too small to show still breaks a tie.
        lost = (exact == product) & (c != 0) & np.isfinite(exact)
        exact = np.where(lost, np.nextafter(exact, rounding.wide(c) * np.inf), exact)
        return (exact if c.dtype == F32 else rounding.to_float(exact, c.dtype, "rn")).astype(c.dtype)

    def three(a):
        return np.full_like(a, 3)

    return [
        ("Add(d, a, b, N)", pick((S8, U16, BF16, F16, S64), (S16, F32)), lambda a, b, d: a + b),
        ("Sub(d, a, b, N)", pick((U8, U32, F32), (S32, F16)), lambda a, b, d: a - b),
        ("Mul(d, a, b, N)", pick((S16, BF16, U64), (S32, F16)), lambda a, b, d: a * b),
        ("Div(d, a, b, N)", pick((*floats, S16, U32, S64), floats), lambda a, b, d: divide(a, b)),
        ("Max(d, a, b, N)", pick((S8, BF16, F32, U64), (F16,)), lambda a, b, d: maximum(a, b)),
        ("Min(d, a, b, N)", pick((U16, F16, S64), (F32,)), lambda a, b, d: minimum(a, b)),
        ("And(d, a, b, N)", pick((U8, S32), (U16,)), lambda a, b, d: a & b),
        ("Or(d, a, b, N)", pick((S64,), (S16,)), lambda a, b, d: a | b),
        ("And(d, a, b, 2 * N)", pick((), (S32,)), lambda a, b, d: a & b),
        ("Not(d, a, N)", pick((S8, U32), (U16,)), lambda a, b, d: ~a),
        ("Abs(d, a, N)", pick((S8, S64, F16), (F32,)), lambda a, b, d: abs(a)),
        ("Neg(d, a, N)", pick((S16, F32)), lambda a, b, d: -a),
        ("Relu(d, a, N)", pick((F16, S64), (S32, F32)), lambda a, b, d: relu(a)),
        ("AddRelu(d, a, b, N)", pick((S16, F32), (F16,)), lambda a, b, d: relu(a + b)),
        ("SubRelu(d, a, b, N)", pick((S64, F16), (F32,)), lambda a, b, d: relu(a - b)),
        ("AbsSub(d, a, b, N)", pick(floats), lambda a, b, d: abs(a - b)),
        ("Prelu(d, a, b, N)", pick(floats), lambda a, b, d: leaky(a, b)),
        ("Reciprocal(d, a, N)", pick((S64,)), lambda a, b, d: quotient(np.ones_like(a), a)),
        ("Adds(d, a, T(3), N)", pick((U8, F16), (S16,)), lambda a, b, d: a + three(a)),
        ("Muls<T, T>(d, a, 3, N)", pick((BF16, S64), (F32,)), lambda a, b, d: a * three(a)),
        ("Maxs<T>(d, a, 3, N)", pick((S8,), (F16,)), lambda a, b, d: maximum(a, three(a))),
        ("Mins(d, a, T(3), N)", pick((F32,), (S32,)), lambda a, b, d: minimum(a, three(a))),
        ("Subs(d, a, T(3), N)", pick((S32,)), lambda a, b, d: a - three(a)),
        ("Subs(d, T(3), a, N)", pick((F16,)), lambda a, b, d: three(a) - a),
        ("Subs(d, a, b[701], N)", pick((F32,)), lambda a, b, d: a - b[701]),
        (
            f"{SCALAR_FIRST} Subs<BinaryDefaultType, true, FIRST>(d, b[701], a, N)",
            pick((F32,)),
            lambda a, b, d: b[701] - a,
        ),
        ("Divs(d, T(3), a, N)", pick((F32, S64)), lambda a, b, d: divide(three(a), a)),
        ("Ands(d, a, T(3), N)", pick((U16,)), lambda a, b, d: a & three(a)),
        ("Ors(d, T(3), a, N)", pick((S64,)), lambda a, b, d: a | three(a)),
        ("LeakyRelu(d, a, T(3), N)", pick((F16,), (F32,)), lambda a, b, d: leaky(a, three(a))),
        ("ShiftLeft(d, a, T(3), N)", pick((U8, S16), (U32,)), lambda a, b, d: shift_left(a, 3)),
        ("ShiftRight(d, a, T(3), N)", pick((S64, U16), (S32,)), lambda a, b, d: shift_right(a, 3)),
        ("ShiftRight(d, a, T(16), N)", (S16,), lambda a, b, d: shift_right(a, 16)),
        (
            "SetMaskCount(); ShiftRight(d, a, T(3), N, 1, {}, true)",
            pick((), (S16,)),
            lambda a, b, d: (a.astype(int) + 4) >> 3,
        ),
        ("ShiftLeft(d, a, c, N)", pick((S32,)), lambda a, b, d: shift_left(a, np.arange(COUNT) % 40)),
        ("ShiftRight(d, a, c, N)", pick((S8,)), lambda a, b, d: shift_right(a, np.arange(COUNT) % 40)),
        ("Axpy(d, a, T(3), N)", pick((F16, BF16, U64), floats), lambda a, b, d: multiply_add(a, three(a), d)),
        ("MulAddDst(d, a, b, N)", pick((F32, S64), (F16,)), lambda a, b, d: multiply_add(a, b, d)),
        ("FusedMulAdd(d, a, b, N)", pick((F16,), (F32,)), lambda a, b, d: multiply_add(a, d, b)),
        ("MulAddRelu(d, a, b, N)", pick((F32,)), lambda a, b, d: relu(multiply_add(a, d, b))),
        ("FusedMulAddRelu(d, a, b, N)", pick((), (F16,)), lambda a, b, d: relu(multiply_add(a, d, b))),
        ("Duplicate(d, T(3), N)", pick((U8, BF16, S64), (F32,)), lambda a, b, d: three(a)),
        ("Duplicate(d, b[701], N)", pick((U16,)), lambda a, b, d: np.full_like(a, b[701])),
        ("Copy(d, a, N)", pick((S8, U64)), lambda a, b, d: a),
        ("CreateVecIndex(d, T(-3), N)", pick((S8, F16, S64), (S32,)), lambda a, b, d: np.arange(-3, COUNT - 3)),
        ("d.SetSize(N); d = a + b", (F32,), lambda a, b, d: a + b),
        ("d.SetSize(N); d = a - b", (S32,), lambda a, b, d: a - b),
        ("d.SetSize(N); d = a * b", (S16,), lambda a, b, d: a * b),
        ("d.SetSize(N); d = a / b", (F16,), lambda a, b, d: divide(a, b)),
        ("d.SetSize(N); d = a & b", (S32,), lambda a, b, d: a & b),
        ("d.SetSize(N); d = a | b", (S16,), lambda a, b, d: a | b),
    ]


def approximations(device):
    """A statement, its type, its function, and whether it has subnormals."""
    functions = {
        "Exp": np.exp,
        "Ln": np.log,
        "Sqrt": np.sqrt,
        "Rsqrt": lambda x: 1 / np.sqrt(x),
        "Reciprocal": np.reciprocal,
    }
    for name, function in functions.items():
        yield from ((f"{name}(d, a, N)", T, function, device == OLD) for T in (F16, F32))
        if device == NEW:
            config = f"static constexpr {name}Config exact{{{name}Algo::PRECISION_1ULP_FTZ_FALSE}};"
            yield f"{config} {name}<T, exact>(d, a, N)", F16, function, True
    if device == NEW:
        config = "static constexpr DivConfig exact{DivAlgo::PRECISION_0ULP_FTZ_FALSE};"
        yield f"{config} Div<T, exact>(d, a, c, N)", F32, lambda x: x / 3, True


def chip_test(device):
    cases = Cases()
    exact = [(cases.add(text, T), T, model) for text, types, model in table(device) for T in types]
    rough = [(cases.add(text, T), T, *rest) for text, T, *rest in approximations(device)]

    @on_device("basic.vector", f"constexpr int N = {COUNT};" + cases.source(), device=device)
    def test(ops):
        with runtime(device), np.errstate(all="ignore"):
            for case, T, model in exact:
                a, b, d = inputs(T)
                out = cases.run(ops, case, a=a, b=b, d=d, c=(np.arange(COUNT) % 40).astype(T))
                same(out.d, after(out.old.d, model(a, b, d)), out.what, out.a, out.b)
            for case, T, function, has_subnormals in rough:
                a, flush = inputs(T)[0], (lambda x: x) if has_subnormals else flushed
                out = cases.run(ops, case, a=a, c=np.full(COUNT, 3, T))
                wanted = flush(function(flush(a).astype(np.float64)).astype(T))
                close(out.d, after(out.old.d, wanted), 1, out.what, out.a)

    return test


test_arch_3510, test_arch_2201 = chip_test(NEW), chip_test(OLD)


def wide(x):
    return x.astype(np.float64)


def saturated(x, dtype):
    return rounding.to_integer(x, dtype, "rn")


def complex_parts(function):
    return lambda a, b, d: function(wide(a).view(complex), wide(b).view(complex)).view(np.float64)


MIXED = Cases()
MIXED_TYPES = [
    (MIXED.add(f"{text}, 500)", source, d=result), model)
    for text, source, result, model in [
        ("Axpy(d, a, T(3)", F16, F32, lambda a, b, d: wide(a) * 3 + d[:500]),
        ("MulAddDst(d, a, b", F16, F32, lambda a, b, d: wide(a) * wide(b) + d[:500]),
        ("AddReluCast(d, a, b", F32, F16, lambda a, b, d: relu(a + b)),
        ("AddReluCast(d, a, b", S16, S8, lambda a, b, d: np.clip(a.astype(int) + b, 0, 127)),
        ("SubReluCast(d, a, b", F16, S8, lambda a, b, d: saturated(relu(a - b), S8)),
        ("SubReluCast(d, a, b", S64, S32, lambda a, b, d: np.clip(a - b, 0, 2**31 - 1)),
        ("MulCast(d, a, b", F16, U8, lambda a, b, d: saturated(a * b, U8)),
        ("MulCast(d, a, b", S64, F32, lambda a, b, d: (a * b).astype(F32)),
        ("MulsCast(d, 3.0f, a", F32, F16, lambda a, b, d: rounding.to_float(a * np.float32(3), F16, "rna")),
        (
            "SetDeqScale(half(0x1p-14)); AddDeqRelu(d, a, b",
            S32,
            F16,
            lambda a, b, d: relu((wide(a + b) / 2**14).astype(F16)),
        ),
        ("ExpSub(d, a, b", F16, F32, lambda a, b, d: np.exp(wide(a.astype(F32) - b))),
        ("Add(d, a, b", "complex32", "complex32", complex_parts(np.add)),
        ("Mul(d, a, b", "complex64", "complex64", complex_parts(np.multiply)),
        ("Div(d, a, b", "complex64", "complex64", complex_parts(np.divide)),
        ("Muls(d, a, T(2, -3)", "complex32", "complex32", complex_parts(lambda a, b: a * (2 - 3j))),
        ("Abs(d, a", "complex64", F32, complex_parts(lambda a, b: abs(a))),
    ]
]
MULL = [(MIXED.add("Mull(d, e, a, b, 500)", T), T) for T in (S32, U32)]
TRAITS = MIXED.add(
    """auto x = a.ReinterpretCast<TensorTrait<T>>(), y = d.ReinterpretCast<TensorTrait<T>>();
    Adds(y, x, T(3), 500); Mul(y, y, x, 500)""",
    F16,
)


@on_device("basic.vector", MIXED.source())
@pytest.mark.usefixtures("rt")
def test_operands_of_two_types(ops):
    for case, model in MIXED_TYPES:
        text, types = MIXED.all[case]
        parts = {"complex32": F16, "complex64": F32}.get(types["a"])
        a, b = (ordinary(parts or types["a"], seed, 1000 if parts else 500) for seed in (1, 2))
        out = MIXED.run(ops, case, a=a, b=b, **({"d": ordinary(F32, 3)} if types["d"] == F32 else {}))
        with np.errstate(all="ignore"):
            wanted = after(out.old.d, model(a, b, out.old.d))
        if "ExpSub" in text:
            close(out.d, wanted, 1, out.what)
        else:
            same(out.d, wanted, out.what)
    for case, T in MULL:
        a, b, _ = inputs(T)
        out = MIXED.run(ops, case, a=a, b=b)
        halves = (a.astype(f"{T.kind}8") * b)[:500].view(T)
        same([out.d, out.e], [after(out.old.d, halves[::2]), after(out.old.e, halves[1::2])], out.what)
    a = ordinary(F16, 1, 500)
    same(MIXED.run(ops, TRAITS, a=a).d[:500], (a + 3) * a)
