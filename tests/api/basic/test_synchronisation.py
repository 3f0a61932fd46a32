"""Each kernel passes values along an order that one call makes, so the checker is quiet only if that call works."""

import numpy as np
import pytest
from claims import on_device
from device import BF16, C_TYPES, same
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

SYNC = """
constexpr SyncAllConfig STORES_THEN_LOADS{PIPE_MTE3, PIPE_MTE2};  // used through STORES_THEN_LOADS
__global__ __vector__ void pipes(__gm__ int* x, __gm__ int* y) {
    WaitPreTaskEnd();
    const LocalTensor<int> ub = Ub<int>(0);
    DataCopy(ub, Gm(x), 8);
    SetFlag<HardEvent::MTE2_V>(EVENT_ID1);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID1);
    Adds(ub, ub, 1, 8);
    TQueSync<PIPE_V, PIPE_MTE3> sync;
    sync.SetFlag(2);
    sync.WaitFlag(2);
    DataCopy(Gm(y), ub, 8);
    set_flag(PIPE_MTE3, PIPE_V, EVENT_ID0);
    wait_flag(PIPE_MTE3, PIPE_V, EVENT_ID0);
    const MutexID id = AllocMutexID();
    Mutex::Lock<PIPE_V>(id);
    Adds(ub, ub, 1, 8);
    Mutex::Unlock<PIPE_V>(id);
    Mutex::Lock<PIPE_MTE3>(id);
    DataCopy(Gm(y + 8), ub, 8);
    Mutex::Unlock<PIPE_MTE3>(id);
    ReleaseMutexID(id);
    PipeBarrier<PIPE_MTE3>();
    DataCopy(Gm(y + 8), ub, 8);
    pipe_barrier(PIPE_ALL);
    Adds(ub, ub, 1 + AllocMutexID(), 8);
    PipeBarrier<PIPE_ALL>();
    Barrier();
    DataCopy(Gm(y + 16), ub, 8);
    SetNextTaskStart();
}
// In each round a block takes its neighbour's value of the round before.
__global__ __mix__(0, 1) void ring(__gm__ int* rounds, __gm__ int* workspace) {
    const int64_t own = GetBlockIdx(), count = GetBlockNum(), next = (own + 1) % count;
    const LocalTensor<int> ub = Ub<int>(0), spare = Ub<int>(4096);
    GroupBarrier<PipeMode::MTE3_MODE> group((GM_ADDR)workspace, count, count);
    const GlobalTensor<int> slots = Gm(workspace + group.GetWorkspaceLen() / 4);
    for (int round = 0; round < 8; ++round) {
        DataCopy(ub, Gm(rounds + (round * count + next) * 8), 8);
        Order<HardEvent::MTE2_MTE3>();
        DataCopy(Gm(rounds + ((round + 1) * count + own) * 8), ub, 8);
        Order<HardEvent::MTE3_MTE2>();
        if (round == 0) SyncAll();
        if (round == 1) SyncAll<true, STORES_THEN_LOADS>();
        if (round == 2) SyncAll(slots, spare);
        if (round == 3) CrossCoreSetFlag<0, PIPE_MTE3>(5), CrossCoreWaitFlag(5);
        if (round == 4) IBSet(slots[64], spare, own, 0), IBWait(slots[64], spare, next, 0);
        if (round > 4) group.Arrive(own), group.Wait(own);
    }
}
__global__ __vector__ void in_turn(__gm__ int* digits, __gm__ int* workspace) {
    GlobalTensor<int> slots = Gm(workspace);
    LocalTensor<int> ub = Ub<int>(0), spare = Ub<int>(4096);
    InitDetermineComputeWorkspace(slots, spare);
    for (int round = 0; round < 2; ++round) {
        WaitPreBlock(slots, spare);
        DataCopy(ub, Gm(digits + 8 * round), 8);
        ub.SetValue(0, ub.GetValue(0) * 10 + GetBlockIdx() + 1);
        DataCopy(Gm(digits + 8 * round), ub, 8);
        NotifyNextBlock(slots, spare);
    }
}
__global__ __vector__ void through_the_cache(__gm__ int* words) {
    ICachePreLoad(2);
    DataCachePreload(Gm((uint64_t*)words), int64_t(0));
    if (GetBlockIdx() == 0) {
        Gm(words).SetValue(0, 41 + GetICachePreloadStatus());
        DataCacheCleanAndInvalid<int, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(Gm(words));
        DataSyncBarrier<MemDsbT::DDR>();
        WriteGmByPassDCache(words + 16, 1);
    } else {
        Nop<4>();  // the loop's body does not run if the word is there already
        while (ReadGmByPassDCache(words + 16) == 0) Nop<4>();
        DataCacheCleanAndInvalid<int, CacheLine::ENTIRE_DATA_CACHE, DcciDst::CACHELINE_ALL>(Ub<int>(0));
        words[32] = words[0] + 1;
    }
}
"""


@on_device("basic.sync basic.cache basic.scalar", SYNC)
def test_pipes_and_blocks_are_ordered(checked_rt, ops):
    x, y = np.arange(8, dtype=np.int32), np.zeros((3, 8), np.int32)
    ops.pipes[1](x, y)
    same(y, x + np.c_[1:4])
    rounds = np.zeros((9, 5, 8), np.int32)
    rounds[0] = np.c_[:5]
    ops.ring[5](rounds, np.zeros(1024, np.int32))
    same(rounds, (np.c_[:9] + np.arange(5))[..., None] % 5)
    digits = np.zeros((2, 8), np.int32)
    ops.in_turn[6](digits, np.full(48, 7, np.int32))
    same(digits[:, 0], 123456)
    words = np.zeros(48, np.int32)
    ops.through_the_cache[2](words)
    same(words[::16], [41, 1, 42])


def test_a_flag_that_is_polled_through_the_cache_orders_what_its_writer_waited_for():
    ops = kernels("""
__aicore__ void Flush(int* at) { DataCacheCleanAndInvalid<int, CacheLine::SINGLE_CACHE_LINE>(Gm(at)); }
__global__ __vector__ void k(__gm__ int* flag, __gm__ int* data, int writer, bool waits, bool polls) {
    if (GetBlockIdx() == writer) {
        InitOutput(Gm(data), 8, 5);
        if (waits) Order<HardEvent::MTE3_S>();
        Gm(flag).SetValue(0, 1);
        return Flush(flag);
    }
    if (polls) do Flush(flag);
        while (Gm(flag).GetValue(0) == 0);
    Flush(flag);
    data[32] = Gm(flag).GetValue(0);
    if (polls) data[33] = data[0];
}""")
    with spmd_ascend.Runtime(backend="local", workers=2, check=True):
        for writer in range(2):
            data = np.zeros(48, np.int32)
            ops.k[2](np.zeros(16, np.int32), data, writer, True, True)
            assert data[32:34].tolist() == [1, 5]
        for waits, polls, raced in (False, True, "data"), (True, False, "flag"):
            with pytest.raises(spmd_ascend.AclError, match=rf"write and read {raced}\[0"):
                ops.k[2](np.zeros(16, np.int32), data, 0, waits, polls)


STORED = [np.dtype(dtype) for dtype in (np.float32, np.float16, np.int16, np.int32, np.int8, BF16)]
ATOMICS = """
template <typename T> __aicore__ void Accumulate(T* in, T* out, int code) {
    const auto store = [&](int row) { DataCopy(Gm(out + 32 * row), Ub<T>(0), 32); };
    DataCopy(Ub<T>(0), Gm(in + GetBlockIdx() * 32), 32);
    Order<HardEvent::MTE2_MTE3>();
    SetAtomicAdd<T>(), store(0);
    SetAtomicMax<T>(), store(1);
    SetAtomicMin<int8_t>(), SetAtomicType<T>(), store(2);
    assert((GetCtrlSpr<6, 10>()) == (2 << 3 | code));
    SetAtomicNone();
    SetCtrlSpr<9, 10>(1), SetCtrlSpr<6, 8>(code), store(3);
    ResetCtrlSpr<9, 10>(), store(4);
    DisableDmaAtomic();
    if (GetBlockIdx() == 0) store(5);
}
__global__ __vector__ void scalars(__gm__ uint64_t* words, __gm__ float* sum, __gm__ uint32_t* old) {
    const uint64_t own = GetBlockIdx() + 1;
    AtomicAdd(sum, 0.5f * own), AtomicMax(words, own << 33), AtomicMin(words + 1, own + 3);
    uint16_t type, op;
    SetStoreAtomicConfig<AtomicDtype::ATOMIC_S16, AtomicOp::ATOMIC_SUM>();
    GetStoreAtomicConfig(type, op);
    old[16 * own] = AtomicExch(words + 2, own), old[16 * own + 1] = AtomicCas(words + 3, 9, own);
    old[16 * own + 2] = type + op;
}
""" + "".join(
    f"__global__ __vector__ void by_{name}(__gm__ {name}* in, __gm__ {name}* out) {{ Accumulate(in, out, {code}); }}\n"
    for code, name in enumerate(map(C_TYPES.get, STORED), 1)
)


@on_device("basic.atomic", ATOMICS)
def test_atomics(rt, ops):
    values = np.random.default_rng(0).integers(-3, 4, (12, 32))
    total, most, least = values.sum(0) + 1, np.maximum(values.max(0), 1), np.minimum(values.min(0), 1)
    for dtype in STORED:
        out = np.ones((6, 32), dtype)
        ops[f"by_{C_TYPES[dtype]}"][12](values.astype(dtype), out)
        same(out, np.array([total, most, least, most, total, values[0]]), dtype.name)
    words, total, old = np.array([0, 99, 0, 9], np.uint64), np.zeros(1, np.float32), np.zeros((7, 16), np.uint32)
    ops.scalars[6](words, total, old)
    same(np.r_[total, words[:2]], [10.5, 6 << 33, 4])
    same(sorted([*old[1:, 0], words[2]]), np.arange(7))
    same(old[1:, 1], np.where(np.arange(1, 7) == words[3], 9, words[3]))
    same(old[1:, 2], 3)
