"""The process's own runtime, which serves libraries and tensors wherever the script has opened no Runtime."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import replace

from host_runtime.device import Device
from host_runtime.errors import SetupError
from spmd_ascend.bindings import open_runtimes
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.machine import Placement


class ProcessRuntime(Runtime):
    """It starts on first use, and ends with the script."""

    def __init__(self, suggest_device: Callable[[], Device | None]) -> None:
        mode = Mode.on(None)
        if not mode.device_is_chosen:
            mode = replace(mode, device=suggest_device() or mode.device)
        self._open(mode.as_ordered(), Placement())

    def _become_open(self) -> None:
        open_runtimes.add_fallback(self)


_own: ProcessRuntime | None = None
_starting = threading.RLock()


def current(suggest_device: Callable[[], Device | None]) -> Runtime:
    """The caller's open Runtime, or else the process's own, which the first such call starts.

    `suggest_device` is asked for its chip, unless the user has chosen one.
    """
    runtime = open_runtimes.find() or _start(suggest_device)
    assert isinstance(runtime, Runtime)
    return runtime


def expected_device() -> Device:
    """The chip that the process's own runtime would start with, unless a library suggests another."""
    return Mode.on(None).device


def has_ended() -> bool:
    """Whether the end of the script has closed the process's own runtime."""
    return _own is not None and not open_runtimes.is_open(_own)


def fit(runtime: Runtime, device: Device) -> bool:
    """Returns whether the runtime is that chip."""
    return runtime._mode.device == device


def _start(suggest_device: Callable[[], Device | None]) -> Runtime:
    global _own
    with _starting:
        if has_ended():
            raise SetupError("the script has ended, and its runtime with it")
        if _own is None:
            _own = ProcessRuntime(suggest_device)
        return _own


def _forget() -> None:
    global _own, _starting
    _own, _starting = None, threading.RLock()


os.register_at_fork(after_in_child=_forget)
