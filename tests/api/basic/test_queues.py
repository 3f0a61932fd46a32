"""TPipe and all that it hands out. The kernels run under the checker, which must find their pipes in order."""

import warnings

import numpy as np
import pytest
from claims import on_device
from device import same
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

QUEUES = """
constexpr TQueConfig TWO_OF_256{.bufferLen = 256, .bufferNumber = 2};  // used through TWO_OF_256
template <typename In, typename Out> __aicore__ void Step(In& in, Out& out, int* x, int* y, int add) {
    LocalTensor<int> a = in.template AllocTensor<int>();
    DataCopy(a, Gm(x), 64);
    a.SetUserTag(add);
    in.EnQue(a);
    a = in.template DeQue<int>();
    LocalTensor<int> b = out.template AllocTensor<int>();
    Adds(b, a, a.GetUserTag(), 64);
    in.FreeTensor(a);
    out.EnQue(b);
    b = out.template DeQue<int>();
    DataCopy(Gm(y), b, 64);
    out.FreeTensor(b);
}
struct Backwards {
    __aicore__ Backwards() { Init(); }
    template <typename Queue> __aicore__ void InitBuffer(Queue& queue, uint8_t count, uint32_t bytes) {
        TBufHandle first = GetBufHandle(GetCurBufSize());
        queue.InitStartBufHandle(first, count, bytes);
        SetCurAddr(GetCurAddr() + count * bytes);
        for (int i = 0; i < count; ++i) queue.InitBufHandle(this, i, first, GetCurAddr() - (i + 1) * bytes, bytes);
        SetCurBufSize(GetCurBufSize() + count);
    }
    EXTERN_IMPL_BUFPOOL(Backwards, TPosition::VECCALC, 4);  // used through Backwards
};
__global__ __vector__ void forms(__gm__ int* x, __gm__ int* y) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1, &TWO_OF_256> in;
    TQue<QuePosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 2, 256);
    pipe.InitBuffer(out, 1, 250);
    for (int i = 0; i < 3; ++i) Step(in, out, x, y + 64 * i, i);
    in.FreeAllEvent();

    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> both;
    pipe.InitBuffer(both, 1, 256);
    for (int i = 3; i < 5; ++i) {
        LocalTensor<int> a = both.AllocTensor<int>();
        DataCopy(a, Gm(x), 64);
        both.EnQue<TPosition::GM, TPosition::VECIN>(a);
        a = both.DeQue<TPosition::GM, TPosition::VECIN, int>();
        Adds(a, a, i, 64);
        both.EnQue<TPosition::VECOUT, TPosition::GM>(a);
        DataCopy(Gm(y + 64 * i), both.DeQue<TPosition::VECOUT, TPosition::GM, int>(), 64);
        both.FreeTensor(a);
    }
    LocalTensor<int> passed = both.AllocTensor<int>();
    Order<HardEvent::MTE3_MTE2>();
    DataCopy(passed, Gm(y), 64);
    both.EnQue<TPosition::VECIN, TPosition::VECOUT>(passed);
    DataCopy(Gm(y), both.DeQue<TPosition::VECIN, TPosition::VECOUT, int>(), 64);
    both.FreeTensor(passed);

    pipe.Reset();
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 0> in_place;
    pipe.InitBuffer(in_place, Std::make_tuple(4096, 256), Std::make_tuple(8192, 512));
    LocalTensor<int> kept;
    for (int i = 0; i < 2; ++i) {
        in_place.AllocTensor(kept);
        DataCopy(kept, Gm(x + 5 + i), 64);
        in_place.EnQue(kept);
        in_place.DeQue(kept);
        DataCopy(Gm(y + 64 * (5 + i)), kept, 64);
        in_place.FreeTensor(kept);
    }

    TBufPool<TPosition::VECCALC> outer, first, second;
    TQue<TPosition::VECOUT, 1> wide;
    pipe.InitBufPool(outer, 2048);
    outer.InitBuffer(in, 2, 256);
    outer.InitBufPool(first, 1024);
    outer.InitBufPool(second, 1024, first);
    first.InitBuffer(out, 2, 256);
    second.InitBuffer(wide, 1, 1024);
    Step(in, out, x, y + 64 * 7, 7);
    first.Reset();
    Step(in, wide, x, y + 64 * 8, 8);
    second.Reset();
    Step(in, out, x, y + 64 * 9, 9);

    Backwards own;
    pipe.InitBufPool(own, 2048, outer);
    outer.Reset();
    own.InitBuffer(in, 2, 256);
    own.InitBuffer(out, 2, 256);
    for (int i = 10; i < 12; ++i) Step(in, out, x, y + 64 * i, i);
    own.Reset();

    // One large TBuf, whose bytes two queues then take.
    pipe.Destroy();
    pipe.Init();
    TBuf<> large;
    pipe.InitBuffer(large, 4096);
    pipe.DestroyWithoutPipeAll();
    for (int i = 12; i < 14; ++i) {
        TPipe next;
        GetTPipePtr()->InitBuffer(in, 2, 256);
        next.InitBuffer(out, 1, 256);
        Step(in, out, x, y + 64 * i, i);
    }
}
__global__ __vector__ void spill(__gm__ int* x, __gm__ int* y, GM_ADDR workspace) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 256);
    SetSysWorkspace(workspace);
    pipe.InitSpmBuffer(Gm(GetUserWorkspace(GetSysWorkSpacePtr())), 512);
    LocalTensor<int> all = buffer.Get<int>();
    DataCopy(all, Gm(x), 64);
    pipe.WriteSpmBuffer(all, 64, 32);
    pipe.WriteSpmBuffer(all, DataCopyParams{2, 1, 3, 0}, 288);
    Duplicate(all, -1, 64);
    pipe.ReadSpmBuffer(buffer.GetWithOffset<int>(16, 128), DataCopyParams{1, 2, 0, 0}, 288);
    pipe.ReadSpmBuffer(all, 16, 64);
    DataCopy(Gm(y), all, 64);
}
__global__ __vector__ void state(__gm__ int64_t* out) {
    TPipe pipe;
    TQue<TPosition::VECIN, 2> queue;
    pipe.InitBuffer(queue, 2, 40);
    for (int i = 0; i < 3; ++i) {
        *out++ = queue.HasIdleBuffer() * 1000 + queue.VacantInQue() * 100
            + queue.HasTensorInQue() * 10 + queue.GetTensorCountInQue();
        if (i < 2) queue.EnQue(queue.AllocTensor<half>());
    }
    for (int i = 0; i < 2; ++i) queue.FreeTensor(queue.DeQue<half>());
    LocalTensor<float> rest;
    *out++ = PopStackBuffer<float, TPosition::VECCALC>(rest);
    *out++ = rest.GetPhyAddr() - uint64_t(pipe.GetBaseAddr(int8_t(TPosition::VECIN)));
    *out++ = rest.GetSize();
    *out++ = pipe.AllocEventID<HardEvent::V_S>();
    *out++ = pipe.FetchEventID(HardEvent::V_S);
    *out++ = pipe.AllocEventID<HardEvent::V_S>();
    pipe.ReleaseEventID<HardEvent::V_S>(0);
    *out++ = pipe.FetchEventID<HardEvent::V_S>();
}
__global__ __vector__ void allocator(__gm__ int64_t* out) {
    LocalMemAllocator<Hardware::UB> ub;
    const auto layout = MakeLayout(MakeShape(Std::Int<4>{}, Std::Int<8>{}), MakeStride(Std::Int<8>{}, Std::Int<1>{}));
    out[0] = ub.Alloc<half, 17>().GetSize(), out[1] = ub.GetCurAddr();
    out[2] = ub.Alloc<TPosition::VECIN, int4b_t>(128).GetSize(), out[3] = ub.GetCurAddr();
    out[4] = ub.Alloc<decltype(MakeTensorTrait<float, TPosition::VECOUT>(layout))>().GetSize();
    out[5] = ub.GetCurAddr();
}
"""


@on_device("basic.resource", QUEUES)
def test_queues_buffers_and_pools(checked_rt, ops):
    x, y = np.arange(80, dtype=np.int32), np.zeros((14, 64), np.int32)
    ops.forms[1](x, y)
    same(y, x[:64] + np.arange(14)[:, None])
    ops.spill[1](x, y, np.zeros((16 << 20) + 512, np.uint8))
    same(y[0], np.r_[8:24, [-1] * 16, 0:8, 32:40, [-1] * 16])
    out = np.zeros(10, np.int64)
    ops.state[1](out)
    same(out, [1100, 1111, 12, 1, 128, (248 * 1024 - 128) // 4, 0, 1, 1, 0])
    ops.allocator[1](out)
    same(out[:6], [17, 64, 128, 128, 32, 256])


MISTAKES = {
    "pool.InitBuffer(queue, 2, 64)": "InitBuffer needs 128 bytes after the 0 in use, and InitBufPool gave the pool 96",
    "pool.InitBuffer(queue, 3, 32)": "brings the pool to 3 buffers, and its bufIDSize is 2",
    "pipe.InitBufPool(other, 128, pool)": "len of .*InitBufPool is 128, and must be 0 to 96",
    "pipe.InitBuffer(queue, Std::make_tuple(8, 32))": "UB offset 8",
    "pipe.InitBuffer(sized, 1, 64)": "len of .*InitBuffer is 64, and must be 32",
    "pipe.InitSpmBuffer(Gm(gm), 32), pipe.WriteSpmBuffer(Ub<int>(0), 16)": "reaches byte 64 of the SPM buffer",
    "pool.InitBuffer(queue, 2, 32), Duplicate(queue.AllocTensor<int>(), 0, 9)": "Duplicate",
    "GroupBarrier<PipeMode::MTE3_MODE>((GM_ADDR)gm, 1, 1).Wait(0)": r"for call 1 of Arrive\(0\)",
    "ListTensorDesc(gm + 128).GetDesc(desc, 0)": "call SetShapeAddr",
    "ListTensorDesc(gm + 128).GetDataPtr<int>(1)": "index of .*GetDataPtr is 1, and must be 0 to 0",
    "SetCtrlSpr<6, 8>(7)": r"CTRL\[8:6\] of SetCtrlSpr is 7",
    'assert(gm == nullptr, "%d", 1)': "assertion failed: gm == nullptr",
    'ASCENDC_ASSERT(which == 0, { KERNEL_LOG(KERNEL_ERROR, "%d", which); })': "assertion failed: which == 0",
    "ASSERT(which == 1)": "assertion failed: which == 1",
}


def test_mistakes_are_named():
    cases = "\n".join(f"if (which == {index}) {{ {call}; }}" for index, call in enumerate(MISTAKES))
    ops = kernels(
        f"""constexpr TQueConfig SIZED{{.bufferLen = 32}};
__global__ __vector__ void k(__gm__ int* gm, int which) {{
    TPipe pipe; TBufPool<TPosition::VECIN, 2> pool, other; TensorDesc<int> desc;
    TQue<TPosition::VECIN, 1> queue; TQue<TPosition::VECIN, 1, &SIZED> sized;
    pipe.InitBufPool(pool, 96);
    {cases}
}}""",
        defines={"ASCENDC_DEBUG": 1},
    )
    gm = np.zeros(256, np.int32)
    gm[128:132] = 24, 0, 1, 0
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as runtime:
        for index, message in enumerate(MISTAKES.values()):
            with pytest.raises(spmd_ascend.AclError, match=message):
                ops.k[1](gm, index)
            runtime.aclrtResetDevice(0)
            runtime.aclrtSetDevice(0)


def test_what_the_chip_or_the_queue_lacks_does_not_compile():
    calls = {
        "TQue<TPosition::VECIN, 0>().AllocTensor<int>()": "works in place",
        "DataCopyPad<int, PaddingMode::Compact>(Gm(gm), Ub<int>(0), DataCopyExtParams{})": "Compact needs",
        "SetLoopModePara({}, DataCopyMVType::OUT_TO_UB)": "loop mode needs",
        "DataCopy<int, 1>(Ub<int>(0), Gm(gm), NdDmaParams<int, 1>())": "NDDMA copy needs",
        "SetCtrlSpr<53, 53>(1)": "bits of CTRL that can be set",
        "NumericLimits<int>::Max()": "NumericLimits needs",
        "Cast<float, half, RoundMode::CAST_RINT>(1)": "a scalar Cast takes",
    }
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(f"__global__ __vector__ void k(__gm__ int* gm) {{ {';'.join(calls)}; }}", device="ascend910b")
    assert [words for words in calls.values() if words not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("device", "own", "whole"), [("ascend910b", 188160, 192 << 10), ("ascend950", 253952, 256 << 10)]
)
def test_reserved_ub_is_lent_with_a_warning_only_if_the_block_uses_it(device, own, whole):
    ops = kernels(
        """
__inout_pipe__(V) __aicore__ __forceinline__ void Fill(LocalTensor<int> ub) { Duplicate(ub, 3, 8); }
#if __NPU_ARCH__ == 3510
__simd_vf__ void may_spill() {}
#endif
__global__ __vector__ void k(__gm__ int* out, uint32_t count, int user) {
    const auto x = Ub<float>(0);
    if (user == 1) Select(x, Ub<uint8_t>(256), x, 0.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64), Abs(x, x, 64, 1, {});
    const LocalTensor<int> last = LocalMemAllocator<>().Alloc<int>(count)[count - 8];
    Fill(last);
#if __NPU_ARCH__ == 3510
    if (user == 2) may_spill();
#endif
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), last, 8);
}""",
        device=device,
    )
    out = np.zeros(8, np.int32)
    for user in (1, 2) if device == "ascend950" else (1,):
        with spmd_ascend.Runtime(backend="local", workers=1, device=device):
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                ops.k[1](out, whole // 4, 0)
                ops.k[1](out, (whole - 8192) // 4, user)
            assert (out == 3).all()
            with pytest.warns(RuntimeWarning, match=f"the program has {own}; the rest is reserved"):
                ops.k[1](out, whole // 4, user)
            with pytest.raises(spmd_ascend.AclError, match=f"there are {whole}"):
                ops.k[1](out, whole // 4 + 8, 0)
