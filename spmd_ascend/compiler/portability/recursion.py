"""Device code cannot recurse at run time.

Method: it looks for circles among the calls of the user's functions. Each instance of a template is a function of its
own, so recursion at compile time makes no circle.

Source: the manual's list of unsupported C++. A pure SIMT kernel is exempt, as one of the vendor's examples recurses.

Can miss: a circle through a function pointer.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.findings import Detail, Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.reporting import unportable
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace


def check(code: DeviceCode) -> Iterator[Finding]:
    functions = {one.name: one for one in code.functions if ExecutionSpace.THREAD not in code.spaces[one.name]}
    callees = {name: functions.keys() & code.unit.module.references(name) for name in functions}
    reached = {name: _reached_from(name, callees) for name in functions}
    circles = {frozenset(other for other in reached[name] if name in reached[other]) for name in functions}
    for circle in filter(None, circles):
        calls = sorted(
            (code.line_of(call, functions[caller]), caller)
            for caller in circle
            for call in functions[caller].instructions()
            if ir.callee(call) in circle
        )
        if calls:
            (line, caller), *_ = calls
            others = [location for location, _ in calls if location != line]
            details = [Detail("the circle goes on at", others)] if others else []
            message = f"{code.name(caller)} calls itself, and device code cannot recurse at run time"
            yield unportable(message, line, "write it as a loop", *details)


def _reached_from(function: str, callees: dict[str, set[str]]) -> set[str]:
    """By one call or more."""
    found, waiting = set[str](), [function]
    while waiting:
        new = callees[waiting.pop()] - found
        found |= new
        waiting += new
    return found
