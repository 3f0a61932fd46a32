"""Keeps a block to one way of taking dynamic UB, because all ways start at the same address.

Method: a kernel that cannot return without using two ways is refused. In any other, the ways may belong to different
tiling keys or arguments, so the block notes each as it runs (spmd/basic/dynamic_ub.h). The allocators do that
themselves. For an `extern __ubuf__` array, this pass adds a call to the scalar code that uses it or starts its VF.

Source: the vendor's manual has the rule. The method is our own.

Can miss: nothing, but a VF that names such an array counts as using it even if that line does not run.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.control_flow import ControlFlow
from spmd_ascend.compiler.ir.unit import Unit

_ARRAY = "an extern __ubuf__ array"


def check(unit: Unit, kernel: str, reached: Mapping[str, Location]) -> Iterator[Finding]:
    ways = _ways_among(unit, reached)
    if len(set(ways.values())) < 2:
        return
    certain: dict[str, Location] = {}
    for symbol in sorted(ways.keys() & _always_used(unit, kernel, ways, reached), key=reached.__getitem__):
        certain.setdefault(ways[symbol], reached[symbol])
    if len(certain) > 1:
        message = f"{unit.debug.name(kernel)} allocates dynamic UB in {len(certain)} ways, {' and '.join(certain)}"
        details = [Detail(f"through {way} at", [location]) for way, location in certain.items()]
        yield Finding("compile", f"{message}: all start at the same address, so only one may be used", details)


def instrument(unit: Unit, kernels: Mapping[str, Mapping[str, Location]]) -> None:
    """`kernels` has all that each kernel reaches."""
    module = unit.module
    uses: set[str] = set()
    scalar_code: set[str] = set()
    for kernel, reached in kernels.items():
        ways = _ways_among(unit, reached)
        arrays = {symbol for symbol, way in ways.items() if way == _ARRAY}
        if arrays and len(arrays) < len(ways):
            uses |= arrays | set(filter(unit.is_vf, module.leading_to(arrays, reached)))
            scalar_code |= {symbol for symbol in module.reachable([kernel], unit.is_vf) if not unit.is_vf(symbol)}
    for function in module.definitions(sorted(scalar_code)):
        if not uses.isdisjoint(module.references(function.name)):
            _note_uses(function, uses)


def _note_uses(function: ir.Function, uses: set[str]) -> None:
    def note(instruction: str) -> list[str]:
        if uses.isdisjoint(ir.globals_in(instruction)) or ir.is_debug_record(instruction) or ir.as_phi(instruction):
            return [instruction]
        return [f"call void @spmd_on_dynamic_array(){function.line_of(instruction)}", instruction]

    function.expand(note)


def _ways_among(unit: Unit, symbols: Mapping[str, Location]) -> dict[str, str]:
    """The symbols whose use takes dynamic UB, each with its way as a message names it."""
    ways = {}
    for symbol in symbols:
        if symbol in unit.module.variables and unit.module.linkage(symbol) == "extern_weak":
            ways[symbol] = _ARRAY
        for tag in unit.tags[symbol]:
            if tag.startswith("dynamic-ub "):
                ways[symbol] = tag.split()[1]
    return ways


def _always_used(unit: Unit, kernel: str, ways: Mapping[str, str], reached: Mapping[str, Location]) -> set[str]:
    """Of the symbols that lead to a way, those that the kernel uses on every path."""
    relevant = unit.module.leading_to(ways, reached) | ways.keys()
    found, waiting = {kernel}, [kernel]
    while waiting:
        for function in unit.module.definitions([waiting.pop()]):
            flow = ControlFlow(function.blocks, function)
            for block in function.blocks:
                used = {symbol for instruction in block.instructions for symbol in ir.globals_in(instruction)}
                if (new := used & relevant - found) and flow.is_unavoidable(block):
                    found |= new
                    waiting += new
    return found
