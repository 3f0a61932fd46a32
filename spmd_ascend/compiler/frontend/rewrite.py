"""Makes the user's text acceptable to stock clang, keeping every line where it is.

Method: it edits tokens, before macros are expanded.
- `kernel<T><<<parts>>>(args)` becomes `(::spmd::configure(parts), kernel<T>(args), SPMD_LAUNCHED)`. That is a real
  call, so overloads, deduction and conversions work as usual.
- The block after `__VEC_SCOPE__` gets a semicolon, as that macro makes it the end of an expression.
- `[aicore]` and `[host, aicore]`, the vendor compiler's own spellings of qualifiers, become our annotations.
- A program's own empty definition of a qualifier is dropped. Tests for the vendor's CPU mode have those, and without
  the qualifiers nothing would say where code runs.

What it can miss: a launch whose pieces come from different macros, such as one that has only the `<<<...>>>`. Clang
then reports a syntax error on that line.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from spmd_ascend.compiler.frontend import tiling_structs
from spmd_ascend.compiler.frontend.tokens import (
    ANGLE_DEPTH_CHANGE,
    MARKER,
    OPENER,
    Token,
    closing,
    depth_change,
    replaced,
    tokenize,
)

_SCOPE = "__VEC_SCOPE__"
_BRACKETED = re.compile(r"\[ *(host *, *)?aicore *\]")
_ERASED_QUALIFIER = re.compile(
    r"^#(?:define|undef) __(?:aicore|global|gm|ubuf|vector|host|callee|sim[dt]_vf|sim[dt]_callee)__ *$", re.MULTILINE
)
_MACRO_HEAD = re.compile(r"#define \w+\((.*?)\)")
_JOINERS = {"::", ".", "->", "##"}
_NOT_NAMES = {"if", "else", "while", "for", "do", "switch", "return", "constexpr", "operator"}
_LINE_END = re.compile(rf"{MARKER}|\n", re.MULTILINE)


def rewrite(text: str) -> str:
    text = _ERASED_QUALIFIER.sub("", tiling_structs.choose_by_instance(text))
    if "<<<" not in text and _SCOPE not in text and not _BRACKETED.search(text):
        return text
    tokens = tokenize(text)
    edits = [edit for index, token in enumerate(tokens) if token.text == "<<<" for edit in _edits(text, tokens, index)]
    edits += [(end, end, ";") for end in _scope_ends(tokens)]
    edits += _qualifiers(text, tokens)
    return replaced(text, edits)


def is_launched(text: str, name: str) -> bool:
    """Whether a launch may name that kernel. In a macro, any launch may."""
    return any(launched in (name, "") for launched, _, _ in _launches(text))


def with_converting_launches(text: str, names: Collection[str]) -> str:
    """The launches that may name those kernels then go through `converting`, of spmd/abi/launch.h."""
    edits = []
    for name, start, end in _launches(text) if names else ():
        if not name or name in names:
            edits += [(start, start, " ::spmd::converting("), (end, end, ")")]
    return replaced(text, edits)


def _launches(text: str) -> Iterator[tuple[str, int, int]]:
    """Each one's plain name of the kernel, or "" if a macro's argument gives that, and where its callee lies."""
    tokens = tokenize(text)
    for index, token in enumerate(tokens):
        if token.text == "<<<" and (first := _callee_start(tokens, index - 1)) is not None:
            name = tokens[_opening(tokens, index - 1) - 1 if tokens[index - 1].text == ">" else index - 1]
            macro = _MACRO_HEAD.match(text, text.rfind("\n", 0, name.start) + 1)
            is_argument = macro and name.text in re.findall(r"\w+", macro[1])
            yield "" if is_argument else name.text, tokens[first].start, tokens[index - 1].end


def _scope_ends(tokens: Sequence[Token]) -> list[int]:
    blocks = [index for index in range(1, len(tokens)) if (tokens[index - 1].text, tokens[index].text) == (_SCOPE, "{")]
    return [tokens[last].end for index in blocks if (last := closing(tokens, index))]


def _qualifiers(text: str, tokens: Sequence[Token]) -> Iterator[tuple[int, int, str]]:
    """The edits for `[aicore]`. Unlike an index or a lambda's capture, a name or the end of a #define follows it."""
    for index, token in enumerate(tokens):
        if token.text == "[" and (match := _BRACKETED.match(text, token.start)):
            following = index + (5 if match[1] else 3)
            after = tokens[following : following + 1]
            if not after or after[0].text.isidentifier() or after[0].text == "#":
                host_tag = ' SPMD_TAG("__host__")' if match[1] else ""
                yield token.start, match.end(), f'{host_tag} SPMD_TAG("__aicore__")'


def _edits(text: str, tokens: Sequence[Token], opening: int) -> list[tuple[int, int, str]]:
    """The edits for the launch whose `<<<` is at `opening`. What is not a whole launch is left for clang to refuse."""
    first = _callee_start(tokens, opening - 1)
    arguments = _arguments_start(tokens, opening + 1)
    last = arguments and closing(tokens, arguments)
    if first is None or not arguments or not last:
        return []
    start, end = tokens[first].start, tokens[opening].end
    line_ends = "".join(match[0] for match in _LINE_END.finditer(text, start, end))
    callee = "".join(
        token.text + (" " if token.end < following.start else "")
        for token, following in zip(tokens[first:opening], tokens[first + 1 :], strict=False)
    )
    return [
        (start, end, f"(::spmd::configure({line_ends}"),
        (tokens[arguments - 3].start, tokens[arguments - 1].end, f"), {callee}"),
        (tokens[last].end, tokens[last].end, ", SPMD_LAUNCHED)"),
    ]


def _arguments_start(tokens: Sequence[Token], index: int) -> int | None:
    """The `(` after `>>>`."""
    while index < len(tokens) and tokens[index].text != ";":
        if tokens[index].text == "(" and _ends_parts(tokens[index - 3 : index]):
            return index
        if tokens[index].text in OPENER.values():
            index = closing(tokens, index) or len(tokens)
        index += 1
    return None


def _ends_parts(three: Sequence[Token]) -> bool:
    return [token.text for token in three] == [">"] * 3 and three[2].start == three[0].start + 2


def _opening(tokens: Sequence[Token], last: int) -> int:
    """The partner of the closing bracket or `>` at `last`, or -1. Within brackets, `<` and `>` are comparisons."""
    brackets = angles = 0
    for index in range(last, -1, -1):
        text = tokens[index].text
        brackets -= depth_change(text)
        if brackets == 0:
            angles -= ANGLE_DEPTH_CHANGE.get(text, 0)
        if brackets < 0:
            break
        if brackets == angles == 0:
            return index
    return -1


def _is_name(tokens: Sequence[Token], index: int) -> bool:
    if index < 0 or not tokens[index].text.isidentifier() or tokens[index].text in _NOT_NAMES:
        return False
    return [token.text for token in tokens[max(index - 2, 0) : index]] != ["#", "define"]


def _callee_start(tokens: Sequence[Token], last: int) -> int | None:
    """The first token of the postfix expression that ends at `last`."""
    if last < 0:
        return None
    if tokens[last].text in (">", "]", ")"):
        opening = _opening(tokens, last)
        if opening < 0:
            return None
        if tokens[last].text == ")" and not _is_name(tokens, opening - 1):
            return opening
        return _callee_start(tokens, opening - 1)
    if not _is_name(tokens, last):
        return None
    joiner = last - 2 if last and tokens[last - 1].text == "template" else last - 1
    if joiner < 0 or tokens[joiner].text not in _JOINERS:
        return last
    if tokens[joiner].text == "::" and not _is_name(tokens, joiner - 1) and tokens[joiner - 1].text != ">":
        return joiner
    return _callee_start(tokens, joiner - 1)
