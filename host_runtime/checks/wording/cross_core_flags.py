"""Cross-core flags that count too far, or that SyncAll takes for itself."""

from __future__ import annotations

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Finding


def _counts_too_far(scene: Scene, note: Note, region: Region) -> Candidate:
    flag, highest = note.numbers[:2]
    message = (
        f"cross-core flag {flag} of {scene.kernel} can be set {highest + 1} times before a block waits for it, "
        f"and it counts only to {highest}"
    )
    hint = f"spread the rounds over several flags, or let no block set a flag over {highest} rounds ahead of its waits"
    details = [Detail("it is set at", note.sides[0].site.stack), Detail(f"help: {hint}")]
    return scene.candidate(Finding("event-id", message, details), note.sides)


def _belongs_to_sync_all(scene: Scene, note: Note, region: Region) -> Candidate:
    (use, sync_all), (flag, first, last) = note.sides, note.numbers[:3]
    details = [
        Detail(f"(1) {use.site.api} uses flag {flag}", use.site.stack),
        Detail(f"(2) SyncAll uses flags {first} to {last}", sync_all.site.stack),
        Detail(f"help: take a flag from 0 to {first - 1}"),
    ]
    message = f"{scene.kernel} uses cross-core flag {flag}, which its SyncAll takes for itself"
    return scene.candidate(Finding("event-id", message, details), note.sides)


WORDINGS: Wordings = {"cross-core-count": _counts_too_far, "flag-of-sync-all": _belongs_to_sync_all}
