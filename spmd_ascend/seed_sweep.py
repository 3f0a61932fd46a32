"""Runs many seeds at once, each on a worker of its own, and groups them by outcome."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from host_runtime.findings import count
from host_runtime.gm.memory import Memory
from host_runtime.pools.pool import WorkerPool
from spmd_ascend.machine import Machine

MAX_PARALLEL = 32
"""Each seed's memory takes over 2 TiB of this process's addresses."""

THREAD_NAME = "spmd-ascend seed"

T = TypeVar("T")


class Sweep(Generic[T]):
    """`run(seed, worker_index, memory, pool)` runs one seed, and returns a key and an outcome.

    Seeds with equal keys form a group.
    """

    def __init__(self, machine: Machine, run: Callable[[int, int, Memory, WorkerPool], tuple[Hashable, T]]) -> None:
        self._machine, self._run = machine, run
        self._groups: dict[Hashable, tuple[list[int], T]] = {}
        self._lock = threading.Lock()
        self._error: BaseException | None = None

    def over(self, seeds: Sequence[int], parallel: int, stop: Callable[[], None]) -> list[tuple[list[int], T]]:
        """Returns each group's seeds with the outcome of its lowest, sorted by that. `stop` ends running seeds."""
        waiting = iter(seeds)
        with _progress(len(seeds)) as advance:
            threads = [
                threading.Thread(target=self._work, args=(slot, waiting, advance), name=THREAD_NAME, daemon=True)
                for slot in self._slots(min(parallel, MAX_PARALLEL))
            ]
            try:
                for thread in threads:
                    thread.start()
                for thread in threads:
                    while thread.is_alive():  # Python misses a signal to another thread until this one's wait ends
                        thread.join(0.2)
                        if self._error:
                            raise self._error
            except BaseException as error:
                self._error = error
                while any(thread.is_alive() for thread in threads):
                    stop()
                    time.sleep(0.05)
        if self._error:
            raise self._error
        return sorted(
            ((sorted(seeds), outcome) for seeds, outcome in self._groups.values()), key=lambda group: group[0]
        )

    def _slots(self, count: int) -> list[int]:
        """A node's workers are numbered in a row, so even steps reach every node."""
        return [index * self._machine.count_workers() // count for index in range(count)]

    def _work(self, slot: int, waiting: Iterator[int], advance: Callable[[int], None]) -> None:
        try:
            while self._error is None and (seed := next(waiting, None)) is not None:
                with self._machine.one_worker(slot) as (memory, pool):
                    key, outcome = self._run(seed, slot, memory, pool)
                with self._lock:
                    seeds, kept = self._groups.get(key, ([], outcome))
                    if seeds and seed < min(seeds):
                        kept = outcome
                    self._groups[key] = [*seeds, seed], kept
                    advance(len(self._groups))
        except BaseException as error:
            self._error = self._error or error


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, which is told the number of outcomes after each seed."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda outcomes: None
        return
    from rich import console, progress  # slow to import

    columns = "seeds", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    screen = console.Console(stderr=True)
    with progress.Progress(
        *columns, "{task.description}", console=screen, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda outcomes: bar.update(task, advance=1, description=count(outcomes, "outcome"))
