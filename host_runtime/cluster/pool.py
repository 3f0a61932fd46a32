"""The workers of a cluster, as the host sees them: sockets to the relays in Ray's driver.

The driver is a helper process, or threads of this one if it has joined a cluster itself. One more socket carries
orders to it: each is the name of a method of `Coordinator`, an argument, and perhaps a socket.
"""

from __future__ import annotations

import contextlib
import socket
import sys
import threading

from host_runtime.cluster.options import MESSAGE_BYTES, THREAD_NAME, ClusterOptions
from host_runtime.errors import SetupError
from host_runtime.pools.pool import WorkerLink, WorkerPool, start_keeper
from workers import protocol


def has_joined_cluster() -> bool:
    """Whether this process has called ray.init."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


class _RelayLink(WorkerLink):
    def __init__(self, pool: ClusterPool, index: int) -> None:
        super().__init__(pool.open("add_worker", index))
        self._pool, self._index = pool, index

    def interrupt(self) -> None:
        self._pool.order("interrupt", self._index)

    def kill(self) -> None:
        self._pool.order("kill", self._index)


class ClusterPool(WorkerPool):
    """It has links, and a `node_count`, once `start` has returned."""

    slice_ns = 250_000_000
    """Each slice ends in a commit."""

    def __init__(self, options: ClusterOptions, most_workers: int) -> None:
        self.links, self.node_count = [], 0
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
        answer = b""
        for _ in range(2):  # a reset comes ahead of what was sent before it
            with contextlib.suppress(ConnectionError):
                answer = answer or self._control.recv(MESSAGE_BYTES)
        if not answer or protocol.is_failure(answer):
            raise SetupError(protocol.unpack(answer) if answer else "Ray's driver ended before the cluster was ready")
        self.node_count, workers = protocol.unpack(answer)
        self.links = [_RelayLink(self, index) for index in range(workers)]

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
        for connection in [self._control, *(link.connection for link in self.links)]:
            connection.close()
