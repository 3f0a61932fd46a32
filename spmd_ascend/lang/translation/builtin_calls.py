"""The functions of Python, NumPy and `lang.memory` that a kernel may call."""

from __future__ import annotations

import ast
import inspect
import math
import types as python_types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from spmd_ascend.lang import api_names, memory
from spmd_ascend.lang.translation import conversions, operators, promotion, type_names, types, values
from spmd_ascend.lang.translation.cpp_file import Line
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import Array, Pointer, Scalar, TupleType, Type
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Precedence, Value, describe, scalar_of
from spmd_ascend.lang.translation.variables import Variable
from spmd_ascend.lang.translation.wording import Refusal

_PURE = (
    *(abs, all, any, bool, divmod, float, int, isinstance, issubclass, len, max, min, pow, round, str, sum, tuple),
    *(np.dtype, np.iinfo, np.issubdtype, np.prod, np.result_type),
)
_IMMUTABLE = (int, float, str, tuple, np.generic, np.dtype)


def is_pure(function: object) -> bool:
    """Whether Python may run it at compile time, when all its arguments are constants."""
    if isinstance(function, python_types.BuiltinFunctionType):
        return function.__self__ is math or isinstance(function.__self__, _IMMUTABLE) or function in _PURE
    is_finfo = isinstance(function, type) and issubclass(function, np.finfo)  # ml_dtypes has one too
    return is_finfo or isinstance(function, np.ufunc) or any(function is pure for pure in _PURE)


def refusal_of(function: object) -> Refusal:
    name = getattr(function, "__name__", None) or describe(Constant(function))
    if not callable(function):
        return Refusal(f"a {name} cannot be called")
    if function is range:
        return Refusal("range can only be what a `for` loop runs over")
    if function is print:
        return Refusal("print must be a statement of its own")
    if isinstance(function, python_types.FunctionType) and not str(function.__module__).startswith("numpy"):
        return Refusal(
            f"{name} is a plain Python function, which cannot run on the device", "decorate it with @ac.aicore"
        )
    hint = f"a thread has ac.{name}f" if api_names.find((f"{name}f",)) else ""
    return Refusal(
        f"{name} cannot run on the device{', and takes only constants here' if is_pure(function) else ''}", hint
    )


class Builtins:
    """`name` is the variable that the call's result is assigned to, if any.

    `variable` is that of the first argument, if it is just a name.
    """

    def __init__(self, scope: Scope, name: str, variable: Variable | None) -> None:
        self._scope, self._unit, self._name, self._variable = scope, scope.unit, name, variable

    def call(self, function: object, arguments: Sequence[Operand], keywords: Mapping[str, Operand]) -> Operand:
        methods: list[tuple[object, Callable[..., Operand]]] = [
            (abs, self._abs),
            (divmod, self._divmod),
            (len, self._len),
            (max, self._max),
            (min, self._min),
            (type, self._type),
            (np.array, self._array),
            (np.empty, self._empty),
            (np.zeros, self._zeros),
            (memory.address_of, self._address_of),
            (memory.dynamic_ubuf, self._dynamic_ubuf),
            (memory.ubuf_array, self._ubuf_array),
            (memory.volatile, self._volatile),
        ]
        method = next((method for known, method in methods if known is function), None)
        if method is None:
            raise refusal_of(function)
        try:
            inspect.signature(method).bind(*arguments, **keywords)
        except TypeError as error:
            raise Refusal(f"{cast(Any, function).__name__}(): {error}") from None
        return method(*arguments, **keywords)

    def _abs(self, number: Operand, /) -> Operand:
        if (type_ := scalar_of(number)) is None:
            raise Refusal(f"abs does not take {describe(number)}")
        if type_.is_bool or type_.is_unsigned:
            return conversions.explicit_cast(self._unit, number, types.PYTHON_INT if type_.weak else type_)
        return operators.supported(self._scope, "absolute", type_, [number])

    def _divmod(self, dividend: Operand, divisor: Operand, /) -> Operand:
        scope = self._scope
        firsts, agains = zip(scope.once(dividend, "dividend"), scope.once(divisor, "divisor"), strict=True)
        quotient = operators.binary(scope, operators.OPERATORS[ast.FloorDiv], *firsts)
        return values.Tuple((quotient, operators.binary(scope, operators.OPERATORS[ast.Mod], *agains)))

    def _len(self, sized: Operand, /) -> Operand:
        if values.may_have_effects(sized) and conversions.items_in(sized):
            raise Refusal("len is computed at compile time, so this call would not run", "assign its result first")
        if isinstance(sized, Value) and isinstance(sized.type, Array):
            return Constant(sized.type.length)
        if isinstance(sized, values.Tuple) or (isinstance(sized, Value) and isinstance(sized.type, TupleType)):
            return Constant(len(conversions.items_in(sized) or ()))
        raise Refusal(
            f"{describe(sized)} has no len()", "give a pointer's length as an argument; a tensor has GetSize()"
        )

    def _type(self, number: Operand, /) -> Operand:
        """It is a constant, so a helper can cast to its argument's type, or test it."""
        if (type_ := scalar_of(number)) is None:
            raise Refusal(f"type takes a number on the device, not {describe(number)}")
        if values.may_have_effects(number):
            raise Refusal("type would not make the call in its argument", "assign that to a variable first")
        return Constant(type(type_.dtype.type(0).item()) if type_.weak else type_.dtype.type)

    def _min(self, *numbers: Operand) -> Operand:
        return self._extreme("min", "lesser", numbers)

    def _max(self, *numbers: Operand) -> Operand:
        return self._extreme("max", "greater", numbers)

    def _extreme(self, name: str, function: str, numbers: Sequence[Operand]) -> Operand:
        if len(numbers) == 1:
            numbers = values.items_of(numbers[0]) or numbers
        if len(numbers) < 2 or not all(map(scalar_of, numbers)):
            raise Refusal(f"{name} takes two or more numbers, not ({values.describe_all(numbers)})")
        if (type_ := promotion.holding_all(numbers)) is None:
            raise Refusal(f"no one type holds the {name} of ({values.describe_all(numbers)})", "cast one of them")
        result = numbers[0]
        for number in numbers[1:]:
            result = operators.supported(self._scope, function, type_, [result, number])
        return result

    def _element(self, dtype: Operand) -> Type:
        if not isinstance(dtype, Constant):
            raise Refusal(f"dtype must be a type that is known at compile time, and is a value of {describe(dtype)}")
        is_text = isinstance(dtype.value, str)
        return type_names.element_type(
            self._unit, (operators.computed(np.dtype, dtype.value) if is_text else dtype).value
        )

    def _array_type(self, dtype: Operand, shape: Operand, lying_in: types.Memory) -> Array:
        lengths = [values.integer_in(length) or 0 for length in values.items_of(shape) or [shape]]
        if min(lengths) < 1:
            raise Refusal("the shape of an array must be positive integers that are known at compile time")
        return cast(Array, type_names.array_type(self._element(dtype), lengths, lying_in))

    def _declaration(self, array: Array, symbol: str, shape: Operand) -> str:
        """Its lengths keep the names that they have in Python."""
        element: Type = array
        for length in values.items_of(shape) or [shape]:
            symbol += f"[{conversions.loosely(self._unit, length, types.INT64).text}]"
            element = cast(Array, element).element
        return types.declaration(element, symbol)

    def _ubuf_array(self, dtype: Operand, shape: Operand) -> Operand:
        scope, type_ = self._scope, self._array_type(dtype, shape, "ubuf")
        key = "static array", len(scope.static_arrays), self._name
        symbol = self._unit.file.symbol(key, self._name or "array", scope.symbol)
        scope.static_arrays.append(Line(f"__ubuf__ {self._declaration(type_, symbol, shape)};", scope.location))
        return Value(symbol, type_, place=Place("ubuf"))

    def _dynamic_ubuf(self, dtype: Operand) -> Operand:
        element = self._element(dtype)
        symbol = self._unit.file.symbol(("dynamic", element), "dynamic_ub", is_users=False)
        self._scope.static_arrays.append(Line(f"extern __ubuf__ {element.cpp} {symbol}[];", self._scope.location))
        return Value(symbol, Pointer(element, "ubuf"))

    def _local_array(self, type_: Array, initialiser: str) -> Operand:
        if not self._name:
            raise Refusal("a new array must be assigned to a variable")
        symbol = self._scope.new_name(self._name)
        self._scope.emit(f"{types.declaration(type_, symbol)}{initialiser};")
        return Value(symbol, type_, place=Place(is_own=True))

    def _empty(self, shape: Operand, dtype: Operand = Constant(np.float64)) -> Operand:  # noqa: B008 (it is frozen)
        return self._local_array(self._array_type(dtype, shape, "local"), "")

    def _zeros(self, shape: Operand, dtype: Operand = Constant(np.float64)) -> Operand:  # noqa: B008
        return self._local_array(self._array_type(dtype, shape, "local"), " = {}")

    def _array(self, elements: Operand, /, dtype: Operand | None = None) -> Operand:
        items = values.items_of(elements)
        if not items or not all(map(scalar_of, items)):
            raise Refusal(f"np.array takes a list of numbers here, not {describe(elements)}")
        common = conversions.common_type(self._unit, items, "an element") if dtype is None else self._element(dtype)
        element = Scalar(common.dtype) if isinstance(common, Scalar) else common
        listed = ", ".join(conversions.loosely(self._unit, item, element).text for item in items)
        return self._local_array(Array(element, len(items), "local"), f" = {{{listed}}}")

    def _address_of(self, variable: Operand) -> Operand:
        scalar = scalar_of(variable)
        if scalar and self._variable:
            if scalar.weak:
                raise Refusal(f"a Python {scalar} has no address", "give it one of NumPy's types, as in np.float32(0)")
            self._scope.passed_by_reference[self._variable] = scalar
        if not isinstance(variable, Value) or variable.place is None:
            raise Refusal("only a variable, a field or an element has an address")
        type_ = Pointer(variable.type, variable.place.memory, is_const=variable.place.memory == "constant")
        return Value(f"&{variable.within(Precedence.UNARY)}", type_, Precedence.UNARY)

    def _volatile(self, pointer: Operand) -> Operand:
        if not isinstance(pointer, Value) or not isinstance(type_ := conversions.decayed(pointer.type), Pointer):
            raise Refusal(f"ac.volatile takes a pointer, not {describe(pointer)}")
        return conversions.pointer_cast(pointer, replace(type_, is_volatile=True))
