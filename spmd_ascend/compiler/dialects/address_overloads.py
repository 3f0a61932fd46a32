"""Lets device functions differ only in the address spaces of their parameters.

Method: here `__gm__` and `__ubuf__` are no part of a type, so clang sees one function twice. Each such overload gets a
first parameter of its own. A function with the common signature is added, which looks where its arguments lie and calls
the overload for that. In a program that the vendor's compiler takes, that is the overload which their types choose.
Every line stays where it is.

What it can miss: the overloads' parameters must be spelled alike, and be pointers or references to data. A null pointer
goes to the overload with the fewest qualifiers, or else the last. A constructor's class must be able to leave its
members and bases to their defaults. Templates that are specialised by address space still clash.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from spmd_ascend.compiler.frontend import function_heads
from spmd_ascend.compiler.frontend.function_heads import Head, closing_angle, items
from spmd_ascend.compiler.frontend.tokens import Token, closing, replaced, spelled
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES

_TESTS = {
    "__gm__": "points_into_gm",
    "GM_ADDR": "points_into_gm",
    "__ubuf__": "points_into_ub",
    "__local_mem__": "points_into_ub",
}
"""The function of spmd/language/overloads.h that tells each address space."""

_WITHOUT_SPACE = {"__gm__": "", "__ubuf__": "", "__local_mem__": "", "GM_ADDR": "uint8_t*"}
_NOT_TYPES = {"const", "volatile", "struct", "class", "typename", "enum", "__gm__", "__ubuf__", "__local_mem__"}
_NOT_NAMES = {*_NOT_TYPES, "int", "char", "short", "long", "double", "__restrict", "__restrict__", "GM_ADDR"}

_Spaces = tuple[str, ...]
"""For each parameter and then for `this`, the test of its address space, or "" if it names none."""

_Edit = tuple[int, int, str]


def dispatched(text: str, defines: Sequence[str]) -> str:
    macros = function_heads.macro_words(text, defines)
    groups: dict[tuple[object, ...], list[Head]] = {}
    for head in function_heads.heads(text):
        if not function_heads.expanded(head.specifiers, macros).isdisjoint({*DEVICE_SPACES, "aicore"}):
            groups.setdefault(_signature(head), []).append(head)
    return replaced(text, [edit for number, group in enumerate(groups.values()) for edit in _edits(group, number)])


def _without_default(parameter: Sequence[Token]) -> Sequence[Token]:
    depth = 0
    for index, token in enumerate(parameter):
        depth += {"<": 1, ">": -1}.get(token.text, 0)
        if token.text == "=" and depth == 0:
            return parameter[:index]
    return parameter


def _type_and_name(parameter: Sequence[Token]) -> list[Token]:
    """The parameter without its default, and without attributes such as `[[maybe_unused]]`."""
    declared, kept, index = _without_default(parameter), [], 0
    while index < len(declared):
        if [token.text for token in declared[index : index + 2]] == ["[", "["]:
            index = closing(declared, index) or len(declared)
        else:
            kept.append(declared[index])
        index += 1
    return kept


def _name(parameter: Sequence[Token], not_types: set[str] = _NOT_TYPES) -> Token | None:
    declared = _type_and_name(parameter)
    words = list(takewhile(lambda word: word != "[", (token.text for token in declared)))
    if not words:
        return None
    *before, last = words
    has_type = not not_types.issuperset(before) and before[-1] != "::"
    return declared[len(before)] if has_type and last.isidentifier() and last not in _NOT_NAMES else None


def _plain(tokens: Sequence[Token]) -> str:
    """Their text without address spaces."""
    return re.sub(r"\w+", lambda word: _WITHOUT_SPACE.get(word[0], word[0]), spelled(tokens))


def _signature(head: Head) -> tuple[object, ...]:
    types = [[token for token in _type_and_name(item) if token != _name(item)] for item in head.parameters]
    is_const = any(token.text == "const" for token in head.tokens[head.closing + 1 :][:2])
    # A member's definition may start with its class's template parameters, so only a free function's are numbered.
    own = [] if head.is_in_class or head.is_out_of_line else _template_parameters(head)[0]
    numbers = {name.text: f"#{index}" for index, item in enumerate(own) if (name := _name(item, not_types=set()))}
    words = [[numbers.get(word, word) for word in re.findall(r"\w+|\S", _plain(type_))] for type_ in types]
    return head.scope, head.name, is_const, *map(tuple, words)


def _spaces(head: Head) -> _Spaces:
    parts = [*map(_without_default, head.parameters), head.tokens[head.closing + 1 :][:2]]
    return tuple(next((_TESTS[token.text] for token in part if token.text in _TESTS), "") for part in parts)


def _edits(group: Sequence[Head], number: int) -> Iterator[_Edit]:
    """`group` has the declarations and definitions of one signature."""
    declared: dict[_Spaces, Head] = {}
    for head in group:
        if not head.is_out_of_line:
            declared.setdefault(_spaces(head), head)
    if len(declared) < 2:
        return
    first, *_, last = declared.values()
    tags = {spaces: f"::spmd::Overload<{number}, {index}>" for index, spaces in enumerate(declared)}
    if not (body := _dispatch(first, tags)):
        return
    for head in group:
        if tag := tags.get(_spaces(head)):
            opening = head.tokens[head.opening]
            yield opening.end, opening.end, f"{tag}, " if head.parameters else tag
            if _tagged_name(head) != head.name:
                yield head.tokens[head.name_at].start, head.tokens[head.opening - 1].end, _tagged_name(head)
    if not first.is_in_class:  # so that the code between the overloads can call it
        yield first.end.end, first.end.end, f" {_common_head(first, with_defaults=True)};"
    yield last.end.end, last.end.end, f" {_common_head(first, with_defaults=first.is_in_class)} {{ {body} }}"


def _tagged_name(head: Head) -> str:
    """An operator cannot take one more parameter."""
    return "spmd_operator" if head.tokens[head.name_at].text == "operator" else head.name


def _template_parameters(head: Head) -> tuple[list[list[Token]], int]:
    """Those of the function itself, and the index of the token after them."""
    if head.tokens[0].text != "template":
        return [], 0
    last = closing_angle(head.tokens, 1)
    return items(head.tokens[2:last]), last + 1


def _parameter_names(head: Head) -> list[str]:
    return [name.text if (name := _name(item)) else f"spmd_{index}" for index, item in enumerate(head.parameters)]


def _common_head(head: Head, with_defaults: bool) -> str:
    def declaration(item: Sequence[Token], added_name: str = "") -> str:
        declared = _without_default(item)
        return f"{_plain(declared)} {added_name} {spelled(item[len(declared) :]) if with_defaults else ''}"

    template_parameters, start = _template_parameters(head)
    template = f"template <{', '.join(map(declaration, template_parameters))}> " if start else ""
    names = _parameter_names(head)
    parameters = [declaration(item, "" if _name(item) else names[at]) for at, item in enumerate(head.parameters)]
    before, after = _plain(head.tokens[start : head.opening]), _plain(head.tokens[head.closing + 1 :])
    inline = "" if re.search("inline", before, re.IGNORECASE) else "inline"
    return f"{template}SPMD_CHOOSES_OVERLOAD {inline} {before}({', '.join(parameters)}) {after}"


def _address(parameter: Sequence[Token], name: str) -> str | None:
    words = [token.text for token in _type_and_name(parameter)]
    pointers = sum(word in ("*", "[", "GM_ADDR") for word in words)
    if pointers == 1:
        return name
    return f"__builtin_addressof({name})" if pointers == 0 and "&" in words else None


def _dispatch(head: Head, tags: dict[_Spaces, str]) -> str | None:
    """The statements that choose an overload, or None if the arguments cannot tell."""
    names = _parameter_names(head)
    addresses = [*map(_address, head.parameters, names), "this"]
    differing = [place for place in range(len(addresses)) if len({spaces[place] for spaces in tags}) > 1]
    if not all(addresses[place] for place in differing):
        return None
    *tested, last = sorted(tags, key=lambda spaces: spaces.count(""))
    statements = []
    for spaces in tested:
        tests = [f"::spmd::{spaces[place]}({addresses[place]})" for place in differing if spaces[place]]
        statements.append(f"if ({' && '.join(tests)}) {{ {_call(head, tags[spaces])} }}")
    return " ".join([*statements, _call(head, tags[last])])


def _dots(parameter: Sequence[Token]) -> str:
    return "..." if "..." in spelled(_without_default(parameter)) else ""


def _call(head: Head, tag: str) -> str:
    named = zip(_parameter_names(head), head.parameters, strict=True)
    arguments = ", ".join(
        [f"{tag}()", *(f"static_cast<decltype({name})&&>({name}){_dots(item)}" for name, item in named)]
    )
    if head.is_in_class and head.name == head.scope:
        return f"::new (static_cast<void*>(this)) {head.name}({arguments}); return;"
    given = []
    for item in _template_parameters(head)[0]:
        if not (name := _name(item, not_types=set())):
            break
        given.append(name.text + _dots(item))
    template_arguments = f"<{', '.join(given)}>" if given else ""
    return f"return {_tagged_name(head)}{template_arguments}({arguments});"
