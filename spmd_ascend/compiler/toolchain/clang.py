"""The compiler and the linker.

The compiler is always the clang inside the ziglang package. The C++ library is the system's, through g++, as that is
quick and has the ABI of users' own objects. Without g++ it is the libc++ inside ziglang, which zig must build once.
"""

from __future__ import annotations

import functools
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import host_runtime
import workers
from host_runtime.errors import SetupError
from spmd_ascend.compiler.toolchain import cache

DEVICE_NATIVE = Path(os.path.normpath(workers.__file__)).parent / "native"
HOST_NATIVE = Path(os.path.normpath(host_runtime.__file__)).parent / "native"
DEVICE_HEADERS = DEVICE_NATIVE / "include"
HOST_HEADERS = HOST_NATIVE / "include"
SHARED_HEADERS = DEVICE_HEADERS / "host_and_device"
"""The device's headers that plain host code includes too."""
OPERATOR_NATIVE = Path(os.path.normpath(__file__)).parents[2] / "operators/native"

CODE_FLAGS = ("-O2", "-fPIC", "-fno-plt", "-fno-omit-frame-pointer", "-fno-strict-aliasing", "-ffp-contract=off")
"""For all native code. Programs and engine alike walk frame pointers, and round as the source says."""

_OLDEST_GLIBC = "2.28"
_OUR_FOLDERS = (DEVICE_HEADERS, HOST_HEADERS, SHARED_HEADERS)
_CLANG = ("clang", "--target=x86_64-linux-gnu", "-fno-crash-diagnostics")
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")


@dataclass(frozen=True)
class Toolchain:
    """`identity` changes whenever the same source might give other code.

    `header_folders` have the emulator's headers, the compiler's, and those of the system's libraries.
    """

    zig: Path
    library_flags: tuple[str, ...]
    linker: tuple[str, ...]
    identity: str
    bundled: bool
    header_folders: tuple[str, ...]

    def clang(self, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
        return _run([self.zig, *_CLANG, *arguments])

    def cxx(self, *arguments: str | Path, text: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Clang, set up for C++ with the emulator's headers. `text` is the file named `-`."""
        return _run(self.cxx_command(*arguments), text)

    def cxx_command(self, *arguments: str | Path) -> list[str | Path]:
        return [
            *(self.zig, *_CLANG, "-x", "c++", "-std=c++17", "-fexcess-precision=16"),
            *(f"-isystem{folder}" for folder in _OUR_FOLDERS),
            *self.library_flags,
            *arguments,
        ]

    def link(self, output: Path, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
        """An interrupted g++ leaves its temporary files, so they go beside the output and are removed with it."""
        command = [*self.linker, *arguments, "-o", output, "-pthread", "-ldl", "-lm"]
        return _run(command, TMPDIR=str(output.absolute().parent))


def environment() -> dict[str, str]:
    return {**os.environ, "LC_ALL": "C", "ZIG_GLOBAL_CACHE_DIR": str(cache.root() / "zig")}


def _run(command: Sequence[str | Path], text: bytes = b"", **variables: str) -> subprocess.CompletedProcess[bytes]:
    """It ignores CPATH and the like. Only the reading of a source follows those, and that starts clang itself."""
    inherited = {name: value for name, value in environment().items() if name not in _SEARCH_VARIABLES}
    try:
        return subprocess.run(command, input=text, capture_output=True, env=inherited | variables, check=False)
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None


def must(done: subprocess.CompletedProcess[bytes], what: str) -> None:
    """Raises SetupError if the step failed. It is for steps that no mistake of the user's can fail."""
    if done.returncode != 0:
        raise SetupError(f"could not {what}:\n{done.stderr.decode(errors='replace')[:4000]}")


@functools.cache
def find() -> Toolchain:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise SetupError(f"spmd-ascend runs on x86-64 Linux, and this is {platform.machine()} {platform.system()}")
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise SetupError("the ziglang package, which holds the compiler, is missing: install spmd-ascend with pip")
    zig = Path(package.origin).parent / "zig"
    system = shutil.which("g++")
    if system:
        folder = Path(os.fsdecode(_run([system, "-print-libgcc-file-name"]).stdout.strip())).parent
        flags: tuple[str, ...] = (f"--gcc-install-dir={folder}", "-isystem", str(zig.parent / "lib/include"))
        linker: tuple[str, ...] = (system,)
    else:
        linker = (str(zig), "c++", "-target", f"x86_64-linux-gnu.{_OLDEST_GLIBC}")
        flags = _bundled_library_flags(linker)
    cpu = re.findall(r"^(?:model name|flags).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[:2]
    linker_file = Path(linker[0]).stat()
    linker_release = (system, linker_file.st_size, linker_file.st_mtime_ns) if system else None
    version, folders = _ask_clang(zig, flags)
    identity = repr((version, zig, zig.stat().st_size, flags, linker_release, cpu))
    return Toolchain(zig, flags, linker, identity, not system, (*map(str, _OUR_FOLDERS), *folders))


def _ask_clang(zig: Path, flags: Sequence[str]) -> tuple[str, list[str]]:
    """Its version, and the folders that it searches. /usr/local/include is left out, as its headers are the user's."""
    done = _run([zig, *_CLANG, *flags, "-v", "-E", "-x", "c++", os.devnull])
    must(done, "run the compiler")
    log = os.fsdecode(done.stderr)
    folders = re.findall(r"^ (.+)$", log.partition("<...> search starts here:")[2], re.MULTILINE)
    return log.partition("\n")[0], [folder for folder in folders if folder != "/usr/local/include"]


def _bundled_library_flags(driver: Sequence[str]) -> tuple[str, ...]:
    """The include paths and macros that `zig c++` would give clang, which it prints when asked for its plan."""
    plan = os.fsdecode(_run([*driver, "-###", "-E", "-x", "c++", os.devnull]).stderr)
    pairs = re.findall(r'"(-isystem|-D)" "([^"]*)"', plan)
    if not pairs:
        raise SetupError(f"could not set up zig's C++ library, and there is no g++:\n{plan[:2000]}")
    return ("-nostdinc", *(word for pair in pairs for word in pair))
