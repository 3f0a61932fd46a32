"""Speeds up the loops in which a thread reads a row whose bounds it has loaded, as in a sparse matrix.

Such rows are short and differ in length. So the CPU mispredicts the end of each, and never gets far enough ahead to
hide the wait for memory. But the next threads' rows follow in the same arrays.

Method: neither such a loop nor the one over threads is unrolled, as that would make more ends to mispredict. Before the
loop, a prefetch goes some way past the row's start in each array that its first block indexes by its counter. Those are
added after optimisation, because they would keep a loop from being vectorised.

Source: our own.

Leaves alone: loops that step a pointer. In threads that meet, a loop is unrolled all the same.
"""

from __future__ import annotations

from collections.abc import Iterator

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops
from spmd_ascend.compiler.ir.pointers import Pointers

_AHEAD_BYTES = 512


def keep_rolled(module: ir.Module, body: str) -> bool:
    """Returns whether the threads that run `body` have such a loop."""
    has_one = False
    for function in module.definitions(name for name in module.reachable([body]) if not module.is_internal(name)):
        for loop in loops.find(function):
            last = loop.blocks[-1]
            node = last.terminator.partition("!llvm.loop ")[2].partition(",")[0]
            if node and _starts_at_a_loaded_value(loop, Pointers(function)):
                hint = module.add_metadata('!{!"llvm.loop.unroll.runtime.disable"}')
                module.metadata[node] = f"{module.metadata[node].removesuffix('}')}, {hint}}}"
                has_one = True
    return has_one


def _starts_at_a_loaded_value(loop: loops.Loop, pointers: Pointers) -> bool:
    """Follows the loop's counters back through the block before it, as in `first = starts[row]; j = first`."""
    sources = set(loops.steps(loop.blocks[-1]))
    for instruction in reversed(list(ir.instructions_in(loop.entries))):
        if (store := ir.as_store(instruction)) and ir.value_of(store.address) in sources:
            sources.add(ir.value_of(store.stored))
        elif ir.result(instruction) in sources:
            if pointers.reads_shared(instruction):
                return True
            sources.update(ir.used_values(instruction))
    return False


def add_prefetches(text: str) -> str:
    """Takes and returns the text of an optimised module."""
    return ir.edit_definitions(text, _add_prefetches)


def _add_prefetches(definition: str) -> str:
    if " = phi i64 " not in definition:
        return definition
    header, _, body = definition.removesuffix("}").partition(" {\n")
    function = ir.Function(header, body)
    definitions = ir.definitions_in(function.blocks)
    by_label = {f"%{block.label}": block for block in function.blocks}
    for block in function.blocks:
        for counter, start, before in list(_counters_from_memory(block, definitions)):
            for array in _indexed_by(counter, block):
                first, ahead = function.temporary("row"), function.temporary("ahead")
                by_label[before].instructions[-1:-1] = [
                    f"{first} = {array}, i64 {start}",
                    f"{ahead} = getelementptr i8, ptr {first}, i64 {_AHEAD_BYTES}",
                    f"call void @llvm.prefetch.p0(ptr {ahead}, i32 0, i32 3, i32 1)",
                ]
    return function.text()


def _counters_from_memory(header: ir.Block, definitions: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each phi that counts up from a loaded value, with that value and the block from which it comes."""
    for instruction in header.instructions[: header.first_after_phis()]:
        counter, phi = ir.result(instruction), ir.as_phi(instruction)
        if not counter or not phi or phi.type != "i64" or len(phi.incoming) != 2:
            continue
        for (start, before), (following, _) in (phi.incoming, phi.incoming[::-1]):
            counts_up = ir.as_binary(definitions.get(following, "")) == ("add", "i64", counter, "1")
            if counts_up and _is_loaded(start, definitions):
                yield counter, start, before


def _is_loaded(value: str, definitions: dict[str, str]) -> bool:
    widening = ir.as_cast(definitions.get(value, ""))
    return ir.as_load(definitions.get(widening.value if widening else value, "")) is not None


def _indexed_by(counter: str, header: ir.Block) -> list[str]:
    """A `getelementptr` without its index, for each array. Those are known before the loop, as its header has none."""
    own, arrays = ir.definitions_in([header]), []
    for instruction in header.instructions:
        base = ir.getelementptr_base(instruction)
        if base and ir.value_of(base) not in own:
            element, _, *indices = ir.operands(instruction)
            if indices == [f"i64 {counter}"]:
                arrays.append(f"getelementptr {element.removeprefix('inbounds ').removeprefix('nuw ')}, {base}")
    return arrays
