"""The workers of a cluster, as the host sees them: sockets to the relays in Ray's driver.

The driver is a helper process, or threads of this one if it has joined a cluster itself. One more socket carries
orders to it: each is the name of a method of `Coordinator`, an argument, and perhaps a socket.
"""

from __future__ import annotations

import contextlib
import select
import socket
import sys
import threading
from collections.abc import Sequence
from typing import Any

from host_runtime.cluster.options import MESSAGE_BYTES, THREAD_NAME, ClusterOptions
from host_runtime.cluster.progress import StartProgress
from host_runtime.errors import SetupError
from host_runtime.pools.pool import WorkerLink, WorkerPool, start_keeper
from workers import protocol

_POLL_MS = 250


def has_joined_cluster() -> bool:
    """Whether this process has called ray.init."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


class _RelayLink(WorkerLink):
    def __init__(self, pool: ClusterPool, node: int, member: int) -> None:
        self._pool, self._worker = pool, (node, member)
        super().__init__(pool.open("add_worker", self._worker))

    def interrupt(self) -> None:
        self._pool.order("interrupt", self._worker)

    def kill(self) -> None:
        self._pool.order("kill", self._worker)


class ClusterPool(WorkerPool):
    """Each of its links stands for all the workers of a node, which run a slice together.

    Once `start` has returned, it has those links, the `workers_per_node`, and a sentence for each node in `left_out`.
    """

    slice_ns = 250_000_000
    """Each slice ends in a commit."""

    def __init__(self, options: ClusterOptions, most_workers: int) -> None:
        self.links = []
        self.workers_per_node: Sequence[int] = ()
        self.left_out: Sequence[str] = ()
        self._single_links: dict[tuple[int, int], WorkerLink] = {}
        self._progress = StartProgress()
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._keeper = self._thread = None
        if options.address or options.nodes:
            self._lifeline, their_lifeline = socket.socketpair()
            self._control.send(protocol.pack([*options, most_workers]))
            self._keeper = start_keeper("host_runtime.cluster.driver", [their_lifeline, theirs])
        else:
            from host_runtime.cluster.driver import coordinator

            arguments = theirs, options, most_workers
            self._thread = threading.Thread(target=coordinator.serve, args=arguments, name=THREAD_NAME, daemon=True)
            self._thread.start()

    def start(self, engine: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # its last message says why
            self._control.send(protocol.pack([engine]), socket.MSG_NOSIGNAL)
        while isinstance(answer := self._next_message(), str):
            self._progress.enter(answer)
        self.workers_per_node, self.left_out = answer
        self.links = [_RelayLink(self, node, 0) for node in range(len(self.workers_per_node))]

    def _next_message(self) -> Any:
        """A stage of the start, or its outcome."""
        watcher, packed = select.poll(), b""
        watcher.register(self._control, select.POLLIN)
        while not watcher.poll(_POLL_MS):
            self._progress.show_if_due()
        for _ in range(2):  # a reset comes ahead of what was sent before it
            with contextlib.suppress(ConnectionError):
                packed = packed or self._control.recv(MESSAGE_BYTES)
        if not packed or protocol.is_failure(packed):
            raise SetupError(protocol.unpack(packed) if packed else "Ray's driver ended before the cluster was ready")
        return protocol.unpack(packed)

    @property
    def worker_count(self) -> int:
        return sum(self.workers_per_node)

    @property
    def process_ids(self) -> list[int]:
        return [self._keeper.pid] if self._keeper else []

    def link_of_worker(self, index: int) -> WorkerLink:
        """Workers are numbered node by node. A node's own link serves for its first."""
        workers = [(node, member) for node, count in enumerate(self.workers_per_node) for member in range(count)]
        node, member = workers[index]
        if member and (node, member) not in self._single_links:
            self._single_links[node, member] = _RelayLink(self, node, member)
        return self._single_links[node, member] if member else self.links[node]

    def order(self, method: str, argument: object, *descriptors: int) -> None:
        with contextlib.suppress(ConnectionError):  # whoever waits for an answer notices
            socket.send_fds(self._control, [protocol.pack([method, argument])], descriptors)

    def open(self, method: str, argument: object) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self.order(method, argument, theirs.fileno())
        return ours

    def _restart(self, index: int) -> WorkerLink:
        """A relay outlives its actors, so it ends only with the driver."""
        raise SetupError("Ray's driver has ended: the cluster's head, or this machine's own node, may be gone")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        if self._keeper:
            self._lifeline.shutdown(socket.SHUT_RDWR)
            self._keeper.wait()
            self._lifeline.close()
        if self._thread:
            self._thread.join()
        for connection in [self._control, *(link.connection for link in [*self.links, *self._single_links.values()])]:
            connection.close()
