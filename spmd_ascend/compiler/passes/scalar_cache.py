"""Sends the scalar unit's loads and stores of GM through its cache.

Pointers carry no address space, so each access that might be to GM tests its address
(native/include/spmd/language/hooks.h).
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers


def instrument(function: ir.Function) -> None:
    known = pointers.Pointers(function)
    spares: dict[str, str] = {}

    def through_cache(instruction: str) -> list[str]:
        if not any(
            map(known.is_shared, pointers.read_addresses(instruction) + pointers.written_addresses(instruction))
        ):
            return [instruction]
        line = ir.debug_suffix(instruction) or function.any_line()
        access = ir.access(instruction)
        if access is None:
            hook = "@spmd_scalar_copy" if pointers.is_copy(instruction) else "@spmd_scalar_fill"
            return [f"call void {hook}({', '.join(ir.arguments(instruction)[:3])}){line}"]
        if access.type not in spares:
            spares[access.type] = function.temporary("spare")
        operands, size = f"{access.address}, ptr {spares[access.type]}", f"i64 {ir.size_of(access.type)}"
        place = function.temporary("place")
        moved = ir.with_address(instruction, f"ptr {place}")
        if not access.is_store:
            return [f"{place} = call ptr @spmd_scalar_source({operands}, {size}){line}", moved]
        return [
            f"{place} = call ptr @spmd_scalar_target({operands}){line}",
            moved,
            f"call void @spmd_scalar_stored({operands}, {size}){line}",
        ]

    function.expand(through_cache)
    function.at_entry(*(f"{name} = alloca {type_}, align 32" for type_, name in spares.items()))
