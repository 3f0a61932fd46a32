"""Checks a launch that has ended, from the notes and the footprints of its workers.

Method. A note is a mistake that a worker's checker has found, and only needs `wording`. A footprint is the set of
bytes of GM that one call stack touched. Each is split among the nearest allocations. What lies outside its allocation
is out of bounds, and what lies inside goes to the search for races between blocks (`races`).

Source. The rules follow from the vendor's manual. The use of footprints is our own.

What it can miss. After a fault, the footprints are ignored, and so are the notes of later blocks, because which blocks
got to run is a matter of timing. A copy may use the padding by which its allocation was rounded up. An overrun that
lands inside another allocation passes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from host_runtime.checks import inherited_modes, notes, races, regions, wording
from host_runtime.checks.allocations import Allocations, TrackedAllocation
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import AccessSite, Side
from host_runtime.checks.wording import bounds
from host_runtime.checks.wording.scene import Scene
from host_runtime.findings import PORTABILITY
from host_runtime.launches.launch import Launch
from workers.abi import (
    Access,
)


class LaunchChecks:
    """`touched` has, for each allocation, what the launch did within its bounds."""

    def __init__(self, launch: Launch, allocations: Allocations, modes: inherited_modes.InheritedModes) -> None:
        self._modes = modes
        self._launch, self._allocations, self._name = launch, allocations, launch.kernel.name
        self._notes, self._footprints, self.orders = notes.read(launch)
        self.touched: dict[TrackedAllocation, dict[AccessSite, Footprint]] = defaultdict(dict)
        self._scene = Scene(launch, allocations, self.touched)

    def candidates(self) -> Iterator[Candidate]:
        # Which blocks got to run before a fault stopped the others is a matter of timing.
        last_block = self._launch.faulty_block
        if last_block is None:
            while self._footprints:
                yield from self._split_by_allocation(*self._footprints.popitem())
        if not self._launch.spec.orders_blocks and self._launch.blocks > 1:
            yield from self._races_between_blocks()
        for warning in self._launch.warnings():
            finding = warning if warning.kind == PORTABILITY else replace(warning, level="error")
            yield Candidate(finding, [warning.details[0].stack], kernels=[self._name])
        certain = [note for note in self._notes if last_block is None or note.sides[0].block <= last_block]
        yield from self._modes.candidates(self._scene, certain)
        for note in certain:
            if note.kind not in inherited_modes.NOTE_KINDS and (candidate := wording.describe(self._scene, note)):
                yield candidate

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
                yield bounds.out_of_bounds(
                    self._scene, Side.in_block(site, block, start, stop - start), region, is_before
                )

    def _races_between_blocks(self) -> Iterator[Candidate]:
        for tracked, touched in self.touched.items():
            for first, second, overlap, racing_bytes in races.between_blocks(touched):
                if not races.is_polled_flag(first.site, second.site):
                    region = regions.of_allocation(tracked, overlap[0], [self._launch])
                    yield races.describe(first, second, overlap, region, True, racing_bytes)
