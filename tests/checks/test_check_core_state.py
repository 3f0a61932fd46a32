"""What `check` says of a core's event ids, modes and scratch space, on each chip and from one kernel to the next.

Each row is the body of a kernel, with the kind of its one finding and some words of that. With `fixed` true, it must be
quiet. In a row with THEN, the part before that is a kernel of its own, which is launched first.
"""

import contextlib
import functools
import warnings

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

THEN = "|||"
START = """
#include "c_api/asc_simd.h"
constexpr UnaryRepeatParams DENSE;
constexpr uint32_t PAST_TOP = ASC_UB_SIZE + 512;
#define X Ub<float>(0)
#define Y Ub<float>(4096)
#define BYTES(count) LocalTensor<uint8_t>(TPosition::VECCALC, 8192, count)
#define QUEUE(position) TPipe pipe; TQue<TPosition::position, 1> q; pipe.InitBuffer(q, 1, 32);
#define BY_REGISTER(repeats) Duplicate<float, false>(X, 1, MASK_PLACEHOLDER, repeats, 1, 8);
#define WAIT PipeBarrier<PIPE_ALL>();
#define LOAD(offset) DataCopy(Ub<int>(offset), Gm(gm), 8);
#define STORE Duplicate(Ub<int>(0), 1, 8); WAIT DataCopy(Gm(gm + 8 * GetBlockIdx()), Ub<int>(0), 8);
#define LOOPS SetLoopModePara({2, 1, 32, 32, 0, 0}, DataCopyMVType::OUT_TO_UB);
#define PADDED DataCopyPad(Ub<int>(0), Gm(gm), {1, 16, 0, 0, 0}, {false, 0, 4, 0});
#define TO_HALF Cast(Ub<half>(0), Y, RoundMode::CAST_RINT, 64);
#define TO_BYTES Cast(Ub<int8_t>(0), Ub<half>(4096), RoundMode::CAST_RINT, 64);
#define SELECT(mode, second) Select(X, BYTES(32), Y, second, SELMODE::mode, 64);
#define COUNT(elements) SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(elements);
#define TOP Ub<float>(fixed ? 16384 : PAST_TOP)
__aicore__ inline void choose_lanes(bool uses_them) {
    SetVectorMask<float>(8);
    if (uses_them) Abs<float, false>(Y, Y, MASK_PLACEHOLDER, 1, DENSE);
}
__aicore__ inline void work_on_lanes(int lanes) {
    Abs(Y, Y, lanes, 1, DENSE);
    WAIT Abs<float, false>(Y, Y, MASK_PLACEHOLDER, 1, DENSE);
}
#if __NPU_ARCH__ == 3510
template <int> __simd_vf__ inline void squeeze(__ubuf__ int* to, bool clears) {
    Reg::RegTensor<int> values;
    Reg::UnalignReg tail;
    Reg::MaskReg all = Reg::CreateMask<int>();
    if (clears) Reg::ClearSpr<SpecialPurposeReg::AR>();
    Reg::Duplicate(values, 1);
    Reg::Squeeze<int, Reg::GatherMaskMode::STORE_REG>(values, values, all);
    Reg::StoreUnAlign(to, values, tail);
    Reg::StoreUnAlignPost(to, tail);
}
template <int> __simd_vf__ inline void narrow() {
    static constexpr Reg::CastTrait trait{Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT, Reg::MaskMergeMode::ZEROING,
                                          RoundMode::CAST_RINT};
    Reg::RegTensor<float> wide;
    Reg::RegTensor<half> result;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Cast<half, float, trait>(result, wide, all);
}
#endif
__global__ __mix__(0, 1) void restore(__gm__ int*, bool) {
    InitSocState();
#if __NPU_ARCH__ == 3510
    ResetCtrlSpr<48, 48>();
#else
    SetSaturationFlag<SaturationMode::FLOAT>(SPMD_SATURATES);
    SetSaturationFlag<SaturationMode::CAST>(true);
#endif
}
"""
EVENT, STATE, BOUNDS = "event-id", "leftover-state", "out-of-bounds"
MEND = "if (fixed) InitSocState();"

ON_BOTH = {
    "QUEUE(VECOUT) int id = fixed ? pipe.AllocEventID<HardEvent::MTE3_V>() : 0; SetFlag<HardEvent::MTE3_V>(id);"
    "q.FreeTensor(q.AllocTensor<int>()); WaitFlag<HardEvent::MTE3_V>(id);": (EVENT, "while a queue takes that id"),
    "QUEUE(VECOUT) q.EnQue(q.AllocTensor<int>()); asc_sync_notify(PIPE_V, PIPE_MTE3, fixed);"
    "asc_sync_wait(PIPE_V, PIPE_MTE3, fixed); q.FreeTensor(q.DeQue<int>());": (EVENT, "V_MTE3(0), which a queue"),
    "TPipe pipe; TBufPool<TPosition::VECCALC> pool; pipe.InitBufPool(pool, 64); TQue<TPosition::VECIN, 1> q;"
    "pool.InitBuffer(q, 1, 32); q.FreeTensor(q.AllocTensor<int>()); if (fixed) pool.Reset();"
    "Order<HardEvent::V_MTE2>();": (EVENT, "V_MTE2(0), which a queue"),
    "set_flag(PIPE_V, PIPE_S, 6 - fixed); wait_flag(PIPE_V, PIPE_S, 6 - fixed);": (EVENT, "are reserved"),
    "TPipe pipe; int id = 7; for (int i = 0; i < 8 * fixed; ++i) id = pipe.AllocEventID<HardEvent::V_S>();"
    "SetFlag<HardEvent::V_S>(id); WaitFlag<HardEvent::V_S>(id);": (EVENT, "are reserved"),
    "TPipe pipe; int id = pipe.AllocEventID<HardEvent::V_S>(); if (fixed) pipe.ReleaseEventID<HardEvent::V_S>(id);"
    "else pipe.ReleaseEventID<HardEvent::S_V>(id);": (EVENT, "as one of S_V, and holds it for V_S"),
    "TPipe pipe; int id = pipe.AllocEventID<HardEvent::V_S>();"
    "for (int i = fixed; i < 2; ++i) pipe.ReleaseEventID<HardEvent::V_S>(id);": (EVENT, "twice"),
    "TPipe pipe; if (!fixed) pipe.ReleaseEventID<HardEvent::V_S>(3);": (EVENT, "has not allocated"),
    "QUEUE(VECIN) int id = pipe.FetchEventID(HardEvent::V_MTE2); if (!fixed) q.FreeTensor(q.AllocTensor<int>());"
    "pipe.ReleaseEventID<HardEvent::V_MTE2>(id);": (EVENT, "which a queue holds"),
    "QUEUE(VECIN) for (int i = fixed; i < 8; ++i) pipe.AllocEventID<HardEvent::V_MTE2>();"
    "q.FreeTensor(q.AllocTensor<int>());": (EVENT, "all 8 are in use"),
    "InitSocState(); COUNT(100) BY_REGISTER(1) if (fixed) SetMaskNorm(); SetVectorMask<float>(3); BY_REGISTER(1)": (
        STATE,
        "for a count of 7",
    ),
    "InitSocState(); COUNT(100) BY_REGISTER(1) if (fixed) SetMaskNorm(), ResetMask(); BY_REGISTER(4)": (
        STATE,
        "for a count of 100",
    ),
    "InitSocState(); COUNT(100) BY_REGISTER(1) SetMaskNorm(); if (fixed) ResetMask(); BY_REGISTER(1)": (
        STATE,
        "a count of 100 elements for the bits",
    ),
    "InitSocState(); COUNT(100) BY_REGISTER(1) Abs(Y, Y, 8); if (fixed) { COUNT(100) } BY_REGISTER(1)": (
        STATE,
        "has ended counter mode",
    ),
    "InitSocState(); for (int i = 0; i < 2; ++i) { if (fixed || i == 0) SetVectorMask<float>(8); BY_REGISTER(1)"
    "Abs(Y, Y, 8); WAIT }": (STATE, "the mask that another call has left"),
    "InitSocState(); SetVectorMask<float>(8); Abs(Y, Y, fixed ? 8 : 9, 1, DENSE); BY_REGISTER(1)": (
        STATE,
        "the mask that another call has left",
    ),
    "InitSocState(); choose_lanes(!fixed); BY_REGISTER(1) WAIT BY_REGISTER(2)": (STATE, "another function has left"),
    "InitSocState(); work_on_lanes(8); if (fixed) ResetMask(); BY_REGISTER(1)": (STATE, "another function has left"),
    "InitSocState(); if (fixed) SetCmpMask(Y); GetCmpMask(X);": (STATE, "relies on the CmpMask register"),
    f"SetMaskCount(); {THEN} {MEND} Abs(Y, Y, 64, 1, DENSE);": (STATE, "counter mode, which the kernel has not set"),
    f"SetMaskCount(); if (fixed) SetMaskNorm(); {THEN} Abs(Y, Y, 64, 1, DENSE);": (STATE, "an earlier launch of"),
    "Abs(Y, Y, 64, 1, DENSE); if (!fixed) SetMaskCount();": (STATE, "another of its blocks"),
    f"SetAtomicAdd<int>(); if (fixed) SetAtomicNone(); {THEN} InitSocState(); STORE": (
        STATE,
        "ends with a DMA atomic mode still on",
    ),
    f"SetPadValue(1); {THEN} if (fixed) SetPadValue(2); PADDED": (STATE, "relies on the padding value"),
    f"SetPadValue(1); {THEN} TPipe pipe; if (fixed) SetPadValue(2); PADDED WAIT "
    "DataCopy(Gm(gm + 8 + 8 * GetBlockIdx()), Ub<int>(0), 8);": ("uninitialized", "never written"),
    f"if (!fixed) AscendCUtils::SetOverflow(SPMD_SATURATES); {THEN} TPipe pipe; TO_HALF": (STATE, "CTRL[48]"),
    "InitSocState(); Sin(X, Y, BYTES(fixed ? 256 : 224), 1024);": (BOUNDS, "224 bytes of scratch space"),
    "InitSocState(); SoftMax(X, Y, BYTES(fixed ? 512 : 480), SoftMaxTiling(), {8, 128, 8, 128});": (
        BOUNDS,
        "needs at least 512",
    ),
    "TPipe pipe; TBuf<> all; pipe.InitBuffer(all, ASC_UB_SIZE - 128); if (fixed) Log(X, Y, 64); else Tanh(X, Y, 64);": (
        BOUNDS,
        "has left, which is 128 bytes",
    ),
    "TPipe pipe; TBuf<> all; pipe.InitBuffer(all, ASC_UB_SIZE - 64); if (fixed) Floor(X, Y, 64); "
    "else Floor(X.ReinterpretCast<half>(), Y.ReinterpretCast<half>(), 64);": (BOUNDS, "has left, which is 64 bytes"),
    "InitSocState(); ReduceSum(X, Y, BYTES(fixed ? 64 : 32).ReinterpretCast<float>(), 64, 16, 8);": (BOUNDS, "past"),
}
ONLY_ON = {
    "ascend950": {
        "TPipe pipe; TBuf<> all; pipe.InitBuffer(all, ASC_UB_SIZE); uint32_t shape[] = {2, 8}; "
        "if (fixed) ReduceSum<float, Pattern::Reduce::AR, true>(X, Y, shape, true); "
        "else ReduceSum<float, Pattern::Reduce::AR>(X, Y, shape, true);": (BOUNDS, "has left, which is 0 bytes"),
        "TPipe pipe; TBuf<> all; pipe.InitBuffer(all, ASC_UB_SIZE); uint32_t to[] = {2, 8}, from[] = {1, 8}; "
        "BroadcastTiling tiling; GetBroadcastTilingInfo<float>(2, to, from, false, tiling); "
        "if (fixed) Broadcast(X, Y, to, from, &tiling); "
        "else Broadcast<float, 2, 0>(X, Y, to, from);": (BOUNDS, "has left, which is 0 bytes"),
        f"LOOPS {THEN} {MEND} LOAD(0)": (STATE, "the loops of copies into UB"),
        f"asc_set_ub2gm_loop_size(1, 0); {THEN} if (fixed) asc_init(); STORE": (STATE, "the loops of copies to GM"),
        "InitSocState(); LOOPS LOAD(0) if (fixed) ResetLoopModePara(DataCopyMVType::OUT_TO_UB); LOAD(4096)": (
            STATE,
            "the loops of an earlier copy",
        ),
        f"SetCtrlSpr<53, 53>(1); {THEN} {MEND} Adds(Ub<int>(0), Ub<int>(0), 1, 8);": (STATE, "CTRL[53]"),
        f"SetCtrlSpr<59, 59>(1); {THEN} {MEND} TO_BYTES": (STATE, "CTRL[59]"),
        f"SetCtrlSpr<60, 60>(0); {THEN} {MEND} asc_vf_call<narrow<0>>();": (STATE, "CTRL[60]"),
        "TPipe pipe; asc_vf_call<squeeze<0>>((__ubuf__ int*)Ub<int>(0).GetPhyAddr(), fixed);": (STATE, "register AR"),
        "InitSocState(); Ub<float>(PAST_TOP).SetValue(0, 1); if (fixed) Abs(Y, Y, 64); else Abs(Y, Y, 64, 1, DENSE);": (
            BOUNDS,
            "Abs uses the reserved UB",
        ),
    },
    "ascend910b": {
        "InitSocState(); Compares(BYTES(32), X, 0.0f, CMPMODE::LT, fixed ? 64 : 65);": ("misaligned", "the last 1 may"),
        "if (fixed) asc_init(); asc_abs((float*)X.GetPhyAddr(), (float*)X.GetPhyAddr(), 1, 1, 1, 8, 8);": (
            STATE,
            "relies on the vector mask",
        ),
        "TPipe pipe; if (fixed) SetDeqScale(half(1)); Cast(Ub<half>(0), Ub<int>(4096), RoundMode::CAST_NONE, 64);": (
            STATE,
            "the dequantisation scale",
        ),
        f"SetSaturationFlag<SaturationMode::CAST>(fixed); {THEN} TPipe pipe; TO_BYTES": (STATE, "CTRL[59]"),
        "Abs(TOP, X, 64); WAIT SELECT(VSEL_TENSOR_SCALAR_MODE, 0.0f)": (BOUNDS, "Select uses the reserved UB"),
        "Sign(X, Y, 64); WAIT Abs(TOP, X, 64);": (BOUNDS, "Sign uses the reserved UB from offset 188416"),
        "Abs(Ub<float>(PAST_TOP), X, 64); WAIT if (fixed) { SELECT(VSEL_CMPMASK_SPR, Y) }"
        "else { SELECT(VSEL_TENSOR_TENSOR_MODE, Y) }": (BOUNDS, "Select uses the reserved UB"),
    },
}
ROWS = [(device, *row) for device, own in ONLY_ON.items() for row in (ON_BOTH | own).items()]


def source(device):
    lines = [START]
    for number, (chip, text, _) in enumerate(ROWS):
        for part, body in enumerate(text.split(THEN) if chip == device else ()):
            lines.append(f"__global__ __mix__(0, 1) void k{number}_{part}(__gm__ int* gm, bool fixed) {{ {body} }}")
    return "\n".join(lines)


@pytest.fixture(scope="module")
def chips():
    """A checked runtime and the module for each chip, made when it is first needed."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def get(device):
            runtime = stack.enter_context(spmd_ascend.Runtime(backend="local", workers=1, check=True, device=device))
            return runtime, kernels(source(device), device=device)

        yield get


def reports(rt, module, number, fixed):
    """The findings and warnings of a row's kernels, as text. The core is then put back as it was."""
    gm, stream = rt.aclrtMalloc(256), rt.aclrtCreateStream()
    rt.aclrtMemcpy(gm, np.zeros(64, np.int32))
    for name in [*(f"k{number}_{part}" for part in range(ROWS[number][1].count(THEN) + 1)), "restore"]:
        module[name][2, 0, stream](gm, fixed)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            rt.aclrtSynchronizeDevice()
        except spmd_ascend.AclError as error:
            return [str(finding) for finding in error.findings]
    return [str(warning.message) for warning in warned]


@pytest.mark.parametrize("number", range(len(ROWS)), ids=[f"{device}: {wanted[1]}" for device, _, wanted in ROWS])
def test_a_bug_has_one_report_and_its_mended_form_has_none(chips, number):
    device, _, (kind, words) = ROWS[number]
    assert reports(*chips(device), number, fixed=True) == []
    (report,) = reports(*chips(device), number, fixed=False)
    is_doubtful = device == "ascend950" and "needs at least" in report
    assert report.startswith(f"{'warning' if is_doubtful else 'error'}[{kind}]")
    assert words in report.partition("\n")[0]


LEAKING = """
__global__ __mix__(0, 1) void leave_on() { SetAtomicAdd<int>(); }
__global__ __mix__(0, 1) void store(__gm__ int* gm) {
    Duplicate(Ub<int>(0), 1, 8);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(gm), Ub<int>(0), 8);
}
"""


def test_a_checked_core_keeps_its_atomic_mode_and_the_kernel_that_gets_it_is_named():
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as rt:
        module, stream, values = kernels(LEAKING), rt.aclrtCreateStream(), np.full(8, 5, np.int32)
        gm = rt.aclrtMalloc(values.nbytes)
        rt.aclrtMemcpy(gm, values)
        module.leave_on[1, 0, stream]()
        module.store[1, 0, stream](gm)
        with pytest.raises(spmd_ascend.AclError, match="DataCopy in store relies on the DMA atomic mode"):
            rt.aclrtSynchronizeDevice()
        rt.aclrtMemcpy(values, gm)
    assert values.tolist() == [6] * 8


def test_reserved_ub_that_a_flag_has_released_is_the_programs():
    text = """__global__ __mix__(0, 1) void fill() {
        InitSocState();
        Duplicate(Ub<int>(248 * 1024), 1, 64, 1, 1, 8);
    }"""
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as rt:
        kernels(text, flags=["--cce-disable-asc-reserved-ubuf"]).fill[1, 0, rt.aclrtCreateStream()]()
        rt.aclrtSynchronizeDevice()
        assert rt.findings == []
