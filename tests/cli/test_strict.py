"""`--strict` makes errors of the warnings about portability, by every way into the emulator."""

import os
import subprocess
import sys

import numpy as np
import pytest
from programs import COMMAND, HEADERS, kernels, run, run_files

import spmd_ascend

pytestmark = pytest.mark.full

WHEN_BUILT = "__global__ __vector__ void k(__gm__ float* out, int32_t count) { *out = count * 0.1; }\n"
WHEN_RUN = """__global__ __vector__ void k(__gm__ float* out, int32_t count) {
    Duplicate(Ub<float>(0), 1.0f, count);
    PipeBarrier<PIPE_ALL>();
}
"""
MAIN = 'int main() { aclrtSetDevice(0); k<<<1, 0>>>(nullptr, 0); aclrtSynchronizeDevice(); puts("ran"); }\n'
MAIN_WITH_OUTPUT = MAIN.replace("k<<<1, 0>>>(nullptr, 0);", "float* out = Device<float>(1); k<<<1, 0>>>(out, 0);")


def kinds(result, key):
    return [entry["kind"] for entry in result.report[key]]


def test_a_warning_of_the_compiler_stops_each_command_even_if_the_build_is_cached(tmp_path):
    lenient = run(tmp_path, WHEN_BUILT + MAIN_WITH_OUTPUT, "--workers", "1")
    assert (lenient.status, lenient.stdout, kinds(lenient, "warnings")) == (0, "ran\n", ["portability"])
    for command in ("run", "check", "stress", "profile"):
        strict = run_files(tmp_path, "op.asc", "--strict", "--workers", "1", command=command)
        assert (strict.status, strict.stdout, kinds(strict, "findings")) == (2, "", ["portability"]), strict.stderr


@pytest.mark.parametrize("command", ["run", "check", "stress"])
def test_a_warning_of_a_running_kernel_gives_66(tmp_path, command):
    options = ["--workers", "1", *(["--seeds", "2"] if command == "stress" else [])]
    lenient = run(tmp_path, WHEN_RUN + MAIN, *options, command=command)
    assert (lenient.status, kinds(lenient, "warnings"), kinds(lenient, "findings")) == (0, ["portability"], [])
    strict = run_files(tmp_path, "op.asc", "--strict", *options, command=command)
    assert (strict.status, kinds(strict, "warnings"), kinds(strict, "findings")) == (66, [], ["portability"])
    assert strict.stderr.count("error[portability]") == 1


def test_cc_and_the_program_that_it_has_built(tmp_path):
    def started(*words, mode=""):
        environment = os.environ | {"SPMD_ASCEND": mode}
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)

    (tmp_path / "op.asc").write_text(HEADERS + WHEN_BUILT + MAIN_WITH_OUTPUT)
    refused = started(*COMMAND, "cc", "op.asc", "-o", "op", "--strict", "-w")
    assert refused.returncode == 2 and "error[portability]" in refused.stderr and not (tmp_path / "op").exists()
    built = started(*COMMAND, "cc", "op.asc", "-o", "op")
    assert built.returncode == 0 and "warning[portability]" in built.stderr
    assert started("./op", mode="run --backend local --workers 1").stdout == "ran\n"
    strict = started("./op", mode="run --backend local --workers 1 --strict")
    assert (strict.returncode, strict.stdout) == (2, "") and "error[portability]" in strict.stderr


def test_a_strict_runtime_raises_both():
    with pytest.warns(RuntimeWarning, match="portability"):
        built = kernels(WHEN_BUILT)
    running = kernels(WHEN_RUN, strict=True)
    with spmd_ascend.Runtime(backend="local", workers=1, strict=True):
        with pytest.raises(spmd_ascend.CompileError, match=r"error\[portability\]"):
            built.k[1](np.zeros(1, np.float32), 0)
        with pytest.raises(spmd_ascend.AclError, match=r"error\[portability\]"):
            running.k[1](np.zeros(1, np.float32), 0)


def test_a_commands_option_reaches_a_script(tmp_path):
    script = f"ops = spmd_ascend.compile(source={HEADERS + WHEN_RUN!r})\n"
    script += "with spmd_ascend.Runtime():\n    ops.k[1](numpy.zeros(1, 'f'), 0)\nprint('ran')\n"
    (tmp_path / "s.py").write_text("import numpy, spmd_ascend\n" + script)
    strict = run_files(tmp_path, "s.py", "--strict", "--workers", "1")
    assert (strict.status, strict.stdout, kinds(strict, "findings")) == (66, "ran\n", ["portability"]), strict.stderr


def test_under_pytest(tmp_path):
    test = "def test_{}(ascend):\n    spmd_ascend.compile(source={!r}).k[1](numpy.zeros(1, 'f'), 0)\n"
    tests = test.format("built", HEADERS + WHEN_BUILT) + test.format("run", HEADERS + WHEN_RUN)
    (tmp_path / "test_it.py").write_text("import numpy, spmd_ascend\n" + tests)
    command = [sys.executable, "-m", "pytest", "-q", "--ascend-backend=local", "--ascend-workers=1"]
    for option, summary in (([], "2 passed"), (["--ascend-strict"], "2 failed")):
        done = subprocess.run([*command, *option], cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert summary in done.stdout, done.stdout
    assert "error[portability]" in done.stdout and "--ascend-strict" in done.stdout
