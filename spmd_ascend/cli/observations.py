"""What `spmd-ascend profile`, `--trace` and `--html` watch in a run: the profile, and the order of the work."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path

from host_runtime.findings import Finding, count, visible
from host_runtime.profiling import report, trace
from host_runtime.profiling.drawing import Bar, Drawing
from host_runtime.profiling.kernels import Profiles
from host_runtime.profiling.profiler import Profiler
from host_runtime.profiling.timeline import CALLS, DEVICE_EVENTS, Timeline
from host_runtime.streams.tools import Tool
from host_runtime.user_process.process import RunRecord
from spmd_ascend import outputs
from spmd_ascend.cli.terminal import say
from spmd_ascend.script_messages import News, Orders

_MAX_BARS = 2 * CALLS
"""As many as one timeline has if each of its calls queues a task."""


class Observations:
    """The profile and the trace of a whole run. `tool` watches the command's own devices.

    A script's Runtimes each keep to the limits of a timeline, and are held to the same limits all together.
    """

    def __init__(self, record: RunRecord, orders: Orders) -> None:
        self._record = record
        self._timeline = Timeline.for_run(orders.profiles, orders.seed is not None) if orders.traces else None
        self.profiles = Profiles() if orders.profiles else None
        tool = Profiler(self.profiles.add, self._timeline) if self.profiles else self._timeline
        assert tool is not None
        self.tool: Tool = tool
        self._drawings: list[Drawing] = []
        self._end = self._bars = self._events = 0

    def begin_drawing(self, name: str) -> Drawing | None:
        """It starts after the Runtimes that have been closed."""
        if self._timeline is None:
            return None
        self._drawings.append(Drawing(name, origin=self._end))
        return self._drawings[-1]

    def end_drawing(self, drawing: Drawing) -> None:
        self._end = max([self._end, *(drawing.origin + bar.end for bar in drawing.bars.values())])

    def add(self, runtime: int, drawing: Drawing | None, news: News) -> None:
        if self.profiles:
            for profile in news.profiles:
                self.profiles.add(replace(profile, turn=(runtime, profile.turn[1])))
        if drawing:
            drawing.left_out += news.left_out
            drawing.bars_left_out += news.bars_left_out
            for bar in news.bars:
                self._add_bar(drawing, bar)

    def _add_bar(self, drawing: Drawing, bar: Bar) -> None:
        if earlier := drawing.bars.get(bar.number):
            self._events -= _events_of(earlier)
        elif self._bars < _MAX_BARS:
            self._bars += 1
        else:
            drawing.left_out += 1 + _events_of(bar)
            drawing.bars_left_out += 1
            return
        if self._events + _events_of(bar) > DEVICE_EVENTS:
            drawing.left_out += _events_of(bar)
            bar = bar._replace(on_cores=None)
        self._events += _events_of(bar)
        drawing.bars[bar.number] = bar

    @functools.cached_property
    def drawings(self) -> list[Drawing]:
        """For a run that has ended."""
        own = [self._timeline.drawing("the programs", self._record.findings)] if self._timeline else []
        return [drawing for drawing in (*own, *self._drawings) if drawing.bars or drawing.left_out]

    def conclude(self, trace_file: Path | None) -> bool:
        """Prints the profile and writes the trace. Returns False if the trace could not be written."""
        if self.profiles:
            say(report.describe(self.profiles.kernels))
            for kernel in self.profiles.kernels:
                for warning in kernel.warnings():
                    self._record.report(warning)
        if trace_file is None:
            return True
        try:
            outputs.write(trace_file, trace.as_json(self.drawings), "--trace")
        except outputs.OutputError as error:
            self._record.report(Finding("usage", str(error)))
            return False
        message = f"spmd-ascend: {visible(str(trace_file))} has the timeline, for ui.perfetto.dev"
        if left_out := sum(drawing.left_out for drawing in self.drawings):
            message += f"; it is at its limits, and leaves out {count(left_out, 'later event')}"
        say(message)
        return True


def _events_of(bar: Bar) -> int:
    return len(bar.on_cores.events) if bar.on_cores else 0
