"""Links device code to the functions of the C library that it may call.

Method: maths and most memory functions stay the host's own. Calls of printf, assert, clock and memcmp are renamed to
the emulator's. rules/calls.py refuses any other function of the library. `asm("trap")` becomes a fault.

Source: the list is our own. The vendor's manual describes printf, assert and clock on the device.

Leaves alone: the results of the maths functions, which may differ from a device's in the last bits. arithmetic.py
replaces those whose edge cases differ.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.passes import arithmetic

_MATHS = """
acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs fdim floor fma
fmax fmin fmod frexp hypot ilogb j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan
nearbyint nextafter pow remainder remquo rint round scalbln scalbn sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
_UNCHANGED = {
    *(f"@{name}{suffix}" for name in _MATHS.split() for suffix in ("", "f")),
    *("@abs", "@labs", "@llabs", "@memcpy", "@memmove", "@memset", "@strlen"),
}
_REDIRECTED = {
    "@printf": "@spmd_printf",
    "@__assert_fail": "@spmd_assert",
    "@clock": "@spmd_clock",
    "@memcmp": "@spmd_compare_bytes",
}

_TRAP = re.compile(r'\s*call void asm [a-z ]*"\s*trap;?\s*",', re.IGNORECASE)
_TRAP_FAULT = "@spmd_trap_instruction"


def has(name: str) -> bool:
    """Whether device code may call a function of the C library by that name."""
    return f"@{name}" in _UNCHANGED or f"@{name}" in _REDIRECTED


def provides(module: ir.Module, symbol: str) -> bool:
    is_replaced = symbol in _REDIRECTED or symbol in arithmetic.HOOKS
    return symbol in _UNCHANGED or is_replaced or module.is_hook(symbol) or symbol.startswith("@llvm.")


def redirect(module: ir.Module, functions: list[ir.Function], defines: Sequence[str]) -> None:
    """If `defines` leave ASCENDC_DUMP at 0, printf does nothing."""
    dump = [define.partition("=")[2].strip() for define in defines if define.startswith("ASCENDC_DUMP=")]
    prints = not dump or dump[-1] != "0"
    redirected = _REDIRECTED if prints else _REDIRECTED | {"@printf": "@spmd_print_nothing"}
    for name, replacement in redirected.items():
        if name in module.functions:
            module.declare(ir.without_debug_info(module.functions[name].header).replace(name, replacement))
    for function in functions:
        function.expand(lambda instruction: [ir.replace_globals(instruction, redirected)])
        _widen_printed_floats(function)
        function.expand(
            lambda instruction: [_fault_for(module, instruction) if _TRAP.match(instruction) else instruction]
        )


def _fault_for(module: ir.Module, trap: str) -> str:
    module.declare(f'{_TRAP_FAULT} = private constant [17 x i8] c"trap-instruction\\00"')
    module.declare("declare void @spmd_fault(ptr, i64, i64, i64, i64) nomerge")
    return f"call void @spmd_fault(ptr {_TRAP_FAULT}, i64 0, i64 0, i64 0, i64 0){ir.debug_suffix(trap)}"


def _widen_printed_floats(function: ir.Function) -> None:
    """C promotes a float that is passed to printf, but not a half or a bfloat16_t."""

    def widen(instruction: str) -> list[str]:
        if ir.callee(instruction) != "@spmd_printf":
            return [instruction]
        conversions = []
        for argument in ir.arguments(instruction):
            if (type_ := ir.leading_type(argument)) in ("half", "bfloat"):
                wide = function.temporary("wide")
                conversions.append(f"{wide} = fpext {type_} {ir.value_of(argument)} to double")
                instruction = instruction.replace(f", {argument}", f", double {wide}", 1)
        return [*conversions, instruction]

    function.expand(widen)
