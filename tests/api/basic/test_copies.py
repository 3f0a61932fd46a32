"""Each kernel copies between a source of distinct values and a target full of one value, and keeps the whole target."""

import itertools

import numpy as np
import pytest
from claims import build, on_device
from device import same
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

SIZE, BLANK = 2048, 77
DTYPES = {"uint8_t": np.uint8, "half": np.float16, "float": np.float32, "int64_t": np.int64}

FRAME = """
template <typename T> struct Copies {
    GlobalTensor<T> gm_source, gm_target;
    LocalTensor<T> ub_source{TPosition::VECIN, 0, 2048}, ub_target{TPosition::VECOUT, 16384, 2048};
    __aicore__ Copies(__gm__ T* source, __gm__ T* target) : gm_source(Gm(source)), gm_target(Gm(target)) {
        InitSocState();
        DataCopy(ub_source, gm_source, 2048);
        DataCopy(ub_target, gm_target, 2048);
        PipeBarrier<PIPE_ALL>();
    }
    __aicore__ void Finish(bool loaded) {
        PipeBarrier<PIPE_ALL>();
        if (loaded) DataCopy(gm_target, ub_target, 2048);
    }
};
"""
KERNEL = """
__global__ __vector__ void {name}_{c_type}({c_type}* source, {c_type}* target, uint32_t* in) {{
    uint32_t p[32];
    for (int i = 0; i < 32; ++i) p[i] = in[i];
    Copies<{c_type}> c(source, target);
    {name}(c, p);
}}
"""


def for_types(name, body, c_types=DTYPES):
    """One kernel for each type, in which `c` is the frame and `p` holds the test's numbers."""
    function = f"template <typename T> __aicore__ void {name}(Copies<T>& c, uint32_t* p) {{ {body} }}\n"
    return function + "".join(KERNEL.format(name=name, c_type=c_type) for c_type in c_types)


def arrays(dtype):
    return (np.arange(SIZE) % 251 + 1).astype(dtype), np.full(SIZE, BLANK, dtype)


def launch(kernel, dtype, *numbers):
    source, target = arrays(dtype)
    kernel[1](source, target, np.array([*numbers, *[0] * (32 - len(numbers))], np.uint32))
    return target


PADDED = FRAME + for_types(
    "padded",
    """
    const bool loads = p[0], compact = p[1];
    const DataCopyExtParams params{uint16_t(p[2]), uint32_t(p[3] * sizeof(T)), p[4], p[5], 0};
    const DataCopyPadExtParams<T> pad{p[6] == 1, uint8_t(p[7]), uint8_t(p[8]), T(sizeof(T) == 8 ? 0 : 9)};
    if (p[6] == 2) SetPadValue(T(5));
    const DataCopyMVType way = loads ? DataCopyMVType::OUT_TO_UB : DataCopyMVType::UB_TO_OUT;
    SetLoopModePara(LoopModeParams{p[9], p[10], p[11], p[12], p[13], p[14]}, way);
    if (loads && compact) DataCopyPad<T, PaddingMode::Compact>(c.ub_target, c.gm_source, params, pad);
    if (loads && !compact) DataCopyPad(c.ub_target, c.gm_source, params, pad);
    if (!loads && compact) DataCopyPad<T, PaddingMode::Compact>(c.gm_target, c.ub_source, params);
    if (!loads && !compact) DataCopyPad(c.gm_target, c.ub_source, params);
    ResetLoopModePara(way);
    c.Finish(loads);""",
)


@on_device("basic.copy", PADDED)
def test_padding_compact_mode_and_loops(rt, ops):
    for (name, dtype), loads, compact, (how, left, right), loops in itertools.product(
        DTYPES.items(), (0, 1), (0, 1), [(0, 0, 0), (1, 0, 0), (1, 2, 3), (2, 1, 0)], [(1, 1), (2, 2), (0, 1)]
    ):
        size, (source, wanted) = np.dtype(dtype).itemsize, arrays(dtype)
        block, count, length, gm_gap, ub_gap = 32 // size, 3, 5, 2, 1
        source_steps, target_steps = (64, 160), (384, 800)
        for outer, inner in np.ndindex(loops[::-1]):
            at, to = ((inner * steps[0] + outer * steps[1]) // size for steps in (source_steps, target_steps))
            if not loads:
                pitch = length if compact else -(-length // block) * block + ub_gap * block
                for row in range(count):
                    wanted[to + row * (length + gm_gap) :][:length] = source[at + row * pitch :][:length]
                continue
            rows = [source[at + row * (length + gm_gap) :][:length] for row in range(count)]
            before, after = (0, 0) if compact else (left, right)
            for row in [np.concatenate(rows)] if compact else rows:
                width = -(-(before + len(row) + after) // block) * block
                wanted[to : to + width] = [row[0], 0 if size == 8 else 9, 5][how]
                wanted[to + before :][: len(row)] = row
                to += width + ub_gap * block
        gaps = (gm_gap * size, ub_gap) if loads else (ub_gap, gm_gap * size)
        steps = source_steps[0], target_steps[0], source_steps[1], target_steps[1]
        numbers = loads, compact, count, length, *gaps, how, left, right, *loops, *steps
        same(launch(ops[f"padded_{name}"], dtype, *numbers), wanted, f"{name} {numbers}")
    # The strides of a single row do not matter.
    for (name, dtype), loads in itertools.product(DTYPES.items(), (0, 1)):
        source, wanted = arrays(dtype)
        wanted[:32] = source[:32]
        same(launch(ops[f"padded_{name}"], dtype, loads, 0, 1, 32, 1 << 20, 1 << 20, 0, 0, 0, 1, 1), wanted, name)


NARROW = {name: DTYPES[name] for name in ("uint8_t", "half", "float")}
SHAPED = (
    FRAME
    + for_types(
        "fractals",
        """
    const auto u = [&](int i) { return uint16_t(p[i]); };
    const Nd2NzParams in{u(1), u(2), u(3), u(4), u(5), u(6), u(7), u(8)};
    if (p[0] == 0) DataCopy(c.ub_target, c.gm_source, in);
    if (p[0] == 1) DataCopy<T, true>(c.ub_target, c.gm_source, in);
    if (p[0] == 2) DataCopy(c.gm_target, c.ub_source, Nz2NdParamsFull{u(1), u(2), u(3), u(4), u(5), u(6), u(7)});
    c.Finish(p[0] != 2);""",
        NARROW,
    )
    + for_types(
        "slices",
        """
    SliceInfo gm[3], ub[3];
    for (int i = 0; i < 3; ++i) {
        gm[i] = {p[1 + 5 * i], p[2 + 5 * i], p[3 + 5 * i], p[4 + 5 * i], p[5 + 5 * i]};
        ub[i] = {p[16 + 5 * i], p[17 + 5 * i], p[18 + 5 * i], p[19 + 5 * i], p[20 + 5 * i]};
    }
    if (p[0]) DataCopy(c.ub_target, c.gm_source, ub, gm, 3);
    else DataCopy(c.gm_target, c.ub_source, gm, ub, 3);
    c.Finish(p[0]);""",
        NARROW,
    )
)


@on_device("basic.copy", SHAPED)
def test_fractals_and_slices(checked_rt, ops):
    for name, dtype in NARROW.items():
        block = 32 // np.dtype(dtype).itemsize
        for small, columns in (0, 40), (0, 3), (1, 3), (1, 40):
            source, wanted = arrays(dtype)
            c0 = 4 if small and columns <= 4 else block
            for matrix, row, column in np.ndindex(2, 3, -(-columns // c0) * c0):
                value = source[matrix * 200 + row * 45 + column] if column < columns else 0
                wanted[matrix * 640 + (column // c0 * 7 + row * 2) * c0 + column % c0] = value
            same(launch(ops[f"fractals_{name}"], dtype, small, 2, 3, columns, 200, 45, 7, 2, 640), wanted, name)
        source, wanted = arrays(dtype)
        for matrix, row, column in np.ndindex(2, 4, 32):
            wanted[matrix * 41 + row * 90 + column] = source[matrix * 256 + (column // 16 * 5 + row) * 16 + column % 16]
        same(launch(ops[f"fractals_{name}"], dtype, 2, 2, 4, 32, 1, 5, 90, 41), wanted, name)

        gm = [3, 3 + 2 * block + 4, 5, 1, 80, 1, 3, 1, 1, 4, 0, 4, 1, 1, 5]
        ub = [0, 2 * block - 1, 0, 1, 3 * block, 0, 1, 0, 1, 2, 1, 3, 0, 1, 4]
        across = np.r_[3 : 3 + block, 8 + block : 8 + 2 * block]
        in_gm = np.arange(1600).reshape(5, 4, 80)[::2, 1::2][..., across]
        in_ub = np.arange(24 * block).reshape(4, 2, -1)[1:, :, : 2 * block]
        for loads, to, at in (1, in_ub, in_gm), (0, in_gm, in_ub):
            source, wanted = arrays(dtype)
            wanted[to] = source[at]
            same(launch(ops[f"slices_{name}"], dtype, loads, *gm, *ub), wanted, name)


NDDMA = (
    FRAME
    + "constexpr NdDmaConfig NEAREST{true};  // used through NEAREST\n"
    + "constexpr MultiCopyConfig BY_ONE{false, 1, 1};  // used through BY_ONE\n"
    + for_types(
        "nddma",
        """
    MultiCopyLoopInfo<3> loops;
    for (int i = 0; i < 3; ++i) {
        loops.loopSrcStride[i] = p[1 + i], loops.loopDstStride[i] = p[4 + i], loops.loopSize[i] = p[7 + i];
        loops.loopLpSize[i] = p[10 + i], loops.loopRpSize[i] = p[13 + i];
    }
    const NdDmaParams<T, 3> params{NdDmaLoopInfo<3>(loops), T(sizeof(T) == 8 ? 0 : 9)};
    NdDmaDci();
    if (p[0] == 0) DataCopy(c.ub_target, c.gm_source, MultiCopyParams<T, 3>(params));
    if (p[0] == 1) DataCopy<T, 3, BY_ONE>(c.ub_target, c.gm_source, params);
    if constexpr (sizeof(T) < 8) if (p[0] == 2) DataCopy<T, 3, NEAREST>(c.ub_target, c.gm_source, params);
    if (p[0] == 3) DataCopy(c.ub_target[1], c.gm_source, params);
    c.Finish(true);""",
    )
)


@on_device("basic.copy", NDDMA)
def test_nddma_pads_transposes_and_broadcasts(checked_rt, ops):
    sizes, left, right = (5, 3, 2), (2, 0, 1), (1, 2, 0)
    for (name, dtype), mode, source_steps, target_steps in itertools.product(
        DTYPES.items(), range(4), [(1, 7, 40), (9, 0, 2)], [(1, 10, 64), (40, 1, 6)]
    ):
        if (name, mode) == ("int64_t", 2):
            continue
        source, wanted = arrays(dtype)
        box = source[np.tensordot(source_steps, np.indices(sizes), 1)]
        how = {"mode": "edge"} if mode == 2 else {"constant_values": 0 if name == "int64_t" else 9}
        box = np.pad(box, 1 if mode == 1 else list(zip(left, right, strict=True)), **how)
        first = 1 if mode == 3 else 0
        wanted[first + np.tensordot(target_steps, np.indices(box.shape), 1)] = box
        numbers = mode, *source_steps, *target_steps, *sizes, *left, *right
        same(launch(ops[f"nddma_{name}"], dtype, *numbers), wanted, f"{name} {numbers}")


@pytest.mark.parametrize(
    ("source", "kernel", "numbers", "message"),
    [
        (PADDED, "padded", (1, 0, 1, 8, 0, 0, 0, 0, 0, 2, 1, 0, 40), "loop1DstStride of SetLoopModePara is 40"),
        (PADDED, "padded", (1, 0, 2, 8, 0, 1 << 20, 0, 0, 0, 1, 1), "a stride of DataCopyPad is 1048576"),
        (SHAPED, "fractals", (2, 1, 4, 24, 1, 4, 32, 1), "dValue of DataCopy is 24, and must be a multiple of 16"),
        (SHAPED, "slices", (1, *[0] * 15, 0, 10, 0, 1, 16), "stride of DataCopy is 11, and must be a multiple of 8"),
        (NDDMA, "nddma", (0, 1, 1, 1, 1, 3, 64, 4, 2, 1), "loopDstStride of DataCopy is 3, and must be 4 to"),
    ],
    ids=["loops", "strides", "fractals", "slices", "nddma"],
)
def test_parameters_out_of_range(source, kernel, numbers, message):
    runtime = spmd_ascend.Runtime(backend="local", workers=1, check=source != PADDED)
    with runtime, pytest.raises(spmd_ascend.AclError, match=message):
        launch(build(source)[f"{kernel}_float"], np.float32, *numbers)


def test_the_checker_sees_exactly_what_a_strided_copy_writes():
    ops = kernels("""
__global__ __vector__ void k(__gm__ int* in, __gm__ int* out, uint32_t stride, uint32_t count) {
    LocalTensor<int> ub(TPosition::VECIN, 0, 16);
    DataCopy<int, 1>(ub, Gm(in), {{{1}, {stride}, {8}, {0}, {0}}, 0});
    Order<HardEvent::MTE2_MTE3>();
    DataCopyPad(Gm(out), ub, DataCopyExtParams{1, count * 4, 0, 0, 0});
}""")
    for stride, count, kinds in (2, 1, []), (2, 2, ["uninitialized"]), (3, 1, ["out-of-bounds"]):
        with spmd_ascend.Runtime(backend="local", workers=1, check=True) as runtime:
            try:
                ops.k[1](np.ones(8, np.int32), np.ones(count, np.int32), stride, count)
            except spmd_ascend.AclError as error:
                assert error.findings
            assert sorted({finding.kind for finding in runtime.findings}) == kinds
