import importlib
import json
import subprocess
from pathlib import Path

import device
import pytest
from programs import COMMAND, ROOT

from spmd_ascend.cli import api
from spmd_ascend.compiler.frontend import api_list


@pytest.mark.parametrize("family", api_list.families(), ids=lambda family: family.key)
def test_each_supported_name_is_run_by_a_test(family):
    for file in Path(__file__).parent.rglob("test_*.py"):
        importlib.import_module(file.stem)
    assert sorted(set(family.supported) - device.TESTED[family.key]) == []
    assert sorted(set(family.supported) & set(family.refused)) == []


def test_the_page_is_current():
    assert (ROOT / "docs/api.md").read_text() == api.page() + "\n", "python -m spmd_ascend.cli.api"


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
