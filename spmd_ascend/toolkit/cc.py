"""`spmd-ascend cc`: makes objects, libraries and executables, as the vendor's compiler does."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from host_runtime.errors import SetupError
from spmd_ascend import device_profiles, outputs
from spmd_ascend.compiler import objects
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import diagnostics, header_aliases, launch_headers
from spmd_ascend.compiler.frontend.reading import Reader
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, clang
from spmd_ascend.toolkit import home
from spmd_ascend.toolkit.flags import Flags, Input, UsageError, escaped_for_make
from spmd_ascend.toolkit.torch import layout as torch_layout

USAGE = """usage: spmd-ascend cc FILE... [flags]

Takes the vendor compiler's flags. Files named *.asc, or given after `-x asc`, are Ascend C. Others go to g++.
  -c, -dc, -shared, -lib    make an object, a shared or a static library, instead of an executable
  --npu-arch=dav-3510|dav-2201|dav-3002, --npu-soc=NAME
  --strict                  warnings about portability are errors
  --operator FOLDER         an operator project, whose aclnn functions the files may call. In CPU mode,
                            it gives a unit test the headers and the tiling structs instead
  -o, -D, -U, -I, -L, -l, -O, -g, -std, -MD, -Wl,... and the like"""


def run(flags: Flags, say: Callable[[object], None]) -> None:
    """Raises UsageError, CompileError or SetupError."""
    sources = [given for given in flags.inputs if given.language]
    if not flags.files:
        raise UsageError("there is no input file")
    if flags.makes == "object":
        if not sources or (flags.output and len(sources) > 1):
            raise UsageError("-c needs a source file, and with -o only one")
        for source in sources:
            _make_object(source, flags, flags.output or Path(Path(source.word).name).with_suffix(".o"), say)
        return
    output = flags.output or Path("a.out")
    _guard(output, "-o", flags)
    with tempfile.TemporaryDirectory() as scratch:
        linked, read = [], []
        for index, given in enumerate(flags.inputs):
            if given.language:
                made = Path(scratch, f"{index}-{Path(given.word).stem}.o")
                read += _compile(given, flags, made, say)
                linked.append(str(made))
            else:
                linked.append(given.word)
        for option, file in [("-o", output), *flags.linker_outputs()]:
            _guard(file, option, flags, read)
        if flags.makes == "archive":
            _archive(output, linked)
        else:
            _link(output, linked, flags.makes == "shared")
        _list_headers(flags, output, read)


def _guard(output: Path, option: str, flags: Flags, read: Iterable[str] = ()) -> None:
    """Refuses an output that cannot be written or would replace an input. `read` are the sources and their headers."""
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: its folder does not exist")
    outputs.refuse_if_source(output, [*map(Path, [*flags.files, *read]), *flags.files_of_operators], option)


def _make_object(source: Input, flags: Flags, output: Path, say: Callable[[object], None]) -> None:
    _guard(output, "-o", flags)
    with tempfile.TemporaryDirectory() as scratch:
        read = _compile(source, flags, Path(scratch, "new.o"), say)
        _guard(output, "-o", flags, read)
        _list_headers(flags, output, read)
        try:
            shutil.copyfile(Path(scratch, "new.o"), output)
        except OSError as error:
            if output.is_file():
                output.unlink()  # or make would take half an object for a new one
            raise UsageError(f"cannot write {output}: {error.strerror}") from None


def _list_headers(flags: Flags, output: Path, read: Sequence[str]) -> None:
    """Writes a rule for make. Headers in the cache are left out, or make would fail once the cache is deleted."""
    if not flags.lists_headers:
        return
    listing = flags.headers_file or output.with_suffix(".d")
    files = [escaped_for_make(file) for file in dict.fromkeys(read) if not cache.holds(file)]
    _guard(listing, "-MF", flags, read)
    targets = " ".join(flags.headers_targets) or escaped_for_make(str(output))
    rules = [" \\\n  ".join([f"{targets}:", *files])]
    if flags.has_phony_headers:
        rules += [f"{header}:" for header in files[1:]]
    listing.write_bytes(os.fsencode("".join(f"{rule}\n" for rule in rules)))


def _is_searched_anyway(folder: Path) -> bool:
    """Whether it has the emulator's own headers, which must not be taken for the user's."""
    toolkit = home.path().resolve()
    if folder.is_relative_to(toolkit / torch_layout.FOLDER):
        return False
    return folder.is_relative_to(toolkit) or folder.is_relative_to(clang.HOST_HEADERS.resolve())


def _compile(source: Input, flags: Flags, output: Path, say: Callable[[object], None]) -> list[str]:
    """`output` lies in a scratch folder. Returns the files that were read."""
    file, reader = Path(source.word).absolute(), Reader()
    folders = [folder for folder in flags.include_dirs if not _is_searched_anyway(folder.resolve())]
    folders += launch_headers.folders_for([reader.content(file)])
    if source.language != "asc":
        return _compile_for_host(source, flags, folders, output)
    device = device_profiles.load(device_profiles.of_architecture(flags.for_the_device.arch))
    request = Request(
        files=(file,),
        defines=tuple(flags.defines),
        include_dirs=tuple(folders),
        device=device,
        with_main=True,
        debug=flags.debug,
        include_flags=tuple(flags.include_flags),
        flags=tuple(flags.language),
        host_flags=tuple(flags.host_macros or ()),
        cpu=flags.cpu or "native",
        strict=flags.strict,
    )
    request = flags.for_the_device.applied_to(request)
    reading = reader.read(request)
    made, warnings = objects.compile_object(request, reading, output.parent)
    made.rename(output)
    if "-w" not in flags.code_flags:
        for warning in warnings:
            say(warning)
    return reading.opened


def _compile_for_host(source: Input, flags: Flags, folders: Sequence[Path], output: Path) -> list[str]:
    """Runs the host's compiler, and returns the files that it read. -g1 lets reports name the lines of host calls."""
    listing = output.with_suffix(".d")
    command = [*clang.find().linker, "-x", source.language, "-g1", "-fPIC"]
    command += [f"-isystem{ours}" for ours in (clang.HOST_HEADERS, clang.SHARED_HEADERS, header_aliases.host_folder())]
    command += [f"-D{define}" for define in flags.defines]
    command += [*(f"-I{folder}" for folder in folders), *flags.include_flags]
    command += [
        *flags.language,
        *(flags.host_macros or ()),
        *flags.code_flags,
        "-MD",
        "-MT",
        "unit",
        "-MF",
        str(listing),
    ]
    if flags.cpu:
        command.append(f"-march={flags.cpu}")
    if subprocess.run([*command, "-o", output, "-c", source.word], check=False).returncode != 0:
        advice = "if it has Ascend C, name it *.asc or put `-x asc` before it"
        raise UsageError(f"the host compiler failed on {source.word}: {advice}")
    rule = os.fsdecode(listing.read_bytes()).removeprefix("unit:").replace("\\\n", " ")
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in re.findall(r"(?:\\[ #]|[^ \n])+", rule)]


def _link(output: Path, words: Sequence[str], shared: bool) -> None:
    """A program that never calls the runtime does not depend on it."""
    libraries = home.ensure() / "lib64"
    runtime = ["-Wl,--as-needed", f"-L{libraries}", str(libraries / home.RUNTIME)]
    kind = ["-shared"] if shared else []
    # The vendor's linker takes a library that comes before the files that need it, and the system's would drop it.
    last_object = max((index for index, word in enumerate(words) if word.endswith(".o")), default=0)
    early_libraries = [word for word in words[:last_object] if word.startswith("-l")]
    done = clang.find().link(output, *kind, *words, *early_libraries, *runtime)
    if done.returncode != 0:
        raise CompileError(diagnostics.link_errors(done.stderr))
    sys.stderr.buffer.write(done.stderr)


def _archive(output: Path, words: Sequence[str]) -> None:
    if others := [word for word in words if not word.endswith(".o") and not word.startswith("-")]:
        raise UsageError(f"-lib takes source files and objects, and {others[0]} is neither")
    with tempfile.TemporaryDirectory() as scratch:
        members = [word for word in words if not word.startswith("-")]
        done = subprocess.run([clang.find().zig, "ar", "qcs", f"{scratch}/new.a", *members], check=False)
        if done.returncode != 0:
            raise SetupError(f"could not make the archive {output}")
        shutil.move(f"{scratch}/new.a", output)
