"""One run's GM on a cluster: what is committed to it, by whom, and how a launch is settled or undone.

Every method needs the lock, `Nodes.changed`, held.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime.cluster.driver.pages import Bundle, Entry, Page, lost_span, overlap
from workers.cluster.messages import Chain
from workers.cluster.pieces import WHOLE_PAGE, Change, Piece
from workers.protocol import LaunchSpec, Range, Seconds

Stored = tuple[Change, Bundle | None]
"""A change, and the bundle that has its piece."""


@dataclass(eq=False)
class Attempt:
    """One try at a launch. It must see the commits up to the serial `since`.

    `undo_cause` says why it has been undone, if it has. It `has_dependents` once finished work or the host may have
    read its writes, and can then no longer be replayed. It `reads_atomics` if it may have used what they found,
    and `is_too_slow` if it was undone for the time that they took.
    """

    id: int
    spec: LaunchSpec
    since: int
    reads_atomics: bool
    pages: set[int] = field(default_factory=set)
    atomic_spans: dict[int, Range] = field(default_factory=dict)
    seconds: Seconds = field(default_factory=Seconds)
    processor_s: float = 0.0
    atomics_at_home: int = 0
    has_polled: bool = False
    thrashes: bool = False
    is_too_slow: bool = False
    has_dependents: bool = False
    undo_cause: str = ""

    def note_atomics(self, page: int, span: Range) -> None:
        start, end = self.atomic_spans.get(page, span)
        self.atomic_spans[page] = min(start, span[0]), max(end, span[1])

    def shares_atomics_with(self, other: Attempt) -> bool:
        return any(overlap(span, other.atomic_spans.get(page, (0, 0))) for page, span in self.atomic_spans.items())


@dataclass(eq=False)
class Reader:
    """What a team has yet to be told of the pages whose chains it was sent.

    `outdated` has those that lack a commit, each with the first such serial. The `dropped` ones have lost a commit.
    """

    outdated: dict[int, int] = field(default_factory=dict)
    dropped: set[int] = field(default_factory=set)

    def take_outdated(self, serial: int) -> list[int]:
        """Those that lack a commit up to that one."""
        pages = [page for page, lacks in self.outdated.items() if lacks <= serial]
        for page in pages:
            del self.outdated[page]
        return pages

    def take_dropped(self) -> list[int]:
        pages, self.dropped = list(self.dropped), set()
        return pages


class LongChain(NamedTuple):
    """The `entries` that a page needed when it had that many `undoings`."""

    address: int
    page: Page
    undoings: int
    entries: Sequence[Entry]


class PageTable:
    """`serial` numbers the commits, and `attempts` has the running launches by their id.

    `watched` has the ids of those that may have handed data to the host or to another launch.
    """

    def __init__(self) -> None:
        self.pages: dict[int, Page] = {}
        self.serial = 0
        self.attempts: dict[int, Attempt] = {}
        self.watched: set[int] = set()
        self._readers: dict[int, set[Reader]] = defaultdict(set)

    def bundles(self) -> Iterator[Bundle]:
        return (entry.bundle for page in self.pages.values() for entry in page.entries if entry.bundle)

    def needed(self, address: int, span: Range = WHOLE_PAGE) -> Sequence[Entry]:
        """What gives that part of that page its bytes."""
        return self.pages[address].needed(span) if address in self.pages else ()

    def attempt(self, launch: int, spec: LaunchSpec) -> Attempt:
        if launch not in self.attempts:
            self.attempts[launch] = Attempt(launch, spec, self.serial, reads_atomics=not spec.is_spread)
        return self.attempts[launch]

    # Writes

    def commit(self, changes: Sequence[Stored], attempt: Attempt | None = None, writer: Reader | None = None) -> None:
        """All the changes become visible at once, so a flag is never seen before the data that it stands for.

        The writer's copies have them already. But its workers may have made their atomics in another order than the
        log's, so it must load those pages again like any other team.
        """
        if attempt and attempt.undo_cause:
            for change, _ in changes:
                self._drop_everywhere(change.page)
        if not changes or (attempt and attempt.undo_cause):
            return
        self.serial += 1
        pending = frozenset([attempt.id] if attempt else [])
        for change, bundle in changes:
            for reader in self._readers.get(change.page, ()):
                if reader is not writer or change.has_log:
                    reader.outdated.setdefault(change.page, self.serial)
            page = self.pages.get(change.page) or self.pages.setdefault(change.page, Page())
            page.add(Entry(self.serial, change.piece, bundle, pending))
            if attempt:
                attempt.pages.add(change.page)
            if attempt and change.atomic_span[1]:
                attempt.note_atomics(change.page, change.atomic_span)
        if attempt is None:
            self._note_answers_to_pollers()

    def _note_answers_to_pollers(self) -> None:
        """A write has become final. It may be the answer to what a launch that polls has written."""
        for attempt in self.attempts.values():
            attempt.has_dependents |= attempt.has_polled and bool(attempt.pages) and not attempt.undo_cause

    def replace_chain(self, chain: LongChain, piece: Piece, bundle: Bundle | None) -> None:
        """The piece has the bytes that the chain gave."""
        if self.pages.get(chain.address) is chain.page and chain.page.undoings == chain.undoings:
            launches = (launch for entry in chain.entries for launch in entry.pending)
            pending = frozenset(launch for launch in launches if launch in self.attempts)
            chain.page.add(Entry(chain.entries[-1].serial, piece, bundle, pending))

    def long_chains(self, addresses: Iterable[int]) -> list[LongChain]:
        pages = ((address, self.pages.get(address)) for address in dict.fromkeys(addresses))
        return [LongChain(at, page, page.undoings, page.needed()) for at, page in pages if page and page.is_long]

    def discard(self, addresses: Iterable[int]) -> None:
        for address in addresses:
            self.pages.pop(address, None)
            self._drop_everywhere(address)

    def _drop_everywhere(self, address: int) -> None:
        for reader in self._readers.pop(address, ()):
            reader.outdated.pop(address, None)
            reader.dropped.add(address)

    def settle(self, launch: int) -> Attempt | None:
        """Ends the launch's attempt. Its writes become final, unless they have been undone."""
        attempt = self.attempts.pop(launch, None)
        self.watched.discard(launch)
        if attempt and not attempt.undo_cause and attempt.pages:
            for address in attempt.pages & self.pages.keys():
                self.pages[address].settle(launch)
            self._note_answers_to_pollers()
        if attempt and not attempt.undo_cause and attempt.reads_atomics:
            for other in self.sharing_atomics_with(attempt):
                other.has_dependents = True
        return attempt

    def sharing_atomics_with(self, attempt: Attempt) -> list[Attempt]:
        others = (other for other in self.attempts.values() if other is not attempt and not other.undo_cause)
        return [other for other in others if attempt.shares_atomics_with(other)]

    def undo(self, attempt: Attempt, cause: str) -> None:
        """A running launch that may have seen its atomics is undone with it."""
        attempt.undo_cause = attempt.undo_cause or cause
        for address in attempt.pages & self.pages.keys():
            self.pages[address].undo(attempt.id)
            self._drop_everywhere(address)
        attempt.pages.clear()
        for other in self.sharing_atomics_with(attempt):
            if other.reads_atomics:
                self.undo(other, cause)

    # Reads

    def chain_for(self, reader: Reader, address: int, node: int) -> Chain:
        """The page as it is now. From here on, the reader is told when it changes."""
        self._readers[address].add(reader)
        reader.outdated.pop(address, None)
        entries = self.needed(address)
        if lost := lost_span(entries):
            return Chain(self.serial, (), lost[0])
        return Chain(self.serial, [entry.source_for(node) for entry in entries])
