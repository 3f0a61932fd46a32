"""The user's own code of one translation unit, for the few facts that do not reach the IR.

Method: they are read from the tokens around a declared name, in the text that the compiler saw, with its macros
expanded. The name is found by the line that the debug information gives.

What it can miss: this is no parser. If a name stands on one line several times, each place is given as a declaration.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from host_runtime.findings import Location
from spmd_ascend.compiler.frontend.tokens import ANGLE_DEPTH_CHANGE, OPENER, depth_change, tokenize
from spmd_ascend.compiler.frontend.users_part import stretches_by_file

_ATTRIBUTE = "__attribute__"
_UBUF = '"__ubuf__"'  # in the attribute that the qualifier stands for


class Declaration(NamedTuple):
    """The tokens on each side of a name, the nearest first, without what lies inside brackets.

    `after` ends with the `;` or the `{` that comes first.
    """

    before: list[str]
    after: list[str]

    def has(self, word: str) -> bool:
        """Whether it has that word outside any template's arguments."""
        for side, direction in ((self.before, -1), (self.after, 1)):
            depth = 0
            for text in side:
                depth = max(depth + direction * ANGLE_DEPTH_CHANGE.get(text, 0), 0)
                if text == word and depth == 0:
                    return True
        return False


class _File(NamedTuple):
    """The texts of its tokens, and for each line the indices of those on it."""

    texts: list[str]
    on_line: dict[int, list[int]]


class Sources:
    def __init__(self, files: Collection[str], expand: Callable[[], str]) -> None:
        """`expand` gives the text, and is called only if a fact is asked for."""
        self.files, self.expand = files, functools.cache(expand)
        self._tokenized: dict[str, _File] = {}

    @classmethod
    def joined(cls, parts: Sequence[Sources]) -> Sources:
        return cls({file for part in parts for file in part.files}, lambda: "\n".join(part.expand() for part in parts))

    def __contains__(self, file: str) -> bool:
        return file in self.files

    @functools.cached_property
    def _stretches(self) -> dict[str, list[tuple[int, str]]]:
        return stretches_by_file(self.expand())

    def _file(self, name: str) -> _File:
        if name not in self._tokenized:
            file = self._tokenized[name] = _File([], defaultdict(list))
            for line, text in self._stretches[name]:
                position = 0
                for token in tokenize(text, whole_directives=True):
                    line, position = line + text.count("\n", position, token.start), token.start
                    if not token.text.startswith("#"):
                        file.on_line[line].append(len(file.texts))
                        file.texts.append(token.text)
        return self._tokenized[name]

    def declarations(self, name: str, location: Location) -> list[Declaration]:
        """One for each time that `name` stands on that line. All that a macro makes lies on the line of its name."""
        texts, on_line = self._file(location.file)
        line = max((number for number in on_line if number <= location.line), default=0)
        places = [index for index in on_line.get(line, ()) if texts[index] == name]
        return [Declaration(list(_before(texts, index)), list(_after(texts, index))) for index in places]


def _skip_brackets(texts: Sequence[str], index: int, step: int) -> int:
    """The index of the partner of the bracket at `index`."""
    depth = 0
    while 0 <= index < len(texts):
        depth += depth_change(texts[index])
        if depth == 0:
            break
        index += step
    return index


def _qualifier_in(texts: Sequence[str], opening: int, closing: int) -> list[str]:
    is_attribute = opening > 0 and texts[opening - 1] == _ATTRIBUTE
    return ["__ubuf__"] if is_attribute and _UBUF in texts[opening:closing] else []


def _before(texts: Sequence[str], at: int) -> Iterator[str]:
    """A `}` ends the declaration before this one, unless an expression goes on behind it, as in `is<T>{}, int>`."""
    index = at - 1
    while index >= 0 and texts[index] not in (";", "{"):
        following = texts[index + 1]
        if texts[index] == "}" and (following.isidentifier() or following in ("[", "::", "~")):
            return
        if texts[index] in OPENER:
            closing, index = index, _skip_brackets(texts, index, -1)
            yield from _qualifier_in(texts, index, closing)
        else:
            yield texts[index]
        index -= 1


def _after(texts: Sequence[str], at: int) -> Iterator[str]:
    index = at + 1
    while index < len(texts):
        if texts[index] in ("(", "["):
            opening, index = index, _skip_brackets(texts, index, 1)
            yield from _qualifier_in(texts, opening, index)
        elif texts[index] != _ATTRIBUTE:
            yield texts[index]
            if texts[index] in (";", "{"):
                return
        index += 1
