"""How a script shows the errors that have been reported: by its own lines, and with no finding said twice."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from host_runtime.errors import AclError, Code, SetupError
from host_runtime.findings import Finding
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.script_messages import GaveUp

_ROOT = Path(__file__).parents[2]
_OUR_FILES = (
    *(f"{_ROOT / package}{os.sep}" for package in ("spmd_ascend", "host_runtime", "workers")),
    contextlib.__file__,
)

_reported: set[tuple[str, str]] = set()


def is_ours(file: str) -> bool:
    return file.startswith(_OUR_FILES)


def note_reported(finding: Finding) -> bool:
    """Returns whether it is new."""
    is_new = (finding.kind, finding.message) not in _reported
    _reported.add((finding.kind, finding.message))
    return is_new


def text_of(error: Exception) -> str:
    """Its usual text, unless a command has shown all its findings."""
    if isinstance(error, AclError) and all((finding.kind, finding.message) in _reported for finding in error.findings):
        kinds = " and ".join(dict.fromkeys(finding.kind for finding in error.findings))
        return f"{Code(error.code).name} ({error.code}), for the {kinds} error that spmd-ascend reports"
    return str(error)


def shorten(tell: Callable[[GaveUp], None]) -> None:
    """For the errors that nothing catches. A script's own hook stays."""
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = functools.partial(_show, tell)


def _show(
    tell: Callable[[GaveUp], None], kind: type[BaseException], error: BaseException, frames: TracebackType | None
) -> None:
    if not isinstance(error, AclError | CompileError | SetupError) or sys.flags.dev_mode:
        sys.__excepthook__(kind, error, frames)
        return
    summary = traceback.TracebackException(kind, error, frames)
    summary.stack[:] = [frame for frame in summary.stack if not is_ours(frame.filename)]
    sys.stderr.write("".join(summary.format()).replace(str(error), text_of(error)))
    if not isinstance(error, AclError):
        tell(GaveUp(error))
