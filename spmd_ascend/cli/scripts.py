"""A script as the FILE of a command. Its Runtimes, and all the programs that it starts, belong to one run."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from host_runtime.user_process.process import Script
from spmd_ascend.cli.replays import as_argument

STARTED_NOTHING = (
    "the script has ended, but it opened no Runtime, and no program that it started called the runtime: "
    "use spmd_ascend.Runtime, or build those programs with spmd-ascend cc or CMake"
)

_LONGEST_FIRST_LINE = 4096


def _first_line(file: Path) -> bytes:
    with contextlib.suppress(OSError):
        if file.is_file():  # a pipe can be read only once
            with file.open("rb") as opened:
                return opened.readline(_LONGEST_FIRST_LINE)
    return b""


def _interpreter_of(file: Path) -> list[str]:
    """As the system reads a first line with #!, which names a program and at most one argument.

    A .py file gets this Python whatever its first line says, as in `python FILE`. Another may lack this release.
    """
    if file.suffix == ".py" and file.is_file():
        return [sys.executable]
    line = _first_line(file)
    if line.startswith(b"#!"):
        return [os.fsdecode(word) for word in line.splitlines()[0][2:].strip().split(maxsplit=1)]
    return ["bash"] if file.suffix == ".sh" and file.is_file() else []


def find(options: argparse.Namespace, files: Sequence[Path]) -> Script | None:
    """None if the first file is no script. It need not be executable."""
    words, name = [sys.executable] if options.companion else _interpreter_of(files[0]), files[0].name
    if not words:
        return None
    if len(files) > 1 or (not options.operators and (options.defines or options.include_dirs)):
        raise ValueError(f"{name} is a script, so it takes no other files, -D or -I: its own arguments follow --")
    if options.companion and options.operators:
        advice = 'run eval "$(spmd-ascend env --operator FOLDER)" first'
        raise ValueError(f"--operator comes too late for a Python process that is running already: {advice}")
    if b"\r" in _first_line(files[0]) and any(word.endswith("sh") for word in words):
        raise ValueError(f"{name} has carriage returns, which a shell takes for text: save it with Unix line endings")
    if (interpreter := shutil.which(words[0])) is None:
        raise ValueError(f"{name} is a script for {words[0]}, which was not found")
    return Script([interpreter, *words[1:], as_argument(options.files[0])])
