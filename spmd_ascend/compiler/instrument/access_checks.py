"""Makes device code report its accesses to the checker, and follow undefined values (workers/native/checker).

Each access that may be to shared memory calls a hook just before it, with the pointer that it indexes. This runs before
optimisation, so the checker sees the accesses that the source has.

Each value gets an origin: a byte that is 0 if it is defined. An operation's is the highest of its operands'. A local
variable has a twin that holds the origins of its bytes, unless its address goes somewhere that this pass cannot follow:
such a variable counts as defined. So do structs at first, whose padding and bit-fields are never set whole.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from host_runtime.program import Variable
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import pointers
from spmd_ascend.compiler.ir.debug_info import text_of
from spmd_ascend.compiler.ir.unit import Unit

# spmd::Access and spmd::AccessFlags of workers/native/include/spmd/abi/engine.h, and the checker's LOCAL_ORIGINS.
_READ, _WRITE, _VOLATILE = 1, 3, 1
_ATOMIC = 5
_EXACT_BASE, _WHOLE_OBJECT, _UNCACHED, _EXCHANGE = 0x100, 0x200, 0x400, 0x1000
_LOCAL_ORIGINS, _LAST_ORIGIN = 128, 255

_DEFINED = "0"
_ARGUMENTS, _RESULT = "@spmd_argument_origins", "@spmd_result_origin"
_MAX_ARGUMENTS = 256  # as in spmd/instructions/checks.h, and as many as C++ promises
_VECTOR_SIZES = ("4", "8", "16", "32")


class Locals:
    """The variables of one unit that have origins. Those past the last origin share it."""

    def __init__(self) -> None:
        self.variables: dict[Variable, int] = {}

    def origin_of(self, variable: Variable) -> int:
        return self.variables.setdefault(variable, min(_LOCAL_ORIGINS + len(self.variables), _LAST_ORIGIN))


def instrument(
    unit: Unit, module: ir.Module, functions: list[ir.Function], roots: Collection[str], locals_: Locals
) -> None:
    module.declare("declare i8 @llvm.umax.i8(i8, i8)")
    module.declare(ir.MEMSET_DECLARATION)
    module.declare(ir.MEMCPY_DECLARATION)
    edited = {function.name for function in functions if function.name not in roots}
    for function in functions:
        _Function(unit, function, edited.__contains__, locals_).instrument()


def inline_atomics(unit: Unit, module: ir.Module, roots: list[str]) -> None:
    """The checker's short paths are only for code that ends up in the thread loop itself."""
    reached = module.reachable(roots)
    atomic = module.leading_to([each for each in reached if "atomic" in unit.tags[each]], reached)
    for function in module.definitions(filter(unit.is_emulators, atomic)):
        function.add_attribute("alwaysinline")


class _Function:
    def __init__(
        self, unit: Unit, function: ir.Function, passes_origins: Callable[[str], bool], locals_: Locals
    ) -> None:
        self._unit, self._function, self._passes_origins, self._locals = unit, function, passes_origins, locals_
        self._known = pointers.Pointers(function)
        self._declared = {address: node for address, node, _ in unit.debug.variables(function) if "arg" not in node}
        self._twins = {name: function.temporary("twin") for name in self._followed_variables()}
        """For each pointer into a variable that is followed, the same place in its twin."""
        self._base_twins = {
            name: function.temporary("base") for name in self._twins if self._known.variables[name] == "ptr"
        }
        """A pointer variable that is followed also keeps the pointer that its value was derived from."""
        self._bases: dict[str, str] = {}
        self._origins: dict[str, str] = {}
        self._any_line = self._line = function.any_line()
        self._out: list[str] = []

    def _size_of(self, variable: str) -> str | None:
        type_, *rest = ir.split(ir.operation(self._known.definitions.get(variable, "")).removeprefix("alloca ")) or [""]
        return ir.size_of(type_) if variable in self._known.variables and rest and rest[0].startswith("align") else None

    def _followed_variables(self) -> list[str]:
        known, escaped = self._known, set[str]()
        for instruction in self._function.instructions():
            if instruction.startswith("#") or pointers.is_copy(instruction) or pointers.is_fill(instruction):
                continue
            if ir.opcode(instruction) != "getelementptr":
                access = ir.access(instruction)
                used = ir.split(instruction)[0] * access.is_store if access else ir.operation(instruction)
                escaped.update(map(known.base, ir.locals_in(used)))
        return [name for name in known.variables if name not in escaped and self._size_of(name)]

    def instrument(self) -> None:
        if self._passes_origins(self._function.name):
            for index, parameter in enumerate(self._function.parameters[:_MAX_ARGUMENTS]):
                self._origins[ir.value_of(parameter)] = self._value(f"load i8, {_argument_slot(index)}")
                self._out.append(f"store i8 0, {_argument_slot(index)}")
        prologue = self._out
        self._function.expand(self._expand)
        self._function.at_entry(*prologue)

    def _value(self, operation: str) -> str:
        name = self._function.temporary("origin")
        self._out.append(f"{name} = {operation}")
        return name

    def _origin(self, text: str) -> str:
        """Of all the values that the text names."""
        worst, *others = list(dict.fromkeys(filter(None, map(self._origins.get, ir.locals_in(text))))) or [_DEFINED]
        for other in others:
            worst = self._value(f"call i8 @llvm.umax.i8(i8 {worst}, i8 {other})")
        return worst

    def _use(self, text: str, is_address: bool) -> None:
        if (origin := self._origin(text)) != _DEFINED:
            self._out.append(f"call void @spmd_on_use(i32 {int(is_address)}, i8 {origin}){self._line}")

    def _expand(self, instruction: str) -> list[str]:
        if instruction.startswith("#"):
            return [instruction]
        self._out, self._line = [], ir.debug_suffix(instruction) or self._any_line
        origin = self._follow(instruction)
        if (name := ir.result(instruction)) and origin != _DEFINED:
            self._origins[name] = origin
        return self._out

    def _follow(self, instruction: str) -> str:
        """Emits the instruction with what goes around it, and returns the origin of its result."""
        opcode, operation = ir.opcode(instruction), ir.operation(instruction)
        if access := ir.access(instruction):
            stored = self._origin(ir.split(operation)[0]) if access.is_store else None
            origin = self._access(access.address, ir.size_of(access.type), _VOLATILE * access.volatile, stored)
            self._follow_base(instruction, access)
        elif pointers.is_copy(instruction) or pointers.is_fill(instruction):
            origin = self._copy(instruction)
        elif (atomic := pointers.atomic(instruction)) and self._known.is_shared(atomic.address):
            origin = self._atomic(atomic)
        elif opcode == "call":
            return self._call(instruction)
        elif opcode in ("alloca", "phi", "select"):
            self._out.append(instruction)
            return {"alloca": self._allocate, "phi": self._phi, "select": self._select}[opcode](instruction)
        else:
            if opcode in ("br", "switch"):
                self._use(ir.split(operation)[0], is_address=False)
            origin = _DEFINED if opcode in ("br", "switch") else self._origin(operation)
            if opcode == "ret" and self._passes_origins(self._function.name) and not operation.startswith("ret void"):
                self._out.append(f"store i8 {origin}, ptr {_RESULT}")
            if opcode == "getelementptr":
                self._step_in_twin(instruction)
        self._out.append(instruction)
        return origin

    def _base_of(self, pointer: str) -> str:
        base = self._known.base(pointer)
        return self._bases.get(base, base)

    def _follow_base(self, instruction: str, access: ir.Access) -> None:
        twin = self._base_twins.get(ir.value_of(access.address))
        if twin and access.type == "ptr" and access.is_store:
            base = self._base_of(ir.split(instruction)[0])
            is_known = base.startswith("%") and base not in self._known.variables
            self._out.append(f"store ptr {base if is_known else 'null'}, ptr {twin}")
        elif twin and access.type == "ptr":
            self._bases[ir.result(instruction) or ""] = self._value(f"load ptr, ptr {twin}")

    def _allocate(self, instruction: str) -> str:
        name = ir.result(instruction) or ""
        if name in self._twins:
            node, debug = self._declared.get(name), self._unit.debug
            origin = 0
            if node and "%" not in self._known.variables[name] and debug.location(node).file in self._unit.sources:
                origin = self._locals.origin_of(Variable(text_of(node, "name"), debug.location(node)))
            self._out.append(f"{self._twins[name]} = {ir.operation(instruction)}")
            self._out.append(ir.memset(self._twins[name], origin, self._size_of(name) or 0))
        if twin := self._base_twins.get(name):
            self._out += [f"{twin} = alloca ptr", f"store ptr null, ptr {twin}"]
        return _DEFINED

    def _step_in_twin(self, instruction: str) -> None:
        head, pointer, *indices = ir.split(ir.operation(instruction))
        if twin := self._twins.get(ir.value_of(pointer)):
            own = self._twins[ir.result(instruction) or ""] = self._function.temporary("twin")
            self._out.append(f"{own} = {', '.join([head, f'ptr {twin}', *indices])}")

    def _phi(self, instruction: str) -> str:
        edges = [ir.split(edge[1:]) for edge in ir.split(instruction[instruction.index(" [ ") :]) if edge[0] == "["]
        if not any(value in self._origins for value, _ in edges):
            return _DEFINED
        return self._value(
            "phi i8 " + ", ".join(f"[ {self._origins.get(value, 0)}, {label} ]" for value, label in edges)
        )

    def _select(self, instruction: str) -> str:
        """Choosing is no branch, and what is not chosen does not matter."""
        condition, first, second, *_ = ir.split(ir.operation(instruction))
        if not re.search(r" i1 \S+$", condition) or "<" in condition:
            return self._origin(ir.operation(instruction))
        chosen = self._value(f"select i1 {ir.value_of(condition)}, i8 {self._origin(first)}, i8 {self._origin(second)}")
        return self._value(f"call i8 @llvm.umax.i8(i8 {chosen}, i8 {self._origin(condition)})")

    def _call(self, instruction: str) -> str:
        callee, arguments = ir.callee(instruction) or "", ir.arguments(instruction)
        if callee.startswith("%") or self._passes_origins(callee):
            for index, argument in enumerate(arguments[:_MAX_ARGUMENTS]):
                self._out.append(f"store i8 {self._origin(argument)}, {_argument_slot(index)}")
        elif callee.startswith("@_Z"):
            self._out.append(f"store i8 {self._origin(' '.join(arguments))}, ptr {_RESULT}")
        else:
            self._out.append(instruction)
            return self._origin(" ".join(arguments)) if ir.result(instruction) else _DEFINED
        self._out.append(instruction)
        return self._value(f"load i8, ptr {_RESULT}") if ir.result(instruction) else _DEFINED

    def _copy(self, instruction: str) -> str:
        target, source, size, *_ = ir.arguments(instruction)
        size = size.removeprefix("i64 ").removeprefix("noundef ")
        twins = [self._twins.get(ir.value_of(each)) for each in (target, source)]
        for each in (target, source):
            if size in _VECTOR_SIZES and f" align {size} " in each and self._known.is_shared(each):
                self._out.append(f"call void @spmd_on_vector(ptr {ir.value_of(each)}, i64 {size}){self._line}")
        origin = self._access(source, size, _WHOLE_OBJECT, None) if pointers.is_copy(instruction) else _DEFINED
        self._access(target, size, _WHOLE_OBJECT, origin)
        if twins[0] and twins[1]:
            self._out.append(ir.memcpy(twins[0], twins[1], size))
        return _DEFINED

    def _atomic(self, atomic: pointers.Atomic) -> str:
        """To the checker a load is a volatile read, and a store is an exchange."""
        pointer = ir.value_of(atomic.address)
        if not pointer.startswith("%"):
            return _DEFINED
        self._use(pointer, is_address=True)
        flags = _UNCACHED | (_ATOMIC if atomic.writes else _READ + _VOLATILE) | (0 if atomic.reads else _EXCHANGE)
        operands = f"ptr {pointer}, ptr {self._base_of(pointer)}, i64 {ir.size_of(atomic.type)}, i32 {flags}, i8 0"
        return self._value(f"call i8 @spmd_on_access({operands}){self._line}")

    def _access(self, address: str, size: str, flags: int, stored: str | None) -> str:
        """Returns the origin of what a load reads. `stored` is that of what a store writes."""
        base = self._known.base(address)
        pointer = ir.value_of(address)
        if not pointer.startswith("%") or base == "%spmd.arguments":
            return _DEFINED
        self._use(pointer, is_address=True)
        if self._known.is_shared(address) and base.startswith("%"):
            flags |= _EXACT_BASE * (ir.callee(self._known.definitions.get(base, "")) == "@spmd_ub_variable")
            flags += _READ if stored is None else _WRITE
            operands = f"ptr {pointer}, ptr {self._base_of(address)}, i64 {size}, i32 {flags}, i8 {stored or _DEFINED}"
            return self._value(f"call i8 @spmd_on_access({operands}){self._line}")
        if pointer != base and base in self._declared and (whole := self._size_of(base)):
            self._out.append(
                f"call void @spmd_on_local(ptr {pointer}, ptr {base}, i64 {size}, i64 {whole}){self._line}"
            )
        twin = self._twins.get(pointer)
        if twin and stored is not None:
            self._out.append(f"call void @llvm.memset.p0.i64(ptr {twin}, i8 {stored}, i64 {size}, i1 false)")
        return self._value(f"load i8, ptr {twin}") if twin and stored is None else _DEFINED


def _argument_slot(index: int) -> str:
    return f"ptr getelementptr (i8, ptr {_ARGUMENTS}, i64 {index})"
