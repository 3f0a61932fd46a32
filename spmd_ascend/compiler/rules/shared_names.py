"""Resolves the names that the SIMT API and the C API share, such as asc_atomic_add, which C++ cannot tell apart.

Method: the header declares the SIMT function, which names its scalar version in a call of `spmd_scalar_twin`. This pass
removes those marks, and then points the calls in kernels' scalar code at the scalar versions.

Source: the vendor's manual has these names in both APIs. The method is our own.

Leaves alone: kernels that may run as SIMT threads, and calls in the code of libraries.
"""

from __future__ import annotations

from host_runtime.device import Device
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace, spaces_of

_MARK = "@spmd_scalar_twin"


def resolve(unit: Unit, device: Device) -> None:
    module = unit.module
    if _MARK not in module.functions or not module.is_hook(_MARK):
        return
    scalar_versions = {
        function.name: _take_mark(function)
        for function in module.definitions(unit.device_code)
        if _MARK in module.references(function.name)
    }
    if not scalar_versions:
        return

    def is_scalar(kernel: str) -> bool:
        return not device.simt or spaces_of(unit, kernel, device) == [ExecutionSpace.SCALAR]

    for function in module.definitions(module.reachable(filter(is_scalar, unit.kernels), unit.is_vf)):
        if unit.is_users(function.name) and not unit.is_vf(function.name):
            function.expand(lambda instruction: [ir.replace_globals(instruction, scalar_versions)])


def _take_mark(function: ir.Function) -> str:
    """Removes the mark, and returns the function that it names."""
    (mark,) = (instruction for instruction in function.instructions() if ir.callee(instruction) == _MARK)
    function.expand(lambda instruction: [] if instruction == mark else [instruction])
    return ir.value_of(ir.arguments(mark)[0])
