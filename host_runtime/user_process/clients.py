"""A process that calls the runtime through the shim: what its threads share, and what is done when it ends."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from host_runtime import limits, symbols
from host_runtime.aclrt.caller_state import Initialisation
from host_runtime.errors import AclError, Code, SetupError, refusal
from host_runtime.findings import Finding
from host_runtime.gm.memory import CallSite
from host_runtime.host import Host
from host_runtime.program import Kernel, Program
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.user_process.built_programs import CallbackDelay, LoadedBinaries

LAST_WAIT_MS = 30_000
"""How long a check waits for the work that a process has left queued, in the device's time."""


class Caller(NamedTuple):
    """A process that calls operators. Within a call, `waiting` lets go of the lock and stops every clock."""

    host: Host
    waiting: Callable[[], contextlib.AbstractContextManager[None]]
    report: Callable[[Finding], None]


class Builder(Protocol):
    """The compiler, for the binaries from `cc` and the operators that turn up while a run is under way."""

    def program(self, binaries: Sequence[Path]) -> Program:
        """The kernels of all those, built for this run. It raises CallError if they cannot be."""

    def operator_calls(self, caller: Caller) -> Sequence[object]:
        """The objects whose methods answer that process's calls of aclnn/*.h and acl/acl_op.h."""


class ProgramBuilder(Builder, Protocol):
    def watcher(self) -> Path:
        """The library that a built program loads under `check`."""


class LoadedCode(Protocol):
    """The kernels and the host code that a process has loaded. Kernels are asked for within a call."""

    def kernel(self, key: str) -> tuple[Program, Kernel]:
        """It raises CallError if there is none."""

    def program_with(self, name: str) -> Program:
        """The one in which to look for a kernel of that name."""

    def site(self, process: int, frames: tuple[int, ...]) -> CallSite:
        """Call this while the process is still running. Equal frames give the same function, which works afterwards."""


@contextlib.contextmanager
def building(scheduler: Scheduler) -> Iterator[None]:
    """While a process waits for the compiler, no timeout runs, and nothing is deadlocked. The lock must not be held."""
    with scheduler.lock:
        scheduler.deadlock_finder.busy_for_host += 1
    try:
        with scheduler.time_stopped():
            yield
    finally:
        with scheduler.lock:
            scheduler.deadlock_finder.busy_for_host -= 1


class ProgramCode:
    """A program as one process has loaded it. The children that it forks have the same."""

    def __init__(self, program: Program) -> None:
        assert program.executable is not None
        self.program, self._executable = program, program.executable
        self._kernels = {kernel.key: kernel for kernel in program.kernels}
        self._binaries = LoadedBinaries(self._executable) if program.prebuilt else None
        self._sites: dict[tuple[int, ...], CallSite] = {}

    def kernel(self, key: str) -> tuple[Program, Kernel]:
        if key not in self._kernels:
            message = "the kernel is in a library that the program loaded itself: name it after the program, as a FILE"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="launch")
        return self.program, self._kernels[key]

    def program_with(self, name: str) -> Program:
        return self.program

    def site(self, process: int, frames: tuple[int, ...]) -> CallSite:
        if frames not in self._sites:
            if self._binaries:
                self._binaries.note(process, frames)
                self._sites[frames] = functools.partial(self._binaries.stack, frames)
            else:
                files = self.program.user_files
                self._sites[frames] = lambda: symbols.user_stack(self._executable, frames, files).locations
        return self._sites[frames]


class Client:
    """`report` takes the calls that are refused. `servers.own` answers the thread that the calling thread serves."""

    def __init__(self, host: Host, code: LoadedCode, builder: Builder, report: Callable[[Finding], None]) -> None:
        self.host, self.code, self.report, self._builder = host, code, report, builder
        self.initialisation = Initialisation()
        self.callback_delay = CallbackDelay(host.scheduler)
        self.servers = threading.local()
        self.site = functools.partial(code.site, host.process.id)
        self._families: dict[str, object] = {}
        self._operator_calls: Sequence[object] = ()
        self._first_operator_call = threading.Lock()

    def family_with(self, method: str) -> object:
        if method not in self._families:
            self._families[method] = next(family for family in self._all_families() if hasattr(family, method))
        return self._families[method]

    def _all_families(self) -> Iterator[object]:
        """Those for operators come last, as most programs have no use for them."""
        yield from self.host.families
        with self._first_operator_call, building(self.host.scheduler):
            if not self._operator_calls:
                self._operator_calls = self._builder.operator_calls(Caller(self.host, self._waiting, self.report))
        yield from self._operator_calls

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[None]:
        with self.host.scheduler.unlocked(), building(self.host.scheduler):
            yield

    def load(self, binary: Path) -> Program:
        with building(self.host.scheduler):
            program = self._builder.program([binary])
        if not program.kernels:
            message = f"{binary} has no kernels from spmd-ascend cc: a binary for an NPU cannot be emulated"
            raise refusal(Code.ACL_ERROR_INVALID_FILE, message)
        return program

    def _tidying(self) -> contextlib.AbstractContextManager[None]:
        return self.host.call("exit", tuple, is_step=True)

    def note_end(self, warns: bool) -> None:
        with self._tidying():
            self.host.end_threads()
            launches = self.host.launcher.unfinished_launches()
        if launches and warns:
            message = f"{self.host.process.name or 'the program'} ended without waiting for {launches[0].kernel.name}"
            self.report(Finding("unfinished", message, launches[0].launched_at(), "warning"))

    def wait_for_queued_work(self, timeout_ms: int) -> None:
        """The process does not learn from this wait, as it never made it.

        A task that fails is reported when it does. No call is left to learn that the device itself has stopped.
        """
        state = self.host.contexts
        with self._tidying():
            waiter = state.waiter_for(state.own_busy_streams() if timeout_ms else [])
            try:
                state.wait_for(waiter, (), timeout_ms or LAST_WAIT_MS)
            except SetupError as error:
                self.report(Finding("setup", limits.explain(error), blames_machine=True))
            except AclError:
                pass

    def stop_launches(self) -> bytes:
        """Returns what they have printed."""
        with self.host.call("--timeout", tuple, is_step=True), contextlib.suppress(AclError):
            self.host.launcher.stop_launches()
        return self.host.take_output()

    def release_all(self) -> None:
        """Drops its work, and gives back its streams, events and memory for the run's other processes."""
        state = self.host.contexts
        with self._tidying(), contextlib.suppress(AclError, SetupError):
            for stream in state.own_busy_streams():
                state.scheduler.drop_tasks(stream)
            state.wait_for(state.waiter_for(state.own_busy_streams()), ())
            self.host.release_all()
