"""Watches the cluster's actors, keeps two copies of each bundle, and recovers from a loss.

The actors that were started together are a generation, and the loss of any one ends it. From that moment their answers
are ignored, so none of them can commit. They are all killed, and new ones start on the nodes that still answer. Each
bundle that has only one copy left then gets a second.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import ray

from host_runtime.cluster.driver import ray_shutdown, survey
from host_runtime.cluster.driver.actors import SILENT, Actors, Slot, call_all, cause_of
from host_runtime.cluster.driver.pages import Bundle
from host_runtime.cluster.options import LEAST_CACHE_BYTES, NO_ROOM, THREAD_NAME, ClusterOptions
from host_runtime.errors import SetupError
from host_runtime.findings import count
from workers.cluster import fetcher
from workers.cluster.pieces import Bytes
from workers.cluster.team_file import PAGE_COST

SILENCE_S = 15
"""A node is given up when its actor has not answered for this long."""

BUNDLES_IN_A_CALL = 2
"""Ray holds all that a call takes and returns in the node's object store at once."""

_FIRST_START_S, _RESTART_S = 120, 30
_WATCH_S, _QUIET_S = 1, 3
_GET_POLL_S = 0.5
_RECOVERY_TRIES = 3
"""How often in a row a recovery may fail with no further node lost."""


class WorkersLost(Exception):
    """The caller's generation of actors has ended, so its work does not count."""


class NoRoom(Exception):
    """The actors are left running after this, because Ray could not start new ones on a full disk."""

    def __init__(self) -> None:
        super().__init__(NO_ROOM)


class Nodes:
    """`changed` is the one lock of the driver's side. `home` is the driver's node, or -1 if that has no workers.

    `left_out` and `losses` say which nodes were unfit at the start, and which have been given up since.
    """

    def __init__(self, options: ClusterOptions, most_workers: int, engine: bytes, tell: Callable[[str], None]) -> None:
        self._connection = ray_shutdown.connection()
        self.changed = threading.Condition()
        self.generation = 0
        self.losses: list[str] = []
        self.on_loss: list[Callable[[str], None]] = []
        self.bundles: Callable[[], Iterable[Bundle]] = tuple
        self._makes_copies = options.copies
        self.recovering = self._closed = False
        self._cause = ""
        self._actors = Actors(engine)
        self.nodes, self.slots = self._actors.nodes, self._actors.slots
        self.left_out = self._actors.choose_nodes(options, most_workers, tell)
        tell(
            f"starting {count(sum(slot.workers for slot in self.slots), 'worker')} on {count(len(self.nodes), 'node')}"
        )
        self._start_on_fit_nodes()
        here = ray.get_runtime_context().get_node_id()
        self.home = next((index for index, node in enumerate(self.nodes) if node.id == here), -1)
        self._connection.on_end.add(self._leave_ray)
        threading.Thread(target=self._watch, name=THREAD_NAME, daemon=True).start()

    def _start_on_fit_nodes(self) -> None:
        self._actors.start_home_lender()
        failures = self._actors.start(self.slots, _FIRST_START_S, self._has_ended(self.generation))
        if len(failures) == len(self.nodes):
            self.close()
            node, why = next(iter(failures.items()))
            advice = "each node needs the same release of spmd-ascend as this machine"
            raise SetupError(f"no node can run kernels\n  {self.nodes[node].address}: {why}\n  help: {advice}")
        self.left_out += [f"{self.nodes[node].address} is left out: {why}" for node, why in failures.items()]
        self._actors.leave_out(list(failures))
        self._actors.await_home_lender(_RESTART_S)

    def _name(self, node: int) -> str:
        return f"node {node} ({self.nodes[node].address})"

    def _has_ended(self, generation: int) -> Callable[[], bool]:
        return lambda: generation != self.generation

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
        for actor in [*(slot.actor for slot in self.slots), self._actors.home_lender]:
            if actor is not None:
                with contextlib.suppress(Exception), self.using_ray():  # if Ray has gone, so has the actor
                    ray.kill(actor)

    @contextlib.contextmanager
    def using_ray(self) -> Iterator[None]:
        """The program's ray.shutdown() waits for this block. After that, entering it raises WorkersLost."""
        with self._connection.held() as is_open:
            if not is_open:
                raise WorkersLost(ray_shutdown.SHUT_DOWN)
            yield

    # For the threads that use the actors

    def ready(self, needs_workers: bool = True) -> int:
        """Waits out a recovery, and returns the generation."""
        with self.changed:
            self.changed.wait_for(lambda: not self.recovering or self._closed)
            if self._closed:
                raise WorkersLost(self._cause)
            if needs_workers and self._all_given_up:
                raise WorkersLost("no node is left")
            return self.generation

    @property
    def _all_given_up(self) -> bool:
        return all(node.given_up for node in self.nodes)

    def check(self, generation: int) -> None:
        if generation != self.generation:
            raise WorkersLost(self._cause)

    def get(self, references: Any, generation: int, moves_bundles: bool = False) -> Any:
        """A kernel may run for ever, but Ray would also wait for ever for a bundle that it has no room or route for."""
        for polls in itertools.count():
            self.check(generation)
            try:
                return ray.get(references, timeout=_GET_POLL_S)
            except ray.exceptions.RayError as error:
                if moves_bundles and fetcher.means_no_room(error):
                    raise NoRoom from None
                if not isinstance(error, ray.exceptions.GetTimeoutError):
                    self.lose(generation, cause_of(error))
                elif moves_bundles and polls * _GET_POLL_S > fetcher.PATIENCE_S:
                    self.lose(generation, fetcher.STUCK)

    def lose(self, generation: int, cause: str) -> None:
        with self.changed:
            if generation == self.generation:
                self.generation += 1
                self.recovering, self._cause = True, cause
                for listener in self.on_loss:
                    listener(cause)
                self.changed.notify_all()

    def cache_pages(self, slot: Slot, workers: int) -> int:
        """For a team of that many of the slot's workers."""
        sharers = sum(other.workers for other in self.slots if other.node == slot.node)
        return max(self.nodes[slot.node].cache_bytes * workers // sharers, LEAST_CACHE_BYTES) // PAGE_COST

    # Bundles

    def lender_on(self, node: int) -> Any:
        """The actor there, if it has one."""
        on_node = (slot.actor for slot in self.slots if slot.node == node and not self.nodes[node].given_up)
        return next(on_node, self._actors.home_lender if node == self.home else None)

    def put(self, arrays: list[Bytes]) -> Bundle:
        """It needs no second copy, because the run does not survive the loss of the driver's node."""
        try:
            return Bundle(sum(map(len, arrays)), {self.home: ray.put(arrays)})
        except ray.exceptions.RayError as error:
            raise NoRoom if fetcher.means_no_room(error) else error from None

    def order(self, bundles: Iterable[Bundle]) -> None:
        """Has Ray start to bring them to the driver's node."""
        with self.changed:
            references = [bundle.reference_for(self.home) for bundle in dict.fromkeys(bundles) if bundle.references]
        if references:
            ray.wait(references, num_returns=len(references), timeout=0, fetch_local=True)

    def fetch(self, bundles: Iterable[Bundle], generation: int) -> dict[Bundle | None, Any]:
        """Maps them into the driver."""
        with self.changed:
            self.check(generation)
            references = {bundle: bundle.reference_for(self.home) for bundle in bundles}
        fetched = self.get(list(references.values()), generation, moves_bundles=True) if references else ()
        return dict(zip(references, fetched, strict=True))

    def copy(self, bundles: Sequence[Bundle], slot: Slot, generation: int, by_loan: bool = False) -> bool:
        """Gives bundles on that slot's node a copy on another. Returns False if they need none."""
        if not self._makes_copies or slot.node == self.home:
            return False
        index = self.slots.index(slot)
        if holder := next((other for other in self.slots[index:] + self.slots if other.node != slot.node), None):
            originals = [bundle.references[slot.node] for bundle in bundles]
            method, arguments = ("copy_by_loan", [slot.actor, originals]) if by_loan else ("copy", originals)
            done, *references = getattr(holder.actor, method).options(num_returns=1 + len(bundles)).remote(*arguments)
            self.get(done, generation, moves_bundles=True)
            copies = [{holder.node: reference} for reference in references]
        else:  # only one worker node is left, so the second copy is kept on the driver's node
            copies = [self.put(self.fetch([bundle], generation)[bundle]).references for bundle in bundles]
        with self.changed:
            self.check(generation)
            for bundle, copy in zip(bundles, copies, strict=True):
                bundle.references |= copy
        return True

    # The thread

    def _watch(self) -> None:
        failed_recoveries = Counter[int]()
        """By the number of nodes that had been lost."""
        while not self._closed:
            generation = self.generation
            with contextlib.suppress(WorkersLost), self.using_ray():
                if not self.recovering:
                    failed_recoveries.clear()
                    self._ping(generation)
                elif not self._recover(generation):
                    failed_recoveries[len(self.losses)] += 1
                    if self._cause == NO_ROOM or failed_recoveries[len(self.losses)] == _RECOVERY_TRIES:
                        self.close(f"{self._cause}, so the cluster cannot recover")
            with self.changed:
                self.changed.wait_for(lambda: self._closed or self.recovering, _WATCH_S)

    def _ping(self, generation: int) -> None:
        """Only the actors that have been quiet for a while are asked."""
        live = [slot for slot in self.slots if not self.nodes[slot.node].given_up]
        quiet = [slot for slot in live if time.monotonic() - slot.heard_at > _QUIET_S]
        _, failures = call_all(quiet, lambda slot: slot.actor.ping.remote(), SILENCE_S, self._has_ended(generation))
        if failures and generation == self.generation:
            self._give_up({node: why for node, why in failures.items() if why.startswith(SILENT)})
            node, why = next(iter(failures.items()))
            self.lose(generation, f"{self._name(node)}: {why}")

    def _give_up(self, failures: dict[int, str]) -> None:
        for index, why in failures.items():
            self.nodes[index].given_up = True
            self.losses.append(f"{self._name(index)} was given up: {why}")

    def _recover(self, generation: int) -> bool:
        """Returns False if something else went wrong meanwhile."""
        self._kill_actors()
        self._restart_actors(generation)
        if self._closed:
            self._kill_actors()
            return True
        try:
            self._restore_copies(generation)
        except WorkersLost:
            return self._closed
        except (NoRoom, ray.exceptions.RayError) as error:
            self.lose(generation, cause_of(error))
        with self.changed:
            self.recovering = generation != self.generation
            self.changed.notify_all()
            return not self.recovering

    def _restart_actors(self, generation: int) -> None:
        """Another job may take the CPUs of the actors that were killed. The new ones do not wait for those."""
        live = [slot for slot in self.slots if not self.nodes[slot.node].given_up and slot.cpus]
        free = survey.free_cpus({self.nodes[slot.node].id: slot.cpus for slot in live})
        for slot in live:
            slot.cpus = min(slot.cpus, free[self.nodes[slot.node].id])
        self._actors.start_home_lender()
        unstarted = self.slots
        while unstarted and not self._all_given_up and not self._closed:
            for slot in unstarted:
                if self.nodes[slot.node].given_up:
                    load = Counter(other.node for other in self.slots)
                    left = [index for index, node in enumerate(self.nodes) if not node.given_up]
                    slot.node, slot.cpus = min(left, key=load.__getitem__), 0
            self._give_up(self._actors.start(unstarted, _RESTART_S, self._has_ended(generation)))
            unstarted = [slot for slot in self.slots if self.nodes[slot.node].given_up]
        self._actors.await_home_lender(_RESTART_S)

    def _restore_copies(self, generation: int) -> None:
        gone = [index for index, node in enumerate(self.nodes) if node.given_up and index != self.home]
        with self.changed:
            bundles = set(self.bundles())
            for bundle, index in itertools.product(bundles, gone):
                bundle.references.pop(index, None)
        for slot in self.slots:
            single = [bundle for bundle in bundles if bundle.references.keys() == {slot.node}]
            for start in range(0, len(single), BUNDLES_IN_A_CALL):
                self.copy(single[start : start + BUNDLES_IN_A_CALL], slot, generation)
