"""The schedule of a run with no seed: every task as soon as it can, and all streams side by side.

Method. The streams that can go on take turns, and a copy moves a part in each. Launches get cores in the order in
which they asked, and then run on the workers while the host goes on. The device's logical time follows the workers'
processor time (`device_clock`).

Source. That tasks start as soon as they can follows from the vendor's manual. The turns are plain round robin.

What it can miss. Work is usually done early, so a missing wait seldom shows here, and two runs need not repeat each
other's order. A seed, or `check`, is the way to find such bugs.
"""

from __future__ import annotations

import contextlib
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence

from host_runtime import interrupts
from host_runtime.gm.memory import Memory
from host_runtime.launches.launch import Launch
from host_runtime.pools.pool import WorkerLink, WorkerPool
from host_runtime.scheduling.device_clock import parallel_blocks
from host_runtime.scheduling.scheduler import Observer, Scheduler
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Chip, Stream, Task
from host_runtime.streams.waiters import Waiter
from workers.protocol import SliceResult

_TURN_NS = 2_000_000

_WATCH_S = 0.001
"""How often to read the words that streams wait for, while a kernel may write them."""


class EagerScheduler(Scheduler):
    def __init__(self, pool: WorkerPool, memory: Memory, observer: Observer) -> None:
        super().__init__(pool, memory, observer)
        self._wanting_cores: dict[Chip, OrderedDict[Launch, None]] = defaultdict(OrderedDict)
        self._pool = pool
        self._readings: dict[WorkerLink, int] = {}
        """The last reading of the clock of each worker that is busy."""
        self._still_since: int | None = time.monotonic_ns()
        self._time_stops = 0

    def now(self) -> int:
        """It counts real time only while the device can do nothing, as the time is then the host's."""
        still_for = 0 if self._still_since is None else time.monotonic_ns() - self._still_since
        return self._clock.nanoseconds + still_for

    def _count_real_time(self, counts: bool) -> None:
        self._clock.nanoseconds = self.now()
        self._still_since = time.monotonic_ns() if counts and not self._time_stops else None

    @contextlib.contextmanager
    def time_stopped(self) -> Iterator[None]:
        self._add_time_stops(1)
        try:
            yield
        finally:
            self._add_time_stops(-1)

    def _add_time_stops(self, count: int) -> None:
        with interrupts.deferred(), self.lock:
            self._time_stops += count
            self._count_real_time(self.is_still)

    def _has_expired(self, waiter: Waiter) -> bool:
        return waiter.deadline is not None and waiter.deadline <= self.now()

    def wake(self, stream: Stream) -> None:
        super().wake(stream)
        if self._ready:
            self._count_real_time(False)

    def _read_clock(self, link: WorkerLink) -> int:
        """The processor time of another machine's worker cannot be read, so all its time counts."""
        return link.processor_ns() if self.memory.gm_is_here else time.monotonic_ns()

    def _settle(self) -> None:
        work = [max(self._read_clock(link) - before, 0) for link, before in self._readings.items()]
        self._clock.count_work(self._working_launches(), work)
        super()._settle()

    def _start_clocks(self) -> None:
        """Workers' clocks are read only while something has a timeout."""
        running = self.dispatcher.running
        is_timed = (
            self.deadlines
            or any(waiter.deadline is not None for waiter in self.waiters)
            or any(launch.execution_limit_ns for launch in running)
        )
        self._readings = {}
        if is_timed:
            for index, link in enumerate(self._pool.links):
                if any(launch.shares.per_worker[index].busy for launch in running):
                    self._readings[link] = self._read_clock(link)
        self._count_real_time(self.is_still)

    def _answered(self, launch: Launch, result: SliceResult) -> None:
        """With no seed, the engine counts only what is cheap to: vector instructions, and spinning on the clock."""
        self._clock.nanoseconds += result.logical_nanoseconds // parallel_blocks(launch)
        super()._answered(launch, result)

    def timestamp(self) -> int:
        return time.monotonic_ns()

    def let_device_work(self, call: Call, watching: Sequence[Stream] | None = None) -> None:
        """There is nothing to do here, because the device works all the time."""

    def host_function_started(self, task: Task) -> None:
        """There is nothing to do here, because other streams go on beside a host function."""

    def _seconds_run(self, launch: Launch) -> float:
        return time.monotonic() - launch.began_at

    def _work(self) -> float | None:
        self._check_watchers()
        end = time.monotonic_ns() + _TURN_NS
        while self._ready and time.monotonic_ns() < end:
            stream = next(iter(self._ready))
            task = stream.tasks[0]
            if not isinstance(task, Launch):
                self._ready.move_to_end(stream)
                self._advance(task, self.memory.copy_part_bytes)
                continue
            del self._ready[stream]
            if not task.prepared:
                task.prepare(self.dispatcher.worker_count)
            if not task.begun:
                self._wanting_cores[task.chip][task] = None
        self._share_cores()
        self.dispatcher.serve_all()
        self._start_clocks()
        if self._ready:
            return 0
        return _WATCH_S if self._watchers and self.dispatcher.busy else None

    def _share_cores(self) -> None:
        """The oldest launch gets all that it wants first, so two that each need the whole device never split it."""
        for chip, launches in self._wanting_cores.items():
            satisfied = []
            for launch in launches:
                if not chip.free_cores:
                    break
                if cores := launch.cores_on_offer():
                    self._grant(launch, cores)
                if not launch.shares.wanted():
                    satisfied.append(launch)
            for launch in satisfied:
                del launches[launch]

    def _forget(self, task: Task, finished: bool) -> None:
        super()._forget(task, finished)
        if isinstance(task, Launch):
            self._wanting_cores[task.chip].pop(task, None)
