"""What a page shows of a sweep. It is plain data, which keeps none of the runs alive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from host_runtime.findings import Detail, Finding
from host_runtime.profiling.drawing import Drawing
from spmd_ascend.seed_sweep import summary
from spmd_ascend.seed_sweep.groups import Grouping
from spmd_ascend.seed_sweep.tally import Kept, SeedRun, Value

_OUTPUT_BYTES = 4000


class Example(NamedTuple):
    """One seed's run. `output` is the end of what it printed, and `output_size` the length of all that."""

    seed: int
    ending: str
    fails: bool
    drawings: Sequence[Drawing]
    output: bytes
    output_size: int


class GroupOverview(NamedTuple):
    heading: str
    seed_count: int
    fails: bool
    details: Sequence[Detail]
    causes: Sequence[Finding]
    replay: str
    example: Example | None


class Overview(NamedTuple):
    """The other examples are compared with the `reference`."""

    headline: str
    reference: Example
    groups: Sequence[GroupOverview]

    @classmethod
    def of(cls, grouping: Grouping[Value, Kept], replay: Callable[[int], str], planned: int) -> Overview:
        groups = [
            GroupOverview(
                heading=summary.heading(group),
                seed_count=len(group.seeds),
                fails=group.fails,
                details=[*summary.evidence(grouping, group), *group.diagnosis.explanation],
                causes=group.causes,
                replay=replay(group.example_seed),
                example=_example_of(group.example) if group.example else None,
            )
            for group in grouping.groups
        ]
        return cls(summary.headline(grouping, planned), _example_of(grouping.reference), groups)


def _example_of(run: SeedRun[Value]) -> Example:
    result = run.result
    output = result.stdout[-_OUTPUT_BYTES:]
    return Example(run.seed, result.ending, result.fails, result.drawings(), output, len(result.stdout))
