"""Keeps a process that drives Ray, and all that it starts.

Ray changes its driver's process group, signal handlers and environment, so the driver is not the user's process but a
child of a keeper. The keeper's arguments are descriptors of sockets, of which the first is a lifeline. When that
closes, however the host ended, it ends every process below it and removes Ray's files.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType

from host_runtime import limits

_PR_SET_CHILD_SUBREAPER = 36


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


def keep(drive: Callable[[Path, Sequence[socket.socket]], None]) -> None:
    """`drive` runs in the child. It gets a short path to a private folder in TMPDIR, and the other sockets.

    The path goes through /proc, because Ray adds about 70 characters for its sockets, whose paths may have 107.
    """
    lifeline, *connections = (socket.socket(fileno=int(word)) for word in sys.argv[1:])
    for connection in (lifeline, *connections):
        connection.set_inheritable(False)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    private = Path(tempfile.mkdtemp(prefix="spmd-", dir=limits.temporary_folder()))
    os.chdir(private)  # Ray has its workers look for modules here
    folder = Path(f"/proc/{os.getpid()}/cwd")
    if os.fork() == 0:
        lifeline.close()
        try:
            with (folder / "driver.log").open("w") as log:
                os.dup2(log.fileno(), sys.stderr.fileno())
            drive(folder, connections)
        finally:
            os._exit(0)

    def stop(number: int, frame: FrameType | None) -> None:
        lifeline.shutdown(socket.SHUT_RDWR)

    signal.signal(signal.SIGTERM, stop)
    for connection in connections:
        connection.close()
    watcher = select.poll()
    watcher.register(lifeline, select.POLLIN)
    watcher.poll()
    _end_descendants()
    shutil.rmtree(private, ignore_errors=True)
