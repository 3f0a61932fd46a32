"""Assignments, and the declarations that they need."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import cast

from spmd_ascend.lang.translation import conversions, cpp_file, members, operators, type_names, types, values
from spmd_ascend.lang.translation.expressions import Expressions
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import ApiType, Array, Pointer, Scalar, TupleType
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Tuple, Value, describe
from spmd_ascend.lang.translation.variables import Assignment, Variable
from spmd_ascend.lang.translation.wording import Refusal, located


def assign(scope: Scope, targets: list[ast.expr], node: ast.expr) -> None:
    operand = Expressions(scope).evaluate(node)
    if len(targets) > 1 or _may_overwrite_its_source(targets[0], node):
        operand = _kept(scope, operand, "value")
    for target in targets:
        _store(scope, target, operand)


def _may_overwrite_its_source(target: ast.expr, source: ast.expr) -> bool:
    """Unless it may, `a, b = x, y` is two plain assignments."""
    if not isinstance(target, ast.Tuple | ast.List):
        return False
    names = {part.id for part in target.elts if isinstance(part, ast.Name)}
    is_read = any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(source))
    return is_read or len(names) < len(target.elts)


def annotated_assign(scope: Scope, node: ast.AnnAssign) -> None:
    """As for a type checker, the name has that type in the whole function."""
    annotation = Expressions(scope).evaluate(node.annotation)
    if isinstance(node.target, ast.Name) and isinstance(annotation, Constant):
        type_ = type_names.of_python(scope.unit, annotation.value)
        if type_ and scope.annotated.setdefault(node.target.id, type_) != type_:
            raise Refusal(f"'{node.target.id}' has already been annotated as {scope.annotated[node.target.id]}")
    if node.value:
        assign(scope, [node.target], node.value)


def augmented_assign(scope: Scope, node: ast.AugAssign) -> None:
    """Python finds the target once, reads it, and then evaluates the value."""
    expressions, op, target = Expressions(scope), operators.OPERATORS[type(node.op)], node.target
    if isinstance(target, ast.Name):
        old = expressions.evaluate(scope.variables.read_of[target])
        return assign_name(scope, target, operators.binary(scope, op, old, expressions.evaluate(node.value)))
    assert isinstance(target, ast.Attribute | ast.Subscript)
    owner, index = _parts_of(scope, target)
    value = expressions.evaluate(node.value)
    value_has_effects = values.may_have_effects(value)
    # C++ evaluates the right side of += before the left.
    may_be_compound = not value_has_effects and not values.order_matters([owner, index, value])
    if may_be_compound and (compound := _compound_store(scope, op, owner, index, value)):
        return scope.emit(compound)

    def for_two_uses(part: Operand, source: ast.expr, name: str) -> Operand:
        may_be_changed = value_has_effects and _has(source, ast.Attribute)
        return _kept(scope, part, name) if may_be_changed or _has(source, ast.Call, ast.Subscript) else part

    owner = for_two_uses(owner, target.value, "owner")
    if isinstance(target, ast.Subscript):
        index = for_two_uses(index, target.slice, "index")
    old = members.element(scope, owner, index)
    return _store_element(scope, owner, index, operators.binary(scope, op, old, value))


def _compound_store(scope: Scope, op: operators.Operator, owner: Operand, index: Operand, value: Operand) -> str | None:
    """The statement with one of C++'s operators such as +=, if that does the same."""
    with scope.block() as declarations:
        old = members.element(scope, owner, index)
        new = operators.binary(scope, op, old, value)
    if declarations or not isinstance(old, Value) or not _is_writable(old):
        return None
    return _as_compound(old, conversions.converted(scope.unit, new, old.type))


def _has(node: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _as_compound(target: Value, new: Value) -> str | None:
    """`new` is the result of one operator on the target. This gives `x += y` if that needed no cast and no call."""
    sign, _, rest = new.text.removeprefix(f"{target.text} ").partition(" ")
    if not new.text.startswith(f"{target.text} ") or sign not in ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"):
        return None
    return f"{target.text} {sign}= {rest};"


def _kept(scope: Scope, operand: Operand, name: str) -> Operand:
    """It is evaluated now, so that no later assignment changes it."""
    if isinstance(operand, Tuple):
        return Tuple(tuple(_kept(scope, item, name) for item in operand.items))
    if not isinstance(operand, Value):
        return operand
    value = conversions.as_value(scope.unit, operand)
    if _is_lasting_object(value) and value.is_only_a_name:
        return value
    return _declare(scope, scope.new_name(name, is_users=False), value, is_fixed=True)


def _is_lasting_object(value: Value) -> bool:
    """Whether it is an array or an object, in a place that no assignment gives to another."""
    is_object = isinstance(value.type, Array) or types.has_identity(value.type)
    return is_object and value.place is not None and value.place.is_fixed


def _declare(scope: Scope, symbol: str, value: Value, is_fixed: bool) -> Value:
    """A variable that `is_fixed` refers to an object that exists, as Python's would, and does not copy it."""
    if is_fixed and value.place and _is_lasting_object(value):
        scope.emit(f"auto& {symbol} = {value.text};")
        return Value(symbol, value.type, place=Place(value.place.memory))
    type_ = conversions.decayed(value.type)
    conversions.copied(value, "in a variable that may hold another")
    made_as = value.made_as if is_fixed else None
    arguments = _constructor_arguments(value)
    if arguments is None:
        is_internal = "spmd::" in type_.cpp
        scope.emit(f"{'auto' if is_internal else type_.cpp} {symbol} = {value.text};")
    elif arguments == "()" and cast(ApiType, type_).name.startswith("AscendC::"):
        scope.emit(f"{type_.cpp} {symbol};")
    else:
        # A struct of constants may be used only in [], where its text stands for it. Then it needs no variable.
        is_struct_of_constants = made_as and "{" in arguments and "(" not in arguments[1:]
        scope.emit(f"auto {symbol} = {value.text};", only_for=symbol if is_struct_of_constants else "")
    return Value(symbol, type_, place=Place(is_fixed=is_fixed, is_own=True), made_as=made_as)


def _constructor_arguments(value: Value) -> str | None:
    """What follows the type, if the text makes a new object of the API."""
    text, name = cpp_file.without_line_marks(value.text), value.type.cpp
    is_new = isinstance(value.type, ApiType) and text.startswith((f"{name}(", f"{name}{{"))
    return text.removeprefix(name) if is_new else None


def _store(scope: Scope, target: ast.expr, operand: Operand) -> None:
    with located(scope.function.at(target)):
        if isinstance(target, ast.Name):
            assign_name(scope, target, operand)
        elif isinstance(target, ast.Tuple | ast.List):
            _unpack(scope, target.elts, operand)
        else:
            _store_element(scope, *_parts_of(scope, target), operand)


def _unpack(scope: Scope, targets: list[ast.expr], operand: Operand) -> None:
    if isinstance(operand, Value) and isinstance(operand.type, TupleType) and not operand.is_only_a_name:
        operand = _kept(scope, operand, "result")
    items = conversions.items_in(operand)
    if items is None:
        raise Refusal(f"a {describe(operand)} cannot be unpacked")
    if any(isinstance(target, ast.Starred) for target in targets):
        raise Refusal("unpacking with * cannot run on the device")
    if len(items) != len(targets):
        raise Refusal(f"there are {len(items)} values to unpack, and {len(targets)} targets")
    for target, item in zip(targets, items, strict=True):
        _store(scope, target, item)


def _parts_of(scope: Scope, target: ast.expr) -> tuple[Operand, Operand]:
    """Its owner and its index. A field is an element whose index is a name."""
    assert isinstance(target, ast.Attribute | ast.Subscript)
    expressions = Expressions(scope)
    owner = expressions.evaluate(target.value)
    if isinstance(owner, Constant):
        hint = "a kernel stores through its pointers, or in an array from np.zeros or ac.ubuf_array"
        raise Refusal(f"{ast.unparse(target.value)} is a constant on the device, so it cannot be changed", hint)
    if isinstance(target, ast.Attribute):
        return owner, Constant(target.attr)
    if isinstance(target.slice, ast.Slice):
        raise Refusal("a slice cannot be assigned to on the device", "write a loop, or use a call such as ac.Duplicate")
    return owner, expressions.evaluate(target.slice)


def _is_writable(target: Value) -> bool:
    return target.place is not None and target.place.memory != "constant"


def _store_element(scope: Scope, owner: Operand, index: Operand, operand: Operand) -> None:
    if isinstance(owner, Tuple) or (isinstance(owner, Value) and isinstance(owner.type, TupleType)):
        raise Refusal(
            "a tuple or a list cannot be changed on the device", "make an array, as in np.zeros(4, np.float32)"
        )
    if isinstance(owner, Value) and types.is_tensor(owner.type):
        if values.order_matters([owner, index, operand]):  # SetValue has the value last, and Python evaluates it first
            operand = _kept(scope, operand, "value")
        return scope.emit(f"{members.store_in_tensor(scope, owner, index, operand).text};")
    target = members.element(scope, owner, index)
    if not isinstance(target, Value) or not _is_writable(target):
        raise Refusal("this cannot be assigned to, as it is constant or only a temporary value")
    if isinstance(target.type, Array):
        raise Refusal("a whole array cannot be assigned to on the device", "assign its elements in a loop")
    return scope.emit(f"{target.text} = {conversions.loosely(scope.unit, operand, target.type, 'the value').text};")


def assign_name(scope: Scope, node: Assignment, operand: Operand) -> None:
    variable = scope.variables.of[node]
    if annotated := scope.annotated.get(variable.name):
        is_number = isinstance(annotated, Scalar) and values.scalar_of(operand)
        convert = conversions.explicit_cast if is_number else conversions.converted
        operand = convert(scope.unit, operand, annotated)
    if not isinstance(operand, Constant):
        conversions.as_value(scope.unit, operand)  # refuses what has no value
    scope.assigned[node] = operand
    if scope.stands_for(variable) is not None:
        return
    type_ = scope.type_of(variable)
    if isinstance(type_, Pointer) and type_.memory == "local" and not variable.is_assigned_once:
        raise Refusal(f"'{variable.name}' points into the stack, so it must be assigned just once, before all its uses")
    value = conversions.loosely(scope.unit, operand, type_)
    if variable.is_hoisted or node is not variable.assignments[0]:
        _overwrite(scope, node, value)
    elif scope.reusable(variable.name, type_):
        declare_empty(scope, variable)
        _overwrite(scope, node, value)
    else:
        symbol = scope.new_name(variable.name, type_.cpp)
        if value.made_as and not _is_never_changed(scope, variable):
            value = replace(value, made_as=None)
        scope.storage[variable] = _declare(scope, symbol, value, variable.is_assigned_once)


def _overwrite(scope: Scope, node: Assignment, value: Value) -> None:
    """Assigns to a variable that has been declared."""
    type_ = value.type
    target = scope.stored(scope.variables.of[node], type_)
    conversions.copied(value, "in a variable that may hold another")
    if isinstance(type_, ApiType) and not scope.unit.ask("a0 = std::move(a1)", [type_, type_]).type:
        raise Refusal(f"a {type_} must be made just once, before all its uses")
    if node in scope.variables.read_of and (compound := _as_compound(target, value)):
        scope.emit(compound)
    elif value.text != target.text:
        scope.emit(f"{target.text} = {value.text};")


def _is_never_changed(scope: Scope, variable: Variable) -> bool:
    """Whether it is used only as an argument or in [], and never to reach a field or a method."""
    owners = (node.value for node in ast.walk(scope.function.tree) if isinstance(node, ast.Attribute))
    return not any(isinstance(owner, ast.Name) and scope.variables.of.get(owner) is variable for owner in owners)


def declare_empty(scope: Scope, variable: Variable) -> None:
    """It has no initial value, so `check` reports a read of it before its first assignment."""
    if not any(node in scope.assigned for node in variable.assignments) or scope.stands_for(variable) is not None:
        return
    type_ = scope.type_of(variable)
    if not (symbol := scope.reusable(variable.name, type_)):
        if isinstance(type_, ApiType) and not scope.unit.ask(f"new {type_.cpp}").type:
            raise Refusal(f"a {type_} must be made just once, before all its uses")
        symbol = scope.new_name(variable.name, type_.cpp)
        scope.emit(f"{type_.cpp} {symbol};")
    scope.storage[variable] = Value(symbol, type_, place=Place(is_fixed=False, is_own=True))
