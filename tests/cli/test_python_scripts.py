"""Each Runtime of a script takes the command's mode and options, and the command's reports cover them all."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap

import pytest
from processes import descendants, eventually, is_alive, needs_tracing
from programs import COMMAND, Run

from spmd_ascend.machine import Placement

# All scripts share these kernels, so that each variant is built once.
PRELUDE = '''\
import os, sys
import numpy as np
import spmd_ascend
from spmd_ascend import Runtime

SOURCE = """
__global__ void count(int* total) { *total += 1; }
__global__ void fill(int* values) { values[blockIdx.x] = 7; }
__global__ void spin() { for (;;) {} }
"""
ops = spmd_ascend.compile(source=SOURCE)
total = np.zeros(8, np.int32)


def on_device(rt):
    pointer = rt.aclrtMalloc(32)
    rt.aclrtMemset(pointer, 0)
    return pointer


'''

LOCAL = ("--backend", "local", "--workers", "1")
full = pytest.mark.full


def save(folder, text):
    (folder / "s.py").write_text(PRELUDE + textwrap.dedent(text))


def run_command(folder, *words, **options):
    words = [*COMMAND, words[0], "--json", "report.json", *words[1:]]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=600, **options)
    return Run(done.returncode, done.stdout, done.stderr, json.loads((folder / "report.json").read_text()))


def run(folder, command, text, *words, **options):
    save(folder, text)
    return run_command(folder, command, "s.py", *LOCAL, *words, **options)


def kinds(result, severity="findings"):
    return [finding["kind"] for finding in result.report[severity]]


def cites_marked_lines(folder, findings):
    lines = (folder / "s.py").read_text().splitlines()
    marked = {number for number, line in enumerate(lines, 1) if line.endswith("# HERE")}
    cited = {at["line"] for finding in findings for at in finding["locations"] if at["file"].endswith("s.py")}
    return marked and marked <= cited


def test_a_check_runs_the_script_to_its_end_and_shows_each_finding_once(tmp_path):
    text = """
    for _ in range(2):
        with Runtime():
            ops.count[8, 1](total)  # HERE
    print("the end")
    """
    result = run(tmp_path, "check", text)
    assert (result.status, result.stdout, kinds(result)) == (66, "the end\n", ["gm-race"]), result.stderr
    assert result.stderr.count("error[gm-race]") == 1 and cites_marked_lines(tmp_path, result.report["findings"])
    assert [launch["kernel"] for launch in result.report["launches"]] == ["count", "count"]


@pytest.mark.parametrize(
    ("given", "own", "expected"),
    [
        (Placement(), Placement("local", 3), Placement("local", 3)),
        (Placement(workers=1), Placement("ray", 3, nodes=2), Placement("ray", 1, nodes=2)),
        (Placement("local"), Placement("ray", 3, nodes=2, node_cache="1G", copies=False), Placement("local", 3)),
        (Placement(nodes=2, copies=False), Placement("local", 3), Placement(None, 3, nodes=2, copies=False)),
        (Placement(nodes=2), Placement("ray", address="auto", node_cache="1G"), Placement(nodes=2, node_cache="1G")),
        (Placement("ray"), Placement("local"), Placement("ray")),
    ],
)
def test_only_the_settings_that_the_command_was_given_win(given, own, expected):
    assert given.over(own) == expected


@full
def test_it_runs_as_under_python(tmp_path):
    text = """
    import threading
    with Runtime(backend="local", workers=2, seed=5, device="ascend950") as rt:
        ops.fill[8, 1](total)
    print(__name__, sys.argv, sys.path[0], input(), rt, total, len(threading.enumerate()))
    raise KeyError("its own")
    """
    save(tmp_path, text)
    (tmp_path / "s.py").write_text("#!/no/such/python\n" + (tmp_path / "s.py").read_text())
    alone = subprocess.run(
        [sys.executable, "s.py", "-a", "b c"], cwd=tmp_path, capture_output=True, text=True, input="in"
    )
    result = run_command(tmp_path, "run", "s.py", "--", "-a", "b c", input="in")
    assert (result.status, result.stdout) == (1, alone.stdout) and "seed 5" in result.stdout
    assert result.stderr == f"{alone.stderr}spmd-ascend: the program exited with status 1\n"


@full
def test_the_commands_options_replace_the_scripts(tmp_path):
    (tmp_path / "small.toml").write_text('base = "ascend950"\ncores = 4\n')
    text = """
    with Runtime(device="ascend910b", nodes=2, seed=5) as rt:
        ops.fill[8, 1](total)
        print(rt, ops._request.device.name)
    """
    result = run(tmp_path, "run", text, "--device", "small.toml", "--seed", "9")
    assert (result.status, result.stdout) == (0, "<Runtime small, 1 worker, seed 9> small\n"), result.stderr


@full
def test_the_command_starts_no_workers_of_its_own(tmp_path):
    text = """
    from host_runtime.user_process.process_tree import descendants
    with Runtime(backend="local", workers=1):
        ops.fill[8, 1](total)
        print(len(descendants(os.getppid())))
    """
    save(tmp_path, text)
    assert run_command(tmp_path, "run", "s.py").stdout == "2\n"  # the script, and its worker


ENDINGS = {
    "swallowed": """
        try:
            with Runtime(check=True):
                ops.count[8, 1](total)
        except spmd_ascend.AclError as error:
            assert error.findings[0].kind == "gm-race"
        else:
            os.abort()
        """,
    "never closed": "ops.count[8, 1](on_device(Runtime()))",
    "os._exit with work queued": "ops.count[8, 1](on_device(Runtime())); os._exit(0)",
    "an exception with work queued": """
        try:
            with Runtime(seed=1) as rt:
                ops.count[8, 1](on_device(rt))
                raise KeyError
        except KeyError:
            pass
        """,
    "an exit that Python cannot see, before any wait": """
        import ctypes
        rt = Runtime()
        ops.count[8, 1](on_device(rt))
        while not rt.launches:
            pass
        ctypes.CDLL(None)._exit(0)
        """,
    "on threads": """
        import threading
        def work(kernel):
            with Runtime():
                kernel[8, 1](total.copy())
        for kernel in (ops.fill, ops.count, ops.fill):
            threading.Thread(target=work, args=[kernel]).start()
        """,
    "in a forked child": """
        import multiprocessing
        with Runtime():
            ops.fill[8, 1](total)
        multiprocessing.get_context("fork").Process(target=lambda: ops.count[8, 1](on_device(Runtime()))).start()
        """,
    "in a child that outlives the script": """
        import subprocess
        if sys.argv[1:]:
            print(flush=True)
            sys.stdin.read()
            with Runtime():
                ops.count[8, 1](total)
        else:
            child = subprocess.Popen([sys.executable, __file__, "child"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            child.stdout.readline()
        """,
    "in stress()": "spmd_ascend.stress(lambda rt: ops.count[8, 1](total.copy()), 1)",
}


@full
@pytest.mark.parametrize("ending", ENDINGS)
def test_no_way_to_end_hides_a_finding(tmp_path, ending):
    result = run(tmp_path, "check", ENDINGS[ending])
    assert (result.status, kinds(result)) == (66, ["gm-race"]), result.stderr
    assert result.stderr.count("error[gm-race]") == 1 and "Traceback" not in result.stderr


@full
def test_work_that_a_crash_leaves_unchecked_is_named(tmp_path):
    text = """
    with Runtime() as rt:
        ops.count[8, 1](total)
        ops.spin[1, 1]()
        os.abort()
    """
    result = run(tmp_path, "check", text)
    assert (result.status, sorted(kinds(result))) == (66, ["crash", "gm-race", "unfinished"]), result.stderr
    assert "before spin did" in result.stderr


@full
def test_a_traceback_has_only_the_scripts_lines_and_repeats_no_finding(tmp_path):
    result = run(tmp_path, "check", "with Runtime(check=True):\n    ops.count[8, 1](total)")
    assert result.status == 66 and result.stderr.count("error[gm-race]") == 1
    assert re.findall(r'File ".*/(.*)"', result.stderr) == ["s.py"] and "AclError" in result.stderr


@full
def test_a_refused_call_is_reported_although_it_is_caught(tmp_path):
    text = """
    with Runtime() as rt:
        try:
            rt.aclrtMemset(rt.aclrtMalloc(32), 0, 4096)  # HERE
        except spmd_ascend.AclError:
            pass
    """
    result = run(tmp_path, "check", text)
    assert result.status == 66 and cites_marked_lines(tmp_path, result.report["findings"])
    assert run(tmp_path, "run", text).status == 0


@full
def test_a_compile_error_is_reported_and_is_no_bug_of_a_kernel(tmp_path):
    needs_tracing()
    for command, status in (("check", 1), ("stress", 2)):
        result = run(tmp_path, command, 'spmd_ascend.compile(source="__global__ void k() { missing(); }")')
        assert (result.status, kinds(result)) == (status, ["compile"]), result.stderr


@full
def test_a_script_that_only_compiles_is_no_all_clear(tmp_path):
    result = run(tmp_path, "check", "")
    assert result.status == 2 and "it opened no Runtime" in result.stderr


@full
def test_kinds_and_patterns_hold_for_all_runtimes_together(tmp_path):
    text = """
    with Runtime():
        spmd_ascend.compile(source="__global__ void other() {}").other[1, 1]()
    with Runtime():
        ops.count[8, 1](total)
    """
    for words, status in (("--kernel=count", 66), ("--kernel=other", 0), ("--kernel=typo", 2), ("--kinds=ub-race", 0)):
        assert run(tmp_path, "check", text, words).status == status, words


@full
def test_pytest_under_a_shell_script(tmp_path):
    save(tmp_path, "def test_it(ascend):\n    ops.fill[8, 1](total)\n    assert 'seed 4' in repr(ascend)")
    (tmp_path / "all.sh").write_text(f"{shlex.quote(sys.executable)} -m pytest -q s.py")
    result = run_command(tmp_path, "profile", "all.sh", *LOCAL, "--seed", "4")
    assert result.status == 0 and "1 passed" in result.stdout, result.stdout
    assert [kernel["kernel"] for kernel in result.report["profile"]] == ["fill"]
    assert "runs without its check=True" in result.stderr


@full
def test_a_profile_and_a_trace_cover_all_runtimes_up_to_a_sudden_end(tmp_path):
    text = """
    with Runtime():
        ops.fill[8, 1](total)
    Runtime()
    ops.count[8, 1](total)
    ops.fill[8, 1](total)
    os.kill(os.getpid(), 9)
    """
    result = run(tmp_path, "profile", text, "--trace", "trace.json")
    assert [(kernel["kernel"], kernel["launches"]) for kernel in result.report["profile"]] == [
        ("fill", 2),
        ("count", 1),
    ]
    assert result.status == 137 and "profile of fill (<source>:3): the sum of 2 launches" in result.stderr
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    tasks = sorted((event for event in events if event.get("cat") == "task"), key=lambda event: event["ts"])
    assert [(task["name"], processes[task["pid"]]) for task in tasks] == [
        ("fill", "streams of Runtime 1"),
        ("count", "streams of Runtime 2"),
        ("fill", "streams of Runtime 2"),
    ]
    assert "core 7 for the default stream of Runtime 2" in processes.values()


@full
def test_a_check_displaces_the_scripts_profile_and_marks_the_trace(tmp_path):
    text = """
    with Runtime(profile=True) as rt:  # HERE
        ops.count[8, 1](total)
    print(len(rt.profile))
    """
    result = run(tmp_path, "check", text, "--trace", "trace.json")
    assert (result.status, result.stdout, kinds(result, "warnings")) == (66, "0\n", ["usage"])
    assert cites_marked_lines(tmp_path, result.report["warnings"])
    assert '"name":"error[gm-race]"' in (tmp_path / "trace.json").read_text()


@full
def test_stress_compares_downloads_names_the_cause_and_replays(tmp_path):
    needs_tracing()
    text = """
    with Runtime():
        ops.fill[8, 1](total.copy())
    with Runtime(seed=77):
        ops.count[8, 1](total)
    print(total[0], {"a", "b", "c", "d"})
    open("result", "x").close()
    """
    result = run(tmp_path, "stress", text, "--seeds", "4")
    assert (result.status, kinds(result)) == (66, ["gm-race"]) and not (tmp_path / "result").exists(), result.stderr
    assert re.search(r"total\[0\] is \d here and \d there; 1 of 8 int32 values differs", result.stderr)
    assert [group["cause"] for group in result.report["groups"]] == ["none", "finding"]
    replay = shlex.split(re.findall("replay: spmd-ascend (.*)", result.stderr)[-1])
    (outcome,) = [outcome for outcome in result.report["outcomes"] if int(replay[-1]) in outcome["seeds"]]
    assert run_command(tmp_path, *replay).stdout == outcome["stdout"]


@full
def test_a_sound_script_has_one_outcome_with_threads_and_a_stress_of_its_own(tmp_path):
    needs_tracing()
    text = """
    from concurrent.futures import ThreadPoolExecutor
    def work(blocks):
        with Runtime():
            ops.fill[blocks, 1](total.copy())
            print(blocks)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [2, 4, 8]))
    (outcome,) = spmd_ascend.stress(lambda rt: ops.fill[8, 1](total.copy()), [5, 6])
    assert outcome.seeds == [5, 6]
    """
    result = run(tmp_path, "stress", text, "--seeds", "2")
    assert result.status == 0 and "2 seeds give 1 outcome" in result.stderr, result.stderr


ENDLESS = """
with Runtime() as rt:
    ops.spin[1, 1]()
    print(os.getpid(), flush=True)
    try:
        rt.aclrtSynchronizeDevice()  # HERE
    finally:
        print("tidied")
"""


@full
def test_a_timeout_says_where_the_script_and_its_kernel_were(tmp_path):
    result = run(tmp_path, "run", ENDLESS, "--timeout", "10")
    assert (result.status, kinds(result)) == (124, ["timeout", "timeout"]) and "tidied" not in result.stdout
    assert cites_marked_lines(tmp_path, result.report["findings"][:1]) and "for (;;)" in result.stderr


@full
@pytest.mark.parametrize(("victim", "status"), [("terminal", 130), ("script", 137), ("command", 143)])
def test_no_process_and_no_file_of_ray_is_left(tmp_path, victim, status):
    save(tmp_path, ENDLESS)
    (temporary := tmp_path / "tmp").mkdir()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}, "start_new_session": True}
    with subprocess.Popen([*COMMAND, "run", "s.py", "--workers", "1"], stdout=subprocess.PIPE, **options) as command:
        script = int(command.stdout.readline())
        started = descendants(command.pid)
        if victim == "terminal":
            os.killpg(command.pid, signal.SIGINT)
        else:
            os.kill(*((script, signal.SIGKILL) if victim == "script" else (command.pid, signal.SIGTERM)))
        assert command.wait() == status
    assert len(started) > 3 and not list(filter(is_alive, started)) and not list(temporary.iterdir())


@full
def test_a_script_ends_with_a_command_that_is_killed(tmp_path):
    save(tmp_path, ENDLESS)
    with subprocess.Popen([*COMMAND, "run", "s.py", *LOCAL], cwd=tmp_path, stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        started = descendants(command.pid)
        command.kill()
    assert len(started) == 2 and eventually(lambda: not any(map(is_alive, started)))


@full
def test_gdb_gets_the_commands_input(tmp_path):
    commands = "break <source>:3 if blockIdx.x == 5\ncontinue\nprint values[4]\ndelete\ncontinue\n"
    text = "with Runtime(timeout=1e-9):\n    ops.fill[8, 1](total)\nprint(total, repr(sys.stdin.read()))"
    result = run(tmp_path, "run", text, "--gdb", input=commands)
    assert (result.status, result.stdout) == (0, "[7 7 7 7 7 7 7 7] ''\n"), result.stderr
    assert "[block 5, thread (0, 0, 0)]" in result.stderr and "$1 = 7" in result.stderr


@full
def test_stress_starts_no_cluster_for_runtimes_and_says_so(tmp_path):
    needs_tracing()
    save(tmp_path, "with Runtime(nodes=2) as rt:\n    print(rt)")
    result = run_command(tmp_path, "stress", "s.py", "--nodes", "2", "--workers", "1", "--seeds", "1")
    assert (result.status, result.report["outcomes"][0]["stdout"]) == (0, "<Runtime ascend950, 1 worker, seed 1>\n")
    assert "run on this machine, and not on the cluster" in result.stderr


@full
def test_a_script_has_runtimes_and_built_programs_in_one_report(tmp_path):
    main = "int main() { aclrtSetDevice(0); built<<<1, 1>>>(); return aclrtSynchronizeDevice(); }"
    (tmp_path / "op.asc").write_text(f'#include "acl/acl.h"\n__global__ void built() {{}}\n{main}')
    subprocess.run([*COMMAND, "cc", "op.asc", "-o", "op"], cwd=tmp_path, check=True)
    save(tmp_path, 'with Runtime(backend="local"):\n    ops.fill[8, 1](total)\nsys.exit(os.system("./op"))')
    result = run_command(tmp_path, "run", "s.py", "--workers", "1", "--trace", "trace.json")
    assert (result.status, [launch["kernel"] for launch in result.report["launches"]]) == (0, ["fill", "built"])
    assert all(f"streams of {name}" in (tmp_path / "trace.json").read_text() for name in ("Runtime 1", "the programs"))


@full
def test_a_check_on_two_nodes(tmp_path):
    save(tmp_path, 'with Runtime(backend="local"):\n    ops.count[8, 1](total)')
    result = run_command(tmp_path, "check", "s.py", "--nodes", "2", "--workers", "1")
    assert (result.status, kinds(result)) == (66, ["gm-race"]), result.stderr
    assert len(result.report["launches"][0]["blocks_per_node"]) == 2
