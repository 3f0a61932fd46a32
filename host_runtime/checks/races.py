"""The wording of races within a launch, and the search for those between blocks that nothing can order."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from host_runtime.checks import footprints
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.log import Suspicion
from host_runtime.checks.notes import Access, Place, Side
from host_runtime.checks.regions import Region
from host_runtime.device import MAX_BLOCKS
from host_runtime.findings import Detail, Finding, count

_WARP_SIZE = 32
_LINE_BYTES = 64

Overlap = tuple[int, int]


def between_blocks(touched: Mapping[Place, Footprint]) -> Iterator[tuple[Side, Side, Overlap, int]]:
    """For each pair of places that race in one allocation: its lowest bytes and blocks, and how many bytes race."""
    for one, other in itertools.combinations_with_replacement(
        sorted(touched, key=lambda each: (each.frames, each.access)), 2
    ):
        first, second = touched[one], touched[other]
        if (
            not one.access.conflicts_with(other.access)
            or first.starts[0] >= second.ends.max()
            or second.starts[0] >= first.ends.max()
        ):
            continue
        if met := footprints.meetings(first, second):
            address = met.low
            pairs = itertools.product(first.blocks_at(address)[:2], second.blocks_at(address)[:2])
            blocks = min((pair for pair in pairs if pair[0] != pair[1]), key=lambda pair: (sorted(pair), pair))
            extents = first.extent(blocks[0], address), second.extent(blocks[1], address)
            sides = [
                Side.in_block(place, block, start, end - start)
                for place, block, (start, end) in zip((one, other), blocks, extents, strict=True)
            ]
            overlap = address, min(end for _, end in extents)
            lower, higher = sorted(sides, key=lambda side: side.block)
            yield lower, higher, overlap, int((met.ends - met.starts).sum())


def is_handshake(one: Place, other: Place) -> bool:
    """A loop that polls a volatile flag, and the volatile, fenced or scalar store that ends it. The flag is no data."""
    return any(a.may_signal and b.polls for a, b in ((one, other), (other, one)))


def describe(
    first: Side, second: Side, overlap: Overlap, region: Region, in_gm: bool, racing_bytes: int = 0
) -> Suspicion:
    """In one block, `first` is the one that ran first."""
    launch, element = first.place.launch, max(first.place.element, second.place.element)
    part = region.part(*overlap, element)
    if first.place.access.is_of_cache or second.place.access.is_of_cache:
        finding = _cache_line(first, second, part, region)
    else:
        details = [
            Detail(
                f"({number}) {side.who} {side.place.access.verb} "
                f"{region.part(side.address, side.address + side.size, element)}{side.how}",
                side.place.stack,
            )
            for number, side in enumerate((first, second), 1)
        ]
        details.append(region.detail)
        if (more := racing_bytes - (overlap[1] - overlap[0])) > 0:
            details.append(Detail(f"also: {count(more, 'more byte')} of it, at these lines"))
        details += [Detail(f"help: {hint}") for hint in itertools.islice(_hints(first, second, region), 1)]
        parties, kind = _parties(first, second, in_gm)
        verbs = {side.place.access.stores for side in (first, second)}
        action = (
            "both write" if verbs == {True} else "write and read" if first.place.access.stores else "read and write"
        )
        finding = Finding(kind, f"{parties} of {launch.kernel.name} {action} {part}, in no defined order", details)
    rank = (
        launch.id,
        first.block,
        overlap[0] - region.origin,
        second.block,
        -first.place.access.stores - second.place.access.stores,
    )
    return Suspicion(
        finding,
        [first.place.stack, second.place.stack],
        [region.identity],
        [launch.kernel.name],
        rank,
        frozenset([first.place.access, second.place.access]),
    )


def of_special_register(write: Side, read: Side) -> Finding:
    name = write.place.launch.kernel.name
    message = f"pipes V and S in block {write.block} of {name} write and read a special register, in no defined order"
    hint = _flag_between("V", "S", read.place.api.startswith("asc_"))
    details = [
        Detail(f"(1) {write.who} leaves a result there{write.how}", write.place.stack),
        Detail(f"(2) {read.who} reads it{read.how}", read.place.stack),
    ]
    return Finding("pipe-race", message, [*details, Detail(f"help: {hint}")])


def _flag_between(first: str, second: str, in_c_api: bool) -> str:
    if in_c_api:
        pipes = f"PIPE_{first}, PIPE_{second}"
        return f"asc_sync_notify({pipes}, id) after (1), with its asc_sync_wait before (2), would order them"
    return f"SetFlag<HardEvent::{first}_{second}> after (1), with its WaitFlag before (2), would order them"


def _parties(first: Side, second: Side, in_gm: bool) -> tuple[str, str]:
    if second.block >= MAX_BLOCKS:
        return "two blocks", "gm-race"
    if first.block != second.block:
        return f"blocks {first.block} and {second.block}", "gm-race"
    if first.is_thread and second.is_thread:
        return f"threads {first.agent} and {second.agent} in block {first.block}", "gm-race" if in_gm else "ub-race"
    pipes = f"two copies on pipe {first.pipe}" if first.pipe == second.pipe else f"pipes {first.pipe} and {second.pipe}"
    return f"{pipes} in block {first.block}", "pipe-race"


def _hints(first: Side, second: Side, region: Region) -> Iterator[str]:
    one, other, spec = first.place, second.place, first.place.launch.spec
    both_store = one.access.stores and other.access.stores
    same_line = one.stack[0] == other.stack[0]
    if first.block == second.block and not (first.is_thread and second.is_thread):
        in_c_api = any(each.api.startswith(("asc_copy_", "asc_ndim_")) for each in (one, other))
        if first.pipe == second.pipe:
            barrier = f"asc_sync_pipe(PIPE_{first.pipe})" if in_c_api else f"PipeBarrier<PIPE_{first.pipe}>"
            yield f"copies on one pipe may overlap, unless {barrier} comes between them"
        elif spec.seed is None:  # under a seed, the one that ran first need not be the one that was issued first
            yield _flag_between(first.pipe, second.pipe, in_c_api)
    elif Access.ATOMIC in (one.access, other.access):
        yield "an atomic is safe only against other atomics and volatile reads"
    elif same_line and both_store and 0 < (step := abs(second.address - first.address)) < first.size == second.size:
        unit = region.unit_for(one.element, first.address, second.address, first.address + first.size)
        noun = "byte" if unit == 1 else "element"
        yield f"these blocks start {count(step // unit, noun)} apart, but each writes {first.size // unit}"
    elif same_line and not both_store and first.size == second.size == one.element:
        yield "if this line updates a shared value, it needs an atomic"
    elif first.block == second.block and not both_store and first.agent is not None and second.agent is not None:
        same_warp = first.agent // _WARP_SIZE == second.agent // _WARP_SIZE
        yield "asc_syncthreads() between the two would order them" + "; being in one warp does not" * same_warp
    elif {one.access, other.access} == {Access.VOLATILE_READ, Access.VOLATILE_WRITE} and not spec.orders_blocks:
        yield "volatile orders nothing by itself: the writer needs asc_threadfence() before it signals"


def _cache_line(first: Side, second: Side, part: str, region: Region) -> Finding:
    cached, other = sorted((first, second), key=lambda side: -side.place.access)
    name, access = cached.place.launch.kernel.name, cached.place.access
    rival = other.who if other.block != cached.block else f"its pipe {other.pipe}"
    flush = "DataCacheCleanAndInvalid"
    if access is Access.STALE_READ:
        message = f"{cached.who} of {name} may read {part} from its scalar cache, as it was before {rival} wrote it"
        what, hint = "reads it from a line that it had fetched earlier", f"{flush} before (1) drops the old line"
    elif access is Access.WRITE_BACK:
        store = f"the store of {cached.who} of {name} to {part}"
        message = f"{store} may still be in its scalar cache when {rival} needs it"
        what, hint = "stores it into its cache", f"{flush} after (1), and before what orders the two, writes it back"
    else:
        message = f"{cached.who} of {name} may write back a whole cache line over {part}, which {rival} writes"
        what = f"stores to other bytes of that {_LINE_BYTES}-byte line"
        hint = "give each core lines of its own, or store with WriteGmByPassDCache"
        hint = hint if other.block != cached.block else f"{flush} between the two keeps them apart"
    details = [
        Detail(f"(1) {cached.who} {what}{cached.how}", cached.place.stack),
        Detail(f"(2) {other.who} {other.place.access.verb} {part}{other.how}", other.place.stack),
    ]
    return Finding("cache-line", message, [*details, region.detail, Detail(f"help: {hint}")])
