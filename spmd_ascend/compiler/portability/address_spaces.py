"""Pointers into GM, UB and the stack have different types, which do not convert to each other. Here they are all one.

Method: wherever a pointer is cast, assigned, passed or returned, it compares the space that the value comes from with
that of its target. A qualifier that is dropped with no cast counts only outside threads, whose pointers can be generic.

Source: the manual's keywords, on the qualifiers of address spaces.

Can miss: what `pointer_spaces.py` leaves open, an overloaded function, and the API's calls, which fault when they run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from host_runtime.findings import Detail, Finding
from spmd_ascend.compiler.portability.device_code import THREADS, DeviceCode
from spmd_ascend.compiler.portability.pointer_spaces import Flow, PointerSpaces
from spmd_ascend.compiler.portability.reporting import unportable
from spmd_ascend.compiler.portability.type_words import Space

_QUALIFIED = (Space.GM, Space.UB)
_COPY_THE_DATA = "give both one qualifier, or copy the data to the other memory"


def check(code: DeviceCode, spaces: PointerSpaces) -> Iterator[Finding]:
    for function in code.functions:
        pointers = spaces.of(function.name)
        for instruction in pointers.definitions.values():
            name, origin = pointers.named_origin(instruction) or ("", None)
            cast = pointers.cast_around(instruction, name) if origin else None
            if origin and cast and cast.space in _QUALIFIED and cast.space is not origin.space:
                message = f"a {origin.space.value} pointer cannot be cast to a {cast.space.value} one"
                yield unportable(message, code.line_of(instruction, function), _COPY_THE_DATA)
        has_generic_pointers = not THREADS.isdisjoint(code.spaces[function.name])
        for flow in pointers.flows:
            problem = _problem(code, flow, has_generic_pointers)
            if problem and not _is_overloaded(code, flow.callee):
                message, advice = problem
                line = code.line_of(flow.instruction, function)
                declared = [Detail("it is declared at", [flow.target.location])] if flow.target.location != line else []
                yield unportable(message, line, advice, *declared)


def _problem(code: DeviceCode, flow: Flow, has_generic_pointers: bool) -> tuple[str, str] | None:
    """The message and the advice. `vf_parameters.py` sees to a VF's stack pointers and unqualified parameters."""
    origin, target = flow.origin, flow.target
    if origin is None or origin.space is target.space:
        return None
    is_for_vf = bool(flow.callee) and code.unit.is_vf(flow.callee)
    given = f"is given a {origin.space.value} pointer"
    if target.space in _QUALIFIED and not (is_for_vf and origin.space is Space.STACK):
        return f"{target.name} is a {target.space.value} pointer, and {given}", _COPY_THE_DATA
    is_dropped = target.space is Space.PLAIN and origin.space in _QUALIFIED and origin.is_typed
    if is_dropped and not has_generic_pointers and not is_for_vf:
        message = f"{target.name} has no qualifier, so it points into the stack, and {given}"
        return message, "declare it with the qualifier of the memory that it points into"
    return None


def _is_overloaded(code: DeviceCode, callee: str) -> bool:
    """Whether functions of its name differ in their qualifiers. The vendor's compiler might then choose another."""
    if not callee:
        return False
    lists = re.findall(rf"{re.escape(code.name(callee))}\s*\(([^(){{}};]*)\)\s*(?:const\s*)?[{{:]", code.text.text)
    return len({tuple(re.findall(r"__gm__|__ubuf__|__local_mem__|GM_ADDR", parameters)) for parameters in lists}) > 1
