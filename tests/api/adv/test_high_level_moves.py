"""The high-level calls that move or filter elements."""

import high_level
import numpy as np
import pytest
from claims import on_device
from device import BF16
from high_level import Case

pytestmark = pytest.mark.full

F16, F32, U8 = np.float16, np.float32, np.uint8
RANDOM = np.random.default_rng(0)


def values(dtype, *shape):
    return RANDOM.uniform(0, 127, shape).astype(dtype)


def widened(x, pitch):
    """With the bytes that the bench starts with after each row."""
    rest = np.full((*x.shape[:-1], (pitch - x.shape[-1]) * x.itemsize), 0x55, U8).view(x.dtype)
    return np.concatenate([x, rest], -1)


def in_strips(x):
    return widened(x, -(-x.shape[-1] // 16) * 16)


def nz(x):
    x = in_strips(x)
    return x.reshape(*x.shape[:-1], -1, 16).swapaxes(-2, -3)


def fill(dtype, name):
    call = f"PipeBarrier<PIPE_ALL>(); {name}(Gm((__gm__ T*)(io + 8192)), 37, T(9)); {RELOAD}"
    return Case(dtype, call, {}, lambda: {"b": np.full(37, 9, dtype)}, only_3510=np.dtype(dtype).itemsize in (1, 8))


RELOAD = "PipeBarrier<PIPE_ALL>(); DataCopy(all, Gm(io), 9 * 8192)"
FILLS = [fill(F16, "Fill"), fill(np.int32, "InitGlobalMemory"), fill(U8, "Fill"), fill(np.int64, "Fill")]

PADS = [
    Case(
        F16,
        "Pad(b, a, PadParams{2, 1, -321}, PadTiling{16, 29, 29})",
        {"a": values(F16, 16, 29)},
        lambda a: {"b": np.pad(a, [(0, 0), (2, 1)], constant_values=-321)},
    ),
    Case(
        np.int32,
        "Pad(a, a, PadParams(0, 3, 7), tmp, PadTiling{5, 16, 13})",
        {"a": values(np.int32, 5, 16)},
        lambda a: {"a": np.pad(a[:, :13], [(0, 0), (0, 3)], constant_values=7)},
    ),
    Case(
        F32,
        "UnPad(b, a, UnPadParams{0, 3}, UnPadTiling{8, 16})",
        {"a": values(F32, 8, 16)},
        lambda a: {"b": a[:, :13]},
    ),
    Case(
        np.uint16,
        "UnPad(a, a, UnPadParams(1, 15), tmp, UnPadTiling{7, 32})",
        {"a": values(np.uint16, 7, 32)},
        lambda a: {"a": a[:, :17]},
    ),
]


def transpose(dtype, kind, shape, source, result, name="Transpose", rest="", only_3510=False):
    tiling = ", ".join(map(str, shape))
    call = f"{name}(b, a, {rest}TransposeType::TRANSPOSE_{kind}, ConfusionTransposeTiling{{{tiling}}})"
    return Case(dtype, call, {"a": source}, lambda a: {"b": result}, only_3510=only_3510)


def heads(dtype, kind, shape, **options):
    by_head = values(dtype, *shape)
    by_token = by_head.swapaxes(1, 2)
    joined = by_token.reshape(shape[0], shape[2], -1)
    source, result = {"0213": (by_head, by_token), "012_WITH_N": (joined, by_head), "012_WITHOUT_N": (by_head, joined)}[
        kind[6:]
    ]
    laid_out = nz(result) if kind.startswith("NZ2NZ") else in_strips(result)
    return transpose(dtype, kind, shape, nz(source), laid_out, **options)


def axes(dtype, kind):
    x = values(dtype, 3, 5, 7)
    return transpose(dtype, f"ND2ND_{kind}", x.shape, x, x.transpose(*map(int, kind)), only_3510=True)


MATRIX, BYTES = values(F32, 32, 24), values(U8, 32, 6)
TRANSPOSES = [
    heads(F16, "NZ2ND_0213", (2, 2, 32, 32)),
    heads(F16, "NZ2NZ_0213", (1, 16, 16, 16), rest="tmp, "),
    heads(F16, "NZ2NZ_012_WITH_N", (2, 2, 32, 32), name="ConfusionTranspose"),
    heads(F32, "NZ2ND_012_WITH_N", (2, 2, 16, 32), name="ConfusionTranspose", rest="tmp, "),
    heads(F16, "NZ2ND_012_WITHOUT_N", (2, 2, 32, 24)),
    heads(F32, "NZ2NZ_012_WITHOUT_N", (2, 2, 16, 24)),
    transpose(F32, "ND2ND_ONLY", (8, 32, 24, 2, 32, 3), MATRIX, MATRIX.T),
    axes(BF16, "021"),
    axes(U8, "102"),
    axes(F32, "210"),
    transpose(U8, "ND2NZ_WITH_INTLV", (1, 32, 6), BYTES, BYTES.reshape(32, 3, 2).swapaxes(0, 1), only_3510=True),
]


FORMATS = """
constexpr TransDataConfig SPLIT{DataFormat::NCDHW, DataFormat::NDC1HWC0};  // used through SPLIT
constexpr TransDataConfig JOIN{DataFormat::NDC1HWC0, DataFormat::NCDHW};
constexpr TransDataConfig TO_FRACTAL{DataFormat::NCDHW, DataFormat::FRACTAL_Z_3D};
constexpr TransDataConfig FROM_FRACTAL{DataFormat::FRACTAL_Z_3D, DataFormat::NCDHW};
"""


def trans_data(dtype, config, shape, rest=""):
    x, (n, c, d, h, w) = values(dtype, *shape), shape
    is_fractal = "FRACTAL" in config
    padded = np.pad(x, [(0, -n % 16 if is_fractal else 0), (0, -c % 16), (0, 0), (0, 0), (0, 0)])
    if is_fractal:
        split = padded.reshape(len(padded) // 16, 16, -1, 16, d, h, w).transpose(4, 2, 5, 6, 0, 1, 3)
    else:
        split = padded.reshape(n, -1, 16, d, h, w).transpose(0, 3, 1, 4, 5, 2)
    sides = [(shape, in_strips(x.reshape(n, c, d, -1))), (split.shape, split)]
    (before, source), (after, result) = sides if config in ("SPLIT", "TO_FRACTAL") else sides[::-1]
    call = (
        f"auto from = MakeLayout(MakeShape{before}, MakeStride()); "
        f"auto to = MakeLayout(MakeShape{after}, MakeStride()); "
        f"TransData<{config}>(b, a, {rest}TransDataParams<decltype(from), decltype(to)>{{from, to}})"
    )
    return Case(dtype, call, {"a": source}, lambda a: {"b": result})


CHANGES = [
    trans_data(F16, "SPLIT", (2, 19, 2, 3, 6)),
    trans_data(BF16, "JOIN", (2, 19, 2, 2, 8), rest="tmp, "),
    trans_data(np.int16, "TO_FRACTAL", (3, 19, 2, 1, 3), rest="tmp, "),
    trans_data(F16, "FROM_FRACTAL", (3, 5, 1, 4, 4)),
]


def drop_out(dtype, mode, width, pitch, layout, rest="", target="c"):
    """Three rows. `layout` makes the mask's bytes from what is kept."""
    kept, x = RANDOM.random((3, width)) < 0.6, values(dtype, 3, width)
    x[~kept] = np.nan
    call = f"DropOut{mode}({target}, a, As<uint8_t>(b), {rest}0.6f, DropOutShapeInfo{{3, {width}, {pitch}}})"
    wanted = np.where(kept, x * np.array(1 / F32(0.6), dtype), np.zeros_like(x))
    return Case(dtype, call, {"a": x, "b": layout(kept)}, lambda a, b: {target: wanted}, only_3510=dtype == BF16)


def bits(kept):
    return np.packbits(kept, -1, bitorder="little")


def select(dtype, name, mask_type, pitch, scalar_first):
    mask = RANDOM.choice([0, 1 << 8 * np.dtype(mask_type).itemsize - 1], (3, pitch)).astype(mask_type)
    c_type = "bool" if mask_type is bool else f"{np.dtype(mask_type)}_t"
    sources = "T(-2), a" if scalar_first else "a, T(-2)"
    call = f"{name}(a, {sources}, As<{c_type}>(b), tmp, SelectWithBytesMaskShapeInfo{{3, 32, {pitch}}})"

    def wanted(a, b):
        return {"a": np.where((b[:, :32] != 0) == scalar_first, a, dtype(-2))}

    return Case(dtype, call, {"a": values(dtype, 3, 32), "b": mask}, wanted)


FILTERS = [
    drop_out(F32, "", 40, 40, lambda kept: kept, target="a"),
    drop_out(F16, "", 256, 32, bits, rest="tmp, "),
    drop_out(BF16, "<T, false, DROPOUT_MODE_BYTE_ALIGN>", 21, 1, lambda kept: kept),
    drop_out(F32, "<T, true, DROPOUT_MODE_BIT_ALIGN>", 20, 32, lambda kept: bits(kept.ravel())),
    select(F32, "Select", bool, 32, False),
    select(F16, "Select<T, uint16_t, false>", np.uint16, 48, True),
    select(F32, "SelectWithBytesMask", np.uint32, 32, True),
    select(F16, "SelectWithBytesMask", U8, 32, False),
]

# These leave undefined bytes in UB, which the bench would be blamed for storing if it ran them under the checker.
LEAVING_PADDING = [
    Case(
        F32,
        "Pad(b, a, PadParams{1, 0, 4}, PadTiling{8, 5, 5})",
        {"a": values(F32, 8, 5)},
        lambda a: {"b": widened(np.pad(a, [(0, 0), (1, 0)], constant_values=4), 8)},
    ),
    trans_data(F16, "FROM_FRACTAL", (18, 3, 2, 1, 3)),
    heads(F16, "NZ2NZ_012_WITH_N", (2, 3, 16, 20)),
    heads(F16, "NZ2ND_012_WITH_N", (2, 3, 16, 5)),
    heads(F16, "NZ2ND_012_WITHOUT_N", (2, 3, 16, 20)),
    drop_out(F16, "<T, false, DROPOUT_MODE_BYTE_MISALIGN>", 48, 64, lambda kept: widened(kept.view(U8), 64)),
    drop_out(F32, "<T, false, DROPOUT_MODE_BIT_MISALIGN>", 16, 32, lambda kept: widened(bits(kept), 32)),
    drop_out(F32, "", 48, 32, lambda kept: widened(bits(kept), 32)),
]

OLDER = high_level.on_both_chips(FILLS + PADS + TRANSPOSES + CHANGES + FILTERS)
CASES = FILLS + PADS + TRANSPOSES + CHANGES + FILTERS + LEAVING_PADDING


@on_device("adv.transform adv.filter", high_level.source(CASES, FORMATS))
def test_moves(rt, ops):
    high_level.check(ops, CASES)


@on_device("adv.transform adv.filter", high_level.source(OLDER, FORMATS), device="ascend910b")
def test_on_the_2201(ops):
    high_level.check_on_2201(ops, OLDER)
