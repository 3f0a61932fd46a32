"""What register code must not do, what the checker sees of it, and how it meets scalar code."""

import numpy as np
import pytest
from claims import on_device
from device import same, switch_cases
from programs import cited, kernels, marked

import spmd_ascend

pytestmark = pytest.mark.full

PRELUDE = """using namespace Reg;
#define UB(T) __ubuf__ T*
"""

# `x` has 100 defined elements of its 128, and `y`, which goes to GM, has 64. A fault has what its report must say.
QUIET = {
    "a load after a barrier": """Duplicate(a, 1); StoreAlign(x, a, all);
        LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); LoadAlign(b, x); StoreAlign(y, b, all);""",
    "a load into the register that was stored": "Duplicate(a, 1); StoreAlign(x, a, all); Load(a, x); Store(y, a);",
    "stored bytes in lanes that are dropped": "Duplicate(a, 1); Store(x + 36, a); Load(b, x); StoreAlign(y, b, tail);",
    "a tail that is masked at the store": "LoadAlign(a, x + 64); Exp(a, a, all); StoreAlign(y, a, tail);",
    "a tail that is masked in a sum": "LoadAlign(a, x + 64); ReduceSum(a, a, tail); StoreAlign(y, a, all);",
    "a load that runs past its buffer": "LoadAlign(a, x + 96); n = 4; StoreAlign(y, a, UpdateMask<float>(n));",
    "a tail selected away": "LoadAlign(a, x + 64); Duplicate(b, 0); Select(a, a, b, tail); StoreAlign(y, a, all);",
    "a comparison that a mask settles": """LoadAlign(a, x + 64); Compares<float, CMPMODE::NE>(m, a, 7, all);
        And(m, m, tail, all); Duplicate(b, 1, m); StoreAlign(y, b, all);""",
    "halves that are defined apart": """LoadAlign(a, x + 64); DeInterleave(a, b, a, a); n = 18;
        StoreAlign(y, a, UpdateMask<float>(n));""",
    "a store whose other lanes would overrun": "Duplicate(a, 1); n = 8; StoreAlign(y + 56, a, UpdateMask<float>(n));",
    "a packed store at the end": "Duplicate(a, 1); StoreAlign<float, StoreDist::DIST_PACK_B32>(y + 32, a, all);",
    "a gather of defined elements": "Arange((RegTensor<int>&)i, 64); Gather(a, x, i, tail); StoreAlign(y, a, all);",
}
LOUD = {
    "a sum that was never zeroed": (
        "uninitialized",
        "a register, declared with no value",
        "LoadAlign(a, x); Add(b, b, a, all); StoreAlign(y, b, all);",
    ),
    "a tail that is stored": (
        "uninitialized",
        "x[100]",
        "LoadAlign(a, x + 64); Abs(a, a, all); StoreAlign(y, a, all);",
    ),
    "a tail in a sum": ("uninitialized", "x[100]", "LoadAlign(a, x + 64); ReduceSum(a, a, all); Store(y, a, 1);"),
    "a tail that decides a mask": (
        "uninitialized",
        "x[100]",
        "LoadAlign(a, x + 64); Compares(m, a, 7, all); Duplicate(b, 1, m); StoreAlign(y, b, all);",
    ),
    "a tail in a cast": (
        "uninitialized",
        "x[100]",
        "LoadAlign(a, x + 64); Cast((RegTensor<int>&)b, a, all); StoreAlign(y, b, all);",
    ),
    "a tail as indices": (
        "uninitialized",
        "computes an address",
        "LoadAlign(i, (UB(uint32_t))x + 64); ShiftRights(i, i, 28, all); Gather(a, x, i, all);",
    ),
    "no LocalMemBar": (
        "pipe-race",
        "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>()",
        "Duplicate(a, 1); Store(x + 70, a, 1); LoadAlign(b, x + 64); StoreAlign(y, b, tail);",
    ),
    "the wrong LocalMemBar": (
        "pipe-race",
        "x[8]",
        "Duplicate(a, 1); StoreUnAlign(x, a, u, 9); StoreUnAlignPost(x, u, 0); "
        "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>(); Load(b, x - 1); Store(y, b, 1);",
    ),
    "a store past its buffer": ("out-of-bounds", "y[8:72]", "LoadAlign(a, x); StoreAlign(y + 8, a, all);"),
    "a scatter past its buffer": (
        "out-of-bounds",
        "y[64]",
        "LoadAlign(a, x); Arange((RegTensor<int>&)i, 1); Scatter(y, a, i, all);",
    ),
    "a load that is not aligned": ("misaligned", "4 bytes past", "LoadAlign(a, x + 1);"),
    "a broadcast that is not aligned": (
        "misaligned",
        "multiple of 16",
        "LoadAlign<float, LoadDist::DIST_E2B_B16>(a, x + 1);",
    ),
    "a gather outside UB": ("out-of-bounds", "outside", "Duplicate(i, 70000); Gather(a, x, i, all);"),
    "no LoadUnAlignPre": ("fault", "call LoadUnAlignPre", "LoadUnAlignPre(u, x + 1); LoadUnAlign(a, u, x + 9);"),
    "no StoreUnAlignPost": (
        "fault",
        "StoreUnAlignPost (",
        "LoadAlign(a, x); StoreUnAlign(y, a, u, 3); y += 8; StoreUnAlign(y, a, u, 3);",
    ),
    "two squeezes": (
        "fault",
        "must alternate",
        "Reg::ClearSpr<SpecialPurposeReg::AR>(); "
        "LoadAlign(a, x); for (int k = 0; k < 2; ++k) Squeeze<float, Reg::GatherMaskMode::STORE_REG>(a, a, all);",
    ),
    "a count beyond a register": ("fault", "count of Store is 65", "Store(x, a, 65);"),
    # This comes after the tails, because an undefined value in memory that was overrun is put down to the overrun.
    "a gather past its buffer": (
        "out-of-bounds",
        "reads x[130], past the end",
        "Duplicate(i, 130); Gather(a, x, i, all); StoreAlign(y, a, all);",
    ),
    "a negative shift": ("fault", "scalarValue of ShiftLefts is -1", "ShiftLefts(i, i, -1, all);"),
}
UNALIGNED_BASE = "Duplicate(i, 0); Gather(a, x + 1, i, all);"
BODIES = [*QUIET.values(), *(f"{code}  // HERE" for _, _, code in LOUD.values()), UNALIGNED_BASE]
VECTOR_FUNCTION = """
__simd_vf__ void vf{index}(UB(float) x, UB(float) y, uint32_t n) {{
    RegTensor<float> a, b; RegTensor<uint32_t> i; UnalignReg u;
    MaskReg m, all = CreateMask<float>(), tail = UpdateMask<float>(n);
    {body}
}}"""
CALL = "asc_vf_call<vf{index}>((UB(float))x.GetPhyAddr(), (UB(float))y.GetPhyAddr(), 36)"
CHECKED = f"""{PRELUDE}
{"".join(VECTOR_FUNCTION.format(index=index, body=body) for index, body in enumerate(BODIES))}
__global__ __vector__ void k(__gm__ float* out, int which) {{
    InitSocState();
    LocalMemAllocator<> ub;
    auto x = ub.Alloc<float>(128);
    auto y = ub.Alloc<float>(64);
    Duplicate(x, 1.f, 100);
    Duplicate(y, 1.f, 64);
    switch (which) {{ {switch_cases(CALL.format(index=index) for index in range(len(BODIES)))} }}
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), y, 64);
}}"""


@pytest.fixture(scope="module")
def any_body():
    """The kernel that runs one of BODIES."""
    return kernels(CHECKED).k


@pytest.fixture(scope="module")
def checked():
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as runtime:
        yield runtime


def findings_of(runtime, kernel, *arguments):
    out = runtime.aclrtMalloc(256)
    kernel[1](out, *arguments)
    try:
        runtime.aclrtSynchronizeDevice()
    except spmd_ascend.AclError as error:
        return error.findings
    return []


@pytest.mark.parametrize("name", QUIET)
def test_sound_code_is_quiet(checked, any_body, name):
    assert "\n".join(map(str, findings_of(checked, any_body, [*QUIET].index(name)))) == ""


@pytest.mark.parametrize("name", LOUD)
def test_a_mistake_is_named(checked, any_body, name):
    (kind, words, _), index = LOUD[name], [*LOUD].index(name)
    (finding,) = findings_of(checked, any_body, len(QUIET) + index)
    assert finding.kind == kind and words in str(finding), str(finding)
    assert "zeroed" in name or sorted(marked(CHECKED))[index] in cited([finding]), str(finding)


def test_a_base_that_is_not_aligned_is_only_a_warning(checked, any_body):
    with pytest.warns(RuntimeWarning, match="the manual asks for a multiple of 32"):
        assert findings_of(checked, any_body, BODIES.index(UNALIGNED_BASE)) == []


MEETING = (
    PRELUDE
    + """
template <typename T> __simd_vf__ void keep_mask(UB(uint8_t) to) { StoreAlign(to, MoveMask<T>()); }

__global__ __vector__ void masks(__gm__ uint8_t* out, uint64_t high, uint64_t low) {
    InitSocState();
    auto bytes = Ub<uint8_t>(0);
    UB(uint8_t) at = (UB(uint8_t))bytes.GetPhyAddr();
    WaitFlag<HardEvent::S_V>(0);
    SetVectorMask<half>(high, low);
    asc_vf_call<keep_mask<half>>(at);
    asc_vf_call<keep_mask<float>>(at + 32);
    ResetMask();
    asc_vf_call<keep_mask<half>>(at + 64);
    SetFlag<HardEvent::S_V>(0);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), bytes, 96);
}

__aicore__ inline void scale(RegTensor<float>& x, float factor, MaskReg& mask) { MicroAPI::Muls(x, x, factor, mask); }
__aicore__ inline void negate(__local_mem__ float* at) {
    MicroAPI::RegTensor<float> x;
    MicroAPI::MaskReg all = MicroAPI::CreateMask<float>();
    MicroAPI::DataCopy(x, at);
    MicroAPI::Neg(x, x, all);
    MicroAPI::DataCopy(at, x, all);
}
__simd_vf__ void count_quarter(UB(float) at) {
    RegTensor<float> x; UnalignReg u;
    Reg::ClearSpr<SpecialPurposeReg::AR>();
    LoadAlign(x, at);
    Squeeze<float, Reg::GatherMaskMode::STORE_REG>(x, x, CreateMask<float, MaskPattern::Q>());
    StoreUnAlign(at, x, u);
    StoreUnAlignPost(at, u);
}
struct Scaler {
    TPipe pipe;
    LocalTensor<float> values = Ub<float>(0);
    float factor = 2;
    __aicore__ void Run(uint32_t first, uint32_t left) {
        if (left > 0)
        __VEC_SCOPE__
        {
            RegTensor<float> x;
            auto at = (__local_mem__ float*)values[first].GetPhyAddr();
            for (uint16_t i = 0, count = CeilDivision(left, 64); i < count; ++i) {
                MaskReg mask = UpdateMask<float>(left);
                DataCopy(x, at + 64 * i);
                scale(x, factor, mask);
                DataCopy(at + 64 * i, x, mask);
            }
        }
        else Trap();
        factor += 1;
    }
};

__global__ __vector__ void scopes(__gm__ float* data, __gm__ int64_t* kept) {
    Scaler scaler;
    DataCopy(scaler.values, Gm(data), 256);
    Order<HardEvent::MTE2_V>();
    scaler.Run(0, 100);
    scaler.Run(128, 70);
    VF_CALL<negate>((UB(float))scaler.values.GetPhyAddr());
    VF_CALL<count_quarter>((UB(float))scaler.values.GetPhyAddr());
    *kept = GetSpr<SpecialPurposeReg::AR>();
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(data), scaler.values, 256);
}

__global__ __vector__ void reads_a_scope(__gm__ float* out, bool waits) {
    InitSocState();
    UB(float) at = (UB(float))Ub<float>(0).GetPhyAddr();
    __VEC_SCOPE__ { RegTensor<float> x; Duplicate(x, 5); Store(at, x); }  // HERE
    if (waits) Order<HardEvent::V_S>();
    *out = *at;  // HERE
}
"""
)


@on_device("reg", MEETING)
def test_vfs_and_scalar_code(checked, ops):
    words, out = np.array([0x0123456789ABCDEF, 0xFEDCBA9876543210], np.uint64), np.zeros(96, np.uint8)
    ops.masks[1](out, int(words[1]), int(words[0]))
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    same(np.unpackbits(out, bitorder="little"), np.r_[np.repeat(bits, 2), np.repeat(bits[:64], 4), [1] * 256])

    data, kept = np.arange(256, dtype=np.float32), np.zeros(1, np.int64)
    ops.scopes[1](data, kept)
    same(data, np.arange(256.0) * np.repeat([-2, 2, 1, 3, 1], [64, 36, 28, 70, 58]))
    same(kept, 64)

    ops.reads_a_scope[1](data, True)
    same(data[0], 5)
    assert findings_of(checked, ops.reads_a_scope, True) == []
    (race,) = findings_of(checked, ops.reads_a_scope, False)
    assert "race" in race.kind and marked(MEETING) <= cited([race]), str(race)


REFUSED = {
    "does not take this element type": "RegTensor<int8_t> x; Mul(x, x, x, m);",
    "not that of its RegTensor": "LoadAlign(a, (UB(half))at);",
    "only MaskMergeMode::ZEROING": "Sub<float, MaskMergeMode::MERGING>(a, a, a, m);",
    "does not convert between": "RegTensor<uint8_t> x; Cast(x, a, m);",
    "does not take this RoundMode": "RegTensor<int> x; static constexpr CastTrait t{}; Cast<int, float, t>(x, a, m);",
    "RegLayout is ZERO or ONE": "RegTensor<half> x; ExpSub<float, half, RegLayout::TWO>(a, x, x, m);",
    "RegTraitNumTwo is for": "RegTensor<float, RegTraitNumTwo> x;",
    "only PostLiteral::POST_MODE_UPDATE": "LoadAlign<float, PostLiteral::POST_MODE_NORMAL>(a, at, 64);",
    "this pair of MemType": "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_LOAD>();",
}


def test_what_the_manual_lacks_does_not_compile():
    lines = "".join(f"{{ {code} }}  // HERE\n" for code in REFUSED.values())
    source = f"{PRELUDE}__simd_vf__ void vf(UB(float) at) {{ RegTensor<float> a; MaskReg m;\n{lines}}}"
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(source)
    assert [words for words in REFUSED if words not in str(caught.value)] == []
    assert marked(source) <= cited(caught.value.findings)


@pytest.mark.parametrize(
    ("body", "device", "words"),
    [
        ("PipeBarrier<PIPE_ALL>();", "ascend950", "calls PipeBarrier, which only a kernel's scalar code can"),
        ("", "ascend910b", "only architecture 3510 has vector registers"),
    ],
)
def test_the_limits_of_a_scope(body, device, words):
    source = f"__global__ __vector__ void k() {{\n__VEC_SCOPE__ {{ {body} }}  // HERE\n}}"
    with pytest.raises(spmd_ascend.CompileError, match=words) as caught:
        kernels(source, device=device)
    assert marked(source) <= cited(caught.value.findings)


def test_registers_on_a_chip_with_none_give_that_error_alone():
    source = f"""{PRELUDE}__simd_vf__ void vf(UB(half) at) {{
        RegTensor<half> a;  // HERE
        StoreAlign(at, a, CreateMask<half>());
    }}"""
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(source, device="ascend910b")
    (finding,) = caught.value.findings
    assert (finding.message, cited([finding])) == ("only architecture 3510 has vector registers", marked(source))


def test_a_program_may_declare_common_names_before_the_include():
    kernel = "__global__ __vector__ void k() {}"
    assert spmd_ascend.compile(
        source="enum { BOOL, BF16, VL, Lane, Flag, r };\n#include <kernel_operator.h>\n" + kernel
    ).k
