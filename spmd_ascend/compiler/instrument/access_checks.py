"""Makes device code report its accesses to the checker, and follow undefined values (workers/native/checker).

Method: each access that may be to shared memory calls a hook just before it, with the pointer that it indexes. This
runs before optimisation, so the checker sees the accesses that the source has.

Each value gets an origin: a byte that is 0 if the value is defined, and otherwise says why it is not. An operation's
origin is the highest of its operands'. A local variable has a shadow, which holds the origins of its bytes. An
undefined value is reported where it decides a branch or an address.

Source: shadow values that are checked only where they are used follow Memcheck and MemorySanitizer. Those keep a bit
for each bit, and this pass keeps one origin for a whole value.

Can miss: a variable whose address goes where this pass cannot follow has no shadow, and counts as defined. Structs
start as defined, because their padding and bit-fields are never set whole. A load of a local variable takes the origin
of its first byte.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from host_runtime.program import Variable
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import text_of
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import entries
from workers.abi import LAST_ORIGIN, LOCAL_ORIGINS, MAX_ARGUMENTS, Access, AccessFlags

_DEFINED = "0"
_ARGUMENT_ORIGINS, _RESULT_ORIGIN = "@spmd_argument_origins", "@spmd_result_origin"
_VECTOR_SIZES = ("4", "8", "16", "32")

_OWN_MEMORY = "memory(argmem: readwrite, inaccessiblemem: readwrite)"
_CHECKER_CALLS = ("@spmd_check_access", "@spmd_check_element", "@spmd_check_use")
_INLINE_COST_OF_CHECK = 400
"""In the units of LLVM's inliner, as `-Rpass-missed=inline` shows them."""
_NEW_BATCH = "@spmd_new_batch"
_ASM_ARGUMENTS = re.compile(r" asm sideeffect .*?\(i64 \d+\)")


class LocalOrigins:
    """Numbers the local variables of one unit that may be read before they are set. The last number is shared."""

    def __init__(self) -> None:
        self.variables: dict[Variable, int] = {}

    def origin_of(self, variable: Variable) -> int:
        return self.variables.setdefault(variable, min(LOCAL_ORIGINS + len(self.variables), LAST_ORIGIN))


def instrument(
    unit: Unit, module: ir.Module, functions: list[ir.Function], roots: Collection[str], locals_: LocalOrigins
) -> None:
    module.declare("declare i8 @llvm.umax.i8(i8, i8)")
    module.declare(ir.MEMSET_DECLARATION)
    module.declare(ir.MEMCPY_DECLARATION)
    _describe_checker_calls(module)
    passing_origins = {function.name for function in functions if function.name not in roots}
    for function in functions:
        _Instrumenter(unit, function, passing_origins, locals_).run()


def _describe_checker_calls(module: ir.Module) -> None:
    """Tells the optimiser that they leave the kernel's variables alone, so that `threadIdx` can stay in registers."""
    for name in _CHECKER_CALLS:
        if name in module.functions:
            module.functions[name].header += f" {_OWN_MEMORY}"
    # `convergent` keeps it from copying an access into both branches before it, which would split its pattern in two.
    _describe_new_batch(module, f"{_OWN_MEMORY} convergent")


def _describe_new_batch(module: ir.Module, attributes: str) -> None:
    """Adds them to the line of assembly with which the inlined check of each access begins."""
    for function in module.definitions([_NEW_BATCH]):
        function.expand(lambda line: [_ASM_ARGUMENTS.sub(rf"\g<0> {attributes}", line)])


def inline_into_thread_loops(unit: Unit, module: ir.Module, roots: list[str]) -> None:
    """The checker's short paths are only for code that ends up in the thread loop itself.

    So atomics are always inlined, and the code of its checks does not count against any other function.
    """
    _describe_new_batch(module, f'"call-threshold-bonus"="{_INLINE_COST_OF_CHECK}"')
    reached = module.reachable(roots)
    atomic = module.leading_to([symbol for symbol in reached if "atomic" in unit.tags[symbol]], reached)
    for function in module.definitions(filter(unit.is_emulators, atomic)):
        function.add_attribute("alwaysinline")


class _Instrumenter:
    """Edits one function. An origin, here, is the name of an IR value that holds one, or else `_DEFINED`."""

    def __init__(self, unit: Unit, function: ir.Function, passing_origins: set[str], locals_: LocalOrigins) -> None:
        """The functions in `passing_origins` take their arguments' origins, and return their result's."""
        self._unit, self._function, self._passing_origins, self._locals = unit, function, passing_origins, locals_
        self._pointers = Pointers(function)
        self._declared = {address: node for address, node, _ in unit.debug.variables(function) if "arg" not in node}
        self._shadows = {name: function.temporary("twin") for name in self._variables_to_shadow()}
        """For each pointer into a variable that has a shadow, the pointer to the same offset in the shadow."""
        self._base_shadows = {
            name: function.temporary("base") for name in self._shadows if self._pointers.variables[name] == "ptr"
        }
        """A pointer variable that has a shadow also keeps the pointer that its value was derived from."""
        self._bases: dict[str, str] = {}
        self._origins: dict[str, str] = {}
        self._any_line = self._line = function.any_line()
        self._out: list[str] = []

    def _size_of(self, variable: str) -> str | None:
        """None unless it is one of clang's variables, with a fixed size."""
        alloca = ir.as_alloca(self._pointers.definitions.get(variable, ""))
        return ir.size_of(alloca.type) if alloca and alloca.alignment and not alloca.has_count else None

    def _variables_to_shadow(self) -> list[str]:
        """Those whose address is only indexed, loaded from, stored to, copied or filled."""
        escaped: set[str] = set()
        for instruction in self._function.instructions():
            if access := ir.as_access(instruction):
                escaped.update(map(self._pointers.base, ir.locals_in(access.stored)))
            elif ir.is_debug_record(instruction) or ir.opcode(instruction) == "getelementptr":
                continue
            elif not ir.as_memory_intrinsic(instruction):
                escaped.update(map(self._pointers.base, ir.used_values(instruction)))
        return [name for name in self._pointers.variables if name not in escaped and self._size_of(name)]

    def run(self) -> None:
        if self._function.name in self._passing_origins:
            for index, parameter in enumerate(self._function.parameters[:MAX_ARGUMENTS]):
                self._origins[ir.value_of(parameter)] = self._value(f"load i8, {_argument_slot(index)}")
                self._out.append(f"store i8 0, {_argument_slot(index)}")
        prologue = self._out
        self._function.expand(self._expand)
        self._function.at_entry(*prologue)

    def _value(self, operation: str) -> str:
        """Emits the operation, and returns the name of its result."""
        name = self._function.temporary("origin")
        self._out.append(f"{name} = {operation}")
        return name

    def _origin(self, text: str) -> str:
        """The highest origin of all the values that the text names."""
        origins = dict.fromkeys(self._origins[name] for name in ir.locals_in(text) if name in self._origins)
        highest, *others = origins or [_DEFINED]
        for other in others:
            highest = self._value(f"call i8 @llvm.umax.i8(i8 {highest}, i8 {other})")
        return highest

    def _check_use(self, value: str, is_address: bool) -> None:
        if (origin := self._origin(value)) != _DEFINED:
            self._out.append(f"call void @spmd_on_use(i32 {int(is_address)}, i8 {origin}){self._line}")

    def _expand(self, instruction: str) -> list[str]:
        if ir.is_debug_record(instruction):
            return [instruction]
        self._out, self._line = [], ir.debug_suffix(instruction) or self._any_line
        origin = self._emit(instruction)
        if (name := ir.result(instruction)) and origin != _DEFINED:
            self._origins[name] = origin
        return self._out

    def _emit(self, instruction: str) -> str:
        """Emits the instruction with what goes around it, and returns the origin of its result."""
        opcode, origin = ir.opcode(instruction), _DEFINED
        if access := ir.as_access(instruction):
            origin = self._before_access(access)
            self._follow_base(instruction, access)
        elif intrinsic := ir.as_memory_intrinsic(instruction):
            self._before_copy_or_fill(intrinsic)
        elif (atomic := ir.as_atomic(instruction)) and self._pointers.is_shared(atomic.address):
            origin = self._before_atomic(atomic)
        elif opcode == "call":
            return self._emit_call(instruction)
        elif opcode == "alloca":
            return self._emit_alloca(instruction)
        elif phi := ir.as_phi(instruction):
            self._out.append(instruction)
            return self._origin_of_phi(phi)
        elif select := ir.as_select(instruction):
            self._out.append(instruction)
            return self._origin_of_select(select)
        elif opcode in ("br", "switch"):
            self._check_use(ir.branch_condition(instruction) or "", is_address=False)
        else:
            origin = self._origin(ir.operation(instruction))
            if ir.returned_operand(instruction) and self._function.name in self._passing_origins:
                self._out.append(f"store i8 {origin}, ptr {_RESULT_ORIGIN}")
            self._index_shadow(instruction)
        self._out.append(instruction)
        return origin

    def _base_of(self, pointer: str) -> str:
        base = self._pointers.base(pointer)
        return self._bases.get(base, base)

    def _follow_base(self, instruction: str, access: ir.Access) -> None:
        """When a pointer variable is stored or loaded, so is the pointer that its value was derived from."""
        shadow = self._base_shadows.get(ir.value_of(access.address))
        if not shadow or access.type != "ptr":
            return
        if access.is_store:
            base = self._base_of(access.stored)
            may_be_shared = base.startswith("%") and base not in self._pointers.variables
            self._out.append(f"store ptr {base if may_be_shared else 'null'}, ptr {shadow}")
        else:
            self._bases[ir.result(instruction) or ""] = self._value(f"load ptr, ptr {shadow}")

    def _emit_alloca(self, instruction: str) -> str:
        self._out.append(instruction)
        name = ir.result(instruction) or ""
        if shadow := self._shadows.get(name):
            self._out.append(f"{shadow} = {ir.operation(instruction)}")
            self._out.append(ir.memset(shadow, self._initial_origin(name), self._size_of(name) or 0))
        if base_shadow := self._base_shadows.get(name):
            self._out += [f"{base_shadow} = alloca ptr", f"store ptr null, ptr {base_shadow}"]
        return _DEFINED

    def _initial_origin(self, variable: str) -> int:
        """Only the user's own variables start as undefined, unless they hold a struct."""
        node, has_struct = self._declared.get(variable), "%" in self._pointers.variables[variable]
        if not node or has_struct:
            return 0
        location = self._unit.debug.location(node)
        if location.file not in self._unit.sources:
            return 0
        return self._locals.origin_of(Variable(text_of(node, "name"), location))

    def _index_shadow(self, instruction: str) -> None:
        """If it indexes a variable that has a shadow, indexes the shadow in the same way."""
        base = ir.getelementptr_base(instruction)
        if base and (shadow := self._shadows.get(ir.value_of(base))):
            element = self._shadows[ir.result(instruction) or ""] = self._function.temporary("twin")
            self._out.append(f"{element} = {ir.with_address(ir.operation(instruction), f'ptr {shadow}')}")

    def _origin_of_phi(self, phi: ir.Phi) -> str:
        if not any(value in self._origins for value, _ in phi.incoming):
            return _DEFINED
        edges = (f"[ {self._origins.get(value, _DEFINED)}, {block} ]" for value, block in phi.incoming)
        return self._value(f"phi i8 {', '.join(edges)}")

    def _origin_of_select(self, select: ir.Select) -> str:
        """Choosing is no branch, so it is not reported. The operand that is not chosen does not matter."""
        if ir.leading_type(select.condition) != "i1":
            return self._origin(" ".join(select))
        if_true, if_false = self._origin(select.if_true), self._origin(select.if_false)
        chosen = self._value(f"select {select.condition}, i8 {if_true}, i8 {if_false}")
        return self._value(f"call i8 @llvm.umax.i8(i8 {chosen}, i8 {self._origin(select.condition)})")

    def _emit_call(self, instruction: str) -> str:
        callee, arguments = ir.callee(instruction), ir.arguments(instruction)
        if ir.is_indirect_call(instruction) or callee in self._passing_origins:
            for index, argument in enumerate(arguments[:MAX_ARGUMENTS]):
                self._out.append(f"store i8 {self._origin(argument)}, {_argument_slot(index)}")
        elif callee.startswith("@_Z"):
            # A function of the API finds its arguments' highest origin here, and may replace it by its result's.
            self._out.append(f"store i8 {self._origin(' '.join(arguments))}, ptr {_RESULT_ORIGIN}")
        else:
            self._out.append(instruction)
            return self._origin(" ".join(arguments)) if ir.result(instruction) else _DEFINED
        self._out.append(instruction)
        return self._value(f"load i8, ptr {_RESULT_ORIGIN}") if ir.result(instruction) else _DEFINED

    def _before_access(self, access: ir.Access) -> str:
        size = ir.size_of(access.type)
        if access.is_store:
            kind = Access.VOLATILE_WRITE if access.volatile else Access.WRITE
            return self._report(access.address, size, kind, stored=self._origin(access.stored))
        return self._report(access.address, size, Access.VOLATILE_READ if access.volatile else Access.READ)

    def _before_copy_or_fill(self, intrinsic: ir.MemoryIntrinsic) -> None:
        is_copy, target, source, _ = intrinsic
        size = intrinsic.size_value
        for end in (target, source):
            if size in _VECTOR_SIZES and ir.alignment(end) == int(size) and self._pointers.is_shared(end):
                self._out.append(f"call void @spmd_on_vector(ptr {ir.value_of(end)}, i64 {size}){self._line}")
        origin = self._report(source, size, Access.READ | AccessFlags.WHOLE_OBJECT.value) if is_copy else _DEFINED
        self._report(target, size, Access.WRITE | AccessFlags.WHOLE_OBJECT.value, stored=origin)
        target_shadow, source_shadow = (self._shadows.get(ir.value_of(end)) for end in (target, source))
        if target_shadow and source_shadow:
            self._out.append(ir.memcpy(target_shadow, source_shadow, size))

    def _before_atomic(self, atomic: ir.Atomic) -> str:
        """To the checker a load is a volatile read, and a store is an exchange."""
        pointer = ir.value_of(atomic.address)
        if not pointer.startswith("%"):
            return _DEFINED
        self._check_use(pointer, is_address=True)
        kind = (Access.ATOMIC if atomic.writes else Access.VOLATILE_READ) | AccessFlags.UNCACHED.value
        if not atomic.reads:
            kind |= AccessFlags.EXCHANGE.value
        return self._call_checker(pointer, ir.size_of(atomic.type), kind, _DEFINED)

    def _report(self, address: str, size: str, kind: int, stored: str | None = None) -> str:
        """`kind` is an Access with any flags. For a write, `stored` is the origin of what is written.

        Returns the origin of what is read.
        """
        pointer, base = ir.value_of(address), self._pointers.base(address)
        if not pointer.startswith("%") or base == entries.ARGUMENTS:
            return _DEFINED
        self._check_use(pointer, is_address=True)
        if self._pointers.is_shared(address) and base.startswith("%"):
            if ir.callee(self._pointers.definitions.get(base, "")) == "@spmd_ub_variable":
                kind |= AccessFlags.EXACT_BASE.value
            return self._call_checker(pointer, size, kind, stored or _DEFINED)
        if pointer != base and base in self._declared and (whole := self._size_of(base)):
            operands = f"ptr {pointer}, ptr {base}, i64 {size}, i64 {whole}"
            self._out.append(f"call void @spmd_on_local({operands}){self._line}")
        shadow = self._shadows.get(pointer)
        if not shadow:
            return _DEFINED
        if stored is None:
            return self._value(f"load i8, ptr {shadow}")
        self._out.append(ir.memset(shadow, stored, size))
        return _DEFINED

    def _call_checker(self, pointer: str, size: str, kind: int, stored: str) -> str:
        operands = f"ptr {pointer}, ptr {self._base_of(pointer)}, i64 {size}, i32 {kind:d}, i8 {stored}"
        return self._value(f"call i8 @spmd_on_access({operands}){self._line}")


def _argument_slot(index: int) -> str:
    return f"ptr getelementptr (i8, ptr {_ARGUMENT_ORIGINS}, i64 {index})"
