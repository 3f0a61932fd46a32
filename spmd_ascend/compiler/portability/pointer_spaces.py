"""Tells which memory a pointer is declared to point into, and which memory a value comes from.

Method: a variable, a member, a parameter and a result have the space that their declarations spell. A value has that of
what it was loaded from or derived from, or of a cast around it. A variable whose declaration does not tell, such as an
`auto` one, has the space of all that is stored in it.

Leaves open: pointers to pointers, arrays of pointers, addresses in integers, and the pointers that a kernel takes with
no qualifier, which the vendor's compiler puts in GM.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from host_runtime.findings import Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import Node, text_of
from spmd_ascend.compiler.ir.pointers import base_of
from spmd_ascend.compiler.passes.ub_layout import is_ub_storage
from spmd_ascend.compiler.portability import type_words
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.type_words import Space

_RESULT = "%retval"
_SPACE_OF_TENSOR = {"GlobalTensor": Space.GM, "LocalTensor": Space.UB}


class Pointer(NamedTuple):
    """A declared pointer. `space` is None if its declaration does not tell."""

    name: str
    space: Space | None
    location: Location


class Origin(NamedTuple):
    """Unless it `is_typed`, a cast may have changed the value's type on its way."""

    space: Space
    is_typed: bool


class Flow(NamedTuple):
    """An instruction that assigns, passes or returns a value. `callee` is the function that gets it, if any."""

    instruction: str
    origin: Origin | None
    target: Pointer
    callee: str = ""


class PointerSpaces:
    def __init__(self, code: DeviceCode) -> None:
        self._code = code
        self._functions: dict[str, FunctionPointers] = {}

    def of(self, function: str) -> FunctionPointers:
        if function not in self._functions:
            self._functions[function] = FunctionPointers(self._code, self, self._code.unit.module.functions[function])
        return self._functions[function]

    @functools.cached_property
    def members(self) -> dict[str, Pointer]:
        """Those whose name has one meaning in all the user's structs."""
        unit, text = self._code.unit, self._code.text
        found = defaultdict(list)
        for reference, description in unit.module.metadata.items():
            if description.startswith("!DIDerivedType(tag: DW_TAG_member"):
                node = unit.debug.node(reference)
                name, location = text_of(node, "name"), unit.debug.location(node)
                if unit.debug.plain(unit.debug.node(node.get("baseType"))).get("tag") == "DW_TAG_pointer_type":
                    is_users = location.file in unit.sources
                    space = type_words.declared_space(text, text.find(name, location)) if is_users else None
                    found[name].append(Pointer(name, space, location))
        return {name: same[0] for name, same in found.items() if len({member.space for member in same}) == 1}


class FunctionPointers:
    """`variables` has its parameters and locals that are pointers, by their addresses."""

    def __init__(self, code: DeviceCode, others: PointerSpaces, function: ir.Function) -> None:
        self._code, self._others, self._function = code, others, function
        self.definitions = ir.definitions_in(function.blocks)
        self.variables: dict[str, Pointer] = {}
        self.parameters: dict[int, Pointer] = {}
        """By their place in the source's list, from 0."""
        self._storage: dict[str, Space] = {}
        for address, node, record in code.unit.debug.variables(function):
            self._declare(address, node, record)
        self._stored: dict[str, list[str]] = defaultdict(list)
        for instruction in function.instructions():
            if store := _as_store_of_pointer(instruction):
                self._stored[ir.value_of(store.address)].append(ir.value_of(store.stored))
        self._contents: dict[str, Origin | None] = {}
        self._joined: dict[str, Origin | None] = {}

    def _declare(self, address: str, node: Node, record: str) -> None:
        unit, text = self._code.unit, self._code.text
        if address in self.definitions:
            self._storage[address] = (
                Space.UB if is_ub_storage(unit, self._function.name, address, node) else Space.STACK
            )
        if unit.debug.plain(unit.debug.node(node.get("type"))).get("tag") != "DW_TAG_pointer_type":
            return
        name, place = text_of(node, "name"), unit.debug.node(record.removesuffix(")").split()[-1])
        cursor = text.at(unit.debug.location(node), int(place.get("column", 0)))
        space = type_words.declared_space(text, cursor) if cursor.word == name else None
        if space is Space.PLAIN and "arg" in node and self._function.name in unit.kernels:
            space = None
        self.variables[address] = Pointer(name, space, unit.debug.location(node))
        if "arg" in node:
            self.parameters[int(node["arg"]) - 1] = self.variables[address]

    @functools.cached_property
    def result(self) -> Pointer:
        code, name = self._code, self._function.name
        space = type_words.declared_space(code.text, code.declaration_of(name))
        return Pointer(f"the result of {code.name(name)}", space, code.unit.location(name))

    def pointer_at(self, address: str) -> Pointer | None:
        """The variable or the member that lies there."""
        if address in self.variables:
            return self.variables[address]
        definition = self.definitions.get(address, "")
        if ir.opcode(definition) != "getelementptr" or ", i32 0, i32 " not in definition:
            return None
        member = self._others.members.get(self._code.token_of(definition).word)
        return member if member and address.startswith(f"%{member.name}") else None

    def content_of(self, address: str) -> Origin | None:
        """Of the pointer that lies there."""
        pointer = self.pointer_at(address)
        if pointer and pointer.space in (Space.GM, Space.UB):
            return Origin(pointer.space, is_typed=True)
        if ir.opcode(self.definitions.get(address, "")) != "alloca":
            return None
        if address not in self._contents:
            self._contents[address] = None  # for a variable that is derived from itself
            others = [value for value in self._stored[address] if not self._is_step_from(value, address)]
            origin = _common([self.origin_of(value) for value in others])
            is_plain = pointer is not None and pointer.space is Space.PLAIN
            self._contents[address] = None if is_plain and origin and origin.space is not Space.STACK else origin
        return self._contents[address]

    def _is_step_from(self, value: str, variable: str) -> bool:
        load = ir.as_load(self.definitions.get(base_of(value, self.definitions), ""))
        return load is not None and ir.value_of(load.address) == variable

    def origin_of(self, value: str) -> Origin | None:
        definition = self.definitions.get(value, "")
        if named := self.named_origin(definition):
            return self._after_casts(definition, *named)
        if base := ir.getelementptr_base(definition):
            return self.origin_of(ir.value_of(base))
        if (cast := ir.as_cast(definition)) and cast.opcode == "inttoptr":
            return self.origin_of(cast.value) if ir.callee(self.definitions.get(cast.value, "")) else None
        if phi := ir.as_phi(definition):
            if value not in self._joined:
                self._joined[value] = None  # for a loop, whose pointer is derived from itself
                self._joined[value] = _common([self.origin_of(incoming) for incoming, _ in phi.incoming])
            return self._joined[value]
        space = self._space_of_storage(value)
        return Origin(space, is_typed=False) if space else None

    def _space_of_storage(self, value: str) -> Space | None:
        unit = self._code.unit
        if value in unit.module.variables:
            is_dynamic = unit.module.linkage(value) == "extern_weak"
            return Space.UB if is_dynamic or "__ubuf__" in unit.tags[value] else None
        return self._storage.get(value)

    def named_origin(self, instruction: str) -> tuple[str, Origin | None] | None:
        """If its result is the value of a variable, a member, an array or a call: that one's name, and its origin."""
        code, unit = self._code, self._code.unit
        load = ir.as_load(instruction) if " ptr, " in instruction else None
        if load and (pointer := self.pointer_at(ir.value_of(load.address))):
            return pointer.name, self.content_of(ir.value_of(load.address))
        if instruction.startswith("%arraydecay") and (base := ir.getelementptr_base(instruction)):
            space = self._space_of_storage(ir.value_of(base))
            return (code.token_of(instruction).word, Origin(space, is_typed=True)) if space else None
        callee = ir.callee(instruction)
        if not ir.result(instruction) or callee not in unit.module.functions:
            return None
        if callee in code.spaces and unit.module.functions[callee].scalar_return_type == "ptr":
            space = self._others.of(callee).result.space
            return code.name(callee), Origin(space, is_typed=True) if space in (Space.GM, Space.UB) else None
        if "GetPhyAddr" in callee and unit.is_emulators(callee):
            owner = text_of(unit.debug.node(unit.debug.of(callee).get("scope")), "name").partition("<")[0]
            if owner in _SPACE_OF_TENSOR:
                return "GetPhyAddr", Origin(_SPACE_OF_TENSOR[owner], is_typed=owner == "GlobalTensor")
        return None

    def cast_around(self, instruction: str, name: str) -> type_words.Cast | None:
        """The instruction gives the value of that name."""
        cursor = self._code.token_of(instruction).after_scopes()
        return type_words.cast_of(self._code.text, cursor) if cursor.word == name else None

    def _after_casts(self, instruction: str, name: str, origin: Origin | None) -> Origin | None:
        text, cursor = self._code.text, self._code.token_of(instruction).after_scopes()
        cast = self.cast_around(instruction, name)
        if cast and cast.space in (Space.GM, Space.UB):
            return Origin(cast.space, is_typed=not type_words.may_be_in_a_cast(text, cast.start))
        if origin is None:
            return None
        is_bare = cursor.word == name and not cast and not type_words.may_be_in_a_cast(text, cursor)
        return Origin(origin.space, origin.is_typed and is_bare)

    @functools.cached_property
    def flows(self) -> list[Flow]:
        return list(self._find_flows())

    def _find_flows(self) -> Iterator[Flow]:
        for instruction in self._function.instructions():
            if store := _as_store_of_pointer(instruction):
                address = ir.value_of(store.address)
                if target := self.result if address == _RESULT else self.pointer_at(address):
                    yield Flow(instruction, self.origin_of(ir.value_of(store.stored)), target)
            elif instruction.startswith("ret ptr ") and (returned := ir.returned_operand(instruction)):
                if _RESULT not in self.definitions:
                    yield Flow(instruction, self.origin_of(ir.value_of(returned)), self.result)
            elif (callee := ir.callee(instruction)) in self._code.spaces:
                yield from self._arguments(instruction, callee)
            elif "asc_vf_call" in callee:
                yield from self._arguments_of_vf(instruction, callee)

    def _arguments(self, call: str, callee: str) -> Iterator[Flow]:
        parameters = self._code.unit.module.functions[callee].parameters
        for argument, parameter in zip(ir.arguments(call), parameters, strict=False):
            if target := self._others.of(callee).variables.get(f"{ir.value_of(parameter)}.addr"):
                yield Flow(call, self.origin_of(ir.value_of(argument)), target, callee)

    def _arguments_of_vf(self, call: str, starter: str) -> Iterator[Flow]:
        """asc_vf_call takes each of the VF's arguments by reference, after any of its own."""
        unit = self._code.unit
        for vf in filter(self._code.spaces.__contains__, filter(unit.is_vf, unit.module.references(starter))):
            arity = len(unit.debug.signature(vf)) - 1
            addresses, references = ir.arguments(call)[-arity:], unit.debug.signature(starter)[-arity:]
            for index, target in self._others.of(vf).parameters.items():
                address = ir.value_of(addresses[index])
                given = unit.debug.plain(unit.debug.node(references[index].get("baseType")))
                is_array = given.get("tag") == "DW_TAG_array_type"
                yield Flow(call, self.origin_of(address) if is_array else self.content_of(address), target, vf)


def _as_store_of_pointer(instruction: str) -> ir.Access | None:
    return ir.as_store(instruction) if instruction.startswith(("store ptr ", "store volatile ptr ")) else None


def _common(origins: list[Origin | None]) -> Origin | None:
    known = [origin for origin in origins if origin]
    if len(known) < len(origins) or len({origin.space for origin in known}) != 1:
        return None
    return Origin(known[0].space, all(origin.is_typed for origin in known))
