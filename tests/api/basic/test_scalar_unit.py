"""What scalar code computes and asks: bit counts, casts, limits, special registers, tensors, layouts and tiling."""

import ml_dtypes
import numpy as np
import pytest
from claims import in_program, on_device
from device import BF16, C_TYPES, every, matches, same, samples
from programs import HEADERS, run

import spmd_ascend
from spmd_ascend.compiler.frontend import header_aliases

SCALARS = """
__global__ __vector__ void bits(__gm__ uint64_t* in, __gm__ int64_t* out, int count) {
    for (int i = 0; i < count; ++i, out += 15) {
        const uint64_t x = in[i];
        out[0] = GetBitCount<1>(x), out[1] = ScalarGetCountOfValue<0>(x), out[2] = GetSFFValue<1>(x);
        out[3] = ScalarGetSFFValue<0>(x), out[4] = CountLeadingZero(x), out[5] = ScalarCountLeadingZero(~x);
        out[6] = CountBitsCntSameAsSignBit(x), out[7] = CeilDivision(i, 7) + CeilDivision(i, 0);
        out[8] = AlignUp(i, 8) + 1000 * DivCeil(i, 3) + 1000000 * Ceil(i, 5);
        if ASC_IS_AIC { continue; }
        if ASC_IS_AIV { out[9] = bcnt1(x), out[10] = bcnt0(x), out[11] = sff1(x), out[12] = sff0(x); }
        out[13] = clz(x), out[14] = sflbits(x);
    }
}
__global__ __vector__ void narrow(__gm__ float* in, __gm__ int* whole, __gm__ half* odd,
                                  __gm__ bfloat16_t* brief, int count) {
    for (int i = 0; i < count; ++i, whole += 4) {
        whole[0] = Cast<float, int32_t, RoundMode::CAST_RINT>(in[i]);
        whole[1] = Cast<float, int32_t, RoundMode::CAST_FLOOR>(in[i]);
        whole[2] = Cast<float, int32_t, RoundMode::CAST_CEIL>(in[i]);
        whole[3] = ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(in[i]);
        odd[i] = Cast<float, half, RoundMode::CAST_ODD>(in[i]);
        if (i % 2) brief[i] = Cast(in[i]);
        else brief[i] = ToBfloat16(in[i]);
    }
}
__global__ __vector__ void widen(__gm__ uint8_t* in, __gm__ float* out) {
    for (int i = 0; i < 256; ++i) {
        out[i] = Cast(((fp8_e4m3fn_t*)in)[i]), out[256 + i] = Cast(((fp8_e5m2_t*)in)[i]);
        out[512 + i] = Cast(((fp4x2_e2m1_t*)in)[i]), out[768 + i] = Cast(((fp4x2_e1m2_t*)in)[i]);
        out[1024 + i] = ToFloat(((bfloat16_t*)in)[i / 2]);
    }
}
"""


@pytest.mark.full
@on_device("basic.scalar", SCALARS)
def test_bit_counts_and_casts(rt, ops):
    words = np.concatenate([samples(np.uint64, count=200)[0], ~samples(np.uint64, count=200)[0]])
    out = np.zeros((len(words), 15), np.int64)
    ops.bits[1](words, out, len(words))
    for i, text in enumerate(f"{word:064b}" for word in words):
        run_of = {bit: len(text) - len(text.lstrip(bit)) for bit in "01"}
        counts = [text.count("1"), text.count("0"), text[::-1].find("1"), text[::-1].find("0"), *run_of.values()]
        rounded = -(i // -8) * 8 - 1000 * (i // -3) - 1000000 * (i // -5)
        like_sign = run_of[text[0]] % 64 - 1
        same(out[i], [*counts, like_sign, -(i // -7), rounded, *counts[:5], like_sign], text)

    (x,) = samples(np.float32, count=2000)
    whole, odd, brief = np.zeros((len(x), 4), np.int32), np.zeros(len(x), np.float16), np.zeros(len(x), BF16)
    ops.narrow[1](x, whole, odd, brief, len(x))
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        exact = np.stack([np.rint(wide), np.floor(wide), np.ceil(wide), np.trunc(wide + np.copysign(0.5, wide))], 1)
        same(whole, np.clip(np.nan_to_num(exact), -(2**31), 2**31 - 1))
        same(brief, x.astype(BF16))
        near = x.astype(np.float16)
        towards_zero = near.view(np.uint16) - (abs(near) > abs(x))
        fits = abs(x) <= 65504
        same(odd[fits], (towards_zero | (near != x)).view(np.float16)[fits])

    codes, out = every(np.uint8), np.zeros((5, 256), np.float32)
    ops.widen[1](codes, out)
    small = [codes.view(ml_dtypes.float8_e4m3fn), codes.view(ml_dtypes.float8_e5m2)]
    small += [(codes & 15).view(ml_dtypes.float4_e2m1fn), (codes & 7) * np.where(codes & 8, -0.25, 0.25)]
    same(out, np.array([values.astype(np.float32) for values in (*small, codes.view(BF16).repeat(2))]))


LIMITED = [np.dtype(dtype) for dtype in (np.int8, np.uint16, np.int32, np.float16, BF16, np.float32)]
SYSTEM = """
__aicore__ void Add(int64_t* to, int value) { *to += value; }
__global__ __vector__ void system_values(__gm__ int64_t* out) {
    InitSocState();
    KERNEL_TASK_TYPE(1, KERNEL_TYPE_AIV_ONLY);
    out += 16 * GetBlockIdx();
    uint32_t version;
    GetArchVersion(version);
    const int64_t before = GetSystemCycle(), here = GetProgramCounter();
    const int64_t values[] = {get_block_idx(), GetBlockNum() + get_block_num(), GetSubBlockIdx(), GetSubBlockNum(),
        GetTaskRatio() + GetTaskRation(), GetVecLen(), GetDataBlockSizeInBytes(), GetUBSizeInBytes(),
        GetRuntimeUBSize(), version, GetSystemCycle() >= before, likely(GetProgramCounter() != here),
        TOTAL_UB_SIZE, AscendC::g_coreType == AIV && ::g_coreType != AIC};
    for (int64_t value : values) *out++ = value;
    Async<EngineType::AIV, static_cast<void (*)(int64_t*, int)>(Add)>(out, 1);
    Async<EngineType::AIC, static_cast<void (*)(int64_t*, int)>(Add)>(out, 2);
}
template <typename T> __aicore__ void Limits(T* out) {
    using L = NumericLimits<T>;
    constexpr T most = L::Max();
    out[0] = most, out[1] = L::Lowest(), out[2] = L::Min();
    constexpr bool is_bfloat = IsSameType<T, bfloat16_t>::value;
    if constexpr (SupportType<T, half, float>() || is_bfloat) {
        out[3] = L::Infinity(), out[4] = L::NegativeInfinity(), out[5] = L::DeNormMin();
        out[6] = L::QuietNaN(), out[7] = L::SignalingNaN();
    }
    L::Lowest(Ub<T>(0), 32);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out + 64), Ub<T>(0), 32);
}
__simd_vf__ void KeepFive() {
    Reg::RegTensor<int> all, kept;
    uint32_t count = 5;
    Reg::MaskReg mask = Reg::UpdateMask<int>(count);
    Reg::Duplicate(all, 1);
    Reg::Squeeze<int, Reg::GatherMaskMode::STORE_REG>(kept, all, mask);
}
__global__ __vector__ void control(__gm__ int64_t* out, __gm__ half* sums) {
    InitSocState();
    Duplicate(Ub<half>(0), half(60000), 16);
    for (int i = 0; i < 2; ++i) {
        if (i == 0) SetCtrlSpr<48, 48>(1);
        else ResetCtrlSpr<48, 48>();
        Adds(Ub<half>(4096)[16 * i], Ub<half>(0), half(60000), 16);
        out[i] = GetCtrlSpr<0, 63>();
    }
    SetCtrlSpr<59, 60>(1);
    out[2] = GetCtrlSpr<56, 63>();
    ResetCtrlSpr<59, 60>();
    ClearSpr<SpecialPurposeReg::AR>();
    asc_vf_call<KeepFive>();
    out[3] = GetSpr<SpecialPurposeReg::AR>();
    ClearSpr<SpecialPurposeReg::AR>();
    out[4] = GetSpr<SpecialPurposeReg::AR>();
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(sums), Ub<half>(4096), 32);
}
__global__ __vector__ void overflow_bit(__gm__ int64_t* out) { *out = GetCtrlSpr<48, 48>(); }
""" + "".join(
    f"__global__ __vector__ void limits_{name}(__gm__ {name}* out) {{ Limits(out); }}\n"
    for name in map(C_TYPES.get, LIMITED)
)


@pytest.mark.full
@on_device("basic.sysvar basic.spr", SYSTEM)
def test_system_values_limits_and_the_control_register(rt, ops):
    out = np.zeros((3, 16), np.int64)
    ops.system_values[3](out)
    ub = 248 << 10
    same(out[:, :15], [[block, 6, 0, 1, 2, 256, 32, ub, ub, 0x3510, 1, 1, ub, 1, 1] for block in range(3)])
    for dtype in LIMITED:
        out = np.zeros(96, dtype)
        ops[f"limits_{C_TYPES[dtype]}"][1](out)
        info = np.iinfo(dtype) if dtype.kind in "iu" else ml_dtypes.finfo(dtype)
        same(out[64:], info.min)
        if dtype.kind in "iu":
            same(out[:3], [info.max, info.min, info.min])
            continue
        same(out[:6], [info.max, info.min, info.smallest_normal, np.inf, -np.inf, info.smallest_subnormal])
        bits = out.view(f"u{dtype.itemsize}")
        same(bits[6:8], [bits[3] | 1 << info.nmant - 1, bits[3] | 1 << info.nmant - 2])
    out, sums = np.zeros(5, np.int64), np.zeros((2, 16), np.float16)
    ops.control[1](out, sums)
    same(out, [1 << 60 | 1 << 48, 1 << 60, 1 << 3, 20, 0])
    same(sums, [[np.inf], [65504]])
    ops.overflow_bit[1](out)
    same(out[0], 1)


SATURATION = """
__global__ __vector__ void k(__gm__ half* sums, __gm__ int* flags) {
    Duplicate(Ub<half>(0), half(60000), 16);
    for (int saturates = 1; saturates >= 0; --saturates) {
        SetSaturationFlag<SaturationMode::FLOAT>(saturates);
        SetSaturationFlag<SaturationMode::CAST>(!saturates);
        Adds(Ub<half>(4096)[16 * saturates], Ub<half>(0), half(60000), 16);
        flags[saturates] = 10 * GetSaturationFlag<SaturationMode::FLOAT>() + GetSaturationFlag<SaturationMode::CAST>();
    }
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(sums), Ub<half>(4096), 32);
    Order<HardEvent::MTE3_MTE2>();
    DataCopyPad(Ub<half>(0), Gm(sums), {1, 2, 0, 0, 0}, {true, 0, 0, 5});
    flags[2] = Ub<half>(0).GetValue(15) > half(65504);
}"""


@pytest.mark.full
@on_device("basic.spr", SATURATION, device="ascend910b")
def test_the_older_chip_has_saturation_flags_and_pads_with_the_first_element(ops):
    sums, flags = np.zeros((2, 16), np.float16), np.zeros(3, np.int32)
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b"):
        ops.k[1](sums, flags)
    same(sums, [[np.inf], [65504]])
    same(flags, [1, 10, 1])


# Each is an expression and its value.
FACTS = {
    "ub.GetSize() + ub.operator[](3).GetSize()": 61,
    "ub[8].GetLength()": 96,
    "ub.GetPhyAddr(2) - Ub<int>(0).GetPhyAddr()": 72,
    "ub.GetPosition()": 10,
    "(ub.SetValue(1, 0x7F3), ub(2) = 5, ub.GetValue(1) + ub.GetValue(2))": 0x7F8,
    "ub.ReinterpretCast<int4b_t>().GetSize()": 256,
    "ub.ReinterpretCast<int4b_t>()[8].GetValue(1)": -1,
    "(ub.ReinterpretCast<int4b_t>().SetValue(9, -8), ub.GetValue(1))": 0x783,
    "(other.SetAddrWithOffset(ub, 2), other.GetValue(0))": 5,
    "(other.SetBufferLen(64), other.GetSize())": 32,
    "(other.SetSize(7), other.SetUserTag(30), other.GetSize() + other.GetUserTag())": 37,
    "(ub.SetShapeInfo(ShapeInfo(2, sizes)), GetShapeSize(ub.GetShapeInfo()))": 12,
    "(gm.SetShapeInfo({2, sizes, 1, sizes + 1, DataFormat::NZ}), gm.GetShapeInfo().originalShape[0])": 4,
    "(gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE), gm[1].GetSize() + gm.GetValue(0))": 9 + 64,
    "gm.ReinterpretCast<half>().GetSize()": 40,
    "(char*)gm.GetPhyAddr(3) - (char*)gm.GetPhyAddr()": 24,
    "complex64(1, 2).imag + complex32(3).real": 5,
    "list.GetSize()": 2,
    "(list.GetDesc(desc, 1), desc.GetDim() * 10 + desc.GetIndex())": 31,
    "desc.GetShape(2) * 100 + desc.GetDataObj().GetSize()": 630,
    "desc.GetDataPtr() - list.GetDataPtr<float>(0)": 64,
    "layout(MakeCoord(11, 12))": 129,
    "Crd2Idx(Coord<int, int>(1, 2), Shape<int, int>(3, 4), Stride<int, int>(20, 5))": 30,
    "decltype(Crd2Idx(Std::Int<7>{}, fixed))::value": 3 * 16 + 1,
    "Std::get<1>(Std::get<1>(layout.layout().GetShape())) + Std::get<0>(fixed.GetStride())": 21,
    "is_layout<decltype(layout)>::value + 2 * is_layout<int>::value": 1,
    "is_tensorTrait<TensorTrait<int>>::value + 2 * is_tensorTrait<Layout<int, int>>::value": 1,
    "(trait.SetLayout(MakeLayout(MakeShape(9), MakeStride(1))), Std::get<0>(trait.GetLayout().GetShape()))": 9,
    "LocalTensor<decltype(MakeTensorTrait<int, TPosition::VECIN>(fixed))>(128).GetSize()": 50,
    "BinaryRepeatParams{1, 2, 3, 4, 5, 6}.src0RepStride * 10 + UnaryRepeatParams().dstRepStride": 58,
}
TENSORS = f"""
__global__ __vector__ void facts(__gm__ int64_t* out, __gm__ int64_t* words) {{
    LocalTensor<int> ub(TPosition::VECOUT, 64, 32);
    LocalTensor<int16_t> other;
    GlobalTensor<int64_t> gm;
    gm.SetGlobalBuffer(words, 10);
    const uint32_t sizes[] = {{3, 4}};
    uint64_t shape[4];
    ListTensorDesc list;
    list.Init(words, 80, 2);
    TensorDesc<float> desc;
    desc.SetShapeAddr(shape);
    const auto layout = MakeLayout(MakeShape(MakeShape(2, 4), MakeShape(3, 5)),
                                   MakeStride(MakeStride(3, 6), MakeStride(1, 24)));
    const auto fixed = MakeLayout(MakeShape(Std::Int<4>{{}}, Std::Int<2>{{}}),
                                  MakeStride(Std::Int<16>{{}}, Std::Int<1>{{}}));
    auto trait = MakeTensorTrait<half, TPosition::VECIN>(MakeLayout(MakeShape(1), MakeStride(1)));
    {" ".join(f"out[{index}] = {expression};" for index, expression in enumerate(FACTS))}
    ub[1].Print(2);
}}
__global__ __vector__ void traits(__gm__ int* x, __gm__ int* y) {{
    GlobalTensor<TensorTrait<int>> from, to;
    from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
    InitOutput(Gm(y + 8), 3, 7);
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, 32);
    auto ub = queue.AllocTensor<TensorTrait<int>>();
    DataCopy(ub, from[1], ub.GetSize());
    queue.EnQue(ub);
    DataCopy(to, queue.DeQue<TensorTrait<int>>(), 8);
    queue.FreeTensor(ub);
}}"""


@pytest.mark.full
@on_device("basic.tensor basic.aux_types basic.copy", TENSORS)
def test_tensors_lists_and_layouts(checked_rt, ops, capfd):
    out = np.zeros(len(FACTS), np.int64)
    ops.facts[1](out, np.array([64, 2, 7, 8, 3 | 1 << 32, 1, 5, 6, 4096, 4352], np.int64))
    for found, (expression, wanted) in zip(out, FACTS.items(), strict=True):
        same(found, wanted, expression)
    assert "0000: 1923 5\n" in capfd.readouterr().out
    y = np.zeros(12, np.int32)
    ops.traits[1](np.arange(9, dtype=np.int32), y)
    same(y, [*range(1, 9), 7, 7, 7, 0])


PROGRAM = r"""
struct Part { int scale; };
struct Tiling { int first; Part part; int sizes[2]; };
__global__ __vector__ void k(GM_ADDR out, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(Tiling);
    REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR == 2", Part);
    GET_TILING_DATA(whole, tiling);
    GET_TILING_DATA_WITH_STRUCT(Part, start, tiling);
    GET_TILING_DATA_MEMBER(Tiling, sizes, sizes, tiling);
    printf("%d %d %d %d %d\n", whole.part.scale, start.scale, sizes[1], TILING_KEY_IS(2), TILING_KEY_LIST(1, 3));
    int* values = (int*)out;
    DumpTensor(Gm(values), 4, 2);
    DumpAccChkPoint(Gm(values), 5, 1, 2);
}
__global__ __vector__ void unregistered(GM_ADDR tiling) {
    REGISTER_NONE_TILING;
    MetricsProfStart(), MarkStamp<PIPE_V, 3>(), PrintTimeStamp(70000), MetricsProfStop();
    GET_TILING_DATA_PTR_WITH_STRUCT(Tiling, all, tiling);
    COPY_TILING_WITH_STRUCT(Part, all->part, part);
    COPY_TILING_WITH_ARRAY(int, 2, all->sizes, sizes);
    assert(all->first == 1, "unseen\n");
    ascendc_assert(part->scale == 2, "unseen\n");
    ASSERT(no such expression);
    printf("%d %d\n", part->scale, (*sizes)[0]);
    if (TILING_KEY_IS(9)) Trap();
}
uint8_t* NewTiling() {
    uint8_t* tiling = (uint8_t*)GmAlloc(sizeof(Tiling));
    *(Tiling*)tiling = {1, {2}, {3, 4}};
    return tiling;
}
int main() {
    uint8_t* tiling = NewTiling();
    SetKernelMode(KernelMode::AIV_MODE);
    ICPU_SET_TILING_KEY(3);
    ICPU_RUN_KF(k, 1, tiling, tiling);
    GmFree(tiling);
    tiling = NewTiling();
    ICPU_SET_TILING_KEY(9);
    ICPU_RUN_KF(unregistered, 1, tiling);  // its trap ends the program
}
"""


@in_program("basic.kernel_tiling basic.debug", PROGRAM)
def test_tiling_dumps_and_every_header_in_a_program_for_cpu_mode(program, tmp_path):
    paths = [path for path in header_aliases.texts("device") if path.startswith("basic_api/")]
    assert paths
    names = [name for path in paths for name in (path.removeprefix("basic_api/"), path)]
    includes = "".join(f'#include "{name}"\n' for name in ("tikicpulib.h", *names))
    done = run(tmp_path, includes + program.text, "-DASCENDC_TIME_STAMP_ON")
    printed = r"2 1 4 0 1\n.*desc=4.*\n\[1, 2\]\n.*desc=5.*\n\[2, 3\]\ndescId is 70000, .*\n2 3\n"
    assert done.stdout, done.stderr
    matches(program.without_marks(done.stdout), rf"\A{printed}\Z")
    assert done.lines_of("assert") >= {(HEADERS + includes + PROGRAM).partition("Trap()")[0].count("\n") + 1}
