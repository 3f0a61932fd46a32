"""The host's profiler. The runtime tells it what happens, and it changes nothing but where launches run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from host_runtime.gm.memory import Operand, Rows
from host_runtime.launches.launch import Launch
from host_runtime.profiling import records
from host_runtime.profiling.kernels import KernelProfile, ub_map
from host_runtime.profiling.timeline import LAUNCH_EVENTS, TRACED_BLOCKS, Timeline
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream, Task
from host_runtime.streams.tools import Tool
from workers.abi import DCACHE_LINE_BYTES
from workers.protocol import ProfileSpec

_BANKS = {2201: (16, 16), 3002: (16, 16), 3510: (16, 8)}
"""Consecutive blocks of UB that can be read at once, and that can be written at once. Those of 3002 are assumed."""


class Profiler(Tool):
    """`add` is given the profile of each launch that has ended."""

    def __init__(self, add: Callable[[KernelProfile], None], timeline: Timeline | None) -> None:
        self._add, self.timeline = add, timeline

    def called(self, call: Call) -> None:
        if self.timeline:
            self.timeline.called(call)

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        if self.timeline:
            self.timeline.host_copied(call, rows, into, out_of)

    def host_learned(self, call: Call, streams: Sequence[Stream], tasks: Sequence[Task]) -> None:
        if self.timeline:
            self.timeline.host_learned(call, streams, tasks)

    def queued(self, task: Task) -> None:
        if self.timeline:
            self.timeline.queued(task)
        if isinstance(task, Launch):
            cores, lines = task.device.cores, ub_map(task).dcache // DCACHE_LINE_BYTES
            blocks = TRACED_BLOCKS if self.timeline and self.timeline.has_room_for(task) else 0
            limits = blocks, LAUNCH_EVENTS // min(task.blocks, cores), LAUNCH_EVENTS
            task.spec = task.spec._replace(profile=ProfileSpec(cores, lines, *_BANKS[task.device.arch], *limits))

    def started(self, task: Task) -> None:
        if self.timeline:
            self.timeline.started(task)

    def finished(self, task: Task, succeeded: bool) -> None:
        report = None
        if isinstance(task, Launch) and task.checker_reports:
            report = records.unpack(task.checker_reports.pop())
            self._add(KernelProfile.of(task, report))
        if self.timeline:
            self.timeline.finished(task, succeeded, report)
