"""Tells the engine what decides the order inside the V pipe (workers/native/include/spmd/abi/pipe_order.h).

Method: on architectures 2201 and 3002, each call of the API that issues instructions says first whether it takes
tensors. So the engine also knows which instructions belong to one call. In a SIMD VF, each block of code notes which
loops it is in, and each call of the API which loads its registers depend on. For a seed, the plain loads of threads go
through a model of their DCache (workers/native/include/spmd/simt/seeded_cache.h).

Source: the vendor's manual says what orders instructions and accesses. The method is our own.

Can miss: a call through a pointer to a function of the API counts as a part of the call before it. Loops whose numbers
are 64 apart count as one.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from host_runtime.device import Device
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import entries
from spmd_ascend.compiler.toolchain.clang import DEVICE_HEADERS

_ON_CALL, _ON_REGISTER = "@spmd_on_vector_call", "@spmd_on_register"
_C_API, _HIGH_LEVEL_API = DEVICE_HEADERS / "spmd" / "c_api", DEVICE_HEADERS / "spmd" / "adv"
_WHOLE_REDUCTIONS = ("ReduceSum", "ReduceMax", "ReduceMin")
"""These basic calls are several instructions on the NPU, as high-level calls are."""

_LOOPS, _LAST_LOAD = "ptr @spmd_vf_state", "ptr getelementptr (i8, ptr @spmd_vf_state, i64 8)"
_REGISTER = re.compile(r"align 32 dereferenceable(_or_null)?\(|byval\(.*\) align 32")
"""Of all that a call of the API takes by reference or in memory, only registers have this alignment."""
_CONSTRUCTOR = re.compile(r"C[12]Ev$")
"""The end of a default constructor's symbol. What it is given is not yet a register."""


class _AccessHooks(NamedTuple):
    """Each takes an address and a size. The first returns where a plain load is to read."""

    source: str
    before_store: str | None
    after_plain_store: str
    after_other_store: str
    """For one that is volatile or atomic."""


_THROUGH_DCACHE = _AccessHooks("@spmd_cached_source", None, "@spmd_cache_stored", "@spmd_drop_cached")
_IN_SIMD_VF = _AccessHooks(
    "@spmd_source_in_vf", "@spmd_before_store_in_vf", "@spmd_after_store_in_vf", "@spmd_after_store_in_vf"
)


def mark_vector_calls(unit: Unit, module: ir.Module, functions: list[ir.Function], chip: Device) -> None:
    """For scalar code."""
    if chip.arch == 3510 or _ON_CALL not in module.functions:
        return
    reached = module.reachable(function.name for function in functions)
    issuing = set(filter(unit.is_left_alone, module.leading_to(["@spmd_issue"], reached)))
    for function in functions:
        _mark_vector_calls(unit, function, issuing)


def _mark_vector_calls(unit: Unit, function: ir.Function, issuing: set[str]) -> None:
    def with_hook(instruction: str) -> list[str]:
        callee = ir.callee(instruction)
        if callee not in issuing:
            return [instruction]
        file = Path(unit.location(callee).file)
        takes_tensors = not file.is_relative_to(_C_API)
        name = unit.debug.name(callee).partition("<")[0]
        has_barriers = file.is_relative_to(_HIGH_LEVEL_API) or name in _WHOLE_REDUCTIONS
        hook = f"call void {_ON_CALL}(i32 {takes_tensors:d}, i32 {has_barriers:d})"
        return [hook + function.line_of(instruction), instruction]

    function.expand(with_hook)


def note_loops(module: ir.Module, functions: list[ir.Function]) -> None:
    """For the code of SIMD VFs."""
    module.declare("@spmd_vf_state = external global [16 x i8]")
    loop_numbers = itertools.count()
    for function in functions:
        _note_loops(function, loop_numbers)


def _note_loops(function: ir.Function, numbers: Iterator[int]) -> None:
    bits = {loop: 1 << next(numbers) % 64 for loop in loops.find(function)}
    if not bits:
        return
    of_callers = function.temporary("loops")
    for block in function.blocks[1:]:
        own = sum({bit for loop, bit in bits.items() if block in loop.blocks})
        joined, start = function.temporary("loops"), block.first_after_phis()
        block.instructions[start:start] = [f"{joined} = or i64 {of_callers}, {own}", f"store i64 {joined}, {_LOOPS}"]
        if ir.opcode(block.terminator) == "ret":
            block.instructions.insert(-1, f"store i64 {of_callers}, {_LOOPS}")
    function.at_entry(f"{of_callers} = load i64, {_LOOPS}")


def follow_registers(unit: Unit, module: ir.Module, functions: list[ir.Function]) -> None:
    """For the code of SIMD VFs, in a checked build."""
    if _ON_REGISTER in module.functions:
        for function in functions:
            _note_operands(unit, function)


def _note_operands(unit: Unit, function: ir.Function) -> None:
    def with_hooks(instruction: str) -> list[str]:
        callee = ir.callee(instruction)
        if not callee.startswith("@_Z") or not unit.is_left_alone(callee) or _CONSTRUCTOR.search(callee):
            return [instruction]
        registers = [ir.value_of(argument) for argument in ir.arguments(instruction) if _REGISTER.search(argument)]
        hooks = [f"call void {_ON_REGISTER}(ptr {register}){function.line_of(instruction)}" for register in registers]
        return [f"store i32 0, {_LAST_LOAD}", *hooks, instruction]

    function.expand(with_hooks)


def allow_reordering(unit: Unit, module: ir.Module, simt_roots: list[str], simd_code: list[ir.Function]) -> None:
    """For vector code that is built for seeds, once it has its switch points and its checks."""
    for function in module.definitions(["@spmd_is_seeded_build"]):
        function.expand(lambda instruction: ["ret i1 true" if ir.opcode(instruction) == "ret" else instruction])
    reached = module.reachable(simt_roots)
    hand_overs = ["@spmd_poll", *(symbol for symbol in reached if "orders-blocks" in unit.tags[symbol])]
    handing_over = module.leading_to(hand_overs, reached)
    # The engine turns the cache on for the same kernels.
    may_be_stale = [root for root in simt_roots if unit.is_vf(root) or root in handing_over]
    for function in module.definitions(module.reachable(may_be_stale)):
        if not unit.is_left_alone(function.name):
            _redirect(function, _THROUGH_DCACHE)
    if _IN_SIMD_VF.source in module.functions:
        for function in simd_code:
            if function.name not in reached:
                _redirect(function, _IN_SIMD_VF)


def _redirect(function: ir.Function, hooks: _AccessHooks) -> None:
    pointers = Pointers(function)

    def with_hooks(instruction: str) -> list[str]:
        size = _size_of_access(instruction)
        if not size:
            return [instruction]
        before, after, line = [], [], function.line_of(instruction)
        access, atomic = ir.as_access(instruction), ir.as_atomic(instruction)
        read, written = ir.read_address(instruction), atomic.address if atomic else ir.written_address(instruction)
        is_volatile = access is not None and access.volatile
        if read and pointers.is_shared(read) and pointers.base(read) != entries.ARGUMENTS and not is_volatile:
            source = function.temporary("source")
            before.append(f"{source} = call ptr {hooks.source}(ptr {ir.value_of(read)}, i64 {size}){line}")
            instruction = _reading_from(instruction, ir.with_value(read, source))
        if written and pointers.is_shared(written):
            operands = f"(ptr {ir.value_of(written)}, i64 {size}){line}"
            if hooks.before_store:
                before.append(f"call void {hooks.before_store}{operands}")
            last_hook = hooks.after_other_store if atomic or is_volatile else hooks.after_plain_store
            after.append(f"call void {last_hook}{operands}")
        return [*before, instruction, *after]

    function.expand(with_hooks)


def _size_of_access(instruction: str) -> str | None:
    if access := ir.as_access(instruction) or ir.as_atomic(instruction):
        return ir.size_of(access.type)
    intrinsic = ir.as_memory_intrinsic(instruction)
    return intrinsic.size_value if intrinsic else None


def _reading_from(instruction: str, address: str) -> str:
    """For a load or a copy."""
    if ir.as_load(instruction):
        return ir.with_address(instruction, address)
    target, _, *rest = ir.arguments(instruction)
    return ir.with_arguments(instruction, [target, address, *rest])
