"""Groups the cases that fail by their bugs, and reports each bug once, with its smallest case.

A definition does not state an operator's rules, such as "gamma has the shape of a row", so made-up inputs may break
one. A failure on them is only suspect, unless it is of a kind that no inputs excuse, or good inputs show the same bug.
Inputs are good if no value was guessed, and one of these holds:

- A case that differs only in types and lengths has passed.
- The shapes cannot disagree, and the reference has taken them.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from host_runtime.findings import PORTABILITY, Detail, Finding, count
from spmd_ascend.operators.definition import Definition
from spmd_ascend.operators.testing import shrinking
from spmd_ascend.operators.testing.cases import Case, Verdict
from spmd_ascend.operators.testing.trials import UNSTABLE_VALUE, WRONG_VALUE, Trial, signature

_NEVER_EXCUSED = ("pipe-race", "leftover-state", "event-id", PORTABILITY)
_NAMES_SHOWN = 3


@dataclass
class Bug:
    """It may also be what kept cases from being judged, such as a compile error."""

    signature: Hashable
    trials: list[Trial]

    def cause_in(self, trial: Trial) -> Finding | None:
        return next((cause for cause in _own_causes(trial) if signature(cause) == self.signature), None)


def _own_causes(trial: Trial) -> list[Finding]:
    """Beside another finding, wrong values are taken for its result."""
    return [cause for cause in trial.causes if cause.kind not in (WRONG_VALUE, UNSTABLE_VALUE)] or trial.causes


def mark_suspects(trials: Sequence[Trial]) -> None:
    passed = (trial.case for trial in trials if trial.verdict is Verdict.PASSED and trial.launches)
    good_forms = {_form(case) for case in passed if len(case.all_inputs) == 1 or not _is_tiny(case)}
    for trial in trials:
        case = trial.case
        if trial.verdict is Verdict.FAILED and case.is_made_up:
            is_plain = trial.was_accepted and (len(case.all_inputs) == 1 or _is_tiny(case))
            has_good_inputs = not case.guesses and (is_plain or _form(case) in good_forms)
            if not has_good_inputs and not any(cause.kind in _NEVER_EXCUSED for cause in trial.causes):
                trial.verdict = Verdict.SUSPECT
    for bug in among(trials):
        if any(trial.verdict is Verdict.FAILED for trial in bug.trials):
            for trial in bug.trials:
                if trial.verdict is Verdict.SUSPECT and len(_own_causes(trial)) == 1:
                    trial.verdict = Verdict.FAILED


def _is_tiny(case: Case) -> bool:
    """Then its inputs' shapes fit together under any rule."""
    return all(operand.size <= 1 for operand in case.all_inputs)


def _form(case: Case) -> Hashable:
    """The rank of each input, and which outputs there are."""
    ranks = tuple(tuple(len(operand.shape or ()) for operand in operands) for operands in case.inputs)
    return ranks, tuple(map(bool, case.outputs))


def among(trials: Sequence[Trial]) -> list[Bug]:
    found: dict[Hashable, Bug] = {}
    for trial in trials:
        for key in dict.fromkeys(map(signature, _own_causes(trial))):
            found.setdefault(key, Bug(key, [])).trials.append(trial)
    return list(found.values())


def report_of(
    bug: Bug,
    definition: Definition,
    run: Callable[[Case], Trial],
    command_for: Callable[[Trial], str],
) -> Finding:
    """This runs more cases, to shrink the smallest."""
    shown = min(bug.trials, key=lambda trial: (trial.verdict is not Verdict.FAILED, trial.case.nbytes))
    verdict = shown.verdict
    if verdict is not Verdict.ERROR:
        shown = shrinking.shrink(shown, run, lambda trial: bug.cause_in(trial) is not None) or shown
    finding = bug.cause_in(shown)
    assert finding
    names = [trial.case.name for trial in bug.trials]
    listed = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
    details = [Detail(f"found by {count(len(names), 'case')}: {listed}")]
    if wrong := sum(len(_own_causes(trial)) < len(trial.causes) for trial in bug.trials):
        details.append(Detail(f"the values are wrong too, in {count(wrong, 'case')}"))
    if summary := shown.case.summary(definition):
        details.append(Detail(f"this report is for {summary}"))
    if shown.case.guesses:
        details.append(Detail(f"the values of {', '.join(shown.case.guesses)} are guessed"))
    if verdict is Verdict.SUSPECT:
        details.append(Detail("this may be no bug: the inputs are made up, and may break a rule of the operator"))
        details.append(Detail("help: --cases or --input states inputs that it is meant for"))
    details.append(Detail(f"repeat it with: {command_for(shown)}"))
    return replace(finding, details=[*finding.details, *details])
