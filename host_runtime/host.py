"""The aclrt API, for C++ programs and for Python alike.

A method with a C function's name is that function. Handles and addresses are integers, what C returns through pointers
is the result, and a failure is an AclError. Each is called inside `Host.call`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.callbacks import Callbacks
from host_runtime.aclrt.contexts import Contexts
from host_runtime.aclrt.copies import Copies
from host_runtime.aclrt.devices import DeviceQueries
from host_runtime.aclrt.events import Events
from host_runtime.aclrt.notifies import Notifies
from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import CallSite, Memory
from host_runtime.launches.launch import Launch
from host_runtime.launches.rules import LaunchConfig
from host_runtime.pools.pool import WorkerPool
from host_runtime.program import Kernel, Program
from host_runtime.scheduling.eager import EagerScheduler
from host_runtime.scheduling.scheduler import Observer
from host_runtime.scheduling.seeded import SeededScheduler
from host_runtime.streams.tasks import Call
from host_runtime.streams.tools import Tool

if TYPE_CHECKING:
    from host_runtime.checks.checker import Checker


def _launch_class(memory: Memory) -> type[Launch]:
    if memory.gm_is_here:
        return Launch
    from host_runtime.cluster.launch import ClusterLaunch  # most runs have no use for it

    return ClusterLaunch


class Host:
    """Safe to call from several threads."""

    def __init__(
        self,
        device: Device,
        memory: Memory,
        pool: WorkerPool,
        observer: Observer,
        *,
        seed: int | None = None,
        time_limit: float | None = None,
        check: CheckOptions | None = None,
        sees_host_code: bool = False,
        tools: Sequence[Tool] = (),
    ) -> None:
        """`time_limit` is for each launch. `check` adds the checker to `tools`.

        With `sees_host_code`, the program reports its own accesses to pinned memory.
        """
        self.device, self.memory = device, memory
        self._time_limit = time_limit
        self._execution_limit_ns: int | None = None
        self._launch_class = _launch_class(memory)
        parts = pool, memory, observer
        self.scheduler = EagerScheduler(*parts) if seed is None else SeededScheduler(*parts, seed)
        self.checker = None if check is None else self._add_checker(check, sees_host_code)
        self.scheduler.tools += tools
        self.contexts = Contexts(device, self.scheduler, self.checker.log.take if self.checker else tuple)
        self.queries = DeviceQueries(self.contexts)
        self.allocator = Allocator(self.contexts, poisons=seed is not None, keeps_freed_pages=self.checker is not None)
        self.copies = Copies(self.contexts)
        self.events = Events(self.contexts)
        self.notifies = Notifies(self.contexts)
        self.callbacks = Callbacks(self.contexts)
        self.families = (
            self,
            self.contexts,
            self.queries,
            self.allocator,
            self.copies,
            self.events,
            self.notifies,
            self.callbacks,
        )
        self.scheduler.start()

    def _add_checker(self, options: CheckOptions, sees_host_code: bool) -> Checker:
        from host_runtime.checks.checker import Checker  # it needs NumPy, which is slow to import

        checker = Checker(self.scheduler, options, sees_host_code)
        self.scheduler.tools.append(checker)
        self.scheduler.reports_launch_warnings = False  # the checker reports them, as errors
        for heap in (*self.memory.gms, self.memory.pinned):
            heap.leaves_gaps = True
        return checker

    @property
    def closed(self) -> bool:
        return self.scheduler.closed

    def close(self) -> None:
        self.scheduler.close()
        with self.scheduler.lock:
            self.callbacks.close()

    @contextlib.contextmanager
    def call(self, name: str, site: CallSite) -> Iterator[None]:
        with self.scheduler.lock:
            call = self.contexts.thread.call = Call(name, site)
            for tool in self.scheduler.tools:
                tool.called(call)
            yield

    def take_output(self) -> bytes:
        """What kernels have printed on the streams that this thread has since waited for."""
        output, self.contexts.thread.output = self.contexts.thread.output, b""
        return output

    def aclrtSetOpExecuteTimeOut(self, seconds: int) -> None:
        self.aclrtSetOpExecuteTimeOutV2(seconds * 1_000_000)

    def aclrtSetOpExecuteTimeOutV2(self, microseconds: int) -> int:
        if microseconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the timeout is negative, and must be at least 0")
        self._execution_limit_ns = microseconds * 1000 or None
        return microseconds or (1 << 64) - 1

    def launch(self, program: Program, kernel: Kernel, config: LaunchConfig, arguments: bytes) -> None:
        """Returns once the launch is queued."""
        stream = self.contexts.stream(config.stream)
        launch = self._launch_class(program, kernel, config, arguments, stream.context.chip, self.device, self.memory)
        launch.time_limit, launch.execution_limit_ns = self._time_limit, self._execution_limit_ns
        self.contexts.submit(stream, launch)

    def unfinished_launches(self) -> list[Launch]:
        return [task for stream in self.scheduler.active for task in stream.tasks if isinstance(task, Launch)]

    def stop_launches(self) -> None:
        """Drops what is queued, and ends the running launches as timed out, each with where it had got to."""
        streams = list(self.scheduler.active)
        for stream in streams:
            self.scheduler.drop_tasks(stream, stop_running=False)
        for launch in self.unfinished_launches():
            launch.time_limit = 0
        self.contexts.wait(self.contexts.all_streams())
        for stream in streams:
            stream.error = None
