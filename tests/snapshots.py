"""Whole reports, kept in files beside the programs that give them. `pytest --bless` writes those files."""

import difflib
import re

import pytest

QUOTED_PYTHON = re.compile(r"^( {6}).*?\.py:\d+ \| .*$", re.MULTILINE)
QUOTED_SOURCE = re.compile(r"^( {6}).*?([^/\n]+:\d+ \| )", re.MULTILINE)


def portable(report):
    """Without folders, which differ between machines, and without the lines of Python that launched the kernel."""
    return QUOTED_SOURCE.sub(r"\1\2", QUOTED_PYTHON.sub(r"\1(the test)", report)).rstrip() + "\n"


def compare(file, report, bless):
    """Fails unless the file holds the report. With `bless`, it writes the report there instead."""
    __tracebackhide__ = True
    report = portable(report)
    if bless:
        file.write_text(report)
    elif not file.exists():
        pytest.fail(f"{file} is missing. If this report is right, pytest --bless saves it:\n{report}", pytrace=False)
    elif (saved := file.read_text()) != report:
        lines = difflib.unified_diff(saved.splitlines(True), report.splitlines(True), str(file), "this run")
        pytest.fail(f"The report has changed. If that is right, pytest --bless saves it:\n{''.join(lines)}", False)


def orphans(folder, programs):
    """The snapshots below the folder that belong to none of the programs."""
    return sorted(set(folder.rglob("*.report")) - {program.with_suffix(".report") for program in programs})
