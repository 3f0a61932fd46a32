"""Device code cannot compute with `double`, on either chip. A literal with no suffix is one.

Method: it looks for arithmetic, comparisons and conversions of doubles in the IR. Clang has already folded constant
expressions. A double may be loaded, stored and passed on, and printf may widen a float.

Source: the manual's SIMT keywords list no `double`, and shipped operators leave that type out because the vendor's
compiler refuses it.

Can miss: a double that only a library's code computes with.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.portability.device_code import DeviceCode, cast_at_run_time
from spmd_ascend.compiler.portability.reporting import unportable

_WIDE_TYPES = {"double", "x86_fp80"}


def check(code: DeviceCode) -> Iterator[Finding]:
    for function in code.functions:
        candidates = [line for line in function.instructions() if "double" in line or "x86_fp80" in line]
        printed = {ir.value_of(argument) for call in candidates if "...)" in call for argument in ir.arguments(call)}
        for instruction in candidates:
            is_widened_to_print = ir.opcode(instruction) == "fpext" and ir.result(instruction) in printed
            if _computes_with_double(instruction) and not is_widened_to_print:
                message = f"this line computes with a double, which device code cannot on {code.device.name}"
                advice = "use float, and give each literal the suffix f, as in 0.1f"
                yield unportable(message, code.line_of(instruction, function), advice)


def _computes_with_double(instruction: str) -> bool:
    if cast := cast_at_run_time(instruction):
        return not _WIDE_TYPES.isdisjoint((cast.source_type, cast.target_type))
    operation = ir.as_binary(instruction) or ir.as_comparison(instruction)
    return operation is not None and operation.type in _WIDE_TYPES
