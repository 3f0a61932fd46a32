"""Python's arithmetic and bitwise operators, with NumPy's results.

Method: both operands are converted to the type of the result, which `promotion` finds. Then C++'s operator is used if
it gives the same as Python's, and a function of support.h if it does not. Constants are computed by Python.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from spmd_ascend.lang.device_names import DeviceName
from spmd_ascend.lang.translation import api_calls, conversions, promotion, types, values
from spmd_ascend.lang.translation.conversions import both_as, converted, loosely, narrowed
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Pointer, Scalar
from spmd_ascend.lang.translation.unit import Space
from spmd_ascend.lang.translation.values import Constant, Operand, Precedence, Value, describe, integer_in, scalar_of
from spmd_ascend.lang.translation.wording import Refusal

_LONGEST_SPELLING = 60


class Operator(NamedTuple):
    sign: str
    compute: Callable[..., Any]
    precedence: Precedence


OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator("+", operator.add, Precedence.SUM),
    ast.Sub: Operator("-", operator.sub, Precedence.SUM),
    ast.Mult: Operator("*", operator.mul, Precedence.PRODUCT),
    ast.Div: Operator("/", operator.truediv, Precedence.PRODUCT),
    ast.FloorDiv: Operator("//", operator.floordiv, Precedence.PRODUCT),
    ast.Mod: Operator("%", operator.mod, Precedence.PRODUCT),
    ast.MatMult: Operator("@", operator.matmul, Precedence.PRODUCT),
    ast.Pow: Operator("**", operator.pow, Precedence.UNARY),
    ast.LShift: Operator("<<", operator.lshift, Precedence.SHIFT),
    ast.RShift: Operator(">>", operator.rshift, Precedence.SHIFT),
    ast.BitAnd: Operator("&", operator.and_, Precedence.BITWISE),
    ast.BitOr: Operator("|", operator.or_, Precedence.BITWISE),
    ast.BitXor: Operator("^", operator.xor, Precedence.BITWISE),
    ast.Eq: Operator("==", operator.eq, Precedence.COMPARISON),
    ast.NotEq: Operator("!=", operator.ne, Precedence.COMPARISON),
    ast.Lt: Operator("<", operator.lt, Precedence.COMPARISON),
    ast.LtE: Operator("<=", operator.le, Precedence.COMPARISON),
    ast.Gt: Operator(">", operator.gt, Precedence.COMPARISON),
    ast.GtE: Operator(">=", operator.ge, Precedence.COMPARISON),
    ast.Is: Operator("is", operator.is_, Precedence.COMPARISON),
    ast.IsNot: Operator("is not", operator.is_not, Precedence.COMPARISON),
    ast.In: Operator("in", lambda item, items: item in items, Precedence.COMPARISON),
    ast.NotIn: Operator("not in", lambda item, items: item not in items, Precedence.COMPARISON),
    ast.UAdd: Operator("+", operator.pos, Precedence.UNARY),
    ast.USub: Operator("-", operator.neg, Precedence.UNARY),
    ast.Invert: Operator("~", operator.invert, Precedence.UNARY),
}


def computed(function: Callable[..., object], *arguments: object, **keywords: object) -> Constant:
    """What Python raises for constants is an error of the kernel."""
    try:
        with np.errstate(all="ignore"):
            return Constant(function(*arguments, **keywords))
    except Exception as error:
        raise Refusal(f"{type(error).__name__}: {error}") from None


def infix(left: Value, sign: str, right: Value, precedence: Precedence, type_: types.Type) -> Value:
    """Shifts, bitwise operators and comparisons get more parentheses than they need, as readers expect."""
    if precedence in (Precedence.BITWISE, Precedence.SHIFT):
        one, other = left.within(Precedence.UNARY), right.within(Precedence.UNARY)
    elif precedence is Precedence.COMPARISON:
        one, other = left.within(precedence + 1), right.within(precedence + 1)
    else:
        one, other = left.within(precedence), right.within(precedence + 1)
    return Value(f"{one} {sign} {other}", type_, precedence)


def supported(scope: Scope, function: str, type_: Scalar, operands: Sequence[Operand]) -> Value:
    """A call of a template in support.h."""
    arguments = [loosely(scope.unit, operand, type_) for operand in operands]
    return values.call(f"{scope.unit.support(function)}<{type_.cpp}>", arguments, type_)


def _unsupported(sign: str, *operands: Operand) -> Refusal:
    return Refusal(f"{sign} does not take {' and '.join(map(describe, operands))}")


def _is_api_name(operand: Operand) -> bool:
    return isinstance(operand, Constant) and isinstance(operand.value, DeviceName)


def unary(scope: Scope, op: Operator, operand: Operand) -> Operand:
    type_ = scalar_of(operand)
    if type_ is None:
        return of_the_api(scope, op, operand)
    if (op.sign == "~" and type_.is_float) or (op.sign != "~" and type_ == types.BOOL):
        raise _unsupported(f"unary {op.sign}", operand)
    if isinstance(operand, Constant):
        return computed(op.compute, int(operand.value) if isinstance(operand.value, bool) else operand.value)
    value = converted(scope.unit, operand, types.PYTHON_INT if type_ == types.PYTHON_BOOL else type_)
    if op.sign == "+":
        return replace(value, place=None)
    if type_ == types.BOOL:
        return Value(f"!{value.within(Precedence.POSTFIX)}", type_, Precedence.UNARY)
    return narrowed(Value(op.sign + value.within(Precedence.POSTFIX), value.type, Precedence.UNARY))


def binary(scope: Scope, op: Operator, left: Operand, right: Operand) -> Operand:
    if isinstance(left, Constant) and isinstance(right, Constant) and _is_plain_python(left, right):
        return _with_spelling(computed(op.compute, left.value, right.value), op, left, right)
    one, other = scalar_of(left), scalar_of(right)
    if one is None or other is None:
        return _on_objects(scope, op, left, right)
    type_ = promotion.of_operator(op.sign, one, other)
    if type_ is None:
        raise _unsupported(op.sign, left, right)
    if op.sign in ("//", "%") and not type_.is_float and isinstance(right, Constant) and right.value == 0:
        raise Refusal("this divides an integer by zero")
    if isinstance(left, Constant) and isinstance(right, Constant):
        result = computed(op.compute, conversions.number_as(left, type_), conversions.number_as(right, type_))
        return Constant(conversions.number_as(result, type_))
    if op.sign == "**":
        return _power(scope, left, right, type_)
    if op.sign in ("//", "%"):
        return _floor_division(scope, op, left, right, type_)
    if op.precedence is Precedence.SHIFT:
        return _shift(scope, op, left, right, type_)
    first, second = both_as(scope.unit, left, right, type_)
    return narrowed(infix(first, op.sign, second, op.precedence, type_))


def _is_plain_python(left: Constant, right: Constant) -> bool:
    """Whether an operator on them needs neither the API nor NumPy's promotion, which differs between its releases."""
    one, other = scalar_of(left), scalar_of(right)
    if one and other:
        return one.weak and other.weak
    return not _is_api_name(left) and not _is_api_name(right)


def _with_spelling(result: Constant, op: Operator, left: Constant, right: Constant) -> Constant:
    """Keeps `2 * TILE` in the C++, if that computes the same in `int`."""
    one, other = conversions.small_integer(left), conversions.small_integer(right)
    if not (one and other and conversions.small_integer(result) and (left.spelled or right.spelled)):
        return result
    are_natural = min(cast(int, left.value), cast(int, right.value)) >= 0
    if op.sign not in ("+", "-", "*") and not (op.sign in ("//", "%") and are_natural):
        return result
    spelled = infix(one, op.sign.replace("//", "/"), other, op.precedence, types.INT32)
    return replace(result, spelled=spelled) if len(spelled.text) <= _LONGEST_SPELLING else result


def _floor_division(scope: Scope, op: Operator, left: Operand, right: Operand, type_: Scalar) -> Value:
    """The quotient or the remainder. C++ rounds towards zero, which is the same only for unsigned integers."""
    if type_.is_float:
        function = "float_modulo" if op.sign == "%" else "float_floor_divide"
        one, other = _widened(scope, left, type_), _widened(scope, right, type_)
        return converted(scope.unit, supported(scope, function, cast(Scalar, one.type), [one, other]), type_)
    if type_.is_unsigned:
        one, other = both_as(scope.unit, left, right, type_)
        return narrowed(infix(one, op.sign.replace("//", "/"), other, op.precedence, type_))
    return supported(scope, "floor_modulo" if op.sign == "%" else "floor_divide", type_, [left, right])


def _widened(scope: Scope, number: Operand, type_: Scalar) -> Value:
    """It as that float type, and then in 32 bits at least, as NumPy has it for all but the simplest operators."""
    value = converted(scope.unit, number, type_)
    return converted(scope.unit, value, types.FLOAT32) if type_.bits < 32 else value


def _shift(scope: Scope, op: Operator, number: Operand, count: Operand, type_: Scalar) -> Value:
    """C++ defines a shift only by fewer bits than the type has."""
    if integer_in(count) not in range(type_.bits):
        return supported(scope, "shift_left" if op.sign == "<<" else "shift_right", type_, [number, count])
    one, other = converted(scope.unit, number, type_), loosely(scope.unit, count, type_)
    return narrowed(infix(one, op.sign, other, op.precedence, type_))


def _power(scope: Scope, base: Operand, exponent: Operand, type_: Scalar) -> Value:
    unit, whole = scope.unit, integer_in(exponent)
    if not type_.is_float:
        if whole is not None and whole < 0:
            raise Refusal("an integer cannot be raised to a negative power", "cast it to a float first")
        return supported(scope, "whole_power", type_, [base, converted(unit, exponent, type_)])
    wide_base = _widened(scope, base, type_)
    has_powf = scope.space is Space.THREAD and type_.bits <= 32
    if whole is not None and whole >= 0 and (whole <= 2 or not has_powf):
        function, arguments = unit.support("whole_power"), [wide_base, loosely(unit, exponent, types.INT64)]
    elif has_powf:
        unit.headers.add("simt_api/asc_simt.h")
        function, arguments = "powf", [wide_base, _widened(scope, exponent, type_)]
    else:
        reason = "only a thread can compute ** of floats, and in at most 32 bits"
        raise Refusal(f"{reason}, unless the exponent is a constant int that is not negative")
    return converted(unit, values.call(function, arguments, wide_base.type), type_)


def pointer_in(operand: Operand) -> Value | None:
    """It as a pointer, if it is one or an array."""
    if not isinstance(operand, Value) or not isinstance(operand.type, Pointer | Array):
        return None
    return Value(operand.text, conversions.decayed(operand.type), operand.precedence)


def offset_in(scope: Scope, operand: Operand, what: str) -> Value:
    """It as an integer. `what` is for the message if it is none."""
    scalar = scalar_of(operand)
    if not scalar or not scalar.is_integer:
        raise Refusal(f"{what} must be an integer, and is {describe(operand)}")
    return loosely(scope.unit, operand, scalar)


def _on_objects(scope: Scope, op: Operator, left: Operand, right: Operand) -> Value:
    one, other = pointer_in(left), pointer_in(right)
    if one and other and op.sign == "-" and cast(Pointer, one.type).element == cast(Pointer, other.type).element:
        return infix(one, "-", other, op.precedence, types.PYTHON_INT)
    if one and not other and op.sign in ("+", "-"):
        return infix(one, op.sign, offset_in(scope, right, "what is added to a pointer"), op.precedence, one.type)
    if other and not one and op.sign == "+":
        return infix(offset_in(scope, left, "what is added to a pointer"), "+", other, op.precedence, other.type)
    return of_the_api(scope, op, left, right)


def of_the_api(scope: Scope, op: Operator, *operands: Operand) -> Value:
    """An operator that the API's own types have, such as the sum of two half2."""
    refusal = _unsupported(op.sign, *operands)
    found = [operand.type for operand in operands if isinstance(operand, Value)]
    if any(map(types.is_tensor, found)):
        refusal.hint = "tensors have calls such as ac.Add, and tensor[n:] is the part from element n on"
        raise refusal
    is_the_apis = any(map(_is_api_name, operands)) or any(isinstance(type_, ApiType) for type_ in found)
    if op.sign in ("//", "**", "@") or not is_the_apis:
        raise refusal

    def write(given: Sequence[Value]) -> str:
        if len(given) == 1:
            return op.sign + given[0].within(Precedence.POSTFIX)
        return infix(given[0], op.sign, given[1], op.precedence, types.Void()).text

    return replace(api_calls.resolve(scope, [write], operands, refusal.message), precedence=op.precedence)
