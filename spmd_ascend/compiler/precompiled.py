"""Precompiles the headers that a file starts with, so that a build after an edit does not parse them again.

Only the run of includes at the very top counts, up to the first of the user's own headers. Nothing of the user's comes
before those, so they mean the same when they are read first.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from spmd_ascend.compiler import cache, support, toolchain

_LEADING_INCLUDE = re.compile(
    rb'(?:\xef\xbb\xbf|\s|//[^\n\\]*+\n|/\*.*?\*/)*+#[ \t]*include[ \t]*(<[\w./+-]+>|"[\w./+-]+")', re.DOTALL
)
_PRECOMPILED = "headers.pch"


def leading_includes(content: bytes, user_files: Collection[str]) -> list[str]:
    found, position = [], 0
    while match := _LEADING_INCLUDE.match(content, position):
        name = match[1].decode()
        if any(Path(file).name == Path(name[1:-1]).name for file in user_files):
            break
        found.append(name)
        position = match.end()
    return found


def header(flags: Sequence[str | Path], includes: Sequence[str], user_headers: Collection[str]) -> Path | None:
    """None if those headers fail to compile, warn, or include one of the user's."""

    def build(folder: Path) -> None:
        options = [word for name in includes for word in ("-include", name[1:-1])]
        output, rule = folder / _PRECOMPILED, folder / "rule"
        options += ["-fpch-instantiate-templates", f"-working-directory={folder}", "-MMD", "-MT", "unit", "-MF"]
        done = toolchain.find().cxx(*flags, *options, rule, "-x", "c++-header", os.devnull, "-o", output)
        if done.returncode != 0 or done.stderr or set(rule.read_text().split()) - {"unit:", "\\", os.devnull}:
            output.unlink(missing_ok=True)

    key = cache.digest(["headers", support.identity(), toolchain.DEVICE_HEADERS, flags, includes, sorted(user_headers)])
    file = cache.entry(key, build) / _PRECOMPILED
    return file if file.exists() else None


def compile_with(header: Path | None, arguments: Sequence[str | Path]) -> subprocess.CompletedProcess[bytes]:
    """Clang refuses one whose headers have been touched since. It is then removed, for the next build to make anew."""
    if header:
        done = toolchain.find().cxx("-include-pch", header, "-Xclang", "-fmodules-validate-system-headers", *arguments)
        if done.returncode == 0 or (done.returncode == 1 and os.fsencode(_PRECOMPILED) not in done.stderr):
            return done
        header.unlink(missing_ok=True)
    return toolchain.find().cxx(*arguments)
