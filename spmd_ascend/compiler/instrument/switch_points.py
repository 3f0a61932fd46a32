"""Marks where a seed may switch to other work (workers/native/engine/schedule.h), and poisons local variables.

There is a point before each access that may be to shared memory, so another party can come between a read and the
write that follows it. There is one in each loop too, so that no kernel keeps its worker for ever.
"""

from __future__ import annotations

from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, pointers


def instrument(
    module: ir.Module, functions: list[ir.Function], is_api: Callable[[str], bool] = lambda symbol: False
) -> None:
    """A call of a function that `is_api` picks counts as an access."""
    module.declare("declare void @spmd_may_switch() nounwind nomerge")
    for function in functions:
        _add_points(function, is_api)


def _add_points(function: ir.Function, is_api: Callable[[str], bool]) -> None:
    known = pointers.Pointers(function)

    def point(instruction: str) -> str:
        return f"call void @spmd_may_switch(){ir.debug_suffix(instruction) or function.any_line()}"

    def before_access(instruction: str) -> list[str]:
        addresses = pointers.read_addresses(instruction) + pointers.written_addresses(instruction)
        callee = ir.callee(instruction) or ""
        calls_api = callee.startswith("@_Z") and is_api(callee)
        return [point(instruction)] * (calls_api or any(map(known.is_shared, addresses))) + [instruction]

    function.expand(before_access)
    for loop in loops.find(function):
        loop.header.instructions.insert(-1, point(loop.header.instructions[-1]))


def poison_locals(module: ir.Module, function: ir.Function) -> None:
    """Otherwise they would hold what was on the stack, which has addresses that differ from run to run."""
    module.declare(ir.MEMSET_DECLARATION)

    def fill(instruction: str) -> list[str]:
        name = ir.result(instruction) or ""
        if ir.opcode(instruction) != "alloca" or name.startswith("%spmd."):
            return [instruction]
        type_, *rest = ir.split(ir.operation(instruction).removeprefix("alloca "))
        has_fixed_size = rest[0].startswith("align")
        return [instruction] + [ir.memset(name, 0xFF, ir.size_of(type_))] * has_fixed_size

    function.expand(fill)
