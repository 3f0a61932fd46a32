"""Loads, stores, copies and atomics: what the checker is told of each, and the shadows that each moves."""

from __future__ import annotations

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, NOT_LOCAL, Emitter, Shadow
from spmd_ascend.compiler.instrument.shadows.plan import Plan
from spmd_ascend.compiler.instrument.shadows.variables import Planes, Variables
from spmd_ascend.compiler.ir import type_sizes
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.passes import entries
from workers.abi import Access, AccessFlags

UB_VARIABLE = "@spmd_ub_variable"
_NO_VALUE = "i64 0"
_VECTOR_SIZES = ("4", "8", "16", "32")


class Accesses:
    """For one function. Each method emits an instruction with what goes around it."""

    def __init__(
        self, plan: Plan, emitter: Emitter, pointers: Pointers, variables: Variables, is_reported: bool
    ) -> None:
        """The accesses of the API's own functions are not `is_reported`, even where their shadows are followed."""
        self._plan, self._emitter, self._pointers, self._variables = plan, emitter, pointers, variables
        self._is_reported = is_reported

    def emit_load(self, instruction: str, load: ir.Access, is_struct: bool) -> Shadow:
        emitter, name, pointer = self._emitter, ir.result(instruction) or "", self._emitter.shadow_of(load.address)
        chosen = GOOD
        if pointer.size != NOT_LOCAL and (emitter.function.name, ir.value_of(load.address)) in self._plan.flow.shuffled:
            chosen = emitter.ask("i8", "choice", f"i8 {pointer.origin}")  # as by std::min, which returns a reference
        else:
            emitter.check_use(pointer.origin, is_address=True)
        kind = Access.VOLATILE_READ if load.volatile else Access.READ
        self._check_local_bounds(load.address, ir.size_of(load.type))
        from_shared = self._report("access", load.address, ir.size_of(load.type), kind, f"i8 {GOOD}", _NO_VALUE)
        planes = self._variables.planes_for(load.address, load.type)
        shadow = self._variables.load(planes, load.type, name, is_struct)
        emitter.out.append(instruction)
        if (more := emitter.highest([from_shared, chosen])) != GOOD:
            shadow = self._with_origin(shadow, more)
        if load.type != "ptr" or self._pointers.variables.get(ir.value_of(load.address)) == "ptr":
            return shadow
        # A pointer that comes from the host, or out of GM or UB, is its own base.
        return shadow._replace(base=emitter.first_known(shadow.base, name))

    def _with_origin(self, shadow: Shadow, origin: str) -> Shadow:
        emitter = self._emitter
        word = shadow.word and emitter.value(f"or i64 {shadow.word}, {emitter.word_of(Shadow(origin))}")
        parts = tuple(self._with_origin(part, origin) for part in shadow.parts)
        return shadow._replace(origin=emitter.highest([shadow.origin, origin]), word=word, parts=parts)

    def emit_store(self, instruction: str, store: ir.Access) -> None:
        emitter, stored = self._emitter, self._emitter.shadow_of(store.stored)
        emitter.check_use(emitter.shadow_of(store.address).origin, is_address=True)
        self._check_local_bounds(store.address, ir.size_of(store.type))
        if self._may_be_shared(store.address):
            kind: int = Access.VOLATILE_WRITE if store.volatile else Access.WRITE
            if value := self._as_word(store):
                kind |= AccessFlags.KNOWN_VALUE.value
            operands = f"i8 {emitter.unwrapped(stored)}", value or _NO_VALUE
            self._report("access", store.address, ir.size_of(store.type), kind, *operands)
        self._variables.store(self._variables.planes_for(store.address, store.type), store.type, stored)
        emitter.out.append(instruction)

    def _as_word(self, store: ir.Access) -> str | None:
        """The bits that it stores, as an operand. None unless they fill whole bytes of one word."""
        emitter = self._emitter
        if store.type == "ptr":
            return f"i64 {emitter.value(f'ptrtoint {store.stored} to i64')}"
        bits = type_sizes.bits_of(store.type)
        if bits not in (8, 16, 32, 64):
            return None
        number = emitter.value(f"bitcast {store.stored} to i{bits}")
        return f"i64 {number if bits == 64 else emitter.value(f'zext i{bits} {number} to i64')}"

    def emit_copy_or_fill(self, instruction: str, intrinsic: ir.MemoryIntrinsic) -> None:
        emitter, variables = self._emitter, self._variables
        is_copy, target, source, _ = intrinsic
        size = intrinsic.size_value
        if is_copy and self._pointers.base(source) == entries.ARGUMENTS:
            self._emit_parameter_of_kernel(instruction, ir.value_of(target))
            return
        for end in (target, source) if is_copy else (target,):
            emitter.check_use(emitter.shadow_of(end).origin, is_address=True)
            if size in _VECTOR_SIZES and ir.alignment(end) == int(size) and self._may_be_shared(end):
                emitter.call("vector", f"ptr {ir.value_of(end)}", f"i64 {size}")
            self._check_local_bounds(end, size)
        to, from_ = variables.planes_at(target), variables.planes_at(source) if is_copy else Planes()
        variables.copy(to, from_, size)
        read, written = (kind | AccessFlags.WHOLE_OBJECT.value for kind in (Access.READ, Access.WRITE))
        if is_copy:
            origin = self._report("object", source, size, read, f"i8 {GOOD}", to.operands[0], "ptr null", "i8 0")
            stored = source, "i8 0"
        else:
            origin, stored = GOOD, ("ptr null", source)
        self._report("object", target, size, written, f"i8 {origin}", from_.operands[0], *stored)
        emitter.out.append(instruction)

    def _emit_parameter_of_kernel(self, copy: str, variable: str) -> None:
        self._emitter.out.append(copy)
        if self._pointers.variables.get(variable) == "ptr":
            pointer = self._emitter.value(f"load ptr, ptr {variable}")
            self._variables.store(self._variables.planes_at(variable), "ptr", Shadow(base=pointer))

    def emit_atomic(self, instruction: str, atomic: ir.Atomic) -> Shadow:
        """To the checker a load is a volatile read, and a store is an exchange."""
        emitter, size = self._emitter, ir.size_of(atomic.type)
        emitter.check_use(emitter.shadow_of(atomic.address).origin, is_address=True)
        self._check_local_bounds(atomic.address, size)
        kind = (Access.ATOMIC if atomic.writes else Access.VOLATILE_READ) | AccessFlags.UNCACHED.value
        if not atomic.reads:
            kind |= AccessFlags.EXCHANGE.value
        origin = self._report("access", atomic.address, size, kind, f"i8 {GOOD}", _NO_VALUE)
        self._variables.fill(self._variables.planes_at(atomic.address, only_origins=True), GOOD, size)
        emitter.out.append(instruction)
        return Shadow(origin)

    def _may_be_shared(self, address: str) -> bool:
        base = self._pointers.base(address)
        is_a_value = base.startswith("%") and base != entries.ARGUMENTS
        return self._is_reported and is_a_value and self._pointers.is_shared(address)

    def _check_local_bounds(self, address: str, size: str) -> None:
        """Its planes are accessed at the same place, so this must come first."""
        pointer, variable, shadow = ir.value_of(address), self._pointers.base(address), self._emitter.shadow_of(address)
        if variable in self._pointers.variables and variable not in self._emitter.parameters:
            whole = self._variables.size_of(variable)
            if pointer == variable or not whole or self._variables.is_a_field(pointer):
                return
        elif shadow.size != NOT_LOCAL:
            variable, whole = shadow.base, shadow.size
        else:
            return
        self._emitter.call("local", f"ptr {pointer}", f"ptr {variable}", f"i64 {size}", f"i64 {whole}")

    def _report(self, hook: str, address: str, size: str, kind: int, *more: str) -> str:
        """`kind` is an Access with any flags. Returns the origin of what is read, unless that is a local variable."""
        if not self._may_be_shared(address):
            return GOOD
        shadow, indexed = self._emitter.shadow_of(address), self._pointers.base(address)
        base = shadow.base
        if (
            ir.callee(self._pointers.definitions.get(indexed, "")) == UB_VARIABLE
            and base == self._emitter.shadow_of(indexed).base
        ):
            base, kind = indexed, kind | AccessFlags.EXACT_BASE.value
        pointers = f"ptr {ir.value_of(address)}", f"ptr {base}", f"i64 {shadow.size}"
        return self._emitter.ask("i8", hook, *pointers, f"i64 {size}", f"i32 {kind:d}", *more)
