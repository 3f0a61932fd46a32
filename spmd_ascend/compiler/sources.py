"""The user's own files of one translation unit, for the few facts that do not reach the IR."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Mapping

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

    def declared_with(self, word: str, name: str, location: Location) -> bool:
        """Whether the declaration of `name` there has `word`, written out or from a macro."""
        if location.file not in self._tokens:
            self._tokens[location.file] = tokenize(self._texts.get(location.file, ""))
        tokens = self._tokens[location.file]
        on_line = [index for index, token in enumerate(tokens) if token.line == location.line]
        named = [index for index in on_line if tokens[index].text == name]
        words = {tokens[index].text for index in on_line if not named}
        for index in named:
            for side in (reversed(tokens[:index]), tokens[index:]):
                words.update(itertools.takewhile(lambda text: text not in ";{}", (token.text for token in side)))
        while more := {inner for outer in words for inner in self._macros.get(outer, ())} - words:
            words |= more
        return word in words
