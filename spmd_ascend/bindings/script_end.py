"""Closes the runtimes that a script has left open, and says what they found."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys
from typing import NoReturn

from host_runtime.errors import AclError, SetupError
from spmd_ascend.bindings import blame, command, companion, open_runtimes, tracebacks

_FOUND = 66
"""The exit status, as for `spmd-ascend check`."""

_NEVER_CLOSED = "a Runtime was never closed, and close() would raise"
_UNSEEN = "the script has ended, and its next wait would have raised"


def register() -> None:
    """Call it for each new runtime, so that it is closed before what it depends on, such as the user's Ray."""
    atexit.unregister(_close_all)
    atexit.register(_close_all)
    orders = command.orders()
    if orders.check or orders.seed is not None:
        os._exit = _close_and_exit


def _close_and_exit(status: int) -> NoReturn:
    """Stands in for os._exit under a command's check or seed, which need the queued work to run.

    A child of `multiprocessing` ends that way too.
    """
    try:
        for runtime in open_runtimes.newest_first():
            with contextlib.suppress(AclError, SetupError, ValueError):
                runtime._leave(waits=status == 0)
            runtime._shut_down()
    finally:
        companion.exit_now(status)


def _close_all() -> None:
    """A script that ended with an exception has failed already, and is not kept waiting for its kernels."""
    failure, has_found = getattr(sys, "last_value", None), False
    has_failed = failure is not None
    try:
        for runtime in open_runtimes.newest_first():
            try:
                runtime._leave(waits=not has_failed, was_interrupted=isinstance(failure, KeyboardInterrupt))
            except (AclError, SetupError, ValueError) as error:
                what = _UNSEEN if open_runtimes.is_fallback(runtime) else _NEVER_CLOSED
                print(f"spmd-ascend: {what}: {tracebacks.text_of(error)}", file=sys.stderr)
                has_found = True
    finally:
        for runtime in open_runtimes.newest_first():
            runtime._shut_down()
        # A command gives its own script that status. A companion does too, but not that script's children.
        orders = command.orders()
        has_found |= blame.fails_script(bool(orders.check) and orders.is_companion and not companion.is_own())
        if has_found and not has_failed:
            _set_exit_status(_FOUND)


def _set_exit_status(status: int) -> None:
    """Python ignores SystemExit here, and os._exit would lose what the script's files have not flushed yet.

    So the C library's exit handlers set the status, once Python has ended. They run last first: fflush, then _exit.
    """
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](companion.exit_function, ctypes.c_void_p(status), None)
    libc["__cxa_atexit"](libc.fflush, None, None)
