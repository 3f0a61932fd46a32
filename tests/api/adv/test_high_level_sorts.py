"""The high-level sorts, TopK and PhiloxRandom."""

import high_level
import numpy as np
import pytest
from claims import on_device
from device import BF16
from high_level import Case

pytestmark = pytest.mark.full

F16, F32, I32, U32 = np.float16, np.float32, np.int32, np.uint32
RANDOM = np.random.default_rng(0)

CONFIGS = """
constexpr SortConfig DOWN{SortType::RADIX_SORT, true};  // used through DOWN
constexpr SortConfig MERGE_UP{SortType::MERGE_SORT, false};
constexpr TopKConfig RADIX{TopKAlgo::RADIX_SELECT};
constexpr TopKConfig LEAST{TopKAlgo::RADIX_SELECT, TopKOrder::SMALLEST, false};  // used through LEAST
constexpr TopKMode NORMAL = TopKMode::TOPK_NORMAL, SMALL = TopKMode::TOPK_NSMALL;  // used through SMALL
template <typename T> __aicore__ void SortByStaticConfig(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
    static constexpr SortConfig config{SortType::RADIX_SORT, sizeof(T) == 2};
    Sort<T, false, config>(dst, src, 50);
}
"""


def values(dtype, *shape):
    """With ties, the ends of the type's range, and for floats both zeros and NaN."""
    if np.dtype(dtype).kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = np.concatenate([RANDOM.integers(least, most, 40, dtype), np.array([least, most, 0], dtype)])
    else:
        pool = np.array([*RANDOM.uniform(-9, 9, 40), 0.0, -0.0, np.inf, -np.inf, np.nan]).astype(dtype)
    return RANDOM.choice(pool, shape)


def order(x, descends):
    """Stable, along the last axis, with NaN as the largest."""
    ranks = np.unique(x if x.dtype.kind in "iu" else x.astype(np.float64), return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descends else ranks, axis=-1, kind="stable")


def records(scores, indices):
    return np.stack([scores.view(f"u{scores.itemsize}").astype(U32), indices], -1)


def sort_records(dtype, count, is_full, target="c"):
    def wanted(a, b):
        rows = (1, count) if is_full else (-1, 32)
        scores, indices = (np.take_along_axis(x.reshape(rows), order(a.reshape(rows), True), -1) for x in (a, b))
        return {target: records(scores, indices), "d": scores, "e": indices}

    call = (
        f"LocalTensor<T> scores; Concat(scores, a, As<T>(tmp), {count // 16}); "
        f"Sort<T, {int(is_full)}>({target}, scores, As<uint32_t>(b), As<T>(tmp), {count // 32}); "
        f"Extract(d, As<uint32_t>(e), {target}, {count // 32})"
    )
    return Case(dtype, call, {"a": values(dtype, count), "b": values(U32, count)}, wanted)


def merge(dtype, suspends):
    scores = np.sort(RANDOM.integers(0, 50, (3, 20)))[:, ::-1].astype(dtype)

    def wanted(a):
        places = order(scores.ravel(), True)
        if suspends:
            places = places[: np.flatnonzero(places % 20 == 19)[0] + 1]
        taken = np.bincount(places // 20, minlength=4) if suspends else [7] * 4
        return {"b": a[places], "c": np.array(taken, U32)}

    call = (
        "const uint16_t lengths[] = {20, 20, 20, 0}; uint32_t taken[] = {7, 7, 7, 7}; "
        f"MrgSort<T, {int(suspends)}>(b, {{a, a[GetSortOffset<T>(20)], a[GetSortLen<T>(40)], {{}}}}, "
        "lengths, taken, 7, 1); "
        "for (int n = 0; n < 4; ++n) As<uint32_t>(c).SetValue(n, taken[n])"
    )
    return Case(dtype, call, {"a": records(scores.ravel(), np.arange(60, dtype=U32))}, wanted)


def sort_values(dtype, call, count, descends, index=None):
    """It sorts `a` into `c`. The indices go to `d`, from `b` if the call has that."""

    def wanted(a, b):
        places = order(a, descends)
        indices = b[places] if "(b)" in call else places.astype(U32)
        return {"c": a[places]} | ({"d": indices} if index else {})

    return Case(dtype, call, {"a": values(dtype, count), "b": values(index or U32, 200)}, wanted, only_3510=True)


def top_k(dtype, options, shape, k, largest, rest="tmp, "):
    """`options` are the template's arguments after T, and `shape` is outter, inner and n."""
    has_index, has_finish, _, mode, *config = options.split(", ")
    rows, inner, n = shape

    def spaced(results):
        pitch = k if mode == "SMALL" else -(-k * results.itemsize // 32) * 32 // results.itemsize
        untouched = np.full(rows * pitch * results.itemsize, 0x55, np.uint8).view(results.dtype).reshape(rows, pitch)
        untouched[:, :k] = results
        return untouched

    def wanted(a, b, c):
        a = a[:, :n]
        places = order(a, largest and config != ["LEAST"])
        if not config:
            nan_first = np.argsort(~np.isnan(np.take_along_axis(a, places, -1)), axis=-1, kind="stable")
            places = np.take_along_axis(places, nan_first, -1)
        places = places[:, :k]
        if config == ["LEAST"]:
            places = np.array([sorted(p, key=lambda i: (x[i] == x[p[-1]], i)) for x, p in zip(a, places, strict=True)])
        indices = np.take_along_axis(b if mode == "SMALL" else b[:1], places, -1) if has_index == "true" else places
        if has_finish == "true":
            indices = np.where(c[:, None], n, indices)
        return {"d": spaced(np.take_along_axis(a, places, -1)), "e": spaced(indices.astype(I32))}

    call = (
        f"TopK<T, {options}>(d, As<int>(e), a, As<int>(b), As<bool>(c), {rest}{k}, TopkTiling(), "
        f"TopKInfo{{{rows}, {inner}, {n}}}, {int(largest)})"
    )
    given = {"a": values(dtype, rows, inner), "b": values(I32, rows, inner), "c": np.arange(rows) % 2 == 1}
    return Case(dtype, call, given, wanted, only_3510=bool(config))


def philox_words(rounds, key, counter):
    words, (k0, k1) = [counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)], key
    for _ in range(rounds):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * words[0], 1 << 32), divmod(0xCD9E8D57 * words[2], 1 << 32)
        words = [high1 ^ words[1] ^ k0, low1, high0 ^ words[3] ^ k1, low0]
        k0, k1 = (k0 + 0x9E3779B9) % (1 << 32), (k1 + 0xBB67AE85) % (1 << 32)
    return words


def philox(dtype, rounds, shape, places):
    """The counter carries through three words."""
    counter = (6 << 96) - 3
    words = np.array([philox_words(rounds, (11, 0xF0000000), counter + i // 4)[i % 4] for i in places], U32)
    wanted = (words & 0x7FFFFF | 0x3F800000).view(F32) - 1 if dtype == F32 else words.view(dtype)
    call = (
        "const PhiloxKey key = {11, 0xF0000000}; const PhiloxCounter counter = {~2u, ~0u, ~0u, 5}; "
        f"PhiloxRandom{'' if rounds == 7 else '<10>'}(a, key, counter, {shape})"
    )
    return Case(dtype, call, {}, lambda: {"a": wanted}, only_3510=True)


CASES = [
    sort_records(F32, 992, True),
    sort_records(F32, 160, True, target="a"),
    sort_records(F32, 32, True),
    sort_records(F16, 96, True),
    sort_records(F16, 96, False),
    merge(F32, True),
    merge(F16, False),
    sort_values(np.uint8, "Sort(c, a, 8192)", 8192, False),
    sort_values(np.int8, "Sort<T, false, DOWN>(c, a, tmp, 77)", 77, True),
    sort_values(np.int16, "SortByStaticConfig(c, a)", 50, True),
    sort_values(U32, "Sort<T, false>(c, As<uint32_t>(d), a, 1)", 1, False, U32),
    sort_values(BF16, "Sort<T, false, DOWN>(c, As<uint32_t>(d), a, tmp, 301)", 301, True, U32),
    sort_values(F32, "Sort<T, false, MERGE_UP>(c, As<uint32_t>(d), a, tmp, 320)", 320, False, U32),
    sort_values(np.int64, "Sort<T, int, false, DOWN>(c, As<int>(d), a, As<int>(b), 200)", 200, True, I32),
    sort_values(np.uint64, "Sort(c, As<int64_t>(d), a, As<int64_t>(b), tmp, 200)", 200, False, np.int64),
    top_k(F32, "true, true, false, NORMAL", (3, 96, 90), 5, False),
    top_k(F16, "false, false, false, NORMAL", (3, 64, 64), 17, True, rest=""),
    top_k(F32, "true, false, false, SMALL", (4, 32, 17), 3, True),
    top_k(F32, "false, false, false, NORMAL, RADIX", (2, 128, 101), 30, False),
    top_k(np.int8, "false, false, false, NORMAL, LEAST", (1, 1024, 1000), 99, True, rest=""),
    Case(  # the published answer for a key and a counter from the digits of pi
        U32,
        "PhiloxRandom<10>(a, {0xA4093822, 0x299F31D0}, {0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, 4)",
        {},
        lambda: {"a": np.array([0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1], U32)},
        only_3510=True,
    ),
    philox(I32, 7, "37", range(37)),
    philox(F32, 10, "PhiloxRandomParams{20, 3, 8}", [i for i in range(60) if i % 20 < 8]),
]
OLDER = high_level.on_both_chips(CASES)


@on_device("adv.sort adv.random", high_level.source(CASES, CONFIGS))
def test_sorts(rt, ops):
    high_level.check(ops, CASES)


@on_device("adv.sort", high_level.source(OLDER, CONFIGS), only=[case.call for case in OLDER], device="ascend910b")
def test_on_the_2201(ops):
    high_level.check_on_2201(ops, OLDER)
