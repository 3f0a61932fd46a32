"""Lets a debugger stop in threads that run as loops, which they do under a seed, and read their variables.

Method: each of the source's variables is kept in an array, and never in a register. Wherever a thread starts or comes
back, it stores the address of its element in a slot, and the debugger is told to look through that slot. A line can be
in several regions, and gdb stops at only one address of a line in each call. So each region counts as one call.

Source: our own.

Leaves alone: the variables of lanes other than the running one, which the debugger cannot be asked for.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import debug_info
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.region_loops import REGION_LABEL
from spmd_ascend.compiler.simt.sync_points import SyncPoints


def keep_in_arrays(flat: FlatFunction, points: SyncPoints) -> dict[str, str]:
    """Call it once all points and pauses are there. Returns the slots, each with its debug record."""
    slots = {variable: flat.new_name("slot") for variable in flat.declarations}
    stops = (block for block in flat.blocks if block.label in points.by_label or block.label in points.pauses)
    starts = {flat.blocks[0].label, *(label for stop in stops for label in stop.successors())}
    for block in flat.blocks:
        if block.label in starts and block.label not in points.by_label:
            block.instructions[:0] = (f"store ptr {variable}, ptr {slot}" for variable, slot in slots.items())
    return {slot: debug_info.declared_through(flat.declarations[variable], slot) for variable, slot in slots.items()}


def describe_regions(module: ir.Module, function: ir.Function, slots: dict[str, str]) -> None:
    """For the function that region_loops.py has written."""
    lines = None
    for block in function.blocks:
        if block.label.startswith(REGION_LABEL):
            lines = debug_info.RepeatedLines(module)
            block.instructions[:0] = slots.values()
        if lines:
            block.instructions = [lines.apply(instruction) for instruction in block.instructions]
    function.at_entry(*(f"{slot} = alloca ptr" for slot in slots))
