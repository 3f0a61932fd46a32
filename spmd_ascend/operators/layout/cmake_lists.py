"""Reads the commands of CMakeLists.txt files. It expands what `set` has defined, and takes every branch."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_QUOTED = r'"(?:\\.|[^"\\])*"'
_STRING_OR_COMMENT = re.compile(rf"({_QUOTED})|#\[(=*)\[.*?\]\2\]|#[^\n]*", re.DOTALL)
_COMMAND = re.compile(rf'(\w+)\s*\(((?:{_QUOTED}|[^()"]|\([^()]*\))*)\)')
_WORD = re.compile(r'[^\s";]+')
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_KEYWORD = re.compile(r"[A-Z][A-Z_]+")


class Command(NamedTuple):
    """`is_conditional`: it is inside an `if`."""

    name: str
    words: tuple[str, ...]
    is_conditional: bool

    def after(self, keyword: str) -> list[str]:
        """The words between that keyword and the next one in capitals."""
        if keyword not in self.words:
            return []
        rest = self.words[self.words.index(keyword) + 1 :]
        ends = [at for at, word in enumerate(rest) if _KEYWORD.fullmatch(word) and word not in ("TRUE", "FALSE")]
        return list(rest[: min(ends, default=len(rest))])


def commands(folders: Iterable[Path]) -> list[Command]:
    """Those of each folder that has such a file."""
    variables: dict[str, str] = {}
    found = []
    for file in (folder / "CMakeLists.txt" for folder in folders):
        if not file.is_file():
            continue
        text = _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", file.read_text("utf-8-sig", "surrogateescape"))
        depth = 0
        for name, arguments in _COMMAND.findall(text):
            expanded = _VARIABLE.sub(lambda match: variables.get(match[1], match[0]), arguments)
            command = Command(name.lower(), tuple(_WORD.findall(expanded)), is_conditional=depth > 0)
            depth += {"if": 1, "endif": -1}.get(command.name, 0)
            if command.name == "set" and command.words:
                variables[command.words[0]] = " ".join(command.words[1:])
            found.append(command)
    return found
