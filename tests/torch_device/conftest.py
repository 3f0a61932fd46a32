"""The tests that need torch. All are of the full tier, and their files may import torch at the top.

Most run in pytest's own process, each on a fresh Runtime, because every `import torch` takes seconds. They import
torch_npu through the fixture of that name, so that the adapter is built in the tests' cache.
"""

import importlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from spmd_ascend.bindings.shared_machine import SharedMachine
from spmd_ascend.toolkit import home
from spmd_ascend.toolkit.torch import layout


class ModuleWithoutTorch(pytest.Module):
    def collect(self):
        pytest.skip("these tests need torch: pip install -e '.[torch]'")


def pytest_ignore_collect(collection_path, config):
    """The quick tier does not even import these files. pytest never ignores one that the command line names."""
    if collection_path.name.startswith("test_") and not config.getoption("--all"):
        return True


def pytest_pycollect_makemodule(module_path, parent):
    if importlib.util.find_spec("torch") is None:
        return ModuleWithoutTorch.from_parent(parent, path=module_path)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.full)


@pytest.fixture(scope="session")
def toolkit_environment(private_cache):
    """The variables of a shell after `eval "$(spmd-ascend env)"`, with a check on the local backend."""
    commands = str(Path(sys.executable).parent)
    outside = {**os.environ, "PATH": os.pathsep.join([commands, os.environ["PATH"]])}
    script = 'eval "$(spmd-ascend env)" && env -0'
    listing = subprocess.run(["bash", "-c", script], env=outside, capture_output=True, text=True, check=True).stdout
    variables = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    return variables | {"SPMD_ASCEND": "check --backend local --workers 2"}


@pytest.fixture
def run_script(toolkit_environment, tmp_path):
    """Runs that text as script.py in such a shell. Keywords are further variables."""

    def run(text, *arguments, **variables):
        (tmp_path / "script.py").write_text(text)
        command, environment = [sys.executable, "script.py", *arguments], toolkit_environment | variables
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)

    return run


@pytest.fixture(scope="session")
def torch_npu(private_cache):
    """The stand-in. From now on, this process's torch has the npu device."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(home.ensure() / layout.FOLDER)
        return importlib.import_module("torch_npu")


@pytest.fixture(scope="session")
def npu_machine(torch_npu):
    machine = SharedMachine(None, "local", 2)
    yield machine
    machine.close()


@pytest.fixture
def npu(npu_machine, torch_npu):
    """A fresh Runtime with check=True, for the test's npu tensors. A finding that no wait has raised fails it."""
    with npu_machine.runtime(seed=None) as runtime:
        yield runtime
        npu_machine.finish_test()
    torch_npu.npu.set_stream(torch_npu.npu.default_stream(0))
