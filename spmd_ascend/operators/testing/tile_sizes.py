"""Finds the sizes at which an operator changes its ways, by asking its tiling about flat tensors.

Method. A search by halves finds the least size that takes a second block, the least that takes all the blocks of a
large call, and the least that has a large call's key. A tile's length is taken from the tiling data: it is a multiple
of 8 that could be held in UB, and that stays the same between two large calls of unrelated sizes.

It can miss a tile that only the kernel knows. The large case is there to cross that.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator

import numpy as np

from spmd_ascend.operators.calls import Tiling

_LARGE_SIZES = (4_194_301, 6_700_417)
_LEAST_TILE = 32
_MOST_TILES = 2


def edges(tiling_of: Callable[[int], Tiling | None], most_tile: int) -> Iterator[tuple[str, int]]:
    """Sizes, each with what is special about it. `tiling_of` gives None for a size that the operator does not take."""
    large, larger = map(tiling_of, _LARGE_SIZES)
    small = tiling_of(1)
    if large is None or larger is None:
        return
    for tile in _tiles(large, larger, most_tile):
        yield "one tile", tile
        yield "one past a tile", tile + 1
        yield "one past a tile in each block", tile * large.blocks + 1

    def least_size(is_past: Callable[[Tiling], bool]) -> int:
        def holds(size: int) -> bool:
            tiling = tiling_of(size)
            return tiling is not None and is_past(tiling)

        return bisect.bisect_left(range(_LARGE_SIZES[0]), True, lo=1, key=holds)

    if small and small.blocks < large.blocks:
        yield "just enough for more blocks", least_size(lambda tiling: tiling.blocks > small.blocks)
        yield "just enough for all blocks", least_size(lambda tiling: tiling.blocks >= large.blocks)
    if small and small.key != large.key:
        yield "just enough for another key", least_size(lambda tiling: tiling.key != small.key)


def _tiles(one: Tiling, other: Tiling, most_tile: int) -> list[int]:
    """The shortest first. A word that is the number of blocks is none."""
    words = (np.frombuffer(tiling.data, np.uint32, len(tiling.data) // 4).tolist() for tiling in (one, other))
    constant = {word for word, same in zip(*words, strict=False) if word == same} - {one.blocks}
    return sorted(word for word in constant if _LEAST_TILE <= word <= most_tile and word % 8 == 0)[:_MOST_TILES]
