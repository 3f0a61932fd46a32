"""Lets GET_TILING_DATA read the struct that ASCENDC_TPL_TILING_STRUCT_SEL gives a kernel's instance.

The vendor's framework compiles a file once for each instance, with that struct as its only one. Here all instances are
compiled together.

Method: each kernel's body is made to start with its own template arguments and a copy of the ASCENDC_TPL_SEL list, from
which spmd/language/tiling_structs.h chooses. The copy is needed because the list may come before the structs that it
names. Every line stays where it is.

What it can miss: it works before macros are expanded, so it does not see a kernel or a list that a macro defines.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from spmd_ascend.compiler.frontend.function_heads import closing_angle, expanded, items, macro_words
from spmd_ascend.compiler.frontend.tokens import Token, closing, replaced, spelled, tokenize

_GET = re.compile(r"\bGET_TILING_DATA\b")
_OWN_GET = re.compile(r"^#define GET_TILING_DATA\b", re.MULTILINE)


def choose_by_instance(text: str) -> str:
    if "ASCENDC_TPL_TILING_STRUCT_SEL" not in text or not _GET.search(text) or _OWN_GET.search(text):
        return text
    tokens = tokenize(text, whole_directives=True)
    selections = _selections(tokens)
    edits = [(use.start(), use.end(), "SPMD_GET_TILING_DATA_OF_INSTANCE") for use in _GET.finditer(text)]
    if not selections:
        return replaced(text, edits)
    for body, arguments in _kernels(tokens):
        numbers = ", ".join(f"::spmd::tiling_structs::number_of<{argument}>()" for argument in arguments)
        start = f"SPMD_TILING_INSTANCE({numbers}); SPMD_TILING_SELECTIONS({selections if arguments else ''});"
        edits.append((body, body, start))
    return replaced(text, [*edits, *_without_undefs(text, selections)])


def _without_undefs(text: str, selections: str) -> Iterator[tuple[int, int, str]]:
    """The copy of the list needs its macros, which some files undefine right after it."""
    needed = expanded(set(re.findall(r"\w+", selections)), macro_words(text))
    for undef in re.finditer(r"^#undef (\w+)", text, re.MULTILINE):
        if undef[1] in needed and not re.search(rf"^#define {undef[1]}\b", text[undef.end() :], re.MULTILINE):
            yield undef.start(), undef.end(), ""


def _selections(tokens: Sequence[Token]) -> str:
    """What is in the brackets of ASCENDC_TPL_SEL."""
    for index, token in enumerate(tokens):
        if token.text == "ASCENDC_TPL_SEL" and (last := closing(tokens, index + 1)):
            return spelled(tokens[index + 2 : last])
    return ""


def _kernels(tokens: Sequence[Token]) -> Iterator[tuple[int, list[str]]]:
    """For each kernel's definition: where its body starts, and how the body can name its template arguments."""
    start = 0
    for index, token in enumerate(tokens):
        if token.text in (";", "{", "}"):
            head, start = tokens[start:index], index + 1
            if token.text == "{" and any(word.text == "__global__" for word in head):
                yield token.end, _template_arguments(head)


def _template_arguments(head: Sequence[Token]) -> list[str]:
    words = [token.text for token in head]
    if "template" not in words:
        return []
    opening = words.index("template") + 1
    if parameters := _in_angles(head[opening:]):
        return list(map(_name_of, parameters))
    is_specialised = "<" in words[opening + 1 :]
    return list(map(spelled, _in_angles(head[words.index("<", opening + 1) :]))) if is_specialised else []


def _in_angles(tokens: Sequence[Token]) -> list[list[Token]]:
    """The items of the list that the first token opens."""
    return items(tokens[1 : closing_angle(tokens, 0)])


def _name_of(parameter: Sequence[Token]) -> str:
    """The name of a template parameter. One with no name gives `void`, which matches no list."""
    words = [token.text for token in parameter]
    declaration = words[: words.index("=")] if "=" in words else words
    return declaration[-1] if len(declaration) > 1 else "void"
