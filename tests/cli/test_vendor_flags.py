"""The flags of the vendor's compiler that change behaviour reach the kernels by every way into the emulator."""

import shlex

import numpy as np
import pytest
from programs import kernels, run_files

import spmd_ascend
from spmd_ascend.cli import options, replays

OFF = "--cce-auto-sync=off"

SCRIPT = '''\
import numpy as np
import spmd_ascend
from spmd_ascend import lang as ac

ops = spmd_ascend.compile(flags="--cce-auto-sync=on", source="""#include "kernel_operator.h"
__global__ __vector__ void k(__gm__ float* out) {
    AscendC::LocalTensor<float> x(AscendC::TPosition::VECCALC, 0, 8);
    AscendC::Duplicate(x, 1.0f, 8);
    *out = x.GetValue(0);
}""")


@ac.vector_kernel
def in_python(out: ac.gm[np.float32]):
    x = ac.LocalTensor[np.float32](ac.TPosition.VECCALC, 0, 8)
    ac.Duplicate(x, 1.0, 8)
    out[0] = x.GetValue(0)


with spmd_ascend.Runtime():
    ops.k[1](np.zeros(1, np.float32))
    in_python[1](np.zeros(1, np.float32))
'''


@pytest.mark.full
def test_a_commands_flag_reaches_all_the_kernels_of_a_script(tmp_path):
    (tmp_path / "s.py").write_text(SCRIPT)
    result = run_files(tmp_path, "s.py", OFF, "--workers", "1", command="check")
    assert result.status == 66 and result.lines_of("pipe-race") >= {4, 5, 16, 17}, result.stderr


@pytest.mark.full
def test_compile_takes_them(rt):
    text = "__global__ __vector__ void k(int* out) { out[0] = GetUBSizeInBytes(); out[1] = char(200); }"
    out = np.zeros(2, np.int32)
    kernels(text, flags=["--cce-disable-asc-reserved-ubuf", "-funsigned-char"]).k[1](out)
    assert out.tolist() == [256000, 200]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"flags": ["-shared"]}, "does not take -shared"),
        ({"flags": "--npu-arch dav-1001"}, "dav-1001 is not emulated"),
        ({"flags": "--npu-arch=dav-2201", "device": "ascend950"}, "the flags choose dav-2201"),
    ],
)
def test_compile_refuses_by_name(given, message):
    with pytest.raises(ValueError, match=message):
        spmd_ascend.compile(source="", **given)


def test_a_replay_keeps_them():
    given = options.parse(["stress", OFF, "a.asc", "--npu-arch", "dav-2201", "-DASCENDC_DUMP=0", "--", "-fwrapv"])
    again = options.parse(shlex.split(replays.replay_command(given, 3))[1:])
    assert again.flags.words == (OFF, "--npu-arch=dav-2201", "-DASCENDC_DUMP=0") and again.arguments == ["-fwrapv"]
