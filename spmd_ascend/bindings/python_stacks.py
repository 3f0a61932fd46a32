"""The user's Python lines that have led to a call, through a library or a framework."""

from __future__ import annotations

import functools
import sys
import threading
from types import FrameType

from host_runtime.findings import PythonLocation
from host_runtime.gm.memory import CallSite

_NOT_THE_USERS = frozenset(
    {"spmd_ascend", "host_runtime", "torch", "torch_npu", "numpy"}
    | {"pytest", "_pytest", "pluggy", "xdist", "execnet", "IPython", "ipykernel", "tornado", "traitlets"}
    | sys.stdlib_module_names - {"test"}
)
"""The top-level names of the modules that a report leaves out."""

_RUNNERS = frozenset({"_pytest", "unittest", "IPython"})
"""Whatever has called one of these only starts the tests or the notebook."""

_MOST_LINES = 4


def users_stack() -> CallSite:
    """A thread with no such lines, as autograd's is, works for the main thread, and gets the lines of that."""
    lines = _lines_from(sys._getframe(1))
    if not lines and threading.get_ident() != (main := threading.main_thread().ident or 0):
        lines = _lines_from(sys._current_frames().get(main))
    return _site(lines)


def _lines_from(frame: FrameType | None) -> tuple[tuple[str, int], ...]:
    lines: list[tuple[str, int]] = []
    while frame and len(lines) < _MOST_LINES:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _NOT_THE_USERS:
            lines.append((frame.f_code.co_filename, frame.f_lineno or 0))
        elif lines and package in _RUNNERS:
            break
        frame = frame.f_back
    return tuple(lines)


@functools.lru_cache(maxsize=1 << 14)
def _site(lines: tuple[tuple[str, int], ...]) -> CallSite:
    """Equal lines give the same function, by which the checker knows a repeat."""
    return lambda: [PythonLocation(*line) for line in lines]
