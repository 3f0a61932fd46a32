"""Asks clang about the device API, so that its headers stay the one truth about each call.

Method: a question is a small function that is checked, and not compiled, against the precompiled headers. It hands the
type of its expression to a deprecated template, and clang's warning then spells that type out. Each answer is cached.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from host_runtime.device import Device
from host_runtime.errors import SetupError
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import compile_to_ir
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, native_libraries

_SIMD_HEADERS = ("kernel_operator.h", "c_api/asc_simd.h")
_SIMT_HEADERS = ("simt_api/asc_simt.h", "simt_api/cooperative_groups.h")
_FLAGS = ("-fwrapv",)  # NumPy's integers wrap
_ANSWER = "answer.json"
_SHOW = "template <typename T, bool, long long> [[deprecated]] void spmd_show();"
_SHOWN = re.compile(r"'spmd_show<(.*), (true|false), (-?\d+)L*>' is deprecated")


class Answer(NamedTuple):
    """`type` is as clang spells it. If it is empty, the expression is wrong, and `error` says why.

    `error_kind` is that of a finding, or "assertion" if the call exists and itself rejects its operands.
    """

    type: str
    is_enum: bool = False
    number: int = 0
    error: str = ""
    error_kind: str = ""


def request_for(device: Device, file: Path) -> Request:
    return Request((file,), (), (), device, with_main=False, flags=_FLAGS)


def includes(device: Device) -> str:
    """All of the API. Questions and builds start with the same text, so they share one precompiled header."""
    return "".join(f"#include <{header}>\n" for header in (*_SIMD_HEADERS, *(_SIMT_HEADERS if device.simt else ())))


@functools.lru_cache(maxsize=4096)
def type_of(device: Device, definitions: str, parameters: str, expression: str, number: str = "0") -> Answer:
    """`number` is a constant expression whose value is wanted too.

    The expression is also a statement, which makes clang check the assertions inside the templates that it calls.
    """
    text = f"""{_SHOW}\n{definitions}
void spmd_question({parameters}) {{
    using spmd_result = decltype(({expression}));
    spmd_show<spmd_result, __is_enum(__remove_cvref(spmd_result)), static_cast<long long>({number})>();
    (void)({expression});
}}
"""

    def ask() -> Answer:
        try:
            shown = _SHOWN.search(_run(device, text, ["-fsyntax-only"]))
        except CompileError as error:
            first = error.findings[0]
            if not first.locations:
                raise SetupError(f"the compiler failed: {first.message}") from None
            is_inside = first.details[0].text.startswith("in instantiation")
            return Answer("", error=first.message, error_kind="assertion" if is_inside else first.kind)
        assert shown
        return Answer(shown[1], shown[2] == "true", int(shown[3]))

    return Answer(*_cached(device, text, ask))


@functools.cache
def macros(device: Device) -> frozenset[str]:
    return _names(device, "", ["-E", "-dM"], r"^#define (\w+)", precompile=False)


@functools.cache
def global_names(device: Device) -> frozenset[str]:
    """Those that clang would offer to an editor in an empty function."""
    action = ["-fsyntax-only", "-Xclang", f"-code-completion-at=-:{includes(device).count('#') + 3}:1"]
    return _names(device, "void spmd_question() {\n\n}\n", action, r"^COMPLETION: (\w+)", precompile=True)


def _names(device: Device, text: str, action: Sequence[str], pattern: str, precompile: bool) -> frozenset[str]:
    def ask() -> list[str]:
        return re.findall(pattern, _run(device, text, action, precompile), re.MULTILINE)

    return frozenset(_cached(device, repr(action), ask))


def _run(device: Device, text: str, action: Sequence[str], precompile: bool = True) -> str:
    whole = f"#include <spmd/language/prelude.h>\n{includes(device)}{text}"
    done = compile_to_ir.run(request_for(device, Path()), UsersPart(), whole, action, precompile)
    return (done.stdout + done.stderr).decode(errors="replace")


def _cached(device: Device, question: str, ask: Callable[[], Sequence[object]]) -> Any:
    def write(folder: Path) -> None:
        (folder / _ANSWER).write_text(json.dumps(ask()))

    key = cache.digest([_identity(device), question])
    return json.loads((cache.entry(key, write) / _ANSWER).read_text())


@functools.cache
def _identity(device: Device) -> str:
    flags = request_for(device, Path()).language_flags()
    return cache.digest([native_libraries.identity(), Path(__file__).read_bytes(), flags])
