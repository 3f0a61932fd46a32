"""Serves the host's own reads and writes of one run's GM, and its verdicts on launches (see `memory`).

Bytes pass through the host's memory file, packed row after row.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
from collections.abc import Callable, Iterator, Sequence

import ray

from host_runtime.cluster.driver.atomic_lock import AtomicLock
from host_runtime.cluster.driver.commits import PageTable
from host_runtime.cluster.driver.nodes import BATCH, Nodes, WorkersLost
from host_runtime.cluster.driver.pages import Piece, lost_span
from workers import pieces, protocol
from workers.abi import PAGE_BYTES
from workers.pieces import Applier, Change

_READ_TRIES = 4

Segment = tuple[int, int, int]
"""An offset in a page, a length, and an offset in the packed bytes."""


def _by_page(address: int, width: int, height: int, pitch: int) -> dict[int, list[Segment]]:
    pages: dict[int, list[Segment]] = {}
    for row in range(height):
        at, done = address + row * pitch, 0
        while done < width:
            offset = (at + done) % PAGE_BYTES
            length = min(width - done, PAGE_BYTES - offset)
            pages.setdefault(at + done - offset, []).append((offset, length, row * width + done))
            done += length
    return pages


def _span(segments: Sequence[Segment]) -> protocol.Range:
    return segments[0][0], segments[-1][0] + segments[-1][1]


class Store:
    def __init__(self, nodes: Nodes, applier: Applier, memory_path: str) -> None:
        self.table, self.atomic_lock = PageTable(), AtomicLock()
        self._nodes, self._applier = nodes, applier
        self._file = os.open(memory_path, os.O_RDWR)

    def serve(self, connection: socket.socket, forget: Callable[[], None]) -> None:
        """A request is the name of a method here, and its arguments."""
        with connection, contextlib.suppress(ConnectionError):
            try:
                while (request := protocol.unpack(protocol.receive(connection))) != ("close",):
                    try:
                        protocol.send(connection, protocol.pack([self._answer(*request)]))
                    except (WorkersLost, ray.exceptions.RayError) as error:
                        protocol.send(connection, protocol.pack_failure(str(error)))
            finally:
                forget()
                os.close(self._file)

    def _answer(self, method: str, *arguments: object) -> object:
        moves_bytes = method in ("put", "fill", "get", "share")
        with self._nodes.using_ray() if moves_bytes else contextlib.nullcontext():
            return getattr(self, method)(*arguments)

    def undo_all(self, cause: str) -> None:
        for attempt in self.table.attempts.values():
            self.table.undo(attempt, cause)

    def shorten(self, address: int, flatten: Callable[[Sequence[Piece]], Piece], generation: int) -> None:
        """If the page's chain has grown long, `flatten` makes one piece of it."""
        with self._nodes.changed:
            page = self.table.pages.get(address)
            if page is None or not page.is_long:
                return
            entries, undoings = page.needed(), page.undoings
        piece = flatten([entry.piece for entry in entries])
        with self._nodes.changed:
            self._nodes.check(generation)
            self.table.add_flattened(address, page, undoings, entries, piece)

    def _piece(self, data: bytes, span: protocol.Range, dense: bool = True) -> Piece:
        if len(data) <= pieces.INLINE_BYTES:
            return Piece(len(data), span, dense, data)
        return Piece(len(data), span, dense, None, {self._nodes.home: ray.put(data)})

    def _commit(self, changed: Sequence[tuple[int, Piece]]) -> None:
        with self._nodes.changed:
            self.table.commit([(Change(page, piece.size, piece.span), piece) for page, piece in changed])
            self._nodes.changed.notify_all()
            generation = self._nodes.generation
            if self._nodes.recovering:
                return

        def flatten(chain: Sequence[Piece]) -> Piece:
            page = self._applier.page_of(self._nodes.fetch(chain, generation))
            return self._piece(pieces.run(0, page), (0, PAGE_BYTES))

        with contextlib.suppress(WorkersLost):
            for page, _ in changed:
                self.shorten(page, flatten, generation)

    # Requests

    def put(self, address: int, width: int, height: int, pitch: int, file_offset: int) -> None:
        changed = []
        for page, segments in _by_page(address, width, height, pitch).items():
            first = segments[0][2]
            data = memoryview(os.pread(self._file, segments[-1][2] + segments[-1][1] - first, file_offset + first))
            runs = (pieces.run(offset, data[at - first : at - first + length]) for offset, length, at in segments)
            changed.append((page, self._piece(b"".join(runs), _span(segments), dense=len(segments) == 1)))
        self._commit(changed)

    def fill(self, address: int, size: int, pattern: bytes) -> None:
        changed = []
        for page, segments in _by_page(address, size, 1, 0).items():
            ((offset, length, at),) = segments
            shifted = (pattern * 16)[at % len(pattern) :][:8]
            changed.append((page, self._piece(pieces.fill(offset, length, shifted), _span(segments))))
        self._commit(changed)

    def get(self, address: int, width: int, height: int, pitch: int, file_offset: int) -> int:
        """Reads the rows into the memory file. Returns the address of a byte of theirs that is lost, or 0."""
        listed = iter(_by_page(address, width, height, pitch).items())
        while batch := list(itertools.islice(listed, BATCH)):
            chains = self._read(batch)
            if isinstance(chains, int):
                return chains
            for (_, segments), chain in zip(batch, chains, strict=True):
                page = self._applier.page_of(chain)
                data = b"".join(page[offset : offset + length] for offset, length, _ in segments)
                os.pwrite(self._file, data, file_offset + segments[0][2])
        return 0

    def _read(self, batch: Sequence[tuple[int, Sequence[Segment]]]) -> int | Iterator[list[bytes]]:
        for tries_left in reversed(range(_READ_TRIES)):
            generation, chains = self._nodes.ready(), []
            with self._nodes.changed:
                for address, segments in batch:
                    page = self.table.pages.get(address)
                    entries = page.needed(span=_span(segments)) if page else []
                    if lost := lost_span(entries):
                        return address + max(lost[0], segments[0][0])
                    chains.append([entry.piece for entry in entries])
            try:
                fetched = iter(self._nodes.fetch([piece for chain in chains for piece in chain], generation))
                break
            except WorkersLost:
                if not tries_left:
                    raise
        return ([next(fetched) for _ in chain] for chain in chains)

    def share(self, target: int, source: int, size: int) -> bool:
        """Copies whole pages without moving a byte, unless a running launch has written them."""
        with self._nodes.changed:
            chains = [
                page.needed() if (page := self.table.pages.get(at)) else []
                for at in range(source, source + size, PAGE_BYTES)
            ]
            if any(entry.pending for chain in chains for entry in chain):
                return False
            zeros = self._piece(pieces.fill(0, PAGE_BYTES, bytes(8)), (0, PAGE_BYTES))
            self.table.commit(
                [
                    (Change(address, piece.size, piece.span), piece)
                    for address, chain in zip(range(target, target + size, PAGE_BYTES), chains, strict=True)
                    for piece in (zeros, *(entry.piece for entry in chain))
                ]
            )
        return True

    def release(self, address: int, size: int) -> None:
        """Discards the whole pages in the range, and zeroes the range's part of any other page."""
        first, end = address + -address % PAGE_BYTES, (address + size) // PAGE_BYTES * PAGE_BYTES
        with self._nodes.changed:
            self.table.discard(range(first, end, PAGE_BYTES))
        partial = [(address, first), (end, address + size)] if first <= end else [(address, address + size)]
        for start, stop in partial:
            if start < stop and start - start % PAGE_BYTES in self.table.pages:
                self.fill(start, stop - start, b"\0")

    def lost_spans(self) -> list[protocol.Range]:
        with self._nodes.changed:
            return [
                (address + entry.piece.span[0], address + entry.piece.span[1])
                for address, page in self.table.pages.items()
                for entry in page.needed()
                if entry.piece.is_lost
            ]

    def thrashes(self, launch: int) -> bool:
        with self._nodes.changed:
            return launch in self.table.attempts and self.table.attempts[launch].thrashes

    def losses(self) -> Sequence[str]:
        return self._nodes.losses

    def end_launch(self, launch: int, undo: bool) -> tuple[str, bool, Sequence[str]]:
        """Why its writes were undone, if they were; whether others may have read them; and the nodes lost so far."""
        with self._nodes.changed:
            if undo and launch in self.table.attempts:
                self.table.undo(self.table.attempts[launch], "it was undone")
            attempt = self.table.settle(launch)
        if attempt is None:
            return "", False, self._nodes.losses
        return attempt.undo_cause, attempt.has_dependents, self._nodes.losses
