"""Passes shadows into and out of followed functions.

Method: such a function gets more parameters, for those parts of its arguments' shadows that it needs. So they vanish
where it is inlined, and travel to a VF with its other arguments. A struct that is passed in memory takes its planes
along. A result's shadow goes through variables of the module (workers/native/include/spmd/instructions/checks.h).

Source: our own.
"""

from __future__ import annotations

from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows import flow
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, NO_BASE, NOT_LOCAL, Emitter, Shadow
from spmd_ascend.compiler.instrument.shadows.storage import LocalVariable, Storage
from spmd_ascend.compiler.instrument.shadows.variables import WORD_BYTES, Planes, Variables, types_of_parts
from spmd_ascend.compiler.ir.type_sizes import is_aggregate

RESULT_ORIGIN, RESULT_BASES = "@spmd_result_origin", "@spmd_result_bases"
_RESULT_WORDS, _RESULT_SIZES = "@spmd_result_words", "@spmd_result_sizes"
_TYPES = {"origin": "i8", "word": "i64", "base": "ptr", "size": "i64"}


class Parameter(NamedTuple):
    """`parts` are the fields of a Shadow that it gets. `variable` is for a struct that is passed with its planes."""

    number: int
    name: str
    parts: tuple[str, ...] = ()
    variable: LocalVariable | None = None

    def name_of(self, part: str) -> str:
        return f"{ir.TEMPORARY_PREFIX}{part}.of.{self.number}"


class Signature(NamedTuple):
    """A function that `returns_struct` returns it as one number or two."""

    parameters: tuple[Parameter, ...]
    returns_struct: bool

    @classmethod
    def of(cls, function: ir.Function, storage: Storage, flows: flow.Flow) -> Signature:
        parameters = []
        for number, parameter in enumerate(function.parameters):
            name, type_ = ir.value_of(parameter), ir.leading_type(parameter)
            if ir.byval_type(parameter):
                parameters.append(Parameter(number, name, variable=storage.variables[function.name].get(name)))
                continue
            parts = ["word" if ".coerce" in name and storage.sizes.size(type_) <= WORD_BYTES else "origin"]
            if type_ == "ptr" or (type_ == "i64" and (function.name, name) in flows.addresses):
                parts.append("base")
            if type_ == "ptr" and (function.name, name) in flows.local_pointers:
                parts.append("size")
            parameters.append(Parameter(number, name, tuple(parts)))
        allocas = {ir.result(one): ir.as_alloca(one) for one in function.blocks[0].instructions}
        result = allocas.get("%retval")
        returned = next(filter(None, map(ir.returned_operand, function.instructions())), "void")
        type_ = ir.leading_type(returned)
        fits = bool(types_of_parts(type_)) or storage.sizes.size(type_) <= WORD_BYTES
        return cls(tuple(parameters), bool(result and is_aggregate(result.type) and fits))

    def extend(self, function: ir.Function) -> None:
        """Its calls stay as they are until they are instrumented."""
        own = [_with_planes(text, one) for text, one in zip(function.parameters, self.parameters, strict=True)]
        more = [f"{_TYPES[part]} {one.name_of(part)}" for one in self.parameters for part in one.parts]
        function.set_parameters(own + more)

    def with_no_shadows(self, call: str) -> str:
        """For a caller that keeps none."""
        arguments = ir.arguments(call)
        for parameter, argument in zip(self.parameters, ir.arguments(call), strict=True):
            base = ir.value_in(argument) if ir.leading_type(argument) == "ptr" else NO_BASE
            arguments += [f"{_TYPES[part]} {base if part == 'base' else 0}" for part in parameter.parts]
        return ir.without_sret(ir.with_arguments(call, arguments))


def _with_planes(operand: str, parameter: Parameter) -> str:
    if not parameter.variable:
        return operand
    alignment = max(ir.alignment(operand), 16)
    return f"ptr byval({parameter.variable.type_with_planes}) align {alignment} {ir.value_of(operand)}"


class Calls:
    """For one function, as a callee and as a caller."""

    def __init__(self, emitter: Emitter, variables: Variables, flows: flow.Flow) -> None:
        self._emitter, self._variables, self._flow = emitter, variables, flows
        self._name = emitter.function.name

    def receive(self, signature: Signature) -> None:
        emitter = self._emitter
        # `sret` would tell the optimiser that no planes lie behind the result.
        emitter.function.header = ir.without_sret(emitter.function.header)
        for parameter in signature.parameters:
            given = {part: parameter.name_of(part) for part in parameter.parts}
            if parameter.variable:
                emitter.shadows[parameter.name] = self._variables.adopt(parameter.name)
                continue
            if "word" in given:
                given["origin"] = emitter.value(f"trunc i64 {given['word']} to i8")
            emitter.shadows[parameter.name] = Shadow(
                given.get("origin", GOOD),
                given.get("base", NO_BASE),
                given.get("size", NOT_LOCAL),
                (self._name, parameter.name) in self._flow.wrapped,
                given.get("word"),
            )

    def emit_call(self, call: str, signature: Signature) -> Shadow:
        emitter, own, more = self._emitter, [], []
        for parameter, argument in zip(signature.parameters, ir.arguments(call), strict=True):
            if parameter.variable:
                copy = self._copy_with_planes(argument, parameter.variable)
                own.append(_with_planes(ir.with_value(argument, copy), parameter))
                continue
            own.append(argument)
            shadow = emitter.shadow_of(argument)
            if "size" not in parameter.parts and not ir.byval_type(argument):
                self._variables.lose(shadow)
            for part in parameter.parts:
                more.append(f"{_TYPES[part]} {emitter.word_of(shadow) if part == 'word' else getattr(shadow, part)}")
        emitter.out.append(ir.without_sret(ir.with_arguments(call, own + more)))
        name = ir.result(call)
        return self._take_result(name, ir.result_type(call), signature.returns_struct) if name else Shadow()

    def _copy_with_planes(self, argument: str, variable: LocalVariable) -> str:
        emitter, size = self._emitter, ir.size_of(variable.type)
        copy = emitter.new_variable(variable.type_with_planes, 64)
        emitter.out.append(ir.memset(copy, 0, ir.size_of(variable.type_with_planes)))
        emitter.out.append(ir.memcpy(copy, ir.value_in(argument), size))
        self._variables.copy(self._variables.planes_behind(copy, variable), self._variables.planes_at(argument), size)
        return copy

    def _result_planes(self, node: flow.Node, type_: str, is_struct: bool) -> Planes:
        has_address = "ptr" in type_ or ("i64" in type_ and node in self._flow.addresses)
        return Planes(
            _RESULT_WORDS if is_struct or has_address else RESULT_ORIGIN,
            RESULT_BASES if has_address else None,
            _RESULT_SIZES if "ptr" in type_ and node in self._flow.local_pointers else None,
        )

    def give_result(self, operand: str, signature: Signature) -> None:
        type_, shadow = ir.leading_type(operand), self._emitter.shadow_of(operand)
        planes = self._result_planes((self._name, flow.RESULT), type_, signature.returns_struct)
        if planes.origins == RESULT_ORIGIN:
            self._emitter.out.append(f"store i8 {shadow.origin}, ptr {RESULT_ORIGIN}")
            return
        if parts := types_of_parts(type_):
            shadow = shadow._replace(parts=shadow.parts or (shadow,) * len(parts))
        self._variables.store(planes, type_, shadow)

    def _take_result(self, name: str, type_: str, is_struct: bool) -> Shadow:
        planes = self._result_planes((self._name, name), type_, is_struct)
        shadow = self._variables.load(planes, type_, name, is_struct)
        # With its last use gone, the optimiser can see that the address of a variable has not escaped through here.
        if planes.bases:
            self._emitter.out.append(ir.memset(RESULT_BASES, 0, WORD_BYTES * max(len(shadow.parts), 1)))
        return shadow
