"""Finds the keys that a kernel's TILING_KEY_IS tests. The vendor's framework builds it for those, and for no other."""

from __future__ import annotations

import re
from collections.abc import Iterable

from host_runtime.findings import Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit

_KEY = "@spmd_tiling_key"


def tested_in(unit: Unit, reached: Iterable[str]) -> dict[int, Location]:
    """Each with a line that tests it. Empty also if the key is put to another use, so that any may be meant."""
    tested: dict[int, Location] = {}
    for function in unit.module.definitions(reached) if _KEY in unit.module.functions else ():
        keys = {ir.result(each) for each in function.instructions() if ir.callee(each) == _KEY}
        for use in (each for each in function.instructions() if keys.intersection(ir.locals_in(ir.operation(each)))):
            comparison = re.match(r"icmp eq i64 %\S+, (-?\d+)\b", ir.operation(use))
            if not comparison:
                return {}
            tested.setdefault(int(comparison[1]) % (1 << 64), unit.debug.location(unit.debug.attached(use)))
    return tested
