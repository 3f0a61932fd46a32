"""`spmd-ascend cc`: makes objects, libraries and executables, as the vendor's compiler does."""

from __future__ import annotations

import dataclasses
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from host_runtime.errors import SetupError
from spmd_ascend import profiles
from spmd_ascend.compiler import diagnostics, launch_headers, objects, toolchain
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import Request
from spmd_ascend.toolkit import home
from spmd_ascend.toolkit.flags import Flags, Input, UsageError, parse

USAGE = """usage: spmd-ascend cc FILE... [flags]

Takes the vendor compiler's flags. Files named *.asc, or given after `-x asc`, are Ascend C. Others go to g++.
  -c, -dc, -shared, -lib    make an object, a shared or a static library, instead of an executable
  --npu-arch=dav-3510|dav-2201, --npu-soc=NAME
  -o, -D, -U, -I, -L, -l, -O, -g, -std, -MD, -Wl,... and the like"""

# By architecture and flag, in bytes (the manual, architectures 3510 and 2201).
_RELEASED_UB_BYTES = {(3510, "api"): 2048, (3510, "stack"): 6144, (2201, "api"): 8192}


def run(words: Sequence[str], say: Callable[[object], None]) -> None:
    """Raises UsageError, CompileError or SetupError."""
    flags = parse(words)
    sources = [each for each in flags.inputs if each.language]
    if not any(not each.word.startswith("-") for each in flags.inputs):
        raise UsageError("there is no input file")
    output = flags.output or Path("a.out")
    if any(output.resolve() == Path(each.word).resolve() for each in sources):
        raise UsageError(f"the output {output} is one of the source files")
    if flags.makes == "object":
        if not sources or (flags.output and len(sources) > 1):
            raise UsageError("-c needs a source file, and with -o only one")
        for source in sources:
            _compile(source, flags, flags.output or Path(Path(source.word).name).with_suffix(".o"), say)
        return
    with tempfile.TemporaryDirectory() as scratch:
        linked = []
        for index, each in enumerate(flags.inputs):
            linked.append(f"{scratch}/{index}-{Path(each.word).stem}.o" if each.language else each.word)
            if each.language:
                _compile(each, dataclasses.replace(flags, lists_headers=False), Path(linked[-1]), say)
        _archive(output, linked) if flags.makes == "archive" else _link(output, linked, flags.makes == "shared")


def _compile(source: Input, flags: Flags, output: Path, say: Callable[[object], None]) -> None:
    file = Path(source.word).absolute()
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: its folder does not exist")
    # The emulator's own headers are found anyway, and must not be taken for the user's.
    ours = (toolchain.HOST_HEADERS.resolve(), home.path().resolve())
    folders = [each for each in flags.include_dirs if not any(map(each.resolve().is_relative_to, ours))]
    folders += launch_headers.folders_for([file])
    listing = flags.headers_file or output.with_suffix(".d")
    if source.language != "asc":
        dependencies = ["-MD", "-MF", str(listing), "-MT", flags.headers_target or str(output)] * flags.lists_headers
        options = [*(f"-D{each}" for each in flags.defines), *(f"-I{each}" for each in folders), *flags.language]
        _compile_for_host(source, [*options, *flags.of_code, *dependencies, "-o", output])
        return
    device = profiles.load(flags.profile)
    request = Request(
        files=(file,),
        defines=(*flags.defines, *["SPMD_NO_AUTO_SYNC"] * (not flags.auto_sync)),
        include_dirs=tuple(folders),
        device=device,
        with_main=True,
        debug=flags.debug,
        flags=tuple(flags.language),
        released_ub_bytes=sum(_RELEASED_UB_BYTES.get((device.arch, each), 0) for each in flags.released_ub),
    )
    files, warnings = objects.compile_object(request, output)
    for warning in () if "-w" in flags.of_code else warnings:
        say(warning)
    if flags.lists_headers:
        listing.write_text(_make_rule(flags.headers_target or _escaped(str(output)), files), errors="surrogateescape")


def _escaped(name: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", name).replace("$", "$$")


def _make_rule(target: str, files: Iterable[str]) -> str:
    return " \\\n  ".join([f"{target}:", *map(_escaped, files)]) + "\n"


def _compile_for_host(source: Input, options: Sequence[str | Path]) -> None:
    """Line tables let reports name the host's calls."""
    command = [*toolchain.find().linker, "-x", source.language, "-g1", "-fPIC", f"-isystem{toolchain.HOST_HEADERS}"]
    if subprocess.run([*command, *options, "-c", source.word], check=False).returncode != 0:
        advice = "if it has Ascend C, name it *.asc or put `-x asc` before it"
        raise UsageError(f"the host compiler failed on {source.word}: {advice}")


def _link(output: Path, words: Sequence[str], shared: bool) -> None:
    """A program that never calls the runtime does not depend on it."""
    libraries = home.ensure() / "lib64"
    runtime = ["-Wl,--as-needed", f"-L{libraries}", str(libraries / home.RUNTIME)]
    done = toolchain.find().link(output, *["-shared"] * shared, *words, *runtime)
    if done.returncode != 0:
        raise CompileError(diagnostics.link_errors(done.stderr))
    sys.stderr.buffer.write(done.stderr)


def _archive(output: Path, words: Sequence[str]) -> None:
    if others := [word for word in words if not word.endswith(".o") and not word.startswith("-")]:
        raise UsageError(f"-lib takes source files and objects, and {others[0]} is neither")
    with tempfile.TemporaryDirectory() as scratch:
        members = [word for word in words if not word.startswith("-")]
        done = subprocess.run([toolchain.find().zig, "ar", "qcs", f"{scratch}/new.a", *members], check=False)
        if done.returncode != 0:
            raise SetupError(f"could not make the archive {output}")
        shutil.move(f"{scratch}/new.a", output)
