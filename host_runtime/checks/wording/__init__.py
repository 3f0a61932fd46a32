"""Turns the notes of a worker's checker into findings. Each module words the notes of one subject."""

from __future__ import annotations

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.wording import (
    bounds,
    cross_core_flags,
    leftovers,
    order,
    overflows,
    undefined_values,
    vf_order,
)
from host_runtime.checks.wording.scene import Scene

_WORDINGS = {
    **bounds.WORDINGS,
    **cross_core_flags.WORDINGS,
    **leftovers.WORDINGS,
    **order.WORDINGS,
    **overflows.WORDINGS,
    **undefined_values.WORDINGS,
    **vf_order.WORDINGS,
}


def describe(scene: Scene, note: Note) -> Candidate | None:
    region = scene.region(note.sides[0].address, note)
    return _WORDINGS[note.kind](scene, note, region) if region else None
