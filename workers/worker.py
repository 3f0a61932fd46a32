"""A worker hosts AIV cores. It is the class of the Ray actor, and `python -m workers.worker` runs it without Ray."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import threading

from workers import protocol
from workers.engine import Engine
from workers.gm_view import GmView


class Worker:
    """Takes and returns packed messages: first a Setup, then Slices."""

    def __init__(self) -> None:
        self._parts: tuple[Engine, GmView] | None = None

    def handle(self, packed: bytes) -> bytes:
        if self._parts is None:
            setup = protocol.Setup(*protocol.unpack(packed))
            self._parts = Engine(setup.engine_library), GmView(setup.memory_path)
            return protocol.pack(protocol.Hello(os.getpid(), threading.get_native_id()))
        engine, gm = self._parts
        work = protocol.unpack_slice(packed)
        gm.update(work.gm_to_close, work.gm_to_open)
        for launch_id in work.abandoned:
            engine.destroy(launch_id)
        if not engine.holds(work.launch_id):
            engine.create(work.launch_id, work.spec)
        answer = engine.run(work)
        outcome = protocol.unpack_outcome(answer)
        has_choices_left = work.spec.seed is not None and outcome.started < len(range(*work.blocks))
        if outcome.faulted or not (outcome.unfinished or has_choices_left):
            engine.destroy(work.launch_id)
        return answer


def _end_with_host(connection: socket.socket) -> None:
    """A kernel may never return, so another thread watches for the host's end."""
    watcher = select.poll()
    watcher.register(connection, select.POLLRDHUP)
    watcher.poll()
    os._exit(0)


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    threading.Thread(target=_end_with_host, args=(connection,), daemon=True).start()
    worker = Worker()
    with contextlib.suppress(ConnectionError):
        while True:
            protocol.send(connection, worker.handle(protocol.receive(connection)))


if __name__ == "__main__":
    main()
