"""A pipe waits for what it is told to, no more and no less.

The tests hold one pipe back, with a wait for a flag that the scalar unit sets last, and see what the others do.
"""

import numpy as np
import pytest
from programs import cited, code_of, kernels, marked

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
STORE = "DataCopy(Gm(out), x, 8);"

CASES = {
    "no flag, no order": ("V", f"Duplicate(x, 2, 8); {STORE}", 1),
    "a flag": ("V", f"Duplicate(x, 2, 8); Order<HardEvent::V_MTE3>(); {STORE}", 2),
    "a flag covers only earlier work": ("MTE2", f"Order<HardEvent::MTE2_V>(); DataCopy(x, Gm(in), 8); {STORE}", 1),
    "flags chain": (
        "MTE2",
        f"DataCopy(x, Gm(in), 8); Order<HardEvent::MTE2_V>(); Adds(x, x, 1, 8); Order<HardEvent::V_MTE3>(); {STORE}",
        8,
    ),
    "a flag in a loop": (
        "V",
        f"for (int i = 0; i < 9; ++i) {{ Order<HardEvent::MTE2_V>(); Adds(x, x, 1, 8); }}"
        f"Order<HardEvent::V_MTE3>(); {STORE}",
        10,
    ),
    "a barrier orders only its own pipe": ("V", f"Duplicate(x, 2, 8); PipeBarrier<PIPE_V>(); {STORE}", 1),
    "a mutex": (
        "V",
        "Mutex::Lock<PIPE_V>(3); Duplicate(x, 2, 8); Mutex::Unlock<PIPE_V>(3);"
        f"Mutex::Lock<PIPE_MTE3>(3); {STORE} Mutex::Unlock<PIPE_MTE3>(3);",
        2,
    ),
    "another mutex": (
        "V",
        "MutexID a = AllocMutexID(), b = AllocMutexID(); Mutex::Lock<PIPE_V>(a); Duplicate(x, 2, 8);"
        f"Mutex::Unlock<PIPE_V>(a); Mutex::Lock<PIPE_MTE3>(b); {STORE} Mutex::Unlock<PIPE_MTE3>(b);",
        1,
    ),
    "an output queue": (
        "V",
        f"x = outputs.AllocTensor<int>(); Duplicate(x, 2, 8); outputs.EnQue(x); x = outputs.DeQue<int>(); {STORE}",
        2,
    ),
    "an input queue": (
        "MTE2",
        "y = inputs.AllocTensor<int>(); DataCopy(y, Gm(in), 8); inputs.EnQue(y); y = inputs.DeQue<int>();"
        f"Adds(x, y, 1, 8); Order<HardEvent::V_MTE3>(); {STORE}",
        8,
    ),
    "a bound queue": (
        "MTE2",
        f"x = through.AllocTensor<int>(); DataCopy(x, Gm(in), 8); through.EnQue(x); x = through.DeQue<int>(); {STORE}",
        7,
    ),
    "a freed buffer is reused only after its last use": (
        "MTE3",
        f"x = outputs.AllocTensor<int>(); {STORE} outputs.FreeTensor(x); Duplicate(outputs.AllocTensor<int>(), 2, 8);",
        1,
    ),
    "VFs run in order, with the arguments of their time": (
        "V",
        "Big big{{}, 2}; asc_vf_call<add_to_it>(dim3(8), raw, big); big.amount = 10; asc_vf_call<double_it>(raw);"
        f"asc_vf_call<add_to_it>(dim3(8), raw, big); double_it(raw); Order<HardEvent::V_MTE3>(); {STORE}",
        32,
    ),
    "the scalar unit does not wait for a VF": ("V", "double_it(raw); out[0] = raw[0];", 1),
    "an accessor does not wait for other bytes": ("V", "Duplicate(x[8], 2, 8); out[0] = x.GetValue(0);", 1),
}


@pytest.mark.parametrize("case", CASES)
def test_order(rt, case):
    held, body, expected = CASES[case]
    out = np.zeros(8, np.int32)
    kernels(PROGRAM.replace("HELD", held).replace("BODY", body)).k[1, 1024](np.full(8, 7, np.int32), out)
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


SET_TWICE = """
__global__ __vector__ void k(__gm__ int* gm) {
    DataCopy(Ub<int>(0), Gm(gm), 8), SetFlag<HardEvent::MTE2_V>(3);
    DataCopy(Ub<int>(32), Gm(gm + 8), 8), SetFlag<HardEvent::MTE2_V>(3);
    WaitFlag<HardEvent::MTE2_V>(3);
    WaitFlag<HardEvent::MTE2_V>(3);  // HERE
    Add(Ub<int>(0), Ub<int>(0), Ub<int>(32), 8);
    Order<HardEvent::V_MTE3>(), DataCopy(Gm(gm), Ub<int>(0), 8);
}"""


def test_a_flag_that_is_set_twice_works_with_a_warning_and_can_hang_under_a_seed(rt):
    ops, x = kernels(SET_TWICE), np.arange(16, dtype=np.int32)
    with pytest.warns(RuntimeWarning, match="WaitFlag needs a set of event 3 that was made while the flag was still"):
        ops.k[1](x)
    assert x[:8].tolist() == list(range(8, 24, 2))
    with spmd_ascend.Runtime(backend="local", workers=1, check=True), pytest.raises(spmd_ascend.AclError) as caught:
        ops.k[1](x)
    (finding,) = caught.value.findings
    assert (finding.kind, cited([finding])) == ("deadlock", marked(SET_TWICE))
    drained = kernels(SET_TWICE.replace("    WaitFlag", "    PipeBarrier<PIPE_ALL>(), WaitFlag", 1))
    with spmd_ascend.Runtime(backend="local", workers=1, seed=1):
        assert code_of(drained.k[1], x) == 507034
