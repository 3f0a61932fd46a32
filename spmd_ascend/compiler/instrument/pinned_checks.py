"""Makes host code report its accesses to pinned memory while a copy is pending (host_runtime/native/shim/pinned.cpp).

Method: a hook goes before each load, store, copy and fill that is not plainly to a variable, and before the library
calls that are listed below.

Source: our own.

Can miss: accesses in compiled libraries, other than those listed. Only the program's own code and the headers that it
includes pass through here.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit


class _Buffer(NamedTuple):
    """Memory that an instruction touches. Its length is the product of the values in `factors`."""

    address: str
    factors: list[str]
    is_written: bool


# For each buffer of a call: its argument, the arguments whose product is its length, and whether it is written.
_LIBRARY = {
    re.compile(r"memcmp|bcmp"): [(0, [2], False), (1, [2], False)],
    re.compile(r"fread"): [(0, [1, 2], True)],
    re.compile(r"fwrite"): [(0, [1, 2], False)],
    re.compile(r"read|pread|_ZNSi4readEPcl|_ZNSt3__113basic_istream\w*4read\w*"): [(1, [2], True)],
    re.compile(r"write|pwrite|_ZNSo5writeEPKcl|_ZNSt3__113basic_ostream\w*5write\w*"): [(1, [2], False)],
}
_COPY = [(0, [2], True), (1, [2], False)]
_FILL = [(0, [2], True)]


def instrument(unit: Unit, module: ir.Module, roots: list[str]) -> None:
    for function in module.definitions(module.reachable(roots)):
        has_source = unit.location(function.name).line and not unit.is_emulators(function.name)
        if has_source and function.name not in unit.kernels:
            _report_accesses(function)


def _report_accesses(function: ir.Function) -> None:
    pointers, any_line = Pointers(function), function.any_line()

    def report(instruction: str) -> list[str]:
        before = []
        for address, factors, is_written in _buffers(instruction):
            if pointers.is_shared(address) and ir.value_of(address).startswith("%"):
                size = factors[0]
                for factor in factors[1:]:
                    product = function.temporary("size")
                    before.append(f"{product} = mul i64 {size}, {factor}")
                    size = product
                operands = f"ptr {ir.value_of(address)}, i64 {size}, i32 {int(is_written)}"
                before.append(f"call void @spmd_on_host_access({operands}){ir.debug_suffix(instruction) or any_line}")
        return [*before, instruction]

    function.expand(report)


def _buffers(instruction: str) -> list[_Buffer]:
    if access := ir.as_access(instruction):
        return [_Buffer(access.address, [ir.size_of(access.type)], access.is_store)]
    name = ir.callee(instruction)[1:]
    if not name:
        return []
    if intrinsic := ir.as_memory_intrinsic(instruction):
        listed = _COPY if intrinsic.is_copy else _FILL
    else:
        listed = next((buffers for names, buffers in _LIBRARY.items() if names.fullmatch(name)), [])
    arguments = ir.arguments(instruction) if listed else []
    # A program may have its own function of such a name, with other parameters.
    return [
        _Buffer(arguments[pointer], [ir.value_of(arguments[index]) for index in lengths], is_written)
        for pointer, lengths, is_written in listed
        if max(lengths) < len(arguments) and all(ir.leading_type(arguments[index]) == "i64" for index in lengths)
    ]
