"""The state of one function while it is translated.

The type of a variable depends on all its assignments, and a loop may read it above one of them. So the function is
walked in passes, each of which starts from what the last one found, until a pass finds nothing new. Only that pass's
text and errors count.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from spmd_ascend.lang.functions import DeviceFunction
from spmd_ascend.lang.translation import conversions, cpp_file, types
from spmd_ascend.lang.translation.cpp_file import Line
from spmd_ascend.lang.translation.types import Array, Pointer, Scalar, TupleType, Type
from spmd_ascend.lang.translation.unit import Space, Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Precedence, Tuple, Value, scalar_of
from spmd_ascend.lang.translation.variables import Assignment, Variable, Variables
from spmd_ascend.lang.translation.wording import Refusal


class Parameter(NamedTuple):
    """With `lies_in`, it is a reference to the caller's object, in that memory."""

    type: Type
    lies_in: types.Memory | None = None


class Callee(NamedTuple):
    symbol: str
    result: Type


Specialise = Callable[[DeviceFunction, Space, Sequence[Parameter | Constant]], Callee]
"""Translates a function for those arguments."""


class _Declared(NamedTuple):
    name: str
    symbol: str
    reusable_as: str


class Scope:
    def __init__(self, unit: Unit, function: DeviceFunction, space: Space, symbol: str, specialise: Specialise) -> None:
        self.unit, self.function, self.space, self.symbol, self.specialise = unit, function, space, symbol, specialise
        self.variables = Variables(function.tree)
        self.assigned: dict[Assignment, Operand] = {}
        self.returned: dict[ast.Return, Operand] = {}
        self.annotated: dict[str, Type] = {}
        self.passed_by_reference: dict[Variable, Scalar] = {}
        """The API may change these, so they are never constants. A Python number among them gets the type here."""
        self._read_as_constants: set[Variable] = set()
        self._changing: set[Variable] = set()
        """Python's numbers, such as counters, that a pass took for constants before it saw them change."""
        self.start_pass()

    def start_pass(self) -> None:
        self._drop_wrong_guesses()
        self.lines: list[Line] = []
        self.static_arrays: list[Line] = []
        self.refusals: list[Refusal] = []
        self.location = self.function.at(self.function.tree)
        self.storage: dict[Variable, Value] = {}
        self._in_scope: list[_Declared] = []

    def _drop_wrong_guesses(self) -> None:
        """`n / 2` has another type if n is a constant, and a loop would hand that type on from pass to pass."""
        guessed, self._read_as_constants = self._read_as_constants, set()
        changing = {variable for variable in guessed if self._is_a_changing_python_number(variable)}
        if changing:
            self._changing |= changing
            self.assigned.clear()
            self.returned.clear()

    def _is_a_changing_python_number(self, variable: Variable) -> bool:
        scalars = map(scalar_of, self._operands_of(variable))
        return all(scalar and scalar.weak for scalar in scalars) and self.stands_for(variable) is None

    def findings_so_far(self) -> object:
        findings = self.assigned, self.returned, self.annotated, self.passed_by_reference, self._changing
        return [found.copy() for found in findings]

    def emit(self, text: str, compiled: str | None = None, only_for: str = "") -> None:
        self.lines.append(Line(text, self.location, compiled, only_for))

    @contextlib.contextmanager
    def block(self) -> Iterator[list[Line]]:
        """What is emitted and declared inside it goes into the list, which the caller then puts between braces."""
        outer, declared, location = self.lines, len(self._in_scope), self.location
        self.lines = []
        try:
            yield self.lines
        finally:
            self.lines, self.location = outer, location
            del self._in_scope[declared:]

    def new_name(self, name: str, reusable_as: str = "", is_users: bool = True) -> str:
        """A symbol that hides no other. A later variable with this name and the C++ type `reusable_as` may share it."""
        namesakes = sum(declared.name == name for declared in self._in_scope)
        symbol = self.unit.file.symbol((name, namesakes, is_users), name, self.symbol, is_users)
        self._in_scope.append(_Declared(name, symbol, reusable_as))
        return symbol

    def reusable(self, name: str, type_: Type) -> str | None:
        """Variables of one Python name are never live at once, so plain values of one type share a symbol."""
        if types.has_identity(type_) or isinstance(type_, TupleType):
            return None
        found = (declared for declared in self._in_scope if (declared.name, declared.reusable_as) == (name, type_.cpp))
        return next((declared.symbol for declared in found), None)

    def once(self, operand: Operand, name: str) -> tuple[Operand, Operand]:
        """For a value that an expression needs twice: what computes it, and what then reads it again."""
        if not isinstance(operand, Value) or operand.is_only_a_name:
            return operand, operand
        step, temporary = self._saved(operand, name)
        return Value(step.within(Precedence.POSTFIX), step.type), temporary

    def in_order(self, operands: Sequence[Operand], name: str) -> tuple[list[Value], list[Operand]]:
        """For operands that C++ would evaluate in another order than Python, or not all of.

        Returns the steps that evaluate them, for `values.after`, and the operands that then stand for them.
        """
        steps: list[Value] = []

        def evaluated(operand: Operand) -> Operand:
            if isinstance(operand, Tuple):
                return Tuple(tuple(map(evaluated, operand.items)))
            if not isinstance(operand, Value) or not isinstance(operand.type, Scalar | Pointer | TupleType):
                return operand
            step, temporary = self._saved(operand, name)
            steps.append(step)
            return temporary

        return steps, list(map(evaluated, operands))

    def _saved(self, value: Value, name: str) -> tuple[Value, Value]:
        """The assignment of it to a new temporary, and that temporary."""
        type_, symbol = conversions.decayed(value.type), self.new_name(name, is_users=False)
        self.emit(f"{type_.cpp} {symbol};")
        return Value(f"{symbol} = {value.text}", type_, Precedence.CONDITIONAL), Value(symbol, type_)

    def _operands_of(self, variable: Variable) -> list[Operand]:
        operands = [self.assigned[node] for node in variable.assignments if node in self.assigned]
        if not operands:
            raise Refusal(f"'{variable.name}' is read before it has a value", is_aftermath=True)
        return operands

    def stands_for(self, variable: Variable) -> Operand | None:
        """A variable needs no storage if it is always one constant, or another name for one array or object."""
        first, *others = self._operands_of(variable)
        if variable in self.passed_by_reference or variable in self._changing:
            return None
        if any(other != first for other in others):
            return None
        if isinstance(first, Constant):
            return first
        if not isinstance(first, Value) or not first.is_only_a_name or not first.place or not first.place.is_fixed:
            return None
        if isinstance(first.type, Array) and first.type.memory != "local" and "." not in first.text:
            return first  # a static array, whose name holds in the whole function
        is_object = isinstance(first.type, Array) or types.has_identity(first.type)
        return first if is_object and variable.is_assigned_once else None

    def type_of(self, variable: Variable) -> Type:
        # Of a value, only the type matters here. A variable may have thousands of assignments.
        distinct = {(part.type if isinstance(part, Value) else part): part for part in self._operands_of(variable)}
        try:
            type_ = conversions.common_type(self.unit, list(distinct.values()), f"'{variable.name}'")
        except Refusal as refusal:
            refusal.stack = [self.function.at(node) for node in variable.assignments if node in self.assigned]
            raise
        is_weak = isinstance(type_, Scalar) and type_.weak
        return self.passed_by_reference.get(variable, type_) if is_weak else type_

    def read(self, node: ast.Name) -> Operand:
        if (variable := self.variables.of.get(node)) is None:
            raise Refusal(f"'{node.id}' is read before it has a value")
        if (operand := self.stands_for(variable)) is not None:
            if isinstance(operand, Constant):
                self._read_as_constants.add(variable)
            return operand
        return self.stored(variable, self.type_of(variable))

    def stored(self, variable: Variable, type_: Type) -> Value:
        """Its storage. In a pass whose text will be dropped, that may not have been declared with this type yet."""
        stored = self.storage.get(variable)
        if stored is not None and stored.type == type_:
            return stored
        return Value("undeclared", type_, place=Place(is_fixed=variable.is_assigned_once))

    def emit_braced(self, head: str, body: Sequence[Line]) -> None:
        self.emit(f"{head} {{")
        self.lines += cpp_file.indented(body)
        self.emit("}")
