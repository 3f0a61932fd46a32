"""Keeps the files of seeds that run at the same time apart.

A program that can open files or start others gets a fresh copy of the working directory for each seed. The copy lies
at the same path below a temporary folder, where links stand for all beside it, so `../input` still works.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from host_runtime.program import Program

_MAX_BYTES, _MAX_FILES = 1 << 30, 10_000
_OPENS_FILES = re.compile(
    r"(f|fre|p)?open(at)?(64)?|creat(64)?|mk[sd]temp|mkdir|system|exec\w+|posix_spawnp?|.*(fstream|filebuf).*"
)
_READS_INPUT = re.compile(r"stdin|_ZSt3cin|_ZNSt3__13cinE|getchar|read|(__isoc\d\d_)?scanf")
_PATH_OUTSIDE = re.compile(rb"""["' ](?!/dev/|/proc/|/sys/)(/|\.\./)[\w.]""")


def _symbols(program: Program) -> list[str]:
    from elftools.elf.elffile import ELFFile  # slow to import

    assert program.executable is not None
    binary = ELFFile(io.BytesIO(program.executable.read_bytes()))
    table = binary.get_section_by_name(".symtab") or binary.get_section_by_name(".dynsym")
    return [symbol.name.partition("@")[0] for symbol in table.iter_symbols()]  # type: ignore[union-attr]


def _is_small(folder: Path) -> bool:
    size = files = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                size, files = size + Path(parent, name).lstat().st_size, files + 1
        if size > _MAX_BYTES or files > _MAX_FILES:
            return False
    return True


class Sandboxes:
    """If `why_serial` is set, seeds must run one at a time."""

    def __init__(self, program: Program, arguments: Sequence[str]) -> None:
        symbols = _symbols(program)
        opens_files = program.prebuilt or any(map(_OPENS_FILES.fullmatch, symbols))
        self._copies = opens_files and _is_small(Path.cwd())
        self.input = _standard_input() if any(map(_READS_INPUT.fullmatch, symbols)) else b""
        files = [Path(each) for each in program.user_files if Path(each).is_file()]
        code = (line for file in files for line in file.read_bytes().splitlines())
        texts = [
            text for line in code if not line.lstrip().startswith(b"#include") for text in re.findall(rb'"[^"]*"', line)
        ]
        self.why_serial = None
        if opens_files and not self._copies:
            self.why_serial = "it may write files, and the working directory is too large to copy"
        elif opens_files and any(
            map(_PATH_OUTSIDE.search, [*texts, *(b" " + os.fsencode(each) for each in arguments)])
        ):
            self.why_serial = "it may write files outside the working directory"

    @contextlib.contextmanager
    def fresh(self) -> Iterator[tuple[Path, bytes]]:
        """The directory to run in, and what its path has in front of the real one."""
        real = Path.cwd()
        if not self._copies:
            yield real, b""
            return
        with tempfile.TemporaryDirectory(prefix="spmd-seed-", ignore_cleanup_errors=True) as root:
            copy = Path(root + str(real))

            def leave_out(folder: str, names: list[str]) -> list[str]:
                paths = {name: Path(folder, name) for name in names}
                ordinary = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
                return [
                    name
                    for name, path in paths.items()
                    if name.startswith("spmd-seed-")
                    or not os.path.lexists(path)
                    or stat.S_IFMT(path.lstat().st_mode) not in ordinary
                ]

            with contextlib.suppress(shutil.Error):  # what cannot be read here, the program could not read either
                shutil.copytree(real, copy, symlinks=True, ignore=leave_out, dirs_exist_ok=True)
            for parent in real.parents:
                with contextlib.suppress(OSError):
                    for entry in parent.iterdir():
                        with contextlib.suppress(FileExistsError):
                            Path(root + str(entry)).symlink_to(entry)
            yield copy, os.fsencode(root)


def _standard_input() -> bytes:
    """Every seed gets the same. A terminal gives none."""
    return b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
