"""Makes the loops that might wait for someone else report to the engine (workers/native/engine/progress.h).

Method: a loop might wait if the backward slice of its exits, through data and control, reads shared memory. Every few
iterations such a loop passes the variables of that slice to the engine, which may let others run. The call also keeps
the optimiser from hoisting the load, volatile or not. The slice then grows by all that the loop writes to shared
memory, and those stores tell the engine when they change a value. If neither the variables nor memory change, the loop
is stuck. A counter that decides nothing is outside the slice, so it does not hide that.

Source: slicing is Weiser's ("Program Slicing", 1981). Its use here is our own.

Leaves alone: loops whose exits read nothing shared, and loops that count up to a bound in memory. They stay as fast.
A wait that is written as recursion is no loop, and is missed.
"""

from __future__ import annotations

from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.pointers import Pointers
from spmd_ascend.compiler.passes.polling_loops import Effects, PollingLoop, find_polling_loops
from workers.abi import POLL_PERIOD


def instrument(module: ir.Module, functions: list[ir.Function]) -> list[str]:
    """Returns the functions that have polling loops."""
    effects = Effects(module, (function.name for function in functions))
    polls = {function.name: find_polling_loops(function, effects) for function in functions}
    used_in_polls = [
        symbol
        for found in polls.values()
        for poll in found
        for instruction in ir.instructions_in(poll.loop.blocks)
        for symbol in ir.globals_in(instruction)
    ]
    called_in_polls = set(module.reachable(used_in_polls))
    module.declare("declare void @spmd_poll(ptr, i64, ptr, i64) nounwind nomerge")
    module.declare(ir.MEMCPY_DECLARATION)
    module.declare("@spmd_changed = external global i8")
    for function in functions:
        own_polls = polls[function.name]
        if function.name in called_in_polls:
            _note_changes(function, function.blocks)
        elif own_polls:
            in_polls = {block for poll in own_polls for block in poll.loop.blocks}
            _note_changes(function, [block for block in function.blocks if block in in_polls])
        iterations = [loops.count_iterations(function, poll.loop)[1] for poll in own_polls]
        for poll, iteration in zip(own_polls, iterations, strict=True):
            _add_report(function, poll, iteration)
    return [name for name, found in polls.items() if found]


def refresh_reads(functions: list[ir.Function], refreshes: Callable[[str], bool]) -> None:
    """Makes reads volatile in the innermost loop around a call that `refreshes` a thread's cache."""
    for function in functions:
        _refresh_reads_in(function, refreshes)


def _refresh_reads_in(function: ir.Function, refreshes: Callable[[str], bool]) -> None:
    blocks = [block for block in function.blocks if any(map(refreshes, map(ir.callee, block.instructions)))]
    if not blocks:
        return
    pointers, innermost_first = Pointers(function), loops.find(function)[::-1]

    def as_volatile(instruction: str) -> list[str]:
        load = ir.as_load(instruction)
        is_plain_read = load and not load.volatile and pointers.is_shared(load.address)
        return [ir.volatile(instruction) if is_plain_read else instruction]

    for block in blocks:
        function.expand(as_volatile, next((loop.blocks for loop in innermost_first if block in loop.blocks), [block]))


def _note_changes(function: ir.Function, blocks: list[ir.Block]) -> None:
    """Has each write to shared memory set `spmd_changed` if it changes a value. An atomic always sets it."""
    pointers = Pointers(function)

    def note(instruction: str) -> list[str]:
        if ir.as_atomic(instruction):
            return [instruction, "store i8 1, ptr @spmd_changed"]
        if (store := ir.as_store(instruction)) and pointers.is_shared(store.address):
            written = f"{store.address}, i64 {ir.size_of(store.type)}"
        elif (intrinsic := ir.as_memory_intrinsic(instruction)) and pointers.is_shared(intrinsic.target):
            written = f"{intrinsic.target}, {intrinsic.size}"
        else:
            return [instruction]
        old, line = function.temporary("old"), function.line_of(instruction)
        return [
            f"{old} = call i64 @spmd_before_store({written}){line}",
            instruction,
            f"call void @spmd_after_store({written}, i64 {old}){line}",
        ]

    function.expand(note, blocks)


def _add_report(function: ir.Function, poll: PollingLoop, iteration: str) -> None:
    """Once in POLL_PERIOD iterations, the header goes through a block that hands the loop's state to the engine."""
    line = function.line_of(poll.reads[0])
    watch, state, phase, due, label = (function.temporary(hint) for hint in ("watch", "state", "phase", "due", "poll"))
    state_type = f"<{{ {', '.join(poll.state.values())} }}>"
    report = ir.Block(label[1:], [])
    for index, (variable, type_) in enumerate(poll.state.items()):
        slot = function.temporary("slot")
        report.instructions += [
            f"{slot} = getelementptr {state_type}, ptr {state}, i32 0, i32 {index}",
            ir.memcpy(slot, variable, ir.size_of(type_)),
        ]
    header = poll.loop.header
    stores = enumerate(map(ir.as_store, header.instructions))
    counted_at = next(index for index, store in stores if store and ir.value_of(store.stored) == iteration)
    rest = function.split_block(header, counted_at + 1)
    header.instructions += [
        f"{phase} = urem i64 {iteration}, {POLL_PERIOD}",
        f"{due} = icmp eq i64 {phase}, 0",
        f"br i1 {due}, label {label}, label %{rest.label}",
    ]
    report.instructions += [
        f"call void @spmd_poll(ptr {watch}, i64 {iteration}, ptr {state}, i64 {ir.size_of(state_type)}){line}",
        f"br label %{rest.label}",
    ]
    function.blocks.insert(function.blocks.index(rest), report)
    function.at_entry(f"{watch} = alloca [4 x i64]", f"{state} = alloca {state_type}")
