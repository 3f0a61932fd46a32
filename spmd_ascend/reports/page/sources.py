"""Source text for a page: excerpts, and the listings that they link to."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pygments.lexers import CppLexer, PythonLexer
from pygments.token import Token

from host_runtime.findings import Location, printable, short_name, source_lines

_MAX_LINE = 400
_LONGEST_WHOLE_FILE = 1500
_AROUND_IN_LISTING = 20
_LONGEST_HIGHLIGHTED_BYTES = 1 << 20

_STYLES = {Token.Comment.Preproc: "k", Token.Comment: "c", Token.Keyword: "k", Token.String: "s", Token.Number: "n"}
"""The first that a token belongs to gives its class in the style sheet."""

Tokens = list[tuple[str, str]]
"""The pieces of a line, each as its class and its text."""


class Line(NamedTuple):
    """One that `follows_gap` does not come straight after the line before it."""

    number: int
    tokens: Tokens
    is_cited: bool
    follows_gap: bool


class Link(NamedTuple):
    """It has no `target` if no listing has its line."""

    text: str
    target: str


class Listing(NamedTuple):
    name: str
    id: str
    lines: list[Line]
    left_out: int


@dataclass
class _File:
    name: str
    id: str
    lines: list[bytes]
    cited: set[int] = field(default_factory=set)

    @functools.cached_property
    def tokens(self) -> list[Tokens]:
        texts = [_shortened(printable(line)) for line in self.lines]
        if sum(map(len, texts)) > _LONGEST_HIGHLIGHTED_BYTES:
            return [[("", text)] for text in texts]
        return _highlighted("\n".join(texts), self.name.endswith(".py"))


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_LINE else f"{text[:_MAX_LINE]} … ({len(text) - _MAX_LINE:,} more characters)"


@functools.lru_cache(maxsize=32)
def _highlighted(text: str, is_python: bool) -> list[Tokens]:
    lines: list[Tokens] = [[]]
    for token, value in (PythonLexer if is_python else CppLexer)(stripnl=False).get_tokens(f"{text}\n"):
        style = next((name for kind, name in _STYLES.items() if token in kind), "")
        for index, piece in enumerate(value.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == style:
                lines[-1][-1] = style, lines[-1][-1][1] + piece
            elif piece:
                lines[-1].append((style, piece))
    return lines


class Sources:
    """It notes each line that is linked to. Its listings have up to `most_lines` in all, and those lines first."""

    def __init__(self, id_prefix: str, most_lines: int) -> None:
        self._id_prefix, self._room = id_prefix, most_lines
        self._files: dict[str, _File] = {}

    def _file(self, name: str) -> _File:
        if name not in self._files:
            self._files[name] = _File(name, f"{self._id_prefix}source{len(self._files) + 1}", source_lines(name))
        return self._files[name]

    def link(self, location: Location) -> Link:
        file, number = self._file(location.file), location.line
        if number not in file.cited and 0 < number <= len(file.lines) and self._room > 0:
            file.cited.add(number)
            self._room -= 1
        return Link(f"{short_name(file.name)}:{number}", f"{file.id}-{number}" if number in file.cited else "")

    def excerpt(self, name: str, numbers: Iterable[int], around: int) -> list[Line]:
        """Those lines, and that many before and after each."""
        file, cited = self._file(name), set(numbers)
        return list(_lines_of(file, _near(file, cited, around), cited))

    def listings(self) -> list[Listing]:
        listings, room = [], self._room
        for file in (file for file in self._files.values() if file.cited):
            choices = [_near(file, file.cited, _AROUND_IN_LISTING), sorted(file.cited)]
            if len(file.lines) <= _LONGEST_WHOLE_FILE:
                choices.insert(0, list(range(1, len(file.lines) + 1)))
            shown = next(numbers for numbers in choices if len(numbers) - len(file.cited) <= room)
            room -= len(shown) - len(file.cited)
            lines = list(_lines_of(file, shown, file.cited))
            listings.append(Listing(short_name(file.name), file.id, lines, len(file.lines) - len(shown)))
        return listings


def _near(file: _File, numbers: Iterable[int], around: int) -> list[int]:
    near = {number + step for number in numbers for step in range(-around, around + 1)}
    return sorted(number for number in near if 0 < number <= len(file.lines))


def _lines_of(file: _File, numbers: list[int], cited: set[int]) -> Iterator[Line]:
    for index, number in enumerate(numbers):
        follows_gap = index > 0 and numbers[index - 1] != number - 1
        yield Line(number, file.tokens[number - 1], number in cited, follows_gap)
