"""Calls, fields and operators of the device API. Clang says whether each exists, and what it gives.

Method: the plainest way to write a call is tried first. If clang refuses that, one more run of it sifts all the other
ways of `api_arguments`. The way that it takes also tells which type each number ends up in, so that a number which
would not survive can be refused.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from spmd_ascend.lang.translation import api_arguments, clang_questions, type_names, types, values
from spmd_ascend.lang.translation.api_arguments import Passing
from spmd_ascend.lang.translation.clang_questions import Answer, Question
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Memory, Pointer, Scalar, Type
from spmd_ascend.lang.translation.unit import Unit, question
from spmd_ascend.lang.translation.values import Operand, Place, Precedence, Value, scalar_of
from spmd_ascend.lang.translation.variables import Variable
from spmd_ascend.lang.translation.wording import Refusal, python_words

_MOST_WAYS_TO_CONFIRM = 3

Write = Callable[[Sequence[Value]], str]
"""Writes the C++ expression, given its operands."""


class _Leaf(NamedTuple):
    """An argument, or an item between the braces of the one at `position`. Of `passed`, only type and place count."""

    position: int
    operand: Operand
    passed: Value


class _Way:
    """One way to write a call in C++."""

    def __init__(self, unit: Unit, write: Write, operands: Sequence[Operand], passing: Passing) -> None:
        self._unit, self._write, self._operands, self.passing = unit, write, operands, passing
        self.leaves = [leaf for position, operand in enumerate(operands) for leaf in self._leaves(position, operand)]
        self.question = self._question({})

    def _in_braces(self, position: int, operand: Operand) -> Sequence[Operand] | None:
        return None if position in self.passing.arrays else api_arguments.items_in(operand)

    def _leaves(self, position: int, operand: Operand) -> list[_Leaf]:
        if (items := self._in_braces(position, operand)) is not None:
            return [leaf for item in items for leaf in self._leaves(position, item)]
        type_ = self.passing.arrays.get(position) or self.passing.numbers.get(position)
        passed = Value("", type_) if type_ else api_arguments.plain(self._unit, operand)
        is_changed = position in self.passing.by_reference
        return [_Leaf(position, operand, replace(passed, place=Place()) if is_changed else passed)]

    def text(self, leaves: Sequence[Value]) -> str:
        remaining = iter(leaves)

        def argument(position: int, operand: Operand) -> Value:
            if (items := self._in_braces(position, operand)) is None:
                return next(remaining)
            return Value(f"{{{', '.join(argument(position, item).text for item in items)}}}", types.Void())

        return self._write(list(itertools.starmap(argument, enumerate(self._operands))))

    def _question(self, replaced: Mapping[int, Value]) -> Question:
        stand_ins = [replaced.get(index) or _stand_in(index, leaf.passed) for index, leaf in enumerate(self.leaves)]
        return question(self.text(stand_ins), [leaf.passed.type for leaf in self.leaves])

    def has_needless_reference(self) -> bool:
        """If so, clang took it only for the types of its numbers, and those were chosen for variables."""
        if not self.passing.by_reference:
            return False
        by_value = _Way(self._unit, self._write, self._operands, replace(self.passing, by_reference=()))
        return bool(self._unit.ask_each([by_value.question])[0].type)

    def _hidden_types(self, leaf: _Leaf) -> list[Scalar]:
        """What a call on elements may make of a number: an element, or a count where it was given a float."""
        number, elements = scalar_of(self._operands[leaf.position]), api_arguments.element_types(self._operands)
        if not number or not elements:
            return []
        counts = [types.INT32, types.UINT32] if number.is_float else []
        return [type_ for type_ in dict.fromkeys([*elements, *counts]) if type_.cpp != leaf.passed.type.cpp]

    def confirm(self) -> tuple[Answer, dict[int, Scalar]]:
        """Also gives the types that numbers are converted to inside the call, by the indices of their leaves.

        A parameter may take any type. It is for a T if the call takes an object that converts only to T, and does not
        take one that converts to nothing. Each object has a type of its own, so no two probes share an instantiation.
        """
        probes: dict[tuple[int, Type], Question] = {}
        for index, leaf in enumerate(self.leaves):
            if suspects := self._hidden_types(leaf):
                for type_ in list[Type]([*suspects, types.Void()]):
                    offered = Value(f"{clang_questions.ONLY}<{type_.cpp}, {index}>()", type_)
                    probes[index, type_] = self._question({index: offered})
        answer, *probed = self._unit.ask_each([self.question, *probes.values()])
        taken = [probe for probe, found in zip(probes, probed, strict=True) if found.type]
        takes_anything = [index for index, type_ in taken if isinstance(type_, types.Void)]
        return answer, {index: cast(Scalar, type_) for index, type_ in taken if index not in takes_anything}


def _stand_in(index: int, value: Value) -> Value:
    """Questions that differ only in their operands' values are the same question."""
    if value.type == api_arguments.TEXT:
        return Value("nullptr" if value.text == "nullptr" else '""', value.type)
    is_variable = value.place or isinstance(value.type, Array)
    return Value(f"a{index}" if is_variable else f"std::move(a{index})", value.type)


def resolve(
    scope: Scope,
    forms: Sequence[Write],
    operands: Sequence[Operand],
    mismatch: str,
    variables: Sequence[Variable | None] = (),
) -> Value:
    """The first of `forms` that clang takes. `variables` has the variable of each operand that is just a name."""
    failures = []
    for way in _likely_ways(scope.unit, forms, operands):
        answer, hidden = way.confirm()
        if not answer.type:
            failures.append(answer)
        elif not way.has_needless_reference():
            _note_changes(scope, way.passing, operands, dict(enumerate(variables)))
            given = _arguments(scope, way, answer, hidden)
            return _result(way.text(given), answer, given)
    raise _refusal(next((answer for answer in failures if answer.error_kind == "assertion"), failures[0]), mismatch)


def _likely_ways(unit: Unit, forms: Sequence[Write], operands: Sequence[Operand]) -> Iterator[_Way]:
    ways = (_Way(unit, write, operands, way) for way in api_arguments.passings(unit, operands) for write in forms)
    first = next(ways)
    yield first
    distinct = {first.question: first}
    for way in ways:
        distinct.setdefault(way.question, way)
    if len(distinct) > 1:
        sifted = list(zip(distinct.values(), unit.ask_each(list(distinct)), strict=True))
        taken = [way for way, answer in sifted if answer.type]
        # One that the API itself rejects has a better reason to give than the first, which lacks its references.
        rejected = [way for way, answer in sifted if way.passing.by_reference and answer.error_kind == "assertion"]
        yield from [*taken, *rejected][:_MOST_WAYS_TO_CONFIRM]


def _note_changes(
    scope: Scope, passing: Passing, operands: Sequence[Operand], variables: Mapping[int, Variable | None]
) -> None:
    """The next pass gives these variables a place, and the type that the call needs."""
    for position in passing.by_reference:
        if not (variable := variables.get(position)) or position not in passing.numbers:
            what = values.describe(operands[position])
            raise Refusal(f"this call changes the {what} that it is given, so that must be a variable")
        scope.passed_by_reference[variable] = passing.numbers[position]


def _arguments(scope: Scope, way: _Way, answer: Answer, hidden: Mapping[int, Scalar]) -> list[Value]:
    """The C++ of each leaf."""
    unit, given = scope.unit, list[Value]()
    lossy = {index: type_names.of_answer(Answer(name)) for index, name in answer.conversions}
    for index, (position, operand, passed) in enumerate(way.leaves):
        if array := way.passing.arrays.get(position):
            # A call with no result is a whole statement, so only an earlier argument could run before the items.
            may_come_first = answer.type == "void" and not any("(" in value.text for value in given)
            passed = api_arguments.array_of(scope, api_arguments.items_in(operand) or (), array, may_come_first)
        elif exact := hidden.get(index) or way.passing.numbers.get(position):
            passed = api_arguments.number_for(unit, operand, exact)
        elif isinstance(parameter := lossy.get(index), Scalar) and scalar_of(operand):
            converted = api_arguments.shortest(operand, api_arguments.number_for(unit, operand, parameter))
            is_between_integers = parameter.is_integer and isinstance(operand, Value)
            passed = passed if is_between_integers and "{" not in way.question.expression else converted
        given.append(passed)
    return given


def _memory_of(type_: Type) -> Memory | None:
    if isinstance(type_, Pointer | Array):
        return type_.memory
    return type_.tensor_memory if isinstance(type_, ApiType) else None


def _result(text: str, answer: Answer, operands: Sequence[Value]) -> Value:
    """A pointer or a reference leads into the memory of the first operand that has one."""
    unknown: Memory = "local" if answer.type == "void *" else "gm"
    memory = next((found for operand in operands if (found := _memory_of(operand.type))), unknown)
    type_ = type_names.of_answer(answer, memory)
    if isinstance(type_, Pointer) and types.has_identity(type_.element):  # such as the TPipe
        type_ = replace(type_, memory="local")
    if answer.type.endswith("long long"):  # to a template, that is another type than int64_t
        text = f"{type_.cpp}({text})"
    is_place = answer.type.endswith(" &") and not answer.type.startswith("const ")
    return Value(text, type_, place=Place("local" if types.has_identity(type_) else memory) if is_place else None)


def _refusal(answer: Answer, mismatch: str) -> Refusal:
    if answer.error_kind == "unsupported":
        return Refusal(python_words(answer.error), kind=answer.error_kind)
    if answer.error_kind == "assertion":
        return Refusal(f"{mismatch}: {python_words(answer.error)}")
    if answer.error_kind == "template":
        return Refusal(mismatch, "its template arguments, which go in [], may be missing or wrong")
    if missing := re.match(r"no member named '(\w+)' in '(.*?)'", answer.error):
        return Refusal(f"{type_names.of_answer(Answer(missing[2]))} has no attribute '{missing[1]}'")
    if "ambiguous" in answer.error:
        return Refusal(f"{mismatch} exactly, and has several forms that are as near", "cast the numbers")
    return Refusal(mismatch)


def calling(function: str, brackets: str = "()") -> Write:
    return lambda given: f"{function}{brackets[0]}{', '.join(value.text for value in given)}{brackets[1]}"


def member_of(owner: Value) -> str:
    """The text that a member's name follows."""
    return owner.within(Precedence.POSTFIX) + ("->" if isinstance(owner.type, Pointer) else ".")


def call_method(
    scope: Scope, owner: Value, method: str, operands: Sequence[Operand], variables: Sequence[Variable | None] = ()
) -> Value:
    """`method` is C++, with its template arguments."""

    def write(given: Sequence[Value]) -> str:
        return calling(member_of(given[0]) + method)(given[1:])

    mismatch = f"{owner.type}.{python_words(method)} does not take ({values.describe_all(operands)})"
    return resolve(scope, [write], [owner, *operands], mismatch, [None, *variables])


def call_object(scope: Scope, callee: Value, operands: Sequence[Operand]) -> Value:
    """Such as `layout(coordinates)`."""

    def write(given: Sequence[Value]) -> str:
        return calling(given[0].within(Precedence.POSTFIX))(given[1:])

    mismatch = f"a {callee.type} cannot be called with ({values.describe_all(operands)})"
    return resolve(scope, [write], [callee, *operands], mismatch)
