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
from host_runtime.device import MAX_BLOCKS
from host_runtime.findings import Location
from host_runtime.launches.launch import Launch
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
    def may_signal(self) -> bool:
        if self.access is Access.WRITE:
            return self.agent >= FIRST_UNIT and _PIPE_OF_UNIT[self.agent - FIRST_UNIT] == "S"
        return self.access in (Access.VOLATILE_WRITE, Access.SIGNAL, Access.WRITE_BACK)

    @property
    def polls(self) -> bool:
        """Whether it is a volatile read that decides when a loop ends."""
        return self.access is Access.VOLATILE_READ and self.waits_for_value

    @property
    def waits_for_value(self) -> bool:
        """As `polls`, but it may also be an atomic."""
        kernel = self.launch.kernel
        may_read_flag = self.access in (Access.VOLATILE_READ, Access.ATOMIC) and bool(kernel.poll_lines)
        return may_read_flag and not kernel.poll_lines.isdisjoint(self.stack)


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
    orders = BlockOrders(is_complete=not launch.failed)
    runs: dict[AccessSite, list[bytes]] = defaultdict(list)
    while launch.checker_reports:
        reported, noted, has_all_orders, blocks = protocol.unpack(launch.checker_reports.pop())
        sites = []
        for access, element, agent, frames, packed_runs in reported:
            sites.append(AccessSite(frames, Access(access), element, agent, launch))
            if packed_runs:
                runs[sites[-1]].append(packed_runs)
        for kind, numbers, sides, objects in noted:
            in_ub = [UbObject(BufferKind(what), start, end, sites[index]) for what, start, end, index in objects]
            notes.append(Note(kind, numbers, [Side(sites[index], *rest) for index, *rest in sides], in_ub))
        orders.is_complete &= has_all_orders
        orders.blocks += [{sites[index]: Turns(*turns) for index, *turns in block} for block in blocks]
    new_number = itertools.count(MAX_BLOCKS).__next__
    return notes, {site: Footprint.unpack(runs.pop(site), new_number) for site in list(runs)}, orders
