"""Extensions that are built as users build them, and then run in a Python of their own. Each is built only once."""

import shutil
import subprocess
import sys
from pathlib import Path

import manual
from programs import ROOT

from spmd_ascend.compiler import objects

CALLS = Path(__file__).with_name("extension") / "calls.cpp"

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension
from torch_npu.utils.cpp_extension import NpuExtension

extension = NpuExtension("calls", ["calls.cpp"], extra_compile_args=["-O0"])
builder = BuildExtension.with_options(no_python_abi_suffix=True)
setup(name="calls", ext_modules=[extension], cmdclass={"build_ext": builder})
"""

TESTS_OF_CALLS = """
import pytest
import torch
import torch_npu

torch.ops.load_library("calls.so")
calls = torch.ops.calls

VIEWS = {
    "offset": lambda x: x[3:7],
    "transposed": lambda x: x[:, :, :4].transpose(0, 2),
    "stepped": lambda x: x[1::2, ::3, 1:],
    "expanded": lambda x: x[:, :1, 2:3].expand(8, 5, 3),
}


def test_the_chip_is_the_operators():
    assert torch.npu.get_device_name().startswith("Ascend910B")


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views(view):
    start, end = torch.rand(8, 6, 5), torch.rand(8, 6, 5)
    out = torch.empty(view(start).shape, device="npu")
    calls.lerp(view(start.npu()), view(end.npu()), 0.25, out)
    torch.testing.assert_close(out.cpu(), torch.lerp(view(start), view(end), 0.25))


def test_events_order_streams():
    x = torch.rand(64)
    assert torch.equal(calls.copy_on_another_stream(x.npu(), True).cpu(), x)


def test_formats():
    for tensor in (torch.ones(3).npu(), torch.empty(0, device="npu"), calls.empty_in(torch.ones(3).npu(), 2)):
        assert calls.format_in_storage(tensor) == 2
    with pytest.raises(NotImplementedError, match="the aclFormat 29 is not emulated"):
        calls.empty_in(torch.ones(3).npu(), 29)


def test_a_built_in_operator_is_refused():
    with pytest.raises(NotImplementedError, match="CANN's operator Add is not emulated"):
        calls.run_built_in()


def test_bug_no_wait():
    calls.copy_on_another_stream(torch.rand(64).npu(), False).cpu()


def test_bug_strided_output():
    x = torch.rand(4, 4).npu()
    calls.lerp(x, x, 0.5, torch.zeros_like(x).t())
"""


def shell(script, folder, environment, status=0):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def failed_tests(output):
    return [line.split()[1].partition("::")[2] for line in output.splitlines() if line.startswith("FAILED")]


def line_with(words, file):
    (number,) = [number for number, line in enumerate(file.read_text().splitlines(), 1) if words in line]
    return f"{file.name}:{number}"


def cites_a_library(output):
    return any(folder in output for folder in ("/torch/include/", "/torch_npu/include/"))


def test_the_manuals_page_and_the_example_with_its_bug(toolkit_environment, tmp_path):
    manual.run_commands("docs/torch.md", tmp_path)
    manual.run_python("docs/torch.md", tmp_path, toolkit_environment)
    folder, output = tmp_path / "examples/torch_extension", (tmp_path / "2.txt").read_text()
    assert len(objects.section_of(folder / "build/libaxpy.so", objects.SECTION)) < 10_000  # it carries none of torch
    assert failed_tests(output) == ["test_values[1000]"] and "2 passed" in output
    assert line_with("DataCopyPad(x_tile", folder / "axpy.asc") in output and "test_axpy.py:" in output
    assert not cites_a_library(output)


def test_the_example_through_setuptools(toolkit_environment, tmp_path):
    folder = shutil.copytree(ROOT / "examples/torch_extension", tmp_path / "example")
    script = f"{sys.executable} setup.py build_ext --build-lib build && {sys.executable} -m pytest"
    assert "3 passed" in shell(script, folder, toolkit_environment)


def test_an_extension_that_calls_an_operator_project(toolkit_environment, tmp_path):
    shutil.copy(CALLS, tmp_path)
    (tmp_path / "setup.py").write_text(SETUP)
    (tmp_path / "test_calls.py").write_text(TESTS_OF_CALLS)
    script = f"""{sys.executable} setup.py build_ext --inplace > log
        eval "$(spmd-ascend env --operator "{ROOT}/examples/Lerp" --npu-arch=dav-2201)"
        {sys.executable} -m pytest"""
    output = shell(script, tmp_path, toolkit_environment, status=1)
    assert failed_tests(output) == ["test_bug_no_wait", "test_bug_strided_output"] and "8 passed" in output, output
    assert "stream-race" in output and line_with("aclrtMemcpyAsync", CALLS) in output
    assert "is not emulated unless it is an input that is AutoContiguous" in output
    assert not cites_a_library(output)
