"""Decides that the host waits for something that cannot happen, and says who waits for what.

Method. There is no verdict until the device is still: no task can go on, every launch is stuck (launches/deadlock.py),
and no callback is at work. Then only the host can help. If all its threads wait in the runtime with no timeout, none
will, and the verdict comes at once. Otherwise the host gets 5 s if /proc shows its other threads blocked, and 60 s if
one runs or sleeps. The report follows the streams that the host waits for, and the streams that those need in turn.

Source. The streams form a wait-for graph, as usual. The rules for the host's threads are our own.

What it can miss. A stuck stream is not reported if the host never waits for it or asks about it. A host function that
never returns is waited for. It can also be wrong: a thread that would have helped after those times is too late.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from host_runtime.errors import AclError, Code
from host_runtime.findings import Detail, Finding, count
from host_runtime.launches.dispatcher import Dispatcher
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream, Task
from host_runtime.streams.waiters import Waiter

PATIENCE_S = 5.0
"""How long the host is given while its other threads are blocked as well, or while its only thread polls."""

LONG_PATIENCE_S = 60.0
"""How long the host is given while some other thread runs or sleeps."""

_POLL_GAP_S = 2.0
_MAX_STREAMS_SHOWN = 8
_NANOSLEEP, _FUTEX, _CLOCK_NANOSLEEP = "35", "202", "230"


def _goes_on_by_itself(thread: Path) -> bool:
    """Whether it is running, or waiting for a time to pass."""
    with contextlib.suppress(OSError, ValueError):
        number, *arguments = (thread / "syscall").read_text().split()
        return number in ("running", _NANOSLEEP, _CLOCK_NANOSLEEP) or (number == _FUTEX and arguments[3] != "0x0")
    return False


class WatchedScheduler(Protocol):
    """What the deadlock finder reads of the scheduler, and the three ways in which it can end a wait."""

    active: dict[Stream, None]
    deadlines: dict[Task, int]
    waiters: list[Waiter]
    dispatcher: Dispatcher

    def program_threads(self) -> Sequence[Path]:
        """The folder in /proc of each of the program's threads."""

    def time_out(self, task: Task) -> None:
        """Ends a blocked task as if its own timeout had passed."""

    def fail(self, task: Task, error: AclError) -> None:
        """Ends the task at the head of its stream, and reports the error."""

    def fail_wait(self, waiter: Waiter, error: AclError) -> None:
        """Has a waiting host thread raise the error, and reports it."""


class DeadlockFinder:
    def __init__(self, scheduler: WatchedScheduler) -> None:
        self._scheduler = scheduler
        self.callbacks: dict[Task, int | None] = {}
        """The host functions and callbacks that are running, each with its thread once that has taken it."""
        self.idle_threads = 0
        """The number of the runtime's own threads that wait for a host function to run."""
        self.busy_for_host = 0
        """The number of slow jobs, such as builds, that the emulator is doing for threads of the host."""
        self._still_since: float | None = None
        self._active_at = 0.0
        self._polled: dict[Stream, tuple[Call, float]] = {}
        self._hopeless_waiters: list[object] = []

    def note_activity(self) -> None:
        self._still_since = None

    def polled(self, call: Call, streams: Iterable[Stream]) -> None:
        """The host has asked about these streams, and found them unfinished."""
        self._polled.update(dict.fromkeys(streams, (call, time.monotonic())))

    def resolve(self) -> bool:
        """Call it when no stream is ready. It fails what can never end, and returns whether it did."""
        scheduler, now = self._scheduler, time.monotonic()
        waiters = [waiter for waiter in scheduler.waiters if waiter.deadline is None]
        self._polled = {stream: last for stream, last in self._polled.items() if now - last[1] < _POLL_GAP_S}
        waiting_threads = {waiter.thread for waiter in waiters}
        device_works = self.busy_for_host or not all(launch.stuck for launch in scheduler.dispatcher.running)
        if device_works or not set(self.callbacks.values()) <= waiting_threads or not (waiters or self._polled):
            self.note_activity()
            return False
        self._still_since = self._still_since or now
        threads = scheduler.program_threads()
        everyone_waits = len(waiters) + self.idle_threads >= len(threads)
        awaited = [stream for waiter in waiters for stream in waiter.streams()]
        involved = self._involved([*awaited, *self._polled])
        timed = [task for task in involved if task in scheduler.deadlines]
        is_sure = everyone_waits or any(waiter in self._hopeless_waiters for waiter in waiters)
        if timed or not is_sure:
            waited_until = now if awaited else max((at for _, at in self._polled.values()), default=now)
            has_had_time = self._has_host_had_time(threads, waited_until - self._still_since, now)
            if not involved or not has_had_time:
                return False
        self._hopeless_waiters = list(waiters)  # so that one call is not kept waiting again for each of its tasks
        calls = [waiter.call for waiter in waiters] + [call for call, _ in self._polled.values()]
        if timed:
            scheduler.time_out(min(timed, key=scheduler.deadlines.__getitem__))
        elif involved:
            self._fail(involved, list(dict.fromkeys(calls)))
        else:
            for waiter in waiters:
                message = f"{waiter.call.name} waits for ever, as no stream has work that would end it"
                finding = Finding("deadlock", message, [waiter.call.detail("called at")])
                scheduler.fail_wait(waiter, AclError(Code.ACL_ERROR_RT_WAIT_TIMEOUT, [finding]))
        return True

    def _has_host_had_time(self, threads: Sequence[Path], still_for: float, now: float) -> bool:
        """Whether the device has been still for so long that no thread of the host is going to help."""
        if len(threads) - self.idle_threads > 1 and any(map(_goes_on_by_itself, threads)):
            self._active_at = now
        all_blocked_for = min(still_for, now - self._active_at)
        return all_blocked_for >= PATIENCE_S or still_for >= LONG_PATIENCE_S

    def _involved(self, streams: Iterable[Stream]) -> list[Task]:
        """The tasks at the heads of those streams, and of all that they are known to need."""
        found = list(dict.fromkeys(stream for stream in streams if stream.tasks))
        seen = set(found)
        for stream in found:
            for other in self._needs(stream.tasks[0]):
                if other.tasks and other not in seen:
                    seen.add(other)
                    found.append(other)
        return [stream.tasks[0] for stream in found]

    def _needs(self, task: Task) -> Iterable[Stream]:
        if isinstance(task, Launch) and task.shares.wanted():
            return [other.stream for other in self._scheduler.dispatcher.running if other.chip is task.chip]
        return task.needs()

    def _fail(self, involved: Sequence[Task], calls: Sequence[Call]) -> None:
        """If a kernel is stuck, only that fails: it is the likelier cause, and what waits behind it may be sound."""
        heads = list(dict.fromkeys([*involved, *(stream.tasks[0] for stream in self._scheduler.active)]))
        if launch := next((task for task in involved if isinstance(task, Launch) and task.begun), None):
            launch.fail_as_deadlocked(_explain([task for task in heads if task is not launch]))
            return
        cause = "waits for streams that wait for each other" if self._has_cycle(involved) else "can never finish"
        details = [*_explain(involved), *(call.detail(f"waiting: the host in {call.name}") for call in calls)]
        error = AclError(Code.ACL_ERROR_RT_WAIT_TIMEOUT, [Finding("deadlock", f"{calls[0].name} {cause}", details)])
        for task in involved:
            if task.stream.tasks and task.stream.tasks[0] is task:
                self._scheduler.fail(task, error)

    def _has_cycle(self, involved: Sequence[Task]) -> bool:
        import graphlib  # needed only for a report

        try:
            graphlib.TopologicalSorter({task.stream: self._needs(task) for task in involved}).prepare()
        except graphlib.CycleError:
            return True
        return False


def _explain(tasks: Sequence[Task]) -> list[Detail]:
    details = [detail for task in tasks[:_MAX_STREAMS_SHOWN] for detail in task.explain()]
    if len(tasks) > _MAX_STREAMS_SHOWN:
        details.append(Detail(f"and {count(len(tasks) - _MAX_STREAMS_SHOWN, 'more stream')}"))
    return details
