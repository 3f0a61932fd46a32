"""Runtime(profile=True) gives the figures of `spmd-ascend profile` as objects."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest
from programs import COMMAND

import spmd_ascend
from host_runtime.profiling.kernels import FIELDS
from spmd_ascend.bindings.profile import Figures

STRIDED = """\
__global__ void gather(const int* from, int* to) {
    to[threadIdx.x] = from[threadIdx.x * STRIDE];
}
"""

MAIN = """\
#include "acl/acl.h"
int main() {
    int *from, *to;
    aclrtSetDevice(0), aclrtMalloc(&from, 4096), aclrtMalloc(&to, 4096);
    gather<<<1, 32>>>(from, to);
    return aclrtSynchronizeDevice();
}
"""


def launch(ops, threads=32):
    ops.gather[1, threads](np.zeros(1024, np.int32), np.zeros(1024, np.int32))


def test_figures_by_kernel_and_line_outlive_the_runtime():
    with spmd_ascend.Runtime(backend="local", profile=True) as rt:
        ops = spmd_ascend.compile(source=STRIDED, defines={"STRIDE": 32})
        launch(ops)
        first = rt.profile
        launch(ops)
    gather = rt.profile["gather"]
    assert (first["gather"].launches, gather.launches, gather.threads) == (1, 2, (32, 1, 1))
    assert [(line.line, line.kind, line.requests, line.lines) for line in gather.lines] == [
        (2, "gm_load", 2, 64),
        (2, "gm_store", 2, 2),
    ]
    assert gather.totals["gm_load"].bytes == 256 and str(rt.profile).startswith("profile of gather")
    with pytest.raises(dataclasses.FrozenInstanceError):
        gather.ticks = 0
    with pytest.raises(KeyError, match="there are: gather"):
        rt.profile["scatter"]


def test_every_count_of_the_report_is_a_field():
    counts = {name for names in FIELDS.values() for name in names}
    assert counts == {field.name for field in dataclasses.fields(Figures)}


def test_what_does_not_combine_is_refused(rt):
    with pytest.raises(ValueError, match="check and profile do not combine"):
        spmd_ascend.Runtime(check=True, profile=True)
    with pytest.raises(ValueError, match="give it profile=True"):
        print(rt.profile)


@pytest.mark.full
def test_namesakes_from_two_modules_stay_apart():
    with spmd_ascend.Runtime(backend="local", profile=True) as rt:
        for stride in (32, 1):
            launch(spmd_ascend.compile(source=STRIDED, defines={"STRIDE": stride}))
    assert [kernel.totals["gm_load"].lines for kernel in rt.profile] == [32, 1]
    with pytest.raises(KeyError, match="2 entries"):
        rt.profile["gather"]


@pytest.mark.full
def test_the_table_and_the_figures_are_those_of_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "op.asc").write_text(STRIDED + MAIN)
    words = [*COMMAND, "profile", "op.asc", "-DSTRIDE=2", "--backend", "local", "--json", "out.json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    with spmd_ascend.Runtime(backend="local", profile=True) as rt:
        launch(spmd_ascend.compile("op.asc", defines={"STRIDE": 2}))
    assert f"{rt.profile}\n" == done.stderr
    (listed,), (figures,) = json.loads((tmp_path / "out.json").read_text())["profile"], rt.profile
    assert listed.keys() == vars(figures).keys() and listed["ticks"] == figures.ticks
    assert all(line.items() <= vars(own).items() for line, own in zip(listed["lines"], figures.lines, strict=True))
