"""Deletes each synchronisation of the correct programs in turn. `check` must find the loss, unless it is harmless."""

import re
import shutil

import pytest
from programs import ROOT, run_files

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

# With the reason, which a stress run must bear out.
HARMLESS = {
    ("stream_pipeline.asc", "MUST(aclrtSynchronizeDevice());"): "the wait for the last stream has covered the others",
    ("tiled_half_mul.asc", "lefts.EnQue(a); a = lefts.DeQue<half>();"): "the other queue comes after both loads",
    ("tiled_half_mul.asc", "rights.EnQue(b); b = rights.DeQue<half>();"): "the other queue comes after both loads",
}


def mutants():
    for program in PROGRAMS:
        text = program.read_text()
        for pattern in SYNCHRONISATIONS:
            for start in (each.start() for each in re.finditer(f"(?={pattern})", text)):
                match = re.compile(pattern).match(text, start)
                if text[start - 2 : start] != "::":
                    kept = match.groupdict().get("kept") or "0" * match[0].startswith("aclrt")
                    name = f"{program.name}:{text.count(chr(10), 0, start) + 1}:{len(match[0])}"
                    deleted = match[0].replace(kept, " ") if "kept" in match.groupdict() else match[0]
                    yield pytest.param(program, deleted, text[:start] + kept + text[match.end() :], id=name)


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
