"""Calls of what runs on the device: the user's own functions, and the functions and types of the API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from spmd_ascend.lang.device_names import DeviceConstant, DeviceName
from spmd_ascend.lang.functions import DeviceFunction, Role
from spmd_ascend.lang.translation import api_arguments, api_calls, conversions, type_names, types, values
from spmd_ascend.lang.translation.scope import Callee, Parameter, Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Scalar, Type
from spmd_ascend.lang.translation.unit import Space, Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Value
from spmd_ascend.lang.translation.variables import Variable
from spmd_ascend.lang.translation.wording import Refusal

_VF_STARTERS = ("asc_vf_call", "VF_CALL")
_OWN_SPACES = {
    Role.SIMT_VF: Space.THREAD,
    Role.SIMD_VF: Space.REGISTERS,
    Role.SIMT_CALLEE: Space.THREAD,
    Role.SIMD_CALLEE: Space.REGISTERS,
}


def annotated_type(unit: Unit, function: DeviceFunction, name: str) -> Type | None:
    """None if a parameter, or "return", has no annotation that is one whole type. Its argument then decides."""
    return type_names.of_python(unit, function.annotations[name]) if name in function.annotations else None


def call_function(
    scope: Scope, function: DeviceFunction, arguments: Sequence[Operand], keywords: Mapping[str, Operand]
) -> Value:
    if function.role is Role.SIMT_VF:
        hint = f"start it with ac.asc_vf_call[{function.name}](ac.dim3(threads), ...)"
        raise Refusal(f"{function.name} is {function.role}, so it needs a number of threads", hint)
    callee, passed = _specialised(scope, function, arguments, keywords)
    return values.call(callee.symbol, passed, callee.result)


def _specialised(
    scope: Scope, function: DeviceFunction, arguments: Sequence[Operand], keywords: Mapping[str, Operand]
) -> tuple[Callee, list[Value]]:
    space = _OWN_SPACES.get(function.role, scope.space)
    if scope.space is not (Space.SCALAR if function.role.is_vf else space):
        raise Refusal(f"{function.name} is {function.role}, so {scope.space.value} cannot call it")
    signature = function.signature
    try:
        bound = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise Refusal(f"{function.name}({', '.join(signature.parameters)}): {error}") from None
    parameters: list[Parameter | Constant] = []
    passed = []
    for name, declared in signature.parameters.items():
        operand = bound.get(name, Constant(declared.default))
        type_ = annotated_type(scope.unit, function, name)
        if type_ is None and isinstance(operand, Constant):
            parameters.append(operand)
        elif declared.kind not in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            parameter, value = _passed(scope.unit, function, operand, type_, f"'{name}' of {function.name}")
            parameters.append(parameter)
            passed.append(value)
    return scope.specialise(function, space, parameters), passed


def _passed(
    unit: Unit, function: DeviceFunction, operand: Operand, type_: Type | None, what: str
) -> tuple[Parameter, Value]:
    """As in Python, a helper shares its caller's objects. A vector function runs later, so it gets copies."""
    value = conversions.as_value(unit, operand) if type_ is None else conversions.loosely(unit, operand, type_, what)
    is_shared = isinstance(value.type, Array) or types.has_identity(value.type)
    if is_shared and value.place and not function.role.is_vf:
        return Parameter(value.type, value.place.memory), value
    type_ = conversions.decayed(value.type)
    if function.role.is_vf and isinstance(type_, types.Pointer) and type_.memory == "local":
        raise Refusal(f"{what} is on the scalar unit's stack, which a vector function cannot reach")
    return Parameter(type_), value


def call_api(
    scope: Scope,
    name: DeviceName,
    arguments: Sequence[Operand],
    keywords: Mapping[str, Operand],
    variables: Sequence[Variable | None],
) -> Operand:
    unit, last_step = scope.unit, name._steps[-1] if name._steps else ()
    if name._entry.kind in ("type", "enum") and not isinstance(last_step, str):
        return _new_object(scope, name, arguments, keywords)
    refuse_keywords(keywords)
    if function := next((item for item in last_step if isinstance(item, DeviceFunction)), None):
        if name._path[-1] in _VF_STARTERS:
            return _start_vf(scope, name, function, arguments)
        return _call_through(scope, name, function, arguments)
    if name._entry.kind in ("namespace", "value"):
        raise Refusal(f"{name!r} is not a function")
    cpp, mismatch = type_names.spelling(unit, name), _mismatch(name, arguments)
    if name._entry.kind == "macro" and all(isinstance(argument, Constant) for argument in arguments):
        # A macro may need them as constant expressions, which their stand-ins in a question are not.
        cpp = api_calls.calling(cpp)([api_arguments.plain(unit, argument) for argument in arguments])
        return api_calls.resolve(scope, [lambda _: cpp], [], mismatch)
    return api_calls.resolve(scope, [api_calls.calling(cpp)], arguments, mismatch, variables)


def refuse_keywords(keywords: Mapping[str, Operand]) -> None:
    if keywords:
        raise Refusal(f"a call of the API takes its arguments in order, and not by a name such as '{min(keywords)}'")


def _new_object(scope: Scope, name: DeviceName, arguments: Sequence[Operand], fields: Mapping[str, Operand]) -> Operand:
    unit, cpp = scope.unit, type_names.spelling(scope.unit, name)
    type_, operands = type_names.of_python(unit, name), [*arguments, *fields.values()]
    if isinstance(type_, Scalar) and len(arguments) == 1 and not fields:
        return conversions.explicit_cast(unit, arguments[0], type_)
    if fields and arguments:
        raise Refusal(f"{name!r} takes its arguments in order or its fields by name, but not both")
    forms = [api_calls.calling(cpp), api_calls.calling(cpp, "{}")]
    if fields:
        forms = [api_calls.calling(type_names.maker(unit, name, tuple(fields), "inline"))]
    made = api_calls.resolve(scope, forms, operands, _mismatch(name, operands))
    if all(isinstance(operand, Constant) for operand in operands):
        constants = tuple(cast(Constant, operand).value for operand in operands)
        made = replace(made, made_as=DeviceConstant(name, constants, tuple(fields)))
    return replace(made, type=type_names.spelled_as(made.type, cpp)) if type_ else made


def _call_through(scope: Scope, name: DeviceName, function: DeviceFunction, arguments: Sequence[Operand]) -> Value:
    """As in `Async[engine, function](...)`, which hands its arguments on to the function."""
    if function.role.is_vf:
        raise Refusal(f"{name!r} does not take a {function.role}: ac.asc_vf_call starts one")
    callee, passed = _specialised(scope, function, arguments, {})
    listed = tuple(Value(callee.symbol, types.Void()) if item is function else item for item in name._steps[-1])
    cpp = type_names.spelling(scope.unit, replace(name, _steps=(*name._steps[:-1], listed)))
    return api_calls.resolve(scope, [api_calls.calling(cpp)], passed, _mismatch(name, arguments))


def _mismatch(name: DeviceName, arguments: Sequence[Operand]) -> str:
    return f"{name!r} does not take ({values.describe_all(arguments)})"


def _start_vf(scope: Scope, starter: DeviceName, function: DeviceFunction, arguments: Sequence[Operand]) -> Value:
    """As in `asc_vf_call[function](threads, ...)`."""
    unit, name = scope.unit, replace(starter, _steps=())
    if not function.role.is_vf:
        raise Refusal(f"{name!r} starts a @simt_vf or a @simd_vf, and {function.name} is {function.role}")
    threads = []
    if function.role is Role.SIMT_VF:
        first = arguments[0] if arguments else None
        if not isinstance(first, Value) or first.type != ApiType("dim3", False, ""):
            hint = f"write {name!r}[{function.name}](ac.dim3(threads), ...)"
            raise Refusal(f"{function.name} is {function.role}, so its first argument must be its threads", hint)
        threads, arguments = [first], arguments[1:]
    callee, passed = _specialised(scope, function, arguments, {})
    return values.call(f"{type_names.spelling(unit, name)}<{callee.symbol}>", [*threads, *passed], types.Void())
