"""Starts workers, as Ray actors or as plain processes. Either way, each is a socket that speaks the protocol."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from host_runtime import limits
from host_runtime.errors import SetupError
from workers import protocol
from workers.commands import module_command

_SYS_TGKILL = 234
_RAY_LOG_BYTES = 2 << 20


class WorkerLink:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.owes_answer = False
        self._hello: protocol.Hello | None = None

    def greet(self, setup: protocol.Setup) -> None:
        with contextlib.suppress(ConnectionError):  # await_hello says why
            protocol.send(self.connection, protocol.pack(setup))

    def await_hello(self) -> None:
        try:
            self._hello = protocol.Hello(*protocol.unpack(self.receive()))
        except ConnectionError as error:
            raise SetupError(f"a worker did not start: {error}") from None

    def receive(self) -> bytes:
        """Raises ConnectionError if the worker is gone."""
        packed = protocol.receive(self.connection)
        if protocol.is_failure(packed):
            raise ConnectionError(protocol.unpack(packed))
        return packed

    def processor_ns(self) -> int:
        """The processor time that a worker on this machine has used, or 0 once it has gone."""
        assert self._hello is not None
        clock = ~self._hello.process_id << 3 | 2  # what clock_getcpuclockid() gives on Linux
        try:
            return time.clock_gettime_ns(clock)
        except OSError:
            return 0

    def interrupt(self) -> None:
        """Stops the running kernel, if the signal finds it in its own code. The answer then says where."""
        assert self._hello is not None
        ctypes.CDLL(None).syscall(_SYS_TGKILL, *self._hello, signal.SIGURG)

    def kill(self) -> None:
        assert self._hello is not None
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._hello.process_id, signal.SIGKILL)


def start_module(module: str, ends: Sequence[socket.socket]) -> subprocess.Popen[bytes]:
    """Runs it in a session of its own, where Ctrl-C does not reach."""
    words, environment = module_command(module, ends)
    process = subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[end.fileno() for end in ends],
        env=environment,
        start_new_session=True,
    )
    for end in ends:
        end.close()
    return process


def start_keeper(module: str, ends: Sequence[socket.socket]) -> subprocess.Popen[bytes]:
    """Starts a module that drives Ray under a keeper (see `keeper`)."""
    limits.require_temporary_room(_RAY_LOG_BYTES, "Ray's files")
    return start_module(module, ends)


class WorkerPool(ABC):
    """Making a pool only begins the start-up, so that it can overlap with compiling."""

    links: list[WorkerLink]
    _setup: protocol.Setup

    slice_ns = 50_000_000
    """Long beside the 1 ms of a call to an actor, and short enough for streams to share workers."""

    @property
    def worker_count(self) -> int:
        return len(self.links)

    @property
    def process_ids(self) -> list[int]:
        """Those that it has started. If this process is killed, they end by themselves, and tidy up first."""
        return []

    def link_of_worker(self, index: int) -> WorkerLink:
        return self.links[index]

    def connect(self, setup: protocol.Setup) -> None:
        """Gives each worker the run's memory. First it takes any answer that a worker still owes an earlier run."""
        self._setup = setup
        for index, link in enumerate(self.links):
            if link.owes_answer:
                link.owes_answer = False
                try:
                    link.receive()
                except ConnectionError:
                    self.links[index] = self._restart(index)
        for link in self.links:
            link.greet(setup)
        for link in self.links:
            link.await_hello()

    def replace(self, index: int) -> WorkerLink:
        """A new worker in place of one that died."""
        link = self.links[index] = self._restart(index)
        link.greet(self._setup)
        link.await_hello()
        return link

    @abstractmethod
    def _restart(self, index: int) -> WorkerLink: ...

    @abstractmethod
    def close(self) -> None:
        """Returns once every process that the pool started has ended."""


class LocalPool(WorkerPool):
    def __init__(self, count: int) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self.links = [self._start() for _ in range(count)]

    @property
    def process_ids(self) -> list[int]:
        return [process.pid for process in self._processes]

    def _start(self) -> WorkerLink:
        ours, theirs = socket.socketpair()
        self._processes.append(start_module("workers.worker", [theirs]))
        return WorkerLink(ours)

    def _restart(self, index: int) -> WorkerLink:
        self.links[index].connection.close()
        return self._start()

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
        for link in self.links:
            link.connection.close()


class RayPool(WorkerPool):
    def __init__(self, count: int) -> None:
        ours, theirs = zip(*(socket.socketpair() for _ in range(count + 1)), strict=True)
        self._keeper = start_keeper("host_runtime.pools.private_ray", theirs)
        self._lifeline = ours[0]
        self.links = [WorkerLink(connection) for connection in ours[1:]]

    @property
    def process_ids(self) -> list[int]:
        return [self._keeper.pid]

    def _restart(self, index: int) -> WorkerLink:
        return self.links[index]  # its relay has already asked for a new actor

    def close(self) -> None:
        # A fork of this process may hold the socket too, so closing alone might not be seen.
        self._lifeline.shutdown(socket.SHUT_RDWR)
        self._keeper.wait()
        for connection in [self._lifeline, *(link.connection for link in self.links)]:
            connection.close()


class OneWorker(WorkerPool):
    """One worker of another pool, lent for one run."""

    def __init__(self, pool: WorkerPool, index: int) -> None:
        self._pool, self._index = pool, index
        self.links, self.slice_ns = [pool.link_of_worker(index)], pool.slice_ns

    def _restart(self, index: int) -> WorkerLink:
        link = self._pool.links[self._index] = self._pool._restart(self._index)
        return link

    def close(self) -> None:
        """The worker still belongs to the other pool, so it is left running."""


BACKENDS: dict[str, type[LocalPool | RayPool]] = {"ray": RayPool, "local": LocalPool}
