"""Builds a program, or finds it in the cache."""

from __future__ import annotations

import dataclasses
import functools
import pickle
import re
from collections.abc import Sequence
from pathlib import Path

import host_runtime
from host_runtime.program import Program
from spmd_ascend.compiler.frontend import launch_headers
from spmd_ascend.compiler.frontend.reading import Reader, Reading, Source
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache, native_libraries

_DESCRIPTION = "program.pickle"


@functools.cache
def _compiler_identity() -> str:
    """Changes with any file of the compiler, and with the classes that a cached `Program` is made of."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    files += [Path(host_runtime.__file__).with_name(name) for name in ("program.py", "findings.py", "device.py")]
    return cache.digest([native_libraries.identity(), *(file.read_bytes() for file in files)])


class SourceFiles:
    """Builds one set of files in any way that is asked for, as they were when it first read them.

    That first reading is never skipped. It is quick, and nothing less notices a new header that hides an old one.
    """

    def __init__(self) -> None:
        self._reader = Reader()
        self._readings: dict[tuple[int, bool], list[Reading]] = {}

    def program(self, request: Request) -> Program:
        made_headers = launch_headers.folders_for(map(self._reader.content, request.files))
        folders = (*request.include_dirs, *made_headers)
        requests = [dataclasses.replace(request, files=(file,), include_dirs=folders) for file in request.files]
        chip = request.device.arch, request.device.simt
        if chip not in self._readings:
            self._readings[chip] = [self._reader.read(each, from_kept_files=bool(self._readings)) for each in requests]
        readings = list(self._readings[chip])
        if request.instance:
            index = _declaring(readings, request.instance)
            readings[index] = self._reader.read(requests[index], from_kept_files=True, ending=use_of(request.instance))
        return from_sources([Source(each, readings[number], number) for number, each in enumerate(requests)])


def _declaring(readings: Sequence[Reading], instance: str) -> int:
    """The first that has a kernel of that name."""
    name = re.escape(instance.partition("<")[0].rpartition("::")[2].strip())
    declaration = re.compile(rf"\bvoid\s+{name}\s*\(")
    return next((index for index, each in enumerate(readings) if declaration.search(each.device.text)), 0)


def use_of(*instances: str) -> str:
    """Text that has the compiler build those instances of templates."""
    lines = (
        f"__attribute__((used)) static auto* const spmd_instance_{index} = &{instance};\n"
        for index, instance in enumerate(instances)
    )
    return f'\n\n#line 1 "<instance>"\n{"".join(lines)}'


def from_sources(sources: Sequence[Source]) -> Program:
    key = cache.digest([_compiler_identity(), *((each.request, each.reading.digest, each.number) for each in sources)])
    folder = cache.entry(key, lambda into: _fill(into, sources))
    program: Program = pickle.loads((folder / _DESCRIPTION).read_bytes())
    return dataclasses.replace(
        program,
        library=program.library and folder / program.library,
        executable=program.executable and folder / program.executable,
    )


def _fill(folder: Path, sources: Sequence[Source]) -> None:
    from spmd_ascend.compiler import stages  # a cached run has no use for the passes, so it does not import them

    (folder / _DESCRIPTION).write_bytes(pickle.dumps(stages.make_program(sources, folder)))
