"""The Ray actor that hosts cores on a node of a cluster. Unlike a Worker, it shares no memory with anyone.

A slice runs on a thread of its own. When it touches a page that is not here, that thread waits in the signal handler,
and the call returns to the driver, which calls again with the page. So only the driver commits anything, and an actor
that it has given up can do no harm.
"""

from __future__ import annotations

import ctypes
import os
import signal
import struct
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from workers import compatibility, memory_files, pieces, protocol
from workers.engine import Engine
from workers.page_cache import PageCache
from workers.pieces import Change

FETCH_PATIENCE_S = 120
"""How long to wait for a piece. The driver may be able to reach its node while this node cannot."""

_ENDED = 0
_ADDRESS = struct.Struct("Q")
_INLINE_PAGES = 8


class Supply(NamedTuple):
    """What brings a page up to date. Each source is a piece, or a reference to one."""

    page: int
    from_zeros: bool
    sources: Sequence[Any]


class Orders(NamedTuple):
    """What the driver wants done to the cache before the kernel goes on: pages to drop, to close and to update."""

    drop: Sequence[int] = ()
    close: Sequence[int] = ()
    supplies: Sequence[Supply] = ()


class SliceStatus(NamedTuple):
    """Why a call returned: the slice has ended with the packed result `answer`, or its kernel waits for `address`.

    `changed` is the number of changed pages that are still to be taken by `export`. A few small ones come in `changes`.
    """

    answer: bytes | None
    address: int
    changed: int
    changes: Sequence[tuple[Change, bytes]] = ()


def fetch(sources: Sequence[Any]) -> list[bytes]:
    import ray

    references = [source for source in sources if not isinstance(source, bytes)]
    fetched = iter(ray.get(references, timeout=FETCH_PATIENCE_S) if references else ())
    return [source if isinstance(source, bytes) else next(fetched) for source in sources]


def _as_file(library: bytes) -> bytes:
    """The file has no name, and lasts as long as the process."""
    descriptor = memory_files.create("spmd-ascend-library")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(library)
    return b"/proc/self/fd/%d" % descriptor


class NodeWorker:
    """`ping`, `interrupt`, `copy` and `flatten` may be called at any time, and the others one at a time."""

    def facts(self) -> tuple[object, ...]:
        """A plain tuple, which any version can read."""
        return tuple(compatibility.facts())

    def start(self, engine: bytes) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._engine = self._thread.submit(Engine, _as_file(engine)).result()
        self._thread_id = self._thread.submit(threading.get_ident).result()
        self._requests_read, self._requests_write = os.pipe()
        replies, self._replies = os.pipe()
        self._engine.native.spmd_cluster_start(self._requests_write, replies)
        self._cache, self._applier = PageCache(self._engine.native), pieces.Applier(self._engine.native)
        self._libraries: dict[bytes, bytes] = {}
        self._packed: deque[tuple[Change, bytes]] = deque()
        self._answer: Future[bytes]

    def ping(self) -> None:
        """Does nothing. That it returns shows that the actor is alive."""

    def interrupt(self) -> None:
        signal.pthread_kill(self._thread_id, signal.SIGURG)

    def load(self, digest: bytes, library: bytes) -> None:
        self._libraries[digest] = _as_file(library)

    def clear(self, with_cores: bool) -> None:
        self._cache.clear()
        self._packed.clear()
        if with_cores:
            self._thread.submit(self._engine.reset).result()

    def begin(self, packed: bytes, orders: Orders) -> SliceStatus:
        """The Slice names its library by digest."""
        work = protocol.unpack_request(packed)
        assert isinstance(work, protocol.Slice)
        self._obey(orders)
        work = work._replace(spec=work.spec._replace(library=self._libraries[work.spec.library]))
        self._answer = self._thread.submit(self._engine.run, work)
        self._answer.add_done_callback(lambda _: os.write(self._requests_write, _ADDRESS.pack(_ENDED)))
        return self._wait_for_kernel()

    def resume(self, orders: Orders | None) -> SliceStatus | None:
        """Lets the waiting kernel go on. With no orders, its access fails as a fault.

        If the orders would lose changes, this does nothing and returns None.
        """
        if orders and self._cache.any_changed([*orders.drop, *orders.close]):
            return None
        self._obey(orders or Orders())
        os.write(self._replies, ctypes.c_bool(orders is not None))
        return self._wait_for_kernel()

    def _obey(self, orders: Orders) -> None:
        for page in orders.drop:
            self._cache.drop(page)
        for page in orders.close:
            self._cache.close(page)
        fetched = iter(fetch([source for supply in orders.supplies for source in supply.sources]))
        for page, from_zeros, sources in orders.supplies:
            self._cache.open(page, from_zeros, [next(fetched) for _ in sources])

    def _wait_for_kernel(self) -> SliceStatus:
        (address,) = _ADDRESS.unpack(os.read(self._requests_read, _ADDRESS.size))
        changed = self._cache.changed_count
        if address != _ENDED:
            return SliceStatus(None, address, changed)
        if changed <= _INLINE_PAGES:
            changes = [self._cache.take_change() for _ in range(changed)]
            if all(change.size <= pieces.INLINE_BYTES for change, _ in changes):
                return SliceStatus(self._answer.result(), 0, 0, changes)
            self._packed += changes
        return SliceStatus(self._answer.result(), 0, changed)

    def export(self, count: int) -> list[object]:
        """First a list of that many changes, each with its piece if that is small. Then each large piece, or None."""
        taken = [self._packed.popleft() if self._packed else self._cache.take_change() for _ in range(count)]
        small = [(change, data if change.size <= pieces.INLINE_BYTES else None) for change, data in taken]
        return [small, *(data if change.size > pieces.INLINE_BYTES else None for change, data in taken)]

    def copy(self, sources: Sequence[Any]) -> list[object]:
        """Returns None and then the pieces, which makes copies of them: Ray stores an actor's results on its node."""
        return [None, *fetch(sources)]

    def flatten(self, sources: Sequence[Any]) -> list[object]:
        """Returns None and then one piece for the whole page."""
        return [None, pieces.run(0, self._applier.page_of(fetch(sources)))]
