"""What a kernel reads from Python: globals, the variables of its closure, and their attributes and items."""

from __future__ import annotations

import functools
from typing import Any

from spmd_ascend.lang.device_names import DeviceConstant, DeviceName
from spmd_ascend.lang.functions import DeviceFunction
from spmd_ascend.lang.translation import conversions, operators, type_names, types
from spmd_ascend.lang.translation.types import Scalar
from spmd_ascend.lang.translation.unit import Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Value
from spmd_ascend.lang.translation.wording import Refusal


def named(unit: Unit, function: DeviceFunction, name: str) -> Operand:
    try:
        return _operand(unit, unit.read((function, name), lambda: function.look_up(name)), name)
    except NameError as error:
        raise Refusal(str(error)) from None


def attribute(unit: Unit, owner: object, name: str) -> Operand:
    get = functools.partial(getattr, owner, name)
    is_of_the_api = isinstance(owner, DeviceName) or getattr(owner, "__name__", None) == "spmd_ascend.lang"
    try:
        value = get() if is_of_the_api else unit.read((id(owner), name), get)
    except AttributeError as error:
        raise Refusal(str(error), kind="unsupported" if "not emulated" in str(error) else "compile") from None
    return _operand(unit, value, name)


def item(unit: Unit, owner: Any, index: object) -> Operand:
    found = operators.computed(lambda: unit.read((id(owner), repr(index)), lambda: owner[index]))
    return of_the_api(unit, found.value) if isinstance(found.value, DeviceName) else found


def has_fields_on_the_device(value: object) -> bool:
    return isinstance(value, DeviceConstant) or _is_api_value(value)


def _is_api_value(value: object) -> bool:
    """Such as `threadIdx`, `warpSize` or a member of an enum."""
    return isinstance(value, DeviceName) and value._entry.kind == "value"


def _operand(unit: Unit, value: object, name: str) -> Operand:
    """An int keeps its name in the C++."""
    if isinstance(value, DeviceName):
        return of_the_api(unit, value)
    if type(value) is not int or not types.INT32.holds(value):
        return Constant(value, name)
    symbol = unit.file.defined((name, value), name, lambda own: [f"constexpr int32_t {own} = {value};"], is_users=True)
    return Constant(value, name, spelled=Value(symbol, types.INT32))


def of_the_api(unit: Unit, name: DeviceName) -> Operand:
    """A constant integer or bool of the API becomes Python's, so that it can size an array or choose a branch."""
    may_be_a_value = _is_api_value(name) or any(isinstance(step, str) for step in name._steps)
    if not may_be_a_value or not unit.ask(type_names.spelling(unit, name)).type:  # it may still lack its []
        return Constant(name)
    value = conversions.as_value(unit, Constant(name))
    if not isinstance(value.type, Scalar):
        return Constant(name)
    if not value.type.is_float and (answer := unit.ask(value.text, number=value.text)).type:
        if value.type.is_bool:
            return Constant(bool(answer.number))
        number = answer.number % (1 << 64) if value.type.is_unsigned else answer.number
        return Constant(number, spelled=value if value.type == types.INT32 else None)
    return value
