"""Builds the executable that runs a host side, or finds it in the cache.

Each file is an object with an entry of its own, so an edit compiles one file, and operators share the files that they
both depend on. Nothing is optimised: a tiling is short, and a build's time is what users wait for.

A library's files may use functions that none of them defines, on behalf of other operators. Each such symbol is given
an address where there is nothing. It then stops only a call that reaches it, and the address tells its name.
"""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from host_runtime import findings
from host_runtime.background import Background
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import diagnostics
from spmd_ascend.compiler.toolchain import cache, clang
from spmd_ascend.compiler.toolchain.clang import OPERATOR_NATIVE
from spmd_ascend.operators.host_side import headers
from spmd_ascend.operators.project import Project

_PRELUDE = OPERATOR_NATIVE / "include/spmd/host/prelude.h"
_FLAGS = (
    *("-DSPMD_HOST_SIDE", "-O0", "-fPIC", "-fstack-protector-strong", "-fstack-clash-protection"),
    *("-fno-caret-diagnostics", "-fno-color-diagnostics", "-ferror-limit=10"),
    # Host sides are written for g++, which takes much that clang has errors for, and returns from any function.
    *("-Wno-everything", "-fno-strict-return"),
    # A variable that was never set has the same wrong value in every call.
    "-ftrivial-auto-var-init=pattern",
)
# The last makes the line tables name every function.
_LINE_TABLES = ("-gdwarf-4", "-gline-tables-only", "-fdebug-compilation-dir=/", "-fdebug-info-for-profiling")
_EXECUTABLE, _OBJECT, _FACTS = "host_side", "file.o", "facts.json"
_UNDEFINED_START, _UNDEFINED_STEP = 0x20000, 0x100

_compilers = threading.Semaphore(len(os.sched_getaffinity(0)))


@dataclass(frozen=True)
class Executable:
    """It keeps its bytes, so it outlasts the cache. `undefined` has the symbols that no file defines."""

    key: str
    content: bytes = field(repr=False)
    user_files: tuple[str, ...]
    undefined: tuple[str, ...]

    def path(self) -> Path:
        return cache.entry(self.key, self._restore) / _EXECUTABLE

    @property
    def asks_for_tensor_data(self) -> bool:
        """Whether any code calls a tensor's GetData or GetAddr. Nothing is inlined, so the symbol is there if so."""
        return re.search(rb"4gert(6Tensor|10TensorData)7Get(Data|Addr)", self.content) is not None

    def undefined_symbol_at(self, address: int) -> str | None:
        index = (address - _UNDEFINED_START) // _UNDEFINED_STEP
        return self.undefined[index] if 0 <= index < len(self.undefined) else None

    def _restore(self, folder: Path) -> None:
        (folder / _EXECUTABLE).write_bytes(self.content)
        (folder / _EXECUTABLE).chmod(0o755)
        (folder / _FACTS).write_text(json.dumps([self.user_files, self.undefined]))


def build(project: Project, defines: Sequence[str]) -> Executable:
    """Raises CompileError. The project's own files come first, so what they register wins."""
    files = sorted(project.host_files, key=lambda file: not file.is_relative_to(project.folder))
    sources = _Sources(project, defines)
    object_keys = [sources.key_of(file) for file in files]

    def write(folder: Path) -> None:
        with Background() as pool:
            ours = [pool.submit(_own_object, name) for name in ("host_side", "library")]
            folders = list(pool.map(sources.compiled, files, object_keys))
        undefined = _link(folder, [*(made / _OBJECT for made in folders), *(future.result() for future in ours)])
        read = dict.fromkeys(file for made in folders for file in json.loads((made / _FACTS).read_text()))
        (folder / _FACTS).write_text(json.dumps([list(read), undefined]))

    key = cache.digest(["host side", headers.identity(), *object_keys])
    folder = cache.entry(key, write)
    user_files, undefined = json.loads((folder / _FACTS).read_text())
    for file in user_files:
        findings.keep_source(file, sources.reach.content(file))
    return Executable(key, (folder / _EXECUTABLE).read_bytes(), tuple(user_files), tuple(undefined))


class _Sources:
    """The user's files, and how they are compiled."""

    def __init__(self, project: Project, defines: Sequence[str]) -> None:
        self._folders = project.host_include_dirs
        self._flags = [*(f"-D{define}" for define in defines), *project.host_flags]
        self._forced = [name for flag, name in zip(self._flags, self._flags[1:], strict=False) if flag == "-include"]
        self.reach = headers.Reach([project.folder, *self._folders])

    def key_of(self, file: Path) -> str:
        reached = self.reach.of([str(file), *self._forced]) or self._preprocessed_files(file)
        contents = (part for name in reached for part in (name, self.reach.content(name)))
        return cache.digest(["host object", headers.identity(), file, self._folders, self._flags, *contents])

    def compiled(self, file: Path, key: str) -> Path:
        """The folder with its object, and the list of the files that it has read."""

        def write(folder: Path) -> None:
            rule = folder / "rule"
            action: list[str | Path] = [*_LINE_TABLES, "-MMD", "-MF", rule, "-c", file, "-o", folder / _OBJECT]
            self._compile(action)
            read = _users_files_in(rule.read_bytes())
            if edited := [name for name in read if self.reach.has_changed(name)]:
                raise CompileError([findings.Finding("compile", f"{edited[0]} changed during the build: try again")])
            (folder / _FACTS).write_text(json.dumps(read))
            rule.unlink()

        return cache.entry(key, write)

    def _compile(self, action: Sequence[str | Path]) -> None:
        """If it fails both with and without the prelude's macros, the fewer errors are the file's own."""
        try:
            self._run(["-include-pch", _precompiled_prelude(), *action])
        except CompileError as first:
            try:
                self._run(["-DSPMD_FEWEST_MACROS", "-include", _PRELUDE, *action])
            except CompileError as second:
                raise min(first, second, key=lambda error: len(error.findings)) from None

    def _preprocessed_files(self, file: Path) -> list[str]:
        return _users_files_in(self._run(["-include", _PRELUDE, "-MM", file]))

    def _run(self, action: Sequence[str | Path]) -> bytes:
        flags = [*_FLAGS, *headers.search_flags(self._folders), *action, *self._flags]
        with _compilers:
            done = clang.find().cxx(*flags)
        if done.returncode != 0:
            raise CompileError(diagnostics.errors(done.stderr))
        return done.stdout


def _users_files_in(rule: bytes) -> list[str]:
    """`rule` is one for make, as clang writes it."""
    words = re.findall(r"(?:\\[ #]|[^ \n])+", os.fsdecode(rule).replace("\\\n", " ").partition(": ")[2])
    files = (os.path.normpath(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words)
    ours = (str(OPERATOR_NATIVE), *clang.find().header_folders)
    return [file for file in files if not any(map(Path(file).is_relative_to, ours)) and not cache.holds(file)]


def _precompiled_prelude() -> Path:
    def write(folder: Path) -> None:
        flags = [*_FLAGS, *headers.search_flags(), "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
        done = clang.find().cxx(*flags, "-x", "c++-header", _PRELUDE, "-o", folder / "prelude.pch")
        clang.must(done, "precompile the headers of host sides")

    return cache.entry(cache.digest(["host side prelude", headers.identity()]), write) / "prelude.pch"


def _own_object(name: str) -> Path:
    """The files of that folder of ours, as one unit. They need no line tables, as reports show none of their lines."""

    def write(folder: Path) -> None:
        unit = [word for file in sorted((OPERATOR_NATIVE / name).glob("*.cpp")) for word in ("-include", file)]
        with _compilers:
            done = clang.find().cxx(*_FLAGS, *headers.search_flags(), *unit, "-c", os.devnull, "-o", folder / _OBJECT)
        clang.must(done, f"build the emulator's {name}.o")

    return cache.entry(cache.digest([name, headers.identity()]), write) / _OBJECT


def _link(folder: Path, objects: Sequence[Path]) -> list[str]:
    """Returns the symbols that were undefined. The executable lies at a fixed address, so its stacks need no offset."""
    tools, output = clang.find(), folder / _EXECUTABLE
    done = tools.link(output, "-no-pie", *objects)
    if done.returncode == 0:
        return []
    mangled = tools.link(output, "-no-pie", *objects, "-Wl,--no-demangle").stderr
    undefined = sorted(set(map(os.fsdecode, re.findall(rb"undefined reference to `([^'\n]*)", mangled))))
    if undefined:
        places = (_UNDEFINED_START + _UNDEFINED_STEP * index for index in range(len(undefined)))
        flags = [f"-Wl,--defsym={name}={place:#x}" for name, place in zip(undefined, places, strict=True)]
        done = tools.link(output, "-no-pie", *objects, *flags)
    if done.returncode != 0:
        raise CompileError(diagnostics.link_errors(done.stderr))
    return undefined
