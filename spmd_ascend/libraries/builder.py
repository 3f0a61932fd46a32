"""Builds what the libraries of this process need, in the variant of one Runtime."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from host_runtime.device import Device
from host_runtime.errors import CallError, Code
from host_runtime.program import Program
from host_runtime.user_process.clients import Caller
from spmd_ascend.bindings import command, kernels
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.compiler import build, objects
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.request import Request


def device_of_installed_operators() -> Device | None:
    """The chip for those that a library would find with dlopen, as after `spmd-ascend env --operator`."""
    from spmd_ascend.operators.aclnn import origins

    if not origins.installed():
        return None
    from spmd_ascend.operators.aclnn.catalogue import Catalogue

    return Catalogue((), command.orders().flags).device_of_installed()


class LibraryBuilder:
    """Its methods are called without the runtime's lock."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def _how(self) -> Request:
        variant = self._runtime._variant
        return kernels.request_for(variant, Request((), (), (), variant.device, with_main=False))

    def kernels_of(self, library: objects.Carried) -> Program:
        """It raises CallError if they cannot be built. `cc` has already given their warnings."""
        try:
            return dataclasses.replace(build.Build(library.sources(self._how)).program(), warnings=())
        except CompileError as error:
            raise CallError(Code.ACL_ERROR_INVALID_FILE, error.findings) from None

    def program(self, binaries: Sequence[Path]) -> Program:
        return objects.BinaryBuilder(self._how, command.orders().flags).program(binaries)

    def operator_calls(self, caller: Caller) -> Sequence[object]:
        from spmd_ascend.operators.aclnn.answers import Answers  # few libraries need what these import
        from spmd_ascend.operators.aclnn.catalogue import Catalogue

        catalogue = Catalogue((), command.orders().flags, self._runtime._mode.gate.strict)
        return Answers(catalogue, self._how, self._note_use).for_process(caller)

    def _note_use(self, program: Program) -> None:
        with self._runtime._locked():
            self._runtime._note_use(program)
