"""The cluster's nodes, and how actors are started on them and called."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from host_runtime.cluster.driver import survey
from host_runtime.cluster.options import LEAST_CACHE_BYTES, NO_ROOM, ClusterOptions
from host_runtime.errors import SetupError
from host_runtime.findings import count, size_text
from workers import compatibility
from workers.cluster.fetcher import means_no_room
from workers.cluster.node_worker import NodeWorker

SILENT = "it did not answer for"

_POLL_S = 0.1
_SPARE_THREADS, _THREADS_OF_A_WORKER = 16, 4


@dataclass(eq=False)
class Node:
    id: str
    address: str
    cache_bytes: int
    given_up: bool = False


@dataclass(eq=False)
class Slot:
    """One actor with its workers, which is replaced after each loss. If its node is given up, it moves to another.

    It reserves `cpus`: one for each worker, as far as its node has them free.
    """

    node: int
    workers: int
    cpus: int
    actor: Any = None
    heard_at: float = 0.0
    libraries: set[bytes] = field(default_factory=set)


def cause_of(error: BaseException) -> str:
    """The last line of Ray's errors says what happened, and those before it say where."""
    if means_no_room(error):
        return NO_ROOM
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return lines[-1] if lines else type(error).__name__


class Actors:
    """A wait ends early once `is_cancelled` says so. Failures are given by node, each with its cause."""

    def __init__(self, engine: bytes) -> None:
        self._engine = engine
        self._class: Any = ray.remote(NodeWorker)
        self.nodes: list[Node] = []
        self.slots: list[Slot] = []
        self.home_lender: Any = None
        """An actor with no workers, which lends what the host has copied in, if the driver's node has no other."""

    def choose_nodes(self, options: ClusterOptions, most_workers: int, tell: Callable[[str], None]) -> list[str]:
        """Gives each node with a free CPU a slot. Returns what to say of the others."""
        offers = survey.find_offers(self._class, tell)
        for offer in offers:
            if not offer.free_cpus:
                continue
            workers = options.workers or min(offer.free_cpus, most_workers)
            cache = options.cache_bytes or max(offer.memory_bytes // 2, workers * LEAST_CACHE_BYTES)
            if cache < workers * LEAST_CACHE_BYTES:
                needs = f"{count(workers, 'worker')} need {size_text(workers * LEAST_CACHE_BYTES)}"
                raise SetupError(f"the node cache is {size_text(cache)}, and {needs}")
            self.slots.append(Slot(len(self.nodes), workers, min(workers, offer.free_cpus)))
            self.nodes.append(Node(offer.node_id, offer.address, cache))
        return [f"{offer.address} is left out: none of its CPUs is free" for offer in offers if not offer.free_cpus]

    def leave_out(self, unfit: Sequence[int]) -> None:
        """The other nodes get new numbers, so this is only for the start."""
        for index in sorted(unfit, reverse=True):
            ray.kill(self.slots.pop(index).actor)
            del self.nodes[index]
        for index, slot in enumerate(self.slots):
            slot.node = index

    def _create(self, node_id: str, cpus: int, workers: int) -> Any:
        return self._class.options(
            num_cpus=cpus,
            memory=1,  # or Ray may route the request through any node, even one that is cut off
            max_concurrency=_SPARE_THREADS + _THREADS_OF_A_WORKER * workers,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
            enable_task_events=False,
        ).remote()

    def start_home_lender(self) -> None:
        here = ray.get_runtime_context().get_node_id()
        has_actor = any(node.id == here and not node.given_up for node in self.nodes)
        self.home_lender = None if has_actor else self._create(here, cpus=0, workers=0)

    def await_home_lender(self, patience: float) -> None:
        """Nodes can do without it, as they must if Ray's workers on this machine lack this build of the package."""
        if self.home_lender is not None:
            try:
                facts = ray.get(self.home_lender.facts.remote(), timeout=patience)
                is_fit = compatibility.mismatch(compatibility.Facts(*facts)) is None
            except ray.exceptions.RayError:
                is_fit = False
            if not is_fit:
                ray.kill(self.home_lender)
                self.home_lender = None

    def start(self, slots: Sequence[Slot], patience: float, is_cancelled: Callable[[], bool]) -> dict[int, str]:
        for slot in slots:
            slot.libraries = set()
            slot.actor = self._create(self.nodes[slot.node].id, slot.cpus, slot.workers)
        answers, failures = call_all(slots, lambda slot: slot.actor.facts.remote(), patience, is_cancelled)
        for slot, facts in answers.items():
            if why := compatibility.mismatch(compatibility.Facts(*facts)):
                failures[slot.node] = why
        fit = [slot for slot in slots if slot.node not in failures]
        _, late = call_all(
            fit, lambda slot: slot.actor.start.remote(self._engine, slot.workers), patience, is_cancelled
        )
        return failures | late


def call_all(
    slots: Sequence[Slot], call: Callable[[Slot], Any], patience: float, is_cancelled: Callable[[], bool]
) -> tuple[dict[Slot, Any], dict[int, str]]:
    """The answers, and the failures.

    It counts its polls and not the clock, so no node is blamed for time in which this process was stopped.
    """
    waiting = {call(slot): slot for slot in slots}
    answers: dict[Slot, Any] = {}
    failures: dict[int, str] = {}
    for _ in range(int(patience / _POLL_S)):
        if not waiting or is_cancelled():
            return answers, failures
        for reference in ray.wait(list(waiting), num_returns=len(waiting), timeout=_POLL_S)[0]:
            slot = waiting.pop(reference)
            try:
                answers[slot], slot.heard_at = ray.get(reference), time.monotonic()
            except ray.exceptions.RayError as error:
                failures[slot.node] = cause_of(error)
    return answers, failures | {slot.node: f"{SILENT} {patience:g} s" for slot in waiting.values()}
