"""SIMT's maths on floats and integers, against NumPy and SciPy."""

import math
import re

import numpy as np
import pytest
from claims import on_device
from device import samples
from elementwise import Case, Table
from rounding import to_integer, to_whole
from scipy import special

pytestmark = pytest.mark.full

F32, I32, U32, I64, U64 = map(np.dtype, ("f4", "i4", "u4", "i8", "u8"))
TINY = float(np.finfo(F32).smallest_normal)


def flushed(x):
    return np.where(abs(x.astype(F32)) < TINY, np.copysign(0, x), x)


def norm(*values):
    sizes = abs(np.array(values))
    is_subnormal = (sizes.max(0) > 0) & (sizes.max(0) < TINY)
    return np.where(np.isinf(sizes).any(0), np.inf, np.where(is_subnormal, np.nan, np.sqrt((sizes**2).sum(0))))


def of_turns(model):
    """SciPy's functions of degrees reduce exactly."""
    return lambda x: np.where(np.isinf((x * np.pi).astype(F32)), np.nan, model(np.fmod(x, 2) * 180))


def at_infinity(model, value):
    return lambda x: np.where(np.isinf(x), value(x), model(x))


def remainder(x, y):
    def one(a, b):
        return math.nan if math.isinf(a) or b == 0 else math.remainder(a, b)

    return np.vectorize(one)(x, y)


def atan2(y, x):
    return np.where(
        (x != 0) & (y != 0) & (abs(x) < TINY) & (abs(y) < TINY), np.nan, np.arctan2(np.where(x == 0, y, flushed(y)), x)
    )


def extreme(model, of_zeros):
    return lambda x, y: np.where((x == 0) & (y == 0), of_zeros(x, y), model(x, y))


EXACT = {
    **{f"{name}f(x)": getattr(np, name) for name in ("ceil", "floor", "rint", "trunc", "fabs")},
    "nearbyintf(x)": np.rint,
    "roundf(x)": lambda x: to_whole(x, "rna"),
    "sqrtf(x)": lambda x: np.sqrt(flushed(x)),
    "__saturatef(x)": lambda x: np.where(x > 0, np.minimum(x, 1), 0),
    "logbf(x)": lambda x: np.floor(np.log2(abs(x))),
    "[](float v) { float whole; return modff(v, &whole); }(x)": lambda x: np.modf(x)[0],
    "[](float v) { float whole; modff(v, &whole); return whole; }(x)": np.trunc,
    "[](float v) { int power; return frexpf(v, &power); }(x)": lambda x: np.frexp(x)[0],
    "ldexpf(x, -20) + scalbnf(x, -21) + scalblnf(x, 3)": lambda x: (
        (x / 2**20).astype(F32) + (x / 2**21).astype(F32) + (x * 8).astype(F32)
    ),
    "x / y": lambda x, y: flushed(x) / flushed(y),
    "fdividef(x, y)": lambda x, y: flushed(flushed(x) / flushed(y)),
    "__fdividef(x, y)": lambda x, y: flushed(flushed(x) / flushed(y)),
    "copysignf(x, y)": lambda x, y: np.where(y >= 0, abs(x), -abs(x)),
    "fdimf(x, y)": lambda x, y: np.where(x <= y, 0, x - y),
    "fmaxf(x, y)": extreme(np.fmax, np.add),
    "fminf(x, y)": extreme(np.fmin, lambda x, y: -(-x + -y)),
    "fmodf(x, y)": np.fmod,
    "remainderf(x, y)": remainder,
    "[](float a, float b) { int quotient; return remquof(a, b, &quotient); }(x, y)": remainder,
    "nextafterf(x, y)": lambda x, y: np.nextafter(x.astype(F32), y.astype(F32)),
    "fmaf(x, y, z)": lambda x, y, z: x.astype(np.longdouble) * y + z,
}
WITHIN_AN_ULP = {
    "rsqrtf(x)": lambda x: 1 / np.sqrt(flushed(x)),
    "rcbrtf(x)": lambda x: 1 / np.cbrt(x),
    "sinpif(x)": of_turns(special.sindg),
    "cospif(x)": of_turns(special.cosdg),
    "[](float v) { float s, c; sincospif(v, &s, &c); return s; }(x)": of_turns(special.sindg),
    "[](float v) { float s, c; sincospif(v, &s, &c); return c; }(x)": of_turns(special.cosdg),
    "fabsf(tanpif(x))": of_turns(lambda x: abs(special.sindg(x) / special.cosdg(x))),
    "erfinvf(x)": special.erfinv,
    "erfcinvf(x)": special.erfcinv,
    "erfcxf(x)": special.erfcx,
    "normcdff(x)": special.ndtr,
    "normcdfinvf(x)": special.ndtri,
    "cyl_bessel_i0f(x)": at_infinity(special.i0, abs),
    "cyl_bessel_i1f(x)": at_infinity(special.i1, lambda x: x),
    "hypotf(x, y)": norm,
    "rhypotf(x, y)": lambda x, y: 1 / norm(x, y),
    "norm3df(x, y, z)": norm,
    "rnorm3df(x, y, z)": lambda *values: 1 / norm(*values),
    "norm4df(x, y, z, w)": norm,
    "rnorm4df(x, y, z, w)": lambda *values: 1 / norm(*values),
    "[](float a, float b) { float all[] = {a, b, 9}; return normf(2, all); }(x, y)": norm,
    "[](float a, float b) { float all[] = {a, b}; return rnormf(0, all); }(x, y)": lambda x, y: 1 / abs(x),
}
OF_THE_C_LIBRARY = {
    **{
        f"{name}f(x)": getattr(np, name)
        for name in ["cbrt", "cos", "cosh", "log", "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh"]
    },
    **{f"a{name}f(x)": getattr(np, f"arc{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "[](float v) { float s, c; sincosf(v, &s, &c); return s; }(x)": np.sin,
    "expf(x)": lambda x: flushed(np.exp(x)),
    "std::exp(x)": lambda x: flushed(np.exp(x)),
    "exp2f(x)": lambda x: flushed(np.exp2(x)),
    "exp10f(x)": lambda x: flushed(10**x),
    "expm1f(x)": lambda x: np.expm1(flushed(x)),
    "erff(x)": special.erf,
    "erfcf(x)": special.erfc,
    "tgammaf(x)": lambda x: np.where(x == -np.inf, np.nan, special.gamma(x)),
    "lgammaf(x)": at_infinity(special.gammaln, abs),
    "atan2f(x, y)": atan2,
    "powf(x, y)": lambda x, y: flushed(flushed(x) ** flushed(y)),
}
# Away from their zeros, where a relative error means nothing.
BESSEL = {
    "j0f(x)": special.j0,
    "j1f(x)": special.j1,
    "jnf(3, x)": lambda x: special.jv(3, x),
    "y0f(x)": special.y0,
    "y1f(x)": special.y1,
    "ynf(2, x)": lambda x: special.yn(2, x),
    "jnf(-1, x)": lambda x: np.nan,
    "ynf(-1, x)": lambda x: np.nan,
}
TO_INTEGERS = {
    **{f"{name}rintf(x)": lambda x: to_integer(x, I64, "rn") for name in ("l", "ll")},
    **{f"{name}roundf(x)": lambda x: to_integer(x, I64, "rna") for name in ("l", "ll")},
    **{f"{name}(x)": getattr(np, name) for name in ("isfinite", "isinf", "isnan", "signbit")},
    "ilogbf(x)": lambda x: np.where(
        np.isinf(x), 2**31 - 1, np.where(np.isnan(x) | (x == 0), -(2**31), np.frexp(x)[1] - 1)
    ),
}


def float_cases():
    def case(call, model, ulps):
        arity = len(set(re.findall(r"\b[xyzw]\b", call)))

        def in_double(*inputs):
            return np.asarray(model(*(values.astype(np.float64) for values in inputs))).astype(F32)

        return Case(call, F32, (F32,) * arity, in_double, ulps)

    for table, ulps in ((EXACT, None), (WITHIN_AN_ULP, 1), (OF_THE_C_LIBRARY, 9)):
        yield from (case(call, model, ulps) for call, model in table.items())
    yield from (Case(call, I64, (F32,), model) for call, model in TO_INTEGERS.items())


def integer_cases():
    def case(call, result, arguments, model):
        def wrapped(*inputs):
            return np.array(
                [model(*row) % 2**64 for row in zip(*(values.tolist() for values in inputs), strict=True)], U64
            ).astype(result)

        return Case(call, result, arguments, wrapped)

    def low_24(x):
        return (x + 2**23) % 2**24 - 2**23

    def permuted(x, y, selectors):
        source = (y << 32 | x).to_bytes(8, "little")
        return int.from_bytes(bytes(source[selectors >> 4 * i & 7] for i in range(4)), "little")

    for signed, unsigned, bits in ((I32, U32, 32), (I64, U64, 64)):
        yield case("__brev(x)", unsigned, (unsigned,), lambda x, n=bits: int(f"{x:0{n}b}"[::-1], 2))
        yield case("__popc(x)", unsigned, (unsigned,), int.bit_count)
        yield case("__clz(x)", signed, (signed,), lambda x, n=bits: n - (x % 2**n).bit_length())
        yield case("__ffs(x)", signed, (signed,), lambda x: (x & -x).bit_length())
    for name in ("labs", "llabs"):
        yield case(f"{name}(x | 1)", I64, (I64,), lambda x: abs(x | 1))
    for prefix, dtype in (("", I32), ("", U64), ("u", U32), ("ll", I64), ("ull", U64)):
        yield case(f"{prefix}max(x, y)", dtype, (dtype, dtype), max)
        yield case(f"{prefix}min(x, y)", dtype, (dtype, dtype), min)
    for u, narrow, wide in (("", I32, I64), ("u", U32, U64)):
        yield case(f"__{u}hadd(x, y)", narrow, (narrow, narrow), lambda x, y: (x + y) // 2)
        yield case(f"__{u}rhadd(x, y)", narrow, (narrow, narrow), lambda x, y: -(-(x + y) // 2))
        yield case(f"__{u}mulhi(x, y)", narrow, (narrow, narrow), lambda x, y: x * y >> 32)
        yield case(f"__{u}mul64hi(x, y)", wide, (wide, wide), lambda x, y: x * y >> 64)
        yield case("__mul_i32toi64(x, y)", wide, (narrow, narrow), lambda x, y: x * y)
        yield case(f"__{u}sad(x, y, z)", U32, (narrow, narrow, U32), lambda x, y, z: abs(x - y) + z)
    yield case("__mul24(x, y)", I32, (I32, I32), lambda x, y: low_24(x) * low_24(y))
    yield case("__umul24(x, y)", U32, (U32, U32), lambda x, y: (x % 2**24) * (y % 2**24))
    yield case("__byte_perm(x, y, z)", U32, (U32,) * 3, permuted)


FLOATS, INTEGERS = Table(float_cases()), Table(integer_cases())
_ordinary = [np.float32([0, 1e-3, 0.1, 0.5, 1.5, 2.9, 4.5, 8, 11, 30.5, -0.5, -4.5, np.nan])]
BESSELS = Table(
    Case(call, F32, (F32,), lambda x, f=model: f(x.astype(np.float64)), 16, _ordinary) for call, model in BESSEL.items()
)


@on_device("simt_math.float", FLOATS.source)
def test_floats(rt, ops):
    FLOATS.check(ops)


@on_device("simt_math.float", BESSELS.source)
def test_bessel_functions(rt, ops):
    BESSELS.check(ops)


@on_device("simt_math.int", INTEGERS.source)
def test_integers(rt, ops):
    INTEGERS.check(ops)


IN_NUMPY = "Floor Ceil Rint Trunc Abs Sqrt Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Tanh IsNan IsInf IsFinite"
OLDER_MATHS = {
    **{name: getattr(np, name.lower()) for name in IN_NUMPY.split()},
    "Round": lambda x: to_whole(x, "rna"),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Erf": special.erf,
    "Erfc": special.erfc,
    "Cbrt": np.cbrt,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    **{f"A{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}


def older_cases():
    def case(name, dtype, arity, model):
        inputs = [np.where(abs(values) < 80, values, dtype.type(np.inf))[-4096:] for values in samples(dtype, arity)]
        call = f"Simt::{name}({', '.join('xyz'[:arity])})"

        def in_double(*arrays):
            return model(*(values.astype(np.float64) for values in arrays))

        return Case(call, dtype, (dtype,) * arity, in_double, 3, inputs)

    for dtype in (F32, np.dtype(np.float16)):
        yield from (case(name, dtype, 1, model) for name, model in OLDER_MATHS.items())
        for name, model in (("Max", np.fmax), ("Min", np.fmin), ("Mod", np.fmod), ("Pow", lambda x, y: flushed(x**y))):
            yield case(name, dtype, 2, model)
        for name, model in (("Atan2", np.arctan2), ("Hypot", np.hypot), ("CopySign", np.copysign)):
            yield case(name, dtype, 2, model)
        yield case("Fma", dtype, 3, lambda x, y, z: x * y + z)
    yield Case("Simt::MulHi(x, y)", I32, (I32, I32), lambda x, y: x.astype(I64) * y >> 32)
    for dtype, bits in ((U32, 32), (U64, 64)):
        magic = (1 << bits) * (2**10 - 1000) // 1000 + 1
        yield Case(f"Simt::UintDiv<uint{bits}_t>(x / 2, {magic}u, 10)", dtype, (dtype,), lambda x: x // 2000)


OLDER = Table(older_cases())


@on_device("simt_older", OLDER.source)
def test_older_spellings(rt, ops):
    OLDER.check(ops)
