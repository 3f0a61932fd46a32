"""A pipe waits for what it is told to, no more and no less.

The tests hold one pipe back, with a wait for a flag that the scalar unit sets last, and see what the others do.
"""

from pathlib import Path

import numpy as np
import pytest
from case_files import cited_lines, compile_alone, marked_lines
from programs import Batch, code_of, kernels

import spmd_ascend

PROGRAM = """
__simd_vf__ void double_it(__ubuf__ int* at) {
    Reg::RegTensor<int> x;
    Reg::MaskReg all = Reg::CreateMask<int>();
    Reg::LoadAlign(x, at);
    Reg::Add(x, x, x, all);
    Reg::StoreAlign(at, x, all);
}
struct Big { int pad[20], amount; };
__simt_vf__ void add_to_it(__ubuf__ int* at, Big big) { at[threadIdx.x] += big.amount; }
__global__ __vector__ void k(__gm__ int* in, __gm__ int* out) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> through;
    TBuf<> plain;
    pipe.InitBuffer(plain, 256), pipe.InitBuffer(inputs, 1, 256), pipe.InitBuffer(outputs, 1, 256);
    pipe.InitBuffer(through, 1, 256);
    LocalTensor<int> x = plain.Get<int>(), y;
    int* raw = (int*)x.GetPhyAddr();
    Duplicate(x, 1, 256);
    PipeBarrier<PIPE_ALL>();
    WaitFlag<HardEvent::S_HELD>(5);
    BODY
    SetFlag<HardEvent::S_HELD>(5);
}
"""

# The pipe that is held back, what out[0] must then be, and the kernel's BODY. x starts as ones, and `in` holds sevens.
CASES = {
    "no flag, no order": ("V", 1, """
        Duplicate(x, 2, 8);
        DataCopy(Gm(out), x, 8);"""),
    "a flag": ("V", 2, """
        Duplicate(x, 2, 8);
        Order<HardEvent::V_MTE3>();
        DataCopy(Gm(out), x, 8);"""),
    "a flag covers only earlier work": ("MTE2", 1, """
        Order<HardEvent::MTE2_V>();
        DataCopy(x, Gm(in), 8);
        DataCopy(Gm(out), x, 8);"""),
    "flags chain": ("MTE2", 8, """
        DataCopy(x, Gm(in), 8);
        Order<HardEvent::MTE2_V>();
        Adds(x, x, 1, 8);
        Order<HardEvent::V_MTE3>();
        DataCopy(Gm(out), x, 8);"""),
    "a flag in a loop": ("V", 10, """
        for (int i = 0; i < 9; ++i) {
            Order<HardEvent::MTE2_V>();
            Adds(x, x, 1, 8);
        }
        Order<HardEvent::V_MTE3>();
        DataCopy(Gm(out), x, 8);"""),
    "a barrier orders only its own pipe": ("V", 1, """
        Duplicate(x, 2, 8);
        PipeBarrier<PIPE_V>();
        DataCopy(Gm(out), x, 8);"""),
    "a mutex": ("V", 2, """
        Mutex::Lock<PIPE_V>(3);
        Duplicate(x, 2, 8);
        Mutex::Unlock<PIPE_V>(3);
        Mutex::Lock<PIPE_MTE3>(3);
        DataCopy(Gm(out), x, 8);
        Mutex::Unlock<PIPE_MTE3>(3);"""),
    "another mutex": ("V", 1, """
        MutexID a = AllocMutexID(), b = AllocMutexID();
        Mutex::Lock<PIPE_V>(a);
        Duplicate(x, 2, 8);
        Mutex::Unlock<PIPE_V>(a);
        Mutex::Lock<PIPE_MTE3>(b);
        DataCopy(Gm(out), x, 8);
        Mutex::Unlock<PIPE_MTE3>(b);"""),
    "an output queue": ("V", 2, """
        x = outputs.AllocTensor<int>();
        Duplicate(x, 2, 8);
        outputs.EnQue(x);
        x = outputs.DeQue<int>();
        DataCopy(Gm(out), x, 8);"""),
    "an input queue": ("MTE2", 8, """
        y = inputs.AllocTensor<int>();
        DataCopy(y, Gm(in), 8);
        inputs.EnQue(y);
        y = inputs.DeQue<int>();
        Adds(x, y, 1, 8);
        Order<HardEvent::V_MTE3>();
        DataCopy(Gm(out), x, 8);"""),
    "a bound queue": ("MTE2", 7, """
        x = through.AllocTensor<int>();
        DataCopy(x, Gm(in), 8);
        through.EnQue(x);
        x = through.DeQue<int>();
        DataCopy(Gm(out), x, 8);"""),
    "a freed buffer is reused only after its last use": ("MTE3", 1, """
        x = outputs.AllocTensor<int>();
        DataCopy(Gm(out), x, 8);
        outputs.FreeTensor(x);
        Duplicate(outputs.AllocTensor<int>(), 2, 8);"""),
    "VFs run in order, with the arguments of their time": ("V", 32, """
        Big big{{}, 2};
        asc_vf_call<add_to_it>(dim3(8), raw, big);
        big.amount = 10;
        asc_vf_call<double_it>(raw);
        asc_vf_call<add_to_it>(dim3(8), raw, big);
        double_it(raw);
        Order<HardEvent::V_MTE3>();
        DataCopy(Gm(out), x, 8);"""),
    "the scalar unit does not wait for a VF": ("V", 1, """
        double_it(raw);
        out[0] = raw[0];"""),
    "an accessor does not wait for other bytes": ("V", 1, """
        Duplicate(x[8], 2, 8);
        out[0] = x.GetValue(0);"""),
}  # fmt: skip


@pytest.fixture(scope="module")
def batch():
    return Batch({case: PROGRAM.replace("HELD", held).replace("BODY", body) for case, (held, _, body) in CASES.items()})


@pytest.mark.parametrize("case", CASES)
def test_order(rt, batch, case):
    _, expected, _ = CASES[case]
    out = np.zeros(8, np.int32)
    batch[case][1, 1024](np.full(8, 7, np.int32), out)
    assert out[0] == expected


def test_accessors_wait_for_the_operations_on_their_tensor(rt):
    """The VF's polling loop gives way to the scalar unit, which would otherwise overtake the queued Duplicate."""
    ops = kernels("""
__simt_vf__ void slow(__ubuf__ int* turns) { for (int i = 0; i != *turns; ++i) {} }
__global__ __vector__ void k(__gm__ int* out) {
    LocalTensor<int> x = Ub<int>(0), turns = Ub<int>(64);
    x.SetValue(0, 1), turns.SetValue(0, 100000);
    asc_vf_call<slow>(dim3(1), (int*)turns.GetPhyAddr());
    Duplicate(x, 2, 8);
    out[0] = *(int*)x.GetPhyAddr();
    out[1] = x.GetValue(0);
    x(1) += 1;
    out[2] = x(1);
}""")
    out = np.zeros(3, np.int32)
    ops.k[1](out)
    assert out.tolist() == [1, 2, 3]


def test_scalar_code_serves_a_running_vf(rt):
    ops = kernels("""
__simt_vf__ void ask(__ubuf__ int* box, __gm__ int* out) {
    for (int question = 1; question <= 50; ++question) {
        if (threadIdx.x == 0) {
            box[0] = question;
            while (box[1] != question * question) {}
        }
        asc_syncthreads();
        out[threadIdx.x] += box[1];
        asc_syncthreads();
    }
}
__global__ __vector__ void k(__gm__ int* out) {
    __ubuf__ int box[2];
    box[0] = box[1] = 0;
    asc_vf_call<ask>(dim3(40), box, out);
    for (int last = 0; last < 50; ++last) {
        while (box[0] == last) {}
        box[1] = box[0] * box[0];
    }
}""")
    out = np.zeros(40, np.int32)
    ops.k[1](out)
    assert set(out) == {sum(number**2 for number in range(1, 51))}


def test_event_ids_and_queue_queries(rt):
    ops = kernels("""
__global__ __vector__ void k(__gm__ int* out) {
    TPipe pipe;
    constexpr HardEvent event = HardEvent::V_S;
    *out++ = pipe.AllocEventID<event>(), *out++ = GetTPipePtr()->FetchEventID(event);
    *out++ = pipe.AllocEventID<event>();
    pipe.ReleaseEventID<event>(0);
    *out++ = pipe.FetchEventID<event>();
    TQue<TPosition::VECIN, 2> queue;
    pipe.InitBuffer(queue, 2, 64);
    for (int i = 0; i < 3; ++i) {
        *out++ = queue.HasIdleBuffer() * 1000 + queue.VacantInQue() * 100 + queue.HasTensorInQue() * 10 +
                 queue.GetTensorCountInQue();
        if (i < 2) queue.EnQue(queue.AllocTensor<half>());
    }
    *out++ = queue.DeQue<half>().GetSize(), *out++ = queue.DeQue<half>()[8].ReinterpretCast<int>().GetSize();
}""")
    out = np.zeros(9, np.int32)
    ops.k[1](out)
    assert out.tolist() == [0, 1, 1, 0, 1100, 1111, 12, 32, 12]


def test_a_flag_that_is_set_twice_works_with_a_warning_and_can_hang_under_a_seed(rt):
    file = Path(__file__).with_name("flag_set_twice.asc")
    ops, x = compile_alone(file, DRAINED=0), np.arange(16, dtype=np.int32)
    with pytest.warns(RuntimeWarning, match="WaitFlag needs a set of event 3 that was made while the flag was still"):
        ops.add_halves[1](x)
    assert x[:8].tolist() == list(range(8, 24, 2))
    with spmd_ascend.Runtime(backend="local", workers=1, check=True), pytest.raises(spmd_ascend.AclError) as caught:
        ops.add_halves[1](x)
    (finding,) = caught.value.findings
    assert (finding.kind, cited_lines(file, [finding])) == ("deadlock", marked_lines(file))
    drained = compile_alone(file, DRAINED=1)
    with spmd_ascend.Runtime(backend="local", workers=1, seed=1):
        assert code_of(drained.add_halves[1], x) == 507034
