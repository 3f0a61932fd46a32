"""Reads a source once. Every later step, and every variant, works from that reading and opens no user's file.

Method: clang's preprocessor carries out the directives and leaves macros unexpanded, and `users_part` keeps the user's
text from its output. If the text names one of the chip's macros, it is read again without them, for the host.

A source stays bytes, and its encoding is never guessed. Clang skips a UTF-8 byte order mark, takes any line ending, and
passes other bytes through, so GBK needs only `_FALSE_CONTINUATION`.

What it can miss: a chip's macro whose name is made by pasting tokens does not cause the second reading. A GBK character
that ends in a backslash is mended only at the end of a // comment.
"""

from __future__ import annotations

import functools
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from host_runtime import host_libraries
from host_runtime.background import Background
from host_runtime.findings import Finding, keep_source
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import diagnostics, header_aliases, users_part, virtual_files
from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, clang

MAX_BYTES = 64 << 20
"""Of one file, and of a source with all its headers."""

_CHIP_MACRO = re.compile(rb"__(?:NPU_ARCH__|CCE_AICORE__|DAV_)")

# The second byte of some GBK characters is a backslash. At the end of a comment it would swallow the next line.
_FALSE_CONTINUATION = re.compile(r"(//.*[\udc81-\udcfe])\\(?=\r?$)", re.MULTILINE)
_ONCE_OPERATOR = re.compile(rb'_Pragma[ \t]*\([ \t]*"once"[ \t]*\)(?=[ \t]*(?://|\r?$))', re.MULTILINE)
_MACRO_STACK = re.compile(rb'#[ \t]*pragma[ \t]+((?:push|pop)_macro)[ \t]*\([ \t]*"(\w+)"[ \t]*\)')


@dataclass(frozen=True)
class Reading:
    """`digest` covers all that went into it. `host` is the reading without the chip's macros, if one was needed.

    `is_hosts_too` says that `device` is also what the host would read. If not, what looks like host code in `device`
    may be meant for the device alone.
    """

    device: UsersPart
    digest: str
    warnings: tuple[Finding, ...] = ()
    host: UsersPart | None = None
    is_hosts_too: bool = True

    @property
    def opened(self) -> list[str]:
        """The user's files that were read."""
        return list(dict.fromkeys(self.device.opened + (self.host.opened if self.host else [])))

    @property
    def files(self) -> set[str]:
        """The user's files that were read, and those that only a #line names."""
        files = {*self.opened, *self.device.named, *(self.host.named if self.host else ())}
        return {file for file in files if not host_libraries.has(file)}


class Source(NamedTuple):
    """One translation unit. Its `request` has one file, and `number` tells its kernels from any other's."""

    request: Request
    reading: Reading
    number: int


def content_of(file: Path | str) -> bytes:
    """The one place that opens a user's source. A lone carriage return becomes a line feed, as it is one for clang."""
    try:
        with Path(file).open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise CompileError([Finding("compile", f"cannot read {file}: {error.strerror}")]) from None
    if len(content) > MAX_BYTES:
        raise _too_large(f"{file} has")
    return re.sub(rb"\r(?!\n)", b"\n", content)


def _too_large(subject: str) -> CompileError:
    message = f"{subject} more than {MAX_BYTES >> 20} MiB, which is the limit for a source: load large data from a file"
    return CompileError([Finding("compile", message)])


class Reader:
    """It keeps the files that it has read, and reads those in their place when it is asked for another chip."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}

    def content(self, file: Path | str) -> bytes:
        name = str(file)
        if name not in self._contents:
            first = self._contents.setdefault(name, content_of(name))  # both sides may ask at once
            keep_source(os.path.normpath(name), first)
        return self._contents[name]

    def read(self, request: Request, from_kept_files: bool = False, ending: str = "") -> Reading:
        """`request` has one file, and `ending` is added to its text. `from_kept_files` ignores later edits of files."""
        (file,) = request.files
        if b"\0" in self.content(file):
            message = f"{file} has null bytes, so it is a binary or UTF-16: give a source file in UTF-8 or GBK"
            raise CompileError([Finding("compile", message)])
        given = dict(self._contents) if from_kept_files else {}
        if ending:
            given[str(file)] = self.content(file) + ending.encode()
        read_host = functools.partial(self._read_side, request.for_the_host, given, is_device=False)
        with Background() as pool:
            # Usually the file itself shows that it has two sides, and then both are read at the same time.
            has_two_sides = request.with_main and self._sides_may_differ(request, [str(file)])
            host_reading = pool.submit(read_host) if has_two_sides else None
            device = self._read_side(request, given, is_device=True)
        if not self._sides_may_differ(request, device.device.opened):
            return device
        if not request.with_main:
            return replace(device, is_hosts_too=False)
        host = host_reading.result() if host_reading else read_host()
        digest, warnings = cache.digest([device.digest, host.digest]), device.warnings + host.warnings
        return Reading(device.device, digest, warnings, host.device, is_hosts_too=False)

    def _sides_may_differ(self, request: Request, files: Sequence[str]) -> bool:
        """In the vendor's CPU mode, a file is compiled once, and all of it sees the chip's macros."""
        if request.host_flags:
            return True
        if request.is_cpu_mode:
            return False
        texts = [*map(self.content, files), *map(os.fsencode, request.defines)]
        return any(map(_CHIP_MACRO.search, texts))

    def _read_side(self, request: Request, given: Mapping[str, bytes], is_device: bool) -> Reading:
        """`given` is read in place of the files. It runs again if it finds files that need `_mended`."""
        alias_folders = header_aliases.folders()
        virtual = dict(given)
        stand_ins: dict[str, bytes] = {}
        seen: set[str] = set()
        while True:
            done = _preprocess(request, virtual | stand_ins, alias_folders, is_device)
            part = users_part.extract(done.stdout, alias_folders)
            opened = dict.fromkeys([str(request.files[0]), *part.opened])
            part.opened = [name for name in opened if name not in stand_ins]
            contents = {name: given.get(name) or self.content(name) for name in part.opened if name not in seen}
            seen.update(contents)
            mended = {name: new for name, old in contents.items() if (new := _mended(old, stand_ins)) != old}
            if not mended:
                break
            virtual |= mended
        if done.returncode != 0:
            found = diagnostics.errors(done.stderr)
            raise CompileError(found if is_device else diagnostics.on_the_host_side(found))
        digest = cache.digest([done.stdout, done.stderr, sorted(part.named)])
        return Reading(part, digest, tuple(diagnostics.warnings(done.stderr)))


def _mended(content: bytes, stand_ins: dict[str, bytes]) -> bytes:
    """Replaces what the preprocessor would misread or lose, and keeps every line where it was.

    The preprocessor leaves no trace of push_macro and pop_macro, which the compiler needs too. So each becomes the
    #include of a stand-in that has both the pragma and its echo. Those are added to `stand_ins`.
    """

    def include_stand_in(match: re.Match[bytes]) -> bytes:
        pragma, name = f'{match[1].decode()}("{match[2].decode()}")', f"/<{match[1].decode()} {match[2].decode()}>"
        stand_ins[name] = f"#pragma {pragma}\n{users_part.ECHO}{pragma}\n".encode()
        return f'#include "{name}"'.encode()

    if re.search(rb"[\x81-\xfe]\\", content):
        content = encode(_FALSE_CONTINUATION.sub(r"\1?", decode(content)))
    return _MACRO_STACK.sub(include_stand_in, _ONCE_OPERATOR.sub(b"#pragma once", content))


def _preprocess(
    request: Request, virtual: Mapping[str, bytes], alias_folders: Sequence[Path], is_device: bool
) -> subprocess.CompletedProcess[bytes]:
    (file,) = request.files
    flags = [*request.language_flags(with_chip_macros=is_device), *(f"-I{folder}" for folder in request.include_dirs)]
    flags += [f"-isystem{folder}" for folder in alias_folders]
    flags += ["-include", "spmd/language/prelude.h"]
    if any(map(diagnostics.PROJECT_MACRO.match, request.defines)):
        flags += ["-include", "spmd/language/type_numbers.h"]
    flags += [*request.include_flags, "-E", "-fdirectives-only", "-dI"]
    flags.append("-Wno-macro-redefined")  # the compilation warns of it, after `rewrite` has replaced [aicore]
    flags.append("-Wundef")  # `diagnostics` keeps only the warnings about an operator project's macros
    # Clang refuses a main file that has been deleted, even if it is given the text. It does take an included one.
    main = [str(file)] if file.is_file() else ["-include", str(file), os.devnull]
    with virtual_files.flags_for(virtual) as remaps:
        return _run_within_limit(clang.find().cxx_command(*flags, *remaps, *main), file)


def _run_within_limit(command: Sequence[str | Path], file: Path) -> subprocess.CompletedProcess[bytes]:
    pipe, environment = subprocess.PIPE, clang.environment()
    with (
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment) as process,
        Background() as pool,
    ):
        assert process.stdout and process.stderr
        try:
            messages = pool.submit(process.stderr.read)
            output = process.stdout.read(MAX_BYTES + 1)
            if len(output) > MAX_BYTES:
                raise _too_large(f"{file} and its headers have")
            return subprocess.CompletedProcess(command, process.wait(), output, messages.result())
        finally:
            process.kill()
