"""Local variables must fit the stack of a core, of a SIMT thread, or of a SIMD VF.

Method: it adds up the arrays and structs along the deepest chain of calls. Blocks that do not enclose each other share
their space. Constant arrays, `__ubuf__` storage and the API's own types, whose sizes differ here, are not counted.

Source: the manual gives 1,152 bytes to a thread, and 6 KB of UB to VFs. That of `aclInit` gives a core 32 KB.

Can miss: scalars, spilled registers and return addresses. A program that gives `aclInit` a file may have raised the
limits of a core and a thread, so those are not checked.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from host_runtime.findings import Finding, Location, count
from host_runtime.profiling.kernels import STACK_BYTES
from spmd_ascend.compiler.ir.debug_info import Node, text_of
from spmd_ascend.compiler.passes.ub_layout import is_ub_storage
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.reporting import unportable
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace


class _Stack(NamedTuple):
    """`setting` is its name in the file for aclInit, if it has one."""

    size: int
    owner: str
    setting: str = ""


class _Variable(NamedTuple):
    size: int
    name: str
    location: Location


_OF_A_THREAD = _Stack(STACK_BYTES, "a SIMT thread", "simt_stack_size")
_OF_A_SIMD_VF = _Stack(6 << 10, "a SIMD VF")
_STACKS = {
    ExecutionSpace.SCALAR: _Stack(32 << 10, "a core", "aicore_stack_size"),
    ExecutionSpace.THREAD: _OF_A_THREAD,
    ExecutionSpace.SIMT_VF: _OF_A_THREAD,
    ExecutionSpace.SIMD_VF: _OF_A_SIMD_VF,
    ExecutionSpace.VECTOR_SCOPE: _OF_A_SIMD_VF,
}
_INIT_WITH_A_FILE = re.compile(r'aclInit\s*\((?!\s*(nullptr|NULL|0|"")\s*\))')
_AGGREGATES = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


def check(code: DeviceCode) -> Iterator[Finding]:
    chains = _Chains(code)
    for root, spaces in code.roots.items():
        stack, variables = max(_STACKS[space] for space in spaces), chains.deepest(root)
        if _total(variables) <= stack.size or (stack.setting and _INIT_WITH_A_FILE.search(code.text.text)):
            continue
        largest = max(variables)
        message = (
            f"local variables take {count(_total(variables), 'byte')}, of which {largest.name} takes {largest.size}"
        )
        message += f", and the stack of {stack.owner} has {stack.size}"
        advice = "shrink them, or keep them in UB"
        if stack.setting:
            advice += f", or raise {stack.setting} in the file for aclInit"
        yield unportable(message, largest.location, advice)


def _total(variables: list[_Variable]) -> int:
    return sum(variable.size for variable in variables)


class _Chains:
    def __init__(self, code: DeviceCode) -> None:
        self._code, self._debug = code, code.unit.debug
        self._deepest: dict[str, list[_Variable]] = {}
        # The farthest come first, or a template that unrolls a loop would nest deeper than Python can.
        module = code.unit.module
        for function in reversed(module.definitions(module.reachable(code.roots))):
            self.deepest(function.name)

    def deepest(self, name: str) -> list[_Variable]:
        """The variables that exist at once, where it and its callees have the most."""
        if name not in self._deepest:
            self._deepest[name] = []  # for a call that recurses
            self._deepest[name] = self._measure(name)
        return self._deepest[name]

    def _measure(self, name: str) -> list[_Variable]:
        code, module = self._code, self._code.unit.module
        by_scope = self._variables(name) if name in code.spaces else {}
        choices = [self._visible_in(scope, by_scope) for scope in by_scope]
        for callee in module.definitions(module.references(name)):
            if callee.name not in code.roots and (deeper := self.deepest(callee.name)):
                uses = (line for line in module.functions[name].instructions() if callee.name in line)
                scopes = {self._debug.attached(use).get("scope", "") for use in uses}
                choices += [self._visible_in(scope, by_scope) + deeper for scope in sorted(scopes)]
        return max(choices, key=_total, default=[])

    def _visible_in(self, scope: str, by_scope: dict[str, list[_Variable]]) -> list[_Variable]:
        node = self._debug.node(scope)
        is_block = node.get("kind", "").startswith("!DILexicalBlock")
        return by_scope.get(scope, []) + (self._visible_in(node["scope"], by_scope) if is_block else [])

    def _variables(self, name: str) -> dict[str, list[_Variable]]:
        """By the block that declares them."""
        unit, debug, found = self._code.unit, self._debug, defaultdict(list)
        for address, node, _ in debug.variables(unit.module.functions[name]):
            type_ = debug.node(node.get("type"))
            layers = list(debug.layers(type_))
            is_constant = any(layer.get("tag") == "DW_TAG_const_type" for layer in layers)
            is_aggregate = any(layer.get("tag") in (*_AGGREGATES, "DW_TAG_array_type") for layer in layers)
            if is_aggregate and not is_constant and "arg" not in node and not is_ub_storage(unit, name, address, node):
                found[node["scope"]].append(_Variable(self._size(type_), text_of(node, "name"), debug.location(node)))
        return {scope: variables for scope, variables in found.items() if _total(variables)}

    def _size(self, type_: Node) -> int:
        """Without the API's own types in it."""
        debug = self._debug
        element = list(debug.layers(type_))[-1]
        size = int(debug.plain(type_).get("size", 0)) // 8
        if element.get("tag") not in _AGGREGATES or not size:
            return size
        if self._code.unit.is_emulators_type(element):
            return 0
        sizes = [self._size(member_type) for _, _, member_type in debug.members(element) if member_type]
        of_one = max(sizes, default=0) if element["tag"] == "DW_TAG_union_type" else sum(sizes)
        return min(size, of_one * (size * 8 // int(element["size"])))
