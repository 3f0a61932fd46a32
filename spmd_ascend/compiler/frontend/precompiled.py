"""Precompiles the toolchain's headers that a text starts with, so that a build after an edit does not parse them again.

Method: only the run of includes at the very top counts. Nothing of the user's comes before those, so they mean the same
when they are read first. There is one precompiled header in the cache for each list of includes and flags.

What it can miss: the includes after the user's first definition or declaration are parsed in every build.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from spmd_ascend.compiler.frontend.tokens import MARKER, encode
from spmd_ascend.compiler.toolchain import cache, clang, native_libraries

_INCLUDE = re.compile(r"^#include <(.*)>$", re.MULTILINE)
_LEADING = re.compile(rf"(?:\s|{MARKER}|{_INCLUDE.pattern})*+", re.MULTILINE)
_PRECOMPILED = "headers.pch"


def split(text: str) -> tuple[list[str], str]:
    """The headers that it starts with, and the text without those includes."""
    start = _LEADING.match(text)
    assert start
    return _INCLUDE.findall(start[0]), _INCLUDE.sub("", start[0]) + text[start.end() :]


def _header(flags: Sequence[str], includes: Sequence[str]) -> Path | None:
    """The precompiled header, or None if those headers fail to compile, or warn."""

    def build(folder: Path) -> None:
        output = folder / _PRECOMPILED
        options = [word for name in includes for word in ("-include", name)]
        options += ["-fpch-instantiate-templates", f"-working-directory={folder}"]
        done = clang.find().cxx(*flags, *options, "-x", "c++-header", os.devnull, "-o", output)
        if done.returncode != 0 or done.stderr:
            output.unlink(missing_ok=True)

    key = cache.digest(["headers", native_libraries.identity(), clang.DEVICE_HEADERS, flags, includes])
    file = cache.entry(key, build) / _PRECOMPILED
    return file if file.exists() else None


def compile_text(text: str, flags: Sequence[str], action: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    """Clang refuses a precompiled header whose files have been touched since. It is then removed, to be made anew."""
    includes, rest = split(text)
    if header := _header(flags, includes):
        use = ("-include-pch", header, "-Xclang", "-fmodules-validate-system-headers")
        done = clang.find().cxx(*use, *flags, *action, "-", text=encode(rest))
        if done.returncode == 0 or (done.returncode == 1 and os.fsencode(_PRECOMPILED) not in done.stderr):
            return done
        header.unlink(missing_ok=True)
    return clang.find().cxx(*flags, *action, "-", text=encode(text))
