"""The walk over an expression."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from spmd_ascend.lang.device_names import DeviceName
from spmd_ascend.lang.functions import DeviceFunction
from spmd_ascend.lang.translation import (
    api_calls,
    builtin_calls,
    conversions,
    cpp_file,
    device_calls,
    members,
    operators,
    promotion,
    type_names,
    types,
    values,
)
from spmd_ascend.lang.translation.operators import OPERATORS
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Pointer, Record, Scalar
from spmd_ascend.lang.translation.values import Constant, Operand, Text, Tuple, Value, describe, scalar_of
from spmd_ascend.lang.translation.variables import Variable
from spmd_ascend.lang.translation.wording import Refusal, located

_USE_A_LOOP = "write a `for` loop over a range"
_NOT_ON_THE_DEVICE: dict[type[ast.AST], tuple[str, str]] = {
    ast.Await: ("`await`", ""),
    ast.Dict: ("a dict", ""),
    ast.DictComp: ("a dict comprehension", _USE_A_LOOP),
    ast.GeneratorExp: ("a generator expression", _USE_A_LOOP),
    ast.Lambda: ("a lambda", "define a function outside the kernel, with @ac.aicore"),
    ast.ListComp: ("a list comprehension", _USE_A_LOOP),
    ast.NamedExpr: ("`:=`", "assign in a statement of its own"),
    ast.Set: ("a set", "use a tuple"),
    ast.SetComp: ("a set comprehension", _USE_A_LOOP),
    ast.Slice: ("a slice of several dimensions", ""),
    ast.Starred: ("unpacking with *", ""),
    ast.Yield: ("`yield`", ""),
    ast.YieldFrom: ("`yield from`", ""),
}


class Expressions:
    """There is one for each statement. `whole` is the call, if any, whose result the statement assigns to `name`."""

    def __init__(self, scope: Scope, whole: ast.expr | None = None, name: str = "") -> None:
        self._scope, self._unit, self._whole, self._name = scope, scope.unit, whole, name
        self._spans_lines = False

    def evaluate(self, node: ast.expr) -> Operand:
        with located(self._scope.function.at(node)):
            operand = self._evaluate(node)
        self._spans_lines |= node.lineno != self._scope.location.line
        may_fail = isinstance(node, ast.Call | ast.Subscript | ast.BinOp)
        if self._spans_lines and may_fail and isinstance(operand, Value) and not operand.is_only_a_name:
            return replace(operand, text=cpp_file.line_mark(node.lineno) + operand.text)
        return operand

    def condition(self, node: ast.expr) -> Constant | Value:
        """Here `and` and `or` need only the truth of their operands, so those may have any types."""
        if not isinstance(node, ast.BoolOp):
            with located(self._scope.function.at(node)):
                return operators.truth(self._scope, self.evaluate(node))
        is_and = isinstance(node.op, ast.And)
        result = self.condition(node.values[0])
        for part in node.values[1:]:
            if isinstance(result, Constant):
                result = self.condition(part) if result.value == is_and else result
            elif (more := self.condition(part)) != Constant(is_and):
                result = operators.joined(self._scope, is_and, result, more, types.PYTHON_BOOL)
        return result

    def _evaluate(self, node: ast.expr) -> Operand:
        scope = self._scope
        match node:
            case ast.Constant():
                return Constant(node.value)
            case ast.Name():
                return scope.read(node) if node.id in scope.variables.local_names else self._global(node.id)
            case ast.Tuple() | ast.List():
                items = tuple(map(self.evaluate, node.elts))
                constants = [item.value for item in items if isinstance(item, Constant)]
                return Constant(tuple(constants)) if len(constants) == len(items) else Tuple(items)
            case ast.JoinedStr():
                return Text(tuple(map(self._formatted, node.values)))
            case ast.Attribute():
                return self._attribute(self.evaluate(node.value), node.attr)
            case ast.Subscript():
                return self._subscript(self.evaluate(node.value), node.slice)
            case ast.BinOp():
                left, right = self.evaluate(node.left), self.evaluate(node.right)
                return operators.binary(scope, OPERATORS[type(node.op)], left, right)
            case ast.UnaryOp(op=ast.Not()):
                return operators.negated(self.condition(node.operand))
            case ast.UnaryOp():
                return operators.unary(scope, OPERATORS[type(node.op)], self.evaluate(node.operand))
            case ast.BoolOp():
                return self._and_or(isinstance(node.op, ast.And), node.values)
            case ast.Compare():
                return self._comparisons(self.evaluate(node.left), node.ops, node.comparators)
            case ast.IfExp():
                test = self.condition(node.test)
                if isinstance(test, Constant):
                    return self.evaluate(node.body if test.value else node.orelse)
                return operators.chosen(scope, test, self.evaluate(node.body), self.evaluate(node.orelse), "this")
            case ast.Call():
                return self._call(node)
        what, hint = _NOT_ON_THE_DEVICE.get(type(node), ("this kind of expression", ""))
        raise Refusal(f"{what} cannot run on the device", hint)

    def _global(self, name: str) -> Operand:
        function = self._scope.function
        try:
            return self._constant(self._unit.read((function, name), lambda: function.look_up(name)), name)
        except NameError as error:
            raise Refusal(str(error)) from None

    def _constant(self, value: object, name: str) -> Operand:
        """An int keeps its name in the C++. So does one of the API's constants, which is a Python int too."""
        unit = self._unit
        if isinstance(value, DeviceName) and value._entry.kind == "value":
            found = conversions.as_value(unit, Constant(value))
            if not isinstance(found.type, Scalar):
                return Constant(value)
            answer = unit.ask(found.text, number=found.text)
            is_int = found.type.is_integer and answer.type
            return Constant(answer.number, spelled=found if found.type == types.INT32 else None) if is_int else found
        if type(value) is not int or not types.INT32.holds(value):
            return Constant(value, name)
        symbol = unit.file.defined((name, value), name, lambda own: [f"constexpr int32_t {own} = {value};"], True)
        return Constant(value, name, Value(symbol, types.INT32))

    def _attribute(self, owner: Operand, name: str) -> Operand:
        if not isinstance(owner, Constant) or (
            isinstance(owner.value, DeviceName) and owner.value._entry.kind == "value"
        ):
            return members.field(self._scope, conversions.as_value(self._unit, owner), name)
        get = functools.partial(getattr, owner.value, name)
        try:
            may_change = not isinstance(owner.value, DeviceName) and not _is_lang(owner.value)
            value = self._unit.read((id(owner.value), name), get) if may_change else get()
        except AttributeError as error:
            raise Refusal(str(error), kind="unsupported" if "not emulated" in str(error) else "compile") from None
        return self._constant(value, name)

    def _subscript(self, owner: Operand, index_node: ast.expr) -> Operand:
        if isinstance(index_node, ast.Slice):
            parts = (index_node.lower, index_node.upper, index_node.step)
            start, stop, step = (self.evaluate(part) if part else Constant(None) for part in parts)
            if not isinstance(owner, Constant) or not all(isinstance(part, Constant) for part in (start, stop, step)):
                if not values.is_none(stop) or not values.is_none(step):
                    raise Refusal(
                        "a slice on the device has only a start, as in x[n:]", "each call takes its own count"
                    )
                return members.rest_from(self._scope, owner, Constant(0) if values.is_none(start) else start)
            index: Operand = Constant(slice(*(cast(Constant, part).value for part in (start, stop, step))))
        else:
            index = self.evaluate(index_node)
        if isinstance(owner, Constant) and isinstance(owner.value, DeviceName):
            return Constant(owner.value[self._template_arguments(index)])
        if isinstance(owner, Constant) and isinstance(index, Constant):
            return operators.computed(lambda: cast(Any, owner.value)[index.value])
        return members.element(self._scope, owner, index)

    def _template_arguments(self, index: Operand) -> tuple[object, ...]:
        found = []
        for item in values.items_of(index) or [index]:
            if not isinstance(item, Constant) and not (isinstance(item, Value) and item.made_as):
                raise Refusal(f"what is in [] must be known at compile time, and this {describe(item)} is not")
            found.append(item.value if isinstance(item, Constant) else item.made_as)
        return tuple(found)

    def _formatted(self, node: ast.expr) -> tuple[Operand, str]:
        if not isinstance(node, ast.FormattedValue):
            return self.evaluate(node), ""
        parts = cast(Text, self.evaluate(node.format_spec)).parts if node.format_spec else ()
        if not all(isinstance(part, Constant) for part, _ in parts):
            raise Refusal("the format in an f-string must be known at compile time")
        return self.evaluate(node.value), "".join(str(cast(Constant, part).value) for part, _ in parts)

    def _and_or(self, is_and: bool, nodes: Sequence[ast.expr]) -> Operand:
        """The result is one of the operands, as in Python."""
        scope, first = self._scope, self.evaluate(nodes[0])
        if len(nodes) == 1:
            return first
        if isinstance(test := operators.truth(scope, first), Constant):
            return self._and_or(is_and, nodes[1:]) if test.value == is_and else first
        rest = self._and_or(is_and, nodes[1:])
        if (one := scalar_of(first)) and (other := scalar_of(rest)) and one.is_bool and other.is_bool:
            return operators.joined(scope, is_and, first, rest, promotion.promoted(one, other))
        first, again = scope.once(first, "operand")
        yes, no = (rest, again) if is_and else (again, rest)
        return operators.chosen(scope, cast(Value, operators.truth(scope, first)), yes, no, "this")

    def _comparisons(self, left: Operand, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Operand:
        """In `a < b < c`, b is evaluated once, and c only if a < b."""
        scope, op, right = self._scope, OPERATORS[type(ops[0])], self.evaluate(nodes[0])
        if len(ops) == 1:
            return operators.compare(scope, op, left, right)
        right, again = scope.once(right, "middle")
        first = operators.compare(scope, op, left, right)
        if isinstance(first, Constant):
            return self._comparisons(again, ops[1:], nodes[1:]) if first.value else first
        rest = self._comparisons(again, ops[1:], nodes[1:])
        return operators.joined(
            scope, True, first, rest, cast(Scalar, conversions.common_type(self._unit, [first, rest], "this"))
        )

    def arguments(self, node: ast.Call) -> tuple[list[Operand], dict[str, Operand]]:
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("unpacking with ** cannot run on the device")
        arguments = list(map(self.evaluate, node.args))
        return arguments, {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}

    def _variables(self, node: ast.Call) -> list[Variable | None]:
        return [self._scope.variables.of.get(part) if isinstance(part, ast.Name) else None for part in node.args]

    def _call(self, node: ast.Call) -> Operand:
        """`owner.Method[T](...)` has no value until it is called, so the callee is taken apart here."""
        named = node.func.value if isinstance(node.func, ast.Subscript) else node.func
        if not isinstance(named, ast.Attribute):
            return self._call_of(self.evaluate(node.func), node)
        owner = self.evaluate(named.value)
        if isinstance(owner, Constant):
            callee = self._attribute(owner, named.attr)
            return self._call_of(
                self._subscript(callee, node.func.slice) if isinstance(node.func, ast.Subscript) else callee, node
            )
        template = (
            self._template_arguments(self.evaluate(node.func.slice)) if isinstance(node.func, ast.Subscript) else ()
        )
        method = named.attr + type_names.template_arguments(self._unit, template)
        return self._call_method(conversions.as_value(self._unit, owner), method, node)

    def _call_method(self, owner: Value, method: str, node: ast.Call) -> Operand:
        arguments, keywords = self.arguments(node)
        if isinstance(owner.type, Record) and (method, arguments, keywords) == ("copy", [], {}):
            return values.call(owner.type.cpp, [owner], owner.type)
        if not isinstance(owner.type.element if isinstance(owner.type, Pointer) else owner.type, ApiType):
            raise Refusal(f"{owner.type} has no method '{method}' on the device")
        _refuse_keywords(keywords)
        return api_calls.call_method(self._scope, owner, method, arguments, self._variables(node))

    def _call_of(self, callee: Operand, node: ast.Call) -> Operand:
        scope = self._scope
        if not isinstance(callee, Constant):
            raise Refusal(f"a {describe(callee)} cannot be called")
        function = callee.value
        if function is print:
            raise Refusal("print must be a statement of its own")
        arguments, keywords = self.arguments(node)
        if isinstance(function, DeviceFunction):
            return device_calls.call_function(scope, function, arguments, keywords)
        if isinstance(function, DeviceName):
            _refuse_keywords(keywords)
            return device_calls.call_api(scope, function, arguments, self._variables(node))
        operands = [*arguments, *keywords.values()]
        if builtin_calls.is_pure(function) and all(isinstance(operand, Constant) for operand in operands):
            named = {name: cast(Constant, operand).value for name, operand in keywords.items()}
            return operators.computed(cast(Any, function), *(cast(Constant, part).value for part in arguments), **named)
        if (type_ := type_names.of_python(self._unit, function)) is not None:
            if len(arguments) != 1 or keywords:
                raise Refusal(f"a cast to {type_} takes one value")
            return conversions.explicit_cast(self._unit, arguments[0], type_)
        variable = next(iter(self._variables(node)), None)
        return builtin_calls.Builtins(scope, self._name if node is self._whole else "", variable).call(
            function, arguments, keywords
        )


def _is_lang(value: object) -> bool:
    return getattr(value, "__name__", None) == "spmd_ascend.lang"


def _refuse_keywords(keywords: dict[str, Operand]) -> None:
    if keywords:
        hint = "a struct's fields can also be assigned one by one"
        raise Refusal(f"the device API takes its arguments in order, and not by a name such as '{min(keywords)}'", hint)
