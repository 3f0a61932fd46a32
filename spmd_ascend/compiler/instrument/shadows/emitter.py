"""A shadow as IR values, and the writing of the instructions that compute one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from spmd_ascend.compiler import ir

GOOD, NO_BASE, NOT_LOCAL = "0", "null", "0"


class Shadow(NamedTuple):
    """Each part is the name of an IR value, or a constant.

    The ABI passes a small struct as one or two numbers. For such a number, `word` has the origin of each of its bytes.
    For a pair of them, `parts` has the shadow of each.
    """

    origin: str = GOOD
    base: str = NO_BASE
    size: str = NOT_LOCAL
    may_have_wrapped: bool = False
    word: str | None = None
    parts: tuple[Shadow, ...] = ()


class Emitter:
    """Collects the instructions that take the place of one instruction, and knows the shadows of the values so far."""

    def __init__(self, function: ir.Function) -> None:
        self.function = function
        self.parameters = set(map(ir.value_of, function.parameters))
        self.shadows: dict[str, Shadow] = {}
        self.at_entry: list[str] = []
        self.out = self.at_entry
        self._any_line = self._line = function.any_line()

    def begin(self, instruction: str) -> None:
        self.out, self._line = [], ir.debug_suffix(instruction) or self._any_line

    def value(self, operation: str) -> str:
        """Emits the operation, and returns the name of its result."""
        name = self.function.temporary("shadow")
        self.out.append(f"{name} = {operation}")
        return name

    def call(self, hook: str, *operands: str) -> None:
        """The hooks are in workers/native/include/spmd/instructions/shadows.h."""
        self.out.append(f"call void @spmd_on_{hook}({', '.join(operands)}){self._line}")

    def ask(self, type_: str, hook: str, *operands: str) -> str:
        """As `call`, for a hook that has a result."""
        return self.value(f"call {type_} @spmd_on_{hook}({', '.join(operands)}){self._line}")

    def new_variable(self, type_: str, alignment: int) -> str:
        name = self.function.temporary("twin")
        self.at_entry.append(f"{name} = alloca {type_}, align {alignment}")
        return name

    def shadow_of(self, operand: str) -> Shadow:
        return self.shadows.get(ir.value_of(operand), Shadow())

    def highest(self, origins: Iterable[str]) -> str:
        """Origins are numbered so that the highest is the one that matters most."""
        highest, *others = [origin for origin in dict.fromkeys(origins) if origin != GOOD] or [GOOD]
        for other in others:
            highest = self.value(f"call i8 @llvm.umax.i8(i8 {highest}, i8 {other})")
        return highest

    def combined(self, shadows: Iterable[Shadow]) -> Shadow:
        """For a number that is computed from those values."""
        shadows = list(shadows)
        origin = self.highest(shadow.origin for shadow in shadows)
        return Shadow(origin, may_have_wrapped=any(shadow.may_have_wrapped for shadow in shadows))

    def operands_of(self, instruction: str) -> Shadow:
        return self.combined(self.shadows[name] for name in ir.used_values(instruction) if name in self.shadows)

    def unwrapped(self, shadow: Shadow) -> str:
        """Its origin if it is undefined, and else that of a good value."""
        if not shadow.may_have_wrapped or shadow.origin == GOOD:
            return shadow.origin
        return self.ask("i8", "unwrapped", f"i8 {shadow.origin}")

    def first_known(self, base: str, otherwise: str) -> str:
        return otherwise if base == NO_BASE else self.ask("ptr", "first_known", f"ptr {base}", f"ptr {otherwise}")

    def word_of(self, shadow: Shadow) -> str:
        if shadow.word or shadow.origin == GOOD:
            return shadow.word or GOOD
        return self.ask("i64", "spread", f"i8 {shadow.origin}")

    def check_use(self, origin: str, is_address: bool) -> None:
        if origin != GOOD:
            self.call("use", f"i32 {int(is_address)}", f"i8 {origin}")
