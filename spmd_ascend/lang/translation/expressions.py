"""The walk over an expression."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from spmd_ascend.lang.device_names import DeviceName
from spmd_ascend.lang.translation import (
    calls,
    comparisons,
    constants,
    conversions,
    cpp_file,
    logic,
    members,
    operators,
    type_names,
    values,
)
from spmd_ascend.lang.translation.operators import OPERATORS
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.values import Constant, LargeArray, Operand, Text, Tuple, Value, describe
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
    """There is one for each statement."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._unit = scope, scope.unit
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
                return logic.truth(self._scope, self.evaluate(node))
        is_and = isinstance(node.op, ast.And)
        result = self.condition(node.values[0])
        for part in node.values[1:]:
            if isinstance(result, Constant):
                result = self.condition(part) if result.value == is_and else result
            elif (more := self.condition(part)) != Constant(is_and):
                result = logic.joined(self._scope, is_and, result, more)
        return result

    def _evaluate(self, node: ast.expr) -> Operand:
        scope = self._scope
        match node:
            case ast.Constant():
                return Constant(node.value)
            case ast.Name() if node.id in scope.variables.local_names:
                return scope.read(node)
            case ast.Name():
                return constants.named(self._unit, scope.function, node.id)
            case ast.Tuple() | ast.List():
                items = tuple(map(self.evaluate, node.elts))
                known = tuple(item.value for item in items if isinstance(item, Constant))
                return Constant(known) if len(known) == len(items) else Tuple(items)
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
                return logic.negated(self.condition(node.operand))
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
                return logic.chosen(scope, test, self.evaluate(node.body), self.evaluate(node.orelse), "this")
            case ast.Call():
                return self._call(node)
        what, hint = _NOT_ON_THE_DEVICE.get(type(node), ("this kind of expression", ""))
        raise Refusal(f"{what} cannot run on the device", hint)

    def _attribute(self, owner: Operand, name: str) -> Operand:
        if isinstance(owner, Constant) and not constants.has_fields_on_the_device(owner.value):
            return constants.attribute(self._unit, owner.value, name)
        return members.attribute(self._scope, conversions.as_value(self._unit, owner), name)

    def _subscript(self, owner: Operand, index_node: ast.expr) -> Operand:
        if isinstance(owner, Constant) and isinstance(owner.value, LargeArray):
            raise Refusal(f"{describe(owner)} cannot be a constant", "give it to the kernel as an argument")
        if isinstance(index_node, ast.Slice):
            return self._slice(owner, index_node)
        index = self.evaluate(index_node)
        if isinstance(owner, Constant) and isinstance(owner.value, DeviceName):
            return constants.of_the_api(self._unit, owner.value[self._template_arguments(index)])
        if isinstance(owner, Constant) and isinstance(index, Constant):
            return constants.item(self._unit, owner.value, index.value)
        return members.element(self._scope, owner, index)

    def _slice(self, owner: Operand, node: ast.Slice) -> Operand:
        start, stop, step = (
            self.evaluate(part) if part else Constant(None) for part in (node.lower, node.upper, node.step)
        )
        known = [part.value for part in (start, stop, step) if isinstance(part, Constant)]
        if isinstance(owner, Constant) and len(known) == 3:
            return constants.item(self._unit, owner.value, slice(*known))
        if not values.is_none(stop) or not values.is_none(step):
            raise Refusal("a slice on the device has only a start, as in x[n:]", "each call takes its own count")
        return members.rest_from(self._scope, owner, Constant(0) if values.is_none(start) else start)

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
        if isinstance(test := logic.truth(scope, first), Constant):
            return self._and_or(is_and, nodes[1:]) if test.value == is_and else first
        return logic.and_or(scope, is_and, first, self._and_or(is_and, nodes[1:]))

    def _comparisons(self, left: Operand, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Operand:
        """In `a < b < c`, b is evaluated once, and c only if a < b."""
        scope, op, right = self._scope, OPERATORS[type(ops[0])], self.evaluate(nodes[0])
        if len(ops) == 1:
            return comparisons.compare(scope, op, left, right)
        right, again = scope.once(right, "middle")
        first = comparisons.compare(scope, op, left, right)
        if isinstance(first, Constant):
            return self._comparisons(again, ops[1:], nodes[1:]) if first.value else first
        return logic.and_or(scope, True, first, self._comparisons(again, ops[1:], nodes[1:]))

    def arguments_of(self, node: ast.Call) -> calls.Call:
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("unpacking with ** cannot run on the device")
        arguments = list(map(self.evaluate, node.args))
        return calls.Call(
            node, arguments, {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        )

    def _call(self, node: ast.Call) -> Operand:
        """`owner.Method[T]` has no value until it is called, so such a callee is taken apart here."""
        named, index = (node.func.value, node.func.slice) if isinstance(node.func, ast.Subscript) else (node.func, None)
        if not isinstance(named, ast.Attribute):
            return calls.of_function(self._scope, self.evaluate(node.func), self.arguments_of(node))
        owner = self.evaluate(named.value)
        if isinstance(owner, Constant):
            callee = self._attribute(owner, named.attr)
            callee = self._subscript(callee, index) if index else callee
            return calls.of_function(self._scope, callee, self.arguments_of(node))
        template = self._template_arguments(self.evaluate(index)) if index else ()
        method = named.attr + type_names.template_arguments(self._unit, template)
        return calls.of_method(self._scope, conversions.as_value(self._unit, owner), method, self.arguments_of(node))
