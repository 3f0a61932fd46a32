"""Gives C++'s own arithmetic, and the C library's, the results that the manual states for the device.

In all device code, a float that does not fit an integer saturates. In threads, division flushes subnormal operands,
the control register may saturate narrow floats, and some maths functions have other edge cases
(workers/native/include/spmd/simt/arithmetic_hooks.h).
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir

_OWN_NAMES = "exp exp2 exp10 expm1 sqrt pow hypot atan2 copysign fmax fmin jn yn lrint lround rsqrt sinpi cospi tanpi"
_FUNCTIONS = {name: name for name in _OWN_NAMES.split()}
_FUNCTIONS |= {"maxnum": "fmax", "minnum": "fmin", "llrint": "lrint", "llround": "lround"}
HOOKS = {
    spelling: f"@spmd_simt_{hook}f"
    for name, hook in _FUNCTIONS.items()
    for spelling in (f"@{name}f", f"@llvm.{name}.f32", f"@llvm.{name}.i64.f32")
}

_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "x86_fp80": "f80"}
_SATURATING_CALL = re.compile(r"= call (?:\w+ )*(i\d+) @llvm\.(fpto[su]i)\.sat\.[\w.]+\(([^()\n]*)\)")
_CAST = re.compile(rf"(fpto[su]i) ({'|'.join(_SUFFIXES)}) (\S+) to i(\d+)")
_DIVISION = re.compile(r"fdiv (half|bfloat|float) (\S+), ([^\s,]+)")
_NARROW_RESULT = re.compile(r"f(?:add|sub|mul|div) (half) |fdiv (bfloat) |fptrunc .* to (half|bfloat)\b")


def with_plain_casts(text: str) -> str:
    """Turns the saturating casts in clang's IR back into plain ones, which host code and the emulator's keep.

    Clang is asked for those only because it would fold a plain cast of a constant that does not fit into poison.
    """
    return _SATURATING_CALL.sub(r"= \2 \3 to \1", text) if ".sat." in text else text


def saturate_casts(module: ir.Module, function: ir.Function) -> None:
    """A narrower integer takes the low bits of an int."""

    def saturate(instruction: str) -> list[str]:
        cast = _CAST.match(ir.operation(instruction))
        if not cast:
            return [instruction]
        (kind, source, value, bits), name = cast.groups(), ir.result(instruction)
        kind, wide = (kind, bits) if int(bits) >= 32 else ("fptosi", "32")
        intrinsic, whole = f"@llvm.{kind}.sat.i{wide}.{_SUFFIXES[source]}", function.temporary("whole")
        module.declare(f"declare i{wide} {intrinsic}({source})")
        return [
            f"{whole} = call i{wide} {intrinsic}({source} {value}){ir.debug_suffix(instruction)}",
            f"{name} = {'bitcast' if wide == bits else 'trunc'} i{wide} {whole} to i{bits}",
        ]

    function.expand(saturate)


def as_a_thread_does(function: ir.Function) -> None:
    def replace(instruction: str) -> list[str]:
        if ir.callee(instruction) in HOOKS:
            return [ir.replace_globals(instruction, HOOKS)]
        operation, name, steps = ir.operation(instruction), ir.result(instruction), []
        if not operation.startswith("f"):
            return [instruction]
        line = ir.debug_suffix(instruction) or function.any_line()
        if division := _DIVISION.match(operation):
            type_, operands = division[1], [function.temporary("operand") for _ in range(2)]
            for operand, value in zip(operands, division.groups()[1:], strict=True):
                steps.append(f"{operand} = call {type_} @spmd_simt_divisible_{type_}({type_} {value}){line}")
            instruction = f"{name} = fdiv {type_} {', '.join(operands)}{line}"
        if not (narrow := _NARROW_RESULT.match(operation)):
            return [*steps, instruction]
        type_, raw = next(filter(None, narrow.groups())), function.temporary("raw")
        steps.append(f"{raw} = {instruction.partition(' = ')[2]}")
        return [*steps, f"{name} = call {type_} @spmd_simt_result_{type_}({type_} {raw}){line}"]

    function.expand(replace)
