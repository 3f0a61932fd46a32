"""What follows a run: the baseline's news, and the files that the report options name."""

from __future__ import annotations

import argparse
import functools
import os
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from host_runtime.findings import count, visible
from spmd_ascend.cli.options import DEFAULT_MAX_SIZE
from spmd_ascend.cli.report import BUGS_FOUND, Report
from spmd_ascend.cli.terminal import say
from spmd_ascend.reports import repository
from spmd_ascend.reports.baseline import Baseline, Run, RunName
from spmd_ascend.reports.files import ReportFiles
from spmd_ascend.reports.results import Judged, Results

_MAX_MISSED = 20


def steps(options: argparse.Namespace, report: Report, status: int) -> list[Callable[[], None]]:
    """Each may fail by itself, and the others are still to be taken."""
    files: ReportFiles = options.report_files
    results = functools.cache(lambda: _results(options, report, status))
    wanted = [
        (files.baseline, lambda: _compare_with_baseline(options, report)),
        (files.new_baseline, lambda: _write_baseline(options, report)),
        (files.sarif, lambda: files.write_sarif(results())),
        (files.html, lambda: files.write_page(results())),
    ]
    return [step for file, step in wanted if file]


def _compare_with_baseline(options: argparse.Namespace, report: Report) -> None:
    if (baseline := report.gate.baseline) is None or report.program_status is None:
        return
    report.missed = baseline.missed_by([_run_of(options, report, baseline)])
    if known := report.known:
        say(f"spmd-ascend: the baseline hides {count(len(known), 'finding')}")
    for missed in report.missed[:_MAX_MISSED]:
        say(f"spmd-ascend: an entry of the baseline {missed}")
    if len(report.missed) > _MAX_MISSED:
        say(f"spmd-ascend: --json lists {len(report.missed) - _MAX_MISSED} more such entries")


def _write_baseline(options: argparse.Namespace, report: Report) -> None:
    file = options.write_baseline
    if report.program_status is None:
        say(f"spmd-ascend: {visible(str(file))} was left alone, as the run did not get to its end")
        return
    options.report_files.write_baseline([_run_of(options, report, Baseline(file))])
    errors = [finding for finding in report.findings if finding.level == "error"]
    recorded = sum(bool(finding.places) for finding in errors)
    message = f"spmd-ascend: the baseline {visible(str(file))} has this run's {count(recorded, 'finding')}"
    if recorded < len(errors):
        message += f"; it cannot hold the {len(errors) - recorded} that stopped the work, or have no line"
    say(message)


def _run_of(options: argparse.Namespace, report: Report, baseline: Baseline) -> Run:
    """Only `check` and `test` look at all that runs, and only if nothing has stopped that."""
    was_stopped = any(finding.level == "error" and not finding.places for finding in report.findings)
    is_whole = options.command in ("check", "test") and report.program_status == 0 and not was_stopped
    return Run(_name_of(options, baseline.name_of), report.findings, is_whole)


def _name_of(options: argparse.Namespace, name_of_file: Callable[[str], str]) -> RunName:
    def portable(word: str) -> str:
        return name_of_file(word) if word.startswith("/") else word

    words = [options.command, *(f"-D{macro}" for macro in options.defines), *options.flags.words]
    for name, values in (("device", [options.device]), ("kinds", options.kinds), ("kernel", options.kernel)):
        words += [f"--{name}={portable(value)}" for value in values if value]
    if options.command == "test":
        words += _choice_of_cases(options, name_of_file)
    elif options.seed is not None and options.command != "stress":
        words.append(f"--seed={options.seed}")
    if options.arguments:
        words += ["--", *map(portable, options.arguments)]
    return RunName(shlex.join(name_of_file(os.fspath(file)) for file in options.files), shlex.join(words))


def _choice_of_cases(options: argparse.Namespace, name_of_file: Callable[[str], str]) -> list[str]:
    given = {
        "name": [options.operator_name],
        "cases": [options.cases and name_of_file(os.fspath(options.cases))],
        "only": options.only,
        "first": [options.first],
        "max-size": [options.max_size != DEFAULT_MAX_SIZE and options.max_size],
        "input": options.inputs,
        "output": options.outputs,
        "attribute": options.attributes,
    }
    words = [f"--{name}={value}" for name, values in given.items() for value in values if value]
    return [*words, "--made-up"] if options.made_up else words


def _results(options: argparse.Namespace, report: Report, status: int) -> Results:
    top = repository.top_of(Path.cwd())
    is_shared = options.report_files.are_shared

    def name_of_file(file: str) -> str:
        """In a shared file, programs of one name in different folders must be told apart."""
        if top and not (name := repository.name_from(top, file)).startswith("../"):
            return name
        return os.path.realpath(file) if is_shared else file

    program, words = _name_of(options, name_of_file)
    command, _, rest = words.partition(" ")
    was_checked = options.command in ("check", "test") or report.has_checked_seeds
    return Results(
        title=f"{command} {program} {rest}".rstrip(),
        verdict=_verdict(options, report, status),
        has_failed=status != 0,
        was_checked=was_checked,
        has_ended=report.program_status is not None and not report.timed_out,
        findings=[Judged.by(report.gate, finding) for finding in report.findings],
        missed=report.missed,
        drawings=report.drawings() if options.html else (),
        launches=report.launches,
        profiles=report.profiles.kernels if report.profiles else None,
        sweep=report.sweep,
        cases=report.cases,
    )


def _verdict(options: argparse.Namespace, report: Report, status: int) -> str:
    errors = report.shown_errors
    if report.program_status is None:
        return f"The run did not get to its end, and its exit status is {status}."
    if report.timed_out:
        return f"The run was stopped at its time limit, with {count(len(errors), 'finding')}."
    if report.cases:
        return f"{report.cases.headline}."
    if report.sweep:
        return f"{report.sweep.headline}."
    if status == BUGS_FOUND and errors:
        severities = sorted(Counter(finding.severity for finding in errors).items())
        return " and ".join(f"{count(number, 'finding')} of {name} severity" for name, number in severities) + "."
    ending = f"The program exited with status {report.program_status}"
    if errors:
        return f"{ending}, after {count(len(errors), 'finding')}."
    if options.command == "check":
        return f"{ending}, with no {'new ' if report.known else ''}finding."
    return f"{ending}."
