"""The device's one thread of control: it takes tasks from the streams, and hands slices of launches to workers."""

from __future__ import annotations

import contextlib
import os
import selectors
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from host_runtime.errors import Code
from host_runtime.findings import Detail, Finding
from host_runtime.launch import Launch, LaunchSummary, Share
from host_runtime.memory import Memory
from host_runtime.streams import Stream, Task
from host_runtime.worker_pool import WorkerLink, WorkerPool
from workers import protocol

THREAD_NAME = "spmd-ascend scheduler"

_SLICE_NS = 50_000_000
"""Long beside the 1 ms of a call to an actor, and short enough for streams to share workers."""

_TICK_S = 0.01
_INTERRUPT_PATIENCE_S = 2.0


@dataclass(eq=False)
class _Worker:
    index: int
    link: WorkerLink
    launch: Launch | None = None
    open_ranges: frozenset[protocol.Range] = frozenset()
    abandoned: list[int] = field(default_factory=list)


class Scheduler:
    """`changed` guards the streams and memory as well, and is notified whenever a task ends."""

    def __init__(
        self,
        pool: WorkerPool,
        memory: Memory,
        changed: threading.Condition,
        finished: Callable[[LaunchSummary, list[Finding]], None],
        patience: Callable[[], float],
    ) -> None:
        """`patience` gives the seconds for which the host may yet write to memory that a stuck launch polls."""
        self._pool, self._memory, self._changed = pool, memory, changed
        self._finished, self._patience = finished, patience
        self._workers = [_Worker(index, link) for index, link in enumerate(pool.links)]
        self._ready: dict[Stream, None] = {}
        self._running: dict[Launch, Stream] = {}
        self._closing = False
        self.broken: BaseException | None = None
        self._wake = os.eventfd(0)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._wake, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def submit(self, stream: Stream, task: Task) -> None:
        stream.tasks.append(task)
        stream.submitted += 1
        if len(stream.tasks) == 1:
            self._ready[stream] = None
            os.eventfd_write(self._wake, 1)

    def disturb(self) -> None:
        """GM may have been written, which can end the wait of any launch that polls it."""
        for launch in self._running:
            if launch.polling:
                launch.disturb()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        os.eventfd_write(self._wake, 1)
        self._thread.join()
        self._selector.close()
        os.close(self._wake)

    def _serve(self) -> None:
        try:
            while not self._closing:
                self._step()
        except Exception as error:  # raised again by whoever waits, who would otherwise hang
            with self._changed:
                self.broken = error
                self._changed.notify_all()

    def _step(self) -> None:
        events = self._selector.select(0 if self._ready else _TICK_S if self._running else None)
        for key, _ in events:
            if key.data is None:
                os.eventfd_read(self._wake)
            else:
                self._receive(key.data)
        with self._changed:
            for launch in list(self._running):
                self._supervise(launch)
        self._start_tasks()
        with self._changed:
            for worker in self._workers:
                if worker.launch is None:
                    self._dispatch(worker)

    def _start_tasks(self) -> None:
        with self._changed:
            streams, self._ready = self._ready, {}
        for stream in streams:
            task = stream.tasks[0]
            if not isinstance(task, Launch):
                task()
            with self._changed:
                if isinstance(task, Launch):
                    task.begin(len(self._workers))
                    self._running[task] = stream
                else:
                    self._complete(stream)

    def _complete(self, stream: Stream) -> None:
        stream.tasks.popleft()
        if stream.tasks:
            self._ready[stream] = None
        self.disturb()
        self._changed.notify_all()

    def _dispatch(self, worker: _Worker) -> None:
        """The launch that has waited longest for this worker gets it."""
        waiting = [each for each in self._running if each.shares[worker.index].has_work and not each.failed]
        if not waiting:
            return
        launch = min(waiting, key=lambda each: each.shares[worker.index].served_at)
        share = launch.shares[worker.index]
        share.busy, share.served_at = True, time.monotonic()
        share.epoch, share.asked_for_waits = launch.stall.epoch, self._is_hopeless(launch)
        worker.launch = launch
        self._selector.register(worker.link.connection, selectors.EVENT_READ, worker)
        with contextlib.suppress(ConnectionError):  # a lost worker is noticed when its answer is read
            protocol.send(worker.link.connection, protocol.pack(self._slice(worker, launch, share)))

    def _slice(self, worker: _Worker, launch: Launch, share: Share) -> protocol.Slice:
        before, worker.open_ranges = worker.open_ranges, self._memory.gm.open_ranges()
        same = before is worker.open_ranges
        abandoned, worker.abandoned = worker.abandoned, []
        return protocol.Slice(
            launch_id=launch.id,
            spec=launch.spec,
            cores=share.cores,
            blocks=(share.unstarted.start, share.unstarted.stop),
            nanoseconds=0 if share.asked_for_waits else _SLICE_NS,
            with_waits=share.asked_for_waits,
            gm_to_close=() if same else list(before - worker.open_ranges),
            gm_to_open=() if same else list(worker.open_ranges - before),
            abandoned=abandoned,
        )

    def _receive(self, worker: _Worker) -> None:
        launch, worker.launch = worker.launch, None
        assert launch is not None
        self._selector.unregister(worker.link.connection)
        try:
            outcome = protocol.unpack_outcome(worker.link.receive())
        except ConnectionError as error:
            self._replace(worker, launch, str(error))
            return
        with self._changed:
            launch.shares[worker.index].busy = False
            launch.record(worker.index, outcome)
            if outcome.progressed:
                self.disturb()

    def _replace(self, worker: _Worker, current: Launch, cause: str) -> None:
        with self._changed:
            current.shares[worker.index].busy = False
            for launch in self._running:
                if not launch.failed and (launch is current or launch.shares[worker.index].unfinished):
                    hint = Detail("help: a wild store may have hit the worker itself, or the machine ran out of memory")
                    message = f"a worker died while it ran {launch.kernel.name}: {cause}"
                    finding = Finding("worker-lost", message, [*launch.launched_at(), hint])
                    launch.fail(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, finding)
        worker.link, worker.open_ranges = self._pool.replace(worker.index), frozenset()

    def _is_hopeless(self, launch: Launch) -> bool:
        """Whether the launch is stuck, and nothing outside it can help."""
        if not launch.stall.certain or not launch.polling:
            return launch.stall.certain
        others_stuck = not self._ready and all(other.stall.certain for other in self._running)
        return others_stuck and time.monotonic() - launch.disturbed_at >= self._patience()

    def _supervise(self, launch: Launch) -> None:
        now = time.monotonic()
        if self._is_hopeless(launch):
            launch.fail_if_deadlocked()
        late = launch.time_limit is not None and now - launch.began_at > launch.time_limit
        if launch.over:
            self._finish(launch)
        elif launch.failed or late:
            self._stop(launch, now)

    def _stop(self, launch: Launch, now: float) -> None:
        """Workers get a slice's time to end by themselves, so that the same fault is reported on every run."""
        launch.stopped_at = launch.stopped_at or now
        waited = now - launch.stopped_at
        for worker in self._workers:
            if worker.launch is launch and waited > _INTERRUPT_PATIENCE_S:
                worker.link.kill()
            elif worker.launch is launch and (waited > _SLICE_NS / 1e9 or not launch.failed):
                worker.link.interrupt()
        if waited > _INTERRUPT_PATIENCE_S / 2 and not launch.failed:
            launch.fail(Code.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, launch.timeout_finding())

    def _finish(self, launch: Launch) -> None:
        stream = self._running.pop(launch)
        for worker, share in zip(self._workers, launch.shares, strict=True):
            if share.unfinished:
                worker.abandoned.append(launch.id)
        error = launch.error()
        launch.end()
        stream.error = error or stream.error
        stream.output += launch.output()
        self._finished(launch.summary(), launch.warnings() + (error.findings if error else []))
        self._complete(stream)
