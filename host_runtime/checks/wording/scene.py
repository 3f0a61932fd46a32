"""What the wording of any note needs to know of its launch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from host_runtime.checks import regions
from host_runtime.checks.allocations import Allocations, TrackedAllocation
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import AccessSite, Note, Side
from host_runtime.checks.regions import Region
from host_runtime.findings import Finding
from host_runtime.launches.launch import Launch
from workers.abi import GM_BASE


@dataclass(frozen=True)
class Scene:
    """`touched` has what the launch did to each allocation."""

    launch: Launch
    allocations: Allocations
    touched: Mapping[TrackedAllocation, Mapping[AccessSite, Footprint]]

    @property
    def kernel(self) -> str:
        return self.launch.kernel.name

    def candidate(self, finding: Finding, guilty: Sequence[Side], *subjects: Hashable) -> Candidate:
        rank = self.launch.id, guilty[0].block, guilty[0].address
        return Candidate(finding, [side.site.stack for side in guilty], subjects or [None], [self.kernel], rank)

    def passing(self, quantity: int) -> str:
        """For the compiler's number of an argument, a phrase such as "passes DataCopy a count"."""
        call, role = self.launch.kernel.quantities[quantity]
        return f"passes {call} {'an' if role == 'offset' else 'a'} {role}"

    def region(self, address: int, note: Note | None = None) -> Region | None:
        """The memory that the program knows at that address. None only in GM, if there is no allocation at all."""
        if address < GM_BASE:
            return regions.of_ub(address, note.objects if note else (), self.launch)
        nearest = self.allocations.nearest(address)
        return regions.of_allocation(nearest[0], address, [self.launch]) if nearest else None


Wordings = Mapping[str, Callable[[Scene, Note, Region], Candidate | None]]
"""For each kind of note, the function that words it. The region holds its first access. None means no mistake."""
