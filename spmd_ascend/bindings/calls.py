"""What all of a Runtime's methods share: entering the host runtime, and checking the handles that it gave out."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from host_runtime import interrupts
from host_runtime.aclrt.caller_state import Initialisation, LastError
from host_runtime.cluster import options as cluster_options
from host_runtime.device import Device
from host_runtime.errors import AclError, CallError, Code, SetupError, refusal
from host_runtime.findings import PORTABILITY, Finding
from host_runtime.gm.memory import CallSite
from host_runtime.host import Host
from host_runtime.launches.launch import LaunchSummary
from host_runtime.program import Program
from host_runtime.scheduling.scheduler import THREAD_NAME
from spmd_ascend.bindings import blame, suite, tracebacks
from spmd_ascend.bindings.handles import DevicePointer, Handle, Stream, callers_site
from spmd_ascend.bindings.reporter import Reporter
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.seed_sweep import sweep


class PythonObserver:
    """Collects what the host runtime reports.

    A task's error is raised by the wait for that task. What the checker finds is raised by the next wait, if the mode
    says so. The `reporter` hears of everything, for the command that runs the script.
    """

    def __init__(self, mode: Mode, reporter: Reporter | None) -> None:
        self._mode, self.reporter = mode, reporter
        self.watched = suite.watcher.watch(mode.check is not None, mode.is_of_process) if suite.watcher else None
        self.stoppers = 0
        """How many threads are stopping the launches on purpose. Those end as timed out, which is no finding."""
        self.warnings: deque[Finding] = deque()
        self.findings: list[Finding] = []
        self.unraised: list[Finding] = []
        self.launches: deque[LaunchSummary] = deque(maxlen=1000)
        self.own_failure: AclError | None = None
        """The first error for which the emulator is to blame, and not the program."""

    def note_own_failure(self, error: AclError) -> None:
        if any(finding.is_emulator_failure for finding in error.findings):
            self.own_failure = self.own_failure or error

    def threads(self) -> Sequence[Path]:
        """The program's own threads. Those of stress() do not count, as they run other seeds or wait for those."""
        ours = (THREAD_NAME, sweep.THREAD_NAME, cluster_options.THREAD_NAME)
        own = [thread for thread in threading.enumerate() if thread.name not in ours]
        return [Path(f"/proc/self/task/{thread.native_id}") for thread in own]

    def report(self, finding: Finding, is_optional: bool = False) -> None:
        """One that `is_optional` has not stopped any work, so it fails a test only under a check."""
        self.note_own_failure(AclError(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, [finding]))
        if self.stoppers and finding.kind == "timeout":
            return
        finding = self._mode.gate.ranked(finding)
        if self.reporter:
            self.reporter.report(finding)
        if self.watched:
            self.watched.report(finding)
        if self._mode.fails_tests and self._mode.gate.fails(finding) and (self._mode.check or not is_optional):
            self._blame(self._mode.gate.explained(finding))
        if finding.level == "warning":
            if self._mode.warns:
                self.warnings.append(finding)
        elif self._mode.check and finding not in self.findings and not self._mode.gate.knows(finding):
            self.findings.append(finding)
        if self._mode.strict and finding.kind == PORTABILITY and self._mode.gate.fails(finding):
            self.unraised.append(finding)

    def _blame(self, finding: Finding) -> None:
        """With no command and no test runner, nothing else would show it."""
        blame.note(finding)
        if not self.reporter and not blame.is_testing() and tracebacks.note_reported(finding):
            print(finding, file=sys.stderr, flush=True)

    def report_checked(self, finding: Finding) -> None:
        self.report(finding, is_optional=True)
        if self._mode.raises_findings and self._mode.gate.fails(finding):
            self.unraised.append(self._mode.gate.explained(finding))

    def launch_finished(self, summary: LaunchSummary) -> None:
        self.launches.append(summary)
        if self.reporter:
            self.reporter.news.launches.append(summary)


class Variant(NamedTuple):
    """What a Runtime needs of a build. These are fields of `Request`."""

    device: Device
    seeded: bool = False
    checked: bool = False
    profiled: bool = False
    on_cluster: bool = False
    debug: bool = False
    strict: bool = False


class Calls:
    _host: Host

    def __init__(self, mode: Mode, reporter: Reporter | None) -> None:
        self._mode, self._reporter, self._observer = mode, reporter, PythonObserver(mode, reporter)
        self._process = os.getpid()
        self._warned: dict[Any, Any] = {}
        self._initialisation, self._last_error = Initialisation(), LastError()
        self._callers_site: Callable[[], CallSite] = callers_site
        self._after_call: Callable[[], None] | None = None
        """`spmd_ascend.libraries` sets these two once a library or torch uses the runtime. The second gets the lock."""
        self._programs: dict[int, Program] = {}
        """The programs whose kernels it has launched, by their id()."""

    @property
    def _seed(self) -> int | None:
        return self._mode.seed

    @property
    def _variant(self) -> Variant:
        mode, on_cluster = self._mode, not self._host.memory.gm_is_here
        is_seeded, is_checked = mode.seed is not None, bool(mode.check)
        return Variant(mode.device, is_seeded, is_checked, mode.profiles, on_cluster, mode.debugs, mode.gate.strict)

    def _change_mode(self, **changes: Any) -> None:
        self._mode = self._observer._mode = dataclasses.replace(self._mode, **changes)

    def _note_use(self, program: Program) -> None:
        """Use this inside a call."""
        if self._reporter and id(program) not in self._programs:
            self._reporter.uses(program)
        self._programs[id(program)] = program

    def _expect_array(self, address: int, dtype: Any) -> None:
        for tool in self._host.scheduler.tools:
            tool.expects_array(address, dtype)

    def _check_process(self) -> None:
        """Call this before taking the lock, which a forked child may have inherited in its locked state."""
        if os.getpid() != self._process:
            message = "a forked child cannot use its parent's Runtime: open one in the child"
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, message)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Host]:
        """Takes the host runtime's lock, for work that is not an aclrt call."""
        self._check_process()
        with interrupts.deferred(), self._host.scheduler.lock:
            yield self._host

    def _time_stopped(self) -> contextlib.AbstractContextManager[None]:
        self._check_process()
        return self._host.scheduler.time_stopped()

    @contextlib.contextmanager
    def _call(self, name: str | None = None, is_step: bool = False, site: CallSite | None = None) -> Iterator[Host]:
        """Enters the host runtime for one call, which is named after the calling method by default.

        A thread that has chosen no device gets device 0. At the end, kernels' output and warnings are passed on.
        """
        self._check_process()
        host, name = self._host, name or sys._getframe(2).f_code.co_name
        with interrupts.deferred():
            try:
                with host.call(name, site or self._callers_site(), is_step):
                    thread = host.contexts.thread
                    thread.context = thread.context or host.contexts.devices[0].default_context
                    try:
                        yield host
                    except KeyboardInterrupt:
                        self._stop_launches()  # or an endless kernel would keep its workers
                        raise
                    except AclError as error:
                        self._observer.note_own_failure(error)
                        blame.note_raised(error.findings)
                        prefix = f"{name}: " if isinstance(error, CallError) else ""
                        self._last_error.note(error.code, prefix + error.findings[0].message)
                        if self._reporter and not host.closed:
                            self._reporter.call_failed(thread.call, error)
                        raise
                    finally:
                        if self._after_call:
                            self._after_call()
                        if self._reporter:
                            self._reporter.send()
            finally:
                if output := host.take_output():
                    print(output.decode(errors="replace"), end="")
                if self._reporter:
                    self._reporter.command.hold_if_stopped()
                self._warn()

    def _stop_launches(self) -> None:
        """Use this inside a call. The launches end as timed out, and those findings are dropped."""
        self._observer.stoppers += 1
        try:
            with interrupts.cleaning_up(), contextlib.suppress(AclError, SetupError):
                self._host.launcher.stop_launches()
        finally:
            self._observer.stoppers -= 1

    @contextlib.contextmanager
    def _ending_launches(self) -> Iterator[None]:
        """Use this inside a call. If a signal's handler raises, the kernels must end before their memory is freed."""
        try:
            yield
        except (AclError, SetupError):
            raise
        except BaseException:
            self._stop_launches()
            raise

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

    def _device_address(self, pointer: object, name: str) -> int:
        if not isinstance(pointer, DevicePointer):
            raise TypeError(f"{name} must be a pointer from aclrtMalloc, and is {pointer!r}")
        self._check_owner(pointer, name)
        return pointer.address

    def _handle(self, handle: object, kind: type[Handle] = Stream) -> int:
        if handle is None and kind is Stream:
            return 0
        if not isinstance(handle, kind):
            alternative = ", or be None" if kind is Stream else ""
            raise TypeError(f"the {kind.noun} must come from {kind.maker}{alternative}, and is {handle!r}")
        self._check_owner(handle, f"the {kind.noun}")
        return handle.handle
