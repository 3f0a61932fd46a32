"""Serves the host's own reads and writes of one run's GM, and its verdicts on launches (see `memory`).

Bytes pass through windows in the host's memory file, packed row after row.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import socket
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import ray

from host_runtime.cluster.driver.actors import cause_of
from host_runtime.cluster.driver.atomic_lock import AtomicLock
from host_runtime.cluster.driver.commits import PageTable, Stored
from host_runtime.cluster.driver.home import Home
from host_runtime.cluster.driver.nodes import Nodes, NoRoom, WorkersLost
from host_runtime.cluster.driver.pages import Bundle, Entry, assemble, lost_span
from host_runtime.cluster.options import WINDOW_BYTES
from workers import protocol
from workers.abi import PAGE_BYTES
from workers.cluster import pieces
from workers.cluster.pieces import INLINE_BYTES, WHOLE_PAGE, Applier, Bytes, Change, Piece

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
    """A run that `uses_whole_nodes` has all workers of each node as one team. Any other has a single worker."""

    def __init__(self, nodes: Nodes, engine: ctypes.CDLL, memory_path: str, uses_whole_nodes: bool) -> None:
        self.table, self.atomic_lock, self.uses_whole_nodes = PageTable(), AtomicLock(), uses_whole_nodes
        self.home = Home(nodes, self.table, engine)
        self._nodes, self._applier = nodes, Applier(engine)
        self._file = os.open(memory_path, os.O_RDWR)
        self._windows: dict[int, Bytes] = {}

    def serve(self, connection: socket.socket, forget: Callable[[], None]) -> None:
        """A request is the name of a method here, and its arguments."""
        with connection, contextlib.suppress(ConnectionError):
            try:
                while (request := protocol.unpack(protocol.receive(connection))) != ("close",):
                    try:
                        protocol.send(connection, protocol.pack([self._answer(*request)]))
                    except (WorkersLost, NoRoom, ray.exceptions.RayError) as error:
                        protocol.send(connection, protocol.pack_failure(cause_of(error)))
            finally:
                forget()
                self._windows.clear()
                os.close(self._file)

    def _answer(self, method: str, *arguments: object) -> object:
        moves_bytes = method in ("put", "fill", "get", "share")
        with self._nodes.using_ray() if moves_bytes else contextlib.nullcontext():
            return getattr(self, method)(*arguments)

    def undo_all(self, cause: str) -> None:
        for attempt in self.table.attempts.values():
            self.table.undo(attempt, cause)

    def shorten(self, pages: Sequence[int]) -> None:
        """Makes one piece of each chain that has grown long through the driver's own commits."""
        with self._nodes.changed:
            chains, generation = self.table.long_chains(pages), self._nodes.generation
            if self._nodes.recovering:
                return
        with contextlib.suppress(WorkersLost, NoRoom):  # the long chain is as good
            for chain in chains:
                page = np.empty(PAGE_BYTES, np.uint8)
                assemble(self._applier, page, chain.entries, self._fetch(chain.entries, generation), WHOLE_PAGE)
                bundle = self._nodes.put([page])
                with self._nodes.changed:
                    self._nodes.check(generation)
                    self.table.replace_chain(chain, Piece(PAGE_BYTES, WHOLE_PAGE), bundle)

    def _fetch(self, entries: Sequence[Entry], generation: int) -> dict[Bundle | None, Any]:
        return self._nodes.fetch([entry.bundle for entry in entries if entry.bundle], generation)

    def _window(self, file_offset: int) -> Bytes:
        if file_offset not in self._windows:
            self._windows[file_offset] = np.frombuffer(
                mmap.mmap(self._file, WINDOW_BYTES, offset=file_offset), np.uint8
            )
        return self._windows[file_offset]

    def _commit(self, changes: Sequence[Stored]) -> None:
        with self._nodes.changed:
            self.table.commit(changes)
            self._nodes.changed.notify_all()
        self.shorten([change.page for change, _ in changes])

    # Requests

    def put(self, address: int, width: int, height: int, pitch: int, file_offset: int) -> None:
        """The rows become one bundle, unless they are small."""
        packed, changes = self._window(file_offset)[: width * height], []
        if height == 1 or pitch == width:
            for page, ((offset, length, at),) in _by_page(address, width * height, 1, 0).items():
                changes.append(Change(page, Piece(length, (offset, offset + length), offset=at)))
        else:
            records = bytearray()
            for page, segments in _by_page(address, width, height, pitch).items():
                start = len(records)
                for offset, length, at in segments:
                    records += pieces.run_record(offset, packed[at : at + length].data)
                piece = Piece(len(records) - start, _span(segments), len(segments) == 1, is_plain=False, offset=start)
                changes.append(Change(page, piece))
            packed = np.frombuffer(records, np.uint8)
        if len(packed) > INLINE_BYTES:
            bundle = self._nodes.put([packed])
            self._commit([(change, bundle) for change in changes])
        else:
            inline = [change.piece._replace(data=change.piece.bytes_in([packed]).tobytes()) for change in changes]
            self._commit([(Change(change.page, piece), None) for change, piece in zip(changes, inline, strict=True)])

    def fill(self, address: int, size: int, pattern: bytes) -> None:
        changes: list[Stored] = []
        for page, ((offset, length, at),) in _by_page(address, size, 1, 0).items():
            shifted = (pattern * 16)[at % len(pattern) :][:8]
            changes.append((Change(page, pieces.fill(offset, length, shifted)), None))
        self._commit(changes)

    def get(self, address: int, width: int, height: int, pitch: int, file_offset: int, bytes_ahead: int) -> int:
        """Reads the rows into the window. Returns the address of a byte of theirs that is lost, or 0.

        The host will read the `bytes_ahead` that follow next, so Ray is told to bring those too.
        """
        pages, window = _by_page(address, width, height, pitch), self._window(file_offset)
        for tries_left in reversed(range(_READ_TRIES)):
            generation = self._nodes.ready(needs_workers=False)
            with self._nodes.changed:
                chains = {page: self.table.needed(page, _span(segments)) for page, segments in pages.items()}
                self.table.watched.update(*(entry.pending for entries in chains.values() for entry in entries))
            for page, entries in chains.items():
                if lost := lost_span(entries):
                    return page + max(lost[0], pages[page][0][0])
            try:
                if bytes_ahead:
                    self._order(address, width + bytes_ahead)
                bundles = self._fetch([entry for entries in chains.values() for entry in entries], generation)
                break
            except WorkersLost:
                if not tries_left:
                    raise
        for page, segments in pages.items():
            self._read_page(window, segments, chains[page], bundles)
        return 0

    def _order(self, address: int, size: int) -> None:
        with self._nodes.changed:
            pages = range(address - address % PAGE_BYTES, address + size, PAGE_BYTES)
            bundles = [entry.bundle for page in pages for entry in self.table.needed(page) if entry.bundle]
        self._nodes.order(bundles)

    def _read_page(
        self, window: Bytes, segments: Sequence[Segment], entries: Sequence[Entry], bundles: dict[Bundle | None, Any]
    ) -> None:
        _, length, at = segments[0]
        if length == PAGE_BYTES:
            assemble(self._applier, window[at : at + length], entries, bundles, WHOLE_PAGE)
            return
        page = np.empty(PAGE_BYTES, np.uint8)
        assemble(self._applier, page, entries, bundles, _span(segments))
        for offset, length, at in segments:
            window[at : at + length] = page[offset : offset + length]

    def share(self, target: int, source: int, size: int) -> bool:
        """Copies whole pages without moving a byte, unless a running launch has written them."""
        zeros = pieces.fill(0, PAGE_BYTES, bytes(8))
        changes: list[Stored] = []
        with self._nodes.changed:
            for offset in range(0, size, PAGE_BYTES):
                entries = self.table.needed(source + offset)
                if any(entry.pending for entry in entries):
                    return False
                changes.append((Change(target + offset, zeros), None))
                changes += [(Change(target + offset, entry.piece), entry.bundle) for entry in entries]
            self.table.commit(changes)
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
                if entry.is_lost
            ]

    def thrashes(self, launch: int) -> bool:
        with self._nodes.changed:
            return launch in self.table.attempts and self.table.attempts[launch].thrashes

    def watch(self, launch: int) -> None:
        """Another launch may be waiting for what this one writes."""
        with self._nodes.changed:
            self.table.watched.add(launch)

    def losses(self) -> Sequence[str]:
        return self._nodes.losses

    def end_launch(self, launch: int, undo: bool) -> tuple[str, bool, Sequence[str]]:
        """Why its writes were undone, if they were; whether others may have read them; and the nodes lost so far."""
        with self._nodes.changed:
            if undo and launch in self.table.attempts:
                self.table.undo(self.table.attempts[launch], "a launch with which it shares atomics was undone")
            attempt = self.table.settle(launch)
        if attempt is None:
            return "", False, self._nodes.losses
        return attempt.undo_cause, attempt.has_dependents, self._nodes.losses
