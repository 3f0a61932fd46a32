"""For a cluster, tells the engine which atomics have a result that is unused, so that they need not wait for it.

Method: this runs after the optimiser, which has by then inlined the API's functions and removed dead code. A call of
`spmd_atomic` whose value nothing names becomes a call of `spmd_atomic_unused` (workers/native/cluster/atomics.cpp).

Source: our own.

Leaves alone: a result that is only returned from a function that was not inlined. It counts as used, which is safe.
"""

from __future__ import annotations

from collections import Counter

from spmd_ascend.compiler import ir

_ATOMIC, _UNUSED = "@spmd_atomic", "@spmd_atomic_unused"


def has_atomics(text: str) -> bool:
    return f"{_ATOMIC}(" in text


def mark_unused(text: str) -> str:
    """Takes and returns the text of a module."""
    marked = ir.edit_definitions(text, _mark_in_function)
    return f"{marked}\ndeclare i64 {_UNUSED}(ptr, i32, i64, i64, ptr)\n"


def _mark_in_function(function: str) -> str:
    if not has_atomics(function):
        return function
    lines = function.split("\n")
    code = [line for line in lines if not ir.is_debug_record(line.strip())]
    mentions = Counter(name for line in code for name in ir.locals_in(line))
    for number, line in enumerate(lines):
        call = line.strip()
        if ir.callee(call) == _ATOMIC and mentions[ir.result(call) or ""] <= 1:
            lines[number] = ir.replace_globals(line, {_ATOMIC: _UNUSED})
    return "\n".join(lines)
