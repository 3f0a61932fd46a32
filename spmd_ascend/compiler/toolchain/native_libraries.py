"""The emulator's own native code, built on first use and cached: no binary is shipped."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from spmd_ascend.compiler.toolchain import cache, clang
from spmd_ascend.compiler.toolchain.clang import (
    CODE_FLAGS,
    DEVICE_HEADERS,
    DEVICE_NATIVE,
    HOST_HEADERS,
    HOST_NATIVE,
    must,
)

# The engine takes its sizes at run time. These only let it include the headers that it shares with programs.
ANY_DEVICE = ("-D__NPU_ARCH__=3510", "-DSPMD_UB_BYTES=0", "-DSPMD_UB_RESERVED_BYTES=0", "-DSPMD_SIMT=0")


@functools.cache
def identity() -> str:
    """Changes with the toolchain and with any of the emulator's native code."""
    files = sorted(file for folder in (DEVICE_NATIVE, HOST_NATIVE) for file in folder.rglob("*") if file.is_file())
    return _digest(files)


def _digest(files: list[Path]) -> str:
    recipes = [Path(__file__), Path(clang.__file__), *DEVICE_NATIVE.parent.glob("*.py")]
    contents = (part for file in files + sorted(recipes) for part in (file.name, file.read_bytes()))
    return cache.digest([clang.find().identity, *contents])


def _identity_of(sources: Iterable[Path]) -> str:
    """Changes only with the toolchain and with what these include, so most edits of a header rebuild nothing."""
    files = sorted(sources)
    # Every run comes here, so the paths that are merely tried stay strings, which are much quicker than Path.
    tried = set(map(str, files))
    for file in files:
        for name in re.findall(r'#include "(.*)"', file.read_text()):
            for folder in (file.parent, DEVICE_HEADERS, HOST_HEADERS, clang.SHARED_HEADERS):
                place = os.path.normpath(f"{folder}/{name}")
                if place not in tried and os.path.isfile(place):  # noqa: PTH113
                    files.append(Path(place))
                tried.add(place)
    return _digest(files)


def _as_one_unit(sources: Iterable[Path]) -> list[str | Path]:
    """The flags that compile those files as one unit, which is quicker, and inlines across them."""
    return [*(word for file in sorted(sources) for word in ("-include", str(file))), "-c", "/dev/null"]


def _object(name: str, sources: list[Path], *flags: str) -> Path:
    def build(folder: Path) -> None:
        done = clang.find().cxx(*CODE_FLAGS, *flags, *_as_one_unit(sources), "-o", folder / f"{name}.o")
        must(done, f"build the emulator's {name}.o")

    return cache.entry(cache.digest([name, _identity_of(sources)]), build) / f"{name}.o"


@functools.cache
def _engine_identity() -> str:
    return _identity_of(DEVICE_NATIVE.glob("*/**/*.cpp"))


def narrow_floats() -> Path:
    return _object("narrow_floats", [DEVICE_NATIVE / "narrow_floats.cpp"], "-fvisibility=hidden")


def shim_identity() -> str:
    """A shim that Python has loaded gives this, as it may be of another release."""
    return _identity_of(HOST_NATIVE.glob("shim/*.cpp"))


def shim() -> Path:
    return _object("shim", list(HOST_NATIVE.glob("shim/*.cpp")), f"-DSPMD_SHIM_IDENTITY={shim_identity()}")


def exported_narrow_floats() -> Path:
    return _object("exported_narrow_floats", [DEVICE_NATIVE / "narrow_floats.cpp"])


def watcher() -> Path:
    """The library that a built program preloads under `check`, and that Python loads for a library or for torch."""
    return _library("libspmd_watcher.so", "the watcher", list(HOST_NATIVE.glob("watcher/*.cpp")))


def exit_status() -> Path:
    """The library by which SPMD_ASCEND decides a Python process's exit status."""
    return _library("libspmd_exit_status.so", "the exit handler", [HOST_NATIVE / "exit_status.cpp"])


def _library(name: str, noun: str, sources: list[Path]) -> Path:
    def build(folder: Path) -> None:
        tools = clang.find()
        must(tools.cxx(*CODE_FLAGS, *_as_one_unit(sources), "-o", folder / "unit.o"), f"build {noun}")
        must(tools.link(folder / name, "-shared", folder / "unit.o"), f"link {noun}")
        (folder / "unit.o").unlink()

    return cache.entry(cache.digest([name, _identity_of(sources)]), build) / name


def engine() -> Path:
    def build(folder: Path) -> None:
        tools = clang.find()
        if tools.bundled:
            print("spmd-ascend: there is no g++, so zig builds its C++ library, once: about 2 minutes", file=sys.stderr)
        sources = _as_one_unit(DEVICE_NATIVE.glob("*/**/*.cpp"))
        flags = [*CODE_FLAGS, *ANY_DEVICE, "-mno-red-zone", "-fno-exceptions"]
        flags += ["-fno-semantic-interposition", "-fvisibility-inlines-hidden"]
        must(tools.cxx(*flags, *sources, "-o", folder / "engine.o"), "build the engine")
        must(tools.link(folder / "engine.so", "-shared", folder / "engine.o", narrow_floats()), "link the engine")
        (folder / "engine.o").unlink()

    return cache.entry(cache.digest(["engine", _engine_identity()]), build) / "engine.so"
