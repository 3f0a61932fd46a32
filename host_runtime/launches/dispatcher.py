"""Hands slices of launches to workers, takes their answers, and stops the launches that must end."""

from __future__ import annotations

import contextlib
import os
import selectors
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from host_runtime.errors import Code
from host_runtime.findings import Detail, Finding
from host_runtime.gm.memory import Heap, Memory
from host_runtime.launches.launch import Launch
from host_runtime.pools.pool import WorkerLink, WorkerPool
from workers import protocol

_POLLING_SLICE_NS = 2_000_000
"""The slice of blocks that poll while another launch, which may be what they wait for, wants their worker."""

_INTERRUPT_PATIENCE_S = 2.0


@dataclass(eq=False)
class _Worker:
    index: int
    link: WorkerLink
    launch: Launch | None = None
    open_ranges: dict[Heap, frozenset[protocol.Range]] = field(default_factory=dict)
    aliases: frozenset[protocol.Alias] = frozenset()
    abandoned: list[int] = field(default_factory=list)


Answer = tuple[_Worker, protocol.SliceResult | str]
"""A worker and the result of its slice, or a string that says why the worker was lost."""


class Dispatcher:
    """`running` holds the launches that have begun. Only `wake` and `collect` are called without the lock."""

    def __init__(self, pool: WorkerPool, memory: Memory) -> None:
        self._pool, self._memory = pool, memory
        self._workers = [_Worker(index, link) for index, link in enumerate(pool.links)]
        self.worker_count = len(self._workers)
        self.running: dict[Launch, None] = {}
        self._wake = os.eventfd(0)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._wake, selectors.EVENT_READ)

    def close(self) -> None:
        for worker in self._workers:
            worker.link.owes_answer = worker.launch is not None
        self._selector.close()
        os.close(self._wake)

    def wake(self) -> None:
        """Ends the wait in `collect`."""
        os.eventfd_write(self._wake, 1)

    @property
    def busy(self) -> bool:
        return any(worker.launch for worker in self._workers)

    def grant(self, launch: Launch, cores: int) -> None:
        def load(worker: int) -> int:
            shares = (other.shares.per_worker[worker] for other in self.running)
            return sum(share.cores for share in shares if share.has_work)

        launch.take_cores(cores, sorted(range(self.worker_count), key=load))
        self.running[launch] = None

    def serve_all(self) -> None:
        """The launch that has waited longest for a worker gets it."""
        for worker in self._workers:
            if worker.launch is not None:
                continue
            active = (
                launch for launch in self.running if not launch.failed and (not launch.stuck or launch.stopped_at)
            )
            waiting = [launch for launch in active if launch.shares.claim(worker.index, self._is_occupied)]
            if waiting:
                launch = min(waiting, key=lambda launch: launch.shares.per_worker[worker.index].served_at)
                brief = len(waiting) > 1 and launch.shares.per_worker[worker.index].polling
                self.serve(launch, worker.index, _POLLING_SLICE_NS if brief else self._pool.slice_ns)

    def _is_occupied(self, worker: int) -> bool:
        return self._workers[worker].launch is not None

    def serve(self, launch: Launch, index: int, nanoseconds: int, clock: int = 0) -> None:
        worker, share = self._workers[index], launch.shares.per_worker[index]
        share.busy, share.served_at = True, time.monotonic()
        share.epoch, share.asked_for_waits = launch.stall.epoch, launch.stall.certain
        worker.launch = launch
        to_close, to_open = self._page_changes(worker, [*launch.reachable_gm, self._memory.tables])
        abandoned, worker.abandoned = worker.abandoned, []
        known_aliases, worker.aliases = worker.aliases, self._memory.mappings.aliases()
        has_same_aliases = worker.aliases is known_aliases
        work = protocol.Slice(
            launch_id=launch.id,
            spec=launch.spec,
            cores=share.cores,
            blocks=(share.unstarted.start, share.unstarted.stop),
            nanoseconds=0 if share.asked_for_waits and not launch.stopped_at else nanoseconds,
            clock=clock,
            with_waits=share.asked_for_waits,
            gm_to_close=to_close,
            gm_to_open=to_open,
            abandoned=abandoned,
            aliases=() if has_same_aliases else list(worker.aliases - known_aliases),
            ended_aliases=() if has_same_aliases else list(known_aliases - worker.aliases),
        )
        self._selector.register(worker.link.connection, selectors.EVENT_READ, worker)
        with contextlib.suppress(ConnectionError):  # a lost worker is noticed when its answer is read
            protocol.send(worker.link.connection, protocol.pack(work))

    @staticmethod
    def _page_changes(worker: _Worker, heaps: Iterable[Heap]) -> tuple[list[protocol.Range], list[protocol.Range]]:
        """What the worker must close and open, so that it reaches the allocations of those heaps alone."""
        before, worker.open_ranges = worker.open_ranges, {heap: heap.open_ranges() for heap in heaps}
        to_close: list[protocol.Range] = []
        to_open: list[protocol.Range] = []
        for heap in before | worker.open_ranges:
            old, new = before.get(heap, frozenset()), worker.open_ranges.get(heap, frozenset())
            if old is not new:
                to_close += old - new
                to_open += new - old
        return to_close, to_open

    def collect(self, timeout: float | None) -> list[Answer]:
        answers: list[Answer] = []
        for key, _ in self._selector.select(timeout):
            worker = key.data
            if worker is None:
                os.eventfd_read(self._wake)
                continue
            self._selector.unregister(worker.link.connection)
            try:
                answers.append((worker, protocol.unpack_result(worker.link.receive())))
            except ConnectionError as error:
                answers.append((worker, str(error)))
                worker.link, worker.open_ranges, worker.aliases = self._pool.replace(worker.index), {}, frozenset()
        return answers

    def record(self, answers: Sequence[Answer], answered: Callable[[Launch, protocol.SliceResult], None]) -> None:
        for worker, answer in answers:
            launch, worker.launch = worker.launch, None
            assert launch is not None
            launch.shares.per_worker[worker.index].busy = False
            if isinstance(answer, str):
                self._fail_launches_of(worker, launch, answer)
            else:
                launch.record(worker.index, answer)
                answered(launch, answer)

    def _fail_launches_of(self, worker: _Worker, current: Launch, cause: str) -> None:
        for launch in self.running:
            if not launch.failed and (launch is current or launch.shares.per_worker[worker.index].unfinished):
                hint = Detail("help: a wild store may have hit the worker itself, or the machine ran out of memory")
                message = f"a worker died while it ran {launch.kernel.name}: {cause}"
                finding = Finding("worker-lost", message, [*launch.launched_at(), hint])
                launch.fail(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, finding)

    def supervise(self, launch: Launch, seconds_run: float) -> bool:
        """Stops the launch if it has failed or is out of time. Returns whether it has ended, and left `running`."""
        if launch.stuck and not launch.may_get_help:
            launch.fail_as_deadlocked()
        if launch.over:
            del self.running[launch]
            for worker, share in zip(self._workers, launch.shares.per_worker, strict=True):
                if share.has_work and share.served_at:
                    worker.abandoned.append(launch.id)
            return True
        if launch.failed or (launch.time_limit is not None and seconds_run >= launch.time_limit):
            self._stop(launch)
        launch.show_progress(seconds_run)
        return False

    def _stop(self, launch: Launch) -> None:
        """Workers get a slice's time to end by themselves, so that the same fault is reported on every run."""
        now = time.monotonic()
        launch.stopped_at = launch.stopped_at or now
        waited = now - launch.stopped_at
        for worker in self._workers:
            if worker.launch is launch and waited > _INTERRUPT_PATIENCE_S:
                worker.link.kill()
            elif worker.launch is launch and (waited > self._pool.slice_ns / 1e9 or not launch.failed):
                worker.link.interrupt()
        if waited > _INTERRUPT_PATIENCE_S / 2 and not launch.failed:
            launch.fail(Code.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, launch.timeout_finding())
