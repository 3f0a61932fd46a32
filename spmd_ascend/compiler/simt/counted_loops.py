"""For `profile`, writes the loops over a warp's lanes (region_loops.py), each after the call that counts for the warp.

Method: a profiled kernel has many short regions. Those that are likely to run most get a second loop, which the
optimiser can vectorise, for when all the lanes are active. After a branch there is such a loop for each side, so that
it needs no masks.

Source: our own.

Leaves out: a second loop for a region that starts with an access, as the lanes' addresses may be anywhere.
"""

from __future__ import annotations

from collections import Counter

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.simt.counted_points import CONDITION, SHORT, CountedPoints
from spmd_ascend.compiler.simt.flattening import FlatFunction
from spmd_ascend.compiler.simt.region_loops import OWN_ARGUMENTS, RegionLoops, Way
from spmd_ascend.compiler.simt.sync_points import STATE
from spmd_ascend.compiler.simt.thread_variables import ThreadVariables
from workers.abi import WARP_SIZE, StopKind

_MOST_VECTORISED = 10  # regions of one kernel, because each takes the optimiser as long as several others do


def write(module: ir.Module, flat: FlatFunction, line: str, table: str, argument_bytes: int | str) -> list[ir.Block]:
    """As `RegionLoops.write`. A grid-stride loop needs no point of its own, because warps take turns at each access."""
    points = CountedPoints(flat, line)
    points.add_for_divergence()
    flat.demote_values()
    return _CountedLoops(module, flat, points, line).write(module, table, argument_bytes)


class _CountedLoops(RegionLoops):
    def __init__(self, module: ir.Module, flat: FlatFunction, points: CountedPoints, line: str) -> None:
        super().__init__(flat, points, ThreadVariables(module, flat, OWN_ARGUMENTS), Way.APART, line)
        self._module, self._counts, self._hooks = module, points.counts, "@spmd_counted"
        depths = Counter(block.label for loop in loops.among(flat.blocks) for block in loop.blocks)
        deepest_first = sorted(filter(self._can_be_vectorised, self._starts), key=lambda start: -depths[start.label])
        self._vectorised = deepest_first[:_MOST_VECTORISED]

    def _instructions_from(self, start: ir.Block) -> list[str]:
        return list(ir.instructions_in(self._points.region(start)[0]))

    def _can_be_vectorised(self, start: ir.Block) -> bool:
        point = self._points.by_label.get(start.label)
        return not (point and point.kind is StopKind.ACCESS) and len(self._instructions_from(start)) <= SHORT

    def _for_the_active_lanes(self, start: ir.Block) -> None:
        if start.label in self._counts:
            self._blocks[-1].instructions.append(self._counts[start.label])
        active = self._value(f"call i32 @spmd_regions_active(ptr {STATE})")
        first = self._value(f"call i32 @spmd_regions_first(ptr {STATE})")
        if start in self._vectorised and CONDITION in map(ir.callee, self._instructions_from(start)):
            for side in (0, 1):
                written = len(self._blocks)
                self._for_all_lanes_if(f"call zeroext i1 @spmd_counted_all_take(ptr {STATE}, i32 {side})", start, first)
                _fix_condition(self._blocks[written:], side)
        elif start in self._vectorised:
            self._for_all_lanes_if(f"icmp eq i32 {active}, -1", start, first)
        self._for_some_lanes(start, first, active)

    def _for_all_lanes_if(self, test: str, start: ir.Block, first: str) -> None:
        """Leaves a block open for when the test fails."""
        whole, otherwise, lanes, lane_done, lane, following = (self._flat.new_name("w") for _ in range(6))
        self._do(f"br i1 {self._value(test)}, label {whole}, label {otherwise}")
        self._begin(whole)
        self._begin_loop(lanes, lane, "0", following, lane_done)
        self._one_lane(start, first, lane, lane_done)
        self._count_up(lane, following, str(WARP_SIZE), again=lanes, done="%choose")
        self._blocks[-1].instructions[-1] += f", !llvm.loop {self._as_one_vector()}"
        self._begin(otherwise)

    def _as_one_vector(self) -> str:
        """A loop's metadata. Narrower stores of the lanes' states would stall the load that finds the earliest."""
        width = self._module.add_metadata(f'!{{!"llvm.loop.vectorize.width", i32 {WARP_SIZE}}}')
        node = self._module.add_metadata("")
        self._module.metadata[node] = f"distinct !{{{node}, {width}}}"
        return node

    def _for_some_lanes(self, start: ir.Block, first: str, active: str) -> None:
        lanes, lane_done, left, rest = (self._flat.new_name("w") for _ in range(4))
        self._begin_loop(lanes, left, active, rest, lane_done)
        self._one_lane(start, first, self._value(f"call i32 @spmd_counted_lowest_lane(i32 {left})"), lane_done)
        self._next_lane(left, rest, again=lanes)

    def _one_lane(self, start: ir.Block, first: str, lane: str, done: str) -> None:
        thread = self._value(f"add nuw nsw i32 {first}, {lane}")
        self._do(f"call void @spmd_counted_enter_thread(ptr {STATE}, i32 {thread})")
        self._one_thread(start, thread, done)
        self._begin(done)
        self._park(thread)


def _fix_condition(blocks: list[ir.Block], side: int) -> None:
    """Makes the branch at the start of a copy of a region always take that side."""
    for block in blocks:
        block.instructions = [
            f"{ir.result(instruction)} = icmp ne i32 {side}, 0" if ir.callee(instruction) == CONDITION else instruction
            for instruction in block.instructions
        ]
