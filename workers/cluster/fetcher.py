"""Brings the bytes of pieces to this node, in one of two ways. Either way, Ray maps them into this process.

A loan is for pages of a large allocation that are read in a row. The actor that holds their bundle returns just those
pieces, as an object that ends as soon as they are in the cache. So the node keeps no second copy, and the driver takes
no part.

Otherwise Ray pulls the whole bundle, and keeps it in the node's object store for as long as there is room. That is
quicker for scattered pages, and for those that the cache evicts and loads again.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from workers.abi import PAGE_BYTES
from workers.cluster.messages import Source
from workers.cluster.pieces import Bytes

PATIENCE_S = 120
"""How long to wait for a bundle. The driver may be able to reach its node while this node cannot."""

STUCK = f"Ray did not move a part of GM in {PATIENCE_S} s: a disk may be full, or two nodes may not reach each other"

_MOST_MAPPED = 4
"""Ray can neither evict nor spill a bundle that is mapped."""

LARGE_BYTES = 512 << 20
"""Past this, an allocation moves by loans. They cost one more copy, which is less than the memory that they save."""

_LEAST_LENT_BYTES = PAGE_BYTES // 2
_PIECES_IN_A_LOAN = 12
"""Fewer are borrowed only if one of them is needed now."""

_MOST_RUNS = 3
"""If more runs of pages start in one bundle, they count as scattered."""

_PieceKey = tuple[Any, int, int]


def means_no_room(error: BaseException) -> bool:
    """Whether Ray has failed because an object store is full, and so is the disk that it spills to."""
    import ray

    while isinstance(error, ray.exceptions.RayTaskError):  # an error in an actor comes wrapped
        error = error.cause
    return isinstance(error, ray.exceptions.OutOfDiskError | ray.exceptions.ObjectStoreFullError)


def _await_arrival(reference: Any) -> Any:
    """Has Ray bring the object to this node, by passing it to this actor. The result is ready once it is here.

    A thread that waited inside Ray for the object itself would hold up the actor's other threads, and so other nodes.
    """
    import ray

    return ray.get_runtime_context().current_actor.receive.remote(reference)


def get(references: list[Any]) -> list[Any]:
    import ray

    if not references:
        return []
    _, absent = ray.wait(references, num_returns=len(references), timeout=0)
    try:
        ray.get(list(map(_await_arrival, absent)), timeout=PATIENCE_S)
        return list(ray.get(references, timeout=PATIENCE_S))
    except ray.exceptions.GetTimeoutError:
        raise ConnectionError(STUCK) from None


def _key(source: Source) -> _PieceKey:
    return source.bundle, source.piece.array, source.piece.offset


def _stretches(sources: Sequence[Source]) -> list[list[Source]]:
    """Groups the pieces of one bundle that lie in a row."""
    stretches: list[list[Source]] = []
    end = None
    for source in sources:
        if _key(source) != end:
            stretches.append([])
        stretches[-1].append(source)
        end = source.bundle, source.piece.array, source.piece.offset + source.piece.size
    return stretches


class _Lent(NamedTuple):
    loan: Any
    offset: int


class Fetcher:
    """`lenders` has the actor of each node that holds bundles."""

    def __init__(self) -> None:
        self.lenders: dict[int | None, Any] = {}
        self._lent: dict[_PieceKey, _Lent] = {}
        self._runs = Counter[Any]()
        self._pulled: set[Any] = set()
        self._mapped: dict[Any, Any] = {}
        """Bundles and loans by their references, with the one that was used last at the end."""

    def _holder_of(self, source: Source) -> Any:
        """The reference to the object that its bytes will come from."""
        return self._lent[_key(source)].loan if _key(source) in self._lent else source.bundle

    def has(self, sources: Iterable[Source]) -> bool:
        return all(source.bundle is None or self._holder_of(source) in self._mapped for source in sources)

    def order(self, needed: Sequence[Source], coming: Sequence[Source], may_borrow: bool, starts_run: bool) -> int:
        """Starts to bring what is needed now and what will be soon. Returns the bytes that this moves."""
        needed, coming = self._unordered(needed), self._unordered(coming)
        if starts_run:
            self._runs.update(source.bundle for source in needed)
        to_borrow, to_pull = defaultdict(list), {}
        for source in [*needed, *coming]:
            is_scattered = self._runs[source.bundle] > _MOST_RUNS or source.piece.size < _LEAST_LENT_BYTES
            if may_borrow and source.lender in self.lenders and not is_scattered:
                to_borrow[source.bundle].append(source)
            else:
                to_pull[source.bundle] = source.bundle_bytes
        if not needed and sum(map(len, to_borrow.values())) < _PIECES_IN_A_LOAN:
            to_borrow.clear()  # there is time for more to join them
        borrowed = sum(self._borrow(sources) for bundle, sources in to_borrow.items() if bundle not in to_pull)
        return borrowed + self._pull(to_pull)

    def _unordered(self, sources: Iterable[Source]) -> list[Source]:
        remote = (source for source in sources if source.lender is not None and source.bundle not in self._pulled)
        return [source for source in remote if _key(source) not in self._lent]

    def _borrow(self, sources: Sequence[Source]) -> int:
        for stretch in _stretches(sources):
            first, last = stretch[0], stretch[-1].piece
            place = first.piece.array, first.piece.offset, last.offset + last.size
            loan = self.lenders[first.lender].lend.remote(first.bundle, place)
            _await_arrival(loan)
            self._lent.update((_key(source), _Lent(loan, source.piece.offset - place[1])) for source in stretch)
        return sum(source.piece.size for source in sources)

    def _pull(self, sizes: dict[Any, int]) -> int:
        import ray

        self._pulled.update(sizes)
        _, absent = ray.wait(list(sizes), num_returns=len(sizes), timeout=0) if sizes else ((), ())
        return sum(sizes[bundle] for bundle in absent)

    def fetch(self, sources: Sequence[Source]) -> list[Bytes]:
        """Waits for the bytes of each piece."""
        holders = [self._holder_of(source) for source in sources]
        objects = {holder: self._mapped.pop(holder, None) for holder in holders if holder is not None}
        missing = [holder for holder, found in objects.items() if found is None]
        objects.update(zip(missing, get(missing), strict=True))
        self._mapped = dict([*self._mapped.items(), *objects.items()][-_MOST_MAPPED:])
        return [self._bytes_of(source, objects.get(holder)) for source, holder in zip(sources, holders, strict=True)]

    def _bytes_of(self, source: Source, holder: Any) -> Bytes:
        lent = self._lent.get(_key(source))
        return holder[0][lent.offset : lent.offset + source.piece.size] if lent else source.piece.bytes_in(holder)

    def give_back(self, sources: Iterable[Source]) -> None:
        """They are in the cache now. A loan ends with its last piece."""
        loans = {lent.loan for source in sources if (lent := self._lent.pop(_key(source), None))}
        for loan in loans - {lent.loan for lent in self._lent.values()}:
            self._mapped.pop(loan, None)

    def forget(self) -> None:
        """A reference that a node holds keeps its bundle from being freed."""
        for references in (self._lent, self._runs, self._pulled, self._mapped):
            references.clear()
