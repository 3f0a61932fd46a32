"""Runs clang on the user's part of a reading.

Method: the text goes through `rewrite`, and then to clang's standard input. Clang runs none of LLVM's passes, so the IR
keeps the order and the lines of the source.

What it can miss: the rules of Ascend C that are not rules of C++. Those are checked in the IR, by `rules`.
"""

from __future__ import annotations

import dataclasses
import re
import subprocess
from collections.abc import Sequence

from host_runtime.findings import Finding
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import cube_calls, diagnostics, precompiled, virtual_files
from spmd_ascend.compiler.frontend.rewrite import rewrite
from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import clang

_IR_FLAGS = (
    *("-fno-discard-value-names", "-gdwarf-4", "-gno-key-instructions", "-fdebug-compilation-dir=/"),
    *("-Xclang", "-debug-info-kind=limited", "-Xclang", "-disable-llvm-passes"),
    *("-Xclang", "-disable-lifetime-markers", "-Xclang", "-mno-constructor-aliases"),
    # Or clang would fold a cast of a constant that does not fit into poison. arithmetic.py decides what casts give.
    "-fno-strict-float-cast-overflow",
)
_HIDING_FOLDER = "/<headers>"
_WRAPPING_PRAGMA = re.compile(r'^[ \t]*#[ \t]*pragma[ \t]+GCC[ \t]+optimize[ \t(]*"(-f)?wrapv"', re.MULTILINE)


def to_ir(request: Request, part: UsersPart) -> tuple[str, list[Finding]]:
    """Returns unoptimised IR, and clang's warnings."""
    if _WRAPPING_PRAGMA.search(part.text):  # clang ignores it. A kernel that is exported from Python has it
        request = dataclasses.replace(request, flags=(*request.flags, "-fwrapv"))
    action = ["-S", "-emit-llvm", "-Xclang", "-main-file-name", "-Xclang", request.files[0].name]
    done = run(request, part, rewrite(part.text), action)
    return decode(done.stdout), diagnostics.warnings(done.stderr)


def expanded(request: Request, part: UsersPart) -> str:
    """The text with its macros expanded, as the compiler sees it."""
    return decode(run(request, part, part.text, ["-E", "-w"]).stdout)


def run(
    request: Request, part: UsersPart, text: str, action: Sequence[str], precompile: bool = True
) -> subprocess.CompletedProcess[bytes]:
    """Runs clang with `action` on `text`, which is made from that of `part`. Raises CompileError if it fails."""
    done = attempt(request, part, text, action, precompile)
    if done.returncode != 0:
        raise CompileError(cube_calls.named_first(diagnostics.errors(done.stderr), text))
    return done


def attempt(
    request: Request, part: UsersPart, text: str, action: Sequence[str], precompile: bool = True
) -> subprocess.CompletedProcess[bytes]:
    """As `run`, for a caller that reads clang's errors itself."""
    flags, action = [*request.language_flags(), *_IR_FLAGS], [*action, "-o", "-"]
    if part.hiding or not precompile:
        headers = {f"{_HIDING_FOLDER}/{name}": encode(rewrite(header)) for name, header in part.hiding.items()}
        with virtual_files.flags_for(headers) as remaps:
            return clang.find().cxx(*flags, *remaps, f"-I{_HIDING_FOLDER}", *action, "-", text=encode(text))
    defines = precompiled.defines_that_matter(request.defines, part.toolchain_headers)
    header_flags = [*dataclasses.replace(request, defines=defines).language_flags(), *_IR_FLAGS]
    return precompiled.compile_text(text, flags, header_flags, action)
