"""The Ray actor on a node of a cluster. It starts the node's workers, and forms them into teams (see `team`).

A call returns whenever its team needs the driver, which then calls again. So only the driver commits anything, and an
actor that it has given up can do no harm. The bundles that calls return belong to the driver, and outlive the actor.
"""

from __future__ import annotations

import ctypes
import os
import pickle
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from workers import compatibility, memory_files, protocol
from workers.abi import PAGE_BYTES
from workers.cluster import fetcher
from workers.cluster.crew import Member
from workers.cluster.messages import Orders, Source, Status, unpack_turn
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

    A method that returns bundles returns None before them, so that the driver can await the call and not fetch those.
    """

    def __init__(self) -> None:
        """On the driver's node, an actor may only be there to `lend`. That one is never started."""
        self._members: list[Member] = []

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

    def take_turn(self, packed: bytes, references: Sequence[Any] = ()) -> bytes:
        """Returns a pickled Status. A new Slice names its library by digest."""
        team, orders, new_slice = unpack_turn(packed, references)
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

    def export(self, team: int, start: int, end: int) -> list[list[Bytes] | None]:
        """Those bundles of the team's last Status."""
        return [None, *map(self._teams[team].outbox.export, range(start, end))]

    def lend(self, bundle: list[Bytes], place: tuple[int, int, int] | None = None) -> list[Bytes]:
        """For another node's actor: the bundle, or that array of it from a start to an end (see `fetcher`)."""
        return bundle if place is None else [bundle[place[0]][place[1] : place[2]]]

    def receive(self, bundle: list[Bytes]) -> None:
        """Does nothing. Ray calls it once it has brought the bundle to this node."""

    def copy(self, *bundles: list[Bytes]) -> list[list[Bytes] | None]:
        """Ray may evict a bundle that it has only fetched, but keeps what an actor returns on that actor's node."""
        return [None, *bundles]

    def copy_by_loan(self, lender: Any, references: Sequence[Any]) -> list[list[Bytes] | None]:
        return self.copy(*fetcher.get([lender.lend.remote(bundle) for bundle in references]))

    def flatten(self, chains: Sequence[Sequence[Source]]) -> tuple[None, list[Bytes]]:
        """A bundle with one array, which has the page that each chain gives."""
        pages, applier = np.zeros((len(chains), PAGE_BYTES), np.uint8), Applier(self._engine)
        for page, sources in zip(pages, chains, strict=True):
            for source, data in zip(sources, fetcher.Fetcher().fetch(sources), strict=True):
                applier.apply(page, source.piece, data)
        return None, [pages.reshape(-1)]
