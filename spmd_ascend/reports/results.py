"""All that SARIF and a page can show, of a command or of a run of pytest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from host_runtime.findings import Finding
from host_runtime.launches.launch import LaunchSummary
from spmd_ascend.reports.baseline import Missed
from spmd_ascend.reports.case_table import CaseTable
from spmd_ascend.reports.gate import Gate

if TYPE_CHECKING:
    from host_runtime.profiling.drawing import Drawing
    from host_runtime.profiling.kernels import KernelProfile
    from spmd_ascend.seed_sweep.overview import Overview


class Judged(NamedTuple):
    """A finding, what the gate makes of it, and the tests that found it, if there are tests.

    The gate may have added lines to it. Drawings and groups of seeds still have it `as_found`.
    """

    finding: Finding
    fails: bool
    is_known: bool = False
    tests: Sequence[str] = ()
    as_found: Finding | None = None

    @classmethod
    def by(cls, gate: Gate, finding: Finding, tests: Sequence[str] = ()) -> Judged:
        return cls(gate.explained(finding), gate.fails(finding), gate.knows(finding), tests, finding)


@dataclass
class Results:
    """`title` names the run, as by its command. `verdict` is a sentence.

    With `was_checked`, findings were looked for. Unless it `has_ended`, it was cut short or could not start.
    """

    title: str
    verdict: str
    has_failed: bool
    was_checked: bool
    has_ended: bool = True
    findings: Sequence[Judged] = ()
    missed: Sequence[Missed] = ()
    drawings: Sequence[Drawing] = ()
    launches: Sequence[LaunchSummary] = ()
    profiles: Sequence[KernelProfile] | None = None
    sweep: Overview | None = None
    cases: CaseTable | None = None

    @property
    def has_errors(self) -> bool:
        """Apart from those that the baseline hides."""
        return any(judged.finding.level == "error" and not judged.is_known for judged in self.findings)
