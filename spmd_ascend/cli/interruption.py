"""Turns the signals that end the command line into an exception, so that it cleans up and ends in a sentence."""

from __future__ import annotations

import contextlib
import signal
import sys
from collections.abc import Iterator
from types import FrameType

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_AGAIN_S = 0.01


class Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def _on_signal(number: int, frame: FrameType | None) -> None:
    """The first signal starts the clean-up, and no later one may cut it short."""
    for ending_signal in _ENDING_SIGNALS:
        signal.signal(ending_signal, lambda *_: None)
    raise Signalled(number)


def _on_unraisable(event: sys.UnraisableHookArgs) -> None:
    """Python drops an exception that strikes in a finaliser, so the signal is handled again a moment later."""
    if isinstance(signalled := event.exc_value, Signalled):
        signal.signal(signal.SIGALRM, lambda _, frame: _on_signal(signalled.number, frame))
        signal.setitimer(signal.ITIMER_REAL, _AGAIN_S)
    else:
        sys.__unraisablehook__(event)


@contextlib.contextmanager
def raising() -> Iterator[None]:
    """After this block, such a signal simply ends the process. One that was ignored from the start stays so."""
    numbers = [number for number in _ENDING_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    sys.unraisablehook = _on_unraisable
    try:
        for number in numbers:
            signal.signal(number, _on_signal)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number in numbers:
            if signal.getsignal(number) is _on_signal:
                signal.signal(number, signal.SIG_DFL)
