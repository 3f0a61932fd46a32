"""What `spmd-ascend profile` and `--trace` add to a run: the report, its warnings, and the trace."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from host_runtime.findings import Finding, count, visible
from host_runtime.profiling import report, trace
from host_runtime.profiling.drawing import Bar, Drawing
from host_runtime.profiling.kernels import Profiles
from host_runtime.profiling.profiler import Profiler
from host_runtime.profiling.timeline import CALLS, DEVICE_EVENTS, Timeline
from host_runtime.streams.tools import Tool
from spmd_ascend import outputs
from spmd_ascend.cli.report import Report
from spmd_ascend.cli.terminal import say
from spmd_ascend.script_messages import News

_MAX_BARS = 2 * CALLS
"""As many as one timeline has if each of its calls queues a task."""


class Observations:
    """The profile and the trace of a whole run. `tool` watches the command's own devices.

    A script's Runtimes each keep to the limits of a timeline, and are held to the same limits all together.
    """

    def __init__(self, record: Report, profiles: bool, trace_file: Path | None, is_seeded: bool) -> None:
        self._record, self._trace_file = record, trace_file
        self._timeline = Timeline.for_run(profiles, is_seeded) if trace_file else None
        self._profiles = record.profiles = Profiles() if profiles else None
        tool = Profiler(self._profiles.add, self._timeline) if self._profiles else self._timeline
        assert tool is not None
        self.tool: Tool = tool
        self._drawings: list[Drawing] = []
        self._end = self._bars = self._events = 0

    def begin_drawing(self, name: str) -> Drawing | None:
        """It starts after the Runtimes that have been closed."""
        if self._trace_file is None:
            return None
        self._drawings.append(Drawing(name, origin=self._end))
        return self._drawings[-1]

    def end_drawing(self, drawing: Drawing) -> None:
        self._end = max([self._end, *(drawing.origin + bar.end for bar in drawing.bars.values())])

    def add(self, runtime: int, drawing: Drawing | None, news: News) -> None:
        if self._profiles:
            for profile in news.profiles:
                self._profiles.add(replace(profile, turn=(runtime, profile.turn[1])))
        if drawing:
            drawing.left_out += news.left_out
            for bar in news.bars:
                self._add_bar(drawing, bar)

    def _add_bar(self, drawing: Drawing, bar: Bar) -> None:
        if earlier := drawing.bars.get(bar.number):
            self._events -= _events_of(earlier)
        elif self._bars < _MAX_BARS:
            self._bars += 1
        else:
            drawing.left_out += 1 + _events_of(bar)
            return
        if self._events + _events_of(bar) > DEVICE_EVENTS:
            drawing.left_out += _events_of(bar)
            bar = bar._replace(on_cores=None)
        self._events += _events_of(bar)
        drawing.bars[bar.number] = bar

    def conclude(self) -> bool:
        """Prints the profile and writes the trace. Returns False if the trace could not be written."""
        if self._profiles:
            say(report.describe(self._profiles.kernels))
            for kernel in self._profiles.kernels:
                for warning in kernel.warnings():
                    self._record.report(warning)
        if self._timeline is None or self._trace_file is None:
            return True
        bars = {bar.number: bar for bar in self._timeline.take_bars()}
        drawings = [Drawing("the programs", 0, bars, self._record.findings, self._timeline.left_out), *self._drawings]
        try:
            outputs.write(self._trace_file, trace.as_json(drawings), "--trace")
        except outputs.OutputError as error:
            self._record.report(Finding("usage", str(error)))
            return False
        message = f"spmd-ascend: {visible(str(self._trace_file))} has the timeline, for ui.perfetto.dev"
        if left_out := sum(drawing.left_out for drawing in drawings):
            message += f"; it is at its limits, and leaves out {count(left_out, 'later event')}"
        say(message)
        return True


def _events_of(bar: Bar) -> int:
    return len(bar.on_cores.events) if bar.on_cores else 0
