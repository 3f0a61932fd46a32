"""The command line. A program's standard output is its own; all that the tool says goes to standard error."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import SetupError
from host_runtime.findings import Finding, count
from host_runtime.main_process import SIGNALLED, Command, MainProcess, RunRecord
from host_runtime.program import Program
from spmd_ascend import profiles
from spmd_ascend.compiler import build, frontend
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.machine import Machine, Site, check_seed
from spmd_ascend.options import parse, replay_command
from spmd_ascend.seed_sweep import MAX_PARALLEL

USAGE_ERROR = 2
FOUND = 66
REPORT_FORMAT = 1
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# What to paint in a finding, and with which ANSI code.
_COLOURS = {
    r"\Aerror\[\S*\]": "1;31",
    r"\Awarning\[\S*\]": "1;33",
    r"^  help": "1;32",
    r"^      .*?:\d+(?= \| |$)": "36",
}


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@dataclass
class _Record(RunRecord):
    outcomes: list[dict[str, object]] = field(default_factory=list)


def _say(what: object) -> None:
    text = str(what)
    if isinstance(what, Finding) and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        for pattern, colour in _COLOURS.items():
            text = re.sub(pattern, rf"\033[{colour}m\g<0>\033[0m", text, flags=re.MULTILINE)
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def _run(options: argparse.Namespace, record: _Record) -> int:
    try:
        device, seed = profiles.load(options.device), check_seed(options.seed)
        check = CheckOptions.parse(options.kinds, options.kernel) if options.command == "check" else None
        if options.command == "stress":
            check_seed(options.seed + options.seeds - 1)
        at_most = min(options.seeds, MAX_PARALLEL) if options.command == "stress" else None if seed is None else 1
        cluster = options.address, options.nodes, options.node_cache, options.copies
        site = Site.choose(device, options.backend, options.workers, *cluster, at_most=at_most)
    except ValueError as error:
        record.report(Finding("usage", str(error)))
        return USAGE_ERROR
    files = tuple(dict.fromkeys(file.absolute() for file in options.files))
    frontend.read(files)
    folders = tuple(folder.absolute() for folder in options.include_dirs)
    request = frontend.Request(
        files,
        tuple(options.defines),
        folders,
        device,
        True,
        seed is not None,
        check is not None,
        site.cluster is not None,
    )
    command = Command(str(options.files[0].with_suffix("")), options.arguments, options.timeout)
    with contextlib.closing(Machine(device, site)) as machine:
        program = build.build(request)
        for warning in program.warnings:
            record.report(warning)
        if program.executable is None:
            advice = "add one, or launch its kernels from Python with spmd_ascend.compile()"
            raise CompileError([Finding("compile", f"{', '.join(map(str, options.files))} has no main(): {advice}")])
        if check and (problem := check.unmatched([kernel.name for kernel in program.kernels])):
            record.report(Finding("usage", problem))
            return USAGE_ERROR
        if options.command == "stress":
            return _stress(options, program, device, command, machine, record)
        memory, pool = machine.open(seeded=seed is not None)
        status = MainProcess(program, device, memory, pool, record, seed, check).run(command)
    errors = sum(finding.severity == "error" for finding in record.findings)
    if status and (check or not errors):
        _say(f"spmd-ascend: the program exited with status {status}")
    if check and errors:
        _say(f"spmd-ascend: {count(errors, 'finding')}")
        return status if record.timed_out else FOUND
    return status


def _stress(
    options: argparse.Namespace, program: Program, device: Device, command: Command, machine: Machine, record: _Record
) -> int:
    from spmd_ascend import stress_command  # only this command needs what it imports

    seeds = range(options.seed, options.seed + options.seeds)
    outcomes = stress_command.Stress(program, device, command).over(seeds, machine, _say)
    for part in stress_command.describe(outcomes, lambda seed: replay_command(options, seed)):
        _say(part)
    record.announce = lambda finding: _say(finding) if finding.severity == "warning" else None
    for outcome in outcomes:
        record.outcomes.append(outcome.to_json())
        for finding in outcome.record.findings:
            record.report(finding)
    record.launches = outcomes[0].record.launches
    return FOUND if len(outcomes) > 1 or outcomes[0].fails else 0


def _on_signal(number: int, frame: FrameType | None) -> None:
    """The first signal starts the clean-up, and no later one may cut it short."""
    for each in _ENDING_SIGNALS:
        signal.signal(each, lambda *_: None)
    raise _Signalled(number)


def _run_to_the_end(options: argparse.Namespace, record: _Record) -> int:
    try:
        for number in _ENDING_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, _on_signal)
        return _run(options, record)
    except CompileError as error:
        record.findings += error.findings
        _say(error)
    except SetupError as error:
        record.report(Finding("setup", str(error)))
    except _Signalled as signalled:
        _say(f"spmd-ascend: interrupted by {signal.Signals(signalled.number).name}")
        return SIGNALLED + signalled.number
    return USAGE_ERROR


def _report(status: int, record: _Record) -> str:
    report = {
        "format": REPORT_FORMAT,
        "exit_code": status,
        "launches": [vars(launch) for launch in record.launches],
        "findings": [finding.to_json() for finding in record.findings if finding.severity == "error"],
        "warnings": [finding.to_json() for finding in record.findings if finding.severity == "warning"],
        "outcomes": record.outcomes,
    }
    return json.dumps(report, indent=1) + "\n"


def _unwritable(report: Path, files: Sequence[Path]) -> str | None:
    """Found out before the run, which may be long."""
    if any(report.resolve() == file.resolve() for file in files):
        return "it is one of the source files"
    try:
        report.open("a").close()
    except OSError as error:
        return error.strerror
    return None


def main(words: Sequence[str]) -> int:
    options = parse(words)
    if options.json and (why := _unwritable(options.json, options.files)):
        _say(Finding("usage", f"cannot write the report to {options.json}: {why}"))
        return USAGE_ERROR
    record = _Record(announce=_say)
    status = _run_to_the_end(options, record)
    if options.json:
        options.json.write_text(_report(status, record))
    return status
