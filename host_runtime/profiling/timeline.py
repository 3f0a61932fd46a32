"""The logical times of the host's calls and the streams' tasks.

A call takes a tick, and one that waits lasts until what it waited for has ended. A task starts once it has been queued,
its stream is free, and the records that it waits for have ended. So no time depends on the order in which the emulator
happened to do the work.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field

from host_runtime.launches.launch import Launch
from host_runtime.profiling.records import Report
from host_runtime.streams.tasks import Call, Stream, Task
from workers.abi import TICK_BYTES

CALLS = 20_000
"""How many of the host's first calls are kept, with the tasks that they queue."""

TRACED_BLOCKS = 1024
LAUNCH_EVENTS = 32_768
"""The most events on the pipes in one launch. Each block of the first wave has an equal share."""

DEVICE_EVENTS = 100_000
"""The most events of blocks and pipes in the whole run. Later launches are only tasks on their streams."""


@dataclass(eq=False)
class Span:
    """A call on a host thread, or a task on a stream. `after` has the spans of other tracks that it followed."""

    call: Call
    track: int | Stream
    start: int
    end: int
    is_kept: bool
    after: list[Span] = field(default_factory=list)
    size: int = 0
    launch: Launch | None = None
    report: Report | None = None


class Timeline:
    """`spans` are in the order of the calls. `left_out` counts the spans and events that are past a limit."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.left_out = self._calls = self._threads = self._latest = self._events = 0
        self._this_thread = threading.local()
        self._of_tasks: weakref.WeakKeyDictionary[Task, Span] = weakref.WeakKeyDictionary()
        self._last_of: dict[Stream, Span] = {}
        self._detailed: dict[int, Span] = {}
        self._first_without_room: int | None = None

    def _add(self, span: Span) -> Span:
        if span.is_kept:
            self.spans.append(span)
        else:
            self.left_out += 1
        return span

    def called(self, call: Call) -> None:
        """A thread's first call comes after all the calls so far."""
        before: Span | None = getattr(self._this_thread, "span", None)
        if before:
            thread, start = before.track, before.end
        else:
            thread, start = self._threads, self._latest
            self._threads += 1
        self._calls += 1
        self._this_thread.span = self._add(Span(call, thread, start, start, self._calls <= CALLS))
        self._extend(start + 1)

    def _extend(self, end: int) -> None:
        self._this_thread.span.end = max(self._this_thread.span.end, end)
        self._latest = max(self._latest, end)

    def host_copied(self, size: int) -> None:
        self._this_thread.span.size = size
        self._extend(self._this_thread.span.end + -(-size // TICK_BYTES))

    def host_learned(self, streams: Iterable[Stream], tasks: Iterable[Task]) -> None:
        call: Span = self._this_thread.span
        for span in filter(None, [*map(self._last_of.get, streams), *map(self._of_tasks.get, tasks)]):
            if span.end > call.start:
                if call.is_kept:
                    call.after.append(span)
                self._extend(span.end + 1)

    def queued(self, task: Task) -> None:
        """The task's span is empty until the task has run."""
        call: Span = self._this_thread.span
        span = Span(task.call, task.stream, call.end, call.end, call.is_kept, [call] if call.is_kept else [])
        self._of_tasks[task] = self._add(span)

    def has_room_for(self, launch: Launch) -> bool:
        is_late = self._first_without_room is not None and launch.serial >= self._first_without_room
        return self._of_tasks[launch].is_kept and not is_late

    def finished(self, task: Task, report: Report | None) -> None:
        span, before = self._of_tasks[task], self._last_of.get(task.stream)
        awaited = [self._of_tasks[other] for other in task.waited_for()]
        span.start, span.size = max(span.start, before.end if before else 0), task.size
        ticks = report.ticks if report else -(-task.size // TICK_BYTES)
        span.end = max([span.start + max(ticks, 1), *(other.end + 1 for other in awaited)])
        if span.is_kept:
            span.after += awaited
        self._last_of[task.stream] = span
        if isinstance(task, Launch):
            span.launch = task if span.is_kept else None
            if report:
                self._keep_events(task, span, report)

    def _keep_events(self, launch: Launch, span: Span, report: Report) -> None:
        """Past the limit, it keeps the events of the launches that were queued first, in whatever order they end."""
        self.left_out += report.left_out
        if not self.has_room_for(launch):
            self.left_out += len(report.events)
            return
        span.report, self._detailed[launch.serial] = report, span
        self._events += len(report.events)
        while self._events > DEVICE_EVENTS:
            self._first_without_room = max(self._detailed)
            last = self._detailed.pop(self._first_without_room)
            assert last.report is not None
            self._events -= len(last.report.events)
            self.left_out += len(last.report.events)
            last.report = None
