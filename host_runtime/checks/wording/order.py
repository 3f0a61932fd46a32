"""Accesses that nothing orders."""

from __future__ import annotations

from host_runtime.checks import races
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Finding
from workers.abi import (
    GM_BASE,
)


def _race(scene: Scene, note: Note, region: Region) -> Candidate | None:
    later, earlier = note.sides[:2]
    if races.is_polled_flag(earlier.site, later.site) or races.both_clear_workspace(earlier.site, later.site):
        return None
    overlap = later.address, later.address + later.size
    in_gm = later.address >= GM_BASE
    return races.describe(earlier, later, overlap, region, in_gm, unseen_by_shadow=scene.touched.values())


def _race_before_issue(scene: Scene, note: Note, region: Region) -> Candidate | None:
    """A scalar access, and an instruction that was issued after it."""
    earlier = note.sides[1].site
    return None if earlier.decides_a_poll and not earlier.access.stores else _race(scene, note, region)


def _race_across_read(scene: Scene, note: Note, region: Region) -> Candidate | None:
    """The later access comes after reads that have seen the earlier one."""
    return None if any(read.site.waits_for_value for read in note.sides[2:]) else _race(scene, note, region)


def _unawaited_register(scene: Scene, note: Note, region: Region) -> Candidate:
    return scene.candidate(races.of_special_register(*note.sides), note.sides)


def _too_many_releases(scene: Scene, note: Note, region: Region) -> Candidate:
    message = f"a block of {scene.kernel} synchronised over {note.numbers[0]} times; later races in it can be missed"
    finding = Finding("pipe-race", message, scene.launch.launched_at(), "warning")
    return Candidate(finding, [note.sides[0].site.stack])


WORDINGS: Wordings = {
    **dict.fromkeys(("race-in-block", "race-of-blocks"), _race),
    "race-before-issue": _race_before_issue,
    "race-across-read": _race_across_read,
    "unawaited-register": _unawaited_register,
    "too-many-releases": _too_many_releases,
}
