"""What the native profiler reports about one launch (workers/native/profiler/profiler.h)."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

from workers import protocol
from workers.abi import Use


class Counts(NamedTuple):
    """What happened at one call stack. A step is a line of GM, a pass over UB's banks, an atomic's turn or a repeat.

    `excess` counts the steps that the best arrangement would not need. For a branch, it counts the splits of its warp.
    """

    times: int = 0
    lanes: int = 0
    lane_slots: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    steps: int = 0
    excess: int = 0
    hits: int = 0
    misses: int = 0

    @property
    def ticks(self) -> int:
        """Of work. Each time takes a tick for each of its steps, or one if steps are not counted."""
        return max(self.steps, self.times)

    def plus(self, other: Counts) -> Counts:
        return Counts(*map(operator.add, self, other))


class StackCounts(NamedTuple):
    """The counts of one use at one call stack."""

    use: Use
    frames: Sequence[int]
    counts: Counts


class Core(NamedTuple):
    end: int
    busy: Sequence[int]


class Event(NamedTuple):
    """`value` is a mark's id, a VF's address or a number of bytes. A wait has the end of the event that let it go."""

    kind: int
    pipe: int
    block: int
    site: int
    start: int
    end: int
    value: int
    after_time: int
    after_block: int
    after_pipe: int


class Report(NamedTuple):
    """`buffers_end` is the highest end of a tensor's buffer in UB, and `left_out` counts the events past the limits."""

    buffers_end: int
    most_updates: int
    most_updated_at: int
    left_out: int
    sites: Sequence[StackCounts]
    cores: Sequence[Core]
    events: Sequence[Event]

    @property
    def ticks(self) -> int:
        return max(core.end for core in self.cores)


def unpack(packed: bytes) -> Report:
    report = Report(*protocol.unpack(packed))
    return report._replace(
        sites=[StackCounts(Use(use), frames, Counts(*counts)) for use, frames, counts in report.sites],
        cores=[Core(*core) for core in report.cores],
        events=[Event(*event) for event in report.events],
    )
