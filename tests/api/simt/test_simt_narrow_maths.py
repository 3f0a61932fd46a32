"""SIMT's maths on half and bfloat16_t, and on pairs of them."""

import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from claims import on_device
from device import BF16, same
from elementwise import Case, Table, pair
from programs import kernels
from rounding import saturated, to_float

import spmd_ascend

pytestmark = pytest.mark.full

F16 = np.dtype(np.float16)
MATHS = {
    name: getattr(np, name)
    for name in ["ceil", "floor", "rint", "trunc", "sqrt", "cos", "sin", "tanh", "exp", "exp2", "log", "log2", "log10"]
}
MATHS |= {"rcp": lambda x: 1 / x, "rsqrt": lambda x: 1 / np.sqrt(x), "exp10": lambda x: 10**x}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def flushed(x, dtype):
    return np.where(abs(x) < float(ml_dtypes.finfo(dtype).smallest_normal), np.copysign(0, x), x)


def in_double(arrays):
    return [values.astype(np.float64) for values in arrays]


def largest(x, y):
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


def smallest(x, y):
    return -largest(-x, -y)


def skipping_nan(model):
    return lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, model(x, y)))


def fused(x, y, z):
    """Nudged towards the exact value, where a float64 cannot hold that."""
    near = x * y + z
    nudged = near.astype(np.longdouble)
    for at in zip(*np.nonzero(np.isfinite(near) & ((near - z != x * y) | (near - x * y != z))), strict=True):
        error = Fraction(x[at]) * Fraction(y[at]) + Fraction(z[at]) - Fraction(near[at])
        nudged[at] += ((error > 0) - (error < 0)) * abs(nudged[at]) * 2.0**-60
    return nudged


def cases(dtype):
    one, two, is_half = dtype, pair(dtype), dtype == F16

    def rounded(model, can_saturate):
        plain = {}

        def result(*inputs, saturates):
            if inputs[0].shape not in plain:
                plain[inputs[0].shape] = to_float(model(*in_double(inputs)), dtype, "rn")
            return saturated(plain[inputs[0].shape], dtype) if saturates and can_saturate else plain[inputs[0].shape]

        return result

    def exact(model):
        return lambda *inputs, saturates: model(*in_double(inputs))

    def both(call, pair_call, arity, model):
        yield Case(call, one, (one,) * arity, model)
        yield Case(pair_call, two, (two,) * arity, model)

    for name, model in MATHS.items():
        yield from both(f"h{name}(x)", f"h2{name}(x)", 1, rounded(model, True))
    for name, sign, model in (
        ("add", "+", np.add),
        ("sub", "-", np.subtract),
        ("mul", "*", np.multiply),
        ("div", "/", lambda x, y: flushed(x, dtype) / flushed(y, dtype)),
    ):
        model = rounded(model, is_half or name == "div")
        yield from both(f"__h{name}(x, y)", f"__h{name}x2(x, y)", 2, model)
        yield from both(f"x {sign} y", f"[](auto a, auto b) {{ return a {sign}= b; }}(x, y)", 2, model)
    yield Case("[](auto a) { a++; return a--; }(x)", two, (two,), rounded(lambda x: x + 1, is_half))
    yield from both("__hneg(x)", "__hnegx2(x)", 1, rounded(np.negative, is_half))
    yield Case("__habs(x)", one, (one,), exact(np.abs))
    yield Case("__habsx2(x)", two, (two,), rounded(np.abs, is_half))
    for name, model in (("max", largest), ("min", smallest)):
        yield Case(f"__h{name}(x, y)", one, (one, one), exact(skipping_nan(model)))
        yield Case(f"__h{name}x2(x, y)", two, (two, two), rounded(model, is_half))
        yield from both(f"__h{name}_nan(x, y)", f"__h{name}x2_nan(x, y)", 2, exact(model))
    multiply_add = rounded(fused, is_half)
    yield from both("__hfma(x, y, z)", "__hfmax2(x, y, z)", 3, multiply_add)
    yield from both(
        "__hfma_relu(x, y, z)", "__hfmax2_relu(x, y, z)", 3, lambda *a, **k: largest(multiply_add(*a, **k), 0)
    )

    def complex_multiply_add(x, y, z, saturates):
        x, y, z = in_double([x, y, z])
        first = to_float(fused(x[:, [0, 0]], y, z), dtype, "rn", saturates and is_half)
        return to_float(fused(x[:, [1, 1]] * [-1, 1], y[:, ::-1], first), dtype, "rn", saturates and is_half)

    yield Case("__hcmadd(x, y, z)", two, (two,) * 3, complex_multiply_add)
    yield Case("__hisnan(x)", bool, (one,), exact(np.isnan))
    yield Case("__hisinf(x)", bool, (one,), exact(np.isinf))
    yield Case("__isnanx2(x)", two, (two,), exact(np.isnan))
    for name, relation in RELATIONS.items():
        for u, if_nan in (("", False), ("u", True)):
            holds = exact(lambda x, y, r=relation, n=if_nan: np.where(np.isnan(x) | np.isnan(y), n, r(x, y)))
            single = exact(np.not_equal) if is_half and name == "ne" else holds
            yield Case(f"__h{name}{u}(x, y)", bool, (one, one), single)
            yield Case(f"__h{name}{u}x2(x, y)", two, (two, two), holds)
            yield Case(f"__hb{name}{u}x2(x, y)", bool, (two, two), lambda *a, h=holds, **k: h(*a, **k).all(1))
            yield Case(
                f"__h{name}{u}x2_mask(x, y)",
                np.uint32,
                (two, two),
                lambda *a, h=holds, **k: h(*a, **k) @ [0xFFFF, 0xFFFF0000],
            )


HALF, BFLOAT16 = Table(cases(F16)), Table(cases(BF16))


@on_device("simt_math.half", HALF.source)
def test_half(rt, ops):
    HALF.check(ops, saturates=False)
    HALF.check(ops, overflows=0, saturates=True)


@on_device("simt_math.bf16", BFLOAT16.source)
def test_bfloat16(rt, ops):
    BFLOAT16.check(ops, saturates=False)
    BFLOAT16.check(ops, overflows=0, saturates=True)


@pytest.mark.parametrize(("setting", "wanted"), [("false", np.inf), ("true", 65504)])
def test_a_profile_says_whether_half_saturates(tmp_path, setting, wanted):
    (tmp_path / "chip.toml").write_text(f'base = "ascend950"\nsaturates = {setting}')
    x = np.float16([300])
    with spmd_ascend.Runtime(device=tmp_path / "chip.toml", backend="local", workers=1):
        kernels("__global__ void k(half* x) { x[threadIdx.x] *= x[0]; }").k[1, 1](x)
    same(x, wanted)
