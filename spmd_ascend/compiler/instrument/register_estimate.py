"""Estimates the registers and the stack that a SIMT thread needs. The vendor's compiler alone knows the real figures.

Method: the thread's code is optimised as one function, with no vector instructions. The estimate is the most 32-bit
words that are live at any point in it, by the usual backward analysis of liveness. Variables that the optimiser has
left in memory are on the stack.

Source: our own.

Leaves out: predicates, the addresses of static arrays, and values that can be worked out from the arguments where they
are needed, unless a loop needs them. Of the maths library's own registers, only those of trigonometry are counted.
"""

from __future__ import annotations

import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from host_runtime.findings import Location
from host_runtime.program import ThreadNeeds
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.instrument import profile_hooks
from spmd_ascend.compiler.ir import type_sizes
from spmd_ascend.compiler.ir.debug_info import GLUE_NAME, DebugInfo
from spmd_ascend.compiler.ir.pointers import Pointers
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

_UB, _STATIC_OFFSETS = "@spmd_ub", "@spmd_static_offsets"
_WORD_BYTES = 4
_POINTER_WORDS = 2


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
    profile_hooks.silence_atomics(module)
    module.internalize(name for name in module.reachable(names) if name in module.functions and name not in names)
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
        self._types = type_sizes.TypeSizes(text)

    def needs(self, unit: Unit, root: str, name: str) -> ThreadNeeds:
        functions = self._module.definitions(self._module.reachable([name]))
        pressures = [pressure for function in functions for pressure in self._pressures(function)]
        registers = max(words for words, _ in pressures)
        lines = (self._users_line(unit, instruction) for words, instruction in pressures if words == registers)
        bound, reason = declarations.thread_bound(unit.tags[root])
        peak = next(filter(None, lines), unit.location(root))
        return ThreadNeeds(bound, reason, registers + _ALWAYS_TAKEN, peak, sum(map(self._stack_bytes, functions)))

    def _users_line(self, unit: Unit, instruction: str) -> Location | None:
        node = self._debug.attached(instruction)
        while node:
            location, scope = self._debug.location(node), self._debug.node(node.get("scope"))
            if location.line and location.file in unit.sources and GLUE_NAME not in scope.get("name", ""):
                return location
            node = self._debug.node(node.get("inlinedAt"))
        return None

    def _stack_bytes(self, function: ir.Function) -> int:
        """The variables of calls that were inlined have lifetimes, and share their space."""
        sizes = {name: self._types.size(type_) for name, type_ in Pointers(function).variables.items()}
        marks = [call for call in function.instructions() if ir.callee(call).startswith("@llvm.lifetime.")]
        marked = [ir.value_of(ir.arguments(mark)[-1]) for mark in marks]
        live = sizes.keys() - marked
        most = sum(sizes[name] for name in live)
        for mark, variable in zip(marks, marked, strict=True):
            if ".start" in ir.callee(mark):
                live.add(variable)
            else:
                live.discard(variable)
            most = max(most, sum(sizes.get(name, 0) for name in live))
        return most

    def _words(self, instruction: str) -> int:
        """The size of its result."""
        opcode = ir.opcode(instruction)
        if opcode in ("icmp", "fcmp", "alloca"):
            return 0
        if opcode == "getelementptr":
            return _POINTER_WORDS
        if opcode in ("extractelement", "extractvalue"):
            return 1
        type_ = type_sizes.guess_result_type(instruction)
        return 0 if type_ == "i1" else math.ceil(self._types.size(type_) / _WORD_BYTES)

    def _weights(self, function: ir.Function) -> dict[str, int]:
        """The words that each value takes while it is live. Those that take none are left out."""
        pointers = Pointers(function)
        in_loops = {name for code in ir.instructions_in(_looping(function)) for name in ir.locals_in(code)}
        parameters = map(ir.value_of, function.parameters)
        weights = {name: _POINTER_WORDS for name in parameters if name != entries.ARGUMENTS}
        constant, uniform = set[str](), {entries.ARGUMENTS}
        for name, instruction in pointers.definitions.items():
            operands = {value for value in ir.used_values(instruction) if value not in self._types.structs}
            is_constant, is_uniform = operands <= constant, operands <= uniform
            if load := ir.as_load(instruction):
                base = pointers.base(load.address)
                is_in_offsets = ir.globals_in(pointers.definitions.get(base, "")) == [_STATIC_OFFSETS]
                is_of_launch = base == entries.ARGUMENTS or (base.startswith("@") and base != "@spmd_threadIdx")
                is_constant = is_constant and (base in (_UB, _STATIC_OFFSETS) or is_in_offsets)
                is_uniform = is_uniform and (is_constant or is_of_launch)
            elif ir.opcode(instruction) == "phi" or ir.callee(instruction):
                is_constant = is_uniform = False
            if is_constant:
                constant.add(name)
            if is_uniform:
                uniform.add(name)
            weights[name] = 0 if is_constant or (is_uniform and name not in in_loops) else self._words(instruction)
        return {name: words for name, words in weights.items() if words}

    def _pressures(self, function: ir.Function) -> Iterator[tuple[int, str]]:
        """The words that are live at each instruction."""
        weights = self._weights(function)
        live_in: dict[str, set[str]] = {block.label: set() for block in function.blocks}
        for_phis: dict[str, set[str]] = {block.label: set() for block in function.blocks}
        for phi in filter(None, map(ir.as_phi, function.instructions())):
            for value, predecessor in phi.incoming:
                if value in weights:
                    for_phis[predecessor[1:]].add(value)

        def backwards(block: ir.Block) -> Iterator[tuple[set[str], str]]:
            live = for_phis[block.label].union(*(live_in[label] for label in block.successors()))
            for instruction in reversed(block.instructions):
                yield live, instruction
                live.discard(ir.result(instruction) or "")
                if ir.opcode(instruction) != "phi":
                    live.update(weights.keys() & ir.used_values(instruction))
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
                inside = _TRIGONOMETRY_REGISTERS if _TRIGONOMETRY.match(ir.callee(instruction)) else 0
                yield sum(weights[name] for name in live) + inside, instruction


def _looping(function: ir.Function) -> list[ir.Block]:
    """The blocks of its loops, and those between two loops: what is left when blocks with a loose end are dropped."""
    blocks, before = function.blocks, 0
    while len(blocks) != before:
        before, labels = len(blocks), {block.label for block in blocks}
        targets = {label for block in blocks for label in block.successors()}
        blocks = [block for block in blocks if block.label in targets and not labels.isdisjoint(block.successors())]
    return blocks
