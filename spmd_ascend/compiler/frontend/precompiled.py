"""Precompiles the toolchain's headers that a text starts with, so that a build after an edit does not parse them again.

Method: only the run of includes at the very top counts. Nothing of the user's comes before those, so they mean the same
when they are read first. There is one precompiled header in the cache for each list of includes and flags. A -D
whose name is in none of the headers is left out of those flags, so builds that differ only in such macros share one.

What it can miss: the includes after the user's first definition or declaration are parsed in every build. A -D does not
reach a name that the headers only ever make by pasting tokens, unless it starts with an underscore.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Sequence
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


def defines_that_matter(defines: Sequence[str], headers: Collection[str]) -> tuple[str, ...]:
    """Those that may change what the headers mean. If the headers are not known, that is all of them."""
    if not defines or not headers:
        return tuple(defines)
    names = [re.split(r"[=(]", define)[0] for define in defines]
    # A header may reach one macro through the value of another.
    texts = [os.fsencode(define.removeprefix(name)) for define, name in zip(defines, names, strict=True)]
    texts += [Path(header).read_bytes() for header in headers]
    text = b"\n".join(texts)
    return tuple(
        define for define, name in zip(defines, names, strict=True) if name.startswith("_") or _has_word(text, name)
    )


def _has_word(text: bytes, word: str) -> bool:
    escaped = re.escape(os.fsencode(word))
    # The pattern looks behind after it has matched, as one that starts with plain text is searched for much faster.
    return re.search(rb"%b\b(?<!\w%b)" % (escaped, escaped), text) is not None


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


def compile_text(
    text: str, flags: Sequence[str], header_flags: Sequence[str], action: Sequence[str]
) -> subprocess.CompletedProcess[bytes]:
    """`header_flags` are `flags` without the macros that do not matter to the headers.

    Clang refuses a precompiled header whose files have been touched since. It is then removed, to be made anew.
    """
    includes, rest = split(text)
    if header := _header(header_flags, includes):
        use = ("-include-pch", header, "-Xclang", "-fmodules-validate-system-headers")
        done = clang.find().cxx(*use, *flags, *action, "-", text=encode(rest))
        if done.returncode == 0 or (done.returncode == 1 and os.fsencode(_PRECOMPILED) not in done.stderr):
            return done
        header.unlink(missing_ok=True)
    return clang.find().cxx(*flags, *action, "-", text=encode(text))
