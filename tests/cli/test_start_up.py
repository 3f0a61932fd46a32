"""The tool starts in unusual surroundings, and where it cannot, one sentence names the cause."""

import os
import resource
import shlex
import signal
import subprocess
import sys

import pytest
from processes import with_small_disk
from programs import COMMAND, HEADERS, run, run_files

from host_runtime import limits
from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.cli import options, replays

pytestmark = pytest.mark.full

KEEPS_GM = """
#include <unistd.h>
#include <csignal>
#include <cstring>
__global__ void twice(int* p) { p[threadIdx.x] *= 2; }
int main(int count, char** words) {
    const char* act = count > 1 ? words[1] : "";
    if (!strcmp(act, "signal")) raise(SIGRTMIN + 1);
    if (!strcmp(act, "close")) close(0), close(1), close(2);
    if (!strcmp(act, "close all")) for (int file = 3; file < 1000; ++file) close(file);
    aclrtSetDevice(0);
    int *gm = Device<int>(2), values[2] = {3, 4};
    aclrtMemcpy(gm, 8, values, 8, ACL_MEMCPY_HOST_TO_DEVICE);
    for (int i = 0; i < 2000; ++i) puts("a line of log"), fputs("a line of log\\n", stderr);
    twice<<<1, 2>>>(gm);
    aclrtSynchronizeDevice();
    aclrtMemcpy(values, 8, gm, 8, ACL_MEMCPY_DEVICE_TO_HOST);
    return values[0] == 6 && values[1] == 8 ? 0 : 1;
}"""


def in_shell(folder, script, *words, command="run", before=()):
    """In the script, "$@" is the tool."""
    (folder / "op.asc").write_text(HEADERS + KEEPS_GM)
    tool = [*COMMAND, command, "op.asc", "--backend", "local", "--workers", "1", *words]
    done = subprocess.run([*before, "bash", "-c", script, "-", *tool], cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stderr.replace("a line of log\n", "")


@pytest.mark.parametrize("command", ["run", "stress"])
@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-", "> /dev/full 2>&1", "-- close"])
def test_closed_standard_descriptors(tmp_path, command, closing):
    words = ["--seeds", "2"] if command == "stress" else []
    assert in_shell(tmp_path, f'"$@" {closing}', *words, command=command)[0] == 0


def test_a_program_that_closes_the_runtimes_descriptors_is_told(tmp_path):
    status, said = in_shell(tmp_path, '"$@"', "--", "close all")
    assert status == 2 and "closed a descriptor that it did not open" in said


def test_an_unlimited_stack(tmp_path):
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the stack has a hard limit")
    assert in_shell(tmp_path, 'ulimit -s unlimited && "$@"') == (0, "")


def test_a_python_without_memfd_create(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\nos.__dict__.pop('memfd_create', None)\n")
    assert in_shell(tmp_path, 'PYTHONPATH=$PWD "$@"') == (0, "")


def test_too_few_descriptors(tmp_path):
    status, said = in_shell(tmp_path, 'ulimit -n 16 && "$@"')
    assert status == 2 and "file descriptors" in said and "ulimit -n" in said
    assert in_shell(tmp_path, 'ulimit -Sn 16 && "$@"') == (0, "")


def test_a_temporary_folder_with_no_room_for_ray(tmp_path):
    (tmp_path / "small").mkdir()
    small = with_small_disk(tmp_path / "small", "4k")
    status, said = in_shell(tmp_path, 'echo > small/full; TMPDIR=small "$@"', "--backend", "ray", before=small)
    assert status == 2 and f"{tmp_path}/small cannot hold" in said and "TMPDIR" in said


def test_a_signal_with_no_name(tmp_path):
    status, said = in_shell(tmp_path, '"$@"', "--", "signal")
    assert status == 128 + signal.SIGRTMIN + 1 and f"ended by signal {signal.SIGRTMIN + 1}" in said


def test_a_working_directory_that_is_gone(tmp_path):
    status, said = in_shell(tmp_path, 'mkdir gone && cd gone && rmdir ../gone && "$@"')
    assert status == 2 and "the working directory" in said


def test_a_reader_that_goes_away():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "api"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def test_an_error_that_nothing_expects_is_one_sentence_and_is_in_the_report(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import socket\nsocket.socketpair = None\n")
    result = run(tmp_path, "int main() {}", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.status == result.report["exit_code"] == 2 and len(result.stderr.splitlines()) == 1
    assert "spmd-ascend itself has failed, with TypeError" in result.report["findings"][0]["message"]


IN_A_FINALISER = """
import signal, time
from spmd_ascend.cli import interruption

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

try:
    with interruption.raising():
        Doomed()
        time.sleep(600)
except interruption.Signalled as signalled:
    print(signalled.number)
"""


def test_ctrl_c_in_a_finaliser_is_not_lost():
    done = subprocess.run([sys.executable, "-c", IN_A_FINALISER], capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == ("2\n", "")


@pytest.mark.parametrize(
    ("own", "files", "cpus", "memory"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "4096"}, 2, 3072),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": "8192"}, 3, 6144),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1, None),
        ("3:cpu:/a\n4:memory:/a", {"cpu/a/cpu.cfs_quota_us": "400", "cpu/a/cpu.cfs_period_us": "100"}, 4, None),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, None),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "4096"}, 64, 3072),
    ],
)
def test_a_containers_limits(tmp_path, monkeypatch, own, files, cpus, memory):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64))
    assert limits.cpu_count() == cpus
    assert limits.machine_memory() == (memory or os.sysconf("SC_PHYS_PAGES") * 4096 * 3 // 4)


ODD = "a\x1b[31m\n\x9b\u202e"
SHOWN = r"a\x1b[31m\x0a\xc2\x9b\xe2\x80\xae"


@pytest.mark.parametrize("words", [[ODD], ["op.asc", f"--{ODD}"], ["op.asc", "--device", f"{ODD}.toml"]], ids=ascii)
def test_control_characters_in_a_message(tmp_path, words):
    said = run_files(tmp_path, *words).stderr
    assert SHOWN in said and "\x1b" not in said


def test_control_characters_in_a_finding():
    finding = Finding("kind", ODD, [Detail(ODD, [Location(ODD, 1)])])
    assert str(finding) == f"error[kind]: {SHOWN}\n  {SHOWN}\n      {SHOWN}:1"


def test_a_replay_command_with_control_characters_still_works_in_a_shell():
    name = ODD + "'\\n"
    command = replays.replay_command(options.parse(["stress", name]), 1)
    echo = f'spmd-ascend() {{ printf %s "$2"; }}; eval {shlex.quote(command)}'
    assert command.isprintable() and subprocess.run(["bash", "-c", echo], capture_output=True).stdout == name.encode()
