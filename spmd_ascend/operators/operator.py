"""One operator on one device: its host side plans each call, and its kernel is built for each plan that needs it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.bindings.calls import Variant
from spmd_ascend.bindings.kernels import is_on_disk
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.request import Request
from spmd_ascend.operators import inference, kernels, variants
from spmd_ascend.operators.calls import Call, Tiling
from spmd_ascend.operators.definition import Definition
from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.host_side.process import HostSide
from spmd_ascend.operators.kernels import BuiltKernel, Instance
from spmd_ascend.operators.project import Project

_PLANS_KEPT = 1024
_MOST_VALUE_BYTES_KEPT = 1 << 14


@dataclass(frozen=True)
class Plan:
    """All that a call's launch needs but addresses. `variant` is the index of its types in the definition's lists."""

    definition: Definition
    call: Call
    variant: int
    tiling: Tiling

    @property
    def workspace_bytes(self) -> int:
        return self.tiling.workspace_bytes


class Operator:
    """`request` says how its kernel is compiled, and has no file yet."""

    def __init__(self, project: Project, host_side: HostSide, definition: Definition, request: Request) -> None:
        self._project, self._host_side, self._request = project, host_side, request
        self.definition = definition
        self._instances: dict[tuple[int, int], Instance] = {}
        self._built: dict[tuple[Request, Variant], BuiltKernel | CompileError] = {}
        self._kept_plan = functools.lru_cache(_PLANS_KEPT)(lambda call, _attributes: self._plan(call))

    @property
    def device(self) -> Device:
        return self._request.device

    @property
    def folder(self) -> Path:
        return self._project.folder

    @property
    def user_files(self) -> list[str]:
        """Those of the host side, the kernel's files, and the headers of the kernels that have been built so far."""
        built = [kernel.program for kernel in self._built.values() if isinstance(kernel, BuiltKernel)]
        headers = [file for program in built for file in program.user_files]
        return list(dict.fromkeys([*self._host_side.user_files, *map(str, self._project.kernel_files), *headers]))

    @property
    def tiling_structs(self) -> str:
        """The kernel's declarations of the host side's tiling classes, as for key 0."""
        return self._host_side.kernel_structs(self.definition.name, 0)

    def complete(
        self, call: Call, counts: Mapping[str, int] | None = None, types: Mapping[str, ElementType] | None = None
    ) -> Call:
        """Infers the outputs that the call lacks. Raises ValueError if it cannot, and otherwise as `plan` does."""
        return inference.completed(self._host_side, self.definition, call, counts or {}, types or {})

    def plan(self, call: Call) -> Plan:
        """Runs the tiling, unless it has lately seen the same call. Raises Refused, or CallError for a bug."""
        value_bytes = sum(len(tensor.values or b"") for tensors in call.inputs for tensor in tensors)
        if value_bytes > _MOST_VALUE_BYTES_KEPT:
            return self._plan(call)
        return self._kept_plan(call, repr(call.attributes))  # only their text tells 0.0 from -0.0

    def _plan(self, call: Call) -> Plan:
        variant = variants.matching(self.definition, call)[0]
        call = variants.in_formats_of(self.definition, variant, call)
        return Plan(self.definition, call, variant, self._host_side.tile(self.definition.name, call))

    def kernel_for(self, plan: Plan, variant: Variant) -> BuiltKernel:
        """Raises CompileError, or CallError if the tiling has chosen a kernel that does not exist."""
        request = self._instance_for(plan).request
        built = self._built.get((request, variant))
        if built is None or (isinstance(built, BuiltKernel) and not is_on_disk(built.program)):
            if built:  # the cache has been deleted, with the header that the request names
                self._instances.clear()
                request = self._instance_for(plan).request
            try:
                built = kernels.build_kernel(self.definition, request, variant)
            except CompileError as error:
                built = error
            self._built[request, variant] = built
        if isinstance(built, CompileError):
            raise CompileError(built.findings)
        return built

    def _instance_for(self, plan: Plan) -> Instance:
        key = plan.tiling.key
        if (plan.variant, key) not in self._instances:
            file = kernels.kernel_file(self.definition, self._project.kernel_files)
            request = dataclasses.replace(self._request, files=(file,))
            structs = self._host_side.kernel_structs(self.definition.name, key)
            instance = Instance(self.definition, request, structs, plan.variant, key, plan.call)
            self._instances[plan.variant, key] = instance
        return self._instances[plan.variant, key]
