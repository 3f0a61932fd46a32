"""Turns the notes of a worker's checker into findings. Each module words the notes of one subject."""

from __future__ import annotations

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.wording import (
    bounds,
    core_modes,
    cross_core_flags,
    event_ids,
    leftovers,
    order,
    overflows,
    scratch_space,
    undefined_values,
    vf_order,
)
from host_runtime.checks.wording.scene import Scene

_WORDINGS = {
    **bounds.WORDINGS,
    **core_modes.WORDINGS,
    **cross_core_flags.WORDINGS,
    **event_ids.WORDINGS,
    **leftovers.WORDINGS,
    **order.WORDINGS,
    **overflows.WORDINGS,
    **scratch_space.WORDINGS,
    **undefined_values.WORDINGS,
    **vf_order.WORDINGS,
}


def describe(scene: Scene, note: Note) -> Candidate | None:
    region = scene.region(note.sides[0].address, note)
    return _WORDINGS[note.kind](scene, note, region) if region else None
