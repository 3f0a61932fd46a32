"""Queues launches, in whichever way the program asks for them, and holds the limits on their time."""

from __future__ import annotations

import functools
from collections.abc import Callable

from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Memory
from host_runtime.launches.launch import Launch
from host_runtime.launches.rules import LaunchConfig
from host_runtime.program import Kernel, Program


def _launch_class(memory: Memory) -> type[Launch]:
    if memory.gm_is_here:
        return Launch
    from host_runtime.cluster.launch import ClusterLaunch  # most runs have no use for it

    return ClusterLaunch


class Launcher:
    def __init__(self, state: RuntimeState, time_limit: float | None) -> None:
        """`time_limit` is for each launch, in real seconds."""
        self._state, self._time_limit = state, time_limit
        self._execution_limit_ns: int | None = None
        self._launch_class = _launch_class(state.memory)

    def aclrtSetOpExecuteTimeOut(self, seconds: int) -> None:
        self.aclrtSetOpExecuteTimeOutV2(seconds * 1_000_000)

    def aclrtSetOpExecuteTimeOutV2(self, microseconds: int) -> int:
        if microseconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the timeout is negative, and must be at least 0")
        self._execution_limit_ns = microseconds * 1000 or None
        return microseconds or (1 << 64) - 1

    def launch(
        self,
        program: Program,
        kernel: Kernel,
        config: LaunchConfig,
        arguments: bytes,
        adjust: Callable[[Launch], None] | None = None,
        release: Callable[[], None] | None = None,
    ) -> None:
        """Returns once the launch is queued. `adjust` is given each Launch that is made for it."""
        state = self._state
        stream, execution_limit_ns = state.stream(config.stream), self._execution_limit_ns
        device = state.rely_on_device()
        new = functools.partial(self._launch_class, program, kernel, config, arguments)

        def recipe() -> Launch:
            launch = new(stream.context.device, device, state.memory)
            launch.time_limit, launch.execution_limit_ns = self._time_limit, execution_limit_ns
            if adjust:
                adjust(launch)
            return launch

        state.submit(stream, recipe, release)

    def unfinished_launches(self) -> list[Launch]:
        return [task for stream in self._state.own_busy_streams() for task in stream.tasks if isinstance(task, Launch)]

    def stop_launches(self) -> None:
        """Drops what is queued, and ends the running launches as timed out, each with where it had got to."""
        streams = self._state.own_busy_streams()
        for stream in streams:
            self._state.scheduler.drop_tasks(stream, stop_running=False)
        for launch in self.unfinished_launches():
            launch.time_limit, launch.cancelled = 0, False  # one in a graph was cancelled along with its replay
        self._state.wait([*self._state.all_streams(), *self._state.own_busy_streams()])
        for stream in streams:
            stream.error = None
