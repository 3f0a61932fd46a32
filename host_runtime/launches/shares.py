"""Which worker runs which blocks of a launch, and how many of the device's cores the launch holds."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from workers.protocol import Record, SliceResult


@dataclass
class Share:
    """One worker's part of a launch.

    `busy` is true while the worker runs a slice of it. `may_draw` is true while the worker may take more blocks from
    the launch's counter in GM. The last three fields serve the search for deadlocks.
    """

    cores: int = 0
    unstarted: range = range(0)
    may_draw: bool = False
    unfinished: int = 0
    started: int = 0
    busy: bool = False
    served_at: float = 0.0
    polling: bool = False
    epoch: int = 0
    asked_for_waits: bool = False
    waits: Iterable[Record] | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.unstarted or self.unfinished or self.may_draw)


def split(blocks: range, parts: int) -> list[range]:
    """Parts of nearly equal length, the longer ones first."""
    size, extra = divmod(len(blocks), parts)
    cuts = [index * size + min(index, extra) for index in range(parts + 1)]
    return [blocks[start:end] for start, end in itertools.pairwise(cuts)]


class Shares(ABC):
    """How a launch's blocks are shared among workers. `held` counts the cores that it has taken from its device."""

    def __init__(self, blocks: int, device_cores: int, workers: int) -> None:
        self._blocks, self._device_cores = blocks, device_cores
        self.per_worker = [Share() for _ in range(workers)]
        self.held = 0

    @abstractmethod
    def wanted(self) -> int:
        """How many more cores it could use now."""

    @abstractmethod
    def grant(self, cores: int, workers: Sequence[int]) -> None:
        """`workers` lists them all, the least loaded first."""

    def record(self, worker: int, result: SliceResult) -> None:
        share = self.per_worker[worker]
        share.started += result.started
        share.unstarted = share.unstarted[result.started :]
        share.unfinished, share.may_draw, share.polling = result.unfinished, result.may_draw, result.polling

    def claim(self, worker: int, is_occupied: Callable[[int], bool]) -> bool:
        """Whether that idle worker has something to run."""
        return self.per_worker[worker].has_work

    def unstarted(self) -> list[int]:
        return [block for share in self.per_worker for block in share.unstarted]

    def _release_idle_cores(self, share: Share) -> None:
        self.held -= share.cores - share.unfinished
        share.cores = share.unfinished


class IndependentShares(Shares):
    """For blocks that cannot wait for each other. A worker runs one at a time, so each worker needs one core.

    Each worker gets a range of blocks, and one that runs out takes the upper part of another's. A worker's checker
    reports when that worker reaches the end of its range. So a worker that has begun can lose all its remaining blocks
    only with `may_take_all`.
    """

    def __init__(self, blocks: int, device_cores: int, workers: int, may_take_all: bool) -> None:
        super().__init__(blocks, device_cores, workers)
        self._may_take_all = may_take_all

    def wanted(self) -> int:
        return min(self._blocks, len(self.per_worker)) - self.held

    def grant(self, cores: int, workers: Sequence[int]) -> None:
        if not self.held:
            rooms, ranges = split(range(self._device_cores), len(workers)), split(range(self._blocks), len(workers))
            for worker, room, blocks in zip(workers, rooms, ranges, strict=True):
                # Only blocks that are deadlocked stay, and the report names as many as would hold a core.
                self.per_worker[worker].cores, self.per_worker[worker].unstarted = len(room), blocks
        self.held += cores

    def record(self, worker: int, result: SliceResult) -> None:
        super().record(worker, result)
        giver = self.per_worker[worker]
        idle = [share for share in self.per_worker if not share.has_work and not share.busy]
        if idle and len(giver.unstarted) > 1 and not giver.unfinished:
            for share, part in zip([giver, *idle], split(giver.unstarted, len(idle) + 1), strict=True):
                share.unstarted = part

    def claim(self, worker: int, is_occupied: Callable[[int], bool]) -> bool:
        """It also takes the blocks of a worker that is running another launch."""
        if sum(share.busy for share in self.per_worker) >= self.held:
            return False
        own = self.per_worker[worker]
        for index, other in enumerate(self.per_worker):
            is_free = self._may_take_all or not other.started
            if is_free and not own.has_work and other.unstarted and not other.busy and is_occupied(index):
                own.unstarted, other.unstarted = other.unstarted, range(0)
        return own.has_work


class WaveShares(Shares):
    """For blocks that can wait for each other, where it matters which hold cores together.

    Only the first wave is shared out. Each core that comes free later draws the next block from a counter in GM, in
    the order that hardware would.
    """

    def __init__(self, blocks: int, device_cores: int, workers: int, next_to_draw: Callable[[], memoryview]) -> None:
        super().__init__(blocks, device_cores, workers)
        self._next_to_draw = next_to_draw

    def wanted(self) -> int:
        return max(min(self._device_cores - self.held, self._blocks - self._next_to_draw()[0]), 0)

    def grant(self, cores: int, workers: Sequence[int]) -> None:
        is_first = not self._next_to_draw()[0]
        for worker, part in zip(workers, split(range(cores), len(workers)), strict=True):
            share = self.per_worker[worker]
            share.cores += len(part)
            share.may_draw = bool(share.cores) and (not is_first or cores < self._blocks)
            if is_first:
                share.unstarted = part
        if is_first:
            self._next_to_draw()[0] = cores
        self.held += cores

    def record(self, worker: int, result: SliceResult) -> None:
        super().record(worker, result)
        if not self.per_worker[worker].unstarted and not result.may_draw:
            self._release_idle_cores(self.per_worker[worker])

    def unstarted(self) -> list[int]:
        return [*super().unstarted(), *range(self._next_to_draw()[0], self._blocks)]


class OneWorkerShares(Shares):
    """For a launch that needs one worker. Unless it `keeps_cores`, it holds only those that have a block."""

    def __init__(self, blocks: int, device_cores: int, workers: int, keeps_cores: bool) -> None:
        super().__init__(blocks, device_cores, workers)
        self._keeps_cores = keeps_cores
        self._own = Share(unstarted=range(blocks))

    def wanted(self) -> int:
        return max(min(self._device_cores, len(self._own.unstarted) + self._own.unfinished) - self.held, 0)

    def grant(self, cores: int, workers: Sequence[int]) -> None:
        if not any(share is self._own for share in self.per_worker):
            self.per_worker[workers[0]] = self._own
        self.held = self._own.cores = self.held + cores

    def record(self, worker: int, result: SliceResult) -> None:
        super().record(worker, result)
        if not self._keeps_cores or not self._own.unstarted:
            self._release_idle_cores(self._own)
