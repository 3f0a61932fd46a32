"""The search for races between blocks that nothing can order, and the wording of all races within a launch.

Method. If a kernel has nothing with which its blocks could order each other, then any two conflicting accesses to a
byte from different blocks are a race. So no clocks are needed: for each pair of call stacks whose accesses conflict,
this looks for a byte that their footprints touch from different blocks. All other launches run on one worker, whose
checker finds their races with vector clocks.

Source. The rule for a conflict is the usual one, that at least one access stores and they are not both synchronising.
The search is our own.

What it can miss. A flag that a loop polls is not reported with the store that ends the loop, though the data
behind it is. See also `footprints`.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from host_runtime.checks import footprints, harmless_races
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import AccessSite, Side, conflict, verb_of
from host_runtime.checks.regions import Region
from host_runtime.device import MAX_BLOCKS
from host_runtime.findings import Detail, Extent, Finding, count
from workers.abi import WARP_SIZE, Access

_LINE_BYTES = 64

Overlap = tuple[int, int]


def between_blocks(touched: Mapping[AccessSite, Footprint]) -> Iterator[tuple[Side, Side, Overlap, int]]:
    """For each pair of sites that race in one allocation: its lowest bytes and blocks, and how many bytes race."""
    sites = sorted(touched, key=lambda site: (site.frames, site.access))
    for one, other in itertools.combinations_with_replacement(sites, 2):
        first, second = touched[one], touched[other]
        if (
            not conflict(one.access, other.access)
            or first.starts[0] >= second.ends.max()
            or second.starts[0] >= first.ends.max()
        ):
            continue
        if shared := footprints.shared_between_blocks(first, second):
            address = shared.low
            pairs = itertools.product(first.blocks_at(address)[:2], second.blocks_at(address)[:2])
            blocks = min((pair for pair in pairs if pair[0] != pair[1]), key=lambda pair: (sorted(pair), pair))
            extents = first.extent(blocks[0], address), second.extent(blocks[1], address)
            sides = [
                Side.in_block(site, block, start, end - start)
                for site, block, (start, end) in zip((one, other), blocks, extents, strict=True)
            ]
            overlap = address, min(end for _, end in extents)
            lower, higher = sorted(sides, key=lambda side: side.block)
            yield lower, higher, overlap, int((shared.ends - shared.starts).sum())


def is_polled_flag(one: AccessSite, other: AccessSite) -> bool:
    """Whether one is a loop that polls a flag, and the other a store that may raise it."""
    return (one.may_raise_flag and other.polls) or (other.may_raise_flag and one.polls)


def both_clear_workspace(one: AccessSite, other: AccessSite) -> bool:
    """Whether they are the line at which each block clears the whole workspace of a software SyncAll."""
    clearing = one.relations.clearing
    return bool(clearing) and one.stack == other.stack and any(site.stack == one.stack for site in clearing)


def verbs_of_race(first: Access, second: Access) -> str:
    if not first.stores:
        return "read and write"
    return "both write" if second.stores else "write and read"


def describe(
    first: Side,
    second: Side,
    overlap: Overlap,
    region: Region,
    in_gm: bool,
    racing_bytes: int = 0,
    hint: str = "",
    unseen_by_shadow: Iterable[harmless_races.Touched] = (),
) -> Candidate:
    """In one block, `first` is the one that ran first. A `hint` takes the place of the usual one."""
    launch, element = first.site.launch, max(first.site.element, second.site.element)
    part = region.part(*overlap, element)
    if first.site.access.is_of_cache or second.site.access.is_of_cache:
        cached, other = sorted((first, second), key=lambda side: -side.site.access)
        at_issue = Extent("at risk:", *overlap)
        extents = _line_of(cached, overlap, region), other.extent("(2) ")
        finding = _cache_line(cached, other, part, region)
    else:
        at_issue, extents = Extent("the race is on", *overlap), (first.extent("(1) "), second.extent("(2) "))
        details = [
            Detail(
                f"({number}) {side.who} {verb_of(side.site.access)} "
                f"{region.part(side.address, side.address + side.size, element)}{side.how}",
                side.site.stack,
            )
            for number, side in enumerate((first, second), 1)
        ]
        details.append(region.detail)
        if (more := racing_bytes - (overlap[1] - overlap[0])) > 0:
            details.append(Detail(f"also: {count(more, 'more byte')} of it, at these lines"))
        if hint := hint or next(_hints(first, second, region), ""):
            details.append(Detail(f"help: {hint}"))
        parties, kind = _parties(first, second, in_gm)
        action = verbs_of_race(first.site.access, second.site.access)
        finding = Finding(kind, f"{parties} of {launch.kernel.name} {action} {part}, in no defined order", details)
    rank = (
        launch.id,
        first.block,
        overlap[0] - region.origin,
        second.block,
        -first.site.access.stores - second.site.access.stores,
    )
    return Candidate(
        replace(finding, picture=region.picture(element, at_issue, *extents)),
        [first.site.stack, second.site.stack],
        [region.identity],
        [launch.kernel.name],
        rank,
        frozenset([first.site.access, second.site.access]),
        is_harmless=functools.partial(harmless_races.is_harmless, first, second, in_gm, unseen_by_shadow),
    )


def of_special_register(write: Side, read: Side) -> Finding:
    name = write.site.launch.kernel.name
    message = f"pipes V and S in block {write.block} of {name} write and read a special register, in no defined order"
    hint = _flag_between("V", "S", read.site.api.startswith("asc_"))
    details = [
        Detail(f"(1) {write.who} leaves a result there{write.how}", write.site.stack),
        Detail(f"(2) {read.who} reads it{read.how}", read.site.stack),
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
    if first.pipe != second.pipe:
        return f"pipes {first.pipe} and {second.pipe} in block {first.block}", "pipe-race"
    work = "instructions" if first.pipe == "V" else "copies"
    return f"two {work} on pipe {first.pipe} in block {first.block}", "pipe-race"


def _vector_barrier(one: AccessSite, other: AccessSite) -> str:
    if one.api.startswith("asc_") or other.api.startswith("asc_"):
        barrier, reason = "asc_sync_pipe(PIPE_V)", "the compiler adds none for calls on pointers"
    else:
        barrier, reason = "PipeBarrier<PIPE_V>()", "the compiler adds none under --cce-auto-sync=off"
    return f"on this chip vector instructions overlap, unless {barrier} comes between them; {reason}"


def _hints(first: Side, second: Side, region: Region) -> Iterator[str]:
    one, other, spec = first.site, second.site, first.site.launch.spec
    both_store = one.access.stores and other.access.stores
    same_line = one.stack[0] == other.stack[0]
    if "SyncAll" in (one.api, other.api):
        yield "clear the workspace before the launch, or all of it in every block before its first use, and not again"
    elif {one.api, other.api} & {"IBSet", "IBWait"}:
        yield "clear the workspace before the launch, or put a SyncAll between the clearing and any IBSet or IBWait"
    elif first.block == second.block and not (first.is_thread and second.is_thread):
        in_c_api = any(site.api.startswith(("asc_copy_", "asc_ndim_")) for site in (one, other))
        if first.pipe == second.pipe == "V":
            yield _vector_barrier(one, other)
        elif first.pipe == second.pipe:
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
        same_warp = first.agent // WARP_SIZE == second.agent // WARP_SIZE
        hint = "asc_syncthreads() between the two would order them"
        yield f"{hint}; being in one warp does not" if same_warp else hint
    elif {one.access, other.access} == {Access.VOLATILE_READ, Access.VOLATILE_WRITE} and not spec.orders_blocks:
        yield "volatile orders nothing by itself: the writer needs asc_threadfence() before it signals"
    elif spec.polls and not one.polls and not other.polls:
        yield from _hints_for_flag(first if one.access.stores else second)


def _hints_for_flag(store: Side) -> Iterator[str]:
    if store.pipe == "MTE3":
        yield (
            "a flag hands this copy over only if it is raised after PipeBarrier<PIPE_MTE3>, which a scalar flag must "
            "follow with DataSyncBarrier<MemDsbT::DDR>, and if the reader has seen it before it reads"
        )
    elif store.pipe == "S" and store.site.access is Access.VOLATILE_WRITE:
        yield "a flag hands this store over only if DataSyncBarrier<MemDsbT::DDR> comes between the two"


def _line_of(cached: Side, overlap: Overlap, region: Region) -> Extent:
    """As much of it as lies in the region."""
    start, end = overlap[0] // _LINE_BYTES * _LINE_BYTES, -(-overlap[1] // _LINE_BYTES) * _LINE_BYTES
    start, end = max(start, min(region.origin, overlap[0])), min(end, max(region.end, overlap[1]))
    return Extent(f"(1) {cached.who} has cached the line with", start, end)


def _cache_line(cached: Side, other: Side, part: str, region: Region) -> Finding:
    name, access = cached.site.launch.kernel.name, cached.site.access
    rival = other.who if other.block != cached.block else f"its pipe {other.pipe}"
    flush = "DataCacheCleanAndInvalid"
    if access is Access.STALE_READ and cached.pipe == "V":
        message = (
            f"threads in {cached.who} of {name} may read {part} from their DCache, as it was before {rival} wrote it"
        )
        what = "reads it from a line that one of its threads had used earlier"
        hint = "read it with asc_ldcg or through a volatile pointer, or call asc_dcci_single or asc_dcci_entire first"
    elif access is Access.STALE_READ:
        message = f"{cached.who} of {name} may read {part} from its scalar cache, as it was before {rival} wrote it"
        what, hint = "reads it from a line that it had fetched earlier", f"{flush} before (1) drops the old line"
    elif access is Access.WRITE_BACK:
        store = f"the store of {cached.who} of {name} to {part}"
        message = f"{store} may still be in its scalar cache when {rival} needs it"
        what, hint = "stores it into its cache", f"{flush} after (1), and before what orders the two, writes it back"
    else:
        message = f"{cached.who} of {name} may write back a whole cache line over {part}, which {rival} writes"
        what = f"stores to other bytes of that {_LINE_BYTES}-byte line"
        if other.block == cached.block:
            hint = f"{flush} between the two keeps them apart"
        else:
            hint = "give each core lines of its own, or store with WriteGmByPassDCache"
    details = [
        Detail(f"(1) {cached.who} {what}{cached.how}", cached.site.stack),
        Detail(f"(2) {other.who} {verb_of(other.site.access)} {part}{other.how}", other.site.stack),
    ]
    return Finding("cache-line", message, [*details, region.detail, Detail(f"help: {hint}")])
