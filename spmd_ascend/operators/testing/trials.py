"""Runs one case: once under `check`, and then under each seed, each time with a new GM on the same workers."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from host_runtime.checks.options import CheckOptions
from host_runtime.errors import AclError, CallError
from host_runtime.findings import PORTABILITY, Detail, Finding, Location
from host_runtime.launches.launch import LaunchSummary
from spmd_ascend.bindings import suite
from spmd_ascend.bindings.handles import callers_site
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.machine import Machine
from spmd_ascend.operators import array_calls
from spmd_ascend.operators.arrays import type_of
from spmd_ascend.operators.calls import Call, Refused
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.testing import case_calls, comparison, input_data, references
from spmd_ascend.operators.testing.cases import Case, Verdict
from spmd_ascend.operators.testing.comparison import Tolerance
from spmd_ascend.operators.testing.input_data import Array, Arrays
from spmd_ascend.operators.testing.references import Expected, Reference
from spmd_ascend.reports.gate import Gate

WRONG_VALUE, UNSTABLE_VALUE = "wrong-value", "unstable-value"

_NOT_THE_OPERATORS_BUG = ("compile", "link", "unsupported", "out-of-memory", references.KIND)
_ELEMENTS_SHOWN = 3
_TOO_LARGE = "with its outputs, it is over --max-size"


class Settings(NamedTuple):
    """`seconds` limits each launch. No case may have more than `most_bytes` of tensors."""

    check: CheckOptions
    gate: Gate
    seeds: Sequence[int]
    tolerance: Tolerance
    seconds: float
    most_bytes: int


@dataclass
class Trial:
    """`findings` has all, and `causes` are those that have decided the verdict. `seed` is that of a run that failed."""

    case: Case
    verdict: Verdict = Verdict.PASSED
    reason: str = ""
    findings: list[Finding] = field(default_factory=list)
    causes: list[Finding] = field(default_factory=list)
    launches: list[LaunchSummary] = field(default_factory=list)
    call: Call | None = None
    seed: int | None = None
    was_accepted: bool = False
    """Whether a reference has taken its inputs."""
    was_compared: bool = False
    timed_out: bool = False

    def skip(self, reason: str) -> None:
        self.verdict, self.reason = Verdict.SKIPPED, reason

    def fail(self, causes: Sequence[Finding]) -> None:
        """They come after any that it has already."""
        self.causes = causes = [*self.causes, *causes]
        is_bug = not all(cause.kind in _NOT_THE_OPERATORS_BUG or cause.is_emulator_failure for cause in causes)
        self.verdict = Verdict.FAILED if is_bug else Verdict.ERROR
        self.reason = f"{causes[0].kind}: {causes[0].message.splitlines()[0]}"
        self.timed_out |= any(cause.kind == "timeout" for cause in causes)


def signature(finding: Finding) -> Hashable:
    """What one bug has in all its cases, whatever their types and sizes."""
    if finding.kind in (WRONG_VALUE, UNSTABLE_VALUE):
        return finding.kind
    first_lines = frozenset(detail.stack[0] for detail in finding.details[:1] if detail.stack)
    return finding.kind, finding.culprits.lines or first_lines or tuple(finding.locations[:1]) or finding.message


class Runner:
    def __init__(self, operator: Operator, machine: Machine, reference: Reference | None, settings: Settings) -> None:
        self.operator, self.settings = operator, settings
        self._machine, self._reference = machine, reference

    def run(self, case: Case) -> Trial:
        trial = Trial(case)
        try:
            self._try(trial)
        except Refused as refusal:
            details = [detail.text for detail in refusal.findings[0].details[:1] if not detail.text.startswith("it ")]
            trial.skip(": ".join([refusal.findings[0].message, *filter(None, details)]))
        except (references.Declined, case_calls.UnknownShape) as error:
            trial.skip(str(error))
        except references.Failure as failure:
            trial.timed_out = failure.timed_out
            trial.fail([failure.finding])
        except (AclError, CompileError) as error:
            trial.fail([_without_our_lines(finding) for finding in error.findings if finding.level == "error"])
        return trial

    def _try(self, trial: Trial) -> None:
        case = trial.case
        for operand in (*case.all_inputs, *case.all_outputs):
            if not input_data.can_be_made(operand.type):
                return trial.skip(f"no values of {operand.type} can be made")
        if self._reference and self._would_be_too_large(case):
            return trial.skip(_TOO_LARGE)
        inputs, expected = self._inputs_and_expected(case)
        trial.was_accepted = expected is not None
        trial.call = call = case_calls.call_of(self.operator, case, inputs, expected)
        if self._is_too_large(call):
            return trial.skip(_TOO_LARGE)
        self.operator.plan(call)
        checked = self._launch(trial, call, inputs, seed=None)
        if checked is not None and expected:
            trial.was_compared = True
            self._compare(trial, checked, expected, WRONG_VALUE, "the reference")
        if checked is not None and trial.verdict is Verdict.PASSED:
            self._try_seeds(trial, call, inputs, expected, checked)
        return None

    def _would_be_too_large(self, case: Case) -> bool:
        """By the inference alone, so that the reference is not asked for something like a huge outer product."""
        try:
            return self._is_too_large(case_calls.call_of(self.operator, case))
        except (CallError, case_calls.UnknownShape):
            return False

    def _is_too_large(self, call: Call) -> bool:
        size = sum(tensor.nbytes for tensors in call.inputs + call.outputs for tensor in tensors)
        return size > self.settings.most_bytes

    def _try_seeds(self, trial: Trial, call: Call, inputs: Arrays, expected: Expected | None, checked: Arrays) -> None:
        """What the reference has is compared only with that: two runs that are close to it may be twice as far apart.

        The run under check comes last, because its order cannot be repeated.
        """
        first: Arrays | None = None
        for seed in self.settings.seeds:
            trial.seed = seed
            if (seeded := self._launch(trial, call, inputs, seed)) is None:
                return
            self._compare(trial, seeded, expected or [], UNSTABLE_VALUE, "the reference")
            first = first or seeded
            self._compare(trial, seeded, _not_in(expected, first), UNSTABLE_VALUE, f"seed {self.settings.seeds[0]}")
            if trial.verdict is not Verdict.PASSED:
                return
        if first:
            trial.seed = self.settings.seeds[0]
            self._compare(trial, first, _not_in(expected, checked), UNSTABLE_VALUE, "the run under check")

    def _inputs_and_expected(self, case: Case) -> tuple[Arrays, Expected | None]:
        """If the operator refuses the case, it does not matter that the reference fails on it."""
        inputs = input_data.arrays_of(case)
        if self._reference is None:
            return inputs, None
        try:
            inputs = self._reference.adjusted(case, inputs)
            return inputs, self._reference.expected(case, inputs)
        except references.Failure as failure:
            with contextlib.suppress(case_calls.UnknownShape):
                self.operator.plan(case_calls.call_of(self.operator, case, inputs))
            if case.is_made_up and not all(operand.size for operand in case.all_inputs) and not failure.timed_out:
                raise references.Declined("the reference takes no empty tensor") from None
            raise

    def _launch(self, trial: Trial, call: Call, inputs: Arrays, seed: int | None) -> Arrays | None:
        """Returns None if the launch has failed. A race fails the case, and still leaves values to compare."""
        found: list[Finding] = []
        outputs = None
        with self._runtime(seed, found) as runtime:
            try:
                outputs = array_calls.run(runtime, self.operator, call, inputs)
            except AclError as error:
                found += error.findings
            if seed is None:
                trial.launches += runtime._observer.launches
        gate, kinds = self.settings.gate, self.settings.check.kinds
        wanted = [one for one in found if one.kind != PORTABILITY or not kinds or PORTABILITY in kinds]
        findings = list({one.identity: gate.ranked(_without_our_lines(one)) for one in wanted}.values())
        trial.findings += findings
        errors = [finding for finding in findings if finding.level == "error"]
        if causes := errors if outputs is None else list(filter(gate.fails, errors)):
            trial.fail(causes)
        return outputs

    @contextlib.contextmanager
    def _runtime(self, seed: int | None, found: list[Finding]) -> Iterator[Runtime]:
        """It raises none of its check's findings, so that the outputs come back. They are added to `found`."""
        settings = self.settings
        check = settings.check if seed is None else None
        mode = Mode(self.operator.device, True, seed, settings.seconds, check, warns=False, gate=settings.gate)
        with contextlib.ExitStack() as stack:
            memory, pool = stack.enter_context(self._machine.all_workers() if check else self._machine.one_worker(0))
            stack.enter_context(suite.watched_by(suite.Watcher(settings.gate, draws=False, findings=found)))
            runtime = Runtime._on(mode, memory, pool)
            stack.callback(runtime._shut_down)
            yield runtime

    def _compare(self, trial: Trial, outputs: Arrays, expected: Expected, kind: str, source: str) -> None:
        definition = self.operator.definition
        for parameter, actual, wanted in zip(definition.outputs, outputs, expected, strict=False):
            if any(cause.kind == kind for cause in trial.causes):
                return
            problem: tuple[str, list[Detail]] | None = None
            if wanted and len(wanted) != len(actual):
                problem = f"{parameter.name} has {len(actual)} tensors, and {source} has {len(wanted)}", []
            for position, (got, reference) in enumerate(zip(actual, wanted, strict=False)):
                name = parameter.name if len(actual) == 1 else f"{parameter.name}[{position}]"
                if reference is not None:
                    problem = problem or self._difference(name, got, reference, source)
            if problem:
                message, details = problem
                prefix = f"under seed {trial.seed}, " if trial.seed is not None else ""
                where = Detail(f"{definition.name} is registered at", [definition.location])
                trial.fail([Finding(kind, prefix + message, [*details, where])])

    def _difference(self, name: str, got: Array, wanted: Array, source: str) -> tuple[str, list[Detail]] | None:
        if got.size != wanted.size:
            return f"{name} has the shape {list(got.shape)}, and {source} has {list(wanted.shape)}", []
        tolerance, element_type = self.settings.tolerance, type_of(got.dtype)
        if self._reference and element_type.name in self._reference.exact_types and tolerance == Tolerance():
            tolerance = comparison.EXACT
        wrong = comparison.wrong_elements(got, wanted, element_type, tolerance).tolist()
        if not wrong:
            return None
        details = []
        for index in dict.fromkeys([*wrong[: _ELEMENTS_SHOWN - 1], wrong[-1]]):
            place = f"{name}{list(map(int, np.unravel_index(index, got.shape)))}".removesuffix("[]")
            here, there = comparison.element_text(got, index), comparison.element_text(wanted, index)
            details.append(Detail(f"{place} is {here}, and {source} has {there}"))
        return f"{name} differs from {source} in {len(wrong)} of its {got.size} elements", details


def _not_in(expected: Expected | None, outputs: Arrays) -> Expected:
    """Those of the outputs that the reference does not have."""
    if expected is None:
        return [list(arrays) for arrays in outputs]
    return [
        [array if reference is None else None for array, reference in zip(arrays, own, strict=True)]
        for arrays, own in zip(outputs, expected, strict=True)
    ]


def _without_our_lines(finding: Finding) -> Finding:
    """No line of the user's calls the operator, so a report would cite the script that has started this command."""
    ours: set[Location] = set(callers_site()())
    details = []
    for detail in finding.details:
        if ours.isdisjoint(detail.stack):
            details.append(detail)
        elif fact := detail.text.rpartition("; ")[0]:
            details.append(Detail(fact))
    return replace(finding, details=details)
