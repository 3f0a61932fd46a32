"""Decides whether host code needs a compilation of its own.

The vendor's compiler reads a file once for each side, and only the device's sees __NPU_ARCH__ and its kin. Most files
test those only inside device functions. The host never runs these, so their bodies are left out of both readings, and
if the rest is the same, one compilation serves both sides.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence

from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.tokens import MARKER, Token, closing, replaced, tokenize
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES

_QUALIFIERS = DEVICE_SPACES | {"__global__", "aicore"}
_BODY_MAY_BE_NEEDED = {"__host__", "host", "constexpr", "consteval", "auto"}
_BEFORE_A_BODY = {")", "}", "const", "noexcept", "override", "final", "&"}
_KEPT_OF_A_BODY = re.compile(rf"{MARKER}|^#(?:define|undef|pragma \w+_macro).*|\n", re.MULTILINE)


def host_part(source: Source) -> UsersPart | None:
    """None if the device's part will do."""
    reading = source.reading
    if reading.host is None:
        return None
    host, device = (_without_device_bodies(part.text) for part in (reading.host, reading.device))
    if (
        _words(host) == _words(device)
        and reading.host.hiding == reading.device.hiding
        and not source.request.host_flags
    ):
        return None
    return dataclasses.replace(reading.host, text=host)


def _words(text: str) -> list[str]:
    return [token.text for token in tokenize(text)]


def _without_device_bodies(text: str) -> str:
    edits = []
    tokens = [token for token in tokenize(text, whole_directives=True) if not token.text.startswith("#")]
    for first, last in _device_bodies(tokens):
        kept = "".join(match[0] for match in _KEPT_OF_A_BODY.finditer(text, first.end, last.start))
        edits.append((first.end, last.start, f"__builtin_trap();{kept}"))
    return replaced(text, edits)


def _device_bodies(tokens: Sequence[Token]) -> Iterator[tuple[Token, Token]]:
    """The braces of each. A body that is not plainly one stays, which costs only time."""
    index = start = 0
    while index < len(tokens):
        if tokens[index].text in (";", "{", "}"):
            start = index + 1
        elif tokens[index].text in _QUALIFIERS and (body := _body_after(tokens, index)):
            end, head = closing(tokens, body), [token.text for token in tokens[start:body]]
            is_lambda = tokens[index - 1].text == "]" and tokens[index + 1].text == "("
            if end and not is_lambda and _BODY_MAY_BE_NEEDED.isdisjoint(_outside_brackets(head)):
                yield tokens[body], tokens[end]
                index, start = end, end + 1
        index += 1


def _outside_brackets(texts: Sequence[str]) -> Iterator[str]:
    depth = 0
    for text in texts:
        depth += (text == "(") - (text == ")")
        if depth == 0:
            yield text


def _body_after(tokens: Sequence[Token], index: int) -> int | None:
    """Other braces are passed over only among a constructor's initialisers."""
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
