"""How the device gets into a process, and how it leaves."""

import re
import sys
from pathlib import Path

import pytest
import torch
from programs import ROOT

from host_runtime.errors import SetupError
from spmd_ascend.cli import doctor
from spmd_ascend.toolkit.torch import layout
from spmd_ascend.torch_device import adapter, requirements

LIFE = """
import os, sys
import torch
from spmd_ascend.bindings import open_runtimes

weight = torch.ones(2, requires_grad=True)
weight.sum().backward()
torch.accelerator.current_stream().is_capturing()
torch.manual_seed(1)
torch.npu.set_device(0)
torch.npu.empty_cache()
with torch.npu.stream(torch.npu.Stream()):
    print(torch.npu.is_available(), torch.npu.device_count(), open_runtimes.newest_first(), flush=True)

kept = [torch.ones(2).npu(), torch.ones(2).pin_memory(), torch.npu.current_stream().record_event()]
if os.fork() == 0:
    try:
        kept[0].cpu()
    except RuntimeError as error:
        print(error)
    print(kept.pop(1).npu().tolist())
    sys.exit()
os.wait()
print(kept[0].tolist())
"""

IMPORTS = """
import torch_npu_autoload
torch_npu_autoload.load()
try:
    import torch_npu
except ImportError as error:
    print(error)
"""


def test_importing_torch_gives_the_device_and_starts_nothing(run_script):
    """Its tensors also meet a forked child, and outlive the runtime.

    Without that limit, the child would wait 10 s at its end for the autograd threads of its parent.
    """
    done = run_script(LIFE, ASCEND_RT_VISIBLE_DEVICES="2,5", TORCH_AUTOGRAD_SHUTDOWN_WAIT_LIMIT="0")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "True 2 []",
        "this npu tensor belongs to the parent of this forked process: make it in the child",
        "[1.0, 1.0]",
        "[1.0, 1.0]",
    ]


@pytest.mark.parametrize(
    ("preparation", "message"),
    [
        ("sys.modules['torch'] = None", "needs torch, which is not installed: pip install 'torch==2.13.*'"),
        ("sys.modules['torch'] = types.SimpleNamespace(__version__='2.130.0')", "needs torch 2.13, and not 2.130.0"),
        ("sys.modules['spmd_ascend'] = None", f"{sys.executable} does not have spmd-ascend"),
    ],
)
def test_only_torch_npu_complains_of_what_is_missing(run_script, preparation, message):
    done = run_script(f"import sys, types\n{preparation}\n{IMPORTS}")
    assert (done.returncode, done.stderr) == (0, "") and message in done.stdout


def test_a_missing_compiler_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(SetupError, match=r"needs g\+\+"):
        adapter.native.__wrapped__()


def test_the_adapter_has_no_warnings(torch_npu):
    assert Path(adapter.native().__file__).with_name(adapter.WARNINGS).read_text() == ""


def test_doctor_tries_the_device(torch_npu):
    assert doctor._torch() == f"ok       torch: {torch.__version__} has the npu device"


def test_all_places_name_one_release_of_torch():
    named = {layout.VERSION.rpartition(".")[0]}
    for file in ("pyproject.toml", ".ci/run", "docs/torch-api.md"):
        (release,) = re.findall(r"torch(?:==| )(\d+\.\d+)", (ROOT / file).read_text())
        named.add(release)
    assert named == {requirements.SUPPORTED}
