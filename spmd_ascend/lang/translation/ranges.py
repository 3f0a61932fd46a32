"""The head of a `for` loop over a range."""

from __future__ import annotations

import ast
from typing import NamedTuple, cast

from spmd_ascend.lang.translation import conversions, operators, types, values
from spmd_ascend.lang.translation.calls import Call
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import Scalar
from spmd_ascend.lang.translation.values import Constant, Operand, Precedence, Value
from spmd_ascend.lang.translation.wording import Refusal

_COUNTING_BY_ONE = {1: "++", -1: "--"}


class Range(NamedTuple):
    """`stop_node` is where the stop is written."""

    start: Operand = Constant(0)
    stop: Operand = Constant(0)
    step: Operand = Constant(1)
    stop_node: ast.expr | None = None


def of_call(scope: Scope, call: Call) -> Range:
    bounds = call.arguments
    if call.keywords or not 1 <= len(bounds) <= 3:
        raise Refusal("range takes one to three integers")
    for bound in bounds:
        operators.offset_in(scope, bound, "an argument of range")
        conversions.converted(scope.unit, bound, types.PYTHON_INT)  # refuses a constant of more than 64 bits
    if len(bounds) == 1:
        return Range(stop=bounds[0], stop_node=call.node.args[0])
    step = bounds[2] if len(bounds) == 3 else Constant(1)
    if values.integer_in(step) == 0:
        raise Refusal("the step of a range must not be zero")
    return Range(bounds[0], bounds[1], step, call.node.args[1])


def head(scope: Scope, loop: ast.For, counter: str, bounds: Range) -> str:
    """As in Python, the counter is an int, and the bounds are evaluated once, before the loop."""
    start, stop, step = (conversions.loosely(scope.unit, bound, types.PYTHON_INT) for bound in bounds[:3])
    declared = [f"{counter} = {start.text}"]

    def evaluated_once(value: Value, name: str) -> Value:
        symbol = scope.new_name(name, is_users=False)
        declared.append(f"{symbol} = {value.text}")
        return Value(symbol, types.PYTHON_INT)

    is_steady = isinstance(bounds.stop_node, ast.Name) and not _may_change(loop, bounds.stop_node.id)
    if isinstance(bounds.stop, Value) and not is_steady:
        stop = evaluated_once(stop, "stop")
    if isinstance(bounds.step, Value):
        step = evaluated_once(values.call(scope.unit.support("range_step"), [step], step.type), "step")

    upwards, downwards = (f"{counter} {sign} {stop.within(Precedence.SUM)}" for sign in "<>")
    constant_step = values.integer_in(bounds.step)
    if constant_step is not None:
        test = upwards if constant_step > 0 else downwards
    elif cast(Scalar, values.scalar_of(bounds.step)).is_unsigned:
        test = upwards
    else:
        test = f"{step.text} > 0 ? {upwards} : {downwards}"
    by_one = _COUNTING_BY_ONE.get(constant_step or 0)
    advance = by_one + counter if by_one else f"{counter} += {step.text}"
    return f"for (int64_t {', '.join(declared)}; {test}; {advance})"


def _may_change(loop: ast.For, name: str) -> bool:
    """Whether the loop assigns to the name, or hands it to a call, which may take it by reference."""
    nodes = [node for part in (loop.target, *loop.body) for node in ast.walk(part)]
    assigned = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    passed = [argument for node in nodes if isinstance(node, ast.Call) for argument in node.args]
    return any(isinstance(node, ast.Name) and node.id == name for node in (*assigned, *passed))
