"""Which stores a load may get its value from, also through members, references and the captures of lambdas.

Method. A place is a variable, a member of a class, or whatever a pointer leads to. All objects of a class share the
places of its members. Two places become one when a pointer to one is stored, passed or returned where a pointer to the
other is. A store can give a load its value if the place of either holds that of the other.

Source. This is Steensgaard's analysis ("Points-to Analysis in Almost Linear Time", 1996), with places for members.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.control_flow import ControlFlow
from spmd_ascend.compiler.ir.pointers import Pointers

Place = Hashable


class Body:
    """A whole function, or one loop of it."""

    def __init__(self, function: ir.Function, blocks: list[ir.Block]) -> None:
        self.function, self.pointers, self.flow = function, Pointers(function), ControlFlow(blocks, function)
        self.steps = [
            Step(self, block, instruction)
            for block in blocks
            for instruction in block.instructions
            if not ir.is_debug_record(instruction)
        ]
        self.definitions = {name: step for step in self.steps if (name := ir.result(step.instruction))}

    def terminator_of(self, block: ir.Block) -> Step:
        return Step(self, block, block.terminator)

    def spelling_of(self, value: str) -> str:
        """How the value is computed. Two expressions that are written alike get the same text."""
        definition = self.pointers.definitions.get(value)
        if definition is None or value in self.pointers.variables or ir.opcode(definition) == "phi":
            return value
        parts = ir.arguments(definition) if ir.callee(definition) else ir.operands(definition)
        spelled = [self.spelling_of(ir.value_of(part)) for part in parts]
        return f"{ir.callee(definition) or ir.opcode(definition)}({', '.join(spelled)})"


class Step(NamedTuple):
    """An instruction, and where it stands."""

    body: Body
    block: ir.Block
    instruction: str


def member_in(instruction: str) -> Place | None:
    """The member whose address it computes, if it does."""
    if ir.opcode(instruction) != "getelementptr":
        return None
    type_, _, *indices = ir.operands(instruction)
    is_member = "%" in type_ and "[" not in type_ and len(indices) == 2
    return (type_[type_.index("%") :], indices[1]) if is_member else None


class Places:
    """For a loop, and the functions that it calls."""

    def __init__(self, loop: Body, callees: Mapping[str, Body]) -> None:
        self._callees = callees
        self._merged_into: dict[Place, Place] = {}
        self._pointees: dict[Place, Place] = {}
        for body in (loop, *callees.values()):
            for instruction in body.function.instructions():
                self._follow_pointers(body, instruction)

        self._stores_to: dict[Place, list[Step]] = defaultdict(list)
        self._stores_within: dict[Place, list[Step]] = defaultdict(list)
        for step in (step for body in (loop, *callees.values()) for step in body.steps):
            for address in self._written_by(step):
                places = self._places_of(step.body, address)
                self._stores_to[places[0]].append(step)
                for place in places:
                    self._stores_within[place].append(step)

    def stores_for(self, step: Step) -> list[Step]:
        """Those that may have written what the step reads."""
        body, load = step.body, ir.as_load(step.instruction)
        stores = []
        for address in self._read_by(step):
            own, *holders = self._places_of(body, address)
            stores += self._stores_within[own]
            stores += [store for holder in holders for store in self._stores_to[holder]]
        if not load or not load.volatile or not body.pointers.is_shared(load.address):
            return stores
        # A flag and its data are often in one array, so here only a store to the very same element counts.
        spelling = body.spelling_of(ir.value_of(load.address))
        return [
            store
            for store in stores
            if store.body.spelling_of(ir.value_of(ir.written_address(store.instruction) or "")) == spelling
        ]

    def _read_by(self, step: Step) -> list[str]:
        address = ir.read_address(step.instruction)
        return [address] if address else list(self._variables_given_to_api(step))

    def _written_by(self, step: Step) -> list[str]:
        """The API writes its result, and numbers that it gets by reference. It leaves a tensor as it is."""
        if address := ir.written_address(step.instruction):
            return [address]
        pointers = step.body.pointers
        return [
            argument
            for argument in self._variables_given_to_api(step)
            if ir.sret_type(argument) or "%" not in pointers.variables[pointers.base(argument)]
        ]

    def _variables_given_to_api(self, step: Step) -> Iterator[str]:
        if ir.callee(step.instruction) not in self._callees:
            pointers = step.body.pointers
            yield from (given for given in ir.arguments(step.instruction) if pointers.base(given) in pointers.variables)

    def _follow_pointers(self, body: Body, instruction: str) -> None:
        store = ir.as_store(instruction)
        if store and store.type == "ptr" and ir.locals_in(store.stored):
            self._merge(self._pointee_of(self._place_of(body, store.address)), self._place_of(body, store.stored))
        callee = self._callees.get(ir.callee(instruction))
        if callee is None:
            return
        for argument, parameter in zip(ir.arguments(instruction), callee.function.parameters, strict=False):
            if argument.startswith("ptr ") and ir.locals_in(argument):
                self._merge(self._place_of(body, argument), self._place_of(callee, parameter))
        for block in callee.flow.exits:
            returned = ir.returned_operand(block.terminator)
            if returned and returned.startswith("ptr "):
                self._merge(self._place_of(body, ir.result(instruction) or ""), self._place_of(callee, returned))

    def _place_of(self, body: Body, address: str) -> Place:
        return self._places_of(body, address)[0]

    def _places_of(self, body: Body, address: str) -> list[Place]:
        """That of the address, and then those that hold it."""
        places, value, definitions = [], ir.value_of(address), body.pointers.definitions
        while base := ir.getelementptr_base(definitions.get(value, "")):
            if member := member_in(definitions[value]):
                places.append(member)
            value = ir.value_of(base)
        if load := ir.as_load(definitions.get(value, "")):
            places.append(self._pointee_of(self._place_of(body, load.address)))
        elif ir.callee(definitions.get(value, "")) == "@spmd_ub_variable":
            places.append(body.spelling_of(value))
        else:
            places.append((body.function.name, value))
        return list(map(self._find, places))

    def _find(self, place: Place) -> Place:
        while place in self._merged_into:
            place = self._merged_into[place]
        return place

    def _pointee_of(self, place: Place) -> Place:
        return self._pointees.setdefault(self._find(place), object())

    def _merge(self, one: Place, other: Place) -> None:
        one, other = self._find(one), self._find(other)
        if one == other:
            return
        self._merged_into[one] = other
        if one in self._pointees:
            self._merge(self._pointees.pop(one), self._pointee_of(other))
