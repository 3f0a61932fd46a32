"""Asks clang about the device headers: which files each one includes, their macros, and their syntax tree."""

from __future__ import annotations

import ast
import functools
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from spmd_ascend.compiler.toolchain import clang, native_libraries

Node = dict[str, Any]
"""One node of clang's syntax tree, as JSON."""

HEADERS = ("", "simt_api/asc_simt.h", "simt_api/cooperative_groups.h", "kernel_operator.h", "c_api/asc_simd.h")
"""Those that programs include. The first stands for what the language has with no include."""

_FLAGS = (*native_libraries.ANY_DEVICE, "-USPMD_SIMT", "-DSPMD_SIMT=1", "-w")


def _clang(headers: tuple[str, ...], *arguments: str | Path) -> str:
    text = "".join(f'#include "{header}"\n' for header in ("spmd/language/prelude.h", *headers) if header)
    done = clang.find().cxx(*_FLAGS, *arguments, "-", text=text.encode())
    clang.must(done, "read the device headers")
    return done.stdout.decode()


@functools.cache
def _our_lines(*headers: str) -> list[tuple[Path, str]]:
    """What the preprocessor makes of our own files, with their directives. Each line has its file."""
    lines, file, is_ours = [], Path(), False
    for line in _clang(headers, "-E", "-dD", "-dI").splitlines():
        if marker := re.match(r'# \d+ (".*")', line):
            file = Path(os.fsdecode(ast.literal_eval(f"b{marker[1]}")))  # clang escapes it as Python does bytes
            is_ours = file.is_relative_to(clang.DEVICE_HEADERS)
        elif is_ours:
            lines.append((file, line))
    return lines


@functools.cache
def files_of(header: str) -> set[Path]:
    """Our files that a program has once it includes the header."""
    return {file for file, _ in _our_lines(header)}


def macros() -> dict[str, tuple[Path, str]]:
    """The file of each macro of ours, and its parameters in their brackets, if it has any."""
    found = {}
    for file, line in _our_lines(*HEADERS):
        if definition := re.match(r"#define (\w+)(\(.*?\))?", line):
            found[definition[1]] = (file, definition[2] or "")
    return found


def syntax_tree() -> Node:
    """The declarations of our headers. The system's are precompiled, which keeps nearly all of theirs out of it."""
    libraries = [line for _, line in _our_lines(*HEADERS) if line.startswith("#include <")]
    with tempfile.TemporaryDirectory() as folder:
        source, precompiled = Path(folder, "libraries.h"), Path(folder, "libraries.pch")
        source.write_text("\n".join(libraries))
        clang.must(clang.find().cxx(*_FLAGS, "-x", "c++-header", source, "-o", precompiled), "precompile the libraries")
        options = ("-fsyntax-only", "-Xclang", "-skip-function-bodies", "-Xclang", "-ast-dump=json")
        dump = _clang(HEADERS, "-include-pch", precompiled, *options)

    file = ""

    def with_file(node: Node) -> Node:
        """Clang names the file of a location only if the location before it had another."""
        nonlocal file
        if "offset" in node:
            file = node.setdefault("file", file)
        return node

    tree: Node = json.loads(dump, object_hook=with_file)
    return tree
