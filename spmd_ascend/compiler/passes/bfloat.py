"""Rewrites device code so that a bfloat16_t is a 16-bit integer, with each operation on it spelled out in floats.

LLVM's own type calls a library function for each result, so nothing on it is vectorised. And LLVM 22 for x86 loses the
sign bit of a value that is loaded in one block and reinterpreted in another.

Method: a bfloat16_t is the upper half of a float. So each operation widens its operands by a shift, computes in float,
and rounds to nearest, ties to even. Doubles and integers go through the library, which rounds from double directly.

Source: IEEE 754's rounding, on the bits of the float. The pass is our own.

Leaves alone: a whole module that computes on vectors of bfloat16_t.
"""

from __future__ import annotations

import itertools
import re

from spmd_ascend.compiler import ir

_TYPE = re.compile(r'"[^"]*"|(?<![\w.%@$])bfloat(?![\w.$])|\b0xR[0-9A-F]{4}\b')
_COMPUTING = ir.FLOAT_ARITHMETIC | ir.FLOAT_CASTS | {"fneg", "fcmp"}
_FROM_DOUBLE = "@__truncdfbf2"


def _computes(instruction: str) -> bool:
    """Of an instruction that names the type: whether it does more than move the bits."""
    callee = ir.callee(instruction)
    return ir.opcode(instruction) in _COMPUTING or (callee.startswith("@llvm.") and "bf16" in callee)


class _Rewriter:
    """Emits the steps of one instruction. Its last operation is returned instead, to take the instruction's name."""

    def __init__(self) -> None:
        self._names = (f"%spmd.bf.{number}" for number in itertools.count())
        self._steps: list[str] = []
        self.declarations: dict[str, str] = {}

    def _do(self, operation: str) -> str:
        name = next(self._names)
        self._steps.append(f"{name} = {operation}")
        return name

    def _widened(self, value: str) -> str:
        """The name of the float that has the same value."""
        bits = self._do(f"shl i32 {self._do(f'zext i16 {value} to i32')}, 16")
        return self._do(f"bitcast i32 {bits} to float")

    def _rounded(self, value: str) -> str:
        """The operation that rounds a float to nearest, ties to even. A NaN stays a NaN."""
        bits = self._do(f"bitcast float {value} to i32")
        is_odd = self._do(f"and i32 {self._do(f'lshr i32 {bits}, 16')}, 1")
        nearest = self._do(f"add i32 {self._do(f'add i32 {bits}, 32767')}, {is_odd}")
        is_nan, quiet = self._do(f"fcmp uno float {value}, {value}"), self._do(f"or i32 {bits}, 4194304")
        chosen = self._do(f"select i1 {is_nan}, i32 {quiet}, i32 {nearest}")
        return f"trunc i32 {self._do(f'lshr i32 {chosen}, 16')} to i16"

    def _call(self, result: str, callee: str, arguments: list[tuple[str, str]]) -> str:
        self.declarations[callee] = f"declare {result} {callee}({', '.join(type_ for type_, _ in arguments)})"
        return f"call {result} {callee}({', '.join(map(' '.join, arguments))})"

    def _intrinsic(self, call: str) -> str:
        arguments = []
        for argument in ir.arguments(call):
            type_, value = ir.leading_type(argument), ir.value_in(argument)
            arguments.append(("float", self._widened(value)) if type_ == "bfloat" else (type_, value))
        result = ir.result_type(call)
        in_floats = self._call(result.replace("bfloat", "float"), ir.callee(call).replace("bf16", "f32"), arguments)
        return self._rounded(self._do(in_floats)) if result == "bfloat" else in_floats

    def _cast(self, cast: ir.Cast) -> str:
        opcode, source, value, target = cast
        if source == "bfloat":
            return f"{'bitcast' if target == 'float' else opcode} float {self._widened(value)} to {target}"
        if source == "float":
            return self._rounded(value)
        if source != "double":
            value = self._do(f"{opcode} {source} {value} to double")
        return f"bitcast half {self._do(self._call('half', _FROM_DOUBLE, [('double', value)]))} to i16"

    def _operation(self, instruction: str) -> str:
        if cast := ir.as_cast(instruction):
            return self._cast(cast)
        if binary := ir.as_binary(instruction):
            left, right = self._widened(binary.left), self._widened(binary.right)
            return self._rounded(self._do(f"{binary.opcode} float {left}, {right}"))
        if comparison := ir.as_comparison(instruction):
            left, right = self._widened(comparison.left), self._widened(comparison.right)
            return f"fcmp {comparison.predicate} float {left}, {right}"
        if ir.opcode(instruction) == "fneg":
            return f"xor i16 {ir.value_in(ir.operands(instruction)[0])}, -32768"
        return self._intrinsic(instruction)

    def rewrite(self, line: str) -> str:
        instruction = line.strip()
        if not _computes(instruction):
            return line
        self._steps = []
        last = self._operation(instruction)
        self._steps.append(f"{ir.result(instruction)} = {last}")
        return "\n".join(f"  {step}{ir.debug_suffix(instruction)}" for step in self._steps)


def _as_bits(match: re.Match[str]) -> str:
    """The type becomes i16, a constant becomes its bits, and a string stays."""
    if match[0].startswith('"'):
        return match[0]
    return "i16" if match[0] == "bfloat" else str(int(match[0].removeprefix("0xR"), 16))


def as_integers(text: str) -> str:
    """It takes a whole module, as the way in which functions pass the type changes too."""
    code, separator, metadata = text.partition("\n!")
    lines = code.split("\n")
    typed = [index for index, line in enumerate(lines) if "bfloat" in line and "bfloat" in _TYPE.findall(line)]
    if any("x bfloat>" in lines[index] and _computes(lines[index].strip()) for index in typed):
        return text
    rewriter = _Rewriter()
    for index in typed:
        is_intrinsic = lines[index].startswith("declare") and "@llvm." in lines[index]
        lines[index] = "" if is_intrinsic else _TYPE.sub(_as_bits, rewriter.rewrite(lines[index]))
    declared = {ir.globals_in(line)[0] for line in lines if line.startswith("declare")}
    lines += [declaration for name, declaration in rewriter.declarations.items() if name not in declared]
    return "\n".join(lines) + separator + metadata
