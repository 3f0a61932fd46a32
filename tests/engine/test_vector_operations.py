"""Tensor and register arithmetic against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from programs import Batch, kernels

pytestmark = pytest.mark.full

TYPES = {
    "float": np.float32,
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "int8_t": np.int8,
    "int16_t": np.int16,
    "uint16_t": np.uint16,
    "int32_t": np.int32,
    "uint64_t": np.uint64,
}
OPERATIONS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
}
WITH_SCALAR = {"Adds": np.add, "Muls": np.multiply, "Maxs": np.maximum, "Mins": np.minimum}
SIZE, COUNT = 512, 301


def takes(name, type_):
    if (name, type_) == ("Muls", "bfloat16_t"):
        return False  # only tensors have it
    if name in WITH_SCALAR and type_ == "uint16_t":
        return False  # only registers have these
    if name == "Div":
        return type_ in ("half", "float")
    return not (name.startswith("Mul") and type_ == "int8_t")


def inputs(dtype):
    """Random bit patterns, so infinities, NaNs, subnormals and overflow all occur."""
    return np.random.default_rng(1).integers(0, 256, (2, SIZE * np.dtype(dtype).itemsize), np.uint8).view(dtype)


def operations_of(type_):
    return [name for name in OPERATIONS | WITH_SCALAR if takes(name, type_)]


def kernel_for(name, type_, spelling):
    right = "T(3)" if name in WITH_SCALAR else "b"
    call = f"{name}(c, a, {right}, {COUNT})" if spelling == "tensor" else f"vf((T*)c.GetPhyAddr(), {COUNT})"
    return f"""
using T = {type_};
__simd_vf__ void vf(__ubuf__ T* to, uint32_t left) {{
    Reg::RegTensor<T> a, b, c;
    for (; left > 0; to += GetVecLen() / sizeof(T)) {{
        Reg::MaskReg mask = Reg::UpdateMask<T>(left);
        Reg::LoadAlign(a, to + {SIZE});
        Reg::LoadAlign(b, to + 2 * {SIZE});
        Reg::{name}(c, a, {right}, mask);
        Reg::StoreAlign(to, c, mask);
    }}
}}
__global__ __vector__ void k(__gm__ T* in, __gm__ T* out) {{
    LocalTensor<T> c = Ub<T>(0), a = c[{SIZE}], b = a[{SIZE}];
    Duplicate(c, T(9), {SIZE});
    DataCopy(a, Gm(in), 2 * {SIZE});
    Order<HardEvent::MTE2_V>();
    {call};
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), c, {SIZE});
}}"""


@pytest.fixture(scope="module", params=["tensor", "register"])
def batch(request):
    rows = [(name, type_) for type_ in TYPES for name in operations_of(type_)]
    return Batch({(name, type_): kernel_for(name, type_, request.param) for name, type_ in rows})


@pytest.mark.parametrize("type_", TYPES)
def test_arithmetic(rt, batch, type_):
    dtype = TYPES[type_]
    data = inputs(dtype)
    for name in operations_of(type_):
        out, expected = np.zeros(SIZE, dtype), np.full(SIZE, 9, dtype)
        batch[name, type_][1](data, out)
        with np.errstate(all="ignore"):
            right = dtype(3) if name in WITH_SCALAR else data[1]
            expected[:COUNT] = (OPERATIONS | WITH_SCALAR)[name](data[0], right)[:COUNT]
            if name == "Div":  # subnormals are flushed, which the tests of the API's names cover
                tiny = (abs(np.array([*data, expected])) < np.finfo(dtype).smallest_normal).any(0)
                out[tiny] = expected[tiny]
            exact = np.float64 if type_ == "bfloat16_t" else dtype
            np.testing.assert_array_equal(out.astype(exact), expected.astype(exact), err_msg=name)


def test_masks_and_merge_modes(rt):
    patterns = {"ALL": 64, "VL1": 1, "VL3": 3, "VL32": 32, "VL128": 64, "H": 32, "Q": 16, "ALLF": 0}
    lane = np.arange(64)
    masks = {name: lane < count for name, count in patterns.items()} | {"M3": lane % 3 == 0, "M4": lane % 4 == 0}
    ops = kernels(f"""
using namespace Reg;
template <MaskPattern pattern> __simd_callee__ void both(__ubuf__ int*& to) {{
    MaskReg mask = CreateMask<int, pattern>(), all = CreateMask<uint8_t>();
    RegTensor<int> one, zeroed, merged;
    Reg::Duplicate(one, 1);
    Reg::Duplicate(zeroed, 7);
    Reg::Duplicate(merged, 7, all);
    Reg::Add(zeroed, one, one, mask);
    Reg::Add<int, MaskMergeMode::MERGING>(merged, one, one, mask);
    StoreAlign<int, PostLiteral::POST_MODE_UPDATE>(to, zeroed, 64, all);
    StoreAlign<int, PostLiteral::POST_MODE_UPDATE>(to, merged, 64, all);
}}
__simd_vf__ void vf(__ubuf__ int* to) {{ {" ".join(f"both<MaskPattern::{name}>(to);" for name in masks)} }}
__global__ __vector__ void k(__gm__ int* out) {{
    asc_vf_call<vf>((__ubuf__ int*)Ub<int>(0).GetPhyAddr());
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), Ub<int>(0), {len(masks)} * 128);
}}""")
    out = np.zeros((len(masks), 2, 64), np.int32)
    ops.k[1](out)
    np.testing.assert_array_equal(out, [[np.where(on, 2, 0), np.where(on, 2, 7)] for on in masks.values()])


def test_half_rounds_after_every_operation(rt):
    ops = kernels("""
__global__ void k(half* x, half2* pair) {
    x[3] = x[0] + x[1] - x[2];
    pair[0] = -(pair[0] * pair[1] + pair[1] - pair[0]) / pair[1];
}""")
    x, pair = np.array([2048, 1, 2048, 9], np.float16), np.array([3, 5, 2, 4], np.float16)
    ops.k[1, 1](x, pair)
    assert (x[3], pair[:2].tolist()) == (0, [-2.5, -4.75])


@pytest.mark.parametrize("type_", ["half", "bfloat16_t"])
def test_narrowing_a_double_rounds_once(rt, type_):
    """Each value lies on, just below or just above the midpoint of two neighbours."""
    dtype = TYPES[type_]
    bits = np.arange(np.array(np.inf, dtype).view(np.uint16), dtype=np.uint16)
    low = bits.view(dtype).astype(np.float64)
    middle = low + np.diff(low, append=2 * low[-1] - low[-2]) / 2
    values = np.concatenate(
        [np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf), -low, [np.inf, 1e300, 1e-300]]
    )
    expected = np.concatenate([bits, bits + (bits & 1), bits + 1, bits | 0x8000, [bits[-1] + 1] * 2, [0]])
    out = np.zeros(len(values), dtype)
    ops = kernels(f"__global__ void k(double* x, {type_}* y, int n) {{ for (int i = 0; i < n; ++i) y[i] = x[i]; }}")
    ops.k[1, 1](values, out, len(values))
    np.testing.assert_array_equal(out.view(np.uint16), expected)
