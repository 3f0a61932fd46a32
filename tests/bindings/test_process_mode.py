"""SPMD_ASCEND gives a Python process its mode, and findings fail the test that caused them."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from processes import eventually
from programs import COMMAND

import spmd_ascend
from host_runtime.checks.log import Candidate, FindingLog
from host_runtime.checks.options import CheckOptions
from host_runtime.findings import Finding, Location
from spmd_ascend import device_profiles
from spmd_ascend.bindings import process_runtime
from spmd_ascend.cli.options import parse
from spmd_ascend.cli.report import Report
from spmd_ascend.cli.run import run as run_command

PRELUDE = '''\
import os, sys
import numpy as np
import spmd_ascend
from spmd_ascend import AclError, Runtime
from spmd_ascend.bindings import process_runtime

ops = spmd_ascend.compile(source="""
__global__ void count(int* total) { *total += 1; }
__global__ void fill(int* values) { values[blockIdx.x] = 7; }
__global__ void spin() { for (;;) {} }
""")


def own():
    return process_runtime.current(lambda: None)


def zeros():
    pointer = own().aclrtMalloc(32)
    own().aclrtMemset(pointer, 0)
    return pointer


def race():
    ops.count[2, 1](zeros())


def fault():
    own()
    ops.count[1, 1](None)


def sound():
    ops.fill[2, 1](zeros())


'''

LOCAL = "--backend local --workers 1"
RACE = "error[gm-race]: blocks 0 and 1 of count"
PYTEST = (sys.executable, "-m", "pytest", "-q", "-rN", "-p", "no:hypothesispytest", "--junitxml=junit.xml", "s.py")
full = pytest.mark.full


def run(folder, mode, text, *words, command=(sys.executable, "s.py")):
    """With the standard error in the standard output."""
    (folder / "s.py").write_text(PRELUDE + textwrap.dedent(text))
    environment = os.environ | {"SPMD_ASCEND": mode, "PYTHONUNBUFFERED": "1"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 600}
    done = subprocess.run([*command, *words], cwd=folder, env=environment, **options)
    return done.returncode, done.stdout


def report_in(folder):
    return json.loads((folder / "out.json").read_text())


def kinds_in(folder):
    return [finding["kind"] for finding in report_in(folder)["findings"]]


def verdicts_in(folder):
    """For each test that did not pass: how it ended, and the first kind of finding that it shows."""
    verdicts = {}
    for case in ElementTree.parse(folder / "junit.xml").iter("testcase"):
        for end in case:
            kinds = re.findall(r"error\[(\S+?)\]", f"{end.get('message')} {end.text}")
            verdicts[case.get("name")] = " ".join([end.tag, *kinds[:1]])
    return verdicts


# Scripts


def test_a_script_runs_on_after_a_finding_and_its_queued_work_is_checked(tmp_path):
    script = """
        with Runtime() as rt:
            ops.count[2, 1](np.zeros(1, np.int32))
        print("goes on")
        ops.fill[9, 1](zeros())
        raise SystemExit(3)
    """
    status, output = run(tmp_path, f"check {LOCAL} --json out.json", script)
    assert status == report_in(tmp_path)["exit_code"] == 66
    assert kinds_in(tmp_path) == ["gm-race", "out-of-bounds"] and len(report_in(tmp_path)["launches"]) == 2
    assert output.count(RACE) == 1 and output.index(RACE) < output.index("goes on")


def test_a_sound_script_keeps_its_own_status_and_what_it_holds_is_no_leak(tmp_path):
    assert run(tmp_path, f"check {LOCAL} --json out.json", "sound(); raise SystemExit(3)") == (3, "")
    assert report_in(tmp_path)["exit_code"] == 3 and report_in(tmp_path)["warnings"] == []


@pytest.mark.parametrize(
    ("mode", "reason"),
    [
        ("chek", "must be run, check, stress or profile"),
        pytest.param("check --frolic", "unrecognized arguments: --frolic", marks=full),
        pytest.param("check --kinds frolic", "no kind of finding named 'frolic'", marks=full),
        pytest.param("check --json s.py", "--json", marks=full),
        pytest.param("check --operator .", "--operator comes too late", marks=full),
    ],
)
def test_a_wrong_value_ends_the_script(tmp_path, mode, reason):
    status, output = run(tmp_path, mode, "print('went on')")
    assert status == 2 and f"SPMD_ASCEND is {mode!r}" in output and reason in output and "went on" not in output


@full
@pytest.mark.parametrize("end", ["1 / 0", "os._exit(0)", "os.chdir('/')"])
def test_every_end_gives_66(tmp_path, end):
    assert run(tmp_path, f"check {LOCAL} --json out.json", f"race(); {end}")[0] == 66
    assert kinds_in(tmp_path) == ["gm-race"]


@full
def test_a_script_that_is_killed_still_gets_its_report(tmp_path):
    script = "race(); own().aclrtSynchronizeDevice(); os.kill(os.getpid(), 9)"
    assert run(tmp_path, f"check {LOCAL} --json out.json", script)[0] == -signal.SIGKILL
    eventually((tmp_path / "out.json").exists)
    assert kinds_in(tmp_path) == ["gm-race"]


@full
def test_the_time_limit_stops_the_script(tmp_path):
    status, output = run(
        tmp_path, f"run {LOCAL} --timeout 1", "own(); ops.spin[1, 1](); own().aclrtSynchronizeDevice()"
    )
    assert status == 124 and "still running after 1 s" in output


@full
def test_a_baseline_hides_what_an_earlier_run_has_written(tmp_path):
    assert run(tmp_path, f"check {LOCAL} --write-baseline known.json", "race()")[0] == 0
    status, output = run(tmp_path, f"run {LOCAL} --baseline known.json --sarif out.sarif", "race()")
    assert status == 0 and "the baseline hides 1 finding" in output and (tmp_path / "out.sarif").exists()


@full
def test_profile_and_stress_work_as_their_commands_do(tmp_path):
    status, output = run(tmp_path, f"profile {LOCAL} --trace trace.json", "sound(); own().aclrtSynchronizeDevice()")
    assert status == 0 and "profile of fill" in output and "fill" in (tmp_path / "trace.json").read_text()
    status, output = run(tmp_path, f"stress {LOCAL} --seeds 2", "sound(); assert sys.argv[1:] == ['-x']", "-x")
    assert status == 0 and "2 seeds" in output


@full
def test_a_child_joins_its_parents_report_and_fails_too(tmp_path):
    script = """
        import subprocess
        if sys.argv[1:]:
            race()
        else:
            print("child:", subprocess.run([sys.executable, "s.py", "child"]).returncode)
    """
    status, output = run(tmp_path, f"check {LOCAL} --json out.json", script)
    assert status == 66 and "child: 66" in output and output.count(RACE) == 1 and kinds_in(tmp_path) == ["gm-race"]


@full
def test_a_real_command_wins(tmp_path):
    assert run(tmp_path, "check", "race()", *LOCAL.split(), command=(*COMMAND, "run", "s.py")) == (0, "")


@full
def test_a_fault_that_nothing_has_waited_for_is_shown_with_no_variable(tmp_path):
    script = """
        from spmd_ascend import running_pytest
        running_pytest.session = running_pytest.Session(backend="local")
        own()
        running_pytest.session = None
        spmd_ascend.bindings.blame.judge(False, is_testing=False)
        fault()
    """
    status, output = run(tmp_path, "", script)
    assert status == 66 and output.count("error[out-of-bounds]") == 1 and "its next wait would have raised" in output


def test_a_loop_of_one_bug_leaves_the_log_no_larger():
    log, finding = FindingLog(CheckOptions()), Finding("gm-race", "a race")
    sizes = []
    for allocation in range(3000):
        log.add(Candidate(finding, [[Location("op.asc", 1)]], [allocation]))
        log.take()
        sizes.append(len(log._corrupted))
    assert sizes[1500] == sizes[-1]


@pytest.mark.parametrize(("words", "kept"), [((), 0), pytest.param(("--json", "out.json"), 1, marks=full)])
def test_a_command_keeps_launches_only_for_an_output(tmp_path, monkeypatch, words, kept):
    (tmp_path / "s.py").write_text(PRELUDE + "sound()")
    monkeypatch.chdir(tmp_path)
    report = Report(announce=print)
    assert run_command(parse(["check", "s.py", *LOCAL.split(), *words]), report) == 0
    assert len(report.launches) == kept


# One runtime, and its chip


def test_runtime_gives_the_processs_own_if_that_satisfies_it(tmp_path):
    script = """
        import atexit
        atexit.register(lambda: print("has ended:", process_runtime.has_ended()))
        pointer = zeros()
        with Runtime(device="ascend910b") as other:
            assert own() is other
            with Runtime() as rt:
                assert own() is rt is pointer.runtime
            assert own() is other
        with Runtime(timeout=5) as other:
            assert other is not rt
        try:
            with Runtime(check=True) as lent:
                race()
        except AclError as error:
            print("raised", error.findings[0].kind, lent is rt, len(rt.launches))
        ops.fill[9, 1](pointer)
        rt.aclrtSynchronizeDevice()
        print("raises no longer")
    """
    _, output = run(tmp_path, f"check {LOCAL}", script)
    assert "raised gm-race True 1" in output and "raises no longer" in output and "has ended: True" in output


@full
def test_the_chip_changes_in_place_until_something_relies_on_it(tmp_path):
    script = '''
        from spmd_ascend import device_profiles
        pointer, other, stream = zeros(), zeros(), own().aclrtCreateStream()
        own().aclrtMemcpy(pointer, np.arange(8, dtype=np.int32))
        older = spmd_ascend.compile(device="ascend910b", source="""
            #include "kernel_operator.h"
            using namespace AscendC;
            __global__ __vector__ void move(__gm__ int* from, __gm__ int* to) {
                GlobalTensor<int> in, out;
                in.SetGlobalBuffer(from);
                out.SetGlobalBuffer(to);
                LocalTensor<int> row(TPosition::VECCALC, 0, 16);
                DataCopy(row, in, 16);  // the second half is this chip's padding
                PipeBarrier<PIPE_ALL>();
                DataCopy(out, row, 8);
            }""")
        older.move[1, 0, stream](pointer, other)
        own().aclrtSynchronizeStream(stream)
        own().aclrtMemcpy(values := np.zeros(8, np.int32), other)
        print(values.tolist(), own(), process_runtime.fit(own(), device_profiles.load("ascend950")))
    '''
    status, output = run(tmp_path, f"check {LOCAL}", script)
    assert status == 0 and f"{list(range(8))} <Runtime ascend910b, 1 worker, checked> False" in output, output


@pytest.mark.parametrize(
    ("options", "question", "fits"),
    [
        ({}, lambda rt: rt.aclrtGetDeviceCount(), True),
        ({}, lambda rt: rt.aclrtGetSocName(), False),
        ({}, lambda rt: rt.aclrtGetDeviceInfo(0, rt.ACL_DEV_ATTR_VECTOR_CORE_NUM), False),
        ({}, lambda rt: rt.aclrtGetDeviceResLimit(0, 1), False),
        ({"device": "ascend950"}, lambda rt: None, False),
    ],
)
def test_a_chip_that_was_chosen_or_shown_stays(options, question, fits):
    with spmd_ascend.Runtime(backend="local", workers=1, **options) as rt:
        question(rt)
        assert process_runtime.fit(rt, device_profiles.load("ascend910b")) is fits
        assert rt.aclrtGetDeviceInfo(0, rt.ACL_DEV_ATTR_VECTOR_CORE_NUM) == (48 if fits else 64)


# Tests

SUITE = """
    import concurrent.futures, pytest, unittest

    @pytest.mark.parametrize("turn", "ab")
    def test_race(turn):
        race()

    def test_sound():
        sound()
        assert not own().findings

    def test_fault():
        fault()

    def test_expects_its_fault():
        fault()
        with pytest.raises(AclError):
            own().aclrtSynchronizeDevice()

    def test_fails_by_itself():
        race()
        assert False

    def test_skips():
        race()
        pytest.skip()

    @pytest.mark.xfail
    def test_is_known_to_fail():
        race()

    def test_opens_a_runtime():
        with Runtime(timeout=600):
            race()

    def test_expects_another_error():
        with pytest.raises(KeyError), Runtime(check=True):
            race()
            raise KeyError

    def test_loses_a_threads_error():
        fault()
        concurrent.futures.wait([concurrent.futures.ThreadPoolExecutor().submit(own().aclrtSynchronizeDevice)])

    @pytest.fixture
    def races_first():
        race()

    @pytest.fixture
    def races_last():
        yield
        race()

    def test_setup(races_first):
        pass

    def test_teardown(races_last):
        pass

    @pytest.fixture
    def being_filled():
        ops.fill[1, 1, 0, own().aclrtCreateStream()](pointer := zeros())
        return pointer

    def test_races_with_its_fixture(being_filled):
        ops.count[1, 1, 0, own().aclrtCreateStream()](being_filled)

    class TestCase(unittest.TestCase):
        def test_case(self):
            race()

    def test_last():
        sound()
"""

VERDICTS = {
    "test_race[a]": "failure gm-race",
    "test_race[b]": "failure gm-race",
    "test_fault": "failure out-of-bounds",
    "test_fails_by_itself": "failure gm-race",
    "test_skips": "failure gm-race",
    "test_is_known_to_fail": "skipped",
    "test_opens_a_runtime": "failure gm-race",
    "test_expects_another_error": "failure gm-race",
    "test_loses_a_threads_error": "failure out-of-bounds",
    "test_setup": "error gm-race",
    "test_teardown": "error gm-race",
    "test_races_with_its_fixture": "failure stream-race",
    "test_case": "failure gm-race",
}


@pytest.mark.parametrize("words", [(), pytest.param(("-n", "2"), marks=full)])
def test_under_pytest_a_finding_fails_its_test(tmp_path, words):
    status, output = run(tmp_path, f"check {LOCAL} --json out.json", SUITE, *words, command=PYTEST)
    assert verdicts_in(tmp_path) == VERDICTS, output
    assert status == 1 and set(kinds_in(tmp_path)) == {"gm-race", "out-of-bounds", "stream-race"}
    assert len(re.findall(f"^{re.escape(RACE)}", output, re.MULTILINE)) == 9 and "spmd_ascend/" not in output


@full
def test_pytest_takes_its_mode_from_a_command_too(tmp_path):
    (tmp_path / "run.sh").write_text(f"{' '.join(PYTEST)}; echo pytest: $?")
    status, output = run(tmp_path, "", SUITE, *LOCAL.split(), command=(*COMMAND, "check", "run.sh"))
    assert verdicts_in(tmp_path) == VERDICTS and "pytest: 1" in output and status == 66


@full
def test_with_no_variable_only_faults_fail_a_test(tmp_path):
    script = SUITE + "    def test_chip():\n        assert own().aclrtGetSocName().startswith('Ascend950')"
    status, _ = run(tmp_path, "", script, "--ascend-backend=local", "-k", "not opens and not another", command=PYTEST)
    expected = {"test_fault": "failure out-of-bounds", "test_fails_by_itself": "failure", "test_skips": "skipped"}
    expected["test_loses_a_threads_error"] = "failure out-of-bounds"
    assert status == 1 and verdicts_in(tmp_path) == expected


@full
@pytest.mark.parametrize("words", [(), ("-n", "1")])
def test_a_finding_from_collection_fails_the_run_and_no_test(tmp_path, words):
    script = "race()\ndef test_sound():\n    sound()"
    status, output = run(tmp_path, f"check {LOCAL}", script, "--ascend-sarif=out.sarif", *words, command=PYTEST)
    assert status == 66 and "1 passed" in output and output.count(RACE) == 1
    assert len(json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]) == 1


@full
def test_an_expected_error_leaves_pytests_status_at_0(tmp_path):
    status, _ = run(tmp_path, f"check {LOCAL} --json out.json", SUITE, "-k", "expects_its or known", command=PYTEST)
    assert status == 0 and kinds_in(tmp_path) == []


@full
def test_the_plugins_options_reach_a_runtime_that_a_conftest_starts(tmp_path):
    (tmp_path / "conftest.py").write_text("import s\ns.own()")
    script = "def test_it():\n    race()\n    assert 'seed 3, checked' in repr(own())"
    words = "--ascend-backend=local", "--ascend-seed=3"
    assert run(tmp_path, "", script, *words, "--ascend-write-baseline=known.json", command=PYTEST)[0] == 0
    status, output = run(tmp_path, "", script, *words, "--ascend-baseline=known.json", command=PYTEST)
    assert status == 0 and "the baseline hides 1 finding" in output


@full
def test_stress_is_refused_under_pytest(tmp_path):
    status, output = run(tmp_path, "stress", "def test_it():\n    sound()", command=PYTEST)
    assert status == 2 and "--seed 1" in output


@full
def test_a_code_that_a_library_gets_fails_the_test_unless_that_expects_an_error(tmp_path):
    (tmp_path / "lib.asc").write_text("""
        #include "acl/acl.h"
        __global__ void store(int* x) { *x = 1; }
        extern "C" int faults() { store<<<1, 1, 0, nullptr>>>(nullptr); return aclrtSynchronizeDevice(); }
        extern "C" int is_refused() { return aclrtSetDevice(99); }
    """)
    subprocess.run([*COMMAND, "cc", "-shared", "lib.asc", "-o", "lib.so"], cwd=tmp_path, check=True)
    script = """
        import ctypes, pytest
        library = ctypes.CDLL("./lib.so")

        @pytest.mark.parametrize("name", ["faults", "is_refused"])
        def test_ignores(name):
            getattr(library, name)()

        @pytest.mark.parametrize("name", ["faults", "is_refused"])
        def test_expects(name):
            with pytest.raises(RuntimeError):
                raise RuntimeError(getattr(library, name)())
    """
    run(tmp_path, f"run {LOCAL}", script, command=PYTEST)
    assert verdicts_in(tmp_path) == {"test_ignores[faults]": "failure out-of-bounds"}
    run(tmp_path, f"check {LOCAL}", script, command=PYTEST)
    assert set(verdicts_in(tmp_path)) == {"test_ignores[faults]", "test_ignores[is_refused]"}


def test_under_unittest_a_finding_fails_its_test(tmp_path):
    script = """
        import unittest

        class Cases(unittest.TestCase):
            def test_a_starts_the_runtime(self):
                race()

            def test_b_has_the_same_bug(self):
                race()

            def test_c_expects_its_fault(self):
                fault()
                self.assertRaises(AclError, own().aclrtSynchronizeDevice)

            def test_d_is_sound(self):
                sound()

        unittest.main()
    """
    status, output = run(tmp_path, f"check {LOCAL}", script)
    assert re.findall(r"^(?:FAIL|ERROR): test_(.)", output, re.MULTILINE) == ["a", "b"]
    assert status == 66 and output.count(RACE) == 2 and "out-of-bounds" not in output and "spmd_ascend/" not in output
