"""The Ray actor on a node of a cluster. It starts the node's workers, and forms them into teams (see `team`).

A call returns whenever its team needs the driver, which then calls again. So only the driver commits anything, and an
actor that it has given up can do no harm. The bundles that calls return belong to the driver, and outlive the actor.
"""

from __future__ import annotations

import ctypes
import os
import pickle
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from workers import compatibility, memory_files, protocol
from workers.abi import PAGE_BYTES
from workers.cluster.crew import Member
from workers.cluster.fetcher import Fetcher
from workers.cluster.messages import Orders, Source, Status, Turn
from workers.cluster.pieces import Applier, Bytes
from workers.cluster.team import Team


def _as_file(library: bytes) -> bytes:
    """The file has no name, and lasts as long as this process."""
    descriptor = memory_files.create("spmd-ascend-library")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(library)
    return b"/proc/%d/fd/%d" % (os.getpid(), descriptor)


class _Library(NamedTuple):
    """It `awaits_atomics` if it imports the engine's function for atomics whose result is used."""

    path: bytes
    awaits_atomics: bool


class NodeWorker:
    """A team is known by the index of its first worker. Calls for different teams may overlap.

    A method that returns a bundle returns None before it, so that the driver can await the call and not fetch that.
    """

    def facts(self) -> tuple[object, ...]:
        """A plain tuple, which any version can read."""
        return tuple(compatibility.facts())

    def start(self, engine: bytes, workers: int) -> None:
        self._members = [Member() for _ in range(workers)]
        self._engine_path = _as_file(engine)
        self._engine = ctypes.CDLL(os.fsdecode(self._engine_path))
        self._libraries: dict[bytes, _Library] = {}
        self._teams: dict[int, Team] = {}
        self._slices: dict[int, Generator[Status, Orders, None]] = {}

    def ping(self) -> None:
        for member in self._members:
            member.check_alive()

    def load(self, digest: bytes, library: bytes) -> None:
        if digest not in self._libraries:
            self._libraries[digest] = _Library(_as_file(library), b"\0spmd_atomic\0" in library)

    def form_team(self, workers: range, cache_pages: int) -> None:
        """It starts with an empty cache and fresh cores. Any team that had one of these workers ends."""
        members = self._members[workers.start : workers.stop]
        for first, team in list(self._teams.items()):
            if not set(team.workers).isdisjoint(members):
                self._teams.pop(first).close()
        self._teams[workers.start] = Team(members, self._engine, self._engine_path, cache_pages)

    def take_turn(self, sent: Turn | bytes) -> bytes:
        """Returns a pickled Status. A new Slice names its library by digest."""
        team, orders, new_slice = pickle.loads(sent) if isinstance(sent, bytes) else sent
        if new_slice is None:
            status = self._slices[team].send(orders)
        else:
            work = protocol.unpack_request(new_slice)
            assert isinstance(work, protocol.Slice)
            path, awaits_atomics = self._libraries[work.spec.library]
            work = work._replace(spec=work.spec._replace(library=path))
            self._slices[team] = self._teams[team].run(work, orders, awaits_atomics)
            status = next(self._slices[team])
        if status.answer is not None:
            del self._slices[team]  # it holds references to bundles
        return pickle.dumps(status)

    def interrupt(self, team: int) -> None:
        for member in self._teams[team].members:
            member.interrupt()

    def export(self, team: int, index: int) -> tuple[None, list[Bytes]]:
        """That bundle of the team's last Status."""
        return None, self._teams[team].outbox.export(index)

    def copy(self, bundle: list[Bytes]) -> tuple[None, list[Bytes]]:
        """Ray may evict a bundle that it has only fetched, but keeps what an actor returns on that actor's node."""
        return None, bundle

    def flatten(self, chains: Sequence[Sequence[Source]]) -> tuple[None, list[Bytes]]:
        """A bundle with one array, which has the page that each chain gives."""
        pages, fetcher, applier = np.zeros((len(chains), PAGE_BYTES), np.uint8), Fetcher(), Applier(self._engine)
        for page, sources in zip(pages, chains, strict=True):
            bundles = fetcher.fetch(sources)
            for source in sources:
                applier.apply(page, source.piece, bundles.get(source.bundle))
        return None, [pages.reshape(-1)]
