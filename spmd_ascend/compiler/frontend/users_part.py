"""Takes the user's part out of the preprocessor's output.

The preprocessor has carried out only the directives, so macros are still defined and used where the user wrote them,
and a macro's arguments keep their own lines. Comments and inactive code are gone, and each header stands where it was
included, between line markers.

Method: it follows those markers with a stack of open files. The toolchain's own headers are put back as one #include
each, so that they can be precompiled, and built in another way for `check` or a cluster. A header alias leaves only
what it includes. All other headers stay in the text, however they were found.

What it can miss: a header that only another variant of ours includes is not in this output. So a user's header that
would hide it has no effect.
"""

from __future__ import annotations

import bisect
import codecs
import functools
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from host_runtime import host_libraries
from host_runtime.findings import Location
from spmd_ascend.compiler.frontend.tokens import LITERAL, MARKER, decode, encode
from spmd_ascend.compiler.toolchain import clang

ECHO = "#pragma spmd_echo "
"""Starts a pragma that stands for one which the preprocessor acts on and leaves out."""

_INCLUDE = r'^#(?P<directive>\w+) [<"](?P<spelled>.*)[>"] /\* clang -E -dI \*/$'
_LAST_INCLUDE = re.compile(_INCLUDE, re.MULTILINE)
_IN_USERS_FILE = re.compile(rf"{MARKER}|{_INCLUDE}|{LITERAL}", re.MULTILINE)
_IN_TOOLCHAINS_FILE = re.compile(r'\n# (?P<line>\d+) "(?P<file>.*)"(?P<flags> [12].*)')
_ENTERS, _RETURNS, _IS_LIBRARY = "1", "2", "3"
_PREDEFINED = ("<built-in>", "<command line>")
_TWO_LINES = 1 << 15  # enough characters for two lines with the longest paths, escaped


@dataclass
class UsersPart:
    """The text to compile, and the user's files that it came from.

    - `hiding` has the text of each user's header that a header of the toolchain's included in place of its own,
      by the name in that #include.
    - `opened` are the files that were read.
    - `named` are the files that line markers name, which #line can change. Each maps to whether it is a library's, as
      those from -isystem are.
    - `toolchain_headers` are the toolchain's files that were read. An object does not carry that list.
    """

    text: str = ""
    hiding: dict[str, str] = field(default_factory=dict)
    opened: list[str] = field(default_factory=list)
    named: dict[str, bool] = field(default_factory=dict)
    toolchain_headers: set[str] = field(default_factory=set)


def _file_in(marker: re.Match[str]) -> str:
    """Its absolute path keeps `..`, as a link may come before that. A name like <source> is text with no file."""
    name = marker["file"]
    if "\\" in name:
        name = os.fsdecode(codecs.decode(encode(name), "unicode_escape").encode("latin-1"))
    if name.startswith(os.sep):
        return name
    return os.sep + name if name.startswith("<") else str(Path(name).absolute())


def path_in(marker: re.Match[str]) -> str:
    """The file that a line marker names, as reports spell it."""
    return os.path.normpath(_file_in(marker))


def stretches_by_file(text: str) -> dict[str, list[tuple[int, str]]]:
    """For each file, the pieces of its text between line markers, each with the number of its first line."""
    found, markers = defaultdict(list), list(re.finditer(MARKER, text, re.MULTILINE))
    for marker, end in zip(markers, [*(later.start() for later in markers[1:]), len(text)], strict=False):
        found[path_in(marker)].append((int(marker["line"]), text[marker.end() + 1 : end]))
    return found


class Lines:
    """Says where each character of a part's text came from."""

    def __init__(self, text: str) -> None:
        self._text, self._markers = text, list(re.finditer(MARKER, text, re.MULTILINE))

    def at(self, position: int) -> Location:
        marker = self._markers[bisect.bisect(self._markers, position, key=re.Match.start) - 1]
        return Location(path_in(marker), int(marker["line"]) + self._text.count("\n", marker.end() + 1, position))


def _marker_for(path: str, line: int | str, is_library: bool = False) -> str:
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % byte[0][0], os.fsencode(path)).decode()
    return f'# {line} "{escaped}"' + (f" {_IS_LIBRARY}" if is_library else "")


def extract(output: bytes, alias_folders: Sequence[Path]) -> UsersPart:
    return _Extraction(decode(output), alias_folders).run()


class _Extraction:
    """For each open file, `_open_files` has the list that its text goes to, or None if the file is the toolchain's."""

    def __init__(self, output: str, alias_folders: Sequence[Path]) -> None:
        self._output = output
        self._alias_folders = tuple(f"{folder}{os.sep}" for folder in alias_folders)
        self._part = UsersPart()
        self._main: list[str] = []
        self._hiding: dict[str, list[str]] = {}
        self._open_files: list[list[str] | None] = [self._main]
        self._is_predefined = False

    def run(self) -> UsersPart:
        position = 0
        while True:
            pieces = self._open_files[-1]
            match = (_IN_TOOLCHAINS_FILE if pieces is None else _IN_USERS_FILE).search(self._output, position)
            if pieces is not None and not self._is_predefined:
                before = self._output[position : match.start() if match else None]
                pieces.append(before.replace(ECHO, "#pragma "))
                if match and not match["line"] and not match["directive"]:
                    pieces.append(match[0])
            if not match:
                break
            if match["line"]:
                self._follow(match)
            position = match.end()
        self._part.text = "".join(self._main)
        self._part.hiding = {name: "".join(["#pragma once\n", *pieces]) for name, pieces in self._hiding.items()}
        return self._part

    def _follow(self, marker: re.Match[str]) -> None:
        flags = marker["flags"].split()
        self._is_predefined = marker["file"] in _PREDEFINED
        if _ENTERS in flags:
            self._open_files.append(self._open_files[-1] if self._is_predefined else self._enter(marker))
        elif _RETURNS in flags and len(self._open_files) > 1:
            self._open_files.pop()
        pieces = self._open_files[-1]
        if pieces is not None and not self._is_predefined and not self._is_alias(_file_in(marker)):
            path, is_library = path_in(marker), _IS_LIBRARY in flags or host_libraries.has(marker["file"])
            self._part.named[path] = is_library and self._part.named.get(path, True)
            pieces.append(f"\n{_marker_for(path, marker['line'], is_library)}")

    def _is_alias(self, path: str) -> bool:
        return path.startswith(self._alias_folders)

    def _enter(self, marker: re.Match[str]) -> list[str] | None:
        """Returns where the text of the file goes."""
        path, outer = _file_in(marker), self._open_files[-1]
        if self._is_alias(path):
            return outer
        if outer is None and _real(path).startswith(_toolchain_folders()):
            self._part.toolchain_headers.add(path)
            return None
        include = self._include_before(marker)
        if include is None:
            return outer  # the user's own line marker
        if outer is None:
            self._part.opened.append(path)
            return self._hiding.setdefault(include["spelled"], [])
        if name := _name_in_toolchain(path, include["spelled"]):
            # Of the user's headers, only those in `hiding` remain files, from which a search can go on.
            is_next = include["directive"] == "include_next" and outer is not self._main
            outer.append(f"\n#{'include_next' if is_next else 'include'} <{name}>")
            self._part.toolchain_headers.add(path)
            return None
        self._part.opened.append(path)
        return outer

    def _include_before(self, marker: re.Match[str]) -> re.Match[str] | None:
        """The #include that led to this marker. One other marker may lie between them."""
        lines = self._output[max(marker.start() - _TWO_LINES, 0) : marker.start()].rstrip()
        return _LAST_INCLUDE.search("\n".join(lines.rsplit("\n", 2)[-2:]))


@functools.cache
def _toolchain_folders() -> tuple[str, ...]:
    return tuple(os.path.realpath(folder) + os.sep for folder in clang.find().header_folders)


@functools.lru_cache(maxsize=1024)
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder)


def _real(path: str) -> str:
    """Its folder's links are resolved. So is the file itself if it is a link to one of ours, as in ASCEND_HOME_PATH."""
    folder, _, name = path.rpartition(os.sep)
    real = f"{_real_folder(folder)}{os.sep}{name}"
    if real.startswith(_toolchain_folders()):
        return real
    target = os.path.realpath(real)
    linked = tuple(_real_folder(str(ours)) + os.sep for ours in (clang.HOST_HEADERS, clang.SHARED_HEADERS))
    return target if target.startswith(linked) else real


@functools.lru_cache(maxsize=4096)
def _name_in_toolchain(path: str, spelled: str) -> str | None:
    """The name by which the toolchain finds that header with no flags, or None if it is the user's."""
    real = _real(path)
    if any(_real(folder + spelled) == real for folder in _toolchain_folders()):
        return spelled
    for ours in (clang.DEVICE_HEADERS, clang.HOST_HEADERS):
        if real.startswith(folder := _real_folder(str(ours)) + os.sep):
            return real.removeprefix(folder)
    return None
