"""Counts, strides, lengths and offsets that were narrowed or have wrapped."""

from __future__ import annotations

import operator

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Finding
from workers.abi import Arithmetic

_OPERATORS = {
    Arithmetic.ADD: ("+", operator.add),
    Arithmetic.SUBTRACT: ("-", operator.sub),
    Arithmetic.MULTIPLY: ("*", operator.mul),
    Arithmetic.SHIFT: ("<<", lambda left, right: left << right % 32),
}


def _overflow(scene: Scene, note: Note, region: Region) -> Candidate:
    use, *wraps = note.sides
    left, right, computation, number = note.numbers
    operation, bits, is_signed = Arithmetic(computation & 0xFF), computation >> 8 & 0xFF, bool(computation >> 16)
    if operation is Arithmetic.NARROW:
        exact, cause, fate = left, str(left), "was narrowed"
        hint = f"a type of {bits} bits holds at most {(1 << bits - is_signed) - 1}: use a wider one, or split the work"
    else:
        if operation is not Arithmetic.SUBTRACT and not is_signed and _OPERATORS[operation][1](left, right) < 0:
            left, right = left % (1 << bits), right % (1 << bits)
        symbol, compute = _OPERATORS[operation]
        exact, fate = compute(left, right), "has wrapped"
        cause = f"{left} {symbol} {right}, which is {exact},"
        hint = f"convert an operand to {'int64_t' if is_signed else 'uint64_t'} before this arithmetic, not after it"
    if exact < 0 and not is_signed:
        hint = "an unsigned number cannot go below zero: compare before you subtract"
    half = 1 << bits - 1 if is_signed else 0
    kept = (exact + half) % (1 << bits) - half

    action = scene.passing(number) if note.kind == "wrapped-quantity" else "computes an address from an offset"
    details = [Detail("here", use.site.stack)]
    for wrap in wraps:
        stack = () if wrap.site.stack[0] == use.site.stack[0] else wrap.site.stack
        details.append(Detail(f"{cause} becomes {kept} in {bits} bits{' at' if stack else ''}", stack))
        details.append(Detail(f"help: {hint}"))
    finding = Finding(
        "overflow", f"{use.who} of {scene.kernel} {action} that {fate if wraps else 'did not fit'}", details
    )
    return scene.candidate(finding, note.sides, *(wrap.site.stack[0] for wrap in wraps))


WORDINGS: Wordings = dict.fromkeys(("wrapped-offset", "wrapped-quantity"), _overflow)
