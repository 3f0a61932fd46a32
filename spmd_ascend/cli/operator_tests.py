"""`spmd-ascend test`: runs an operator project on cases, and reports each bug with a small case that shows it."""

from __future__ import annotations

import argparse
import contextlib
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from host_runtime.checks.options import CheckOptions
from host_runtime.findings import Finding, count, short_name
from spmd_ascend import device_profiles
from spmd_ascend.cli import case_display, run
from spmd_ascend.cli.replays import case_command
from spmd_ascend.cli.report import BUGS_FOUND, USAGE_ERROR, Report
from spmd_ascend.cli.terminal import say
from spmd_ascend.machine import Deployment, Machine, check_seed
from spmd_ascend.operators import loading
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.testing import bugs, case_files, made_up_cases, references, selection, stated_cases
from spmd_ascend.operators.testing.cases import Case, LeftOut, Verdict
from spmd_ascend.operators.testing.comparison import Tolerance
from spmd_ascend.operators.testing.references import Reference
from spmd_ascend.operators.testing.trials import Runner, Settings, Trial
from spmd_ascend.reports.case_table import CaseRow, CaseTable

_DEFAULT_SECONDS = 120


def run_tests(options: argparse.Namespace, report: Report) -> int:
    """Returns the exit status."""
    (folder,) = options.files
    named = [Path(name) for name in (options.reference, options.cases, options.device) if name]
    run.check_outputs(options, [*folder.glob("op_*/**/*"), *folder.glob("tests/**/*.csv"), *named])
    report.may_be_written = True
    try:
        report.gate = options.report_files.gate(options.fail_on or "low", options.strict)
        job = _Job(options, report)
    except ValueError as error:
        report.report(Finding("usage", str(error)))
        return USAGE_ERROR
    try:
        return job.run()
    finally:
        run.guard(options, report, list(map(Path, job.operator.user_files)))


class _Job:
    """Making it builds the host side, and raises ValueError if the options are wrong."""

    def __init__(self, options: argparse.Namespace, report: Report) -> None:
        self._options, self._report = options, report
        (self._folder,) = options.files
        seeds = range(options.seed, options.seed + options.seeds)
        for seed in (*seeds[:1], *seeds[-1:]):
            check_seed(seed)
        self._settings = Settings(
            check=report.gate.widened(CheckOptions.parse(options.kinds, [])),
            gate=report.gate,
            seeds=seeds,
            tolerance=Tolerance(options.rtol, options.atol),
            seconds=options.timeout or _DEFAULT_SECONDS,
            most_bytes=options.max_size,
        )
        for option, file in (("--reference", options.reference), ("--cases", options.cases)):
            if file and (not file.exists() or file.is_dir()):
                raise ValueError(f"{option} names {file}, which is not a file")
        self._reference_file = options.reference or (None if options.no_reference else references.find(self._folder))
        self.operator = self._load()
        self._deployment = Deployment.choose(self.operator.device, run.placement_of(options))
        self._cases = selection.choose(self._all_cases(), options.only, options.first, options.max_size)
        self._results: list[Trial | LeftOut] = []

    def _load(self) -> Operator:
        options = self._options
        how = loading.BuildOptions(tuple(options.include_dirs), tuple(options.defines), options.flags, options.strict)
        device = device_profiles.load(options.device) if options.device else None
        return loading.one_of(loading.load(self._folder, how, device, options.operator_name), options.operator_name)

    def _all_cases(self) -> Iterable[Case | LeftOut]:
        options, definition = self._options, self.operator.definition
        attributes = stated_cases.attributes_in(definition, options.attributes)
        if options.inputs or options.outputs:
            return [stated_cases.case_of(definition, options.inputs, options.outputs, attributes)]
        found = [] if options.made_up else case_files.find(self._folder, self.operator.device)
        rows: list[Case | LeftOut] = []
        for file in [options.cases] if options.cases else found:
            try:
                read = case_files.read(file, definition, self.operator.device, attributes)
            except case_files.OtherLayout as error:
                if options.cases:
                    raise
                self._warn(str(error))
                continue
            say(f"spmd-ascend: {short_name(str(file))} has {count(len(read.cases), 'case')}")
            if unknown := ", ".join(sorted(read.unknown_attributes)):
                self._warn(f"{short_name(str(file))} gives attributes that {definition.name} does not have: {unknown}")
            rows += read.cases
        if rows or options.cases:
            return rows
        say(f"spmd-ascend: the cases are made up from the definition of {definition.name}")
        return made_up_cases.of(self.operator, attributes, options.max_size)

    def _warn(self, message: str) -> None:
        self._report.report(Finding("usage", message, level="warning"))

    def run(self) -> int:
        operator, report, file = self.operator, self._report, self._reference_file
        report.cases = table = CaseTable(operator.definition.name, operator.device.name, str(file) if file else None)
        with contextlib.ExitStack() as stack:
            reference = None
            if file:
                say(f"spmd-ascend: running the reference {short_name(str(file))}")
                reference = Reference(file, operator.definition, operator.device, self._settings.seconds)
                stack.callback(reference.close)
                try:
                    reference.load()
                except references.Failure as failure:
                    report.report(failure.finding)
                    return USAGE_ERROR
                except references.Declined:
                    pass  # each case says so
            machine = Machine(operator.device, self._deployment, on_demand=True)
            stack.callback(machine.close)
            runner = Runner(operator, machine, reference, self._settings)
            try:
                self._run_cases(runner)
            finally:
                bugs.mark_suspects(self._trials)
                table.rows = list(map(self._row_of, self._results))
                case_display.show(table)
            self._report_findings(runner)
        report.program_status = 0
        return self._conclude(table)

    @property
    def _trials(self) -> list[Trial]:
        return [result for result in self._results if isinstance(result, Trial)]

    def _run_cases(self, runner: Runner) -> None:
        endless: list[Case] = []
        with case_display.progress_bar("cases", len(self._cases)) as begin:
            for case in self._cases:
                begin(case.name)
                result = case if isinstance(case, LeftOut) else _unless_endless(case, endless) or runner.run(case)
                self._results.append(result)
                if isinstance(result, Trial):
                    self._report.launches += result.launches
                    if result.timed_out:
                        endless.append(result.case)

    def _row_of(self, result: Trial | LeftOut) -> CaseRow:
        if isinstance(result, LeftOut):
            return CaseRow(result.name, result.verdict.value, reason=result.reason)
        return CaseRow(
            result.case.name,
            result.verdict.value,
            result.case.summary(self.operator.definition),
            result.reason,
            tuple(dict.fromkeys(cause.kind for cause in result.causes)),
            launched=bool(result.launches),
            compared=result.was_compared,
        )

    def _report_findings(self, runner: Runner) -> None:
        """First those that fail no case: warnings, and what the gate lets pass."""
        report = self._report
        for trial in self._trials:
            for finding in trial.findings:
                if finding not in trial.causes:
                    report.report(finding)
        unreadable = [one for one in self._results if isinstance(one, LeftOut) and one.verdict is Verdict.ERROR]
        for row in unreadable[:1]:
            more = f" (and {count(len(unreadable) - 1, 'more row')} cannot be read)" if unreadable[1:] else ""
            report.report(Finding("usage", row.reason + more))
        run_once = functools.cache(runner.run)  # the bugs of one case shrink through the same smaller ones
        for bug in bugs.among(self._trials):
            with case_display.progress_bar("shrinking", 1) as begin:
                begin(bug.trials[0].case.name)
                finding = bugs.report_of(bug, self.operator.definition, run_once, self._command_for)
            report.report(finding)

    def _command_for(self, trial: Trial) -> str:
        options, case = self._options, trial.case
        if case.name == stated_cases.NAME:
            words = stated_cases.words_of(self.operator.definition, case)
        else:
            words = [f"--only={selection.pattern_for(case.name)}"]
            words += [f"--attribute={assignment}" for assignment in options.attributes]
            words += ["--made-up"] if options.made_up else []
            words += [f"--cases={options.cases}"] if options.cases else []
        words += ["--seeds", "0" if trial.seed is None else str(trial.seed - options.seed + 1)]
        if trial.seed is not None and options.seed != 1:
            words += ["--seed", str(options.seed)]
        return case_command(options, words)

    def _conclude(self, table: CaseTable) -> int:
        counts = table.counts
        has_failed = bool(counts["failed"] or counts["suspect"])
        if not has_failed and not counts["error"] and not any(map(_has_tested_the_kernel, self._trials)):
            self._report.report(Finding("usage", "no case has launched the kernel on any data, so nothing was tested"))
            status = USAGE_ERROR
        elif has_failed:
            status = BUGS_FOUND
        else:
            status = USAGE_ERROR if counts["error"] else 0
        say(f"spmd-ascend: {table.headline}")
        return status


def _has_tested_the_kernel(trial: Trial) -> bool:
    """An empty case counts only if the user has asked for it."""
    is_empty = not all(operand.size for operand in trial.case.all_inputs)
    return bool(trial.launches) and not (trial.case.is_made_up and is_empty)


def _unless_endless(case: Case, endless: Sequence[Case]) -> LeftOut | None:
    """Each such case would wait for the whole of the time limit."""
    for other in endless:
        if case.types == other.types and case.nbytes >= other.nbytes:
            return LeftOut(case.name, Verdict.SKIPPED, f"{other.name} has run out of time, and is no larger")
    return None
