"""What a baseline hides, what it must not, and --fail-on."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import HEADERS, run, run_files

from host_runtime.findings import Detail, Finding, Location, Place
from spmd_ascend.reports.baseline import Baseline, BaselineError, Run, RunName

full = pytest.mark.full

FIRST = """
__global__ void first(int* x) {
    *x += 1;
}
"""
SECOND = FIRST.replace("first", "second")
FLAG = "__global__ void flag(int* x) { *x = 1; }\n"


def program(kernels, *launched):
    launches = "".join(f"    {name}<<<2, 1>>>(x);\n    aclrtSynchronizeDevice();\n" for name in launched)
    start = "int main() {\n    aclrtSetDevice(0);\n    int* x = Device<int>(4);\n    aclrtMemset(x, 16, 0, 16);\n"
    return f"{kernels}{start}{launches}    aclrtFree(x);\n}}\n"


def check(folder, text, *words):
    return run(folder, text, *words, command="check")


def messages(findings):
    return [finding["message"] for finding in findings]


@full
@pytest.mark.parametrize("has_git", [False, True])
def test_it_hides_only_the_first_bug_after_lines_move_and_the_checkout_is_renamed(tmp_path, has_git):
    (old := tmp_path / "old").mkdir()
    if has_git:
        subprocess.run(["git", "init", "-q", old], check=True)
    assert check(old, program(FIRST, "first")).status == 66
    assert check(old, program(FIRST, "first"), "--write-baseline", "known.json", "--sarif", "a.sarif").status == 0
    assert str(tmp_path) not in (old / "known.json").read_text()

    new = old.rename(tmp_path / "another name")
    moved = "\n\n// a comment\n" + FIRST.replace("    *x += 1;", "\n\t*x+=1;  // reformatted")
    quiet = check(new, program(moved, "first"), "--baseline", "known.json", "--sarif", "b.sarif")
    assert (quiet.status, quiet.report["findings"]) == (0, [])
    assert quiet.stderr == "spmd-ascend: the baseline hides 1 finding\n"
    (before,), (after,) = (
        json.loads((new / name).read_text())["runs"][0]["results"] for name in ("a.sarif", "b.sarif")
    )
    assert before["partialFingerprints"] == after["partialFingerprints"] and before["locations"] != after["locations"]
    assert "suppressions" in after and "suppressions" not in before

    both = check(new, program(SECOND + moved, "second", "first"), "--baseline", "known.json")
    assert both.status == 66 and "of first" not in both.stderr
    assert messages(both.report["findings"]) == ["blocks 0 and 1 of second both write x[0], in no defined order"]
    assert messages(both.report["baseline"]["hidden"]) == [
        "blocks 0 and 1 of first both write x[0], in no defined order"
    ]


@full
def test_an_entry_that_no_longer_occurs_is_named_and_then_dropped(tmp_path):
    check(tmp_path, program(FIRST + SECOND, "first", "second"), "--write-baseline", "known.json")
    mended = check(tmp_path, program(FIRST + SECOND, "second"), "--baseline", "known.json")
    assert mended.status == 0 and "no longer occurs: gm-race in op.asc | *x += 1;" in mended.stderr
    assert [(one["message"][18:23], one["stale"]) for one in mended.report["baseline"]["missed"]] == [("first", True)]
    check(tmp_path, program(FIRST + SECOND, "second"), "--write-baseline", "known.json")
    assert len(json.loads((tmp_path / "known.json").read_text())["entries"]) == 1


HELPER = """
__aicore__ inline void put(int* x, int i) { x[i] = blockIdx.x; }
__global__ void first(int* x) { put(x, 0); }
__global__ void second(int* x) { put(x, 1); }
__global__ void third(int* x) { if (blockIdx.x == 0) { int* fresh = x + 4; x[2] = *fresh; } }
"""
STREAMS = """
__global__ void put(int* x, int value) { *x = value; }
int main(int count, char**) {
    aclrtSetDevice(0);
    int* x = Device<int>(1);
    aclrtStream one, two;
    aclrtCreateStream(&one), aclrtCreateStream(&two);
    put<<<1, 1, 0, one>>>(x, 1);
    put<<<1, 1, 0, two>>>(x, 2);
    if (count > 1) put<<<1, 1, 0, two>>>(x, 3);
    aclrtSynchronizeDevice();
    aclrtFree(x);
}"""


@full
def test_a_new_caller_of_a_known_line_is_new(tmp_path):
    check(tmp_path, program(HELPER, "first"), "--write-baseline", "known.json")
    result = check(tmp_path, program(HELPER, "first", "second"), "--baseline", "known.json")
    assert result.status == 66 and "of second both write x[1]" in result.stderr and "of first" not in result.stderr


@full
def test_a_new_launch_that_lacks_its_wait_is_new(tmp_path):
    check(tmp_path, STREAMS, "--write-baseline", "known.json")
    assert check(tmp_path, STREAMS, "--baseline", "known.json").status == 0
    result = check(tmp_path, STREAMS, "--baseline", "known.json", "--html", "out.html", "--", "more")
    assert result.status == 66 and "(x, 3);" in result.stderr.partition("the baseline has this finding, but not at")[2]
    assert (tmp_path / "out.html").read_text().count('class="mark"') == 2


@full
def test_fail_on(tmp_path):
    text = program(FIRST + FLAG, "flag")
    low = check(tmp_path, text)
    assert low.status == 66 and [finding["severity"] for finding in low.report["findings"]] == ["low"]
    passed = run(tmp_path, text, "--fail-on", "high")
    assert (
        passed.status == 0 and "error[gm-race]" in passed.stderr and passed.report["findings"] == low.report["findings"]
    )
    assert check(tmp_path, program(FIRST + FLAG, "flag", "first"), "--fail-on", "high").status == 66


@full
def test_what_stops_the_work_is_never_hidden_and_drops_no_entry(tmp_path):
    kernels = FIRST + "__global__ void stop(int*) { __builtin_trap(); }\n"
    check(tmp_path, program(kernels, "first"), "--write-baseline", "known.json")
    saved = (tmp_path / "known.json").read_text()
    stopped = check(tmp_path, program(kernels, "stop"), "--write-baseline", "known.json", "--baseline", "known.json")
    assert stopped.status == 66 and "cannot hold the 1 that stopped" in stopped.stderr
    assert "no longer occurs" not in stopped.stderr
    broken = check(tmp_path, "no program", "--write-baseline", "known.json")
    assert broken.status == 2 and "left alone" in broken.stderr and (tmp_path / "known.json").read_text() == saved


@full
def test_a_script_that_checks_for_itself_is_not_stopped_by_a_known_finding(tmp_path):
    (tmp_path / "it.py").write_text(
        "import numpy as np, spmd_ascend\n"
        "with spmd_ascend.Runtime(check=True) as rt:\n"
        f"    spmd_ascend.compile(source={FIRST!r}).first[2, 1](np.zeros(1, np.int32))\n"
        "print(len(rt.findings))\n"
    )
    assert run_files(tmp_path, "it.py", "--write-baseline", "known.json").status == 0
    result = run_files(tmp_path, "it.py", "--baseline", "known.json")
    assert (result.status, result.stdout, len(result.report["baseline"]["hidden"])) == (0, "0\n", 1)


@full
def test_stress_excuses_known_differences_and_no_failure(tmp_path):
    text = program(FIRST, "first").replace(
        "    aclrtFree(x);\n}",
        "    int sum;\n    aclrtMemcpy(&sum, 4, x, 4, ACL_MEMCPY_DEVICE_TO_HOST);\n    aclrtFree(x);\n"
        "    return count > 1 && sum != 2;\n}",
    )
    text = text.replace("main()", "main(int count, char**)")
    (tmp_path / "empty.json").touch()
    assert run(tmp_path, text, "--baseline", "empty.json", command="stress").status == 66
    check(tmp_path, text, "--write-baseline", "known.json")
    assert run(tmp_path, text, "--baseline", "known.json", command="stress").status == 0
    assert run(tmp_path, text, "--baseline", "known.json", "--", "strict", command="stress").status == 66


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--baseline", "absent.json"], "cannot read the baseline absent.json: No such file"),
        (["--baseline", "other.json"], 'other.json is no baseline that this release can read: "entries" is missing'),
        (["--write-baseline", "other.json"], "--write-baseline would replace other.json"),
        (["--write-baseline", "op.asc"], "one of the inputs"),
        (["--write-baseline", "/dev/stdout"], "must be a plain file"),
        (["--baseline", "known.json", "--sarif", "known.json"], "one of the inputs"),
        (["--html", "index.html"], "which is not one of these pages"),
        (["--html", "same", "--sarif", "same"], "--html names it too"),
        (["--sarif", "absent/out.sarif"], "cannot write to absent/out.sarif"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
@full
def test_wrong_files_are_refused_and_left_alone(tmp_path, words, complaint):
    files = {"other.json": '{"format": 1}', "index.html": "<p>mine", "known.json": '{"format": 1, "entries": []}'}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = check(tmp_path, "int main() {}", *words)
    assert result.status == 2 and complaint in result.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files
    assert (tmp_path / "op.asc").read_text() == HEADERS + "int main() {}"


@full
def test_profile_refuses_a_gate(tmp_path):
    result = run(tmp_path, "int main() {}", "--write-baseline", "known.json", command="profile")
    assert result.status == 2 and "profile looks for none" in result.stderr


# The rest need no run.

SOURCE = "void one() {\n    *x = 1;\n    *x = 1;\n}\nvoid two() {\n    *x = 1;\n}\n"
RUN = RunName("op.asc", "check")
STORED = Path(__file__).with_name("baseline_format_1.json")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "add").mkdir()
    (tmp_path / "add/op.asc").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def race(line, file="add/op.asc", kind="gm-race", kernel="k", is_harmless=False):
    stack = (Location(str(Path(file).absolute()), line),)
    places = frozenset([Place(stack, (kernel,))])
    return Finding(kind, "a race", [Detail("here", stack)], places=places, is_harmless=is_harmless)


def written(*runs):
    file = Path("known.json")
    file.touch()
    file.write_text(Baseline.read(file).text_after(runs))
    return Baseline.read(file)


def test_format_1_is_written_and_read(checkout):
    written(Run(RUN, [race(3)], True))
    assert json.loads(Path("known.json").read_text()) == json.loads(STORED.read_text())
    shutil.copy(STORED, "known.json")
    assert not Baseline.read(Path("known.json")).new_places(race(3))


def test_only_the_same_line_kind_and_kernel_are_known(checkout):
    baseline = written(Run(RUN, [race(2)], True))
    assert not baseline.new_places(race(2)) and not baseline.new_places(race(2, is_harmless=True))
    assert all(map(baseline.new_places, [race(3), race(6), race(2, kind="ub-race"), race(2, kernel="other")]))


def test_a_low_entry_does_not_hide_a_high_finding(checkout):
    baseline = written(Run(RUN, [race(2, is_harmless=True)], True))
    assert baseline.new_places(race(2)) and not baseline.new_places(race(2, is_harmless=True))


def test_a_file_may_move_but_its_copy_is_new(checkout):
    baseline = written(Run(RUN, [race(2)], True))
    shutil.copytree("add", "add2")
    assert baseline.new_places(race(2, "add2/op.asc"))
    shutil.rmtree("add")
    assert not baseline.new_places(race(2, "add2/op.asc"))


def test_a_source_as_windows_saves_it(checkout):
    baseline = written(Run(RUN, [race(2)], True))
    Path("add/op.asc").write_bytes(
        b"\xef\xbb\xbf" + SOURCE.replace(";", "; // 标志").replace("\n", "\r\n").encode("gbk")
    )
    assert not baseline.new_places(race(2)) and baseline.new_places(race(3))


def test_each_run_replaces_only_its_own_entries(checkout):
    other_options, other_program = RUN._replace(options="check -DX"), RunName("more.asc", "check")
    baseline = written(
        Run(RUN, [race(2)], True), Run(other_options, [race(3)], True), Run(other_program, [race(6)], True)
    )
    assert [missed.is_stale for missed in baseline.missed_by([Run(RUN, [], True)])] == [True, False]
    assert baseline.missed_by([Run(RUN, [], False)]) == []
    assert len(written(Run(RUN, [], False)).entries) == 3
    baseline = written(Run(RUN, [], True))
    assert [bool(baseline.new_places(race(line))) for line in (2, 3, 6)] == [True, False, False]


def test_an_entry_whose_line_is_gone_is_stale_in_any_run(checkout):
    baseline, unrelated = written(Run(RUN, [race(6)], True)), [Run(RunName("more.asc", "check"), [], True)]
    assert baseline.missed_by(unrelated) == []
    Path("add/op.asc").write_text(SOURCE.partition("void two")[0])
    assert [missed.is_stale for missed in baseline.missed_by(unrelated)] == [True]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"format": 2, "entries": []}', "it has format 2, and this release reads format 1"),
        ('{"format": 1,\n<<<<<<< HEAD', "line 2 column 1"),
        ("[]", '"format" is missing'),
        (STORED.read_text().replace('"high"', '"grave"'), "in entry 1, the severity is 'grave'"),
        (STORED.read_text().replace('"nth": 2', '"nth": "2"'), 'in entry 1, "nth" is missing, or is no number'),
    ],
    ids=range(5),
)
def test_a_damaged_file_is_refused_with_its_cause(checkout, text, complaint):
    Path("known.json").write_text(text)
    with pytest.raises(BaselineError, match=complaint):
        Baseline.read(Path("known.json"))
