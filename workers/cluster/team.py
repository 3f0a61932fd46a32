"""A team is the workers of a node that run a slice together, with the cache of GM that they share.

A worker that touches a page it cannot reach waits for the node, which fetches the page for itself while the others go
on. Pages are added at any time, but are committed, replaced or evicted only while the whole team is stopped. So the
team sees and shows its writes in the same order as one worker would.

The methods that need the driver are generators: they yield a Status, and are sent the driver's Orders.
"""

from __future__ import annotations

import ctypes
import itertools
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from workers import protocol
from workers.abi import PAGE_BYTES, RequestKind
from workers.cluster import division
from workers.cluster.crew import Crew, Member, Request
from workers.cluster.fetcher import LARGE_BYTES, Fetcher, means_no_room
from workers.cluster.messages import Atomic, Orders, Status
from workers.cluster.outbox import Outbox
from workers.cluster.page_cache import PageCache
from workers.cluster.page_history import PageHistory
from workers.cluster.permissions import Permissions
from workers.cluster.pieces import Applier
from workers.cluster.team_file import TeamFile, runs_of
from workers.protocol import Range, Slice, SliceResult, Usage

_Result = TypeVar("_Result")
_Steps = Generator[Status, Orders, _Result]

_ASKED_BYTES = 256 * PAGE_BYTES
"""The driver is asked for the chains of this much of an allocation at a time."""

_LEAST_PAGES = 3
"""For each member. One access may need two pages at once, and the others' loads must not keep evicting the first."""

_MOST_OPENED_BYTES = 256 * PAGE_BYTES
_LOADS_AHEAD = 3
"""For each worker: the most pages that are loaded after the one that it asked for."""

# How long workers whose blocks all wait go on looking, before they end the slice. In a spread launch, what they wait
# for is probably on another node.
_PATIENCE_NS, _SPREAD_PATIENCE_NS = 5_000_000, 300_000


@dataclass
class _Launch:
    """`unfinished` has the number of blocks that each of its members holds."""

    unfinished: list[int]
    started: int = 0
    history: PageHistory = field(default_factory=PageHistory)
    is_known_to_thrash: bool = False


class Team:
    _work: Slice
    _launch: _Launch
    _crew: Crew
    outbox: Outbox

    def __init__(self, workers: Sequence[Member], engine: ctypes.CDLL, engine_path: bytes, cache_pages: int) -> None:
        self.workers, self._engine, self._engine_path = workers, engine, engine_path
        self.members: list[Member] = []
        """The workers, and then any more processes that the team has started for itself."""
        self._file, self._fetcher, self._permissions = TeamFile(), Fetcher(), Permissions()
        self._cache = PageCache(self._file, Applier(engine), cache_pages)
        self._loaders = ThreadPoolExecutor(len(workers))
        self._launches: dict[int, _Launch] = {}
        self._fetched, self._written = Counter[int](), Counter[int]()
        self._lost_address, self._has_no_room = 0, False
        self._enlist(workers)

    def _enlist(self, members: Sequence[Member]) -> None:
        self.members += members
        self._cache.limit = max(self._cache.limit, _LEAST_PAGES * len(self.members))
        for member in members:
            protocol.send(member.control, protocol.pack(protocol.Setup(self._engine_path, self._file.path)))
        for member in members:
            member.receive()

    def close(self) -> None:
        for member in self.members[len(self.workers) :]:
            member.end()
        self._loaders.shutdown()
        self._file.close()

    # A slice

    def run(self, work: Slice, orders: Orders, awaits_atomics: bool) -> _Steps[None]:
        """The last Status has the answer, and needs no Orders."""
        self._begin(work, division.members_for(work.spec, len(self.workers), awaits_atomics))
        yield from self._obey(orders)
        members = self.members[: len(self._launch.unfinished)]
        slices = list(zip(members, division.divide(work, self._launch.unfinished), strict=True))
        yield from self._run_members(slices)
        state, results = self._file.state, self._crew.results
        if work.spec.checked and state.next_block >= state.end_block:
            # A checker reports once its worker finds no block left, and these had stopped looking by then.
            early = [(member, part) for member, part in slices if results[member][-1].may_draw]
            early = [(member, part) for member, part in early if not results[member][-1].faulted]
            yield from self._run_members([(member, part._replace(nanoseconds=0)) for member, part in early])
        result = division.merge([results[member] for member in members])
        self._launch.unfinished = [results[member][-1].unfinished for member in members]
        self._launch.started += result.started
        status = self._take_changes()._replace(answer=protocol.pack(result))
        self._end(result)
        yield status

    def _begin(self, work: Slice, members: int) -> None:
        self._forget_launches(work.abandoned)
        self._permissions.update(work)
        self._close(work.gm_to_close)
        self._enlist([Member() for _ in range(members - len(self.members))])
        self._work, self._launch = work, self._launches.setdefault(work.launch_id, _Launch([0] * members))
        self._fetched, self._written = Counter[int](), Counter[int]()
        self._lost_address, self._has_no_room = 0, False
        state = self._file.state
        state.next_block, state.end_block = work.blocks
        state.patience_ns = 0 if members == 1 else _SPREAD_PATIENCE_NS if work.spec.is_spread else _PATIENCE_NS
        self._crew = Crew(state, members, len(self.workers))

    def _end(self, result: SliceResult) -> None:
        if result.faulted or not (result.unfinished or result.started < len(range(*self._work.blocks))):
            self._forget_launches([self._work.launch_id])

    def _forget_launches(self, launches: Sequence[int]) -> None:
        """With them go the references to bundles, which would keep those from being freed."""
        if launches:
            self._cache.chains.clear()
            self._fetcher.forget()
        for launch in launches:
            if forgotten := self._launches.pop(launch, None):
                for member in self.members[: len(forgotten.unfinished)]:
                    member.abandoned.append(launch)

    def _run_members(self, slices: Sequence[tuple[Member, Slice]]) -> _Steps[None]:
        self._crew.start(slices)
        while request := self._crew.next_request():
            if request.kind is RequestKind.PAGE:
                yield from self._serve_page(request)
            elif request.kind is RequestKind.ATOMIC:
                yield from self._serve_atomics()
            else:
                if request.kind is RequestKind.FULL_LOG and self._file.state.logged_atomics:
                    yield from self._commit()
                self._crew.answer(request)

    def _status(self, **fields: Any) -> Status:
        results = [self._crew.results.get(member, []) for member in self.members]
        started = [sum(result.started for result in runs) for runs in results]
        usage = Usage(
            seconds=self._crew.seconds(),
            started=[sum(started[index :: len(self.workers)]) for index in range(len(self.workers))],
            fetched=list(self._fetched.items()),
            written=list(self._written.items()),
            reports=[result.checked for runs in results for result in runs if result.checked],
            thrashes=self._launch.history.thrashes,
            lost_address=self._lost_address,
            processor_s=self._crew.processor_s(),
        )
        return Status(usage, self._has_no_room, **fields)

    # Commits, and news of those of others

    def _take_changes(self) -> Status:
        self._crew.stop()
        self.outbox = Outbox(self._file, self._engine)
        self._cache.forget_chains(self.outbox.pages)
        are_large = False
        for change in itertools.chain(self.outbox.small_changes, *self.outbox.bundles):
            start, end = self._permissions.range_around(change.page) or (change.page, change.page)
            self._written[start] += change.piece.size
            are_large |= end - start > LARGE_BYTES
            if change.has_log:
                self._cache.note_atomics(change.page)
        return self._status(small_changes=self.outbox.small_changes, bundles=self.outbox.bundles, are_large=are_large)

    def _commit(self) -> _Steps[None]:
        self._crew.stop()
        began = time.monotonic()
        orders = yield self._take_changes()
        for request in self._crew.waiting:
            request.committing_s += time.monotonic() - began
        yield from self._obey(orders)

    def _obey(self, orders: Orders) -> _Steps[None]:
        self._fetcher.lenders.update(orders.lenders.items())
        dropped, outdated = self._cache.learn(orders)
        if dropped or outdated:
            yield from self._withdraw(dropped + outdated)
            self._cache.drop(dropped)
            self._cache.outdate(outdated)

    def _withdraw(self, pages: Sequence[int]) -> _Steps[None]:
        """Takes the pages out of the workers' reach, with none of their changes lost."""
        self._crew.stop()
        if any(map(self._file.is_changed, pages)):
            yield from self._commit()
        self._close(runs_of(pages))

    def _close(self, ranges: Iterable[Range]) -> None:
        for (start, end), member in itertools.product(ranges, self.members):
            member.close_range(start, end)

    # Pages

    def _serve_page(self, request: Request) -> _Steps[None]:
        page = request.asked.address - request.asked.address % PAGE_BYTES
        allowed = self._permissions.range_around(page)
        try:
            is_here = allowed is not None and (yield from self._bring(page, allowed))
        except Exception as error:
            if not means_no_room(error):
                raise
            is_here, self._has_no_room = False, True
        if allowed is None or not is_here:
            self._crew.answer(request, is_granted=False)
            return
        following = range(page, min(page + _MOST_OPENED_BYTES, allowed[1]), PAGE_BYTES)
        *_, last = itertools.takewhile(self._cache.is_current, following)
        self._crew.answer(request, to_open=(page, last + PAGE_BYTES))
        if self._launch.history.thrashes and not self._launch.is_known_to_thrash:
            self._launch.is_known_to_thrash = True
            yield from self._obey((yield self._status()))

    def _bring(self, page: int, allowed: Range) -> _Steps[bool]:
        """Makes the page current, unless bytes of it are lost. Each talk with the driver may undo an earlier step."""
        cache, state = self._cache, self._file.state
        blocks_done = self._launch.started + min(state.next_block, self._work.blocks[1]) - self._work.blocks[0]
        blocks_left = max(state.end_block - state.next_block, 0)
        count = min(self._launch.history.pages_ahead(page, blocks_done, blocks_left), cache.limit // 4)
        coming = range(page, min(page + (1 + count) * PAGE_BYTES, allowed[1]), PAGE_BYTES)
        if any(map(self._is_unknown, coming)):
            yield from self._ask_for_chains(coming, allowed)
        while not cache.is_current(page):
            if self._is_unknown(page):
                yield from self._ask_for_chains(coming, allowed)
            elif (lost_at := cache.chains[page].lost_at) is not None:
                self._lost_address = page + lost_at
                return False
            elif victims := cache.victims(pages := self._fetch(coming, allowed)):
                yield from self._withdraw(victims)
                cache.drop(victims)
                self._launch.history.note_evicted(victims)
            else:
                self._load(pages)
        return True

    def _is_unknown(self, page: int) -> bool:
        return not self._cache.is_current(page) and page not in self._cache.chains

    def _can_load(self, page: int) -> bool:
        chain = self._cache.chains.get(page)
        return chain is not None and chain.lost_at is None and not self._cache.is_current(page)

    def _ask_for_chains(self, pages: range, allowed: Range) -> _Steps[None]:
        start = pages.start - (pages.start - allowed[0]) % _ASKED_BYTES
        end = min(pages.stop + (allowed[0] - pages.stop) % _ASKED_BYTES, allowed[1])
        wanted = list(filter(self._is_unknown, range(start, end, PAGE_BYTES)))
        yield from self._obey((yield self._status(wanted=wanted)))

    def _fetch(self, coming: range, allowed: Range) -> list[int]:
        """Orders the pieces of these pages, and waits for the first page's. Returns the pages to load now."""
        cache, fetcher, history = self._cache, self._fetcher, self._launch.history
        later = [source for page in filter(self._can_load, coming[1:]) for source in cache.lacking(page)]
        may_borrow = allowed[1] - allowed[0] > LARGE_BYTES and not history.was_evicted(coming[0])
        starts_run = not history.continues_run(coming[0])
        self._fetched[allowed[0]] += fetcher.order(cache.lacking(coming[0]), later, may_borrow, starts_run)
        fetcher.fetch(cache.lacking(coming[0]))
        ahead = coming[1 : 1 + min(_LOADS_AHEAD * len(self.workers), cache.limit // 16)]
        at_hand = itertools.takewhile(lambda page: self._can_load(page) and fetcher.has(cache.lacking(page)), ahead)
        return [coming[0], *at_hand]

    def _load(self, pages: Sequence[int]) -> None:
        sources = [self._cache.lacking(page) for page in pages]
        fetched = [self._fetcher.fetch(lacking) for lacking in sources]
        self._cache.make_room(pages)
        apply = self._loaders.map if len(self.workers) > 1 and len(pages) > 1 else map
        list(apply(self._cache.load, pages, fetched))
        self._fetcher.give_back(itertools.chain(*sources))
        self._launch.history.note_loaded(pages)

    # Atomics whose results are used

    def _serve_atomics(self) -> _Steps[None]:
        """All that are waiting go to the driver together, after any changes that they must not overtake."""
        began = time.monotonic()
        self._crew.listen(timeout_ms=0)
        if self._work.spec.hands_over or any(map(self._has_uncommitted_word, self._waiting_atomics())):
            status = self._take_changes()
        else:
            status = self._status()
        requests = self._waiting_atomics()
        asked = [request.asked for request in requests]
        atomics = [Atomic(one.address, one.bytes, one.code, one.operand, one.expected) for one in asked]
        orders = yield status._replace(atomics=atomics)
        for atomic, (_, left) in zip(atomics, orders.results, strict=False):
            self._cache.write_result(atomic.address, left.to_bytes(atomic.size, "little"))
        yield from self._obey(orders)
        self._crew.count_round_trip(time.monotonic() - began, len(requests))
        for request, result in itertools.zip_longest(requests, orders.results):
            self._crew.answer(request, is_granted=result is not None, found=result[0] if result else 0)

    def _waiting_atomics(self) -> list[Request]:
        return [request for request in self._crew.waiting if request.kind is RequestKind.ATOMIC]

    def _has_uncommitted_word(self, request: Request) -> bool:
        offset, size = request.asked.address % PAGE_BYTES, request.asked.bytes
        page = request.asked.address - offset
        if not self._file.is_changed(page):
            return False
        start, end = self._file.atomic_span(page)
        return (start < offset + size and offset < end) or bool(self._file.marks_at(page + offset, size).any())
