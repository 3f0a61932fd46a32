"""Runs the commands and the Python of a page of the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import ROOT


def run_commands(page, folder):
    """A comment says what a command prints, and its status unless that is 0."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    if missing := [tool for tool in ("gdb", "cmake") if tool in script and not shutil.which(tool)]:
        pytest.skip(f"{missing[0]} is not installed")
    shutil.copytree(ROOT / "examples", folder / "examples")
    claims = []

    def checked(match):
        claims.append(match[3])
        saved = shlex.quote(str(folder / f"{len(claims)}.txt"))
        return f"{match[1]} >{saved} 2>&1 && status=0 || status=$?; cat {saved}; [ $status = {match[2] or 0} ]"

    script = re.sub(r"(.*?) +# (?:exits with (\d+), and )?prints: (.*)", checked, script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert claims and done.returncode == 0, done.stdout + done.stderr
    for number, claim in enumerate(claims, 1):
        assert claim in (folder / f"{number}.txt").read_text()


def run_python(page, folder, environment=None):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    (script := folder / "page.py").write_text("\n".join(snippets))
    done = subprocess.run([sys.executable, script], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
