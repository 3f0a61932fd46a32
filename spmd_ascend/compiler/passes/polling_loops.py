"""Finds the loops that might wait for someone else. polling.py has the method, and edits them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.control_flow import ControlFlow
from spmd_ascend.compiler.ir.pointers import Pointers

_READ, _WRITE, _CAPTURE = "read", "write", "store an address"

# The calls of the engine that neither read nor write what a loop could wait for.
_SILENT_HOOKS = {
    "@spmd_fault",
    "@spmd_assert_fail",
    "@spmd_printf",
    "@spmd_print_nothing",
    "@spmd_float_text",
    "@spmd_tiling_key",
}


class PollingLoop(NamedTuple):
    """`state` has the type of each variable that it reports. `reads` decide whether it ends, the likeliest first."""

    loop: loops.Loop
    state: dict[str, str]
    reads: list[str]


def _stored_pointer(instruction: str) -> str | None:
    store = ir.as_store(instruction)
    return store.stored if store and store.type == "ptr" and not store.volatile else None


def _own_effects(instruction: str, pointers: Pointers) -> set[str]:
    if ir.as_atomic(instruction) or ir.is_indirect_call(instruction):
        return {_READ, _WRITE}
    effects = set()
    if pointers.reads_shared(instruction):
        effects.add(_READ)
    if pointers.writes_shared(instruction):
        effects.add(_WRITE)
        if _stored_pointer(instruction):
            effects.add(_CAPTURE)
    return effects


class Effects:
    """Whether an instruction, with all that it calls, may read or write shared memory, or store an address there."""

    def __init__(self, module: ir.Module, roots: Iterable[str]) -> None:
        reached = module.reachable(roots)
        own: dict[str, set[str]] = {}
        for symbol in reached:
            function = module.functions.get(symbol)
            if function and function.defined:
                pointers = Pointers(function)
                own[symbol] = set()
                for instruction in function.instructions():
                    own[symbol] |= _own_effects(instruction, pointers)
            elif function and module.is_hook(symbol) and symbol not in _SILENT_HOOKS:
                own[symbol] = {_READ, _WRITE}
        self._functions_with = {
            effect: module.leading_to((symbol for symbol in own if effect in own[symbol]), reached)
            for effect in (_READ, _WRITE, _CAPTURE)
        }

    def has(self, effect: str, instruction: str, pointers: Pointers) -> bool:
        return ir.callee(instruction) in self._functions_with[effect] or effect in _own_effects(instruction, pointers)


class _Slice:
    """The instructions of one loop that decide some others, and the variables among them."""

    def __init__(self, loop: loops.Loop, pointers: Pointers, flow: ControlFlow) -> None:
        self._pointers, self._flow = pointers, flow
        self._blocks = {block.label: block for block in loop.blocks}
        self._defining_block = {name: block for block in loop.blocks for name in ir.definitions_in([block])}
        self._writers: dict[str, list[tuple[ir.Block, str]]] = defaultdict(list)
        for block in loop.blocks:
            for instruction in block.instructions:
                for address in _may_write(instruction):
                    self._writers[pointers.base(address)].append((block, instruction))
        self.instructions: set[tuple[str, str]] = set()
        """Each with the label of its block."""
        self.variables: dict[str, None] = {}
        self._with_deciders_added: set[str] = set()

    def add(self, roots: Iterable[tuple[ir.Block, str]]) -> None:
        """Adds instructions, each given with its block, and all that they depend on."""
        waiting = list(roots)
        while waiting:
            block, instruction = waiting.pop()
            if (block.label, instruction) in self.instructions:
                continue
            self.instructions.add((block.label, instruction))
            if block.label not in self._with_deciders_added:
                self._with_deciders_added.add(block.label)
                waiting += [(branch, branch.terminator) for branch in self._flow.deciders(block)]
            for value in ir.used_values(instruction):
                if value in self._defining_block:
                    waiting.append((self._defining_block[value], self._pointers.definitions[value]))
                elif ir.opcode(instruction) == "phi" and (predecessor := self._blocks.get(value[1:])):
                    waiting.append((predecessor, predecessor.terminator))
            for address in _may_read(instruction):
                if (variable := self._pointers.base(address)) in self._pointers.variables:
                    self.variables[variable] = None
                    waiting += self._writers[variable]


def _may_write(instruction: str) -> list[str]:
    """The addresses that it may write through. For an ordinary call, those are all its arguments."""
    address = ir.written_address(instruction)
    return [address] if address else ir.arguments(instruction)


def _may_read(instruction: str) -> list[str]:
    if address := ir.read_address(instruction):
        return [address]
    return [] if ir.written_address(instruction) else ir.arguments(instruction)


def _escaped(function: ir.Function, pointers: Pointers, effects: Effects) -> set[str]:
    """The variables whose address is stored somewhere, as a lambda's capture is: any callee may write those."""
    addresses = []
    for instruction in function.instructions():
        if stored := _stored_pointer(instruction):
            addresses.append(stored)
        elif ir.callee(instruction) and effects.has(_CAPTURE, instruction, pointers):
            addresses += ir.arguments(instruction)
    return set(map(pointers.base, addresses)) & pointers.variables.keys()


def find_polling_loops(function: ir.Function, effects: Effects) -> list[PollingLoop]:
    all_loops = loops.find(function)
    if not all_loops:
        return []
    found = []
    pointers = Pointers(function)
    escaped = _escaped(function, pointers, effects)
    for loop in all_loops:
        flow = ControlFlow(loop.blocks, function)
        slice_ = _Slice(loop, pointers, flow)
        slice_.add((block, block.terminator) for block in flow.exits)
        body = [(block, instruction) for block in loop.blocks for instruction in block.instructions]
        may_change_unseen = not escaped.isdisjoint(slice_.variables)
        deciding_reads = [
            instruction
            for block, instruction in body
            if (may_change_unseen or (block.label, instruction) in slice_.instructions)
            and effects.has(_READ, instruction, pointers)
        ]
        if not deciding_reads or _counts_to_a_bound(loop, deciding_reads, pointers):
            continue
        slice_.add((block, instruction) for block, instruction in body if effects.has(_WRITE, instruction, pointers))
        in_exits = [read for read in deciding_reads if read in ir.instructions_in(flow.exits)]
        state = {name: pointers.variables[name] for name in slice_.variables if not _is_made_anew(name, loop)}
        found.append(PollingLoop(loop, state, in_exits + deciding_reads))
    return found


def _is_made_anew(variable: str, loop: loops.Loop) -> bool:
    """A struct that a call returns in each iteration is no state, and its padding may differ every time."""
    for instruction in ir.instructions_in(loop.blocks):
        if not ir.is_debug_record(instruction) and variable in ir.locals_in(instruction):
            arguments = ir.arguments(instruction)
            return any(ir.sret_type(argument) and ir.value_of(argument) == variable for argument in arguments)
    return False


def _counts_to_a_bound(loop: loops.Loop, deciding_reads: list[str], pointers: Pointers) -> bool:
    """As in `for (j = ...; j < ends[row]; ++j)`, which ends whatever others do."""
    header, last = loop.header, loop.blocks[-1]
    for read in deciding_reads:
        load = ir.as_load(read)
        if not load or load.volatile or read not in header.instructions:
            return False
    comparison = ir.as_comparison(pointers.definitions.get(ir.branch_condition(header.terminator) or "", ""))
    if not comparison or comparison.opcode != "icmp" or comparison.predicate in ("eq", "ne"):
        return False
    backward_branches = sum(header.label in block.successors() for block in loop.blocks)
    if backward_branches != 1 or ir.opcode(last.terminator) != "br":
        return False
    written_addresses = filter(None, map(ir.written_address, ir.instructions_in(loop.blocks)))
    written = [pointers.base(address) for address in written_addresses]
    counters = [name for name in loops.steps(last) if name in pointers.variables and written.count(name) == 1]
    return any(_loaded_from(value, pointers) in counters for value in (comparison.left, comparison.right))


def _loaded_from(value: str, pointers: Pointers) -> str | None:
    """The address that the value was loaded from, perhaps to be widened."""
    cast = ir.as_cast(pointers.definitions.get(value, ""))
    if cast and cast.opcode in ("sext", "zext"):
        value = cast.value
    load = ir.as_load(pointers.definitions.get(value, ""))
    return ir.value_of(load.address) if load else None
