"""Splits the preprocessor's output into tokens, without regard to its encoding. That output has no comments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

MARKER = r'^\#[ ](?P<line>\d+)[ ]"(?P<file>[^\n]*)"(?P<flags>(?:[ ]\d)*)$'
"""A line marker, which says where the next line comes from."""

LITERAL = (
    r'\b(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)\)(?P=fence)"'
    r"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\.?\b\d(?:[eEpP][+-]|'\w|[\w.])*+"""
)
"""A raw string, a string, a character or a number."""

OPENER = {")": "(", "]": "[", "}": "{"}
"""For each closing bracket, the one that opens it."""

ANGLE_DEPTH_CHANGE = {"<": 1, ">": -1}

_OTHER = r"[\w$]+|<<<|<<|::|->|\#\#|\S"
_TOKEN = re.compile(rf"{MARKER}|{LITERAL}|{_OTHER}", re.MULTILINE)
_TOKEN_OR_DIRECTIVE = re.compile(rf"{MARKER}|^\#.*|{LITERAL}|{_OTHER}", re.MULTILINE)


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def decode(source: bytes) -> str:
    """Bytes that are not UTF-8 survive the round trip."""
    return source.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def tokenize(text: str, whole_directives: bool = False) -> list[Token]:
    """Leaves out line markers. `>` always stands alone, as it may close a template.

    With `whole_directives`, a line such as a #define is one token.
    """
    pattern = _TOKEN_OR_DIRECTIVE if whole_directives else _TOKEN
    return [Token(match[0], match.start()) for match in pattern.finditer(text) if not match["line"]]


def spelled(tokens: Sequence[Token]) -> str:
    """The tokens as one line, without any directives among them."""
    text, end = "", 0
    for token in tokens:
        if not token.text.startswith("#"):
            text += token.text if token.start == end else f" {token.text}"
            end = token.end
    return text


def depth_change(text: str) -> int:
    """1 for a token that opens a bracket, -1 for one that closes it, and otherwise 0."""
    if text in OPENER:
        return -1
    return 1 if text in ("(", "[", "{") else 0


def closing(tokens: Sequence[Token], opening: int) -> int | None:
    """The bracket that ends the one at `opening`."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += depth_change(tokens[index].text)
        if depth == 0:
            return index
    return None


def replaced(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    """Each edit is a start, an end, and what goes between them."""
    pieces, position = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])
