"""The command line's options."""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from host_runtime.cluster.options import size_in
from host_runtime.findings import visible
from host_runtime.pools.pool import BACKENDS
from spmd_ascend.compiler import vendor_flags
from spmd_ascend.reports.files import ReportFiles
from spmd_ascend.script_messages import COMMAND_VARIABLE, STARTED_AS


class _Help(NamedTuple):
    summary: str
    exit_status: str | None = None


PROGRAM_COMMANDS = {
    "run": _Help(
        "compile an Ascend C program and run it on emulated vector cores",
        "The exit status is the program's own; 2 for a usage or compile error; 124 after --timeout.",
    ),
    "check": _Help(
        "run a program once, and report its races and memory bugs, whether or not they struck",
        "The exit status is 66 if a finding fails the run, and otherwise as for run.",
    ),
    "stress": _Help(
        "run a program under many seeds, compare their outcomes, and name the bugs that strike",
        "The exit status is 66 if a seed fails or there is more than one outcome; 2 for a usage or compile error.",
    ),
    "profile": _Help(
        "run a program once, and count what its kernels do with UB, pipes, warps and registers",
        "The exit status is as for run.",
    ),
}

_TEST = _Help(
    "check an operator project on many cases, and compare it with a reference",
    "The exit status is 66 for a finding or a wrong value; 2 if a case could not be judged, or none was launched.",
)

_TOOL_COMMANDS = {
    "cc": _Help("compile and link, with the vendor compiler's flags"),
    "env": _Help('print the shell lines that point CMake and PATH at the emulator: eval "$(spmd-ascend env)"'),
    "api": _Help(
        "list the supported names of Ascend C and aclrt, or look one up",
        "The exit status is 1 if NAME is not supported.",
    ),
    "doctor": _Help("check the set-up, and fill the caches"),
}

_GATING = {
    "run": "With any of these, run behaves as check.",
    "check": None,
    "stress": "A seed that fails is never excused.",
    "test": "A wrong value is never excused.",
    "profile": "These are refused, as profile looks for no bugs.",
}

DEFAULT_MAX_SIZE = 16 << 20


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return min(float(text), 1e9)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 1_000_000_000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1000000000")
    return int(text)


def _count_or_zero(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _size(text: str) -> int:
    if not (size := size_in(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512K or 2GiB")
    return size


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 on")


def _define(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(\([^)]*\))?(=.*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VALUE")
    return text


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata  # slow to import

        print(f"spmd-ascend {metadata.version('spmd-ascend')}")
        parser.exit()


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    """The main parser, and that of each command. A command that runs a program gets its options once it is chosen."""
    main = _Parser(prog="spmd-ascend", description="An emulator of Ascend vector cores.")
    main.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = main.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    commands = {}
    for command, (summary, exit_status) in (PROGRAM_COMMANDS | {"test": _TEST} | _TOOL_COMMANDS).items():
        description = f"{summary[0].upper()}{summary[1:]}."
        commands[command] = subparsers.add_parser(
            command, help=summary, description=description, epilog=exit_status, allow_abbrev=False
        )
    commands["api"].add_argument("name", metavar="NAME", nargs="?", help="a call, type or constant")
    commands["api"].add_argument("--json", metavar="OUT", type=Path, help="write the answer there too")
    return main, commands


def _add_build_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("-D", dest="defines", metavar="NAME[=V]", action="append", default=[], type=_define, help="define a macro")
    add("-I", dest="include_dirs", metavar="DIR", action="append", default=[], type=Path, help="search DIR for headers")
    parser.add_argument_group("flags of the vendor's compiler", f"As for cc: {vendor_flags.SUMMARY}.")


def _add_operator_option(parser: _Parser) -> None:
    parser.add_argument(
        "--operator",
        dest="operators",
        metavar="FOLDER",
        action="append",
        default=[],
        type=Path,
        help="an operator project, whose aclnn header and library then exist. It gets -D and -I too",
    )


def _add_placement_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("--backend", choices=list(BACKENDS), help="ray (the default) starts a private local Ray")
    add("--workers", metavar="N", type=int, help="actors on each node; by default one for each CPU that it may use")
    add("--address", metavar="HOST:PORT", help="run on this Ray cluster, of which this machine is a node")
    add("--nodes", metavar="N", type=int, help="run on a throw-away cluster of N nodes on this machine")
    add(
        "--node-cache",
        metavar="SIZE",
        help="how much of GM a node keeps at hand, such as 8G; by default half its memory",
    )
    add("--no-copies", dest="copies", action="store_false", help="keep no second copy of GM against the loss of a node")


def _add_report_options(parser: _Parser, command: str) -> None:
    add = parser.add_argument
    add("--json", metavar="OUT", type=Path, help="write a report of the launches and findings")
    add(
        "--html",
        metavar="OUT",
        type=Path,
        help="write one page with all that the run has shown, which needs no network",
    )
    add("--sarif", metavar="OUT", type=Path, help="write the findings for a code-review tool")
    add("--strict", action="store_true", help="warnings about portability are errors")
    gating = parser.add_argument_group("what fails a run", _GATING[command]).add_argument
    gating("--fail-on", choices=["low", "high"], help="the least severity that gives status 66; by default low")
    gating("--baseline", metavar="FILE", type=Path, help="hide the findings that FILE has")
    gating("--write-baseline", metavar="FILE", type=Path, help="accept this run's findings, and put them into FILE")


def _add_program_options(parser: _Parser, command: str) -> None:
    parser.usage = "%(prog)s FILE... [options] [-- program arguments]"
    parser.set_defaults(name=None, companion=None, gdb=False, trace=None, kinds=[], kernel=[])
    add = parser.add_argument
    add(
        "files",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="source files, one of which has main(); an executable from cc; or a script. Each Runtime that a script "
        "opens takes the command's mode, and the options given here in place of its own",
    )
    _add_build_options(parser)
    _add_operator_option(parser)
    add("--device", help="ascend950 (the default for source files), ascend910b, ascend310b, or a TOML file")
    _add_placement_options(parser)
    add(
        "--timeout",
        metavar="SECONDS",
        type=_seconds,
        help="stop the program this long after it starts, not counting kernel builds",
    )
    _add_report_options(parser, command)
    if command == "stress":
        add("--seeds", metavar="N", type=_count, default=32, help="how many seeds to run; by default 32")
        add("--seed", metavar="N", type=int, default=1, help="the first of them; by default 1")
    else:
        add("--seed", metavar="N", type=int, help="run one repeatable, adversarial order of the work, on one worker")
    if command == "run":
        add("--gdb", action="store_true", help="run the kernels unoptimised, on one local worker under gdb")
    if command != "stress":
        add("--trace", metavar="OUT", type=Path, help="write a timeline in logical time, which Perfetto opens")
    if command in ("run", "check"):
        add("--kinds", metavar="KIND,...", action="append", default=[], help="check for these kinds of finding only")
        add("--kernel", metavar="PATTERN", action="append", default=[], help="check only the kernels that match")


def _add_test_options(parser: _Parser) -> None:
    parser.usage = "%(prog)s FOLDER [options]"
    parser.set_defaults(command="test", trace=None, kernel=[], arguments=[], operators=[])
    add = parser.add_argument
    add("files", metavar="FOLDER", nargs=1, type=Path, help="an operator project, with op_host/ and op_kernel/")
    add("--name", dest="operator_name", metavar="OPERATOR", help="which one, if the project has several")
    _add_build_options(parser)
    add("--device", help="a chip or a TOML file; by default the best chip that the operator names")
    _add_placement_options(parser)
    add("--timeout", metavar="SECONDS", type=_seconds, help="for each launch and call of the reference; by default 120")
    add("--seeds", metavar="N", type=_count_or_zero, default=2, help="how many seeds follow the check; by default 2")
    add("--seed", metavar="N", type=int, default=1, help="the first of them; by default 1")
    add("--kinds", metavar="KIND,...", action="append", default=[], help="check for these kinds of finding only")
    _add_report_options(parser, "test")

    values = parser.add_argument_group("values", "A library's tests/assets/golden.py is the reference by default.")
    add = values.add_mutually_exclusive_group().add_argument
    add("--reference", metavar="FILE.py", type=Path, help="it defines reference(inputs..., attributes...)")
    add("--no-reference", action="store_true", help="run no reference, and compare only the seeds")
    add = values.add_argument
    add("--rtol", metavar="X", type=_tolerance, help="the relative tolerance, for every float")
    add("--atol", metavar="X", type=_tolerance, help="the absolute tolerance, for every float")

    cases = parser.add_argument_group("cases", "By default they are a library's in tests/st, or else made up.")
    add = cases.add_mutually_exclusive_group().add_argument
    add("--cases", metavar="FILE.csv", type=Path, help="a row for each case")
    add("--made-up", action="store_true", help="make the cases up from the definition")
    listed: dict[str, Any] = {"action": "append", "default": []}
    add("--input", dest="inputs", metavar="NAME=TENSOR", help="run one case, such as 'x=float16[3, 5]'", **listed)
    add = cases.add_argument
    add("--output", dest="outputs", metavar="NAME=TENSOR", help="an output's type or shape in that case", **listed)
    add("--attribute", dest="attributes", metavar="NAME=VALUE", help="for each case that does not give it", **listed)
    add("--only", metavar="PATTERN", help="run only the cases whose names match", **listed)
    add("--first", metavar="N", type=_count, help="run only the first N cases that are within the size")
    add("--max-size", metavar="SIZE", type=_size, default=DEFAULT_MAX_SIZE, help="skip larger cases; by default 16M")


def _parse_test(parser: _Parser, words: Sequence[str]) -> argparse.Namespace:
    _add_test_options(parser)
    flags, others = _take_vendor_flags(parser, words)
    options = parser.parse_args(others, argparse.Namespace(flags=flags))
    if options.outputs and (options.cases or options.made_up):
        parser.error("--output is for the one case that --input states")
    options.report_files = ReportFiles(options.html, options.sarif, options.baseline, options.write_baseline)
    return options


def _take_vendor_flags(parser: _Parser, words: Sequence[str]) -> tuple[vendor_flags.VendorFlags, list[str]]:
    try:
        return vendor_flags.VendorFlags.taken_from(words)
    except ValueError as error:
        parser.error(str(error))


def parse_started(path: str, name: str, *arguments: str) -> argparse.Namespace:
    """For an executable or a script that was run by itself: its command and options come from the environment."""
    try:
        command, *words = shlex.split(os.environ.get(COMMAND_VARIABLE, "")) or ["run"]
    except ValueError:
        command = ""
    if command not in PROGRAM_COMMANDS:
        message = f"{COMMAND_VARIABLE} is {os.environ[COMMAND_VARIABLE]!r}"
        message += ", and must be run, check, stress or profile with options"
        _Parser(prog="spmd-ascend", usage=argparse.SUPPRESS).error(message)
    options = parse([command, path, *words, "--", *arguments])
    options.name, options.report_files = name, replace(options.report_files, are_shared=True)
    return options


def _parse_env(parser: _Parser, words: Sequence[str]) -> argparse.Namespace:
    _add_build_options(parser)
    _add_operator_option(parser)
    flags, others = _take_vendor_flags(parser, words)
    options = parser.parse_args(others, argparse.Namespace(command="env", flags=flags, strict=False))
    if not options.operators and (options.defines or options.include_dirs or flags.words):
        parser.error("-D, -I and the compiler's flags are for the operators of --operator, and there is none")
    return options


def parse(words: Sequence[str]) -> argparse.Namespace:
    if len(words) > 2 and words[0] == STARTED_AS:
        return parse_started(*words[1:])
    main, commands = _parsers()
    if not words or words[0] not in commands:
        main.parse_args(words[:1])  # it exits, with the help, the version or an error
    command, parser = words[0], commands[words[0]]
    if command == "cc":
        return argparse.Namespace(command=command, arguments=words[1:])  # toolkit/flags.py reads those
    if command == "env":
        return _parse_env(parser, words[1:])
    if command == "test":
        return _parse_test(parser, words[1:])
    if command in _TOOL_COMMANDS:
        return parser.parse_args(words[1:], argparse.Namespace(command=command))
    _add_program_options(parser, command)
    # Files and options may come in any order, which argparse allows only on the command's own parser.
    cut = words.index("--") if "--" in words else len(words)
    flags, others = _take_vendor_flags(parser, words[1:cut])
    options = parser.parse_intermixed_args(others, argparse.Namespace(flags=flags))
    gating = [name for name in ("fail-on", "baseline", "write-baseline") if getattr(options, name.replace("-", "_"))]
    if command == "profile" and gating:
        parser.error(f"--{gating[0]} is for the findings of check, and profile looks for none")
    if command == "run" and (options.kinds or options.kernel or gating):
        if options.gdb:
            subject = f"--{gating[0]} turns" if gating else "--kinds and --kernel turn"
            parser.error(f"{subject} on checks, which do not run under --gdb")
        command = "check"
    options.report_files = ReportFiles(options.html, options.sarif, options.baseline, options.write_baseline)
    options.command, options.arguments = command, words[cut + 1 :]
    return options
