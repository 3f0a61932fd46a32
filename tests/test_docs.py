"""The manual's commands and snippets run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import COMMAND, ROOT

PAGES_WITH_COMMANDS = ["tutorial", "builds", "aclnn", "python", "clusters", "profile", "reports", "operator-tests"]
PAGES_WITH_PYTHON = ["python", "python-kernels", "graphs", "operators"]


@pytest.mark.full
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES_WITH_COMMANDS)])
def test_the_commands_in_the_docs_do_what_they_say(page, tmp_path):
    """A comment says what a command prints, and its status unless that is 0."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    if missing := [tool for tool in ("gdb", "cmake") if tool in script and not shutil.which(tool)]:
        pytest.skip(f"{missing[0]} is not installed")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    claims = []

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


@pytest.mark.parametrize(
    ("page", "program"),
    [("README.md", "total.asc"), pytest.param("docs/tutorial.md", "pipeline.asc", marks=pytest.mark.full)],
)
def test_the_report_in_the_docs_is_what_check_prints(page, program):
    (report,) = re.findall(r"```text\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    words = ["check", f"examples/{program}", "-DRACY", "--backend", "local", "--workers", "1"]
    assert report in subprocess.run([*COMMAND, *words], cwd=ROOT, capture_output=True, text=True).stderr


@pytest.mark.full
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES_WITH_PYTHON)])
def test_the_python_in_the_docs_runs(page, tmp_path):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    (script := tmp_path / "page.py").write_text("\n".join(snippets))
    done = subprocess.run([sys.executable, script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_links_in_the_docs_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
    prose = {page: re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL) for page in pages}
    links = [(page, *link) for page in pages for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose[page])]
    assert links
    for page, file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {file}#{anchor}"
