"""The user's device functions that the rules look at, and where each of them runs.

Method: it walks from each kernel and VF, and from each device function that other files can call. A bare `__global__`
kernel that shows no sign of being scalar or SIMT code counts as both. What either of those allows gets no warning.

Leaves out: a constexpr function that is called only with constants, which a compiler folds, and a function with no
qualifier that is neither constexpr nor a lambda, which only CPU mode lets device code call.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from host_runtime.device import Device
from host_runtime.findings import Location
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.instructions import Cast
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.portability.users_text import Cursor, UsersText
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace, spaces_of

THREADS = frozenset({ExecutionSpace.THREAD, ExecutionSpace.SIMT_VF})

_SPACE_OF_TAG = {
    "__simt_vf__": ExecutionSpace.SIMT_VF,
    "__simd_vf__": ExecutionSpace.SIMD_VF,
    "vector-scope": ExecutionSpace.VECTOR_SCOPE,
}


def _spaces_of_kernel(unit: Unit, kernel: str, device: Device) -> set[ExecutionSpace]:
    spaces = spaces_of(unit, kernel, device)
    return {ExecutionSpace.SCALAR} if spaces[0] is ExecutionSpace.SCALAR else set(spaces)


def cast_at_run_time(instruction: str) -> Cast | None:
    """A conversion of a float or to one. Our clang leaves some of constants in the IR, which any compiler folds."""
    cast = ir.as_cast(instruction)
    return cast if cast and cast.opcode in ir.FLOAT_CASTS and cast.value.startswith("%") else None


class DeviceCode:
    """`roots` are the functions with which a stack starts. `spaces` has all the functions that the rules look at."""

    def __init__(self, unit: Unit, device: Device, text: str) -> None:
        self.unit, self.device, self.text = unit, device, UsersText(text)
        self.roots = {kernel: _spaces_of_kernel(unit, kernel, device) for kernel in unit.kernels}
        for tag, space in _SPACE_OF_TAG.items():
            self.roots |= {function: {space} for function in unit.defined_with({tag})}
        self._reached: dict[str, set[ExecutionSpace]] = defaultdict(set)
        for root, spaces in self.roots.items():
            self._walk(root, spaces)
        anywhere = {ExecutionSpace.SCALAR, ExecutionSpace.THREAD} if device.simt else {ExecutionSpace.SCALAR}
        for function in unit.defined_with({"__aicore__"}):
            if function not in self._reached and unit.module.is_exported(function):
                self._walk(function, anywhere)
        self.spaces = {name: spaces for name, spaces in self._reached.items() if self._is_device_code(name)}
        self.functions = unit.module.definitions(self.spaces)

    def _walk(self, root: str, spaces: set[ExecutionSpace]) -> None:
        waiting = [root]
        while waiting:
            function = waiting.pop()
            if not spaces <= self._reached[function]:
                self._reached[function] |= spaces
                waiting += (callee for callee in self._callees(function) if callee not in self.roots)

    def _callees(self, function: str) -> Iterator[str]:
        module = self.unit.module
        for callee in module.definitions(module.references(function)):
            if not self._is_folded(callee.name, module.functions[function]):
                yield callee.name

    def _is_folded(self, callee: str, caller: ir.Function) -> bool:
        if not self.unit.is_users(callee) or "constexpr" not in self._specifiers(callee):
            return False
        calls = (call for call in caller.instructions() if ir.callee(call) == callee)
        return not any(ir.value_of(argument).startswith("%") for call in calls for argument in ir.arguments(call))

    def _is_device_code(self, function: str) -> bool:
        unit = self.unit
        if not unit.is_users(function):
            return False
        if function in self.roots or not DEVICE_SPACES.isdisjoint(unit.tags[function]):
            return True
        return unit.debug.is_lambda(function) or "constexpr" in self._specifiers(function)

    def _specifiers(self, function: str) -> list[str]:
        """The words before its name, in the statement that defines it."""
        cursor, words = self.declaration_of(function).moved(-1), []
        while cursor.word not in ("", ";", "{", "}"):
            words.append(cursor.word)
            cursor = cursor.moved(-1)
        return self.text.expanded(words)

    def declaration_of(self, function: str) -> Cursor:
        return self.text.find(self.name(function), self.unit.location(function))

    def name(self, function: str) -> str:
        return self.unit.debug.plain_name(function)

    def line_of(self, instruction: str, function: ir.Function) -> Location:
        location = self.unit.debug.line_of(instruction)
        return location if location.line and location.file in self.unit.sources else self.unit.location(function.name)

    def token_of(self, instruction: str) -> Cursor:
        node = self.unit.debug.attached(instruction)
        return self.text.at(self.unit.debug.location(node), int(node.get("column", 0)))
