"""What the tool itself says. It all goes to standard error, because standard output is the program's own."""

from __future__ import annotations

import contextlib
import os
import sys

from host_runtime.findings import Finding, visible

_STYLES = {
    r"\Aerror\[\S*\]": "bold red",
    r"\Awarning\[\S*\]": "bold yellow",
    r"(?m)^  help": "bold green",
    r"(?m)^      .*?:\d+(?= \| |$)": "cyan",  # a file and its line
}


def say(message: object) -> None:
    """Control characters are shown as escapes. A finding is in colour on a terminal, unless NO_COLOR is set."""
    text = "\n".join(visible(line) for line in str(message).split("\n"))
    if isinstance(message, Finding) and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        text = _coloured(text)
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def _coloured(finding: str) -> str:
    from rich.console import Console  # slow to import
    from rich.text import Text

    text = Text(finding)
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    console = Console(stderr=True, force_terminal=True, color_system="standard", soft_wrap=True)
    with console.capture() as capture:
        console.print(text, end="")
    return capture.get()
