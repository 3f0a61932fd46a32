"""Keeps output options from replacing the user's work.

Such an option is easily taken for a switch, or typed before a glob, and then its value is a source file.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

_SOURCE_NAME = re.compile(
    r".*\.(asc|cce|cuh?|cl|c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|h\+\+|inc|inl|ipp|tpp|tcc|def|pyi?|sh|cmake|toml)"
    r"|CMakeLists\.txt|(GNU)?Makefile",
    re.IGNORECASE | re.DOTALL,
)
_SOURCE_TEXT = re.compile(
    rb"\A#!|^[ \t]*(#[ \t]*(include|define|pragma|ifdef|ifndef)\b"
    rb"|(__global__|__aicore__|constexpr|namespace|template|typedef|extern)\s|int\s+main\s*\()",
    re.MULTILINE,
)
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')
_HEAD_BYTES = 64 << 10


class OutputError(ValueError):
    """An output option names a file that cannot, or must not, be written."""


def refuse_if_source(output: Path, inputs: Iterable[Path], option: str) -> None:
    """Raises OutputError if `output` is one of `inputs` under any name, or exists and looks like source code."""
    if any(is_same_file(output, file) for file in inputs):
        raise OutputError(f"{option} would replace {output}, which is one of the inputs: name another file")
    if not os.path.isfile(output):  # noqa: PTH113 (Path.is_file raises for some names)
        return
    head = _head(output)
    has_source_name = any(_SOURCE_NAME.fullmatch(path.name) for path in (output, output.resolve()))
    if has_source_name or (b"\0" not in head and _SOURCE_TEXT.search(head)):
        raise OutputError(f"{option} would replace {output}, which looks like source code: name another file")


def check_json_output(output: Path, inputs: Iterable[Path], option: str) -> None:
    """Finds out before the run, which may be long, whether a report or a trace can go there.

    What a program will open is not known beforehand, so JSON only ever replaces JSON.
    """
    refuse_if_source(output, inputs, option)
    try:
        if output.is_fifo():
            return  # its reader would take a trial for the whole report
        if output.is_file() and output.resolve().suffix != ".json" and not _is_standard_stream(output):
            head = _head(output)
            if head.strip() and not _JSON_OBJECT.match(head):
                raise OutputError(
                    f"{option} would replace {output}, which is not JSON: name another file, or remove it"
                )
        output.open("a").close()
    except OSError as error:
        raise _unwritable(output, option, error) from None


def write(output: Path, text: str | Iterable[str], option: str) -> None:
    """To a name like /dev/stdout, it writes after what is already there."""
    try:
        with output.open("a" if _is_standard_stream(output) else "w") as file:
            file.writelines([text] if isinstance(text, str) else text)
    except OSError as error:
        raise _unwritable(output, option, error) from None


def is_same_file(one: Path, other: Path) -> bool:
    """Through symbolic and hard links. Neither has to exist."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _is_standard_stream(output: Path) -> bool:
    return any(is_same_file(output, Path(f"/proc/self/fd/{number}")) for number in (1, 2))


def _head(file: Path) -> bytes:
    with contextlib.suppress(OSError), file.open("rb") as opened:
        return opened.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
    return b""


def _unwritable(output: Path, option: str, error: OSError) -> OutputError:
    return OutputError(f"{option} cannot write to {output}: {error.strerror}")
