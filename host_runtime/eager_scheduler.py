"""The schedule of a run with no seed: every task as soon as it can, and all streams side by side."""

from __future__ import annotations

import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence

from host_runtime.launch import Launch
from host_runtime.memory import Memory
from host_runtime.scheduler import Observer, Scheduler
from host_runtime.streams import Call, Chip, Stream, Task
from host_runtime.worker_pool import WorkerPool

# A copy goes in parts and streams take turns, so that a large one holds up neither the host nor the workers.
_PART_BYTES = 4 << 20
_TURN_NS = 2_000_000

_WATCH_S = 0.001
"""How often to read the words that streams wait for, while a kernel may write them."""


class EagerScheduler(Scheduler):
    def __init__(self, pool: WorkerPool, memory: Memory, observer: Observer) -> None:
        super().__init__(pool, memory, observer)
        self._wanting_cores: dict[Chip, OrderedDict[Launch, None]] = defaultdict(OrderedDict)

    def now(self) -> int:
        return time.monotonic_ns()

    def timestamp(self) -> int:
        return time.monotonic_ns()

    def meanwhile(self, call: Call, watching: Sequence[Stream] | None = None) -> None:
        """The device works all the time."""

    def host_function_started(self, task: Task) -> None:
        """Other streams go on beside it."""

    def _seconds_run(self, launch: Launch) -> float:
        return time.monotonic() - launch.began_at

    def _work(self) -> float | None:
        self._check_watchers()
        end = self.now() + _TURN_NS
        while self._ready and self.now() < end:
            stream = next(iter(self._ready))
            task = stream.tasks[0]
            if not isinstance(task, Launch):
                self._ready.move_to_end(stream)
                self._advance(task, _PART_BYTES)
                continue
            del self._ready[stream]
            if not task.prepared:
                task.prepare(self.dispatcher.worker_count)
            if not task.begun:
                self._wanting_cores[task.chip][task] = None
        self._share_cores()
        self.dispatcher.serve_all()
        return 0 if self._ready else _WATCH_S if self._watchers and self.dispatcher.busy else None

    def _share_cores(self) -> None:
        """The oldest launch gets all that it wants first, so two that each need the whole device never split it."""
        for chip, launches in self._wanting_cores.items():
            content = []
            for launch in launches:
                if not chip.free_cores:
                    break
                if cores := launch.cores_on_offer():
                    self.dispatcher.grant(launch, cores)
                if not launch.shares.wanted():
                    content.append(launch)
            for launch in content:
                del launches[launch]

    def _forget(self, task: Task, finished: bool) -> None:
        super()._forget(task, finished)
        if isinstance(task, Launch):
            self._wanting_cores[task.chip].pop(task, None)
