"""In a checked run: the kernels that the bytes of each download come from.

Method. Each allocation has a set of kernels. A task adds to the set of each allocation that it writes: its own kernel,
and the sets of all that it reads. The checker says which those are.

What it can miss. It does not follow values through the host. It knows only whole allocations and whole kernels, and
forgets nothing when memory is overwritten, so a set can have kernels that had no effect.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from host_runtime import symbols
from host_runtime.findings import Location
from host_runtime.gm.memory import Allocation, CallSite, Operand, Rows
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Task
from host_runtime.streams.tools import Use
from spmd_ascend.seed_sweep.downloads import Buffer, PointerWatcher, first_name
from workers.abi import Access


@dataclass
class Origins:
    """Where some bytes come from. The lines are those of the atomics on their way."""

    kernels: set[str] = field(default_factory=set)
    atomics: set[Location] = field(default_factory=set)
    float_sums: set[Location] = field(default_factory=set)

    def add(self, other: Origins) -> None:
        self.kernels |= other.kernels
        self.atomics |= other.atomics
        self.float_sums |= other.float_sums


@dataclass
class History:
    """What is known of a downloaded buffer. `stores` has a look-up for each call stack that wrote it."""

    origins: Origins = field(default_factory=Origins)
    allocations: set[int] = field(default_factory=set)
    stores: dict[object, Callable[[], str]] = field(default_factory=dict)

    def add(self, other: History) -> None:
        self.origins.add(other.origins)
        self.allocations |= other.allocations
        self.stores |= other.stores

    def stored_types(self) -> set[str]:
        """The first template argument of each API call that wrote it, such as the float of DataCopy<float>."""
        return {look_up() for look_up in self.stores.values()}


class Lineage(PointerWatcher):
    def __init__(self) -> None:
        super().__init__()
        self._histories: dict[Allocation, History] = defaultdict(History)
        self._downloaded: dict[tuple[CallSite, str], History] = defaultdict(History)

    def used(self, task: Task, uses: Iterable[Use]) -> None:
        uses, origins = list(uses), Origins()
        if isinstance(task, Launch):
            origins = Origins({task.kernel.name}, set(task.kernel.atomic_lines), set(task.kernel.float_sum_lines))
        elif any(use.access is Access.ATOMIC for use in uses):  # aclrtReduceAsync
            origins = Origins(set(), set(task.call.site()[:1]), set(task.call.site()[:1]))
        for use in uses:
            if use.access is Access.ATOMIC or not use.access.stores:
                origins.add(self._histories[use.allocation].origins)
        for use in uses:
            if use.access.stores:
                history = self._histories[use.allocation]
                history.origins.add(origins)
                if isinstance(task, Launch) and task.program.library:
                    site = task.program.library, use.frames
                    history.stores[site] = functools.partial(symbols.api_argument, *site, task.program.user_files)

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        if into and out_of:
            self._histories[into.allocation].origins.add(self._histories[out_of.allocation].origins)

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        history = History()
        if allocation := self._holding(address):
            history.add(self._histories[allocation])
            history.allocations.add(allocation.start)
        self.add(call.site, first_name(self._pointers_beside(address)), history)

    def add(self, site: CallSite, name: str, history: History) -> None:
        """For a download at that site, of the memory that kernels know by that name."""
        self._downloaded[site, name].add(history)

    def by_buffer(self) -> dict[Buffer, History]:
        buffers: dict[Buffer, History] = defaultdict(History)
        for (site, name), history in self._downloaded.items():
            buffers[Buffer(tuple(site()), name)].add(history)
        return dict(buffers)
