"""The examples in Python do what their first lines say."""

import pytest
from programs import ROOT, run_files

pytestmark = pytest.mark.full

EXAMPLES = ROOT / "examples"


def run_example(folder, name, command, *words, **options):
    """The command is the one that its docstring shows."""
    assert f"spmd-ascend {command} examples/{name}" in (EXAMPLES / name).read_text()
    return run_files(folder, EXAMPLES / name, "--workers", "1", *words, command=command, **options)


def test_the_large_operator_runs_on_two_nodes(tmp_path):
    done = run_example(tmp_path, "swiglu.py", "run", "--nodes", "2", backend="ray")
    assert (done.status, done.stdout, done.report["findings"]) == (0, "PASS\n", []), done.stderr
    (launch,) = done.report["launches"]
    assert len(launch["blocks_per_node"]) == 2 and sum(launch["blocks_per_node"]) == 64


def test_check_names_the_missing_wait(tmp_path):
    mended = run_example(tmp_path, "two_streams.py", "check")
    assert (mended.status, mended.stdout, mended.report["findings"]) == (0, "PASS\n", []), mended.stderr
    racy = run_example(tmp_path, "two_streams.py", "check", "--", "--racy")
    assert (racy.status, [finding["kind"] for finding in racy.report["findings"]]) == (66, ["stream-race"])
    assert "| y[ac.threadIdx.x] = 2 * x[ac.threadIdx.x]" in racy.stderr


def test_stress_names_the_race_in_gm(tmp_path):
    mended = run_example(tmp_path, "total.py", "stress", "--seeds", "4")
    assert mended.status == 0 and "4 seeds give 1 outcome; none fails" in mended.stdout + mended.stderr
    racy = run_example(tmp_path, "total.py", "stress", "--seeds", "4", "--", "--racy")
    assert racy.status == 66
    for words in ("error[gm-race]", "| total[0] += x[ac.blockIdx.x]"):
        assert words in racy.stdout + racy.stderr
