"""No output option replaces the user's work."""

import json
import subprocess

import pytest
from programs import COMMAND

from spmd_ascend import outputs

pytestmark = pytest.mark.full

FILES = {
    "main.asc": '#include "one.h"\nint main() { return 0 +\n#include "term.json"\n; }\n',
    "one.h": "",
    "term.json": "0\n",
    "kernel.txt": "// A kernel.\n__global__ void put(int* out) { *out = 1; }\n",
    "input.bin": "\0\1\2",
    "settings.json": '{"given": "as an argument"}',
    "chip": 'base = "ascend950"\n',
}


def tool(folder, *words, **options):
    local = [] if words[0] in ("api", "cc") else ["--backend", "local", "--workers", "1"]
    return subprocess.run([*COMMAND, words[0], *local, *words[1:]], cwd=folder, text=True, **options)


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "symbolic.json").symlink_to("one.h")
    (tmp_path / "hard.json").hardlink_to(tmp_path / "one.h")
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [
        *(f"run main.asc --json {name}" for name in ("one.h", "term.json", "kernel.txt", "input.bin")),
        "run main.asc --json symbolic.json",
        "run main.asc --json hard.json",
        "run main.asc --json settings.json -- --config=settings.json",
        "run main.asc --device chip --json chip",
        "run missing.asc --json one.h",
        "profile main.asc --trace term.json",
        "api --json main.asc",
        "cc main.asc -Wl,-Map=one.h",
        "cc main.asc -Wl,--as-needed,-o,kernel.txt",
        "cc main.asc -Xlinker --dependency-file -Xlinker term.json",
    ],
)
def test_it_is_refused(folder, words):
    done = tool(folder, *words.split(), capture_output=True)
    assert done.returncode == 2 and "would replace" in done.stderr
    assert {name: (folder / name).read_text() for name in FILES} == FILES


def test_the_linker_may_write_a_map(folder):
    assert tool(folder, "cc", "main.asc", "-Wl,-Map,main.map").returncode == 0
    assert "main" in (folder / "main.map").read_text()


def test_a_report_replaces_an_earlier_one_under_any_name(folder):
    (folder / "report").write_text('{\n "format": 1, "cut sho')
    assert tool(folder, "run", "main.asc", "--json", "report").returncode == 0
    assert json.loads((folder / "report").read_text())["exit_code"] == 0


def test_a_report_on_standard_output_follows_what_is_there(folder):
    (folder / "log").write_text("earlier\n")
    with (folder / "log").open("a") as log:
        assert tool(folder, "run", "main.asc", "--json", "/dev/stdout", stdout=log).returncode == 0
    assert (folder / "log").read_text().startswith("earlier\n{")


def test_a_report_that_cannot_be_written_is_no_success(folder):
    done = tool(folder, "run", "main.asc", "--json", "/dev/full", capture_output=True)
    assert done.returncode == 2
    assert done.stderr == "error[usage]: --json cannot write to /dev/full: No space left on device\n"


@pytest.mark.parametrize("content", [b"\x7fELF\0\n#include", b"op.o: op.asc \\\n  one.h\n"])
def test_what_a_compiler_wrote_may_be_replaced(tmp_path, content):
    (tmp_path / "out").write_bytes(content)
    outputs.refuse_if_source(tmp_path / "out", [tmp_path / "op.asc"], "-o")
    with pytest.raises(outputs.OutputError, match="one of the inputs"):
        outputs.refuse_if_source(tmp_path / "out", [tmp_path / "out"], "-o")
