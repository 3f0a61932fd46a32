"""Atomics of SIMT threads and of scalar units, against NumPy."""

import operator

import ml_dtypes
import numpy as np
import pytest
from programs import Batch, kernels

INTEGERS = {"int32_t": np.int32, "uint32_t": np.uint32, "int64_t": np.int64, "uint64_t": np.uint64}
PAIRS = {"half2": np.float16, "bfloat16x2_t": ml_dtypes.bfloat16}
TYPES = INTEGERS | {"float": np.float32, "half": np.float16, "bfloat16_t": ml_dtypes.bfloat16} | PAIRS
WORDS = [name for name in TYPES if name not in ("half", "bfloat16_t")]

# Each atomic's rule, and its types.
ATOMICS = {
    "add": (operator.add, TYPES),
    "max": (np.maximum, TYPES),
    "min": (np.minimum, TYPES),
    "sub": (operator.sub, WORDS),
    "exch": (lambda old, value: value, WORDS),
    "cas": (lambda old, value: np.where((old == 3).all(axis=1, keepdims=True), value, old), WORDS),
    "and": (operator.and_, INTEGERS),
    "or": (operator.or_, INTEGERS),
    "xor": (operator.xor, INTEGERS),
    "inc": (lambda old, value: np.where(old >= value, 0, old + 1), ["uint32_t", "uint64_t"]),
    "dec": (lambda old, value: np.where((old == 0) | (old > value), value, old - 1), ["uint32_t", "uint64_t"]),
}


def atomics_of(type_):
    return [name for name, (_, types) in ATOMICS.items() if type_ in types]


def kernel_for(name, type_):
    three = "T{3, 3}" if type_ in PAIRS else "T(3)"
    operands = "THREE, values[i]" if name == "cas" else "values[i]"
    return f"""
using T = {type_};
constexpr T THREE = {three};
__global__ void k(T* cells, T* values, T* found, bool in_ub) {{
    __ubuf__ T staged[256];
    const int i = threadIdx.x;
    staged[i] = cells[i];
    found[i] = asc_atomic_{name}(in_ub ? &staged[i] : &cells[i], {operands});
    if (in_ub) cells[i] = staged[i];
}}"""


@pytest.fixture(scope="module")
def batch():
    return Batch({(name, type_): kernel_for(name, type_) for type_ in TYPES for name in atomics_of(type_)})


@pytest.mark.parametrize("type_", TYPES)
def test_each_rule_in_gm_and_ub(rt, batch, type_):
    width = 2 if type_ in PAIRS else 1
    places = [False] if "64" in type_ else [False, True]  # 64-bit atomics work only in GM
    old, values = np.random.default_rng(0).integers(-2, 5, (2, 256, width)).astype(TYPES[type_])
    for name in atomics_of(type_):
        for in_ub in places:
            cells, found = old.copy(), np.zeros_like(old)
            batch[name, type_][1, 256](cells, values, found, in_ub)
            assert (found == old).all() and (cells == ATOMICS[name][0](old, values)).all(), (name, in_ub)


def test_gm_atomics_are_exact_across_workers(any_workers):
    ops = kernels("""
__global__ void k(uint32_t* next, uint32_t* tickets, float* total, uint64_t* wide) {
    tickets[blockIdx.x * blockDim.x + threadIdx.x] = asc_atomic_add(next, 1);
    asc_atomic_add(total, 1);
    asc_atomic_sub(wide, 1);
}""")
    count = 2000 * 500
    tickets, total, wide = np.zeros(count, np.uint32), np.zeros(1, np.float32), np.array([count], np.uint64)
    ops.k[2000, 500](np.zeros(1, np.uint32), tickets, total, wide)
    np.testing.assert_array_equal(np.sort(tickets), np.arange(count))
    assert (total[0], wide[0]) == (count, 0)


def test_scalar_atomics(rt):
    ops = kernels("""
__global__ __vector__ void k(__gm__ uint32_t* cells) {
    const uint32_t block = GetBlockIdx();
    AtomicAdd(cells, 1), AtomicMax(cells + 1, block), AtomicMin(cells + 2, block + 3);
    if (AtomicCas(cells + 3, 9, 0) == 9) AtomicAdd(cells + 4, 1);
    if (AtomicExch(cells + 5, 0) == 9) AtomicAdd(cells + 4, 1);
}""")
    cells = np.full(6, 9, np.uint32)
    ops.k[500](cells)
    assert cells.tolist() == [509, 499, 3, 0, 11, 0]
