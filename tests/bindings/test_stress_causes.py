"""What stress says of the outcomes that it finds: their causes, their groups and their differences.

Most functions here choose their values by the seed, so no verdict depends on the order that a seed stands for.
"""

import mmap
import os
import signal
import threading
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from programs import cited, kernels, marked

import spmd_ascend
from spmd_ascend.seed_sweep import downloads, tally

SOURCE = """
struct Particle { int id; float at[3]; };
__global__ void left(int* a, int value) { a[1] = value; }  // HERE
__global__ void right(int* b, int value) { b[1] = value; }
__global__ void pass_on(const int* from, int* to) { to[1] = from[1]; }
__global__ void add(float* sum, float term) { asc_atomic_add(sum, term); }
__global__ void harmonic(float* sum) { asc_atomic_add(sum, 1.0f / (1 + blockIdx.x * 32 + threadIdx.x)); }
__global__ void racy_add(float* sum, float term) { asc_atomic_add(sum + 1, 1.0f); sum[0] = term; }
__global__ void twice(const float* sum, float* doubled) { *doubled = 2 * *sum; }
__global__ void put(float* out, float value) { *out = value; }
__global__ void draw(int* next, int step) { asc_atomic_add(next, step); }
__global__ void typed(half* h, bfloat16_t* b, Particle* p, uint8_t* raw) { p[3].id = 0; }
__global__ void endless() { for (;;) {} }
__global__ __vector__ void copy_out(GM_ADDR z, float value, bool adds) {
    Duplicate(Ub<half>(0), half(value), 16);
    Order<HardEvent::V_MTE3>();
    if (adds) SetAtomicAdd<half>();
    DataCopy(Gm((half*)z), Ub<half>(0), 16);
    SetAtomicNone();
}"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


def stress(function, seeds, workers=1, **options):
    return spmd_ascend.stress(function, seeds, backend="local", workers=workers, **options)


def is_checked(rt):
    return "checked" in repr(rt)


def seeds_by_group(outcomes):
    groups = {}
    for outcome in outcomes:
        groups.setdefault(outcome.group, []).extend(outcome.seeds)
    return sorted(map(sorted, groups.values()))


def test_a_correct_function_is_never_checked(ops):
    calls = []

    def correct(rt):
        calls.append(is_checked(rt))
        ops.left[1, 1](np.zeros(2, np.int32), 5)

    (outcome,) = stress(correct, 4)
    assert calls == [False] * 4 and (outcome.cause, outcome.explanation, outcome.findings) == ("none", "", [])


@pytest.mark.parametrize("passing", [(), (1, 2), (5, 6)])
def test_the_wrong_values_of_one_race_are_one_group(ops, passing):
    def wrong(rt):
        a = np.zeros(2, np.int32)
        ops.left[2, 1](a, 0 if rt._seed in passing else rt._seed)
        assert a[1] == 0

    outcomes = stress(wrong, 12, workers=2)
    failing = [outcome for outcome in outcomes if outcome.error]
    assert len(failing) == 12 - len(passing) and len({outcome.group for outcome in failing}) == 1
    for outcome in failing:
        assert [finding.kind for finding in outcome.findings] == ["gm-race"]
        assert outcome.cause == "finding" and marked(SOURCE) <= cited(outcome.findings)


@pytest.mark.parametrize("is_indirect", [False, True])
def test_two_races_that_every_check_finds_stay_two_groups(ops, is_indirect):
    def two(rt):
        a, b, between = np.zeros(2, np.int32), np.zeros(2, np.int32), rt.aclrtMalloc(8)
        ops.left[2, 1](between if is_indirect else a, rt._seed if rt._seed in (1, 4, 7) else 0)
        if is_indirect:
            ops.pass_on[1, 1](between, a)
        ops.right[2, 1](b, rt._seed if rt._seed in (3, 5, 7) else 0)
        assert a[1] == b[1] == 0

    outcomes = stress(two, 7)
    assert seeds_by_group(outcomes) == [[1, 4], [2, 6], [3, 5], [7]]
    likeliest = {outcome.seeds[0]: [finding.message for finding in outcome.findings] for outcome in outcomes}
    assert [len(likeliest[seed]) for seed in (1, 2, 3, 7)] == [1, 0, 1, 2]
    assert "left" in likeliest[1][0] and "right" in likeliest[3][0]


@pytest.mark.parametrize("odd", [1, 3])
def test_an_outcome_that_only_differs_gets_a_name_even_if_only_its_seed_has_the_bug(ops, odd):
    def differs(rt):
        ops.left[2 if rt._seed == odd else 1, 1](np.zeros(2, np.int32), int(rt._seed == odd))

    by_count = sorted(stress(differs, 5), key=lambda outcome: len(outcome.seeds))
    assert [(outcome.cause, len(outcome.findings)) for outcome in by_count] == [("finding", 1), ("none", 0)]


def test_a_missing_wait_is_named_although_the_function_raises_before_its_kernel_has_run(ops):
    def hasty(rt):
        a = rt.aclrtMalloc(8)
        ops.left[1, 1](a, 1)
        rt.aclrtMemcpy(np.zeros(2, np.int32), a)
        raise ValueError

    assert {finding.kind for outcome in stress(hasty, 3) for finding in outcome.findings} == {"stream-race"}


def test_a_check_that_finds_nothing_says_so(ops):
    def wrong(rt):
        ops.left[1, 1](np.zeros(2, np.int32), 1)
        raise ValueError

    (outcome,) = stress(wrong, 3)
    assert (outcome.cause, outcome.findings) == ("unknown", [])
    assert "finds no race and no bad access, so the cause is not known" in outcome.explanation


def test_the_checks_are_bounded():
    calls = []

    def each_in_its_own_way(rt):
        calls.append(is_checked(rt))
        raise type(f"Error{rt._seed}", (Exception,), {})

    assert len(stress(each_in_its_own_way, 20)) == 20 and sum(calls) == tally.MAX_CHECKS


@pytest.mark.full
@pytest.mark.parametrize("hang", ["in a kernel", "between kernels"])
def test_a_check_that_hangs_is_stopped_and_changes_no_outcome(ops, monkeypatch, hang):
    monkeypatch.setattr(tally, "LEAST_CHECK_S", 1.0)
    monkeypatch.setattr(tally, "_CHECK_SLOWDOWN", 0)
    monkeypatch.setattr("spmd_ascend.bindings.stress.LEAST_CHECK_S", 1.0)

    def hangs_if_checked(rt):
        while is_checked(rt):
            ops.endless[1, 1]() if hang == "in a kernel" else ops.left[1, 1](rt.aclrtMalloc(8), 1)
            rt.aclrtSynchronizeDevice()
        ops.left[1, 1](np.zeros(2, np.int32), 1)
        assert rt._seed != 1

    failing, passing = stress(hangs_if_checked, 3)
    assert (failing.seeds, passing.seeds, failing.cause) == ([1], [2, 3], "unknown")
    assert "the check of seed 1 was stopped at its time limit" in failing.explanation


def test_real_float_atomics_are_called_that_in_what_follows_from_them(ops):
    def total(rt):
        value, doubled = rt.aclrtMalloc(4), np.zeros(1, np.float32)
        rt.aclrtMemset(value, 0)
        ops.harmonic[32, 32](value)
        ops.twice[1, 1](value, doubled)

    outcomes = stress(total, 12)
    assert {outcome.cause for outcome in outcomes} == {"none", "float-atomics"}
    assert len(seeds_by_group(outcomes)) == 2


def floats():
    return np.zeros(2, np.float32)


def bytes_of_halves():
    return np.zeros(32, np.uint8)


@pytest.mark.parametrize(
    ("launch", "cause"),
    [
        (lambda ops, odd: ops.add[1, 1](floats(), 1 + odd * 1e-6), "float-atomics"),
        (lambda ops, odd: ops.copy_out[1](bytes_of_halves(), 1 + odd * 1e-3, True), "float-atomics"),
        (lambda ops, odd: ops.add[1, 1](floats(), 1 + odd * 1e-2), "atomics"),
        (lambda ops, odd: ops.add[1, 1](floats(), np.nan if odd else 1), "atomics"),
        (lambda ops, odd: ops.draw[1, 1](np.zeros(1, np.int32), 10**9 + odd), "atomics"),
        (lambda ops, odd: ops.racy_add[2, 1](floats(), 1 + odd * 1e-6), "finding"),
        (lambda ops, odd: (ops.add[1, 1](floats(), 1), ops.put[1, 1](floats(), 1 + odd * 1e-6)), "unknown"),
    ],
)
def test_rounding_is_blamed_only_on_all_the_evidence(ops, launch, cause):
    outcomes = stress(lambda rt: launch(ops, int(rt._seed == 2)), 2)
    assert [outcome.cause for outcome in outcomes] == ["none", cause]


def put_bytes(rt, pointer, value):
    rt.aclrtMemcpy(pointer, np.frombuffer(np.asarray(value).tobytes(), np.uint8))


@pytest.mark.parametrize(
    ("offset", "values", "expected"),
    [
        (6, np.float16([1.5, 2]), "h[3] is 2.0 here and 1.5 there; 1 of 32 half values differs"),
        (66, np.array([1, -3], ml_dtypes.bfloat16), "b[1] is -3 here and 1 there; 1 of 32 bfloat16_t values differs"),
        (168, np.float32([1, 0.1]), "p[2].at[1] is 0.1 here and 1.0 there; 1 of 4 Particle values differs"),
        (128, np.uint32([7, 0x7FF57FF5]), "p[0].id is never written here and 7 there"),
        (132, np.uint32([0x7FC00000, 0x7FC00001]), "is nan (0x7fc00001) here and nan (0x7fc00000) there"),
        (200, np.float32([1, 2]), "bytes 8:12 of raw, whose type is not known, are 00 00 00 40 (as int32_t 1073741824"),
        (62, np.uint32([0, 0x3C003C00]), "h[31] is 1.0 here and 0.0 there; 1 of 32 half values differs, and so does b"),
    ],
)
def test_differences_have_the_types_of_the_pointers_into_one_allocation(ops, offset, values, expected):
    def arena(rt):
        memory = rt.aclrtMalloc(256)
        ops.typed[1, 1](memory, memory + 64, memory + 128, memory + 192)
        rt.aclrtSynchronizeDevice()
        put_bytes(rt, memory + offset, values[rt._seed - 1])
        rt.aclrtMemcpy(np.zeros(256, np.uint8), memory)

    assert expected in stress(arena, 2)[1].difference


def test_indices_count_from_the_kernels_pointer_in_a_part_and_in_rows(ops):
    def download(rt, copy):
        a = rt.aclrtMalloc(256)
        ops.left[1, 1](a, 0)
        rt.aclrtSynchronizeDevice()
        put_bytes(rt, a + 4 * 21, np.int32(rt._seed))
        copy(rt, np.zeros(16, np.uint8), a + 4 * 12)

    in_part = stress(lambda rt: download(rt, lambda rt, to, at: rt.aclrtMemcpy(to, at + 32)), 2)
    in_rows = stress(lambda rt: download(rt, lambda rt, to, at: rt.aclrtMemcpy2d(to, 8, at, 32, 8, 2)), 2)
    for outcomes in (in_part, in_rows):
        assert outcomes[1].difference.startswith("a[21] is 2 here and 1 there; 1 of 4 int values differs")


def test_memory_behind_gm_addr_gets_the_type_of_the_array_or_of_the_copies_to_it(ops):
    for array, name in ((np.zeros(16, np.float16), "float16"), (bytes_of_halves(), "half")):
        outcomes = stress(lambda rt, array=array: ops.copy_out[1](array.copy(), rt._seed, False), 2)
        assert outcomes[1].difference.startswith(f"z[0] is 2.0 here and 1.0 there; 16 of 16 {name} values differ")


def test_a_download_that_is_too_large_to_keep_is_compared_by_chunks(monkeypatch):
    monkeypatch.setattr(downloads, "KEPT_BYTES", 1000)

    def large(rt):
        memory = rt.aclrtMalloc(20_000)
        put_bytes(rt, memory + 9000, np.int32(rt._seed))
        rt.aclrtMemcpy(np.zeros(20_000, np.uint8), memory)

    assert "first differ in bytes 8192:12288" in stress(large, 2)[1].difference


@pytest.mark.full
def test_memory_does_not_grow_with_the_outcomes():
    held = {}

    def differs(rt):
        memory, array = rt.aclrtMalloc(4 << 20), np.zeros(4 << 20, np.uint8)
        rt.aclrtMemset(memory, rt._seed)
        rt.aclrtMemcpy(array, memory)
        held[rt._seed] = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        raise ValueError

    assert len(stress(differs, 70)) == 70
    assert held[70] - held[20] < 100 << 20  # to keep each download, or each error's array, would take 200 MiB


def test_ctrl_c_is_raised_with_the_seeds_that_had_finished(ops):
    def interrupted(rt):
        ops.left[2, 1](np.zeros(2, np.int32), 1)
        if rt._seed == 4:
            os.kill(os.getpid(), signal.SIGINT)
            while "closed" not in repr(rt):
                time.sleep(0.01)
        assert rt._seed != 2

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as caught:
        stress(interrupted, 100)
    assert [(outcome.seeds, outcome.cause) for outcome in caught.value.outcomes] == [([1, 3], "none"), ([2], "finding")]
    (note,) = caught.value.__notes__
    assert "only 3 of 100 seeds finished" in note and "seed 4 had started" in note and "error[gm-race]" in note
    assert threading.active_count() <= before
