"""What all of a Runtime's methods share: entering the host runtime, and checking the handles that it gave out."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from host_runtime.cluster import pool
from host_runtime.errors import AclError, CallError, Code
from host_runtime.findings import Finding
from host_runtime.host import Host
from host_runtime.launch import LaunchSummary
from host_runtime.memory import Rows
from host_runtime.scheduler import THREAD_NAME
from host_runtime.streams import Call
from spmd_ascend import seed_sweep
from spmd_ascend.handles import DevicePointer, Handle, Stream, callers_site


class PythonObserver:
    """The errors of tasks are raised by the waits for them. What the checker finds is raised by the next wait."""

    def __init__(self, copied: Callable[[Call, int, int, Rows], None] | None = None) -> None:
        self.warnings: deque[Finding] = deque()
        self.findings: list[Finding] = []
        self.unraised: list[Finding] = []
        self.launches: deque[LaunchSummary] = deque(maxlen=1000)
        self.keeps_errors = False
        self._copied = copied

    def threads(self) -> Sequence[Path]:
        """Under stress(), the others run other seeds, or wait for those."""
        ours = (THREAD_NAME, seed_sweep.THREAD_NAME, pool.THREAD_NAME)
        own = [each for each in threading.enumerate() if each.name not in ours]
        return [Path(f"/proc/self/task/{each.native_id}") for each in own]

    def report(self, finding: Finding) -> None:
        if finding.severity == "warning":
            self.warnings.append(finding)
        elif self.keeps_errors and finding not in self.findings:
            self.findings.append(finding)

    def report_checked(self, finding: Finding) -> None:
        self.report(finding)
        self.unraised += [finding] * (finding.severity == "error")

    def launch_finished(self, summary: LaunchSummary) -> None:
        self.launches.append(summary)

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        if self._copied:
            self._copied(call, tasks_before, address, rows)


class Calls:
    _host: Host

    def __init__(self, observer: PythonObserver) -> None:
        self._observer = observer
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

    @contextlib.contextmanager
    def _wait(self, name: str | None = None) -> Iterator[Host]:
        """A call that waits for the device. It raises what the checker has found, beside any error of its own."""
        with self._call(name or sys._getframe(2).f_code.co_name) as host:
            try:
                yield host
            except CallError:
                raise
            except AclError as error:
                error.findings += self._take_unraised()
                raise
            if findings := self._take_unraised():
                raise AclError(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, findings)

    def _take_unraised(self) -> list[Finding]:
        self._host.contexts.report_checks()
        findings, self._observer.unraised = self._observer.unraised, []
        return findings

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
