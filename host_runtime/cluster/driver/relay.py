"""Stands for a team of workers towards the host. It runs each slice on their node, answers the node, and commits.

A slice's writes are copied to a second node before they are committed, and committed before the host gets its answer.
So whatever the host has been told survives the loss of a node. Only references and small pieces pass through here.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray

from host_runtime.cluster.driver.actors import cause_of
from host_runtime.cluster.driver.commits import Attempt, Reader, Stored
from host_runtime.cluster.driver.nodes import BUNDLES_IN_A_CALL, Nodes, NoRoom, WorkersLost
from host_runtime.cluster.driver.pages import Bundle
from host_runtime.cluster.driver.store import Store
from host_runtime.cluster.options import NO_ROOM
from workers import protocol
from workers.abi import PAGE_BYTES
from workers.cluster.messages import Orders, Status, Turn, pack_turn
from workers.cluster.pieces import BUNDLE_BYTES, WHOLE_PAGE, Piece
from workers.protocol import Range, Seconds, Slice, SliceResult, Traffic, Usage

_BLOCKED_WAIT_S = 0.02
"""How long blocks that wait for others are left alone, unless something is committed."""

_STOP_PATIENCE_S = 2.0

_MUCH_BYTES, _LONGER = 8 << 20, 4
"""After a slice that has moved this much, the launch's next is so many times as long, to fill larger bundles."""

_FEW_PAGES = 16
"""If no more pages are outdated, their chains are sent unasked. That saves blocks that meet a round trip."""

_NOTHING_RAN = SliceResult(0, 0, 0, False, False, 0, False, False, (), (), (), b"")


@functools.lru_cache(maxsize=1024)
def _digest(library: bytes) -> bytes:
    return hashlib.sha256(Path(os.fsdecode(library)).read_bytes()).digest()


class Relay:
    """Its team is the worker `member` of that slot, or all the slot's workers in a run that uses whole nodes."""

    _store: Store
    _workers: range
    _attempt: Attempt

    def __init__(self, nodes: Nodes, slot: int, member: int, find_store: Callable[[str], Store]) -> None:
        self._nodes, self._slot, self._member, self._find_store = nodes, nodes.slots[slot], member, find_store
        self._reader = Reader()
        self._known_lenders: set[int | None] = set()
        self._open_ranges: set[Range] = set()
        self._generation, self._has_team = 0, False
        self._blocked: tuple[int, int] | None = None
        self._moving_launch: int | None = None
        self._running_since: float | None = None
        self._usage, self._commit_s, self._copied = Usage(), 0.0, 0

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
            self._slot.actor.interrupt.remote(self._workers.start)

    def kill(self) -> None:
        """Acts only if a kernel is really running. To the host, a slow recovery or commit looks the same."""
        since = self._running_since
        if since is not None and time.monotonic() - since > _STOP_PATIENCE_S:
            self._nodes.lose(self._generation, "a kernel that would not stop was killed with its worker")

    def _attach(self, memory_path: str) -> None:
        self._store = self._find_store(memory_path)
        self._workers = range(self._member, self._slot.workers if self._store.uses_whole_nodes else self._member + 1)
        self._open_ranges, self._has_team = set(), False

    def _answer(self, work: Slice) -> SliceResult:
        self._usage, self._commit_s, self._copied = Usage(), 0.0, 0
        self._open_ranges.difference_update(work.gm_to_close)
        self._open_ranges.update(work.gm_to_open)
        spec, atomic_lock = work.spec, self._store.atomic_lock
        turn = atomic_lock.hold(exclusive=not spec.is_spread) if spec.has_atomics else contextlib.nullcontext()
        try:
            with self._nodes.using_ray(), turn:
                result = self._run(work)
            lost = "" if self._attempt.is_too_slow else self._attempt.undo_cause
        except WorkersLost as error:
            result, lost = _NOTHING_RAN, str(error)
        except (OSError, ray.exceptions.RayError) as error:
            result, lost = _NOTHING_RAN, cause_of(error)
            self._nodes.lose(self._generation, lost)
        usage = self._usage._replace(seconds=self._usage.seconds.plus(Seconds(committing=self._commit_s)))
        return result._replace(traffic=Traffic(self._slot.node, usage, self._copied, lost))

    def _call(self, method: str, *arguments: object) -> Any:
        self._nodes.check(self._generation)
        return self._nodes.get(getattr(self._slot.actor, method).remote(*arguments), self._generation)

    def _give_turn(self, orders: Orders, new_slice: bytes | None = None) -> Status:
        arguments = pack_turn(Turn(self._workers.start, orders, new_slice), ray.ObjectRef, ray.actor.ActorHandle)
        status: Status = pickle.loads(self._call("take_turn", *arguments))
        self._slot.heard_at = time.monotonic()
        return status

    def _prepare(self, work: Slice) -> bytes:
        """Makes the node ready for the slice, and returns the slice packed as the node takes it."""
        generation = self._nodes.ready()
        if generation != self._generation or not self._has_team:
            self._generation, self._reader, self._known_lenders = generation, Reader(), set()
            self._call("form_team", self._workers, self._nodes.cache_pages(self._slot, len(self._workers)))
            self._has_team = True
            work = work._replace(gm_to_close=(), gm_to_open=list(self._open_ranges))
        digest = _digest(work.spec.library)
        if digest not in (libraries := self._slot.libraries):
            self._call("load", digest, Path(os.fsdecode(work.spec.library)).read_bytes())
            libraries.add(digest)
        return protocol.pack(work._replace(spec=work.spec._replace(library=digest)))

    def _run(self, work: Slice) -> SliceResult:
        if self._moving_launch == work.launch_id and not work.spec.may_wait and work.spec.seed is None:
            work = work._replace(nanoseconds=_LONGER * work.nanoseconds)
        packed, table = self._prepare(work), self._store.table
        with self._nodes.changed:
            if self._blocked == (work.launch_id, table.serial):
                self._nodes.changed.wait(min(_BLOCKED_WAIT_S, work.nanoseconds / 1e9))
            self._nodes.check(self._generation)
            self._attempt, seen = table.attempt(work.launch_id, work.spec), table.serial
            if self._attempt.undo_cause and not self._attempt.is_too_slow:
                raise WorkersLost(self._attempt.undo_cause)
        self._running_since = time.monotonic()
        try:
            status = self._give_turn(self._orders(), packed)
            while status.answer is None:
                self._take(status)
                status = self._give_turn(self._orders_after(status))
        finally:
            self._running_since = None
        result, began, is_current = protocol.unpack_result(status.answer), time.monotonic(), table.serial == seen
        self._take(status, waits_for_others=result.polling and result.quiet_windows > 0)
        self._commit_s = (time.monotonic() - began) * len(self._workers)
        moved = sum(size for _, size in (*status.usage.fetched, *status.usage.written))
        self._moving_launch = work.launch_id if moved >= _MUCH_BYTES else None
        self._blocked = (work.launch_id, table.serial) if result.quiet_windows and is_current else None
        return result

    # What the node is told

    def _orders_after(self, status: Status) -> Orders:
        if not status.atomics:
            return self._orders(status.wanted)
        try:
            results = self._store.home.carry_out(status.atomics, self._attempt, self._reader, self._generation)
        except NoRoom:
            self._undo_for_want_of_room()
            results = []
        self._store.shorten([atomic.address - atomic.address % PAGE_BYTES for atomic in status.atomics])
        return self._orders()._replace(results=results)

    def _orders(self, wanted: Sequence[int] = ()) -> Orders:
        """A launch must see what others commit while it runs, if it hands data over or its atomics are native."""
        table, reader, spec = self._store.table, self._reader, self._attempt.spec
        with self._nodes.changed:
            self._nodes.check(self._generation)
            dropped = reader.take_dropped()
            outdated = reader.take_outdated(
                table.serial if spec.hands_over or not spec.is_spread else self._attempt.since
            )
            pages = [*wanted, *outdated] if len(outdated) <= _FEW_PAGES else wanted
            chains = {page: table.chain_for(reader, page, self._slot.node) for page in pages}
        new = {source.lender for chain in chains.values() for source in chain.sources} - self._known_lenders
        self._known_lenders |= new
        lenders = {node: actor for node in new if node is not None and (actor := self._nodes.lender_on(node))}
        return Orders(dropped, outdated, chains, lenders=lenders)

    # What the node has done

    def _take(self, status: Status, waits_for_others: bool = False) -> None:
        """Takes the node's figures, and commits its changes."""
        spent = Seconds(*(now - before for now, before in zip(status.usage.seconds, self._usage.seconds, strict=True)))
        processor_s, self._usage = status.usage.processor_s - self._usage.processor_s, status.usage
        changes: list[Stored] = [(change, None) for change in status.small_changes]
        try:
            changes += self._export(status)
        except NoRoom:
            self._undo_for_want_of_room()
            changes += [(change, None) for bundle in status.bundles for change in bundle]  # so that they are dropped
        if status.has_no_room:
            self._undo_for_want_of_room()
        with self._nodes.changed:
            self._nodes.check(self._generation)
            self._store.table.commit(changes, self._attempt, self._reader)
            self._attempt.has_polled |= waits_for_others
            self._attempt.seconds = self._attempt.seconds.plus(spent)
            self._attempt.processor_s += processor_s
            self._attempt.thrashes |= status.usage.thrashes
            if changes:
                self._nodes.changed.notify_all()
        if changes:
            with contextlib.suppress(NoRoom):  # the long chains are as good
                self._shorten([change.page for change, _ in changes])

    def _undo_for_want_of_room(self) -> None:
        with self._nodes.changed:
            self._store.table.undo(self._attempt, NO_ROOM)

    def _export(self, status: Status) -> list[Stored]:
        stored: list[Stored] = []
        for start in range(0, len(status.bundles), BUNDLES_IN_A_CALL):
            batch = status.bundles[start : start + BUNDLES_IN_A_CALL]
            export = self._slot.actor.export.options(num_returns=1 + len(batch))
            call = export.remote(self._workers.start, start, start + len(batch))
            sizes = [sum(change.piece.size for change in changes) for changes in batch]
            bundles = self._keep(call, sizes, by_loan=status.are_large)
            stored += [(change, bundle) for changes, bundle in zip(batch, bundles, strict=True) for change in changes]
        return stored

    def _keep(self, call: Sequence[Any], sizes: Sequence[int], by_loan: bool = False) -> list[Bundle]:
        """Waits for a call that returns bundles of those sizes, and for their second copies."""
        done, *references = call
        bundles = [Bundle(size, {self._slot.node: held}) for size, held in zip(sizes, references, strict=True)]
        self._nodes.get(done, self._generation, moves_bundles=True)
        if self._nodes.copy(bundles, self._slot, self._generation, by_loan):
            self._copied += sum(sizes)
        return bundles

    def _shorten(self, pages: Sequence[int]) -> None:
        """Has the node make one piece of each chain that has grown long."""
        table, step = self._store.table, BUNDLE_BYTES // PAGE_BYTES
        with self._nodes.changed:
            self._nodes.check(self._generation)
            chains = table.long_chains(pages)
            sources = [[entry.source_for(self._slot.node) for entry in chain.entries] for chain in chains]
        for start in range(0, len(chains), step):
            batch = chains[start : start + step]
            call = self._slot.actor.flatten.options(num_returns=2).remote(sources[start : start + step])
            (bundle,) = self._keep(call, [len(batch) * PAGE_BYTES])
            with self._nodes.changed:
                self._nodes.check(self._generation)
                for index, chain in enumerate(batch):
                    table.replace_chain(chain, Piece(PAGE_BYTES, WHOLE_PAGE, offset=index * PAGE_BYTES), bundle)
