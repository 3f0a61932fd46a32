"""The user's text as the compiler got it, for what leaves no trace in the IR: address spaces, casts and literals.

Method: the debug information gives each instruction a line and a column, and so a token. Macros are not expanded in
this text, which saves a run of the preprocessor. All that a macro makes has the place of the macro's name, so a rule
that does not find the token that it expects says nothing.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from host_runtime.findings import Location
from spmd_ascend.compiler.frontend.tokens import ANGLE_DEPTH_CHANGE, depth_change, tokenize
from spmd_ascend.compiler.frontend.users_part import stretches_by_file

_ALIASES = (
    re.compile(r"#define (?P<name>\w+)(?:\([^)\n]*\))?(?P<meaning>.*)"),
    re.compile(r"using\s+(?P<name>\w+)\s*=(?P<meaning>[^;]*);"),
    re.compile(r"typedef\s(?P<meaning>[^;{(]*)\b(?P<name>\w+)\s*;"),
)
_TEMPLATE_PARAMETER = re.compile(r"[<,]\s*(?:typename|class)\s+(\w+)\s*[,>=]")
_STRUCT = re.compile(r"(?:struct|class|union)\s+(?:alignas\([^)]*\)\s*)?(\w+)\s*[{:]")
_POINTER_PARAMETER = re.compile(r"[(,]\s*(?:const\s+)?(\w+)(?:\s+const)?\s*\*\s*[\w,&]")
_QUALIFIED_ARGUMENT = re.compile(r"[<,]\s*(?:const\s+)?__(?:gm|ubuf|local_mem)__[\w\s:]*[>,]")
_QUALIFIERS = ("__gm__", "__ubuf__")


class Cursor(NamedTuple):
    """A place among the tokens of a file."""

    words: list[str]
    position: int

    @property
    def word(self) -> str:
        """It is empty beyond the ends of the file."""
        return self.words[self.position] if 0 <= self.position < len(self.words) else ""

    def moved(self, steps: int) -> Cursor:
        return Cursor(self.words, self.position + steps)

    def partner(self) -> Cursor:
        """The other bracket of the pair that this one opens or closes. `<` and `>` count only if it is one of those."""
        is_angle = self.word in ANGLE_DEPTH_CHANGE
        step = 1 if self.word in ("<", "(", "[", "{") else -1
        cursor, depth = self, 0
        while cursor.word and not (is_angle and cursor.word == ";"):
            depth += ANGLE_DEPTH_CHANGE.get(cursor.word, 0) if is_angle else depth_change(cursor.word)
            if depth == 0:
                break
            cursor = cursor.moved(step)
        return cursor

    def enclosed(self) -> list[str]:
        """What lies between this bracket and its partner."""
        start, end = sorted((self.position, self.partner().position))
        return self.words[start + 1 : end]

    def after_scopes(self) -> Cursor:
        """From the start of `a::b::name`, the name."""
        cursor = self.moved(1) if self.word == "::" else self
        while cursor.moved(1).word == "::":
            cursor = cursor.moved(2)
        return cursor

    def start_of_postfix(self) -> Cursor:
        """From the last name of `a[i].b()->c`, the first."""
        cursor = self
        while cursor.moved(-1).word in (".", "->", "::"):
            cursor = cursor.moved(-2)
            while cursor.word in (")", "]", ">"):
                cursor = cursor.partner().moved(-1)
        return cursor

    def enclosing_bracket(self) -> Cursor:
        """The innermost one that is open here. It may instead be the end of the statement before."""
        cursor = self.moved(-1)
        while cursor.word not in ("", ";", "(", "[", "{"):
            cursor = (cursor.partner() if cursor.word in (")", "]", "}") else cursor).moved(-1)
        return cursor


class _File(NamedTuple):
    """For each line, `positions` has the place in `words` of the token at each column."""

    words: list[str]
    positions: dict[int, dict[int, int]]


class UsersText:
    def __init__(self, text: str) -> None:
        self.text = text
        self._files: dict[str, _File] = {}

    @functools.cached_property
    def _stretches(self) -> dict[str, list[tuple[int, str]]]:
        return stretches_by_file(self.text)

    def _file(self, name: str) -> _File:
        if name not in self._files:
            file = self._files[name] = _File([], defaultdict(dict))
            for line, text in self._stretches[name]:
                previous = 0
                for token in tokenize(text, whole_directives=True):
                    line, previous = line + text.count("\n", previous, token.start), token.start
                    if not token.text.startswith("#"):
                        file.positions[line][token.start - text.rfind("\n", 0, token.start)] = len(file.words)
                        file.words.append(token.text)
        return self._files[name]

    def at(self, location: Location, column: int) -> Cursor:
        """Its word is empty if no token starts there."""
        words, positions = self._file(location.file)
        return Cursor(words, positions[location.line][column]) if column in positions[location.line] else Cursor([], 0)

    def find(self, name: str, location: Location) -> Cursor:
        """The first time that the name stands on that line."""
        words, positions = self._file(location.file)
        found = (Cursor(words, position) for position in positions[location.line].values() if words[position] == name)
        return next(found, Cursor([], 0))

    @functools.cached_property
    def template_parameters(self) -> set[str]:
        return set(_TEMPLATE_PARAMETER.findall(self.text))

    @functools.cached_property
    def structs(self) -> set[str]:
        """The names of the user's own."""
        return set(_STRUCT.findall(self.text)) - self.template_parameters

    @functools.cached_property
    def unqualified_types(self) -> set[str]:
        """The user's structs, and the parameters of templates unless one of those might stand for `__gm__ float`."""
        pointed_to = set(_POINTER_PARAMETER.findall(self.text))
        may_be_qualified = _QUALIFIED_ARGUMENT.search(self.text) or pointed_to & self.template_parameters
        return self.structs if may_be_qualified else self.structs | self.template_parameters

    @functools.cached_property
    def _aliases(self) -> dict[str, str]:
        """What each macro and typedef stands for, if its name has only one meaning in the whole text."""
        meanings: dict[str, set[str]] = defaultdict(set)
        for pattern in _ALIASES:
            for match in pattern.finditer(self.text):
                meanings[match["name"]].add(match["meaning"].strip())
        unclear = self.template_parameters.union(_QUALIFIERS)
        aliases = {name: found.pop() for name, found in meanings.items() if len(found) == 1 and name not in unclear}
        return aliases | {"GM_ADDR": "__gm__ uint8_t*", "__local_mem__": "__ubuf__"}

    def expanded(self, words: Iterable[str], within: frozenset[str] = frozenset()) -> list[str]:
        """With the meanings of macros and typedefs in place of their names. A macro's arguments stay behind it."""
        result = []
        for word in words:
            if word in self._aliases and word not in within:
                result += self.expanded((token.text for token in tokenize(self._aliases[word])), within | {word})
            else:
                result.append(word)
        return result
