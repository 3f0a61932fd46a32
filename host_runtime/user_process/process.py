"""Runs a program's main() in a child process, so that its crash or its endless loop becomes a report."""

from __future__ import annotations

import array
import contextlib
import errno
import math
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from host_runtime import limits
from host_runtime.aclrt.state import FOREVER
from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import AclError, SetupError
from host_runtime.findings import Detail, Finding, Location
from host_runtime.gm import addresses
from host_runtime.gm.memory import CallSite, Memory, Rows
from host_runtime.host import Host
from host_runtime.launches.launch import LaunchSummary
from host_runtime.pools.pool import WorkerPool
from host_runtime.program import Program
from host_runtime.streams.tasks import Call, Stream
from host_runtime.streams.tools import Tool
from host_runtime.user_process import built_programs
from host_runtime.user_process.shim_server import ProcessState, ThreadServer

if TYPE_CHECKING:
    from host_runtime.sandbox.launcher import Sandbox
    from host_runtime.streams.copied_back import CopiedBack

TIMED_OUT = 124
SIGNALLED = 128
_REPORT_PATIENCE_S = 0.5
_LAST_WAIT_MS = 30_000


class Command(NamedTuple):
    """How to run a program. `name` is its argv[0], and None stands for this process's own."""

    name: str
    arguments: Sequence[str]
    timeout: float | None
    sandbox: Sandbox | None = None
    stdin: IO[bytes] | int | None = None
    stdout: IO[bytes] | None = None
    stderr: IO[bytes] | None = None


@dataclass
class RunRecord:
    """Filled in as the program runs, so that it is of use however the run ends."""

    announce: Callable[[Finding], None]
    launches: list[LaunchSummary] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    copied_back: CopiedBack | None = None
    timed_out: bool = False

    _seen: set[tuple[object, ...]] = field(default_factory=set)

    def report(self, finding: Finding) -> None:
        """One mistake in a loop is one finding."""
        identity = (finding.severity, finding.kind, finding.blames_machine, tuple(finding.locations) or finding.message)
        if identity not in self._seen:
            self._seen.add(identity)
            self.findings.append(finding)
            self.announce(finding)


def _ends_by(wait: Callable[[], object], deadline: float) -> bool:
    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    # Python misses a signal that comes just before a wait, or to another thread, until that wait ends.
    while waiter.is_alive() and (left := deadline - time.monotonic()) > 0:
        waiter.join(min(left, 0.2))
    return not waiter.is_alive()


def _signal_name(number: int) -> str:
    """Real-time signals have no name of their own."""
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


class MainProcess:
    """One run of a program's main(). It makes the host runtime, and is that runtime's Observer."""

    def __init__(
        self,
        program: Program,
        device: Device,
        memory: Memory,
        pool: WorkerPool,
        record: RunRecord,
        seed: int | None,
        check: CheckOptions | None = None,
        profiler: Tool | None = None,
    ) -> None:
        self._program, self._memory, self._record = program, memory, record
        tools = [profiler] if profiler else []
        self._host = Host(device, memory, pool, self, seed=seed, check=check, sees_host_code=True, tools=tools)
        if program.watcher and self._host.checker:
            self._host.checker.serve_watcher()
        self._state = ProcessState(self._host, program, self._report_refusal)
        self._is_seeded = seed is not None
        self._child: subprocess.Popen[bytes] | None = None
        self._process_id = 0
        """The id of the program's process. In a sandbox that is not the child, which is the program's tracer."""
        self._signal_report: Sequence[int] = ()
        self._signal_site: CallSite = tuple
        self._reported = threading.Event()

    def run(self, command: Command) -> int:
        """Returns the exit status."""
        control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs:
                self._child = child = self._start(command, theirs)
            threading.Thread(target=self._listen, args=(control,), daemon=True).start()
            deadline = time.monotonic() + (command.timeout or math.inf)
            if _ends_by(child.wait, deadline):
                if command.sandbox:
                    command.sandbox.raise_refusal()
                status = self._explain_end(child.returncode)
                if status == 0 and self._is_seeded and not _ends_by(self._run_queued_work, deadline):
                    status = self._time_out(command, "the work that the program left queued")
            else:
                status = self._time_out(command, "the program", self._stop_program(child))
            self._finish_checks(status)
            return status
        finally:
            if self._child:
                self._child.kill()
                self._child.wait()
            self._host.close()

    def kill(self) -> None:
        """Ends the run. Any thread may call this."""
        if self._child:
            self._child.kill()
        self._host.scheduler.end_waits()

    def _wait_at_exit(self, streams: Sequence[Stream], timeout_ms: int = FOREVER) -> None:
        """A task that fails is reported when it does. No call is left to learn that the device itself has stopped."""
        try:
            self._host.contexts.wait(streams, timeout_ms)
        except SetupError as error:
            self._record.report(Finding("setup", limits.explain(error), blames_machine=True))
        except AclError:
            pass

    def _run_queued_work(self) -> None:
        """A seed runs work late, so to drop it would hide the faults that hardware gets to before the program ends."""
        with self._host.call("exit", tuple):
            self._wait_at_exit(self._host.contexts.all_streams())

    def _finish_checks(self, status: int) -> None:
        """What a queued task touches is known only once it has run. A program that gives up need not tidy up."""
        with self._host.call("exit", tuple):
            self._wait_at_exit(self._host.contexts.all_streams() if self._host.checker else (), _LAST_WAIT_MS)
            if status == 0:
                for tool in self._host.scheduler.tools:
                    tool.program_ended()
            self._host.contexts.report_checks()

    def _start(self, command: Command, control: socket.socket) -> subprocess.Popen[bytes]:
        descriptors = (control.fileno(), self._memory.descriptor)
        environment = {**os.environ, "SPMD_ASCEND_DESCRIPTORS": " ".join(map(str, descriptors))}
        words, executable = [command.name, *command.arguments], self._program.executable
        assert executable is not None
        options: dict[str, Any] = {"stdin": command.stdin, "stdout": command.stdout, "stderr": command.stderr}
        options |= {"pass_fds": descriptors, "env": environment}
        try:
            if command.sandbox:
                child, self._process_id = command.sandbox.start(words, executable, self._memory.descriptor, **options)
            else:
                with built_programs.preloaded(self._program.watcher) as (libraries, variables):
                    options |= {"pass_fds": (*descriptors, *libraries), "env": environment | variables}
                    child = subprocess.Popen(words, executable=executable, **options)
                self._process_id = child.pid
        except OSError as error:
            raise SetupError(f"cannot start the program: {limits.explain(error)}") from None
        return child

    def threads(self) -> Sequence[Path]:
        try:
            return list(Path(f"/proc/{self._process_id}/task").iterdir()) if self._child else []
        except OSError:
            return []

    def report(self, finding: Finding) -> None:
        self._record.report(finding)

    def _report_refusal(self, finding: Finding) -> None:
        checker = self._host.checker
        if checker is None or checker.log.allows(finding):
            self._record.report(finding)

    def report_checked(self, finding: Finding) -> None:
        self._record.report(finding)

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        if self._record.copied_back:
            self._record.copied_back.add(call, tasks_before, self._memory, address, rows)

    def launch_finished(self, summary: LaunchSummary) -> None:
        self._record.launches.append(summary)

    def _listen(self, control: socket.socket) -> None:
        """A message is either the socket of a new thread or the report of a signal, which waits for an answer."""
        with control, contextlib.suppress(ConnectionError):
            while (message := socket.recv_fds(control, 4096, 1))[0]:
                if message[2] & socket.MSG_CTRUNC:
                    shortage = limits.explain(OSError(errno.EMFILE, "each thread of the program takes one"))
                    self._record.report(Finding("setup", shortage, blames_machine=True))
                    continue
                for descriptor in message[1]:
                    connection = socket.socket(fileno=descriptor)
                    threading.Thread(target=ThreadServer(self._state).serve, args=(connection,), daemon=True).start()
                if not message[1]:
                    self._signal_report = array.array("q", message[0])
                    self._signal_site = self._state.site(self._process_id, self._signal_report[2:])
                    self._reported.set()
                    control.send(b"\0")
        self._reported.set()

    def _await_signal_report(self, number: int) -> tuple[int, Sequence[Location]]:
        """The address that the program could not reach, or -1, and where it was."""
        self._reported.wait(_REPORT_PATIENCE_S)
        if not self._signal_report or self._signal_report[0] != number:
            return -1, ()
        return self._signal_report[1], self._signal_site()

    def _stop_program(self, child: subprocess.Popen[bytes]) -> Sequence[Location]:
        """Kills the program, and returns the call stack at which it was."""
        self._reported.clear()
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._process_id, signal.SIGURG)
        _, stack = self._await_signal_report(signal.SIGURG)
        child.kill()
        return stack

    def _time_out(self, command: Command, what: str, stack: Sequence[Location] = ()) -> int:
        self._record.timed_out = True
        message = f"{what} was still running after {command.timeout:g} s, and was stopped"
        self._record.report(Finding("timeout", message, [Detail("the host was at", stack)] if stack else []))
        with self._host.call("--timeout", tuple), contextlib.suppress(AclError):
            self._host.stop_launches()
        with contextlib.suppress(OSError):
            os.write(command.stdout.fileno() if command.stdout else 1, self._host.take_output())
        return TIMED_OUT

    def _explain_end(self, status: int) -> int:
        with self._host.call("exit", tuple):
            self._host.callbacks.program_ended()
            launches = self._host.unfinished_launches()
        if status >= 0:
            if launches:
                launch = launches[0]
                message = f"the program ended without waiting for {launch.kernel.name}"
                self._record.report(Finding("unfinished", message, launch.launched_at(), "warning"))
            return status
        if -status in (signal.SIGINT, signal.SIGPIPE):
            return SIGNALLED - status
        address, stack = self._await_signal_report(-status)
        message = f"the host program was ended by {_signal_name(-status)} ({signal.strsignal(-status)})"
        details = [Detail("at", stack)] if stack else []
        if -status == signal.SIGSEGV and (gm := self._memory.gm_of(address)):
            message += ": it touched device memory"
            allocation = gm.holding(address)
            details += addresses.allocated_at(allocation) if allocation else []
            details.append(Detail("help: host code reaches memory from aclrtMalloc only through aclrtMemcpy"))
        elif -status == signal.SIGSEGV and 0 <= address < addresses.NULL_REACH:
            message += ": it used a null pointer"
        self._record.report(Finding("crash", message, details))
        return SIGNALLED - status
