"""Estimates the registers and the stack that a SIMT thread needs. The vendor's compiler alone knows the real figures.

The thread's code is optimised as one function, with no vector instructions. The estimate is the most 32-bit words that
are live at any point in it. Predicates and the addresses of static arrays are left out. So is a value that can be
worked out from the arguments where it is needed, unless a loop needs it. Variables that the optimiser has left in
memory are on the stack.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from host_runtime.findings import Location
from host_runtime.program import ThreadNeeds
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.instrument import profile_hooks
from spmd_ascend.compiler.ir import pointers
from spmd_ascend.compiler.ir.debug_info import DebugInfo
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.rules import declarations
from spmd_ascend.compiler.toolchain import clang

_FLAGS = (
    *("-O2", "-S", "-emit-llvm", "-w", "-fno-discard-value-names", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-mllvm", "-inline-threshold=100000", "-mllvm", "-unroll-runtime=false", "-mllvm", "-unroll-allow-partial=false"),
)

_ALWAYS_TAKEN = 2
"""For the stack pointer, and a temporary."""

# A call of the maths library stands for code with registers of its own. The manual's loop around sincosf takes 48.
_TRIGONOMETRY = re.compile(r"@(llvm\.)?(sin|cos|tan|sincos)(f|\.\w+)?$")
_TRIGONOMETRY_REGISTERS = 38

_LAYOUT = ["@spmd_ub", "@spmd_static_offsets"]
_TYPE = re.compile(r"<\d+ x \w+>|\{[^}]*\}|\b(?:i\d+|half|bfloat|float|double|ptr|void)\b(?![.\w])")
_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8, "void": 0}


def estimate(unit: Unit, roots: list[str]) -> dict[str, ThreadNeeds]:
    """For SIMT kernels, which must take packed arguments already, and SIMT VFs."""
    if not roots:
        return {}
    module, names = unit.module.copy(), [f"@spmd.thread.{index}" for index in range(len(roots))]
    for name, root in zip(names, roots, strict=True):
        if unit.is_vf(root):
            entries.add_vf_body(module, name, module.functions[root])
        else:
            entries.add_entry(module, name, root)
    profile_hooks.silence_checker(module)
    module.internalize(each for each in module.reachable(names) if each in module.functions and each not in names)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "threads.ll")
        file.write_bytes(encode(module.text(names)))
        done = clang.find().clang(*_FLAGS, file, "-o", "-")
    clang.must(done, "estimate the registers of the threads")
    optimised = _Optimised(decode(done.stdout))
    return {root: optimised.needs(unit, root, name) for name, root in zip(names, roots, strict=True)}


class _Optimised:
    def __init__(self, text: str) -> None:
        self._module = ir.Module(text)
        self._debug = DebugInfo(self._module)
        self._structs = dict(re.findall(rf"^(%{ir.NAME}) = type (.*)$", text, re.MULTILINE))

    def needs(self, unit: Unit, root: str, name: str) -> ThreadNeeds:
        functions = self._module.definitions(self._module.reachable([name]))
        pressures = [each for function in functions for each in self._pressures(function)]
        registers = max(words for words, _ in pressures)
        lines = (self._users_line(unit, at) for words, at in pressures if words == registers)
        bound, reason = declarations.thread_bound(unit.tags[root])
        peak = next(filter(None, lines), unit.location(root))
        return ThreadNeeds(bound, reason, registers + _ALWAYS_TAKEN, peak, sum(map(self._stack_bytes, functions)))

    def _users_line(self, unit: Unit, instruction: str) -> Location | None:
        node = self._debug.attached(instruction)
        while node:
            location, scope = self._debug.location(node), self._debug.node(node.get("scope"))
            if location.line and location.file in unit.sources and "spmd.glue" not in scope.get("name", ""):
                return location
            node = self._debug.node(node.get("inlinedAt"))
        return None

    def _layout(self, type_: str) -> tuple[int, int]:
        """Its size and its alignment."""
        type_ = self._structs.get(type_, type_)
        if repeated := re.fullmatch(r"[\[<](\d+) x (.*)[\]>]", type_):
            size, alignment = self._layout(repeated[2])
            return int(repeated[1]) * size, alignment
        if "{" not in type_:
            size = _BYTES[type_] if type_ in _BYTES else -(-int(type_[1:]) // 8) if type_[1:].isdigit() else 16
            return size, max(size, 1)
        end, widest = 0, 1
        for size, alignment in map(self._layout, ir.split(type_.partition("{")[2])):
            alignment = 1 if type_.startswith("<") else alignment
            end, widest = end + -end % alignment + size, max(widest, alignment)
        return end + -end % widest, widest

    def _stack_bytes(self, function: ir.Function) -> int:
        """The variables of calls that were inlined have lifetimes, and share their space."""
        sizes = {name: self._layout(type_)[0] for name, type_ in pointers.Pointers(function).variables.items()}
        marks = [
            (".start" in callee, ir.value_of(ir.arguments(each)[-1]))
            for each in function.instructions()
            if (callee := ir.callee(each) or "").startswith("@llvm.lifetime.")
        ]
        live = sizes.keys() - {name for _, name in marks}
        most = sum(sizes[name] for name in live)
        for starts, name in marks:
            live = live | {name} if starts else live - {name}
            most = max(most, sum(sizes.get(each, 0) for each in live))
        return most

    def _words(self, instruction: str) -> int:
        opcode, operation = ir.opcode(instruction), re.sub(r"\w+\([^()]*\)", "", ir.operation(instruction))
        if opcode in ("icmp", "fcmp", "alloca"):
            return 0
        if opcode == "getelementptr":
            return 2
        if opcode in ("extractelement", "extractvalue"):
            return 1
        typed = ir.split(operation)[1] if opcode == "select" else operation.rpartition(" to ")[2]
        type_ = next(iter(_TYPE.findall(re.sub(rf"[%@]{ir.NAME}", "", typed))), "i32")
        return 0 if type_ == "i1" else -(-self._layout(type_)[0] // 4)

    def _weights(self, function: ir.Function) -> dict[str, int]:
        known = pointers.Pointers(function)
        in_loops = {name for block in _looping(function) for each in block.instructions for name in ir.locals_in(each)}
        weights = {name: 2 for name in map(ir.value_of, function.parameters) if name != entries.ARGUMENTS}
        constant, uniform = set[str](), {entries.ARGUMENTS}
        for name, instruction in known.definitions.items():
            operands = {each for each in ir.locals_in(ir.operation(instruction)) if each not in self._structs}
            is_constant, is_uniform = operands <= constant, operands <= uniform
            if access := ir.access(instruction):
                base = known.base(access.address)
                is_constant &= base in _LAYOUT or ir.globals_in(known.definitions.get(base, "")) == _LAYOUT[1:]
                is_uniform &= is_constant or base == entries.ARGUMENTS or (base[0] == "@" and base != "@spmd_threadIdx")
            elif ir.opcode(instruction) == "phi" or ir.callee(instruction):
                is_constant = is_uniform = False
            constant.update([name] * is_constant)
            uniform.update([name] * is_uniform)
            weights[name] = 0 if is_constant or (is_uniform and name not in in_loops) else self._words(instruction)
        return {name: words for name, words in weights.items() if words}

    def _pressures(self, function: ir.Function) -> Iterator[tuple[int, str]]:
        """The words that are live at each instruction."""
        weights = self._weights(function)
        live_in: dict[str, set[str]] = {block.label: set() for block in function.blocks}
        for_phis: dict[str, set[str]] = {block.label: set() for block in function.blocks}
        for instruction in function.instructions():
            for value, label in re.findall(rf"\[ (%{ir.NAME}), %({ir.NAME}) \]", instruction):
                for_phis[label].update({value} & weights.keys())

        def backwards(block: ir.Block) -> Iterator[tuple[set[str], str]]:
            live = for_phis[block.label].union(*(live_in[label] for label in block.successors()))
            for instruction in reversed(block.instructions):
                yield live, instruction
                live.discard(ir.result(instruction) or "")
                if ir.opcode(instruction) != "phi":
                    live.update(weights.keys() & ir.locals_in(ir.operation(instruction)))
            yield live, ""

        changed = True
        while changed:
            changed = False
            for block in reversed(function.blocks):
                *_, (live, _) = backwards(block)
                changed |= live != live_in[block.label]
                live_in[block.label] = live
        for block in function.blocks:
            for live, instruction in backwards(block):
                inside = _TRIGONOMETRY_REGISTERS if _TRIGONOMETRY.match(ir.callee(instruction) or "") else 0
                yield sum(weights[each] for each in live) + inside, instruction


def _looping(function: ir.Function) -> list[ir.Block]:
    """The blocks of its loops, and those between two loops."""
    blocks, before = function.blocks, 0
    while len(blocks) != before:
        before, labels = len(blocks), {block.label for block in blocks}
        targets = {label for block in blocks for label in block.successors()}
        blocks = [each for each in blocks if each.label in targets and not labels.isdisjoint(each.successors())]
    return blocks
