"""Names that the SIMT API and the C API share, such as asc_atomic_add, and that C++ cannot tell apart.

The header declares the SIMT function, which names the scalar unit's in a call of spmd_scalar_twin. This pass removes
those marks, and then points the calls in kernels' scalar code at the twins.
"""

from __future__ import annotations

from host_runtime.device import Device
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.rules.calls import Space, spaces_of

_MARK = "@spmd_scalar_twin"


def resolve(unit: Unit, device: Device) -> None:
    module = unit.module
    marked = [each for each in module.definitions(unit.device_code) if _MARK in module.references(each.name)]
    twins = {function.name: _take_mark(function) for function in marked}
    if not twins:
        return
    kernels = [each for each in unit.kernels if not device.simt or spaces_of(unit, each, device) == [Space.SCALAR]]
    for function in module.definitions(module.reachable(kernels, unit.is_vf)):
        if unit.is_users(function.name) and not unit.is_vf(function.name):
            function.expand(lambda instruction: [ir.replace_globals(instruction, twins)])


def _take_mark(function: ir.Function) -> str:
    (mark,) = (each for each in function.instructions() if ir.callee(each) == _MARK)
    function.expand(lambda instruction: [instruction] * (instruction != mark))
    return ir.value_of(ir.arguments(mark)[0])
