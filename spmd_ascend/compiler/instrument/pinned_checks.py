"""Makes host code report its accesses to pinned memory while a copy is pending (host_runtime/native/shim/pinned.cpp).

The program's own code and the headers that it includes are covered, and of compiled libraries the calls below.
Whatever could signal to another thread is reported too, as a host function may tell the program that a copy is done.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers

# For each buffer of a call: its argument, the arguments whose product is its length, and whether it is written.
_LIBRARY = {
    r"memcmp|bcmp": [(0, [2], False), (1, [2], False)],
    r"fread": [(0, [1, 2], True)],
    r"fwrite": [(0, [1, 2], False)],
    r"read|pread|_ZNSi4readEPcl|_ZNSt3__113basic_istream\w*4read\w*": [(1, [2], True)],
    r"write|pwrite|_ZNSo5writeEPKcl|_ZNSt3__113basic_ostream\w*5write\w*": [(1, [2], False)],
}


_SIGNALS = re.compile(
    r"atomicrmw |cmpxchg |store (atomic|volatile) |(call|invoke) .*@(pthread_(mutex_unlock|cond_|rwlock_unlock)"
    r"|sem_post|write\(|eventfd_write|_ZNSt(3__1)?(18condition_variable|5mutex6unlock|17__assoc_sub_state))"
)


def instrument(module: ir.Module, function: ir.Function) -> None:
    module.declare("declare void @spmd_may_signal() nounwind")
    known, any_line = pointers.Pointers(function), function.any_line()

    def report(instruction: str) -> list[str]:
        before = ["call void @spmd_may_signal()"] if _SIGNALS.match(ir.operation(instruction)) else []
        for address, factors, writes in _buffers(instruction):
            if known.is_shared(address) and ir.value_of(address).startswith("%"):
                size = factors[0]
                for factor in factors[1:]:
                    product = function.temporary("size")
                    before.append(f"{product} = mul i64 {size}, {factor}")
                    size = product
                operands = f"ptr {ir.value_of(address)}, i64 {size}, i32 {int(writes)}"
                before.append(f"call void @spmd_on_host_access({operands}){ir.debug_suffix(instruction) or any_line}")
        return [*before, instruction]

    function.expand(report)


def _buffers(instruction: str) -> list[tuple[str, list[str], bool]]:
    if access := ir.access(instruction):
        return [(access.address, [ir.size_of(access.type)], access.is_store)]
    callee = ir.callee(instruction)
    if callee is None:
        return []
    if pointers.is_copy(instruction) or pointers.is_fill(instruction):
        buffers = [(0, [2], True), (1, [2], False)][: 1 + pointers.is_copy(instruction)]
    else:
        buffers = next((each for names, each in _LIBRARY.items() if re.fullmatch(names, callee[1:])), [])
    arguments = ir.arguments(instruction) if buffers else []
    return [
        (arguments[pointer], [ir.value_of(arguments[index]) for index in lengths], writes)
        for pointer, lengths, writes in buffers
        if max(lengths) < len(arguments) and all(arguments[index].startswith("i64 ") for index in lengths)
    ]
