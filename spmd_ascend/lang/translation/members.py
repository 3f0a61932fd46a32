"""Elements and fields: `owner[index]` and `owner.name`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from spmd_ascend.bindings import dtypes
from spmd_ascend.lang.translation import (
    api_calls,
    comparisons,
    conversions,
    logic,
    operators,
    type_names,
    types,
    values,
)
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Pointer, Record, TupleType, Type
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Precedence, Value, describe, integer_in
from spmd_ascend.lang.translation.wording import Refusal


def attribute(scope: Scope, owner: Value, name: str) -> Operand:
    """Besides fields, there are NumPy's `dtype` and `shape`, with which a helper can serve any type."""
    element, shape = owner.type, []
    while isinstance(element, Array | Pointer):
        shape += [element.length] if isinstance(element, Array) else []
        element = element.element
    if name == "dtype" and types.is_tensor(element):
        element = api_calls.call_method(scope, owner, "GetValue", [Constant(0)]).type
    if name == "dtype" and isinstance(element, types.Scalar):
        return Constant(element.dtype)
    if name == "shape" and isinstance(owner.type, Array):
        return Constant(tuple(shape))
    return _field(scope, owner, name)


def _field(scope: Scope, owner: Value, name: str) -> Value:
    """Through a pointer to a record, it is the field of the first one."""
    type_, place = owner.type, owner.place
    if isinstance(type_, Pointer):
        place = _place_behind(type_)
        type_ = type_.element
    if isinstance(type_, Record):
        if name not in type_.fields:
            raise Refusal(f"this record has no field '{name}', but only {', '.join(type_.fields)}")
        name, found = type_.fields[name]
    elif isinstance(type_, ApiType):
        answer = scope.unit.ask(f"a0.{name}", [type_])
        if not answer.type:
            is_method = "must be called" in answer.error
            raise Refusal(f"{type_}.{name} is a method: call it" if is_method else f"{type_} has no attribute '{name}'")
        found = type_names.of_answer(answer)
    else:
        raise Refusal(f"{owner.type} has no attribute '{name}'")
    return Value(api_calls.member_of(owner) + name, _lying_in(found, place), place=place)


def _lying_in(type_: Type, place: Place | None) -> Type:
    if not isinstance(type_, Array):
        return type_
    return replace(type_, element=_lying_in(type_.element, place), memory=place.memory if place else "local")


def _place_behind(pointer: Pointer | Array) -> Place:
    return Place("constant" if isinstance(pointer, Pointer) and pointer.is_const else pointer.memory)


def element(scope: Scope, owner: Operand, index: Operand) -> Operand:
    if isinstance(owner, Constant):
        owner = _table(scope, owner)
    if (indices := values.items_of(index)) is not None:
        return _in_several_dimensions(scope, owner, indices)
    value = conversions.as_value(scope.unit, owner)
    type_ = value.type
    if isinstance(index, Constant) and isinstance(index.value, str):
        return _field(scope, value, index.value)
    if isinstance(type_, TupleType):
        return _item(scope, value, index)
    if types.is_tensor(type_):
        return api_calls.call_method(scope, value, "GetValue", [_tensor_index(scope, index)])
    if not isinstance(type_, Pointer | Array) or isinstance(type_.element, types.Void):
        raise Refusal(f"{type_} cannot be indexed by {describe(index)}")
    offset = (
        _position(scope, type_, index) if isinstance(type_, Array) else operators.offset_in(scope, index, "an index")
    )
    return Value(f"{value.within(Precedence.POSTFIX)}[{offset.text}]", type_.element, place=_place_behind(type_))


def _table(scope: Scope, constant: Constant) -> Operand:
    """A constant tuple of Python's numbers gives Python's numbers."""
    items = values.items_of(constant)
    if items is None:
        return constant
    array = cast(Any, operators.computed(np.array, constant.value).value)
    if not dtypes.number_in_cpp(array.dtype):
        return constant
    table = conversions.table(scope.unit, array, constant.name)
    first = items[0]
    while inner := values.items_of(first):
        first = inner[0]
    scalar = types.Scalar(array.dtype, weak=type(cast(Constant, first).value) in (bool, int, float))
    return replace(table, type=type_names.array_type(scalar, array.shape, "constant"))


def _in_several_dimensions(scope: Scope, owner: Operand, indices: Sequence[Operand]) -> Operand:
    for index in indices:
        owner = conversions.as_value(scope.unit, owner)
        if not isinstance(owner.type, Array):
            hint = "a pointer or a tensor has one dimension, as in x[row * columns + column]"
            raise Refusal(f"there are too many indices: {describe(owner)} has no dimension left", hint)
        owner = element(scope, owner, index)
    return owner


def _constant_position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise Refusal(f"the index {index} is out of range for {length} elements")
    return index % length


def _position(scope: Scope, array: Array, index: Operand) -> Value:
    """An array in UB or GM is left to `check`, which cannot see the stack or a table."""
    offset = operators.offset_in(scope, index, "an index")
    if (number := integer_in(index)) is not None:
        position = _constant_position(number, array.length)
        return offset if position == number else Value(str(position), types.INT32)
    return offset if types.QUALIFIER_OF[array.memory] else _checked(scope, offset, array.length)


def _checked(scope: Scope, index: Value, length: int) -> Value:
    return values.call(scope.unit.support("checked_index"), [index, Value(str(length), types.INT32)], types.PYTHON_INT)


def _item(scope: Scope, owner: Value, index: Operand) -> Operand:
    length, offset = len(cast(TupleType, owner.type).items), operators.offset_in(scope, index, "an index")
    if (number := integer_in(index)) is not None:
        item = (conversions.items_in(owner) or ())[_constant_position(number, length)]
        return replace(cast(Value, item), place=owner.place if types.has_identity(cast(Value, item).type) else None)
    if not owner.is_only_a_name:
        raise Refusal("a tuple that is indexed at run time must be in a variable")
    first, again = scope.once(_checked(scope, offset, length), "position")
    *others, chosen = conversions.items_in(owner) or ()
    for position, item in reversed(list(enumerate(others))):
        is_it = comparisons.equal(scope, again if position else first, Constant(position))
        chosen = logic.chosen(scope, cast(Value, is_it), item, chosen, "this item")
    return chosen


def _tensor_index(scope: Scope, index: Operand) -> Operand:
    operators.offset_in(scope, index, "an index")
    if (integer_in(index) or 0) < 0:
        raise Refusal("a tensor cannot be indexed from its end")
    return index


def rest_from(scope: Scope, owner: Operand, start: Operand) -> Value:
    """`owner[start:]`, which is a view."""
    value = conversions.as_value(scope.unit, owner)
    if types.is_tensor(value.type):
        offset = operators.offset_in(scope, _tensor_index(scope, start), "an index")
        return Value(f"{value.within(Precedence.POSTFIX)}[{offset.text}]", value.type)
    if not isinstance(value.type, Pointer | Array):
        raise Refusal(f"{value.type} cannot be sliced at run time")
    if isinstance(value.type, Array) and (number := integer_in(start) or 0) < 0:
        start = Constant(_constant_position(number, value.type.length))
    return cast(Value, operators.binary(scope, operators.OPERATORS[ast.Add], value, start))


def store_in_tensor(scope: Scope, tensor: Value, index: Operand, operand: Operand) -> Value:
    type_ = api_calls.call_method(scope, tensor, "GetValue", [_tensor_index(scope, index)]).type
    stored = conversions.converted(scope.unit, operand, type_, "an element of this tensor")
    return api_calls.call_method(scope, tensor, "SetValue", [index, stored])
