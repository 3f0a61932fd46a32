"""The command line. A program's standard output is its own; all that the tool says goes to standard error."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from host_runtime.errors import SetupError
from host_runtime.findings import Finding
from host_runtime.main_process import SIGNALLED, MainProcess, RunRecord
from host_runtime.worker_pool import BACKENDS
from spmd_ascend import profiles
from spmd_ascend.compiler import build, frontend
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.machine import Machine, check_seed, worker_count

USAGE_ERROR = 2
REPORT_FORMAT = 1
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return min(float(text), 1e9)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def _define(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(\([^)]*\))?(=.*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VALUE")
    return text


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata  # slow to import

        print(f"spmd-ascend {metadata.version('spmd-ascend')}")
        parser.exit()


def _run_parser() -> argparse.ArgumentParser:
    run = argparse.ArgumentParser(
        prog="spmd-ascend run",
        usage="%(prog)s FILE... [options] [-- program arguments]",
        description="Compile an Ascend C program and run it on emulated vector cores.",
        epilog="The exit status is the program's own; 2 for a usage or compile error; 124 after --timeout.",
        allow_abbrev=False,
    )
    add = run.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="source files, one of which has main()")
    add("-D", dest="defines", metavar="NAME[=V]", action="append", default=[], type=_define, help="define a macro")
    add("-I", dest="include_dirs", metavar="DIR", action="append", default=[], type=Path, help="search DIR for headers")
    add("--device", default=profiles.DEFAULT, help="ascend950 (the default), ascend910b, or a TOML file")
    add("--backend", choices=list(BACKENDS), default="ray", help="ray (the default) starts a private local Ray")
    add("--workers", metavar="N", type=int, help="actors that host the cores; by default one for each CPU")
    add("--seed", metavar="N", type=int, help="run one repeatable, adversarial order of the work, on one worker")
    add("--timeout", metavar="SECONDS", type=_seconds, help="stop the program this long after main() starts")
    add("--json", metavar="OUT", type=Path, help="write a report of the launches and findings")
    return run


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="spmd-ascend", description="An emulator of Ascend vector cores.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.add_argument("command", choices=["run"], help="run: compile a program and run it")
    parser.parse_args(words[:1])
    cut = words.index("--") if "--" in words else len(words)
    options = _run_parser().parse_intermixed_args(words[1:cut])
    options.arguments = words[cut + 1 :]
    return options


def _say(text: object) -> None:
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def _run(options: argparse.Namespace, record: RunRecord) -> int:
    try:
        device = profiles.load(options.device)
        workers = worker_count(options.workers, device, check_seed(options.seed))
    except ValueError as error:
        record.report(Finding("usage", str(error)))
        return USAGE_ERROR
    files = tuple(dict.fromkeys(file.absolute() for file in options.files))
    frontend.read(files)
    folders = tuple(folder.absolute() for folder in options.include_dirs)
    request = frontend.Request(
        files, tuple(options.defines), folders, device, with_main=True, seeded=options.seed is not None
    )
    with contextlib.closing(Machine(device, options.backend, workers)) as machine:
        program = build.build(request)
        for warning in program.warnings:
            record.report(warning)
        if program.executable is None:
            advice = "add one, or launch its kernels from Python with spmd_ascend.compile()"
            raise CompileError([Finding("compile", f"{', '.join(map(str, options.files))} has no main(): {advice}")])
        machine.wait_until_ready()
        process = MainProcess(program, device, machine.memory, machine.pool, record, options.seed)
        status = process.run(str(options.files[0].with_suffix("")), options.arguments, options.timeout)
    if status and not any(finding.severity == "error" for finding in record.findings):
        _say(f"spmd-ascend: the program exited with status {status}")
    return status


def _on_signal(number: int, frame: FrameType | None) -> None:
    """The first signal starts the clean-up, and no later one may cut it short."""
    for each in _ENDING_SIGNALS:
        signal.signal(each, lambda *_: None)
    raise _Signalled(number)


def _run_to_the_end(options: argparse.Namespace, record: RunRecord) -> int:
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


def _report(status: int, record: RunRecord) -> str:
    launches = [{**vars(launch), "blocks_per_node": [sum(launch.blocks_per_worker)]} for launch in record.launches]
    report = {
        "format": REPORT_FORMAT,
        "exit_code": status,
        "launches": launches,
        "findings": [finding.to_json() for finding in record.findings if finding.severity == "error"],
        "warnings": [finding.to_json() for finding in record.findings if finding.severity == "warning"],
        "outcomes": [],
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
    options = _parse(words)
    if options.json and (why := _unwritable(options.json, options.files)):
        _say(Finding("usage", f"cannot write the report to {options.json}: {why}"))
        return USAGE_ERROR
    record = RunRecord(announce=_say)
    status = _run_to_the_end(options, record)
    if options.json:
        options.json.write_text(_report(status, record))
    return status
