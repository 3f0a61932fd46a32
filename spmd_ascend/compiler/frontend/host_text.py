"""Decides whether host code needs a compilation of its own.

The vendor's compiler reads a file once for each side, and only the device's side sees the chip's macros, such as
__NPU_ARCH__. Most files test those only inside device functions, which the host never runs.

Method: the bodies of device functions are left out of both readings. If the remaining tokens are the same, one
compilation serves both sides.

What it can miss: a device function whose qualifier is hidden in a macro keeps its body. That may cost a second
compilation, in which the body must compile without the chip's macros.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence

from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.tokens import MARKER, Token, closing, depth_change, replaced, tokenize
from spmd_ascend.compiler.frontend.users_part import UsersPart

_BODY_MAY_BE_NEEDED = {"__host__", "host", "constexpr", "consteval", "auto"}
_BEFORE_A_BODY = {")", "}", "const", "noexcept", "override", "final", "&"}
_KEPT_OF_A_BODY = re.compile(rf"{MARKER}|^#(?:define|undef|pragma \w+_macro).*|\n", re.MULTILINE)


def host_part(source: Source, device_qualifiers: Collection[str], is_needed: bool) -> UsersPart | None:
    """What to compile for the host, or None if the device's part will do. It never does if the host's `is_needed`."""
    reading = source.reading
    if reading.host is None and not is_needed:
        return None
    part = reading.host or reading.device
    qualifiers = {*device_qualifiers, "__global__", "aicore"}
    host = dataclasses.replace(part, text=_without_device_bodies(part.text, qualifiers))
    if is_needed or source.request.host_flags or host.hiding != reading.device.hiding:
        return host
    return None if _words(host.text) == _words(_without_device_bodies(reading.device.text, qualifiers)) else host


def _words(text: str) -> list[str]:
    return [token.text for token in tokenize(text)]


def emptied_body(text: str, opening: Token, last: Token) -> tuple[int, int, str]:
    """The edit that takes the code from between those braces, and keeps its lines and macros."""
    kept = "".join(match[0] for match in _KEPT_OF_A_BODY.finditer(text, opening.end, last.start))
    return opening.end, last.start, f"__builtin_trap();{kept}"


def _without_device_bodies(text: str, qualifiers: Collection[str]) -> str:
    tokens = [token for token in tokenize(text, whole_directives=True) if not token.text.startswith("#")]
    return replaced(text, [emptied_body(text, first, last) for first, last in _device_bodies(tokens, qualifiers)])


def _device_bodies(tokens: Sequence[Token], qualifiers: Collection[str]) -> Iterator[tuple[Token, Token]]:
    """The opening and closing brace of each body that the host surely does not need."""
    index = start = 0
    while index < len(tokens):
        if tokens[index].text in (";", "{", "}"):
            start = index + 1
        elif tokens[index].text in qualifiers and (body := _body_after(tokens, index)):
            end, head = closing(tokens, body), [token.text for token in tokens[start:body]]
            is_lambda = tokens[index - 1].text == "]" and tokens[index + 1].text == "("
            if end and not is_lambda and _BODY_MAY_BE_NEEDED.isdisjoint(_outside_brackets(head)):
                yield tokens[body], tokens[end]
                index, start = end, end + 1
        index += 1


def _outside_brackets(texts: Sequence[str]) -> Iterator[str]:
    depth = 0
    for text in texts:
        if text in ("(", ")"):
            depth += depth_change(text)
        if depth == 0:
            yield text


def _body_after(tokens: Sequence[Token], index: int) -> int | None:
    """The index of the brace that opens the function's body. It skips those of a constructor's initialisers."""
    has_initialisers = False
    while index < len(tokens) and tokens[index].text not in (";", "}", ")"):
        text = tokens[index].text
        if text == "{" and tokens[index - 1].text in _BEFORE_A_BODY:
            return index
        if text == "{" and not has_initialisers:
            return None
        has_initialisers |= text == ":"
        if text in ("(", "{"):
            index = closing(tokens, index) or len(tokens)
        index += 1
    return None
