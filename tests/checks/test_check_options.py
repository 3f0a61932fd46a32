"""Choosing and silencing findings, and how they are shown."""

import os
import pty
import subprocess

import numpy as np
import pytest
from programs import COMMAND, cited, code_of, kernels, marked, run

import spmd_ascend

pytestmark = pytest.mark.full

KERNELS = """
__global__ void clash(int* z) { z[threadIdx.x] = blockIdx.x; }  // HERE
namespace ops { template <int N> __global__ void overrun(int* z) { z[N] = 1; } }
__global__ void known(int* z) { *z = 1; }  // spmd-ascend: ignore[ub-race, gm-race] all write the same
__global__ void other_kind(int* z) { *z = 1; }  /* spmd-ascend: ignore[out-of-bounds] */
__simt_callee__ void put(int* z) { *z = 1; }
__global__ void through_a_call(int* z) { put(z); }  // spmd-ascend: ignore
"""
PROGRAM = f"""{KERNELS}
int main() {{
    aclrtSetDevice(0);
    int* z = Device<int>(256);
    for (int i = 0; i < 3; ++i) clash<<<1000, 256>>>(z);
    ops::overrun<256><<<1, 1>>>(z), known<<<2, 1>>>(z), other_kind<<<2, 1>>>(z), through_a_call<<<2, 1>>>(z);
    aclrtSynchronizeDevice(), aclrtFree(z);
    printf("done");
}}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("options")


def kernels_of(result):
    """The kernel that each finding is about."""
    return [finding["message"].partition(" of ")[2].split()[0] for finding in result.report["findings"]]


def test_one_finding_for_each_bug_the_same_on_any_workers_and_backend(folder):
    one = run(folder, PROGRAM, "--workers", "1", command="check")
    two = run(folder, PROGRAM, "--workers", "2", command="check", backend="ray")
    assert (one.status, one.stdout, kernels_of(one)) == (66, "done", ["clash", "ops::overrun<256>", "other_kind"])
    assert (one.stderr, one.report["findings"]) == (two.stderr, two.report["findings"])
    assert marked(PROGRAM) <= one.lines_of("gm-race") and "\033" not in one.stderr
    assert min(two.report["launches"][0]["blocks_per_worker"]) > 0


def test_a_seeded_check_repeats(folder):
    first, again = (run(folder, PROGRAM, "--seed", "5", command="check") for _ in range(2))
    for launch in first.report["launches"] + again.report["launches"]:
        del launch["seconds"]  # real time, which no seed fixes
    assert first == again and len(first.report["findings"]) == 3


@pytest.mark.parametrize(
    ("options", "found"),
    [
        (["--kinds", "out-of-bounds,ub-race"], ["ops::overrun<256>"]),
        (["--kernel", "overrun", "--kernel", "c*"], ["clash", "ops::overrun<256>"]),
        (["--kinds", "deadlock"], []),
    ],
)
def test_selecting(folder, options, found):
    result = run(folder, PROGRAM, *options, command="check")
    assert (result.status, kernels_of(result)) == (66 if found else 0, found)


def test_a_run_that_asks_for_a_kind_is_checked_for_it(folder):
    result = run(folder, PROGRAM, "--kinds", "out-of-bounds")
    assert (result.status, kernels_of(result)) == (66, ["ops::overrun<256>"])
    refused = run(folder, PROGRAM, "--kinds", "out-of-bounds", "--gdb")
    assert refused.status == 2 and "do not run under --gdb" in refused.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--kinds", "gm_race"], "did you mean gm-race?"), (["--kernel", "clsh"], "no kernel matches")],
)
def test_a_typo_is_no_clean_run(folder, options, message):
    result = run(folder, PROGRAM, *options, command="check")
    assert result.status == 2 and message in result.stderr


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_a_terminal(folder, variables, coloured):
    run(folder, PROGRAM, command="check")
    screen, terminal = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | variables
    command = [*COMMAND, "check", "op.asc", "--backend", "local", "--kernel", "clash"]
    subprocess.run(command, cwd=folder, stderr=terminal, stdout=subprocess.DEVNULL, env=environment, check=False)
    assert os.read(screen, 4096).startswith(b"\033[1;31merror[gm-race]\033[0m" if coloured else b"error[gm-race]")
    os.close(screen)
    os.close(terminal)


def test_selecting_from_python():
    ops, z = kernels(KERNELS), np.zeros(4, np.int32)
    with spmd_ascend.Runtime(backend="local", check=True, kinds="gm-race", kernels=["clash", "known"]):
        assert [code_of(ops[name][2, 4], z) for name in ("other_kind", "known", "clash", "clash")] == [0, 0, 507035, 0]
    with pytest.raises(ValueError, match="check=True"):
        spmd_ascend.Runtime(kinds=["gm-race"])


# Each kernel makes two mistakes. MARK is where a comment can silence the first.
NEIGHBOURS = """
__global__ void racy_then_unset(int* fresh, int* out) {
    fresh[0] = 1;  MARK
    if (fresh[1]) out[blockIdx.x] = 1;  // HERE
}
__global__ void overrun_then_unset(int* fresh, int* out) {
    if (blockIdx.x == 0) fresh[100] = 1;  MARK
    if (fresh[1]) out[blockIdx.x] = 1;  // HERE
}
__global__ __vector__ void truncated_then_unset(__gm__ int* fresh, __gm__ int* out) {
    DataCopy(Ub<int>(0), Gm(out), 9);  MARK
    if (fresh[1]) printf("");  // HERE
}
__global__ __vector__ void racy_and_sharing_a_line(__gm__ int* fresh, __gm__ int* out) {
    out[0] = 1, out[16 + GetBlockIdx()] = 1;  MARK
}
__global__ __vector__ void two_overlaps(__gm__ int*, __gm__ int*) {
    auto a = Ub<float>(0), b = Ub<float>(4096);
    Duplicate(a, 1.0f, 256), Duplicate(b, 1.0f, 256);
    Adds(a[8], a, 1.0f, 192);  MARK
    for (int i = 0; i < 2; ++i) Adds(b[8], b, 1.0f, 192);  // HERE
}
__global__ void two_unset_variables(int*, int* out) {
    int first;  MARK
    int second;  // HERE
    for (int i = 0; i < 2; ++i) if (i == 0 ? first : second) out[blockIdx.x] = 1;
}"""
UNSILENCED = NEIGHBOURS.replace("MARK", "")
SILENCED = NEIGHBOURS.replace(
    "MARK", "// spmd-ascend: ignore[gm-race, out-of-bounds, truncated-copy, overlap, uninitialized]"
)


def found_in(ops, name, **options):
    """The findings of a launch of two blocks."""
    is_simt = f"__global__ void {name}" in NEIGHBOURS
    launch = ops[name][2, 1] if is_simt else ops[name][2, 0]
    with spmd_ascend.Runtime(backend="local", workers=2, check=True, **options) as rt:
        code_of(launch, rt.aclrtMalloc(400), np.zeros(32, np.int32))
        code_of(rt.aclrtSynchronizeDevice)
    return rt.findings


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("racy_then_unset", "uninitialized"),
        ("overrun_then_unset", "uninitialized"),
        ("truncated_then_unset", "uninitialized"),
        ("racy_and_sharing_a_line", "cache-line"),
    ],
)
def test_a_finding_that_is_not_wanted_hides_no_other(name, kind):
    assert [finding.kind for finding in found_in(kernels(UNSILENCED), name, kinds=kind)] == [kind]
    assert [finding.kind for finding in found_in(kernels(SILENCED), name)] == [kind]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("name", ["two_overlaps", "two_unset_variables"])
def test_a_silenced_mistake_hides_no_other_of_its_kind(name, seed):
    (finding,) = found_in(kernels(SILENCED), name, seed=seed)
    assert cited([finding]) & marked(SILENCED)


def test_what_stops_a_kernel_is_shown_whatever_was_chosen(tmp_path):
    """The rest of that kernel has not been checked."""
    text = """
    __global__ __vector__ void k() { Duplicate(Ub<int>(4), 1, 8); }  // spmd-ascend: ignore
    int main() { aclrtSetDevice(0); k<<<1>>>(); aclrtSynchronizeDevice(); }"""
    result = run(tmp_path, text, "--kinds", "gm-race", command="check")
    assert (result.status, [finding["kind"] for finding in result.report["findings"]]) == (66, ["misaligned"])


def test_a_race_is_found_when_the_program_never_waits(tmp_path):
    text = f"{KERNELS} int main() {{ aclrtSetDevice(0); clash<<<2, 1>>>(Device<int>(1)); return 3; }}"
    result = run(tmp_path, text, "--seed", "1", command="check")
    assert (result.status, kernels_of(result)) == (66, ["clash"])
