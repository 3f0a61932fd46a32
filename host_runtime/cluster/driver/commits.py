"""One run's GM on a cluster: what is committed to it, by whom, and how a launch is settled or undone.

Every method needs the lock, `Nodes.changed`, held.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from host_runtime.cluster.driver.caches import Cache, CachedPage
from host_runtime.cluster.driver.pages import Entry, Page, Piece, overlap
from workers.node_worker import Supply
from workers.pieces import Change
from workers.protocol import LaunchSpec, Range


@dataclass(eq=False)
class Attempt:
    """One try at a launch. It must see the commits up to the serial `since`.

    `undo_cause` says why it has been undone, if it has. It `has_dependents` once finished work or the host may have
    read its writes, and can then no longer be replayed.
    """

    id: int
    spec: LaunchSpec
    since: int
    pages: set[int] = field(default_factory=set)
    atomic_spans: dict[int, Range] = field(default_factory=dict)
    has_polled: bool = False
    thrashes: bool = False
    has_dependents: bool = False
    undo_cause: str = ""

    def shares_atomics_with(self, other: Attempt) -> bool:
        return any(overlap(span, other.atomic_spans.get(page, (0, 0))) for page, span in self.atomic_spans.items())


class PageTable:
    """`serial` numbers the commits, and `attempts` has the running launches by their id."""

    def __init__(self) -> None:
        self.pages: dict[int, Page] = {}
        self.serial = 0
        self.attempts: dict[int, Attempt] = {}
        self._holders: dict[int, set[Cache]] = defaultdict(set)

    def pieces(self) -> Iterator[Piece]:
        return (entry.piece for page in self.pages.values() for entry in page.entries)

    def attempt(self, launch: int, spec: LaunchSpec) -> Attempt:
        if launch not in self.attempts:
            self.attempts[launch] = Attempt(launch, spec, self.serial)
        return self.attempts[launch]

    # Writes

    def commit(
        self, changes: Sequence[tuple[Change, Piece]], attempt: Attempt | None = None, writer: Cache | None = None
    ) -> None:
        """All the changes become visible at once, so a flag is never seen before the data that it stands for."""
        if not changes:
            return
        self.serial += 1
        for change, piece in changes:
            page = self.pages.get(change.page) or self.pages.setdefault(change.page, Page())
            for cache in self._holders.get(change.page, ()):
                held = cache.held[change.page]
                if cache is writer and held.through >= page.latest:
                    held.through = self.serial
                elif cache is writer:
                    held.needs_reload |= change.has_log
                elif change.page in cache.reachable:
                    cache.stale.setdefault(change.page, self.serial)
            page.add(Entry(self.serial, piece, frozenset([attempt.id] if attempt else [])))
            if attempt:
                attempt.pages.add(change.page)
            if attempt and change.atomic_span[1]:
                start, end = attempt.atomic_spans.get(change.page, change.atomic_span)
                attempt.atomic_spans[change.page] = min(start, change.atomic_span[0]), max(end, change.atomic_span[1])
        if attempt is None:
            self._note_answers_to_pollers()

    def _note_answers_to_pollers(self) -> None:
        """A write has become final. It may be the answer to what a launch that polls has written."""
        for attempt in self.attempts.values():
            attempt.has_dependents |= attempt.has_polled and bool(attempt.pages) and not attempt.undo_cause

    def add_flattened(self, address: int, page: Page, undoings: int, entries: Sequence[Entry], piece: Piece) -> None:
        """`piece` has the bytes that `entries` gave, when the page had that many `undoings`."""
        if self.pages.get(address) is page and page.undoings == undoings:
            pending = frozenset(launch for entry in entries for launch in entry.pending if launch in self.attempts)
            page.add(Entry(entries[-1].serial, piece, pending))

    def discard(self, addresses: Iterable[int]) -> None:
        for address in addresses:
            self.pages.pop(address, None)
            self._drop_everywhere(address)

    def _drop_everywhere(self, address: int) -> None:
        for cache in self._holders.pop(address, ()):
            cache.forget(address)

    def settle(self, launch: int) -> Attempt | None:
        """Ends the launch's attempt. Its writes become final, unless they have been undone."""
        attempt = self.attempts.pop(launch, None)
        if attempt and not attempt.undo_cause and attempt.pages:
            for address in attempt.pages & self.pages.keys():
                self.pages[address].settle(launch)
            self._note_answers_to_pollers()
            if not attempt.spec.defers_atomics:
                for other in self.attempts.values():
                    other.has_dependents |= not other.undo_cause and attempt.shares_atomics_with(other)
        return attempt

    def undo(self, attempt: Attempt, cause: str) -> None:
        attempt.undo_cause = attempt.undo_cause or cause
        for address in attempt.pages & self.pages.keys():
            self.pages[address].undo(attempt.id)
            self._drop_everywhere(address)
        attempt.pages.clear()

    # Caches

    def supply(self, cache: Cache, address: int, node: int) -> tuple[Supply, list[Piece]]:
        """Has the cache hold the page as it is now. Also returns the pieces that this takes."""
        held, page = cache.held.pop(address, None), self.pages.get(address) or Page()
        from_zeros = held is None or held.needs_reload
        pieces = [entry.piece for entry in page.needed(after=0 if held is None or from_zeros else held.through)]
        cache.held[address] = CachedPage(page.latest, cache.pages_in_a_row_before(address))
        cache.reachable.add(address)
        cache.stale.pop(address, None)
        cache.to_drop.discard(address)
        self._holders[address].add(cache)
        return Supply(address, from_zeros, [piece.source_for(node) for piece in pieces]), pieces

    def evict(self, cache: Cache, addresses: Iterable[int]) -> None:
        for address in addresses:
            cache.forget(address)
            self._holders[address].remove(cache)
            if not self._holders[address]:
                del self._holders[address]
