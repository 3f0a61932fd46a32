"""What the lanes of a warp do together: votes, shuffles, reductions, and joining again after a branch."""

import numpy as np
import pytest
from programs import Batch, kernels

LANE = np.arange(32)
UNDEFINED = 0x7FFF7FFF


def mask_of(on):
    return int((1 << LANE[on]).sum())


def within(width, source):
    return LANE - LANE % width + source


EVERY_THIRD = LANE % 3 == 0
EXPRESSIONS = {
    "asc_activemask()": 0xFFFFFFFF,
    "asc_ballot(lane % 3 == 0)": mask_of(EVERY_THIRD),
    "lane % 3 ? 0 : asc_ballot(lane > 9)": np.where(EVERY_THIRD, mask_of(EVERY_THIRD & (LANE > 9)), 0),
    "asc_any(lane == 31) * 2 + asc_any(lane == 32)": 2,
    "lane < 8 ? asc_all(lane < 8) : asc_all(lane < 31)": LANE < 8,
    "asc_shfl(lane, 5)": 5,
    "asc_shfl(lane, 11, 8)": within(8, 3),
    "asc_shfl_up(lane, 3, 16)": np.where(LANE % 16 < 3, LANE, LANE - 3),
    "asc_shfl_down(lane, 3, 8)": np.where(LANE % 8 > 4, LANE, LANE + 3),
    "asc_shfl_down(lane, 40)": LANE,
    "asc_shfl_xor(lane, 5)": LANE ^ 5,
    "asc_shfl_xor(lane, 16, 16)": LANE % 16,
    "lane < 4 ? asc_shfl_down(lane, 2) : 0": [2, 3, UNDEFINED, UNDEFINED] + [0] * 28,
    "asc_shfl_xor(uint64_t(lane) << 40, 1) >> 40": LANE ^ 1,
    "float(asc_shfl_xor(half(lane), 2)) + asc_shfl(float(lane), 1)": (LANE ^ 2) + 1,
    "float(asc_shfl_xor(half2{half(0), half(lane)}, 2).y)": LANE ^ 2,
    "asc_reduce_add(lane)": 496,
    "lane % 3 ? 0 : asc_reduce_add(float(lane))": np.where(EVERY_THIRD, LANE[EVERY_THIRD].sum(), 0),
    "lane > 4 ? asc_reduce_min(lane) + asc_reduce_max(int(lane) - 40) + 9 : 0": np.where(LANE > 4, 5, 0),
    # In order, each 1 would be lost against 2048. In a tree only the first is.
    "float(asc_reduce_add(half(lane == 0 ? 2048 : lane < 4)))": 2050,
    "laneid()": LANE,
    "lanemask_eq()": 1 << LANE,
    "lanemask_lt()": (1 << LANE) - 1,
    "lanemask_le()": (2 << LANE) - 1,
    "lanemask_gt()": 2**32 - (2 << LANE),
    "lanemask_ge()": 2**32 - (1 << LANE),
}


@pytest.fixture(scope="module")
def results(shared_runtime):
    lines = "".join(f"out[{index} * 64 + thread] = {value};\n" for index, value in enumerate(EXPRESSIONS))
    ops = kernels(f"""
__global__ void k(uint32_t* out) {{
    const uint32_t thread = threadIdx.x + 4 * threadIdx.y + 16 * threadIdx.z, lane = thread % warpSize;
    {lines}
}}""")
    out = np.zeros((len(EXPRESSIONS), 2, 32), np.uint32)
    ops.k[1, (4, 4, 4)](out)
    return dict(zip(EXPRESSIONS, out, strict=True))


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_warp_operations(results, expression):
    np.testing.assert_array_equal(results[expression], np.broadcast_to(EXPRESSIONS[expression], (2, 32)))


def test_lanes_join_again_after_recursion_gotos_and_indirect_calls(rt):
    ops = kernels("""
__aicore__ uint32_t deepest(int depth) { return depth == 0 ? asc_activemask() : deepest(depth - 1); }
__aicore__ uint32_t here() { return asc_activemask(); }
struct Scope { uint32_t* out; __aicore__ ~Scope() { *out = asc_activemask(); } };
__global__ void k(uint32_t* out, int zero) {
    const int lane = threadIdx.x;
    out += lane * 5;
    out[0] = deepest(lane % 2);
    int turns = 0;
again:
    out[1] = asc_activemask();
    if (++turns <= lane % 2) goto again;
    uint32_t (*call)() = zero ? nullptr : here;
    out[2] = lane < 2 ? call() : call();
    {
        Scope scope{out + 3};
        if (lane == 1) out[4] = 0;
    }
    out[4] = asc_activemask();
}""")
    out = np.zeros((4, 5), np.uint32)
    ops.k[1, 4](out, 0)
    assert out.T.tolist() == [[5, 10, 5, 10], [15, 10, 15, 10], [3, 3, 12, 12], [15] * 4, [15] * 4]


def test_volatile_accesses_of_a_warp_keep_in_step(rt):
    ops = kernels("""
__global__ void k(int* out) {
    __ubuf__ volatile int sums[64];
    sums[threadIdx.x] = threadIdx.x, sums[threadIdx.x + 32] = 0;
    for (int reach = 16; reach > 0; reach /= 2) sums[threadIdx.x] = sums[threadIdx.x] + sums[threadIdx.x + reach];
    out[threadIdx.x] = sums[threadIdx.x];
}""")
    out = np.zeros(32, np.int32)
    ops.k[1, 32](out)
    np.testing.assert_array_equal(out, np.cumsum(LANE[::-1])[::-1])


WAITING_TOGETHER = {
    "one lane polls for its warp": "if (lane == 5) while (turn != warp) {}",
    "in a callee": "wait_for(lane == 5, &turn, warp);",
    "in an else": "if (lane != 5) {} else do {} while (turn != warp);",
    "before a continue": "{ int i = 0; while (i++ < 1) { if (lane != 5) continue; while (turn != warp) {} } }",
    "all lanes poll": "while (turn != warp) {}",
}


def turn_taking_kernel(wait):
    """Warps take turns backwards, with plain accesses and no barrier."""
    return f"""
__aicore__ void wait_for(bool me, int* turn, int warp) {{ if (!me) return; while (*turn != warp) {{}} }}
__global__ void k(int* seen) {{
    __ubuf__ int turn;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    turn = 3;
    asc_syncthreads();
    {wait}
    seen[threadIdx.x] = turn;
    asc_threadfence_block();
    if (lane == 0) turn = warp - 1;
}}"""


@pytest.fixture(scope="module")
def turn_taking_kernels():
    return Batch({way: turn_taking_kernel(wait) for way, wait in WAITING_TOGETHER.items()})


@pytest.mark.parametrize("way", WAITING_TOGETHER)
def test_no_lane_runs_ahead_of_one_that_waits(rt, turn_taking_kernels, way):
    seen = np.zeros(128, np.int32)
    turn_taking_kernels[way][1, 128](seen)
    np.testing.assert_array_equal(seen, np.arange(128) // 32)


@pytest.mark.parametrize("threads", [1, 33, 2048])
def test_barriers_with_private_arrays(rt, threads):
    ops = kernels("""
__global__ __launch_bounds__(2048) void k(int* data, int stop) {
    __ubuf__ int cells[2048];
    int own[100];
    int* mine = data + blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < 100; ++i) own[i] = *mine + i;
    for (int round = 0; round < 3; ++round) {
        if (threadIdx.x % 2) { if (stop) return; }
        cells[threadIdx.x] = own[(round + stop) % 100];
        asc_syncthreads();
        own[(round + 1 + stop) % 100] = cells[(threadIdx.x + 1) % blockDim.x];
        asc_syncthreads();
    }
    *mine = own[3];
}""")
    data = np.arange(70 * threads, dtype=np.int32).reshape(70, threads)
    expected = np.roll(data, -3, axis=1)
    ops.k[70, threads](data, 0)
    np.testing.assert_array_equal(data, expected)
