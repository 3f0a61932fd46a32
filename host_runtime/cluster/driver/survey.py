"""Finds the nodes of the cluster that have CPUs to spare."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import ray
from ray._private import state

from host_runtime.errors import SetupError

CPU_PATIENCE_S = 20
"""How long to wait for a CPU if the cluster has none free."""

_RELEASE_S, _POLL_S = 1.5, 0.1


class Offer(NamedTuple):
    node_id: str
    address: str
    free_cpus: int
    memory_bytes: int


def free_cpus(hoped_for: Mapping[str, float]) -> dict[str, int]:
    """By node. Ray takes a moment to count the CPUs of actors that have just ended, so this waits a little for more."""
    for _ in range(int(_RELEASE_S / _POLL_S)):
        available = state.available_resources_per_node()  # type: ignore[no-untyped-call]
        free = {node: int(available.get(node, {}).get("CPU", 0)) for node in hoped_for}
        if all(free[node] >= int(count) for node, count in hoped_for.items()):
            break
        time.sleep(_POLL_S)
    return free


def _offers() -> list[Offer]:
    """Of the nodes that have CPUs, free or not."""
    known = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [node for node in known if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    nodes.sort(key=lambda node: (node["NodeName"], node["NodeID"]))
    free = free_cpus({node["NodeID"]: node["Resources"]["CPU"] for node in nodes})
    return [
        Offer(node["NodeID"], node["NodeManagerAddress"], free[node["NodeID"]], int(node["Resources"].get("memory", 0)))
        for node in nodes
    ]


def find_offers(actor_class: Any, tell: Callable[[str], None]) -> list[Offer]:
    """At least one has a free CPU. If none has at first, an actor asks for one, which an autoscaler can see."""
    offers = _offers()
    if not any(offer.free_cpus for offer in offers):
        tell("waiting for a CPU, as the cluster has none free")
        asker = actor_class.options(num_cpus=1).remote()
        ray.wait([asker.facts.remote()], timeout=CPU_PATIENCE_S)
        ray.kill(asker)
        offers = _offers()
    if not offers:
        raise SetupError(f"no node of the cluster offers a CPU, and none joined it in {CPU_PATIENCE_S} s")
    if not any(offer.free_cpus for offer in offers):
        raise SetupError(
            f"no CPU of the cluster came free in {CPU_PATIENCE_S} s: other jobs or runtimes have reserved them all "
            "(`ray status` lists what is in use)"
        )
    return offers
