"""Lets a host function and a device function have one name, so that each side calls its own.

Method: the vendor's compiler reads a file once for each side, and so do we for such a file. In each reading, clang's
`enable_if` attribute makes the other side's function a separate overload that no call can choose. Its callers are
left without their bodies. A function that clashes with one of ours or of the C library gets an `enable_if` that is
true, which wins a tie.

What it can miss: two device functions that differ only in their qualifiers, such as __aicore__ and __simt_callee__,
still clash. So do functions that macros declare.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from enum import Enum

from host_runtime.findings import Location
from spmd_ascend.compiler.frontend import function_heads, host_text
from spmd_ascend.compiler.frontend.function_heads import Head
from spmd_ascend.compiler.frontend.tokens import replaced
from spmd_ascend.compiler.frontend.users_part import Lines
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES

_HIDDEN = ' __attribute__((enable_if(false, "it is for the other side, the host or the device")))'
_PREFERRED = ' __attribute__((enable_if(true, "")))'


class _Side(Enum):
    HOST = 1
    DEVICE = 2
    BOTH = 3


class Namesakes:
    """The functions of one text. With `has_sides` false, as in CPU mode, each function is for both."""

    def __init__(self, text: str, defines: Sequence[str], has_sides: bool) -> None:
        self._text = text
        self._macros = function_heads.macro_words(text, defines)
        self._heads = [(head, self._side(head) if has_sides else _Side.BOTH) for head in function_heads.heads(text)]
        self._sides: dict[str, set[_Side]] = {}
        for head, side in self._heads:
            self._sides.setdefault(head.name, set()).add(side)

    def _side(self, head: Head) -> _Side:
        words = function_heads.expanded(head.specifiers, self._macros)
        is_for_device = not words.isdisjoint({*DEVICE_SPACES, "aicore", "__host_aicore__"})
        if "__global__" in words or (is_for_device and not words.isdisjoint({"__host__", "host", "__host_aicore__"})):
            return _Side.BOTH
        if is_for_device:
            return _Side.DEVICE
        return _Side.BOTH if "constexpr" in words else _Side.HOST

    def is_declared(self, name: str) -> bool:
        return name in self._sides

    def is_global(self, name: str) -> bool:
        return any(head.name == name and not head.scope for head, _ in self._heads)

    def declared_at(self, location: Location) -> set[str]:
        """The names of the functions on that line."""
        lines = Lines(self._text)
        return {head.name for head, _ in self._heads if lines.at(head.tokens[head.name_at].start) == location}

    def is_on_two_sides(self, name: str) -> bool:
        sides = self._sides.get(name, set())
        return len(sides) > 1 and _Side.DEVICE in sides

    def has_device_function(self, name: str) -> bool:
        return _Side.DEVICE in self._sides.get(name, ())

    def told_apart(self, names: Collection[str], for_device: bool) -> str:
        """The text as one side is to read it."""
        edits = []
        for head, side in self._heads:
            if head.name in names and (attribute := self._attribute(head.name, side, for_device)):
                edits.append((head.tokens[-1].end, head.tokens[-1].end, attribute))
        hidden = {name for name in names if self.is_on_two_sides(name)}
        for head, side in self._heads:
            if (
                head.body
                and side is (_Side.HOST if for_device else _Side.DEVICE)
                and self._may_call(head, side, hidden)
            ):
                edits.append(host_text.emptied_body(self._text, head.body, head.end))
        return replaced(self._text, edits)

    def _attribute(self, name: str, side: _Side, for_device: bool) -> str:
        if side is _Side.DEVICE and not for_device:
            return _HIDDEN
        if not self.is_on_two_sides(name):
            return _PREFERRED
        if side is _Side.HOST:
            return _HIDDEN if for_device else ""
        # Without an attribute its symbol stays the one that other files link to.
        return _PREFERRED if side is _Side.DEVICE and _Side.BOTH in self._sides[name] else ""

    def _may_call(self, head: Head, side: _Side, hidden: set[str]) -> bool:
        """Whether that function, whose body the other side surely does not need, names one of `hidden`."""
        assert head.body
        if not head.specifiers.isdisjoint({"auto", "constexpr"}):
            return False
        if side is _Side.HOST and self.has_device_function(head.name) and head.name not in hidden:
            return False  # a definition need not repeat the qualifier of its declaration
        words = set(re.findall(r"\w+", self._text[head.body.start : head.end.end]))
        has_hidden_operator = any(not name.isidentifier() for name in hidden)
        return has_hidden_operator or not hidden.isdisjoint(function_heads.expanded(words, self._macros))
