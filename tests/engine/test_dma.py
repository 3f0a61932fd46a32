"""Copies between GM and UB: their strides, their padding and their atomic mode."""

import ml_dtypes
import numpy as np
import pytest
from programs import Batch, kernels

UNTOUCHED = -1


def run_of(first, count):
    return list(range(first, first + count))


GAP = [UNTOUCHED] * 8
PATHS = ["ub_target, gm_source", "gm_target, ub_source", "ub_target, ub_source"]

# The call, and the first values of the target after it. The source holds 0, 1, 2...
CASES = {
    **{f"DataCopy({path}, 23)": run_of(0, 16) for path in PATHS},
    **{f"DataCopy({path}, DataCopyParams{{2, 1, 2, 1}})": run_of(0, 8) + GAP + run_of(24, 8) for path in PATHS},
    "DataCopy(ub_target, gm_source[3], 8)": run_of(3, 8),
    "DataCopy(ub_target, gm_source, 7)": [],
    "DataCopyPad(ub_target, gm_source[1], {1, 12, 0, 0, 0}, {false, 0, 0, 0})": [1, 2, 3, 1, 1, 1, 1, 1],
    "DataCopyPad(ub_target, gm_source, {2, 12, 4, 1, 0}, {true, 2, 1, 9})": (
        [9, 9, 0, 1, 2, 9, 9, 9, *GAP, 9, 9, 4, 5, 6, 9, 9, 9]
    ),
    "DataCopyPad(ub_target, gm_source[5], {2, 32, -32, 0, 0}, {})": run_of(5, 8) * 2,
    "DataCopyPad(ub_target, gm_source, DataCopyParams{1, 24, 0, 0}, DataCopyPadParams{true, 0, 2, 7})": (
        [0, 1, 2, 3, 4, 5, 7, 7]
    ),
    "DataCopyPad(gm_target[1], ub_source, {2, 12, 1, 4, 0})": [UNTOUCHED, 0, 1, 2, UNTOUCHED, 16, 17, 18],
    "DataCopyPad(gm_target, ub_source, {2, 4, 0, 0})": [0, 8],
}


def kernel_around(call):
    """Both GM and UB have the source and the target. A target in UB is copied out at the end."""
    copy_out = "DataCopy(gm_target, ub_target, 256);" if "ub_target" in call else ""
    return f"""
__global__ __vector__ void k(__gm__ int* source, __gm__ int* target) {{
    GlobalTensor<int> gm_source = Gm(source), gm_target = Gm(target);
    LocalTensor<int> ub_source = Ub<int>(0), ub_target = Ub<int>(4096);
    DataCopy(ub_source, gm_source, 256);
    DataCopy(ub_target, gm_target, 256);
    PipeBarrier<PIPE_ALL>();
    {call};
    PipeBarrier<PIPE_ALL>();
    {copy_out}
}}"""


@pytest.fixture(scope="module")
def copies():
    return Batch({call: kernel_around(call) for call in CASES})


@pytest.mark.parametrize("call", CASES)
def test_copies(rt, copies, call):
    target, count = np.full(256, UNTOUCHED, np.int32), len(CASES[call])
    copies[call][1](np.arange(256, dtype=np.int32), target)
    assert target[:count].tolist() == CASES[call]
    assert (target[count:] == UNTOUCHED).all()


@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize("count", [1023, 1024, 1025, 1087, 5001])
def test_long_rows_of_any_length_and_alignment(shared_runtime, count, offset):
    ops = kernels("""
__global__ __vector__ void through(__gm__ int* in, __gm__ int* out, uint32_t count, int offset) {
    DataCopyPad(Ub<int>(0), Gm(in + offset), {1, 4 * count, 0, 0, 0}, {false, 0, 0, 0});
    Order<HardEvent::MTE2_MTE3>();
    DataCopyPad(Gm(out + offset), Ub<int>(0), {1, 4 * count, 0, 0, 0});
}""")
    source, target = np.arange(6000, dtype=np.int32) + count, np.full(6000, UNTOUCHED, np.int32)
    wanted = target.copy()
    wanted[offset : offset + count] = source[offset : offset + count]
    ops.through[1](source, target, count, offset)
    assert np.array_equal(target, wanted)


TYPES = {
    "int8_t": np.int8,
    "int16_t": np.int16,
    "int32_t": np.int32,
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "float": np.float32,
}


def test_atomic_mode_stays_on_a_core_until_it_is_reset(rt):
    ops = kernels("""
__global__ __vector__ void store(__gm__ int* out, bool reset, bool leave_on) {
    if (reset) InitSocState();
    Duplicate(Ub<int>(0), 1, 8);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), Ub<int>(0), 8);
    if (leave_on) SetAtomicAdd<int>();
}""")
    out, seen = np.zeros(8, np.int32), []
    for reset, leave_on in ((True, True), (False, False), (True, False)):
        ops.store[1](out, reset, leave_on)
        seen.append(out[0])
    assert seen == [1, 2, 1]


def atomic_stores_of(type_):
    return f"""
using T = {type_};
__global__ __vector__ void k(__gm__ T* in, __gm__ T* out) {{
    DataCopy(Ub<T>(0), Gm(in + GetBlockIdx() * 32), 32);
    Order<HardEvent::MTE2_MTE3>();
    SetAtomicAdd<T>();
    DataCopy(Gm(out), Ub<T>(0), 32);
    SetAtomicMax<T>();
    DataCopy(Gm(out + 32), Ub<T>(0), 32);
    SetAtomicMin<T>();
    DataCopyPad(Gm(out + 64), Ub<T>(0), DataCopyExtParams{{1, 32 * sizeof(T), 0, 0, 0}});
    DisableDmaAtomic();
    if (GetBlockIdx() == 5) DataCopy(Gm(out + 96), Ub<T>(0), 32);
}}"""


@pytest.fixture(scope="module")
def atomic_stores():
    return Batch({type_: atomic_stores_of(type_) for type_ in TYPES})


@pytest.mark.parametrize("type_", TYPES)
def test_atomic_stores_from_many_blocks(rt, atomic_stores, type_):
    values = np.random.default_rng(0).integers(-3, 4, (40, 32))
    out = np.ones((4, 32), TYPES[type_])
    atomic_stores[type_][40](values.astype(TYPES[type_]), out)
    expected = [values.sum(0) + 1, np.maximum(values.max(0), 1), np.minimum(values.min(0), 1), values[5]]
    np.testing.assert_array_equal(out.astype(np.int64), expected)
