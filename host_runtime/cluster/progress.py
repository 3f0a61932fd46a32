"""Says on standard error how far a slow start or a long launch has got."""

from __future__ import annotations

import contextlib
import os
import sys
import time

# When to start, and how often to go on, in seconds.
_ON_TERMINAL, _IN_LOG = (2.0, 0.25), (10.0, 10.0)
_BAR_WIDTH = 20
_OF_A_START = (2.0, 10.0)

THRASHING = "keeps fetching pages that it has evicted"
THRASHING_HELP = "raise the node cache, or have each block touch a smaller part of GM"


def say(text: str) -> None:
    """A standard error that is closed or full only loses the line, and does not fail the run."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(f"spmd-ascend: {text}", file=sys.stderr, flush=True)


class StartProgress:
    """Once a start has taken a while, it names each stage that takes a moment, and repeats that now and then."""

    def __init__(self) -> None:
        self._began_at = time.monotonic()
        self._stage, self._due = "", _OF_A_START[0]

    def enter(self, stage: str) -> None:
        self._stage, self._due = stage, _OF_A_START[0]

    def show_if_due(self) -> None:
        seconds = time.monotonic() - self._began_at
        if self._stage and seconds >= self._due:
            self._due = seconds + _OF_A_START[1]
            say(f"{self._stage}, after {seconds:.0f} s")


class _Bar:
    """One line of a terminal, which is redrawn in place.

    It is no live display of rich's, because that hides the cursor, and a run that is killed could not bring it back.
    """

    def __init__(self) -> None:
        from rich.console import Console  # slow to import, and few launches last long enough for a bar

        self._console = Console(file=sys.stderr, force_terminal=True)

    def draw(self, text: str, done: int, total: int) -> None:
        """The cursor is left at the start of the line, so that other output replaces the bar."""
        from rich.control import Control
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        label = Text(text)
        label.truncate(max(self._console.width - _BAR_WIDTH - 2, 1), overflow="ellipsis")
        with self._console:  # one write for the whole line
            self.erase()
            self._console.print(label, end=" ")
            self._console.print(ProgressBar(total, done, width=_BAR_WIDTH))
            self._console.control(Control.move_to_column(0))

    def erase(self) -> None:
        from rich.control import Control
        from rich.segment import ControlType

        self._console.control(Control((ControlType.ERASE_IN_LINE, 0)))


class Progress:
    """Of a launch: as a bar on a terminal, and otherwise line by line."""

    def __init__(self, kernel: str, blocks: int) -> None:
        self._kernel, self._blocks = kernel, blocks
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._due, self._period = _ON_TERMINAL if self._on_terminal else _IN_LOG
        self._bar: _Bar | None = None
        self._has_advised = False

    def is_due(self, seconds: float) -> bool:
        return seconds >= self._due

    def show(self, done: int, seconds: float, thrashes: bool) -> None:
        self._due = seconds + self._period
        text = f"{self._kernel}: {done} of {self._blocks} blocks after {seconds:.0f} s"
        with contextlib.suppress(OSError, ValueError):
            if thrashes and not self._has_advised:
                self._has_advised = True
                self.clear()
                say(f"{self._kernel} {THRASHING}, and may take very long: {THRASHING_HELP}")
            if self._on_terminal:
                self._bar = self._bar or _Bar()
                self._bar.draw(f"spmd-ascend: {text}", done, self._blocks)
            else:
                say(text)

    def clear(self) -> None:
        if self._bar:
            with contextlib.suppress(OSError, ValueError):
                self._bar.erase()
