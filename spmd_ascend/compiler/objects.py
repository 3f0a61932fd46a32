"""Objects from `spmd-ascend cc`, and the programs that are linked from them.

An object has its host code, and carries the user's part of its source's reading in a section: no comments, no inactive
code and no unused macros. Its kernels are built from that when it runs, so one executable serves `run`, `check`,
`stress` and a cluster alike. Each object is one line of that section: JSON, compressed, in base 64. When it is
loaded, it also shows that line to the shim, because Python loads libraries at any time, and may delete their files.
"""

from __future__ import annotations

import base64
import dataclasses
import json
import os
import re
import subprocess
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from host_runtime.errors import CallError, Code
from host_runtime.findings import Finding
from host_runtime.program import Program
from spmd_ascend.compiler import build
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend.reading import Reading, Source
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.portability.reporting import warnings_to_show
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, clang, native_libraries
from spmd_ascend.compiler.vendor_flags import VendorFlags

FORMAT = 4
SECTION = "spmd_sources"

_LOADER = "/lib64/ld-linux-x86-64.so.2"
_FOR_THE_HOST_ALONE = "-fvisibility"
_STANDARD_LIBRARY = re.compile(r"(lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s|spmd_ascend)|ld-linux-x86-64)\.so[.\d]*")
_START_UP_FILES = {"", "crtstuff.c", "crt1.o", "Scrt1.o", "abi-note.c", "init.c", "elf-init.c", "static-reloc.c"}

# A constructor that runs before the user's own. The shim's function is weak, as a program need not use the runtime.
_ANNOUNCEMENT = (
    ".weak spmd_source_loaded",
    ".pushsection .text",
    ".Lspmd_announce:",
    "leaq .Lspmd_source(%rip), %rdi",
    "movq spmd_source_loaded@GOTPCREL(%rip), %rax",
    "testq %rax, %rax",
    "jz .Lspmd_announced",
    "jmpq *%rax",
    ".Lspmd_announced:",
    "retq",
    ".popsection",
    '.pushsection .init_array.00101,"aw",@init_array',
    ".p2align 3",
    ".quad .Lspmd_announce",
    ".popsection",
)


def is_binary(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            return opened.read(4) == b"\x7fELF"
    except OSError:
        return False


def compile_object(request: Request, reading: Reading, scratch: Path) -> tuple[Path, Sequence[Finding]]:
    """Returns the object, which is in `scratch`, and the warnings."""
    from spmd_ascend.compiler import stages  # a cached run imports this module, and needs no passes
    from spmd_ascend.compiler.frontend import unused_macros

    number = int(cache.digest([request, reading.digest])[:12], 16)
    source = Source(request, reading, number)
    made, warnings = stages.make_host_object(source, lambda compiled: _section(unused_macros.remove(compiled)), scratch)
    return made, warnings_to_show(warnings, request.strict)


def _section(source: Source) -> list[str]:
    """The lines of assembly that put the source into an object's section."""
    request, part = source.request, source.reading.device
    record = {
        "format": FORMAT,
        "number": source.number,
        "file": str(request.files[0]),
        "arch": request.device.arch,
        "defines": request.defines,
        "flags": [flag for flag in request.flags if not flag.startswith(_FOR_THE_HOST_ALONE)],
        "released_ub": request.released_ub,
        "text": part.text,
        "hiding": part.hiding,
        "named": part.named,
    }
    line = base64.b64encode(zlib.compress(json.dumps(record).encode())).decode()
    carried = [
        f'.pushsection {SECTION},"aR",@progbits',
        ".Lspmd_source:",
        f'.ascii "{line}"',
        ".byte 10",
        ".popsection",
    ]
    return [*carried, *_ANNOUNCEMENT]


def _source(record: dict[str, Any], how: Request, flags: VendorFlags) -> Source:
    request = dataclasses.replace(
        how,
        files=(Path(record["file"]),),
        defines=tuple(record["defines"]),
        flags=tuple(record["flags"]),
        released_ub=tuple(record["released_ub"]),
        with_main=False,
    )
    part = UsersPart(record["text"], record["hiding"], named=record["named"])
    reading = Reading(part, cache.digest([record]), is_hosts_too=False)
    return Source(flags.for_kernels_alone.applied_to(request), reading, record["number"])


def _libraries_of(binary: Path) -> list[Path]:
    """The shared libraries that it needs, as the loader would find them."""
    done = subprocess.run([_LOADER, "--list", binary], capture_output=True, check=False)
    if missing := re.search(rb"(\S+): cannot open shared object", done.stderr):
        advice = "if it is the emulator's, build the program again"
        raise CompileError([Finding("link", f"{binary} needs {os.fsdecode(missing[1])}, which is missing: {advice}")])
    return [
        Path(os.fsdecode(name)) for name in re.findall(rb"^\s(?:.* => )?(/.*) \(0x\w+\)$", done.stdout, re.MULTILINE)
    ]


def _unreadable(binary: Path, error: Exception) -> CompileError:
    return CompileError([Finding("link", f"cannot read the kernels in {binary}: {error}")])


def section_of(binary: Path, name: str) -> bytes:
    """It is empty if the binary has no such section."""
    from elftools.common.exceptions import ELFError  # slow to import
    from elftools.elf.elffile import ELFFile

    try:
        with binary.open("rb") as file:
            section = ELFFile(file).get_section_by_name(name)
            return bytes(section.data()) if section else b""
    except (OSError, ELFError, ValueError, zlib.error) as error:
        raise _unreadable(binary, error) from None


def _records_in(binary: Path, section: bytes) -> Iterator[dict[str, Any]]:
    lines = section.replace(b"\0", b"").split()
    try:
        records = [json.loads(zlib.decompress(base64.b64decode(line))) for line in lines]
    except (ValueError, zlib.error) as error:
        raise _unreadable(binary, error) from None
    for record in records:
        if record["format"] != FORMAT:
            age = "a later" if record["format"] > FORMAT else "an earlier"
            message = f"{binary} was built by {age} spmd-ascend: build it again, with all its objects and libraries"
            raise CompileError([Finding("link", message)])
        yield record


class Carried:
    """The sources that some binaries carry, given their sections. Messages name the first.

    `flags` win over those that their kernels were compiled with.
    """

    def __init__(self, sections: Mapping[Path, bytes], flags: VendorFlags) -> None:
        self.binary, self._flags = next(iter(sections)), flags
        records = (record for binary, section in sections.items() for record in _records_in(binary, section))
        self._records = {record["number"]: record for record in records}
        architectures = sorted({record["arch"] for record in self._records.values()})
        if len(architectures) > 1:
            listed = " and ".join(f"dav-{arch}" for arch in architectures)
            raise CompileError([Finding("link", f"{self.binary} has code for {listed}, and a run has one chip")])
        self.arch: int | None = architectures[0] if architectures else None

    def sources(self, how: Request) -> list[Source]:
        """Those that the binaries carry. `how` gives the device and the variant."""
        if self.arch not in (None, how.device.arch):
            message = f"{self.binary} is built for dav-{self.arch}, and {how.device.name} is dav-{how.device.arch}"
            raise CompileError([Finding("link", f"{message}: choose the chip with --device")])
        return [_source(record, how, self._flags) for record in self._records.values()]


class Linked(Carried):
    """Some binaries, of which the first is the one to run, and all the libraries that they need."""

    def __init__(self, binaries: Sequence[Path], flags: VendorFlags, finds_libraries: bool = True) -> None:
        libraries = [library for binary in binaries for library in _libraries_of(binary)] if finds_libraries else []
        self.files = list(dict.fromkeys([*binaries, *libraries]))
        super().__init__({file: section_of(file, SECTION) for file in self.files}, flags)

    def program(self, how: Request) -> Program:
        """The binary that is to run, with its kernels built for `how`. `cc` has already given their warnings."""
        program = build.Build(self.sources(how)).program()
        watcher = native_libraries.watcher() if how.checked else None
        return dataclasses.replace(
            program,
            executable=self.binary,
            warnings=(),
            checked=how.checked,
            prebuilt=True,
            watcher=watcher,
            follows_threads=how.checked and not clang.find().bundled and self._is_all_ascend_c(),
        )

    def _is_all_ascend_c(self) -> bool:
        """Whether `cc` compiled all of it as Ascend C. Any other code may order threads with atomics that go unseen."""
        from_ascend_c = Counter(Path(record["file"]).name for record in self._records.values())
        from_anything: Counter[str] = Counter()
        for file in self.files:
            if not _STANDARD_LIBRARY.fullmatch(file.name):
                from_anything.update(_source_names(file) or ["no symbols"])
        return all(name in _START_UP_FILES or count <= from_ascend_c[name] for name, count in from_anything.items())


def _source_names(binary: Path) -> list[str]:
    """The names of the files that its objects were compiled from, as far as its symbols tell."""
    from elftools.elf.elffile import ELFFile

    with binary.open("rb") as file:
        table: Any = ELFFile(file).get_section_by_name(".symtab")
        count = table["sh_info"] if table else 0  # the local symbols come first
        symbols = (table.get_symbol(index) for index in range(count))
        return [Path(symbol.name).name for symbol in symbols if symbol["st_info"]["type"] == "STT_FILE"]


class BinaryBuilder:
    """Builds the kernels of the binaries that turn up during a run. `programs` are those so far."""

    def __init__(self, how: Request, flags: VendorFlags) -> None:
        self._how, self._flags = how, flags
        self.programs: list[Program] = []

    def program(self, binaries: Sequence[Path]) -> Program:
        try:
            self.programs.append(program := Linked(binaries, self._flags, finds_libraries=False).program(self._how))
        except CompileError as error:
            raise CallError(Code.ACL_ERROR_INVALID_FILE, error.findings) from None
        return program

    def watcher(self) -> Path:
        return native_libraries.watcher()
