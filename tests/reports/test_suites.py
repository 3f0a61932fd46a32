"""The report options under pytest and ctest."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from programs import HEADERS
from test_baselines import FIRST, FLAG, SECOND, program

pytestmark = pytest.mark.full

SUITE = f"""
import numpy as np, pytest, spmd_ascend
ops = spmd_ascend.compile(source={FIRST + SECOND + FLAG!r})

def test_first(ascend):
    ops.first[2, 1](np.zeros(1, np.int32))

def test_flag(ascend):
    ops.flag[2, 1](np.zeros(1, np.int32))

def test_own_runtime():
    with spmd_ascend.Runtime(check=True, backend="local", workers=1):
        ops.second[2, 1](np.zeros(1, np.int32))

def test_expects_it(ascend):
    with pytest.raises(spmd_ascend.AclError):
        spmd_ascend.compile(source="__global__ void k(int* x) {{ x[1] = 0; }}").k[1, 1](np.zeros(1, np.int32))
"""

FAILS_BY_ITSELF = """
def test_wrong_value(ascend):
    x = ascend.aclrtMalloc(4)
    ascend.aclrtMemset(x, 0)
    ops.first[2, 1](x)
    while not ascend.launches: pass
    assert 1 == 2
"""


def run_pytest(folder, *words):
    options = ["-q", "--ascend-backend=local", "--ascend-workers=1", "--junitxml=out.xml"]
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {"COLUMNS": "200"}
    command = [sys.executable, "-m", "pytest", *options, *words]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    return done.stdout + done.stderr


def failures(file):
    cases = ElementTree.parse(file).iter("testcase")
    return {case.get("name"): failure.get("message") for case in cases for failure in case.iter("failure")}


def results(file):
    found = json.loads(file.read_text())["runs"][0]["results"]
    return sorted((result["level"], *result["properties"]["foundBy"]) for result in found)


def test_pytests_summary_and_junit_name_the_finding(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE + FAILS_BY_ITSELF)
    output = run_pytest(tmp_path)
    messages = failures(tmp_path / "out.xml")
    assert sorted(messages) == ["test_first", "test_flag", "test_own_runtime", "test_wrong_value"]
    for name, message in messages.items():
        assert message.startswith("error[gm-race] at <source>:") and f"::{name} - error[gm-race] at" in output
    assert "assert 1 == 2" in messages["test_wrong_value"]


@pytest.mark.parametrize("processes", ["0", "2"])
def test_pytest_takes_the_options(tmp_path, open_page, processes):
    (tmp_path / "test_it.py").write_text(SUITE)
    output = run_pytest(
        tmp_path, "-n", processes, "--ascend-fail-on=high", "--ascend-html=a.html", "--ascend-sarif=a.sarif"
    )
    assert "2 failed, 2 passed" in output and "::test_first --ascend-backend=local" in output
    assert results(tmp_path / "a.sarif") == [
        ("error", "test_it.py::test_first"),
        ("error", "test_it.py::test_own_runtime"),
        ("warning", "test_it.py::test_flag"),
    ]
    page = open_page(tmp_path / "a.html")
    assert page.inner_text(".verdict") == "Failed. 4 tests ran, with 2 failures and 3 findings."
    assert "test_it.py::test_first" in page.inner_text("#finding1") and "*x += 1;" in page.inner_text("#finding1")
    assert page.locator("#order .marked").count() == 3

    assert "1 failed, 3 passed" in run_pytest(tmp_path, "-n", processes, "--ascend-write-baseline=known.json")
    output = run_pytest(tmp_path, "-n", processes, "--ascend-baseline=known.json")
    assert "4 passed" in output and "the baseline hides 3 findings" in output and "an entry" not in output
    (tmp_path / "test_it.py").write_text(SUITE.replace("ops.flag[2, 1]", "ops.flag[1, 1]"))
    output = run_pytest(tmp_path, "-n", processes, "--ascend-baseline=known.json", "-k", "flag")
    assert output.count("an entry of the baseline") == 1 and "no longer occurs: gm-race in <source>" in output


def test_pytest_refuses_a_wrong_file_before_any_test(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    assert "cannot read the baseline" in run_pytest(tmp_path, "--ascend-baseline=absent.json")
    assert "--ascend-html would replace" in run_pytest(tmp_path, "--ascend-html=test_it.py")
    assert (tmp_path / "test_it.py").read_text() == SUITE and not (tmp_path / "out.xml").exists()


LISTS = """cmake_minimum_required(VERSION 3.16)
set(CMAKE_ASC_ARCHITECTURES dav-3510)
find_package(ASC REQUIRED)
project(demo LANGUAGES ASC)
enable_testing()
add_subdirectory(ops)
"""
TESTS = """foreach(name first flag sound)
  add_executable(${name} ${name}.asc)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
set_tests_properties(flag PROPERTIES PASS_REGULAR_EXPRESSION ".*")
add_test(NAME arguments COMMAND sh -c "test \\"$0\\" = 'a;b' -a $# = 1" "a;b" "")
"""


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_ctests_tests_share_the_files(tmp_path, open_page):
    (tmp_path / ".git").mkdir()
    (tmp_path / "ops").mkdir()
    (tmp_path / "CMakeLists.txt").write_text(LISTS)
    (tmp_path / "ops/CMakeLists.txt").write_text(TESTS)
    for name, text in {"first": program(FIRST, "first"), "flag": program(FLAG, "flag"), "sound": program("")}.items():
        (tmp_path / f"ops/{name}.asc").write_text(HEADERS + text)

    def shell(script):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        words = ["bash", "-c", f'eval "$(spmd-ascend env)"\n{script}']
        done = subprocess.run(words, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        return done.stdout + done.stderr

    def ctest(options):
        return shell(
            f'SPMD_ASCEND="check --backend local {options}" ctest --test-dir build -j 3 --output-junit out.xml'
        )

    assert "Built target sound" in shell("cmake -S . -B build && cmake --build build")
    output = ctest("--html $PWD/a.html --sarif $PWD/a.sarif")
    assert "2 tests failed out of 4" in output and output.count("failed by gm-race") == 2, output
    assert ["gm-race" in message for message in failures(tmp_path / "build/out.xml").values()] == [True, True]
    assert results(tmp_path / "a.sarif") == [("error", "check build/ops/first"), ("warning", "check build/ops/flag")]
    page = open_page(tmp_path / "a.html")
    assert page.locator(".run").count() == 3 and page.locator(".run[open] .finding").count() == 2

    assert "1 tests failed out of 4" in ctest("--fail-on high")
    assert "100% tests passed" in ctest("--write-baseline $PWD/known.json")
    assert "100% tests passed" in ctest("--baseline $PWD/known.json --html $PWD/a.html")
    page = open_page(tmp_path / "a.html")
    assert page.locator(".run").count() == 3 and page.inner_text(".verdict") == "None failed."
    assert "an entry of" not in (tmp_path / "build/Testing/Temporary/LastTest.log").read_text()
