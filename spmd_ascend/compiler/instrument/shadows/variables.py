"""Loads, stores and copies the shadows of one function's local variables, and of those that it has pointers into.

storage.py says where the planes lie. Where it is certain which variable an access is to, its planes get plain loads and
stores, so that the later passes see them as ordinary variables. Otherwise a hook looks at the pointer's size.
"""

from __future__ import annotations

from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.instrument.shadows import flow
from spmd_ascend.compiler.instrument.shadows.emitter import GOOD, NO_BASE, NOT_LOCAL, Emitter, Shadow
from spmd_ascend.compiler.instrument.shadows.storage import LocalVariable, Storage
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.ir.type_sizes import is_aggregate, stored_bytes
from workers.abi import SIZE_MARK

WORD_BYTES = 8
_ODD_INTEGERS = ("i24", "i40", "i48", "i56")


class Planes(NamedTuple):
    """The addresses in the three planes that go with one address. None where there is no such plane.

    Unless they are `certain`, they are null at run time for memory that is no local variable.
    """

    origins: str | None = None
    bases: str | None = None
    sizes: str | None = None
    certain: bool = True

    @property
    def addresses(self) -> tuple[str | None, str | None, str | None]:
        return self.origins, self.bases, self.sizes

    @property
    def operands(self) -> list[str]:
        return [f"ptr {address or 'null'}" for address in self.addresses]


def types_of_parts(type_: str) -> list[str]:
    """Of a pair in which the ABI passes a struct. Any other type has none."""
    parts = ir.split(type_[1:]) if type_.startswith("{") else []
    return parts if len(parts) <= 2 else []


class Variables:
    def __init__(self, emitter: Emitter, pointers: Pointers, storage: Storage, flows: flow.Flow) -> None:
        self._emitter, self._pointers, self._sizes, self._flow = emitter, pointers, storage.sizes, flows
        self._name = emitter.function.name
        self.own = storage.variables[self._name]
        self._starts: dict[str, Planes] = {}

    # Where the planes are.

    def allocate(self, instruction: str) -> Shadow:
        """Emits an `alloca`, with planes that say that the variable is defined. Returns the shadow of its address."""
        emitter, name = self._emitter, ir.result(instruction) or ""
        variable = self.own.get(name)
        if variable and variable.escapes:
            emitter.out.append(
                f"{name} = alloca {variable.type_with_planes}, align {max(ir.alignment(instruction), 8)}"
            )
        else:
            emitter.out.append(instruction)
        if not variable:
            return Shadow()
        if variable.escapes:
            shadow = self.adopt(name)
            self.copy(self._starts[name], Planes(), ir.size_of(variable.type))
            return shadow

        def new_plane(type_of_word: str) -> str:
            """It has the type of what it holds, so that it can be a register where the variable is one."""
            type_ = type_of_word if variable.type in ("ptr", "i64") else variable.type
            plane = emitter.new_variable(type_, ir.alignment(instruction))
            emitter.out.append(ir.memset(plane, 0, ir.size_of(type_)))
            return plane

        self._starts[name] = Planes(
            new_plane(variable.type),
            new_plane("ptr") if self._holds_addresses(name, variable) else None,
            new_plane("i64") if self._holds(name, variable, self._flow.local_pointers) else None,
        )
        return Shadow()

    def size_of(self, name: str) -> str | None:
        """Of a variable that the function allocates. None if its size is not fixed."""
        alloca = ir.as_alloca(self._pointers.definitions[name])
        return ir.size_of(alloca.type) if alloca and not alloca.has_count else None

    def is_a_field(self, pointer: str) -> bool:
        """Whether it is a variable itself, or a field of one, and so cannot lie outside it."""
        definition = self._pointers.definitions.get(pointer, "")
        base = ir.getelementptr_base(definition)
        return not base or (", i32 0, i32 " in definition and self.is_a_field(ir.value_of(base)))

    def adopt(self, name: str) -> Shadow:
        """For a variable whose planes lie behind it. Returns the shadow of its address."""
        variable = self.own[name]
        self._starts[name] = self.planes_behind(name, variable)
        return Shadow(base=name, size=self._emitter.value(f"or i64 {ir.size_of(variable.type)}, {SIZE_MARK}"))

    def planes_behind(self, address: str, variable: LocalVariable) -> Planes:
        origins, bases, sizes = (
            self._emitter.value(f"getelementptr inbounds {variable.plane_type}, ptr {address}, i64 {index}")
            for index in (1, 2, 3)
        )
        return Planes(origins, bases, sizes)

    def _holds(self, name: str, variable: LocalVariable, nodes: set[flow.Node]) -> bool:
        has_room = variable.type in ("ptr", "i64") or is_aggregate(variable.type)
        return has_room and (self._name, flow.contents(name)) in nodes

    def _holds_addresses(self, name: str, variable: LocalVariable) -> bool:
        return (
            self._sizes.has_pointer(variable.type)
            or self._holds(name, variable, self._flow.addresses)
            or self._holds(name, variable, self._flow.local_pointers)
        )

    def planes_for(self, address: str, type_: str) -> Planes:
        """Those that a value of the type has."""
        return self.planes_at(address, only_origins="ptr" not in type_ and "i64" not in type_)

    def planes_at(self, address: str, only_origins: bool = False) -> Planes:
        pointer, size, count = ir.value_of(address), self._emitter.shadow_of(address).size, 1 if only_origins else 3
        starts = self._starts.get(self._pointers.base(address))
        found: list[str | None] = [None, None, None]
        for index in range(count):
            if starts and (start := starts.addresses[index]):
                found[index] = self._indexed_like(pointer, start)
            elif not starts and size != NOT_LOCAL:
                found[index] = self._emitter.ask("ptr", "plane", f"ptr {pointer}", f"i64 {size}", f"i64 {index + 1}")
        origins, bases, sizes = found
        return Planes(origins, bases, sizes, certain=starts is not None)

    def _indexed_like(self, pointer: str, start: str) -> str:
        definition = self._pointers.definitions.get(pointer, "")
        base = ir.getelementptr_base(definition)
        if not base:
            return start
        inner = self._indexed_like(ir.value_of(base), start)
        return self._emitter.value(ir.with_address(ir.operation(definition), f"ptr {inner}"))

    def advanced(self, planes: Planes, offset: int) -> Planes:
        def advance(address: str | None) -> str | None:
            if not address or offset == 0:
                return address
            if planes.certain:
                return self._emitter.value(f"getelementptr i8, ptr {address}, i64 {offset}")
            return self._emitter.ask("ptr", "further", f"ptr {address}", f"i64 {offset}")

        origins, bases, sizes = map(advance, planes.addresses)
        return Planes(origins, bases, sizes, planes.certain)

    # What is in them.

    def load_origin(self, planes: Planes) -> str:
        """A value has the origin of its first byte."""
        return self._load(planes, planes.origins, "i8") if planes.origins else GOOD

    def load(self, planes: Planes, type_: str, name: str, is_struct: bool = False) -> Shadow:
        """For the value `name`. One that `is_struct` is on its way into or out of a call."""
        emitter, node = self._emitter, (self._name, name)
        if not planes.origins:
            return Shadow()
        if parts := types_of_parts(type_):
            shadows = tuple(
                self.load(self.advanced(planes, WORD_BYTES * index), part, name, is_struct=True)
                for index, part in enumerate(parts)
            )
            return shadows[0]._replace(parts=shadows)
        shadow = Shadow(self.load_origin(planes), may_have_wrapped=type_ != "ptr" and node in self._flow.wrapped)
        if is_struct and (size := self._sizes.size(type_)) <= WORD_BYTES:
            shadow = shadow._replace(word=emitter.ask("i64", "load_word", f"ptr {planes.origins}", f"i64 {size}"))
        if planes.bases and (type_ == "ptr" or (type_ == "i64" and node in self._flow.addresses)):
            shadow = shadow._replace(base=self._load(planes, planes.bases, "ptr"))
        if planes.sizes and type_ == "ptr" and node in self._flow.local_pointers:
            shadow = shadow._replace(size=self._load(planes, planes.sizes, "i64"))
        return shadow

    def _load(self, planes: Planes, address: str | None, type_: str) -> str:
        if planes.certain:
            return self._emitter.value(f"load {type_}, ptr {address}, align 1")
        return self._emitter.ask(type_, f"load_{type_}", f"ptr {address}")

    def store(self, planes: Planes, type_: str, shadow: Shadow) -> None:
        emitter = self._emitter
        if shadow.parts:
            for index, (part_type, part) in enumerate(zip(types_of_parts(type_), shadow.parts, strict=True)):
                self.store(self.advanced(planes, WORD_BYTES * index), part_type, part)
            return
        if not planes.sizes:
            self.lose(shadow)
        elif not planes.certain and shadow.size != NOT_LOCAL:
            is_kept = emitter.value(f"icmp ne ptr {planes.sizes}, null")
            self.lose(shadow._replace(size=emitter.value(f"select i1 {is_kept}, i64 0, i64 {shadow.size}")))
        if planes.origins and shadow.word:
            emitter.call("store_word", f"ptr {planes.origins}", f"i64 {self._sizes.size(type_)}", f"i64 {shadow.word}")
        else:
            self.fill(planes, shadow.origin, stored_bytes(type_) if type_ in _ODD_INTEGERS else ir.size_of(type_))
        if type_ in ("ptr", "i64"):
            for address, part_type, value in ((planes.bases, "ptr", shadow.base), (planes.sizes, "i64", shadow.size)):
                if address and planes.certain:
                    emitter.out.append(f"store {part_type} {value}, ptr {address}, align 1")
                elif address:
                    emitter.call(f"store_{part_type}", f"ptr {address}", f"{part_type} {value}")

    def unset(self, variable: str, start: int, size: int, origin: int) -> None:
        """Makes those bytes of a variable undefined."""
        is_whole_scalar = variable in self.own and not is_aggregate(self.own[variable].type)
        planes = self.advanced(self.planes_at(variable, only_origins=True), start)
        self.fill(planes, origin, ir.size_of(self.own[variable].type) if is_whole_scalar else size)

    def fill(self, planes: Planes, origin: int | str, size: int | str) -> None:
        """Only the origins."""
        if planes.origins and planes.certain:
            self._emitter.out.append(ir.memset(planes.origins, origin, size))
        elif planes.origins:
            self._emitter.call("fill", f"ptr {planes.origins}", f"i8 {origin}", f"i64 {size}")

    def copy(self, target: Planes, source: Planes, size: str) -> None:
        """What has no planes is defined, and has no bases."""
        emitter = self._emitter
        if source.sizes and not (target.sizes and target.certain):
            emitter.call("copy_of_pointers", f"ptr {target.sizes or 'null'}", *source.operands[1:], f"i64 {size}")
        for to, from_ in zip(target.addresses, source.addresses, strict=True):
            if not to:
                continue
            if not target.certain or (from_ and not source.certain):
                emitter.call("copy", f"ptr {to}", f"ptr {from_ or 'null'}", f"i64 {size}")
            else:
                emitter.out.append(ir.memmove(to, from_, size) if from_ else ir.memset(to, 0, size))

    # Code that is not followed may write to a variable. It then counts as defined, or correct code would be accused.

    def lose(self, pointer: Shadow) -> None:
        """For a pointer that goes where its shadow cannot. The variables that its variable points to are lost too."""
        if pointer.size != NOT_LOCAL and pointer.base != NO_BASE:
            self._emitter.call("lost", f"ptr {pointer.base}", f"i64 {pointer.size}")

    def lose_variable_at(self, address: str) -> None:
        name = self._pointers.base(address)
        if name not in self.own or self.own[name].escapes:
            self.lose(self._emitter.shadow_of(address))
            return
        planes, size = self._starts[name], ir.size_of(self.own[name].type)
        if planes.sizes:
            self._emitter.call("copy_of_pointers", "ptr null", *planes.operands[1:], f"i64 {size}")
        self.fill(planes, GOOD, size)
