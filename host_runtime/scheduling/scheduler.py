"""The devices' one thread of control. It works through the streams, and ends the waits of host threads.

Method. One lock guards the runtime. In a loop, the thread takes the workers' answers, ends the launches and the timed
waits that are over, takes some streams further, and releases the host threads whose waits have ended. Only the task at
the head of a stream runs. A task that is blocked leaves the ready streams until whatever it waits for wakes it. When no
stream is ready, the deadlock finder has a look.

Source. The order within a stream, and what a failure does to it, follow from the vendor's manual.

This module holds what is true of any legal order. Which of the ready streams goes on, and when, is left to
`EagerScheduler` and `SeededScheduler`, each of which says what it can miss.
"""

from __future__ import annotations

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from host_runtime import interrupts
from host_runtime.errors import AclError, Code, SetupError, refusal
from host_runtime.findings import Finding
from host_runtime.gm.memory import Memory, Rows
from host_runtime.launches.dispatcher import Dispatcher
from host_runtime.launches.launch import Launch, LaunchSummary
from host_runtime.pools.pool import WorkerPool
from host_runtime.scheduling.deadlock import DeadlockFinder
from host_runtime.scheduling.device_clock import DeviceClock
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Context, Step, Stream, Task
from host_runtime.streams.tools import Tool
from host_runtime.streams.waiters import Waiter
from workers.protocol import SliceResult

THREAD_NAME = "spmd-ascend scheduler"
TICK_S = 0.01

_STOPPING_TICK_S = 0.001
"""A worker can be interrupted only during a slice, and a slice may be shorter than TICK_S."""


class Observer(Protocol):
    """What runs the user's program, and hears of its findings: a MainProcess, or a Runtime of Python's."""

    def threads(self) -> Sequence[Path]:
        """The folder in /proc of each of the program's threads."""

    def report(self, finding: Finding) -> None:
        """A warning, or what made a task fail."""

    def report_checked(self, finding: Finding) -> None:
        """What the checker found. No task has failed for it."""

    def launch_finished(self, summary: LaunchSummary) -> None: ...


class Scheduler(ABC):
    """`lock` guards all the runtime's state. Every method but `close` and `end_waits` needs it held."""

    def __init__(self, pool: WorkerPool, memory: Memory, observer: Observer) -> None:
        self.lock = threading.Lock()
        self.memory, self.observer = memory, observer
        self.dispatcher = Dispatcher(pool, memory)
        self.active: dict[Stream, None] = {}
        """The streams that have tasks."""
        self.deadlines: dict[Task, int] = {}
        self.waiters: list[Waiter] = []
        self.deadlock_finder = DeadlockFinder(self)
        self.tools: list[Tool] = []
        self.reports_launch_warnings = True
        self.closed = False
        self._ready: OrderedDict[Stream, None] = OrderedDict()
        self._watchers: dict[Task, Callable[[], bool]] = {}
        self._clock = DeviceClock()
        self._settled_at = 0
        self._served: set[Launch] = set()
        """The launches that a worker has answered for since `_settled_at`."""
        self._broken: Exception | None = None
        self._thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def end_waits(self) -> None:
        """Makes the host's waits fail, and all later calls too."""
        with self.lock:
            self.closed = True
            self._release_all()

    def close(self) -> None:
        self.end_waits()
        self.dispatcher.wake()
        self._thread.join()
        self.dispatcher.close()

    # What the two kinds of scheduler decide

    @abstractmethod
    def now(self) -> int:
        """Nanoseconds of the device's logical time, for timeouts."""

    @abstractmethod
    def timestamp(self) -> int:
        """Nanoseconds, for events."""

    @abstractmethod
    def _work(self) -> float | None:
        """Takes some streams further. Returns the seconds until it may have more to do, if it knows of any."""

    @abstractmethod
    def _seconds_run(self, launch: Launch) -> float: ...

    @abstractmethod
    def let_device_work(self, call: Call, watching: Sequence[Stream] | None = None) -> None:
        """A point in a call by which the device may have done some work. The lock is let go.

        `watching` is given by a call that a loop might poll with: the streams that it asks about, if it names any.
        """

    @abstractmethod
    def host_function_started(self, task: Task) -> None: ...

    @abstractmethod
    def _has_expired(self, waiter: Waiter) -> bool: ...

    @contextlib.contextmanager
    def time_stopped(self) -> Iterator[None]:
        """For slow work of the emulator's own in the host, which no timeout may count. It needs no lock."""
        yield

    # For calls

    @property
    def is_still(self) -> bool:
        """Whether the device can do nothing until the host helps."""
        return not self._ready and all(launch.stuck for launch in self.dispatcher.running)

    def _working_launches(self) -> list[Launch]:
        return [launch for launch in self.dispatcher.running if not launch.stuck]

    @staticmethod
    def check_accepts(stream: Stream) -> None:
        if failure := stream.context.failure:
            raise refusal(Code(failure.code), "the context stops on failure, and one of its tasks has failed")

    def submit(self, stream: Stream, task: Task, call: Call) -> None:
        """For the host's calls, after `check_accepts`. The lock may be let go."""
        self.enqueue(stream, task, call)
        self.let_device_work(call)

    def enqueue(self, stream: Stream, task: Task, call: Call) -> None:
        stream.submitted += 1
        task.stream, task.number, task.call = stream, stream.submitted, call
        if task.is_queued_by_host:
            stream.context.process.submissions += 1
            task.serial = stream.context.process.submissions
        stream.tasks.append(task)
        for tool in self.tools:
            tool.queued(task)
        self.deadlock_finder.note_activity()
        if len(stream.tasks) == 1:
            self.active[stream] = None
            self.wake(stream)

    def wait(self, waiter: Waiter, timeout_ns: int | None = None) -> bool:
        """Whether the waiter's goal was reached in time. The lock is let go meanwhile."""
        self._check_alive()
        if waiter.reached():
            return True
        waiter.gate.acquire()
        if timeout_ns is not None:
            waiter.deadline, waiter.real_deadline = self.now() + timeout_ns, time.monotonic_ns() + timeout_ns
        self.waiters.append(waiter)
        self.nudge()
        try:
            with self.unlocked(), interrupts.allowed():
                waiter.gate.acquire()
        finally:
            if not waiter.released:
                self.waiters.remove(waiter)
        self._check_alive()
        if waiter.failure:
            raise waiter.failure
        return waiter.reached()

    def _check_alive(self) -> None:
        if self._broken:
            raise SetupError(f"the device has stopped: {self._broken}") from self._broken
        if self.closed:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "the runtime has been closed")

    @contextlib.contextmanager
    def unlocked(self) -> Iterator[None]:
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def drop_tasks(self, stream: Stream, stop_running: bool = True) -> None:
        """A launch that has begun stays until its workers have let go of it."""
        head = stream.tasks[0] if stream.tasks else None
        running = head if isinstance(head, Launch) and head.begun else None
        while stream.tasks and stream.tasks[-1] is not running:
            self._forget(stream.tasks.pop(), finished=False)
        if running:
            running.cancelled |= stop_running
            self.nudge()
        else:
            self.active.pop(stream, None)
            self._ready.pop(stream, None)
        self._release_waiters()

    def stop_launch(self, launch: Launch) -> None:
        """Ends the launch at the head of its stream. Later tasks stay."""
        if launch.begun:
            launch.cancelled = True
            self.nudge()
        else:
            self._complete(launch, finished=False)

    def gm_written(self) -> None:
        """A write to GM can end the wait of a launch that polls, or of a stream that waits for a value."""
        self.deadlock_finder.note_activity()
        self._check_watchers()
        for launch in self.dispatcher.running:
            if launch.polling:
                launch.reset_stall()
                self.wake(launch.stream)

    # For tasks

    def wake(self, stream: Stream) -> None:
        if stream.tasks and stream not in self._ready:
            if not self._ready:
                self.nudge()
            self._ready[stream] = None

    def nudge(self) -> None:
        """Wakes the scheduler's thread, so that it looks at the streams and the waiters again."""
        if not self.closed and threading.current_thread() is not self._thread:
            self.dispatcher.wake()

    def watch_gm(self, task: Task, satisfied: Callable[[], bool]) -> None:
        self._watchers[task] = satisfied

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        for tool in self.tools:
            tool.copied_back(call, tasks_before, address, rows)

    # For the deadlock finder

    def program_threads(self) -> Sequence[Path]:
        return self.observer.threads()

    def fail_wait(self, waiter: Waiter, error: AclError) -> None:
        for finding in error.findings:
            self.observer.report(replace(finding, calls=[waiter.call.number]))
        waiter.failure = error
        self._release(waiter)

    def fail(self, task: Task, error: AclError) -> None:
        """Ends the task at the head of its stream."""
        task.stream.error, task.stream.failed_at = error, task.number
        for finding in error.findings:
            self.observer.report(replace(finding, calls=[task.call.number]))
        self._complete(task, finished=False)
        for listener in task.stream.context.task_failed:
            listener(task, error)
        if task.stream.context.stops_on_failure:
            self._halt(task.stream.context, error)

    # The thread

    def _serve(self) -> None:
        try:
            timeout: float | None = None
            while not self.closed:
                answers = self.dispatcher.collect(timeout)
                with self.lock:
                    self.dispatcher.record(answers, self._answered)
                    timeout = self._step()
        except Exception as error:  # raised again by whoever waits, who would otherwise hang
            with self.lock:
                self._broken = error
                self._release_all()

    def _step(self) -> float | None:
        self._settle()
        timeout = self._work()
        self._release_waiters()
        if not self._ready and self.deadlock_finder.resolve():
            return 0
        if timeout is not None:
            return timeout
        if any(launch.stopped_at for launch in self.dispatcher.running):
            return _STOPPING_TICK_S
        return TICK_S if self.active or self.waiters else None

    def _settle(self) -> None:
        self._limit_execution()
        for launch in list(self.dispatcher.running):
            if self.dispatcher.supervise(launch, self._seconds_run(launch)):
                if launch.settle():
                    self._finish(launch)
                else:
                    self.wake(launch.stream)
        for task in [task for task, deadline in self.deadlines.items() if deadline <= self.now()]:
            if task in self.deadlines and task.stream not in self._ready:
                self.time_out(task)
        self._release_waiters()

    def _limit_execution(self) -> None:
        """A launch is not charged for the time in which it only waits for a worker."""
        now = self.now()
        for launch in self.dispatcher.running:
            if launch.execution_limit_ns and (launch.busy or launch.stuck or launch in self._served):
                launch.executed_ns += now - self._settled_at
                if launch.is_overdue:
                    launch.time_limit = 0
        self._settled_at = now
        self._served.clear()

    def time_out(self, task: Task) -> None:
        message = f"{task.call.name} gave up at its timeout of {(task.timeout_ns or 0) / 1e9:g} s"
        self.fail(task, AclError(Code.ACL_ERROR_RT_WAIT_TIMEOUT, [Finding("timeout", message, task.explain())]))

    def _answered(self, launch: Launch, result: SliceResult) -> None:
        self._served.add(launch)
        if result.progressed:
            self.gm_written()

    def _note_start(self, task: Task) -> None:
        if not task.has_started:
            task.has_started = True
            for tool in self.tools:
                tool.started(task)

    def _grant(self, launch: Launch, cores: int) -> None:
        self._note_start(launch)
        self.dispatcher.grant(launch, cores)

    def _advance(self, task: Task, size: int) -> None:
        self._note_start(task)
        try:
            step = task.advance(self, size)
        except AclError as error:
            self.fail(task, error)
            return
        if step is Step.DONE:
            self._complete(task, finished=True)
        elif step is Step.BLOCKED:
            del self._ready[task.stream]
            if task.timeout_ns is not None:
                self.deadlines.setdefault(task, self.now() + task.timeout_ns)

    def _check_watchers(self) -> None:
        for task in [task for task, satisfied in self._watchers.items() if satisfied()]:
            del self._watchers[task]
            self.wake(task.stream)

    def _finish(self, launch: Launch) -> None:
        launch.stream.output += launch.output()
        self.observer.launch_finished(launch.summary())
        warnings = launch.warnings() if self.reports_launch_warnings else []
        for warning in launch.notices() + warnings:
            self.observer.report(replace(warning, calls=[launch.call.number]))
        if error := launch.error():
            self.fail(launch, error)
        else:
            self._complete(launch, finished=True)
        self.gm_written()

    def _complete(self, task: Task, finished: bool) -> None:
        stream = task.stream
        for tool in self.tools:
            tool.finished(task, finished)
        stream.tasks.popleft()
        if stream.tasks:
            self.wake(stream)
        else:
            del self.active[stream]
            self._ready.pop(stream, None)
        self._forget(task, finished)
        if stream.task_ended:
            stream.task_ended(task)

    def _forget(self, task: Task, finished: bool) -> None:
        self.deadlines.pop(task, None)
        self._watchers.pop(task, None)
        self.deadlock_finder.note_activity()
        if isinstance(task, Launch):
            self._clock.forget(task)
        task.leave(finished)
        if task.when_over:
            task.when_over()

    def _halt(self, context: Context, error: AclError) -> None:
        context.failure = context.failure or error
        for stream in context.streams.values():
            self.drop_tasks(stream)

    def _release(self, waiter: Waiter) -> None:
        self.waiters.remove(waiter)
        waiter.released = True
        waiter.gate.release()

    def _release_waiters(self) -> None:
        for waiter in list(self.waiters):
            if waiter.reached() or self._has_expired(waiter):
                self._release(waiter)

    def _release_all(self) -> None:
        for waiter in list(self.waiters):
            self._release(waiter)
