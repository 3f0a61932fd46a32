"""How a command ends: its exit status, and the report that `--json` writes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from host_runtime.user_process.process import RunRecord

if TYPE_CHECKING:
    from host_runtime.profiling.kernels import Profiles

USAGE_ERROR = 2
BUGS_FOUND = 66

FORMAT = 1


@dataclass
class Report(RunRecord):
    """What happened in a run, and what `stress` and `profile` add to that."""

    outcomes: Iterable[dict[str, object]] = ()
    """They may be too large to hold at once, so they can be gone through only once."""
    groups: list[dict[str, object]] = field(default_factory=list)
    profiles: Profiles | None = None
    may_be_written: bool = False
    """False while the file that `--json` names might be one of the program's inputs."""

    @property
    def has_emulator_failure(self) -> bool:
        return any(finding.is_emulator_failure for finding in self.findings)

    def as_json(self, status: int) -> Iterator[str]:
        """In parts."""
        report: dict[str, object] = {
            "format": FORMAT,
            "exit_code": status,
            "launches": [launch.to_json() for launch in self.launches],
            "findings": [finding.to_json() for finding in self.findings if finding.level == "error"],
            "warnings": [finding.to_json() for finding in self.findings if finding.level == "warning"],
        }
        if self.groups:
            report["groups"] = self.groups
        if self.profiles:
            report["profile"] = [kernel.to_json() for kernel in self.profiles.kernels]
        yield json.dumps(report, indent=1).removesuffix("\n}") + ',\n "outcomes": ['
        for index, outcome in enumerate(self.outcomes):
            yield f"{',' if index else ''}\n  {json.dumps(outcome)}"
        yield "]\n}\n"
