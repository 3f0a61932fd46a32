"""`spmd-ascend test`, on an operator whose attribute `mistake` plants bugs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import run_files

OFFSET = Path(__file__).parent / "projects/Offset"
DROPS_TAIL, OVERRUNS, WRONG_AFTER_A_TILE, NEEDS_RANK_4, LAST_BLOCK_WINS, NEVER_ENDS, REFUSES_RANK_1, ROUNDS_UP = (
    f"--attribute=mistake={number}" for number in range(1, 9)
)
FLOATS = ("--only=float32.*", "--max-size=64K")
RIGHT = "def reference(x, bias, offset):\n    return x + (0 if bias is None else bias) + offset\n"
GOLDEN = """
__golden__ = {"kernel": {"offset": "golden"}}
def golden(x, bias, offset=0.5, **kwargs):
    assert kwargs["input_dtypes"][0] == "float32"
    return x + offset
"""


def tested(folder, *words, reference=RIGHT, seeds=0, project=OFFSET):
    if reference:
        (folder / "it's right.py").write_text(reference)
        words += ("--reference", "it's right.py")
    return run_files(folder, project, "--workers=1", f"--seeds={seeds}", *words, command="test")


tested.__test__ = False


def verdicts(done):
    return {case["name"]: case["verdict"] for case in done.report["test"]["cases"]}


def the_finding(done):
    (finding,) = done.report["findings"]
    return finding, "\n".join(finding["details"])


def repeated(folder, details):
    """Runs the report's command in a shell."""
    command = re.search(r"repeat it with: (.*)", details)[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["bash", "-c", f"{command} --json again.json"], cwd=folder, env=os.environ | {"PATH": path})
    return done.returncode, json.loads((folder / "again.json").read_text())


@pytest.mark.full
def test_a_right_operator_passes_on_shapes_that_come_from_its_tiling(tmp_path):
    done = tested(tmp_path, *FLOATS, seeds=2)
    cases = {case["name"]: case for case in done.report["test"]["cases"]}
    assert done.status == 0 and "running the reference it's right.py" in done.stderr
    assert cases["float32.one-past-a-tile"]["inputs"] == "x=float32[97] bias=float32[97]"
    assert cases["float32.one-past-a-tile-in-each-block"]["inputs"] == "x=float32[289] bias=float32[289]"
    assert cases["float32.no-bias.two-dimensions"]["inputs"] == "x=float32[5, 37]"
    assert "refused" in cases.pop("float32.empty")["reason"]
    assert {(case["verdict"], case["launched"], case["compared"]) for case in cases.values()} == {
        ("passed", True, True)
    }


@pytest.mark.full
def test_a_store_into_the_padding_after_an_output_is_a_warning(tmp_path):
    done = tested(tmp_path, ROUNDS_UP, "--input=x=float32[9]")
    assert done.status == 0 and "warning[out-of-bounds]: offset writes 28 bytes past the end of y" in done.stderr


def test_a_wrong_tail_is_reported_once_and_shrunk_and_its_command_repeats_it(tmp_path):
    done = tested(tmp_path, WRONG_AFTER_A_TILE, *FLOATS, "--html=page.html", "--sarif=found.sarif")
    finding, details = the_finding(done)
    assert (done.status, finding["kind"]) == (66, "wrong-value")
    assert finding["message"] == "y differs from the reference in 1 of its 97 elements" and "y[96] is" in details
    assert verdicts(done)["float32.one-tile"] == "passed" and verdicts(done)["float32.large"] == "failed"
    assert "may be no bug" not in details
    status, again = repeated(tmp_path, details)
    assert status == 66 and again["findings"][0]["details"][0] == finding["details"][0]
    assert "float32.one-past-a-tile" in (tmp_path / "page.html").read_text()
    assert json.loads((tmp_path / "found.sarif").read_text())["runs"][0]["results"][0]["ruleId"] == "wrong-value"


@pytest.mark.full
@pytest.mark.parametrize("reference", [None, RIGHT])
def test_an_unwritten_tail_is_one_bug_with_or_without_a_reference(tmp_path, reference):
    done = tested(tmp_path, DROPS_TAIL, "--input=x=float32[5001](range=(1, 2))", reference=reference)
    finding, details = the_finding(done)
    assert (done.status, finding["message"]) == (66, "the operator does not write y[128] of its output")
    assert "--input 'x=float32[129](range=(1, 2))'" in details
    assert all(at["file"].startswith(str(OFFSET)) for at in finding["locations"])
    assert ("the values are wrong too" if reference else "values were not compared") in done.stderr


@pytest.mark.full
def test_a_baseline_hides_a_finding_of_the_check(tmp_path):
    words = LAST_BLOCK_WINS, "--input=x=float32[200]"
    assert tested(tmp_path, *words, reference=None).report["findings"][0]["kind"] == "gm-race"
    assert tested(tmp_path, *words, "--write-baseline=known.json", reference=None).status == 0
    hidden = tested(tmp_path, *words, "--baseline=known.json", reference=None)
    assert hidden.status == 0 and "the baseline hides 1 finding" in hidden.stderr


@pytest.mark.full
def test_seeds_must_agree(tmp_path):
    done = tested(tmp_path, LAST_BLOCK_WINS, "--input=x=float32[200]", "--kinds=misaligned", reference=None, seeds=8)
    finding, details = the_finding(done)
    assert (done.status, finding["kind"]) == (66, "unstable-value")
    assert repeated(tmp_path, details)[1]["findings"][0]["message"] == finding["message"]


@pytest.mark.full
def test_a_failure_is_only_suspect_until_a_case_of_its_form_passes(tmp_path):
    done = tested(tmp_path, NEEDS_RANK_4, *FLOATS, reference=None)
    assert done.status == 66 and "may be no bug" in the_finding(done)[1]
    assert set(verdicts(done).values()) == {"suspect", "passed", "skipped"}
    done = tested(tmp_path, OVERRUNS, "--only=float32.one-*", reference=None)
    assert verdicts(done)["float32.one-past-a-tile"] == "failed" and "may be no bug" not in done.stderr
    assert {finding["kind"] for finding in done.report["findings"]} == {"out-of-bounds"}


@pytest.mark.full
def test_an_operator_that_refuses_flat_tensors_still_gets_their_sizes(tmp_path):
    done = tested(tmp_path, REFUSES_RANK_1, "--only=float32.one-past-a-tile", reference=None)
    assert done.status == 0 and "x=float32[1, 97]" in done.stderr


@pytest.mark.full
def test_a_variant_that_does_not_compile_stops_no_other(tmp_path):
    done = tested(tmp_path, "--only=int16.o*", "--only=float32.one-element")
    assert done.status == 2 and "does not compile" in the_finding(done)[0]["message"]
    assert verdicts(done)["int16.odd-size"] == "error" and verdicts(done)["float32.one-element"] == "passed"


@pytest.mark.full
def test_a_kernel_that_never_ends_is_waited_for_once(tmp_path):
    done = tested(tmp_path, NEVER_ENDS, "--only=float32.o*", "--timeout=1")
    assert done.status == 66 and the_finding(done)[0]["kind"] == "timeout"
    assert done.report["test"]["counts"]["failed"] == 1 and done.report["test"]["counts"]["skipped"] > 2


@pytest.mark.full
@pytest.mark.parametrize(
    ("words", "reference", "said"),
    [
        (["--only=float32.empty"], RIGHT, "no case has launched the kernel"),
        (["--only=float32.one-element"], "import not_installed", "needs the module not_installed"),
        (["--only=float32.one-element"], "def reference(x, bias): return 1 / 0", "ZeroDivisionError"),
        (["--only=nothing"], RIGHT, "no case has the name 'nothing'"),
        (["--html=it's right.py"], RIGHT, "is one of the inputs"),
    ],
)
def test_a_run_that_has_judged_nothing_is_no_pass(tmp_path, words, reference, said):
    done = tested(tmp_path, *words, reference=reference)
    assert done.status == 2 and said in done.stderr


@pytest.mark.full
def test_a_librarys_own_reference_and_cases_are_found(tmp_path):
    project = tmp_path / "offset"
    shutil.copytree(OFFSET, project)
    for name in ("assets", "st/arch35", "st/arch22"):
        (project / "tests" / name).mkdir(parents=True)
    (project / "tests/assets/golden.py").write_text(GOLDEN)
    (project / "tests/st/arch22/kernel.csv").write_text('input_shapes\n"((1,),)"\n')
    (project / "tests/st/arch35/kernel.csv").write_text(
        "testcase_name,input_shapes,input_dtypes,output_shapes,attributes\n"
        'huge,"((4096, 4096),)",fp32,,\n'
        '[red]right,"((3, 50),)",fp32,"((3, 50),)",{\'offset\': 3}\n'
        'wrong,"((1000,),)",fp32,"((1000,),)",{\'mistake\': 3}\n'
        'further,"((1,),)",fp32,,\n'
    )
    done = tested(tmp_path, "--first=2", reference=None, project="offset")
    assert verdicts(done) == {"huge": "skipped", "[red]right": "passed", "wrong": "failed"}
    assert "running the reference offset/tests/assets/golden.py" in done.stderr and "[red]right" in done.stderr
    assert done.status == 66 and "--input 'x=float32[97]' --attribute mistake=3" in the_finding(done)[1]
    assert not list(project.rglob("__pycache__"))
