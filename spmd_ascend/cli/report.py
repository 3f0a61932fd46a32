"""How a command ends: its exit status, and the report that `--json` writes."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from host_runtime.findings import PORTABILITY, Finding
from host_runtime.user_process.process import RunRecord
from spmd_ascend.reports.gate import Gate

if TYPE_CHECKING:
    from host_runtime.profiling.drawing import Drawing
    from host_runtime.profiling.kernels import Profiles
    from spmd_ascend.reports.baseline import Missed
    from spmd_ascend.reports.case_table import CaseTable
    from spmd_ascend.seed_sweep.overview import Overview

USAGE_ERROR = 2
BUGS_FOUND = 66

FORMAT = 1


@dataclass
class Report(RunRecord):
    """What happened in a run, and what `stress`, `profile` and `test` add to that."""

    outcomes: Iterable[dict[str, object]] = ()
    """They may be too large to hold at once, so they can be gone through only once."""
    groups: list[dict[str, object]] = field(default_factory=list)
    profiles: Profiles | None = None
    may_be_written: bool = False
    """False while a file that an output option names might be one of the program's inputs."""
    gate: Gate = field(default_factory=Gate)
    missed: Sequence[Missed] = ()
    program_status: int | None = None
    """None unless the run got to its end. For `stress` and `test` it is 0."""
    drawings: Callable[[], Sequence[Drawing]] = list
    sweep: Overview | None = None
    has_checked_seeds: bool = False
    cases: CaseTable | None = None

    def report(self, finding: Finding, is_shown: bool = False) -> bool:
        finding = self.gate.ranked(finding)
        is_new = super().report(finding, is_shown=True)
        if is_new and not is_shown and not self.gate.knows(finding):
            self.announce(self.gate.explained(finding))
        return is_new

    @property
    def known(self) -> list[Finding]:
        """Those that the baseline hides."""
        return list(filter(self.gate.knows, self.findings))

    @property
    def shown_errors(self) -> list[Finding]:
        gate = self.gate
        return [gate.explained(one) for one in self.findings if one.level == "error" and not gate.knows(one)]

    @property
    def fails_strictly(self) -> bool:
        """Whether `--strict` has made an error of a running kernel's warning."""
        return any(finding.kind == PORTABILITY and self.gate.fails(finding) for finding in self.findings)

    @property
    def has_emulator_failure(self) -> bool:
        return any(finding.is_emulator_failure for finding in self.findings)

    def as_json(self, status: int) -> Iterator[str]:
        """In parts."""
        report: dict[str, object] = {
            "format": FORMAT,
            "exit_code": status,
            "launches": [launch.to_json() for launch in self.launches],
            "findings": [finding.to_json() for finding in self.shown_errors],
            "warnings": [finding.to_json() for finding in self.findings if finding.level == "warning"],
        }
        if self.gate.baseline:
            missed = [{**entry.to_json(), "stale": is_stale} for entry, is_stale in self.missed]
            report["baseline"] = {"hidden": [finding.to_json() for finding in self.known], "missed": missed}
        if self.groups:
            report["groups"] = self.groups
        if self.cases:
            report["test"] = self.cases.to_json()
        if self.profiles:
            report["profile"] = [kernel.to_json() for kernel in self.profiles.kernels]
        yield json.dumps(report, indent=1).removesuffix("\n}") + ',\n "outcomes": ['
        for index, outcome in enumerate(self.outcomes):
            yield f"{',' if index else ''}\n  {json.dumps(outcome)}"
        yield "]\n}\n"
