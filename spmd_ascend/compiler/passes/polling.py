"""Makes the loops that might wait for someone else report to the engine (workers/native/engine/progress.h).

A loop might wait if the backward slice of its exits, through data and control, reads shared memory. Every few
iterations such a loop passes the variables of that slice to the engine, which may let others run. The call also
keeps the optimiser from hoisting the load, volatile or not. The slice then grows by all that the loop does to shared
memory, so a counter that matters to nobody is the only state left out; and those stores say when they change a value.
Loops with other exits stay as they are, and as fast.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, pointers

POLL_PERIOD = 16

_ATOMICS = ("atomicrmw ", "cmpxchg ", "load atomic ", "store atomic ")
_SILENT = {"@spmd_fault", "@spmd_assert_fail", "@spmd_printf", "@spmd_print_nothing", "@spmd_tiling_key"}


_READ, _WRITE, _CAPTURE = "read", "write", "store an address"


def _own_effects(instruction: str, known: pointers.Pointers) -> set[str]:
    if ir.operation(instruction).startswith(_ATOMICS) or (ir.callee(instruction) or "").startswith("%"):
        return {_READ, _WRITE}
    addresses = {_READ: pointers.read_addresses(instruction), _WRITE: pointers.written_addresses(instruction)}
    addresses[_CAPTURE] = addresses[_WRITE] * instruction.startswith("store ptr ")
    return {effect for effect, used in addresses.items() if any(map(known.is_shared, used))}


class _Effects:
    """Whether an instruction, with all that it calls, may read or write shared memory, or store an address there."""

    def __init__(self, module: ir.Module, roots: Iterable[str]) -> None:
        reached = module.reachable(roots)
        own: dict[str, set[str]] = {}
        for symbol in filter(module.functions.__contains__, reached):
            function = module.functions[symbol]
            known = pointers.Pointers(function)
            own[symbol] = {effect for each in function.instructions() for effect in _own_effects(each, known)}
            if not function.defined and module.is_hook(symbol) and symbol not in _SILENT:
                own[symbol] = {_READ, _WRITE}
        self._callees = {
            effect: module.leading_to((symbol for symbol in own if effect in own[symbol]), reached)
            for effect in (_READ, _WRITE, _CAPTURE)
        }

    def of(self, instruction: str, known: pointers.Pointers) -> set[str]:
        callee = ir.callee(instruction)
        return _own_effects(instruction, known) | {effect for effect, those in self._callees.items() if callee in those}


class _Slice:
    """The instructions of one loop that decide some others, and the variables among them."""

    def __init__(self, loop: loops.Loop, known: pointers.Pointers, aborts: set[str]) -> None:
        """A branch to one of `aborts`, such as a failing assert, is no way out."""
        self._loop, self._known = loop, known
        self._blocks = {block.label: block for block in loop.blocks}
        self._home = {name: block for block in loop.blocks for each in block.instructions if (name := ir.result(each))}

        self._predecessors: dict[str, list[str]] = defaultdict(list)
        self._writers: dict[str, list[tuple[ir.Block, str]]] = defaultdict(list)
        self.exits: list[ir.Block] = []
        for block in loop.blocks:
            targets = set(block.successors()) - aborts
            if targets - self._blocks.keys() or ir.opcode(block.instructions[-1]) == "ret":
                self.exits.append(block)
            for target in targets:
                ends_iteration = target == loop.header.label or target not in self._blocks
                self._predecessors["" if ends_iteration else target].append(block.label)
            for instruction in block.instructions:
                for address in pointers.written_addresses(instruction) or ir.arguments(instruction):
                    self._writers[known.base(address)].append((block, instruction))
        self.instructions: dict[tuple[str, str], None] = {}
        self.variables: dict[str, None] = {}
        self._controlled: set[str] = set()

    def add(self, roots: Iterable[tuple[ir.Block, str]]) -> None:
        waiting = list(roots)
        while waiting:
            block, instruction = waiting.pop()
            if (block.label, instruction) in self.instructions:
                continue
            self.instructions[block.label, instruction] = None
            waiting += [(branch, branch.instructions[-1]) for branch in self._deciders(block)]
            for value in ir.locals_in(ir.operation(instruction)):
                if value in self._home:
                    waiting.append((self._home[value], self._known.definitions[value]))
                elif ir.opcode(instruction) == "phi" and value[1:] in self._blocks:
                    waiting.append((self._blocks[value[1:]], self._blocks[value[1:]].instructions[-1]))
            is_opaque = not ir.access(instruction) and not pointers.written_addresses(instruction)
            for address in ir.arguments(instruction) if is_opaque else pointers.read_addresses(instruction):
                if (variable := self._known.base(address)) in self._known.variables:
                    self.variables[variable] = None
                    waiting += self._writers[variable]

    def _deciders(self, block: ir.Block) -> list[ir.Block]:
        """The blocks from which an iteration can go on to `block`, and can also end without it."""
        if block.label in self._controlled:
            return []
        self._controlled.add(block.label)
        labels = self._ancestors(block.label, avoiding=None) & self._ancestors("", avoiding=block.label)
        return [other for other in self._loop.blocks if other.label in labels]

    def _ancestors(self, label: str, avoiding: str | None) -> set[str]:
        found: set[str] = set()
        waiting = [label]
        while waiting:
            new = set(self._predecessors[waiting.pop()]) - found - {avoiding}
            found |= new
            waiting += new
        return found


def _escaped(function: ir.Function, known: pointers.Pointers, effects: _Effects) -> set[str]:
    """The variables whose address is stored somewhere, as a lambda's capture is: any callee may write those."""
    stored = (ir.split(each)[0] for each in function.instructions() if each.startswith("store ptr "))
    capturing = (each for each in function.instructions() if _CAPTURE in effects.of(each, known))
    passed = (argument for each in capturing for argument in ir.arguments(each))
    return {known.base(value) for value in (*stored, *passed)} & known.variables.keys()


def instrument(module: ir.Module, functions: list[ir.Function]) -> dict[str, list[str]]:
    """Returns the functions that have such loops, each with the reads that decide them."""
    effects = _Effects(module, (function.name for function in functions))
    polls = {function.name: _find_polls(function, effects) for function in functions}
    inside = [
        each for found in polls.values() for loop, _, _ in found for block in loop.blocks for each in block.instructions
    ]
    called = set(module.reachable(symbol for each in inside for symbol in ir.globals_in(each)))
    module.declare("declare void @spmd_poll(ptr, i64, ptr, i64) nounwind nomerge")
    module.declare(ir.MEMCPY_DECLARATION)
    module.declare("@spmd_changed = external global i8")
    for function in functions:
        in_polls = {block.label for loop, _, _ in polls[function.name] for block in loop.blocks}
        _note_changes(function, [b for b in function.blocks if function.name in called or b.label in in_polls])
        iterations = [loops.count_iterations(function, loop)[1] for loop, _, _ in polls[function.name]]
        for (loop, variables, deciding), iteration in zip(polls[function.name], iterations, strict=True):
            _add_report(function, loop, iteration, variables, ir.debug_suffix(deciding[0]) or function.any_line())
    return {name: [each for _, _, deciding in found for each in deciding] for name, found in polls.items() if found}


def refresh_reads(function: ir.Function, refreshes: Callable[[str], bool]) -> None:
    """In the innermost loop around a call that refreshes a thread's cache, reads are as good as volatile."""
    blocks = [block for block in function.blocks if any(refreshes(ir.callee(i) or "") for i in block.instructions)]
    if not blocks:
        return
    known, around = pointers.Pointers(function), loops.find(function)[::-1]

    def as_volatile(instruction: str) -> list[str]:
        access = ir.access(instruction)
        is_plain_read = access and not access.is_store and not access.volatile and known.is_shared(access.address)
        return [instruction.replace(" = load ", " = load volatile ", 1) if is_plain_read else instruction]

    for block in blocks:
        function.expand(as_volatile, next((loop.blocks for loop in around if block in loop.blocks), [block]))


def _find_polls(function: ir.Function, effects: _Effects) -> list[tuple[loops.Loop, dict[str, str], list[str]]]:
    """Each polling loop, with its variables and their types, and the reads that decide it, the likeliest first."""
    all_loops = loops.find(function)
    if not all_loops:
        return []
    found = []
    known = pointers.Pointers(function)
    escaped = _escaped(function, known, effects)
    aborts = {block.label for block in function.blocks if ir.opcode(block.instructions[-1]) == "unreachable"}
    for loop in all_loops:
        slice_ = _Slice(loop, known, aborts)
        slice_.add((block, block.instructions[-1]) for block in slice_.exits)
        in_order = [(block, each) for block in loop.blocks for each in block.instructions]
        reads = [(block.label, each) for block, each in in_order if _READ in effects.of(each, known)]
        changes_unseen = not escaped.isdisjoint(slice_.variables)
        deciding = [each for label, each in reads if changes_unseen or (label, each) in slice_.instructions]
        if deciding and not _counts_to_a_bound(loop, deciding, known):
            slice_.add((block, each) for block, each in in_order if _WRITE in effects.of(each, known))
            in_exits = [each for each in deciding if any(each in block.instructions for block in slice_.exits)]
            state = {name: known.variables[name] for name in slice_.variables if not _is_made_anew(name, loop)}
            found.append((loop, state, in_exits + deciding))
    return found


def _is_made_anew(variable: str, loop: loops.Loop) -> bool:
    """A struct that a call returns in each iteration is no state, and its padding may differ every time."""
    uses = (each for block in loop.blocks for each in block.instructions if not each.startswith("#"))
    first = next((each for each in uses if variable in ir.locals_in(each)), "")
    return any(" sret(" in argument and ir.value_of(argument) == variable for argument in ir.arguments(first))


def _counts_to_a_bound(loop: loops.Loop, deciding: list[str], known: pointers.Pointers) -> bool:
    """As in `for (j = ...; j < ends[row]; ++j)`, which ends whatever others do."""
    header = loop.header.instructions
    if not all(each in header and (access := ir.access(each)) and not access.volatile for each in deciding):
        return False
    condition = known.definitions.get(ir.value_of(ir.split(header[-1])[0]), "")
    if not re.match(r"icmp [su][lg][te] ", ir.operation(condition)):
        return False
    written = [
        known.base(address)
        for block in loop.blocks
        for each in block.instructions
        for address in pointers.written_addresses(each)
    ]
    for value in ir.locals_in(ir.operation(condition)):
        if ir.opcode(known.definitions.get(value, "")) in ("sext", "zext"):
            value = ir.locals_in(known.definitions[value])[1]
        load = ir.access(known.definitions.get(value, ""))
        counter = ir.value_of(load.address) if load else ""
        if counter in known.variables and counter in loops.steps(loop.blocks[-1]) and written.count(counter) == 1:
            return (
                sum(loop.header.label in block.successors() for block in loop.blocks) == 1
                and ir.opcode(loop.blocks[-1].instructions[-1]) == "br"
            )
    return False


def _note_changes(function: ir.Function, blocks: list[ir.Block]) -> None:
    known = pointers.Pointers(function)

    def note(instruction: str) -> list[str]:
        if ir.operation(instruction).startswith(_ATOMICS):
            return [instruction, "store i8 1, ptr @spmd_changed"]
        written = [address for address in pointers.written_addresses(instruction) if known.is_shared(address)]
        if not written:
            return [instruction]
        access, old = ir.access(instruction), function.temporary("old")
        size = f"i64 {ir.size_of(access.type)}" if access else ir.arguments(instruction)[2]
        line = ir.debug_suffix(instruction) or function.any_line()
        return [
            f"{old} = call i64 @spmd_before_store({written[0]}, {size}){line}",
            instruction,
            f"call void @spmd_after_store({written[0]}, {size}, i64 {old}){line}",
        ]

    function.expand(note, blocks)


def _add_report(function: ir.Function, loop: loops.Loop, iteration: str, variables: dict[str, str], line: str) -> None:
    watch, state, phase, due, label = (function.temporary(hint) for hint in ("watch", "state", "phase", "due", "poll"))
    type_ = f"<{{ {', '.join(variables.values())} }}>"
    report = ir.Block(label[1:], [])
    for index, (variable, own_type) in enumerate(variables.items()):
        slot = function.temporary("slot")
        report.instructions += [
            f"{slot} = getelementptr {type_}, ptr {state}, i32 0, i32 {index}",
            ir.memcpy(slot, variable, ir.size_of(own_type)),
        ]
    header = loop.header
    counted = next(
        index for index, each in enumerate(header.instructions) if each.startswith(f"store i64 {iteration},")
    )
    rest = function.split_block(header, counted + 1)
    header.instructions += [
        f"{phase} = urem i64 {iteration}, {POLL_PERIOD}",
        f"{due} = icmp eq i64 {phase}, 0",
        f"br i1 {due}, label {label}, label %{rest.label}",
    ]
    report.instructions += [
        f"call void @spmd_poll(ptr {watch}, i64 {iteration}, ptr {state}, i64 {ir.size_of(type_)}){line}",
        f"br label %{rest.label}",
    ]
    function.blocks.insert(function.blocks.index(rest), report)
    function.at_entry(f"{watch} = alloca [4 x i64]", f"{state} = alloca {type_}")
