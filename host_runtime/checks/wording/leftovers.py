"""State that a block leaves behind."""

from __future__ import annotations

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Finding
from workers.abi import (
    PIPE_NAMES,
)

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


def _leftover(scene: Scene, note: Note, region: Region) -> Candidate:
    side, (what, action, hint) = note.sides[0], _LEFTOVERS[note.kind]
    pipes = {}
    if note.kind == "flag-left-set":
        pipes = {"source": PIPE_NAMES[note.numbers[0]], "to": PIPE_NAMES[note.numbers[1]]}
    details = [Detail(f"{side.who} {action} at", side.site.stack)]
    if hint:
        details.append(Detail(f"help: {hint}"))
    message = f"{scene.kernel} {what.format(*note.numbers, name=region.name, **pipes)}"
    return scene.candidate(Finding("leftover-state", message, details), [side])


WORDINGS: Wordings = dict.fromkeys(_LEFTOVERS, _leftover)
