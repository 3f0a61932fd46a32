"""Accesses of one SIMD VF that need a barrier between them."""

from __future__ import annotations

from dataclasses import replace

from host_runtime.checks import races
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings

# For each VfAccess (spmd/abi/pipe_order.h), its name in LocalMemBar and in asc_mem_bar.
_MEM_TYPES = ("VEC_STORE", "VEC_LOAD", "SCALAR_STORE", "SCALAR_LOAD")
_C_MEM_TYPES = ("VST", "VLD", "ST", "LD")


def _barrier(note: Note) -> str:
    source, destination = note.numbers[:2]
    if any(side.site.api.startswith("asc_") for side in note.sides):
        return f"asc_mem_bar({_C_MEM_TYPES[source]}_{_C_MEM_TYPES[destination]})"
    return f"LocalMemBar<MemType::{_MEM_TYPES[source]}, MemType::{_MEM_TYPES[destination]}>()"


def _race(note: Note, region: Region, hint: str) -> Candidate:
    later, earlier = note.sides
    race = races.describe(earlier, later, (later.address, later.address + later.size), region, in_gm=False, hint=hint)
    return replace(race, remedy="a barrier in the VF")


def _race_in_vf(scene: Scene, note: Note, region: Region) -> Candidate:
    return _race(note, region, f"in a VF, (2) may overtake (1), unless {_barrier(note)} comes between them")


def _doubt_in_vf(scene: Scene, note: Note, region: Region) -> Candidate:
    hint = (
        "only their one register orders these two loops, which the vendor's manual relies on in one place and warns "
        f"against in another; {_barrier(note)} between them is safe"
    )
    race = _race(note, region, hint)
    message = race.finding.message.replace("in no defined order", "perhaps in no defined order")
    return replace(race, finding=replace(race.finding, message=message, level="warning"))


WORDINGS: Wordings = {"race-in-vf": _race_in_vf, "doubt-in-vf": _doubt_in_vf}
