"""A SIMD VF has `for` loops and `if`, but no `while`, `do` or `switch`.

Method: clang names the blocks of each kind of statement. A `do ... while (0)` has no block for its condition.

Source: the manual's advice on the loops of VFs.

Can miss: a loop that is made with `goto`, and more than the four nested loops that the manual allows.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.reporting import unportable
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace


def check(code: DeviceCode) -> Iterator[Finding]:
    for function in code.functions:
        if code.spaces[function.name] != {ExecutionSpace.SIMD_VF}:
            continue
        for block in function.blocks:
            is_switch = ir.as_switch(block.terminator) is not None and "%sw." in block.terminator
            if is_switch or block.label.startswith(("while.cond", "do.cond")):
                message = f"a SIMD VF cannot have a {'switch' if is_switch else 'while loop'}"
                yield unportable(message, code.line_of(block.terminator, function), "write it with `for` and `if`")
