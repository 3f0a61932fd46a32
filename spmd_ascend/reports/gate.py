"""Decides which findings fail a run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from host_runtime.checks.options import CheckOptions
from host_runtime.findings import Detail, Finding, Severity

if TYPE_CHECKING:
    from spmd_ascend.reports.baseline import Baseline

_MAX_NEW_PLACES = 4


@dataclass(frozen=True)
class Gate:
    """By default every error fails. One that `records` is writing a baseline, and passes all that goes into it.

    A `strict` one takes warnings about portability for errors.
    """

    fail_on: Severity = "low"
    baseline: Baseline | None = None
    records: bool = False
    strict: bool = False

    def over(self, other: Gate) -> Gate:
        """These settings, and the other's where these are the defaults."""
        return Gate(
            other.fail_on if self.fail_on == "low" else self.fail_on,
            other.baseline if self.baseline is None else self.baseline,
            self.records or other.records,
            self.strict or other.strict,
        )

    def ranked(self, finding: Finding) -> Finding:
        """With the level that it has here."""
        return finding.under_strict if self.strict else finding

    def widened(self, check: CheckOptions) -> CheckOptions:
        """Where there is a baseline, a finding that it hides must not stand for any other."""
        return replace(check, keeps_all=self.baseline is not None or self.records)

    def knows(self, finding: Finding) -> bool:
        """Whether the baseline hides it."""
        if self.baseline is None or finding.level != "error" or not finding.places:
            return False
        return not self.baseline.new_places(finding)

    def accepts(self, finding: Finding) -> bool:
        """Whether it is in the baseline, or is going there."""
        return (self.records and bool(finding.places)) or self.knows(finding)

    def fails(self, finding: Finding) -> bool:
        if finding.level != "error" or self.accepts(finding):
            return False
        return finding.severity == "high" or self.fail_on == "low"

    def explained(self, finding: Finding) -> Finding:
        """If the baseline has only some of its places, it says which are new."""
        new = self.baseline.new_places(finding) if self.baseline and finding.level == "error" else []
        if not 0 < len(new) < len(finding.places):
            return finding
        notes = [Detail("the baseline has this finding, but not at", place.stack) for place in new[:_MAX_NEW_PLACES]]
        return replace(finding, details=[*finding.details, *notes])
