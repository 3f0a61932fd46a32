"""Keeps each SIMT thread's position in the program, so that the engine can tell which lanes are active together.

Method: a position lists, for each call on the way to a meeting point, the loops around the call with their iteration
counts, and then the call itself, all numbered in source order. Lanes are active together exactly when their positions
are equal, and the earlier position runs first (workers/native/engine/simt.h). So the sides of a branch run in turn, and
lanes join again after the statement that split them, even if some have left it by `break`, `continue` or `return`. The
numbers are fixed before optimisation, which is then free to move and copy code.

Between meeting points a lane runs alone. So that it does not run ahead of lanes that are parked at one, there is a
meeting point too wherever control arrives by skipping one. A seed's switch points need a position, and no more: lanes
that skip one are running ahead, which they may.

Source: our own. Joining lanes at post-dominators would keep the sides of a branch with a `return` in it apart to the
end of the function, and a barrier after it would be a false deadlock.

Can miss: results that depend on a device running the sides of a branch in another order, or joining them elsewhere.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.pointers import Pointers

SWITCH = "@spmd_may_switch"
"""A seed's switch point."""

COUNTED_ACCESS, COUNTED_ATOMIC = "@spmd_profile_touch_memory", "@spmd_profile_atomic"
COUNTED_BRANCH = "@spmd_profile_branch"
COUNTED = {COUNTED_ACCESS, COUNTED_ATOMIC, COUNTED_BRANCH}
"""The profiler's hooks, each of which is a meeting point."""

_BARRIERS = {"@spmd_barrier", "@spmd_lanes_barrier", "@spmd_tile_barrier"}
_LOCKSTEP = _BARRIERS | {"@spmd_warp_exchange", "@spmd_converge", "@spmd_poll"}
_MEETINGS = _LOCKSTEP | COUNTED | {"@spmd_atomic_turn"}
_CONVERGE = "declare void @spmd_converge() nounwind nomerge"


def converge_at_volatiles(module: ir.Module, functions: list[ir.Function]) -> None:
    """With one program counter, all lanes finish one volatile access before any starts the next."""
    for function in functions:
        module.declare(_CONVERGE)
        _converge_at_volatiles_in(function)


def _converge_at_volatiles_in(function: ir.Function) -> None:
    pointers = Pointers(function)

    def converge(instruction: str) -> list[str]:
        access = ir.as_access(instruction)
        if access and access.volatile and pointers.is_shared(access.address):
            return [f"call void @spmd_converge(){ir.debug_suffix(instruction)}", instruction]
        return [instruction]

    function.expand(converge)


def needs_lockstep(module: ir.Module, root: str) -> bool:
    return not (_LOCKSTEP | COUNTED).isdisjoint(module.reachable([root]))


def instrument(module: ir.Module, roots: list[str], is_exempt: Callable[[str], bool]) -> None:
    """An exempt function has at most one meeting point on any path, which gets the position of its call."""
    module.declare("@spmd_frame = external global ptr")
    module.declare(_CONVERGE)
    reached = module.reachable(roots)
    functions = module.definitions(reached)
    indirect = {function.name for function in functions if any(map(ir.is_indirect_call, function.instructions()))}
    meeting = module.leading_to(_MEETINGS | indirect, reached)
    parking = meeting | module.leading_to([SWITCH], reached)

    def calls(callees: set[str]) -> Callable[[str], bool]:
        return lambda instruction: ir.callee(instruction) in callees or ir.is_indirect_call(instruction)

    for function in functions:
        if function.name in parking and not is_exempt(function.name):
            _converge_after_skips(function, calls(meeting), ends_thread=function.name in roots)
            _keep_position(function, calls(parking))


def drop_atomic_turns(module: ir.Module, roots: list[str]) -> None:
    """Where no thread is a fiber they do nothing, but the optimiser must take each for a change of all memory."""
    for function in module.definitions(module.reachable(roots)):
        if "@spmd_atomic_turn" in module.references(function.name):
            function.expand(lambda instruction: [] if ir.callee(instruction) == "@spmd_atomic_turn" else [instruction])


def after_skips(blocks: list[ir.Block], meets: list[bool]) -> list[ir.Block]:
    """The blocks at which control can arrive by skipping a meeting point. `meets` says which blocks have one."""
    index_of = {block.label: index for index, block in enumerate(blocks)}
    meetings_before = [0, *itertools.accumulate(meets)]
    loop_ends = {loop.first: loop.first + len(loop.blocks) for loop in loops.among(blocks)}

    def skips(source: int, target: int) -> bool:
        """A forward branch skips the blocks between, and all of any loop that it leaves.

        A backward branch skips the rest of its loop.
        """
        loops_left = [first for first, end in loop_ends.items() if first <= source < end <= target]
        start = min([source + 1, *loops_left])
        end = target if target > source else loop_ends[target]
        # Lanes skip a polling loop's report in the same iterations, and most iterations do.
        only_a_report = end == start + 1 and "@spmd_poll" in map(ir.callee, blocks[start].instructions)
        return meetings_before[end] > meetings_before[start] and not only_a_report

    edges = [(source, index_of[label]) for source, block in enumerate(blocks) for label in block.successors()]
    return [blocks[target] for target in sorted({target for source, target in edges if skips(source, target)})]


def _converge_after_skips(function: ir.Function, is_meeting: Callable[[str], bool], ends_thread: bool) -> None:
    pointers = Pointers(function)

    def may_be_seen(instruction: str) -> bool:
        """Whether other lanes could tell that this one has run ahead."""
        leaves = ir.opcode(instruction) in ("br", "switch") or (ir.opcode(instruction) == "ret" and not ends_thread)
        return leaves or bool(ir.callee(instruction)) or pointers.accesses_shared(instruction)

    meets = [any(map(is_meeting, block.instructions)) for block in function.blocks]
    for block in after_skips(function.blocks, meets):
        first = next(filter(may_be_seen, block.instructions), None)
        if first is not None and not is_meeting(first):
            block.instructions.insert(block.first_after_phis(), f"call void @spmd_converge(){function.line_of(first)}")


def _keep_position(function: ir.Function, may_park: Callable[[str], bool]) -> None:
    """Before each call that `may_park` the thread, writes this function's part of the position into its frame."""
    around = [loop for loop in loops.find(function) if any(map(may_park, ir.instructions_in(loop.blocks)))]
    counters = {loop: loops.count_iterations(function, loop)[0] for loop in around}
    frame, caller = function.temporary("frame"), function.temporary("caller")
    longest = 1

    def store(word: int, value: int | str) -> list[str]:
        slot = function.temporary("word")
        return [f"{slot} = getelementptr i64, ptr {frame}, i64 {word}", f"store i64 {value}, ptr {slot}"]

    enclosing: dict[ir.Block, list[loops.Loop]] = defaultdict(list)
    for loop in around:
        for block in loop.blocks:
            enclosing[block].append(loop)
    for index, block in enumerate(function.blocks):
        instructions, block.instructions = block.instructions, []
        for offset, instruction in enumerate(instructions):
            if may_park(instruction):
                words: list[int | str] = []
                for loop in enclosing[block]:
                    words += [loop.first << 32, function.temporary("count")]
                    block.instructions.append(f"{words[-1]} = load i64, ptr {counters[loop]}")
                words.append(index << 32 | offset + 1)
                longest = max(longest, len(words))
                # The words of spmd::Frame: the caller's frame, a length, and the position.
                for word, value in enumerate([len(words), *words], 1):
                    block.instructions += store(word, value)
                block.instructions.append(f"store ptr {frame}, ptr @spmd_frame")
            block.instructions.append(instruction)
    function.at_entry(
        f"{frame} = alloca [{longest + 2} x i64]",
        f"{caller} = load ptr, ptr @spmd_frame",
        f"store ptr {caller}, ptr {frame}",
    )
