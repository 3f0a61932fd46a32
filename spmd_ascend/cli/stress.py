"""`spmd-ascend stress`: a program under many seeds, how their outcomes differ, and which bugs are behind that."""

from __future__ import annotations

import argparse
import contextlib
import functools
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.findings import Finding
from host_runtime.gm.memory import Memory
from host_runtime.pools.pool import WorkerPool
from host_runtime.program import Program
from host_runtime.sandbox.launcher import Sandboxes
from host_runtime.user_process.clients import Builder
from host_runtime.user_process.process import SIGNALLED, Command, MainProcess, RunRecord, Script
from spmd_ascend.cli.options import replay_command
from spmd_ascend.cli.outcome_file import OutcomeFile, Stored
from spmd_ascend.cli.report import BUGS_FOUND, USAGE_ERROR, Report
from spmd_ascend.cli.seed_streams import Capture, SharedInput
from spmd_ascend.cli.terminal import say
from spmd_ascend.machine import Machine
from spmd_ascend.seed_sweep import summary
from spmd_ascend.seed_sweep.downloads import Downloads, digest
from spmd_ascend.seed_sweep.groups import Grouping
from spmd_ascend.seed_sweep.lineage import Lineage
from spmd_ascend.seed_sweep.tally import Result, Tally


class Variant(NamedTuple):
    """One build of the program, and what builds the binaries that it starts in the same way."""

    program: Program | Script
    builder: Builder


def run(
    options: argparse.Namespace,
    seeded: Variant,
    build_checked: Callable[[], Variant],
    device: Device,
    command: Command,
    machine: Machine,
    report: Report,
) -> int:
    """Runs the seeds, says how they differ and why, and returns the exit status."""
    report.announce = _say_if_warning  # each error is shown with its group
    stored = OutcomeFile() if options.json else None
    try:
        with contextlib.closing(_Program(seeded, build_checked, device, command, report, stored)) as program:
            tally = Tally(program)
            try:
                tally.run(range(options.seed, options.seed + options.seeds), machine)
            finally:
                _conclude(tally, options, report, stored)
    finally:
        report.announce = say
    if len(tally.outcomes) > 1 or tally.outcomes[0].ending.fails:
        return BUGS_FOUND
    return USAGE_ERROR if report.has_emulator_failure else 0


def _say_if_warning(finding: Finding) -> None:
    if finding.severity == "warning":
        say(finding)


class _Ended(NamedTuple):
    status: int
    record: RunRecord


def _conclude(
    tally: Tally[_Ended, Stored | None], options: argparse.Namespace, report: Report, stored: OutcomeFile | None
) -> None:
    """Reports the seeds that have finished, which are all of them unless the sweep was cut short."""
    if not tally.outcomes:
        return
    grouping = Grouping(tally)
    first = next(iter(tally.examples.values())).result.value.record
    report.launches, report.processes = first.launches, first.processes
    for finding in grouping.findings:
        report.report(finding)
    if stored:
        report.outcomes = _outcomes_as_json(grouping, stored)
        report.groups = [group.to_json() for group in grouping.groups]
    for part in summary.describe(grouping, lambda seed: replay_command(options, seed), options.seeds):
        say(part)


def _outcomes_as_json(grouping: Grouping[_Ended, Stored | None], stored: OutcomeFile) -> Iterator[dict[str, object]]:
    numbers = grouping.numbers()
    with contextlib.closing(stored):
        for outcome in grouping.tally.outcomes:
            assert outcome.kept is not None
            yield {**stored.read(outcome.kept), "seeds": outcome.seeds.tolist(), "group": numbers[outcome]}


class _Program:
    """Runs a program under a seed, each time with a private view of the files and the same standard input."""

    def __init__(
        self,
        seeded: Variant,
        build_checked: Callable[[], Variant],
        device: Device,
        command: Command,
        report: Report,
        stored: OutcomeFile | None,
    ) -> None:
        self._seeded, self._checked = seeded, functools.cache(build_checked)
        self._device, self._command, self._report, self._stored = device, command, report, stored
        self._input, self._sandboxes = SharedInput(), Sandboxes()
        self._running: set[MainProcess] = set()

    def close(self) -> None:
        self._sandboxes.close()

    def stop(self) -> None:
        for process in list(self._running):
            process.kill()

    def run(self, seed: int, memory: Memory, pool: WorkerPool, downloads: Downloads) -> Result[_Ended]:
        record = RunRecord(announce=lambda finding: None)
        process = MainProcess(*self._seeded, self._device, memory, pool, record, seed, tools=[downloads])
        status, stdout, stderr = self._run_apart(process, self._command)
        errors = _errors(record)
        places = sorted({repr((error.kind, sorted(error.locations))).encode() for error in errors})
        # No seed decides how the lines of several processes interleave.
        output = digest(sorted(stdout.splitlines()) if record.processes > 1 else [stdout])
        identity, fails = digest([b"%d" % status, output, *places]), bool(status or errors)
        return Result(f"exit status {status}", fails, errors, identity, _Ended(status, record), stdout, stderr)

    def check(self, seed: int, memory: Memory, pool: WorkerPool, lineage: Lineage, seconds: float) -> list[Finding]:
        record = RunRecord(announce=lambda finding: None)
        process = MainProcess(*self._checked(), self._device, memory, pool, record, seed, CheckOptions(), [lineage])
        status, _, _ = self._run_apart(process, self._command._replace(timeout=seconds))
        if status == SIGNALLED + signal.SIGINT:  # a run reports no crash for that, and it must not pass for a clean one
            record.report(Finding("crash", "the program was ended by SIGINT"))
        return _errors(record)

    def keep(self, result: Result[_Ended], differences: Sequence[object]) -> Stored | None:
        status, record = result.value
        for finding in record.findings:
            self._report.report(finding)
        if self._stored is None:
            return None
        findings = [error.to_json() for error in result.errors]
        stdout = result.stdout.decode(errors="replace")
        return self._stored.add({"exit_code": status, "stdout": stdout, "findings": findings})

    def _run_apart(self, process: MainProcess, command: Command) -> tuple[int, bytes, bytes]:
        """Returns the exit status, the standard output and the standard error."""
        with contextlib.ExitStack() as stack:
            self._running.add(process)
            stack.callback(self._running.remove, process)
            stdin, sandbox = stack.enter_context(self._input.for_seed()), stack.enter_context(self._sandboxes.fresh())
            stdout, stderr = (stack.enter_context(contextlib.closing(Capture(name))) for name in ("output", "error"))
            status = process.run(command._replace(sandbox=sandbox, stdin=stdin, stdout=stdout.file, stderr=stderr.file))
            # Only /proc shows a program where its own files lie.
            output, error_output = (capture.result().replace(bytes(sandbox.root), b"") for capture in (stdout, stderr))
        return status, output, error_output


def _errors(record: RunRecord) -> list[Finding]:
    return [finding for finding in record.findings if finding.severity == "error"]
