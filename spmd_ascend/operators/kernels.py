"""Builds an operator's kernel for one variant of its types and one tiling key, as the vendor's framework would.

Method: a generated header comes before the kernel's file. It has the macros for the types, the key, and the tiling
structs. It leaves out the macros that the kernel never names, so variants that differ only in those share one build.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from host_runtime import program
from host_runtime.device import Device
from host_runtime.errors import CallError, Code, refusal
from host_runtime.findings import PORTABILITY, Detail, Finding, numbered
from spmd_ascend.bindings.calls import Variant
from spmd_ascend.bindings.kernels import request_for, unqualified
from spmd_ascend.compiler import build
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import reading, tokens
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.operators import element_types, kernel_text
from spmd_ascend.operators.calls import Call
from spmd_ascend.operators.definition import Definition, snake_case
from spmd_ascend.operators.kernel_text import KernelText
from spmd_ascend.operators.layout import chips

_HEADER = "<operator>"
_KEY = "TILING_KEY_VAR"


class BuiltKernel(NamedTuple):
    program: program.Program
    kernel: program.Kernel


def kernel_name(definition: Definition) -> str:
    return definition.settings.get("opInterface.value") or definition.snake_name


def kernel_file(definition: Definition, candidates: Sequence[Path]) -> Path:
    """The file that the definition names, or else the first that defines the kernel. Raises CompileError."""
    name = kernel_name(definition)
    stem = definition.settings.get("opFile.value")
    by_name = [file for file in candidates if file.stem == (stem or definition.snake_name)]
    head = re.compile(rb"\bvoid\s+%b\s*\(" % re.escape(name.encode()))
    defining = [file for file in candidates if head.search(reading.content_of(file))]
    for file in [*by_name, *defining] if stem else [*defining, *by_name]:
        return file
    message = f"the operator {definition.name} has no kernel: no file of its project defines the function {name}"
    raise CompileError([Finding("compile", message, [Detail("it is registered at", [definition.location])])])


class Instance:
    """The kernel for one variant and one key. Making it raises CallError if a device would have no such kernel.

    `request` has the kernel's file, and `call` is any call that needs this instance.
    """

    def __init__(
        self, definition: Definition, request: Request, structs: str, variant: int, key: int, call: Call
    ) -> None:
        self._definition, self._name = definition, kernel_name(definition)
        names = [parameter.name for parameter in definition.parameters]
        macros = {**_type_macros(definition, variant, names), _KEY: f"{key}UL"}
        (whole,) = build.SourceFiles().sources(_with_header(request, macros, structs))
        own_names = kernel_text.parameter_names(whole.reading.device.text, self._name)
        by_own_names = _those_named(_type_macros(definition, variant, own_names), whole, request.defines)
        if by_own_names.keys() - macros.keys():
            macros = by_own_names | macros
            (whole,) = build.SourceFiles().sources(_with_header(request, macros, structs))
        text = KernelText(whole)
        instance = ""
        if text.lists:
            instance = self._instance_for(key, call, text)
            structs = "\n".join([*_types_by_number(), structs])
        else:
            self._check_key(key, text)
        request = _with_header(request, _those_named(macros, whole, request.defines), structs)
        self.request = dataclasses.replace(request, instance=instance)

    def _instance_for(self, key: int, call: Call, text: KernelText) -> str:
        declared = Detail("its template arguments are declared at", text.location_of("ASCENDC_TPL_ARGS_DECL"))
        try:
            arguments = text.lists.arguments(key)
            is_selected = arguments is not None and text.lists.selects(arguments, call)
        except ValueError as error:
            raise CompileError([Finding("compile", f"in the lists of template keys, {error}", [declared])]) from None
        if arguments is None:
            raise self._no_kernel(f"the key {key}, which stands for no template arguments of the kernel", declared)
        if not is_selected:
            listed = ", ".join(f"{name} = {value}" for name, value in arguments)
            where = Detail("the instances are listed at", text.location_of("ASCENDC_TPL_SEL"))
            raise self._no_kernel(f"the template arguments {listed}, which ASCENDC_TPL_SEL does not list", where)
        are_types = text.which_are_types(self._name)
        spelled = [
            element_types.numbered(value).in_kernel if is_type else str(value)
            for (_, value), is_type in zip(arguments, are_types, strict=False)
        ]
        return f"{self._name}<{', '.join(spelled)}>" if are_types else ""

    def _check_key(self, key: int, text: KernelText) -> None:
        tested = text.tested_keys()
        if tested and key not in tested:
            where = Detail(f"the kernel tests {numbered('key', tested)}, from", text.location_of("TILING_KEY_IS"))
            raise self._no_kernel(f"the key {key}, which no TILING_KEY_IS of the kernel tests", where)

    def _no_kernel(self, chosen: str, where: Detail) -> CallError:
        message = f"the tiling of {self._definition.name} has chosen {chosen}, so a device has no kernel for the call"
        return refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, where, kind="launch")


def build_kernel(definition: Definition, request: Request, variant: Variant) -> BuiltKernel:
    """`request` is an Instance's. Raises CompileError."""
    request = request_for(variant, request)
    name = kernel_name(definition)
    about_the_chip = _warnings_about_the_chip(definition, request.device)
    try:
        sources = build.SourceFiles().sources(request)
        built = build.Build([_for_the_device(source, name) for source in sources]).program()
    except CompileError as error:  # another chip is a likely cause
        raise CompileError([*error.findings, *about_the_chip]) from None
    found = [kernel for kernel in built.kernels if unqualified(kernel) == name]
    if len(found) != 1:
        message = f"{request.files[0].name} must have one kernel named {name}, for the operator {definition.name}"
        hint = Detail(f"it has {', '.join(kernel.name for kernel in built.kernels) or 'none'}")
        raise CompileError([Finding("compile", message, [hint])])
    warnings = (*built.warnings, *about_the_chip)
    return BuiltKernel(dataclasses.replace(built, warnings=warnings), found[0])


def _warnings_about_the_chip(definition: Definition, device: Device) -> list[Finding]:
    if chips.is_meant_for(definition, device):
        return []
    message = f"{definition.name} is for {', '.join(definition.chips)}, so {device.name} has no kernel for it"
    return [Finding(PORTABILITY, message, [Detail("it is registered at", [definition.location])], "warning")]


def _for_the_device(source: Source, kernel: str) -> Source:
    def edited(part: UsersPart) -> UsersPart:
        text = kernel_text.with_one_kernel(kernel_text.without_launchers(part.text), kernel)
        return dataclasses.replace(part, text=text)

    read = source.reading
    device = edited(read.device)
    if device.text == read.device.text:
        return source
    host, digest = read.host and edited(read.host), cache.digest([read.digest, device.text])
    return source._replace(reading=dataclasses.replace(read, device=device, host=host, digest=digest))


def _type_macros(definition: Definition, variant: int, names: Sequence[str]) -> dict[str, str]:
    """`names` are for the parameters, in order. An input comes before an output of the same name."""
    macros: dict[str, str] = {}
    for parameter, spelled in zip(definition.parameters, names, strict=False):
        element_type = parameter.types[variant]
        for name in dict.fromkeys([spelled.upper(), snake_case(spelled).upper()]):
            if name.isidentifier() and f"ORIG_DTYPE_{name}" not in macros:
                macros[f"ORIG_DTYPE_{name}"] = element_type.enumerator
                macros[f"FORMAT_{name}"] = str(parameter.formats[variant])
                if element_type.in_kernel:
                    macros[f"DTYPE_{name}"] = element_type.in_kernel
    return macros


def _those_named(macros: dict[str, str], source: Source, defines: Sequence[str]) -> dict[str, str]:
    """A word that a macro's name starts with counts too, where it is pasted to another."""
    files = [file for file in source.reading.opened if Path(file).name != _HEADER]
    text = "\n".join([*(tokens.decode(reading.content_of(file)) for file in files), *defines])
    words = set(re.findall(r"\w+", text))
    if not words.isdisjoint({"TILING_KEY_IS", "TILING_KEY_LIST"}):
        words.add(_KEY)
    pasted = tuple(re.findall(r"\b(\w+)\s*##", text))
    return {name: value for name, value in macros.items() if name in words or name.startswith(pasted)}


def _types_by_number() -> list[str]:
    """TypeFromId comes with template keys. Shipped kernels give it numbers of their own too, so it takes any."""
    return [
        "template <int> struct TypeFromId { using type = void; };",
        *(
            f"template <> struct TypeFromId<{one.number}> {{ using type = {one.in_kernel}; }};"
            for one in element_types.ALL
            if one.in_kernel
        ),
    ]


def _with_header(request: Request, macros: dict[str, str], structs: str) -> Request:
    """The toolchain's headers come first, so that all variants share them precompiled. The user's -D wins."""
    given = {re.split(r"[=(]", define)[0] for define in request.defines}
    lines = ['#include "kernel_operator.h"', '#include "spmd/language/type_numbers.h"']
    for name, value in macros.items():
        if name not in given:
            lines += [f"#undef {name}", f"#define {name} {value}"]
    text = "\n".join([*lines, structs, ""])

    def write(folder: Path) -> None:
        (folder / _HEADER).write_text(text)

    header = cache.entry(cache.digest(["operator", text]), write) / _HEADER
    return dataclasses.replace(request, include_flags=("-include", str(header), *request.include_flags))
