"""Runs clang on the user's files: first to list what they include, then to get unoptimised IR."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from host_runtime.device import Device
from host_runtime.findings import Finding
from spmd_ascend.compiler import diagnostics, precompiled, toolchain
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.rewrite import rewrite
from spmd_ascend.compiler.tokens import decode
from workers import compatibility

_LANGUAGE_FLAGS = (
    *toolchain.CODE_FLAGS,
    *("-fno-math-errno", "-fno-caret-diagnostics", "-fno-color-diagnostics", "-ferror-limit=10"),
    # Qualifiers become attributes, and appear where clang would say that it ignores them.
    *("-Wno-ignored-attributes", "-Wno-c++11-narrowing", "-Wno-format", "-Wno-pass-failed", "-Wno-vla-cxx-extension"),
    # The vendor's compiler, an older clang, takes these.
    *("-Wno-c++20-extensions", "-Wno-missing-template-arg-list-after-template-kw"),
    # Bugs must stay bugs that can be named, and not become licence for the optimiser.
    *("-fno-finite-loops", "-fno-strict-return", "-fno-delete-null-pointer-checks", "-fno-optimize-sibling-calls"),
    "-fstack-clash-protection",
    "-Wundef",  # of which diagnostics.py keeps what is about an operator project's macros
    # Neither is true here: a __ubuf__ array outlives its function, and a null pointer does trap.
    *("-Wno-return-stack-address", "-Wno-null-dereference"),
)
_IR_FLAGS = (
    *(
        "-fno-discard-value-names",
        "-gdwarf-4",
        "-gno-key-instructions",
        "-fdebug-compilation-dir=/",
    ),
    *("-Xclang", "-debug-info-kind=limited", "-Xclang", "-disable-llvm-passes"),
    *("-Xclang", "-disable-lifetime-markers", "-Xclang", "-mno-constructor-aliases"),
    # Or clang would fold a cast of a constant that does not fit into poison. arithmetic.py decides what casts give.
    "-fno-strict-float-cast-overflow",
)


@dataclass(frozen=True)
class Request:
    """Paths are absolute. `flags` are clang's, and `debug` builds for a debugger.

    `released_ub_bytes` are taken from the device's reserve, as some of the vendor's flags do. `instance` names a kernel
    template with its arguments, to be built although the files do not use it.
    """

    files: tuple[Path, ...]
    defines: tuple[str, ...]
    include_dirs: tuple[Path, ...]
    device: Device
    with_main: bool
    seeded: bool = False
    checked: bool = False
    profiled: bool = False
    on_cluster: bool = False
    debug: bool = False
    flags: tuple[str, ...] = ()
    released_ub_bytes: int = 0
    instance: str = ""

    @property
    def chip(self) -> Device:
        return self.device.releasing(self.released_ub_bytes)

    @property
    def cpu_flag(self) -> str:
        return f"-march={compatibility.portable_cpu() if self.on_cluster else 'native'}"


def _flags(request: Request) -> list[str | Path]:
    device = request.chip
    macros = [
        f"__NPU_ARCH__={device.arch}",
        f"SPMD_UB_BYTES={device.ub_bytes}",
        f"SPMD_UB_RESERVED_BYTES={device.ub_reserved_bytes}",
        f"SPMD_SIMT={int(device.simt)}",
        f"SPMD_SATURATES={int(device.saturates)}",
        f"SPMD_CHECKED={int(request.checked or request.profiled)}",
        f"SPMD_PROFILED={int(request.profiled)}",
        f"SPMD_CLUSTER={int(request.on_cluster)}",
        *request.defines,
    ]
    return [
        *_LANGUAGE_FLAGS,
        request.cpu_flag,
        *(f"-D{macro}" for macro in macros),
        *(f"-I{folder}" for folder in request.include_dirs),
        *("-include", "spmd/prelude.h"),
        *("-include", "spmd/type_numbers.h") * any(map(diagnostics.PROJECT_MACRO.match, request.defines)),
        *request.flags,
    ]


def read(files: Sequence[Path]) -> dict[str, bytes]:
    """For clang a lone carriage return ends a line too."""
    try:
        return {os.path.normpath(file): re.sub(rb"\r(?!\n)", b"\n", file.read_bytes()) for file in files}
    except OSError as error:
        raise CompileError([Finding("compile", f"cannot read {error.filename}: {error.strerror}")]) from None


def user_files(request: Request, file: Path) -> dict[str, bytes]:
    """The source and the headers, other than the system's and the emulator's, that it would include now."""
    if b"\0" in read([file]).popitem()[1]:
        message = f"{file} has null bytes, so it is a binary or UTF-16: give a source file in UTF-8 or GBK"
        raise CompileError([Finding("compile", message)])
    done = toolchain.find().cxx(*_flags(request), "-w", "-MM", "-MT", "unit", file)
    if done.returncode != 0:
        raise CompileError(diagnostics.errors(done.stderr))
    rule = os.fsdecode(done.stdout).removeprefix("unit:").replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|[^ \n])+", rule)
    return read([file, *(Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words[1:])])


def to_ir(request: Request, file: Path, contents: dict[str, bytes], scratch: Path) -> tuple[str, list[Finding]]:
    """Compiles `contents`, whatever has become of the files since. Returns the IR, and clang's warnings."""
    remaps = []
    for index, (name, content) in enumerate(contents.items()):
        # The option ends its first path at a semicolon, which a link's name is sure not to have.
        link, copy = scratch / f"{index}.link", scratch / f"{index}.text"
        link.symlink_to(name)
        copy.write_bytes(rewrite(content))
        remaps += ["-Xclang", "-remap-file", "-Xclang", f"{link if ';' in name else name};{copy}"]
    main = [file] if file.is_file() else ["-include", file, os.devnull]  # clang looks for it before it remaps
    flags, rest = [*_flags(request), *_IR_FLAGS], [*remaps, "-S", "-emit-llvm", *main, "-o", "-"]
    own = os.path.normpath(file)
    header = precompiled.header(flags, precompiled.leading_includes(contents[own], contents), contents.keys() - {own})
    done = precompiled.compile_with(header, [*flags, *rest])
    if done.returncode != 0:
        raise CompileError(diagnostics.errors(done.stderr))
    return decode(done.stdout), diagnostics.warnings(done.stderr)
