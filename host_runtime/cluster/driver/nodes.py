"""The cluster's nodes and the actors on them: it starts them, watches them, and recovers from a loss.

Any loss ends a generation. From that moment no answer of the old actors counts, which is the fence. They are all
killed, new ones start on the nodes that still answer, and what has one copy left gets a second.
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
"""Pieces in one call."""

_FIRST_START_S, _RESTART_S = 120, 30
_SILENT = "it did not answer for"
_LOOK_S = 0.1
_PING_S = 1
_ACTOR_THREADS = 32
_MOST_CACHED_PAGES = 24_000
"""Each may split a mapping, and Linux allows a process 65,530 by default."""


class Lost(Exception):
    """The generation has ended."""


@dataclass(eq=False)
class Node:
    id: str
    name: str
    cache_bytes: int
    given_up: bool = False


@dataclass(eq=False)
class Seat:
    """A place for a worker. If its node is given up, it moves to another."""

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
        self.seats: list[Seat] = []
        self._survey(options, most_workers)
        here = ray.get_runtime_context().get_node_id()
        self.home = next((index for index, node in enumerate(self.nodes) if node.id == here), -1)
        if failures := self._start_actors(self.seats, _FIRST_START_S):
            self.close()
            node, why = next(iter(failures.items()))
            raise SetupError(f"{self.nodes[node].name} cannot run kernels: {why}")
        self._connection.on_end.add(self._leave_ray)
        threading.Thread(target=self._watch, name=THREAD_NAME, daemon=True).start()

    def _survey(self, options: ClusterOptions, most_workers: int) -> None:
        listed = [each for each in ray.nodes() if each["Alive"] and each["Resources"].get("CPU", 0) >= 1]  # type: ignore[no-untyped-call]
        if not listed:
            raise SetupError("no node of the cluster offers a CPU")
        for index, each in enumerate(sorted(listed, key=lambda each: (each["NodeName"], each["NodeID"]))):
            workers = options.workers or min(int(each["Resources"]["CPU"]), most_workers)
            cache = options.cache_bytes or max(
                int(each["Resources"].get("memory", 0)) // 2, workers * LEAST_CACHE_BYTES
            )
            if cache < workers * LEAST_CACHE_BYTES:
                needs = f"{count(workers, 'worker')} need {size_text(workers * LEAST_CACHE_BYTES)}"
                raise SetupError(f"the node cache is {size_text(cache)}, and {needs}")
            self.nodes.append(Node(each["NodeID"], f"node {index} ({each['NodeManagerAddress']})", cache))
            self.seats += [Seat(index) for _ in range(workers)]

    def _start_actors(self, seats: Sequence[Seat], patience: float) -> dict[int, str]:
        """Returns the nodes on which that failed, and why."""
        for seat in seats:
            place = NodeAffinitySchedulingStrategy(self.nodes[seat.node].id, soft=False)
            seat.libraries = set()
            seat.actor = self._actor_class.options(
                num_cpus=0, max_concurrency=_ACTOR_THREADS, scheduling_strategy=place, enable_task_events=False
            ).remote()
        failures: dict[int, str] = {}
        advice = "; every node needs the same release of spmd-ascend"
        for seat, facts in self._gather(seats, lambda actor: actor.facts.remote(), patience, failures, advice):
            if why := compatibility.mismatch(compatibility.Facts(*facts)):
                failures[seat.node] = why
        fit = [seat for seat in seats if seat.node not in failures]
        self._gather(fit, lambda actor: actor.start.remote(self._engine), patience, failures)
        return failures

    def _gather(
        self,
        seats: Sequence[Seat],
        call: Callable[[Any], Any],
        patience: float,
        failures: dict[int, str],
        advice: str = "",
    ) -> list[tuple[Seat, Any]]:
        """It counts its own looks, so time in which this process was stopped is held against no node."""
        waiting, generation = {call(seat.actor): seat for seat in seats}, self.generation
        answers: list[tuple[Seat, Any]] = []
        for _ in range(int(patience / _LOOK_S)):
            if not waiting or self._closed or generation != self.generation:
                return answers
            for reference in ray.wait(list(waiting), num_returns=len(waiting), timeout=_LOOK_S)[0]:
                seat = waiting.pop(reference)
                try:
                    answers.append((seat, ray.get(reference)))
                except ray.exceptions.RayError as error:
                    failures[seat.node] = _cause(error) + advice * (patience == _FIRST_START_S)
        failures.update({seat.node: f"{_SILENT} {patience:g} s" for seat in waiting.values()})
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
        for seat in self.seats:
            if seat.actor is not None:
                with contextlib.suppress(Exception), self.using_ray():  # if Ray has gone, so has the actor
                    ray.kill(seat.actor)

    @contextlib.contextmanager
    def using_ray(self) -> Iterator[None]:
        """The program's ray.shutdown() waits for this block. After that, entering it raises Lost."""
        with self._connection.held() as is_open:
            if not is_open:
                raise Lost(ray_shutdown.SHUT_DOWN)
            yield

    # For the threads that use the actors

    def ready(self) -> int:
        """Waits out a recovery, and returns the generation."""
        with self.changed:
            self.changed.wait_for(lambda: not self.recovering or self._closed)
            if self._closed:
                raise Lost(self._cause)
            return self.generation

    @property
    def all_given_up(self) -> bool:
        return all(node.given_up for node in self.nodes)

    def check(self, generation: int) -> None:
        if generation != self.generation:
            raise Lost(self._cause)

    def get(self, references: Any, generation: int) -> Any:
        while True:
            self.check(generation)
            try:
                return ray.get(references, timeout=_LOOK_S)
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

    def cache_pages(self, seat: Seat) -> int:
        sharers = sum(other.node == seat.node for other in self.seats)
        least = LEAST_CACHE_BYTES // PAGE_COST
        return min(max(self.nodes[seat.node].cache_bytes // sharers // PAGE_COST, least), _MOST_CACHED_PAGES)

    def fetch(self, pieces: Sequence[Piece], generation: int) -> list[bytes]:
        """To the driver."""
        with self.changed:
            self.check(generation)
            sources = [piece.source_for(self.home) for piece in pieces]
        references = [source for source in sources if not isinstance(source, bytes)]
        fetched = iter(self.get(references, generation) if references else ())
        return [source if isinstance(source, bytes) else next(fetched) for source in sources]

    def copy(self, pieces: Sequence[Piece], seat: int, generation: int) -> int:
        """Gives pieces on that seat's node a copy on another, and returns their bytes."""
        node = self.seats[seat].node
        if not self._makes_copies or node == self.home or not pieces:
            return 0
        # The same place in the next node, so that no worker takes the copies of many.
        step = sum(other.node == node for other in self.seats)
        others = [self.seats[(seat + step + i) % len(self.seats)] for i in range(len(self.seats))]
        if keeper := next((other for other in others if other.node != node), None):
            sources = [piece.references[node] for piece in pieces]
            target, (done, *copies) = (
                keeper.node,
                keeper.actor.copy.options(num_returns=len(pieces) + 1).remote(sources),
            )
            self.get(done, generation)
        else:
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
            with contextlib.suppress(Lost), self.using_ray():
                self._recover(generation) if self.recovering else self._ping(generation)
            with self.changed:
                self.changed.wait_for(lambda: self._closed or self.recovering, _PING_S)

    def _ping(self, generation: int) -> None:
        failures: dict[int, str] = {}
        live = [seat for seat in self.seats if not self.nodes[seat.node].given_up]
        self._gather(live, lambda actor: actor.ping.remote(), SILENCE_S, failures)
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
        unstarted = self.seats
        while unstarted and not self.all_given_up and not self._closed:
            for seat in unstarted:
                if self.nodes[seat.node].given_up:
                    load = Counter(other.node for other in self.seats)
                    live = [index for index, node in enumerate(self.nodes) if not node.given_up]
                    seat.node = min(live, key=load.__getitem__)
            self._give_up(self._start_actors(unstarted, _RESTART_S))
            unstarted = [seat for seat in self.seats if self.nodes[seat.node].given_up]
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
        for index, seat in enumerate(self.seats):
            pieces = single.pop(seat.node, [])
            for start in range(0, len(pieces), BATCH):
                self.copy(pieces[start : start + BATCH], index, generation)
