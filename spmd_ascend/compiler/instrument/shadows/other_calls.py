"""Calls of functions that are not followed: the device API, the C library, and those whose address is taken.

Method. Before the call, each count, stride, length and offset is checked. A function of the API then finds the highest
origin of its arguments, and the bases of its pointers, in variables of the module, and may leave its result's there
(workers/native/include/spmd/instructions/checks.h). Whatever it may write to a local variable counts as defined.

Source: our own.

Can miss: an undefined value in a struct that the API copies or stores whole.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows.api_calls import ApiCall, Parameter, Quantity
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, NO_BASE, Emitter, Shadow
from spmd_ascend.compiler.instrument.shadows.flow import ABSENT_ORIGIN
from spmd_ascend.compiler.instrument.shadows.plan import Plan
from spmd_ascend.compiler.instrument.shadows.signatures import RESULT_BASES, RESULT_ORIGIN
from spmd_ascend.compiler.instrument.shadows.variables import Variables
from spmd_ascend.compiler.ir.unit import Unit
from workers.abi import MAX_POINTER_ARGUMENTS

_REFERRED_BYTES = re.compile(r"\bdereferenceable\((\d+)\)")


class OtherCalls:
    """For one function."""

    def __init__(self, unit: Unit, plan: Plan, emitter: Emitter, variables: Variables) -> None:
        self._unit, self._plan, self._emitter, self._variables = unit, plan, emitter, variables

    def emit(self, call: str) -> Shadow:
        """Emits the call with what goes around it, and returns the shadow of its result."""
        emitter, callee = self._emitter, ir.callee(call)
        if callee.startswith("@_Z") and self._unit.is_left_alone(callee):
            return self._emit_api_call(call)
        if not self._unit.module.is_hook(callee):
            for value in ir.used_values(call):
                self._variables.lose_variable_at(value)
        emitter.out.append(call)
        is_pure = callee.startswith("@") and callee not in self._plan.storage.variables
        return Shadow(emitter.unwrapped(emitter.operands_of(call))) if is_pure and ir.result(call) else Shadow()

    def _emit_api_call(self, call: str) -> Shadow:
        emitter, callee = self._emitter, ir.callee(call)
        described = self._plan.api[callee]
        pairs = list(described.with_arguments(call))
        returns_pointer = ir.result(call) is not None and ir.result_type(call) == "ptr"
        given = [emitter.shadow_of(argument) for _, argument in pairs]
        for parameter, argument in pairs:
            for quantity in parameter.quantities:
                self._check(call, described, quantity, self._origin_of(parameter, argument, quantity.offset), argument)
            if parameter.is_raw:
                emitter.check_use(emitter.shadow_of(argument).origin, is_address=True)
            if parameter.is_number and not returns_pointer:
                given.append(Shadow(self._origin_of(parameter, argument), may_have_wrapped=True))
        arguments = emitter.combined(given)
        emitter.out.append(f"store i8 {emitter.unwrapped(arguments)}, ptr {RESULT_ORIGIN}")
        if callee in self._plan.flow.shuffles:
            absent = self._plan.unset.origin_of_shuffle(emitter.function.name, call)
            emitter.out.append(f"store i8 {absent}, ptr {ABSENT_ORIGIN}")
        pointers = self._give_bases(pairs) if callee in self._plan.taking_bases else 0

        emitter.out.append(call)

        if pointers:
            emitter.call("forget_bases", f"i32 {pointers}")
        result = Shadow(emitter.value(f"load i8, ptr {RESULT_ORIGIN}")) if ir.result(call) else Shadow()
        if "gives-base" in self._unit.tags[callee]:
            result = result._replace(base=emitter.value(f"load ptr, ptr {RESULT_BASES}"))
        if described.rounds_a_number and ir.result(call) and not returns_pointer:
            result = emitter.combined([result, arguments])
        for parameter, argument in pairs:
            if callee in self._plan.calling_back and ir.leading_type(argument) == "ptr":
                self._variables.lose_variable_at(argument)
            elif parameter.written:
                self._define(argument)
        return result

    def _origin_of(self, parameter: Parameter, argument: str, offset: int = 0) -> str:
        if not parameter.is_indirect:
            return self._emitter.shadow_of(argument).origin
        variables = self._variables
        return variables.load_origin(variables.advanced(variables.planes_at(argument, only_origins=True), offset))

    def _check(self, call: str, described: ApiCall, quantity: Quantity, origin: str, argument: str) -> None:
        emitter, type_ = self._emitter, ir.leading_type(argument)
        if origin == GOOD:
            return
        if quantity.role == "offset" and described.element_bytes and type_ in ("i32", "i64"):
            tensor = next(one for one in ir.arguments(call) if not ir.sret_type(one))
            offset = ir.value_in(argument)
            if type_ == "i32":
                offset = emitter.value(f"zext i32 {offset} to i64")
            operands = f"ptr {ir.value_in(tensor)}", f"i64 {offset}", f"i64 {described.element_bytes}"
            emitter.call("tensor_offset", *operands, f"i8 {origin}")
            return
        numbers = self._plan.quantities
        number = numbers.setdefault((described.name, quantity.role), len(numbers))
        emitter.call("quantity", f"i32 {number}", f"i32 {int(quantity.is_signed)}", f"i8 {origin}")

    def _give_bases(self, pairs: list[tuple[Parameter, str]]) -> int:
        """Returns how many pointers the call has."""
        emitter = self._emitter
        pointers = [pair for pair in pairs if pair[0].is_raw or pair[0].is_address][:MAX_POINTER_ARGUMENTS]
        for index, (parameter, argument) in enumerate(pointers):
            if parameter.is_raw:
                pointer, base = ir.value_in(argument), emitter.shadow_of(argument).base
            else:
                pointer, base = NO_BASE, self._variables.load(self._variables.planes_at(argument), "ptr", "").base
            emitter.call("pointer_argument", f"i32 {index}", f"ptr {pointer}", f"ptr {base}")
        return len(pointers)

    def _define(self, argument: str) -> None:
        """A reference reaches one object. A pointer may reach all of its variable."""
        referred, returned = _REFERRED_BYTES.search(argument), ir.sret_type(argument)
        size = ir.size_of(returned) if returned else referred and referred[1]
        if size:
            self._variables.fill(self._variables.planes_at(argument, only_origins=True), GOOD, size)
        else:
            self._variables.lose_variable_at(argument)
