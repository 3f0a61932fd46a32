"""A private Ray that stays on this machine, run as `python -m host_runtime.private_ray LIFELINE WORKER...`.

The arguments are descriptors of sockets. Ray changes its driver's process group, signal handlers and environment,
so the driver is not the user's process but a child of this one, which relays each worker's socket to an actor.
This process only keeps it: when the lifeline closes, however the host ended, it ends every process below it and
removes Ray's files.
"""

from __future__ import annotations

import contextlib
import ctypes
import logging
import os
import re
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from workers import protocol
from workers.worker import Worker

_PR_SET_CHILD_SUBREAPER = 36
_OBJECT_STORE_BYTES = 100 << 20

_LONGEST_FOLDER = 30
"""Ray adds about 70 characters for its sockets, whose paths may have 107."""


def start_ray(folder: Path, cpus: int) -> None:
    """Must be the first to import Ray. `folder` is private, and has a short path.

    By default Ray asks cloud metadata services about its host, even with usage statistics and the dashboard off,
    and replaces 127.0.0.1 by a routable address. These settings rest on its internals: pyproject.toml bounds its
    version, and a test watches every address that a run tries.
    """
    for name in [name for name in os.environ if name.startswith("RAY_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))
    os.environ.update(
        HOME=str(folder),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, it acts on Linux too
        RAY_worker_niceness="0",
        # Pages of GM count as the workers' memory, and killing an actor would not free them.
        RAY_memory_monitor_refresh_ms="0",
    )
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # with this, Ray does not look for a cloud
    os.chdir(folder)
    import ray

    ray.init(
        address="local",
        include_dashboard=False,
        resources={"TPU": 0},  # or Ray asks Google's metadata service for some
        num_cpus=cpus,
        num_gpus=0,
        object_store_memory=_OBJECT_STORE_BYTES,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _temp_dir=str(folder),
    )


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


def _drive(folder: Path, connections: Sequence[socket.socket]) -> NoReturn:
    try:
        with (folder / "driver.log").open("w") as log:
            os.dup2(log.fileno(), sys.stderr.fileno())
        start_ray(folder, cpus=len(connections))
        relays = [threading.Thread(target=_relay, args=(connection,)) for connection in connections]
        for relay in relays:
            relay.start()
        for relay in relays:
            relay.join()
    except Exception as error:
        cause = f"Ray failed ({type(error).__name__}: {error}); `--backend local` runs without it"
        for connection in connections:
            protocol.send(connection, protocol.pack_failure(cause))
    finally:
        os._exit(0)


def _children() -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(status.parent.name))
    return children


def _end_descendants() -> None:
    """Orphans come to this process, so ending its children until there are none leaves nothing behind."""
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def main() -> None:
    lifeline, *connections = (socket.socket(fileno=int(word)) for word in sys.argv[1:])
    for connection in (lifeline, *connections):
        connection.set_inheritable(False)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    parent = tempfile.gettempdir()
    usable = len(parent) + len("/spmd-12345678") <= _LONGEST_FOLDER and re.fullmatch(r"[-\w./]+", parent, re.ASCII)
    folder = Path(tempfile.mkdtemp(prefix="spmd-", dir=parent if usable else "/tmp"))
    if os.fork() == 0:
        lifeline.close()
        _drive(folder, connections)

    def stop(number: int, frame: FrameType | None) -> None:
        lifeline.shutdown(socket.SHUT_RDWR)

    signal.signal(signal.SIGTERM, stop)
    for connection in connections:
        connection.close()
    watcher = select.poll()
    watcher.register(lifeline, select.POLLIN)
    watcher.poll()
    _end_descendants()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
