"""Makes a constant of `const float LOWEST = *(float*)&BITS;`, which C++ leaves to the program's start.

Method: the initialiser of such a variable loads from a constant, stores that value, and declares the variable
invariant. The device's copy of the variable gets the constant's own bytes.

Source: shipped operators spell infinities in this way, and the vendor's compiler takes them.

Leaves alone: any other initialiser. rules/calls.py refuses its variable, which has a value only on the host.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir

_INTEGER = re.compile(r" constant (i(?:16|32|64) -?\d+)")
_DEBUG_NODE = re.compile(r", !dbg !\d+")


def fold(module: ir.Module) -> None:
    for function in module.definitions(name for name in module.functions if name.startswith("@__cxx_global_var_init")):
        code = [instruction for instruction in function.instructions() if not ir.is_debug_record(instruction)]
        for first, second, third in zip(code, code[1:], code[2:], strict=False):
            load, store = ir.as_load(first), ir.as_store(second)
            if not load or not store or not ir.callee(third).startswith("@llvm.invariant.start"):
                continue
            source, variable = ir.value_of(load.address), ir.value_of(store.address)
            bits = _INTEGER.search(module.variables.get(source, ""))
            if bits and ir.value_of(store.stored) == ir.result(first) and variable in module.variables:
                debug_node = "".join(_DEBUG_NODE.findall(module.variables[variable]))
                module.variables[variable] = f"{variable} = internal constant {bits[1]}, align 8{debug_node}"
