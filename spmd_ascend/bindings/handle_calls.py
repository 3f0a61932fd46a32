"""The methods of Runtime for launches by handle that cannot be generated."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from host_runtime import program
from spmd_ascend.bindings import command
from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import ArgumentList, Binary, Function, Parameter
from spmd_ascend.bindings.pinned_arrays import PinnedArrays
from spmd_ascend.bindings.plain_values import integer
from spmd_ascend.compiler import objects
from spmd_ascend.compiler.request import Request


@runtime_checkable
class CompiledKernel(Protocol):
    """One of those that compile() gives."""

    def _prepare_for(self, target: Any) -> tuple[program.Program, program.Kernel]: ...


class HandleCalls(Calls):
    _pinned: PinnedArrays

    def aclrtBinaryLoadFromFile(self, path: str | os.PathLike[str]) -> Binary:
        """Loads an object or a library that `spmd-ascend cc` made."""
        host, files = self._host, [Path(path).absolute()]
        request = Request((), (), (), with_main=False, **self._variant._asdict())
        with self._time_stopped():
            built = objects.Linked(files, command.orders().flags, finds_libraries=False).program(request)
        with self._call():
            self._note_use(built)
            return Binary(host.kernels.add_binary(built), self)

    def aclrtGetFuncBySymbol(self, kernel: CompiledKernel) -> Function:
        """Gives the handle of a kernel from compile(), such as `ops.add`."""
        if not isinstance(kernel, CompiledKernel):
            raise TypeError(f"the kernel must come from compile(), and is {kernel!r}")
        built, described = kernel._prepare_for(self)
        with self._call() as host:
            self._note_use(built)
            return Function(host.kernels.handle_of(built, described), self)

    def aclrtKernelArgsGetPlaceHolderBuffer(
        self, arguments: ArgumentList, parameter: Parameter, size: int
    ) -> NDArray[np.uint8]:
        """Gives the array whose bytes each launch copies to GM, for the placeholder to point to."""
        with self._call() as host:
            handles = self._handle(arguments, ArgumentList), self._handle(parameter, Parameter)
            size = integer(size, "size")
            return self._pinned.array(host.kernels.aclrtKernelArgsGetPlaceHolderBuffer(*handles, size), size)
