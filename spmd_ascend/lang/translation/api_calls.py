"""Calls, fields and operators of the device API. Clang says whether each exists, and what it gives.

C++ has no weak numbers, so a call that clang refuses is tried again with its Python numbers in other types.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from spmd_ascend.lang.translation import conversions, cpp_file, type_names, types, values
from spmd_ascend.lang.translation.clang_questions import Answer
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Memory, Pointer, Scalar, Type
from spmd_ascend.lang.translation.unit import Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Precedence, Value, scalar_of
from spmd_ascend.lang.translation.variables import Variable
from spmd_ascend.lang.translation.wording import Refusal, python_words

_MOST_OPERANDS_OF_THE_ELEMENT_TYPE = 3

Write = Callable[[Sequence[Value]], str]
"""Writes the C++ expression, given its operands."""


class _Attempt(NamedTuple):
    """The types that some of the operands are given, by their indices. One may be passed `by_reference`."""

    types: dict[int, Scalar]
    by_reference: int | None = None


def resolve(
    scope: Scope,
    forms: Sequence[Write],
    operands: Sequence[Operand],
    mismatch: str,
    variables: Sequence[Variable | None] = (),
) -> Value:
    """The first of `forms` that clang takes. `variables` has the variable of each operand that is just a name."""
    unit, leaves = scope.unit, _leaves(operands)
    sources: list[Variable | None] = []
    for index, operand in enumerate(operands):
        is_leaf = values.items_of(operand) is None and index < len(variables)
        sources += [variables[index]] if is_leaf else [None] * len(_leaves([operand]))
    failures: list[Answer] = []
    for attempt in _attempts(leaves, sources):
        try:
            given = [argument(unit, leaf, attempt.types.get(index)) for index, leaf in enumerate(leaves)]
        except Refusal:
            if not failures:
                raise
            continue
        if attempt.by_reference is not None:
            given[attempt.by_reference] = replace(given[attempt.by_reference], place=Place())
        for write in forms:
            question = write(_nested(operands, iter(map(_stand_in, range(len(given)), given))))
            answer = unit.ask(question, [value.type for value in given])
            if not answer.type:
                failures.append(answer)
                continue
            if attempt.by_reference is not None and (variable := sources[attempt.by_reference]):
                scope.passed_by_reference[variable] = attempt.types[attempt.by_reference]  # for the next pass
            return _result(write(_nested(operands, iter(given))), answer, given)
    raise _refusal(failures[0], mismatch)


def _leaves(operands: Sequence[Operand]) -> list[Operand]:
    """Without the tuples and lists around them, which become C++'s braces."""
    found: list[Operand] = []
    for operand in operands:
        items = values.items_of(operand)
        found += [operand] if items is None else _leaves(items)
    return found


def _nested(operands: Sequence[Operand], leaves: Iterator[Value]) -> list[Value]:
    found = []
    for operand in operands:
        items = values.items_of(operand)
        if items is None:
            found.append(next(leaves))
        else:
            found.append(Value(f"{{{', '.join(item.text for item in _nested(items, leaves))}}}", types.Void()))
    return found


def _attempts(operands: Sequence[Operand], variables: Sequence[Variable | None]) -> Iterator[_Attempt]:
    """The least change comes first, so that a count keeps its type where only a fill value needs the elements'."""
    yield _Attempt({})
    weak = {index: scalar for index, operand in enumerate(operands) if (scalar := scalar_of(operand)) and scalar.weak}
    if element := next(filter(None, map(_element_type, operands)), None):
        indices = [index for index, scalar in weak.items() if element.is_float or not scalar.is_float]
        for size in range(1, _MOST_OPERANDS_OF_THE_ELEMENT_TYPE + 1):
            for start in range(len(indices) - size + 1):
                yield _Attempt(dict.fromkeys(indices[start : start + size], element))
    for narrow in (types.INT32, types.UINT32):
        if integers := [index for index, scalar in weak.items() if scalar.is_integer]:
            yield _Attempt(dict.fromkeys(integers, narrow))
    for index, (operand, variable) in enumerate(zip(operands, variables, strict=True)):
        if variable and (scalar := scalar_of(operand)) and (scalar.weak or isinstance(operand, Constant)):
            usual = types.FLOAT32 if scalar.is_float else types.UINT32
            for type_ in [usual, Scalar(scalar.dtype)] if scalar.weak else [scalar]:
                yield _Attempt({index: type_}, by_reference=index)


def _element_type(operand: Operand) -> Scalar | None:
    """That of a number, of what a pointer points to, or of a tensor or a register."""
    type_ = scalar_of(operand) or (operand.type if isinstance(operand, Value) else None)
    if isinstance(type_, Pointer | Array):
        type_ = type_.element
    if isinstance(type_, ApiType) and (first := re.search(r"<(\w+)", type_.name)):
        type_ = type_names.of_answer(Answer(first[1]))
    return type_ if isinstance(type_, Scalar) and not type_.weak else None


def argument(unit: Unit, operand: Operand, type_: Scalar | None = None) -> Value:
    """With no type, a Python number is what a C++ programmer would write: an `int` or a `float`."""
    if type_ is None and scalar_of(operand) == types.PYTHON_FLOAT:
        type_ = types.FLOAT32
    if type_:
        return conversions.converted(unit, operand, type_)
    if isinstance(operand, Constant):
        if isinstance(operand.value, str) or operand.value is None:
            text = "nullptr" if operand.value is None else cpp_file.string_literal(operand.value)
            return Value(text, Pointer(types.Void(), "constant"))
        if scalar_of(operand) == types.PYTHON_INT:
            number = values.integer_in(operand) or 0
            wide = types.UINT64 if number >= 1 << 63 else types.INT64
            return conversions.small_integer(operand) or conversions.converted(unit, operand, wide)
    value = conversions.as_value(unit, operand)
    # The API must not change a Python int through a reference, as it would hold the wrong type.
    return replace(value, place=None) if isinstance(value.type, Scalar) and value.type.weak else value


def _stand_in(index: int, value: Value) -> Value:
    """Questions that differ only in their operands' values are the same question."""
    if value.type == Pointer(types.Void(), "constant"):
        return Value("nullptr" if value.text == "nullptr" else '""', value.type)
    is_variable = value.place or isinstance(value.type, Array)
    return Value(f"a{index}" if is_variable else f"std::move(a{index})", value.type)


def _memory_of(type_: Type) -> Memory | None:
    if isinstance(type_, Pointer | Array):
        return type_.memory
    return type_.tensor_memory if isinstance(type_, ApiType) else None


def _result(text: str, answer: Answer, operands: Sequence[Value]) -> Value:
    """A pointer or a reference leads into the memory of the first operand that has one."""
    memory: Memory = next((found for operand in operands if (found := _memory_of(operand.type))), "gm")
    type_ = type_names.of_answer(answer, memory)
    if isinstance(type_, Pointer) and types.has_identity(type_.element):  # such as the TPipe
        type_ = replace(type_, memory="local")
    is_place = answer.type.endswith(" &") and not answer.type.startswith("const ")
    return Value(text, type_, place=Place("local" if types.has_identity(type_) else memory) if is_place else None)


def _refusal(answer: Answer, mismatch: str) -> Refusal:
    if answer.error_kind == "unsupported":
        return Refusal(python_words(answer.error), kind=answer.error_kind)
    if answer.error_kind == "assertion":
        return Refusal(f"{mismatch}: {python_words(answer.error)}")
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
