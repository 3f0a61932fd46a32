"""The user's own files of one translation unit, for the few facts that do not reach the IR."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping

from host_runtime.findings import Location
from spmd_ascend.compiler.tokens import Token, decode, tokenize

_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|.)*)", re.MULTILINE)


class Sources:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._texts = {name: decode(content) for name, content in files.items()}
        self._tokens: dict[str, list[Token]] = {}

    def __contains__(self, file: str) -> bool:
        return file in self._texts

    @functools.cached_property
    def _macros(self) -> dict[str, set[str]]:
        found = (match for text in self._texts.values() for match in _DEFINITION.finditer(text))
        return {match[1]: set(re.findall(r"\w+", match[2])) for match in found}

    def _on_line(self, location: Location) -> tuple[list[Token], range]:
        """The file's tokens, and which of them are on the line."""
        if location.file not in self._tokens:
            self._tokens[location.file] = tokenize(self._texts.get(location.file, ""))
        tokens, line = self._tokens[location.file], operator.attrgetter("line")
        return tokens, range(*(find(tokens, location.line, key=line) for find in (bisect_left, bisect_right)))

    def around(self, name: str, location: Location) -> tuple[list[str], list[str]]:
        """The statement's tokens before and after the first `name` on that line, the nearest first."""
        tokens, on_line = self._on_line(location)
        return next((_statement(tokens, index) for index in on_line if tokens[index].text == name), ([], []))

    def declared_with(self, word: str, name: str, location: Location) -> bool:
        """Whether the declaration of `name` there has `word`, written out or from a macro, which may make the name."""
        tokens, on_line = self._on_line(location)
        sides = [side for index in on_line if tokens[index].text == name for side in _statement(tokens, index)]
        words = set(itertools.chain(*sides)) or {tokens[index].text for index in on_line}
        while more := {inner for outer in words for inner in self._macros.get(outer, ())} - words:
            words |= more
        return word in words


def _statement(tokens: list[Token], at: int) -> tuple[list[str], list[str]]:
    before = (tokens[index].text for index in range(at - 1, -1, -1))
    after = (tokens[index].text for index in range(at + 1, len(tokens)))
    return _up_to_boundary(before), _up_to_boundary(after)


def _up_to_boundary(texts: Iterable[str]) -> list[str]:
    """Includes the `;` or the brace that ends them."""
    taken = []
    for text in texts:
        taken.append(text)
        if text in (";", "{", "}"):
            break
    return taken
