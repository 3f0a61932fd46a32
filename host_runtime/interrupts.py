"""Keeps Ctrl-C from raising in the middle of the runtime's bookkeeping.

Python runs signal handlers on the main thread, between any two bytecodes. One that raises there could leave a lock held
or a task half queued. So during a call the handlers are replaced by one that only takes a note, and they run once the
call waits or ends. Other threads get no signals, and for them all of this does nothing.
"""

from __future__ import annotations

# `signal` wraps these functions to turn handlers into enums, which costs a tenth of a small launch.
import _signal  # type: ignore[import-not-found]
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType

_SIGNALS = (signal.SIGALRM, signal.SIGTERM, signal.SIGINT)
"""Those whose handlers commonly raise: for a time limit, for a clean exit, and for Ctrl-C."""

_PATIENCE_S = 3.0
"""A signal that is repeated after this long gets through anywhere, in case the call hangs."""


class _SignalGate:
    """The stand-in for the program's handlers. Unless it `is_in_use`, it passes signals straight on."""

    def __init__(self) -> None:
        self.handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self.reset()

    def reset(self) -> None:
        self.is_in_use = self.is_open = self.stays_shut = False
        self.pending: dict[int, float] = {}

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not self.is_in_use:
            self.handlers[number](number, frame)
            return
        first_seen = self.pending.setdefault(number, time.monotonic())
        if self.is_open:
            self.open()
        elif time.monotonic() - first_seen > _PATIENCE_S:
            self.run_pending()

    def run_pending(self) -> None:
        while self.pending:
            number, _ = self.pending.popitem()
            self.handlers[number](number, sys._getframe())

    def open(self) -> None:
        """It stays shut if a handler raises, so that a second signal cannot break the clean-up."""
        self.is_open = True
        while self.pending:
            self.is_open = False
            self.run_pending()
            self.is_open = True

    def install(self) -> None:
        self.is_in_use = True
        for number in _SIGNALS:
            handler = _signal.getsignal(number)
            if callable(handler) and handler is not self:
                self.handlers[number] = handler
                _signal.signal(number, self)

    def remove(self) -> None:
        try:
            for number, handler in self.handlers.items():
                if _signal.getsignal(number) is self:
                    _signal.signal(number, handler)
            self.is_in_use = False
        except BaseException:  # from a handler that is back in its place
            self.reset()
            raise
        self.run_pending()


_gate = _SignalGate()
os.register_at_fork(after_in_child=_gate.reset)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Handlers run at the end of this block, or within an `allowed` one."""
    if not _is_main_thread():
        yield
    elif _gate.is_in_use:
        was_open, _gate.is_open = _gate.is_open, False
        try:
            yield
        finally:
            if was_open:
                _gate.open()
    else:
        try:
            _gate.install()
            yield
        finally:
            _gate.remove()


@contextlib.contextmanager
def allowed() -> Iterator[None]:
    """For a wait, or for the user's own code. No lock may be held."""
    if not _is_main_thread() or not _gate.is_in_use or _gate.stays_shut:
        yield
        return
    try:
        _gate.open()
        yield
    finally:
        _gate.is_open = False


@contextlib.contextmanager
def cleaning_up() -> Iterator[None]:
    """Within a `deferred` block: even waits are not interrupted here, so they must be short."""
    if not _is_main_thread():
        yield
        return
    before, _gate.stays_shut = _gate.stays_shut, True
    try:
        yield
    finally:
        _gate.stays_shut = before
