"""Loads, stores, masks, and operations that move lanes. Each model gives the bytes at the start of `out`."""

import numpy as np
import pytest
from claims import on_device
from device import same
from vector_functions import BLANK, Snippets, dtype_of, lanes_of, masks, random_rows

import spmd_ascend

pytestmark = pytest.mark.full

U8, U16, U32, U64, PAIR = "uint8_t", "uint16_t", "uint32_t", "uint64_t", "uint64_t, RegTraitNumTwo"
UPDATE, NORMAL = "PostLiteral::POST_MODE_UPDATE", "PostLiteral::POST_MODE_NORMAL"
BARRIER = "LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>();"
BLOCKS = "T, DataCopyMode::DATA_BLOCK_COPY"
CASES = {}


class Given:
    """One round's operands. `ub` is all that `in` points to, and `a` the start of it."""

    def __init__(self, register, ub, b, d, bits):
        self.lanes = lanes_of(register)
        self.ub, self.b, self.d, self.bits = ub, b[: self.lanes], d[: self.lanes], bits
        self.a, self.on = ub[: self.lanes], bits[:: 256 // self.lanes]

    def blank(self, count, dtype=None):
        dtype = np.dtype(dtype or self.a.dtype)
        return np.full(count * dtype.itemsize, BLANK, np.uint8).view(dtype)

    def stored(self, values, on=None):
        return np.where(self.on if on is None else on, values, self.blank(len(values), values.dtype))

    def placed(self, places, values):
        out = self.blank(1024 // self.a.itemsize)
        out[places] = values
        return out

    def blocks(self, stride, first=0):
        return (np.arange(8)[:, None] * stride + first) * (self.lanes // 8) + np.arange(self.lanes // 8)


def case(registers, code, model):
    CASES.update({(register, code): model for register in registers})


def mask_case(registers, code, model):
    case(registers, f"{code}; StoreAlign(out, m); return", lambda x: packed(model(x)))


def packed(bits):
    return np.packbits(np.asarray(bits, bool), bitorder="little")


def unpacked(values):
    return np.unpackbits(values.view(np.uint8), bitorder="little")


def spread(on):
    return np.kron(on, np.arange(256 // len(on)) == 0)


def woven(a, b):
    return np.stack([a, b], axis=1).ravel()


def padded(values, lanes):
    return np.pad(values, (0, lanes - len(values)))


for bits, register in ((8, U8), (16, U16), (32, U32)):
    load, store = "LoadAlign<T, LoadDist::DIST_{}_B" + f"{bits}>", "StoreAlign<T, StoreDist::DIST_{}_B" + f"{bits}>"
    case([register], load.format("BRC") + "(d, in + 3)", lambda x: np.full(x.lanes, x.ub[3]))
    case([register], load.format("UNPACK") + "(d, in)", lambda x: woven(x.a, 0 * x.a)[: x.lanes])
    case(
        [register],
        load.format("DINTLV") + "(d, a, in); StoreAlign(out + R::LANES, a, all)",
        lambda x: np.r_[x.ub[: 2 * x.lanes : 2], x.ub[1 : 2 * x.lanes : 2]],
    )
    case([register], store.format("FIRST_ELEMENT") + "(out + 3, a, m); return", lambda x: x.placed(3, x.a[0]))
    case([register], store.format("INTLV") + "(out, a, b, m); return", lambda x: woven(x.a, x.b))
    case(
        [U16],
        store.format("NORM") + "(out, a, m); return",
        lambda x, n=bits // 8: x.stored(x.a.view(f"u{n}"), x.bits[::n]),
    )
    if bits < 32:
        case([register], load.format("US") + "(d, in)", lambda x: np.repeat(x.a, 2)[: x.lanes])
        case([register], load.format("DS") + "(d, in)", lambda x: x.ub[: 2 * x.lanes : 2])
    if bits > 8:
        case([register], load.format("E2B") + "(d, in + 8)", lambda x: np.repeat(x.ub[8:16], x.lanes // 8))
for bits, register in ((16, U16), (32, U32), (64, U64), (64, PAIR)):
    code = f"StoreAlign<T, StoreDist::DIST_PACK_B{bits}>(out, a, m); return"
    case([register], code, lambda x: x.stored(x.a.astype(f"u{x.a.itemsize // 2}")))
case([U32], "StoreAlign<T, StoreDist::DIST_PACK4_B32>(out, a, m); return", lambda x: x.stored(x.a.astype(np.uint8)))
case([U8], "DataCopy<T, LoadDist::DIST_UNPACK4_B8>(d, in)", lambda x: x.a[:64].astype(np.uint32))
case([U64], "LoadAlign<T, LoadDist::DIST_UNPACK_B32>(d, in)", lambda x: x.a.view(np.uint32)[:32].astype(np.uint64))
case([U16], "LoadAlign<T, LoadDist::DIST_BLK>(d, in + 16)", lambda x: np.tile(x.ub[16:32], 8))
case([U8, U32, U64, PAIR], "StoreAlign(out, a, m); return", lambda x: x.stored(x.a))
case([PAIR], "StoreAlign(AT(uint32_t, out), AS(uint32_t, a.reg[1]), all); return", lambda x: x.a.view(np.uint32)[1::2])

# Addresses that advance.
case(
    [U32, PAIR], f"LoadAlign<T, {UPDATE}>(d, in, 16); DataCopy<T, {UPDATE}>(d, in, -8)", lambda x: x.ub[16:][: x.lanes]
)
case([U32], f"LoadAlign<T, {UPDATE}, LoadDist::DIST_DINTLV_B32>(a, b, in, 8); LoadAlign(d, in)", lambda x: x.ub[8:72])
case(
    [U32],
    f"StoreAlign<T, {UPDATE}>(out, a, 8, all); {BARRIER} DataCopy(out, b, all); return",
    lambda x: np.r_[x.a[:8], x.b],
)
case([U16], "AddrReg at = CreateAddrReg<T>(2, 16); LoadAlign(d, in, at)", lambda x: x.ub[32:160])
case([U16], "LoadAlign(d, in, CreateAddrReg<T>(1, 128, 2, 48, 0, 7, 3, 16))", lambda x: x.ub[272:400])
case([U32], "LoadAlign<T, LoadDist::DIST_DINTLV_B32>(a, d, in, CreateAddrReg<T>(1, 8, 1, 8))", lambda x: x.ub[17:144:2])
case([U32], "StoreAlign(out, a, CreateAddrReg<T>(1, 8), m); return", lambda x: np.r_[x.blank(8), x.stored(x.a)])
case(
    [U32],
    "StoreAlign<T, StoreDist::DIST_INTLV_B32>(out, a, b, CreateAddrReg<T>(1, 8), m); return",
    lambda x: np.r_[x.blank(8), woven(x.a, x.b)],
)

# Blocks with strides.
SPARSE = "And(m, m, CreateMask<T, MaskPattern::M3>(), CreateMask<T, MaskPattern::H>());"


def live_blocks(x):
    lane = np.arange(x.lanes)
    return (x.on & (lane % 3 == 0) & (lane < x.lanes // 2)).reshape(8, -1).any(axis=1, keepdims=True)


case([U8, U32], f"{SPARSE} LoadAlign<{BLOCKS}>(d, in, 3, m)", lambda x: x.ub[x.blocks(3)] * live_blocks(x))
case([U32], f"{SPARSE} LoadAlign<{BLOCKS}, {NORMAL}>(d, in, 0, 2, m)", lambda x: x.ub[x.blocks(0, 2)] * live_blocks(x))
case([U32], f"for (int i : {{0, 1}}) LoadAlign<{BLOCKS}, {UPDATE}>(d, in, 2, 5, all)", lambda x: x.ub[x.blocks(2, 5)])
case([U16], f"StoreAlign<{BLOCKS}>(out, a, 3, m); return", lambda x: x.placed(x.blocks(3).ravel()[x.on], x.a[x.on]))
case(
    [U32], f"StoreAlign<{BLOCKS}, {NORMAL}>(out, a, 2, 1, all); return", lambda x: x.placed(x.blocks(2, 1).ravel(), x.a)
)
case(
    [U32],
    f"DataCopy<{BLOCKS}, {UPDATE}>(out, a, 2, 1, all); DataCopy<{BLOCKS}>(out, b, 2, all); return",
    lambda x: woven(x.a.reshape(8, 8), x.b.reshape(8, 8)),
)
case([U32], f"StoreAlign<{BLOCKS}>(out, a, 60000, CreateMask<T, MaskPattern::VL8>()); return", lambda x: x.a[:8])

# Unaligned addresses.
case([U8, U16, U64], "Load(d, in + 3)", lambda x: x.ub[3:][: x.lanes])
case([U8, PAIR], "Store(out + 3, a); return", lambda x: np.r_[x.blank(3), x.a])
case([U16], "Store(out + 5, a, 9); return", lambda x: np.r_[x.blank(5), x.a[:9]])
STREAM = """UnalignRegForLoad from; UnalignRegForStore to; in += 1; out += 2; LoadUnAlignPre(from, in);
    for (uint32_t step : {1u, 2u, 0u, 37u, 3u}) { LoadUnAlign(d, from, in, step); StoreUnAlign(out, d, to, step); }"""
case([U8, U32, PAIR], STREAM + "StoreUnAlignPost(out, to, 0); return", lambda x: np.r_[x.blank(2), x.ub[1:44]])
case([U32], STREAM + "return", lambda x: np.r_[x.blank(2), x.ub[1:39]])
case(
    [U16],
    """UnalignReg u, v; DataCopyUnAlignPre(u, in + 1); out += 1;
    for (int i : {0, 1}) { DataCopyUnAlign(d, u, in + 1 + 128 * i); DataCopyUnAlign<T>(out, d, v, 128); }
    DataCopyUnAlignPost(out, v, 0); return""",
    lambda x: np.r_[x.blank(1), x.ub[1:257]],
)
case(
    [U32],
    """UnalignReg u, v; AddrReg at; in += 3; out += 1;
    for (int i : {0, 1}) {
        at = CreateAddrReg<T>(i, 64); LoadUnAlignPre(u, in, at); LoadUnAlign(d, u, in, at, 0);
        StoreUnAlign(out, d, v, at);
    }
    StoreUnAlignPost(out, v, at); return""",
    lambda x: np.r_[x.blank(1), x.ub[3:131]],
)
case([U8, U32], "Squeeze(d, a, m)", lambda x: padded(x.a[x.on], x.lanes))
case(
    [U16, U32],
    """UnalignReg u; Reg::ClearSpr<SpecialPurposeReg::AR>();
    Squeeze<T, Reg::GatherMaskMode::STORE_REG>(d, a, m); StoreUnAlign(out + 1, d, u);
    GatherMask<T, Reg::GatherMaskMode::STORE_REG>(d, b, m); StoreUnAlign(out + 1, d, u);
    StoreUnAlignPost(out + 1, u); return""",
    lambda x: np.r_[x.blank(1), x.a[x.on], x.b[x.on]],
)

# By index.
WITHIN = "Duplicate(a, {}); And(b, b, a, all);"
case([U16, U32, U64, PAIR], WITHIN.format(127) + "Gather(d, in, b, m)", lambda x: x.ub[x.b & 127] * x.on)
for target in ("AS(int16_t, d)", "d"):
    case(
        [U16],
        WITHIN.format(1023) + f"DataCopyGather({target}, AT(int8_t, in), b, m)",
        lambda x: (x.ub.view(np.uint8)[x.b & 1023] * x.on).astype(np.uint16),
    )
case(
    [U64, PAIR],
    "RegTensor<uint32_t> i; Arange(AS(int, i), 5); Gather(d, in, i, m)",
    lambda x: x.ub[5:][: x.lanes] * x.on,
)
for name in ("GatherB", "DataCopyGatherB"):
    model = lambda x: x.ub.reshape(-1, 8)[(x.b[:8] & 992) // 32] * x.on[:8, None]  # noqa: E731
    case([U32], WITHIN.format(992) + f"{name}(d, in, b, m)", model)
for register, index, name in (
    (U8, 16, "Scatter"),
    (U16, 16, "Scatter"),
    (U32, 32, "DataCopyScatter"),
    (PAIR, 32, "Scatter"),
):
    case(
        [register],
        f"RegTensor<uint{index}_t> i; Arange<int{index}_t, IndexOrder::DECREASE_ORDER>(AS(int{index}_t, i), 7);"
        f"{name}(out, a, i, m); return",
        lambda x, step=2 if register == U8 else 1: np.r_[x.blank(7), x.stored(x.a)[::step][::-1]],
    )
case([U8, U16, U32], "Gather(d, a, b)", lambda x: x.a[x.b.astype(int) % x.lanes])

# Within registers.
BOTH = "(d, a, a, b); StoreAlign(out + R::LANES, a, all)"
case([U8, U32, PAIR], "Interleave" + BOTH, lambda x: woven(x.a, x.b))
case([U16, PAIR], "DeInterleave" + BOTH, lambda x: np.r_[x.a[::2], x.b[::2], x.a[1::2], x.b[1::2]])
case([U8], "Pack(d, AS(int16_t, a))", lambda x: padded(x.a[::2], 256))
case([U32], "Pack<T, uint64_t, HighLowPart::HIGHEST>(d, AS(uint64_t, a))", lambda x: np.r_[0 * x.a[::2], x.a[::2]])
case([PAIR], "RegTensor<uint32_t> low; Pack(low, a); UnPack(d, low)", lambda x: x.a & 0xFFFFFFFF)
case([U8], "UnPack(AS(int16_t, d), AS(int8_t, a))", lambda x: x.a[:128].view(np.int8).astype(np.int16))
case([U16], "UnPack<uint32_t, T, HighLowPart::HIGHEST>(AS(uint32_t, d), a)", lambda x: x.a[64:].astype(np.uint32))
case([U8, U32], "Unsqueeze(d, m)", lambda x: (x.on.cumsum() - x.on).astype(x.a.dtype))
case([U16], "PrefixSum(d, m)", lambda x: (x.on.cumsum() - x.on).astype(x.a.dtype))
case([U8], "Arange(AS(int8_t, d), 127)", lambda x: (127 + np.arange(256)).astype(np.int8))
case([U16], "Arange(AS(half, d), 65504)", lambda x: np.where(np.arange(128) < 16, 65504, np.inf).astype(np.float16))
case([U32], "Arange(AS(float, d), -2.5f)", lambda x: np.arange(64, dtype=np.float32) - 2.5)
case([U64], "Arange(AS(int64_t, d), int64_t(1) << 40)", lambda x: np.arange(32) + 2**40)
case([U8], "Duplicate(AS(fp8_e5m2_t, d), fp8_e5m2_t{9})", lambda x: np.full(256, 9, np.uint8))
case([PAIR], "Move(d, a)", lambda x: x.a)

# Masks. `k` is a second one, with the bits that `in` starts with.
PATTERNS = ["ALL", *(f"VL{count}" for count in (1, 2, 3, 4, 8, 16, 32, 64, 128)), "M3", "M4", "H", "Q", "ALLF"]
for pattern in PATTERNS:
    lane = np.arange(128)
    count = int(pattern[2:]) if "V" in pattern else {"H": 64, "Q": 32, "ALLF": 0}.get(pattern, 128)
    on = lane % int(pattern[1]) == 0 if "M" in pattern else lane < count
    mask_case([U16], f"m = CreateMask<T, MaskPattern::{pattern}>()", lambda x, on=on: spread(on))
for register, trait in ((U8, "One"), (U32, "One"), (U64, "One"), (PAIR, "Two")):
    update = f"m = UpdateMask<T, RegTraitNum{trait}>(n);"
    mask_case([register], f"n = R::LANES + 5; {update} {update}", lambda x: spread(np.arange(x.lanes) < 5))
mask_case([U32], "n = 5; m = UpdateMask<T>(n); m = UpdateMask<T>(n)", lambda x: 0 * x.bits)
for names, operands, model in (
    ("And MaskAnd", "m, m, k, CreateMask<half>()", lambda m, k: m & k & spread(np.ones(128, int))),
    ("Or MaskOr", "m, m, k, all", lambda m, k: m | k),
    ("Xor MaskXor", "m, m, k, k", lambda m, k: (m ^ k) & k),
    ("Not MaskNot", "m, m, k", lambda m, k: ~m & k),
    ("Move MaskMov", "m, k, m", lambda m, k: m & k),
    ("Move", "m, k", lambda m, k: k),
    ("Select MaskSel", "m, k, CreateMask<float>(), m", lambda m, k: np.where(m, k, spread(np.ones(64)))),
    ("Pack MaskPack", "m, m", lambda m, k: padded(m[::2], 256)),
    ("Pack<HighLowPart::HIGHEST>", "m, m", lambda m, k: np.r_[0 * m[::2], m[::2]]),
    ("UnPack", "m, m", lambda m, k: spread(m[:128])),
    ("MaskUnPack<HighLowPart::HIGHEST>", "m, m", lambda m, k: spread(m[128:])),
    ("Interleave<half>", "m, k, m, k", lambda m, k: woven(m.reshape(-1, 2), k.reshape(-1, 2))[:256]),
    ("MaskInterleave<int8_t>", "k, m, m, k", lambda m, k: woven(m, k)[256:]),
    (
        "DeInterleave<float> MaskDeInterleave<float>",
        "k, m, m, k",
        lambda m, k: np.r_[m, k].reshape(-1, 4)[1::2].ravel(),
    ),
):
    for name in names.split():
        code = f"MaskReg k; LoadAlign(k, in); {name}({operands})"
        mask_case([U8], code, lambda x, model=model: model(x.bits, unpacked(x.ub[:32]).astype(bool)))
mask_case([U8], "LoadAlign<T, MaskDist::DIST_US>(m, in + 16)", lambda x: np.repeat(unpacked(x.ub[16:32]), 2))
mask_case([U8], "LoadAlign<T, MaskDist::DIST_DS>(m, in)", lambda x: unpacked(x.ub[:64])[::2])
mask_case(
    [U32],
    f"LoadAlign<T, {UPDATE}>(m, in, 32); LoadAlign(m, in, CreateAddrReg<T>(1, 8))",
    lambda x: unpacked(x.ub[16:24]),
)
mask_case([U16], "MaskGenWithRegTensor<T, 15>(m, a)", lambda x: np.repeat(unpacked(x.a[120:]), 2))
mask_case([U32], "MaskGenWithRegTensor<T, 3>(m, a)", lambda x: np.repeat(unpacked(x.a[6:8]), 4))
case(
    [U32],
    f"StoreAlign<T, {UPDATE}, MaskDist::DIST_PACK>(out, m, 32); StoreAlign(out, m, CreateAddrReg<T>(1, 8)); return",
    lambda x: np.r_[packed(x.bits[::2]), x.blank(48, np.uint8), packed(x.bits)],
)
case(
    [U16, U32],
    "UnalignReg u; for (int i : {0, 1, 2}) StoreUnAlign(out, m, u); StoreUnAlignPost(out, u, 0); return",
    lambda x: np.tile(packed(x.on), 3),
)
case(
    [U32],
    "StoreAlign(out, a, all); LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); LoadAlign(d, out)",
    lambda x: x.a,
)

MOVES = Snippets(CASES, "#include <initializer_list>\n")


def compare_with_models(ops):
    for (register, code), model in CASES.items():
        dtype, mask = dtype_of(register), masks(4)
        ub, b, d = (random_rows(dtype, 4, size // dtype.itemsize, size + i) for i, size in enumerate((1024, 512, 512)))
        for row, found in enumerate(MOVES.run(ops, register, code, ub, b, d, mask)):
            wanted = np.ascontiguousarray(model(Given(register, ub[row], b[row], d[row], mask[row]))).view(np.uint8)
            same(found, np.pad(wanted.ravel(), (0, 1024 - wanted.size), constant_values=BLANK), f"{code} on {register}")


@on_device("reg", MOVES.source)
def test_moves(rt, ops):
    compare_with_models(ops)


@on_device("reg", MOVES.source)
def test_the_checker_finds_nothing_in_them(ops):
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as runtime:
        compare_with_models(ops)
        assert not runtime.findings
