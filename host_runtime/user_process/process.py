"""Runs a program's main(), or a script, in a child process, so that its crash or its endless loop becomes a report."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from host_runtime import limits
from host_runtime.aclrt.state import FOREVER
from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import SetupError
from host_runtime.findings import Detail, Finding, Location
from host_runtime.gm.memory import Memory
from host_runtime.host import Devices
from host_runtime.launches.launch import LaunchSummary
from host_runtime.pools.pool import WorkerPool
from host_runtime.program import Program
from host_runtime.streams.tools import Tool
from host_runtime.user_process import built_programs, crashes, process_tree
from host_runtime.user_process.clients import LAST_WAIT_MS, Caller, ProgramBuilder
from host_runtime.user_process.python_channel import RUN_VARIABLE
from host_runtime.user_process.python_reception import Listener, PythonReception
from host_runtime.user_process.reception import Reception
from host_runtime.user_process.run_clock import RunClock

if TYPE_CHECKING:
    from host_runtime.sandbox.launcher import Sandbox

TIMED_OUT = 124
SIGNALLED = 128

_TIDYING_S = 2.0
"""How long Python's processes get to act on a Ctrl-C that has ended the run, before they are killed."""


class Script(NamedTuple):
    """It opens Runtimes, or starts programs that share the run's devices. Its arguments follow its `words`."""

    words: Sequence[str]


class Command(NamedTuple):
    """How to run a program. `name` is its argv[0], and None stands for this process's own.

    `variables` are added to its environment.
    """

    name: str
    arguments: Sequence[str]
    timeout: float | None
    sandbox: Sandbox | None = None
    stdin: IO[bytes] | int | None = None
    stdout: IO[bytes] | None = None
    stderr: IO[bytes] | None = None
    variables: Mapping[str, str] = {}


@dataclass
class RunRecord:
    """Filled in as the program runs, so that it is of use however the run ends."""

    announce: Callable[[Finding], None]
    launches: list[LaunchSummary] = field(default_factory=list)
    keeps_launches: bool = True
    findings: list[Finding] = field(default_factory=list)
    timed_out: bool = False
    processes: int = 0
    """How many have called the runtime."""

    _seen: set[Hashable] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def report(self, finding: Finding, is_shown: bool = False) -> bool:
        """Returns whether it is new. One that `is_shown` is not announced."""
        identity = finding.identity
        with self._lock:
            if identity in self._seen:
                return False
            self._seen.add(identity)
            self.findings.append(finding)
        if not is_shown:
            self.announce(finding)
        return True

    def time_out(self, what: str, seconds: float | None, stack: Sequence[Location]) -> int:
        """Returns the exit status."""
        self.timed_out = True
        message = f"{what} was still running after {seconds:g} s, and was stopped"
        self.report(Finding("timeout", message, [Detail("the host was at", stack)] if stack else []))
        return TIMED_OUT


def ends_by(wait: Callable[[], object], deadline: float, now: Callable[[], float]) -> bool:
    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    # Python misses a signal that comes just before a wait, or to another thread, until that wait ends.
    while waiter.is_alive() and (left := deadline - now()) > 0:
        waiter.join(min(max(left, 0.01), 0.2))
    return not waiter.is_alive()


class Setting(NamedTuple):
    """What the devices of a run are to be like. `connect` gives them their memory and their workers."""

    device: Device
    connect: Callable[[], tuple[Memory, WorkerPool]]
    seed: int | None
    check: CheckOptions | None = None
    tools: Sequence[Tool] = ()


class _Untimed(NamedTuple):
    """A builder during whose work the run's clock stands still."""

    builder: ProgramBuilder
    clock: RunClock

    def program(self, binaries: Sequence[Path]) -> Program:
        with self.clock.stopped():
            return self.builder.program(binaries)

    def watcher(self) -> Path:
        with self.clock.stopped():
            return self.builder.watcher()

    def operator_calls(self, caller: Caller) -> Sequence[object]:
        @contextlib.contextmanager
        def waiting() -> Iterator[None]:
            with caller.waiting(), self.clock.stopped():
                yield

        with self.clock.stopped():
            return self.builder.operator_calls(caller._replace(waiting=waiting))


class MainProcess:
    """One run of a program's main(), or of a script. It makes the devices, and is their Observer.

    A script may have no use for those, so they are made when it first starts a program. `listener` is for its Runtimes.
    """

    def __init__(
        self,
        program: Program | Script,
        builder: ProgramBuilder,
        setting: Setting,
        record: RunRecord,
        listener: Listener,
    ) -> None:
        self._program, self._setting, self._record, self._listener = program, setting, record, listener
        self._child: subprocess.Popen[bytes] | None = None
        self._clock = RunClock()
        first = program if isinstance(program, Program) else None
        self._reception = Reception(self._open_devices, first, _Untimed(builder, self._clock), self._report_refusal)
        self._python = PythonReception(self._reception.address, listener, self._clock, self.report)

    def _open_devices(self) -> Devices:
        device, connect, seed, check, tools = self._setting
        with self._clock.stopped():
            return Devices(device, *connect(), self, seed=seed, check=check, sees_host_code=True, tools=tools)

    def run(self, command: Command) -> int:
        """Returns the exit status."""
        try:
            self._child = child = self._start(command)
            status = self._follow(child, command)
            self._finish_checks(status)
            return status
        except BaseException:
            self._python.note_stop()
            ends_by(self._python.wait_for_all, time.monotonic() + _TIDYING_S, time.monotonic)
            raise
        finally:
            if self._child:
                self._end_processes(self._child)
                self._child.wait()
            self._reception.close()
            self._python.close()
            self._record.processes = self._reception.count + self._listener.count

    def _follow(self, child: subprocess.Popen[bytes], command: Command) -> int:
        deadline = self._clock.now() + (command.timeout or math.inf)

        def ends_in_time(wait: Callable[[], object]) -> bool:
            return ends_by(wait, deadline, self._clock.now)

        if not ends_in_time(child.wait):
            return self._time_out(command, "the program", self._where_host_is())
        if command.sandbox:
            command.sandbox.raise_refusal()
        status = self._explain_end(child.returncode)
        if child.returncode < 0:  # a pool's processes would wait for its work for ever
            process_tree.kill(self._python.running_ids())
        if not ends_in_time(self._reception.wait_for_others) or not ends_in_time(self._python.wait_for_all):
            return self._time_out(command, "a program that the script left running", self._python.ask_where_script_is())
        if status == 0 and self._setting.seed is not None and not ends_in_time(self._run_queued_work):
            return self._time_out(command, "the work that the program left queued")
        return status

    def kill(self) -> None:
        """Ends the run. Any thread may call this."""
        if self._child:
            self._end_processes(self._child)
        if devices := self._reception.devices:
            devices.scheduler.end_waits()

    def _end_processes(self, child: subprocess.Popen[bytes]) -> None:
        """Kills the child and all below it, if it is still running, and the processes that use the runtime."""
        self._python.note_stop()
        tops = [*([child.pid] if child.poll() is None else []), *self._python.running_ids()]
        below = {process for top in tops for process in process_tree.descendants(top)} - self._python.helper_ids()
        child.kill()
        process_tree.kill({*below, *self._python.running_ids(), *self._reception.running_ids()})

    def _run_queued_work(self, timeout_ms: int = FOREVER) -> None:
        """A seed runs work late, so to drop it would hide the faults that hardware gets to before the program ends."""
        if client := self._reception.first_client:
            client.wait_for_queued_work(timeout_ms)

    def _finish_checks(self, status: int) -> None:
        """What a queued task touches is known only once it has run. A program that gives up need not tidy up."""
        if (devices := self._reception.devices) is None:
            return
        self._run_queued_work(LAST_WAIT_MS if devices.checker else 0)
        with devices.scheduler.lock:
            if status == 0:
                for tool in devices.scheduler.tools:
                    tool.program_ended()
            for finding in devices.shared.take_findings():
                self._record.report(finding)

    @property
    def _memory(self) -> Memory | None:
        return self._reception.devices.scheduler.memory if self._reception.devices else None

    def _start(self, command: Command) -> subprocess.Popen[bytes]:
        program, gm = self._program, self._memory.descriptor if self._memory else None
        options: dict[str, Any] = {"stdin": command.stdin, "stdout": command.stdout, "stderr": command.stderr}
        environment = {**os.environ, **command.variables, RUN_VARIABLE: self._reception.address}
        if self._setting.seed is not None:
            environment.setdefault("PYTHONHASHSEED", "0")  # or the order of a set of strings differs from run to run
        with contextlib.ExitStack() as stack:
            if isinstance(program, Script):
                words, executable = [*program.words, *command.arguments], Path(program.words[0])
                control, descriptors, watcher = None, [], None
            else:
                assert program.executable is not None and gm is not None
                words, executable, watcher = [command.name, *command.arguments], program.executable, program.watcher
                control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                descriptors = [stack.enter_context(theirs).fileno(), gm]
                environment["SPMD_ASCEND_DESCRIPTORS"] = " ".join(map(str, descriptors))
            libraries, variables = stack.enter_context(built_programs.preloaded(watcher))
            options |= {"pass_fds": (*descriptors, *libraries)}
            try:
                if command.sandbox:  # then the child is the program's tracer
                    preload = variables.get("LD_PRELOAD", "")
                    child, process_id = command.sandbox.start(
                        words, executable, gm, preload=preload, env=environment, **options
                    )
                else:
                    child = subprocess.Popen(words, executable=executable, env=environment | variables, **options)
                    process_id = child.pid
            except OSError as error:
                raise SetupError(f"cannot start the program: {limits.explain(error)}") from None
        self._reception.open(process_id, control)
        self._python.open(process_id)
        return child

    def threads(self) -> Sequence[Path]:
        """Any process below the first may yet join the run, and end a wait."""
        first = self._reception.first_id
        processes = {first, *process_tree.descendants(first), *self._reception.running_ids()} if first else ()
        return [thread for process in processes for thread in process_tree.threads(process)]

    def report(self, finding: Finding) -> None:
        self._record.report(finding)

    def _report_refusal(self, finding: Finding) -> None:
        checker = self._reception.devices.checker if self._reception.devices else None
        if checker is None or checker.log.allows(finding):
            self._record.report(finding)

    def report_checked(self, finding: Finding) -> None:
        self._record.report(finding)

    def launch_finished(self, summary: LaunchSummary) -> None:
        if self._record.keeps_launches:
            self._record.launches.append(summary)

    def _where_host_is(self) -> Sequence[Location]:
        if isinstance(self._program, Script):
            return self._python.ask_where_script_is()
        return self._reception.ask_where_first_is()

    def _time_out(self, command: Command, what: str, stack: Sequence[Location] = ()) -> int:
        status = self._record.time_out(what, command.timeout, stack)
        self._reception.keep_work_of_ended()
        self._python.stop_launches()
        if self._child:
            self._end_processes(self._child)
        for client in self._reception.clients():
            with contextlib.suppress(OSError):
                os.write(command.stdout.fileno() if command.stdout else 1, client.stop_launches())
        return status

    def _explain_end(self, status: int) -> int:
        if client := self._reception.first_client:
            client.note_end(warns=status >= 0)
        if status >= 0:
            return status
        if -status not in (signal.SIGINT, signal.SIGPIPE):
            report = self._reception.signal_report_of_first(-status)
            self._record.report(crashes.describe("the host program", report, self._memory))
        return SIGNALLED - status
