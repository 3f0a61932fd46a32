"""Analyses the variables of flattened thread code (flattening.py), so that fission.py need keep few for each thread.

Method:
- A *register* is a scalar whose address is only loaded from and stored to. The other variables stay in memory.
- A register can be *rematerialised* if it is set once, from the thread's index and the launch's constants.
- A variable is *varying* unless it has the same value in all threads of a block, wherever they are together. A branch
  on a varying value makes the blocks up to its post-dominators *divergent*, and what is stored in those varies too.

Source: the last is the usual analysis (Coutinho et al., "Divergence Analysis and Optimizations", PACT 2011), but for
variables and not values.

Can miss: values that are in fact uniform. Whatever is loaded from GM or UB, or comes from a call that takes a pointer,
counts as varying.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers, type_sizes
from spmd_ascend.compiler.simt.flattening import FlatFunction

_THREAD_INDEX = "@spmd_threadIdx"
_CONSTANTS = {f"@spmd_{name}" for name in ("blockIdx", "blockDim", "gridDim", "block_idx", "block_num")}
_UB_VARIABLE = "@spmd_ub_variable"
_CANNOT_TRAP = {"add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor"}
_CANNOT_TRAP |= {"zext", "sext", "trunc", "icmp", "select", "getelementptr"}
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_MAX_REMATERIALISED = 32  # instructions for one variable
_MAX_SAVES = 400  # the optimiser's time grows much faster than their number


class ThreadVariables:
    def __init__(self, module: ir.Module, flat: FlatFunction, arguments: str) -> None:
        """`arguments` is the address of the launch's packed arguments."""
        self._module, self._flat, self._arguments = module, flat, arguments
        self._definitions = ir.definitions_in(flat.blocks)
        self._by_label = {block.label: block for block in flat.blocks}
        self._stores: dict[str, list[str]] = defaultdict(list)
        self._is_pure: dict[str, bool] = {}
        self.registers = self._find_registers()
        """The type of each."""
        self.rematerialised: dict[str, list[str]] = {}
        """The instructions that compute and store each. They may read the registers that come before it here."""
        for name, stores in self._stores.items():
            if name in self.registers and len(stores) == 1:
                self._try_to_rematerialise(name, stores[0])
        self.varying: set[str] = set()
        self.divergent: set[str] = set()
        """The labels of the blocks that some threads may run without the others."""
        self._find_varying()

    def written(self, instruction: str) -> str | None:
        """The variable that it killed whole."""
        if store := ir.as_store(instruction):
            name, size = ir.value_of(store.address), ir.size_of(store.type)
        elif (fill := ir.as_memory_intrinsic(instruction)) and not fill.is_copy:
            name, size = ir.value_of(fill.target), fill.size_value
        else:
            return None
        variable = self._flat.variables.get(name)
        return name if variable and size == ir.size_of(variable.type) else None

    def _find_registers(self) -> dict[str, str]:
        variables, escaped = self._flat.variables, set[str]()
        for instruction in ir.instructions_in(self._flat.blocks):
            if ir.as_load(instruction):
                continue
            used = [name for name in ir.locals_in(instruction) if name in variables]
            if name := self.written(instruction):
                self._stores[name].append(instruction)
                used.remove(name)
            escaped.update(used)
        return {
            name: variable.type
            for name, variable in variables.items()
            if name not in escaped and not type_sizes.is_aggregate(variable.type)
        }

    def _try_to_rematerialise(self, name: str, store: str) -> None:
        steps: dict[str, None] = {}
        if self._add_steps(store, steps, depth=0) and len(steps) <= _MAX_REMATERIALISED:
            self.rematerialised[name] = list(steps)

    def _add_steps(self, instruction: str, steps: dict[str, None], depth: int) -> bool:
        """Adds the instruction after those that it needs. Returns False if any of them cannot be repeated."""
        if depth > _MAX_REMATERIALISED or not self._can_be_repeated(instruction):
            return False
        for value in ir.used_values(instruction):
            definition = self._definitions.get(value)
            if definition and definition not in steps and not self._add_steps(definition, steps, depth + 1):
                return False
        steps[instruction] = None
        return True

    def _can_be_repeated(self, instruction: str) -> bool:
        if load := ir.as_load(instruction):
            base = pointers.base_of(load.address, self._definitions)
            return base in self.rematerialised or base in (self._arguments, _THREAD_INDEX, *_CONSTANTS)
        if ir.opcode(instruction) in _DIVISIONS and (division := ir.as_binary(instruction)):
            return (ir.integer(division.right) or 0) > 0
        is_harmless = ir.opcode(instruction) in _CANNOT_TRAP or ir.callee(instruction) == _UB_VARIABLE
        return is_harmless or ir.as_store(instruction) is not None

    def _is_same_for_all(self, call: str) -> bool:
        """Whether the call gives all threads the same result, if they give it the same arguments."""
        callee = ir.callee(call)
        if callee == _UB_VARIABLE:
            return True
        if callee not in self._is_pure:
            reached = self._module.reachable([callee])
            makes_pointers = any("inttoptr" in function.text() for function in self._module.definitions(reached))
            self._is_pure[callee] = not makes_pointers and not any(map(self._may_depend_on_thread, reached))
        return self._is_pure[callee] and not any("ptr" in argument for argument in ir.arguments(call))

    def _may_depend_on_thread(self, symbol: str) -> bool:
        return symbol.startswith("@llvm.frameaddress") or (self._module.is_hook(symbol) and symbol not in _CONSTANTS)

    def _varies(self, instruction: str) -> bool:
        for name in ir.used_values(instruction):
            is_in_memory = name in self._flat.variables and name not in self.registers
            if is_in_memory or name in self.varying:
                return True
        if load := ir.as_load(instruction):
            base = pointers.base_of(load.address, self._definitions)
            return base not in self.registers and base != self._arguments and base not in _CONSTANTS
        if (fill := ir.as_memory_intrinsic(instruction)) and not fill.is_copy:
            return False
        if ir.opcode(instruction) == "call":
            return not ir.callee(instruction) or not self._is_same_for_all(instruction)
        atomic = ir.as_atomic(instruction)
        return atomic.reads if atomic else ir.opcode(instruction) == "va_arg"

    def _find_varying(self) -> None:
        post_dominators = self._post_dominators()
        divergent_branches: set[str] = set()
        while True:
            found_before = len(self.varying) + len(self.divergent)
            for block in self._flat.blocks:
                self._find_varying_in(block)
                is_new_branch = block.label not in divergent_branches and len(self._onward(block)) > 1
                if is_new_branch and self._varies(block.terminator):
                    divergent_branches.add(block.label)
                    self._mark_divergent(block, joins=post_dominators[block.label] - {block.label})
            if len(self.varying) + len(self.divergent) == found_before:
                return

    def _find_varying_in(self, block: ir.Block) -> None:
        for instruction in block.instructions:
            variable = self.written(instruction)
            name = ir.result(instruction) or variable
            if not name or name in self.varying:
                continue
            if (variable and block.label in self.divergent) or self._varies(instruction):
                self.varying.add(name)

    def _onward(self, block: ir.Block) -> set[str]:
        """Its successors, except those that abort: a thread that faults takes all the others with it."""
        return {label for label in block.successors() if not self._by_label[label].aborts}

    def _mark_divergent(self, branch: ir.Block, joins: set[str]) -> None:
        seen, waiting = set(joins), [branch]
        while waiting:
            new = self._onward(waiting.pop()) - seen
            seen |= new
            self.divergent |= new
            waiting += (self._by_label[label] for label in new)

    def _post_dominators(self) -> dict[str, set[str]]:
        """A block that never reaches an end has none."""
        found: dict[str, set[str]] = {}
        is_changed = True
        while is_changed:
            is_changed = False
            for block in reversed(self._flat.blocks):
                onward = self._onward(block)
                of_successors = [found[label] for label in onward if label in found]
                if of_successors or not onward:
                    new = {block.label, *(set.intersection(*of_successors) if of_successors else ())}
                    is_changed |= new != found.get(block.label)
                    found[block.label] = new
        return defaultdict(set, found)

    def longest_lived(self, labels: Collection[str]) -> list[str]:
        """The registers that had better be in memory, so that few need to be saved at those blocks."""
        live = self.live_at_starts()
        saves = Counter(name for label in labels for name in live[label])
        total, names = saves.total(), []
        for name in sorted(saves, key=lambda name: (-saves[name], name)):
            if total <= _MAX_SAVES:
                break
            total -= saves[name]
            names.append(name)
        return names

    def live_at_starts(self) -> dict[str, set[str]]:
        """For each block, the registers that may be read before they are set."""
        live: dict[str, set[str]] = {}
        killed: dict[str, set[str]] = {}
        for block in self._flat.blocks:
            live[block.label], killed[block.label] = set(), set()
            for instruction in block.instructions:
                if name := self.written(instruction):
                    killed[block.label].add(name)
                else:
                    live[block.label] |= (self.registers.keys() & ir.locals_in(instruction)) - killed[block.label]
        is_changed = True
        while is_changed:
            is_changed = False
            for block in reversed(self._flat.blocks):
                for label in block.successors():
                    new = live[label] - killed[block.label] - live[block.label]
                    live[block.label] |= new
                    is_changed |= bool(new)
        return live
