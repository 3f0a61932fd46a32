"""What `spmd-ascend profile` adds to a run: its report, its warnings and its trace."""

from __future__ import annotations

from pathlib import Path

from host_runtime.findings import Finding, count, visible
from host_runtime.profiling import report, trace
from host_runtime.profiling.profiler import Profiler
from host_runtime.user_process.process import RunRecord
from spmd_ascend import outputs
from spmd_ascend.cli.terminal import say


def begin(trace_file: Path | None) -> Profiler:
    return Profiler(traces=trace_file is not None)


def conclude(profiler: Profiler, trace_file: Path | None, record: RunRecord) -> bool:
    """Prints the profile and writes the trace. Returns False if the trace could not be written."""
    say(report.describe(profiler.kernels))
    for kernel in profiler.kernels:
        for warning in kernel.warnings():
            record.report(warning)
    if profiler.timeline is None or trace_file is None:
        return True
    try:
        outputs.write(trace_file, trace.as_json(profiler.timeline), "--trace")
    except outputs.OutputError as error:
        record.report(Finding("usage", str(error)))
        return False
    message = f"spmd-ascend: {visible(str(trace_file))} has the timeline, for ui.perfetto.dev"
    if left_out := profiler.timeline.left_out:
        message += f"; it is at its limits, and leaves out {count(left_out, 'later event')}"
    say(message)
    return True
