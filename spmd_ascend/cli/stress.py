"""`spmd-ascend stress`: a program under many seeds, and how their outcomes differ."""

from __future__ import annotations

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
from host_runtime.user_process.process import Command, MainProcess, RunRecord
from spmd_ascend.cli.seed_streams import Capture, SharedInput
from spmd_ascend.machine import Machine
from spmd_ascend.seed_sweep import Sweep

_MAX_SHOWN = 8
_MAX_LINE = 200


@dataclass
class Outcome:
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


class Stress:
    def __init__(self, program: Program, device: Device, command: Command) -> None:
        self._program, self._device, self._command = program, device, command
        self._input = SharedInput()
        self._running: dict[int, MainProcess] = {}

    def over(self, seeds: Sequence[int], machine: Machine) -> list[Outcome]:
        parallel = min(machine.count_workers(), len(seeds))
        with contextlib.closing(Sandboxes()) as sandboxes:
            groups = Sweep(machine, functools.partial(self._run, sandboxes)).over(seeds, parallel, self._stop)
        for own, outcome in groups:
            outcome.seeds = own
        return [outcome for _, outcome in groups]

    def _stop(self) -> None:
        for process in list(self._running.values()):
            process.kill()

    def _run(
        self, sandboxes: Sandboxes, seed: int, slot: int, memory: Memory, pool: WorkerPool
    ) -> tuple[Hashable, Outcome]:
        copied_back = CopiedBack()
        record = RunRecord(announce=lambda finding: None, copied_back=copied_back)
        with contextlib.ExitStack() as stack:
            stdin, sandbox = stack.enter_context(self._input.for_seed()), stack.enter_context(sandboxes.fresh())
            stdout, stderr = (stack.enter_context(contextlib.closing(Capture(name))) for name in ("output", "error"))
            process = self._running[slot] = MainProcess(self._program, self._device, memory, pool, record, seed)
            command = self._command._replace(sandbox=sandbox, stdin=stdin, stdout=stdout.file, stderr=stderr.file)
            status = process.run(command)
            # Only /proc shows a program where its own files lie.
            output, error_output = (each.result().replace(bytes(sandbox.root), b"") for each in (stdout, stderr))
        outcome = Outcome(status, output, error_output, record, copied_back)
        errors = frozenset((each.kind, frozenset(each.locations)) for each in outcome.errors)
        return (status, outcome.stdout, copied_back.key(), errors), outcome


def describe(outcomes: Sequence[Outcome], replay: Callable[[int], str]) -> Iterator[str | Finding]:
    """Each is compared with the commonest that does not fail, or else with the commonest."""
    total, failing = sum(len(each.seeds) for each in outcomes), sum(len(each.seeds) for each in outcomes if each.fails)
    verdict = f"{failing} fail" if failing else "none fails"
    yield f"spmd-ascend: {count(total, 'seed')} give {count(len(outcomes), 'outcome')}; {verdict}"
    if len(outcomes) == 1 and not failing:
        return
    ordered = sorted(outcomes, key=lambda each: (each.fails, -len(each.seeds)))
    shown = [ordered[0], *sorted(ordered[1:], key=lambda each: not each.fails)][:_MAX_SHOWN]
    for number, outcome in enumerate(shown, 1):
        details = list(_differences(outcome, shown[0])) if number > 1 else []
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


def _differences(outcome: Outcome, reference: Outcome) -> Iterator[Detail]:
    if difference := outcome.copied_back.first_difference(reference.copied_back):
        yield difference._replace(text=f"against outcome 1, {difference.text}")
    pairs = itertools.zip_longest(outcome.stdout.splitlines(True), reference.stdout.splitlines(True), fillvalue=b"")
    for number, (own, other) in enumerate(pairs, 1):
        if own != other:
            first = next(
                (at for at, (a, b) in enumerate(zip(own, other, strict=False)) if a != b), min(len(own), len(other))
            )
            start = max(first - _MAX_LINE // 2, 0)
            yield Detail(f"against outcome 1, the output first differs in line {number}")
            yield Detail(f"    here:  {_shown([own[start:].rstrip()])}")
            yield Detail(f"    there: {_shown([other[start:].rstrip()])}")
            return
