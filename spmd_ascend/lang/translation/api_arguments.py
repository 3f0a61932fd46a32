"""The ways in which Python's values can be the arguments of a call of the API.

A Python number has no C++ type of its own, and a list may stand for an array or for a struct's braces. A `Passing` is
one choice for all the arguments of a call. They come in the order of the least change, so that a count keeps its type
where only a fill value needs that of the elements.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from spmd_ascend.lang.translation import conversions, cpp_file, type_names, types, values
from spmd_ascend.lang.translation.clang_questions import Answer
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Pointer, Scalar
from spmd_ascend.lang.translation.unit import Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Value, scalar_of
from spmd_ascend.lang.translation.wording import Refusal

_MOST_NUMBERS_TO_CHOOSE_FROM = 4
_INTEGERS = (types.UINT32, types.UINT64, Scalar(np.dtype(np.uint16)), types.INT32)
TEXT = Pointer(types.Void(), "constant")
"""The type of a string, and of None."""


@dataclass(frozen=True)
class Passing:
    """Each key is the position of an argument. A list that is not among `arrays` becomes braces."""

    numbers: Mapping[int, Scalar] = field(default_factory=dict)
    arrays: Mapping[int, Array] = field(default_factory=dict)
    by_reference: tuple[int, ...] = ()


def passings(unit: Unit, operands: Sequence[Operand]) -> Iterator[Passing]:
    arrays = list(_choices_of_arrays(unit, operands))
    for numbers in _choices_of_numbers(operands):
        yield from (Passing(numbers, chosen) for chosen in arrays)
    yield from _by_reference(operands)


def _subsets(positions: Sequence[int]) -> list[tuple[int, ...]]:
    """The smallest come first. Values come before counts and strides in a call, so only the first few are taken."""
    first = positions[:_MOST_NUMBERS_TO_CHOOSE_FROM]
    return [subset for size in range(len(first)) for subset in itertools.combinations(first, size + 1)]


def _choices_of_numbers(operands: Sequence[Operand]) -> Iterator[dict[int, Scalar]]:
    """A template may need several arguments to have one type."""
    yield {}
    scalars = {position: scalar for position, operand in enumerate(operands) if (scalar := scalar_of(operand))}
    weak = [position for position, scalar in scalars.items() if scalar.weak]
    strong = [scalar for scalar in scalars.values() if not scalar.weak]
    for subset in _subsets(weak):
        yield from (dict.fromkeys(subset, type_) for type_ in dict.fromkeys([*element_types(operands), *strong]))
    if integers := [position for position in weak if scalars[position].is_integer]:
        yield from (dict.fromkeys(integers, type_) for type_ in (types.INT64, types.INT32, types.UINT32))
        if any(scalar.is_float for scalar in scalars.values()):
            yield dict.fromkeys(integers, types.FLOAT32)


def _choices_of_arrays(unit: Unit, operands: Sequence[Operand]) -> Iterator[dict[int, Array]]:
    """Arrays come before braces, in which C++ would take a list of one number for that number."""
    lists = {position: items for position, operand in enumerate(operands) if (items := items_in(operand))}
    flat = [position for position, items in lists.items() if not any(map(items_in, items))]
    for subset in reversed(_subsets(flat)):
        for number in (*_INTEGERS, types.FLOAT32):
            chosen = {}
            for position in subset:
                first = lists[position][0]
                element = number if scalar_of(first) else plain(unit, first).type
                chosen[position] = Array(element, len(lists[position]), "local")
            yield chosen
    yield {}


def _by_reference(operands: Sequence[Operand]) -> Iterator[Passing]:
    """The call may change what has no place yet: a Python number, a constant, or what is no variable at all."""
    scalars = {position: scalar for position, operand in enumerate(operands) if (scalar := scalar_of(operand))}
    placeless = [
        position
        for position, operand in enumerate(operands)
        if (position in scalars and (scalars[position].weak or isinstance(operand, Constant)))
        or (isinstance(operand, Value) and not operand.place)
    ]
    for subset in dict.fromkeys([*itertools.combinations(placeless, 1), *_subsets(placeless)]):
        numbers = {position: scalars[position] for position in subset if position in scalars}
        for integer in (*_INTEGERS, types.INT64):
            instead = {types.PYTHON_INT: integer, types.PYTHON_FLOAT: types.FLOAT32, types.PYTHON_BOOL: types.BOOL}
            yield Passing({position: instead.get(own, own) for position, own in numbers.items()}, {}, subset)


def items_in(operand: Operand) -> tuple[Operand, ...] | None:
    """Those of a list or a tuple that is written out, or is in a variable."""
    is_computed = isinstance(operand, Value) and not operand.is_only_a_name
    return None if is_computed else conversions.items_in(operand)


def element_types(operands: Iterable[Operand]) -> list[Scalar]:
    """Those of the pointers, tensors and registers among them."""
    found = []
    for type_ in (operand.type for operand in operands if isinstance(operand, Value)):
        if isinstance(type_, Pointer | Array):
            found.append(type_.element)
        elif isinstance(type_, ApiType) and (first := re.search(r"<(?:AscendC::TensorTrait<)?(\w+)", type_.name)):
            found.append(type_names.of_answer(Answer(first[1])))
    return [type_ for type_ in dict.fromkeys(found) if isinstance(type_, Scalar)]


def plain(unit: Unit, operand: Operand) -> Value:
    """A Python number is what a C++ programmer would write: an `int` or a `float`."""
    if scalar_of(operand) == types.PYTHON_FLOAT:
        return number_for(unit, operand, types.FLOAT32)
    if isinstance(operand, Constant):
        if isinstance(operand.value, str) or operand.value is None:
            return Value("nullptr" if operand.value is None else cpp_file.string_literal(operand.value), TEXT)
        if scalar_of(operand) == types.PYTHON_INT:
            wide = types.UINT64 if cast(int, operand.value) >= 1 << 63 else types.INT64
            return conversions.small_integer(operand) or conversions.converted(unit, operand, wide)
    value = conversions.as_value(unit, operand)
    # The API must not change a Python int through a reference, as it would hold the wrong type.
    return replace(value, place=None) if isinstance(value.type, Scalar) and value.type.weak else value


def number_for(unit: Unit, operand: Operand, type_: Scalar) -> Value:
    """It as a parameter of that type. Refuses what C++ would turn into another number without a word."""
    given = cast(Scalar, scalar_of(operand))
    if isinstance(operand, Constant) and not type_.is_bool:
        number = cast(Any, operand.value)
        if type_.is_integer:
            fits = math.isfinite(number) and number == int(number) and type_.holds(int(number))
        else:
            fits = math.isfinite(conversions.number_as(operand, type_)) or not math.isfinite(number)
        if not fits:
            raise Refusal(f"this call takes {type_} where it is given {number}, which does not fit")
    elif given.is_float and type_.is_integer:
        raise Refusal(f"this call takes {type_} where it is given {given}", "divide with //, or cast it with int()")
    return conversions.converted(unit, operand, type_)


def array_of(scope: Scope, items: Sequence[Operand], type_: Array, may_come_first: bool) -> Value:
    """It is declared above the statement. Unless its items `may_come_first`, they are evaluated in the call."""
    unit, element, symbol = scope.unit, type_.element, scope.new_name("list", is_users=False)
    texts = []
    for item in items:
        is_number = isinstance(element, Scalar) and scalar_of(item)
        value = number_for(unit, item, cast(Scalar, element)) if is_number else plain(unit, item)
        if value.type.cpp != element.cpp:
            raise Refusal(f"the items of this list must have one type, and are {values.describe_all(items)}")
        texts.append(shortest(item, value).text)
    if may_come_first or all(isinstance(item, Constant) for item in items):
        scope.emit(f"{types.declaration(type_, symbol)} = {{{', '.join(texts)}}};")
        return Value(symbol, type_)
    scope.emit(f"{types.declaration(type_, symbol)};")
    stores = "".join(f"{symbol}[{index}] = {text}, " for index, text in enumerate(texts))
    return Value(f"({stores}{symbol})", type_)


def shortest(operand: Operand, converted: Value) -> Value:
    """For where C++ converts by itself: a small constant integer needs no cast, even between braces."""
    is_integer = isinstance(converted.type, Scalar) and converted.type.is_integer
    return (is_integer and isinstance(operand, Constant) and conversions.small_integer(operand)) or converted
