import contextlib
import json
import os
import pty
import shlex
import signal
import socket
import subprocess

import numpy as np
import pytest
from processes import needs_tracing
from programs import COMMAND, HEADERS, kernels, marked, run, run_files

import spmd_ascend
from spmd_ascend.cli.outcome_file import OutcomeFile

COUNT = "__global__ void count(int* total) { if (FIXED) asc_atomic_add(total + 2, 1); else total[2] += 1; }"
PROGRAM = f"""{COUNT}
int main(int argc, char** argv) {{
    aclrtSetDevice(0);
    int *gm = Device<int>(4), seen[4];
    aclrtMemset(gm, 12, 0, 12);
    count<<<8, 1>>>(gm);
    do aclrtMemcpy(seen, 16, gm, 16, ACL_MEMCPY_DEVICE_TO_HOST); while (FIXED && seen[2] < 8);
    aclrtSynchronizeDevice();
    aclrtMemcpy(seen, 16, gm, 16, ACL_MEMCPY_DEVICE_TO_HOST);  // HERE
    if (argc > 1) printf("%s\\ntotal %d\\n", argv[1], seen[2]);
    return argc > 1 && seen[2] != 8;
}}"""


@pytest.mark.full
def test_a_sound_program_has_one_outcome_though_it_polls_and_copies_padding(tmp_path):
    result = run(tmp_path, PROGRAM, "-DFIXED=1", "--seeds", "12", "--seed", "100", command="stress", backend="ray")
    assert (result.status, result.stdout) == (0, "") and "12 seeds give 1 outcome; none fails" in result.stderr
    outcome = {"exit_code": 0, "stdout": "", "seeds": list(range(100, 112)), "findings": [], "group": 1}
    assert result.report["outcomes"] == [outcome] and "check" not in result.stderr


def test_outcomes_differ_by_their_copies_alone(tmp_path):
    result = run(tmp_path, PROGRAM, "-DFIXED=0", command="stress")
    assert result.status == 66 and "none fails" in result.stderr and ": total[2] is " in result.stderr
    assert f"op.asc:{min(marked(PROGRAM))} |" in result.stderr and "error[gm-race]" in result.stderr


@pytest.mark.full
def test_each_replay_command_repeats_its_outcome_and_workers_do_not_matter(tmp_path):
    words = ["-DFIXED=0", "--seeds", "10", "--", "it's $HOME"]
    result, alone = (run(tmp_path, PROGRAM, "--workers", workers, *words, command="stress") for workers in "21")
    assert result.report["outcomes"] == alone.report["outcomes"] and "differs in line 2" in result.stderr
    replays = [shlex.split(line)[2:] for line in result.stderr.splitlines() if line.startswith("  replay:")]
    for replay in replays[:3]:
        again = subprocess.run([*COMMAND, *replay], cwd=tmp_path, capture_output=True, text=True)
        seed = int(replay[replay.index("--seed") + 1])
        (outcome,) = (outcome for outcome in result.report["outcomes"] if seed in outcome["seeds"])
        assert (again.returncode, again.stdout) == (outcome["exit_code"], outcome["stdout"])
    assert len(replays) > 1


FILES = """
#include <unistd.h>
#include <fstream>
#include <iostream>
int main(int argc, char** argv) {
    int input = 0, typed = 0, own = 0;
    std::ifstream("data/in.txt") >> input;
    std::cin >> typed;
    std::ofstream(argv[1]) << getpid();
    usleep(100000);
    std::ifstream(argv[1]) >> own;
    printf("%d %d %d in %s", input, typed, own == getpid(), getcwd(nullptr, 0));
}"""


@pytest.mark.full
@pytest.mark.parametrize("path", ["data/out.txt", "../work/data/out.txt", "link/out.txt", "{folder}/data/out.txt"])
def test_seeds_keep_their_files_apart_and_get_the_same_input(tmp_path, path):
    needs_tracing()
    folder = tmp_path / "work"
    (folder / "data").mkdir(parents=True)
    (folder / "link").symlink_to(folder / "data")
    (folder / "data/in.txt").write_text("7")
    (folder / "data/out.txt").write_text("kept")
    words = ["--seeds", "6", "--workers", "3", "--", path.format(folder=folder)]
    result = run(folder, FILES, *words, command="stress", input="5")
    assert [outcome["stdout"] for outcome in result.report["outcomes"]] == [f"7 5 1 in {folder}"]
    assert (folder / "data/out.txt").read_text() == "kept"


SUM = """
int main(int argc, char**) {
    long sum = 0;
    for (int c; argc > 1 && (c = getchar()) != EOF;) sum += c;
    printf("%ld", sum);
}"""


@pytest.mark.full
def test_input_that_no_seed_reads_is_neither_awaited_nor_taken(tmp_path):
    reading, writing = os.pipe()
    assert run(tmp_path, SUM, "--seeds", "3", command="stress", stdin=reading).status == 0
    os.write(writing, b"for the next command")
    assert run(tmp_path, SUM, "--seeds", "3", command="stress", stdin=reading).status == 0
    os.close(writing)
    assert os.read(reading, 100) == b"for the next command"
    os.close(reading)


@pytest.mark.full
def test_long_input_reaches_every_seed_from_a_pipe_and_from_a_file(tmp_path):
    text, words = "ab" * 200_000, ["--seeds", "4", "--workers", "2", "--", "read"]
    (tmp_path / "input").write_text("skipped" + text)
    with (tmp_path / "input").open() as file:
        file.seek(7)
        for source in ({"input": text}, {"stdin": file}):
            outcomes = run(tmp_path, SUM, *words, command="stress", **source).report["outcomes"]
            assert [outcome["stdout"] for outcome in outcomes] == [str(sum(text.encode()))]


UNWAITED = """
__global__ void wild(int* out) { out[1 << 28] = 1; }  // HERE
__global__ void endless() { for (;;) {} }
int main(int argc, char** argv) {
    aclrtSetDevice(0);
    int* out = Device<int>(1);
    if (*argv[1] == 'h') aclrtLaunchHostFunc(nullptr, [](void*) {}, nullptr);
    if (*argv[1] == 'e') endless<<<1, 1>>>(); else wild<<<1, 1>>>(out);
}"""


@pytest.mark.full
@pytest.mark.parametrize("queue", ["kernel", "host function first"])
def test_work_that_the_program_leaves_queued_is_run(tmp_path, queue):
    result = run(tmp_path, UNWAITED, "--seeds", "6", "--", queue, command="stress")
    assert result.status == 66 and "1 outcome; 6 fail" in result.stderr
    assert marked(UNWAITED) <= result.lines_of("out-of-bounds")
    assert marked(UNWAITED) <= run(tmp_path, UNWAITED, "--seed", "1", "--", queue).lines_of("out-of-bounds")


@pytest.mark.full
def test_the_timeout_covers_queued_work(tmp_path):
    result = run(tmp_path, UNWAITED, "--seeds", "1", "--timeout", "1", "--", "endless", command="stress")
    assert result.status == 66 and [outcome["exit_code"] for outcome in result.report["outcomes"]] == [124]


@pytest.mark.full
def test_a_seed_that_hangs_or_faults_fails_and_its_worker_goes_on(tmp_path):
    text = """
__global__ void set(int* flag) { *flag = 1; }
__global__ __vector__ void late(__gm__ int* flag) { if (*flag == 0) for (;;) {} }
int main() {
    aclrtSetDevice(0);
    aclrtStream stream;
    int* flag = Device<int>(1);
    aclrtCreateStream(&stream), aclrtMemset(flag, 4, 0, 4);
    set<<<1, 1>>>(flag), late<<<1, 0, stream>>>(flag);
    aclrtSynchronizeDevice();
}"""
    result = run(tmp_path, text, "--seeds", "6", "--timeout", "3", command="stress")
    assert result.status == 66 and {outcome["exit_code"] for outcome in result.report["outcomes"]} == {0, 124}
    assert "late was stopped at the time limit" in result.stderr


@pytest.mark.full
def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "op.asc").write_text(HEADERS + PROGRAM)
    screen, terminal = pty.openpty()
    command = [*COMMAND, "stress", "op.asc", "-DFIXED=1", "--backend", "local", "--seeds", "3"]
    subprocess.run(command, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"3/3" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("fixed", [0, 1])
def test_from_python(fixed):
    ops = kernels(COUNT, defines={"FIXED": fixed})

    def total(rt):
        values = np.zeros(4, np.int32)
        ops.count[8, 1](values)
        assert values[2] == 8
        return values

    outcomes = spmd_ascend.stress(total, 12, backend="local", workers=2)
    assert sorted(seed for outcome in outcomes for seed in outcome.seeds) == list(range(1, 13))
    if fixed:
        assert [(outcome.result.tolist(), outcome.error) for outcome in outcomes] == [([0, 0, 8, 0], None)]
        return
    failing = next(outcome for outcome in outcomes if outcome.error)
    assert outcomes[1].difference.startswith("total[2] is ")
    assert (failing.cause, [finding.kind for finding in failing.findings]) == ("finding", ["gm-race"])
    with pytest.raises(AssertionError), spmd_ascend.Runtime(backend="local", seed=failing.seeds[-1]) as rt:
        total(rt)


LOST_UPDATES = """
__global__ void count(int* total) { for (int i = 0; i < 50; ++i) *(volatile int*)total += 1; }  // HERE
int main() {
    aclrtSetDevice(0);
    int *gm = Device<int>(1), seen, blocks = 0;
    if (scanf("%d", &blocks) != 1 || !fopen("made_by_a_seed", "w")) return 3;
    aclrtMemset(gm, 4, 0, 4);
    count<<<blocks, 1>>>(gm);
    aclrtSynchronizeDevice();
    aclrtMemcpy(&seen, 4, gm, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%d\\n", seen);
    return seen != 50 * blocks;
}"""


@pytest.mark.full
def test_a_failing_seed_is_checked_with_the_same_input_and_its_own_files(tmp_path):
    needs_tracing()
    result = run(tmp_path, LOST_UPDATES, "--seeds", "16", command="stress", input="40")
    failing = [outcome for outcome in result.report["outcomes"] if outcome["exit_code"]]
    (group,) = (group for group in result.report["groups"] if group["fails"])
    assert result.status == 66 and len(failing) > 1 and not (tmp_path / "made_by_a_seed").exists()
    assert group["seeds"] == sorted(seed for outcome in failing for seed in outcome["seeds"])
    assert all(result.report["groups"][outcome["group"] - 1] == group for outcome in failing)
    assert (group["cause"], [finding["kind"] for finding in group["findings"]]) == ("finding", ["gm-race"])
    assert marked(LOST_UPDATES) <= result.lines_of("gm-race")
    assert result.stderr.count("error[gm-race]") == result.stderr.count("exit status 1 under") == 1


FLOAT_SUM = """
__global__ void add(float* sum) { asc_atomic_add(sum, 1.0f / (1 + blockIdx.x * 32 + threadIdx.x)); }  // HERE
int main() {
    aclrtSetDevice(0);
    float *gm = Device<float>(1), seen;
    aclrtMemset(gm, 4, 0, 4);
    add<<<32, 32>>>(gm);
    aclrtSynchronizeDevice();
    aclrtMemcpy(&seen, 4, gm, 4, ACL_MEMCPY_DEVICE_TO_HOST);
}"""


@pytest.mark.full
def test_float_atomics_are_named_and_a_leak_is_shown_but_not_blamed(tmp_path):
    result = run(tmp_path, FLOAT_SUM, "--seeds", "12", command="stress")
    assert result.status == 66 and [group["cause"] for group in result.report["groups"]] == ["none", "float-atomics"]
    named, leak = result.stderr.split("the checks also found")
    assert "only by the order of float atomics" in named and f"op.asc:{min(marked(FLOAT_SUM))} |" in named
    assert "without freeing" in leak


WAITS_FOR_THE_TEST = """
#include <unistd.h>
#include <sys/socket.h>
#include <sys/un.h>
int main(int, char** argv) {
    sockaddr_un address{AF_UNIX};
    snprintf(address.sun_path + 1, 100, "%s", argv[1]);
    int test = socket(AF_UNIX, SOCK_STREAM, 0);
    char answer;
    return connect(test, (sockaddr*)&address, sizeof address) || read(test, &answer, 1) != 1;
}"""


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupted_run_reports_the_seeds_that_finished(tmp_path, number, send):
    (tmp_path / "op.asc").write_text(HEADERS + WAITS_FOR_THE_TEST)
    name = f"spmd-ascend-test-{os.getpid()}"
    words = ["stress", "op.asc", "--backend", "local", "--workers", "1", "--seeds", "1000", "--json", "report.json"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{name}".ljust(108, "\0"))
        listener.listen()
        listener.settimeout(600)
        command = ["env", "--default-signal", *COMMAND, *words, "--", name]
        tool = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
        for _ in range(3):
            with listener.accept()[0] as seed:
                seed.send(b"x")
        with listener.accept()[0]:
            send(tool.pid, number)
            said = tool.communicate()[1]
    report = json.loads((tmp_path / "report.json").read_text())
    assert tool.returncode == report["exit_code"] == 128 + number
    assert [(outcome["exit_code"], outcome["seeds"]) for outcome in report["outcomes"]] == [(0, [1, 2, 3])]
    assert "only 3 of 1000 seeds finished" in said and "seed 4 had started and not finished" in said


def test_outcomes_wait_on_disk_and_come_back_whole():
    outcomes = [{"stdout": np.random.default_rng(seed).bytes(1 << 20).hex()} for seed in range(6)]
    with contextlib.closing(OutcomeFile()) as file:
        places = [file.add(outcome) for outcome in outcomes]
        assert [file.read(place) for place in places] == outcomes and isinstance(places[-1], range)


READS_TOO_EARLY = """
__global__ void fill(int* out) { *out = 2; }
int main() {
    aclrtSetDevice(0);
    int *gm = Device<int>(1), *pinned;
    aclrtMallocHost(&pinned, 4);
    fill<<<1, 1>>>(gm);
    aclrtMemcpyAsync(pinned, 4, gm, 4, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
    const int seen = *(volatile int*)pinned;
    aclrtSynchronizeDevice();
    return seen != 2;
}"""


@pytest.mark.full
@pytest.mark.parametrize("started", ["op", "op.sh"])
def test_the_check_watches_the_pinned_memory_of_a_built_program(tmp_path, started):
    needs_tracing()
    (tmp_path / "op.asc").write_text(HEADERS + READS_TOO_EARLY)
    (tmp_path / "op.sh").write_text("#!/bin/sh\n./op\n")
    (tmp_path / "op.sh").chmod(0o755)
    subprocess.run([*COMMAND, "cc", "op.asc", "-o", "op"], cwd=tmp_path, check=True)
    result = run_files(tmp_path, started, "--seeds", "6", command="stress")
    (failing,) = (group for group in result.report["groups"] if group["fails"])
    assert [finding["kind"] for finding in failing["findings"]] == ["stream-race"], result.stderr


@pytest.mark.full
def test_a_check_that_cannot_be_built_changes_no_outcome(tmp_path):
    text = "__global__ void k() { static_assert(!SPMD_CHECKED); }\nint main() { return 3; }"
    result = run(tmp_path, text, "--seeds", "2", command="stress")
    assert result.status == 66 and [outcome["exit_code"] for outcome in result.report["outcomes"]] == [3]
    assert "the check of seed 1 could not be run" in result.stderr and result.report["findings"] == []
