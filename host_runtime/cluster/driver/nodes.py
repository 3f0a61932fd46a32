"""The cluster's nodes and the actors on them: it starts them, watches them, and recovers from a loss.

The actors that were started together are a generation, and the loss of any one ends it. From that moment their answers
are ignored, so none of them can commit. They are all killed, and new ones start on the nodes that still answer. Each
piece of GM that has only one copy left then gets a second.
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from host_runtime.cluster.driver import ray_shutdown
from host_runtime.cluster.driver.pages import Piece
from host_runtime.cluster.options import LEAST_CACHE_BYTES, THREAD_NAME, ClusterOptions
from host_runtime.errors import SetupError
from host_runtime.findings import count, size_text
from workers import compatibility
from workers.node_worker import NodeWorker
from workers.page_cache import PAGE_COST

SILENCE_S = 15
"""A node is given up when a worker on it has not answered for this long."""

BATCH = 16
"""The most pieces that one call of an actor moves."""

_FIRST_START_S, _RESTART_S = 120, 30
_SILENT = "it did not answer for"
_POLL_S = 0.1
_PING_S = 1
_ACTOR_THREADS = 32
_MOST_CACHED_PAGES = 24_000
"""Each may split a mapping, and Linux allows a process 65,530 by default."""


class WorkersLost(Exception):
    """The caller's generation of actors has ended, so its work does not count."""


@dataclass(eq=False)
class Node:
    id: str
    name: str
    cache_bytes: int
    given_up: bool = False


@dataclass(eq=False)
class WorkerSlot:
    """One worker, whose actor is replaced after each loss. If its node is given up, it moves to another."""

    node: int
    actor: Any = None
    libraries: set[bytes] = field(default_factory=set)


def _cause(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return lines[-1] if lines else type(error).__name__


class Nodes:
    """`changed` is the one lock of the driver's side. `home` is the driver's node, or -1 if that has no workers."""

    def __init__(self, options: ClusterOptions, most_workers: int, engine: bytes) -> None:
        self._connection = ray_shutdown.connection()
        self.changed = threading.Condition()
        self.generation = 0
        self.losses: list[str] = []
        self.on_loss: list[Callable[[str], None]] = []
        self.pieces: Callable[[], Iterable[Piece]] = tuple
        self._makes_copies, self._engine = options.copies, engine
        self.recovering = self._closed = False
        self._cause = ""
        self._actor_class: Any = ray.remote(NodeWorker)
        self.nodes: list[Node] = []
        self.slots: list[WorkerSlot] = []
        self._survey(options, most_workers)
        here = ray.get_runtime_context().get_node_id()
        self.home = next((index for index, node in enumerate(self.nodes) if node.id == here), -1)
        if failures := self._start_actors(self.slots, _FIRST_START_S):
            self.close()
            node, why = next(iter(failures.items()))
            raise SetupError(f"{self.nodes[node].name} cannot run kernels: {why}")
        self._connection.on_end.add(self._leave_ray)
        threading.Thread(target=self._watch, name=THREAD_NAME, daemon=True).start()

    def _survey(self, options: ClusterOptions, most_workers: int) -> None:
        known = ray.nodes()  # type: ignore[no-untyped-call]
        usable = [node for node in known if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        if not usable:
            raise SetupError("no node of the cluster offers a CPU")
        for index, node in enumerate(sorted(usable, key=lambda node: (node["NodeName"], node["NodeID"]))):
            workers = options.workers or min(int(node["Resources"]["CPU"]), most_workers)
            half_of_memory = int(node["Resources"].get("memory", 0)) // 2
            cache = options.cache_bytes or max(half_of_memory, workers * LEAST_CACHE_BYTES)
            if cache < workers * LEAST_CACHE_BYTES:
                needs = f"{count(workers, 'worker')} need {size_text(workers * LEAST_CACHE_BYTES)}"
                raise SetupError(f"the node cache is {size_text(cache)}, and {needs}")
            self.nodes.append(Node(node["NodeID"], f"node {index} ({node['NodeManagerAddress']})", cache))
            self.slots += [WorkerSlot(index) for _ in range(workers)]

    def _start_actors(self, slots: Sequence[WorkerSlot], patience: float) -> dict[int, str]:
        """Returns the nodes on which that failed, and why."""
        for slot in slots:
            strategy = NodeAffinitySchedulingStrategy(self.nodes[slot.node].id, soft=False)
            slot.libraries = set()
            slot.actor = self._actor_class.options(
                num_cpus=0, max_concurrency=_ACTOR_THREADS, scheduling_strategy=strategy, enable_task_events=False
            ).remote()
        failures: dict[int, str] = {}
        advice = "; every node needs the same release of spmd-ascend" if patience == _FIRST_START_S else ""
        for slot, facts in self._call_all(slots, lambda actor: actor.facts.remote(), patience, failures, advice):
            if why := compatibility.mismatch(compatibility.Facts(*facts)):
                failures[slot.node] = why
        fit = [slot for slot in slots if slot.node not in failures]
        self._call_all(fit, lambda actor: actor.start.remote(self._engine), patience, failures)
        return failures

    def _call_all(
        self,
        slots: Sequence[WorkerSlot],
        call: Callable[[Any], Any],
        patience: float,
        failures: dict[int, str],
        advice: str = "",
    ) -> list[tuple[WorkerSlot, Any]]:
        """It counts its polls and not the clock, so no node is blamed for time in which this process was stopped."""
        waiting, generation = {call(slot.actor): slot for slot in slots}, self.generation
        answers: list[tuple[WorkerSlot, Any]] = []
        for _ in range(int(patience / _POLL_S)):
            if not waiting or self._closed or generation != self.generation:
                return answers
            for reference in ray.wait(list(waiting), num_returns=len(waiting), timeout=_POLL_S)[0]:
                slot = waiting.pop(reference)
                try:
                    answers.append((slot, ray.get(reference)))
                except ray.exceptions.RayError as error:
                    failures[slot.node] = _cause(error) + advice
        failures.update({slot.node: f"{_SILENT} {patience:g} s" for slot in waiting.values()})
        return answers

    def close(self, cause: str = "the runtime has been closed") -> None:
        with self.changed:
            self._closed, self._cause = True, cause
            self.generation += 1
            self.changed.notify_all()
        self._connection.on_end.discard(self._leave_ray)
        self._kill_actors()

    def _leave_ray(self) -> None:
        self.close(ray_shutdown.SHUT_DOWN)

    def _kill_actors(self) -> None:
        for slot in self.slots:
            if slot.actor is not None:
                with contextlib.suppress(Exception), self.using_ray():  # if Ray has gone, so has the actor
                    ray.kill(slot.actor)

    @contextlib.contextmanager
    def using_ray(self) -> Iterator[None]:
        """The program's ray.shutdown() waits for this block. After that, entering it raises WorkersLost."""
        with self._connection.held() as is_open:
            if not is_open:
                raise WorkersLost(ray_shutdown.SHUT_DOWN)
            yield

    # For the threads that use the actors

    def ready(self) -> int:
        """Waits out a recovery, and returns the generation."""
        with self.changed:
            self.changed.wait_for(lambda: not self.recovering or self._closed)
            if self._closed:
                raise WorkersLost(self._cause)
            return self.generation

    @property
    def all_given_up(self) -> bool:
        return all(node.given_up for node in self.nodes)

    def check(self, generation: int) -> None:
        if generation != self.generation:
            raise WorkersLost(self._cause)

    def get(self, references: Any, generation: int) -> Any:
        while True:
            self.check(generation)
            try:
                return ray.get(references, timeout=_POLL_S)
            except ray.exceptions.RayError as error:
                # A timeout inside an actor comes wrapped, as a class that is both.
                if type(error) is not ray.exceptions.GetTimeoutError:
                    self.lose(generation, _cause(error))

    def lose(self, generation: int, cause: str) -> None:
        with self.changed:
            if generation == self.generation:
                self.generation += 1
                self.recovering, self._cause = True, cause
                for listener in self.on_loss:
                    listener(cause)
                self.changed.notify_all()

    def cache_pages(self, slot: WorkerSlot) -> int:
        sharers = sum(other.node == slot.node for other in self.slots)
        least = LEAST_CACHE_BYTES // PAGE_COST
        return min(max(self.nodes[slot.node].cache_bytes // sharers // PAGE_COST, least), _MOST_CACHED_PAGES)

    def fetch(self, pieces: Sequence[Piece], generation: int) -> list[bytes]:
        """Brings the bytes of the pieces to the driver."""
        with self.changed:
            self.check(generation)
            sources = [piece.source_for(self.home) for piece in pieces]
        references = [source for source in sources if not isinstance(source, bytes)]
        fetched = iter(self.get(references, generation) if references else ())
        return [source if isinstance(source, bytes) else next(fetched) for source in sources]

    def copy(self, pieces: Sequence[Piece], slot: int, generation: int) -> int:
        """Gives pieces on that slot's node a copy on another, and returns their bytes."""
        node = self.slots[slot].node
        if not self._makes_copies or node == self.home or not pieces:
            return 0
        # It prefers the worker at the same position in the next node, so that the copies are spread evenly.
        step = sum(other.node == node for other in self.slots)
        others = [self.slots[(slot + step + i) % len(self.slots)] for i in range(len(self.slots))]
        if holder := next((other for other in others if other.node != node), None):
            sources = [piece.references[node] for piece in pieces]
            done, *copies = holder.actor.copy.options(num_returns=len(pieces) + 1).remote(sources)
            target = holder.node
            self.get(done, generation)
        else:  # only one worker node is left, so the second copy is kept on the driver's node
            target, copies = self.home, [ray.put(data) for data in self.fetch(pieces, generation)]
        with self.changed:
            self.check(generation)
            for piece, reference in zip(pieces, copies, strict=True):
                piece.references[target] = reference
        return sum(piece.size for piece in pieces)

    # The thread

    def _watch(self) -> None:
        while not self._closed:
            generation = self.generation
            with contextlib.suppress(WorkersLost), self.using_ray():
                if self.recovering:
                    self._recover(generation)
                else:
                    self._ping(generation)
            with self.changed:
                self.changed.wait_for(lambda: self._closed or self.recovering, _PING_S)

    def _ping(self, generation: int) -> None:
        failures: dict[int, str] = {}
        live = [slot for slot in self.slots if not self.nodes[slot.node].given_up]
        self._call_all(live, lambda actor: actor.ping.remote(), SILENCE_S, failures)
        if failures and generation == self.generation:
            self._give_up({node: why for node, why in failures.items() if why.startswith(_SILENT)})
            node, why = next(iter(failures.items()))
            self.lose(generation, f"{self.nodes[node].name}: {why}")

    def _give_up(self, failures: dict[int, str]) -> None:
        for index, why in failures.items():
            self.nodes[index].given_up = True
            self.losses.append(f"{self.nodes[index].name} was given up: {why}")

    def _recover(self, generation: int) -> None:
        self._kill_actors()
        unstarted = self.slots
        while unstarted and not self.all_given_up and not self._closed:
            for slot in unstarted:
                if self.nodes[slot.node].given_up:
                    load = Counter(other.node for other in self.slots)
                    live = [index for index, node in enumerate(self.nodes) if not node.given_up]
                    slot.node = min(live, key=load.__getitem__)
            self._give_up(self._start_actors(unstarted, _RESTART_S))
            unstarted = [slot for slot in self.slots if self.nodes[slot.node].given_up]
        if self._closed:
            self._kill_actors()
            return
        self._restore_copies(generation)
        with self.changed:
            self.recovering = generation != self.generation
            self.changed.notify_all()

    def _restore_copies(self, generation: int) -> None:
        gone = [index for index, node in enumerate(self.nodes) if node.given_up and index != self.home]
        single: dict[int, list[Piece]] = {}
        with self.changed:
            for piece in set(self.pieces()):
                for index in gone:
                    piece.references.pop(index, None)
                if len(piece.references) == 1:
                    single.setdefault(next(iter(piece.references)), []).append(piece)
        for index, slot in enumerate(self.slots):
            pieces = single.pop(slot.node, [])
            for start in range(0, len(pieces), BATCH):
                self.copy(pieces[start : start + BATCH], index, generation)
