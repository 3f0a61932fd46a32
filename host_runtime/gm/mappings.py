"""Reserved addresses of GM that show other memory: physical memory, or registered memory of the host's.

Each is a second mapping of part of the memory file, in the host runtime and in every worker. So the same bytes can lie
at several addresses, and a kernel can run across neighbouring mappings.
"""

from __future__ import annotations

import bisect
import operator
from typing import NamedTuple

from workers.abi import PINNED_BASE
from workers.protocol import Alias

_START = operator.attrgetter("start")


class Mapping(NamedTuple):
    """The whole pages from `start` to `end` show those that lie `shift` further on. `shown` is what was asked for."""

    start: int
    end: int
    shift: int
    shown: range

    @property
    def alias(self) -> Alias:
        return self.start, self.end - self.start, self.start + self.shift

    @property
    def is_of_pinned(self) -> bool:
        return self.shown.start >= PINNED_BASE


class Mappings:
    """`of_pinned` counts those that show the host's memory."""

    def __init__(self) -> None:
        self._sorted: list[Mapping] = []
        self._aliases: frozenset[Alias] | None = None
        self.of_pinned = 0

    def add(self, mapping: Mapping) -> None:
        bisect.insort(self._sorted, mapping, key=_START)
        self.of_pinned += mapping.is_of_pinned
        self._aliases = None

    def remove(self, mapping: Mapping) -> None:
        del self._sorted[bisect.bisect_left(self._sorted, mapping.start, key=_START)]
        self.of_pinned -= mapping.is_of_pinned
        self._aliases = None

    def overlapping(self, start: int, end: int) -> list[Mapping]:
        first = max(bisect.bisect(self._sorted, start, key=_START) - 1, 0)
        near = self._sorted[first : bisect.bisect_left(self._sorted, end, key=_START)]
        return [mapping for mapping in near if mapping.end > start]

    def at(self, address: int) -> Mapping | None:
        return next(iter(self.overlapping(address, address + 1)), None)

    def cover(self, start: int, end: int) -> bool:
        mapped = sum(min(end, mapping.end) - max(start, mapping.start) for mapping in self.overlapping(start, end))
        return mapped == end - start

    def aliases(self) -> frozenset[Alias]:
        """It is the same object until they change."""
        if self._aliases is None:
            self._aliases = frozenset(mapping.alias for mapping in self._sorted)
        return self._aliases
