"""Finds the kernel that a library launches, and builds that library's kernels for one Runtime at the first launch."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator

from host_runtime.errors import CallError, Code, refusal
from host_runtime.gm.memory import CallSite
from host_runtime.program import Kernel, Program
from host_runtime.user_process import named_launches
from host_runtime.user_process.clients import building
from spmd_ascend.bindings import process_runtime
from spmd_ascend.bindings.kernels import is_on_disk
from spmd_ascend.bindings.python_stacks import users_stack
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.compiler.objects import Carried
from spmd_ascend.libraries import loaded
from spmd_ascend.libraries.builder import LibraryBuilder


class LibraryKernels:
    def __init__(self, runtime: Runtime, builder: LibraryBuilder) -> None:
        self._runtime, self._builder = runtime, builder
        self._programs: dict[Carried, Program] = {}
        self._by_key: dict[str, tuple[Program, Kernel]] = {}
        self._caller = threading.local()

    def fit_chip(self, frames: tuple[int, ...]) -> None:
        """Before each call, since a library may ask about its chip before it launches."""
        if not all(map(self._is_for_this_chip, loaded.libraries())):
            self.site(os.getpid(), frames)
            if not self._is_for_this_chip(likeliest := self._likely_libraries()[0]):
                process_runtime.fit(self._runtime, loaded.device_of(likeliest))

    def site(self, process: int, frames: tuple[int, ...]) -> CallSite:
        self._caller.frames = frames
        return loaded.site(frames, users_stack())

    def kernel(self, key: str) -> tuple[Program, Kernel]:
        if key in self._by_key and is_on_disk(self._by_key[key][0]):
            return self._by_key[key]
        for program in self._likely_programs():
            if any(kernel.key == key for kernel in program.kernels):
                return self._by_key[key]
        message = "the kernel is in a library from an earlier spmd-ascend: build it again"
        raise self._wrong_chip() or refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="launch")

    def program_with(self, name: str) -> Program:
        for program in self._likely_programs():
            if any(named_launches.is_named(kernel, name) for kernel in program.kernels):
                return program
        message = f"the launch of {name} is refused: no library that is loaded has a kernel of that name"
        raise self._wrong_chip() or refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="launch")

    def _is_for_this_chip(self, library: Carried) -> bool:
        return library.arch == self._runtime._host.device.arch

    def _likely_libraries(self) -> list[Carried]:
        """Those on the caller's stack come first, and then the newest."""
        newest_first = loaded.libraries()[::-1]
        if len(newest_first) < 2:
            return list(newest_first)
        calling = loaded.files_of(self._caller.frames)
        return sorted(
            newest_first, key=lambda one: calling.index(one.binary) if one.binary in calling else len(calling)
        )

    def _likely_programs(self) -> Iterator[Program]:
        return map(self._program_of, filter(self._is_for_this_chip, self._likely_libraries()))

    def _program_of(self, library: Carried) -> Program:
        program, scheduler = self._programs.get(library), self._runtime._host.scheduler
        if program is None or not is_on_disk(program):
            with scheduler.unlocked(), building(scheduler):
                program = self._programs[library] = self._builder.kernels_of(library)
            self._by_key |= {kernel.key: (program, kernel) for kernel in program.kernels}
            self._runtime._note_use(program)
        return program

    def _wrong_chip(self) -> CallError | None:
        for library in self._likely_libraries():
            if not self._is_for_this_chip(library):
                own, wanted = self._runtime._host.device, loaded.device_of(library).name
                message = f"{library.binary.name} is built for dav-{library.arch}, and the runtime is {own.name}: "
                message += f'set SPMD_ASCEND="run --device {wanted}", or give the Runtime device="{wanted}"'
                return refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="launch")
        return None
