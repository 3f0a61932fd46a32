"""Keeps output options from replacing the user's work.

Such an option is easily taken for a switch, or typed before a glob, and then its value is a source file.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Container, Iterable, Mapping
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
_OUR_PAGE = re.compile(rb'<!DOCTYPE html>.{0,200}<meta name="generator" content="spmd-ascend">', re.DOTALL)
_HEAD_BYTES = 64 << 10


class OutputError(ValueError):
    """An output option names a file that cannot, or must not, be written."""


def refuse_if_source(output: Path, inputs: Iterable[Path], option: str) -> None:
    """Raises OutputError if `output` is one of `inputs` under any name, or exists and looks like source code."""
    _refuse_if_input(output, inputs, option)
    if not os.path.isfile(output):  # noqa: PTH113 (Path.is_file raises for some names)
        return
    head = _head(output)
    has_source_name = any(_SOURCE_NAME.fullmatch(path.name) for path in (output, output.resolve()))
    if has_source_name or (b"\0" not in head and _SOURCE_TEXT.search(head)):
        raise OutputError(f"{option} would replace {output}, which looks like source code: name another file")


def _refuse_if_input(output: Path, inputs: Iterable[Path], option: str) -> None:
    if any(is_same_file(output, file) for file in inputs):
        raise OutputError(f"{option} would replace {output}, which is one of the inputs: name another file")


def refuse_shared_names(by_option: Mapping[str, Path]) -> None:
    for (first, one), (second, other) in itertools.combinations(by_option.items(), 2):
        if is_same_file(one, other):
            raise OutputError(f"{second} cannot write to {other}: {first} names it too")


def check_json_output(output: Path, inputs: Iterable[Path], option: str) -> None:
    """Finds out before the run, which may be long, whether a report or a trace can go there.

    What a program will open is not known beforehand, so JSON only ever replaces JSON.
    """
    refuse_if_source(output, inputs, option)
    _check_replaces_its_like(output, option, "JSON", (".json",), _JSON_OBJECT)


def check_html_output(output: Path, inputs: Iterable[Path], option: str) -> None:
    """The same for a page. One of ours quotes source code, and so may look like that."""
    if os.path.isfile(output) and _OUR_PAGE.match(_head(output)):  # noqa: PTH113
        _refuse_if_input(output, inputs, option)
    else:
        refuse_if_source(output, inputs, option)
    _check_replaces_its_like(output, option, "one of these pages", (), _OUR_PAGE)


def _check_replaces_its_like(
    output: Path, option: str, what: str, suffixes: Container[str], start: re.Pattern[bytes]
) -> None:
    try:
        if output.is_fifo():
            return  # its reader would take a trial for the whole report
        if output.is_file() and output.resolve().suffix not in suffixes and not _is_standard_stream(output):
            head = _head(output)
            if head.strip() and not start.match(head):
                raise OutputError(
                    f"{option} would replace {output}, which is not {what}: name another file, or remove it"
                )
        if output.exists():
            output.open("a").close()
        else:
            _try_folder_of(output)
    except OSError as error:
        raise _unwritable(output, option, error) from None


def _try_folder_of(output: Path) -> None:
    """It leaves nothing there, in case another output is refused."""
    tempfile.TemporaryFile(dir=output.resolve().parent).close()


def check_updatable(output: Path, inputs: Iterable[Path], option: str) -> None:
    """The same for a file that `update` is to write."""
    refuse_if_source(output, inputs, option)
    try:
        if not can_be_updated(output):
            raise OutputError(f"{option} cannot write to {output}: it must be a plain file")
        _try_folder_of(output)
    except OSError as error:
        raise _unwritable(output, option, error) from None


def update(output: Path, change: Callable[[bytes], str], option: str) -> None:
    """Replaces the file, all at once, by what `change` makes of its content. Processes that do so take turns."""
    file = output.resolve()
    aside = file.with_name(f".spmd-ascend-{os.getpid()}")
    try:
        with contextlib.ExitStack() as stack:
            folder = os.open(file.parent, os.O_RDONLY)  # a file for the lock would litter the user's checkout
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            stack.callback(aside.unlink, missing_ok=True)
            aside.write_text(change(file.read_bytes() if file.exists() else b""), "utf-8")
            if file.exists():
                shutil.copymode(file, aside)
            aside.replace(file)
    except OSError as error:
        raise _unwritable(output, option, error) from None


def can_be_updated(output: Path) -> bool:
    return not output.exists() or (output.is_file() and not _is_standard_stream(output))


def write(output: Path, text: str | Iterable[str], option: str) -> None:
    """To a name like /dev/stdout, it writes after what is already there."""
    try:
        with output.open("a" if _is_standard_stream(output) else "w", encoding="utf-8") as file:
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
