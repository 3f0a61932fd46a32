"""The pages of GM that a team holds, and what it knows of where the bytes of others are."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workers.abi import PAGE_BYTES
from workers.cluster.messages import Chain, Orders, Source
from workers.cluster.pieces import Applier, Bytes
from workers.cluster.team_file import TeamFile


@dataclass
class _Frame:
    """A copy of a page. It has the commits up to the serial `through`, and the team's own later changes.

    To apply the team's own stores to it again does no harm, but to repeat an atomic does. So a copy that `has_atomics`
    is not brought up to date, but loaded from zeros. Workers reach a copy only while it `is_current`.
    """

    through: int
    is_current: bool = True
    has_atomics: bool = False


class PageCache:
    """`chains` has what the driver has said of pages, for as long as that holds. `limit` is in pages."""

    def __init__(self, file: TeamFile, applier: Applier, limit: int) -> None:
        self._file, self._applier, self.limit = file, applier, limit
        self._frames: dict[int, _Frame] = {}
        """With the one that was loaded first at the start."""
        self.chains: dict[int, Chain] = {}
        self._spare: dict[int, None] = {}
        """Pages that were dropped and still have their memory. That is far quicker to reuse than fresh memory."""

    def is_current(self, page: int) -> bool:
        return page in self._frames and self._frames[page].is_current

    def is_held(self, page: int) -> bool:
        return page in self._frames

    def learn(self, orders: Orders) -> tuple[list[int], list[int]]:
        """Returns the held pages that must be dropped, and those that must be outdated."""
        self.forget_chains(itertools.chain(orders.dropped, orders.outdated))
        self.chains.update(orders.chains)
        return list(filter(self.is_held, orders.dropped)), list(filter(self.is_current, orders.outdated))

    def forget_chains(self, pages: Iterable[int]) -> None:
        for page in pages:
            self.chains.pop(page, None)

    def outdate(self, pages: Iterable[int]) -> None:
        for page in filter(self.is_held, pages):
            self._frames[page].is_current = False

    def drop(self, pages: Iterable[int]) -> None:
        self._spare.update((page, None) for page in pages if self._frames.pop(page, None))

    def make_room(self, pages: Sequence[int]) -> None:
        """Frees the memory of as many spare pages as these need, for the machine to hand it straight back."""
        new = [page for page in pages if not self.is_held(page)]
        freed = dict.fromkeys(page for page in new if page in self._spare)
        others = (page for page in self._spare if page not in freed)
        freed.update(dict.fromkeys(list(itertools.islice(others, len(new) - len(freed)))))
        for page in freed:
            del self._spare[page]
        self._file.release(freed)

    def victims(self, wanted: Sequence[int]) -> list[int]:
        """The pages to evict to make room for those. Many go at once, because all workers must stop for it."""
        excess = len(self._frames) + sum(not self.is_held(page) for page in wanted) - self.limit
        if excess <= 0:
            return []
        oldest = (page for page in self._frames if page not in wanted)
        return list(itertools.islice(oldest, max(excess, self.limit // 8)))

    def note_atomics(self, page: int) -> None:
        self._frames[page].has_atomics = True

    def write_result(self, address: int, value: bytes) -> None:
        """Shows the value that an atomic left at its home, with no mark: the driver has committed it already."""
        page = address - address % PAGE_BYTES
        self.chains.pop(page, None)
        if self.is_held(page):
            self._file.bytes_at(address, len(value)).view(f"u{len(value)}")[0] = int.from_bytes(value, "little")
            self.note_atomics(page)

    def lacking(self, page: int) -> Sequence[Source]:
        """The pieces that it takes to make the page current."""
        frame, sources = self._frames.get(page), self.chains[page].sources
        if frame is None or frame.has_atomics:
            return sources
        return [source for source in sources if source.serial > frame.through]

    def load(self, page: int, fetched: Sequence[Bytes]) -> None:
        """`fetched` has the bytes of what it is `lacking`. Call `make_room` first. Threads may load at once."""
        sources, frame = self.lacking(page), self._frames.pop(page, None)
        target = self._file.bytes_at(page)
        if frame is None:
            self._file.allocate(page)
        elif frame.has_atomics:
            target[:] = 0
        for source, data in zip(sources, fetched, strict=True):
            self._applier.apply(target, source.piece, data)
        self._frames[page] = _Frame(self.chains[page].serial)
