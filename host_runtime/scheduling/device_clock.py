"""The device's logical time, which the timeouts of a program's waits count.

An NPU runs a launch's cores and lanes side by side, and the emulator runs them one after another, with checks beside
them. So a launch's work is divided by its width and by the emulator's own slowness. The result errs on the short
side: what ends in time on hardware ends in time here. Work is the workers' processor time, which the machine's load
does not change, or under a seed the engine's count of steps.

At that pace an endless kernel could take hours to reach a timeout. So once no block has ended for a long while, the
clock counts all the work, undivided.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from host_runtime.launches.launch import Launch
from workers.abi import WARP_SIZE


class Pace(NamedTuple):
    """For one way to run kernels. All but `slowness` are in nanoseconds of work.

    `start_up` is free in each launch, and `patience` is how long one may go with no block ending.
    """

    slowness: int
    start_up: int
    patience: int


PLAIN = Pace(slowness=10, start_up=20_000_000, patience=10_000_000_000)
OBSERVED = Pace(slowness=100, start_up=200_000_000, patience=60_000_000_000)
"""Under check or profile."""
SEEDED = Pace(slowness=1, start_up=0, patience=1 << 29)


@dataclass
class _WorkDone:
    """The work that has been done since the launch began, and since a block of it last ended."""

    work: int = 0
    work_since_block: int = 0
    blocks_ended: int = 0


def parallel_blocks(launch: Launch) -> int:
    return min(launch.blocks, launch.device.cores)


def _width(launch: Launch) -> int:
    """How many things hardware would do at once."""
    if launch.entry.per_thread:
        return parallel_blocks(launch) * min(math.prod(launch.spec.threads), WARP_SIZE)
    return parallel_blocks(launch) * (WARP_SIZE if launch.entry.uses_simt else 1)


def _pace(launch: Launch) -> Pace:
    if launch.spec.seed is not None:
        return SEEDED
    return OBSERVED if launch.spec.checked or launch.spec.profile else PLAIN


class DeviceClock:
    def __init__(self) -> None:
        self.nanoseconds = 0
        self._work_done: dict[Launch, _WorkDone] = {}

    def count_work(self, launches: Sequence[Launch], work: Sequence[int]) -> None:
        """`work` is what each busy worker has done since the last call, for these launches, none of which is stuck."""
        if not launches or not work:
            return
        accounts = {launch: self._update(launch, max(work)) for launch in launches}
        if all(account.work_since_block > _pace(launch).patience for launch, account in accounts.items()):
            self.nanoseconds += max(work)
        elif all(account.work > _pace(launch).start_up for launch, account in accounts.items()):
            self.nanoseconds += sum(work) // sum(_width(launch) * _pace(launch).slowness for launch in launches)

    def _update(self, launch: Launch, work: int) -> _WorkDone:
        account = self._work_done.setdefault(launch, _WorkDone())
        ended = sum(share.started - share.unfinished for share in launch.shares.per_worker)
        account.work += work
        account.work_since_block = account.work_since_block + work if ended == account.blocks_ended else 0
        account.blocks_ended = ended
        return account

    def forget(self, launch: Launch) -> None:
        self._work_done.pop(launch, None)
