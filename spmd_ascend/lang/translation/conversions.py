"""Turns an operand into C++ of a given type, and finds the type that several operands can share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from spmd_ascend.lang.device_names import DeviceConstant, DeviceName
from spmd_ascend.lang.translation import promotion, type_names, types, values
from spmd_ascend.lang.translation.types import ApiType, Array, Pointer, Record, Scalar, TupleType, Type
from spmd_ascend.lang.translation.unit import Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Precedence, Text, Value, describe, scalar_of
from spmd_ascend.lang.translation.wording import Refusal, python_words


def number_as(constant: Constant, type_: Scalar) -> Any:
    """It converts as NumPy does, which refuses a Python int that does not fit."""
    value, source = cast(Any, constant.value), scalar_of(constant)
    assert source
    if type_.is_integer and (source.weak or source.is_float):
        if (source.is_float and not math.isfinite(value)) or not type_.holds(int(value)):
            raise Refusal(f"{value} does not fit in {Scalar(type_.dtype)}")
        return type_.dtype.type(int(value))
    try:
        if source.weak and type_.is_float:  # it may be an int that is too large for NumPy
            value = float(value)
        with np.errstate(all="ignore"):
            return np.array(value).astype(type_.dtype)[()]
    except OverflowError:
        raise Refusal(f"this int does not fit in {type_}") from None


def _digits(number: int) -> Value:
    """Its C++ type is one that holds it."""
    if number in (-(1 << 31), -(1 << 63)):  # C++ would negate a literal of a wider type
        return Value(f"({number + 1} - 1)", types.PYTHON_INT)
    text = f"{number}u" if number >= 1 << 63 else str(number)
    return Value(text, types.PYTHON_INT, Precedence.UNARY if number < 0 else Precedence.POSTFIX)


def small_integer(constant: Constant) -> Value | None:
    """It as a C++ `int`, if it fits in one."""
    number = values.integer_in(constant)
    if number is None or not types.INT32.holds(number):
        return None
    return replace(constant.spelled or _digits(number), type=types.INT32)


def _literal(constant: Constant, type_: Scalar) -> Value:
    number = number_as(constant, type_)
    if type_.is_bool:
        return Value("true" if number else "false", type_)
    if type_.is_float:
        return _float_literal(number, type_)
    if type_ == types.UINT32 and not constant.spelled:
        return Value(f"{number}u", type_)
    plain = constant.spelled if constant.spelled and constant.value == number else _digits(int(number))
    return replace(plain, type=type_) if type_ == types.INT32 else values.call(type_.cpp, [plain], type_)


def _float_literal(number: Any, type_: Scalar) -> Value:
    """C++ has literals only for the finite values of `float` and `double`."""
    wide = float(number)
    if math.isnan(wide):
        text = "(0.0f / 0.0f)"
    elif math.isinf(wide):
        text = f"({math.copysign(1, wide)}f / 0.0f)"
    elif type_.bits == 64:
        text = repr(wide)
    else:
        shortest = float(str(number))
        is_enough = np.float32(shortest).astype(type_.dtype) == number
        text = f"{shortest if is_enough else wide!r}f"
    plain = Value(text, type_, Precedence.UNARY if text.startswith("-") else Precedence.POSTFIX)
    has_the_type = type_.bits == 32 or (type_.bits == 64 and math.isfinite(wide))
    return plain if has_the_type else values.call(type_.cpp, [plain], type_)


def _cast_number(value: Value, type_: Scalar) -> Value:
    source = cast(Scalar, value.type)
    if source.dtype == type_.dtype:
        return replace(value, type=type_)
    if "bfloat16_t" in (source.cpp, type_.cpp) and "float" not in (source.cpp, type_.cpp):
        value = _cast_number(value, types.FLOAT32)
    return values.call(type_.cpp, [value], type_)


def converted(unit: Unit, operand: Operand, type_: Type, what: str = "this") -> Value:
    """As in a store to a NumPy array, any number becomes any other. `what` is for the message if it cannot."""
    if isinstance(type_, Scalar) and scalar_of(operand):
        if isinstance(operand, Constant):
            return _literal(operand, type_)
        return _cast_number(cast(Value, operand), type_)
    if isinstance(type_, Pointer) and values.is_none(operand):
        return Value("nullptr", type_)
    items = items_in(operand)
    if isinstance(type_, TupleType) and items is not None and len(items) == len(type_.items):
        if not isinstance(operand, Value) or operand.type.cpp != type_.cpp:
            parts = (converted(unit, item, wanted, what) for item, wanted in zip(items, type_.items, strict=True))
            return Value(f"{type_.cpp}{{{', '.join(part.text for part in parts)}}}", type_)
        return replace(operand, type=type_)
    if isinstance(operand, Value) or (isinstance(operand, Constant) and _has_a_value(operand)):
        value = as_value(unit, operand)
        if value.type == type_:
            return value
        if isinstance(type_, Pointer) and (pointer := _as_pointer(value, type_)):
            return pointer
    raise Refusal(f"{what} must be {type_}, and is {describe(operand)}")


def _as_pointer(value: Value, type_: Pointer) -> Value | None:
    """It may be an array, a pointer that is more or less const or volatile, or an address such as GetPhyAddr's."""
    source = value.type.pointer if isinstance(value.type, Array) else value.type
    if source == type_:
        return Value(value.text, type_, value.precedence)
    is_alike = isinstance(source, Pointer) and (source.element, source.memory) == (
        type_.element,
        type_.memory,
    )
    return pointer_cast(value, type_) if is_alike or source == types.UINT64 else None


def pointer_cast(value: Value, type_: Pointer) -> Value:
    return Value(f"({type_.cpp}){value.within(Precedence.UNARY)}", type_, Precedence.UNARY)


def loosely(unit: Unit, operand: Operand, type_: Type, what: str = "this") -> Value:
    """For where C++ converts to `type_` by itself. It leaves out the casts of integers that change no value."""
    source = scalar_of(operand)
    if source and source.is_integer and isinstance(type_, Scalar) and type_.is_integer:
        if isinstance(operand, Constant) and type_.holds(cast(int, values.integer_in(operand))):
            return replace(small_integer(operand) or _literal(operand, type_), type=type_)
        if isinstance(operand, Value) and np.can_cast(source.dtype, type_.dtype):
            return replace(operand, type=type_, place=None)
    return converted(unit, operand, type_, what)


def both_as(unit: Unit, left: Operand, right: Operand, type_: Type) -> tuple[Value, Value]:
    """Operands of a C++ operator. If one has the type, C++ converts the other."""
    if isinstance(right, Value) and (right.type.cpp == type_.cpp or isinstance(left, Constant)):
        return loosely(unit, left, type_), converted(unit, right, type_)
    return converted(unit, left, type_), loosely(unit, right, type_)


def narrowed(value: Value) -> Value:
    """C++ has computed it as an `int` if its type is narrower."""
    type_ = value.type
    is_narrow = isinstance(type_, Scalar) and not type_.is_float and type_.bits < 32
    return values.call(type_.cpp, [value], type_) if is_narrow else value


def items_in(operand: Operand) -> tuple[Operand, ...] | None:
    """Those of any tuple. If it is a value, each item has a copy of its text."""
    if isinstance(operand, Value) and isinstance(operand.type, TupleType):
        text = operand.within(Precedence.POSTFIX)
        return tuple(Value(f"{text}.item{index}", type_) for index, type_ in enumerate(operand.type.items))
    return values.items_of(operand)


def _has_a_value(constant: Constant) -> bool:
    value = constant.value
    return isinstance(value, np.ndarray | np.void | DeviceName | DeviceConstant)


def as_value(unit: Unit, operand: Operand) -> Value:
    """It in its own type."""
    if isinstance(operand, Value):
        if isinstance(operand.type, types.Void):
            raise Refusal("this call returns nothing, so it has no value to use")
        return operand
    if scalar := scalar_of(operand):
        return converted(unit, operand, scalar)
    if isinstance(operand, Constant) and _has_a_value(operand):
        return _object_constant(unit, operand)
    if items := values.items_of(operand):
        parts = [copied(as_value(unit, item), "in a tuple") for item in items]
        return converted(unit, operand, type_names.tuple_type(unit, [decayed(part.type) for part in parts]))
    if isinstance(operand, Text) or isinstance(cast(Constant, operand).value, str):
        raise Refusal("the device has no strings: they can only be printed, or be the message of an assert")
    raise Refusal(f"a {describe(operand)} has no value on the device, so it can only be used at compile time")


def decayed(type_: Type) -> Type:
    if isinstance(type_, Array) and isinstance(type_.element, Array):
        raise Refusal("an array of several dimensions cannot be chosen at run time, or moved", "index it first")
    return type_.pointer if isinstance(type_, Array) else type_


def copied(value: Value, where: str) -> Value:
    """Python would share the object, so a copy is refused where that could show. A tensor is only a view."""
    if value.place and types.has_identity(value.type) and not types.is_tensor(value.type):
        hint = "take its .copy()" if isinstance(value.type, Record) else "choose one with `a if condition else b`"
        raise Refusal(f"this {value.type} cannot be kept {where}, as the device would have to copy it", hint)
    return value


def _object_constant(unit: Unit, constant: Constant) -> Value:
    value = constant.value
    if isinstance(value, DeviceConstant):
        text = type_names.constexpr_object(unit, value)
        type_ = type_names.spelled_as(type_names.of_answer(unit.ask(text)), type_names.spelling(unit, value.type))
        return Value(f"{type_.cpp}({text})", type_, made_as=value)
    if not isinstance(value, DeviceName):
        return table(unit, np.asarray(value), constant.name)
    text = type_names.spelling(unit, value)
    if not (answer := unit.ask(text)).type:
        if answer.error_kind == "unsupported":
            raise Refusal(python_words(answer.error), kind=answer.error_kind)
        raise Refusal(f"{value!r} is not a value", f"did you mean to call it, as {value!r}(...)?")
    return Value(text, type_names.of_answer(answer))


def table(unit: Unit, array: np.ndarray[Any, Any], name: str) -> Value:
    """A constant array or record. Its elements become part of the text."""
    if not 0 < array.size <= values.MAX_TABLE_ELEMENTS:
        limit = f"a constant array may have 1 to {values.MAX_TABLE_ELEMENTS} elements, and this has {array.size}"
        raise Refusal(limit, "give it to the kernel as an argument")
    type_ = type_names.array_type(type_names.of_dtype(unit, array.dtype), array.shape, "constant")

    def initialiser(part: Any) -> str:
        if part.ndim or part.dtype.names:
            inner = list(part) if part.ndim else [part[field] for field in part.dtype.names]
            return f"{{{', '.join(map(initialiser, inner))}}}"
        return loosely(unit, Constant(part[()]), type_names.of_dtype(unit, part.dtype)).text

    def lines(symbol: str) -> list[str]:
        text = initialiser(array)
        return [f"{'const' if '/' in text else 'constexpr'} {types.declaration(type_, symbol)} = {text};"]

    symbol = unit.file.defined(values.fingerprint(array), name or "TABLE", lines, is_users=bool(name))
    return Value(symbol, type_, place=Place("constant"))


def common_type(unit: Unit, operands: Sequence[Operand], what: str) -> Type:
    """The type of a value that may be any of them. `what` names that value, for the message if there is none."""

    def refusal(hint: str = "") -> Refusal:
        mixed = " or ".join(dict.fromkeys(map(describe, operands)))
        return Refusal(f"{what} may be {mixed} at run time, and the device needs one type for it", hint)

    if all(map(scalar_of, operands)):
        if scalar := promotion.holding_all(operands):
            return scalar
        raise refusal("cast one of them")
    tuples = [items for operand in operands if (items := items_in(operand))]
    if len(tuples) == len(operands) and len(set(map(len, tuples))) == 1:
        for item in (item for items in tuples for item in items if isinstance(item, Value)):
            copied(item, "in a tuple")
        columns = zip(*tuples, strict=True)
        return type_names.tuple_type(unit, [common_type(unit, column, f"an item of {what}") for column in columns])
    found = [decayed(as_value(unit, operand).type) for operand in operands if not values.is_none(operand)]
    pointers = [type_ for type_ in found if isinstance(type_, Pointer)]
    if found and len(pointers) == len(found) and len({(type_.element, type_.memory) for type_ in pointers}) == 1:
        is_const, is_volatile = any(type_.is_const for type_ in pointers), any(type_.is_volatile for type_ in pointers)
        return replace(pointers[0], is_const=is_const, is_volatile=is_volatile)
    if len(found) < len(operands) or len(set(found)) > 1:
        raise refusal()
    return found[0]


def explicit_cast(unit: Unit, operand: Operand, type_: Type) -> Operand:
    """As in `np.float32(x)` or `ac.gm[T](x)`. A cast of a constant is a constant."""
    if isinstance(type_, Scalar) and isinstance(operand, Constant) and scalar_of(operand):
        number = number_as(operand, type_)
        is_unchanged = type_.is_integer and int(number) == operand.value
        return Constant(number.item() if type_.weak else number, spelled=operand.spelled if is_unchanged else None)
    if isinstance(type_, Scalar) and scalar_of(operand):
        return replace(converted(unit, operand, type_), place=None)
    value = Value("nullptr", type_) if values.is_none(operand) else as_value(unit, operand)
    source = decayed(value.type)
    if isinstance(type_, Pointer):
        if isinstance(source, Pointer) and (source.memory == type_.memory or isinstance(source.element, types.Void)):
            return pointer_cast(value, replace(type_, is_volatile=source.is_volatile))
        if isinstance(source, Scalar) and source.is_integer:
            return pointer_cast(converted(unit, value, types.UINT64), type_)
    elif isinstance(source, Pointer | ApiType) and unit.ask(f"{type_.cpp}(a0)", [source]).type:
        return values.call(type_.cpp, [value], type_)
    raise Refusal(f"{describe(operand)} cannot be cast to {type_}")
