"""For `profile`, cuts flattened thread code at each access and branch too (sync_points.py).

Method: each of the profiler's hooks (instrument/profile_hooks.py) becomes a synchronisation point. Before it, each lane
posts its address, or the side of the branch that it takes. After it, one call counts for all the lanes that are there
(workers/native/include/spmd/simt/counted_regions.h). The hook of an access that inlining shows to be of a local
variable is dropped.

Source: our own.

Can miss: a local variable that is reached through a pointer in a struct, such as a lambda's capture. Its hook counts
nothing, so that costs only speed.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.reconvergence import COUNTED, COUNTED_ACCESS, COUNTED_ATOMIC, COUNTED_BRANCH
from spmd_ascend.compiler.simt.sync_points import STATE, THREAD, SyncPoint, SyncPoints, first_call
from workers.abi import REGION_STUCK, StopKind

CONDITION = "@spmd_counted_condition"
"""After the point of a branch with two sides, the call that gives a lane the condition that it has posted."""

_UNSEEN_CALLS = ("@llvm.", "@spmd_counted_", "@spmd_regions_post", "@spmd_ub_variable")

SHORT = 200
"""The most instructions that are worth copying, to save a point or to vectorise a loop."""


class CountedPoints(SyncPoints):
    def __init__(self, flat: FlatFunction, any_line: str) -> None:
        _drop_local_accesses(flat)
        if sum(ir.callee(instruction) in COUNTED for instruction in ir.instructions_in(flat.blocks)) >= REGION_STUCK:
            raise ir.Unsuitable
        super().__init__(flat, any_line)
        self.counts: dict[str, str] = {}
        """For the label of each hook's point, the call that counts for the warp."""
        for block in list(flat.blocks):
            while (index := first_call(block, COUNTED)) is not None:
                block = self._replace_hook(block, index)
        flat.demote_values()

    def _replace_hook(self, block: ir.Block, index: int) -> ir.Block:
        hook = block.instructions[index]
        kind = StopKind.BRANCH if ir.callee(hook) == COUNTED_BRANCH else StopKind.ACCESS
        line, (post, count) = ir.debug_suffix(hook) or self._any_line, _calls_for(hook)
        block.instructions[index] = post + line
        rest = self._cut(block, index + 1, SyncPoint(kind, line))
        self.counts[block.successors()[0]] = count + line
        if kind is StopKind.BRANCH and ir.opcode(rest.terminator) == "br":
            condition, again = ir.branch_condition(rest.terminator) or "", self._flat.new_name("v")
            rest.instructions[-1:] = [
                f"{again} = call zeroext i1 {CONDITION}(ptr {STATE}, ptr {THREAD}){line}",
                ir.replace_locals(rest.terminator, {condition: again}),
            ]
        return rest

    def _may_run_ahead(self, start: ir.Block) -> bool:
        """Whether the code from there to the next points is short, and has no effect that another lane could see."""
        instructions = list(ir.instructions_in(self.region(start)[0]))
        return len(instructions) <= SHORT and not any(map(_may_be_seen, instructions))


def _may_be_seen(instruction: str) -> bool:
    """An access to GM or UB is not asked about, as it comes straight after its point."""
    if ir.opcode(instruction) == "call":
        return not ir.callee(instruction).startswith(_UNSEEN_CALLS)
    return ir.as_atomic(instruction) is not None


def _calls_for(hook: str) -> tuple[str, str]:
    """The one that each lane makes before the point, and the one that the warp makes after it."""
    lane, warp = f"ptr {STATE}, ptr {THREAD}", f"ptr {STATE}"
    values = [ir.value_in(argument) for argument in ir.arguments(hook)]
    if ir.callee(hook) == COUNTED_BRANCH:
        return f"call void @spmd_counted_post_side({lane}, i32 {values[0]})", f"call void @spmd_counted_branch({warp})"
    address, size = values[:2]
    post_address = f"call void @spmd_counted_post_address({lane}, ptr {address})"
    if ir.callee(hook) == COUNTED_ATOMIC:
        return post_address, f"call void @spmd_counted_atomic({warp}, i64 {size})"
    alignment, flags = values[2:]
    if not size.startswith("%"):
        return post_address, f"call void @spmd_counted_access({warp}, i64 {size}, i64 {alignment}, i32 {flags})"
    post_range = f"call void @spmd_counted_post_range({lane}, ptr {address}, i64 {size})"
    return post_range, f"call void @spmd_counted_ranges({warp}, i64 {alignment}, i32 {flags})"


def _drop_local_accesses(flat: FlatFunction) -> None:
    """A callee cannot know that its `this` or its reference is a variable of the caller's, but the flat code can."""
    definitions, held = ir.definitions_in(flat.blocks), _pointers_set_once(flat)

    def is_local(address: str) -> bool:
        followed = set()
        while (base := pointers.base_of(address, definitions)) not in flat.variables:
            load = ir.as_load(definitions.get(base, ""))
            variable = ir.value_of(load.address) if load else ""
            if variable not in held or variable in followed:
                return base.startswith("@")
            followed.add(variable)
            address = held[variable]
        return True

    for block in flat.blocks:
        block.instructions = [
            instruction
            for instruction in block.instructions
            if ir.callee(instruction) != COUNTED_ACCESS or not is_local(ir.arguments(instruction)[0])
        ]


def _pointers_set_once(flat: FlatFunction) -> dict[str, str]:
    """The value of each pointer variable that one store sets, and that is otherwise only loaded."""
    candidates = {name for name, variable in flat.variables.items() if variable.type == "ptr"}
    held: dict[str, str] = {}
    others: set[str] = set()
    for instruction in ir.instructions_in(flat.blocks):
        if ir.as_load(instruction):
            continue
        used = [name for name in ir.locals_in(instruction) if name in candidates]
        store = ir.as_store(instruction) if used else None
        if store and (variable := ir.value_of(store.address)) in candidates and variable not in held:
            held[variable] = store.stored
            used.remove(variable)
        others.update(used)
    return {variable: value for variable, value in held.items() if variable not in others}
