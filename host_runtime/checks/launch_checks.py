"""Checks a launch that has ended, from the notes and the footprints of its workers.

Method. A note is a mistake that a worker's checker has found, and only needs wording here. A footprint is the set of
bytes of GM that one call stack touched. Each is split among the nearest allocations. What lies outside its allocation
is out of bounds, and what lies inside goes to the search for races between blocks (`races`).

Source. The rules follow from the vendor's manual. The use of footprints is our own.

What it can miss. After a fault, the footprints are ignored, and so are the notes of later blocks, because which blocks
got to run is a matter of timing. A copy may use the padding by which its allocation was rounded up. An overrun that
lands inside another allocation passes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from host_runtime.checks import notes, races, regions
from host_runtime.checks.allocations import Allocations, TrackedAllocation
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import AccessSite, Note, Side
from host_runtime.checks.regions import Region
from host_runtime.findings import Detail, Finding, count
from host_runtime.launches.launch import Launch
from workers.abi import (
    GM_BASE,
    LOCAL_ORIGINS,
    NEVER_WRITTEN,
    PAST_BUFFER,
    PIPE_NAMES,
    REUSED,
    UNFENCED,
    USED_AS_SCRATCH,
    Access,
)

_BLOCK_BYTES = 32

# For each kind of state that a block leaves behind: what it is, what the guilty line does, and a hint.
_LEFTOVERS = {
    "atomic-left-on": (
        "ends with a DMA atomic mode still on, which the next kernel on that core inherits",
        "turns it on",
        "DisableDmaAtomic turns it off",
    ),
    "flag-left-set": (
        "ends with the flag {source}_{to}({2}) set, which a later kernel's WaitFlag would take for its own",
        "last sets it",
        "each SetFlag needs its WaitFlag",
    ),
    "mutex-left-locked": ("ends with mutex {0} locked", "locks it", "each Lock needs its Unlock"),
    "tensor-not-freed": ("ends without FreeTensor of a tensor from {name}", "allocates it", ""),
}

_UNDEFINED_USES = {
    "undefined-branch": "branches on",
    "undefined-address": "computes an address from",
    "undefined-store": "stores to {part}",
}

# Why bytes were undefined, by the state that the checker had for them when they were read.
_STATES = {
    NEVER_WRITTEN: "which nothing had written",
    REUSED: "which nothing had written since AllocTensor handed its buffer out again",
    PAST_BUFFER: "and on past the end of that buffer",
    USED_AS_SCRATCH: "which nothing had written since a call was given it as sharedTmpBuffer or with isReuseSource",
    UNFENCED: "which the same VF had stored from another register, with no LocalMemBar<VEC_STORE, VEC_LOAD> since",
}


class LaunchChecks:
    """`touched` has, for each allocation, what the launch did within its bounds."""

    def __init__(self, launch: Launch, allocations: Allocations) -> None:
        self._launch, self._allocations, self._name = launch, allocations, launch.kernel.name
        self._notes, self._footprints, self.orders = notes.read(launch)
        self.touched: dict[TrackedAllocation, dict[AccessSite, Footprint]] = defaultdict(dict)

    def candidates(self) -> Iterator[Candidate]:
        # Which blocks got to run before a fault stopped the others is a matter of timing.
        last_block = self._launch.faulty_block
        if last_block is None:
            while self._footprints:
                yield from self._split_by_allocation(*self._footprints.popitem())
        if not self._launch.spec.orders_blocks and self._launch.blocks > 1:
            yield from self._races_between_blocks()
        for warning in self._launch.warnings():
            yield Candidate(replace(warning, severity="error"), [warning.details[0].stack], kernels=[self._name])
        for note in self._notes:
            if last_block is None or note.sides[0].block <= last_block:
                yield from self._describe(note)

    def _candidate(self, finding: Finding, guilty: list[Side], *subjects: Hashable) -> Candidate:
        rank = self._launch.id, guilty[0].block, guilty[0].address
        return Candidate(finding, [side.site.stack for side in guilty], subjects or [None], [self._name], rank)

    def _region(self, address: int, note: Note | None = None) -> Region | None:
        if address < GM_BASE:
            return regions.of_ub(address, note.objects if note else (), self._launch)
        nearest = self._allocations.nearest(address)
        return regions.of_allocation(nearest[0], address, [self._launch]) if nearest else None

    def _split_by_allocation(self, site: AccessSite, footprint: Footprint) -> Iterator[Candidate]:
        """Adds what is in bounds to `touched`, and yields the rest. A copy may also use an allocation's padding."""
        index = 0
        while index < len(footprint) and (nearest := self._allocations.nearest(int(footprint.starts[index]))):
            tracked, border = nearest
            part = footprint[index : int(np.searchsorted(footprint.starts, border))]
            index += len(part)
            allocation = tracked.allocation
            is_copy = Side.in_block(site, 0, 0, 0).pipe.startswith("MTE")
            end = allocation.start + allocation.extent if is_copy else allocation.end
            if len(inside := part.clipped(allocation.start, end)):
                self.touched[tracked][site] = inside
            outside = part[(part.starts < allocation.start) | (part.ends > end)]
            if len(outside) and site.access is not Access.CACHED_LINE:
                address = int(outside.starts[0])
                address = address if address < allocation.start else max(address, end)
                block = part.blocks_at(address)[0]
                start, stop = part.extent(block, address)
                is_before = address < allocation.start
                if not is_copy:  # a copy is shown whole, and other accesses only where they are out of bounds
                    if is_before:
                        stop = min(stop, allocation.start)
                    else:
                        start = address
                region = regions.of_allocation(tracked, address, [self._launch])
                yield self._out_of_bounds(Side.in_block(site, block, start, stop - start), region, is_before)

    def _out_of_bounds(self, side: Side, region: Region, is_before: bool) -> Candidate:
        part = region.part(side.address, side.address + side.size, side.site.element)
        limit = "before its start" if is_before else f"past the end of its {region.length(side.site.element)}"
        details = [Detail(f"here{side.how}", side.site.stack), region.detail]
        if region.name == "dynamic UB":
            details += [Detail("its size is the launch's dynUBufSize"), *self._launch.launched_at()]
        finding = Finding(
            "out-of-bounds", f"{side.who} of {self._name} {notes.verb_of(side.site.access)} {part}, {limit}", details
        )
        return self._candidate(finding, [side], region.identity, side.site.frames)

    def _races_between_blocks(self) -> Iterator[Candidate]:
        for tracked, touched in self.touched.items():
            for first, second, overlap, racing_bytes in races.between_blocks(touched):
                if not races.is_polled_flag(first.site, second.site):
                    region = regions.of_allocation(tracked, overlap[0], [self._launch])
                    yield races.describe(first, second, overlap, region, True, racing_bytes)

    def _describe(self, note: Note) -> Iterator[Candidate]:
        side = note.sides[0]
        region = self._region(note.numbers[0] if note.kind == "past-buffer" else side.address, note)
        if region is None:
            return
        if note.kind.startswith("race-"):
            earlier, overlap = note.sides[1], (side.address, side.address + side.size)
            if not races.is_polled_flag(earlier.site, side.site):
                yield races.describe(earlier, side, overlap, region, side.address >= GM_BASE)
        elif note.kind == "unawaited-register":
            yield self._candidate(races.of_special_register(*note.sides), list(note.sides))
        elif note.kind == "past-buffer":
            start, end = note.numbers[:2]
            if (region.origin, region.end) != (start, end):
                name = "dynamic UB" if end == self._launch.spec.declared_end else "a tensor"
                region = Region((self._launch.kernel.key, start), name, start, end, Detail(""), is_named=False)
            yield self._out_of_bounds(side, region, side.address < start)
        elif note.kind == "freed-tensor":
            message = f"{side.who} of {self._name} uses a tensor from {region.name} after FreeTensor has given it back"
            details = [
                Detail("here", side.site.stack),
                Detail("it was freed at", note.sides[1].site.stack),
                region.detail,
            ]
            yield self._candidate(Finding("use-after-free", message, details), [side], region.identity)
        elif note.kind == "truncated-copy":
            yield self._truncated(side, *note.numbers[:2])
        elif note.kind in _UNDEFINED_USES:
            yield self._undefined(note, region)
        elif note.kind == "too-many-releases":
            message = (
                f"a block of {self._name} synchronised over {note.numbers[0]} times; later races in it can be missed"
            )
            yield Candidate(Finding("pipe-race", message, self._launch.launched_at(), "warning"), [side.site.stack])
        else:
            yield self._leftover(note, region)

    def _truncated(self, side: Side, size: int, element: int) -> Candidate:
        kept = size // _BLOCK_BYTES * _BLOCK_BYTES // element
        message = f"DataCopy is asked for {count(size // element, 'element')} and moves {kept}"
        details = [
            Detail(
                f"in {side.who} of {self._name}, as it drops what does not fill {_BLOCK_BYTES} bytes", side.site.stack
            ),
            Detail("help: DataCopyPad moves any number of bytes"),
        ]
        return self._candidate(Finding("truncated-copy", message, details), [side], None, self._launch.id)

    def _undefined(self, note: Note, region: Region) -> Candidate:
        use, *read = note.sides
        action = _UNDEFINED_USES[note.kind].format(
            part=region.part(use.address, use.address + use.size, use.site.element)
        )
        details = [Detail(f"here{use.how}", use.site.stack)]
        subjects: list[Hashable] = [self._launch.id]
        if not read:
            origins = self._launch.kernel.local_origins
            variables = [variable for variable, origin in origins if origin - LOCAL_ORIGINS == note.numbers[0]]
            if len(variables) == 1:
                details.append(
                    Detail(f"it comes from {variables[0].name}, declared with no value at", [variables[0].location])
                )
                subjects.insert(0, variables[0])
                stacks = [use.site.stack, [variables[0].location]]
            else:
                details.append(Detail("it comes from a local variable that was declared with no value"))
                stacks = [use.site.stack]
        else:
            (origin,), stacks = read, [use.site.stack, read[0].site.stack]
            source = self._region(origin.address, note) or region
            start = origin.address - (origin.address - source.origin) % origin.site.element
            part = source.part(start, start + origin.site.element, origin.site.element)
            text = f"it comes from a read of {part}, {_STATES[note.numbers[0]]}"
            details += [Detail(text, () if origin.site.stack == use.site.stack else origin.site.stack), source.detail]
            subjects = [source.identity, origin.site.frames, *subjects]
        flaw = "may not have been written yet" if read and note.numbers[0] == UNFENCED else "was never written"
        # Which block's atomic comes first is a matter of timing.
        who = "an atomic" if use.site.access is Access.ATOMIC and use.address >= GM_BASE else use.who
        finding = Finding("uninitialized", f"{who} of {self._name} {action} a value that {flaw}", details)
        return Candidate(finding, stacks, subjects, [self._name], (self._launch.id, use.block, use.address))

    def _leftover(self, note: Note, region: Region) -> Candidate:
        side, (what, action, hint) = note.sides[0], _LEFTOVERS[note.kind]
        pipes = {}
        if note.kind == "flag-left-set":
            pipes = {"source": PIPE_NAMES[note.numbers[0]], "to": PIPE_NAMES[note.numbers[1]]}
        details = [Detail(f"{side.who} {action} at", side.site.stack)]
        if hint:
            details.append(Detail(f"help: {hint}"))
        message = f"{self._name} {what.format(*note.numbers, name=region.name, **pipes)}"
        return self._candidate(Finding("leftover-state", message, details), [side])
