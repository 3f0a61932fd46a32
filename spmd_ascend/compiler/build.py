"""Builds a program, or finds it in the cache.

The same sources have several variants: plain, seeded, checked, profiled, or for a cluster, and each for any device.
A `Build` is one of those, and has its own entry in the cache.
"""

from __future__ import annotations

import dataclasses
import functools
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from host_runtime import device, findings, program
from host_runtime.program import Program
from spmd_ascend.compiler.frontend import instances, launch_headers
from spmd_ascend.compiler.frontend.reading import Reader, Reading, Source
from spmd_ascend.compiler.portability.reporting import warnings_to_show
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, native_libraries

if TYPE_CHECKING:
    from spmd_ascend.compiler.stages import LoweredProgram

_COMPILER = Path(__file__).parent
_DESCRIPTION = "program.pickle"


@functools.cache
def _compiler_identity() -> str:
    """Changes with the compiler's code and header aliases, and with the classes that a cached `Program` is made of.

    It also changes with the place of the installation, because a build's line tables name our headers by their paths.
    """
    files = sorted([*_COMPILER.rglob("*.py"), *_COMPILER.glob("frontend/*.toml")])
    files += [Path(str(module.__file__)) for module in (program, findings, device)]
    return cache.digest([native_libraries.identity(), _COMPILER, *(file.read_bytes() for file in files)])


class SourceFiles:
    """Gives the sources for any variant of one set of files, as they were when it first read them.

    That first reading is never skipped. It is quick, and nothing less notices a new header that hides an old one.
    """

    def __init__(self) -> None:
        self._reader = Reader()
        self._readings_by_chip: dict[tuple[int, bool], list[Reading]] = {}

    def sources(self, request: Request) -> list[Source]:
        made_headers = launch_headers.folders_for(map(self._reader.content, request.files))
        folders = (*request.include_dirs, *made_headers)
        requests = [dataclasses.replace(request, files=(file,), include_dirs=folders) for file in request.files]
        chip = request.device.arch, request.device.simt
        if chip not in self._readings_by_chip:
            was_read = bool(self._readings_by_chip)
            self._readings_by_chip[chip] = [
                self._reader.read(file_request, from_kept_files=was_read) for file_request in requests
            ]
        readings = list(self._readings_by_chip[chip])
        if request.instance:
            index = instances.index_of_declaring([reading.device.text for reading in readings], request.instance)
            ending = instances.text_that_uses(request.instance)
            readings[index] = self._reader.read(requests[index], from_kept_files=True, ending=ending)
        return [Source(file_request, readings[number], number) for number, file_request in enumerate(requests)]

    def program(self, request: Request) -> Program:
        return Build(self.sources(request)).program()


class Build:
    """One variant of some sources. Nothing is compiled until it is asked for, and both methods raise CompileError.

    A cached run has no use for the passes, so `stages` is imported only where the cache has missed.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        inputs = [(source.request, source.reading.digest, source.number) for source in sources]
        self._key = cache.digest([_compiler_identity(), *inputs])
        self._lowered: LoweredProgram | None = None
        """What `outline` has made, kept for `program` to go on from."""

    def program(self) -> Program:
        return self._admitted(_load(cache.entry(self._key, self._write_program)))

    def outline(self) -> Program:
        """The program's kernels and warnings. It is not optimised or linked for this, so it may have no binaries."""
        folder = cache.find(self._key) or cache.entry(cache.digest(["outline", self._key]), self._write_outline)
        return self._admitted(_load(folder))

    def _admitted(self, built: Program) -> Program:
        strict = any(source.request.strict for source in self._sources)
        return dataclasses.replace(built, warnings=warnings_to_show(built.warnings, strict))

    def _write_program(self, folder: Path) -> None:
        from spmd_ascend.compiler import stages

        _store(stages.make_program(self._sources, folder, self._lowered), folder)
        self._lowered = None

    def _write_outline(self, folder: Path) -> None:
        from spmd_ascend.compiler import stages

        lowered = self._lowered = stages.lower_program(self._sources, folder)
        if lowered.may_fail_to_link:
            self.program()  # so that its errors are raised now
        _store(lowered.outline, folder)


def _store(built: Program, folder: Path) -> None:
    (folder / _DESCRIPTION).write_bytes(pickle.dumps(built))


def _load(folder: Path) -> Program:
    """The stored paths are relative, because the folder had another name while it was built."""
    built: Program = pickle.loads((folder / _DESCRIPTION).read_bytes())
    return dataclasses.replace(
        built,
        library=folder / built.library if built.library else None,
        executable=folder / built.executable if built.executable else None,
    )
