"""Python's operators, with NumPy's results."""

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
    """Shifts and bitwise operators get more parentheses than they need, as readers expect."""
    is_bitwise = precedence in (Precedence.BITWISE, Precedence.SHIFT)
    least = Precedence.UNARY if is_bitwise else precedence + (precedence is Precedence.COMPARISON)
    return Value(f"{left.within(least)} {sign} {right.within(max(least, precedence + 1))}", type_, precedence)


def _unsupported(sign: str, *operands: Operand) -> Refusal:
    return Refusal(f"{sign} does not take {' and '.join(map(describe, operands))}")


def binary(scope: Scope, op: Operator, left: Operand, right: Operand) -> Operand:
    one, other = scalar_of(left), scalar_of(right)
    if isinstance(left, Constant) and isinstance(right, Constant):
        are_numpys = one and other and not (one.weak and other.weak)
        if not are_numpys and not any(isinstance(side.value, DeviceName) for side in (left, right)):
            return _with_spelling(computed(op.compute, left.value, right.value), op, left, right)
    if one is None or other is None:
        return _on_objects(scope, op, left, right)
    type_ = _arithmetic_type(op, one, other)
    if type_ is None:
        raise _unsupported(op.sign, left, right)
    if op.sign in ("//", "%") and not type_.is_float and integer_in(right) == 0:
        raise Refusal("this divides an integer by zero")
    if isinstance(left, Constant) and isinstance(right, Constant):
        result = computed(op.compute, conversions.number_as(left, type_), conversions.number_as(right, type_))
        return Constant(conversions.number_as(result, type_))
    return _arithmetic(scope, op, left, right, type_)


def _with_spelling(result: Constant, op: Operator, left: Constant, right: Constant) -> Constant:
    """Keeps `2 * TILE` in the C++, if that computes the same in `int`."""
    one, other = conversions.small_integer(left), conversions.small_integer(right)
    if not (one and other and conversions.small_integer(result) and (left.spelled or right.spelled)):
        return result
    are_natural = min(cast(int, left.value), cast(int, right.value)) >= 0
    if op.sign not in ("+", "-", "*") and not (op.sign in ("//", "%") and are_natural):
        return result
    spelled = infix(one, op.sign[0], other, op.precedence, types.INT32)
    return replace(result, spelled=spelled) if len(spelled.text) <= _LONGEST_SPELLING else result


def _arithmetic_type(op: Operator, left: Scalar, right: Scalar) -> Scalar | None:
    type_ = promotion.promoted(left, right)
    is_bitwise = op.precedence is Precedence.BITWISE
    if op.sign == "@" or (type_.is_float and (is_bitwise or op.precedence is Precedence.SHIFT)):
        return None
    if op.sign == "/" and not type_.is_float:
        return types.FLOAT32
    if not type_.is_bool or is_bitwise:
        return type_
    if type_.weak:
        return types.PYTHON_INT
    return {"+": type_, "*": type_, "-": None}.get(op.sign, types.INT8)


def _arithmetic(scope: Scope, op: Operator, left: Operand, right: Operand, type_: Scalar) -> Value:
    unit, sign = scope.unit, op.sign
    if sign == "**":
        return _power(scope, left, right, type_)
    if sign in ("//", "%") and type_.is_float:
        wide = promotion.promoted(type_, types.FLOAT32) if type_.bits < 32 else type_
        operands = [converted(unit, converted(unit, side, type_), wide) for side in (left, right)]
        function = "float_modulo" if sign == "%" else "float_floor_divide"
        return converted(unit, supported(scope, function, wide, operands), type_)
    if sign in ("//", "%") and not type_.is_unsigned and not (_is_natural(left) and _is_natural(right)):
        return supported(scope, "floor_modulo" if sign == "%" else "floor_divide", type_, [left, right])
    if op.precedence is Precedence.SHIFT:
        if integer_in(right) not in range(type_.bits):
            return supported(scope, "shift_left" if sign == "<<" else "shift_right", type_, [left, right])
        one, other = converted(unit, left, type_), loosely(unit, right, type_)
    else:
        one, other = both_as(unit, left, right, type_)
    return narrowed(infix(one, "/" if sign == "//" else sign, other, op.precedence, type_))


def _is_natural(number: Operand) -> bool:
    """Whether it cannot be negative, so that C++ divides it as Python does."""
    return (integer_in(number) or -1) > 0 or cast(Scalar, scalar_of(number)).is_unsigned


def supported(scope: Scope, function: str, type_: Scalar, operands: Sequence[Operand]) -> Value:
    """A call of a template in support.h."""
    arguments = [loosely(scope.unit, operand, type_) for operand in operands]
    return values.call(f"{scope.unit.support(function)}<{type_.cpp}>", arguments, type_)


def _power(scope: Scope, base: Operand, exponent: Operand, type_: Scalar) -> Value:
    unit, whole = scope.unit, integer_in(exponent)
    if not type_.is_float:
        if whole is not None and whole < 0:
            raise Refusal("an integer cannot be raised to a negative power", "cast it to a float first")
        return supported(scope, "whole_power", type_, [base, converted(unit, exponent, type_)])
    wide = type_ if type_.bits == 64 else types.FLOAT32
    one, other = (converted(unit, converted(unit, side, type_), wide) for side in (base, exponent))
    has_powf = scope.space is Space.THREAD and wide == types.FLOAT32
    if whole is not None and whole >= 0 and (whole <= 2 or not has_powf):
        return converted(unit, values.call(unit.support("whole_power"), [one, Value(str(whole), wide)], wide), type_)
    if not has_powf:
        reason = "only a thread can compute ** of floats, and in at most 32 bits"
        raise Refusal(f"{reason}, unless the exponent is a constant int that is not negative")
    unit.headers.add("simt_api/asc_simt.h")
    return converted(unit, values.call("powf", [one, other], wide), type_)


def _pointer_in(operand: Operand) -> Value | None:
    if not isinstance(operand, Value) or not isinstance(operand.type, Pointer | Array):
        return None
    return Value(operand.text, conversions.decayed(operand.type), operand.precedence)


def offset_in(scope: Scope, operand: Operand, what: str) -> Value:
    scalar = scalar_of(operand)
    if not scalar or not scalar.is_integer:
        raise Refusal(f"{what} must be an integer, and is {describe(operand)}")
    return loosely(scope.unit, operand, scalar)


def _on_objects(scope: Scope, op: Operator, left: Operand, right: Operand) -> Value:
    one, other = _pointer_in(left), _pointer_in(right)
    if one and other and op.sign == "-" and cast(Pointer, one.type).element == cast(Pointer, other.type).element:
        return infix(one, "-", other, op.precedence, types.PYTHON_INT)
    if one and not other and op.sign in ("+", "-"):
        return infix(one, op.sign, offset_in(scope, right, "what is added to a pointer"), op.precedence, one.type)
    if other and not one and op.sign == "+":
        return infix(offset_in(scope, left, "what is added to a pointer"), "+", other, op.precedence, other.type)
    return _of_the_api(scope, op, left, right)


def _of_the_api(scope: Scope, op: Operator, *operands: Operand) -> Value:
    """Such as the sum of two half2."""
    refusal = _unsupported(op.sign, *operands)
    found = [operand.type for operand in operands if isinstance(operand, Value)]
    if any(map(types.is_tensor, found)):
        refusal.hint = "tensors have calls such as ac.Add, and tensor[n:] is the part from element n on"
        raise refusal
    has_name = any(isinstance(side, Constant) and isinstance(side.value, DeviceName) for side in operands)
    if op.sign in ("//", "**", "@") or not (has_name or any(isinstance(type_, ApiType) for type_ in found)):
        raise refusal

    def write(given: Sequence[Value]) -> str:
        if len(given) == 1:
            return op.sign + given[0].within(Precedence.POSTFIX)
        return infix(given[0], op.sign, given[1], op.precedence, types.Void()).text

    return replace(api_calls.resolve(scope, [write], operands, refusal.message), precedence=op.precedence)


def unary(scope: Scope, op: Operator, operand: Operand) -> Operand:
    type_ = scalar_of(operand)
    if type_ is None:
        return _of_the_api(scope, op, operand)
    if (op.sign == "~" and type_.is_float) or (op.sign != "~" and type_ == types.BOOL):
        raise _unsupported(f"unary {op.sign}", operand)
    type_ = types.PYTHON_INT if type_ == types.PYTHON_BOOL else type_
    if isinstance(operand, Constant):
        return computed(op.compute, int(operand.value) if isinstance(operand.value, bool) else operand.value)
    value = converted(scope.unit, operand, type_)
    if op.sign == "+":
        return replace(value, place=None)
    if type_.is_bool:
        return replace(cast(Value, negated(value)), type=type_)
    return narrowed(Value(op.sign + value.within(Precedence.POSTFIX), type_, Precedence.UNARY))


def truth(scope: Scope, operand: Operand) -> Constant | Value:
    """Python's bool() of it."""
    if isinstance(operand, Constant) and not isinstance(operand.value, DeviceName):
        return computed(bool, operand.value)
    value = conversions.as_value(scope.unit, operand)
    if isinstance(value.type, Scalar) and value.type.is_bool:
        return Value(value.text, types.PYTHON_BOOL, value.precedence)
    if not isinstance(value.type, Scalar | Pointer):
        raise Refusal(f"a {value.type} is neither true nor false", "compare it with something")
    zero = Constant(None if isinstance(value.type, Pointer) else 0)
    return replace(cast(Value, compare(scope, OPERATORS[ast.NotEq], value, zero)), type=types.PYTHON_BOOL)


def negated(condition: Constant | Value) -> Constant | Value:
    if isinstance(condition, Constant):
        return Constant(not condition.value)
    return Value(f"!{condition.within(Precedence.POSTFIX)}", types.PYTHON_BOOL, Precedence.UNARY)


def joined(scope: Scope, is_and: bool, left: Operand, right: Operand, type_: Scalar) -> Value:
    """`and` or `or` of two bools."""
    one, other = (converted(scope.unit, side, type_) for side in (left, right))
    if is_and:
        return infix(one, "&&", other, Precedence.AND, type_)
    first = one.text if one.precedence is Precedence.OR else one.within(Precedence.BITWISE)
    return Value(f"{first} || {other.within(Precedence.BITWISE)}", type_, Precedence.OR)


def chosen(scope: Scope, condition: Value, yes: Operand, no: Operand, what: str) -> Value:
    """It is a place if both are, so that a queue or a register can be chosen without a copy."""
    type_ = conversions.common_type(scope.unit, [yes, no], what)
    one, other = both_as(scope.unit, yes, no, type_)
    if types.has_identity(type_) and bool(one.place) != bool(other.place):
        conversions.copied(one if one.place else other, "in a choice with a new one")
    place = None
    if types.has_identity(type_) and one.place and other.place:
        place = values.Place(one.place.memory, one.place.is_fixed and other.place.is_fixed)
    text = f"{condition.within(Precedence.OR)} ? {one.within(Precedence.OR)} : {other.text}"
    value = Value(text, type_, Precedence.CONDITIONAL, place)
    are_alike = all(isinstance(side, Value) and side.type.cpp == type_.cpp for side in (yes, no))
    return value if are_alike or type_.cpp == "bool" else narrowed(value)


def compare(scope: Scope, op: Operator, left: Operand, right: Operand) -> Constant | Value:
    one, other = scalar_of(left), scalar_of(right)
    are_constants = isinstance(left, Constant) and isinstance(right, Constant)
    if op.sign in ("in", "not in") and not are_constants:
        found = _is_among(scope, left, right)
        return found if op.sign == "in" else negated(found)
    if one and other and not op.sign.startswith("is"):
        return _compare_numbers(scope, op, left, right)
    if isinstance(left, Constant) and isinstance(right, Constant):
        return computed(op.compute, left.value, right.value)
    has_none = values.is_none(left) or values.is_none(right)
    if pointer := _pointer_in(left) or _pointer_in(right):
        sides = [
            Value("nullptr", pointer.type) if values.is_none(side) else _pointer_in(side) for side in (left, right)
        ]
        sign = {"is": "==", "is not": "!="}.get(op.sign, op.sign)
        if sides[0] and sides[1] and (sign in ("==", "!=") or not has_none):
            conversions.common_type(scope.unit, [left, right], "each side of this comparison")
            return infix(sides[0], sign, sides[1], Precedence.COMPARISON, types.PYTHON_BOOL)
    if op.sign.startswith("is"):
        if has_none and all(not isinstance(side, Value) or side.is_only_a_name for side in (left, right)):
            return Constant(op.sign == "is not")
        raise Refusal("`is` can only compare pointers, or a variable with None", "use ==")
    return _of_the_api(scope, op, left, right)


def _is_among(scope: Scope, item: Operand, items: Operand) -> Constant | Value:
    if not (choices := values.items_of(items)):
        raise Refusal(f"`in` needs a tuple or a list that is written out or constant, not {describe(items)}")
    first, again = scope.once(item, "item")
    found: Operand = compare(scope, OPERATORS[ast.Eq], first, choices[0])
    for choice in choices[1:]:
        found = joined(scope, False, found, compare(scope, OPERATORS[ast.Eq], again, choice), types.PYTHON_BOOL)
    return truth(scope, found)


def _compare_numbers(scope: Scope, op: Operator, left: Operand, right: Operand) -> Constant | Value:
    """Integers are compared exactly, whatever their types."""
    one, other = cast(Scalar, scalar_of(left)), cast(Scalar, scalar_of(right))
    type_, result = promotion.promoted(one, other), types.PYTHON_BOOL if one.weak and other.weak else types.BOOL
    are_integers = not one.is_float and not other.is_float
    if isinstance(left, Constant) and isinstance(right, Constant):
        if result.weak:
            return computed(op.compute, left.value, right.value)
        sides = [
            int(cast(int, side.value)) if are_integers else conversions.number_as(side, type_) for side in (left, right)
        ]
        return Constant(np.bool_(op.compute(*sides)))
    if are_integers:
        constants = [number for side in (left, right) if (number := integer_in(side)) is not None]
        if constants and not types.INT64.holds(constants[0]) and not types.UINT64.holds(constants[0]):
            raise Refusal(f"{constants[0]} does not fit in 64 bits")
        if constants and not types.INT64.holds(constants[0]):
            left, right = (
                Constant(np.uint64(constants[0])) if isinstance(side, Constant) else side for side in (left, right)
            )
        if (exact := promotion.holding_all([left, right])) is None:
            return _compare_signed_with_unsigned(scope, op, left, right, result)
        type_ = exact
    first, second = both_as(scope.unit, left, right, type_)
    return infix(first, op.sign, second, Precedence.COMPARISON, result)


def _compare_signed_with_unsigned(scope: Scope, op: Operator, left: Operand, right: Operand, result: Scalar) -> Value:
    unit, zero = scope.unit, Value("0", types.INT32)
    is_reversed = scalar_of(left) == types.UINT64
    signed, unsigned = (right, left) if is_reversed else (left, right)
    arguments = [loosely(unit, signed, types.INT64), loosely(unit, unsigned, types.UINT64)]
    order = values.call(unit.support("order_of"), arguments, types.INT32)
    first, second = (zero, order) if is_reversed else (order, zero)
    return infix(first, op.sign, second, Precedence.COMPARISON, result)
