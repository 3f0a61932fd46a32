"""The driver's record of the pages that one worker holds, from which it decides what that worker gets and drops."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workers.abi import DEVICE_SPAN, GM_BASE, PAGE_BYTES, STATES_OFFSET
from workers.protocol import Range

_MOST_EVICTED = 32
_MOST_READ_AHEAD = 8


@dataclass
class CachedPage:
    """A worker's copy of a page. It has the commits up to the serial `through`, and the worker's own later ones.

    To apply the worker's own commits to the copy a second time does no harm, unless they hold atomics. In that case the
    copy `needs_reload` from zeros. `pages_in_a_row` counts the pages just before this one that the worker asked for.
    """

    through: int
    pages_in_a_row: int
    needs_reload: bool = False


class Cache:
    """`stale` has the pages that the worker can reach and that lack a commit, each with the first such serial."""

    def __init__(self) -> None:
        self.held: dict[int, CachedPage] = {}
        """By the page's address, with the oldest first."""
        self.reachable: set[int] = set()
        self.stale: dict[int, int] = {}
        self.to_drop: set[int] = set()

    def forget(self, page: int) -> None:
        del self.held[page]
        self.reachable.discard(page)
        self.stale.pop(page, None)
        self.to_drop.add(page)

    def take_drops(self, spared: Sequence[int]) -> list[int]:
        drops = [page for page in self.to_drop if page not in spared]
        self.to_drop.difference_update(drops)
        return drops

    def close(self, pages: Iterable[int]) -> list[int]:
        closed = [page for page in pages if page in self.reachable]
        self.reachable.difference_update(closed)
        for page in closed:
            self.stale.pop(page, None)
        return closed

    def outdated(self, serial: int, spared: Sequence[int]) -> list[int]:
        return [page for page, lacks in self.stale.items() if lacks <= serial and page not in spared]

    def victims(self, room: int, limit: int, spared: Sequence[int]) -> list[int]:
        """The pages to evict, to make room for `room` more. Several go at once, as each eviction may cost a commit."""
        excess = len(self.held) + room - limit
        count = max(excess, min(limit // 8, _MOST_EVICTED)) if excess > 0 else 0
        return list(itertools.islice((page for page in self.held if page not in spared), count))

    def pages_in_a_row_before(self, page: int) -> int:
        before = self.held.get(page - PAGE_BYTES)
        return before.pages_in_a_row + 1 if before else 0

    def read_ahead(self, page: int, limit: int) -> range:
        """The pages to send after that one: at most an eighth as many as the worker has just used in a row."""
        count = min(self.pages_in_a_row_before(page) // 8, limit // 16, _MOST_READ_AHEAD)
        return range(page + PAGE_BYTES, page + (1 + count) * PAGE_BYTES, PAGE_BYTES)


class Permissions:
    """The pages that a worker's kernels may reach, as its slices open and close them."""

    def __init__(self) -> None:
        self._ranges: list[Range] = []
        self.with_states = False

    def update(self, to_close: Iterable[Range], to_open: Iterable[Range]) -> None:
        for span in to_close:
            del self._ranges[bisect.bisect_left(self._ranges, span)]
        for span in to_open:
            bisect.insort(self._ranges, span)

    def allow(self, page: int) -> bool:
        if (page - GM_BASE) % DEVICE_SPAN >= STATES_OFFSET:
            return self.with_states
        index = bisect.bisect(self._ranges, page, key=lambda span: span[0])
        return index > 0 and page < self._ranges[index - 1][1]
