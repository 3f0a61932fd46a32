"""What `spmd-ascend profile` and `--trace` add to a run: the report, its warnings, and the trace."""

from __future__ import annotations

from pathlib import Path

from host_runtime.findings import Finding, count, visible
from host_runtime.profiling import report, trace
from host_runtime.profiling.profiler import Profiler
from host_runtime.profiling.timeline import Timeline
from host_runtime.streams.tools import Tool
from spmd_ascend import outputs
from spmd_ascend.cli.report import Report
from spmd_ascend.cli.terminal import say


def begin(record: Report, profiles: bool, traces: bool, is_seeded: bool) -> Tool:
    """A profile with no seed draws the work as early as it can run, which is the same picture in every run."""
    record.timeline = Timeline(as_ran=is_seeded or not profiles, weighs_copies=profiles) if traces else None
    record.profiler = Profiler(record.timeline) if profiles else None
    tool = record.profiler or record.timeline
    assert tool is not None
    return tool


def conclude(record: Report, trace_file: Path | None) -> bool:
    """Prints the profile and writes the trace. Returns False if the trace could not be written."""
    if record.profiler:
        say(report.describe(record.profiler.kernels))
        for kernel in record.profiler.kernels:
            for warning in kernel.warnings():
                record.report(warning)
    if record.timeline is None or trace_file is None:
        return True
    try:
        outputs.write(trace_file, trace.as_json(record.timeline, record.findings), "--trace")
    except outputs.OutputError as error:
        record.report(Finding("usage", str(error)))
        return False
    message = f"spmd-ascend: {visible(str(trace_file))} has the timeline, for ui.perfetto.dev"
    if left_out := record.timeline.left_out:
        message += f"; it is at its limits, and leaves out {count(left_out, 'later event')}"
    say(message)
    return True
