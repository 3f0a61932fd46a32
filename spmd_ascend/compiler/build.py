"""Builds a program, or finds it in the cache."""

from __future__ import annotations

import dataclasses
import functools
import os
import pickle
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import host_runtime
from host_runtime.program import Program
from spmd_ascend.compiler import cache, frontend, launch_headers, support
from spmd_ascend.compiler.frontend import Request

_DESCRIPTION = "program.pickle"


@functools.cache
def _compiler_identity() -> str:
    files = [*sorted(Path(__file__).parent.glob("*.py")), *sorted(Path(host_runtime.__file__).parent.glob("*.py"))]
    return cache.digest([support.identity(), *(file.read_bytes() for file in files)])


class Source(NamedTuple):
    """One translation unit. Its `request` has one file, and `number` tells its kernels from any other's."""

    request: Request
    contents: dict[str, bytes]
    number: int


def build(request: Request) -> Program:
    """The preprocessor runs every time. It is quick, and nothing less notices a new header that hides an old one."""
    folders = (*request.include_dirs, *launch_headers.folders_for(request.files))
    requests = [dataclasses.replace(request, files=(file,), include_dirs=folders) for file in request.files]
    sources = [Source(each, frontend.user_files(each, each.files[0]), i) for i, each in enumerate(requests)]
    if request.instance:
        _add_instance(sources, request.instance)
    return from_sources(sources)


def _add_instance(sources: Sequence[Source], instance: str) -> None:
    """To the end of the first file that has a kernel of that name."""
    name = re.escape(instance.partition("<")[0].rpartition("::")[2].strip().encode())
    declaration = re.compile(rb"\bvoid\s+" + name + rb"\s*\(")
    source = next((each for each in sources if any(map(declaration.search, each.contents.values()))), sources[0])
    use = f'\n\n#line 1 "<instance>"\n__attribute__((used)) static auto* const spmd_instance = &{instance};\n'
    source.contents[os.path.normpath(source.request.files[0])] += use.encode()


def from_sources(sources: Sequence[Source]) -> Program:
    parts = (part for each in sources for item in (each[::2], *each.contents.items()) for part in item)
    folder = cache.entry(cache.digest([_compiler_identity(), *parts]), lambda into: _fill(into, sources))
    program: Program = pickle.loads((folder / _DESCRIPTION).read_bytes())
    return dataclasses.replace(
        program,
        library=program.library and folder / program.library,
        executable=program.executable and folder / program.executable,
    )


def _fill(folder: Path, sources: Sequence[Source]) -> None:
    from spmd_ascend.compiler import stages  # a cached run has no use for the passes, so it does not import them

    (folder / _DESCRIPTION).write_bytes(pickle.dumps(stages.make_program(sources, folder)))
