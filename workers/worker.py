"""A worker hosts AIV cores. It is the class of the Ray actor, and `python -m workers.worker` runs it without Ray."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import threading
from collections.abc import Callable

from workers import protocol
from workers.engine import Engine
from workers.gm_view import GmView


class Worker:
    """Takes and returns packed messages: first a Setup, then Slices."""

    def __init__(self) -> None:
        self._parts: tuple[Engine, GmView] | None = None

    def handle(self, packed: bytes) -> bytes:
        work = protocol.unpack_request(packed)
        if isinstance(work, protocol.Setup):
            engine = self._parts[0] if self._parts else Engine(work.engine_library)
            engine.reset()
            if self._parts:
                self._parts[1].close()
            self._parts = engine, GmView(work.memory_path, engine.native, replaces=self._parts is not None)
            return protocol.pack(protocol.Hello(os.getpid(), threading.get_native_id()))
        assert self._parts is not None
        engine, gm = self._parts
        gm.change_aliases(work.ended_aliases, work.aliases)
        gm.update(work.gm_to_close, work.gm_to_open)
        if work.spec.checked:
            gm.open_states()
        return engine.run(work)


def _end_with_host(connection: socket.socket) -> None:
    """A kernel may never return, so another thread watches for the host's end."""
    watcher = select.poll()
    watcher.register(connection, select.POLLRDHUP)
    watcher.poll()
    os._exit(0)


def serve(connection: socket.socket, handle: Callable[[bytes], bytes]) -> None:
    threading.Thread(target=_end_with_host, args=(connection,), daemon=True).start()
    with contextlib.suppress(ConnectionError):
        while True:
            protocol.send(connection, handle(protocol.receive(connection)))


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), Worker().handle)
