"""For a cluster, has each store that may be to GM say which bytes it wrote.

Method: a hook goes before and after each store and atomic that may be to shared memory, and hooks take the place of
copies and fills (workers/native/include/spmd/instructions/cluster.h).

Source: our own. Comparing pages instead would merge two nodes' stores to one word into a value that neither stored.

Leaves alone: the emulator's code in `spmd::`. So DMA, the API's atomics and the scalar cache mark their own stores.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import type_sizes
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit


def instrument(unit: Unit, module: ir.Module, roots: list[str], plain_stores: bool) -> None:
    """Without `plain_stores`, only atomics are marked, and the rest is left to the scalar cache."""
    # Unlike other passes, this one edits the API's functions too, as they may store through their arguments.
    for function in module.definitions(module.reachable(roots)):
        if not module.is_internal(function.name) or not unit.is_left_alone(function.name):
            _mark_stores(function, plain_stores)


def _mark_stores(function: ir.Function, plain_stores: bool) -> None:
    pointers = Pointers(function)

    def between_hooks(instruction: str, first_hook: str, address: str, size: int | str) -> list[str]:
        line = function.line_of(instruction)
        return [
            f"call void {first_hook}({address}, i64 {size}){line}",
            instruction,
            f"call void @spmd_has_stored({address}, i64 {size}){line}",
        ]

    def mark(instruction: str) -> list[str]:
        if (atomic := ir.as_atomic(instruction)) and atomic.writes and pointers.is_shared(atomic.address):
            return between_hooks(instruction, "@spmd_will_update", atomic.address, ir.size_of(atomic.type))
        if not plain_stores:
            return [instruction]
        if (store := ir.as_store(instruction)) and pointers.is_shared(store.address):
            return between_hooks(instruction, "@spmd_will_store", store.address, type_sizes.stored_bytes(store.type))
        if (intrinsic := ir.as_memory_intrinsic(instruction)) and pointers.is_shared(intrinsic.target):
            hook = "@spmd_marked_copy" if intrinsic.is_copy else "@spmd_marked_fill"
            return [f"call void {hook}({intrinsic.argument_list}){function.line_of(instruction)}"]
        return [instruction]

    function.expand(mark)
