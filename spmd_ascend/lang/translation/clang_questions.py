"""Asks clang about the device API, so that its headers stay the one truth about each call.

Method: a question is a small function that is checked, and not compiled, against the precompiled headers. It hands the
type of its expression to a deprecated template, and clang's warning then spells that type out. Clang's warnings of
lossy conversions give the types of the parameters that numbers go to. Each answer is cached.

What it can miss: one run of clang can answer many questions, but it reports an error inside a template only for the
first that instantiates it. So a later question that shares the faulty instantiation is taken for right.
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
from spmd_ascend.compiler.frontend import compile_to_ir, diagnostics
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, native_libraries

_SIMD_HEADERS = ("kernel_operator.h", "c_api/asc_simd.h")
_SIMT_HEADERS = ("simt_api/asc_simt.h", "simt_api/cooperative_groups.h")
_FLAGS = ("-fwrapv",)  # NumPy's integers wrap
_ANSWER = "answer.json"
_CHECK = ("-fsyntax-only", "-ferror-limit=0", "-fshow-column", "-Wconversion", "-Wno-error=c++11-narrowing")

ONLY = "spmd_only"
"""In a question, `spmd_only<T, any_number>()` is an object that converts to T, and to no other type."""

_HELPERS = f"""
template <typename T, bool, long long> [[deprecated]] void spmd_show();
template <typename T, int> struct {ONLY} {{
    template <typename U, std::enable_if_t<std::is_same_v<T, U>, int> = 0> operator U() const;
}};
"""
_STATEMENT_LINE = 4  # of a question's text
_START_OF_A_MESSAGE = re.compile(r"^(?=\S.*?:\d+:\d+: (?:fatal error|error|warning): )", re.MULTILINE)
_SHOWN = re.compile(r"'spmd_show<(.*), (true|false), (-?\d+)L*>' is deprecated")
_ABOUT_TEMPLATE_ARGUMENTS = re.compile("couldn't infer|explicitly-specified|template arguments|non-type template")
_CONVERSION = re.compile(
    rf"question\d+:{_STATEMENT_LINE}:(\d+): warning: "
    r"(.*(?:conversion|narrowed).* to (?:type )?'(.*?)'(?: \(aka '(.*?)'\))?.*)"
)


class Question(NamedTuple):
    """The `parameters` are called a0, a1 and so on. `number` is a constant expression whose value is wanted too."""

    parameters: str
    expression: str
    number: str = "0"

    @property
    def statement(self) -> str:
        """It makes clang check the assertions inside the templates that the expression calls."""
        return f"(void)({self.expression});"

    def as_function(self, name: str) -> str:
        return f"""#line 1 "{name}"
void spmd_{name}({self.parameters}) {{
using spmd_result = decltype(({self.expression}));
spmd_show<spmd_result, __is_enum(__remove_cvref(spmd_result)), static_cast<long long>({self.number})>();
{self.statement}
}}
"""


class Answer(NamedTuple):
    """`type` is as clang spells it. If it is empty, the expression is wrong, and `error` says why.

    `error_kind` is that of a finding. Or it is "assertion" if the call exists and itself rejects its operands, or
    "template" if its template arguments may be at fault.
    `conversions` has the index of each operand that may lose its value in the call, with the type that it becomes.
    A constant in the expression that does lose its value has the index -1.
    """

    type: str
    is_enum: bool = False
    number: int = 0
    error: str = ""
    error_kind: str = ""
    conversions: Sequence[tuple[int, str]] = ()


def request_for(device: Device, file: Path) -> Request:
    return Request((file,), (), (), device, with_main=False, flags=_FLAGS)


def includes(device: Device) -> str:
    """All of the API. Questions and builds start with the same text, so they share one precompiled header."""
    return "".join(f"#include <{header}>\n" for header in (*_SIMD_HEADERS, *(_SIMT_HEADERS if device.simt else ())))


@functools.lru_cache(maxsize=4096)
def answers(device: Device, definitions: str, questions: tuple[Question, ...]) -> tuple[Answer, ...]:
    names = [f"question{index}" for index in range(len(questions))]
    text = _HELPERS + definitions + "\n" + "".join(map(Question.as_function, questions, names))

    def ask() -> list[Answer]:
        messages = _START_OF_A_MESSAGE.split(_run(device, text, _CHECK))
        about: dict[str, list[str]] = {name: [] for name in names}
        for message in messages:
            named = re.search(r"^(question\d+):", message, re.MULTILINE)
            about[named[1] if named else names[0]].append(message)
        return list(map(_answer, questions, about.values()))

    return tuple(Answer(*fields) for fields in _cached(device, text, ask))


def _answer(question: Question, messages: Sequence[str]) -> Answer:
    if error := next((message for message in messages if re.match(r".*:\d+: (fatal )?error: ", message)), None):
        finding = diagnostics.errors(error.encode())[0]
        kind = "assertion" if "error: static assertion failed" in error else finding.kind
        lacks_arguments = kind == "compile" and _ABOUT_TEMPLATE_ARGUMENTS.search(error)
        return Answer("", error=finding.message, error_kind="template" if lacks_arguments else kind)
    said = "".join(messages)
    if not (shown := _SHOWN.search(said)):
        raise SetupError(f"the compiler failed: {said.strip() or 'it was killed'}")
    conversions = []
    for column, message, type_, canonical in _CONVERSION.findall(said):
        if operand := re.match(r"(?:std::move\()?a(\d+)", question.statement[int(column) - 1 :]):
            conversions.append((int(operand[1]), canonical or type_))
        elif "narrowed" in message or "changes" in message:
            conversions.append((-1, canonical or type_))
    return Answer(shown[1], shown[2] == "true", int(shown[3]), conversions=conversions)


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
        said = _run(device, text, action, precompile)
        if not (found := re.findall(pattern, said, re.MULTILINE)):
            raise SetupError(f"the compiler failed: {said.strip() or 'it was killed'}")
        return found

    return frozenset(_cached(device, repr(action), ask))


def _run(device: Device, text: str, action: Sequence[str], precompile: bool = True) -> str:
    whole = f"#include <spmd/language/prelude.h>\n{includes(device)}{text}"
    done = compile_to_ir.attempt(request_for(device, Path()), UsersPart(), whole, action, precompile)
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
