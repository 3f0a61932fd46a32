"""The schedule of a run with a seed: one step at a time, picked among all that are legal, and mostly late.

Method. The device works only inside the host's calls, so the order depends on the seed and the calls, never on timing.
A call that waits runs steps until it may return, mostly of the streams that it needs. Other calls run a few steps now
and then, and more the longer the host polls. A step is a task, a part of a copy, or a slice of a launch, within which
the engine makes the choices (workers/native/engine/schedule.h). A launch whose blocks can wait for each other is
either left one core short, while the other streams take what remains, or given all the cores that it can get.

Timing has a say in two cases, in which the run would otherwise hang. A host function that does not return soon is left
running beside later steps. And work that host code can see without a call is done if the host stays silent.

Source. It is random testing of schedules. The bias towards late work, and the chances below, are our own.

What it can miss. A seed is one order among very many, so a bug that needs a rare order may show under no seed that is
tried. The host's own threads and processes are scheduled by the operating system, and the seed has no say in
their order.
"""

from __future__ import annotations

import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import TypeVar

from host_runtime.gm.memory import Memory
from host_runtime.launches.launch import Launch
from host_runtime.pools.pool import WorkerPool
from host_runtime.scheduling.scheduler import Observer, Scheduler
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Chip, Stream, Task
from host_runtime.streams.waiters import Waiter
from workers.protocol import SliceResult

MAX_SEED = (1 << 64) - 1

_EAGERNESS = (0.02, 0.02, 0.1, 0.3, 0.6)
"""The chance that a call lets the device work. Each seed takes one."""

_STICKINESS = (0.0, 0.0, 0.5, 0.9, 0.99)
"""The chance that the last stream goes on, which can hold another back for many tasks."""

_LATENESS = 0.8
_SHORT_STEPS = 64
"""For how many steps a launch that is one core short lets other streams go first."""

_MOST_NEEDS = 64
_LONGEST_SLICE_BITS = 21
_LONGEST_AWAITED_SLICE = 1 << 24
_STEP_NS = 1000
_BYTES_PER_NS = 32

_HOST_FUNCTION_PATIENCE_S = 1.0
_SILENCE_PATIENCE_S = 2.0
_LEAST_PATIENCE_S = 0.01

T = TypeVar("T")


class _StepWaiter(Waiter):
    """Waits for some steps, or until there are none to take."""

    def __init__(self, call: Call, scheduler: SeededScheduler, count: int, streams: Sequence[Stream]) -> None:
        super().__init__(call)
        self._scheduler, self._end, self.preferred = scheduler, scheduler.steps + count, streams

    def reached(self) -> bool:
        return self._scheduler.rests_after(self._end)


class SeededScheduler(Scheduler):
    def __init__(self, pool: WorkerPool, memory: Memory, observer: Observer, seed: int) -> None:
        super().__init__(pool, memory, observer)
        # Python promises the same numbers in every version only of random().
        self._random = random.Random(seed).random
        self._launch_seeds = random.Random(seed + MAX_SEED + 1).random
        self._eagerness, self._stickiness = self._choice(_EAGERNESS), self._choice(_STICKINESS)
        self.steps = self._polls = 0
        self._last: Stream | None = None
        self._logical_ns = 0
        self._idle_since: int | None = None
        self._seconds: dict[Launch, float] = {}
        self._logical_ns_run: Counter[Launch] = Counter()
        self._wanting_cores: dict[Chip, dict[Launch, None]] = defaultdict(dict)
        self._short_until: dict[Task, int] = {}
        self._host_function: tuple[Task, float] | None = None
        self._seen_by_host: dict[Task, None] = {}
        self._last_call_at, self._silence_patience, self._silent = 0.0, _SILENCE_PATIENCE_S, False

    def _choice(self, items: Collection[T]) -> T:
        return next(itertools.islice(items, int(self._random() * len(items)), None))

    def _up_to(self, bits: float) -> int:
        """A number from 1 to 2**bits, which is as likely to be of one magnitude as of another."""
        return int(2 ** (self._random() * bits))

    def now(self) -> int:
        """It counts real time only while the host waits and the device can do nothing."""
        return self._clock.nanoseconds

    def _has_expired(self, waiter: Waiter) -> bool:
        """While nobody waits for queued work, no clock moves but the real one."""
        if waiter.deadline is None or waiter.real_deadline is None:
            return False
        if any(waiter.streams() for waiter in self.waiters):
            return waiter.deadline <= self.now()
        return waiter.real_deadline <= time.monotonic_ns()

    def _pass_time(self, nanoseconds: int) -> None:
        self._logical_ns += nanoseconds
        self._clock.nanoseconds += nanoseconds

    def timestamp(self) -> int:
        return self._logical_ns

    def enqueue(self, stream: Stream, task: Task, call: Call) -> None:
        super().enqueue(stream, task, call)
        if isinstance(task, Launch):
            task.spec = task.spec._replace(seed=int(self._launch_seeds() * (1 << 53)))
        if task.seen_by_host:
            self._seen_by_host[task] = None

    def let_device_work(self, call: Call, watching: Sequence[Stream] | None = None) -> None:
        self._note_host_call()
        if not self._ready:
            self._polls = 0
            return
        polls = 0
        if watching is not None:
            polls = self._polls
            self._polls += 4 if watching else 1
        if self._random() < self._eagerness + polls / 32:
            self.wait(_StepWaiter(call, self, self._up_to(min(3 + polls / 16, 7)), watching or ()))

    def wait(self, waiter: Waiter, timeout_ns: int | None = None) -> bool:
        try:
            return super().wait(waiter, timeout_ns)
        finally:
            if waiter.streams() or waiter.deadline is None:
                self._note_host_call()

    def _note_host_call(self) -> None:
        self._last_call_at, self._silent = time.monotonic(), False

    def host_function_started(self, task: Task) -> None:
        self._host_function = task, time.monotonic() + _HOST_FUNCTION_PATIENCE_S

    def rests_after(self, steps: int) -> bool:
        return not self._in_step() and (self.steps >= steps or not self._ready)

    def _in_step(self) -> bool:
        if self._host_function:
            task, patience_end = self._host_function
            if task not in self.deadlock_finder.callbacks or time.monotonic() > patience_end:
                self._host_function = None
        return self._host_function is not None or self.dispatcher.busy

    def _release_waiters(self) -> None:
        """The host must not come back to a device that is in the middle of a step."""
        if not self._in_step() or any(launch.stopped_at for launch in self.dispatcher.running):
            super()._release_waiters()

    def _seconds_run(self, launch: Launch) -> float:
        share = launch.shares.per_worker[0]
        seconds = self._seconds.get(launch, 0)
        if share.busy:
            seconds += time.monotonic() - share.served_at
        launch.began_at = (launch.stopped_at or time.monotonic()) - seconds
        return seconds

    def _work(self) -> float | None:
        self._count_idle_time()
        if self._in_step():
            return None
        for launch in self.dispatcher.running:
            if launch.stopped_at and not launch.failed:
                self._step_launch(launch)
                return None
        goals = self._goals()
        if goals is None:
            return None
        if not self._ready:
            self._idle_since = time.monotonic_ns()
            return None
        self.steps += 1
        self._pass_time(_STEP_NS)
        self._last = self._unless_short(self._pick(goals))
        task = self._last.tasks[0]
        if isinstance(task, Launch):
            self._step_launch(task)
        else:
            were_ready = len(self._ready)
            self._advance(task, self._up_to(32) if self._random() < 0.25 else 1 << 62)
            if task.stream.parent and len(self._ready) > were_ready:  # a graph forks, and either branch may lead
                self._last = self._choice(self._ready)
        return None if self._in_step() else 0

    def _count_idle_time(self) -> None:
        if self._idle_since is not None:
            deadlines = list(self.deadlines.values())
            deadlines += [waiter.deadline for waiter in self.waiters if waiter.deadline and waiter.streams()]
            idle_ns = time.monotonic_ns() - self._idle_since
            until_deadlines = [deadline - self.now() for deadline in deadlines]
            self._clock.nanoseconds += max(min([idle_ns, *until_deadlines]), 0)
            self._idle_since = None

    def _goals(self) -> Sequence[Stream] | None:
        """The streams that the host is after, or None if the device has no reason to work."""
        for waiter in self.waiters:
            if isinstance(waiter, _StepWaiter):
                return waiter.preferred
            if streams := waiter.streams():
                return streams
        if self._seen_by_host and not self._silent and time.monotonic() - self._last_call_at > self._silence_patience:
            self._silent, self._silence_patience = True, max(self._silence_patience / 2, _LEAST_PATIENCE_S)
        if self._seen_by_host and self._silent:
            return [next(iter(self._seen_by_host)).stream]
        return None

    def _pick(self, goals: Sequence[Stream]) -> Stream:
        if self._last is not None and self._last in self._ready and self._random() < self._stickiness:
            return self._last
        if goals and self._random() < _LATENESS:
            stream: Stream | None = self._choice(goals)
            for _ in range(8):
                if stream is None or not stream.tasks:
                    break
                if stream in self._ready:
                    return stream
                needed = list(itertools.islice(stream.tasks[0].needs(), _MOST_NEEDS))
                stream = self._choice(needed) if len(needed) > 1 else next(iter(needed), None)
        return self._choice(self._ready)

    def _unless_short(self, picked: Stream) -> Stream:
        """Another stream, if the picked one's launch is being kept a core short."""
        is_short = self._short_until.get(picked.tasks[0], 0) > self.steps
        if is_short and (others := [stream for stream in self._ready if stream.tasks[0] not in self._short_until]):
            return self._choice(others)
        self._short_until.pop(picked.tasks[0], None)
        return picked

    def _has_rival(self, launch: Launch) -> bool:
        """Whether another stream may soon start blocks that wait too. A graph's branch shows one task at a time."""
        others = [stream for stream in self._ready if stream is not launch.stream]
        tasks = (task for stream in others for task in itertools.islice(stream.tasks, _SHORT_STEPS))
        return any(task.stream.parent or (isinstance(task, Launch) and task.spec.may_wait) for task in tasks)

    def _cores_to_grant(self, launch: Launch, offered: int) -> int:
        if len(self._ready) == 1 or launch.kernel.batch:
            return offered
        if launch.spec.may_wait and not launch.begun and launch.shares.wanted() > 1:
            if self._short_until or (self._has_rival(launch) and self._random() < 0.5):
                self._short_until[launch] = self.steps + _SHORT_STEPS
                return min(offered, launch.shares.wanted() - 1)
            return offered  # its blocks may be about to wait for a launch that then finds no core
        return offered if self._random() < 0.5 else 1 + int(self._random() * offered)

    def _step_launch(self, launch: Launch) -> None:
        if not launch.prepared:
            launch.prepare(1)
        alone = len(self._ready) == 1
        if cores := launch.cores_on_offer():
            self._grant(launch, self._cores_to_grant(launch, cores))
        if launch.shares.held and (not launch.stuck or launch.stopped_at):
            is_awaited = alone and not any(isinstance(waiter, _StepWaiter) for waiter in self.waiters)
            # Where nothing else could run between two slices, they grow with the launch, so that it needs few.
            grown = min(max(self._logical_ns_run[launch], 1 << _LONGEST_SLICE_BITS), _LONGEST_AWAITED_SLICE)
            length = grown if is_awaited else self._up_to(_LONGEST_SLICE_BITS)
            self.dispatcher.serve(launch, 0, length, self._logical_ns)
        else:
            self._ready.pop(launch.stream, None)
            self._wanting_cores[launch.chip][launch] = None

    def _answered(self, launch: Launch, result: SliceResult) -> None:
        self._logical_ns += result.logical_nanoseconds
        self._logical_ns_run[launch] += result.logical_nanoseconds
        self._clock.count_work(self._working_launches(), [result.logical_nanoseconds])
        self._seconds[launch] = self._seconds.get(launch, 0) + time.monotonic() - launch.shares.per_worker[0].served_at
        super()._answered(launch, result)
        self._offer_cores(launch.chip)

    def _offer_cores(self, chip: Chip) -> None:
        if chip.free_cores:
            for launch in self._wanting_cores.pop(chip, ()):
                if launch.cores_on_offer():
                    self.wake(launch.stream)
                else:
                    self._wanting_cores[chip][launch] = None

    def _forget(self, task: Task, finished: bool) -> None:
        super()._forget(task, finished)
        self._seen_by_host.pop(task, None)
        self._pass_time(task.size // _BYTES_PER_NS if finished else 0)
        if isinstance(task, Launch):
            self._seconds.pop(task, None)
            self._short_until.pop(task, None)
            self._logical_ns_run.pop(task, None)
            self._wanting_cores[task.chip].pop(task, None)
            self._offer_cores(task.chip)
