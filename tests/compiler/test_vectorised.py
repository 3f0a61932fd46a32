"""What makes plain runs quick gives the same bits as what it replaces, and faults still have their lines."""

import ctypes
import subprocess

import numpy as np
import pytest
from device import same
from programs import Batch, cited, kernels

import spmd_ascend

pytestmark = pytest.mark.full

STRIDES = """
    #define FIRST (blockIdx.x * count + t)
    #define STEP (gridDim.x * count)
    #define KERNEL(name, ...) \\
        __global__ void name(float* out, const float* in, unsigned n) { \\
            const unsigned t = threadIdx.x + blockDim.x * threadIdx.y, count = blockDim.x * blockDim.y; \\
            float* own = out + 4096 + FIRST; \\
            __VA_ARGS__ \\
        }
    __simt_callee__ float total(const float* row, int first, int n, int step) {
        float sum = 0;
        for (int i = first; i < n; i += step) sum += row[i];
        return sum;
    }
    KERNEL(maps, for (unsigned i = FIRST; i < n; i += STEP) out[i] = expf(in[i]) + threadIdx.x + 100 * threadIdx.y;)
    KERNEL(in_place, for (size_t i = FIRST; i < n; i += STEP) out[i] = out[i] / 3 + t;)
    KERNEL(goes_down, for (int i = n - count + t; i >= 0; i -= count) *own += in[i] * i;)
    KERNEL(wraps, for (unsigned i = t - 40; i + 40 < n; i += count) *own += in[i + 40];)
    KERNEL(is_spread, for (unsigned i = 2 * t + t / 40; i < n; i += 2 * count) *own += in[i];)
    KERNEL(has_two_counters, for (unsigned i = t, j = t + t / 64; i < n; i += count, j += 32) *own += in[i] * in[j];)
    KERNEL(has_a_row_for_each_warp, in += t / 32 * 7; *own = asc_reduce_add(total(in, t % 32, n / 2, 32));)
    KERNEL(has_a_quotient, const unsigned row = t / 64, part = t >> 3; *own = total(in + row, t, n / 2, count);
        for (unsigned i = t; i < n / 2; i += count) *own += in[i + part] * in[i + row];)
    KERNEL(has_a_bound_for_each_thread, for (unsigned i = t; i < n - unsigned(in[t] > 2) * 200; i += count) *own += 1;)
    KERNEL(has_two_conditions, for (unsigned i = t; i < n && i % 701 != 700; i += count) *own += in[i];)
    KERNEL(has_a_row_for_each_thread, in += t % 5; *own = total(in, t, n / 2, count);)
    KERNEL(leaves_early,
        unsigned i = t;
        for (; i < n; i += count) {
            if (in[i] > 2) break;
            if (in[i] < -2.5f) return;
            if (in[i] < 0) continue;
            *own += in[i];
        }
        *own += i + asc_ballot(i % 3) % 1024;)
    KERNEL(is_skipped_by_some, if (t / 16 != 3) *own = total(in, t, n, count); *own += asc_activemask() % 999;)
    KERNEL(is_repeated,
        for (unsigned round = 0; round < 2 + t / 64; ++round) {
            for (unsigned i = t; i < n / 2; i += count) *own += in[i + round * 9];
        })
    KERNEL(has_gaps_in_its_arrays,
        alignas(8) unsigned i = t, shift = t / 16;
        for (shift += n % 2; i < n / 2; i += count) *own += in[i + shift];)
    KERNEL(keeps_an_array,
        float bins[3] = {};
        for (unsigned i = t; i < n; i += count) bins[i % 3] += in[i];
        *own = bins[0] - bins[1] * bins[2];)
    KERNEL(stages_in_ub,
        __ubuf__ float staged[4096];
        for (unsigned i = t; i < n; i += count) staged[i] = in[i];
        asc_syncthreads();
        for (unsigned i = t; i < n; i += count) *own += staged[n - 1 - i] * i;)
"""
STRIDE_KERNELS = [line.split("(")[1].split(",")[0] for line in STRIDES.splitlines() if line.startswith("    KERNEL(")]


@pytest.fixture(scope="module")
def strides():
    return [kernels(STRIDES, defines=defines) for defines in ({}, {"SPMD_REFERENCE_ENGINE": 1})]


@pytest.mark.parametrize("name", STRIDE_KERNELS)
def test_grid_stride_loops_give_the_bits_of_the_reference_engine(rt, strides, name):
    data = np.random.default_rng(0).normal(size=4096).astype(np.float32)
    before = np.tile(data, 2)
    for threads in (256, 112, 20, (64, 3, 1), (48, 2, 1)):
        for count in (2048, 1001, 300):
            fast, reference = before.copy(), before.copy()
            for ops, out in zip(strides, (fast, reference), strict=True):
                ops[name][2, threads](out, data, count)
            same(fast, reference)
            assert (fast != before).any()


def test_atomics_after_a_grid_stride_loop_come_in_the_order_of_threads(rt):
    ops = kernels("""
        __global__ void k(float* total, const float* in, unsigned n) {
            float sum = 0;
            for (unsigned i = threadIdx.x; i < n; i += blockDim.x) sum += in[i];
            asc_atomic_add(total, sum);
        }""")
    rows = (10 ** np.random.default_rng(0).uniform(-3, 3, (2, 200))).astype(np.float32) * np.float32([[1], [-1]])
    total = np.zeros(1, np.float32)
    ops.k[1, 200](total, rows.ravel(), rows.size)
    same(total, np.cumsum(rows[0] + rows[1])[-1:])


STEPS = "for (unsigned i = threadIdx.x; i < 1 << 20; i += blockDim.x)"
FAULTS = {
    "a step runs past the end": f"{STEPS}\n gm[i] = expf(i); // HERE",
    "each step makes the same store": f"{STEPS}\n gm[1 << 28] = 1; // HERE",
    "each step makes the same load": f"{STEPS}\n own += gm[1 << 28]; // HERE",
    "each step makes the same division": f"{STEPS}\n own += 7 / zero; // HERE",
    "each thread makes the same division": "own += 7 / zero; // HERE",
    "threads that meet make the same load": "asc_syncthreads();\n own = gm[1 << 28]; // HERE\n asc_syncthreads();",
}


@pytest.fixture(scope="module")
def faults():
    head = "__global__ void k(int* gm, int zero) {\n int own = threadIdx.x;\n"
    return Batch({case: f"{head} {text}\n gm[threadIdx.x] = own;\n}}" for case, text in FAULTS.items()})


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_has_its_line(rt, faults, case):
    with pytest.raises(spmd_ascend.AclError) as caught:
        faults[case][1, 64](np.zeros(64, np.int32), 0)
    assert cited(caught.value.findings) == faults.marked[case]


def test_expf_of_many_threads_is_the_c_librarys(rt):
    ops = kernels("""
        __global__ void k(float* y, const float* x) {
            const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
            y[i] = expf(x[i]);
        }""")
    random = np.random.default_rng(0)
    edges = [0, -0.0, np.inf, -np.inf, np.nan, 1e-45, 87, -87, -104, -103.97, 88.72283, 88.72284, 3e38, -3e38, 1, -1]
    x = np.concatenate([edges, random.uniform(-110, 95, (1 << 16) - len(edges)), random.normal(size=1 << 16)])
    x, y = x.astype(np.float32), np.zeros(len(x), np.float32)
    ops.k[len(x) // 1024, 1024](y, x)

    expf = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(("expf", ctypes.CDLL("libm.so.6")))
    wanted = np.array([expf(value) for value in x.tolist()], np.float32)
    same(y, np.where(wanted < np.finfo(np.float32).tiny, 0, wanted))


def disassembly(ops):
    library = ops._program(ops._request.device).library
    return subprocess.run(["objdump", "-d", library], capture_output=True, text=True, check=True).stdout


def test_rows_with_loaded_bounds_are_prefetched_and_summed_in_order(rt):
    ops = kernels("""
        __global__ void k(float* sums, const int* starts, const float* values) {
            float sum = 0;
            for (int j = starts[threadIdx.x]; j < starts[threadIdx.x + 1]; ++j) sum += values[j];
            sums[threadIdx.x] = sum;
        }""")
    random = np.random.default_rng(0)
    starts, values = np.sort(random.integers(0, 500, 101, np.int32)), random.normal(size=500).astype(np.float32)
    sums = np.ones(100, np.float32)
    ops.k[1, 100](sums, starts, values)
    same(sums, [np.cumsum(np.append(np.float32(0), row))[-1] for row in np.split(values, starts)[1:-1]])
    assert "prefetch" in disassembly(ops)
