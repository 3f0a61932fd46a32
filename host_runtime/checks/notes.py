"""Reads what a worker's checker reports (workers/native/checker/notes.h)."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime import symbols
from host_runtime.checks.footprints import Footprint
from host_runtime.checks.stored_values import UNKNOWN, StoredValues
from host_runtime.device import MAX_BLOCKS
from host_runtime.findings import Extent, Location
from host_runtime.launches.launch import Launch
from host_runtime.program import Point, Poll
from workers import protocol
from workers.abi import FIRST_UNIT, PIPE_NAMES, Access, BufferKind, Pipe

# The checker's units are the pipes, and then one for the scalar accesses that later instructions come after.
_PIPE_OF_UNIT = (*PIPE_NAMES, Pipe.S.name)


def verb_of(access: Access) -> str:
    if access is Access.ATOMIC:
        return "atomically updates"
    return "writes" if access.stores or access is Access.CACHED_LINE else "reads"


def conflict(one: Access, other: Access) -> bool:
    """Whether the two race if they touch the same byte in no defined order."""
    synchronising = (Access.ATOMIC, Access.VOLATILE_READ)
    return (one.stores or other.stores) and not (one in synchronising and other in synchronising)


@dataclass(frozen=True)
class AccessSite:
    """A call stack in a kernel, and the access that is made there. Its lines are looked up only for a report."""

    frames: tuple[int, ...]
    access: Access
    element: int
    agent: int = field(compare=False)
    """One of the threads or pipes that made the access."""
    launch: Launch = field(compare=False)
    relations: Relations = field(compare=False)

    @functools.cached_property
    def _stack(self) -> symbols.Stack:
        return self.launch.stack(self.frames)

    @property
    def stack(self) -> Sequence[Location]:
        return self._stack.locations or (self.launch.kernel.location,)

    @property
    def api(self) -> str:
        return self._stack.api

    @property
    def stored(self) -> StoredValues:
        """In GM."""
        return self.relations.stored.get(self, UNKNOWN)

    @property
    def may_signal(self) -> bool:
        if self.access is Access.WRITE:
            return self._pipe == "S"
        return self.access in (Access.VOLATILE_WRITE, Access.SIGNAL, Access.WRITE_BACK)

    @property
    def may_raise_flag(self) -> bool:
        """As `may_signal`, but it may also be a copy or an atomic."""
        return self.may_signal or self.access is Access.ATOMIC or (self.access.stores and self._pipe == "MTE3")

    @property
    def polls(self) -> bool:
        """Whether it is a read that decides when a loop ends, and that can see a new value in each round."""
        return not self.access.stores and self.waits_for_value

    @functools.cached_property
    def waits_for_value(self) -> bool:
        """As `polls`, but it may also be an atomic."""
        polls = self.launch.kernel.polls
        if self.access in (Access.VOLATILE_READ, Access.ATOMIC):
            return self.decides_a_poll
        if self.access is Access.READ and self._pipe == "S":
            return any(poll.flushes and poll.is_decided_by(self._points) for poll in polls)
        return self.access is Access.READ and self._pipe == "MTE2" and any(map(self._fetches_flag_of, polls))

    @property
    def decides_a_poll(self) -> bool:
        return any(poll.is_decided_by(self._points) for poll in self.launch.kernel.polls)

    def _fetches_flag_of(self, poll: Poll) -> bool:
        if not poll.only_polls and poll.copies.isdisjoint(self._points):
            return False
        return any(poll.is_decided_by(reader._points) for reader in self.relations.reached_from(self))

    @property
    def _points(self) -> list[Point]:
        return list(map(Point, self._stack.locations, self._stack.columns))

    @property
    def _pipe(self) -> str | None:
        return _PIPE_OF_UNIT[self.agent - FIRST_UNIT] if self.agent >= FIRST_UNIT else None


class Relations:
    """What the notes of a launch say of its sites, besides mistakes."""

    def __init__(self) -> None:
        self.clearing: set[AccessSite] = set()
        """Those at which a block clears the workspace of a software SyncAll."""
        self.stored: dict[AccessSite, StoredValues] = {}
        self.harmful_in_ub: set[frozenset[AccessSite]] = set()
        """Those whose stores have raced there, and are not known to be harmless."""
        self._readers: dict[tuple[int, ...], set[AccessSite]] = defaultdict(set)

    def add_flow(self, writer: AccessSite, reader: AccessSite) -> None:
        self._readers[writer.frames].add(reader)

    def reached_from(self, copy: AccessSite) -> set[AccessSite]:
        """The sites that read what the copy has brought into UB, or a result that is computed from that."""
        found: set[AccessSite] = set()
        waiting = [copy]
        while waiting:
            new = self._readers[waiting.pop().frames] - found
            found |= new
            waiting += new
        return found


class Turns(NamedTuple):
    """When a block first and last accessed GM at one site. Its time advances with each fence, barrier or flag.

    The numbers mean only which is the greater (workers/native/checker/order/site_turns.h).
    """

    first: int
    last: int
    first_time: int
    last_time: int


@dataclass
class BlockOrders:
    """The different orders in which a launch's blocks got to its sites. Too many of them leave it incomplete."""

    blocks: list[dict[AccessSite, Turns]] = field(default_factory=list)
    is_complete: bool = True


class Side(NamedTuple):
    """One access that takes part in a mistake. An address in UB is an offset. An unknown thread's agent is None."""

    site: AccessSite
    block: int
    agent: int | None
    address: int
    size: int

    @property
    def is_thread(self) -> bool:
        return self.agent is None or self.agent < FIRST_UNIT

    @property
    def pipe(self) -> str:
        return "V" if self.agent is None or self.is_thread else _PIPE_OF_UNIT[self.agent - FIRST_UNIT]

    @property
    def who(self) -> str:
        if self.block >= MAX_BLOCKS:
            return "some block"
        if self.is_thread and self.agent is not None:
            return f"thread {self.agent} of block {self.block}"
        return f"block {self.block}"

    @property
    def how(self) -> str:
        """The call and the pipe, to follow a sentence."""
        means = [self.site.api] if self.site.api else []
        if not self.is_thread:
            means.append(f"pipe {self.pipe}")
        return f" ({', '.join(means)})" if means else ""

    def extent(self, label: str = "") -> Extent:
        """For the picture of its buffer."""
        who = self.who if self.is_thread else f"{self.who}, pipe {self.pipe},"
        return Extent(f"{label}{who} {verb_of(self.site.access)}", self.address, self.address + self.size)

    @classmethod
    def in_block(cls, site: AccessSite, block: int, address: int, size: int) -> Side:
        return cls(site, block, site.agent if site.agent >= FIRST_UNIT else None, address, size)


class UbObject(NamedTuple):
    kind: BufferKind
    start: int
    end: int
    site: AccessSite


class Note(NamedTuple):
    """A mistake that a worker's checker has found. `objects` are the arrays and buffers that were in UB then."""

    kind: str
    numbers: Sequence[int]
    sides: Sequence[Side]
    objects: Sequence[UbObject]


def read(launch: Launch) -> tuple[list[Note], dict[AccessSite, Footprint], BlockOrders]:
    """What all workers have said of the launch."""
    notes: list[Note] = []
    relations = Relations()
    orders = BlockOrders(is_complete=not launch.failed)
    runs: dict[AccessSite, list[bytes]] = defaultdict(list)
    stores: dict[AccessSite, list[tuple[int, int, int, bool, bytes]]] = defaultdict(list)
    while launch.checker_reports:
        reported, noted, has_all_orders, blocks = protocol.unpack(launch.checker_reports.pop())
        sites = []
        for access, element, agent, frames, packed_runs, stored in reported:
            sites.append(AccessSite(frames, Access(access), element, agent, launch, relations))
            if packed_runs:
                runs[sites[-1]].append(packed_runs)
            if stored[0] or stored[1]:
                stores[sites[-1]].append(stored)
        for kind, numbers, sides, objects in noted:
            if kind == "flow":
                relations.add_flow(*(sites[index] for index, *_ in sides))
            elif kind == "harmful-stores":
                relations.harmful_in_ub.add(frozenset(sites[index] for index, *_ in sides))
            elif kind == "clears-workspace":
                relations.clearing.update(sites[index] for index, *_ in sides)
            else:
                in_ub = [UbObject(BufferKind(what), start, end, sites[index]) for what, start, end, index in objects]
                notes.append(Note(kind, numbers, [Side(sites[index], *rest) for index, *rest in sides], in_ub))
        orders.is_complete &= has_all_orders
        orders.blocks += [{sites[index]: Turns(*turns) for index, *turns in block} for block in blocks]
    relations.stored = {site: StoredValues.of_kernel(records) for site, records in stores.items()}
    new_number = itertools.count(MAX_BLOCKS).__next__
    return notes, {site: Footprint.unpack(runs.pop(site), new_number) for site in list(runs)}, orders
