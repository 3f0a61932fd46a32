"""What is known of the variables of flattened thread code (flattening.py).

- A *register* is a scalar whose address is only loaded from and stored to. The others stay in memory.
- One with a *recipe* is set once, from the thread's index and the launch's constants, so it can be computed again.
- One that does not *vary* has the same value in all threads of a block, wherever they are together. The analysis is the
  usual one (Coutinho et al., "Divergence Analysis and Optimizations", PACT 2011), but for variables and not values.
"""

from __future__ import annotations

import re
from collections import defaultdict

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers
from spmd_ascend.compiler.simt.flattening import Flat

_THREAD_INDEX = "@spmd_threadIdx"
_CONSTANTS = {f"@spmd_{name}" for name in ("blockIdx", "blockDim", "gridDim", "block_idx", "block_num")}
_UB_VARIABLE = "@spmd_ub_variable"
_CANNOT_TRAP = re.compile(
    r"(add|sub|mul|shl|lshr|ashr|and|or|xor|zext|sext|trunc|icmp|select|getelementptr) "
    r"|[su](div|rem) .*?, [1-9]\d*(,|$)"
)
_MAX_RECIPE = 32


class Variables:
    def __init__(self, module: ir.Module, flat: Flat, arguments: str) -> None:
        self._module, self._flat, self._arguments = module, flat, arguments
        self._definitions = {n: each for b in flat.blocks for each in b.instructions if (n := ir.result(each))}
        self._by_label = {block.label: block for block in flat.blocks}
        self._stores: dict[str, list[str]] = defaultdict(list)
        self._is_pure: dict[str, bool] = {}
        self.registers = self._find_registers()
        self.recipes: dict[str, list[str]] = {}
        for name, stores in self._stores.items():
            if name in self.registers and len(stores) == 1:
                self._find_recipe(name, stores[0])
        self.varying: set[str] = set()
        self.divergent: set[str] = set()
        """The labels of the blocks that some threads may run without the others."""
        self._find_varying()

    def written(self, instruction: str) -> str | None:
        """The variable that it sets whole."""
        if (access := ir.access(instruction)) and access.is_store:
            name, size = ir.value_of(access.address), ir.size_of(access.type)
        elif pointers.is_fill(instruction):
            target, _, size, _ = ir.arguments(instruction)
            name, size = ir.value_of(target), size.removeprefix("i64 ")
        else:
            return None
        return name if name in self._flat.variables and size == ir.size_of(self._flat.variables[name][0]) else None

    def _find_registers(self) -> dict[str, str]:
        variables, escaped = self._flat.variables, set[str]()
        for instruction in (each for block in self._flat.blocks for each in block.instructions):
            used, access = [name for name in ir.locals_in(instruction) if name in variables], ir.access(instruction)
            if name := self.written(instruction):
                self._stores[name].append(instruction)
                used.remove(name)
            elif access and not access.is_store:
                continue
            escaped.update(used)
        return {
            name: type_
            for name, (type_, _) in variables.items()
            if name not in escaped and not type_.startswith(("[", "{", "%", "<{"))
        }

    def _base(self, address: str) -> str:
        value = ir.value_of(address)
        while ir.opcode(self._definitions.get(value, "")) == "getelementptr":
            value = ir.value_of(ir.split(self._definitions[value])[1])
        return value

    def _find_recipe(self, name: str, store: str) -> None:
        """A recipe is the instructions that end in its store. It may read the variables whose recipes came before."""
        steps: dict[str, None] = {}
        if self._add_steps(store, steps, depth=0) and len(steps) <= _MAX_RECIPE:
            self.recipes[name] = list(steps)

    def _add_steps(self, instruction: str, steps: dict[str, None], depth: int) -> bool:
        if depth > _MAX_RECIPE or not self._can_be_repeated(instruction):
            return False
        for value in ir.locals_in(ir.operation(instruction)):
            definition = self._definitions.get(value)
            if definition and definition not in steps and not self._add_steps(definition, steps, depth + 1):
                return False
        steps[instruction] = None
        return True

    def _can_be_repeated(self, instruction: str) -> bool:
        access = ir.access(instruction)
        if access is None:
            return ir.callee(instruction) == _UB_VARIABLE or bool(_CANNOT_TRAP.match(ir.operation(instruction)))
        base = self._base(access.address)
        return access.is_store or base in self.recipes or base in (self._arguments, _THREAD_INDEX, *_CONSTANTS)

    def _is_same_for_all(self, call: str) -> bool:
        """Given the same arguments."""
        callee = ir.callee(call) or ""
        if callee == _UB_VARIABLE:
            return True
        if callee not in self._is_pure:
            self._is_pure[callee] = not any(
                each.startswith("@llvm.frameaddress") or (self._module.is_hook(each) and each not in _CONSTANTS)
                for each in self._module.reachable([callee])
            ) and not any(
                "inttoptr" in each.text() for each in self._module.definitions(self._module.reachable([callee]))
            )
        return self._is_pure[callee] and not any("ptr" in each for each in ir.arguments(call))

    def _varies(self, instruction: str) -> bool:
        operands = ir.locals_in(ir.operation(instruction))
        if any(
            name in self.varying or (name in self._flat.variables and name not in self.registers) for name in operands
        ):
            return True
        if (access := ir.access(instruction)) and not access.is_store:
            base = self._base(access.address)
            return base not in self.registers and base != self._arguments and base not in _CONSTANTS
        if pointers.is_fill(instruction):
            return False
        if ir.opcode(instruction) == "call":
            return not ir.callee(instruction) or not self._is_same_for_all(instruction)
        return ir.opcode(instruction) in ("atomicrmw", "cmpxchg", "va_arg") or " load atomic " in instruction

    def _find_varying(self) -> None:
        later = self._post_dominators()
        branches: set[str] = set()
        size = -1
        while size != (size := len(self.varying) + len(self.divergent)):
            for block in self._flat.blocks:
                for instruction in block.instructions:
                    target = self.written(instruction)
                    name = ir.result(instruction) or target
                    if (
                        name
                        and name not in self.varying
                        and ((target and block.label in self.divergent) or self._varies(instruction))
                    ):
                        self.varying.add(name)
                if (
                    block.label not in branches
                    and len(self._onward(block)) > 1
                    and self._varies(block.instructions[-1])
                ):
                    branches.add(block.label)
                    self._spread(block, later[block.label] - {block.label})

    def _onward(self, block: ir.Block) -> set[str]:
        """A thread that faults takes all the others with it."""
        return {
            each for each in block.successors() if ir.opcode(self._by_label[each].instructions[-1]) != "unreachable"
        }

    def _spread(self, branch: ir.Block, joins: set[str]) -> None:
        seen, waiting = set(joins), [branch]
        while waiting:
            new = self._onward(waiting.pop()) - seen
            seen |= new
            self.divergent |= new
            waiting += map(self._by_label.__getitem__, new)

    def _post_dominators(self) -> dict[str, set[str]]:
        """A block that never reaches an end has none."""
        later: dict[str, set[str]] = {}
        is_changed = True
        while is_changed:
            is_changed = False
            for block in reversed(self._flat.blocks):
                onward = self._onward(block)
                known = [later[each] for each in onward if each in later]
                if known or not onward:
                    new = {block.label, *(set.intersection(*known) if known else ())}
                    is_changed |= new != later.get(block.label)
                    later[block.label] = new
        return defaultdict(set, later)

    def live_at_starts(self) -> dict[str, set[str]]:
        """For each block, the registers that may be read before they are set."""
        live: dict[str, set[str]] = {}
        sets: dict[str, set[str]] = {}
        for block in self._flat.blocks:
            live[block.label], sets[block.label] = set(), set()
            for instruction in block.instructions:
                if name := self.written(instruction):
                    sets[block.label].add(name)
                else:
                    live[block.label] |= (self.registers.keys() & ir.locals_in(instruction)) - sets[block.label]
        is_changed = True
        while is_changed:
            is_changed = False
            for block in reversed(self._flat.blocks):
                for label in block.successors():
                    new = live[label] - sets[block.label] - live[block.label]
                    live[block.label] |= new
                    is_changed |= bool(new)
        return live
