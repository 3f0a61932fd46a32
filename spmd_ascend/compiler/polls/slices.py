"""The instructions of a loop, and of the user's functions that it calls, on which some others depend."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.polls.places import Body, Places, Step


class Slicer:
    """It does not look into the API's functions, nor into a VF."""

    def __init__(self, unit: Unit, loop: Body) -> None:
        self.loop = loop
        self.callees: dict[str, Body] = {}
        self._calls: dict[Body, list[Step]] = defaultdict(list)
        bodies = [loop]
        for body in bodies:
            for step in body.steps:
                for function in unit.module.definitions([ir.callee(step.instruction)]):
                    if unit.is_left_alone(function.name) or unit.is_vf(function.name):
                        continue
                    if function.name not in self.callees:
                        self.callees[function.name] = Body(function, function.blocks)
                        bodies.append(self.callees[function.name])
                    self._calls[self.callees[function.name]].append(step)
        self._places = Places(loop, self.callees)
        self._returned_by = {
            ir.value_of(argument): step
            for step in loop.steps
            for argument in ir.arguments(step.instruction)
            if ir.sret_type(argument)
        }
        """For each struct that a call in the loop returns, that call."""

    def deciding_the_end(self) -> set[Step]:
        """All that decides whether the loop goes on, through data and through control."""
        seen_blocks: set[tuple[Body, ir.Block]] = set()

        def needs(step: Step) -> Iterator[Step]:
            body = step.body
            if (body, step.block) not in seen_blocks:
                seen_blocks.add((body, step.block))
                yield from map(body.terminator_of, body.flow.deciders(step.block))
            if phi := ir.as_phi(step.instruction):
                labels = {label[1:] for _, label in phi.incoming}
                yield from (body.terminator_of(block) for block in body.flow.blocks if block.label in labels)
            for operand in _operands_of(step):
                yield operand
                if callee := self.callees.get(ir.callee(operand.instruction)):
                    yield from map(callee.terminator_of, callee.flow.exits)
            for store in self._places.stores_for(step):
                yield store
                if store.body is not body or store.body.pointers.writes_shared(store.instruction):
                    yield from self._calls_leading_to(store.body)

        return _closure(map(self.loop.terminator_of, self.loop.flow.exits), needs)

    def sources_of(self, step: Step, stops_at: Callable[[str], bool] = lambda instruction: False) -> set[Step]:
        """The step, and those of the loop's own function from which its operands are computed."""

        def needs(user: Step) -> Iterator[Step]:
            if not stops_at(user.instruction):
                yield from _operands_of(user)
                yield from (store for store in self._places.stores_for(user) if store.body is self.loop)
                given = map(ir.value_of, ir.arguments(user.instruction))
                yield from (self._returned_by[value] for value in given if value in self._returned_by)

        return _closure([step], needs)

    def _calls_leading_to(self, body: Body) -> set[Step]:
        return _closure(self._calls[body], lambda call: self._calls[call.body])


def _operands_of(step: Step) -> list[Step]:
    definitions = step.body.definitions
    return [definitions[value] for value in ir.used_values(step.instruction) if value in definitions]


def _closure(roots: Iterable[Step], needs: Callable[[Step], Iterable[Step]]) -> set[Step]:
    found = set(roots)
    waiting = list(found)
    while waiting:
        new = set(needs(waiting.pop())) - found
        found |= new
        waiting += new
    return found
