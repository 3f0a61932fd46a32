"""Which node of a cluster runs which blocks. Moving blocks there means moving their data.

As for all Shares, a worker here is what a link stands for. On a cluster that is a whole node.
"""

from __future__ import annotations

import itertools
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from host_runtime.gm.memory import Allocation
from host_runtime.launches.shares import Shares, split
from workers.protocol import SliceResult

_MOVED_BYTES_PER_S = 200e6
_OCCUPIED_PATIENCE_S = 1.0
_LEAST_GAIN_S = 0.02
_LEAST_GAIN_OF_A_MOVE = 0.3
"""As a part of the launch's time so far. Less is put down to noise, and is not worth moving data for."""

Layout = Sequence[tuple[float, int]]
"""Where in a launch each run of blocks ends, from 0 to 1, and the worker that ran it."""


class History:
    """The layout of the last launch that was given each allocation. With none, nodes share by their workers."""

    def __init__(self, team_sizes: Sequence[int]) -> None:
        ends = [workers / sum(team_sizes) for workers in itertools.accumulate(team_sizes)]
        self._by_size = [(end, node) for node, end in enumerate(ends)] if len(set(team_sizes)) > 1 else None
        self._layouts: weakref.WeakKeyDictionary[Allocation, Layout] = weakref.WeakKeyDictionary()

    def find(self, allocations: Iterable[Allocation]) -> Layout | None:
        known = [allocation for allocation in allocations if allocation in self._layouts]
        return self._layouts[max(known, key=lambda allocation: allocation.size)] if known else self._by_size

    def note(self, allocations: Iterable[Allocation], layout: Layout) -> None:
        self._layouts.update(dict.fromkeys(allocations, layout))


class ClusterShares(Shares):
    """Blocks go where `layout` says, and on to idle workers if that pays.

    Each worker has a queue of ranges, of which its share holds the first. `may_take_all` is as for `IndependentShares`.
    """

    def __init__(
        self, blocks: int, device_cores: int, workers: int, layout: Layout | None, data_bytes: int, may_take_all: bool
    ) -> None:
        super().__init__(blocks, device_cores, workers)
        self._layout, self._may_take_all = layout, may_take_all
        self._move_s = data_bytes / blocks / _MOVED_BYTES_PER_S
        self._later: list[deque[range]] = [deque() for _ in range(workers)]
        self._seconds = [0.0] * workers
        self._ran: list[tuple[int, int]] = []
        self._began_at = 0.0

    def wanted(self) -> int:
        return min(self._blocks, len(self.per_worker), self._device_cores) - self.held

    def grant(self, cores: int, workers: Sequence[int]) -> None:
        if not self.held:
            self._began_at = time.monotonic()
            for share in self.per_worker:
                share.cores = max(self._device_cores // len(workers), 1)
            for worker, blocks in self._first_ranges(workers):
                self._give(worker, blocks)
        self.held += cores

    def _first_ranges(self, workers: Sequence[int]) -> Iterable[tuple[int, range]]:
        if self._blocks < len(workers):
            return zip(workers, split(range(self._blocks), len(workers)), strict=True)
        if self._layout is None:
            return enumerate(split(range(self._blocks), len(workers)))
        cuts = [0, *(round(end * self._blocks) for end, _ in self._layout)]
        return [(worker, range(cuts[i], cuts[i + 1])) for i, (_, worker) in enumerate(self._layout)]

    def _give(self, worker: int, blocks: range, giver: int | None = None) -> None:
        if self.per_worker[worker].unstarted or self.per_worker[worker].busy:
            if blocks:
                self._later[worker].append(blocks)
        else:
            self.per_worker[worker].unstarted = blocks

    def _has_free_core(self) -> bool:
        """A launch that holds the whole device may use more workers than the device has cores."""
        return self.held == self._device_cores or sum(share.busy for share in self.per_worker) < self.held

    def claim(self, worker: int, is_occupied: Callable[[int], bool]) -> bool:
        """It also takes the blocks of a worker that another launch has kept for long."""
        now = time.monotonic()
        if now - self._began_at > _OCCUPIED_PATIENCE_S:
            self._take_over_blocks(worker, is_occupied, now)
        return self.per_worker[worker].has_work and self._has_free_core()

    def _take_over_blocks(self, worker: int, is_occupied: Callable[[int], bool], now: float) -> None:
        for index, other in enumerate(self.per_worker):
            if self.per_worker[worker].has_work:
                break
            is_free = not other.busy and (self._may_take_all or not other.started)
            if other.unstarted and is_free and is_occupied(index) and now - other.served_at > _OCCUPIED_PATIENCE_S:
                for blocks in (other.unstarted, *self._later[index]):
                    self._give(worker, blocks, index)
                other.unstarted, self._later[index] = range(0), deque()

    def record(self, worker: int, result: SliceResult) -> None:
        giver, now = self.per_worker[worker], time.monotonic()
        self._seconds[worker] += now - giver.served_at
        if result.started:
            self._ran.append((giver.unstarted.start + result.started, worker))
        super().record(worker, result)
        if not giver.unstarted and self._later[worker]:
            giver.unstarted = self._later[worker].popleft()
        idle = [index for index, share in enumerate(self.per_worker) if not share.has_work and not share.busy]
        if idle and giver.started and giver.unstarted:
            self._rebalance(worker, idle, now - self._began_at)

    def _rebalance(self, giver: int, idle: Sequence[int], elapsed: float) -> None:
        """Moves blocks to the idle workers, so that all would end together. The giver keeps at least a block."""

        def pace(worker: int) -> float:
            """Seconds for a block. A worker that has run none is taken to be as fast as the giver."""
            started = self.per_worker[worker].started
            return self._seconds[worker] / started if started else pace(giver)

        left = len(self.per_worker[giver].unstarted) + sum(map(len, self._later[giver]))
        speeds = {worker: 1 / (pace(worker) + self._move_s) for worker in idle}
        total = 1 / pace(giver) + sum(speeds.values())
        least_gain = _LEAST_GAIN_OF_A_MOVE * elapsed if self._move_s > pace(giver) / 10 else 0
        if left * (pace(giver) - 1 / total) < max(least_gain, _LEAST_GAIN_S):
            return
        for worker, speed in speeds.items():
            count = round(left * speed / total)
            while count and (taken := self._take_last(giver, count)):
                self._give(worker, taken, giver)
                count -= len(taken)

    def _take_last(self, worker: int, count: int) -> range:
        later, share = self._later[worker], self.per_worker[worker]
        if later:
            blocks = later.pop()
            if kept := blocks[:-count]:
                later.append(kept)
            return blocks[-count:]
        cut = max(len(share.unstarted) - count, 1)
        share.unstarted, taken = share.unstarted[:cut], share.unstarted[cut:]
        return taken

    def unstarted(self) -> list[int]:
        return [*super().unstarted(), *(block for later in self._later for blocks in later for block in blocks)]

    def layout(self) -> Layout | None:
        """Where the blocks of a launch that has ended ran, or None if that is no guide to the next launch."""
        ran = sorted(self._ran)
        ends = [(end, worker) for i, (end, worker) in enumerate(ran) if i + 1 == len(ran) or ran[i + 1][1] != worker]
        is_guide = self._blocks >= len(self.per_worker) and len(ends) <= 8 * len(self.per_worker)
        return [(end / self._blocks, worker) for end, worker in ends] if is_guide else None


class ClusterWaveShares(ClusterShares):
    """For blocks that can wait for each other, and all fit the device. As on hardware, each holds a core of its own."""

    _granted = 0

    def wanted(self) -> int:
        return self._blocks - self._granted

    def grant(self, cores: int, workers: Sequence[int]) -> None:
        self._began_at = self._began_at or time.monotonic()
        granted = range(self._granted, self._granted + cores)
        if cores == self._blocks:
            ranges = self._first_ranges(workers)
        else:
            ranges = zip(workers, split(granted, len(workers)), strict=True)
        for worker, blocks in ranges:
            self._give(worker, blocks)
        self._granted += cores
        self.held += cores

    def _give(self, worker: int, blocks: range, giver: int | None = None) -> None:
        super()._give(worker, blocks)
        self.per_worker[worker].cores += len(blocks)
        if giver is not None:
            self.per_worker[giver].cores -= len(blocks)

    def _has_free_core(self) -> bool:
        return True

    def record(self, worker: int, result: SliceResult) -> None:
        super().record(worker, result)
        if not self.per_worker[worker].unstarted:
            self._release_idle_cores(self.per_worker[worker])

    def unstarted(self) -> list[int]:
        return [*super().unstarted(), *range(self._granted, self._blocks)]
