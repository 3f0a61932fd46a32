"""The process's own runtime, which serves libraries and tensors wherever the script has opened no Runtime."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import SetupError
from spmd_ascend import running_pytest
from spmd_ascend.bindings import open_runtimes, settings, tracebacks
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.machine import Placement, check_seed

_ROOM_FOR_PADDING = 32
"""The bytes that any of our chips adds to an allocation. They are kept free while the chip may yet change."""


class _Wish(Runtime):
    """What a call of Runtime() asks for. It starts nothing."""

    def _open(self, mode: Mode, placement: Placement) -> None:
        settings.deployment_for(mode, placement)  # a wrong option is refused, even if it is not needed
        self.mode, self.placement = mode, placement


class _Loan(NamedTuple):
    """How things were before a borrower got the runtime, and are again once that closes it."""

    raises_findings: bool
    uses: int


class ProcessRuntime(Runtime):
    """It starts on first use, and ends with the script. Runtime() lends it to whoever asks for nothing more."""

    _loans: list[_Loan]

    @classmethod
    def start(cls, suggest_device: Callable[[], Device | None]) -> ProcessRuntime:
        options = running_pytest.session or running_pytest.Session()
        mode = replace(
            Mode.on(options.device),
            seed=check_seed(options.seed),
            check=CheckOptions() if options.checks else None,
            is_of_process=True,
        )
        if not mode.device_is_chosen:
            mode = replace(mode, device=suggest_device() or mode.device)
        runtime = object.__new__(cls)
        runtime._loans = []
        Runtime._open(runtime, mode.as_ordered(), Placement(options.backend, options.workers))
        return runtime

    def _become_open(self) -> None:
        for gm in self._host.memory.gms:
            gm.spare_bytes = 0 if self._mode.device_is_chosen else _ROOM_FOR_PADDING
        tracebacks.shorten(lambda _: None)
        open_runtimes.add_fallback(self)

    def _satisfies(self, options: Mapping[str, Any]) -> bool:
        wish, own = _Wish(**options), self._mode
        wanted = wish.mode
        return (
            (wanted.device == own.device or not wanted.device_is_chosen)
            and wanted.check in (None, own.check)
            and wanted.seed in (None, own.seed)
            and wanted.timeout is None
            and (own.profiles or not wanted.profiles)
            and (own.strict or not wanted.strict)
            and not (wish.placement.address or wish.placement.nodes)
        )

    def _open(self, mode: Mode, placement: Placement) -> None:
        """Runtime() has given this one to a borrower."""
        self._loans.append(_Loan(self._mode.raises_findings, open_runtimes.count_uses(self)))
        self._change_mode(
            raises_findings=mode.raises_findings, device_is_chosen=mode.device_is_chosen or self._mode.device_is_chosen
        )
        open_runtimes.enter(self, block=None)

    def _release(self) -> None:
        if self._loans:
            loan = self._loans.pop()
            self._change_mode(raises_findings=loan.raises_findings)
            open_runtimes.withdraw(self, loan.uses)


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
    return Mode.on(running_pytest.session.device if running_pytest.session else None).device


def has_ended() -> bool:
    """Whether the end of the script has closed the process's own runtime."""
    return _own is not None and not open_runtimes.is_open(_own)


def fit(runtime: Runtime, device: Device) -> bool:
    """Makes the runtime that chip, unless someone has chosen or has relied on the one that it is.

    It keeps its memory and its streams. Returns whether it is that chip now.
    """
    with runtime._locked() as host:
        if host.device != device and not runtime._mode.device_is_chosen and host.can_become(device):
            host.become(device)
            runtime._change_mode(device=device)
        return host.device == device


def _start(suggest_device: Callable[[], Device | None]) -> Runtime:
    global _own
    with _starting:
        if has_ended():
            raise SetupError("the script has ended, and its runtime with it")
        if _own is None:
            _own = ProcessRuntime.start(suggest_device)
        return _own


def _forget() -> None:
    global _own, _starting
    _own, _starting = None, threading.RLock()


os.register_at_fork(after_in_child=_forget)
