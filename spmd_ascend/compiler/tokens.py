"""Splits C++ into tokens, before preprocessing and without regard to its encoding."""

from __future__ import annotations

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<skipped>(?:\s|\ufeff|\\\r?\n)+ | //(?:[^\n\\\udc81-\udcfe]|[\udc81-\udcfe]\\?|\\\r?\n?)* | /\*.*?\*/)
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
    | "(?:[^"\\\n]|\\\r?.)*" | '(?:[^'\\\n]|\\.)*'
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
    | [\w$]+ | <<< | << | :: | -> | \#\# | .
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def decode(source: bytes) -> str:
    """Bytes that are not UTF-8 survive the round trip."""
    return source.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def tokenize(text: str) -> list[Token]:
    """Leaves out white space and comments. `>` always stands alone, as it may close a template."""
    tokens, line = [], 1
    for match in _TOKEN.finditer(text):
        if not match["skipped"]:
            tokens.append(Token(match[0], match.start(), line))
        line += match[0].count("\n")
    return tokens
