"""Runs the rules on a unit that no pass has edited yet. Each rule is a module with one function, `check`."""

from __future__ import annotations

from host_runtime.findings import Finding
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.portability import (
    address_spaces,
    deduction,
    doubles,
    host_library,
    missing_calls,
    recursion,
    scalar_types,
    stack_sizes,
    struct_copies,
    vf_control_flow,
    vf_parameters,
)
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.pointer_spaces import PointerSpaces
from spmd_ascend.compiler.request import Request


def warnings(unit: Unit, request: Request, text: str) -> list[Finding]:
    """`text` is the user's part of the source. In one that was made from Python, the translator chose the types."""
    code = DeviceCode(unit, request.chip, text)
    found = [*recursion.check(code), *stack_sizes.check(code), *missing_calls.check(code)]
    if request.is_translated:
        return found
    host_calls = list(host_library.check(code))
    lines_of_host_calls = {warning.locations[0] for warning in host_calls}
    found += host_calls
    found += [warning for warning in doubles.check(code) if warning.locations[0] not in lines_of_host_calls]
    found += [*scalar_types.check(code), *deduction.check(code), *vf_control_flow.check(code)]
    pointers = PointerSpaces(code)
    for rule in (address_spaces, struct_copies, vf_parameters):
        found += rule.check(code, pointers)
    return found
