"""Follows integers that have wrapped or been narrowed (workers/native/checker/checks/overflows.h).

Method. Arithmetic whose result does not fit gives that result an origin. Sums, products, quotients and conversions
pass it on. It is reported only where it becomes an offset in an address, or a count, stride or length of a call.

Wrapping that is meant is told apart by what the code does with it. A mask, a remainder, an exclusive or, a comparison
or a long shift right ends the trail. A product with a large odd constant is a hash. To narrow the result of those, or a
variable that is also shifted right, is to unpack it.

Source: to report a wrap only where it decides a size follows IntScope (Wang and others, NDSS 2009).

Can miss: what clang works out from constants, what the host has worked out, and a number that goes through GM or UB.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, Emitter, Shadow
from spmd_ascend.compiler.ir.type_sizes import integer_bits
from workers.abi import Arithmetic

_OPERATIONS = {"add": Arithmetic.ADD, "sub": Arithmetic.SUBTRACT, "mul": Arithmetic.MULTIPLY, "shl": Arithmetic.SHIFT}
_AS_SIGNED = ("sext", "sdiv", "ashr")
_ON_BITS = ("and", "or", "xor", "lshr", "ashr")
_LEAST_HASH_FACTOR = 1 << 20
_LONGEST_DIVIDING_SHIFT = 8


def _is_hash(binary: ir.Binary) -> bool:
    factors = (ir.integer(binary.left) or 0, ir.integer(binary.right) or 0)
    return binary.opcode == "mul" and any(factor % 2 == 1 and abs(factor) > _LEAST_HASH_FACTOR for factor in factors)


def passes_on(instruction: str) -> bool:
    """Whether its result is still a count or an offset, if an operand is one."""
    if cast := ir.as_cast(instruction):
        return cast.opcode in ("zext", "sext", "trunc") and (integer_bits(cast.target_type) or 0) > 1
    binary = ir.as_binary(instruction)
    if not binary or (integer_bits(binary.type) or 128) > 64:
        return False
    constant = ir.integer(binary.right)
    if binary.opcode in ("lshr", "ashr"):
        return constant is not None and constant <= _LONGEST_DIVIDING_SHIFT
    if binary.opcode == "and":  # which rounds down
        return constant is not None and -(1 << 16) < constant < 0
    return binary.opcode in (*_OPERATIONS, "udiv", "sdiv") and not _is_hash(binary)


def may_not_fit(instruction: str) -> bool:
    """Of 64 bits, only a difference is checked, and a sum that may bring it back above zero."""
    if not passes_on(instruction) or (ir.result(instruction) or "").startswith(("%bf.", "%sub.ptr", "%coerce")):
        return False
    if cast := ir.as_cast(instruction):
        return cast.opcode == "trunc" and cast.source_type in ("i16", "i32", "i64")
    binary = ir.as_binary(instruction)
    assert binary
    if binary.type == "i64":
        return binary.opcode in ("add", "sub")
    return binary.type == "i32" and binary.opcode in _OPERATIONS


class Wrapping:
    """For one function."""

    def __init__(self, emitter: Emitter, definitions: dict[str, str]) -> None:
        self._emitter, self._definitions = emitter, definitions
        shifts = filter(None, map(ir.as_binary, definitions.values()))
        self._packed = {
            self._variable_of(shift.left)
            for shift in shifts
            if shift.opcode in ("lshr", "ashr") and ir.integer(shift.right) in (8, 16, 24, 32, 48)
        } - {None}

    def _is_unpacked(self, value: str) -> bool:
        """Whether to narrow it is to take a field out of its bits."""
        binary = ir.as_binary(self._definitions.get(value, ""))
        is_of_bits = binary is not None and binary.opcode in _ON_BITS and not passes_on(self._definitions[value])
        return is_of_bits or self._variable_of(value) in self._packed

    def _variable_of(self, value: str) -> str | None:
        definition = self._definitions.get(value, "")
        if cast := ir.as_cast(definition):
            return self._variable_of(cast.value)
        load = ir.as_load(definition)
        return ir.value_of(load.address) if load else None

    def emit(self, instruction: str, is_checked: bool) -> Shadow:
        """Emits arithmetic or a conversion, and returns the shadow of its result."""
        emitter, cast, binary = self._emitter, ir.as_cast(instruction), ir.as_binary(instruction)
        if is_checked and binary:
            return self._emit_checked(instruction, binary)
        emitter.out.append(instruction)
        operands = emitter.operands_of(instruction)
        if not passes_on(instruction) or (is_checked and cast and self._is_unpacked(cast.value)):
            return Shadow(emitter.unwrapped(operands))
        if is_checked and cast:
            bits = f"i32 {integer_bits(cast.source_type)}", f"i32 {integer_bits(cast.target_type)}"
            value = self._widened(cast.source_type, cast.value)
            return Shadow(emitter.ask("i8", "narrowing", value, *bits, f"i8 {operands.origin}"), may_have_wrapped=True)
        if ir.opcode(instruction) not in _AS_SIGNED or not operands.may_have_wrapped or operands.origin == GOOD:
            return operands
        first = ir.operands(instruction)[0].partition(" to ")[0]
        type_, value = ir.leading_type(first), ir.value_in(first)
        signed = self._widened(type_, value), f"i32 {integer_bits(type_)}", f"i8 {operands.origin}"
        return operands._replace(origin=emitter.ask("i8", "signed", *signed))

    def _widened(self, type_: str, value: str) -> str:
        return f"i64 {value if type_ == 'i64' else self._emitter.value(f'sext {type_} {value} to i64')}"

    def _emit_checked(self, instruction: str, binary: ir.Binary) -> Shadow:
        emitter = self._emitter
        # Clang marks signed arithmetic as never wrapping, which would let the optimiser delete the check.
        wrapping = instruction.replace(f" = {binary.opcode} nsw ", f" = {binary.opcode} ", 1)
        emitter.out.append(wrapping)
        origin = emitter.ask(
            "i8",
            f"arithmetic_{integer_bits(binary.type)}",
            f"i8 zeroext {_OPERATIONS[binary.opcode]:d}",
            f"i32 {int(wrapping != instruction)}",
            *(f"{binary.type} {value}" for value in (binary.left, binary.right)),
            *(f"i8 {emitter.shadow_of(value).origin}" for value in (binary.left, binary.right)),
        )
        return Shadow(origin, may_have_wrapped=True)
