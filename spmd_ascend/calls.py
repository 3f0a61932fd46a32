"""What all of a Runtime's methods share: entering the host runtime, and checking the handles that it gave out."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from host_runtime.findings import Finding
from host_runtime.host import Host
from host_runtime.launch import LaunchSummary
from host_runtime.scheduler import THREAD_NAME
from spmd_ascend.handles import DevicePointer, Handle, Stream, callers_site


class PythonObserver:
    """Errors are raised by the calls that they belong to, so only warnings are kept."""

    def __init__(self) -> None:
        self.warnings: deque[Finding] = deque()

    def threads(self) -> Sequence[Path]:
        return [Path(f"/proc/self/task/{each.native_id}") for each in threading.enumerate() if each.name != THREAD_NAME]

    def report(self, finding: Finding) -> None:
        if finding.severity == "warning":
            self.warnings.append(finding)

    def launch_finished(self, summary: LaunchSummary) -> None:
        """Only the command line lists launches."""


class Calls:
    _host: Host

    def __init__(self) -> None:
        self._observer = PythonObserver()
        self._warned: dict[Any, Any] = {}

    @contextlib.contextmanager
    def _call(self, name: str | None = None) -> Iterator[Host]:
        """A thread that has chosen no device gets device 0. Kernels' output and warnings are passed on."""
        host = self._host
        try:
            with host.call(name or sys._getframe(2).f_code.co_name, callers_site()):
                thread = host.contexts.thread
                thread.context = thread.context or host.contexts.chips[0].default_context
                try:
                    yield host
                except KeyboardInterrupt:
                    host.stop_launches()  # or an endless kernel would keep its workers
                    raise
        finally:
            if output := host.take_output():
                sys.stdout.write(output.decode(errors="replace"))
            self._warn()

    def _warn(self) -> None:
        with contextlib.suppress(IndexError):  # another thread may take the last
            while True:
                finding = self._observer.warnings.popleft()
                warnings.warn_explicit(str(finding), RuntimeWarning, *finding.locations[-1], registry=self._warned)

    def _check_owner(self, handle: DevicePointer | Handle, name: str) -> None:
        if handle.runtime is not self:
            raise ValueError(f"{name} comes from another Runtime")

    def _handle(self, handle: object, kind: type[Handle] = Stream) -> int:
        noun = kind.__name__.lower()
        if handle is None and kind is Stream:
            return 0
        if not isinstance(handle, kind):
            alternative = ", or be None" * (kind is Stream)
            raise TypeError(f"the {noun} must come from aclrtCreate{kind.__name__}{alternative}, and is {handle!r}")
        self._check_owner(handle, f"the {noun}")
        return handle.handle
