"""The driver's side of a cluster. It takes the host's messages (see `pool`), and gives each socket a thread."""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from host_runtime.cluster.driver.nodes import Nodes
from host_runtime.cluster.driver.pages import Piece
from host_runtime.cluster.driver.relay import Relay
from host_runtime.cluster.driver.store import Store
from host_runtime.cluster.options import MESSAGE_BYTES, THREAD_NAME, ClusterOptions
from host_runtime.pools.private_ray import failure_text
from workers import protocol
from workers.pieces import Applier


class Coordinator:
    def __init__(self, options: ClusterOptions, most_workers: int, engine: bytes) -> None:
        library = Path(os.fsdecode(engine))
        self._applier = Applier(ctypes.CDLL(str(library)))
        self.nodes = Nodes(options, most_workers, library.read_bytes())
        self._stores: dict[str, Store] = {}
        self._relays = [Relay(self.nodes, index, self._stores.__getitem__) for index in range(len(self.nodes.slots))]
        self.nodes.pieces = self._pieces
        self.nodes.on_loss.append(self._undo_all)

    def _pieces(self) -> Iterator[Piece]:
        return (piece for store in self._stores.values() for piece in store.table.pieces())

    def _undo_all(self, cause: str) -> None:
        for store in self._stores.values():
            store.undo_all(cause)

    def add_memory(self, path: str, connection: socket.socket) -> None:
        def forget() -> None:
            with self.nodes.changed:
                del self._stores[path]
                store.table.discard(list(store.table.pages))

        with self.nodes.changed:
            store = self._stores[path] = Store(self.nodes, self._applier, path)
        protocol.send(connection, protocol.pack([None]))
        _start(lambda: store.serve(connection, forget))

    def add_worker(self, index: int, connection: socket.socket) -> None:
        _start(lambda: self._relays[index].serve(connection))

    def interrupt(self, index: int) -> None:
        self._relays[index].interrupt()

    def kill(self, index: int) -> None:
        self._relays[index].kill()


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name=THREAD_NAME, daemon=True).start()


def serve(control: socket.socket, options: ClusterOptions, most_workers: int) -> None:
    """Serves the host until it closes `control`. This process must have joined the cluster."""
    with contextlib.ExitStack() as stack, contextlib.suppress(ConnectionError):
        stack.enter_context(control)
        try:
            (engine,) = protocol.unpack(control.recv(MESSAGE_BYTES))
            coordinator = Coordinator(options, most_workers, engine)
        except Exception as error:
            control.send(protocol.pack_failure(failure_text(error)[: MESSAGE_BYTES // 8]))
            return
        stack.callback(coordinator.nodes.close)
        control.send(protocol.pack([len(coordinator.nodes.nodes), len(coordinator.nodes.slots)]))
        while (message := socket.recv_fds(control, MESSAGE_BYTES, 1, socket.MSG_CMSG_CLOEXEC))[0]:
            method, argument = protocol.unpack(message[0])
            getattr(coordinator, method)(argument, *(socket.socket(fileno=descriptor) for descriptor in message[1]))
