"""A worker on a node of a cluster, run by its actor as `python -m workers.cluster.member CONTROL REQUESTS`.

Over the first socket it takes a Setup and then Slices, as any worker does. The engine uses the second by itself, to ask
the node for pages and for the results of atomics.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import socket
import sys

from workers import gm_view, protocol, worker
from workers.abi import GM_BASE, GM_SPAN, MARKS_BASE, TEAM_END
from workers.engine import Engine


def _map_team_file(path: str, replaces: bool) -> None:
    """No page of GM can be reached at first. `team_file` has the layout."""
    descriptor = os.open(path, os.O_RDWR)
    try:
        gm_view.map_at(GM_BASE, GM_SPAN, gm_view.NO_ACCESS, mmap.MAP_SHARED, descriptor, replaces)
        size = TEAM_END - MARKS_BASE
        gm_view.map_at(MARKS_BASE, size, gm_view.READ_WRITE, mmap.MAP_SHARED, descriptor, replaces, offset=GM_SPAN)
    finally:
        os.close(descriptor)


class _Member:
    def __init__(self, requests: int) -> None:
        self._requests = requests
        self._engine: Engine | None = None

    def handle(self, packed: bytes) -> bytes:
        work = protocol.unpack_request(packed)
        if isinstance(work, protocol.Setup):
            _map_team_file(work.memory_path, replaces=self._engine is not None)
            self._engine = self._engine or Engine(work.engine_library)
            self._engine.reset()
            self._engine.native.spmd_join_team(self._requests)
            return protocol.pack(protocol.Hello(os.getpid(), os.getpid()))
        assert self._engine is not None
        for start, end in work.gm_to_close:
            self._engine.native.spmd_close_gm(ctypes.c_uint64(start), ctypes.c_uint64(end))
        return self._engine.run(work)


if __name__ == "__main__":
    worker.serve(socket.socket(fileno=int(sys.argv[1])), _Member(int(sys.argv[2])).handle)
