"""Finds the keys that a kernel's TILING_KEY_IS tests. The vendor's framework builds it for those, and for no other.

Method: collects the constants that a call of `spmd_tiling_key` is directly compared with.

Source: the vendor's manual describes the keys. The method is our own.

Can miss: all of them, if the key is also put to another use, such as being stored. Then any key is accepted.
"""

from __future__ import annotations

from collections.abc import Iterable

from host_runtime.findings import Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit

_KEY = "@spmd_tiling_key"


def tested_in(unit: Unit, reached: Iterable[str]) -> dict[int, Location]:
    """Each key, with a line that tests it. There are none if any key may be meant."""
    if _KEY not in unit.module.functions:
        return {}
    tested: dict[int, Location] = {}
    for function in unit.module.definitions(reached):
        results = {ir.result(call) for call in function.instructions() if ir.callee(call) == _KEY}
        if not results:
            continue
        for instruction in function.instructions():
            if results.isdisjoint(ir.used_values(instruction)):
                continue
            comparison = ir.as_comparison(instruction)
            key = ir.integer(comparison.right) if comparison and comparison.predicate == "eq" else None
            if key is None:
                return {}
            tested.setdefault(key % (1 << 64), unit.debug.line_of(instruction))
    return tested
