"""Groups, warps, atomics, hints and address spaces. Their hard cases are in tests/engine."""

import numpy as np
import pytest
from claims import on_device
from device import BF16, C_TYPES, same
from programs import cited, kernels, marked

import spmd_ascend

pytestmark = pytest.mark.full

GROUPS = '#include "simt_api/cooperative_groups.h"\nusing namespace cooperative_groups;\n'
T = np.arange(256)
LANE, VALUE = T % 32, T * 7 + 1


def rows(table):
    return "".join(f"out[{row} * 256 + t] = {call};\n" for row, call in enumerate(table))


def compare(kernel, table, *config, where=T >= 0):
    out = np.full((len(table), 256), -1, np.int64)
    kernel[config](out)
    for found, (call, wanted) in zip(out, table.items(), strict=True):
        same(found, np.where(where, wanted, -1), call)


def in_groups(keys):
    """For each thread its rank, its group's size, and the value at a rank of that group, or its own."""
    members = [np.flatnonzero(keys == key) for key in keys]
    rank, size = np.array([(list(group).index(t), len(group)) for t, group in enumerate(members)]).T

    def at(ranks):
        return [
            VALUE[group[r] if 0 <= r < len(group) else t]
            for t, (group, r) in enumerate(zip(members, ranks, strict=True))
        ]

    def votes(predicate):
        return np.array([sum(int(predicate[t]) << i for i, t in enumerate(group[:62])) for group in members])

    return rank, size, at, votes


def collectives(group, keys, is_wide=False):
    rank, size, at, votes = in_groups(keys)
    table = {
        f"{group}.thread_rank()": rank,
        f"{group}.size() + 1000 * {group}.num_threads()": 1001 * size,
        f"{group}.shfl(v, 70)": at(70 % size),
        f"{group}.any(t % 90 == 3)": [(T[keys == key] % 90 == 3).any() for key in keys],
        f"{group}.all(t % 90 != 3)": [(T[keys == key] % 90 != 3).all() for key in keys],
    }
    narrow = {
        f"{group}.shfl_up(v, 2)": at(rank - 2),
        f"{group}.shfl_down(float(v), 3)": at(rank + 3),
        f"{group}.ballot(t % 5 < 2)": votes(T % 5 < 2),
    }
    return table if is_wide else table | narrow


TILES = {
    "block.thread_rank() + 1000 * block.size() + block.num_threads()": T + 256256,
    "block.thread_index().y + 100 * block.group_dim().x + 10000 * block.dim_threads().y": T // 64 + 46400,
    "block.group_index().x": 0,
    **collectives("eight", T // 8),
    **collectives("wide", T // 64, is_wide=True),
    **collectives("odd", T // 8 * 2 + (T % 3 == 0)),
    "eight.shfl_xor(v, 5)": VALUE[T ^ 5],
    "eight.meta_group_rank() + 100 * eight.meta_group_size()": T % 64 // 8 + 800,
    "wide.meta_group_rank() + 100 * wide.meta_group_size()": T // 64 + 400,
    "tiled_partition(block, 4).thread_rank() + 10 * tiled_partition(block, 4).size()": T % 4 + 40,
    "thread_group(block).size()": 256,
}
_ACTIVE = T % 3 != 1
_RANK = in_groups(T // 32 * 2 + _ACTIVE)[0]
COALESCED = {
    **collectives("active", T // 32 * 2 + _ACTIVE),
    **collectives("part", (T // 32 * 2 + _ACTIVE) * 8 + _RANK // 4),
    "part.meta_group_rank() + 100 * active.meta_group_size()": _RANK // 4 + 100,
}


@on_device(
    "simt_coop_groups",
    GROUPS
    + f"""
    __global__ void tiles(long* out) {{
        __ubuf__ block_tile_memory<256> memory;
        thread_block block = this_thread_block(memory);
        const int t = block.thread_rank(), v = t * 7 + 1;
        thread_block_tile<64> wide = tiled_partition<64>(block);
        auto eight = tiled_partition<8>(wide);
        coalesced_group odd = binary_partition(eight, t % 3 == 0);
        block.sync();
        {rows(TILES)}
    }}
    __global__ void coalesced(long* out) {{
        const int t = threadIdx.x, v = t * 7 + 1;
        if (t % 3 == 1) return;
        auto active = coalesced_threads();
        auto part = tiled_partition(active, 4);
        {rows(COALESCED)}
    }}""",
)
def test_groups(each_rt, ops):
    compare(ops.tiles, TILES, 1, (64, 4, 1))
    compare(ops.coalesced, COALESCED, 1, 256, where=_ACTIVE)


SYNCS = (
    GROUPS
    + """
    template <unsigned N> __simt_callee__ void rotate(int* x, int reach) {
        __ubuf__ block_tile_memory<256> memory;
        __ubuf__ int staged[256];
        auto tile = tiled_partition<N>(this_thread_block(memory));
        const int t = threadIdx.x;
        for (int turn = 0; turn <= t / int(N) % 3; ++turn) {
            staged[t] = x[t];  // HERE
            tile.sync();
            x[t] = staged[t / reach * reach + (t + 1) % reach];  // HERE
            tile.sync();
        }
    }
    __global__ void narrow(int* x, int reach) { rotate<8>(x, reach); }
    __global__ void wide(int* x, int reach) { rotate<64>(x, reach); }
    __global__ void publish(int* x, int* flag) {
        auto tile = tiled_partition<32>(this_thread_block());
        if (blockIdx.x == 0) {
            x[threadIdx.x] = 5;
            asc_threadfence();
            tile.sync();
            if (tile.thread_rank() == 0) asc_atomic_add(flag, 1);
        } else {
            while (asc_ldcg(flag) == 0) asc_nop();
            x[32 + threadIdx.x] = asc_ldcg(x + 31 - threadIdx.x);
        }
    }
    __global__ void refresh(int* x, int* flag, bool by_builtin) {
        if (blockIdx.x == 1) {
            x[0] = 6;
            asc_threadfence();
            asc_stcg(flag, 1);
        } else {
            while (!by_builtin && flag[0] == 0) asc_dcci_single(flag);
            while (by_builtin && flag[0] == 0) __builtin_cce_dcci(nullptr, 1, 0);
            x[1] = x[0];
        }
    }
    __global__ void hinted(float4* x, int to) { asc_stwt(x + to * threadIdx.x, make_float4(1, 2, 3, 4)); }
    __global__ void skewed(float* x) { x[threadIdx.x] = float2(*(float2*)(x + 3)).y; }
    __global__ void results(float* x) { remquof(5, threadIdx.x + 1, (int*)x); }
    __global__ void pairs(half2* x) { x[0] += make_half2(threadIdx.x, 1); }"""
)


@pytest.mark.parametrize("seed", [None, 1])
def test_what_check_sees_of_groups_and_hints(seed):
    ops = kernels(SYNCS)

    def kinds(kernel, config, *arguments):
        with pytest.raises(spmd_ascend.AclError) as caught:
            kernel[config](*arguments)
        return {finding.kind for finding in caught.value.findings}, cited(caught.value.findings)

    with spmd_ascend.Runtime(backend="local", workers=1, check=True, seed=seed, timeout=60):
        for kernel, size in ((ops.narrow, 8), (ops.wide, 64)):
            x = T.astype(np.int32)
            kernel[1, 256](x, size)
            same(x, T // size * size + (T + T // size % 3 + 1) % size)
        x = np.zeros(64, np.int32)
        ops.publish[2, 32](x, np.zeros(1, np.int32))
        same(x, 5)
        for by_builtin in (False, True):
            x = np.zeros(2, np.int32)
            ops.refresh[2, 1](x, np.zeros(1, np.int32), by_builtin)
            same(x, 6)
        floats = np.zeros(8, np.float32)
        assert kinds(ops.hinted, (1, 2), floats, 0)[0] == kinds(ops.results, (1, 2), floats)[0] == {"gm-race"}
        assert kinds(ops.pairs, (1, 2), np.zeros(2, np.float16))[0] == {"gm-race"}
        assert kinds(ops.hinted, (1, 3), floats, 1)[0] == {"out-of-bounds"}
        assert kinds(ops.skewed, (1, 1), floats)[0] == {"misaligned"}
    for kernel, size in ((ops.narrow, 16), (ops.wide, 128)):
        with spmd_ascend.Runtime(backend="local", workers=1, check=True, seed=seed):
            found, lines = kinds(kernel, (1, 256), T.astype(np.int32), size)
            assert "ub-race" in found and marked(SYNCS) <= lines


MISUSES = {
    "tiled_partition<64>(this_thread_block());": "need a block from this_thread_block(block_tile_memory&)",
    "block_tile_memory<128> own; this_thread_block(own);": "must be in UB or GM",
    "if (threadIdx.x < 96) tiled_partition<64>(this_thread_block(memory)).sync();": "needs all its 64 threads",
    "tiled_partition<256>(this_thread_block(memory));": "tiles of 256 threads do not divide the block's 128",
}
MISUSED = GROUPS + "".join(
    f"__global__ void k{index}(int*) {{ __ubuf__ block_tile_memory<128> memory;\n{code}  // HERE\n}}\n"
    for index, code in enumerate(MISUSES)
)


def test_a_group_that_is_misused(rt):
    ops, lines = kernels(MISUSED), sorted(marked(MISUSED))
    for index, message in enumerate(MISUSES.values()):
        with pytest.raises(spmd_ascend.AclError) as caught:
            ops[f"k{index}"][1, 128](np.zeros(1, np.int32))
        (finding,) = caught.value.findings
        assert message in str(finding) and lines[index] in cited([finding]), str(finding)


_WARP = VALUE.reshape(8, 32)
WARPS = {
    ("asc_activemask()", "WarpActiveMask()"): 2**32 - 1,
    ("asc_ballot(t % 2)", "WarpBallotSync(t % 2)"): 0xAAAAAAAA,
    ("asc_all(t != 40)", "WarpAllSync(t != 40)"): T // 32 != 1,
    ("asc_any(t == 40)", "WarpAnySync(t == 40)"): T // 32 == 1,
    ("asc_shfl(v, 3, 8)", "WarpShflSync(v, 3, 8)"): VALUE[T // 8 * 8 + 3],
    ("asc_shfl_up(v, 2)", "WarpShflUpSync(v, 2)"): VALUE[T - 2 * (LANE >= 2)],
    ("asc_shfl_down(v, 2)", "WarpShflDownSync<int>(v, 2)"): VALUE[T + 2 * (LANE < 30)],
    ("asc_shfl_xor(v, 9)", "WarpShflXorSync(v, 9)"): VALUE[T ^ 9],
    ("asc_reduce_add(v)", "WarpReduceAddSync(v)"): _WARP.sum(1).repeat(32),
    ("asc_reduce_max(v)", "WarpReduceMaxSync(v)"): _WARP.max(1).repeat(32),
    ("asc_reduce_min(v)", "WarpReduceMinSync(v)"): _WARP.min(1).repeat(32),
    ("laneid()", "GetThreadIdx() % Simt::GetWarpSize()"): LANE,
}
NEWER = {newer: wanted for (newer, _), wanted in WARPS.items()} | {
    "unsigned(lanemask_eq()) + 2l * unsigned(lanemask_lt())": 3 * 2**LANE - 2,
    "lanemask_ge() ^ lanemask_gt() ^ lanemask_le()": 2**LANE - 1,
    "(staged[t] = v, asc_threadfence_block(), asc_threadfence(), asc_syncthreads(), staged[255 - t])": VALUE[::-1],
}
OLDER = {f"Simt::{older}": wanted for (_, older), wanted in WARPS.items()}
OLDER |= {
    "Simt::Popc(uint32_t(v))": np.array([value.bit_count() for value in VALUE.tolist()]),
    "Simt::GetThreadNum() + 1000 * Simt::GetThreadNum<1>() + Simt::GetBlockIdx() + 10000 * Simt::GetBlockNum()": 11256,
    "(staged[t] = v, Simt::ThreadFence(), Simt::ThreadBarrier(), staged[255 - t])": VALUE[::-1],
    "Simt::Ffs(v) + 100 * Simt::Clz(v)": np.array(
        [(value & -value).bit_length() + 100 * (32 - value.bit_length()) for value in VALUE.tolist()]
    ),
    "Simt::Brev(1u << t % 32) + Simt::BytePerm(0x0700u, 0u, 0x7771u)": 2 ** (31 - LANE) + 7,
}
OLDER |= {newer.replace("asc_", "__"): wanted for newer, wanted in NEWER.items() if "asc_" in newer}
OLDER["(__sync_workitems(), staged[t] = t, __sync_workitems(), staged[255 - t])"] = T[::-1]


@on_device(
    "simt_warp simt_sync simt_older simt_older_builtins",
    f"""
    #include "simt_api/cpp/kernel_simt_math_intf.h"
    #include "simt_api/cpp/kernel_simt_warp_level_intf.h"
    __global__ void newer(long* out) {{
        __ubuf__ int staged[256];
        const int t = threadIdx.x, v = t * 7 + 1;
        {rows(NEWER)}
    }}
    __simt_vf__ LAUNCH_BOUND(256) inline void threads(long* out) {{  // used through threads
        __ubuf__ int staged[256];
        const int t = Simt::GetThreadIdx<0>(), v = t * 7 + 1;
        {rows(OLDER)}
    }}
    __global__ __aicore__ void older(long* out) {{ Simt::VF_CALL<threads>(Simt::Dim3{{cce::dim3{{256}}}}, out); }}""",
)
def test_warps(rt, ops):
    compare(ops.newer, NEWER, 1, 256)
    compare(ops.older, OLDER, 1)


ATOMICS = {
    "add": (1000, "v", 1000 + VALUE.sum()),
    "sub": (10**6, "v", 10**6 - VALUE.sum()),
    "max": (0, "v", VALUE.max()),
    "min": (9999, "v", 1),
    "and": (0xFFF, "v | 0x55", 0x55),
    "or": (0x1000, "v", 0x17FF),
    "xor": (0, "v", np.bitwise_xor.reduce(VALUE)),
    "inc": (0, "9", 256 % 10),
    "dec": (0, "9", -256 % 10),
    "exch": (0, "8", 8),
    "cas": (15, "v, 2", 2),
}
UPDATES = "".join(
    f"asc_atomic_{name}(x++, {operands});\nSimt::Atomic{name.title()}(x++, {operands});\n"
    f"atomic{name.title().replace('Cas', 'CAS')}(x++, {operands});\n"
    for name, (_, operands, _) in ATOMICS.items()
)


@on_device(
    "simt_atomic simt_older simt_older_builtins",
    f"""
    __global__ void k(unsigned* x) {{
        const unsigned v = threadIdx.x * 7 + 1;
        {UPDATES}
    }}""",
)
def test_atomics(rt, ops):
    x = np.uint32([start for start, _, _ in ATOMICS.values()]).repeat(3)
    ops.k[1, 256](x)
    same(x, np.repeat([end for _, _, end in ATOMICS.values()], 3))


@on_device(
    "simt_older_builtins basic.scalar",
    """
    template <typename T>
    __simt_vf__ inline void divide(__gm__ T* x, T magic, T shift) {
        const T value = __ldg<LD_L2CacheType::L2_CACHE_HINT_NORMAL_FV, L1CacheType::CACHEABLE>(x + threadIdx.x);
        __stg(x + threadIdx.x, Simt::UintDiv(value, magic, shift));
    }
    template <typename T>
    __aicore__ inline void by(__gm__ T* x, uint64_t divisor) {
        T magic, shift;
        GetUintDivMagicAndShift(magic, shift, divisor);
        asc_vf_call<divide<T>>(dim3(256), x, magic, shift);
    }
    __global__ __vector__ void k(__gm__ uint32_t* x, __gm__ uint64_t* y, uint64_t divisor) {
        by(x, divisor);
        by(y, divisor);
    }""",
)
def test_division_by_constants(rt, ops):
    random = np.random.default_rng(0)
    for divisor in (1, 2, 3, 7, 64, 1000, 65537, 2**31 - 1):
        x, y = random.integers(0, 2**31, 256, np.uint32), random.integers(0, 2**63, 256, np.uint64)
        wanted = x // divisor, y // divisor
        ops.k[1](x, y, divisor)
        same(x, wanted[0], divisor)
        same(y, wanted[1], divisor)


VECTORS = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
VECTORS |= {"long": "i8", "ulong": "u8", "longlong": "i8", "ulonglong": "u8"}
SHAPES = [(f"{name}{n}", f"make_{name}{n}", np.dtype(dtype), n) for name, dtype in VECTORS.items() for n in (2, 3, 4)]
SHAPES += [("half2", "make_half2", np.dtype("f2"), 2), ("bfloat16x2_t", "make_bfloat162", BF16, 2)]


def through_each_hint(index, name, make, dtype, count):
    """A block that makes a vector, and copies it twice."""
    parts = ", ".join(f"{C_TYPES[dtype]}(t + {part + 1})" for part in range(count))
    return f"""{{
        auto* at = ({name}*)(x + 128 * {index});
        asc_stcg(at + 1, {make}({parts}));
        asc_dcci_single(at + 1);
        asc_stwt(at + 2, asc_ldcg(at + 1));
        asc_dcci_entire(at);
        asc_nop();
        at[3] = asc_ldca(at + 2);
        *sizes++ = sizeof({name}) * 100 + alignof({name});
    }}"""


@on_device(
    "simt_vectors simt_ldst",
    f"""
    __global__ void k(uint8_t* x, int* sizes) {{
        const int t = threadIdx.x;
        {"".join(through_each_hint(index, *shape) for index, shape in enumerate(SHAPES))}
    }}""",
)
def test_short_vectors_through_each_hint(rt, ops):
    x, sizes = np.zeros((len(SHAPES), 128), np.uint8), np.zeros(len(SHAPES), np.int32)
    ops.k[1, 1](x, sizes)
    for found, size, (name, _, dtype, n) in zip(x, sizes, SHAPES, strict=True):
        padded = n + n % 2
        same(size, 101 * padded * dtype.itemsize, name)
        same(found.view(dtype)[: 4 * padded].reshape(4, -1)[:, :n], [[0] * n] + [range(1, n + 1)] * 3, name)


@on_device(
    "simt_addrspace",
    """
    __global__ void k(int* x) {
        __ubuf__ int shared[8];
        int own[2] = {0, 7};
        shared[2] = 8;
        const void* pointers[] = {x, shared, own, nullptr};
        int* out = x;
        for (const void* at : pointers) *out++ = 100 * __isGlobal(at) + 10 * __isUbuf(at) + __isLocal(at);
        x[4] = *(int*)__cvta_global_to_generic(__cvta_generic_to_global(x) + 4);
        x[5] = *(int*)__cvta_ubuf_to_generic(unsigned(__cvta_generic_to_ubuf(shared)) + 8);
        x[6] = *(int*)__cvta_local_to_generic(unsigned(__cvta_generic_to_local(own)) + 4);
        x[7] = __cvta_generic_to_ubuf(shared + 3);
    }""",
)
def test_address_spaces(each_rt, ops):
    x = np.zeros(8, np.int32)
    ops.k[1, 1](x)
    same(x, [100, 10, 1, 0, 10, 8, 7, 12])


CONSTANTS = {
    "SQRT_HALF_HI_F + double(ASCRT_SQRT_HALF_LO_F) - 0.7071067811865475244": 0,
    "3PIO4_F": np.float32(0.75 * np.pi),
    "LNPI_F": np.float32(np.log(np.pi)),
    "MIN_DENORM_BF16": 2.0**-133,
    "MAX_NORMAL_FP16": 65504,
    "TWO_TO_M126_F": 2.0**-126,
}


def test_constants(rt):
    x = np.zeros(len(CONSTANTS))
    kernels("__global__ void k(double* x) {" + "".join(f"*x++ = ASCRT_{name};" for name in CONSTANTS) + "}").k[1, 1](x)
    assert abs(x[0]) < 1e-14
    same(x[1:], list(CONSTANTS.values())[1:])
