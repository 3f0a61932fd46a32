"""The walk over a function's statements."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from host_runtime.findings import visible
from spmd_ascend.lang.translation import (
    assignments,
    conversions,
    cpp_file,
    device_calls,
    printing,
    ranges,
    types,
    values,
)
from spmd_ascend.lang.translation.cpp_file import Line
from spmd_ascend.lang.translation.expressions import Expressions
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import Pointer, TupleType, Type
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Precedence, Tuple, Value
from spmd_ascend.lang.translation.wording import Refusal, located

_NO_EXCEPTIONS = "the device has no exceptions, but it has `assert`"
_OUTSIDE = "move it out of the kernel"
_NOT_ON_THE_DEVICE: dict[type[ast.AST], tuple[str, str]] = {
    ast.AsyncFunctionDef: ("a nested function", f"{_OUTSIDE}, and decorate it with @ac.aicore"),
    ast.ClassDef: ("a class", "a record is a structured dtype of NumPy"),
    ast.Delete: ("`del`", ""),
    ast.FunctionDef: ("a nested function", f"{_OUTSIDE}, and decorate it with @ac.aicore"),
    ast.Global: ("`global`", "globals are constants on the device"),
    ast.Import: ("`import`", _OUTSIDE),
    ast.ImportFrom: ("`import`", _OUTSIDE),
    ast.Match: ("`match`", "use `if` and `elif`"),
    ast.Nonlocal: ("`nonlocal`", "a closure's variables are constants on the device"),
    ast.Raise: ("`raise`", _NO_EXCEPTIONS),
    ast.Try: ("`try`", _NO_EXCEPTIONS),
    ast.TryStar: ("`try`", _NO_EXCEPTIONS),
    ast.With: ("`with`", ""),
}


@dataclass
class _Loop:
    """`finished` is the flag that its `else` tests, if it has one."""

    finished: str
    has_break: bool = False


def comment(text: str) -> str:
    return f"// {visible(text.strip())}".rstrip("\\ ")


def result_type(scope: Scope) -> Type:
    returned = list(scope.returned.values())
    if annotated := device_calls.annotated_type(scope.unit, scope.function, "return"):
        return annotated
    if all(map(values.is_none, returned)):
        return types.Void()
    return conversions.common_type(scope.unit, returned, f"the result of {scope.function.name}")


class Statements:
    """A method that returns a bool says whether control can go on to the next statement."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._loops: list[_Loop] = []

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """The pass goes on after a refusal, because later assignments may give the next pass better types."""
        try:
            with located(self._scope.location):
                yield
        except Refusal as refusal:
            self._scope.refusals.append(refusal)

    def block(self, body: Sequence[ast.stmt]) -> bool:
        scope, last_line = self._scope, 0
        for node in body:
            scope.location = scope.function.at(node)
            self._copy_comments(node.lineno, last_line)
            for variable in scope.variables.hoisted_before.get(node, ()):
                with self.attempt():
                    assignments.declare_empty(scope, variable)
            goes_on = not isinstance(node, ast.Return)
            with self.attempt():
                goes_on = self._statement(node)
            if not goes_on:
                return False
            last_line = node.end_lineno or 0
        return True

    def _copy_comments(self, line: int, last_line: int) -> None:
        """The comments and blank lines above a statement go into the exported text."""
        lines, first = self._scope.function.lines, line - 1
        while first > max(last_line, self._scope.function.tree.lineno) and lines[first - 1].strip()[:1] in ("", "#"):
            first -= 1
        for text in (text.strip() for text in lines[first : line - 1]):
            if text or self._scope.lines:
                self._scope.emit(comment(text[1:]) if text else "", compiled="")

    def _statement(self, node: ast.stmt) -> bool:
        scope = self._scope
        match node:
            case ast.Assign():
                assignments.assign(scope, node.targets, node.value)
            case ast.AnnAssign():
                assignments.annotated_assign(scope, node)
            case ast.AugAssign():
                assignments.augmented_assign(scope, node)
            case ast.Expr():
                self._expression(node.value)
            case ast.If():
                return self._if(node)
            case ast.While():
                return self._while(node)
            case ast.For():
                return self._for(node)
            case ast.Break():
                self._loops[-1].has_break = True
                if self._loops[-1].finished:
                    scope.emit(f"{self._loops[-1].finished} = false;")
                scope.emit("break;")
            case ast.Continue():
                scope.emit("continue;")
            case ast.Return():
                self._return(node)
            case ast.Assert():
                return self._assert(node)
            case ast.Pass():
                pass
            case _:
                what, hint = _NOT_ON_THE_DEVICE.get(type(node), ("this kind of statement", ""))
                raise Refusal(f"{what} cannot run on the device", hint)
        return not isinstance(node, ast.Break | ast.Continue | ast.Return)

    def _is_call_of(self, node: ast.expr, function: object) -> bool:
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            return False
        return Expressions(self._scope).evaluate(node.func) == Constant(function)

    def _expression(self, node: ast.expr) -> None:
        scope = self._scope
        if self._is_call_of(node, print):
            return printing.emit_print(scope, Expressions(scope).arguments_of(cast(ast.Call, node)))
        operand = Expressions(scope).evaluate(node)
        if isinstance(operand, Constant):
            if isinstance(node, ast.Attribute | ast.Subscript | ast.Name):
                raise Refusal("this statement does nothing", "a call needs its parentheses")
            return None
        value = operand if isinstance(operand, Value) else conversions.as_value(scope.unit, operand)
        looks_like_a_declaration = cpp_file.without_line_marks(value.text).startswith(f"{value.type.cpp}(")
        return scope.emit(f"(void){value.within(Precedence.UNARY)};" if looks_like_a_declaration else f"{value.text};")

    def _assert(self, node: ast.Assert) -> bool:
        expressions = Expressions(self._scope)
        test = expressions.condition(node.test)
        if test == Constant(True):
            return True
        printing.emit_assert(self._scope, node, test, expressions.evaluate(node.msg) if node.msg else None)
        return isinstance(test, Value)

    def _return(self, node: ast.Return) -> None:
        scope, function = self._scope, self._scope.function
        operand = _given_away(Expressions(scope).evaluate(node.value)) if node.value else Constant(None)
        if isinstance(operand, Value) and isinstance(operand.type, types.Void):
            scope.emit(f"{operand.text};")
            operand = Constant(None)
        if (function.role.is_kernel or function.role.is_vf) and not values.is_none(operand):
            raise Refusal(f"a {function.role} cannot return a value", "store it through a pointer")
        scope.returned[node] = operand
        type_ = result_type(scope)
        if isinstance(type_, types.Void):
            return scope.emit("return;")
        for part in type_.items if isinstance(type_, TupleType) else [type_]:
            if isinstance(part, Pointer) and part.memory == "local":
                raise Refusal("an array on the stack ends with its function, so it cannot be returned")
        value = conversions.loosely(scope.unit, operand, type_, f"the result of {function.name}")
        return scope.emit(f"return {conversions.copied(value, 'as a result').text};")

    def _test(self, node: ast.expr) -> Constant | Value:
        """If it is refused, both ways are walked all the same."""
        with self.attempt():
            return Expressions(self._scope).condition(node)
        return Value("refused", types.BOOL)

    def _nested(self, body: Sequence[ast.stmt]) -> tuple[list[Line], bool]:
        with self._scope.block() as lines:
            return lines, self.block(body)

    def _if(self, node: ast.If) -> bool:
        scope, test = self._scope, self._test(node.test)
        if isinstance(test, Constant):  # the other branch is not translated, so it may be wrong for these types
            return self.block(node.body if test.value else node.orelse)
        (body, body_goes_on), (others, others_go_on) = self._nested(node.body), self._nested(node.orelse)
        scope.emit_braced(f"if ({test.text})", body)
        if others:
            scope.lines.pop()
            outermost = [line.text for line in others if line.depth == 0]
            if outermost[0].startswith("if (") and all(text.startswith("}") for text in outermost[1:]):
                scope.lines += [replace(others[0], text=f"}} else {others[0].text}"), *others[1:]]
            else:
                scope.emit_braced("} else", others)
        return body_goes_on or others_go_on

    @contextlib.contextmanager
    def _loop(self, node: ast.For | ast.While) -> Iterator[_Loop]:
        finished = self._scope.new_name("finished", is_users=False) if node.orelse else ""
        if finished:
            self._scope.emit(f"bool {finished} = true;")
        self._loops.append(_Loop(finished))
        try:
            yield self._loops[-1]
        finally:
            self._loops.pop()

    def _after_loop(self, node: ast.For | ast.While, loop: _Loop) -> bool:
        if not node.orelse:
            return True
        body, goes_on = self._nested(node.orelse)
        self._scope.emit_braced(f"if ({loop.finished})", body)
        return goes_on or loop.has_break

    def _while(self, node: ast.While) -> bool:
        test = self._test(node.test)
        if test == Constant(False):
            return self.block(node.orelse)
        with self._loop(node) as loop:
            body, _ = self._nested(node.body)
        self._scope.emit_braced(f"while ({test.text if isinstance(test, Value) else 'true'})", body)
        return self._after_loop(node, loop) if isinstance(test, Value) else loop.has_break

    def _for(self, node: ast.For) -> bool:
        scope, target = self._scope, node.target
        if not isinstance(target, ast.Name) or not self._is_call_of(node.iter, range):
            raise Refusal("a `for` loop on the device has one variable, and runs over range(...)", "index the sequence")
        bounds = ranges.Range()
        with self.attempt():
            bounds = ranges.of_call(scope, Expressions(scope).arguments_of(cast(ast.Call, node.iter)))
        variable = scope.variables.of[target]
        # The body may change its variable, and the variable outlives the loop. Then the loop counts with another.
        is_counter = variable.is_assigned_once and variable not in scope.passed_by_reference
        is_counter &= target.id not in scope.annotated
        with self._loop(node) as loop, scope.block() as body:
            symbol = scope.new_name(target.id if is_counter else "counter", is_users=is_counter)
            counter, head = Value(symbol, types.PYTHON_INT), ranges.head(scope, node, symbol, bounds)
            if is_counter:
                scope.assigned[target] = scope.storage[variable] = counter
            else:
                with self.attempt():
                    assignments.assign_name(scope, target, counter)
            self.block(node.body)
        scope.emit_braced(head, body)
        return self._after_loop(node, loop)


def _given_away(operand: Operand) -> Operand:
    """The function's own object ends with it, so a copy of that cannot be told from the object."""
    if isinstance(operand, Tuple):
        return Tuple(tuple(map(_given_away, operand.items)))
    is_own = isinstance(operand, Value) and (operand.place or Place()).is_own
    return replace(cast(Value, operand), place=None) if is_own else operand
