"""Judges a launch that has ended, from its workers' notes and footprints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from host_runtime.checks import notes, races, regions
from host_runtime.checks.allocations import Allocations, Tracked
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.log import Suspicion
from host_runtime.checks.notes import PIPES, Access, Note, Place, Side
from host_runtime.checks.regions import Region
from host_runtime.findings import Detail, Finding, count
from host_runtime.launches.launch import Launch
from workers.address_space import GM_BASE

_BLOCK_BYTES = 32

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

_USES = {
    "undefined-branch": "branches on",
    "undefined-address": "computes an address from",
    "undefined-store": "stores to {part}",
}

# By the checker's state of the bytes, when they were read.
_UNFENCED = 64
_STATES = {
    1: "which nothing had written",
    2: "which nothing had written since AllocTensor handed its buffer out again",
    3: "and on past the end of that buffer",
    4: "which nothing had written since a call was given it as sharedTmpBuffer or with isReuseSource",
    _UNFENCED: "which the same VF had stored from another register, with no LocalMemBar<VEC_STORE, VEC_LOAD> since",
}


class LaunchChecks:
    """`touched` has, for each allocation, what the launch did within its bounds."""

    def __init__(self, launch: Launch, allocations: Allocations) -> None:
        self._launch, self._allocations, self._name = launch, allocations, launch.kernel.name
        self._notes, self._footprints = notes.read(launch)
        self.touched: dict[Tracked, dict[Place, Footprint]] = defaultdict(dict)

    def suspicions(self) -> Iterator[Suspicion]:
        # Which blocks got to run before a fault stopped the others is a matter of timing.
        last_block = self._launch.faulty_block
        if last_block is None:
            while self._footprints:
                yield from self._sort_out(*self._footprints.popitem())
        if not self._launch.spec.orders_blocks and self._launch.blocks > 1:
            yield from self._races_between_blocks()
        for warning in self._launch.warnings():
            yield Suspicion(replace(warning, severity="error"), [warning.details[0].stack], kernels=[self._name])
        for note in self._notes:
            if last_block is None or note.sides[0].block <= last_block:
                yield from self._describe(note)

    def _suspect(self, finding: Finding, guilty: list[Side], *subjects: Hashable) -> Suspicion:
        rank = self._launch.id, guilty[0].block, guilty[0].address
        return Suspicion(finding, [side.place.stack for side in guilty], subjects or [None], [self._name], rank)

    def _region(self, address: int, note: Note | None = None) -> Region | None:
        if address < GM_BASE:
            return regions.of_ub(address, note.objects if note else (), self._launch)
        nearest = self._allocations.nearest(address)
        return regions.of_allocation(nearest[0], address, [self._launch]) if nearest else None

    def _sort_out(self, place: Place, footprint: Footprint) -> Iterator[Suspicion]:
        """A copy may use the padding that its allocation was rounded up by, as it can move no less."""
        index = 0
        while index < len(footprint) and (nearest := self._allocations.nearest(int(footprint.starts[index]))):
            tracked, border = nearest
            part = footprint[index : int(np.searchsorted(footprint.starts, border))]
            index += len(part)
            allocation = tracked.allocation
            is_copy = Side.in_block(place, 0, 0, 0).pipe.startswith("MTE")
            end = allocation.start + allocation.extent if is_copy else allocation.end
            if len(inside := part.clipped(allocation.start, end)):
                self.touched[tracked][place] = inside
            outside = part[(part.starts < allocation.start) | (part.ends > end)]
            if len(outside) and place.access is not Access.CACHED_LINE:
                address = int(outside.starts[0])
                address = address if address < allocation.start else max(address, end)
                block = part.blocks_at(address)[0]
                start, stop = part.extent(block, address)
                if not is_copy:
                    start, stop = (
                        (start, min(stop, allocation.start)) if address < allocation.start else (address, stop)
                    )
                region = regions.of_allocation(tracked, address, [self._launch])
                yield self._out_of_bounds(
                    Side.in_block(place, block, start, stop - start), region, address < allocation.start
                )

    def _out_of_bounds(self, side: Side, region: Region, is_before: bool) -> Suspicion:
        part = region.part(side.address, side.address + side.size, side.place.element)
        limit = "before its start" if is_before else f"past the end of its {region.length(side.place.element)}"
        details = [Detail(f"here{side.how}", side.place.stack), region.detail]
        if region.name == "dynamic UB":
            details += [Detail("its size is the launch's dynUBufSize"), *self._launch.launched_at()]
        finding = Finding(
            "out-of-bounds", f"{side.who} of {self._name} {side.place.access.verb} {part}, {limit}", details
        )
        return self._suspect(finding, [side], region.identity, side.place.frames)

    def _races_between_blocks(self) -> Iterator[Suspicion]:
        for tracked, touched in self.touched.items():
            for first, second, overlap, racing_bytes in races.between_blocks(touched):
                if not races.is_handshake(first.place, second.place):
                    region = regions.of_allocation(tracked, overlap[0], [self._launch])
                    yield races.describe(first, second, overlap, region, True, racing_bytes)

    def _describe(self, note: Note) -> Iterator[Suspicion]:
        side = note.sides[0]
        region = self._region(note.numbers[0] if note.kind == "past-buffer" else side.address, note)
        if region is None:
            return
        if note.kind.startswith("race-"):
            earlier, overlap = note.sides[1], (side.address, side.address + side.size)
            if not races.is_handshake(earlier.place, side.place):
                yield races.describe(earlier, side, overlap, region, side.address >= GM_BASE)
        elif note.kind == "unawaited-register":
            yield self._suspect(races.of_special_register(*note.sides), list(note.sides))
        elif note.kind == "past-buffer":
            start, end = note.numbers[:2]
            if (region.origin, region.end) != (start, end):
                name = "dynamic UB" if end == self._launch.spec.declared_end else "a tensor"
                region = Region((self._launch.kernel.key, start), name, start, end, Detail(""), is_named=False)
            yield self._out_of_bounds(side, region, side.address < start)
        elif note.kind == "freed-tensor":
            message = f"{side.who} of {self._name} uses a tensor from {region.name} after FreeTensor has given it back"
            details = [
                Detail("here", side.place.stack),
                Detail("it was freed at", note.sides[1].place.stack),
                region.detail,
            ]
            yield self._suspect(Finding("use-after-free", message, details), [side], region.identity)
        elif note.kind == "truncated-copy":
            yield self._truncated(side, *note.numbers[:2])
        elif note.kind in _USES:
            yield self._undefined(note, region)
        elif note.kind == "too-many-releases":
            message = (
                f"a block of {self._name} synchronised over {note.numbers[0]} times; later races in it can be missed"
            )
            yield Suspicion(Finding("pipe-race", message, self._launch.launched_at(), "warning"), [side.place.stack])
        else:
            yield self._leftover(note, region)

    def _truncated(self, side: Side, size: int, element: int) -> Suspicion:
        kept = size // _BLOCK_BYTES * _BLOCK_BYTES // element
        message = f"DataCopy is asked for {count(size // element, 'element')} and moves {kept}"
        details = [
            Detail(
                f"in {side.who} of {self._name}, as it drops what does not fill {_BLOCK_BYTES} bytes", side.place.stack
            ),
            Detail("help: DataCopyPad moves any number of bytes"),
        ]
        return self._suspect(Finding("truncated-copy", message, details), [side], None, self._launch.id)

    def _undefined(self, note: Note, region: Region) -> Suspicion:
        use, *read = note.sides
        action = _USES[note.kind].format(part=region.part(use.address, use.address + use.size, use.place.element))
        details = [Detail(f"here{use.how}", use.place.stack)]
        subjects: list[Hashable] = [self._launch.id]
        if not read:
            variables = [each for each, origin in self._launch.kernel.local_origins if origin % 128 == note.numbers[0]]
            if len(variables) == 1:
                details.append(
                    Detail(f"it comes from {variables[0].name}, declared with no value at", [variables[0].location])
                )
                subjects.insert(0, variables[0])
                stacks = [use.place.stack, [variables[0].location]]
            else:
                details.append(Detail("it comes from a local variable that was declared with no value"))
                stacks = [use.place.stack]
        else:
            (origin,), stacks = read, [use.place.stack, read[0].place.stack]
            source = self._region(origin.address, note) or region
            start = origin.address - (origin.address - source.origin) % origin.place.element
            part = source.part(start, start + origin.place.element, origin.place.element)
            text = f"it comes from a read of {part}, {_STATES[note.numbers[0]]}"
            details += [
                Detail(text, () if origin.place.stack == use.place.stack else origin.place.stack),
                source.detail,
            ]
            subjects = [source.identity, origin.place.frames, *subjects]
        flaw = "may not have been written yet" if read and note.numbers[0] == _UNFENCED else "was never written"
        # Which block's atomic comes first is a matter of timing.
        who = "an atomic" if use.place.access is Access.ATOMIC and use.address >= GM_BASE else use.who
        finding = Finding("uninitialized", f"{who} of {self._name} {action} a value that {flaw}", details)
        return Suspicion(finding, stacks, subjects, [self._name], (self._launch.id, use.block, use.address))

    def _leftover(self, note: Note, region: Region) -> Suspicion:
        side, (what, action, hint) = note.sides[0], _LEFTOVERS[note.kind]
        pipes = {"source": PIPES[note.numbers[0]], "to": PIPES[note.numbers[1]]} if note.kind == "flag-left-set" else {}
        details = [Detail(f"{side.who} {action} at", side.place.stack), *[Detail(f"help: {hint}")] * bool(hint)]
        message = f"{self._name} {what.format(*note.numbers, name=region.name, **pipes)}"
        return self._suspect(Finding("leftover-state", message, details), [side])
