"""Which bytes of a local variable start as undefined, and the origin of each.

Method: the debug information has the variable's fields. Each gets an origin of its own, so that a report can name it.
Padding, unions, bit-fields and the API's classes start as defined, because correct code never sets those whole.

Source: our own.

Can miss: the elements of a long array of structs that have padding.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from host_runtime.program import Variable
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows.api_calls import ApiCalls
from spmd_ascend.compiler.ir.debug_info import Node, text_of
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit
from workers.abi import LOCAL_ORIGINS, SHUFFLE_ORIGINS, UNSET_REGISTER

_MOST_NAMED_FIELDS = 48
_MOST_PARTS = 256


class Part(NamedTuple):
    name: str
    start: int
    size: int


class UnsetVariables:
    """Numbers the variables of one unit. The numbers come round again, so a kernel may have two variables with one."""

    def __init__(self, unit: Unit, api: ApiCalls) -> None:
        self._unit, self._debug, self._api = unit, unit.debug, api
        self._numbers = itertools.cycle(range(LOCAL_ORIGINS, SHUFFLE_ORIGINS))
        self._numbers_of_shuffles = itertools.cycle(range(SHUFFLE_ORIGINS, UNSET_REGISTER))
        self._origins: dict[Variable, int] = {}
        self._by_function: dict[str, set[Variable]] = defaultdict(set)

    def origins_in(self, functions: Iterable[str]) -> tuple[tuple[Variable, int], ...]:
        used = {variable for function in functions for variable in self._by_function.get(function, ())}
        return tuple((variable, origin) for variable, origin in self._origins.items() if variable in used)

    def declarations_in(self, function: ir.Function, pointers: Pointers) -> dict[str, list[tuple[Part, int]]]:
        """For each debug record that declares a variable with no value: its parts, each with its origin."""
        declared = {record: (address, node) for address, node, record in self._debug.variables(function)}
        found = {}
        for block in function.blocks:
            for index, instruction in enumerate(block.instructions):
                address, node = declared.get(instruction, ("", {}))
                if node and "arg" not in node and address in pointers.variables:
                    uses = (later for later in block.instructions[index + 1 :] if address in ir.used_values(later))
                    if not _sets_whole(next(uses, ""), address, pointers):
                        found[instruction] = list(self._undefined_parts(function.name, node))
        return found

    def _undefined_parts(self, function: str, declaration: Node) -> Iterator[tuple[Part, int]]:
        """Each with its origin. Only the user's own variables have any."""
        location, name = self._debug.location(declaration), text_of(declaration, "name")
        if location.file not in self._unit.sources or not name:
            return
        parts = self._parts(name, self._debug.plain(self._debug.node(declaration.get("type"))), 0)
        if len(parts) > _MOST_NAMED_FIELDS:
            parts = _joined(name, parts)
        for part in parts:
            yield part, self._origin(function, Variable(part.name, location), self._numbers)

    def origin_of_shuffle(self, function: str, call: str) -> int:
        """To a report, a lane that is absent is a variable with no name."""
        return self._origin(function, Variable("", self._debug.line_of(call)), self._numbers_of_shuffles)

    def _origin(self, function: str, variable: Variable, numbers: Iterator[int]) -> int:
        if variable not in self._origins:
            self._origins[variable] = next(numbers)
        self._by_function[function].add(variable)
        return self._origins[variable]

    def _parts(self, name: str, type_: Node, start: int) -> list[Part]:
        tag = type_.get("tag")
        if tag == "DW_TAG_union_type" or self._api.is_opaque(type_):
            return []
        if tag in ("DW_TAG_structure_type", "DW_TAG_class_type"):
            parts = []
            for member, offset, member_type in self._debug.members(type_):
                if "BitField" not in member.get("flags", ""):
                    path = ".".join(filter(None, (name, text_of(member, "name"))))
                    parts += self._parts(path, member_type, start + offset)
            return parts
        size = int(type_.get("size", 0)) // 8
        if tag == "DW_TAG_array_type" and "Vector" not in type_.get("flags", ""):
            return self._parts_of_array(Part(name, start, size), self._debug.plain(self._debug.node(type_["baseType"])))
        return [Part(name, start, size)] if size else []

    def _parts_of_array(self, array: Part, element: Node) -> list[Part]:
        step = int(element.get("size", 0)) // 8
        parts = _joined(array.name, self._parts(array.name, element, array.start))
        if [part.size for part in parts] == [step]:
            return [array] if array.size else []
        if not parts or len(parts) * (array.size // step) > _MOST_PARTS:
            return []
        return [part._replace(start=part.start + offset) for offset in range(0, array.size, step) for part in parts]


def _sets_whole(instruction: str, variable: str, pointers: Pointers) -> bool:
    """Such a variable needs no number."""
    if store := ir.as_store(instruction):
        return ir.value_of(store.address) == variable and store.type == pointers.variables[variable]
    if intrinsic := ir.as_memory_intrinsic(instruction):
        return ir.value_of(intrinsic.target) == variable and ir.integer(intrinsic.size_value) is not None
    return any(ir.sret_type(one) and ir.value_of(one) == variable for one in ir.arguments(instruction))


def _joined(name: str, parts: Iterable[Part]) -> list[Part]:
    """The same bytes under one name, in as few parts as possible."""
    joined: list[Part] = []
    for part in parts:
        if joined and joined[-1].start + joined[-1].size == part.start:
            joined[-1] = joined[-1]._replace(size=joined[-1].size + part.size)
        else:
            joined.append(part._replace(name=name))
    return joined
