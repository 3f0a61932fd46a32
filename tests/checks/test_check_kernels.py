"""Each kind of finding inside a kernel, with its mended twin, and the sound patterns that must stay quiet.

The kernels are the files in cases/. tests/case_files.py says how to write one.
"""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import snapshots
from case_files import Suite, find_cases
from programs import kernels

import spmd_ascend

FOLDER = Path(__file__).with_name("cases")
CASES = find_cases(FOLDER)
BUGS = [case for case in CASES if not case.is_sound]
SOUND = [case for case in CASES if case.is_sound]

SEEDED = {"seed-1": {"seed": 1}, "seed-6": {"seed": 6}}
WAYS = {"one-worker": {"workers": 1}, "two-workers": {"workers": 2}, **SEEDED}


@pytest.fixture(scope="module")
def suite():
    return Suite(CASES)


@pytest.fixture(scope="module")
def runtimes():
    """A checked runtime for each of WAYS. Each shows a bug only once, so only one test may launch a case on it."""
    with contextlib.ExitStack() as stack:
        yield {
            way: stack.enter_context(spmd_ascend.Runtime(backend="local", check=True, timeout=60, **options))
            for way, options in WAYS.items()
        }


def assert_quiet(error):
    assert error is None, str(error)


def the_finding(rt, suite, case):
    """The mended twin runs first: it has the same lines, and a second finding at those would not be shown."""
    assert_quiet(suite.launch(rt, case, fixed=True))
    error = suite.launch(rt, case)
    case.assert_found(error)
    assert error.findings[0] in rt.findings
    if case.value("finds") == "leftover-state":
        assert_quiet(suite.launch(rt, case, fixed=True))  # so that no later case inherits a mode
    return error.findings[0]


@pytest.mark.parametrize("case", BUGS, ids=str)
def test_a_bug_has_one_report_on_any_workers_and_its_mended_twin_has_none(runtimes, suite, case, assert_snapshot):
    on_one = the_finding(runtimes["one-worker"], suite, case)
    on_two = the_finding(runtimes["two-workers"], suite, case)
    case.assert_wording(on_one)
    case.assert_wording(on_two)
    if not case.values("varies"):
        assert case.report([on_two]) == case.report([on_one])
    assert_snapshot(case.snapshot, case.report([on_one]))


@pytest.mark.parametrize("seed", SEEDED)
@pytest.mark.parametrize("case", BUGS, ids=str)
def test_a_bug_is_found_under_a_seed_and_its_mended_twin_is_not(runtimes, suite, case, seed):
    """The wording is not compared, because a seed changes which side of a race comes first."""
    the_finding(runtimes[seed], suite, case)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", SOUND, ids=str)
def test_sound_code_is_quiet(runtimes, suite, case, way):
    assert case.value("finds") == "nothing"
    assert_quiet(suite.launch(runtimes[way], case))


def test_every_snapshot_has_its_case():
    assert snapshots.orphans(FOLDER, [case.file for case in BUGS]) == []


@pytest.mark.full
@pytest.mark.parametrize("workers", [1, 2])
def test_scattered_accesses_lose_no_race_and_gain_none(workers):
    """Their footprints are too large to keep the number of each block."""
    ops = kernels("""
__global__ void move(int* data, const int* from, const int* to) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[to[i]] = data[from[i]] + data[to[i]];
}
__global__ void put(int* data, const int* to) { data[to[blockIdx.x * blockDim.x + threadIdx.x]] = 1; }
__global__ void take(int* data, const int* from, const int* to) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[to[i]] = data[from[i]];
}""")
    count = 1 << 19
    source, target = np.random.default_rng(0).permutation(2 * count).astype(np.int32).reshape(2, -1)
    data = np.zeros(2 * count, np.int32)
    with spmd_ascend.Runtime(backend="local", check=True, workers=workers):
        ops.move[count // 256, 256](data, source, target)
        ops.put[count // 256, 256](data, target)
        ops.take[count // 256, 256](data, source, target)
        source[-1] = target[count // 2 - 1]
        with pytest.raises(spmd_ascend.AclError, match=rf"two blocks of take .* data\[{source[-1]}\], in no"):
            ops.take[count // 256, 256](data, source, target)
        target[-2] = target[count // 2 - 2]
        with pytest.raises(spmd_ascend.AclError, match=rf"of put both write data\[{target[-2]}\], in no"):
            ops.put[count // 256, 256](data, target)
