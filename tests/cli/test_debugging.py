import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest
from programs import COMMAND, kernels, marked, run

pytestmark = pytest.mark.full

STOPPED = r"""
__simt_vf__ inline void scale(__gm__ int* x, int factor) {
    __ubuf__ int staged[64];
    const int product = factor * threadIdx.x;
    asc_syncthreads();
    x[threadIdx.x] = staged[threadIdx.x] = product;  // HERE
}
__global__ __vector__ void k(__gm__ int* x, int base) {
    const int factor = base + GetBlockIdx();
    asc_vf_call<scale>(dim3(64), x + 64 * GetBlockIdx(), factor);  // HERE
}
int main() { aclrtSetDevice(0); k<<<4>>>(Device<int>(256), 100); printf("%d\n", aclrtSynchronizeDevice()); }"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
@pytest.mark.parametrize("seed", [(), ("--seed", "3")], ids=["no seed", "seed"])
def test_gdb_stops_in_a_kernel_and_reads_its_locals(tmp_path, seed):
    in_vf, in_scalar = sorted(marked(STOPPED))
    commands = [f"tbreak op.asc:{in_scalar} if factor == 102", "continue", "print base"]
    commands += [
        f"tbreak op.asc:{in_vf} if threadIdx.x == 37 && factor == 102",
        "continue",
        "print product",
        "continue",
    ]
    done = run(tmp_path, STOPPED, "--gdb", *seed, input="\n".join(commands) + "\n")
    assert (done.status, done.stdout) == (0, "0\n")
    for text in ("[block 2, thread (0, 0, 0)]", "$1 = 100", "[block 2, thread (37, 0, 0)]", f"$2 = {102 * 37}"):
        assert text in done.stderr


RACING = r"""
__global__ void k(unsigned* cell) {
    for (int round = 0; round < 3; ++round) {
        *cell = *cell * 3 + blockIdx.x + threadIdx.x;  // HERE
        asc_syncthreads();
    }
}
int main() {
    aclrtSetDevice(0);
    unsigned* cell = Device<unsigned>(1), result;
    k<<<3, 40>>>(cell);
    aclrtSynchronizeDevice();
    aclrtMemcpy(&result, 4, cell, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%u", result);
}"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_a_seed_keeps_its_order_under_gdb_which_stops_in_every_round(tmp_path):
    (line,) = marked(RACING)
    commands = [f"break op.asc:{line} if blockIdx.x == 1 && threadIdx.x == 35", *["continue", "print round"] * 3]
    debugged = run(tmp_path, RACING, "--gdb", "--seed", "4", input="\n".join([*commands, "continue", ""]))
    assert all(f"${round + 1} = {round}" in debugged.stderr for round in range(3))
    assert debugged.stdout == run(tmp_path, RACING, "--seed", "4").stdout != run(tmp_path, RACING, "--seed", "5").stdout


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_quitting_gdb_fails_the_launch(tmp_path):
    ended = run(tmp_path, STOPPED, "--gdb", input="quit\n")
    assert ended.stdout == "507000\n" and "gdb has ended the worker" in ended.stderr


def test_dump_tensor(rt, capsys):
    ops = kernels("""
        __global__ __vector__ void k(__gm__ bfloat16_t* x) {
            Duplicate(Ub<int16_t>(64), int16_t(-3), 16);
            DumpTensor(Ub<int16_t>(64), 5, 3);
            const uint32_t sizes[] = {2, 1, 2};
            DumpTensor(Gm(x), 6, 3, ShapeInfo(3, sizes));
        }""")
    ops.k[1](np.array([1.5, 2, -4, 8], ml_dtypes.bfloat16))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["DumpTensor: desc=5, addr=0x40, data_type=int16, position=UB, dump_size=3", "[-3, -3, -3]"]
    assert lines[2].endswith("data_type=bfloat16, position=GM, dump_size=3")
    assert lines[3:] == ["[[[1.500000,2.000000]],", "[[-4.000000,-]]]"]


def test_doctor_says_how_to_mend_a_fault():
    done = subprocess.run(
        ["bash", "-c", 'ulimit -v 8000000; exec "$@"', "-", *COMMAND, "doctor"], capture_output=True, text=True
    )
    assert done.returncode == 2 and done.stdout.startswith("ok       compiler")
    assert "FAILED   memory" in done.stdout and "lift any `ulimit -v`" in done.stdout
