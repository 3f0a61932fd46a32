"""Stands for one worker of a cluster towards the host. It runs each slice on the actor, feeds it pages, and commits.

A slice's writes are copied to a second node before they are committed, and committed before the host gets its answer.
So whatever the host has been told survives the loss of a node.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray

from host_runtime.cluster.driver.caches import Cache, Permissions
from host_runtime.cluster.driver.commits import Attempt
from host_runtime.cluster.driver.nodes import BATCH, Nodes, WorkersLost
from host_runtime.cluster.driver.pages import WHOLE_PAGE, Piece, lost_span
from host_runtime.cluster.driver.store import Store
from host_runtime.pools.private_ray import failure_text
from workers import protocol
from workers.abi import FLUSH_REQUEST, PAGE_BYTES
from workers.node_worker import Orders, SliceStatus
from workers.pieces import Change
from workers.protocol import NEEDS_ONE_WORKER, Slice, SliceResult, Traffic

_BLOCKED_WAIT_S = 0.02
"""How long blocks that wait for others are left alone, unless something is committed."""

_STOP_PATIENCE_S = 2.0

_THRASHING_LOADS = 4
"""A slice that loads one page this often is thrashing. A few passes over more than the cache holds are normal."""

_NOTHING_RAN = SliceResult(0, 0, 0, False, False, 0, False, False, (), (), (), b"")


@functools.lru_cache(maxsize=1024)
def _digest(library: bytes) -> bytes:
    return hashlib.sha256(Path(os.fsdecode(library)).read_bytes()).digest()


class Relay:
    _store: Store
    _attempt: Attempt

    def __init__(self, nodes: Nodes, index: int, find_store: Callable[[str], Store]) -> None:
        self._nodes, self._index, self._slot, self._find_store = nodes, index, nodes.slots[index], find_store
        self._cache, self._permissions = Cache(), Permissions()
        self._generation = 0
        self._is_used = self._needs_reset = False
        self._blocked: tuple[int, int] | None = None
        self._loads = Counter[int]()
        self._running_since: float | None = None
        self._fetched = self._copied = self._lost_address = 0

    def serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(ConnectionError):
            while True:
                request = protocol.unpack_request(protocol.receive(connection))
                if isinstance(request, protocol.Setup):
                    self._attach(request.memory_path)
                    protocol.send(connection, protocol.pack(protocol.Hello(0, 0)))
                else:
                    protocol.send(connection, protocol.pack(self._answer(request)))

    def interrupt(self) -> None:
        with contextlib.suppress(WorkersLost), self._nodes.using_ray():
            self._slot.actor.interrupt.remote()

    def kill(self) -> None:
        """Acts only if a kernel is really running. To the host, a slow recovery or commit looks the same."""
        since = self._running_since
        if since is not None and time.monotonic() - since > _STOP_PATIENCE_S:
            self._nodes.lose(self._generation, "a kernel that would not stop was killed with its worker")

    def _attach(self, memory_path: str) -> None:
        self._store = self._find_store(memory_path)
        self._cache, self._permissions, self._needs_reset = Cache(), Permissions(), self._is_used

    def _answer(self, work: Slice) -> SliceResult:
        self._fetched = self._copied = self._lost_address = 0
        self._loads.clear()
        self._permissions.update(work.gm_to_close, work.gm_to_open)
        self._permissions.with_states = work.spec.checked
        spec, atomic_lock = work.spec, self._store.atomic_lock
        turn = atomic_lock.hold(exclusive=not spec.defers_atomics) if spec.has_atomics else contextlib.nullcontext()
        try:
            with self._nodes.using_ray(), turn:
                result, lost = self._run(work), ""
        except WorkersLost as error:
            result, lost = _NOTHING_RAN, str(error)
        except (OSError, ray.exceptions.RayError) as error:
            result, lost = _NOTHING_RAN, failure_text(error)
            self._nodes.lose(self._generation, lost)
        traffic = Traffic(self._slot.node, self._fetched, self._copied, lost, self._lost_address)
        return result._replace(traffic=traffic)

    def _call(self, method: str, *arguments: object) -> Any:
        self._nodes.check(self._generation)
        return self._nodes.get(getattr(self._slot.actor, method).remote(*arguments), self._generation)

    def _forget_pages(self) -> None:
        with self._nodes.changed:
            self._store.table.evict(self._cache, list(self._cache.held))
        self._cache = Cache()

    def _prepare(self, work: Slice) -> bytes:
        """Makes the actor ready for the slice, and returns the slice packed as the actor takes it."""
        generation = self._nodes.ready()
        if self._nodes.all_given_up:
            raise WorkersLost("no node is left")
        if generation != self._generation:
            self._generation = generation
            self._forget_pages()
        if self._needs_reset:
            self._call("clear", True)
        self._is_used, self._needs_reset = True, False
        digest = _digest(work.spec.library)
        if digest not in (libraries := self._slot.libraries):
            self._call("load", digest, Path(os.fsdecode(work.spec.library)).read_bytes())
            libraries.add(digest)
        return protocol.pack(work._replace(spec=work.spec._replace(library=digest), gm_to_close=(), gm_to_open=()))

    def _run(self, work: Slice) -> SliceResult:
        packed, table, cache = self._prepare(work), self._store.table, self._cache
        with self._nodes.changed:
            if self._blocked == (work.launch_id, table.serial):
                self._nodes.changed.wait(min(_BLOCKED_WAIT_S, work.nanoseconds / 1e9))
            self._nodes.check(self._generation)
            attempt = self._attempt = table.attempt(work.launch_id, work.spec)
            if attempt.undo_cause:
                raise WorkersLost(attempt.undo_cause)
            seen = table.serial
            forbidden = []
            if work.gm_to_close:
                forbidden = [page for page in cache.reachable if not self._permissions.allow(page)]
            outdated = cache.outdated(seen if self._follows_others else attempt.since, ())
            orders = Orders(cache.take_drops(()), cache.close(forbidden + outdated))
        self._running_since = time.monotonic()
        try:
            status: SliceStatus = self._call("begin", packed, orders)
            while status.answer is None:
                status = self._serve_miss(status)
        finally:
            self._running_since = None
        result = protocol.unpack_result(status.answer)
        if result.faulted and result.records[0].kind == NEEDS_ONE_WORKER:
            # The launch will be undone, and meanwhile nobody must see the atomic that it stopped at.
            self._call("clear", False)
            self._forget_pages()
            return result
        is_current = table.serial == seen
        self._commit(status, waits_for_others=result.polling and result.quiet_windows > 0)
        self._blocked = (work.launch_id, table.serial) if result.quiet_windows and is_current else None
        return result

    @property
    def _follows_others(self) -> bool:
        """Whether the launch must see what others commit while it runs. It must if it polls, or reads atomics."""
        return self._attempt.spec.may_wait or not self._attempt.spec.defers_atomics

    def _serve_miss(self, status: SliceStatus) -> SliceStatus:
        if status.address == FLUSH_REQUEST:
            self._commit(status)
            return self._call("resume", Orders())  # type: ignore[no-any-return]
        with self._nodes.changed:
            self._nodes.check(self._generation)
            orders = self._orders_for(status.address - status.address % PAGE_BYTES)
        following: SliceStatus | None = self._call("resume", orders)
        if following is None:
            self._commit(status)
        return following or self._call("resume", orders)

    def _orders_for(self, missed: int) -> Orders | None:
        table, cache, node = self._store.table, self._cache, self._slot.node
        if not self._permissions.allow(missed):
            return None
        if lost := self._lost_in(missed):
            self._lost_address = missed + lost[0]
            return None
        if missed not in cache.held:
            self._loads[missed] += 1
        self._attempt.thrashes |= self._loads[missed] >= _THRASHING_LOADS
        limit = self._nodes.cache_pages(self._slot)
        wanted = [missed]
        for page in cache.read_ahead(missed, limit):
            if page in cache.held or page in cache.to_drop or not self._permissions.allow(page) or self._lost_in(page):
                break
            wanted.append(page)
        # A store that crosses into this page may have written its first part, and not yet marked it.
        spared = (missed - PAGE_BYTES, missed, missed + PAGE_BYTES)
        table.evict(cache, cache.victims(sum(page not in cache.held for page in wanted), limit, spared))
        supplies = []
        for page in wanted:
            supply, pieces = table.supply(cache, page, node)
            supplies.append(supply)
            self._fetched += sum(piece.size for piece in pieces if node not in piece.references)
        newest = max(cache.held[page].through for page in wanted) if self._follows_others else 0
        return Orders(cache.take_drops(spared), cache.close(cache.outdated(newest, spared)), supplies)

    def _lost_in(self, address: int) -> protocol.Range | None:
        page = self._store.table.pages.get(address)
        return lost_span(page.needed()) if page and self._nodes.losses else None

    def _commit(self, status: SliceStatus, waits_for_others: bool = False) -> None:
        changes = [(change, Piece(change.size, change.span, change.dense, data)) for change, data in status.changes]
        for start in range(0, status.changed, BATCH):
            changes += self._export(min(BATCH, status.changed - start))
        changes = [(change, piece) for change, piece in changes if change.size]
        with self._nodes.changed:
            self._nodes.check(self._generation)
            self._store.table.commit(changes, self._attempt, self._cache)
            self._attempt.has_polled |= waits_for_others
            if changes:
                self._nodes.changed.notify_all()
        for change, _ in changes:
            self._store.shorten(change.page, self._flatten, self._generation)

    def _export(self, count: int) -> list[tuple[Change, Piece]]:
        self._nodes.check(self._generation)
        listed, *references = self._slot.actor.export.options(num_returns=count + 1).remote(count)
        changes = []
        for (change, data), reference in zip(self._nodes.get(listed, self._generation), references, strict=True):
            held = {self._slot.node: reference} if data is None else {}
            changes.append((change, Piece(change.size, change.span, change.dense, data, held)))
        self._copy([piece for _, piece in changes if piece.data is None])
        return changes

    def _copy(self, pieces: Sequence[Piece]) -> None:
        self._copied += self._nodes.copy(pieces, self._index, self._generation)

    def _flatten(self, pieces: Sequence[Piece]) -> Piece:
        node = self._slot.node
        with self._nodes.changed:
            self._nodes.check(self._generation)
            sources = [piece.source_for(node) for piece in pieces]
            self._fetched += sum(piece.size for piece in pieces if node not in piece.references)
        done, reference = self._slot.actor.flatten.options(num_returns=2).remote(sources)
        self._nodes.get(done, self._generation)
        flat = Piece(PAGE_BYTES, WHOLE_PAGE, True, None, {node: reference})
        self._copy([flat])
        return flat
