"""Decides which functions pass shadows on, and which local variables hold them.

Method. A function is *followed* if it gets its arguments' shadows and returns its result's. That is all of the
program's own code, except kernels, variadic functions, and those whose address is taken. Two kinds of the API's
functions are followed too, because they only hand values on: those that start a VF, and the constructors of structs
such as DataCopyParams.

A variable has three planes of its own size beside it, for origins, bases and sizes. They are separate variables, and
so can stay in registers, unless its address *escapes*: into a variable, or to a followed function. Then they lie right
behind it, where the variable's size leads to them from any pointer into it.

Source: our own.

Can miss: an escaping variable of over 32 KB has no planes. Nor have the API's own classes and registers.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import text_of
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.type_sizes import TypeSizes
from spmd_ascend.compiler.ir.unit import Unit

_LARGEST_ESCAPING_BYTES = 32 << 10
_OPAQUE_TYPE = re.compile(r'(\[\d+ x )*%"(class\.(AscendC|spmd|cooperative_groups)|struct\.AscendC::Reg)::')


class LocalVariable(NamedTuple):
    type: str
    escapes: bool

    @property
    def plane_type(self) -> str:
        """Planes start at multiples of eight bytes."""
        return f"{{ {self.type}, [0 x i64] }}"

    @property
    def type_with_planes(self) -> str:
        return f"[4 x {self.plane_type}]"


class Storage:
    """`variables` has an entry for each function that keeps shadows."""

    def __init__(self, unit: Unit, vfs: Sequence[str]) -> None:
        module = self._module = unit.module
        self.sizes = TypeSizes(module.type_definitions())
        reached = module.reachable(unit.kernels)
        starting_vfs = module.leading_to(vfs, reached)
        self.functions = [
            function
            for function in module.definitions(reached)
            if not unit.is_left_alone(function.name)
            or (function.name in starting_vfs and not module.is_hook(function.name))
            or _constructs_parameters(unit, function.name)
        ]
        self.followed = self._find_followed(unit, reached)
        self.variables = {function.name: self._find_variables(function) for function in self.functions}

    def _find_followed(self, unit: Unit, reached: Sequence[str]) -> set[str]:
        names = {function.name for function in self.functions}
        followed = {
            function.name
            for function in self.functions
            if "..." not in function.parameters and not self._module.is_hook(function.name)
        }
        followed.difference_update(unit.kernels)
        for symbol in reached:
            if followed.isdisjoint(self._module.references(symbol)):
                continue
            if symbol in self._module.variables:
                followed.difference_update(self._module.references(symbol))
                continue
            for instruction in self._module.functions[symbol].instructions():
                named, callee = ir.globals_in(instruction), ir.callee(instruction)
                # A caller that keeps no shadows has no planes to pass with a struct.
                if callee in named and (symbol in names or "byval(" not in instruction):
                    named.remove(callee)
                followed.difference_update(named)
        return followed

    def _find_variables(self, function: ir.Function) -> dict[str, LocalVariable]:
        pointers = Pointers(function)
        types = {
            name: alloca.type
            for name, instruction in pointers.definitions.items()
            if (alloca := ir.as_alloca(instruction)) and not alloca.has_count
        }
        escaping = {pointers.base(value) for value in self._escaping_values(function)}
        if function.name in self.followed:
            passed = {ir.value_of(one): type_ for one in function.parameters if (type_ := ir.byval_type(one))}
            types.update(passed)
            escaping.update(passed)
        return {
            name: LocalVariable(type_, name in escaping)
            for name, type_ in types.items()
            if not _OPAQUE_TYPE.match(type_)
            and (name not in escaping or self.sizes.size(type_) <= _LARGEST_ESCAPING_BYTES)
        }

    def _escaping_values(self, function: ir.Function) -> list[str]:
        """What any other call does to a variable is noted where it is made."""
        values = []
        for instruction in function.instructions():
            if store := ir.as_store(instruction):
                values += ir.locals_in(store.stored)
            elif ir.callee(instruction) in self.followed:
                values += [ir.value_of(one) for one in ir.arguments(instruction) if not ir.byval_type(one)]
            elif ir.opcode(instruction) in ("phi", "select", "ret", "insertvalue"):
                values += ir.used_values(instruction)
        return values


def _constructs_parameters(unit: Unit, symbol: str) -> bool:
    if "Params" not in symbol:
        return False
    owner = text_of(unit.debug.node(unit.debug.of(symbol).get("scope")), "name").partition("<")[0]
    return "Params" in owner and unit.debug.name(symbol) == owner
