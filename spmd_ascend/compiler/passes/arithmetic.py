"""Gives C++'s own arithmetic, and the C library's, the results that a device gives.

Method: in the user's device code, each cast of a float to an integer becomes LLVM's saturating one. In threads, hooks
flush the subnormal operands of a division, saturate narrow floats if the control register says so, and replace the
maths functions that have other edge cases (workers/native/include/spmd/simt/arithmetic_hooks.h).

Source: the vendor's manual. docs/numerics.md lists the cases.

Leaves alone: operations on clang's vector types, arithmetic in double, and whatever clang has already folded into a
constant.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import type_sizes

_OWN_NAMES = "exp exp2 exp10 expm1 sqrt pow hypot atan2 copysign fmax fmin jn yn lrint lround rsqrt sinpi cospi tanpi"
_FUNCTIONS = {name: name for name in _OWN_NAMES.split()}
_FUNCTIONS |= {"maxnum": "fmax", "minnum": "fmin", "llrint": "lrint", "llround": "lround"}
HOOKS = {
    spelling: f"@spmd_simt_{hook}f"
    for name, hook in _FUNCTIONS.items()
    for spelling in (f"@{name}f", f"@llvm.{name}.f32", f"@llvm.{name}.i64.f32")
}

_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "x86_fp80": "f80"}
_NARROW = ("half", "bfloat")
_INT_BITS = 32


def saturate_casts(module: ir.Module, functions: list[ir.Function]) -> None:
    """A cast to an integer that is narrower than an int takes the low bits of an int."""
    for function in functions:
        _saturate_casts_in(module, function)


def _saturate_casts_in(module: ir.Module, function: ir.Function) -> None:
    def saturate(instruction: str) -> list[str]:
        cast = ir.as_cast(instruction) if ir.opcode(instruction) in ("fptosi", "fptoui") else None
        if not cast or cast.source_type not in _SUFFIXES:
            return [instruction]
        if (type_sizes.integer_bits(cast.target_type) or 0) >= _INT_BITS:
            opcode, wide_type, narrowing = cast.opcode, cast.target_type, "bitcast"
        else:
            opcode, wide_type, narrowing = "fptosi", f"i{_INT_BITS}", "trunc"
        intrinsic = f"@llvm.{opcode}.sat.{wide_type}.{_SUFFIXES[cast.source_type]}"
        module.declare(f"declare {wide_type} {intrinsic}({cast.source_type})")
        whole = function.temporary("whole")
        return [
            f"{whole} = call {wide_type} {intrinsic}({cast.source_type} {cast.value}){ir.debug_suffix(instruction)}",
            f"{ir.result(instruction)} = {narrowing} {wide_type} {whole} to {cast.target_type}",
        ]

    function.expand(saturate)


def apply_thread_rules(functions: list[ir.Function]) -> None:
    """`functions` are those that SIMT threads run."""
    for function in functions:
        _apply_thread_rules_in(function)


def _apply_thread_rules_in(function: ir.Function) -> None:
    def replace(instruction: str) -> list[str]:
        if ir.callee(instruction) in HOOKS:
            return [ir.replace_globals(instruction, HOOKS)]
        if not ir.opcode(instruction).startswith("f"):
            return [instruction]
        name, line, steps = ir.result(instruction), function.line_of(instruction), []
        binary = ir.as_binary(instruction)
        if binary and binary.opcode == "fdiv" and binary.type in (*_NARROW, "float"):
            type_, left, right = binary.type, function.temporary("operand"), function.temporary("operand")
            for flushed, value in ((left, binary.left), (right, binary.right)):
                steps.append(f"{flushed} = call {type_} @spmd_simt_divisible_{type_}({type_} {value}){line}")
            instruction = f"{name} = fdiv {type_} {left}, {right}{line}"
        narrow = _narrow_result_type(instruction)
        if not narrow:
            return [*steps, instruction]
        raw = function.temporary("raw")
        steps.append(f"{raw} = {ir.operation(instruction)}")
        return [*steps, f"{name} = call {narrow} @spmd_simt_result_{narrow}({narrow} {raw}){line}"]

    function.expand(replace)


def _narrow_result_type(instruction: str) -> str | None:
    """The type of its result, if the control register may saturate that."""
    if binary := ir.as_binary(instruction):
        saturated = {"fadd": ["half"], "fsub": ["half"], "fmul": ["half"], "fdiv": ["half", "bfloat"]}
        return binary.type if binary.type in saturated.get(binary.opcode, []) else None
    cast = ir.as_cast(instruction)
    return cast.target_type if cast and cast.opcode == "fptrunc" and cast.target_type in _NARROW else None
