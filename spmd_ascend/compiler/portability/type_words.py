"""Reads address spaces from the words of a declaration or a cast, as the IR has none."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from spmd_ascend.compiler.portability.users_text import Cursor, UsersText

_NO_PART_OF_A_TYPE = re.compile(
    r"const|volatile|static|inline|constexpr|mutable|struct|class|template|::"
    r"|__(aicore|inline|forceinline|host|host_aicore|callee|sim[td]_(callee|vf))__"
)
_PLAIN_TYPE = re.compile(
    r"void|bool|char|short|int|long|signed|unsigned|float|double|half|bfloat16_t|u?int\d+_t|size_t"
)


class Space(Enum):
    """Its name in a message. A pointer that is declared `PLAIN` has no qualifier."""

    GM = "__gm__"
    UB = "__ubuf__"
    STACK = "stack"
    PLAIN = "unqualified"


class Cast(NamedTuple):
    """`space` is None if the type does not tell, and `start` is the cast's first token."""

    space: Space | None
    start: Cursor


def space_of_type(text: UsersText, words: list[str]) -> Space | None:
    """None unless it is surely a pointer with one `*`."""
    words = _without_template_arguments(text.expanded(words))
    if words.count("*") != 1 or "&" in words:
        return None
    pointee = [word for word in words[: words.index("*")] if not _NO_PART_OF_A_TYPE.fullmatch(word)]
    if qualifiers := [space for space in (Space.GM, Space.UB) if space.value in pointee]:
        return qualifiers[0] if len(qualifiers) == 1 else None
    is_known = all(_PLAIN_TYPE.fullmatch(word) or word in text.unqualified_types for word in pointee)
    return Space.PLAIN if pointee and is_known else None


def _without_template_arguments(words: list[str]) -> list[str]:
    kept, cursor = [], Cursor(words, 0)
    while cursor.word:
        if cursor.word == "<":
            cursor = cursor.partner()
        else:
            kept.append(cursor.word)
        cursor = cursor.moved(1)
    return kept


def declared_space(text: UsersText, name: Cursor) -> Space | None:
    """Of the pointer that is declared with that name, or that a function of that name returns."""
    if name.moved(1).word == "[":  # a parameter that is written as an array has one more level than its words
        return None
    start = name.moved(-1)
    while start.word not in ("", "(", ")", ",", ";", "{", "}", ":", "]"):
        start = (start.partner() if start.word == ">" else start).moved(-1)
    return space_of_type(text, name.words[max(start.position + 1, 0) : name.position])


def cast_of(text: UsersText, name: Cursor) -> Cast | None:
    """The cast whose operand is that variable, member or call, or an address that is a step from it."""
    after = name.moved(1).partner().moved(1) if name.moved(1).word == "(" else name.moved(1)
    before = name.start_of_postfix().moved(-1)
    if before.word == "&":
        before = before.moved(-1)
    elif after.word not in (")", "+", ",", ";", "}", ":"):
        return None
    while before.word == "(":
        before = before.moved(-1)
    if before.word not in (")", ">"):
        return None
    start = before.partner().moved(-1) if before.word == ">" else before.partner()
    if before.word == ">" and not start.word.endswith("_cast"):
        return None
    return Cast(space_of_type(text, before.enclosed()), start)


def may_be_in_a_cast(text: UsersText, cursor: Cursor) -> bool:
    """Whether anything before it in its statement looks like a cast to a pointer."""
    start = cursor.moved(-1)
    while start.word not in ("", ";", "{", "}"):
        start = start.moved(-1)
    before = " ".join(text.expanded(cursor.words[max(start.position + 1, 0) : cursor.position]))
    return bool(
        re.search(r"_cast\b|\* (const )?[)>]|\w \) [\w(&]|\w \)$", re.sub(r"\b(if|while|for) \(.*?\)", "", before))
    )
