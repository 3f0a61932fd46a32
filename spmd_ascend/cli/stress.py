"""`spmd-ascend stress`: a program under many seeds, how their outcomes differ, and which bugs are behind that."""

from __future__ import annotations

import argparse
import contextlib
import functools
import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.findings import PORTABILITY, Finding
from host_runtime.program import Program
from host_runtime.sandbox.launcher import Sandboxes
from host_runtime.streams.tools import Tool
from host_runtime.user_process.clients import ProgramBuilder
from host_runtime.user_process.process import SIGNALLED, Command, MainProcess, RunRecord, Script, Setting
from spmd_ascend.cli.observations import Observations
from spmd_ascend.cli.outcome_file import OutcomeFile, Stored
from spmd_ascend.cli.replays import replay_command
from spmd_ascend.cli.report import BUGS_FOUND, USAGE_ERROR, Report
from spmd_ascend.cli.script_runtimes import ScriptRuntimes
from spmd_ascend.cli.seed_streams import Capture, SharedInput
from spmd_ascend.cli.terminal import say
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.machine import Machine, Placement
from spmd_ascend.reports.gate import Gate
from spmd_ascend.script_messages import Orders
from spmd_ascend.seed_sweep import summary
from spmd_ascend.seed_sweep.downloads import Downloads, digest
from spmd_ascend.seed_sweep.groups import Cause, Grouping
from spmd_ascend.seed_sweep.lineage import Lineage
from spmd_ascend.seed_sweep.overview import Overview
from spmd_ascend.seed_sweep.sweep import Worker
from spmd_ascend.seed_sweep.tally import Result, Tally


class Variant(NamedTuple):
    """One build of the program, and what builds the binaries that it starts in the same way."""

    program: Program | Script
    builder: ProgramBuilder


class Subject(NamedTuple):
    """What is stressed. `orders` are for the Runtimes of a script."""

    seeded: Variant
    build_checked: Callable[[], Variant]
    device: Device
    orders: Orders
    command: Command


_OWN_WORKER = Placement(backend="local", workers=1)
"""For each Runtime of a script. Ray cannot start within a seed's view of the files, and would give the same bytes."""

_NO_CLUSTER = Finding(
    "usage", "under stress, a script's Runtimes run on this machine, and not on the cluster", level="warning"
)


def run(options: argparse.Namespace, subject: Subject, machine: Machine, report: Report) -> int:
    """Runs the seeds, says how they differ and why, and returns the exit status."""
    report.announce = _say_if_warning  # each error is shown with its group
    stored = OutcomeFile() if options.json else None
    try:
        with contextlib.closing(_Program(subject, report, stored)) as program:
            tally = Tally(program)
            try:
                tally.run(range(options.seed, options.seed + options.seeds), machine)
            finally:
                grouping = _conclude(tally, options, report, stored)
    finally:
        report.announce = say
    assert grouping
    report.program_status = 0
    if report.fails_strictly or any(group.fails for group in grouping.groups):
        return BUGS_FOUND
    if len(tally.outcomes) > 1:
        if not _is_excused(grouping, report.gate):
            return BUGS_FOUND
        say("spmd-ascend: no seed fails, and the baseline has all the bugs that make them differ")
    return USAGE_ERROR if report.has_emulator_failure else 0


def _is_excused(grouping: Grouping[_Ended, Stored | None], gate: Gate) -> bool:
    """Whether whole checks put each difference down to findings of the baseline, and find nothing else that fails."""
    checks = grouping.tally.checks.values()
    if any(check.shortfall or any(map(gate.fails, check.findings)) for check in checks):
        return False
    differing = (group for group in grouping.groups if group.diagnosis.cause is not Cause.NONE)
    return all(group.causes and all(map(gate.accepts, group.causes)) for group in differing)


def _say_if_warning(finding: Finding) -> None:
    """With `--strict`, it may have become an error on its way here, and no group shows that."""
    if finding.level == "warning" or finding.kind == PORTABILITY:
        say(finding)


class _Ended(NamedTuple):
    status: int
    record: RunRecord


def _conclude(
    tally: Tally[_Ended, Stored | None], options: argparse.Namespace, report: Report, stored: OutcomeFile | None
) -> Grouping[_Ended, Stored | None] | None:
    """Reports the seeds that have finished, which are all of them unless the sweep was cut short."""
    if not tally.outcomes:
        return None
    grouping = Grouping(tally)
    first = next(iter(tally.examples.values())).result.value.record
    report.launches, report.processes = first.launches, first.processes
    report.has_checked_seeds = bool(tally.checks)
    for finding in grouping.findings:
        report.report(finding)
    if stored:
        report.outcomes = _outcomes_as_json(grouping, stored)
        report.groups = [group.to_json() for group in grouping.groups]
    replay = functools.partial(replay_command, options)
    if options.html:
        report.sweep = Overview.of(grouping, replay, options.seeds)
    for part in summary.describe(grouping, replay, options.seeds):
        say(part)
    return grouping


def _outcomes_as_json(grouping: Grouping[_Ended, Stored | None], stored: OutcomeFile) -> Iterator[dict[str, object]]:
    numbers = grouping.numbers()
    with contextlib.closing(stored):
        for outcome in grouping.tally.outcomes:
            assert outcome.kept is not None
            yield {**stored.read(outcome.kept), "seeds": outcome.seeds.tolist(), "group": numbers[outcome]}


class _Run(NamedTuple):
    """One run under a seed. `tools` watch the command's own devices, and `runtimes` those of a script."""

    variant: Variant
    command: Command
    worker: Worker
    tools: Sequence[Tool]
    record: RunRecord
    runtimes: ScriptRuntimes


class _Program:
    """Runs a program under a seed, each time with a private view of the files and the same standard input."""

    def __init__(self, subject: Subject, report: Report, stored: OutcomeFile | None) -> None:
        self._subject, self._checked = subject, functools.cache(subject.build_checked)
        self._report, self._stored = report, stored
        self._input = SharedInput()
        self._sandboxes = Sandboxes(_cache_folder() if isinstance(subject.seeded.program, Script) else None)
        self._running: set[MainProcess] = set()

    def close(self) -> None:
        self._sandboxes.close()

    def stop(self) -> None:
        for process in list(self._running):
            process.kill()

    def run(self, seed: int, worker: Worker, downloads: Downloads) -> Result[_Ended]:
        record = RunRecord(announce=lambda finding: None, keeps_launches=self._report.keeps_launches)
        placement = self._subject.orders.placement
        orders = self._orders(seed, None)
        observations = Observations(record, orders) if orders.traces else None
        runtimes = ScriptRuntimes(orders, record, observations, downloads)
        tools = [downloads, observations.tool] if observations else [downloads]
        run = _Run(self._subject.seeded, self._subject.command, worker, tools, record, runtimes)
        status, stdout, stderr = self._run_apart(run)
        if runtimes.count and (placement.nodes or placement.address):
            record.report(_NO_CLUSTER)
        errors = _errors(record)
        places = sorted({repr((error.kind, sorted(error.locations))).encode() for error in errors})
        # No seed decides how the lines of several processes interleave.
        output = digest(sorted(stdout.splitlines()) if record.processes > 1 else [stdout])
        identity, fails = digest([b"%d" % status, output, *places]), bool(status or errors)
        result = Result(f"exit status {status}", fails, errors, identity, _Ended(status, record), stdout, stderr)
        return replace(result, drawings=lambda: observations.drawings if observations else [])

    def check(self, seed: int, worker: Worker, lineage: Lineage, seconds: float) -> list[Finding]:
        record = RunRecord(announce=lambda finding: None, keeps_launches=False)
        command = self._subject.command._replace(timeout=seconds)
        orders = replace(self._orders(seed, self._report.gate.widened(CheckOptions())), traces=False)
        runtimes = ScriptRuntimes(orders, record, lineage=lineage)
        status, _, _ = self._run_apart(_Run(self._checked(), command, worker, [lineage], record, runtimes))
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

    def _orders(self, seed: int, check: CheckOptions | None) -> Orders:
        return replace(self._subject.orders, placement=_OWN_WORKER, seed=seed, check=check)

    def _run_apart(self, run: _Run) -> tuple[int, bytes, bytes]:
        """Returns the exit status, the standard output and the standard error."""
        command, orders = run.command, run.runtimes.orders
        with contextlib.ExitStack() as connection, contextlib.ExitStack() as stack:
            setting = Setting(
                self._subject.device,
                lambda: connection.enter_context(run.worker()),
                orders.seed,
                orders.check,
                run.tools,
            )
            process = MainProcess(*run.variant, setting, run.record, run.runtimes)
            self._running.add(process)
            stack.callback(self._running.remove, process)
            stdin, sandbox = stack.enter_context(self._input.for_seed()), stack.enter_context(self._sandboxes.fresh())
            stdout, stderr = (stack.enter_context(contextlib.closing(Capture(name))) for name in ("output", "error"))
            status = process.run(command._replace(sandbox=sandbox, stdin=stdin, stdout=stdout.file, stderr=stderr.file))
            # Only /proc shows a program where its own files lie.
            output, error_output = (capture.result().replace(bytes(sandbox.root), b"") for capture in (stdout, stderr))
        if status and run.runtimes.gave_up:
            raise run.runtimes.gave_up[0]
        return status, output, error_output


def _cache_folder() -> Path:
    """A script builds its kernels as it runs. Its seeds share the cache, or each would build them again."""
    with contextlib.suppress(OSError):  # whoever builds says so
        cache.root().mkdir(parents=True, exist_ok=True)
    return cache.root()


def _errors(record: RunRecord) -> list[Finding]:
    return [finding for finding in record.findings if finding.level == "error"]
