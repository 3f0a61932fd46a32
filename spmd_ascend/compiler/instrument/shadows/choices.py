"""Finds the branches that only choose between values, as in `best = other < best ? other : best`.

In a reduction by shuffles, lanes whose results nobody wants may read from lanes that are absent. To branch on such a
value is then no mistake, as long as the branch does nothing but set variables. Those take the value's origin where the
sides meet again, and it is reported only if it gets further, as for a choice that needs no branch.

Source: our own.

Can miss: what a side stores to a member, or through a pointer, keeps its own origin.
"""

from __future__ import annotations

from collections import defaultdict

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, Emitter
from spmd_ascend.compiler.instrument.shadows.plan import Plan
from spmd_ascend.compiler.instrument.shadows.variables import Variables
from spmd_ascend.compiler.ir.pointers import Pointers


class Choices:
    """For one function. A *join* is the label of a block where the sides of such branches meet."""

    def __init__(self, emitter: Emitter, pointers: Pointers, variables: Variables, plan: Plan) -> None:
        self._emitter, self._pointers, self._variables, self._flow = emitter, pointers, variables, plan.flow
        self._joins: dict[str, str] = {}
        """That of each block that ends in such a branch."""
        self._stores: dict[str, dict[ir.Access, None]] = defaultdict(dict)
        self._origins: dict[str, str] = {}
        """For each join, the variable that has the highest origin of its branches."""
        for block in emitter.function.blocks:
            if (emitter.function.name, ir.branch_condition(block.terminator)) in plan.flow.shuffled:
                self._find_join(block)

    def _find_join(self, branch: ir.Block) -> None:
        """Clang lays blocks out in the source's order, so one pass forward finds where all ways have met."""
        blocks = self._emitter.function.blocks
        ahead, stores = set(branch.successors()), list[ir.Access]()
        for block in blocks[blocks.index(branch) + 1 :]:
            if ahead == {block.label}:
                self._joins[branch.label] = block.label
                self._stores[block.label].update(dict.fromkeys(store._replace(stored="") for store in stores))
                return
            if block.label in ahead:
                if not block.successors() or any(map(self._has_effect, block.instructions)):
                    return
                stores += filter(None, map(ir.as_store, block.instructions))
                ahead = (ahead - {block.label}).union(block.successors())

    def _has_effect(self, instruction: str) -> bool:
        if self._pointers.writes_shared(instruction):
            pointer = ir.value_of(ir.written_address(instruction) or "")
            return (self._emitter.function.name, pointer) not in self._flow.local_pointers
        return ir.callee(instruction).startswith("@_Z") and ir.result(instruction) is None

    def before_branch(self, block: ir.Block) -> None:
        emitter = self._emitter
        origin = emitter.shadow_of(ir.branch_condition(block.terminator) or "0").origin
        join = self._joins.get(block.label)
        if join is None or origin == GOOD:
            emitter.check_use(origin, is_address=False)
            return
        if join not in self._origins:
            self._origins[join] = emitter.new_variable("i8", 1)
            emitter.at_entry.append(f"store i8 0, ptr {self._origins[join]}")
        origins = emitter.ask("i8", "choice", f"i8 {origin}"), emitter.value(f"load i8, ptr {self._origins[join]}")
        emitter.out.append(f"store i8 {emitter.highest(origins)}, ptr {self._origins[join]}")

    def end_at(self, block: ir.Block) -> None:
        """To be called after the block's phis."""
        emitter, variables = self._emitter, self._variables
        if block.label not in self._origins:
            return
        origin = emitter.value(f"load i8, ptr {self._origins[block.label]}")
        emitter.out.append(f"store i8 0, ptr {self._origins[block.label]}")
        for phi in block.instructions[: block.first_after_phis()]:
            shadow = emitter.shadow_of(name := ir.result(phi) or "")
            emitter.shadows[name] = shadow._replace(origin=emitter.highest([shadow.origin, origin]))
        for store in self._stores[block.label]:
            if ir.value_of(store.address) in variables.own:
                planes = variables.planes_at(store.address, only_origins=True)
                variables.fill(planes, emitter.highest([variables.load_origin(planes), origin]), ir.size_of(store.type))
