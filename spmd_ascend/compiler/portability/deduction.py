"""Where a prototype deduces T from a tensor and from a scalar, the two must have one type. Ours convert the scalar.

Method: for a call of such a name with no template arguments, it finds the type that the scalar had before any implicit
conversion: from the IR, or from the words of the argument if those are a cast or only constants.

Source: the manual's prototypes. dav-3510 also has forms of some calls that take a scalar of any type.

Can miss: a call inside a macro, and an expression whose type differs from the tensor's only in its sign.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import REFERENCES, Node, text_of
from spmd_ascend.compiler.portability import expression_types
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.reporting import unportable


class _Prototype(NamedTuple):
    """The first argument that is no tensor is a scalar if it has one of the `places`. There are `scalars` in a row."""

    places: tuple[int, ...]
    tensor: int = 0
    scalars: int = 1
    is_loose_on_3510: bool = False


_PROTOTYPES = {
    **dict.fromkeys(("Duplicate", "CreateVecIndex"), _Prototype((1,))),
    **dict.fromkeys(("Arange", "ArithProgression"), _Prototype((1,), scalars=2)),
    **dict.fromkeys(("Adds", "Muls", "Maxs", "Mins"), _Prototype((2,), is_loose_on_3510=True)),
    **dict.fromkeys(("LeakyRelu", "ShiftLeft", "ShiftRight"), _Prototype((2,))),
    **dict.fromkeys(("Compares", "CompareScalar"), _Prototype((2,), tensor=1, is_loose_on_3510=True)),
    **dict.fromkeys(("ClampMin", "ClampMax"), _Prototype((2, 3))),
    "Axpy": _Prototype((2,), tensor=1),
    "Select": _Prototype((3,), tensor=2, is_loose_on_3510=True),
    "Power": _Prototype((1, 2)),
    "RmsNorm": _Prototype((3, 4)),
}
_IN_THE_API = re.compile(r"@_ZN7AscendC\d+(?:" + "|".join(_PROTOTYPES) + ")I")


def check(code: DeviceCode) -> Iterator[Finding]:
    for function in code.functions:
        for call in function.instructions():
            callee = ir.callee(call)
            if _IN_THE_API.match(callee) and code.unit.is_emulators(callee):
                yield from _check_call(code, function, call)


def _check_call(code: DeviceCode, function: ir.Function, call: str) -> Iterator[Finding]:
    name, cursor = code.name(ir.callee(call)), code.token_of(call).after_scopes()
    prototype = _PROTOTYPES[name]
    if (prototype.is_loose_on_3510 and code.device.arch == 3510) or (cursor.word, cursor.moved(1).word) != (name, "("):
        return
    types = [_referred(code, type_) for type_ in code.unit.debug.signature(ir.callee(call))[1:]]
    first = next((index for index, type_ in enumerate(types) if "Tensor<" not in text_of(type_, "name")), None)
    if first not in prototype.places or not (element := _element_of(code, types[prototype.tensor])):
        return
    arguments = expression_types.arguments_in(cursor.moved(1).enclosed())
    for index in range(first, min(first + prototype.scalars, len(arguments))):
        given = expression_types.name_of(types[index])
        if given == element:  # so any other type was converted to it
            value = ir.value_of(ir.arguments(call)[index])
            given = expression_types.before_conversion(code, function, value, arguments[index])
        if given and given != element:
            message = f"{name} deduces one type from the tensor and the scalar, which are {element} and {given}"
            advice = "cast the scalar to the tensor's type, or name that type, as in Duplicate<half>(...)"
            yield unportable(message, code.line_of(call, function), advice)


def _referred(code: DeviceCode, type_: Node) -> Node:
    debug = code.unit.debug
    plain = debug.plain(type_)
    return debug.plain(debug.node(plain.get("baseType"))) if plain.get("tag") in REFERENCES else plain


def _element_of(code: DeviceCode, tensor: Node) -> str | None:
    """It is read from the name, because clang may describe no more of a class."""
    argument = text_of(tensor, "name").partition("<")[2].removesuffix(">")
    return expression_types.NAMES.get(argument)
