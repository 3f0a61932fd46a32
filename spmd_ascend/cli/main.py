"""Starts the command that the user named, and turns whatever stops it into a sentence and an exit status."""

from __future__ import annotations

import argparse
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence

from host_runtime import limits
from host_runtime.findings import Finding, worst
from host_runtime.user_process.process import SIGNALLED
from spmd_ascend import outputs, script_messages
from spmd_ascend.cli import interruption, run
from spmd_ascend.cli.operators import Operators
from spmd_ascend.cli.options import PROGRAM_COMMANDS, parse, parse_started
from spmd_ascend.cli.report import BUGS_FOUND, USAGE_ERROR, Report
from spmd_ascend.cli.terminal import say
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.request import selects_cpu_mode
from spmd_ascend.reports import kinds
from spmd_ascend.toolkit import home
from spmd_ascend.toolkit.flags import Flags


def main(words: Sequence[str]) -> int:
    report = Report(announce=say)
    script_messages.is_command_line = True

    def on_thread_error(event: threading.ExceptHookArgs) -> None:
        report.report(Finding("setup", limits.explain(event.exc_value or event.exc_type()), blames_machine=True))

    def interruptible_command() -> int:
        with interruption.raising():
            if len(words) > 3 and words[0] == script_messages.BESIDE:
                return _accompany(report, *words[1:])
            return _run_command(parse(words), report)

    if not sys.flags.dev_mode:
        threading.excepthook = on_thread_error
    return _exit_status_of(interruptible_command, report)


def _accompany(report: Report, channel: str, folder: str, name: str, *arguments: str) -> int:
    from spmd_ascend.cli.companion import Companion  # only this needs what it imports

    companion, status = Companion(int(channel)), USAGE_ERROR

    def run_beside() -> int:
        os.chdir(folder)
        options = parse_started(name, name, *arguments)
        options.companion = companion
        return _run_command(options, report)

    try:
        status = _exit_status_of(run_beside, report)
    finally:
        companion.finish(status)
    return status


def _run_command(options: argparse.Namespace, report: Report) -> int:
    if options.command == "test":
        from spmd_ascend.cli import operator_tests  # only this command needs what it imports

        status = _exit_status_of(lambda: operator_tests.run_tests(options, report), report)
    elif options.command in PROGRAM_COMMANDS:
        status = _exit_status_of(lambda: run.run(options, report), report)
    else:
        return _run_tool(options, report)
    if not report.may_be_written:
        return status
    if options.baseline or options.report_files.outputs():
        from spmd_ascend.cli import publishing  # most runs need none of what it imports

        for step in publishing.steps(options, report, status):
            status = _exit_status_of(functools.partial(_take_step, step), report) or status
    if status == BUGS_FOUND and options.report_files.are_shared:
        _name_the_worst(report)
    if options.json:
        outputs.write(options.json, report.as_json(status), "--json")
    return status


def _name_the_worst(report: Report) -> None:
    if failing := [finding for finding in report.findings if report.gate.fails(finding)]:
        finding = worst(failing)
        say(kinds.FAILED_BY + finding.kind + finding.where)


def _take_step(step: Callable[[], None]) -> int:
    step()
    return 0


def _run_tool(options: argparse.Namespace, report: Report) -> int:
    from spmd_ascend.cli import api, doctor  # running a program needs none of what these import

    if options.command == "api":
        return 0 if api.run(options.name, options.json) else 1
    if options.command == "doctor":
        return 0 if doctor.examine() else USAGE_ERROR
    if options.command == "env":
        return _run_env(options, report)
    return _run_cc(options.arguments, report)


def _run_env(options: argparse.Namespace, report: Report) -> int:
    try:
        given = Operators(options).given_on(None)
    except ValueError as error:
        report.report(Finding("usage", str(error)))
        return USAGE_ERROR
    variables = given.toolkit() if given else home.variables(home.ensure())
    sys.stdout.buffer.write(os.fsencode(variables.shell_lines()))
    return 0


def _add_operators(flags: Flags) -> None:
    from spmd_ascend.operators import unit_tests  # slow to import
    from spmd_ascend.operators.aclnn import environment

    if selects_cpu_mode(flags.defines):
        unit_tests.add_to(flags)
    else:
        environment.add_to(flags)


def _run_cc(words: Sequence[str], report: Report) -> int:
    from spmd_ascend.toolkit import cc, flags

    if "--help" in words or "-h" in words:
        print(cc.USAGE)
    elif "--version" in words:
        parse(["--version"])
    else:
        try:
            parsed = flags.parse(words)
            if parsed.operators:
                _add_operators(parsed)
            cc.run(parsed, say)
        except ValueError as error:
            report.report(Finding("usage", str(error)))
            return USAGE_ERROR
    return 0


def _exit_status_of(work: Callable[[], int], report: Report) -> int:
    """An exception is told in a sentence. `python -X dev` shows the traceback of an unexpected one instead."""
    try:
        status = work()
        sys.stdout.flush()
        return status
    except CompileError as error:
        report.findings += error.findings
        say(error)
    except outputs.OutputError as error:
        report.report(Finding("usage", str(error)))
    except interruption.Signalled as signalled:
        say(f"spmd-ascend: interrupted by {signal.Signals(signalled.number).name}")
        return SIGNALLED + signalled.number
    except BrokenPipeError:
        return SIGNALLED + signal.SIGPIPE
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        report.report(Finding("setup", limits.explain(error)))
    return USAGE_ERROR
