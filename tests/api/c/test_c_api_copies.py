"""The C API's copies, and the registers that change them."""

import itertools

import numpy as np
import pytest
from c_api import A2, REGION, Cases, noise
from claims import on_device
from device import BF16, C_TYPES, same

import spmd_ascend

pytestmark = pytest.mark.full

FAMILIES = "capi.vector_datamove capi.enum capi.struct capi.misc"
UB, OTHER, GM = (noise(np.uint8, seed) for seed in range(3))
TYPES = {"int8_t": 1, "bfloat16_t": 2, "uint32_t": 4}
SIZES = {"uint8_t": 1, "half": 2, "float": 4}
ROWS = "p[0], p[1], p[2], p[3]"
LOAD, STORE = "asc_load_l2_cache_mode::NOTALLOC_KEEP", "asc_store_l2_cache_mode::NOTALLOC_CLEAN"


def rows(target, source, count, length, source_pitch, target_pitch):
    target = target.copy()
    for row in range(count):
        target[row * target_pitch :][:length] = source[row * source_pitch :][:length]
    return target


def padded(target, source, count, length, source_pitch, target_pitch, size, left=0, right=0, value=None):
    """Without a value, a row's first element fills."""
    target, width = target.copy(), -(-(length + (left + right) * size) // 32) * 32
    for row in range(count):
        data = source[row * source_pitch :][:length]
        line = np.resize(data[:size] if value is None else value, width)
        line[left * size :][:length] = data
        target[row * target_pitch :][:width] = line
    return target


def bytes_of(value, kind):
    return np.array([value], {"uint8_t": np.uint8, "half": np.float16, "float": np.float32}[kind]).view(np.uint8)


def on_both_chips():
    cases = Cases()
    for ending in ("", "_sync"):
        cases.add(f"asc_copy_gm2ub{ending}(ub, gm, p[0])")
        cases.add(f"asc_copy_ub2gm{ending}(gm, ub, p[0])")
        cases.add(f"asc_copy_ub2ub{ending}(ub, A(void), p[0])")
        for kind in TYPES:
            cases.add(f"asc_copy_gm2ub_align{ending}(D({kind}), G({kind}) + 1, p[0])")
            cases.add(f"asc_copy_ub2gm_align{ending}(G({kind}) + 1, D({kind}), p[0])")
    cases.add(f"asc_copy_gm2ub(ub, gm, {ROWS})")
    cases.add(f"asc_copy_ub2gm(gm, ub, {ROWS})")
    cases.add(f"asc_copy_ub2ub(ub, A(void), {ROWS})")
    return cases


def runner(cases, ops, runtime):
    return lambda statement, *numbers: cases.run(ops, runtime, statement, [UB, OTHER], numbers, GM)


def check_common_copies(run):
    for ending in ("", "_sync"):
        for size in (0, 32, 992):
            same(run(f"asc_copy_gm2ub{ending}(ub, gm, p[0])", size)[0], rows(UB, GM, 1, size, 0, 0))
            same(run(f"asc_copy_ub2gm{ending}(gm, ub, p[0])", size)[1], rows(GM, UB, 1, size, 0, 0))
            same(run(f"asc_copy_ub2ub{ending}(ub, A(void), p[0])", size)[0], rows(UB, OTHER, 1, size, 0, 0))
        for (kind, size), count in itertools.product(TYPES.items(), (1, 37, 64)):
            found = run(f"asc_copy_gm2ub_align{ending}(D({kind}), G({kind}) + 1, p[0])", count * size)[0]
            same(found, padded(UB, GM[size:], 1, count * size, 0, 0, size), kind)
            found = run(f"asc_copy_ub2gm_align{ending}(G({kind}) + 1, D({kind}), p[0])", count * size)[1]
            same(found, np.r_[GM[:size], rows(GM[size:], UB, 1, count * size, 0, 0)], kind)
    same(run(f"asc_copy_ub2ub(ub, A(void), {ROWS})", 3, 2, 1, 4)[0], rows(UB, OTHER, 3, 64, 96, 192))


WITH_GAPS = on_both_chips()
GAP_LOAD = "asc_set_copy_pad_val({0}(7)); asc_copy_gm2ub_align(D({0}), G({0}), 3, 20, 2, 5, 12, 1)".format
GAP_STORE = "asc_copy_ub2gm_align(G({0}), D({0}), 3, 40, p[0], 0, 1, 8)".format
for kind in SIZES:
    WITH_GAPS.add(GAP_LOAD(kind))
for kind in (*SIZES, "double"):
    WITH_GAPS.add(GAP_STORE(kind))


@on_device(FAMILIES, WITH_GAPS.source(), device=A2)
def test_copies_on_2201(ops, a2):
    run = runner(WITH_GAPS, ops, a2)
    check_common_copies(run)
    same(run("asc_copy_gm2ub(ub, gm, p[0])", 63)[0], rows(UB, GM, 1, 32, 0, 0))
    same(run(f"asc_copy_gm2ub(ub, gm, {ROWS})", 3, 2, 1, 4)[0], rows(UB, GM, 3, 64, 96, 192))
    same(run(f"asc_copy_ub2gm(gm, ub, {ROWS})", 3, 2, 1, 4)[1], rows(GM, UB, 3, 64, 96, 192))
    for kind, size in SIZES.items():
        pitch = -(-(20 + 7 * size) // 32) * 32 + 32
        same(run(GAP_LOAD(kind))[0], padded(UB, GM, 3, 20, 32, pitch, size, 2, 5, bytes_of(7, kind)), kind)
    for kind in (*SIZES, "double"):
        same(run(GAP_STORE(kind))[1], rows(GM, UB, 3, 40, 96, 48), kind)


WITH_PITCHES = on_both_chips()
PITCHED_LOAD = (
    "asc_set_copy_pad_val({0}(7)); "
    f"asc_copy_gm2ub_align(D({{0}}), G({{0}}), p[0], p[1], p[4], p[5], p[6], {LOAD}, p[2], p[3])"
).format
PITCHED_STORE = f"asc_copy_ub2gm_align(G({{0}}), D({{0}}), p[0], p[1], {STORE}, p[2], p[3])".format
for kind in SIZES:
    WITH_PITCHES.add(PITCHED_LOAD(kind))
    WITH_PITCHES.add(PITCHED_STORE(kind))
OLDER = WITH_PITCHES.add("""asc_set_gm2ub_pad(0x04030201);
    asc_copy_gm2ub_align(D(int32_t), G(int32_t), 1, 12, 1, 0, true, p[0], 0, 0); asc_sync();
    asc_copy_ub2gm_align(G(hifloat8_t), A(hifloat8_t), 1, 5, 0, 0, 0)""")
LOOPED_LOAD = WITH_PITCHES.add(f"""asc_set_gm2ub_loop_size(2, 3);
    asc_set_gm2ub_loop1_stride(100, p[0]); asc_set_gm2ub_loop2_stride(333, 288);
    asc_copy_gm2ub_align(ub, gm, 2, 32, 0, 0, false, {LOAD}, 40, 64); asc_set_gm2ub_loop_size(1, 1)""")
LOOPED_STORE = WITH_PITCHES.add(f"""asc_set_ub2gm_loop_size(2, 3);
    asc_set_ub2gm_loop1_stride(128, 100); asc_set_ub2gm_loop2_stride(288, 333);
    asc_copy_ub2gm_align(gm, ub, 2, 30, {STORE}, 40, 64); asc_set_ub2gm_loop_size(1, 1)""")
DIMENSIONS = (
    "".join(f"asc_set_ndim_loop{i}_stride(p[{5 + i}], p[{10 + i}]);" for i in range(5))
    + "asc_ndim_pad_count_config pads;"
    + "".join(f"pads.loop{i}_lp_count = p[{15 + i}]; pads.loop{i}_rp_count = p[{20 + i}];" for i in range(1, 5))
    + "asc_set_ndim_pad_count(pads); asc_set_ndim_pad_value({0}(7));"
    + f"asc_ndim_copy_gm2ub(D({{0}}), G({{0}}), {ROWS}, p[4], p[15], p[20], p[25], {LOAD})"
).format
for kind in SIZES:
    WITH_PITCHES.add(DIMENSIONS(kind))
SUFFIXES = {"int8": np.int8, "int16": np.int16, "int": np.int32, "float16": "f2", "bfloat": BF16, "float": "f4"}
ACCUMULATIONS = {"add": np.add, "max": np.maximum, "min": np.minimum}
ACCUMULATE = """asc_set_atomic_{0}_{1}(); asc_copy_ub2gm_align(G({2}), D({2}), 100); asc_set_atomic_none();
    asc_copy_ub2gm(gm + 128, ub + 128, 32)""".format
ATOMIC_MODES = {
    (name, np.dtype(dtype)): ACCUMULATE(name, suffix, C_TYPES[np.dtype(dtype)])
    for name in ACCUMULATIONS
    for suffix, dtype in SUFFIXES.items()
}
for statement in ATOMIC_MODES.values():
    WITH_PITCHES.add(statement)


@on_device(FAMILIES, WITH_PITCHES.source())
def test_copies_on_3510(ops, rt):
    run = runner(WITH_PITCHES, ops, rt)
    check_common_copies(run)
    same(run(f"asc_copy_gm2ub(ub, gm, {ROWS})", 3, 64, 70, 96)[0], rows(UB, GM, 3, 64, 70, 96))
    same(run(f"asc_copy_ub2gm(gm, ub, {ROWS})", 3, 50, 70, 96)[1], rows(GM, UB, 3, 50, 96, 70))
    for kind, size in SIZES.items():
        for constant, value in enumerate([None, bytes_of(7, kind)]):
            found = run(PITCHED_LOAD(kind), 3, 20, 44, 96, 2, 5, constant)[0]
            same(found, padded(UB, GM, 3, 20, 44, 96, size, 2, 5, value), kind)
            packed = rows(np.zeros(60, np.uint8), GM, 3, 20, 44, 20)
            found = run(PITCHED_LOAD(kind), 3, 20, 44, 20, 0, 0, constant)[0]
            same(found, padded(UB, packed, 1, 60, 0, 0, size, value=value), f"compact {kind}")
        for pitch in (20, 64):
            same(run(PITCHED_STORE(kind), 3, 20, 44, pitch)[1], rows(GM, UB, 3, 20, pitch, 44), kind)
    ub, gm, _ = run(OLDER, 4)
    same(ub, padded(UB, GM, 1, 12, 0, 0, 4, 1, 0, np.uint8([1, 2, 3, 4])))
    same(gm, rows(GM, OTHER, 1, 5, 0, 0))

    ub, gm = UB.copy(), GM.copy()
    for inner, outer, row in np.ndindex(2, 3, 2):
        in_ub, in_gm = inner * 128 + outer * 288 + row * 64, inner * 100 + outer * 333 + row * 40
        ub[in_ub:][:32], gm[in_gm:][:30] = GM[in_gm:][:32], UB[in_ub:][:30]
    same(run(LOOPED_LOAD, 128)[0], ub)
    same(run(LOOPED_STORE)[1], gm)

    sizes, strides, left, right = (3, 2, 2, 1, 2), (7, 1, 0, 50, 100), (1, 0, 1, 0, 0), (2, 1, 0, 1, 1)
    for (kind, size), constant in itertools.product(SIZES.items(), (False, True)):
        source, fill = GM.view(f"u{size}"), bytes_of(7, kind).view(f"u{size}")[0]
        block = source[np.tensordot(strides[::-1], np.indices(sizes[::-1]), 1)]
        pads = list(zip(left, right, strict=True))[::-1]
        block = np.pad(block, pads, constant_values=fill) if constant else np.pad(block, pads, "edge")
        steps = [stride // size for stride in block.copy().strides[::-1]]
        found = run(DIMENSIONS(kind), *sizes, *steps, *strides, *left, *right, constant)[0].view(f"u{size}")
        same(found, np.r_[block.ravel(), UB.view(f"u{size}")[block.size :]], kind)

    for statement, numbers, words in [
        ("asc_copy_gm2ub(ub, gm, p[0])", [40], "size of asc_copy_gm2ub is 40, and must be a multiple of 32"),
        (PITCHED_LOAD("half"), [2, 20, 20, 40], "dst_stride of asc_copy_gm2ub_align is 40, and must be a multiple"),
        (PITCHED_LOAD("half"), [1, 20, 0, 0, 17], "left_padding_num of asc_copy_gm2ub_align is 17"),
        (PITCHED_STORE("half"), [4096, 2], "n_burst of asc_copy_ub2gm_align is 4096, and must be 1 to 4095"),
        (LOOPED_LOAD, [100], "loop1_dst_stride of asc_set_gm2ub_loop1_stride is 100"),
        (OLDER, [7], "l2_cache_mode of asc_copy_gm2ub_align is 7"),
    ]:
        with pytest.raises(spmd_ascend.AclError, match=words):
            run(statement, *numbers)


@on_device("capi.simd_atomic", WITH_PITCHES.source())
def test_stores_accumulate_until_the_mode_is_cleared(ops, rt):
    for (name, dtype), statement in ATOMIC_MODES.items():
        ub, gm = np.random.default_rng(0).uniform(-60, 60, (2, REGION // dtype.itemsize)).astype(dtype)
        wanted, (summed, start, end) = gm.copy(), np.array([100, 128, 160]) // dtype.itemsize
        wanted[:summed], wanted[start:end] = ACCUMULATIONS[name](ub, gm)[:summed], ub[start:end]
        same(WITH_PITCHES.run(ops, rt, statement, [ub], gm=gm)[1], wanted, statement)
