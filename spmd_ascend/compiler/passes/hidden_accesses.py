"""Spells out the accesses of GM and UB that a call would make out of sight.

The later passes find accesses among loads, stores and copies, and take a struct that a function returns or is passed
for a local variable. This pass makes that true. Without it, such a store would go around the scalar cache, the checker
and a seed's switches, and on a cluster would never leave its node.

- A struct may be returned straight into shared memory, as by placement `new`. A callee that the passes edit then takes
  that address as an ordinary pointer. Any other callee returns into a local variable, which is then copied.
- The maths functions that store through a pointer do the same, and a struct that is passed by value is copied first.
- Calls of `memcpy`, `memmove` and `memset` that clang has left as they are become its intrinsics.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers

# The maths functions that store through their pointers, and what.
_RESULT_TYPES = {
    **dict.fromkeys(("@frexp", "@frexpf", "@remquo", "@remquof"), "i32"),
    **dict.fromkeys(("@modff", "@sincosf"), "float"),
    **dict.fromkeys(("@modf", "@sincos"), "double"),
}
_MEMMOVE_DECLARATION = "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)"
_MEMORY_FUNCTIONS = ("@memcpy", "@memmove", "@memset")


def expose(module: ir.Module, functions: list[ir.Function], is_left_alone: Callable[[str], bool]) -> None:
    """`functions` are all of the device's."""
    for declaration in (ir.MEMCPY_DECLARATION, ir.MEMSET_DECLARATION, _MEMMOVE_DECLARATION):
        module.declare(declaration)
    edited = {function.name: function for function in functions if not is_left_alone(function.name)}
    changed = _take_results_as_pointers(edited)
    for function in functions:
        if not changed.isdisjoint(module.references(function.name)):
            function.expand(lambda each: [_without_sret(each) if ir.callee(each) in changed else each])
    for function in edited.values():
        _spell_out_calls(function)


def _returns_into_shared(call: str, known: pointers.Pointers) -> bool:
    return " sret(" in call and any(ir.returned(each) and known.is_shared(each) for each in ir.arguments(call))


def _take_results_as_pointers(edited: dict[str, ir.Function]) -> set[str]:
    """Returns the functions that it has changed. One may hand its result's address on to the next."""
    changed, waiting = set[str](), list(edited.values())
    while waiting:
        caller = waiting.pop()
        known = pointers.Pointers(caller)
        for call in caller.instructions():
            callee = edited.get(ir.callee(call) or "")
            if callee and callee.name not in changed and _returns_into_shared(call, known):
                callee.header = _without_sret(callee.header)
                changed.add(callee.name)
                waiting.append(callee)
    return changed


def _without_sret(text: str) -> str:
    """Also without the attributes before it, which promise that nobody else reaches that memory."""
    return re.sub(r'\(ptr [\w ]*sret\((?:"[^"]*"|[^()"])*\)', "(ptr", text, count=1)


def _spell_out_calls(function: ir.Function) -> None:
    known, any_line = pointers.Pointers(function), function.any_line()
    variables: list[str] = []

    def spell_out(instruction: str) -> list[str]:
        callee = ir.callee(instruction)
        if callee is None:
            return [instruction]
        line = ir.debug_suffix(instruction) or any_line
        if callee in _MEMORY_FUNCTIONS:
            return _as_intrinsic(function, instruction, line)
        before, after, arguments = [], [], ir.arguments(instruction)
        for index, argument in enumerate(arguments):
            type_ = ir.by_value(argument) or ir.returned(argument) or _RESULT_TYPES.get(callee)
            address = ir.value_of(argument)
            if not (type_ and argument.startswith("ptr ") and address.startswith("%") and known.is_shared(argument)):
                continue
            local, size = function.temporary("local"), ir.size_of(type_)
            variables.append(f"{local} = alloca {type_}, align 64")
            arguments[index] = argument.removesuffix(address) + local
            if ir.by_value(argument):
                before.append(ir.memcpy(local, address, size) + line)
            elif ir.returned(argument):
                before.append(ir.memset(local, 0, size))  # or its padding would differ from run to run
                after.append(ir.memcpy(address, local, size) + line)
            else:
                value = function.temporary("value")
                after += [f"{value} = load {type_}, ptr {local}", f"store {type_} {value}, ptr {address}{line}"]
        return [*before, ir.with_arguments(instruction, arguments), *after] if before or after else [instruction]

    function.expand(spell_out)
    function.at_entry(*variables)


def _as_intrinsic(function: ir.Function, call: str, line: str) -> list[str]:
    target, source, size = (each.replace(" noundef", "") for each in ir.arguments(call))
    if ir.callee(call) == "@memset":
        byte = function.temporary("byte")
        steps = [
            f"{byte} = trunc {source} to i8",
            f"call void @llvm.memset.p0.i64({target}, i8 {byte}, {size}, i1 false){line}",
        ]
    else:
        steps = [f"call void @llvm.memmove.p0.p0.i64({target}, {source}, {size}, i1 false){line}"]
    return [*steps, f"{ir.result(call)} = getelementptr i8, ptr {ir.value_of(target)}, i64 0"]
