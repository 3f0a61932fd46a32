"""What a kernel reads from Python: globals, the variables of its closure, and their attributes and items."""

from __future__ import annotations

import functools
from typing import Any

from spmd_ascend.lang.device_names import DeviceName
from spmd_ascend.lang.functions import DeviceFunction
from spmd_ascend.lang.translation import conversions, operators, types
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
    return _api_value(unit, found) if is_api_value(found.value) else found


def is_api_value(value: object) -> bool:
    """Such as `threadIdx`, `warpSize` or a member of an enum."""
    return isinstance(value, DeviceName) and value._entry.kind == "value"


def _operand(unit: Unit, value: object, name: str) -> Operand:
    """An int keeps its name in the C++."""
    if is_api_value(value):
        return _api_value(unit, Constant(value))
    if type(value) is not int or not types.INT32.holds(value):
        return Constant(value, name)
    symbol = unit.file.defined((name, value), name, lambda own: [f"constexpr int32_t {own} = {value};"], is_users=True)
    return Constant(value, name, spelled=Value(symbol, types.INT32))


def _api_value(unit: Unit, name: Constant) -> Operand:
    """A constant integer of the API becomes a Python int, so that it can size an array."""
    value = conversions.as_value(unit, name)
    if not isinstance(value.type, Scalar):
        return name
    if value.type.is_integer and (answer := unit.ask(value.text, number=value.text)).type:
        number = answer.number % (1 << 64) if value.type.is_unsigned else answer.number
        return Constant(number, spelled=value if value.type == types.INT32 else None)
    return value
