"""Deletes each synchronisation of the correct programs in turn. `check` must find the loss, unless it is harmless."""

import re
import shutil

import pytest
from programs import ROOT, run_files

pytestmark = pytest.mark.full

PROGRAMS = [*sorted((ROOT / "tests/checks/correct").glob("*.asc")), ROOT / "examples/vector_add.asc"]

# A pair that hands something over is deleted whole as well as by halves: only then does the program still run.
SYNCHRONISATIONS = [
    r"\b(SyncAll|asc_syncthreads|npu\.wait)\(\);",
    r"\bOrder<[\w:]+>\(\);",
    r"(AscendC::)?(Set|Wait)Flag<[\w:]+>\(\w+\);",
    r"(AscendC::)?SetFlag<[\w:]+>\(\w+\);\s*(AscendC::)?WaitFlag<[\w:]+>\(\w+\);",
    r"\b\w+\.(EnQue|FreeTensor)\(\w+\);|\b\w+ = \w+\.DeQue<\w+>\(\);",
    r"\b(?P<queue>\w+)\.EnQue\(\w+\);(?P<kept>(?s:.*?))\b\w+ = (?P=queue)\.DeQue<\w+>\(\);",
    r"MUST\(aclrt(RecordEvent|StreamWaitEvent|SynchronizeStream|SynchronizeDevice)\(.*\)\);",
    r"(?<== )aclrtSynchronizeStream\(stream\)",
]

# Deletions that leave the program correct, each with the reason. A stress run must find nothing either.
HARMLESS = {
    ("stream_pipeline.asc", "MUST(aclrtSynchronizeDevice());"): "the wait for the last stream has covered the others",
    ("tiled_half_mul.asc", "lefts.EnQue(a); a = lefts.DeQue<half>();"): "the other queue comes after both loads",
    ("tiled_half_mul.asc", "rights.EnQue(b); b = rights.DeQue<half>();"): "the other queue comes after both loads",
}


def mutant(program, match):
    """The program, what is deleted from it, and its text after that."""
    text, deleted, replacement = match.string, match[0], ""
    if "kept" in match.groupdict():
        deleted, replacement = deleted.replace(match["kept"], " "), match["kept"]
    elif deleted.startswith("aclrt"):
        replacement = "0"  # the call's result is used
    line = text.count("\n", 0, match.start()) + 1
    mutated = text[: match.start()] + replacement + text[match.end() :]
    return pytest.param(program, deleted, mutated, id=f"{program.name}:{line}:{len(match[0])}")


def mutants():
    for program in PROGRAMS:
        text = program.read_text()
        for pattern in SYNCHRONISATIONS:
            # Matches may overlap, so a lookahead finds their starts. One after `AscendC::` is part of a longer one.
            starts = [match.start() for match in re.finditer(f"(?<!::)(?={pattern})", text)]
            for start in starts:
                yield mutant(program, re.compile(pattern).match(text, start))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(ROOT / "tests/checks/correct", tmp_path_factory.mktemp("mutants"), dirs_exist_ok=True)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_the_correct_programs_are_clean(tmp_path, program):
    result = run_files(tmp_path, program, command="check")
    assert (result.status, result.stderr) == (0, "")


@pytest.mark.parametrize(("program", "deleted", "text"), list(mutants()))
def test_a_deletion_is_caught_or_harmless(folder, program, deleted, text):
    (folder / "mutant.asc").write_text(text)
    result = run_files(folder, "mutant.asc", command="check")
    if (program.name, deleted) in HARMLESS:
        assert result.status == run_files(folder, "mutant.asc", command="stress").status == 0
    else:
        assert result.status == 66 and result.report["findings"], result.stderr
