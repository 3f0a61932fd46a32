"""Brings bundles to this node. Ray pulls each into the node's object store, and maps it into this process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from workers.cluster.messages import Source

PATIENCE_S = 120
"""How long to wait for a bundle. The driver may be able to reach its node while this node cannot."""

STUCK = f"Ray did not move a part of GM in {PATIENCE_S} s: a disk may be full, or two nodes may not reach each other"

_MOST_MAPPED = 4
"""Ray can neither evict nor spill a bundle that is mapped."""


def means_no_room(error: BaseException) -> bool:
    """Whether Ray has failed because an object store is full, and so is the disk that it spills to."""
    import ray

    cause = getattr(error, "cause", error)  # an error in an actor comes wrapped
    return isinstance(cause, ray.exceptions.OutOfDiskError | ray.exceptions.ObjectStoreFullError)


class Fetcher:
    def __init__(self) -> None:
        self._mapped: dict[Any, Any] = {}
        """By their references, with the one that was used last at the end."""
        self._ordered: set[Any] = set()

    def has(self, sources: Iterable[Source]) -> bool:
        return all(source.bundle is None or source.bundle in self._mapped for source in sources)

    def order(self, sources: Iterable[Source]) -> int:
        """Has Ray start to pull their bundles, and returns the bytes of those that were not on this node."""
        import ray

        sizes = {source.bundle: source.bundle_bytes for source in sources if source.bundle is not None}
        new = [bundle for bundle in sizes if bundle not in self._ordered and bundle not in self._mapped]
        if not new:
            return 0
        self._ordered.update(new)
        _, absent = ray.wait(new, num_returns=len(new), timeout=0, fetch_local=True)
        return sum(sizes[bundle] for bundle in absent)

    def fetch(self, sources: Sequence[Source]) -> dict[Any, Any]:
        """Their bundles, by reference."""
        import ray

        references = list(dict.fromkeys(source.bundle for source in sources if source.bundle is not None))
        bundles = {reference: self._mapped.pop(reference, None) for reference in references}
        if missing := [reference for reference, bundle in bundles.items() if bundle is None]:
            try:
                bundles.update(zip(missing, ray.get(missing, timeout=PATIENCE_S), strict=True))
            except ray.exceptions.GetTimeoutError:
                raise ConnectionError(STUCK) from None
        self._ordered.difference_update(references)
        self._mapped = dict([*self._mapped.items(), *bundles.items()][-_MOST_MAPPED:])
        return bundles

    def forget(self) -> None:
        """A reference that a node holds keeps its bundle from being freed."""
        self._mapped.clear()
        self._ordered.clear()
