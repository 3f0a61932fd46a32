"""Rewrites device code so that a bfloat16_t is a 16-bit integer, with each operation on it spelled out in floats.

LLVM's own type calls a library function for each result, so nothing on it is vectorised. And LLVM 22 for x86 loses the
sign bit of a value that is loaded in one block and reinterpreted in another.
"""

from __future__ import annotations

import itertools
import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.simt.flattening import value_in

_TYPE = re.compile(r'"[^"]*"|(?<![\w.%@$])bfloat(?![\w.$])|\b0xR[0-9A-F]{4}\b')
_COMPUTES = re.compile(
    r"(f(?:add|sub|mul|div|rem|neg|cmp \w+|pext|ptrunc|pto[su]i)|[su]itofp) |call .*@llvm\.[\w.]*bf16"
)
_FROM_DOUBLE = "@__truncdfbf2"


class _Rewriter:
    def __init__(self) -> None:
        self._names = (f"%spmd.bf.{number}" for number in itertools.count())
        self._steps: list[str] = []
        self.declarations: dict[str, str] = {}

    def _do(self, operation: str) -> str:
        self._steps.append(f"{(name := next(self._names))} = {operation}")
        return name

    def _widened(self, value: str) -> str:
        bits = self._do(f"shl i32 {self._do(f'zext i16 {value} to i32')}, 16")
        return self._do(f"bitcast i32 {bits} to float")

    def _rounded(self, value: str) -> str:
        """The operation that gives it, to nearest and ties to even. A NaN stays one."""
        bits = self._do(f"bitcast float {value} to i32")
        is_odd = self._do(f"and i32 {self._do(f'lshr i32 {bits}, 16')}, 1")
        nearest = self._do(f"add i32 {self._do(f'add i32 {bits}, 32767')}, {is_odd}")
        is_nan, quiet = self._do(f"fcmp uno float {value}, {value}"), self._do(f"or i32 {bits}, 4194304")
        chosen = self._do(f"select i1 {is_nan}, i32 {quiet}, i32 {nearest}")
        return f"trunc i32 {self._do(f'lshr i32 {chosen}, 16')} to i16"

    def _call(self, result: str, callee: str, arguments: list[tuple[str, str]]) -> str:
        self.declarations[callee] = f"declare {result} {callee}({', '.join(type_ for type_, _ in arguments)})"
        return f"call {result} {callee}({', '.join(map(' '.join, arguments))})"

    def _operation(self, text: str, kind: str | None) -> str:
        if kind is None:
            arguments = [
                ("float", self._widened(value_in(each)))
                if each.startswith("bfloat")
                else (ir.leading_type(each), value_in(each))
                for each in ir.arguments(text)
            ]
            result = text.partition(" @")[0].split()[-1]
            call = self._call(
                result.replace("bfloat", "float"), (ir.callee(text) or "").replace("bf16", "f32"), arguments
            )
            return self._rounded(self._do(call)) if result == "bfloat" else call
        operands = [each for each in ir.split(text) if not each.startswith("!")]
        if " to " not in operands[0]:
            values = [value_in(each) for each in operands]
            if kind == "fneg":
                return f"xor i16 {values[0]}, -32768"
            wide = f"{kind} float {', '.join(map(self._widened, values))}"
            return wide if kind.startswith("fcmp") else self._rounded(self._do(wide))
        source, value, _, target = operands[0].split()[-4:]
        if source == "bfloat":
            return f"{'bitcast' if target == 'float' else kind} float {self._widened(value)} to {target}"
        if source == "float":
            return self._rounded(value)
        value = value if source == "double" else self._do(f"{kind} {source} {value} to double")
        return f"bitcast half {self._do(self._call('half', _FROM_DOUBLE, [('double', value)]))} to i16"

    def rewrite(self, line: str) -> str:
        instruction = line.strip()
        if not (match := _COMPUTES.match(ir.operation(instruction))):
            return line
        self._steps = []
        last = self._operation(ir.operation(instruction), match[1])
        self._steps.append(f"{ir.result(instruction)} = {last}")
        return "\n".join(f"  {step}{ir.debug_suffix(instruction)}" for step in self._steps)


def _as_bits(match: re.Match[str]) -> str:
    return match[0] if match[0][0] == '"' else "i16" if match[0] == "bfloat" else str(int(match[0][3:], 16))


def as_integers(text: str) -> str:
    """Of a whole module, as the way in which functions pass the type changes too."""
    code, first, metadata = text.partition("\n!")
    lines = code.split("\n")
    typed = [index for index, line in enumerate(lines) if "bfloat" in line and "bfloat" in _TYPE.findall(line)]
    if any("x bfloat>" in lines[index] and _COMPUTES.match(ir.operation(lines[index].strip())) for index in typed):
        return text
    rewriter = _Rewriter()
    for index in typed:
        is_intrinsic = lines[index].startswith("declare") and "@llvm." in lines[index]
        lines[index] = "" if is_intrinsic else _TYPE.sub(_as_bits, rewriter.rewrite(lines[index]))
    declared = {ir.globals_in(line)[0] for line in lines if line.startswith("declare")}
    lines += [declaration for name, declaration in rewriter.declarations.items() if name not in declared]
    return "\n".join(lines) + first + metadata
