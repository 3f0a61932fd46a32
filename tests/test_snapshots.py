"""The helpers that keep snapshots and read case files must fail when they should."""

from types import SimpleNamespace

import pytest
import snapshots
from case_files import find_cases

from host_runtime.findings import Detail, Finding, Location


def test_a_snapshot_is_missing_then_blessed_then_compared(tmp_path):
    file = tmp_path / "race.report"
    with pytest.raises(pytest.fail.Exception, match="is missing"):
        snapshots.compare(file, "error: old", bless=False)
    snapshots.compare(file, "error: old", bless=True)
    snapshots.compare(file, "error: old", bless=False)
    with pytest.raises(pytest.fail.Exception, match=r"\n-error: old\n\+error: new\n"):
        snapshots.compare(file, "error: new", bless=False)
    assert file.read_text() == "error: old\n"
    snapshots.compare(file, "error: new", bless=True)
    assert file.read_text() == "error: new\n"


@pytest.mark.parametrize("folder", ["", "tests/", "/home/a b/"])
def test_a_snapshot_names_no_folder(folder):
    report = f"  here\n      {folder}op.asc:3 | a = b / c;\n  launched at\n      {folder}test_op.py:9 | launch()"
    assert snapshots.portable(report) == "  here\n      op.asc:3 | a = b / c;\n  launched at\n      (the test)\n"


def test_a_snapshot_with_no_program_is_an_orphan(tmp_path):
    for name in ("kept.report", "renamed.report"):
        (tmp_path / name).touch()
    assert snapshots.orphans(tmp_path, [tmp_path / "kept.asc"]) == [tmp_path / "renamed.report"]


CASE = """\
// finds: gm-race
// code: 507035
// says: gm[0]
// message: two ... race
gm[0] = 1;  // HERE
"""


def judge(folder, text=CASE, kind="gm-race", message="two blocks race", detail="on gm[0]", line=5, code=507035):
    (folder / "gm-race").mkdir()
    (folder / "gm-race/race.asc").write_text(text)
    (case,) = find_cases(folder)
    finding = Finding(kind, message, [Detail(detail, [Location(str(case.file), line)])])
    case.assert_found(SimpleNamespace(findings=[finding], code=code))
    case.assert_wording(finding)


def test_a_case_accepts_the_finding_that_it_asks_for(tmp_path):
    judge(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "ub-race"},
        {"line": 4},
        {"code": 507034},
        {"message": "two blocks race again"},
        {"detail": "on gm[1]"},
        {"text": CASE.replace("  // HERE", "")},
        {"text": CASE.replace("says:", "sais:")},
        {"text": CASE.replace("gm-race", "ub-race"), "kind": "ub-race"},
    ],
    ids=["kind", "line", "code", "message", "phrase only quoted", "no mark", "misspelt key", "wrong folder"],
)
def test_a_case_refuses_any_other(tmp_path, change):
    with pytest.raises(AssertionError):
        judge(tmp_path, **change)
