"""Takes the user's part out of the preprocessor's output.

The preprocessor has carried out only the directives, so macros are still defined and used where the user wrote them,
and a macro's arguments keep their own lines. Comments and inactive code are gone, and each header stands where it was
included, between line markers. The toolchain's own headers are put back as one #include each, so that they can be
precompiled, and built in another way for `check` or a cluster. All other headers stay in the text, however they were
found.
"""

from __future__ import annotations

import codecs
import functools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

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
_TWO_LINES = 1 << 15  # with the longest paths, escaped


@dataclass
class UsersPart:
    """`hiding` has, by the name that was asked for, the user's headers that the toolchain's own headers included.

    `opened` are the files that were read. `named` are those that line markers name, which #line can change, each with
    whether it is a library's: from -isystem, say.
    """

    text: str = ""
    hiding: dict[str, str] = field(default_factory=dict)
    opened: list[str] = field(default_factory=list)
    named: dict[str, bool] = field(default_factory=dict)


def _file_in(marker: re.Match[str]) -> str:
    """A name like <source> stands for text with no file. `..` stays, as a link may come before it."""
    name = marker["file"]
    if "\\" in name:
        name = os.fsdecode(codecs.decode(encode(name), "unicode_escape").encode("latin-1"))
    if name.startswith(os.sep):
        return name
    return os.sep + name if name.startswith("<") else str(Path(name).absolute())


def path_in(marker: re.Match[str]) -> str:
    """The file that a line marker names, as reports spell it."""
    return os.path.normpath(_file_in(marker))


def _marker_for(path: str, line: int | str, is_library: bool = False) -> str:
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % byte[0][0], os.fsencode(path)).decode()
    return f'# {line} "{escaped}"' + (f" {_IS_LIBRARY}" if is_library else "")


def extract(output: bytes) -> UsersPart:
    return _Extraction(decode(output)).run()


class _Extraction:
    """The user's files write to a list of pieces, and the toolchain's to none."""

    def __init__(self, output: str) -> None:
        self._output = output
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
        if pieces is not None and not self._is_predefined:
            path, is_library = path_in(marker), _IS_LIBRARY in flags
            self._part.named[path] = is_library and self._part.named.get(path, True)
            pieces.append(f"\n{_marker_for(path, marker['line'], is_library)}")

    def _enter(self, marker: re.Match[str]) -> list[str] | None:
        """Where the text of the file goes."""
        path, outer = _file_in(marker), self._open_files[-1]
        if outer is None and _real(path).startswith(_toolchain_folders()):
            return None
        include = self._include_before(marker)
        if include is None:
            return outer  # the user's own line marker
        if outer is None:
            self._part.opened.append(path)
            return self._hiding.setdefault(include["spelled"], [])
        if name := _name_in_toolchain(path, include["spelled"]):
            goes_on = include["directive"] == "include_next" and outer is not self._main
            outer.append(f"\n#{'include_next' if goes_on else 'include'} <{name}>")
            return None
        self._part.opened.append(path)
        return outer

    def _include_before(self, marker: re.Match[str]) -> re.Match[str] | None:
        """One line marker may lie between them."""
        lines = self._output[max(marker.start() - _TWO_LINES, 0) : marker.start()].rstrip()
        return _LAST_INCLUDE.search("\n".join(lines.rsplit("\n", 2)[-2:]))


@functools.cache
def _toolchain_folders() -> tuple[str, ...]:
    return tuple(os.path.realpath(folder) + os.sep for folder in clang.find().header_folders)


@functools.lru_cache(maxsize=1024)
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder)


def _real(path: str) -> str:
    folder, _, name = path.rpartition(os.sep)
    return f"{_real_folder(folder)}{os.sep}{name}"


def _name_in_toolchain(path: str, spelled: str) -> str | None:
    """The name by which the toolchain finds that header with no flags. One that needs -I has none."""
    real = _real(path)
    if any(_real(folder + spelled) == real for folder in _toolchain_folders()):
        return spelled
    for ours in (clang.DEVICE_HEADERS, clang.HOST_HEADERS):
        if real.startswith(folder := _real_folder(str(ours)) + os.sep):
            return real.removeprefix(folder)
    return None
