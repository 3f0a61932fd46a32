"""What stops a kernel even without `check`: faults, refused launches and deadlocks, each with its mended twin.

The kernels are the files in cases/. tests/case_files.py says how to write one.
"""

from pathlib import Path

import case_files
import pytest
import snapshots

import spmd_ascend

FOLDER = Path(__file__).with_name("cases")
CASES = case_files.find_cases(FOLDER)
LAUNCH_REFUSED = 107000


@pytest.fixture(scope="module")
def suite():
    return case_files.Suite(CASES)


@pytest.fixture(scope="module")
def one_worker():
    with spmd_ascend.Runtime(backend="local", workers=1, timeout=60) as runtime:
        yield runtime


def the_finding(rt, suite, case):
    assert suite.launch(rt, case, fixed=True) is None
    error = suite.launch(rt, case)
    case.assert_found(error)
    (finding,) = error.findings
    case.assert_wording(finding)
    if error.code != LAUNCH_REFUSED:  # which the launching line itself raises
        assert finding.locations[-1].file == case_files.__file__, "the report must end with the launching line"
    return finding


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_bug_is_reported_and_its_mended_twin_runs(rt, one_worker, suite, case, assert_snapshot):
    """The snapshot is from one worker. On two, timing decides which blocks have started when the launch stops."""
    the_finding(rt, suite, case)
    assert_snapshot(case.snapshot, case.report([the_finding(one_worker, suite, case)]))


def test_every_snapshot_has_its_case():
    assert snapshots.orphans(FOLDER, [case.file for case in CASES]) == []
