"""The manual's commands and snippets run, and its links lead somewhere."""

import re
import subprocess

import manual
import pytest
from programs import COMMAND, ROOT

PAGES_WITH_COMMANDS = ["tutorial", "builds", "aclnn", "python", "clusters", "profile", "reports", "operator-tests"]
PAGES_WITH_PYTHON = ["python", "python-kernels", "graphs", "operators"]


@pytest.mark.full
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES_WITH_COMMANDS)])
def test_the_commands_in_the_docs_do_what_they_say(page, tmp_path):
    manual.run_commands(page, tmp_path)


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
    manual.run_python(page, tmp_path)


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
