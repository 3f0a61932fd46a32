"""The logical times of the host's calls and the streams' tasks.

A call takes a tick, and one that waits lasts until what it waited for has ended. A task starts once it has been queued,
its stream is free, and the records that it waits for have ended. Those times are the same for any order in which the
emulator does the work. A timeline that shows the order `as_ran` also starts and ends each span after all before it.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

from host_runtime.findings import Finding
from host_runtime.gm.memory import Operand, Rows
from host_runtime.launches.launch import Launch
from host_runtime.profiling.drawing import Bar, CoreEvents, Drawing
from host_runtime.profiling.records import Report
from host_runtime.streams.callers import Call, HostThread
from host_runtime.streams.tasks import Stream, Task
from host_runtime.streams.tools import Tool
from workers.abi import TICK_BYTES

CALLS = 20_000
"""How many of the host's first calls are kept, with the tasks that they queue. Each task of a graph counts as one."""

TRACED_BLOCKS = 1024
LAUNCH_EVENTS = 32_768
"""The most events on the pipes in one launch. Each block of the first wave has an equal share."""

DEVICE_EVENTS = 100_000
"""The most events of blocks and pipes in the whole run. Later launches are only tasks on their streams."""


@dataclass(eq=False)
class Span:
    """A call on a host thread, or a task on a stream. `after` has the spans of other tracks that it followed."""

    call: Call
    track: HostThread | Stream
    start: int
    end: int
    is_kept: bool
    after: list[Span] = field(default_factory=list)
    size: int = 0
    launch: Launch | None = None
    report: Report | None = None
    number: int = 0

    def as_bar(self) -> Bar:
        """This looks up source lines, which is slow."""
        launch = self.launch
        return Bar(
            number=self.number,
            call_number=self.call.number,
            is_task=isinstance(self.track, Stream),
            track=str(self.track),
            name=launch.kernel.name if launch else self.call.name,
            stack=self.call.site(),
            start=self.start,
            end=self.end,
            after=[other.number for other in self.after if other.is_kept],
            size=self.size,
            blocks=launch.blocks if launch else 0,
            on_cores=CoreEvents.of(launch, self.report) if launch and self.report else None,
        )


class Timeline(Tool):
    """Its spans are numbered in the order of the calls. `left_out` counts the spans and events that are past a limit.

    With `weighs_copies`, a copy lasts as long as its bytes take. Otherwise it takes a tick.
    """

    def __init__(self, as_ran: bool, weighs_copies: bool) -> None:
        self._changed: dict[Span, None] = {}
        self.left_out = self.bars_left_out = self._spans = self._calls = self._latest = self._events = 0
        self._as_ran, self._weighs_copies = as_ran, weighs_copies
        self._last_calls: dict[HostThread, Span] = {}
        self._of_tasks: weakref.WeakKeyDictionary[Task, Span] = weakref.WeakKeyDictionary()
        self._last_of: dict[Stream, Span] = {}
        self._detailed: dict[int, Span] = {}
        self._first_without_room: int | None = None

    @classmethod
    def for_run(cls, profiles: bool, is_seeded: bool) -> Timeline:
        """A profile with no seed draws the work as early as it can run, which is the same picture in every run."""
        return cls(as_ran=is_seeded or not profiles, weighs_copies=profiles)

    @classmethod
    def as_it_ran(cls) -> Timeline:
        return cls(as_ran=True, weighs_copies=False)

    def drawing(self, name: str, findings: list[Finding]) -> Drawing:
        """It takes the bars, so call it only once."""
        bars = {bar.number: bar for bar in self.take_bars()}
        return Drawing(name, 0, bars, findings, self.left_out, self.bars_left_out)

    def take_bars(self) -> list[Bar]:
        """Those that are new or have changed since the last call. A task that has not run has none."""
        changed, self._changed = self._changed, {}
        return [span.as_bar() for span in changed if span.start < span.end]

    def _add(self, span: Span) -> Span:
        self._spans += 1
        span.number = self._spans
        if not span.is_kept:
            self.left_out += 1
            self.bars_left_out += 1
        return span

    def _note_change(self, span: Span) -> None:
        if span.is_kept:
            self._changed[span] = None

    def _count_call(self) -> bool:
        """Returns whether it is kept."""
        self._calls += 1
        return self._calls <= CALLS

    def _ticks_for(self, size: int) -> int:
        return -(-size // TICK_BYTES) if self._weighs_copies else 0

    def _extend(self, span: Span, end: int) -> None:
        span.end = max(span.end, end)
        self._latest = max(self._latest, end)
        self._note_change(span)

    def called(self, call: Call) -> None:
        """A thread's first call comes after all the calls so far."""
        before = self._last_calls.get(call.thread)
        start = before.end if before and not self._as_ran else self._latest
        span = self._last_calls[call.thread] = self._add(Span(call, call.thread, start, start, self._count_call()))
        self._extend(span, start + 1)

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        own = self._last_calls[call.thread]
        own.size = rows.width * rows.height
        self._extend(own, (self._latest if self._as_ran else own.end) + self._ticks_for(own.size))

    def host_learned(self, call: Call, streams: Sequence[Stream], tasks: Sequence[Task]) -> None:
        own = self._last_calls.get(call.thread)
        for span in filter(None, [*map(self._last_of.get, streams), *map(self._of_tasks.get, tasks)]):
            if own and own.call is call and span.end > own.start:
                if own.is_kept:
                    own.after.append(span)
                self._extend(own, span.end + 1)

    def queued(self, task: Task) -> None:
        """The task's span is empty until the task has run."""
        if task.is_queued_by_host:
            call = self._last_calls[task.call.thread]
            span = Span(task.call, task.stream, call.end, call.end, call.is_kept, [call] if call.is_kept else [])
        else:
            start = self._of_tasks[task.cause].end if task.cause else 0
            span = Span(task.call, task.stream, start, start, self._count_call())
        self._of_tasks[task] = self._add(span)

    def started(self, task: Task) -> None:
        if self._as_ran:
            span = self._of_tasks[task]
            span.start = span.end = self._latest
            self._latest += 1

    def has_room_for(self, launch: Launch) -> bool:
        is_late = self._first_without_room is not None and launch.call.number >= self._first_without_room
        return self._of_tasks[launch].is_kept and not is_late

    def finished(self, task: Task, succeeded: bool, report: Report | None = None) -> None:
        span, before = self._of_tasks[task], self._last_of.get(task.stream)
        awaited = [self._of_tasks[other] for other in task.waited_for()]
        span.start, span.size = max(span.start, before.end if before else 0), task.size
        ticks = report.ticks if report else self._ticks_for(task.size)
        span.end = max([span.start + max(ticks, 1), *(other.end + 1 for other in awaited)])
        if self._as_ran:
            self._extend(span, max(span.end, self._latest + 1))
        if span.is_kept:
            span.after += awaited
        self._last_of[task.stream] = span
        self._note_change(span)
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
        span.report, self._detailed[launch.call.number] = report, span
        self._events += len(report.events)
        while self._events > DEVICE_EVENTS:
            self._first_without_room = max(self._detailed)
            last = self._detailed.pop(self._first_without_room)
            assert last.report is not None
            self._events -= len(last.report.events)
            self.left_out += len(last.report.events)
            last.report = None
            self._note_change(last)
