"""Gives the C API's address registers the iteration numbers of the loops around them.

`asc_update_addr_reg_b32(stride)` names no index, because the hardware's loops step the register. Its default arguments
call `spmd_loop_index(depth)` in the caller, where 0 is the innermost loop.

Method: each such call becomes that loop's count of finished iterations, or 0 if there is no such loop. The vendor's
compiler inlines all that a SIMD VF calls, so a callee gets the indices of the loops around its call as more parameters.

Source: the vendor's manual describes the registers. The method is our own.

Leaves alone: all but the four innermost loops, as a register has four strides at most.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops

_INDEX = "@spmd_loop_index"
_DEPTH = 4


def instrument(module: ir.Module, vfs: list[str]) -> None:
    if _INDEX not in module.functions or not module.is_hook(_INDEX):
        return
    users = module.leading_to([_INDEX], module.reachable(vfs))
    for function in module.definitions(sorted(users)):
        outer = ["0"] * _DEPTH
        if function.name not in vfs:
            outer = [function.temporary("outer") for _ in outer]
            function.set_parameters([*function.parameters, *(f"i64 {index}" for index in outer)])
        _resolve(function, outer, users)


def _resolve(function: ir.Function, outer: list[str], users: set[str]) -> None:
    counters = [(loop, loops.count_iterations(function, loop)[0]) for loop in reversed(loops.find(function))]

    def replace(instruction: str, around: list[str]) -> list[str]:
        callee = ir.callee(instruction)
        if callee not in users:
            return [instruction]
        code, indices = [], []
        for counter in around:
            count, index = function.temporary("count"), function.temporary("index")
            code += [f"{count} = load i64, ptr {counter}", f"{index} = sub i64 {count}, 1"]
            indices.append(index)
        indices, given = (indices + outer)[:_DEPTH], ir.arguments(instruction)
        if callee == _INDEX:
            return [*code, f"{ir.result(instruction)} = trunc i64 {indices[int(ir.value_of(given[0]))]} to i32"]
        extended = [*given, *(f"i64 {index}" for index in indices)]
        return [*code, ir.with_arguments(instruction, extended)]

    for block in function.blocks:
        around = [counter for loop, counter in counters if block in loop.blocks]
        block.instructions = [new for old in block.instructions for new in replace(old, around)]
