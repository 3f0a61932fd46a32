"""Sends the scalar unit's loads and stores of GM through its cache.

Method: pointers carry no address space, so each access that may be to shared memory calls a hook that tests its address
(workers/native/include/spmd/language/hooks.h). For GM, the access itself goes to a local variable, which the hook fills
from the cache or hands to it.

Source: the vendor's manual describes the cache. The method is our own.

Leaves alone: atomics, and the emulator's own code, which calls the cache itself.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.pointers import Pointers


def instrument(functions: list[ir.Function]) -> None:
    for function in functions:
        _instrument(function)


def _instrument(function: ir.Function) -> None:
    pointers = Pointers(function)
    spares: dict[str, str] = {}  # the local variable for each type

    def through_cache(instruction: str) -> list[str]:
        if not pointers.accesses_shared(instruction):
            return [instruction]
        line = function.line_of(instruction)
        if intrinsic := ir.as_memory_intrinsic(instruction):
            hook = "@spmd_scalar_copy" if intrinsic.is_copy else "@spmd_scalar_fill"
            return [f"call void {hook}({intrinsic.argument_list}){line}"]
        access = ir.as_access(instruction)
        assert access
        if access.type not in spares:
            spares[access.type] = function.temporary("spare")
        operands, size = f"{access.address}, ptr {spares[access.type]}", f"i64 {ir.size_of(access.type)}"
        address = function.temporary("place")
        moved = ir.with_address(instruction, f"ptr {address}")
        if not access.is_store:
            return [f"{address} = call ptr @spmd_scalar_source({operands}, {size}){line}", moved]
        return [
            f"{address} = call ptr @spmd_scalar_target({operands}){line}",
            moved,
            f"call void @spmd_scalar_stored({operands}, {size}){line}",
        ]

    function.expand(through_cache)
    function.at_entry(*(f"{name} = alloca {type_}, align 32" for type_, name in spares.items()))
