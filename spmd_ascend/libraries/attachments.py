"""What a Runtime gains when a library or torch first uses it."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Sequence
from typing import Any

from host_runtime import interrupts
from host_runtime.findings import Finding
from host_runtime.user_process.clients import Client
from host_runtime.user_process.shim_calls import Answer
from spmd_ascend.bindings import blame, process_runtime
from spmd_ascend.bindings.python_stacks import users_stack
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.bindings.tensor_calls import TensorCalls
from spmd_ascend.libraries import loaded, pinned_slots
from spmd_ascend.libraries.builder import LibraryBuilder
from spmd_ascend.libraries.host_accesses import HostAccesses
from spmd_ascend.libraries.kernels import LibraryKernels
from spmd_ascend.libraries.threads import LibraryThread

_GOLDEN_RATIO = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, stay as far apart as any can."""


class Attachment:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.tensors, self.is_open = runtime, TensorCalls(runtime), True
        host, builder = runtime._host, LibraryBuilder(runtime)
        self.memory_file = host.memory.descriptor
        self._kernels = LibraryKernels(runtime, builder)
        self._client = Client(host, self._kernels, builder, self._report_refusal)
        with runtime._locked():
            # Libraries and tensors keep bare addresses, so those of two Runtimes must differ.
            share = next(_numbers) * _GOLDEN_RATIO % 1
            for gm in host.memory.gms:
                gm.skip_ahead(share)
            self._slot = pinned_slots.take(host.memory, self.tensors.pinned_tensors)
            runtime._pinned.tensors = self.tensors.pinned_tensors
            host.host_memory.behind_view = runtime._pinned.shared_address
        self._accesses = HostAccesses(runtime, self._slot.addresses)
        runtime._callers_site, runtime._after_call = users_stack, self._accesses.update
        runtime._resources.callback(self._close)

    def answer(self, step: str, arguments: Sequence[Any], frames: tuple[int, ...]) -> Answer:
        """A library's call, as the shim sends it."""
        servers = self._client.servers
        if not hasattr(servers, "own"):
            servers.own = LibraryThread(self.runtime, self._client, self._is_of_another)
        if self.is_open:
            self._kernels.fit_chip(frames)
        thread: LibraryThread = servers.own
        return thread.answer(step, arguments, frames)

    def _holds(self, address: int) -> bool:
        gm = self.runtime._host.memory.gm_of(address)
        return gm is not None and gm.holding(address) is not None

    def _is_of_another(self, address: int) -> bool:
        others = [other for other in list(_open.values()) if other is not self]
        return any(other._holds(address) for other in others) and not self._holds(address)

    def _report_refusal(self, finding: Finding) -> None:
        """A library often ignores the code of a wrong call. Where nothing else would show it, it is a warning."""
        runtime, checker = self.runtime, self.runtime._host.checker
        if checker is None or checker.log.allows(finding):
            runtime._observer.report_checked(finding)
            blame.note_returned([finding])
            if runtime._reporter is None and not runtime._mode.raises_findings:
                runtime._observer.warnings.append(finding)

    def _close(self) -> None:
        self.is_open, self.runtime._after_call = False, None
        with self.runtime._locked():
            self._accesses.close()
        with _attaching:
            del _open[self.runtime]
            self._slot.close()


_open: dict[Runtime, Attachment] = {}
_attaching = threading.RLock()
_numbers = itertools.count(1)


def current() -> Attachment:
    """That of the caller's open Runtime, or else of the process's own, which this may start."""
    runtime = process_runtime.current(loaded.suggest_device)
    if runtime not in _open:
        with interrupts.deferred(), _attaching:
            if runtime not in _open:
                _open[runtime] = Attachment(runtime)
    return _open[runtime]


def _forget() -> None:
    """In a forked child."""
    global _attaching
    for attachment in _open.values():
        attachment.is_open = False
    _open.clear()
    _attaching = threading.RLock()


os.register_at_fork(after_in_child=_forget)
