"""Objects from `spmd-ascend cc`, and the programs that are linked from them.

An object has its host code, and carries its sources in a section. Its kernels are built from those when it runs, so one
executable serves `run`, `check`, `stress` and a cluster alike. Each object is one line of that section: JSON,
compressed, in base 64.
"""

from __future__ import annotations

import base64
import dataclasses
import json
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from host_runtime.findings import Finding
from host_runtime.program import Program
from spmd_ascend.compiler import build, cache, frontend
from spmd_ascend.compiler.build import Source
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import Request

FORMAT = 1
SECTION = "spmd_sources"

_LOADER = "/lib64/ld-linux-x86-64.so.2"


def is_binary(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            return opened.read(4) == b"\x7fELF"
    except OSError:
        return False


def compile_object(request: Request, output: Path) -> tuple[list[str], Sequence[Finding]]:
    """Returns the user's files that went into it, and the warnings."""
    from spmd_ascend.compiler import stages  # to run a program needs no passes

    (file,) = request.files
    contents = frontend.user_files(request, file)
    record = {
        "format": FORMAT,
        "file": str(file),
        "arch": request.device.arch,
        "defines": request.defines,
        "include_dirs": list(map(str, request.include_dirs)),
        "flags": request.flags,
        "released_ub_bytes": request.released_ub_bytes,
        "contents": {name: content.decode("latin-1") for name, content in contents.items()},
    }
    record["number"] = number = int(cache.digest([record])[:12], 16)
    line = base64.b64encode(zlib.compress(json.dumps(record).encode())).decode()
    assembly = [f'.pushsection {SECTION},"aR",@progbits', f'.ascii "{line}"', ".byte 10", ".popsection"]
    with tempfile.TemporaryDirectory() as scratch:
        made, warnings = stages.make_host_object(Source(request, contents, number), assembly, Path(scratch))
        shutil.copyfile(made, output)
    return list(contents), warnings


def _libraries_of(binary: Path) -> list[Path]:
    """As the loader would find them."""
    done = subprocess.run([_LOADER, "--list", binary], capture_output=True, check=False)
    if missing := re.search(rb"(\S+): cannot open shared object", done.stderr):
        advice = "if it is the emulator's, build the program again"
        raise CompileError([Finding("link", f"{binary} needs {os.fsdecode(missing[1])}, which is missing: {advice}")])
    return [
        Path(os.fsdecode(name)) for name in re.findall(rb"^\s(?:.* => )?(/.*) \(0x\w+\)$", done.stdout, re.MULTILINE)
    ]


def _records_in(binary: Path) -> Iterator[dict[str, Any]]:
    from elftools.common.exceptions import ELFError  # slow to import
    from elftools.elf.elffile import ELFFile

    try:
        with binary.open("rb") as file:
            section = ELFFile(file).get_section_by_name(SECTION)
            lines = section.data().replace(b"\0", b"").split() if section else []
        records = [json.loads(zlib.decompress(base64.b64decode(line))) for line in lines]
    except (OSError, ELFError, ValueError, zlib.error) as error:
        raise CompileError([Finding("link", f"cannot read the kernels in {binary}: {error}")]) from None
    for record in records:
        if record["format"] > FORMAT:
            raise CompileError([Finding("link", f"{binary} was built by a later spmd-ascend: build it again")])
        yield record


class Linked:
    """Some binaries, of which the first is the one to run, and all the libraries that they need."""

    def __init__(self, binaries: Sequence[Path]) -> None:
        self.binary = binaries[0]
        everything = dict.fromkeys([*binaries, *(each for binary in binaries for each in _libraries_of(binary))])
        self.files = list(everything)
        self._records = {record["number"]: record for each in everything for record in _records_in(each)}
        architectures = sorted({record["arch"] for record in self._records.values()})
        if len(architectures) > 1:
            listed = " and ".join(f"dav-{each}" for each in architectures)
            raise CompileError([Finding("link", f"{self.binary} has code for {listed}, and a run has one chip")])
        self.arch: int | None = architectures[0] if architectures else None

    def program(self, how: Request) -> Program:
        """`how` gives the device and the kind of build."""
        if self.arch not in (None, how.device.arch):
            message = f"{self.binary} is built for dav-{self.arch}, and {how.device.name} is dav-{how.device.arch}"
            raise CompileError([Finding("link", message)])
        sources = [
            Source(
                dataclasses.replace(
                    how,
                    files=(Path(record["file"]),),
                    defines=tuple(record["defines"]),
                    include_dirs=tuple(map(Path, record["include_dirs"])),
                    flags=tuple(record["flags"]),
                    released_ub_bytes=record["released_ub_bytes"],
                    with_main=False,
                ),
                {name: content.encode("latin-1") for name, content in record["contents"].items()},
                number,
            )
            for number, record in self._records.items()
        ]
        program = build.from_sources(sources)
        return dataclasses.replace(program, executable=self.binary, warnings=(), checked=how.checked, prebuilt=True)
