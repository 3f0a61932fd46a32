"""Tells the memory that only one activation of a function can reach from memory that others may share."""

from __future__ import annotations

from spmd_ascend.compiler import ir


def base_of(address: str, definitions: dict[str, str]) -> str:
    """The value that is left when all offsets are taken off the address."""
    value = ir.value_of(address)
    while base := ir.getelementptr_base(definitions.get(value, "")):
        value = ir.value_of(base)
    return value


class Pointers:
    """Before optimisation every variable is an alloca, so following offsets back to their base is enough.

    A pointer that was loaded from a variable, or passed in, counts as shared even if it points to a local variable.
    """

    def __init__(self, function: ir.Function) -> None:
        self.definitions = ir.definitions_in(function.blocks)
        self.variables = {
            name: alloca.type for name, instruction in self.definitions.items() if (alloca := ir.as_alloca(instruction))
        }
        """The type of each local variable."""
        for parameter in function.parameters:
            # A struct is returned into a local variable of the caller's: passes/hidden_accesses.py sees to that.
            if struct := ir.byval_type(parameter) or ir.sret_type(parameter):
                self.variables[ir.value_of(parameter)] = struct

    def base(self, address: str) -> str:
        return base_of(address, self.definitions)

    def is_shared(self, address: str) -> bool:
        """Globals are not: device code has only constants and built-in variables."""
        base = self.base(address)
        return base not in self.variables and not base.startswith("@")

    def reads_shared(self, instruction: str) -> bool:
        """Whether it is a plain load or a copy that may read shared memory."""
        address = ir.read_address(instruction)
        return address is not None and self.is_shared(address)

    def writes_shared(self, instruction: str) -> bool:
        """Whether it is a plain store, a copy or a fill that may write shared memory."""
        address = ir.written_address(instruction)
        return address is not None and self.is_shared(address)

    def accesses_shared(self, instruction: str) -> bool:
        return self.reads_shared(instruction) or self.writes_shared(instruction)
