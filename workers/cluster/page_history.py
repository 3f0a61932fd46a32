"""What one launch has loaded on this node. That shows which pages it will want next, and whether it is thrashing."""

from __future__ import annotations

from collections.abc import Sequence

from workers.abi import PAGE_BYTES

_MOST_AHEAD = 32

_THRASHING_LOADS = 3
"""How often pages are loaded, on average, in a launch that thrashes. Two passes over a large array are normal."""


class PageHistory:
    def __init__(self) -> None:
        self._runs: dict[int, int] = {}
        """How many pages in a row were loaded, by the page that would come next."""
        self._loaded: set[int] = set()
        self._evicted: set[int] = set()
        self._reloads = 0

    def pages_ahead(self, page: int, blocks_done: int, blocks_left: int) -> int:
        """How many of the pages after this one will probably be used.

        A run is taken to go on in step with the blocks. That stops it short of another node's part of the array.
        Once all blocks have started, only its length so far is a guide.
        """
        in_a_row = self._runs.get(page, 0)
        if blocks_done and blocks_left and in_a_row:
            return min((in_a_row - 1) * blocks_left * 3 // (4 * blocks_done), _MOST_AHEAD)
        return min(in_a_row // 8, _MOST_AHEAD)

    def note_loaded(self, pages: Sequence[int]) -> None:
        """They are in a row."""
        self._runs[pages[-1] + PAGE_BYTES] = self._runs.pop(pages[0], 0) + len(pages)
        self._reloads += len(self._evicted.intersection(pages))
        self._evicted.difference_update(pages)
        self._loaded.update(pages)

    def note_evicted(self, pages: Sequence[int]) -> None:
        self._evicted.update(self._loaded.intersection(pages))

    def continues_run(self, page: int) -> bool:
        return page in self._runs

    def was_evicted(self, page: int) -> bool:
        return page in self._evicted

    @property
    def thrashes(self) -> bool:
        return self._reloads > 0 and self._reloads >= (_THRASHING_LOADS - 1) * len(self._loaded)
