"""For a cluster, has each store that may be to GM say which bytes it wrote (spmd/instructions/cluster.h).

DMA, the API's atomics and the scalar cache do so themselves.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers


def instrument(function: ir.Function, plain_stores: bool) -> None:
    """Without `plain_stores`, those are left to the scalar cache."""
    known = pointers.Pointers(function)

    def mark(instruction: str) -> list[str]:
        line = ir.debug_suffix(instruction) or function.any_line()
        if pointers.is_copy(instruction) or pointers.is_fill(instruction):
            hook = "@spmd_marked_copy" if pointers.is_copy(instruction) else "@spmd_marked_fill"
            arguments = ir.arguments(instruction)[:3]
            is_marked = plain_stores and known.is_shared(arguments[0])
            return [f"call void {hook}({', '.join(arguments)}){line}" if is_marked else instruction]
        before, written = _stores(instruction, plain_stores)
        written = [(address, size) for address, size in written if known.is_shared(address)]
        return [
            *(f"call void {before}({address}){line}" for address, _ in written),
            instruction,
            *(f"call void @spmd_has_stored({address}, i64 {size}){line}" for address, size in written),
        ]

    function.expand(mark)


def _stores(instruction: str, plain_stores: bool) -> tuple[str, list[tuple[str, int | str]]]:
    """The hook that goes before it, and the address and size of each thing that it stores."""
    if (atomic := pointers.atomic(instruction)) and atomic.writes:
        return "@spmd_will_update", [(atomic.address, ir.size_of(atomic.type))]
    if plain_stores and (access := ir.access(instruction)) and access.is_store:
        return "@spmd_will_store", [(access.address, _stored_bytes(access.type))]
    return "", []


def _stored_bytes(type_: str) -> int | str:
    """An odd integer, or a vector of three, stores less than its type takes in an array."""
    if integer := re.fullmatch(r"i(\d+)", type_):
        return -(-int(integer[1]) // 8)
    if vector := re.fullmatch(r"<(\d+) x (\w+)>", type_):
        return ir.size_of(f"[{vector[1]} x {vector[2]}]")
    return ir.size_of(type_)
