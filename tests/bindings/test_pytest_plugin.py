import re
import shlex
import subprocess
import sys

import pytest

from spmd_ascend import pytest_plugin

pytestmark = pytest.mark.full

SUITE = """
import numpy as np, pytest, spmd_ascend
ops = spmd_ascend.compile(source="__global__ void add(int* x, int step) { x[step * blockIdx.x] += 1; }\\n"
                                 "__global__ void endless() { for (;;) {} }")
machines = set()

@pytest.mark.ascend_seeds([3, 5])
def test_racy(ascend):
    ops.add[2, 1](np.zeros(2, np.int32), 0)

def test_left_running(ascend):
    x = ascend.aclrtMalloc(8)
    ascend.aclrtMemset(x, 0)
    ops.add[2, 1](x, 0)

def test_asks_late(request):
    x = request.getfixturevalue("ascend").aclrtMalloc(8)
    request.getfixturevalue("ascend").aclrtMemset(x, 0)
    ops.add[2, 1](x, 0)

@pytest.fixture
def races_at_the_end(ascend):
    x = ascend.aclrtMalloc(8)
    ascend.aclrtMemset(x, 0)
    yield
    ops.add[2, 1](x, 0)

def test_its_fixture_races(races_at_the_end):
    pass

def test_gives_up(ascend):
    ops.endless[2, 1]()
    assert ascend.aclrtStreamQuery() == 0

@pytest.mark.parametrize("turn", range(2))
def test_sound(ascend, turn):
    x = np.zeros(2, np.int32)
    ops.add[2, 1](x, 1)
    machines.add(ascend._host.scheduler.dispatcher._pool)
    assert x.tolist() == [1, 1] and not ascend.findings and len(machines) == 1
"""


def run_pytest(folder, *words):
    """With no short summary: where CI is set, that repeats each message in full."""
    command = [sys.executable, "-m", "pytest", "-q", "-rN", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_findings_fail_a_test_with_the_command_that_repeats_it(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    output = run_pytest(tmp_path, "--ascend-workers=2")
    assert "5 failed, 3 passed, 1 error in" in output, output
    assert len(re.findall(r"^error\[gm-race\]: blocks 0 and 1 of add", output, re.MULTILINE)) == 5
    replay = re.findall(r"^pytest (.*)", output, re.MULTILINE)[2]
    assert "pytest test_it.py::test_asks_late --ascend-workers=2" in output
    assert replay == "'test_it.py::test_racy[seed5]' --ascend-workers=2"
    assert "1 failed in" in run_pytest(tmp_path, *shlex.split(replay), "--ascend-backend=local")


def test_the_hooks_use_nothing_that_the_first_pluggy_lacks():
    hooks = [getattr(member, "pytest_impl", None) for member in vars(pytest_plugin).values() if callable(member)]
    used = {option for options in hooks if options for option, value in options.items() if value}
    assert used and used <= {"hookwrapper", "optionalhook", "tryfirst", "trylast"}


def test_a_suite_that_does_not_use_it_pays_nothing(tmp_path):
    (tmp_path / "workers.py").write_text("")
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it():\n    assert 'spmd_ascend.pytest_plugin' in sys.modules\n"
        "    assert not {'spmd_ascend.bindings', 'host_runtime', 'ray', 'numpy'} & set(sys.modules)"
    )
    assert "1 passed" in run_pytest(tmp_path, "-p", "no:hypothesispytest")
