"""Translates a kernel, and each function that it reaches, into one file of Ascend C."""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from host_runtime.device import Device
from host_runtime.findings import Location
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.ir.qualifiers import ONLY_THREADS
from spmd_ascend.lang.functions import DeviceFunction, Role
from spmd_ascend.lang.translation import assignments, clang_questions, cpp_file, device_calls, statements, types, values
from spmd_ascend.lang.translation.cpp_file import Line
from spmd_ascend.lang.translation.scope import Callee, Parameter, Scope
from spmd_ascend.lang.translation.types import Array, Pointer
from spmd_ascend.lang.translation.unit import Space, Unit
from spmd_ascend.lang.translation.values import Constant, Operand, Place, Value
from spmd_ascend.lang.translation.variables import parameters_of
from spmd_ascend.lang.translation.wording import Refusal, located

_MOST_PASSES = 200
_QUALIFIERS: dict[Role | Space, str] = {
    Role.SIMT_KERNEL: "__global__",
    Role.VECTOR_KERNEL: "__global__ __vector__",
    Role.SIMT_VF: "__simt_vf__",
    Role.SIMD_VF: "__simd_vf__",
    Space.SCALAR: "__aicore__",
    Space.THREAD: "__simt_callee__",
    Space.REGISTERS: "__simd_callee__",
}
_WRAPPING = """
// Signed integers wrap, as NumPy's do. A compiler that ignores this pragma needs -fwrapv.
#pragma GCC optimize("wrapv")
"""
_NO_WARNINGS = '#pragma clang diagnostic ignored "-Weverything"\n'


@dataclass(frozen=True)
class Translation:
    """`compiled` is `exported` with the lines of the Python files. `python_names` has the name for each of C++'s."""

    exported: str
    compiled: str
    python_files: frozenset[str]
    python_names: dict[str, str]
    _reads: list[tuple[Callable[[], object], object]]

    def is_current(self) -> bool:
        """Whether each constant that it read from Python still has that value."""
        try:
            return all(values.fingerprint(get()) == seen for get, seen in self._reads)
        except Exception:  # translating it again will say what is wrong
            return False


def translate(kernel: DeviceFunction, device: Device) -> Translation:
    """Raises CompileError."""
    unit = Unit(device)
    try:
        with located(kernel.at(kernel.tree)):
            symbol = _Functions(unit).kernel(kernel)
    except Refusal as refusal:
        raise CompileError([refusal.to_finding()]) from None
    definitions = unit.file.needed_by(symbol)
    names = unit.file.choose_names(definitions, clang_questions.macros(device), clang_questions.global_names(device))
    includes = "".join(f'#include "{header}"\n' for header in sorted(unit.headers, key=_include_order))
    exported = includes + _WRAPPING + cpp_file.exported_text(definitions.values())
    compiled = clang_questions.includes(device) + _NO_WARNINGS + cpp_file.compiled_text(definitions.values())
    return Translation(
        exported=cpp_file.wrapped(cpp_file.with_names(exported, names)),
        compiled=cpp_file.with_names(compiled, names),
        python_files=frozenset(line.location.file for lines in definitions.values() for line in lines if line.location),
        python_names=unit.file.python_names(names),
        _reads=list(unit.reads.values()),
    )


def _include_order(header: str) -> tuple[bool, str]:
    return header != "kernel_operator.h", header


class _Functions:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._translated: dict[Hashable, Callee | Refusal] = {}
        self._callers: list[Scope] = []

    def kernel(self, kernel: DeviceFunction) -> str:
        self._note_record_names(kernel)
        parameters = []
        for node in parameters_of(kernel.tree):
            with located(kernel.at(node)):
                type_ = device_calls.annotated_type(self._unit, kernel, node.arg)
                if type_ is None:
                    hint = "annotate it, as in `x: ac.gm[np.float32]` or `n: np.uint32`"
                    raise Refusal(f"the kernel's parameter '{node.arg}' needs a type of the device", hint)
                if isinstance(type_, Pointer) and type_.memory != "gm":
                    raise Refusal(f"'{node.arg}' is {type_}, and the host can give a kernel only pointers into GM")
                if isinstance(type_, Array) or types.is_tensor(type_):
                    raise Refusal(f"'{node.arg}' is {type_}, which the host cannot give", "annotate it as ac.gm[T]")
            parameters.append(Parameter(type_))
        space = Space.THREAD if kernel.role is Role.SIMT_KERNEL else Space.SCALAR
        try:
            return self._specialise(kernel, space, parameters).symbol
        except RecursionError:
            raise Refusal(f"{kernel.name} nests its expressions, branches or calls too deeply for Python") from None

    def _note_record_names(self, function: DeviceFunction) -> None:
        for name in function.visible_names():
            with contextlib.suppress(NameError):
                if isinstance(value := function.look_up(name), np.dtype):
                    self._unit.record_names.setdefault(value, name)

    def _specialise(self, function: DeviceFunction, space: Space, parameters: Sequence[Parameter | Constant]) -> Callee:
        if any(caller.function is function for caller in self._callers):
            raise Refusal(f"{function.name} calls itself, and the device has no recursion", "write a loop")
        key = function, space, *parameters
        if key not in self._translated:
            try:
                with located(function.at(function.tree)):
                    self._translated[key] = self._translate(function, space, parameters, key)
            except Refusal as refusal:
                self._translated[key] = refusal
        found = self._translated[key]
        if isinstance(found, Callee):
            return found
        raise found.called_from([caller.location for caller in self._callers[-1:]])

    def _translate(
        self, function: DeviceFunction, space: Space, parameters: Sequence[Parameter | Constant], key: Hashable
    ) -> Callee:
        unit, tree = self._unit, function.tree
        if tree.args.vararg or tree.args.kwarg:
            raise Refusal("a function on the device cannot take *arguments or **keywords")
        if space is not Space.SCALAR and not unit.device.simt:
            message = f"{function.name} is {function.role}, and {unit.device.name} has no SIMT and no vector registers"
            raise Refusal(message, kind="unsupported")
        self._note_record_names(function)
        unit.headers.add("simt_api/asc_simt.h" if space is Space.THREAD else "kernel_operator.h")
        scope = Scope(unit, function, space, unit.file.symbol(key, function.name), self._specialise)
        self._callers.append(scope)
        try:
            declared, may_end = _walk_until_settled(scope, parameters)
        finally:
            self._callers.pop()
        result, end = statements.result_type(scope), Location(function.file, tree.end_lineno or tree.lineno)
        if may_end and not isinstance(result, types.Void):
            with located(end):
                raise Refusal(
                    f"{function.name} returns {result}, but can also reach its end, where it would return None"
                )
        body = cpp_file.indented([*scope.static_arrays, *scope.lines])
        unit.file.define(
            scope.symbol, [*_head(scope, result, declared), Line("{", function.at(tree)), *body, Line("}", end)]
        )
        return Callee(scope.symbol, result)


def _walk_until_settled(scope: Scope, parameters: Sequence[Parameter | Constant]) -> tuple[list[str], bool]:
    """Returns the declarations of the parameters, and whether control can reach the function's end."""
    for _ in range(_MOST_PASSES):
        known = scope.findings_so_far()
        scope.start_pass()
        walk = statements.Statements(scope)
        nodes = parameters_of(scope.function.tree)
        received = [_received(scope, node, parameter) for node, parameter in zip(nodes, parameters, strict=True)]
        for node, (operand, _) in zip(nodes, received, strict=True):
            with walk.attempt():
                assignments.assign_name(scope, node, operand)
        may_end = walk.block(scope.function.tree.body)
        if scope.findings_so_far() == known:
            break
    else:
        raise Refusal(
            f"the types of {scope.function.name}'s variables do not settle", "annotate those that loops change"
        )
    if scope.refusals:
        raise min(scope.refusals, key=lambda refusal: refusal.is_aftermath)
    return [declaration for _, declaration in received if declaration], may_end


def _received(scope: Scope, node: ast.arg, parameter: Parameter | Constant) -> tuple[Operand, str]:
    """Its value, and its declaration. A constant is part of this translation of the function, and has none."""
    if isinstance(parameter, Constant):
        return parameter, ""
    type_, lies_in = parameter
    symbol = scope.new_name(node.arg, "" if lies_in else type_.cpp)
    if lies_in is None:
        return Value(symbol, type_, place=Place(is_own=True)), f"{type_.cpp} {symbol}"
    qualifier = "const " if lies_in == "constant" else types.QUALIFIER_OF[lies_in]
    declaration = types.declaration(type_, f"(&{symbol})") if isinstance(type_, Array) else f"{type_.cpp}& {symbol}"
    return Value(symbol, type_, place=Place(lies_in)), qualifier + declaration


def _head(scope: Scope, result: types.Type, parameters: Sequence[str]) -> list[Line]:
    function, start = scope.function, scope.function.at(scope.function.tree)
    words = [_QUALIFIERS.get(function.role) or _QUALIFIERS[scope.space]]
    if "__mix__" in function.qualifiers:
        words = ["__global__"]
    words += [f"{name}({value})" for name, value in function.qualifiers.items()]
    words += [] if function.role.is_kernel else ["inline"]
    text = f"{' '.join(words)} {result.cpp} {scope.symbol}({', '.join(parameters)})"
    documentation = inspect.cleandoc(ast.get_docstring(function.tree) or "").splitlines()
    comments = [Line(statements.comment(line), start, compiled="") for line in documentation]
    compiled = f'SPMD_TAG("{ONLY_THREADS}") {text}' if function.role is Role.SIMT_KERNEL else None
    return [*comments, Line(text, start, compiled)]
