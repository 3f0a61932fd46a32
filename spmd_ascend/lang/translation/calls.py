"""Decides what kind of call a call is, once its callee and its arguments have been evaluated."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from spmd_ascend.lang.device_names import DeviceName
from spmd_ascend.lang.functions import DeviceFunction
from spmd_ascend.lang.translation import (
    api_calls,
    builtin_calls,
    conversions,
    device_calls,
    operators,
    type_names,
    values,
)
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Pointer, Record, Scalar
from spmd_ascend.lang.translation.values import Constant, Operand, Value, describe
from spmd_ascend.lang.translation.variables import Variable, parameters_of
from spmd_ascend.lang.translation.wording import Refusal


class Call(NamedTuple):
    node: ast.Call
    arguments: Sequence[Operand]
    keywords: Mapping[str, Operand]


def of_function(scope: Scope, callee: Operand, call: Call) -> Operand:
    if isinstance(callee, Value) and isinstance(callee.type, ApiType):
        device_calls.refuse_keywords(call.keywords)
        return api_calls.call_object(scope, callee, call.arguments)
    if not isinstance(callee, Constant):
        raise Refusal(f"a {describe(callee)} cannot be called")
    function, (_, arguments, keywords) = callee.value, call
    if isinstance(function, DeviceFunction):
        return _of_helper(scope, function, call)
    if isinstance(function, DeviceName):
        return device_calls.call_api(scope, function, arguments, keywords, _variables(scope, call))
    are_constants = all(map(_is_known_to_python, (*arguments, *keywords.values())))
    if are_constants and builtin_calls.is_pure(function):
        named = {name: cast(Constant, operand).value for name, operand in keywords.items()}
        return operators.computed(cast(Any, function), *(cast(Constant, part).value for part in arguments), **named)
    if (type_ := type_names.of_python(scope.unit, function)) is not None:
        if len(arguments) != 1 or keywords:
            raise Refusal(f"a cast to {type_} takes one value")
        return conversions.explicit_cast(scope.unit, arguments[0], type_)
    first_variable = next(iter(_variables(scope, call)), None)
    builtins = builtin_calls.Builtins(scope, scope.function.names_of_results.get(call.node, ""), first_variable)
    return builtins.call(function, arguments, keywords)


def _of_helper(scope: Scope, function: DeviceFunction, call: Call) -> Value:
    """C++ evaluates the arguments in the order of the parameters, and Python as they are written."""
    _, arguments, keywords = call
    as_declared = [parameter.arg for parameter in parameters_of(function.tree) if parameter.arg in keywords]
    if list(keywords) == as_declared or not values.order_matters(keywords.values()):
        return device_calls.call_function(scope, function, arguments, keywords)
    steps, given = scope.in_order([*arguments, *keywords.values()], "argument")
    arguments, keywords = given[: len(arguments)], dict(zip(keywords, given[len(arguments) :], strict=True))
    return values.after(steps, device_calls.call_function(scope, function, arguments, keywords))


def of_method(scope: Scope, owner: Value, method: str, call: Call) -> Operand:
    """`method` is C++, with its template arguments."""
    match owner.type, method, call.arguments:
        case Record(), "copy", []:
            return values.call(owner.type.cpp, [owner], owner.type)
        case Scalar(), "astype", [Constant(value=dtype)]:
            return conversions.explicit_cast(scope.unit, owner, type_names.element_type(scope.unit, dtype))
        case ApiType() | Pointer(element=ApiType()), _, _:
            device_calls.refuse_keywords(call.keywords)
            return api_calls.call_method(scope, owner, method, call.arguments, _variables(scope, call))
    raise Refusal(f"{owner.type} has no method '{method}' on the device")


def _is_known_to_python(operand: Operand) -> bool:
    return isinstance(operand, Constant) and not isinstance(operand.value, DeviceName)


def _variables(scope: Scope, call: Call) -> list[Variable | None]:
    """That of each argument which is just a name."""
    return [scope.variables.of.get(part) if isinstance(part, ast.Name) else None for part in call.node.args]
