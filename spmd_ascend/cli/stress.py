"""`spmd-ascend stress`: a program under many seeds, and how their outcomes differ."""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from host_runtime.device import Device
from host_runtime.findings import Detail, Finding, count, numbered, printable
from host_runtime.gm.memory import Memory
from host_runtime.pools.pool import WorkerPool
from host_runtime.program import Program
from host_runtime.sandbox.launcher import Sandboxes
from host_runtime.streams.copied_back import CopiedBack
from host_runtime.user_process.clients import Builder
from host_runtime.user_process.process import Command, MainProcess, RunRecord, Script
from spmd_ascend.cli.options import replay_command
from spmd_ascend.cli.report import BUGS_FOUND, USAGE_ERROR, Report
from spmd_ascend.cli.seed_streams import Capture, SharedInput
from spmd_ascend.cli.terminal import say
from spmd_ascend.machine import Machine
from spmd_ascend.seed_sweep import Sweep

_MAX_SHOWN = 8
_MAX_LINE = 200


def run(
    options: argparse.Namespace,
    program: Program | Script,
    builder: Builder,
    device: Device,
    command: Command,
    machine: Machine,
    report: Report,
) -> int:
    """Runs the seeds, says how they differ, and returns the exit status."""
    seeds = range(options.seed, options.seed + options.seeds)
    outcomes = _SeededRuns(program, builder, device, command).over(seeds, machine)
    for part in _describe(outcomes, lambda seed: replay_command(options, seed)):
        say(part)
    report.announce = _say_if_warning  # each error was shown with its outcome
    for outcome in outcomes:
        report.outcomes.append(outcome.to_json())
        for finding in outcome.record.findings:
            report.report(finding)
    report.launches, report.processes = outcomes[0].record.launches, outcomes[0].record.processes
    if len(outcomes) > 1 or outcomes[0].fails:
        return BUGS_FOUND
    return USAGE_ERROR if report.has_emulator_failure else 0


def _say_if_warning(finding: Finding) -> None:
    if finding.severity == "warning":
        say(finding)


@dataclass
class SeedOutcome:
    """What a run under one seed gave. `seeds` are all those that gave the same."""

    status: int
    stdout: bytes
    stderr: bytes
    record: RunRecord
    copied_back: CopiedBack
    seeds: Sequence[int] = ()

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.record.findings if finding.severity == "error"]

    @property
    def fails(self) -> bool:
        return bool(self.status or self.errors)

    def to_json(self) -> dict[str, object]:
        return {
            "exit_code": self.status,
            "stdout": self.stdout.decode(errors="replace"),
            "seeds": self.seeds,
            "findings": [finding.to_json() for finding in self.errors],
        }


class _SeededRuns:
    """Runs a program once for each seed, with a private view of the files and the same standard input."""

    def __init__(self, program: Program | Script, builder: Builder, device: Device, command: Command) -> None:
        self._program, self._builder, self._device, self._command = program, builder, device, command
        self._input = SharedInput()
        self._running: dict[int, MainProcess] = {}

    def over(self, seeds: Sequence[int], machine: Machine) -> list[SeedOutcome]:
        parallel = min(machine.count_workers(), len(seeds))
        with contextlib.closing(Sandboxes()) as sandboxes:
            groups = Sweep(machine, functools.partial(self._run, sandboxes)).over(seeds, parallel, self._stop)
        for its_seeds, outcome in groups:
            outcome.seeds = its_seeds
        return [outcome for _, outcome in groups]

    def _stop(self) -> None:
        for process in list(self._running.values()):
            process.kill()

    def _run(
        self, sandboxes: Sandboxes, seed: int, slot: int, memory: Memory, pool: WorkerPool
    ) -> tuple[Hashable, SeedOutcome]:
        copied_back = CopiedBack()
        record = RunRecord(announce=lambda finding: None, copied_back=copied_back)
        with contextlib.ExitStack() as stack:
            stdin, sandbox = stack.enter_context(self._input.for_seed()), stack.enter_context(sandboxes.fresh())
            stdout, stderr = (stack.enter_context(contextlib.closing(Capture(name))) for name in ("output", "error"))
            process = MainProcess(self._program, self._builder, self._device, memory, pool, record, seed)
            self._running[slot] = process
            command = self._command._replace(sandbox=sandbox, stdin=stdin, stdout=stdout.file, stderr=stderr.file)
            status = process.run(command)
            # Only /proc shows a program where its own files lie.
            output, error_output = (capture.result().replace(bytes(sandbox.root), b"") for capture in (stdout, stderr))
        outcome = SeedOutcome(status, output, error_output, record, copied_back)
        errors = frozenset((error.kind, frozenset(error.locations)) for error in outcome.errors)
        # No seed decides how the lines of several processes interleave.
        compared_output = tuple(sorted(output.splitlines())) if record.processes > 1 else output
        return (status, compared_output, copied_back.key(), errors), outcome


def _describe(outcomes: Sequence[SeedOutcome], replay: Callable[[int], str]) -> Iterator[str | Finding]:
    """The first outcome shown is the commonest that passes, or else the commonest. The others are compared with it."""
    total = sum(len(outcome.seeds) for outcome in outcomes)
    failing = sum(len(outcome.seeds) for outcome in outcomes if outcome.fails)
    verdict = f"{failing} fail" if failing else "none fails"
    yield f"spmd-ascend: {count(total, 'seed')} give {count(len(outcomes), 'outcome')}; {verdict}"
    if len(outcomes) == 1 and not failing:
        return
    reference, *others = sorted(outcomes, key=lambda outcome: (outcome.fails, -len(outcome.seeds)))
    others.sort(key=lambda outcome: not outcome.fails)
    shown = [reference, *others][:_MAX_SHOWN]
    for number, outcome in enumerate(shown, 1):
        details = list(_differences(outcome, reference)) if number > 1 else []
        if outcome.fails:
            details += [
                Detail(f"{name} ends: {line}")
                for name, text in (("output", outcome.stdout), ("standard error", outcome.stderr))
                if (line := _shown(text.splitlines()[-1:]))
            ]
        details.append(Detail(f"replay: {replay(outcome.seeds[0])}"))
        yield f"\noutcome {number}: exit status {outcome.status} under {numbered('seed', outcome.seeds)}"
        yield "\n".join(Finding("", "", details).lines())
        yield from outcome.errors
    if len(outcomes) > len(shown):
        yield f"\nand {count(len(outcomes) - len(shown), 'more outcome')}, which --json lists"


def _shown(lines: Sequence[bytes]) -> str:
    return "".join(printable(line)[:_MAX_LINE] for line in lines)


def _first_difference(one: bytes, other: bytes) -> int:
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)


def _differences(outcome: SeedOutcome, reference: SeedOutcome) -> Iterator[Detail]:
    if difference := outcome.copied_back.first_difference(reference.copied_back):
        yield difference._replace(text=f"against outcome 1, {difference.text}")
    pairs = itertools.zip_longest(outcome.stdout.splitlines(True), reference.stdout.splitlines(True), fillvalue=b"")
    for number, (own, other) in enumerate(pairs, 1):
        if own != other:
            start = max(_first_difference(own, other) - _MAX_LINE // 2, 0)
            yield Detail(f"against outcome 1, the output first differs in line {number}")
            yield Detail(f"    here:  {_shown([own[start:].rstrip()])}")
            yield Detail(f"    there: {_shown([other[start:].rstrip()])}")
            return
