"""What is decided about shadows once for a unit, so that its scalar and its vector module agree."""

from __future__ import annotations

from collections.abc import Sequence

from spmd_ascend.compiler.instrument.shadows.api_calls import ApiCalls
from spmd_ascend.compiler.instrument.shadows.flow import Flow
from spmd_ascend.compiler.instrument.shadows.signatures import Signature
from spmd_ascend.compiler.instrument.shadows.storage import Storage
from spmd_ascend.compiler.instrument.shadows.unset import UnsetVariables
from spmd_ascend.compiler.ir.unit import Unit


class Plan:
    def __init__(self, unit: Unit, vfs: Sequence[str]) -> None:
        self._module = module = unit.module
        self.api = ApiCalls(unit)
        self.storage = Storage(unit, vfs)
        self.flow = Flow(unit, self.storage, self.api)
        self.unset = UnsetVariables(unit, self.api)
        self.signatures = {
            name: Signature.of(module.functions[name], self.storage, self.flow) for name in self.storage.followed
        }
        reached = module.reachable(unit.kernels)
        self.calling_back = module.leading_to(filter(unit.is_users, self.storage.variables), reached)
        """The functions that may run the program's own code."""
        self.taking_bases = module.leading_to(["@spmd_argument_bases"], reached)
        self.quantities: dict[tuple[str, str], int] = {}
        """A number for each call of the API and role of an argument that is checked, by which a note names them."""

    def extend_signatures(self) -> None:
        for name, signature in self.signatures.items():
            signature.extend(self._module.functions[name])
