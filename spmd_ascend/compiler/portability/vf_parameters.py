"""A VF takes plain data, and pointers that are declared `__ubuf__` or, for SIMT, `__gm__`. None may lead to the stack.

Method: it reads the types of each VF's parameters, and the origins of the pointers that it is given. A struct is not
plain if it declares a constructor and is not trivial. A kernel's parameters must be plain data too.

Source: the manual's restrictions on functions, and its keywords on `__simd_vf__`. Some of its pages forbid all structs,
or member functions, but the vendor's examples pass both. Shipped code passes function objects that have constructors.

Can miss: a pointer inside a struct or an integer.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import Node, text_of
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.pointer_spaces import Pointer, PointerSpaces
from spmd_ascend.compiler.portability.reporting import unportable
from spmd_ascend.compiler.portability.type_words import Space
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace


def check(code: DeviceCode, spaces: PointerSpaces) -> Iterator[Finding]:
    given_the_stack = set()
    for function in code.functions:
        for flow in spaces.of(function.name).flows:
            if flow.callee and code.unit.is_vf(flow.callee) and flow.origin and flow.origin.space is Space.STACK:
                given_the_stack.add(flow.target)
                message = f"the VF {code.name(flow.callee)} is given an address on the scalar unit's stack"
                declared = Detail(f"as {flow.target.name}, at", [flow.target.location])
                advice = "pass the values themselves, or put them in UB"
                yield unportable(message, code.line_of(flow.instruction, function), advice, declared)
    for function in code.functions:
        if code.unit.is_vf(function.name) or function.name in code.unit.kernels:
            yield from _check_types(code, function)
        if code.unit.is_vf(function.name):
            for parameter in spaces.of(function.name).parameters.values():
                if parameter.space is Space.PLAIN and parameter not in given_the_stack:
                    message = f"the pointer {parameter.name} of the VF {code.name(function.name)} has no qualifier"
                    yield unportable(message, parameter.location, "declare it __ubuf__, or in a SIMT VF __gm__")
        if code.spaces[function.name] == {ExecutionSpace.SIMD_VF}:
            yield from _check_uses_of_gm(code, spaces, function)


def _check_types(code: DeviceCode, function: ir.Function) -> Iterator[Finding]:
    debug = code.unit.debug
    for _, parameter, _ in debug.variables(function):
        if "arg" not in parameter:
            continue
        subject = f"the parameter {text_of(parameter, 'name')} of {code.name(function.name)}"
        type_ = debug.plain(debug.node(parameter.get("type")))
        if struct := _with_constructor(code, type_):
            message = f"{subject} is not plain data, as {struct} has a constructor"
            yield unportable(message, debug.location(parameter), "pass its members, or a struct with no constructor")
        if debug.plain(debug.node(type_.get("baseType"))).get("kind") == "!DISubroutineType":
            message = f"{subject} is a pointer to a function"
            yield unportable(message, debug.location(parameter), "make the function an argument of a template")


def _with_constructor(code: DeviceCode, type_: Node) -> str | None:
    """The name of a struct of the user's that has one, among that type and its members."""
    debug = code.unit.debug
    struct = [{}, *debug.layers(type_)][-1]
    if "NonTrivial" not in struct.get("flags", "") or debug.location(struct).file not in code.unit.sources:
        return None
    name = text_of(struct, "name").partition("<")[0]
    methods = {
        text_of(one, "name") for one in debug.nodes(struct.get("elements")) if one.get("kind") == "!DISubprogram"
    }
    if name in methods and "operator()" not in methods:
        return name
    return next(filter(None, (_with_constructor(code, member) for _, _, member in debug.members(struct))), None)


def _check_uses_of_gm(code: DeviceCode, spaces: PointerSpaces, function: ir.Function) -> Iterator[Finding]:
    """One warning for each pointer that it takes or uses."""
    pointers = spaces.of(function.name)
    uses: dict[Pointer, list[Location]] = {}
    for instruction in function.instructions():
        load = ir.as_load(instruction)
        if load and (pointer := pointers.pointer_at(ir.value_of(load.address))) and pointer.space is Space.GM:
            uses.setdefault(pointer, []).append(code.line_of(instruction, function))
    for parameter in pointers.parameters.values():
        if parameter.space is Space.GM:
            uses.setdefault(parameter, [parameter.location])
    for pointer, (first, *others) in uses.items():
        message = f"a SIMD VF cannot reach GM, and {pointer.name} is a __gm__ pointer"
        details = [Detail("it is declared at", [pointer.location])] if pointer.location != first else []
        if others := [line for line in others if line != first]:
            details.append(Detail("and also used at", others))
        yield unportable(message, first, "copy the data to UB first, or pass the value", *details)
