"""Accesses of one SIMD VF that need a barrier between them."""

from __future__ import annotations

from host_runtime.checks import races
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings

# For each VfAccess (spmd/abi/pipe_order.h), its name in LocalMemBar and in asc_mem_bar.
_MEM_TYPES = ("VEC_STORE", "VEC_LOAD", "SCALAR_STORE", "SCALAR_LOAD")
_C_MEM_TYPES = ("VST", "VLD", "ST", "LD")


def _race_in_vf(scene: Scene, note: Note, region: Region) -> Candidate:
    later, earlier = note.sides
    source, destination, has_one_register, _ = note.numbers
    if any(side.site.api.startswith("asc_") for side in note.sides):
        barrier = f"asc_mem_bar({_C_MEM_TYPES[source]}_{_C_MEM_TYPES[destination]})"
    else:
        barrier = f"LocalMemBar<MemType::{_MEM_TYPES[source]}, MemType::{_MEM_TYPES[destination]}>()"
    hint = f"in a VF, (2) may overtake (1), unless {barrier} comes between them"
    if has_one_register:
        hint += "; using one register does not order two loops"
    return races.describe(earlier, later, (later.address, later.address + later.size), region, in_gm=False, hint=hint)


WORDINGS: Wordings = {"race-in-vf": _race_in_vf}
