"""The driver's side of a cluster. It takes the host's messages (see `pool`), and gives each socket a thread."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from host_runtime.cluster.driver.nodes import Nodes
from host_runtime.cluster.driver.pages import Bundle
from host_runtime.cluster.driver.relay import Relay
from host_runtime.cluster.driver.store import Store
from host_runtime.cluster.options import MESSAGE_BYTES, THREAD_NAME, ClusterOptions, tell_stage
from host_runtime.pools.private_ray import failure_text
from workers import protocol

_MOST_NAMED = 50


class Coordinator:
    def __init__(self, options: ClusterOptions, most_workers: int, engine: bytes, tell: Callable[[str], None]) -> None:
        library = Path(os.fsdecode(engine))
        self._engine = ctypes.CDLL(str(library))
        self.nodes = Nodes(options, most_workers, library.read_bytes(), tell)
        self._stores: dict[str, Store] = {}
        self._relays: dict[tuple[int, int], Relay] = {}
        self.nodes.bundles = self._bundles
        self.nodes.on_loss.append(self._undo_all)

    def _bundles(self) -> Iterator[Bundle]:
        return (bundle for store in self._stores.values() for bundle in store.table.bundles())

    def _undo_all(self, cause: str) -> None:
        for store in self._stores.values():
            store.undo_all(cause)

    def add_memory(self, memory: tuple[str, bool], connection: socket.socket) -> None:
        path, uses_whole_nodes = memory

        def forget() -> None:
            with self.nodes.changed:
                del self._stores[path]
                store.table.discard(list(store.table.pages))

        with self.nodes.changed:
            store = self._stores[path] = Store(self.nodes, self._engine, path, uses_whole_nodes)
        protocol.send(connection, protocol.pack([None]))
        _start(lambda: store.serve(connection, forget))

    # A worker is named by its slot and its index there.

    def add_worker(self, worker: tuple[int, int], connection: socket.socket) -> None:
        relay = self._relays[worker] = Relay(self.nodes, *worker, self._stores.__getitem__)
        _start(lambda: relay.serve(connection))

    def interrupt(self, worker: tuple[int, int]) -> None:
        self._relays[worker].interrupt()

    def kill(self, worker: tuple[int, int]) -> None:
        self._relays[worker].kill()


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name=THREAD_NAME, daemon=True).start()


def serve(control: socket.socket, options: ClusterOptions, most_workers: int) -> None:
    """Serves the host until it closes `control`. This process must have joined the cluster."""
    with contextlib.ExitStack() as stack, contextlib.suppress(ConnectionError):
        stack.enter_context(control)
        try:
            (engine,) = protocol.unpack(control.recv(MESSAGE_BYTES))
            coordinator = Coordinator(options, most_workers, engine, functools.partial(tell_stage, control))
        except Exception as error:
            control.send(protocol.pack_failure(failure_text(error)[: MESSAGE_BYTES // 8]))
            return
        stack.callback(coordinator.nodes.close)
        workers = [slot.workers for slot in coordinator.nodes.slots]
        control.send(protocol.pack([workers, coordinator.nodes.left_out[:_MOST_NAMED]]))
        while (message := socket.recv_fds(control, MESSAGE_BYTES, 1, socket.MSG_CMSG_CLOEXEC))[0]:
            method, argument = protocol.unpack(message[0])
            getattr(coordinator, method)(argument, *(socket.socket(fileno=descriptor) for descriptor in message[1]))
