"""The command line. A program's standard output is its own; all that the tool says goes to standard error."""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from host_runtime import limits
from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.findings import Finding, count, visible
from host_runtime.program import Program
from host_runtime.user_process.process import SIGNALLED, Command, MainProcess, RunRecord
from spmd_ascend import device_profiles, outputs
from spmd_ascend.cli import interruption
from spmd_ascend.cli.options import parse, replay_command
from spmd_ascend.compiler import build, objects
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import reading
from spmd_ascend.compiler.request import Request
from spmd_ascend.machine import Deployment, Machine, check_seed
from spmd_ascend.seed_sweep import MAX_PARALLEL
from spmd_ascend.toolkit import home

if TYPE_CHECKING:
    from host_runtime.profiling.profiler import Profiler

USAGE_ERROR = 2
FOUND = 66
REPORT_FORMAT = 1

# What to paint in a finding, and with which ANSI code.
_COLOURS = {
    r"\Aerror\[\S*\]": "1;31",
    r"\Awarning\[\S*\]": "1;33",
    r"^  help": "1;32",
    r"^      .*?:\d+(?= \| |$)": "36",
}


@dataclass
class _Record(RunRecord):
    outcomes: list[dict[str, object]] = field(default_factory=list)
    profiler: Profiler | None = None
    may_write_report: bool = False


def _say(what: object) -> None:
    text = "\n".join(map(visible, str(what).split("\n")))
    if isinstance(what, Finding) and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        for pattern, colour in _COLOURS.items():
            text = re.sub(pattern, rf"\033[{colour}m\g<0>\033[0m", text, flags=re.MULTILINE)
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def _linked(options: argparse.Namespace, files: Sequence[Path]) -> objects.Linked | None:
    binaries = [file for file in files if objects.is_binary(file)]
    if binaries and (len(binaries) < len(files) or options.defines or options.include_dirs):
        raise ValueError(
            f"{binaries[0].name} is already built, so it takes no source files, -D or -I: see spmd-ascend cc"
        )
    if not binaries:
        return None
    linked = objects.Linked(binaries)
    if linked.arch is None and all(file.name != home.RUNTIME for file in linked.files):
        raise ValueError(
            f"{binaries[0].name} has no kernels and does not use the emulator: build it with spmd-ascend cc"
        )
    return linked


def _deployment(options: argparse.Namespace, device: Device) -> Deployment:
    if options.gdb and (options.address or options.nodes):
        raise ValueError("--gdb runs on one local worker, and not on a cluster")
    is_stress, is_single = options.command == "stress", options.seed is not None or options.command == "profile"
    at_most = min(options.seeds, MAX_PARALLEL) if is_stress else 1 if is_single else None
    cluster = options.address, options.nodes, options.node_cache, options.copies
    return Deployment.choose(device, options.backend, options.workers, *cluster, at_most=at_most)


def _run(options: argparse.Namespace, record: _Record) -> int:
    files = tuple(dict.fromkeys(file.absolute() for file in options.files))
    try:
        linked = _linked(options, files)
        device = device_profiles.load(
            options.device or device_profiles.of_architecture(linked.arch if linked else None)
        )
        seed = check_seed(options.seed)
        check = CheckOptions.parse(options.kinds, options.kernel) if options.command == "check" else None
        if options.command == "stress":
            check_seed(options.seed + options.seeds - 1)
        deployment = _deployment(options, device)
    except ValueError as error:
        record.report(Finding("usage", str(error)))
        return USAGE_ERROR
    if not linked:
        for file in files:
            reading.content_of(file)  # so that a wrong name is refused before Ray starts
    request = Request(
        files=files,
        defines=tuple(options.defines),
        include_dirs=tuple(folder.absolute() for folder in options.include_dirs),
        device=device,
        with_main=True,
        seeded=seed is not None,
        checked=check is not None,
        profiled=options.command == "profile",
        on_cluster=deployment.cluster is not None,
        debug=options.gdb,
    )
    name = options.name or str(options.files[0] if linked else options.files[0].with_suffix(""))
    command = Command(name, options.arguments, options.timeout, stdin=subprocess.DEVNULL if options.gdb else None)
    make = functools.cache(lambda: (linked or build.SourceFiles()).program(request))
    if linked:
        home.ensure()  # its runtime must be of this release
    if options.gdb:
        make()  # before gdb takes the terminal
    with contextlib.closing(Machine(device, deployment, options.gdb)) as machine:
        program = make()
        record.may_write_report = False
        _check_outputs(options, [*map(Path, program.user_files), *(linked.files if linked else ())])
        record.may_write_report = True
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
        if request.profiled:
            from spmd_ascend.cli import profile  # only this command needs what it imports

            record.profiler = profile.begin(options.trace)
        status = MainProcess(program, device, memory, pool, record, seed, check, record.profiler).run(command)
    if record.profiler and not profile.conclude(record.profiler, options.trace, record, _say):
        return USAGE_ERROR
    errors = sum(finding.severity == "error" for finding in record.findings)
    if status and (check or not errors):
        _say(f"spmd-ascend: the program exited with status {status}")
    if check and errors:
        _say(f"spmd-ascend: {count(errors, 'finding')}")
        return status if record.timed_out else FOUND
    if status == 0 and any(finding.is_emulator_failure for finding in record.findings):
        _say("spmd-ascend: the program exited with status 0, but the emulator failed while it ran")
        return USAGE_ERROR
    return status


def _stress(
    options: argparse.Namespace, program: Program, device: Device, command: Command, machine: Machine, record: _Record
) -> int:
    from spmd_ascend.cli import stress  # only this command needs what it imports

    seeds = range(options.seed, options.seed + options.seeds)
    outcomes = stress.Stress(program, device, command).over(seeds, machine)
    for part in stress.describe(outcomes, lambda seed: replay_command(options, seed)):
        _say(part)
    record.announce = lambda finding: _say(finding) if finding.severity == "warning" else None
    for outcome in outcomes:
        record.outcomes.append(outcome.to_json())
        for finding in outcome.record.findings:
            record.report(finding)
    record.launches = outcomes[0].record.launches
    if len(outcomes) > 1 or outcomes[0].fails:
        return FOUND
    return USAGE_ERROR if any(finding.is_emulator_failure for finding in record.findings) else 0


def _report(status: int, record: _Record) -> str:
    report = {
        "format": REPORT_FORMAT,
        "exit_code": status,
        "launches": [vars(launch) for launch in record.launches],
        "findings": [finding.to_json() for finding in record.findings if finding.severity == "error"],
        "warnings": [finding.to_json() for finding in record.findings if finding.severity == "warning"],
        "outcomes": record.outcomes,
        **({"profile": [kernel.to_json() for kernel in record.profiler.kernels]} if record.profiler else {}),
    }
    return json.dumps(report, indent=1) + "\n"


def _check_outputs(options: argparse.Namespace, inputs: Sequence[Path]) -> None:
    if options.json and options.trace and outputs.is_same_file(options.json, options.trace):
        raise outputs.OutputError(f"--trace cannot write to {options.trace}: --json names it too")
    for option, output in (("--json", options.json), ("--trace", options.trace)):
        if output:
            outputs.check_json_output(output, inputs, option)


def _run_program(options: argparse.Namespace, record: _Record) -> int:
    """The headers are known only after the build, and the outputs are checked against them then."""
    words = [*options.arguments, *(word.partition("=")[2] for word in options.arguments), options.device]
    named = [Path(word) for word in [*words, "/proc/self/fd/0"] if word and os.path.isfile(word)]  # noqa: PTH113
    _check_outputs(options, [*options.files, *named])
    record.may_write_report = True
    return _run(options, record)


def _run_tool(options: argparse.Namespace, record: _Record) -> int:
    from spmd_ascend.cli import api, doctor
    from spmd_ascend.toolkit import cc, flags

    command, words = options.command, options.arguments
    if command == "api":
        return 0 if api.run(options.name, options.json) else 1
    if command == "doctor":
        return 0 if doctor.examine() else USAGE_ERROR
    if command == "env":
        sys.stdout.buffer.write(os.fsencode(home.shell_lines(home.ensure())))
    elif {"--help", "-h"} & set(words):
        print(cc.USAGE)
    elif "--version" in words:
        parse(["--version"])
    else:
        try:
            cc.run(words, _say)
        except flags.UsageError as error:
            record.report(Finding("usage", str(error)))
            return USAGE_ERROR
    return 0


def _to_the_end(work: Callable[[], int], record: _Record) -> int:
    """Its exit status. Whatever stops it is told in a sentence; `python -X dev` shows the traceback instead."""
    try:
        status = work()
        sys.stdout.flush()
        return status
    except CompileError as error:
        record.findings += error.findings
        _say(error)
    except outputs.OutputError as error:
        record.report(Finding("usage", str(error)))
    except interruption.Signalled as signalled:
        _say(f"spmd-ascend: interrupted by {signal.Signals(signalled.number).name}")
        return SIGNALLED + signalled.number
    except BrokenPipeError:
        return SIGNALLED + signal.SIGPIPE
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        record.report(Finding("setup", limits.explain(error)))
    return USAGE_ERROR


def _command(words: Sequence[str], record: _Record) -> int:
    options = parse(words)
    if "files" not in options:
        return _run_tool(options, record)
    status = _to_the_end(lambda: _run_program(options, record), record)
    if options.json and record.may_write_report:
        outputs.write(options.json, _report(status, record), "--json")
    return status


def main(words: Sequence[str]) -> int:
    record = _Record(announce=_say)

    def on_thread_error(event: threading.ExceptHookArgs) -> None:
        record.report(Finding("setup", limits.explain(event.exc_value or event.exc_type()), blames_machine=True))

    def interruptible() -> int:
        with interruption.raising():
            return _command(words, record)

    if not sys.flags.dev_mode:
        threading.excepthook = on_thread_error
    return _to_the_end(interruptible, record)
