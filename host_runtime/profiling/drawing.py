"""What a trace shows of one runtime. It is plain data, so a script's process can hand it over piece by piece."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from host_runtime import symbols
from host_runtime.findings import Finding, Location
from host_runtime.launches.launch import Launch
from host_runtime.profiling.kernels import Line, line_of
from host_runtime.profiling.records import Event, Report


class CoreEvents(NamedTuple):
    """What the cores did in one launch. `lines` has one for each event's site, and `functions` are VFs by address."""

    cores: int
    events: Sequence[Event]
    lines: Sequence[Line]
    functions: Mapping[int | None, str]

    @classmethod
    def of(cls, launch: Launch, report: Report) -> CoreEvents:
        addresses = symbols.exported(Path(os.fsdecode(launch.spec.library)))
        functions = {addresses.get(function.symbol): function.name for function in launch.kernel.vector_functions}
        return cls(launch.device.cores, report.events, [line_of(launch, site) for site in report.sites], functions)


class Bar(NamedTuple):
    """A call on a host thread, or a task on a stream. `after` has the numbers of the bars that it followed."""

    number: int
    call_number: int
    is_task: bool
    track: str
    name: str
    stack: Sequence[Location]
    start: int
    end: int
    after: Sequence[int]
    size: int
    blocks: int
    on_cores: CoreEvents | None


@dataclass
class Drawing:
    """`bars` are by their numbers, and their times count from `origin`.

    `left_out` counts all that is past a limit, and `bars_left_out` the calls and tasks among that.
    """

    name: str
    origin: int = 0
    bars: dict[int, Bar] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    left_out: int = 0
    bars_left_out: int = 0
