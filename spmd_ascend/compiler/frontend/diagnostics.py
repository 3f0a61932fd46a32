"""Turns what clang and the linker say into findings at the user's own lines, and names what is not emulated.

Method: it parses clang's messages, moves an error inside one of our templates to the user's line that instantiated it,
and looks unknown names up in `api_list`.

What it can miss: a name that is in no family is refused by name only if its namespace or prefix is the vendor's.
Otherwise it gets clang's own error.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from host_runtime.findings import Detail, Finding, Location, printable, source_line
from spmd_ascend.compiler.frontend import api_list
from spmd_ascend.compiler.toolchain.clang import DEVICE_HEADERS, HOST_HEADERS, OPERATOR_NATIVE

_LINE = re.compile(rb"^(.+?):(\d+):(?:\d+:)? (fatal error|error|warning|note): (.*)$", re.MULTILINE)
_UNKNOWN_NAME = re.compile(
    r"(?:undeclared identifier|unknown type name|no (?:member|type|template) named) '(\w+)'"
    r"(?: in (?:namespace )?'(.*?)')?"
)
_NO_MATCH = re.compile(r"no matching (?:member )?(?:function for call to|constructor for initialization of) '(.*?)'")
_ASSERTION = re.compile(r"^static assertion failed(?: due to requirement '.*')?: ")
PROJECT_MACRO = re.compile(r"(ORIG_DTYPE|FORMAT)_\w+")
"""An operator project's framework defines these for each argument of the kernel."""

_FRAMEWORKS_MACRO = re.compile(r"'(\w+_TILING_\w+|TILING_KEY_IS|__tiling_data_ptr__)' macro redefined")
"""A unit test defines these itself, as the vendor's toolkit has them only in a generated file."""

_UNDEFINED = re.compile(r"'(\w+)' is not defined, evaluates to 0")
_VENDOR_FOLDERS = (
    "acl aclnn aclnnop adv_api ascendc basic_api c_api exe_graph graph impl kernel_tiling lib pto register simt_api "
    "tensor_api tiling toolchain utils"
)
_HOST_SIDE_NAMESPACES = ("gert", "fe")
_CUBE = "is part of Cube and Matmul programming, which is not emulated: only vector cores are"
_SIMT_VARIABLES = ("threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize")
_NO_SUCH_FORM = "help: if the manual has this form of"
_API_HAS_IT = "help: Ascend C has that name too"
_TAKEN_NAME = re.compile(
    r"redefinition of|(?:type alias|typedef) redefinition|reference to .* is ambiguous|definition of type .* conflicts"
    r"|(?:target of using )?declaration conflicts with"
)
_MAX_NOTES = 4


@dataclass
class _Diagnostic:
    is_error: bool
    message: str
    location: Location
    notes: list[tuple[str, Location]] = field(default_factory=list)


def _is_emulators(location: Location) -> bool:
    folders = (DEVICE_HEADERS, HOST_HEADERS, OPERATOR_NATIVE)
    return any(Path(location.file).is_relative_to(folder) for folder in folders)


def _parse(output: bytes) -> list[_Diagnostic]:
    found: list[_Diagnostic] = []
    for file, line, severity, text in _LINE.findall(output):
        location, message = Location(os.path.normpath(os.fsdecode(file)), int(line)), printable(text)
        if severity != b"note":
            found.append(_Diagnostic(severity != b"warning", message, location))
        elif found and not message.startswith("expanded from macro 'SPMD_"):
            found[-1].notes.append((message, location))
    return found


def warnings(output: bytes) -> list[Finding]:
    """Those at the user's lines. Of undefined macros, only an operator project's are given, and each only once."""
    findings, macros_named = [], set()
    for warning in _parse(output):
        if warning.is_error or _is_emulators(warning.location) or _FRAMEWORKS_MACRO.match(warning.message):
            continue
        where = Detail("", [warning.location])
        if not (macro := _UNDEFINED.match(warning.message)):
            findings.append(Finding("compile", warning.message, [where], "warning"))
        elif PROJECT_MACRO.match(macro[1]) and macro[1] not in macros_named:
            macros_named.add(macro[1])
            hint = Detail("help: an operator project's framework defines it, as DT_FLOAT16 or FORMAT_ND for example")
            findings.append(Finding("compile", macro[0], [where, hint], "warning"))
    return findings


def errors(output: bytes) -> list[Finding]:
    """An unknown name sets off more errors, so if there are refusals, only they are given."""
    found = list(_without_aftermath(error for error in _parse(output) if error.is_error))
    refusals: dict[str, Finding] = {}
    for error in found:
        if not _is_emulators(error.location) and (message := _refusal(error.message)):
            refusals.setdefault(message, Finding("unsupported", message, [Detail("", [error.location])]))
    return list(refusals.values()) or list(map(_finding, found)) or [Finding("compile", _lines(output))]


def lines_of_errors(output: bytes) -> set[Location]:
    return {error.location for error in _parse(output) if error.is_error}


def on_the_host_side(findings: Iterable[Finding]) -> list[Finding]:
    """Adds a hint to errors that the file has only without the chip's macros."""
    hint = Detail("help: this is the file as the host reads it, where __NPU_ARCH__ and its kin are not defined")
    return [replace(finding, details=[*finding.details, hint]) for finding in findings]


def _without_aftermath(found: Iterable[_Diagnostic]) -> Iterator[_Diagnostic]:
    """Leaves out the errors inside our headers that only follow from a failed static_assert there."""
    has_rejected = False
    for error in found:
        is_inside, rejects = _is_emulators(error.location), _ASSERTION.match(error.message) is not None
        if rejects or not (is_inside and has_rejected):
            yield error
        has_rejected |= is_inside and rejects


def _lines(output: bytes) -> str:
    return "\n  ".join(printable(line) for line in output.splitlines()[:20]) or "the compiler was killed"


def _finding(error: _Diagnostic) -> Finding:
    message = _ASSERTION.sub("", error.message)
    users = [(text, at) for text, at in error.notes if not _is_emulators(at) and not _is_library(at)]
    ours = [at for at in (error.location, *(at for _, at in error.notes)) if _is_emulators(at)]
    if ours and _TAKEN_NAME.match(error.message):
        own = [at for _, at in users[:1]] if _is_emulators(error.location) else [error.location]
        return Finding("compile", message, [Detail("", own), Detail(_API_HAS_IT)])
    if users and (_is_emulators(error.location) or _is_library(error.location)):
        # The error is in a template that the user's line instantiated.
        return Finding("compile", message, [Detail(text, [at]) for text, at in users[:_MAX_NOTES]])
    details = [Detail("", [error.location]), *(Detail(f"note: {text}", [at]) for text, at in users[:_MAX_NOTES])]
    if (name := _NO_MATCH.match(error.message)) and any(_is_emulators(at) for _, at in error.notes):
        details += [Detail(f"note: {text}") for text, at in error.notes[:_MAX_NOTES] if _is_emulators(at)]
        details.append(Detail(f"{_NO_SUCH_FORM} {name[1]}, that form is not emulated"))
    if (unknown := _UNKNOWN_NAME.search(error.message)) and not unknown[2]:
        families = api_list.with_name(unknown[1])
        if headers := dict.fromkeys(family.header for family in families if unknown[1] in family.supported):
            details.append(Detail(f"help: it is in {' or '.join(headers)}, perhaps within a namespace"))
    quoted = b"".join(source_line(at) for detail in details for at in detail.stack)
    if re.search("redefinition|redeclared", error.message) and re.search(rb"__(aicore|gm|ubuf|callee)__", quoted):
        details.append(
            Detail("help: if only their qualifiers differ, this form of overloading is not emulated: rename one")
        )
    if "preprocessor expression" in error.message and b"TILING_KEY_" in quoted:
        details.append(Detail("help: for #if, the key must be given as a define of TILING_KEY_VAR"))
    return Finding("compile", error.message, details)


def is_about_the_api(error: Finding) -> bool:
    """Whether it says that no form of one of our calls or constructors fits."""
    return any(detail.text.startswith(_NO_SUCH_FORM) for detail in error.details)


def clashes_with_the_api(error: Finding) -> bool:
    return bool(error.locations) and any(detail.text == _API_HAS_IT for detail in error.details)


def _is_library(location: Location) -> bool:
    return "/include/c++/" in location.file or "/ziglang/lib/" in location.file


@functools.cache
def _declared() -> set[str]:
    """Every word in the code of our headers."""
    texts = (file.read_text() for folder in (DEVICE_HEADERS, HOST_HEADERS) for file in folder.rglob("*.h"))
    return {word for text in texts for word in re.findall(r"\w+", re.sub(r'//.*|/\*.*\*/|".*"', "", text))}


def _refusal(message: str) -> str | None:
    """What to say if clang's message is about something of the vendor's that is not emulated."""
    if header := re.match(r"'(.*)' file not found", message):
        if re.search("matmul|cube|conv[23]d", header[1]) and header[1].partition("/")[0] in _VENDOR_FOLDERS.split():
            return f"{header[1]} {_CUBE}"
        if re.fullmatch(r"(aclnnop/)?aclnn_\w+\.h", header[1]):
            advice = "give its operator's folder with --operator. The operators that come with CANN are not emulated"
            return f"{header[1]} was not found: {advice}"
        if header[1].startswith("torch_npu/"):
            advice = "give -I the folder `include` beside torch_npu.__file__. If you have, that header is not emulated"
            return f"{header[1]} was not found: {advice}"
        is_vendors = header[1].partition("/")[0] in _VENDOR_FOLDERS.split() or header[1].startswith("kernel_operator")
        return f"{header[1]} was not found: if it is a header of CANN, it is not emulated" if is_vendors else None
    unknown = _UNKNOWN_NAME.search(message)
    if not unknown:
        return None
    name, scope = unknown[1], (unknown[2] or "").partition("<")[0]
    if scope == "matmul":
        return f"matmul::{name} {_CUBE}"
    if scope.partition("::")[0] in _HOST_SIDE_NAMESPACES or scope.startswith("ops::Op"):
        return f"{scope}::{name} is not emulated, or is not a name in CANN"
    if scope and not scope.startswith("AscendC"):
        return None
    if not scope and name in _SIMT_VARIABLES:
        return f"{name} is for SIMT code, and the chosen device has no SIMT"
    shown, families = f"{scope}::{name}" if scope else name, api_list.with_name(name)
    if not scope and (name in _declared() or any(name in family.supported for family in families)):
        return None  # an include or a namespace is missing
    for family in families:
        if name in family.refused and (family.key == "reg") == scope.endswith(("::Reg", "::MicroAPI")):
            return f"{shown}, of the {family.part}, is not emulated: {family.refused[name]}"
    if scope or re.match(r"acl[A-Z]|acl(rt|nn|prof|mdl)|ACL_|asc_|vector_(u?int|float|half|bool)", name):
        return f"{shown} is not emulated yet, or is not a name in Ascend C"
    return None


def link_errors(output: bytes) -> list[Finding]:
    missing = dict.fromkeys(re.findall(rb"undefined (?:reference to `|symbol: )([^'\n]*)", output))
    names = (re.sub(r"^spmd_device\.", "the device function ", printable(name)) for name in missing)
    names = (re.sub(r"^spmd_kernel_", "the kernel ", name) for name in names)
    findings = [Finding("link", f"{name} is used, but none of the files defines it") for name in names]
    return findings or [Finding("link", _lines(output))]
