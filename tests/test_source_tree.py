import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import ROOT

import spmd_ascend
from spmd_ascend.compiler.toolchain import clang, native_libraries

LAYERS = ["spmd_ascend", "host_runtime", "workers"]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_go_one_way(layer):
    imported = set()
    for file in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported.update(name.partition(".")[0] for name in names)
    assert imported & set(LAYERS) == set(LAYERS[LAYERS.index(layer) :])


def test_the_public_names():
    assert [getattr(spmd_ascend, name).__name__ for name in dir(spmd_ascend)] == [
        "AclError",
        "CompileError",
        "Runtime",
        "compile",
        "stress",
    ]


def test_native_code_has_no_warnings():
    folders = (clang.DEVICE_NATIVE, clang.HOST_NATIVE)
    flags = [*native_libraries.ANY_DEVICE, "-Wall", "-Wextra", "-Werror", "-Wno-ignored-attributes", "-fsyntax-only"]
    flags += [f"--no-system-header-prefix={prefix}" for prefix in ("spmd/", "acl/", "simt_api/")]
    headers = [
        word
        for name in ("spmd/language/prelude.h", "kernel_operator.h", "simt_api/asc_simt.h")
        for word in ("-include", name)
    ]
    units = [[word for file in sorted(folder.rglob("*.cpp")) for word in ("-include", file)] for folder in folders]
    program = [*headers, ROOT / "benchmarks/kernels.asc", "-USPMD_SIMT", "-DSPMD_SIMT=1"]
    for arguments in (
        *([*unit, "/dev/null"] for unit in units),
        program,
        [*program, "-DSPMD_CHECKED=1", "-DSPMD_CLUSTER=1", "-DSPMD_PROFILED=1"],
    ):
        done = clang.find().cxx(*flags, *arguments)
        assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", ["tutorial", "builds", "python", "clusters", "profile"])
def test_the_commands_in_the_docs_do_what_they_say(page, tmp_path):
    """A comment says what a command prints, and its status unless that is 0."""
    text = (ROOT / f"docs/{page}.md").read_text()
    if missing := [tool for tool in ("gdb", "cmake") if tool in text and not shutil.which(tool)]:
        pytest.skip(f"{missing[0]} is not installed")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script, claims = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), []

    def checked(match):
        claims.append(match[3])
        saved = f"{len(claims)}.txt"
        return f"{match[1]} >{saved} 2>&1 && status=0 || status=$?; cat {saved}; [ $status = {match[2] or 0} ]"

    script = re.sub(r"(.*?) +# (?:exits with (\d+), and )?prints: (.*)", checked, script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert claims and done.returncode == 0, done.stdout + done.stderr
    for number, claim in enumerate(claims, 1):
        assert claim in (tmp_path / f"{number}.txt").read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_in_the_docs_runs(page):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    done = subprocess.run([sys.executable, "-P", "-c", "\n".join(snippets)], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_links_in_the_docs_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    prose = {page: re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL) for page in pages}
    links = [(page, *link) for page in pages for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose[page])]
    assert links
    for page, file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {file}#{anchor}"
