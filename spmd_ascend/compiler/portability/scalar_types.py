"""What scalar code cannot do on dav-2201: compute in `bfloat16_t`, and cast that type or unsigned integers.

Method: it looks for those instructions in the IR. The conversion of a constant does not count.

Source: the manual has scalar calls that convert a `bfloat16_t`. Shipped operators use those, and take an unsigned value
through a signed type. Some say in comments that the vendor's compiler refuses the direct cast. They do convert an
unsigned value implicitly, as in `1.0f / length`, so only a cast that is written out counts. The manual has no
scalar `bfloat16_t` on dav-3002 either, and nothing is known of its unsigned casts.

Can miss: a conversion inside a library's template. Nothing is said of dav-3510, where shipped code has these casts.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.portability import expression_types
from spmd_ascend.compiler.portability.device_code import DeviceCode, cast_at_run_time
from spmd_ascend.compiler.portability.reporting import unportable

_THROUGH_SIGNED = "convert through a signed type, as in static_cast<float>(static_cast<int32_t>(length))"
_THROUGH_CALLS = "compute in float, and convert with AscendC::ToFloat and AscendC::ToBfloat16, or Cast a tensor"


def check(code: DeviceCode) -> Iterator[Finding]:
    if code.device.arch == 3510:
        return
    for function in code.functions:
        for instruction in function.instructions():
            if problem := _problem(code, function, instruction):
                what, advice = problem
                message = f"scalar code cannot {what} on {code.device.name}"
                yield unportable(message, code.line_of(instruction, function), advice)


def _problem(code: DeviceCode, function: ir.Function, instruction: str) -> tuple[str, str] | None:
    """What it does, and what to do instead."""
    if cast := cast_at_run_time(instruction):
        if "bfloat" in (cast.source_type, cast.target_type):
            return "cast to or from bfloat16_t", _THROUGH_CALLS
        is_unsigned = cast.opcode in ("uitofp", "fptoui") and cast.source_type != "i1"
        if is_unsigned and code.device.arch == 2201 and expression_types.is_explicit(code, function, instruction):
            return "cast between an unsigned integer and a floating-point type", _THROUGH_SIGNED
    operation = ir.as_binary(instruction) or ir.as_comparison(instruction)
    if operation and operation.type == "bfloat":
        return "compute with bfloat16_t", _THROUGH_CALLS
    return None
