"""Runs many seeds at once, each on a worker of its own, and hands over their runs in the order of the seeds.

So what is made of the runs does not depend on the workers. The caller's thread only hands out jobs, so a signal's
handler, which raises there, never leaves one half done.
"""

from __future__ import annotations

import contextlib
import functools
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from host_runtime.gm.memory import Memory
from host_runtime.pools.pool import WorkerPool
from spmd_ascend.machine import Machine

MAX_PARALLEL = 32
"""Each seed's memory takes over 2 TiB of this process's addresses."""

THREAD_NAME = "spmd-ascend seed"

_AHEAD_PER_WORKER = 3
"""How many seeds may start while an earlier one has yet to be handed over. Their runs wait in memory."""

Worker = Callable[[], contextlib.AbstractContextManager[tuple[Memory, WorkerPool]]]
"""Resets one worker, and gives it an empty GM."""

Run = TypeVar("Run")
_Result = TypeVar("_Result")


class Sweep(Generic[Run]):
    """`run` runs one seed, and `stop` ends all that is running.

    `take` is given each run, one at a time, with a worker that it may use, or with None once the sweep has been cut
    short. It returns a few words for the progress bar.
    """

    def __init__(
        self,
        machine: Machine,
        run: Callable[[int, Worker], Run],
        take: Callable[[Run, Worker | None], str],
        stop: Callable[[], None],
    ) -> None:
        self._machine, self._run, self._take, self._stop = machine, run, take, stop
        self._threads: dict[int, threading.Thread] = {}
        """The job of each busy worker."""
        self._ended = queue.SimpleQueue[tuple[int, Callable[[], None]]]()
        """For each job that has ended: its worker, and what the caller's thread is to do with its result."""
        self._finished: dict[int, Run] = {}
        """The runs that have yet to be handed over, by the positions of their seeds."""
        self._started = self._taken = 0
        self._is_taking = False
        self.running: dict[int, int] = {}
        """The seeds that have started and not finished, by their positions."""

    def over(self, seeds: Sequence[int]) -> None:
        """If this raises, the seeds that had finished have still been handed over."""
        workers = self._machine.count_workers()
        parallel = min(workers, len(seeds), MAX_PARALLEL)
        # A node's workers are numbered in a row, so even steps reach every node.
        slots = [index * workers // parallel for index in range(parallel)]
        with _progress(len(seeds)) as self._advance:
            try:
                while self._taken < len(seeds):
                    for slot in slots:
                        if slot not in self._threads:
                            self._employ(slot, seeds, most_ahead=_AHEAD_PER_WORKER * parallel)
                    self._await_a_job()
            except BaseException:
                self._cut_short()
                raise

    def _employ(self, slot: int, seeds: Sequence[int], most_ahead: int) -> None:
        worker = functools.partial(self._machine.one_worker, slot)
        if self._taken in self._finished and not self._is_taking:
            self._is_taking = True
            self._start(slot, functools.partial(self._take, self._finished.pop(self._taken), worker), self._note_taken)
        elif self._started < min(len(seeds), self._taken + most_ahead):
            position, self._started = self._started, self._started + 1
            self.running[position] = seed = seeds[position]
            self._start(slot, functools.partial(self._run, seed, worker), functools.partial(self._note_run, position))

    def _note_run(self, position: int, run: Run) -> None:
        """Ctrl-C also kills the seeds' programs. Those runs never get here, as the signal's handler comes first."""
        self._finished[position] = run
        del self.running[position]

    def _note_taken(self, progress: str) -> None:
        self._taken, self._is_taking = self._taken + 1, False
        self._advance(progress)

    def _start(self, slot: int, job: Callable[[], _Result], note: Callable[[_Result], None]) -> None:
        def work() -> None:
            try:
                self._ended.put((slot, functools.partial(note, job())))
            except BaseException as error:
                self._ended.put((slot, functools.partial(_raise, error)))

        self._threads[slot] = threading.Thread(target=work, name=THREAD_NAME, daemon=True)
        self._threads[slot].start()

    def _await_a_job(self) -> None:
        try:
            slot, note = self._ended.get(timeout=0.2)  # Python misses a signal to another thread until this wait ends
        except queue.Empty:
            return
        self._threads.pop(slot).join()
        note()

    def _cut_short(self) -> None:
        while any(thread.is_alive() for thread in self._threads.values()):
            self._stop()
            time.sleep(0.05)
        for position in sorted(self._finished):
            self._take(self._finished.pop(position), None)


def _raise(error: BaseException) -> None:
    raise error


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[str], None]]:
    """A bar on a terminal, which is given a few words after each seed."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda words: None
        return
    from rich import console, progress  # slow to import

    columns = "seeds", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    screen = console.Console(stderr=True)
    with progress.Progress(
        *columns, "{task.description}", console=screen, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda words: bar.update(task, advance=1, description=words)
