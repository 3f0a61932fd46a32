"""Each family of the device API, and each form of call. Builds cost seconds, so each kernel makes many calls."""

# ruff: noqa: SIM108 (some objects are first assigned in branches on purpose)

import re
import runpy

import ml_dtypes
import numpy as np
import pytest

import spmd_ascend
from spmd_ascend import lang as ac
from spmd_ascend.bindings import settings
from spmd_ascend.lang import api_names
from spmd_ascend.lang.translation import type_names
from spmd_ascend.lang.translation.unit import Unit, question

full = pytest.mark.full
bfloat16 = ml_dtypes.bfloat16

N = 128
X = np.random.default_rng(0).integers(1, 50, N).astype(np.float32)
NOT_THE_MANUALS = r"spmd|\bstd::|__builtin|_Float16|__bf16"


def run(kernel, parts, *arguments, device=None, check=True, **keywords):
    """Launches the kernel, and then its exported source, which must give the same bytes."""
    copies = [value.copy() if isinstance(value, np.ndarray) else value for value in arguments]
    with spmd_ascend.Runtime(backend="local", workers=1, timeout=60, device=device, check=check):
        kernel[parts](*arguments, **keywords)
        source = kernel.source
        assert not re.findall(NOT_THE_MANUALS, source), source
        spmd_ascend.compile(source=source, device=device)[kernel.__name__][parts](*copies, **keywords)
    for value, copy in zip(arguments, copies, strict=True):
        assert not isinstance(value, np.ndarray) or value.tobytes() == copy.tobytes()


def assert_rows(out, *rows, rtol=0):
    """Each row of `out` starts with the values that are given for it."""
    assert len(out) == len(rows)
    for index, row in enumerate(map(np.ravel, rows)):
        np.testing.assert_allclose(
            out[index, : len(row)].astype(float), row.astype(float), rtol, err_msg=f"row {index}"
        )


@ac.aicore
def in_gm(dtype, first):
    tensor = ac.GlobalTensor[dtype]()
    tensor.SetGlobalBuffer(first)
    return tensor


@ac.aicore
def loaded(ub, dtype, first):
    tensor = ub.Alloc[dtype](N)
    ac.DataCopy(tensor, in_gm(dtype, first), N)
    ac.PipeBarrier[ac.PIPE_ALL]()
    return tensor


@ac.aicore
def zeros(ub, dtype):
    tensor = ub.Alloc[dtype](N)
    ac.Duplicate(tensor, 0, N)
    ac.PipeBarrier[ac.PIPE_ALL]()
    return tensor


@ac.aicore
def store(dtype, out, row: int, tensor):
    ac.PipeBarrier[ac.PIPE_ALL]()
    ac.DataCopy(in_gm(dtype, out + row * N), tensor, N)
    ac.PipeBarrier[ac.PIPE_ALL]()


@pytest.mark.parametrize("device", ["ascend950", pytest.param("ascend910b", marks=full)])
def test_counts_masks_and_parameter_structs(device):
    @ac.vector_kernel
    def forms(x: ac.gm[np.float16], out: ac.gm[np.float16], n: int):
        ub = ac.LocalMemAllocator[ac.Hardware.UB]()
        a, y = loaded(ub, np.float16, x), zeros(ub, np.float16)
        ac.Add(y, a, a, [0x5555, 1 << 63], 1, ac.BinaryRepeatParams(1, 1, 1, 8, 8, 8))
        store(np.float16, out, 0, y)
        ac.Muls(y, a, 0.1, n)
        store(np.float16, out, 1, y)
        ac.Adds(y, a, 3, [(1 << n) - 1, 0], 1, (1, 1, 8, 8))
        store(np.float16, out, 2, y)
        ac.Abs(y, a, 32, 1, ac.UnaryRepeatParams(srcBlkStride=2))
        store(np.float16, out, 3, y)
        padding = ac.DataCopyPadExtParams[np.float16]()
        padding.isPad, padding.leftPadding, padding.paddingValue = True, 16 - n, -1.5
        ac.DataCopyPad(y, in_gm(np.float16, x), ac.DataCopyExtParams(blockCount=1, blockLen=2 * n), padding)
        store(np.float16, out, 4, y)

    x, out, lanes = X.astype(np.float16), np.zeros((5, N), np.float16), np.arange(N)
    run(forms, (1, 4096), x, out, 10, device=device)
    is_on = (lanes < 16) & (lanes % 2 == 0) | (lanes == 127)
    assert_rows(out, 2 * x * is_on, x[:10] * 0.1, x[:10] + 3, [x[:16], x[32:48]], [-1.5] * 6 + [*x[:10]])


@full
@pytest.mark.parametrize(("dtype", "value"), [(np.float16, 0.3), (bfloat16, 0.3), (np.int8, -100), (np.int64, 1 << 40)])
def test_a_python_number_takes_the_type_of_the_elements_and_a_count_does_not(dtype, value):
    count = 2049  # no type but int64 holds it

    @ac.vector_kernel
    def scalars(out: ac.gm[dtype], step: int):
        ub = ac.LocalMemAllocator[ac.Hardware.UB]()
        y = ub.Alloc[dtype](2 * count - 2)
        ac.Duplicate(y, 0, y.GetSize())
        ac.Duplicate(y, value, count)
        ac.Adds(y, y, step, count)
        ac.Mins(y, 1 if value < 0 else 2 * value + 2, y, count)
        ac.PipeBarrier[ac.PIPE_ALL]()
        y.SetValue(count + 1, 7)
        y[count + 2] = y[0]
        ac.PipeBarrier[ac.PIPE_ALL]()
        ac.DataCopy(in_gm(dtype, out), y, y.GetSize())
        ac.PipeBarrier[ac.PIPE_ALL]()

    out = np.ones(2 * count - 2, dtype)
    run(scalars, (1, 1 << 16), out, 1)
    total = dtype(value) + dtype(1)
    assert out[: count + 4].tolist() == [total] * count + [0, 7, total, 0]


EXACT_EXP = ac.ExpConfig(ac.ExpAlgo.PRECISION_1ULP_FTZ_FALSE)


@full
def test_vector_calls_with_modes_lists_and_results_by_reference():
    @ac.vector_kernel
    def vectors(x: ac.gm[np.float32], out: ac.gm[np.float32], counts: ac.gm[np.int64]):
        ub = ac.LocalMemAllocator[ac.Hardware.UB]()
        a, y, z = loaded(ub, np.float32, x), zeros(ub, np.float32), zeros(ub, np.float32)
        whole, bits = ub.Alloc[np.int32](N), ub.Alloc[np.uint8](N)
        ac.Divs(y, a, 4, N)
        ac.Cast(whole, y, ac.RoundMode.CAST_FLOOR if counts[0] else ac.RoundMode.CAST_CEIL, N)
        ac.ShiftLeft(whole, whole, 2, N)
        ac.Cast(y, whole, ac.RoundMode.CAST_RINT, N)
        store(np.float32, out, 0, y)
        ac.Compares(bits, a, 25, ac.CMPMODE.LT, N)
        ac.Select(y, bits, a, -1, ac.SELMODE.VSEL_TENSOR_SCALAR_MODE, N)
        store(np.float32, out, 1, y)
        kept = 0
        ac.GatherMask(y, a, 2, False, 0, ac.GatherMaskParams(1, 2, 8, 0), kept)
        store(np.float32, out, 2, y)
        counts[0] = kept
        ac.SetMaskCount()
        ac.SetVectorMask[np.float32, ac.MaskMode.COUNTER](N)
        ac.Mul[np.float32, False](y, a, a, ac.MASK_PLACEHOLDER, 1, ac.BinaryRepeatParams())
        ac.SetMaskNorm()
        ac.ResetMask()
        ac.Axpy(y, a, 2, N)
        store(np.float32, out, 3, y)
        ac.Exp[np.float32, EXACT_EXP](y, a, N)
        store(np.float32, out, 4, y)
        ac.WholeReduceSum(y, a, [ac.FULL_MASK], 2, 1, 1, 8)
        store(np.float32, out, 5, y)
        ac.CreateVecIndex(whole, 0, N)
        ac.Sort32(z, a, whole.ReinterpretCast[np.uint32](), 2)
        lists = ac.MrgSortSrcList[np.float32](z, z[64:], z, z)
        ac.MrgSort(y, lists, ac.MrgSort4Info([32, 32, 0, 0], True, 0b11, 1))
        first, second, third, fourth = 0, 0, np.uint16(0), 0
        ac.PipeBarrier[ac.PIPE_ALL]()
        ac.GetMrgSortResult(first, second, third, fourth)
        counts[1] = max(first, second)
        ac.Duplicate(z, ac.NumericLimits[np.float32].Lowest(), N)
        store(np.float32, out, 6, z)

    out, counts = np.zeros((7, N), np.float32), np.ones(2, np.int64)
    run(vectors, (1, 4096), X, out, counts)
    sums, lowest = X.reshape(2, 64).sum(1), np.finfo(np.float32).min
    assert_rows(out, X // 4 * 4, np.where(X < 25, X, -1), X[1::2], X * X + 2 * X, np.exp(X), sums, lowest, rtol=1e-6)
    assert counts.tolist() == [64, 32]


QUEUE = ac.TQueConfig(bufferNumber=1)


@ac.aicore
def put(to, value):
    to[0] = value


@full
def test_copies_whose_parameters_hold_arrays_and_scalar_helpers():
    @ac.vector_kernel
    def copies(x: ac.gm[np.float32], out: ac.gm[np.float32], rows: int):
        ub = ac.LocalMemAllocator[ac.Hardware.UB]()
        source, y = in_gm(np.float32, x), zeros(ub, np.float32)
        loops = ac.NdDmaLoopInfo[2]([16, 1], [1, rows], [rows, 16], [0, 0], [0, 0])
        ac.DataCopy[np.float32, 2](y, source, ac.NdDmaParams[np.float32, 2](loops, 0))
        store(np.float32, out, 0, y)
        loops = ac.NdDmaLoopInfo[1](loopSrcStride=[2], loopDstStride=[1], loopSize=[rows], loopLpSize=[1])
        ac.DataCopy[np.float32, 1](y, source, (loops, 0.5))
        store(np.float32, out, 1, y)
        shape = [N]
        source.SetShapeInfo(ac.ShapeInfo(1, [rows * 16], 1, shape, ac.DataFormat.ND))
        y.SetShapeInfo(ac.ShapeInfo(1, shape, 1, shape, ac.DataFormat.ND))
        ac.DataCopy(y, source, [ac.SliceInfo(0, 15, 0, 1, N)], [ac.SliceInfo(16, 39, 8, 1, N)], 1)
        store(np.float32, out, 2, y)
        ac.DataCopy(y, source, (2, 1, rows - 5, 0))
        ac.SetAtomicAdd[np.float32]()
        store(np.float32, out, 3, y)
        ac.SetAtomicNone()
        out[4 * N] = ac.GetShapeSize(y.GetShapeInfo()) + source.GetShapeInfo().shape[0]
        layout = ac.MakeLayout(ac.MakeShape(rows, 4), ac.MakeStride(4, ac.Std.Int[1]()))
        out[4 * N + 1] = ac.Crd2Idx(ac.MakeCoord(2, 3), layout) + ac.Std.get[0](layout.GetShape())
        out[4 * N + 2] = ac.Std.max(rows, 5) + ac.CeilDivision(rows, 3) + ac.GetBitCount[1](0xFF00000000000000)
        out[4 * N + 3] = ac.Std.is_same_v[np.float16, ac.half] + ac.Std.is_integral[np.int8].value * 2
        out[4 * N + 4] = layout(ac.MakeCoord(1, 2)) + y(0) + QUEUE.bufferNumber
        ac.Async[ac.EngineType.AIV, put](out + 4 * N + 5, rows)

    out = np.ones((5, N), np.float32)
    run(copies, (1, 4096), X, out, 8)
    strided = np.array([X[:8], X[32:40]])
    scalars = [256, 19, 19, 3, 7 + X[0], 8]
    assert_rows(out, X.reshape(8, 16).T, [0.5, *X[:16:2]], [X[16:24], X[32:40]], strided + 1, scalars)


@ac.aicore
def through(queue, tensor):
    queue.EnQue(tensor)
    return queue.DeQue[np.float32]()


@ac.aicore
def wait_for(event):
    number = ac.GetTPipePtr().FetchEventID(event)
    ac.SetFlag[event](number)
    ac.WaitFlag[event](number)


@full
@pytest.mark.parametrize("device", ["ascend950", "ascend910b"])
def test_queues_pools_events_and_other_cores(device):
    @ac.vector_kernel(mix=True)
    def resources(x: ac.gm[np.float32], out: ac.gm[np.float32]):
        pipe, block = ac.TPipe(), ac.GetBlockIdx()
        pool = ac.TBufPool[ac.TPosition.VECCALC]()
        inputs = ac.TQue[ac.TPosition.VECIN, 1, QUEUE]()
        passing = ac.TQueBind[ac.TPosition.VECIN, ac.TPosition.VECOUT, 1]()
        scratch = ac.TBuf[ac.TPosition.VECCALC]()
        pipe.InitBufPool(pool, 8 * N)
        pool.InitBuffer(inputs, 1, 4 * N)
        pool.InitBuffer(scratch, 4 * N)
        pipe.InitBuffer(passing, 1, 4 * N)

        a = inputs.AllocTensor[np.float32]()
        ac.DataCopy(a, in_gm(np.float32, x), N)
        a = through(inputs, a)
        if block == 0:
            y = scratch.Get[np.float32]()
        else:
            y = scratch.GetWithOffset[np.float32](N, 0)
        if ac.TILING_KEY_IS(7):
            ac.Adds(y, a, block, N)
        inputs.FreeTensor(a)
        wait_for(ac.HardEvent.V_MTE3)
        ac.DataCopy(in_gm(np.float32, out + block * N), y, N)
        event = ac.event_t(pipe.AllocEventID[ac.HardEvent.MTE3_S]())
        ac.set_flag(ac.PIPE_MTE3, ac.PIPE_S, event)
        ac.wait_flag(ac.PIPE_MTE3, ac.PIPE_S, event)
        pipe.ReleaseEventID[ac.HardEvent.MTE3_S](event)

        ac.CrossCoreSetFlag[0, ac.PIPE_MTE3](1)
        ac.CrossCoreWaitFlag(1)
        ac.SyncAll()
        b = passing.AllocTensor[np.float32]()
        ac.DataCopy(b, in_gm(np.float32, out + (1 - block) * N), N)
        b = through(passing, b)
        ac.DataCopy(in_gm(np.float32, out + (2 + block) * N), b, N)
        passing.FreeTensor(b)
        assert passing.HasIdleBuffer() and not inputs.HasTensorInQue()

    out = np.zeros((4, N), np.float32)
    run(resources, 2, X, out, device=device, tiling_key=7)
    assert_rows(out, X, X + 1, X + 1, X)


@full
def test_high_level_calls_with_shapes_tilings_and_configs():
    @ac.vector_kernel
    def high(x: ac.gm[np.float32], out: ac.gm[np.float32], tiling: ac.SoftMaxTiling, info: ac.SoftMaxShapeInfo):
        ub, rows, columns = ac.LocalMemAllocator[ac.Hardware.UB](), tiling.srcM, N // info.srcM
        a, y, z = loaded(ub, np.float32, x), zeros(ub, np.float32), zeros(ub, np.float32)
        scratch = ub.Alloc[np.uint8](4096)
        ac.SoftMax[np.float32](y, a, scratch, tiling, info)
        store(np.float32, out, 0, y)
        ac.SoftMax(y, a, scratch, ac.SoftMaxTiling(), ac.SoftMaxShapeInfo(rows, columns, rows, int(columns)))
        store(np.float32, out, 1, y)
        shape = [rows, columns]
        ac.ReduceMax[np.float32, ac.Pattern.Reduce.AR](z, a, scratch, shape, True)
        ac.Broadcast[np.float32, 2, 1](y, z, shape, (rows, 1))
        store(np.float32, out, 2, y)
        config = ac.CumSumConfig(isLastAxis=False, outputLastRow=False)
        ac.CumSum[np.float32, config](y, z, a, ac.CumSumInfo(rows, columns))
        store(np.float32, out, 3, y)
        ac.Arange(y, 0.5, 2, N)
        ac.ClampMax(z, y, 100, N)
        ac.Power(y, z, 2)
        store(np.float32, out, 4, y)
        ac.Sum(y, a, ac.SumParams(outter=rows, inner=columns, n=3))
        store(np.float32, out, 5, y)

    x, out = X.reshape(8, 16), np.zeros((6, N), np.float32)
    run(high, (1, 8192), x, out, (8, 16, *[0] * 14), (8, 16, 8, 16))
    softmax, squares = np.exp(x) / np.exp(x).sum(1, keepdims=True), np.minimum(0.5 + 2 * np.arange(N), 100) ** 2
    assert_rows(out, softmax, softmax, x.max(1).repeat(16), x.cumsum(0), squares, x[:, :3].sum(1), rtol=1e-5)


Reg = ac.Reg
ROUND_DOWN = Reg.CastTrait(Reg.RegLayout.UNKNOWN, Reg.SatMode.SAT, Reg.MaskMergeMode.ZEROING, ac.RoundMode.CAST_FLOOR)


@ac.simd_callee
def quartered(lanes, mask):
    whole = Reg.RegTensor[np.int32]()
    Reg.Muls(lanes, lanes, 0.25, mask)
    Reg.Cast[np.int32, np.float32, ROUND_DOWN](whole, lanes, mask)
    trait = Reg.CastTrait(mrgMode=Reg.MaskMergeMode.ZEROING, roundMode=ac.RoundMode.CAST_RINT)
    Reg.Cast[np.float32, np.int32, trait](lanes, whole, mask)


@ac.simd_vf
def in_registers(to: ac.ubuf[np.float32], source: ac.ubuf[np.float32], left: int):
    lanes, update = Reg.RegTensor[np.float32](), Reg.PostLiteral.POST_MODE_UPDATE
    while left > 0:
        mask = Reg.UpdateMask[np.float32](left)
        Reg.LoadAlign[np.float32, update](lanes, source, 64)
        quartered(lanes, mask)
        Reg.StoreAlign[np.float32, update](to, lanes, 64, mask)


@ac.simd_vf
def unaligned(to: ac.ubuf[np.float32], source: ac.ubuf[np.float32], is_short):
    lanes, ones = Reg.RegTensor[np.float32, Reg.RegTraitNumOne](), Reg.RegTensor[np.float32]()
    loading, storing = Reg.UnalignRegForLoad(), Reg.UnalignRegForStore()
    if is_short:
        mask = Reg.CreateMask[np.float32, Reg.MaskPattern.VL8]()
    else:
        mask = Reg.CreateMask[np.float32]()
    Reg.LoadUnAlignPre(loading, source + 3)
    Reg.LoadUnAlign(lanes, loading, source + 3)
    Reg.Duplicate(ones, 1)
    Reg.Add(lanes, lanes, ones, mask)
    target = to + 1
    Reg.StoreUnAlign(target, lanes, storing, 10)
    Reg.StoreUnAlignPost(target, storing, 0)


@ac.simd_vf
def in_c_registers(to: ac.ubuf[np.float32], source: ac.ubuf[np.float32]):
    lanes, left = ac.vector_float(), N
    for i in range(N // 64):
        mask = ac.asc_update_mask_b32(left)
        ac.asc_loadalign(lanes, source, i * 64)
        ac.asc_add_scalar(lanes, lanes, 5, mask)
        ac.asc_storealign(to, lanes, Reg.CreateAddrReg[np.float32](i, 64), mask)


@full
def test_registers_and_the_c_api():
    @ac.vector_kernel
    def registers(x: ac.gm[np.float32], out: ac.gm[np.float32], n: int):
        ac.asc_init()
        a, y = ac.ubuf_array(np.float32, N), ac.ubuf_array(np.float32, (3, N))
        ac.asc_copy_gm2ub(a, x, 4 * N)
        ac.asc_copy_gm2ub(y[0], out, 12 * N)
        ac.asc_sync()
        ac.asc_vf_call[in_registers](y[0], a, n)
        ac.asc_vf_call[unaligned](y[1], a, n > 0)
        in_c_registers(y[2], a)
        ac.asc_sync_notify(ac.PIPE_V, ac.PIPE_MTE3, ac.EVENT_ID0)
        ac.asc_sync_wait(ac.PIPE_V, ac.PIPE_MTE3, ac.EVENT_ID0)
        ac.asc_copy_ub2gm(out, y[0], 12 * N)
        ac.asc_sync()

    out = np.zeros((3, N), np.float32)
    run(registers, 1, X, out, 100)
    assert_rows(out, [*X[:100] // 4, 0], [0, *X[3:11] + 1, 0, 0], X + 5)


@full
def test_the_c_api_on_pointers():
    @ac.vector_kernel
    def pointers(x: ac.gm[np.float16], n: int):
        ac.asc_init()
        a = ac.ubuf_array(np.float16, N)
        ac.asc_copy_gm2ub_sync(a, x, 2 * N)
        ac.asc_mul_scalar_sync(a, a, 0.1, n)
        ac.asc_duplicate_sync(a[112:], 3, 16)
        ac.asc_copy_ub2gm_sync(x, a, 2 * N)

    x = X.astype(np.float16)
    wanted = [*x[:100] * 0.1, *x[100:112], *[3] * 16]
    run(pointers, 1, x, 100, device="ascend910b")
    assert x.tolist() == wanted


@ac.simt_callee
def summed(group, value):
    for reach in range(3):
        value += group.shfl_xor(value, 1 << reach)
    return value


@ac.simt_callee
def widened(pair):
    return ac.__e4m3x22float2(pair)


@full
def test_simt_maths_warps_short_vectors_and_groups():
    groups = ac.cooperative_groups

    @ac.simt_kernel
    def threads(x: ac.gm[np.float32], out: ac.gm[np.float32]):
        t = int(ac.threadIdx.x)
        value, out = x[t], out + t
        sine, cosine, exponent = np.float32(0), np.float32(0), np.int32(0)
        ac.sincosf(value, ac.address_of(sine), ac.address_of(cosine))
        out[0] = ac.fmaxf(sine, 0) + ac.powf(cosine, 2) * ac.ASCRT_PI_F
        out[N] = ac.frexpf(value, ac.address_of(exponent)) + np.float32(exponent)
        out[2 * N] = ac.normf(2, [value, 3]) + ac.__float2int_rd(value / 4)
        out[3 * N] = ac.asc_reduce_add(t) + ac.asc_shfl(t, 3) + ac.__popc(ac.asc_ballot(t % 4 == 0)) + ac.max(t, 5)
        four = ac.gm[ac.float4](x)[t // 4]
        four.y = -four.y
        if t % 2:
            two = ac.make_float2(four.x, 1)
        else:
            two = ac.float2(t, four.y)
        out[4 * N] = two.x + two.y
        pair = ac.__hfmax2(ac.__floats2half2_rn(value, 2), ac.make_half2(0.5, 2), ac.make_half2(1, 1))
        out[5 * N] = (pair * pair).y + ac.__hadd(pair.x, 1) + ac.__bfloat162float(ac.hsqrt(bfloat16(16)))
        packed = ac.__asc_cvt_float2_to_fp8x2(ac.make_float2(value, 0), ac.__ASC_SATFINITE, ac.__ASC_E4M3)
        pairs = ac.ubuf_array(np.uint16, N)
        pairs[t] = packed
        generic = ac.__cvta_ubuf_to_generic(ac.__cvta_generic_to_ubuf(pairs))
        out[6 * N] = widened(ac.ubuf[ac.float8_e4m3x2_t](generic)[t]).x
        block = groups.this_thread_block()
        tile = groups.tiled_partition[8](block)
        block.sync()
        out[7 * N] = summed(tile, value) + ac.max(tile.thread_rank(), np.uint64(2)) + block.group_dim().x
        out[8 * N] = ac.Simt.Sqrt(value) + ac.Simt.GetThreadIdx[0]() + ac.Simt.Max(value, 7)

    out, t = np.zeros((9, N), np.float32), np.arange(N)
    run(threads, (1, N), X, out)
    assert_rows(
        out,
        np.maximum(np.sin(X), 0) + np.cos(X) ** 2 * np.pi,
        sum(np.frexp(X)),
        np.hypot(X, 3) + X // 4,
        t.reshape(-1, 32).sum(1).repeat(32) + t // 32 * 32 + 3 + 8 + np.maximum(t, 5),
        np.where(t % 2, X[t // 4 * 4] + 1, t - X[t // 4 * 4 + 1]),
        25 + X / 2 + 2 + 4,
        X.astype(ml_dtypes.float8_e4m3fn),
        X.reshape(-1, 8).sum(1).repeat(8) + np.maximum(t % 8, 2) + N,
        np.sqrt(X) + t + np.maximum(X, 7),
        rtol=1e-5,
    )


@full
def test_atomics_on_each_type_and_dynamic_ub():
    dtypes = [np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float16, bfloat16]
    record = np.dtype([(f"of_{np.dtype(dtype).name}", dtype, 4) for dtype in dtypes], align=True)

    @ac.simt_callee
    def update(cells):
        ac.asc_atomic_add(cells, 1)
        ac.asc_atomic_max(cells + 1, int(ac.threadIdx.x))
        ac.asc_atomic_min(ac.address_of(cells[2]), 0)

    @ac.simt_kernel
    def atomics(cells: ac.gm[record], pairs: ac.gm[np.float16], small: ac.gm[ml_dtypes.float8_e4m3fn]):
        update(cells.of_int32)
        update(cells.of_uint32)
        update(cells.of_int64)
        update(cells.of_uint64)
        update(cells.of_float32)
        update(cells.of_float16)
        update(cells.of_bfloat16)
        ac.asc_atomic_cas(cells.of_int64 + 3, 1, 1 << 40)
        ac.Simt.AtomicOr(cells.of_uint32 + 3, 1 << 31)
        ac.asc_atomic_add(ac.gm[ac.half2](pairs), ac.make_half2(1, 0.5))
        shared = ac.dynamic_ubuf(np.uint32)
        if ac.threadIdx.x == 0:
            shared[0] = 0
        ac.asc_syncthreads()
        if ac.asc_atomic_inc(shared, 100) == 31:
            small[1] = small[0]

    cells, pairs, small = np.ones(1, record), np.zeros(2, np.float16), np.array([1.5, 0], ml_dtypes.float8_e4m3fn)
    run(atomics, (1, 32, 32), cells, pairs, small)
    assert [cells[name][0, :3].tolist() for name in record.names] == [[33, 31, 0]] * len(dtypes)
    assert (cells["of_int64"][0, 3], cells["of_uint32"][0, 3]) == (1 << 40, (1 << 31) + 1)
    assert (pairs.tolist(), small.tolist()) == ([32, 16], [1.5, 1.5])


@full
def test_each_class_has_a_name_of_the_manual():
    """A type that a call gives is spelled as clang names it, wherever the export declares a variable of it."""
    unit = Unit(settings.load_device(None))
    scopes = [(), ("Reg",), ("Simt",), ("cooperative_groups",)]
    entries = [api_names.find((*scope, name)) for scope in scopes for name in api_names.names_in(scope)]
    asked = [question(f"*static_cast<{entry.spelling}*>(nullptr)") for entry in entries if entry.kind == "type"]
    spellings = [type_names.of_answer(answer).cpp for answer in unit.ask_each(asked) if answer.type]
    assert len(spellings) > 100
    assert [spelling for spelling in spellings if re.search(NOT_THE_MANUALS, spelling)] == []


@full
def test_printf_and_dumps(capfd):
    @ac.vector_kernel
    def talk(x: ac.gm[np.float32], n: int):
        ac.printf("%d %ld %.1f %s %p\n", 3, n, 0.5, "words", x)
        ac.DumpTensor(in_gm(np.float32, x), 5, 4, ac.ShapeInfo(2, [2, n]))
        ac.ascendc_assert(n == 2, "n is %ld", n)

    run(talk, 1, np.array([1.5, 2.5, 3.5, 4.5], np.float32), 2)
    printed = capfd.readouterr().out
    assert printed.count("3 2 0.5 words 0x") == 2
    assert len(re.findall(r"\[3\.50*, ?4\.50*\]", printed)) == 2


TOO_LONG = ac.DataCopyParams(blockLen=70000)
TAKES = "this call takes {} where it is given {}, which does not fit".format
NO_FLOAT = "this call takes int32 where it is given float32; help: divide with //, or cast it with int()"
IN_BRACKETS = "; help: its template arguments, which go in [], may be missing or wrong"
WRONG_CALLS = {
    "ac.Adds(small, small, 300, 32)": TAKES("int8", 300),
    "ac.Duplicate(small, -129, 32)": TAKES("int8", -129),
    "ac.Muls(whole, whole, 0.5, 32)": TAKES("int32", 0.5),
    "ac.Adds(halves, halves, 1e6, 32)": TAKES("float16", 1e6),
    "small.SetValue(0, 200)": TAKES("int8", 200),
    "ac.Reg.Adds(lanes, lanes, 1 << 15, mask)": TAKES("int16", 32768),
    "ac.asc_atomic_add(x, 0.5)": TAKES("int32", 0.5),
    "ac.DataCopyParams(1, 70000, 0, 0)": TAKES("uint16", 70000),
    "ac.DataCopyParams(blockLen=-1)": TAKES("uint16", -1),
    "ac.Abs(halves, halves, [-1, 0], 1, ())": TAKES("uint64", -1),
    "ac.Muls(whole, whole, n / 2, 32)": NO_FLOAT,
    "ac.Add(halves, halves, halves, n / 2)": NO_FLOAT,
    "ac.asc_loadalign(lanes, ac.ubuf[np.int16](0), n / 2)": NO_FLOAT,
    "ac.DataCopyParams(blockLength=1)": "ac.DataCopyParams has no field 'blockLength' that can be set",
    "ac.dim3(1, y=1)": "ac.dim3 takes its arguments in order or its fields by name, but not both",
    "ac.Nop(cycles=1)": "a call of the API takes its arguments in order, and not by a name such as 'cycles'",
    "ac.Abs(halves, whole, 8)": "ac.Abs does not take (LocalTensor[float16], LocalTensor[int32], int)",
    "ac.Abs(x, [1, 2], 3, 4, 5, (6, 7))": "ac.Abs does not take (gm[int32], tuple, int, int, int, tuple)",
    "ac.Exp(whole, whole, 8)": (
        "ac.Exp does not take (LocalTensor[int32], LocalTensor[int32], int): "
        "this operation does not take this element type on the chosen chip"
    ),
    "ac.Reg.UpdateMask[np.int16](n - 1)": "this call changes the int that it is given, so that must be a variable",
    "ac.GetReduceMaxMinCount(one, two)": (
        "ac.GetReduceMaxMinCount does not take (float, float): the chosen chip does not have this call"
    ),
    "ac.__hadd(one, two)": (
        "ac.__hadd does not take (float, float) exactly, and has several forms that are as near; help: cast the numbers"
    ),
    "ac.expf(1e40)": TAKES("float32", 1e40),
    "ac.Abs(TOO_LONG)": "a number in ac.DataCopyParams(blockLen=70000) does not fit in uint16",
    "ac.Abs(ac.TQue[ac.TPosition.VECIN, 1, QUEUE]())": "ac.Abs does not take (TQue[TPosition.VECIN, 1, ...])",
    "ac.Abs(ac.GlobalTensor[np.int8]().GetPhyAddr())": "ac.Abs does not take (read-only gm[int8])",
    "halves()": "a LocalTensor[float16] cannot be called with ()",
    "halves.GetLenght()": "ac.LocalTensor.GetLenght is not emulated yet, or is not a name in Ascend C",
    "ac.make_int2(1, 2).length()": "int2 has no attribute 'length'",
    "ac.TQue[ac.TPosition.VECIN]()": f"ac.TQue[ac.TPosition.VECIN] does not take (){IN_BRACKETS}",
    "ac.LocalTensor()": f"ac.LocalTensor does not take (){IN_BRACKETS}",
    "ac.SetFlag(0)": f"ac.SetFlag does not take (int){IN_BRACKETS}",
    "ac.TBuf[ac.TPosition.VECIN]().Get()": f"TBuf[TPosition.VECIN].Get does not take (){IN_BRACKETS}",
}


@full
@pytest.mark.parametrize("call", WRONG_CALLS)
def test_a_wrong_call_gets_one_sentence(call, tmp_path):
    (tmp_path / "wrong.py").write_text(f"""
@ac.vector_kernel
def wrong(x: ac.gm[np.int32], n: int):
    small, whole, halves = ac.LocalTensor[np.int8](), ac.LocalTensor[np.int32](), ac.LocalTensor[np.float16]()
    lanes, mask, one, two = ac.Reg.RegTensor[np.int16](), ac.Reg.MaskReg(), 1.5, 2.5
    {call}
""")
    kernel = runpy.run_path(str(tmp_path / "wrong.py"), globals())["wrong"]
    with pytest.raises(spmd_ascend.CompileError) as refusal:
        print(kernel.source)
    (finding,) = refusal.value.findings
    said = "; ".join(filter(None, [finding.message, *(detail.text for detail in finding.details)]))
    assert (said, finding.locations[0].line) == (WRONG_CALLS[call], 6)
