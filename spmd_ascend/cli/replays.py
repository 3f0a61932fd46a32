"""The shell commands that reports give, to repeat what has failed."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from host_runtime.findings import visible
from spmd_ascend.cli.options import DEFAULT_MAX_SIZE


def as_argument(file: Path) -> str:
    """So that no command takes it for an option."""
    return f"./{file}" if str(file).startswith("-") else str(file)


def replay_command(options: argparse.Namespace, seed: int) -> str:
    """The shell command that repeats one seed of `stress`."""
    words = [*_words_for("run", options), "--seed", str(seed)]
    if options.arguments:
        words += ["--", *options.arguments]
    return " ".join(map(_quoted, words))


def case_command(options: argparse.Namespace, case: Sequence[str]) -> str:
    """The shell command that repeats one case of `test`, which those words choose."""
    given = {
        "name": options.operator_name,
        "reference": options.reference,
        "workers": options.workers,
        "nodes": options.nodes,
        "address": options.address,
        "rtol": options.rtol,
        "atol": options.atol,
        "max-size": None if options.max_size == DEFAULT_MAX_SIZE else options.max_size,
        "kinds": ",".join(options.kinds) or None,
        "fail-on": options.fail_on,
        "baseline": options.baseline or options.write_baseline,
    }
    words = [f"--{name}={value}" for name, value in given.items() if value is not None]
    if options.no_reference:
        words.append("--no-reference")
    return " ".join(map(_quoted, [*_words_for("test", options), *words, *case]))


def _words_for(command: str, options: argparse.Namespace) -> list[str]:
    words = ["spmd-ascend", command, *map(as_argument, options.files)]
    words += [f"-D{macro}" for macro in options.defines]
    words += [f"-I{folder}" for folder in options.include_dirs]
    words += [f"--operator={folder}" for folder in options.operators]
    words += options.flags.words
    if options.device is not None:
        words.append(f"--device={options.device}")
    if options.strict:
        words.append("--strict")
    if options.backend:
        words += ["--backend", options.backend]
    if options.timeout:
        words += ["--timeout", f"{options.timeout:g}"]
    return words


def _quoted(word: str) -> str:
    """For a shell, with any control character as an escape that the shell turns back."""
    if visible(word) == word:
        return shlex.quote(word)
    return "$'" + visible(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
