"""The aclrt API for Python."""

from __future__ import annotations

import contextlib
import dataclasses
import numbers
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Self

from host_runtime import interrupts
from host_runtime.aclrt.state import FOREVER, VISIBLE_DEVICES
from host_runtime.checks.options import CheckOptions
from host_runtime.cluster.memory import ClusterMemory
from host_runtime.errors import AclError, Code, SetupError
from host_runtime.findings import Finding, count
from host_runtime.gm.memory import Memory
from host_runtime.host import Devices, Host
from host_runtime.launches import rules
from host_runtime.pools.pool import WorkerPool
from host_runtime.profiling.kernels import KernelProfile, Profiles
from host_runtime.profiling.profiler import Profiler
from host_runtime.program import Kernel, Program
from host_runtime.streams import tasks
from host_runtime.streams.callers import HostProcess
from host_runtime.streams.tools import Tool
from host_runtime.user_process.clients import LAST_WAIT_MS
from spmd_ascend.bindings import blame, command, open_runtimes, script_end, settings, tracebacks
from spmd_ascend.bindings.arguments import Arguments
from spmd_ascend.bindings.between_tests import BRIEF_WAIT_MS, BetweenTests
from spmd_ascend.bindings.callback_calls import CallbackCalls
from spmd_ascend.bindings.caller_calls import CallerCalls
from spmd_ascend.bindings.generated import Constants, GeneratedCalls
from spmd_ascend.bindings.graph_calls import GraphCalls
from spmd_ascend.bindings.handle_calls import HandleCalls
from spmd_ascend.bindings.handles import DevicePointer, Stream
from spmd_ascend.bindings.pinned_arrays import PinnedArrays
from spmd_ascend.bindings.plain_values import strings
from spmd_ascend.bindings.profile import Profile
from spmd_ascend.bindings.registered_arrays import RegistrationCalls
from spmd_ascend.bindings.reporter import Reporter
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.bindings.staging import Staging
from spmd_ascend.machine import Placement, check_seed
from spmd_ascend.reports import notebook
from workers.protocol import Dim3

notebook.show_single_findings()


def runtime_for(values: Sequence[object]) -> Runtime:
    """The runtime that a launch's stream or pointers come from, or else the caller's current one."""
    for value in values:
        if isinstance(value, Stream | DevicePointer) and isinstance(value.runtime, Runtime):
            return value.runtime
    current = open_runtimes.current()
    assert isinstance(current, Runtime)
    return current


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise ValueError(f"timeout is {timeout!r}, and must be a positive number of seconds")


class Runtime(
    GeneratedCalls,
    RegistrationCalls,
    GraphCalls,
    HandleCalls,
    CallbackCalls,
    CallerCalls,
    BetweenTests,
    Constants,
    open_runtimes.PrefersFallback,
):
    """Emulated devices with their workers, until close() or the end of a `with` block.

    `device` is ascend950 by default. `backend` is "ray", for a private local Ray, or "local". `timeout` limits each
    launch, in seconds. A `seed` picks one repeatable, adversarial order of the work. With `check`, each wait raises the
    races and memory bugs found so far, of those `kinds` and `kernels` if any are given. With `profile`, it counts
    what kernels do. With `strict`, warnings about portability are raised. A call that fails raises AclError. Any thread
    may call, but no forked child.

    It runs on a cluster if given an `address` or throw-away `nodes`, or if this process has called ray.init.

    In a script that `spmd-ascend` runs, the command's mode, and the options that it was given, replace these.
    Once a library or torch has started the process's own runtime, it is that one, if that satisfies the options.
    """

    def __init__(
        self,
        *,
        device: str | os.PathLike[str] | None = None,
        backend: str = "ray",
        workers: int | None = None,
        timeout: float | None = None,
        seed: int | None = None,
        check: bool = False,
        kinds: str | Iterable[str] = (),
        kernels: str | Iterable[str] = (),
        profile: bool = False,
        strict: bool = False,
        address: str | None = None,
        nodes: int | None = None,
        node_cache: int | str | None = None,
        copies: bool = True,
    ) -> None:
        options = CheckOptions.parse(strings(kinds, "kinds"), strings(kernels, "kernels"))
        if not check and options != CheckOptions():
            raise ValueError("kinds and kernels choose among the findings of check=True")
        if check and profile:
            raise ValueError("check and profile do not combine: give each a Runtime of its own")
        check_timeout(timeout)
        mode = dataclasses.replace(
            Mode.on(device),
            seed=check_seed(seed),
            timeout=timeout,
            check=options if check else None,
            raises_findings=bool(check),
            profiles=bool(profile),
            gives_profile=bool(profile),
            strict=bool(strict),
        ).as_ordered()
        self._open(mode, Placement(backend, workers, address, nodes, node_cache, copies))

    def _open(self, mode: Mode, placement: Placement) -> None:
        deployment = settings.deployment_for(mode, placement, 1 if mode.profiles or mode.seed is not None else None)
        with contextlib.ExitStack() as stack:
            with settings.starting_workers():
                machine = stack.enter_context(settings.machine_for(mode.device, deployment))
                memory, pool = machine.open(seeded=mode.seed is not None)
            self._start(mode, memory, pool, stack)

    def _start(
        self, mode: Mode, memory: Memory, pool: WorkerPool, resources: contextlib.ExitStack, tools: Sequence[Tool] = ()
    ) -> None:
        """Takes over the `resources`, and becomes the runtime that the caller's launches go to."""
        running = command.current()
        super().__init__(mode, Reporter(running, mode.seed is not None) if running else None)
        self._in_flight: list[Staging] = []
        self._registered = {}
        self._ended_streams: list[tasks.Stream] = []
        self._profiles = Profiles()
        try:
            with interrupts.deferred():
                self._pinned = resources.enter_context(contextlib.closing(PinnedArrays(memory)))
                devices = Devices(
                    mode.device,
                    memory,
                    pool,
                    self._observer,
                    seed=mode.seed,
                    time_limit=mode.timeout,
                    check=mode.check,
                    tools=[*tools, *self._own_tools()],
                )
                if watched := self._observer.watched:
                    watched.lock = devices.scheduler.lock
                self._host = Host(devices, HostProcess(os.getpid()), os.environ.get(VISIBLE_DEVICES, ""))
                resources.callback(self._close_devices, devices)
                if self._reporter:
                    self._reporter.open(devices, self._stop_at_time_limit)
                self._host.contexts.stream_ended.append(self._keep_error_of)
                self.aclrtSetDevice(0)
                self._resources = resources.pop_all()
                self._become_open()
                script_end.register()
                if mode.fails_tests:
                    self._let_tests_judge()
        except BaseException:
            self._shut_down()
            raise

    def _become_open(self) -> None:
        open_runtimes.add(self)

    def _own_tools(self) -> list[Tool]:
        reporter = self._reporter
        timeline = reporter.timeline if reporter else None
        watcher = Profiler(self._add_profile, timeline) if self._mode.profiles else timeline
        for_pytest = self._observer.watched.timeline if self._observer.watched else None
        return [*filter(None, [watcher, for_pytest]), *([*reporter.tools, reporter] if reporter else [])]

    def _add_profile(self, profile: KernelProfile) -> None:
        self._profiles.add(profile)
        if self._reporter:
            self._reporter.news.profiles.append(profile)

    def _stop_at_time_limit(self) -> None:
        """At that of a command. Each launch reports where it had got to."""
        with contextlib.suppress(AclError, SetupError), self._call("--timeout", is_step=True) as host:
            host.launcher.stop_launches()

    def _close_devices(self, devices: Devices) -> None:
        devices.close()
        with devices.scheduler.lock:
            if self._reporter:
                self._reporter.close()
            self._host.end_threads()
            self._take_back_all()

    @classmethod
    def _on(cls, mode: Mode, memory: Memory, pool: WorkerPool, tools: Sequence[Tool] = ()) -> Runtime:
        """A runtime on workers that are already running, and that it does not end."""
        runtime = object.__new__(cls)
        with contextlib.ExitStack() as resources:
            runtime._start(mode, memory, pool, resources, tools)
        return runtime

    @property
    def findings(self) -> list[Finding]:
        """With check=True, all that has been found so far."""
        with self._locked() as host:
            host.contexts.report_checks()
            return notebook.Findings(self._observer.findings)

    @property
    def launches(self) -> list[dict[str, Any]]:
        """The last thousand launches that have ended, as `--json` lists them."""
        with self._locked():
            return [launch.to_json() for launch in self._observer.launches]

    @property
    def profile(self) -> Profile:
        """With profile=True, the figures of the launches that have ended."""
        if not self._mode.gives_profile:
            raise ValueError("this Runtime counts nothing: give it profile=True")
        with self._locked():
            return Profile(self._profiles.kernels)

    def __repr__(self) -> str:
        host = self._host
        parts = [host.device.name]
        if isinstance(host.memory, ClusterMemory):
            parts += [count(sum(host.memory.team_sizes), "worker"), count(host.memory.node_count, "node")]
        else:
            parts.append(count(host.scheduler.dispatcher.worker_count, "worker"))
        if self._seed is not None:
            parts.append(f"seed {self._seed}")
        if host.checker is not None:
            parts.append("checked")
        if self._mode.profiles:
            parts.append("profiled")
        if host.closed:
            parts.append("closed")
        return f"<Runtime {', '.join(parts)}>"

    def __enter__(self) -> Self:
        open_runtimes.enter(self, block=sys._getframe(1))
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self.close()
        elif isinstance(error, GeneratorExit) or (isinstance(error, SystemExit) and not error.code):
            self._leave(waits=True)
        else:
            try:
                self._leave(waits=False, was_interrupted=isinstance(error, KeyboardInterrupt))
            except AclError as unseen:
                error.add_note(f"The Runtime had also found this, which may be the cause: {tracebacks.text_of(unseen)}")
                if self._mode.fails_tests:  # a test may expect the exception, and never see its note
                    for finding in unseen.findings:
                        blame.note(finding)

    def close(self) -> None:
        """Waits for queued work, raises its error if nobody has seen it, and ends the workers."""
        with interrupts.deferred():
            try:
                self._finish()
            finally:
                self._release()

    def _leave(self, waits: bool, was_interrupted: bool = False) -> None:
        """Closes it for a script that is ending, and must not hang on a kernel that never does.

        A command's check, and its seed, need the queued work to run, as they do for a C++ program.
        """
        orders = self._reporter.command.orders if self._reporter else None
        milliseconds = BRIEF_WAIT_MS if waits else None
        if orders and not was_interrupted and (orders.check or (waits and orders.seed is not None)):
            milliseconds = LAST_WAIT_MS
        with interrupts.deferred():
            try:
                self._finish(milliseconds, is_complete=waits)
            finally:
                self._release()

    def _finish(self, milliseconds: int | None = FOREVER, is_complete: bool = True) -> None:
        """Waits that long for all work, or not at all if given None. Then raises the errors that nobody has seen.

        Unless it `is_complete`, the script has failed, and may not have got to all its kernels.
        """
        if not open_runtimes.is_open(self):
            return
        with self._wait("close") as host:
            errors = []
            if milliseconds is not None:
                try:
                    host.contexts.wait(host.contexts.all_streams(), milliseconds)
                except AclError as error:
                    if self._mode.raises_findings or error.code != Code.ACL_ERROR_RT_STREAM_SYNC_TIMEOUT:
                        errors.append(error)  # with checks, a timeout is an error: the rest was never checked
            for stream in [*self._ended_streams, *host.contexts.all_streams()]:
                if stream.error and stream.error.code != Code.ACL_ERROR_RT_STREAM_ABORT:
                    errors.append(stream.error)
                    stream.error = None
            host.contexts.raise_together(errors)
        if is_complete:
            self._check_kernel_patterns()

    def _keep_error_of(self, stream: tasks.Stream) -> None:
        """Destroying a stream waits for it but does not raise its error, so that is kept for close()."""
        if stream.error:
            self._ended_streams.append(stream)

    def _check_kernel_patterns(self) -> None:
        """A command's patterns are for all its Runtimes together, so it tests those itself."""
        ordered = command.orders().check
        checks = None if ordered and ordered.kernels else self._mode.check
        names = [kernel.name for program in self._programs.values() for kernel in program.kernels]
        if checks and names and (problem := checks.unmatched(list(dict.fromkeys(names)))):
            raise ValueError(f"kernels: {problem}")

    def _release(self) -> None:
        """Whoever opened it is done with it."""
        self._shut_down()

    def _shut_down(self) -> None:
        with interrupts.deferred():
            if open_runtimes.remove(self):
                self._resources.close()

    def _part(self, part: object) -> Dim3:
        if part is None or isinstance(part, Stream):
            return self._handle(part), 1, 1
        sizes: Sequence[Any] = part if isinstance(part, tuple | list) else [part]
        if not 1 <= len(sizes) <= 3 or not all(isinstance(size, numbers.Integral) for size in sizes):
            raise TypeError(f"a part of a launch is an integer, up to three of them, a stream or None, not {part!r}")
        x, y, z, *_ = (*map(int, sizes), 1, 1)
        return x, y, z

    def _launch(
        self, program: Program, kernel: Kernel, parts: Sequence[object], arguments: Arguments, tiling_key: int
    ) -> None:
        if not 1 <= len(parts) <= 4:
            raise TypeError(f"a launch has 1 to 4 parts, not {len(parts)}")
        if any(isinstance(part, Stream) for part in (*parts[:2], *parts[2:-1])):
            raise TypeError("the stream comes last in a launch, after dynUBufSize")
        for name, pointer in arguments.pointers:
            self._check_owner(pointer, f"the argument '{name}'")
        third_is_stream = len(parts) > 2 and (parts[2] is None or isinstance(parts[2], Stream))
        call = self._wait if arguments.arrays else self._call
        with call(kernel.name) as host:
            sizes = list(map(self._part, parts))
            config = rules.configure(kernel, sizes, third_is_stream, host.device, tiling_key)
            if arguments.stream and not config.stream:
                config = dataclasses.replace(config, stream=arguments.stream.handle)
            self._note_use(program)
            if arguments.arrays:
                self._launch_with_arrays(program, kernel, config, arguments)
            else:
                host.launcher.launch(program, kernel, config, bytes(arguments.packed))

    def _launch_with_arrays(
        self, program: Program, kernel: Kernel, config: rules.LaunchConfig, arguments: Arguments
    ) -> None:
        host, contexts = self._host, self._host.contexts
        if contexts.stream(config.stream).recorder:
            raise ValueError(f"{kernel.name} is going into a graph, so it needs pointers from aclrtMalloc, not arrays")
        contexts.aclrtSynchronizeStream(config.stream)  # earlier work may still be writing a pinned array
        with contextlib.closing(Staging(host, contexts.stream(config.stream), arguments, self._in_flight)) as staging:
            staging.copy_in()
            with self._ending_launches():
                host.launcher.launch(program, kernel, config, bytes(arguments.packed))
                contexts.aclrtSynchronizeStream(config.stream)
            staging.copy_back(kernel.name, self._expect_array)
