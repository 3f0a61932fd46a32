"""Puts the outcomes of one bug together, and says what that bug is.

Method. Each outcome is compared with one reference, and takes the check whose seed had the most similar symptom. A
check finds races whether or not they struck, so its findings are narrowed to those that lead to a download which
differs. Outcomes with the same findings left are one group. If the check finds nothing, the atomics behind the
downloads may explain them.

What it can miss. A finding is only the likely cause: no run shows that mending it mends the outcome. Two bugs that lead
to the same download are one group, and so are all bugs if no seed passes.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.seed_sweep.lineage import History, Origins
from spmd_ascend.seed_sweep.tally import MAX_CHECKS, Check, Kept, Outcome, SeedRun, Symptom, Tally, Value, place_of

_MAX_LINES = 4


class Cause(enum.StrEnum):
    """The values are those of the JSON report."""

    NONE = "none"
    FINDING = "finding"
    FLOAT_ATOMICS = "float-atomics"
    ATOMICS = "atomics"
    UNKNOWN = "unknown"


class Diagnosis(NamedTuple):
    """`findings` are the check's that are likely causes."""

    cause: Cause
    explanation: Sequence[Detail] = ()
    findings: Sequence[Finding] = ()


@dataclass(eq=False)
class Group(Generic[Value, Kept]):
    """`errors` were reported by the seeds' own runs. `example` is a run of one of the seeds, if any was kept."""

    diagnosis: Diagnosis
    errors: Sequence[Finding]
    outcomes: list[Outcome[Kept]] = field(default_factory=list)
    example: SeedRun[Value] | None = None

    @property
    def fails(self) -> bool:
        return self.outcomes[0].ending.fails

    @property
    def seeds(self) -> list[int]:
        return sorted(seed for outcome in self.outcomes for seed in outcome.seeds)

    @property
    def example_seed(self) -> int:
        return self.example.seed if self.example else self.seeds[0]

    @property
    def causes(self) -> list[Finding]:
        return [*self.diagnosis.findings, *self.errors]

    def to_json(self) -> dict[str, object]:
        return {
            "seeds": self.seeds,
            "fails": self.fails,
            "cause": self.diagnosis.cause.value,
            "explanation": [detail.text for detail in self.diagnosis.explanation],
            "findings": [finding.to_json() for finding in self.causes],
        }


class Grouping(Generic[Value, Kept]):
    """The `reference` is the commonest of the kept runs that pass, or else of all. Its group comes first.

    `findings` are all that the checks found, one for each bug.
    """

    def __init__(self, tally: Tally[Value, Kept]) -> None:
        self.tally = tally
        self._reference = tally.commonest()
        self.reference = tally.examples[self._reference]
        self.findings: list[Finding] = []
        self._checks = {
            check: (tally.symptom(outcome, self._reference), self._as_first_found(check.findings))
            for outcome, check in tally.checks.items()
        }
        """Each with the symptom of its seed, and with its findings as they stand in `findings`."""
        self.groups = self._make_groups()

    def numbers(self) -> dict[Outcome[Kept], int]:
        """Of each outcome's group, from 1 on."""
        return {outcome: number for number, group in enumerate(self.groups, 1) for outcome in group.outcomes}

    def unblamed(self) -> list[Finding]:
        """What the checks found, and is the likely cause of no group."""
        blamed = [finding for group in self.groups for finding in group.diagnosis.findings]
        reported = {place_of(error) for group in self.groups for error in group.errors}
        return [finding for finding in self.findings if finding not in blamed and place_of(finding) not in reported]

    def _as_first_found(self, findings: Sequence[Finding]) -> list[Finding]:
        earlier = list(self.findings)
        firsts = [next((known for known in earlier if _is_same_bug(known, new)), new) for new in findings]
        self.findings += [finding for finding in firsts if finding not in earlier]
        return firsts

    def _make_groups(self) -> list[Group[Value, Kept]]:
        tally, reference, diagnose = self.tally, self._reference, functools.cache(self._diagnose)
        groups: dict[Hashable, Group[Value, Kept]] = {}
        # The reference comes last, so that a group's example is a run that can be compared with it.
        for outcome in sorted(tally.outcomes, key=lambda outcome: outcome is reference):
            ending = outcome.ending
            if outcome is reference and not ending.fails:
                diagnosis = Diagnosis(Cause.NONE)
            else:
                diagnosis = diagnose(tally.symptom(outcome, reference))
            if diagnosis.cause is Cause.FINDING:
                key: Hashable = ending.fails, ending.errors, frozenset(map(id, diagnosis.findings))
            else:
                key = ending, diagnosis.cause
            if outcome is reference and diagnosis.cause is Cause.UNKNOWN:
                # It differs from nothing, so any cause of a difference fits it.
                alike = ((ending, cause) for cause in (Cause.FLOAT_ATOMICS, Cause.ATOMICS))
                key = next(filter(groups.__contains__, alike), key)
            group = groups.setdefault(key, Group(diagnosis, tally.errors[ending]))
            group.outcomes.append(outcome)
            if group.example is None and outcome in tally.examples:
                group.example, group.diagnosis = tally.examples[outcome], diagnosis
        return sorted(groups.values(), key=self._place_in_report)

    def _place_in_report(self, group: Group[Value, Kept]) -> tuple[bool, bool, int]:
        """Each bug is shown alone before it is shown together with others."""
        return group.outcomes[-1] is not self._reference, not group.fails, len(group.diagnosis.findings)

    def _nearest_check(self, symptom: Symptom) -> Check | None:
        def likeness(check: Check) -> tuple[bool, bool, int]:
            checked = self._checks[check][0]
            return not check.shortfall, checked == symptom, len(checked.traits() & symptom.traits())

        ending = symptom.ending
        alike = [
            check
            for check, (checked, _) in self._checks.items()
            if (checked.ending.fails, checked.ending.errors) == (ending.fails, ending.errors)
        ]
        return max(alike, key=likeness, default=None)

    def _diagnose(self, symptom: Symptom) -> Diagnosis:
        check, errors = self._nearest_check(symptom), symptom.ending.errors
        without_findings = Cause.FINDING if errors else Cause.UNKNOWN
        if check is None:
            why = f"only {MAX_CHECKS} seeds are" if len(self._checks) == MAX_CHECKS else "the run was cut short"
            return Diagnosis(without_findings, [Detail(f"none of these was checked, because {why}")])
        subject = f"the check of seed {check.seed}"
        suspects = [finding for finding in check.findings if not _is_leak(finding) and place_of(finding) not in errors]
        histories = [check.histories.get(buffer, History()) for buffer in symptom.buffers]
        if suspects:
            return self._blame(check, suspects, histories, is_close=not symptom.far)
        if check.shortfall:
            return Diagnosis(without_findings, [Detail(f"no other cause is known, as {subject} {check.shortfall}")])
        if errors:
            return Diagnosis(Cause.FINDING, [Detail(f"{subject} finds no other cause")])
        return _blame_atomics(f"{subject} finds no race and no bad access", symptom, histories)

    def _blame(
        self, check: Check, suspects: Sequence[Finding], histories: Sequence[History], is_close: bool
    ) -> Diagnosis:
        # If the reference fails too, a download can be wrong although it is the same there.
        is_narrowed = bool(histories) and not self._reference.ending.fails
        leading = [finding for history in histories for finding in _leading_to(history, suspects)]
        causes = leading if is_narrowed and leading else suspects
        found = (
            "a bug, which is not known to lead to what differs" if is_narrowed and not leading else "the likely cause"
        )
        explanation = [Detail(f"the check of seed {check.seed} finds {found}")]
        if is_close and (sums := {line for history in histories for line in history.origins.float_sums}):
            text = "the values are close, so the order of float atomics may make them differ even without that"
            explanation.append(Detail(text, _first_lines(sums)))
        if check.shortfall:
            explanation.append(Detail(f"there may be more, as that check {check.shortfall}"))
        firsts = [first for own, first in zip(check.findings, self._checks[check][1], strict=True) if own in causes]
        return Diagnosis(Cause.FINDING, explanation, [finding for finding in self.findings if finding in firsts])


def _is_leak(finding: Finding) -> bool:
    """GM that the host never frees changes no outcome."""
    return finding.kind == "leftover-state" and not finding.culprits.kernels


def _is_same_bug(one: Finding, other: Finding) -> bool:
    """For the findings of two runs. The checker has already joined those of one."""
    own, others = one.culprits, other.culprits
    if one.severity != other.severity:
        return False
    if one.kind != other.kind or not own.lines:
        return place_of(one) == place_of(other)
    return own.lines == others.lines or (own.allocation == others.allocation and not own.lines.isdisjoint(others.lines))


def _leading_to(history: History, findings: Sequence[Finding]) -> list[Finding]:
    """Those about the downloaded memory itself, or else those in the kernels that it comes from."""
    direct = [finding for finding in findings if finding.culprits.allocation in history.allocations]
    return direct or [finding for finding in findings if finding.culprits.kernels & history.origins.kernels]


def _blame_atomics(clean: str, symptom: Symptom, histories: Iterable[History]) -> Diagnosis:
    """For a check that ran to its end and found nothing, which the sentence `clean` says."""
    origins = Origins()
    for history in histories:
        origins.add(history.origins)
    if origins.float_sums and not symptom.far:
        text = "the values differ only by the order of float atomics, which changes how their sum is rounded"
        explanation = [Detail(clean), Detail(text, _first_lines(origins.float_sums))]
        if symptom.ending.fails:
            explanation.append(Detail("help: if these seeds fail for that, compare the results with a wider tolerance"))
        return Diagnosis(Cause.FLOAT_ATOMICS, explanation)
    if origins.atomics:
        text = "what differs comes from kernels with atomics, and may depend on their order"
        if origins.float_sums:
            text += "; it is not known to be mere rounding"
        return Diagnosis(Cause.ATOMICS, [Detail(clean), Detail(text, _first_lines(origins.atomics))])
    return Diagnosis(Cause.UNKNOWN, [Detail(f"{clean}, so the cause is not known")])


def _first_lines(lines: Iterable[Location]) -> list[Location]:
    return sorted(lines)[:_MAX_LINES]
