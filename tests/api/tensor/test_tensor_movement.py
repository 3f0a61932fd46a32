"""Gathers, scatters, transposes and sorting."""

import numpy as np
import pytest
from claims import on_device
from device import same
from tensors import F16, F32, S8, S64, U8, U16, U32, U64, Cases, after, ordinary, places, words

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("rt")]
CASES = Cases()
ON = np.random.default_rng(0).random(128) < 0.6

GATHERS = [(CASES.add("Gather(d, a, b, 16, 300)", T, b=U32), T) for T in (U8, F16, S64)]
SCATTERS = [(CASES.add("Scatter(d, a, b, 16, 300)", T, b=U32), T) for T in (U8, F32)]
MASKED_GATHER = CASES.add("Gather(d, a, b, 0, p, 3, 11)", F16, b=U32)
MASKED_SCATTER = CASES.add("Scatter(d, a, b, 0, p, 3, 11)", F32, b=U32)
BLOCKS = CASES.add("Gatherb(d, a, b, 3, GatherRepeatParams(2, 20))", U16, b=U32)
BILINEAR = CASES.add("BilinearInterpolation(d, a, b, c, p, 3, p[2], 2, 256, 2, e)", F16, b=U32, e=U8)
GATHERING = CASES.end_part()

FIXED = CASES.add("GatherMask(d, a, uint8_t(p[0]), p[1], 70, GatherMaskParams(2, 3, 20, 0), p[2])", F32)
BY_BITS = [
    (CASES.add("GatherMask(d, a, b, p[1], 300, {1, 3, 9, p[0]}, p[2])", T, b=U), T) for T, U in [(S8, U8), (F16, U16)]
]
GATHERING_BY_BITS = CASES.end_part()

SQUARES = [
    CASES.add("Transpose(d, a)", F16),
    CASES.add("Copy(d, a, 256); Transpose(d, d, c, {0, 0, 16, 16, TransposeType::TRANSPOSE_ND2ND_B16})", F16, c=U8),
]
LAYOUTS = [
    (CASES.add("Transpose(d, a, c, TransposeParamsExt(2, 3, 4, 8, TransposeType(p[0])))", T, c=U8), T)
    for T in (S8, F32)
]
STEP, PARAMS = "32 / sizeof(T) * i", "TransDataTo5HDParams(p[0], p[1], p[2], 16, 1)"
EACH = "for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i)"
TO, FROM = f"d[{STEP}]", f"(i % 2 ? b : a)[3 * {STEP}]"
LISTS = [
    (CASES.add(f"{fill}; TransDataTo5HD<T>({lists}, {PARAMS})", T, e=U64), T)
    for fill, lists, T in [
        (f"LocalTensor<T> to[16], from[16]; {EACH} to[i] = {TO}, from[i] = {FROM}", "to, from", S8),
        (
            f"uint64_t to[16], from[16]; {EACH} to[i] = {TO}.GetPhyAddr(), from[i] = {FROM}.GetPhyAddr()",
            "to, from",
            F16,
        ),
        (f"{EACH} e(i) = {TO}.GetPhyAddr(), e(16 + i) = {FROM}.GetPhyAddr()", "e, e[16]", F32),
    ]
]
WEAVES = [
    (CASES.add("Interleave(d, e, a, b, 302)", U8), U8, lambda a, b: np.stack([a, b], 1).reshape(2, -1)),
    (CASES.add("DeInterleave(d, e, a, b, 302)", F16), F16, lambda a, b: np.concatenate([a, b]).reshape(-1, 2).T),
    (CASES.add("DeInterleave(d, e, a, 302)", S64), S64, lambda a, b: a.reshape(-1, 2).T),
]
TRANSPOSING = CASES.end_part()

SORTS = [(CASES.add("Sort32(d, a, b, 3)", T, b=U32), T) for T in (F16, F32)]
MERGE = """uint16_t lengths[4], taken[4]; constexpr int SIZE = 8 / sizeof(T);
    for (int i = 0; i < 4; ++i) lengths[i] = p[i];
    MrgSortSrcList<T> queues(a, a[p[0] * SIZE], a[(p[0] + p[1]) * SIZE], a[(p[0] + p[1] + p[2]) * SIZE]);
    MrgSort(d, queues, MrgSort4Info(lengths, p[4], p[5], p[6]));
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    for (int i = 0; i < 4; ++i) p[i] = taken[i]"""
MERGES = [(CASES.add(MERGE, T), T) for T in (F16, F32)]
SORTING = CASES.end_part()


def shuffled(count, seed=0):
    return np.random.default_rng(seed).permutation(count).astype(U32)


@on_device("basic.vector", CASES.source(), only=GATHERING)
def test_gathers_and_scatters(ops):
    index = shuffled(900)
    for case, T in GATHERS:
        out = CASES.run(ops, case, a=ordinary(T, 1), b=index * T.itemsize)
        same(out.d, after(out.old.d, out.a[16 // T.itemsize + index[:300]]), out.what)
    for case, T in SCATTERS:
        out = CASES.run(ops, case, a=ordinary(T, 1), b=index * T.itemsize)
        same(out.d, after(out.old.d, out.a[:300], 16 // T.itemsize + index[:300]), out.what)
    out = CASES.run(ops, MASKED_GATHER, words(ON), a=ordinary(F16, 1), b=index * 2)
    same(out.d, after(out.old.d, out.a[index[:384].reshape(3, 128)[:, ON]], places(2, 128, 3, 1, 11)[:, ON]))
    out = CASES.run(ops, MASKED_SCATTER, words(ON[:64]), a=ordinary(F32, 1), b=index * 4)
    same(out.d, after(out.old.d, out.a[places(4, 64, 3, 1, 11)[:, ON[:64]]], index[:192].reshape(3, 64)[:, ON[:64]]))
    blocks = shuffled(256)
    out = CASES.run(ops, BLOCKS, a=ordinary(U16, 1), b=blocks * 32)
    same(out.d, after(out.old.d, out.a.reshape(-1, 16)[blocks[:24]].reshape(3, 128), places(2, 128, 3, 2, 20)))
    for by_block in (0, 1):
        out = CASES.run(ops, BILINEAR, [*words(ON), by_block], a=ordinary(F16, 1), b=blocks * 32, c=ordinary(F16, 2))
        weights = out.c[:48].reshape(2, 3, 8, 1) if by_block else out.c[:6].reshape(2, 3, 1, 1)
        terms = (out.a.reshape(-1, 16)[blocks[:48]].reshape(2, 3, 8, 16) * weights).reshape(2, 3, 128)
        same(out.d, after(out.old.d, (terms[:, 0] + terms[:, 1] + terms[:, 2])[:, ON], places(2, 128, 2, 2, 16)[:, ON]))


@on_device("basic.vector", CASES.source(), only=GATHERING_BY_BITS)
def test_gathers_by_bits(ops):
    kept = [np.s_[::2], np.s_[1::2], np.s_[::4], np.s_[1::4], np.s_[2::4], np.s_[3::4], np.s_[:]]
    for is_counted in (0, 1):
        for pattern, lanes in enumerate(kept, 1):
            out = CASES.run(ops, FIXED, [pattern, is_counted], a=ordinary(F32, 1))
            wanted = out.a[places(4, 70 if is_counted else 64, 3, 2, 20)[:, lanes]]
            same(out.d, after(out.old.d, wanted), out.what)
            assert out.p[2] == wanted.size
        for case, T in BY_BITS:
            for stride in (0, 2):
                out = CASES.run(ops, case, [stride, is_counted], a=ordinary(T, 1), b=ordinary(U8, 2))
                lanes = 300 if is_counted else 256 // T.itemsize
                bits = np.unpackbits(out.b.view(U8), bitorder="little")[
                    np.arange(3)[:, None] * stride * 256 + np.arange(lanes)
                ]
                same(out.d, after(out.old.d, out.a[places(T.itemsize, lanes, 3, 1, 9)[bits == 1]]), out.what)
                assert out.p[2] == bits.sum()


@on_device("basic.vector", CASES.source(), only=TRANSPOSING)
def test_transposes(ops):
    for case in SQUARES:
        out = CASES.run(ops, case, a=ordinary(F16, 1))
        same(out.d, after(out.old.d, out.a[:256].reshape(16, 16).T), out.what)
    for case, T in LISTS:
        size, half = 32 // T.itemsize, 16 if T == S8 else 0
        for to_high, from_high, repeats in [(0, 1, 3), (1, 0, 1)]:
            out = CASES.run(ops, case, [to_high, from_high, repeats], a=ordinary(T, 1), b=ordinary(T, 2))
            wanted = out.old.d.copy().reshape(-1, 16, size)
            for step in range(repeats) if repeats > 1 else [1]:
                rows = np.array([(out.b if i % 2 else out.a).reshape(-1, size)[3 * i + step] for i in range(16)])
                wanted[step, :, half * to_high :][:, :16] = rows[:, half * from_high :][:, :16].T.reshape(16, -1)
            same(out.d, wanted.ravel(), out.what)
    for case, T, model in WEAVES:
        out = CASES.run(ops, case, a=ordinary(T, 1), b=ordinary(T, 2))
        first, second = model(out.a[:302], out.b[:302])
        same([out.d, out.e], [after(out.old.d, first), after(out.old.e, second)], out.what)
    for case, T in LAYOUTS:
        for kind, shape in [(11, (2, 3, 32)), (12, (2, 32, 3))]:
            out = CASES.run(ops, case, [kind], a=ordinary(T, 1))
            same(out.d, after(out.old.d, out.a[:192].reshape(shape).transpose(0, 2, 1)), out.what)


def records(scores, indices):
    """As 64-bit words, so that the reserved bytes are compared too."""
    return scores.view(f"u{scores.itemsize}").astype(U64) | indices.astype(U64) << np.uint64(32)


@on_device("basic.vector", CASES.source(), only=SORTING)
def test_sorting(ops):
    for case, T in SORTS:
        scores, indices = np.round(ordinary(T, 1, 96)) + 0.0, shuffled(96)
        order = np.argsort(-scores.reshape(3, 32), kind="stable") + 32 * np.arange(3)[:, None]
        out = CASES.run(ops, case, a=scores, b=indices)
        same(out.d.view(U64), after(out.old.d.view(U64), records(scores[order], indices[order])), out.what)
    for case, T in MERGES:
        for lengths, suspends, count, repeats in [
            ([9, 30, 0, 17], 0, 4, 1),
            ([21, 5, 7, 9], 1, 3, 1),
            ([8] * 4, 0, 4, 3),
            ([5, 6, 7, 8], 0, 2, 1),
        ]:
            queues = [
                -np.sort(-np.round(ordinary(T, seed, 40)[:length])) for seed, length in enumerate(lengths * repeats)
            ]
            scores, source = np.concatenate(queues), np.repeat(np.arange(4 * repeats), lengths * repeats)
            order = np.lexsort((-scores, source // 4))
            order = order[source[order] % 4 < count]
            if suspends:
                order = order[: min(np.flatnonzero(source[order] == queue)[-1] for queue in range(count)) + 1]
            given = records(scores, np.arange(len(scores)))
            out = CASES.run(ops, case, [*lengths, suspends, 2**count - 1, repeats], a=given)
            same(out.d.view(U64), after(out.old.d.view(U64), given[order]), out.what)
            if suspends:
                same(out.p[:4], np.bincount(source[order], minlength=4))
