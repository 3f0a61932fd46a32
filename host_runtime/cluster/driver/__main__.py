"""Ray's driver for a cluster, run as `python -m host_runtime.cluster.driver LIFELINE CONTROL` under a keeper."""

from __future__ import annotations

import logging
import os
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from host_runtime.cluster.options import AUTO, MESSAGE_BYTES, ClusterOptions, split_address, tell_stage
from host_runtime.errors import SetupError
from host_runtime.findings import count
from host_runtime.limits import machine_memory
from host_runtime.pools import keeper, private_ray
from workers import protocol

CONNECT_S = 3
JOIN_S = 20
"""Ray would try for minutes."""

_LARGEST_STORE_BYTES = 4 << 30

_REUSE_MEMORY = {
    "RAY_object_manager_max_bytes_in_flight": str(16 << 20),
    "RAY_free_objects_period_milliseconds": "0",
    "RAY_JEMALLOC_LIB_PATH": "",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TOP_PAD_": str(64 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
"""On loopback, much of the cost of moving an object is that of touching fresh memory.

With these, Ray has few buffers in flight, frees an object at once, and keeps the buffers that it has freed.
"""


def _start_nodes(folder: Path, nodes: int, workers: int) -> None:
    """Each node has its own object store, and what does not fit there goes to disk.

    The head has no workers and so no cache, which leaves its store twice the room.
    """
    share = machine_memory() // (nodes + 1)
    store = max(min(share // 2, _LARGEST_STORE_BYTES), private_ray.OBJECT_STORE_BYTES)
    private_ray.start_ray(folder, cpus=0, store_bytes=2 * store, **_REUSE_MEMORY)
    import ray
    from ray._private.node import Node  # `ray start` refuses to add a node on loopback
    from ray._private.parameter import RayParams

    for index in range(nodes):  # in turn, as they would race for ports and file names
        parameters = RayParams(
            gcs_address=ray.get_runtime_context().gcs_address,
            node_ip_address="127.0.0.1",
            node_name=f"{index:02}",
            num_cpus=workers,
            num_gpus=0,
            resources={"TPU": 0},
            memory=share,
            object_store_memory=store,
            min_worker_port=0,
            max_worker_port=0,
            node_manager_port=0,
            dashboard_agent_listen_port=None,
            include_log_monitor=False,  # type: ignore[arg-type]
        )
        Node(parameters, head=False, shutdown_at_exit=False, spawn_reaper=False)


def _from_environment() -> str:
    """A Ray job has its cluster in RAY_ADDRESS. Ray itself would follow that anywhere, even to a new local cluster."""
    address = os.environ.get("RAY_ADDRESS") or AUTO
    try:
        if address != AUTO:
            split_address(address, "RAY_ADDRESS")
    except ValueError as error:
        raise SetupError(str(error)) from None
    return address


def _join(address: str, give_up: Callable[[str], None]) -> None:
    if address == AUTO:
        address = _from_environment()
    try:
        if address != AUTO:
            socket.create_connection(split_address(address), CONNECT_S).close()
    except OSError as error:
        why = error.strerror or f"no answer in {CONNECT_S} s"
        raise SetupError(f"cannot reach a Ray cluster at {address}: {why}") from None
    os.environ.update(private_ray.DRIVER_SETTINGS)
    import ray

    advice = "it must be the head's port, this machine must be one of its nodes, and Ray's token must match"
    timer = threading.Timer(JOIN_S, give_up, [f"cannot join the Ray cluster at {address} in {JOIN_S} s: {advice}"])
    timer.start()
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise SetupError(f"cannot join the Ray cluster at {address}: {str(error).strip()}") from None
    finally:
        timer.cancel()


def _drive(folder: Path, connections: Sequence[socket.socket]) -> None:
    (control,) = connections

    def give_up(cause: str) -> None:
        control.send(protocol.pack_failure(cause[: MESSAGE_BYTES // 8]))
        os._exit(0)

    *fields, most_workers = protocol.unpack(control.recv(MESSAGE_BYTES))
    options = ClusterOptions(*fields)
    try:
        if options.address:
            tell_stage(control, f"joining the Ray cluster at {options.address}")
            _join(options.address, give_up)
        else:
            assert options.nodes and options.workers
            tell_stage(control, f"starting Ray with {count(options.nodes, 'node')}")
            _start_nodes(folder, options.nodes, options.workers)
    except Exception as error:
        give_up(private_ray.failure_text(error))
    from host_runtime.cluster.driver import coordinator  # it imports Ray, which reads its settings then

    coordinator.serve(control, options, most_workers)


if __name__ == "__main__":
    keeper.keep(_drive)
