"""The commands that build a program and run it: `run`, `check`, `stress` and `profile`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import functools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import SetupError
from host_runtime.findings import PORTABILITY, Finding, count
from host_runtime.program import Program
from host_runtime.streams.tools import Tool
from host_runtime.user_process.clients import ProgramBuilder
from host_runtime.user_process.process import Command, MainProcess, Script, Setting
from spmd_ascend import device_profiles, outputs
from spmd_ascend.cli import scripts
from spmd_ascend.cli.operators import Operators, RunBuilder
from spmd_ascend.cli.report import BUGS_FOUND, USAGE_ERROR, Report
from spmd_ascend.cli.script_runtimes import STANDARD_INPUT, ScriptRuntimes
from spmd_ascend.cli.terminal import say
from spmd_ascend.compiler import build, objects
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import reading
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.machine import Deployment, Machine, Placement, check_seed
from spmd_ascend.reports.gate import Gate
from spmd_ascend.script_messages import Orders
from spmd_ascend.seed_sweep.sweep import MAX_PARALLEL
from spmd_ascend.toolkit import home

if TYPE_CHECKING:
    from spmd_ascend.cli.companion import Companion
    from spmd_ascend.cli.observations import Observations


def run(options: argparse.Namespace, report: Report) -> int:
    """Returns the exit status."""
    check_outputs(options, [*options.files, *_files_in_arguments(options), *_files_of_operators(options)])
    report.may_be_written = True
    report.keeps_launches = bool(options.json or options.html)
    try:
        report.gate = options.report_files.gate(options.fail_on or "low", options.strict)
        job = _Job(options, report.gate)
    except ValueError as error:
        report.report(Finding("usage", str(error)))
        return USAGE_ERROR
    guard(options, report, job.operators.user_files)
    try:
        return job.run(report)
    finally:
        guard(options, report, job.operators.user_files)  # a kernel's headers are known only once it is built


def guard(options: argparse.Namespace, report: Report, inputs: Sequence[Path]) -> None:
    """For inputs that are found after the command has begun. If an output would replace one, none is written."""
    if inputs and report.may_be_written:
        report.may_be_written = False
        check_outputs(options, inputs)
        report.may_be_written = True


class _Job:
    """One command's work. Making it raises ValueError if the options are wrong, or do not fit together."""

    def __init__(self, options: argparse.Namespace, gate: Gate) -> None:
        self._options = options
        self._flags: VendorFlags = options.flags
        self._files = tuple(dict.fromkeys(file.absolute() for file in options.files))
        self._script = scripts.find(options, self._files)
        self._linked = None if self._script else _already_linked(options, self._files)
        self._sources = self._linked or build.SourceFiles()
        self.operators = Operators(options, self._linked)
        self._device = self._choose_device()
        self._flags.check_chip(self._device)
        self._given = self.operators.given_on(self._device)
        self._seed = check_seed(options.seed)
        self._check = (
            gate.widened(CheckOptions.parse(options.kinds, options.kernel)) if options.command == "check" else None
        )
        if options.command == "stress":
            check_seed(options.seed + options.seeds - 1)
        self._deployment = _deployment(options, self._device)
        self._orders = Orders(
            device=self._device if options.device or self._flags.arch else None,
            flags=options.flags,
            placement=placement_of(options),
            seed=self._seed,
            check=self._check,
            profiles=options.command == "profile",
            traces=bool(options.trace or options.html),
            debugs=options.gdb,
            gate=gate,
            is_companion=options.companion is not None,
            wants_launches=bool(options.json or options.html),
        )

    def _choose_device(self) -> Device:
        """Kernels that are built decide before operators do. An installed package says nothing of source files."""
        arch = self._flags.arch or (self._linked.arch if self._linked else None)
        is_open = self._options.device is None and arch is None
        if is_open and (device := self.operators.best_device(considers_installed=bool(self._linked or self._script))):
            return device
        return device_profiles.load(self._options.device or device_profiles.of_architecture(arch))

    def run(self, report: Report) -> int:
        options = self._options
        if options.companion:
            return self._accompany(options.companion, report)
        if self._linked or (self._script and home.path().exists()):  # with no toolkit, no program has been built
            home.ensure()  # the runtime library that programs load must be of this release
        elif not self._script:
            for file in self._files:
                reading.content_of(file)  # so that a wrong name is refused before Ray starts
        request = self._request()
        builder = RunBuilder(request, self.operators)
        # Workers start while the program builds, except that gdb would take the terminal from the compiler's messages.
        built_early = self._build(request) if options.gdb else None
        with contextlib.closing(Machine(self._device, self._deployment, on_demand=bool(self._script))) as machine:
            program = built_early or self._build(request)
            if isinstance(program, Program):
                self._admit(program, report)
                has_all_kernels = program.kernels and not self.operators.are_named
                if has_all_kernels and self._has_unmatched_pattern(_kernel_names([program]), report):
                    return USAGE_ERROR
            if options.command == "stress":
                return self._unless_nothing_ran(self._stress(program, builder, machine, report), report)
            observations = self._observations(report)
            runtimes = ScriptRuntimes(self._orders, report, observations)
            setting = self._setting(machine, [observations.tool] if observations else [])
            status = MainProcess(program, builder, setting, report, runtimes).run(self._command())
        built = [program, *builder.programs] if isinstance(program, Program) else builder.programs
        return self._wind_up(status, report, runtimes, observations, built)

    def _accompany(self, companion: Companion, report: Report) -> int:
        """A process that has opened no Runtime may have started programs, whose files are not to be replaced."""
        report.may_be_written = False
        if self._options.command == "stress":
            companion.ask_for_restart()
            return 0
        observations = self._observations(report)
        runtimes = ScriptRuntimes(self._orders, report, observations)
        status = companion.follow(runtimes, report, self._options.timeout)
        if not report.processes and not report.timed_out and not runtimes.gave_up:
            return status
        report.may_be_written = True
        status = self._wind_up(status, report, runtimes, observations, built=[])
        if companion.has_lost_script:
            report.program_status = None
        return status

    def _wind_up(
        self,
        status: int,
        report: Report,
        runtimes: ScriptRuntimes,
        observations: Observations | None,
        built: Sequence[Program],
    ) -> int:
        report.program_status = status
        if observations and not observations.conclude(self._options.trace):
            return USAGE_ERROR
        failing = {finding.identity for finding in report.findings if report.gate.fails(finding)}
        if status and failing and failing <= runtimes.shown_by_pytest:
            return status
        status = self._unless_nothing_ran(self._conclude(status, report), report)
        for error in runtimes.gave_up:  # only now, as they are no findings of a check
            report.findings += _findings_of(error)
        if status == 0 and self._has_unmatched_pattern([*_kernel_names(built), *runtimes.kernels], report):
            return USAGE_ERROR
        return status

    def _setting(self, machine: Machine, tools: Sequence[Tool]) -> Setting:
        connect = functools.partial(machine.open, seeded=self._seed is not None)
        return Setting(self._device, connect, self._seed, self._check, tools)

    def _unless_nothing_ran(self, status: int, report: Report) -> int:
        if status == 0 and self._script and not report.processes:
            report.report(Finding("usage", scripts.STARTED_NOTHING))
            return USAGE_ERROR
        return status

    def _has_unmatched_pattern(self, kernels: Sequence[str], report: Report) -> bool:
        problem = self._check.unmatched(list(dict.fromkeys(kernels))) if self._check else None
        if problem:
            report.report(Finding("usage", problem))
        return problem is not None

    def _request(self) -> Request:
        options = self._options
        request = Request(
            files=self._files,
            defines=tuple(options.defines),
            include_dirs=tuple(folder.absolute() for folder in options.include_dirs),
            device=self._device,
            with_main=True,
            seeded=self._seed is not None,
            checked=self._check is not None,
            profiled=options.command == "profile",
            on_cluster=self._deployment.cluster is not None,
            debug=options.gdb,
            strict=options.strict,
        )
        if self._given and not (self._linked or self._script):
            headers, functions = self._given.files()
            request = dataclasses.replace(request, include_dirs=(*request.include_dirs, headers), objects=(functions,))
        return self._flags.applied_to(request)

    def _build(self, request: Request) -> Program | Script:
        return self._script or self._sources.program(request)

    def _admit(self, program: Program, report: Report) -> None:
        """The checks that need the built program: only now are its headers known, which no output may replace."""
        binaries = self._linked.files if self._linked else ()
        guard(self._options, report, [*map(Path, program.user_files), *binaries])
        kinds = self._check.kinds if self._check else ()
        for warning in program.warnings:
            if warning.kind != PORTABILITY or not kinds or PORTABILITY in kinds:
                report.report(warning)
        if program.executable is None:
            files = ", ".join(map(str, self._options.files))
            advice = "add one, or launch its kernels from Python with spmd_ascend.compile()"
            raise CompileError([Finding("compile", f"{files} has no main(): {advice}")])

    def _command(self) -> Command:
        options = self._options
        path = options.files[0] if self._linked else options.files[0].with_suffix("")
        stdin = subprocess.DEVNULL if options.gdb else None
        variables = self._given.toolkit().for_a_child() if self._given else {}
        return Command(options.name or str(path), options.arguments, options.timeout, stdin=stdin, variables=variables)

    def _stress(self, program: Program | Script, builder: ProgramBuilder, machine: Machine, report: Report) -> int:
        from spmd_ascend.cli import stress  # only this command needs what it imports

        def build_checked() -> stress.Variant:
            request = dataclasses.replace(self._request(), checked=True)
            return stress.Variant(self._build(request), RunBuilder(request, self.operators))

        seeded = stress.Variant(program, builder)
        subject = stress.Subject(seeded, build_checked, self._device, self._orders, self._command())
        return stress.run(self._options, subject, machine, report)

    def _observations(self, report: Report) -> Observations | None:
        if not self._orders.profiles and not self._orders.traces:
            return None
        from spmd_ascend.cli.observations import Observations  # only these need what it imports

        observations = Observations(report, self._orders)
        report.profiles, report.drawings = observations.profiles, lambda: observations.drawings
        return observations

    def _conclude(self, status: int, report: Report) -> int:
        """Says how the run ended, and turns the program's exit status into the command's."""
        errors = report.shown_errors
        if status and (self._check or not errors) and not self._options.companion:
            say(f"spmd-ascend: the program exited with status {status}")
        if report.fails_strictly or (self._check and any(map(report.gate.fails, errors))):
            say(f"spmd-ascend: {count(len(errors), 'finding')}")
            return status if report.timed_out else BUGS_FOUND
        if self._check and errors and not report.gate.records:
            say(f"spmd-ascend: {count(len(errors), 'finding')} of low severity, which --fail-on high lets pass")
        if status == 0 and report.has_emulator_failure:
            say("spmd-ascend: the program exited with status 0, but the emulator failed while it ran")
            return USAGE_ERROR
        return status


def _kernel_names(programs: Sequence[Program]) -> list[str]:
    return [kernel.name for program in programs for kernel in program.kernels]


def _findings_of(error: CompileError | SetupError) -> list[Finding]:
    return error.findings if isinstance(error, CompileError) else [Finding("setup", str(error))]


def _already_linked(options: argparse.Namespace, files: Sequence[Path]) -> objects.Linked | None:
    """None if the files are sources."""
    binaries = [file for file in files if objects.is_binary(file)]
    if not binaries:
        return None
    name = binaries[0].name
    if len(binaries) < len(files) or (not options.operators and (options.defines or options.include_dirs)):
        raise ValueError(f"{name} is already built, so it takes no source files, -D or -I: see spmd-ascend cc")
    if options.flags.language:
        raise ValueError(f"{name} is already built, so {options.flags.language[0]} comes too late: give it to cc")
    linked = objects.Linked(binaries, options.flags)
    if linked.arch is None and not options.operators and all(file.name != home.RUNTIME for file in linked.files):
        raise ValueError(f"{name} has no kernels and does not use the emulator: build it with spmd-ascend cc")
    return linked


def placement_of(options: argparse.Namespace) -> Placement:
    return Placement(*(getattr(options, name) for name in Placement._fields))


def _deployment(options: argparse.Namespace, device: Device) -> Deployment:
    if options.gdb and (options.address or options.nodes):
        raise ValueError("--gdb runs on one local worker, and not on a cluster")
    if options.command == "stress":
        useful_workers = min(options.seeds, MAX_PARALLEL)
    elif options.command == "profile" or options.seed is not None:
        useful_workers = 1
    else:
        useful_workers = None
    deployment = Deployment.choose(device, placement_of(options), at_most=useful_workers)
    return Deployment.under_gdb(STANDARD_INPUT) if options.gdb else deployment


def _files_in_arguments(options: argparse.Namespace) -> list[Path]:
    """What the program may read: an argument or the value in `--key=value`, the device profile, and standard input."""
    values = [word.partition("=")[2] for word in options.arguments]
    names = [*options.arguments, *values, options.device, "/proc/self/fd/0"]
    return [Path(name) for name in names if name and os.path.isfile(name)]  # noqa: PTH113 (Path raises for some names)


def _files_of_operators(options: argparse.Namespace) -> list[Path]:
    """Those that are known before an operator is loaded, which may fail."""
    return [file for folder in options.operators for file in folder.glob("op_*/**/*")]


def check_outputs(options: argparse.Namespace, inputs: Sequence[Path]) -> None:
    as_json = {option: output for option, output in (("--json", options.json), ("--trace", options.trace)) if output}
    outputs.refuse_shared_names(as_json | options.report_files.outputs())
    for option, output in as_json.items():
        outputs.check_json_output(output, [*inputs, *filter(None, [options.baseline])], option)
    options.report_files.check(inputs)
