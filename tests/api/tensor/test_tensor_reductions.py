"""Reductions, to the last bit: floats are added in the manual's order."""

import functools

import numpy as np
import pytest
from claims import on_device
from device import same
from tensors import F16, F32, NEW, OLD, S16, S32, S64, U16, U32, Cases, after, ordinary, places, runtime, words

pytestmark = pytest.mark.full

STRIDES = "p[3], p[4], p[5]"
ORDERS = ["VALUE_INDEX", "INDEX_VALUE", "ONLY_VALUE", "ONLY_INDEX"]


def tree(x):
    """Sums the last axis, neighbours first."""
    x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, (1 << (x.shape[-1] - 1).bit_length()) - x.shape[-1])])
    while x.shape[-1] > 1:
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0]


def filled(kind, x, on):
    """With a value that changes no result in each lane that is off."""
    low, high = (-np.inf, np.inf) if x.dtype.kind == "f" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return np.where(on, x, x.dtype.type({"SUM": 0, "MAX": low, "MIN": high}[kind]))


def reduced(kind, x):
    return {"SUM": tree, "MAX": lambda x: x.max(-1), "MIN": lambda x: x.min(-1)}[kind](x)


def index_of(kind, x):
    return x.argmax(-1) if kind == "MAX" else x.argmin(-1)


def data(T, seed):
    """With ties among the highest and the lowest."""
    return np.clip(ordinary(T, seed), -12, 12) if T.kind == "f" else ordinary(T, seed)


def chip_test(device):
    cases, new = Cases(), device == NEW
    groups = [
        (cases.add(text, T), T, kind, 2 if "Pair" in text else 32 // T.itemsize)
        for text, kind, T in [
            (f"ReduceDataBlock<ReduceType::SUM>(d, a, p, p[2], {STRIDES})", "SUM", F16),
            (f"ReduceDataBlock<ReduceType::MAX, T>(d, a, p, p[2], {STRIDES})", "MAX", F32),
            (f"ReducePairElem<ReduceType::SUM>(d, a, p, p[2], {STRIDES})", "SUM", F32),
            (f"BlockReduceSum(d, a, p[2], p, {STRIDES})", "SUM", F16),
            (f"BlockReduceMax(d, a, p[2], p, {STRIDES})", "MAX", F32),
            (
                f"SetVectorMask<T>(p[1], p[0]); BlockReduceMin<T, false>(d, a, p[2], MASK_PLACEHOLDER, {STRIDES})",
                "MIN",
                F16,
            ),
            (f"PairReduceSum(d, a, p[2], p, {STRIDES})", "SUM", F32),
        ]
    ]
    repeats = [
        (cases.add(text, T, d=result), T, result, kind)
        for text, kind, T, result in [
            (f"ReduceRepeat<ReduceType::SUM>(d, a, p, p[2], {STRIDES})", "SUM", *((S16, S32) if new else (F32, F32))),
            (
                f"ReduceRepeat<ReduceType::MIN>(d, a, p, p[2], {STRIDES}, ReduceOrder(p[6]))",
                "MIN",
                *[U32 if new else F16] * 2,
            ),
            (f"WholeReduceSum(d, a, p, p[2], {STRIDES})", "SUM", F16, F16),
            (f"WholeReduceMax(d, a, p, p[2], {STRIDES}, ReduceOrder(p[6]))", "MAX", F32, F32),
            (f"WholeReduceMin(d, a, p, p[2], {STRIDES}, ReduceOrder(p[6]))", "MIN", F16, F16),
        ]
    ]
    older_sum = cases.add("RepeatReduceSum(d, a, 3, 50, 0, 2, 3, 20)", F16)
    counted = cases.add("SetMaskCount(); WholeReduceSum(d, a, 300, 1, 1, 1, 8)", F16)
    tensors = []
    for name, types in {"Sum": (F16, S64 if new else F32), "Max": (F16, U16 if new else F32), "Min": (F32,)}.items():
        with_index = "" if name == "Sum" else ", true"
        for T in types:
            for is_masked in (False,) if T == S64 else (False, True):
                elements = "p, p[2], p[5]" if is_masked else "p[2]"
                case = cases.add(f"Reduce{name}(d[2], a, c, {elements}{with_index})", T)
                tensors.append((case, T, name.upper(), is_masked))
    sum_register = cases.add("ReduceSum(d, a, c, 100); e(0) = GetAccVal<T>(); e(1) = GetReduceRepeatSumSpr<T>()", F16)
    if not new:
        extreme_register = cases.add(
            """WholeReduceMax(d, a, 64, 5, 1, 1, 8); T value, index;
            GetReduceMaxMinCount(value, index); e(0) = value, e(1) = index;
            ReduceMin(d, a, c, 64, 5, 8); GetReduceRepeatMaxMinSpr(value, index); e(2) = value""",
            F32,
        )

    def run_masked(ops, case, T, seed, strides, order=0):
        lanes = 256 // T.itemsize
        on = np.random.default_rng(seed).random(lanes) < [1, 0.5, 0.1][seed % 3]
        out = cases.run(ops, case, [*words(on), 5, *strides, order], a=data(T, seed))
        return out, out.a[places(T.itemsize, lanes, 5, *strides[1:])], on

    def check_tensor(ops, case, T, kind, is_masked, seed, count):
        lanes = 256 // T.itemsize
        if is_masked:
            out, x, on = run_masked(ops, case, T, seed, [1, 1, 8 + 3 * seed])
        else:
            out = cases.run(ops, case, [0, 0, count], a=data(T, seed))
            x = out.a[: -(-count // lanes) * lanes].reshape(-1, lanes)
            on = np.arange(x.size).reshape(x.shape) < count
        x = filled(kind, x, on)
        if kind != "SUM":
            index = np.array([index_of(kind, x.ravel())], f"u{T.itemsize}").view(T)[0]
            wanted = [reduced(kind, x.ravel()), index]
        elif is_masked or (new and len(x) > 4):
            wanted = [tree(tree(x))]
        else:
            wanted = [tree(functools.reduce(np.add, x)) if new else functools.reduce(np.add, tree(x))]
        same(out.d, after(out.old.d, np.array(wanted, T), 2 + np.arange(len(wanted))), out.what)

    @on_device("basic.vector", cases.source(), device=device)
    def test(ops):
        with runtime(device), np.errstate(all="ignore"):
            for seed, strides in enumerate([(1, 1, 8), (2, 2, 19), (3, 0, 1), (1, 3, 0)]):
                for case, T, kind, size in groups:
                    out, x, on = run_masked(ops, case, T, seed, strides)
                    results = reduced(kind, filled(kind, x, on).reshape(5, -1, size))
                    at = np.arange(5)[:, None] * strides[0] * results.shape[1] + np.arange(results.shape[1])
                    written = on.reshape(-1, size).any(1) | new
                    same(out.d, after(out.old.d, results[:, written], at[:, written]), out.what)
                for case, T, result, kind in repeats:
                    out, x, on = run_masked(ops, case, T, seed, strides, seed)
                    x, bits = filled(kind, x.astype(result), on), f"u{result.itemsize}"
                    value, index = reduced(kind, x).view(bits)[:, None], index_of(kind, x)[:, None]
                    parts = {
                        "VALUE_INDEX": [value, index.astype(bits)],
                        "INDEX_VALUE": [index.astype(bits), value],
                        "ONLY_VALUE": [value],
                        "ONLY_INDEX": [index.astype(U32).view(bits)],
                    }["ONLY_VALUE" if kind == "SUM" else ORDERS[seed]]
                    rows = np.hstack(parts)
                    at = np.arange(5)[:, None] * strides[0] * rows.shape[1] + np.arange(rows.shape[1])
                    same(out.d.view(bits), after(out.old.d.view(bits), rows, at), out.what)
                for case in tensors:
                    check_tensor(ops, *case, seed, [1, 200, 500, 1001][seed])

            out = cases.run(ops, older_sum, a=data(F16, 0))
            same(out.d, after(out.old.d, tree(out.a[places(2, 50, 3, 2, 20)]), [0, 3, 6]))
            out = cases.run(ops, counted, a=data(F16, 0)[:384])
            same(out.d, after(out.old.d, tree(np.pad(out.a[:300], (0, 84)).reshape(3, 128))))
            out = cases.run(ops, sum_register, a=data(F16, 0))
            same(out.e[:2], tree(out.a[:100]))
            if not new:
                out = cases.run(ops, extreme_register, a=ordinary(F32, 1))
                x = out.a[:320]
                same([out.e[0], out.e.view(U32)[1], out.e[2]], [x.max(), x.argmax(), x.min()])

    return test


test_arch_3510, test_arch_2201 = chip_test(NEW), chip_test(OLD)
