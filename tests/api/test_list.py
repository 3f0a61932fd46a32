"""The list of supported names: tests run all of it, and the docs and the command show it."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from claims import claimed_in
from programs import COMMAND, ROOT

from spmd_ascend.cli import api
from spmd_ascend.compiler.frontend import api_list


@pytest.fixture(scope="module")
def claimed():
    """By all the files here, even those that this run did not select. Each test fails if its own claim is untrue."""
    found = set()
    for file in Path(__file__).parent.rglob("test_*.py"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "path", [str(file.parent), *sys.path])
            found |= claimed_in(importlib.import_module(file.stem))
    return found


@pytest.mark.parametrize("family", api_list.families(), ids=lambda family: family.key)
def test_each_supported_name_is_run_by_a_test(family, claimed):
    assert [name for name in family.supported if (family.key, name) not in claimed] == []
    assert sorted(set(family.supported) & set(family.refused)) == []


def test_the_page_is_current():
    assert (ROOT / "docs/api.md").read_text() == api.page() + "\n", "python -m spmd_ascend.generate"


def test_the_command(tmp_path):
    def ask(*words):
        done = subprocess.run([*COMMAND, "api", *words], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    status, listing = ask("--json", "all.json")
    report = json.loads((tmp_path / "all.json").read_text())
    assert status == 0 and set(report["supported"]) <= set(listing.split())
    assert "hexp" in report["supported"] and "vector cores" in report["refused"]["Mmad"]
    assert ask("AscendC::Simt::UintDiv")[1].endswith("is supported, in kernel_operator.h\n")
    assert ask("GetCoreMemBw") == (
        1,
        "GetCoreMemBw (utility API, Platform) is not emulated: there is no model of bandwidth\n",
    )
    assert "did you mean asc_shfl_xor" in ask("asc_shfl_xr")[1]
    assert ask("--json", "no/such.json")[0] == 2
