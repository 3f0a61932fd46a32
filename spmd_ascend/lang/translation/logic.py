"""Truth, `not`, `and`, `or`, and `a if condition else b`."""

from __future__ import annotations

from typing import cast

from spmd_ascend.lang.device_names import DeviceName
from spmd_ascend.lang.translation import conversions, operators, promotion, types, values
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import Pointer, Scalar
from spmd_ascend.lang.translation.values import Constant, Operand, Precedence, Value, scalar_of
from spmd_ascend.lang.translation.wording import Refusal


def truth(scope: Scope, operand: Operand) -> Constant | Value:
    """Python's bool() of it."""
    if isinstance(operand, Constant) and not isinstance(operand.value, DeviceName):
        return operators.computed(bool, operand.value)
    value = conversions.as_value(scope.unit, operand)
    if isinstance(value.type, Scalar) and value.type.is_bool:
        return Value(value.text, types.PYTHON_BOOL, value.precedence)
    if not isinstance(value.type, Scalar | Pointer):
        raise Refusal(f"a {value.type} is neither true nor false", "compare it with something")
    zero = conversions.loosely(scope.unit, Constant(None if isinstance(value.type, Pointer) else 0), value.type)
    return operators.infix(value, "!=", zero, Precedence.COMPARISON, types.PYTHON_BOOL)


def negated(condition: Constant | Value) -> Constant | Value:
    if isinstance(condition, Constant):
        return Constant(not condition.value)
    return Value(f"!{condition.within(Precedence.POSTFIX)}", types.PYTHON_BOOL, Precedence.UNARY)


def joined(scope: Scope, is_and: bool, left: Operand, right: Operand) -> Value:
    """`and` or `or` of two bools."""
    type_ = promotion.promoted(cast(Scalar, scalar_of(left)), cast(Scalar, scalar_of(right)))
    one, other = (conversions.converted(scope.unit, side, type_) for side in (left, right))
    if is_and:
        return operators.infix(one, "&&", other, Precedence.AND, type_)
    # An && inside an || gets parentheses, as readers expect.
    first = one.text if one.precedence is Precedence.OR else one.within(Precedence.BITWISE)
    return Value(f"{first} || {other.within(Precedence.BITWISE)}", type_, Precedence.OR)


def and_or(scope: Scope, is_and: bool, left: Operand, right: Operand) -> Value:
    """As in Python, the result is one of the operands. The truth of `left` is not known at compile time."""
    one, other = scalar_of(left), scalar_of(right)
    if one and other and one.is_bool and other.is_bool:
        return joined(scope, is_and, left, right)
    left, left_again = scope.once(left, "operand")
    yes, no = (right, left_again) if is_and else (left_again, right)
    return chosen(scope, cast(Value, truth(scope, left)), yes, no, "this")


def chosen(scope: Scope, condition: Value, yes: Operand, no: Operand, what: str) -> Value:
    """It is a place if both are, so that a queue or a register can be chosen without a copy."""
    type_ = conversions.common_type(scope.unit, [yes, no], what)
    one, other = conversions.both_as(scope.unit, yes, no, type_)
    place = None
    if types.has_identity(type_) and one.place and other.place:
        place = values.Place(one.place.memory, one.place.is_fixed and other.place.is_fixed)
    else:
        for side in (one, other):
            conversions.copied(side, "in a choice with a new one")
    text = f"{condition.within(Precedence.OR)} ? {one.within(Precedence.OR)} : {other.text}"
    value = Value(text, type_, Precedence.CONDITIONAL, place)
    are_alike = all(isinstance(side, Value) and side.type.cpp == type_.cpp for side in (yes, no))
    return value if are_alike or type_.cpp == "bool" else conversions.narrowed(value)
