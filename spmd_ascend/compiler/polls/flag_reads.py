"""Finds the reads with which a loop waits for a flag. They race with the flag's store on purpose.

Method. passes/polling.py needs every loop that might wait, so it errs towards too many reads. Here each read too many
hides a race, so the slice of the loop's exits is taken more closely (slices.py). A read in it is one of a flag, unless
the loop moves it on in every round: that is a search. Whether a copy brings such a read its value is seen only as the
kernel runs (workers/native/checker/order/polled_flags.h), so this lists the copies that may.

Source. Slicing is Weiser's ("Program Slicing", 1981). The rules for what counts as waiting are our own.

What it can miss. Data that also decides when the loop ends counts as a flag. A loop that copies to GM or meets other
blocks in every round is taken to work and not to wait, so its copies are reported if they do poll.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from host_runtime.program import Point, Poll
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.polls.places import Body, Step
from spmd_ascend.compiler.polls.slices import Slicer

CACHE_FLUSHES = ("@spmd_cache_clean_line", "@spmd_cache_clean_all", "@spmd_cache_drop_all")
ISSUE = "@spmd_issue"
_COPY_TO_GM = "@spmd_accumulate"  # each such copy may find atomic mode on
_MEETINGS = ("@spmd_sync_all", "@spmd_cross_core_wait")
_WRAPS_AROUND = ("urem", "srem", "and")


class FlagReads:
    """For the code of one unit, before it is split into modules."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        module, code = unit.module, unit.device_code
        reading_anew = (one.name for one in module.definitions(code) if any(map(_reads_anew, one.instructions())))
        self._reading_anew = module.leading_to(reading_anew, code)
        self._refreshing = module.leading_to((name for name in code if "refreshes-cache" in unit.tags[name]), code)
        self._flushing = module.leading_to(CACHE_FLUSHES, code)
        self._issuing = module.leading_to([ISSUE], code)
        self._working = module.leading_to([_COPY_TO_GM, *_MEETINGS], code)
        self._found: dict[str, list[Poll]] = {}

    def polls_in(self, symbols: Iterable[str]) -> list[Poll]:
        polls = []
        for function in self._unit.module.definitions(symbols):
            if function.name not in self._found:
                found = (self._poll_of(function, loop) for loop in loops.find(function))
                self._found[function.name] = list(filter(None, found))
            polls += self._found[function.name]
        return polls

    def _poll_of(self, function: ir.Function, loop: loops.Loop) -> Poll | None:
        instructions = list(ir.instructions_in(loop.blocks))
        called = set(map(ir.callee, instructions))
        refreshes, flushes = bool(called & self._refreshing), bool(called & self._flushing)
        if not (refreshes or flushes or called & self._issuing or any(map(self._leads_to_new_read, instructions))):
            return None

        slicer = Slicer(self._unit, Body(function, loop.blocks))
        deciding, counters = slicer.deciding_the_end(), _counters(slicer)

        def moves_on(step: Step) -> bool:
            sources = slicer.sources_of(step, stops_at=lambda instruction: ir.opcode(instruction) in _WRAPS_AROUND)
            return not counters.isdisjoint(sources)

        reads = {step for step in slicer.loop.steps if step in deciding and _is_read(step)}
        # One of the user's functions may well get a count of tries, and use it for something other than an address.
        reads -= {read for read in reads if ir.callee(read.instruction) not in slicer.callees and moves_on(read)}
        new_reads = {read for read in reads if self._leads_to_new_read(read.instruction)}
        reads -= _bounds(slicer, deciding, counters) - new_reads
        if not reads:
            return None

        issues = [step for step in slicer.loop.steps if ir.callee(step.instruction) in self._issuing]
        copies = [] if self._always_works(slicer, slicer.loop, set()) else [one for one in issues if not moves_on(one)]
        if not (new_reads or copies or refreshes or flushes):
            return None
        in_callees = [step for callee in slicer.callees.values() for step in callee.steps if _is_read(step)]
        return Poll(
            reads=self._points([*reads, *_first_tries(slicer, loop, reads)]),
            other_reads=self._points(in_callees) - self._points(deciding.intersection(in_callees)),
            copies=self._points(copies),
            only_polls=bool(copies) and copies == issues,
            flushes=flushes,
        )

    def _leads_to_new_read(self, instruction: str) -> bool:
        return _reads_anew(instruction) or ir.callee(instruction) in self._reading_anew

    def _always_works(self, slicer: Slicer, body: Body, entered: set[Body]) -> bool:
        """Whether each round of the loop, or each call of the function, copies to GM or meets other blocks."""
        entered.add(body)
        for step in body.steps:
            name = ir.callee(step.instruction)
            if name in self._working and body.flow.is_unavoidable(step.block):
                callee = slicer.callees.get(name)
                if callee is None or (callee not in entered and self._always_works(slicer, callee, entered)):
                    return True
        return False

    def _points(self, steps: Iterable[Step]) -> frozenset[Point]:
        """Each also with column 0, which the optimiser gives to code that it merges from parts of one line."""
        debug = self._unit.debug
        return frozenset(
            Point(debug.line_of(step.instruction), column)
            for step in steps
            for column in (0, int(debug.attached(step.instruction).get("column", 0)))
        )


def _reads_anew(instruction: str) -> bool:
    """Whether it is a volatile load or an atomic, which no cache answers, or a call that may hide one."""
    load = ir.as_load(instruction)
    return bool((load and load.volatile) or ir.as_atomic(instruction)) or ir.is_indirect_call(instruction)


def _is_read(step: Step) -> bool:
    """Whether it may read GM or UB. A plain load of a pointer, or of a member of `this`, does not."""
    instruction, pointers = step.instruction, step.body.pointers
    load = ir.as_load(instruction)
    if load and not load.volatile and (load.type == "ptr" or _is_this(pointers.base(load.address), step.body)):
        return False
    is_call = bool(ir.callee(instruction)) and not ir.callee(instruction).startswith("@llvm.")
    return is_call or pointers.reads_shared(instruction) or ir.as_atomic(instruction) is not None


def _is_this(value: str, body: Body) -> bool:
    load = ir.as_load(body.pointers.definitions.get(value, ""))
    return load is not None and ir.value_of(load.address) == "%this.addr"


def _counters(slicer: Slicer) -> set[Step]:
    """The stores that move a variable on by the same amount in every round, and are its only ones."""
    loop = slicer.loop
    stores = [step for step in loop.steps if ir.as_store(step.instruction)]
    counters = set()
    for block in loop.flow.blocks:
        for variable, amount in loops.steps(block).items():
            own = [store for store in stores if _variable_of(store) == variable]
            sources = slicer.sources_of(loop.definitions[amount]) if amount in loop.definitions else set()
            varies = any(_is_read(source) or ir.as_store(source.instruction) for source in sources)
            if len(own) == 1 and not varies and loop.flow.is_unavoidable(block):
                counters.add(own[0])
    return counters


def _variable_of(store: Step) -> str:
    return ir.value_of(ir.written_address(store.instruction) or "")


def _bounds(slicer: Slicer, deciding: set[Step], counters: set[Step]) -> set[Step]:
    """All that goes into what a counter is compared with, as in `i < counts.GetValue(0)`."""
    definitions, bounds = slicer.loop.definitions, set()
    for comparison in (ir.as_comparison(step.instruction) for step in slicer.loop.steps if step in deciding):
        if comparison and comparison.left in definitions and comparison.right in definitions:
            left, right = (slicer.sources_of(definitions[value]) for value in (comparison.left, comparison.right))
            if counters & left:
                bounds |= right
            elif counters & right:
                bounds |= left
    return bounds


def _first_tries(slicer: Slicer, loop: loops.Loop, reads: set[Step]) -> Iterator[Step]:
    """The reads before the loop in `seen = read(); while (!seen) seen = read();`."""
    function = slicer.loop.function
    before = Body(function, function.blocks[: loop.first])
    for store in (step for step in slicer.loop.steps if ir.as_store(step.instruction)):
        kinds = {ir.callee(read.instruction) for read in _reads_in_expression(store) if read in reads}
        for earlier in before.steps if kinds else ():
            if _variable_of(earlier) == _variable_of(store):
                yield from (read for read in _reads_in_expression(earlier) if ir.callee(read.instruction) in kinds)


def _reads_in_expression(step: Step) -> Iterator[Step]:
    """The outermost reads in the expression whose value the step uses."""
    for value in ir.used_values(step.instruction):
        operand = step.body.definitions.get(value)
        if operand and _is_read(operand):
            yield operand
        elif operand and ir.opcode(operand.instruction) != "phi":
            yield from _reads_in_expression(operand)
