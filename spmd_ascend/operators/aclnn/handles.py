"""The objects that a process has made for operators. It knows each by a number that is never used again."""

from __future__ import annotations

import itertools
from typing import ClassVar, TypeVar

from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.streams.callers import Call

_NUMBERS = itertools.count(0x7AC1_0000_0000_0000, 16)
"""No address is like these, so a program that follows one crashes on the spot."""
_ENDINGS_KEPT = 4096


class Held:
    """`c_name` is the type that a program knows it by."""

    c_name: ClassVar[str]


T = TypeVar("T", bound=Held)


class Handles:
    """A handle that is null is refused with the code `if_null`, and any other wrong one with `if_wrong`."""

    def __init__(self, state: RuntimeState, if_null: Code, if_wrong: Code) -> None:
        self._state, self._if_null, self._if_wrong = state, if_null, if_wrong
        self._live: dict[int, Held] = {}
        self._endings: dict[int, tuple[str, Call]] = {}

    def add(self, held: Held) -> int:
        self._live[handle := next(_NUMBERS)] = held
        return handle

    def get(self, handle: int, kind: type[T], role: str) -> T:
        """`role` is what a message calls it."""
        if isinstance(held := self._live.get(handle), kind):
            return held
        if not handle:
            raise refusal(self._if_null, f"{role} is null")
        if held:
            raise refusal(self._if_wrong, f"{role} is an {held.c_name}, and must be an {kind.c_name}")
        if handle in self._endings:
            fate, call = self._endings[handle]
            raise refusal(self._if_wrong, f"{role} has been {fate}", call.detail(f"by {call.name} at"))
        raise refusal(self._if_wrong, f"{role} is no {kind.c_name}, or is one that was destroyed long ago")

    def end(self, handle: int, fate: str = "destroyed") -> None:
        del self._live[handle]
        self._endings[handle] = fate, self._state.thread.call
        if len(self._endings) > _ENDINGS_KEPT:
            del self._endings[next(iter(self._endings))]

    def destroy(self, handle: int, kind: type[Held], role: str) -> None:
        """As with `delete`, a null one is nothing."""
        if handle:
            self.get(handle, kind, role)
            self.end(handle)

    def fate_of(self, handle: int) -> str | None:
        """What `end` was told, if it is one of those that ended lately."""
        return self._endings[handle][0] if handle in self._endings else None
