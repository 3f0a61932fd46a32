"""Finds the functions that the user's text declares in namespaces and classes, before any macro is expanded.

Method: tokens are gathered up to each `;` or `{`. They are a function's head if they have a parameter list, which is
the last pair of brackets that follows a name. Bodies are skipped, and namespaces and classes are entered.

What it can miss: this is no parser. It does not see a function that a macro declares, and takes a variable with an
initialiser in brackets for a function. So it is used only on names that the compiler has complained of.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from spmd_ascend.compiler.frontend.tokens import ANGLE_DEPTH_CHANGE, Token, closing, depth_change, tokenize

_CLASS_KEYS = {"class", "struct", "union"}
_ACCESS = {"public", "protected", "private"}
_NOT_FUNCTIONS = {"noexcept", "throw", "decltype", "alignas", "requires", "static_assert", "__attribute__"}
_DEFINE = re.compile(r"^#define (\w+)(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Head:
    """`tokens` end before the body, the initialisers or the `;`. The other numbers are indices into them.

    `scope` is the innermost class or namespace. `end` is the last token of the whole declaration.
    """

    tokens: Sequence[Token]
    name_at: int
    opening: int
    closing: int
    scope: str
    is_in_class: bool
    body: Token | None
    end: Token

    @property
    def name(self) -> str:
        return "".join(token.text for token in self.tokens[self.name_at : self.opening])

    @property
    def is_out_of_line(self) -> bool:
        return self.name_at > 0 and self.tokens[self.name_at - 1].text == "::"

    @property
    def parameters(self) -> list[list[Token]]:
        return items(self.tokens[self.opening + 1 : self.closing])

    @property
    def specifiers(self) -> set[str]:
        """The words outside the parameter list."""
        return {token.text for token in (*self.tokens[: self.name_at], *self.tokens[self.closing + 1 :])}


def items(tokens: Sequence[Token]) -> list[list[Token]]:
    """Splits a list of parameters at its own commas."""
    found: list[list[Token]] = [[]]
    brackets = angles = 0
    for token in tokens:
        brackets += depth_change(token.text)
        if brackets == 0:
            angles = max(angles + ANGLE_DEPTH_CHANGE.get(token.text, 0), 0)
        if token.text == "," and brackets == angles == 0:
            found.append([])
        else:
            found[-1].append(token)
    return list(filter(None, found))


def closing_angle(tokens: Sequence[Token], opening: int) -> int:
    """The `>` that ends the `<` at `opening`, or else the last token."""
    brackets = angles = 0
    for index in range(opening, len(tokens)):
        brackets += depth_change(tokens[index].text)
        if brackets == 0:
            angles += ANGLE_DEPTH_CHANGE.get(tokens[index].text, 0)
        if angles == 0:
            return index
    return len(tokens) - 1


def macro_words(text: str, defines: Sequence[str] = ()) -> dict[str, set[str]]:
    """The words in the value of each macro of the text, and of each -D."""
    words: dict[str, set[str]] = {}
    for name, value in (*_DEFINE.findall(text), *(define.partition("=")[::2] for define in defines)):
        words.setdefault(name, set()).update(re.findall(r"\w+", value))
    return words


def expanded(words: set[str], macros: Mapping[str, set[str]]) -> set[str]:
    """Those words, and all that they may expand to."""
    found, waiting = set(words), list(words)
    for word in waiting:
        new = macros.get(word, set()) - found
        found |= new
        waiting += new
    return found


def heads(text: str) -> Iterator[Head]:
    tokens = [token for token in tokenize(text, whole_directives=True) if not token.text.startswith("#")]
    scopes = [("", False)]
    start = index = 0
    while index < len(tokens):
        word = tokens[index].text
        if word in ("(", "["):
            index = closing(tokens, index) or len(tokens)
        elif word == "}":
            scopes, start = scopes[:-1] or scopes, index + 1
        elif word == ":" and tokens[index - 1].text in _ACCESS:
            start = index + 1
        elif word == "{" and (scope := _scope_opened(tokens[start:index], scopes[-1][0])):
            scopes.append(scope)
            start = index + 1
        elif word in ("{", ";"):
            last = index if word == ";" else closing(tokens, index) or len(tokens) - 1
            if word == ";" or not _is_inside_head(tokens, last):
                body = tokens[index] if word == "{" else None
                if head := _head(tokens[start:index], scopes[-1], body, tokens[last]):
                    yield head
                start = last + 1
            index = last
        index += 1


def _is_inside_head(tokens: Sequence[Token], brace: int) -> bool:
    """Whether the closing `brace` ends a member's initialiser or a template's argument, and no body."""
    return brace + 1 < len(tokens) and tokens[brace + 1].text in (",", "{", ">", ".")


def _outside_brackets(tokens: Sequence[Token]) -> Iterator[int]:
    """The indices of the tokens outside all brackets and angles, with each opening one. An operator is its keyword."""
    index = 0
    while index < len(tokens):
        yield index
        word = tokens[index].text
        if word == "operator":
            index = next((at for at in range(index + 2, len(tokens)) if tokens[at].text == "("), len(tokens)) - 1
        elif word == "<":
            index = closing_angle(tokens, index)
        elif depth_change(word) > 0:
            index = closing(tokens, index) or len(tokens)
        index += 1


def _scope_opened(tokens: Sequence[Token], outer: str) -> tuple[str, bool] | None:
    """The name of the scope that a brace after these tokens opens, and whether it is a class."""
    words = [tokens[index].text for index in _outside_brackets(tokens)]
    if words[-2:-1] == ["extern"]:
        return outer, False
    if "namespace" in words:
        return words[-1], False
    if _CLASS_KEYS.isdisjoint(words) or "enum" in words or "=" in words or words[-1] in ("(", "const"):
        return None
    declared = words[: words.index(":")] if ":" in words else words
    return [word for word in declared if word.isidentifier() and word != "final"][-1], True


def _head(tokens: Sequence[Token], scope: tuple[str, bool], body: Token | None, end: Token) -> Head | None:
    outside = list(_outside_brackets(tokens))
    name_at = opening = None
    scope_name, is_in_class = scope
    for place, index in enumerate(outside):
        word, before = tokens[index].text, tokens[outside[place - 1]].text if place else ""
        if word == "=" or (word == ":" and opening):
            tokens = tokens[:index]
            break
        if word == "->":
            break
        if word == "::" and before:
            scope_name = tokens[outside[place - 2]].text if before == "<" else before
        elif word == "(" and before.isidentifier() and before not in _NOT_FUNCTIONS:
            name_at, opening = outside[place - 1], index
    if name_at is None or opening is None or not (last := closing(tokens, opening)):
        return None
    is_out_of_line = name_at > 0 and tokens[name_at - 1].text == "::"
    return Head(tokens, name_at, opening, last, scope_name if is_out_of_line else scope[0], is_in_class, body, end)
