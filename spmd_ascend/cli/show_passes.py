"""For maintainers: writes the IR of one file after each pass, to be read or compared with `diff`.

    python -m spmd_ascend.cli.show_passes examples/softmax.asc /tmp/passes --check

The files are numbered in the order of lowering.py, and are named after their module and pass. The modules `vector` and
`scalar` both start from the last file of `device`. The last file of `host`, `vector` and `scalar` is what the optimiser
gets. The passes always run: no build is taken from the cache, or put into it.
"""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

from spmd_ascend import device_profiles
from spmd_ascend.compiler import build, lowering, sides
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend.tokens import encode
from spmd_ascend.compiler.request import Request


def write_passes(request: Request, folder: Path) -> None:
    """If the file breaks a rule, the IR up to that point is written before CompileError is raised."""
    numbers = itertools.count()

    def write(module: str, step: str, text: str) -> None:
        file = folder / f"{next(numbers):02}-{module}-{step}.ll"
        file.write_bytes(encode(text))
        print(file)

    compiled = sides.compile_both(build.SourceFiles().sources(request)[0])
    lowering.lower(compiled.device, request, compiled.host, observer=write)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m spmd_ascend.cli.show_passes",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", type=Path, help="an Ascend C file that defines all the device functions that it calls")
    parser.add_argument("folder", type=Path, help="a new or empty folder for the .ll files")
    tool = parser.add_mutually_exclusive_group()
    tool.add_argument("--check", action="store_true", help="build as `check` does")
    tool.add_argument("--profile", action="store_true", help="build as `profile` does")
    parser.add_argument("--seed", action="store_true", help="build as for a seeded run")
    parser.add_argument("--cluster", action="store_true", help="build as for a cluster")
    parser.add_argument("--device", default=device_profiles.DEFAULT, help="a chip's name, or a TOML file")
    parser.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="a macro")
    parser.add_argument("-I", dest="folders", action="append", default=[], type=Path, metavar="DIR", help="for headers")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        request = Request(
            files=(options.file.absolute(),),
            defines=tuple(options.defines),
            include_dirs=tuple(folder.absolute() for folder in options.folders),
            device=device_profiles.load(options.device),
            with_main=True,
            seeded=options.seed,
            checked=options.check,
            profiled=options.profile,
            on_cluster=options.cluster,
        )
        options.folder.mkdir(parents=True, exist_ok=True)
        if any(options.folder.iterdir()):
            parser.error(f"{options.folder} is not empty, and its files would be mixed up with the new ones")
        write_passes(request, options.folder)
    except (CompileError, device_profiles.ProfileError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
