"""Comparisons of numbers and of pointers, `is` and `in`."""

from __future__ import annotations

import ast
from typing import cast

import numpy as np

from spmd_ascend.lang.translation import conversions, logic, operators, promotion, types, values
from spmd_ascend.lang.translation.operators import Operator, infix
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import Scalar
from spmd_ascend.lang.translation.values import Constant, Operand, Precedence, Value, describe, integer_in, scalar_of
from spmd_ascend.lang.translation.wording import Refusal

_IDENTITY_IN_CPP = {"is": "==", "is not": "!="}


def equal(scope: Scope, left: Operand, right: Operand) -> Constant | Value:
    return compare(scope, operators.OPERATORS[ast.Eq], left, right)


def compare(scope: Scope, op: Operator, left: Operand, right: Operand) -> Constant | Value:
    one, other = scalar_of(left), scalar_of(right)
    is_identity, is_membership = op.sign in _IDENTITY_IN_CPP, op.sign in ("in", "not in")
    if one and other and not is_identity and not is_membership:
        result = types.PYTHON_BOOL if one.weak and other.weak else types.BOOL
        if one.is_float or other.is_float:
            return _of_floats(scope, op, left, right, promotion.promoted(one, other), result)
        return _of_integers(scope, op, left, right, result)
    if isinstance(left, Constant) and isinstance(right, Constant):
        return operators.computed(op.compute, left.value, right.value)
    if is_membership:
        found = _is_among(scope, left, right)
        return found if op.sign == "in" else logic.negated(found)
    if of_pointers := _of_pointers(scope, op, left, right):
        return of_pointers
    if is_identity:
        return _with_none(op, left, right)
    return operators.of_the_api(scope, op, left, right)


def _of_floats(
    scope: Scope, op: Operator, left: Operand, right: Operand, type_: Scalar, result: Scalar
) -> Constant | Value:
    if isinstance(left, Constant) and isinstance(right, Constant):
        if result.weak:
            return operators.computed(op.compute, left.value, right.value)
        return operators.computed(op.compute, conversions.number_as(left, type_), conversions.number_as(right, type_))
    one, other = conversions.both_as(scope.unit, left, right, type_)
    return infix(one, op.sign, other, Precedence.COMPARISON, result)


def _of_integers(scope: Scope, op: Operator, left: Operand, right: Operand, result: Scalar) -> Constant | Value:
    """They are compared exactly, whatever their types. A bool counts as one."""
    if isinstance(left, Constant) and isinstance(right, Constant):
        answer = op.compute(int(cast(int, left.value)), int(cast(int, right.value)))
        return Constant(answer if result.weak else np.bool_(answer))
    constant, value = (left, right) if isinstance(left, Constant) else (right, left)
    number = integer_in(constant)
    if number is not None and not types.INT64.holds(number):
        if not types.UINT64.holds(number):  # all that the device can hold is on the same side of it as 0
            answer = op.compute(number, 0) if constant is left else op.compute(0, number)
            evaluated = values.call("void", [cast(Value, value)], types.Void())
            return values.after([evaluated], conversions.converted(scope.unit, Constant(answer), result))
        unsigned = Constant(np.uint64(number))
        left, right = (unsigned, value) if constant is left else (value, unsigned)
    if type_ := promotion.holding_all([left, right]):
        one, other = conversions.both_as(scope.unit, left, right, type_)
        return infix(one, op.sign, other, Precedence.COMPARISON, result)
    sides = [conversions.loosely(scope.unit, side, cast(Scalar, scalar_of(side))) for side in (left, right)]
    order = values.call(scope.unit.support("order_of"), sides, types.INT32)
    return infix(order, op.sign, Value("0", types.INT32), Precedence.COMPARISON, result)


def _of_pointers(scope: Scope, op: Operator, left: Operand, right: Operand) -> Value | None:
    """None unless they are two pointers, or a pointer that is tested for being None."""
    sign = _IDENTITY_IN_CPP.get(op.sign, op.sign)
    one, other = operators.pointer_in(left), operators.pointer_in(right)
    if sign in ("==", "!="):
        if one and values.is_none(right):
            other = Value("nullptr", one.type)
        elif other and values.is_none(left):
            one = Value("nullptr", other.type)
    if not one or not other:
        return None
    conversions.common_type(scope.unit, [left, right], "each side of this comparison")  # refuses unlike pointers
    return infix(one, sign, other, Precedence.COMPARISON, types.PYTHON_BOOL)


def _with_none(op: Operator, left: Operand, right: Operand) -> Constant:
    """Only a pointer can be None at run time. So a helper's test of an optional argument is a constant."""
    tested = right if values.is_none(left) else left
    has_none = values.is_none(left) or values.is_none(right)
    if not has_none or (isinstance(tested, Value) and not tested.is_only_a_name):
        raise Refusal("`is` can only compare pointers, or a variable with None", "use ==")
    return Constant(op.sign == "is not")


def _is_among(scope: Scope, item: Operand, items: Operand) -> Constant | Value:
    """Python evaluates all the items before it compares the first."""
    choices = values.items_of(items)
    if not choices:
        raise Refusal(f"`in` needs a tuple or a list that is written out or constant, not {describe(items)}")
    steps: list[Value] = []
    if any(map(values.may_have_effects, choices)):
        steps, (item, *evaluated) = scope.in_order([item, *choices], "item")
        choices = tuple(evaluated)
    item, item_again = scope.once(item, "item")
    found = logic.truth(scope, equal(scope, item, choices[0]))
    for choice in choices[1:]:
        found = logic.joined(scope, False, found, logic.truth(scope, equal(scope, item_again, choice)))
    return values.after(steps, conversions.as_value(scope.unit, found))
