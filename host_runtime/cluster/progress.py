"""Says on standard error how far a long launch has got: in place on a terminal, and otherwise line by line."""

from __future__ import annotations

import contextlib
import sys

# When to start, and how often to go on, in seconds.
_ON_TERMINAL, _IN_LOG = (2.0, 0.25), (10.0, 10.0)
_THRASHING = (
    "keeps fetching pages that it has evicted, and may take very long: raise the node cache, or have each thread "
    "touch a smaller part of GM"
)
_ERASE = "\033[K"


def _say(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        print(text, end="", file=sys.stderr, flush=True)


class Progress:
    def __init__(self, kernel: str, blocks: int) -> None:
        self._kernel, self._blocks = kernel, blocks
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._due, self._period = _ON_TERMINAL if self._on_terminal else _IN_LOG
        self._is_on_screen = self._has_advised = False

    def is_due(self, seconds: float) -> bool:
        return seconds >= self._due

    def show(self, done: int, seconds: float, thrashes: bool) -> None:
        self._due, self._is_on_screen = seconds + self._period, self._on_terminal
        if thrashes and not self._has_advised:
            self._has_advised = True
            _say(f"spmd-ascend: {self._kernel} {_THRASHING}\n")
        text = f"spmd-ascend: {self._kernel}: {done} of {self._blocks} blocks after {seconds:.0f} s"
        _say(f"{text}{_ERASE}\r" if self._on_terminal else f"{text}\n")

    def clear(self) -> None:
        if self._is_on_screen:
            _say(_ERASE)
