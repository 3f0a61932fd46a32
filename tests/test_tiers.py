"""Which tests a run of pytest chooses, when a skip fails it, and how it takes --build-cache."""

import os
import re
import subprocess
import sys

import pytest
from programs import ROOT

pytestmark = pytest.mark.full

MIXED = """
import pytest

def test_quick(): pass

@pytest.mark.full
@pytest.mark.parametrize("size", [1, 2])
def test_long(size): pass

@pytest.mark.full
def test_longer(): pass
"""
ALL_FULL = """
import pytest

pytestmark = pytest.mark.full

def test_elsewhere(): pass
"""
SKIPS = """
import pytest

@pytest.mark.skipif(True, reason="no gdb")
def test_by_a_mark(): pass

def test_by_a_call(): pytest.skip("no ptrace")

@pytest.mark.xfail
def test_known_to_fail(): assert False
"""
SKIPPED_MODULE = 'import pytest; pytest.importorskip("a_module_that_is_missing")'


def run_pytest(folder, files, *arguments, user=1000):
    (folder / "conftest.py").write_text(f'import os\nos.geteuid = lambda: {user}\npytest_plugins = ["tiers"]\n')
    (folder / "pytest.ini").touch()
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "-p", "xdist.plugin", "--strict-markers", "-rA", *arguments]
    variables = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300)


def test_this_suite_has_the_tiers(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tiers")


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        ("", "quick"),
        (".", "quick"),
        ("--all", "quick long[1] long[2] longer elsewhere"),
        ("--all -m full", "long[1] long[2] longer elsewhere"),
        ("test_mixed.py", "quick long[1] long[2] longer"),
        ("test_mixed.py::test_long[2]", "long[2]"),
        (". test_mixed.py::test_long", "quick long[1] long[2]"),
        ("-n 1 . test_all_full.py", "quick elsewhere"),
    ],
)
def test_full_tests_run_only_when_asked_for(tmp_path, arguments, chosen):
    done = run_pytest(tmp_path, {"test_mixed.py": MIXED, "test_all_full.py": ALL_FULL}, *arguments.split())
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(re.findall(r"^PASSED .*::test_(.*)", done.stdout, re.MULTILINE)) == sorted(chosen.split())


@pytest.mark.parametrize(("option", "workers"), [("--all", "0"), ("--all", "1"), ("--no-skips", "0")])
def test_a_skip_fails_for_root(tmp_path, option, workers):
    done = run_pytest(tmp_path, {"test_skips.py": SKIPS}, option, "-n", workers, user=0)
    assert done.returncode == 1 and "1 failed, 1 xfailed, 1 error" in done.stdout
    assert "root may skip nothing. Skipped: no gdb" in done.stdout and "Skipped: no ptrace" in done.stdout


@pytest.mark.parametrize("workers", ["0", "1"])
def test_so_does_a_skipped_module(tmp_path, workers):
    files = {"test_mixed.py": MIXED, "test_module.py": SKIPPED_MODULE}
    done = run_pytest(tmp_path, files, "--all", "-n", workers, user=0)
    assert done.returncode != 0 and "root may skip nothing" in done.stdout


@pytest.mark.parametrize(("arguments", "user"), [([], 0), (["--all"], 1000)])
def test_other_runs_may_skip(tmp_path, arguments, user):
    done = run_pytest(tmp_path, {"test_skips.py": SKIPS, "test_module.py": SKIPPED_MODULE}, *arguments, user=user)
    assert done.returncode == 0 and "3 skipped, 1 xfailed" in done.stdout


def test_the_spelling_of_build_cache_that_works_only_once_is_refused(tmp_path):
    def start_pytest(*arguments):
        command = [sys.executable, "-m", "pytest", *arguments, "--markers"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)

    refused = start_pytest("--build-cache", tmp_path / "new")
    assert refused.returncode != 0 and f"write --build-cache={tmp_path / 'new'}" in refused.stderr
    assert start_pytest(f"--build-cache={tmp_path}").returncode == 0
