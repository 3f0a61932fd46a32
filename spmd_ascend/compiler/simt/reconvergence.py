"""Keeps each SIMT thread's place in the program, so that the engine can tell which lanes are active together.

A place lists, for each call on the way to a meeting point, the loops around the call with their iteration counts,
and then the call itself, all numbered in source order. Lanes are active together exactly when their places are
equal, and the earlier place runs first (workers/native/engine/simt.h). So branch sides run in turn, and lanes join
again after the statement that split them, even if some have left it by `break`, `continue` or `return`. The numbers
are fixed before optimisation, which is then free to move and copy code.

Between meeting points a lane runs alone. So that it does not run ahead of lanes that are parked at one, there is a
meeting point too wherever control arrives by passing one over. A seed's switch points need a place, and no more:
lanes that pass one by are running ahead, which they may.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, pointers

_BARRIERS = {"@spmd_barrier", "@spmd_lanes_barrier", "@spmd_tile_barrier"}
_LOCKSTEP = _BARRIERS | {"@spmd_warp_exchange", "@spmd_converge", "@spmd_poll"}
_MEETINGS = _LOCKSTEP | {"@spmd_atomic_turn", "@spmd_profile_touch_memory", "@spmd_profile_branch"}
_SWITCH = "@spmd_may_switch"
_CONVERGE = "declare void @spmd_converge() nounwind nomerge"


def converge_at_volatiles(module: ir.Module, function: ir.Function) -> None:
    """With one program counter, all lanes finish one volatile access before any starts the next."""
    module.declare(_CONVERGE)
    known = pointers.Pointers(function)

    def converge(instruction: str) -> list[str]:
        access = ir.access(instruction)
        if access and access.volatile and known.is_shared(access.address):
            return [f"call void @spmd_converge(){ir.debug_suffix(instruction)}", instruction]
        return [instruction]

    function.expand(converge)


def needs_lockstep(module: ir.Module, root: str) -> bool:
    return not _LOCKSTEP.isdisjoint(module.reachable([root]))


def instrument(module: ir.Module, roots: list[str], is_exempt: Callable[[str], bool]) -> None:
    """An exempt function has at most one meeting point on any path, which takes the place of its call."""
    module.declare("@spmd_frame = external global ptr")
    module.declare(_CONVERGE)
    reached = module.reachable(roots)
    indirect = {each.name for each in module.definitions(reached) if any(map(_is_indirect, each.instructions()))}
    meeting = module.leading_to(_MEETINGS | indirect, reached)

    parking = meeting | module.leading_to([_SWITCH], reached)

    def calls(callees: set[str]) -> Callable[[str], bool]:
        return lambda instruction: ir.callee(instruction) in callees or _is_indirect(instruction)

    for function in module.definitions(symbol for symbol in reached if symbol in parking):
        if not is_exempt(function.name):
            _converge_after_skips(function, calls(meeting), ends_thread=function.name in roots)
            _keep_place(function, calls(parking))


def drop_atomic_turns(module: ir.Module, roots: list[str]) -> None:
    """Where no thread is a fiber they do nothing, but the optimiser must take each for a change of all memory."""
    for function in module.definitions(module.reachable(roots)):
        if "@spmd_atomic_turn" in module.references(function.name):
            function.expand(lambda each: [] if ir.callee(each) == "@spmd_atomic_turn" else [each])


def _is_indirect(instruction: str) -> bool:
    return (ir.callee(instruction) or "").startswith("%")


def after_skips(blocks: list[ir.Block], has_site: list[bool]) -> list[ir.Block]:
    """The blocks at which control can arrive by passing a site over."""
    position = {block.label: index for index, block in enumerate(blocks)}
    sites_before = [0, *itertools.accumulate(has_site)]
    spans = {loop.first: loop.first + len(loop.blocks) for loop in loops.among(blocks)}

    def skips(source: int, target: int) -> bool:
        """Forwards it passes the blocks between, and all of any loop that it leaves; backwards, the loop's rest."""
        left = [first for first, end in spans.items() if first <= source < end <= target]
        start, end = min([source + 1, *left]), target if target > source else spans[target]
        # Lanes pass over a polling loop's report in the same iterations, and most iterations do.
        only_a_report = end == start + 1 and "@spmd_poll" in map(ir.callee, blocks[start].instructions)
        return sites_before[end] > sites_before[start] and not only_a_report

    edges = [(source, position[label]) for source, block in enumerate(blocks) for label in block.successors()]
    return [blocks[target] for target in sorted({target for source, target in edges if skips(source, target)})]


def _converge_after_skips(function: ir.Function, is_site: Callable[[str], bool], ends_thread: bool) -> None:
    known = pointers.Pointers(function)

    def may_be_seen(instruction: str) -> bool:
        addresses = pointers.read_addresses(instruction) + pointers.written_addresses(instruction)
        leaves = ir.opcode(instruction) in ("br", "switch") or (ir.opcode(instruction) == "ret" and not ends_thread)
        return leaves or ir.callee(instruction) is not None or any(map(known.is_shared, addresses))

    for block in after_skips(function.blocks, [any(map(is_site, each.instructions)) for each in function.blocks]):
        first = next(filter(may_be_seen, block.instructions), None)
        if first is not None and not is_site(first):
            line = ir.debug_suffix(first) or function.any_line()
            block.instructions.insert(block.first_after_phis(), f"call void @spmd_converge(){line}")


def _keep_place(function: ir.Function, is_site: Callable[[str], bool]) -> None:
    around = [loop for loop in loops.find(function) if any(is_site(i) for b in loop.blocks for i in b.instructions)]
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
            if is_site(instruction):
                words: list[int | str] = []
                for loop in enclosing[block]:
                    words += [loop.first << 32, function.temporary("count")]
                    block.instructions.append(f"{words[-1]} = load i64, ptr {counters[loop]}")
                words.append(index << 32 | offset + 1)
                longest = max(longest, len(words))
                # The words of spmd::Frame: the caller's frame, a length, and the place.
                for word, value in enumerate([len(words), *words], 1):
                    block.instructions += store(word, value)
                block.instructions.append(f"store ptr {frame}, ptr @spmd_frame")
            block.instructions.append(instruction)
    function.at_entry(
        f"{frame} = alloca [{longest + 2} x i64]",
        f"{caller} = load ptr, ptr @spmd_frame",
        f"store ptr {caller}, ptr {frame}",
    )
