"""Takes torch and pybind11 out of the source that an object carries, as its kernels are compiled again to run.

Method: the text of those libraries' headers is left out, and then each declaration that no longer compiles, unless it
is device code. Kernel templates that the lost code launched are instantiated by name. The result is compiled, and is
used only if all device code comes out the same as before.

What it can miss: if device code needs something of those libraries, such as at::Half, the object carries all the text.
Its kernels are then as right, but slower to build.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence

from host_runtime import host_libraries
from host_runtime.findings import Location
from spmd_ascend.compiler import ir, sides
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import compile_to_ir, diagnostics, instances
from spmd_ascend.compiler.frontend.reading import Reading, Source
from spmd_ascend.compiler.frontend.rewrite import rewrite
from spmd_ascend.compiler.frontend.tokens import MARKER, Token, closing, replaced, tokenize
from spmd_ascend.compiler.frontend.users_part import Lines, UsersPart, path_in
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import device_links
from spmd_ascend.compiler.request import Request

_INCLUDE = re.compile(r"^#include <.*>\n", re.MULTILINE)
_DEVICE_QUALIFIERS = {*DEVICE_SPACES, "__global__"}
_CONTINUES_AFTER_BRACE = {";", ",", "{", ">", ".", "(", ")"}
_NUMBERED_BY_THE_FILE = re.compile(r" #\d+|, !\S+ !\d+| !dbg !\d+|^ +#dbg_.*\n", re.MULTILINE)
_GLOBAL_OR_TYPE = re.compile(rf"[@%]{ir.NAME}")


def source_of(compiled: sides.Compiled) -> Source:
    """A source with the same device code. It is the compiled one itself, unless a smaller one is found."""
    source, unit = compiled.source, compiled.device
    whole = source.reading.device
    named = {file: is_library for file, is_library in whole.named.items() if not host_libraries.has(file)}
    if named == whole.named:
        return source
    request = dataclasses.replace(source.request, with_main=False)
    templates = [name for name in map(unit.debug.qualified_name, unit.kernels) if "<" in name]
    templates = [name for name in templates if f"&{name};" not in whole.text]  # `sides` has named some already
    expected = _device_code(unit)
    for keeps_includes in (False, True):
        part = dataclasses.replace(whole, text=_without_libraries(whole.text, keeps_includes), named=named)
        part.text = _without_what_fails(request, part) + instances.text_that_uses(*templates)
        reading = Reading(part, source.reading.digest, is_hosts_too=False)
        try:
            smaller = sides.compile_both(Source(request, reading, source.number))
        except CompileError:
            continue
        if _device_code(smaller.device) == expected:
            return source._replace(reading=reading)
    return source


def _without_libraries(text: str, keeps_includes: bool) -> str:
    """With `keeps_includes`, it still has the system's headers that they include, which the user's code may rely on."""
    markers = list(re.finditer(MARKER, text, re.MULTILINE))
    edits = []
    for marker, end in zip(markers, [*(later.start() for later in markers[1:]), len(text)], strict=True):
        if host_libraries.has(path_in(marker)):
            kept = _INCLUDE.findall(text, marker.end(), end) if keeps_includes else []
            edits.append((marker.start(), end, "".join(kept)))
    return replaced(text, edits)


def _without_what_fails(request: Request, part: UsersPart) -> str:
    """Blanks take the place of those declarations, so all else keeps its line and column."""
    text, lines = part.text, Lines(part.text)
    removable = [tokens for tokens in _declarations(text) if not any(t.text in _DEVICE_QUALIFIERS for t in tokens)]
    while True:
        done = compile_to_ir.attempt(request, part, rewrite(text), ["-fsyntax-only", "-w", "-ferror-limit=0"])
        errors = diagnostics.lines_of_errors(done.stderr)
        failing = [tokens for tokens in removable if _covers_any(lines, tokens, errors)]
        if not failing:
            return text
        removable = [tokens for tokens in removable if tokens not in failing]
        blanks = [(token.start, token.end, re.sub(".", " ", token.text)) for tokens in failing for token in tokens]
        text = replaced(text, blanks)


def _covers_any(lines: Lines, tokens: Sequence[Token], places: set[Location]) -> bool:
    first, last = lines.at(tokens[0].start), lines.at(tokens[-1].start)
    return any(place.file == first.file and first.line <= place.line <= last.line for place in places)


def _declarations(text: str) -> Iterator[list[Token]]:
    """Those of the file and of its namespaces. A class is one declaration."""
    tokens = [token for token in tokenize(text, whole_directives=True) if not token.text.startswith("#")]
    words = [token.text for token in tokens] + [""]
    start = index = 0
    while index < len(tokens):
        word = words[index]
        if word == "}" or (word == "{" and ("namespace" in words[start:index] or words[index - 2] == "extern")):
            start = index + 1
        else:
            if word in ("(", "[", "{"):
                index = closing(tokens, index) or len(tokens) - 1
            if word == ";" or (word == "{" and words[index + 1] not in _CONTINUES_AFTER_BRACE):
                yield tokens[start : index + 1]
                start = index + 1
        index += 1


def _device_code(unit: Unit) -> list[str]:
    """All that its kernels and exported device functions reach, in a form that the rest of the file does not affect.

    Clang numbers private constants and types of the same name as it meets them, so they are numbered anew.
    """
    module = unit.module
    types = dict(line.split(" = ", 1) for line in module.type_definitions().splitlines())
    numbers: dict[str, str] = {}

    def renamed(match: re.Match[str]) -> str:
        name = match[0]
        if name not in types and not (name in module.variables and module.linkage(name) == "private"):
            return name
        if name not in numbers:
            numbers[name] = f"{name[0]}<{len(numbers)}>"
            if name in types:
                texts.append(types[name])
        return numbers[name]

    texts = []
    for symbol in module.reachable(sorted({*unit.kernels, *device_links.offers(unit)})):
        definition = module.functions[symbol].text() if symbol in module.functions else module.variables[symbol]
        texts.append(_NUMBERED_BY_THE_FILE.sub("", definition) + repr(unit.tags[symbol]))
    return [_GLOBAL_OR_TYPE.sub(renamed, text) for text in texts]  # `renamed` adds to the list as it is read
