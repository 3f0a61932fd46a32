"""Finds kernels that rely on a mode which another kernel, or another of their own blocks, has left changed.

Method. Blocks note the modes that they use without setting them, those that they leave changed, and those that they
restore (workers/native/checker/checks/core_modes.h). Any block may get any core. So a mode that was left changed counts
for the whole device, until a launch with at least as many blocks restores it.

Source. The manual's page on InitSocState.

What it can miss. Launches are taken in the order in which they ended. A kernel that runs after another stream's only
by chance is reported only when it does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note, Side
from host_runtime.checks.wording import core_modes
from host_runtime.checks.wording.scene import Scene
from host_runtime.launches.launch import Launch
from workers.abi import CoreMode

NOTE_KINDS = ("mode-inherited", "mode-left", "modes-restored")


def _cores(launch: Launch) -> int:
    return min(launch.blocks, launch.device.cores)


def _by_mode(notes: Sequence[Note], kind: str) -> dict[CoreMode, Side]:
    """The lowest block's note stands for the others."""
    last_first = sorted((note for note in notes if note.kind == kind), key=lambda note: -note.sides[0].block)
    return {CoreMode(note.numbers[0]): note.sides[0] for note in last_first}


class InheritedModes:
    def __init__(self) -> None:
        self._setters: dict[int, dict[CoreMode, Side]] = defaultdict(dict)
        """For each device, the call that changed each mode that is not restored yet."""

    def candidates(self, scene: Scene, notes: Sequence[Note]) -> Iterator[Candidate]:
        launch, left = scene.launch, _by_mode(notes, "mode-left")
        setters = self._setters[launch.chip.index]
        inheritable = left | setters if launch.blocks > 1 else setters
        for mode, call in _by_mode(notes, "mode-inherited").items():
            if mode in inheritable:
                yield core_modes.inherited(scene, mode, call, inheritable[mode])
        restored = [note.numbers[0] for note in notes if note.kind == "modes-restored"]
        for mode, setter in list(setters.items()):
            is_set = mode in left or any(modes >> mode & 1 for modes in restored)
            if is_set and _cores(launch) >= _cores(setter.site.launch):
                del setters[mode]
        for mode, setter in left.items():
            setters.setdefault(mode, setter)
