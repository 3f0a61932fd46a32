"""The processes and the threads below a process, as /proc shows them. One that has gone has none."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterable
from pathlib import Path


def threads(process: int) -> list[Path]:
    """The folder of each. A process that has ended, and has not been waited for, has none either."""
    with contextlib.suppress(OSError):
        folders = list(Path(f"/proc/{process}/task").iterdir())
        state = Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2]
        return [] if state.startswith(b"Z") and len(folders) == 1 else folders
    return []


def descendants(process: int) -> list[int]:
    found = [process]
    for parent in found:
        for thread in threads(parent):
            with contextlib.suppress(OSError):
                found += map(int, (thread / "children").read_text().split())
    return found[1:]


def kill(processes: Iterable[int]) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process, signal.SIGKILL)
