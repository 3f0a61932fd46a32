"""The runtimes that are open, and which of them gets a launch that names no stream or pointer.

Each thread and each asyncio task has its own list of those that it has made or entered, and a task starts with its
parent's. A thread starts with none, so it may borrow a runtime only where no other could be meant. The process's own
runtime gets what is left, and is on a list only while Runtime() has lent it.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any, Protocol, Self, cast

from spmd_ascend.bindings.pinned_arrays import PinnedArrays


class OpenRuntime(Protocol):
    """What a fork and the end of a script need of a Runtime."""

    _pinned: PinnedArrays

    def _leave(self, waits: bool, was_interrupted: bool = False) -> None: ...

    def _shut_down(self) -> None: ...


class Fallback(OpenRuntime, Protocol):
    def _satisfies(self, options: Mapping[str, Any]) -> bool: ...


class PrefersFallback:
    """A base of Runtime, by which Runtime() gives the process's own runtime if that is all that it asks for."""

    def __new__(cls, *_: Any, **options: Any) -> Self:
        if PrefersFallback in cls.__bases__ and _fallback and _fallback._satisfies(options):  # not for a subclass
            return cast(Self, _fallback)
        return super().__new__(cls)


@dataclass(eq=False)
class _Use:
    """A runtime that a thread or task has made or entered. `block` is the frame of its `with` statement, if any.

    Both fields become None once the runtime is closed.
    """

    runtime: OpenRuntime | None
    block: FrameType | None


_own: ContextVar[tuple[_Use, ...]] = ContextVar("spmd_ascend_runtimes", default=())

_open: dict[OpenRuntime, list[_Use]] = {}
"""The oldest first."""

_made_beside: dict[OpenRuntime, tuple[_Use, ...]] = {}
"""For each runtime, those that its thread or task already had open when it made that one."""

_fallback: Fallback | None = None
"""The process's own runtime, while it is open."""

_inherited: list[OpenRuntime] = []
"""In a forked child, the runtimes that its parent had open."""


def _own_uses() -> tuple[_Use, ...]:
    return tuple(use for use in _own.get() if use.runtime in _open)


def add(runtime: OpenRuntime) -> None:
    _made_beside[runtime] = _own_uses()
    _open[runtime] = []
    enter(runtime, None)


def add_fallback(runtime: Fallback) -> None:
    global _fallback
    _fallback = runtime
    _open[runtime] = []


def enter(runtime: OpenRuntime, block: FrameType | None) -> None:
    """Makes it this thread's or task's newest runtime."""
    if runtime in _open:
        use = _Use(runtime, block)
        _open[runtime].append(use)
        _own.set((*_own_uses(), use))


def remove(runtime: OpenRuntime) -> bool:
    """Returns whether it was open."""
    global _fallback
    if runtime is _fallback:
        _fallback = None
    withdraw(runtime)
    _made_beside.pop(runtime, None)
    return _open.pop(runtime, None) is not None


def count_uses(runtime: OpenRuntime) -> int:
    return len(_open.get(runtime, ()))


def withdraw(runtime: OpenRuntime, kept: int = 0) -> None:
    """Undoes each `enter` but the first few."""
    uses = _open.get(runtime, [])
    while len(uses) > kept:
        use = uses.pop()
        use.runtime = use.block = None


def is_fallback(runtime: object) -> bool:
    return runtime is _fallback


def is_open(runtime: object) -> bool:
    return runtime in _open


def newest_first() -> list[OpenRuntime]:
    return list(_open)[::-1]


def current() -> OpenRuntime:
    if runtime := find():
        return runtime
    advice = "a forked child cannot use its parent's, so " if _inherited else ""
    raise RuntimeError(f"a launch needs an open runtime: {advice}put it inside `with spmd_ascend.Runtime():`")


def find() -> OpenRuntime | None:
    """The runtime of the innermost `with` block around the caller, or else the caller's newest one."""
    if len(_open) == 1 and _fallback:
        return _fallback
    uses = _own_uses()
    if uses and uses[-1].block is None and any(use.block for use in uses):
        # The block of a suspended generator, such as a fixture, is not around the caller.
        uses = tuple(use for use in uses if use.block and _is_running(use.block)) or uses
    return (uses[-1].runtime if uses else None) or _borrowed()


def _is_running(block: FrameType) -> bool:
    """It collects no frames: one that held itself would keep its callers' tensors alive until a garbage collection."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame is not block:
        frame = frame.f_back
    return frame is block


def _borrowed() -> OpenRuntime | None:
    """The newest runtime of all, provided that its thread or task also opened all the others."""
    runtimes = [runtime for runtime in newest_first() if runtime is not _fallback]
    if not runtimes:
        return _fallback
    newest, *others = runtimes
    if not set(others) <= {use.runtime for use in _made_beside.get(newest, ())}:
        raise RuntimeError(
            f"this thread has opened no runtime, and others have opened {len(runtimes)}: "
            "give the launch a stream from the one that it is for"
        )
    return newest


def _disown_all() -> None:
    """A forked child shares its parent's workers and GM. It must never close a runtime, even as garbage at exit."""
    global _fallback
    _fallback = None
    for runtime in _open:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime))
        runtime._pinned.make_private()
    _inherited.extend(_open)
    _open.clear()
    _made_beside.clear()


os.register_at_fork(after_in_child=_disown_all)
