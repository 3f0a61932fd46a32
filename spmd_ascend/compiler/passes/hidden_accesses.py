"""Spells out the accesses of GM and UB that a call would make out of sight.

The later passes find accesses among loads, stores and copies. They assume that a struct that a function returns or is
passed is a local variable. This pass makes that true. Without it, such a store would go around the scalar cache, the
checker and a seed's switches, and on a cluster would never leave its node.

Method:
- A struct may be returned straight into shared memory, as by placement `new`. A callee that the passes edit then takes
  that address as an ordinary pointer. Any other callee returns into a local variable, which is then copied.
- The maths functions that store through a pointer do the same, and a struct that is passed by value is copied first.
- Calls of `memcpy`, `memmove` and `memset` that clang has left as they are become its intrinsics.

Source: our own.

Can miss: what other functions of the C library read through a pointer, such as the string of `strlen`.
"""

from __future__ import annotations

from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.pointers import Pointers

# The maths functions that store through their pointers, and the type that they store.
_RESULT_TYPES = {
    **dict.fromkeys(("@frexp", "@frexpf", "@remquo", "@remquof"), "i32"),
    **dict.fromkeys(("@modff", "@sincosf"), "float"),
    **dict.fromkeys(("@modf", "@sincos"), "double"),
}
_MEMORY_FUNCTIONS = ("@memcpy", "@memmove", "@memset")


def expose(module: ir.Module, functions: list[ir.Function], is_left_alone: Callable[[str], bool]) -> None:
    """`functions` are all of the device's."""
    for declaration in (ir.MEMCPY_DECLARATION, ir.MEMSET_DECLARATION, ir.MEMMOVE_DECLARATION):
        module.declare(declaration)
    edited = {function.name: function for function in functions if not is_left_alone(function.name)}
    changed = _take_results_as_pointers(edited)

    def update_call(instruction: str) -> list[str]:
        return [ir.without_sret(instruction) if ir.callee(instruction) in changed else instruction]

    for function in functions:
        if not changed.isdisjoint(module.references(function.name)):
            function.expand(update_call)
    for function in edited.values():
        _spell_out_calls(function)


def _returns_into_shared(call: str, pointers: Pointers) -> bool:
    return any(ir.sret_type(argument) and pointers.is_shared(argument) for argument in ir.arguments(call))


def _take_results_as_pointers(edited: dict[str, ir.Function]) -> set[str]:
    """Returns the functions that it has changed. One may hand its result's address on to the next."""
    changed, waiting = set[str](), list(edited.values())
    while waiting:
        caller = waiting.pop()
        pointers = Pointers(caller)
        for call in caller.instructions():
            callee = edited.get(ir.callee(call))
            if callee and callee.name not in changed and _returns_into_shared(call, pointers):
                callee.header = ir.without_sret(callee.header)
                changed.add(callee.name)
                waiting.append(callee)
    return changed


def _spell_out_calls(function: ir.Function) -> None:
    pointers, any_line = Pointers(function), function.any_line()
    variables: list[str] = []

    def spell_out(instruction: str) -> list[str]:
        callee = ir.callee(instruction)
        if not callee:
            return [instruction]
        line = ir.debug_suffix(instruction) or any_line
        if callee in _MEMORY_FUNCTIONS:
            return _as_intrinsic(function, instruction, line)
        before, after, arguments = [], [], ir.arguments(instruction)
        for index, argument in enumerate(arguments):
            type_ = ir.byval_type(argument) or ir.sret_type(argument) or _RESULT_TYPES.get(callee)
            address = ir.value_of(argument)
            if not type_ or ir.leading_type(argument) != "ptr":
                continue
            if not address.startswith("%") or not pointers.is_shared(argument):
                continue
            local, size = function.temporary("local"), ir.size_of(type_)
            variables.append(f"{local} = alloca {type_}, align 64")
            arguments[index] = ir.with_value(argument, local)
            if ir.byval_type(argument):
                before.append(ir.memcpy(local, address, size) + line)
            elif ir.sret_type(argument):
                before.append(ir.memset(local, 0, size))  # or its padding would differ from run to run
                after.append(ir.memcpy(address, local, size) + line)
            else:
                value = function.temporary("value")
                after += [f"{value} = load {type_}, ptr {local}", f"store {type_} {value}, ptr {address}{line}"]
        return [*before, ir.with_arguments(instruction, arguments), *after] if before or after else [instruction]

    function.expand(spell_out)
    function.at_entry(*variables)


def _as_intrinsic(function: ir.Function, call: str, line: str) -> list[str]:
    target, source, size = (argument.replace(" noundef", "") for argument in ir.arguments(call))
    if ir.callee(call) == "@memset":
        byte = function.temporary("byte")
        steps = [
            f"{byte} = trunc {source} to i8",
            f"call void @llvm.memset.p0.i64({target}, i8 {byte}, {size}, i1 false){line}",
        ]
    else:
        steps = [f"call void @llvm.memmove.p0.p0.i64({target}, {source}, {size}, i1 false){line}"]
    return [*steps, f"{ir.result(call)} = getelementptr i8, ptr {ir.value_of(target)}, i64 0"]
