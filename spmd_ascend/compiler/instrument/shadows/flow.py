"""Finds which parts of which shadows a program needs at all, so that common code pays nothing for the others.

Method: a graph has an edge wherever a value may go, through variables, calls and arithmetic. It takes no account of
the order of instructions. All escaping variables are one node. Each question is then one of what can be reached.

Source: our own.

Can miss: nothing. An answer may be yes where no would do, which costs only time.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows import wrapping
from spmd_ascend.compiler.instrument.shadows.api_calls import ApiCalls
from spmd_ascend.compiler.instrument.shadows.storage import Storage
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit

Node = tuple[str, str]
"""A function, and one of its values, the `contents` of one of its variables, or its `RESULT`."""

RESULT = "result"
ADDRESS_ARITHMETIC = ("add", "sub", "and", "or")
_ESCAPING_VARIABLES: Node = ("", "escaping variables")
_CHOICES = "choices"
"""The node for what a function's branches depend on. Any of its variables may depend on that (choices.py)."""
ABSENT_ORIGIN = "@spmd_absent_origin"


def contents(variable: str) -> str:
    return f"in {variable}"


class _Carries(enum.Flag):
    """What goes along an edge. Any dependence is an edge for `VALUE`."""

    VALUE = enum.auto()
    LOCAL_POINTER = enum.auto()
    ADDRESS = enum.auto()
    WRAP = enum.auto()
    ALL = VALUE | LOCAL_POINTER | ADDRESS | WRAP


class Flow:
    def __init__(self, unit: Unit, storage: Storage, api: ApiCalls) -> None:
        self._unit, self._storage, self._api = unit, storage, api
        self._edges: dict[Node, list[tuple[Node, _Carries]]] = defaultdict(list)
        self._edges_if_local: dict[Node, list[tuple[Node, Node]]] = defaultdict(list)
        """For each pointer, the moves that are made through it if it points into an escaping variable."""
        self._locals: list[Node] = []
        self._addresses: list[Node] = []
        self._quantities: list[Node] = []
        self._may_not_fit: list[Node] = []
        self._subtractions: list[tuple[Node, Node, Node]] = []
        self._shuffled: list[Node] = []
        self.shuffles = unit.module.leading_to([ABSENT_ORIGIN], unit.module.reachable(unit.kernels))
        for function in storage.functions:
            self._add_function(function)

        self.local_pointers = self._find_local_pointers()
        """The pointers that may point into an escaping variable."""
        self.addresses = self._reached(self._addresses, _Carries.ADDRESS)
        """The integers that may be addresses."""
        self.distances = self._find_distances()
        """The integers that are computed from the difference of two addresses."""
        self.checked = self._leading_to(self._quantities, _Carries.WRAP).intersection(self._may_not_fit)
        """The results that must fit, because they may become an offset or a count."""
        self.wrapped = self._reached(self.checked, _Carries.WRAP)
        self.shuffled = self._reached(self._shuffled, _Carries.VALUE)
        """The values that may depend on a lane that is absent."""

    def _reached(self, starts: Iterable[Node], carries: _Carries, avoiding: Node | None = None) -> set[Node]:
        found = set(starts)
        waiting = list(found)
        while waiting:
            for target, carried in self._edges.get(waiting.pop(), ()):
                if target not in found and target != avoiding and carries in carried:
                    found.add(target)
                    waiting.append(target)
        return found

    def _leading_to(self, ends: Iterable[Node], carries: _Carries) -> set[Node]:
        sources = defaultdict(set)
        for source, targets in self._edges.items():
            for target, carried in targets:
                if carries in carried:
                    sources[target].add(source)
        found = set(ends)
        waiting = list(found)
        while waiting:
            new = sources[waiting.pop()] - found
            found |= new
            waiting += new
        return found

    def _find_local_pointers(self) -> set[Node]:
        while True:
            found = self._reached(self._locals, _Carries.LOCAL_POINTER)
            moves = [
                move for pointer in found & self._edges_if_local.keys() for move in self._edges_if_local.pop(pointer)
            ]
            if not moves:
                return found
            for source, target in moves:
                self._edges[source].append((target, _Carries.ALL))

    def _find_distances(self) -> set[Node]:
        """Here a yes would lose a check, so what comes out of an escaping variable does not count."""
        addresses = self._reached(self._addresses, _Carries.ADDRESS, avoiding=_ESCAPING_VARIABLES)
        differences = [result for result, left, right in self._subtractions if {left, right} <= addresses]
        return self._reached(differences, _Carries.WRAP, avoiding=_ESCAPING_VARIABLES)

    def _add_function(self, function: ir.Function) -> None:
        self._name, self._pointers = function.name, Pointers(function)
        self._variables = self._storage.variables[function.name]
        self._locals += [self._node(name) for name, variable in self._variables.items() if variable.escapes]
        self._edges[self._node(_CHOICES)] += [
            ((self._name, contents(name)), _Carries.VALUE) for name in self._variables
        ]
        for instruction in function.instructions():
            if not ir.is_debug_record(instruction):
                self._add(instruction)

    def _node(self, operand: str) -> Node:
        return self._name, ir.value_of(operand)

    def _link(self, operands: Iterable[str], target: Node, carries: _Carries) -> None:
        for operand in operands:
            if (source := self._node(operand))[1].startswith("%"):
                self._edges[source].append((target, carries))

    def _memory(self, address: str) -> Node:
        base = self._pointers.base(address)
        is_apart = base in self._variables and not self._variables[base].escapes
        return (self._name, contents(base)) if is_apart else _ESCAPING_VARIABLES

    def _move(self, source: Node, target: Node, *addresses: str) -> None:
        """It takes place only if each of the addresses is that of a variable that has planes."""
        unknown = [address for address in addresses if self._pointers.base(address) not in self._variables]
        if unknown:
            self._edges_if_local[self._node(unknown[0])].append((source, target))
        else:
            self._edges[source].append((target, _Carries.ALL))

    def _add(self, instruction: str) -> None:
        result, opcode = self._node(ir.result(instruction) or RESULT), ir.opcode(instruction)
        if access := ir.as_access(instruction):
            if access.is_store:
                self._move(self._node(access.stored), self._memory(access.address), access.address)
            else:
                self._move(self._memory(access.address), result, access.address)
                self._link([access.address], result, _Carries.VALUE)
        elif copy := ir.as_memory_intrinsic(instruction):
            if copy.is_copy:
                self._move(self._memory(copy.source), self._memory(copy.target), copy.source, copy.target)
        elif ir.callee(instruction) in self._storage.followed:
            self._add_followed_call(instruction)
        elif opcode == "call":
            self._add_api_call(instruction)
        elif opcode == "getelementptr":
            _, base, *indices = ir.operands(instruction)
            self._link([base], result, _Carries.VALUE | _Carries.LOCAL_POINTER)
            self._link(indices, result, _Carries.VALUE)
            if self._pointers.is_shared(base):
                self._quantities += map(self._node, indices)
        elif condition := ir.branch_condition(instruction):
            self._link([condition], self._node(_CHOICES), _Carries.VALUE)
        elif opcode in ("phi", "select", "extractvalue", "ret"):
            self._edges[self._node(_CHOICES)].append((result, _Carries.VALUE))
            self._link(ir.used_values(instruction), result, _Carries.ALL)
        elif ir.result(instruction):
            self._add_computation(instruction, result)

    def _add_computation(self, instruction: str, result: Node) -> None:
        opcode, carries = ir.opcode(instruction), _Carries.VALUE
        if wrapping.passes_on(instruction):
            carries |= _Carries.WRAP
        if wrapping.may_not_fit(instruction):
            self._may_not_fit.append(result)
        if (binary := ir.as_binary(instruction)) and binary.type == "i64" and opcode in ADDRESS_ARITHMETIC:
            carries |= _Carries.ADDRESS
            if opcode == "sub":
                self._subtractions.append((result, self._node(binary.left), self._node(binary.right)))
        elif opcode == "ptrtoint":
            self._addresses.append(result)
        elif opcode == "inttoptr":
            self._quantities += map(self._node, ir.used_values(instruction))
        self._link(ir.used_values(instruction), result, carries)

    def _add_followed_call(self, call: str) -> None:
        callee = self._unit.module.functions[ir.callee(call)]
        carries = _Carries.ALL
        if "__simt_vf__" in self._unit.tags[callee.name]:  # whose threads cannot reach the scalar unit's stack
            carries &= ~_Carries.LOCAL_POINTER
        for parameter, argument in zip(callee.parameters, ir.arguments(call), strict=True):
            if ir.byval_type(parameter):
                self._move(self._memory(argument), _ESCAPING_VARIABLES, argument)
            else:
                self._link([argument], (callee.name, ir.value_of(parameter)), carries)
        if name := ir.result(call):
            self._edges[callee.name, RESULT].append((self._node(name), _Carries.ALL))

    def _add_api_call(self, call: str) -> None:
        callee, result = ir.callee(call), self._node(ir.result(call) or "nothing")
        described = self._api[callee]
        carries = _Carries.VALUE | _Carries.WRAP if described.rounds_a_number else _Carries.VALUE
        for parameter, argument in described.with_arguments(call):
            source = self._memory(argument) if parameter.is_indirect else self._node(argument)
            if parameter.quantities:
                self._quantities.append(source)
            if parameter.is_number or not parameter.is_indirect:
                self._edges[source].append((result, carries))
        if "gives-base" in self._unit.tags[callee]:
            self._addresses.append(result)
        if callee in self.shuffles:
            self._shuffled.append(result)
