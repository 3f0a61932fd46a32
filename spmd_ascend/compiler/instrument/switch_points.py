"""Marks where a seed may switch to other work (workers/native/engine/schedule.h), and poisons local variables.

Method: there is a switch point before each access that may be to shared memory, so another party can come between a
read and the write that follows it. There is one in each loop too, so that no kernel keeps its worker for ever.

Source: our own.

Leaves alone: the inside of a copy and of most API calls, and the compiler's own atomics, which get no point.
Arrays of variable length are not poisoned.
"""

from __future__ import annotations

from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.pointers import Pointers


def instrument(
    module: ir.Module, functions: list[ir.Function], is_api: Callable[[str], bool] = lambda symbol: False
) -> None:
    """A call of a function that `is_api` picks counts as an access."""
    module.declare("declare void @spmd_may_switch() nounwind nomerge")
    for function in functions:
        _add_points(function, is_api)


def _add_points(function: ir.Function, is_api: Callable[[str], bool]) -> None:
    pointers = Pointers(function)

    def point(instruction: str) -> str:
        return f"call void @spmd_may_switch(){function.line_of(instruction)}"

    def before_access(instruction: str) -> list[str]:
        callee = ir.callee(instruction)
        if (callee.startswith("@_Z") and is_api(callee)) or pointers.accesses_shared(instruction):
            return [point(instruction), instruction]
        return [instruction]

    function.expand(before_access)
    for loop in loops.find(function):
        loop.header.instructions.insert(-1, point(loop.header.terminator))


def poison_locals(module: ir.Module, functions: list[ir.Function]) -> None:
    """Otherwise they would hold what was on the stack, which has addresses that differ from run to run."""

    def fill(instruction: str) -> list[str]:
        alloca, name = ir.as_alloca(instruction), ir.result(instruction) or ""
        if not alloca or alloca.has_count or name.startswith(ir.TEMPORARY_PREFIX):
            return [instruction]
        return [instruction, ir.memset(name, 0xFF, ir.size_of(alloca.type))]

    for function in functions:
        module.declare(ir.MEMSET_DECLARATION)
        function.expand(fill)
