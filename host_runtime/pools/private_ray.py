"""A private Ray that stays on this machine, run as `python -m host_runtime.pools.private_ray LIFELINE WORKER...`.

It runs under a keeper, and relays each worker's socket to an actor.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import socket
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from host_runtime import limits
from host_runtime.errors import SetupError
from host_runtime.pools import keeper
from workers import protocol
from workers.worker import Worker

OBJECT_STORE_BYTES = 100 << 20

DRIVER_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or any call after a shutdown starts a new Ray, with the defaults.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Under `uv run`, Ray would zip the driver's folder, and with it the growing zip, until the disk is full.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
"""For a private Ray and for a cluster that is joined. Ray reads them when it is imported."""

LOOPBACK_RELEASES = ((2, 48), (2, 61))
"""The first and the last release of Ray that were seen to stay on loopback, as was each one between them."""

_FIRST_WITH_TOKENS = (2, 52)


def check_release(version: str) -> None:
    """Refuses a release that might reach beyond this machine, or let its other users in."""
    release, (first, last) = tuple(map(int, re.findall(r"\d+", version)[:2])), LOOPBACK_RELEASES
    if not first <= release <= last:
        known = f"{first[0]}.{first[1]} to {last[0]}.{last[1]}"
        raise SetupError(f"no private Ray is started with Ray {version}, as only {known} are known to stay on loopback")
    # A network with only loopback is that of a sandbox or a container, which has no other users.
    if release < _FIRST_WITH_TOKENS and [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SetupError(
            f"no private Ray is started with Ray {version}, as before {_FIRST_WITH_TOKENS[0]}.{_FIRST_WITH_TOKENS[1]} "
            "it has no tokens, and any user of this machine could run code through it"
        )


def start_ray(folder: Path, cpus: int, store_bytes: int = OBJECT_STORE_BYTES, **settings: str) -> None:
    """Must be the first to import Ray. `folder` is private, and has a short path. `settings` are more variables.

    By default Ray asks cloud metadata services about its host, even with usage statistics and the dashboard off,
    and replaces 127.0.0.1 by a routable address. These settings rest on its internals, so the release is checked,
    and a test watches every address that a run tries.
    """
    for name in [name for name in os.environ if name.startswith("RAY_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))
    os.environ.update(
        DRIVER_SETTINGS | settings,
        HOME=str(folder),
        TMPDIR=str(folder),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, it acts on Linux too
        RAY_AUTH_MODE="token",  # Ray makes one up, and keeps it in HOME
        RAY_worker_niceness="0",
        RAY_health_check_period_ms="1000",  # so that a node which has ended is known to within seconds
        # Pages of GM count as the workers' memory, and killing an actor would not free them.
        RAY_memory_monitor_refresh_ms="0",
    )
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # with this, Ray does not look for a cloud
    import ray

    check_release(ray.__version__)
    ray.init(
        address="local",
        include_dashboard=False,
        resources={"TPU": 0},  # or Ray asks Google's metadata service for some
        num_cpus=cpus,
        num_gpus=0,
        object_store_memory=store_bytes,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _temp_dir=str(folder / "ray"),  # Ray opens it to all users, so it lies inside the private one
    )


def failure_text(error: Exception) -> str:
    if isinstance(error, SetupError):
        return str(error)
    cause = limits.explain(error) if isinstance(error, OSError) and error.errno else f"{type(error).__name__}: {error}"
    return f"Ray failed ({cause})".replace("\n", "\n  ")


def _relay(connection: socket.socket) -> None:
    import ray

    actor_class: Any = ray.remote(Worker).options(num_cpus=0, enable_task_events=False)
    actor = actor_class.remote()
    with contextlib.suppress(ConnectionError):
        while True:
            request = protocol.receive(connection)
            try:
                answer: Any = ray.get(actor.handle.remote(request))
            except ray.exceptions.RayError as error:
                answer = protocol.pack_failure(str(error).strip().splitlines()[-1])
                ray.kill(actor)
                actor = actor_class.remote()
            protocol.send(connection, answer)


def _drive(folder: Path, connections: Sequence[socket.socket]) -> None:
    try:
        start_ray(folder, cpus=len(connections))
        relays = [threading.Thread(target=_relay, args=(connection,)) for connection in connections]
        for relay in relays:
            relay.start()
        for relay in relays:
            relay.join()
    except Exception as error:
        cause = f"{failure_text(error)}; `--backend local` runs without it"
        for connection in connections:
            protocol.send(connection, protocol.pack_failure(cause))


if __name__ == "__main__":
    keeper.keep(_drive)
