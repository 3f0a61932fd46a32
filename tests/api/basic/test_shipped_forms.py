"""Forms of queues, buffers and tensors that operators use, though the manual has no page for them or lists fewer."""

import numpy as np
import pytest
from device import same
from programs import kernels, run

import spmd_ascend

pytestmark = pytest.mark.full

ON_2201 = """
template <typename T> __aicore__ void Mix(__gm__ uint8_t* out) {
    const auto a = Ub<T>(0), b = Ub<T>(256);
    Duplicate(Ub<uint16_t>(0), uint16_t(0x0F0F), 32);
    Duplicate(Ub<uint16_t>(256), uint16_t(0x3C3C), 32);
    And(a, a, b, 16);
    Or(a, a, b, 8);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), Ub<uint8_t>(0), 64);
    Order<HardEvent::MTE3_V>();
}
__global__ __vector__ void bitwise(__gm__ uint8_t* out) {
    Mix<int8_t>(out), Mix<uint8_t>(out + 64), Mix<half>(out + 128), Mix<int64_t>(out + 192);
}
template <typename Bits> __aicore__ void Floor(__gm__ float* out) {
    const auto x = Ub<float>(0);
    CreateVecIndex(x, 0.f, 64);
    CompareScalar(Ub<Bits>(256), x, 9.f, CMPMODE::GT, 64);
    Select(x, Ub<Bits>(256), x, 9.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), x, 64);
    Order<HardEvent::MTE3_V>();
}
__global__ __vector__ void bits(__gm__ float* out) {
    Floor<int8_t>(out), Floor<bool>(out + 64), Floor<uint16_t>(out + 128), Floor<int32_t>(out + 192);
}
__global__ __vector__ void members(__gm__ int* out) {
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 1, 512);
    LocalTensor<int> x = buffer.AllocTensor<int>(), copied, by_pointer, by_offset, placed;
    AscendCUtils::SetMaskCount<int>();
    AscendCUtils::SetMask<int>(0, 128);
    Duplicate<int, false>(x, 0, MASK_PLACEHOLDER, 1, 1, 8);
    AscendCUtils::SetMaskNorm<int>();
    AscendCUtils::ResetMask();
    CreateVecIndex(x, 100, 64);
    buffer.EnQue(x);
    uint64_t kept;
    GatherMask(x[64], buffer.DeQue<int>(), uint8_t(3), false, 0, {1, 1, 8, 0}, kept);
    out[0] = AscendCUtils::GetRsvdCnt();
    copied.SetAddr(x[8].address_);
    TBuffAddr address;
    address.bufferAddr = reinterpret_cast<uint64_t>((__ubuf__ int*)x.GetPhyAddr() + 16);
    by_pointer.SetAddr(address);
    by_offset.address_.logicPos = placed.address_.logicPos = uint8_t(TPosition::VECIN);
    by_offset.address_.bufferAddr = 96;
    placed.InitBuffer(128, 8);
    out[1] = copied.GetValue(0), out[2] = by_pointer.GetValue(0), out[3] = by_offset.GetValue(0);
    out[4] = placed.GetValue(0), out[5] = copied.GetSize(), out[6] = placed.address_.dataLen;
    out[7] = placed.GetPosition() == int(TPosition::VECIN), out[8] = x.GetValue(127);
    buffer.FreeTensor(x);
}
// The host's query gives 192 KiB less 256 bytes, and a high-level call takes what a tiling leaves of that.
__global__ __vector__ void rest(__gm__ int* out) {
    TPipe pipe;
    TBuf<> all;
    pipe.InitBuffer(all, 192 * 1024 - 256 - 1024);
    const auto x = all.Get<float>();
    Duplicate(x, 0.f, 64);
    Cos(x[64], x, 64);
    LocalTensor<uint8_t> left;
    PopStackBuffer<uint8_t, TPosition::LCM>(left);
    out[0] = x.GetValue(64), out[1] = left.GetSize();
}
"""


def test_types_and_members_beyond_the_manual():
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b", check=True):
        ops = kernels(ON_2201, device="ascend910b")
        mixed, floored, out = np.zeros((4, 64), np.uint8), np.zeros((4, 64), np.float32), np.zeros(9, np.int32)
        ops.bitwise[1](mixed)
        same(mixed, np.tile(np.repeat(np.uint8([0x3C, 0x0C, 0x0F]), [16, 16, 32]), (4, 1)))
        ops.bits[1](floored)
        same(floored, np.tile(np.maximum(np.arange(64, dtype=np.float32), 9), (4, 1)))
        ops.members[1](out)
        same(out, [16, 108, 116, 124, 132, 120, 32, 1, 0])
        ops.rest[1](out)
        same(out[:2], [1, 1024])


LOOKED_AT = ["out[0] = queue.EnQue(second)", "bool in = Put(queue, second); out[0] = in", "if (!Put(queue, second)) {}"]
IGNORED = [
    "queue.EnQue(second)",
    "(void)queue.EnQue<TPosition::GM, TPosition::VECIN>(second)",
    "[[maybe_unused]] bool in = queue.EnQue(second)",
    "Put(queue, second)",
]
CALLS = "\n".join(f"if (which == {index}) {{ {call}; }}" for index, call in enumerate(LOOKED_AT + IGNORED))
CHOICES = f"""
template <typename Queue> __aicore__ bool Put(Queue& queue, LocalTensor<int> x) {{ return queue.EnQue(x); }}
__global__ __vector__ void offer(__gm__ int* out, int which) {{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 2, 32);
    const auto first = queue.AllocTensor<int>(), second = queue.AllocTensor<int>();
    queue.EnQue(first);
    {CALLS}
    out[1] = queue.GetTensorCountInQue();
    queue.FreeTensor(queue.DeQue<int>());
    queue.FreeTensor(second);
}}
extern __ubuf__ int dynamic[];
__simt_vf__ void store() {{ dynamic[0] = 1; }}
__global__ __vector__ void take(__gm__ int* out, int ways) {{
    TPipe pipe;
    TBuf<> buffer;
    if (ways & 1) pipe.InitBuffer(buffer, 32);
    if (ways & 2) asc_vf_call<store>(dim3(1));
    if (ways & 4) LocalMemAllocator<>().Alloc<int>(8);
    if (ways & 8) dynamic[1] = 1;
    out[0] = ways;
}}
"""


@pytest.fixture(scope="module")
def choices():
    return kernels(CHOICES)


def test_a_full_queue_is_a_fault_only_where_the_result_is_ignored(choices):
    with spmd_ascend.Runtime(backend="local", workers=1) as runtime:
        for index in range(len(LOOKED_AT)):
            out = np.int32([7, 7])
            choices.offer[1](out, index)
            same(out, [7 if index == 2 else 0, 1])
        for index, call in enumerate(IGNORED, len(LOOKED_AT)):
            with pytest.raises(
                spmd_ascend.AclError, match="EnQue on a queue that already holds its depth of 1"
            ) as error:
                choices.offer[1](out, index)
            assert call in str(error.value)
            runtime.aclrtResetDevice(0)
            runtime.aclrtSetDevice(0)


def test_two_ways_of_taking_ub_are_a_mistake_only_in_one_block(choices):
    out = np.zeros(1, np.int32)
    with spmd_ascend.Runtime(backend="local", workers=1) as runtime:
        for ways in (1, 2, 4, 8, 2 | 8):
            choices.take[1, 64](out, ways)
            assert out[0] == ways
        for ways, first in {1 | 2: "TPipe", 1 | 4: "TPipe", 2 | 4: "an extern", 4 | 8: "LocalMemAllocator"}.items():
            with pytest.raises(spmd_ascend.AclError, match=f"in a second way, after {first}"):
                choices.take[1, 64](out, ways)
            runtime.aclrtResetDevice(0)
            runtime.aclrtSetDevice(0)


LAUNCHES = """
#include "kernel_operator.h"
#include "aclrtlaunch_tally.h"
#include "tikicpulib.h"
__simt_vf__ void lanes(__ubuf__ int* slots) { slots[threadIdx.x] = 1; }
extern "C" __global__ __aicore__ void tally(uint32_t count) {
    asc_vf_call<lanes>(dim3(32), (__ubuf__ int*)AscendC::LocalMemAllocator<>().Alloc<int>(count).GetPhyAddr());
}
int main() {
    aclInit(nullptr), aclrtSetDevice(0);
    ACLRT_LAUNCH_KERNEL(tally)(1, nullptr, 216 * 256);
    ICPU_RUN_KF(tally, 1, 216 * 256);
    tally<<<1, 128, nullptr>>>(33);
    return aclrtSynchronizeStream(nullptr);
}"""


def test_a_launch_with_no_place_for_dynubufsize_has_all_of_ub_but_the_dcache(tmp_path):
    result = run(tmp_path, LAUNCHES)
    assert result.status == 0, result.stderr
    assert result.stderr.count("warning[") == 1
    assert "needs 132 bytes of dynamic UB after the 0 in use, and the launch's dynUBufSize is 128" in result.stderr
