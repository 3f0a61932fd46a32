"""What the parameters of the device API mean. The passes do not edit that code, so its calls are judged from outside.

Method: the debug information has each parameter's type and name. The type says whether the call may write through it.
The name says whether it is a count, a stride, a length or an offset. The fields of a struct such as DataCopyParams are
named in the same way. A call that hands on a pack of arguments takes the names of the call that it hands them to.

Source: our own.

Can miss: a number whose name is none of those, such as a mask.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import REFERENCES, Node, text_of
from spmd_ascend.compiler.ir.unit import Unit

_ROLES = {
    "stride": re.compile(r"(?i:stride|gap|pitch)|(Rep|Blk)$"),
    "length": re.compile(r"(?i)len(?![a-z]{2})|length|bytes|size"),
    "count": re.compile(r"(?i)count|repeat|burst|num|^rows$|^columns$"),
    "offset": re.compile(r"(?i)offset|^index$"),
}
_PACKS = ("rest", "args", "arguments")
_ONLY_NOTE_A_SIZE = ("SetGlobalBuffer", "SetSize", "SetBufferLen")
_COUNTS_DOWN = re.compile(r"(?i)update_?mask")
_TENSORS = ("LocalTensor<", "GlobalTensor<")
_ROUNDS_A_NUMBER = re.compile(r"(?i)^(min|max|ceil\w*|div_?ceil|align_?(up|down))(<|$)")
_REGISTERS = re.compile(r"RegTensor<|MaskReg$|UnalignReg")
_POINTERS = {"DW_TAG_pointer_type", *REFERENCES}


class Quantity(NamedTuple):
    """A number that says how much a call touches, or where. `offset` is its place in a struct."""

    role: str
    is_signed: bool
    offset: int = 0


class Parameter(NamedTuple):
    """One that `is_indirect` is a pointer or a reference, and the next four fields are then about what it points to.

    `written` says that the call may write there, and `is_address` that this is a pointer, such as one that it advances.
    A parameter that `is_raw` is a plain pointer, which mostly points into GM or UB.
    """

    is_indirect: bool = False
    quantities: tuple[Quantity, ...] = ()
    written: bool = False
    is_number: bool = False
    is_address: bool = False
    is_raw: bool = False


_ONLY_WRITTEN = Parameter(is_indirect=True, written=True)


class ApiCall(NamedTuple):
    """For a method of a tensor, `element_bytes` is the size of what its offset counts."""

    name: str
    parameters: tuple[Parameter, ...]
    element_bytes: int | None

    @property
    def rounds_a_number(self) -> bool:
        """Whether a count that has wrapped is still one after this call."""
        return bool(_ROUNDS_A_NUMBER.match(self.name))

    def with_arguments(self, call: str) -> Iterator[tuple[Parameter, str]]:
        """Nothing is known of the parameters of the C library's functions, nor of variadic ones."""
        for index, argument in enumerate(ir.arguments(call)):
            if index < len(self.parameters):
                yield self.parameters[index], argument
            else:
                yield _ONLY_WRITTEN if ir.leading_type(argument) == "ptr" else Parameter(), argument


class ApiCalls:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._debug = unit, unit.debug
        self._calls: dict[str, ApiCall] = {}

    def __getitem__(self, symbol: str) -> ApiCall:
        if symbol not in self._calls:
            self._calls[symbol] = ApiCall("", (), None)  # which stays if it has no body
            for function in self._unit.module.definitions([symbol]):
                self._calls[symbol] = self._describe(function)
        return self._calls[symbol]

    def is_opaque(self, type_: Node) -> bool:
        """Whether it is one of the API's classes or registers, whose bytes a program's own code does not touch."""
        is_class = type_.get("tag") == "DW_TAG_class_type" or bool(_REGISTERS.match(text_of(type_, "name")))
        return is_class and self._unit.is_emulators_type(type_)

    def _describe(self, function: ir.Function) -> ApiCall:
        debug = self._debug
        name = debug.name(function.name).partition("<")[0]
        owner = debug.node(debug.of(function.name).get("scope"))
        is_of_tensor = text_of(owner, "name").startswith(_TENSORS) and not text_of(owner, "name").startswith(name)
        declared = {address: node for address, node, _ in debug.variables(function)}
        stores = filter(None, map(ir.as_store, function.blocks[0].instructions))
        slots = {ir.value_of(store.stored): ir.value_of(store.address) for store in stores}
        parameters = []
        for parameter in function.parameters:
            value = ir.value_of(parameter)
            node = declared.get(slots.get(value, value), {})
            if ir.sret_type(parameter):
                parameters.append(_ONLY_WRITTEN)
            elif text_of(node, "name") in _PACKS and (given := self._handed_on(function, slots.get(value, ""))):
                parameters.append(given)
            else:
                parameters.append(self._parameter(name, parameter, node))
        return ApiCall(name, tuple(parameters), self._element_bytes(owner) if is_of_tensor else None)

    def _element_bytes(self, tensor: Node) -> int | None:
        debug = self._debug
        start = next((node for node in debug.nodes(tensor.get("elements")) if text_of(node, "name") == "start"), {})
        pointer = debug.plain(debug.node(start.get("baseType")))
        return int(debug.plain(debug.node(pointer.get("baseType"))).get("size", 0)) // 8 or None

    def _handed_on(self, function: ir.Function, slot: str) -> Parameter | None:
        """The parameter of another call that gets the value of that variable."""
        loaded = set()
        for instruction in function.instructions():
            if ((load := ir.as_load(instruction)) and ir.value_of(load.address) == slot) or (
                (cast := ir.as_cast(instruction)) and cast.value in loaded
            ):
                loaded.add(ir.result(instruction))
            elif ir.callee(instruction).startswith("@"):
                for parameter, argument in self[ir.callee(instruction)].with_arguments(instruction):
                    if ir.value_of(argument) in loaded:
                        return parameter
        return None

    def _parameter(self, call: str, parameter: str, node: Node) -> Parameter:
        debug = self._debug
        name = "" if call in _ONLY_NOTE_A_SIZE else text_of(node, "name")
        type_ = debug.plain(debug.node(node.get("type")))
        if ir.leading_type(parameter) != "ptr":
            return Parameter(quantities=tuple(self._quantities(name, type_)) if _is_number(type_) else ())
        if ir.byval_type(parameter):
            return Parameter(is_indirect=True, quantities=tuple(self._quantities(name, type_)))
        if type_.get("tag") not in _POINTERS:
            return _ONLY_WRITTEN
        layers = list(debug.layers(debug.node(type_.get("baseType"))))
        target = debug.plain(layers[0]) if layers else {}
        if self.is_opaque(target):
            return Parameter()
        is_const = any(layer.get("tag") == "DW_TAG_const_type" for layer in layers)
        if type_["tag"] not in REFERENCES:
            return Parameter(is_indirect=True, written=not is_const, is_raw=name != "this")
        if _is_number(target) and not is_const and not _COUNTS_DOWN.search(call):
            return _ONLY_WRITTEN  # for a result
        return Parameter(
            is_indirect=True,
            quantities=tuple(self._quantities(name, target)),
            written=not is_const,
            is_number=_is_number(target),
            is_address=target.get("tag") == "DW_TAG_pointer_type",
        )

    def _quantities(self, name: str, type_: Node, offset: int = 0) -> Iterator[Quantity]:
        debug = self._debug
        if _is_number(type_):
            kind = debug.describe(type_).kind
            role = next((role for role, pattern in _ROLES.items() if pattern.search(name)), None)
            if role and kind in ("int", "uint"):
                yield Quantity(role, kind == "int", offset)
        elif "Params" in text_of(type_, "name") or type_.get("tag") == "DW_TAG_union_type":
            members = debug.members(type_)
            if type_.get("tag") == "DW_TAG_union_type":  # of two names for one field
                members = members[:1]
            for member, member_offset, member_type in members:
                yield from self._quantities(text_of(member, "name"), member_type, offset + member_offset)


def _is_number(type_: Node) -> bool:
    return type_.get("kind") == "!DIBasicType"
