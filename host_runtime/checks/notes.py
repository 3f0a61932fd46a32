"""Reads what a worker's checker reports (workers/native/checker/notes.h)."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from host_runtime import symbols
from host_runtime.checks.footprints import Footprint
from host_runtime.device import MAX_BLOCKS
from host_runtime.findings import Location
from host_runtime.launches.launch import Launch
from workers import protocol

FIRST_UNIT = 2048
"""Agents below it are SIMT threads."""

PIPES = ("S", "V", "MTE2", "MTE3", "S")


class Access(IntEnum):
    NONE = 0
    READ = 1
    VOLATILE_READ = 2
    WRITE = 3
    VOLATILE_WRITE = 4
    ATOMIC = 5
    SIGNAL = 6
    WRITE_BACK = 7
    CACHED_LINE = 8
    STALE_READ = 9

    @property
    def stores(self) -> bool:
        return Access.WRITE <= self <= Access.WRITE_BACK

    @property
    def is_of_cache(self) -> bool:
        return self >= Access.WRITE_BACK

    @property
    def verb(self) -> str:
        if self is Access.ATOMIC:
            return "atomically updates"
        return "writes" if self.stores or self is Access.CACHED_LINE else "reads"

    def conflicts_with(self, other: Access) -> bool:
        synchronising = (Access.ATOMIC, Access.VOLATILE_READ)
        return (self.stores or other.stores) and not (self in synchronising and other in synchronising)


class BufferKind(IntEnum):
    STATIC = 0
    PLAIN = 1
    QUEUE = 2
    VIEW = 3


@dataclass(frozen=True)
class Place:
    """A call stack in a kernel, and what is done there. Finding its lines is slow, so that waits for a report."""

    frames: tuple[int, ...]
    access: Access
    element: int
    agent: int = field(compare=False)
    """One that came here."""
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
            return self.agent >= FIRST_UNIT and PIPES[self.agent - FIRST_UNIT] == "S"
        return self.access in (Access.VOLATILE_WRITE, Access.SIGNAL, Access.WRITE_BACK)

    @property
    def polls(self) -> bool:
        """Whether it is a volatile read that decides when a loop ends."""
        return self.access is Access.VOLATILE_READ and not self.launch.kernel.poll_lines.isdisjoint(self.stack)


class Side(NamedTuple):
    """One party to a mistake. An address in UB is an offset, and the agent is None for some thread of the block."""

    place: Place
    block: int
    agent: int | None
    address: int
    size: int

    @property
    def is_thread(self) -> bool:
        return self.agent is None or self.agent < FIRST_UNIT

    @property
    def pipe(self) -> str:
        return "V" if self.agent is None or self.is_thread else PIPES[self.agent - FIRST_UNIT]

    @property
    def who(self) -> str:
        if self.block >= MAX_BLOCKS:
            return "some block"
        return f"thread {self.agent} of " * (self.is_thread and self.agent is not None) + f"block {self.block}"

    @property
    def how(self) -> str:
        """The call and the pipe, to follow a sentence."""
        means = [self.place.api, f"pipe {self.pipe}" * (not self.is_thread)]
        return f" ({', '.join(filter(None, means))})" if any(means) else ""

    @classmethod
    def in_block(cls, place: Place, block: int, address: int, size: int) -> Side:
        return cls(place, block, place.agent if place.agent >= FIRST_UNIT else None, address, size)


class UbObject(NamedTuple):
    kind: BufferKind
    start: int
    end: int
    place: Place


class Note(NamedTuple):
    kind: str
    numbers: Sequence[int]
    sides: Sequence[Side]
    objects: Sequence[UbObject]


def read(launch: Launch) -> tuple[list[Note], dict[Place, Footprint]]:
    """What all workers have said of the launch."""
    notes: list[Note] = []
    runs: dict[Place, list[bytes]] = defaultdict(list)
    while launch.checker_reports:
        sites, noted = protocol.unpack(launch.checker_reports.pop())
        places = [Place(frames, Access(access), element, agent, launch) for access, element, agent, frames, _ in sites]
        for place, (*_, packed) in zip(places, sites, strict=True):
            if packed:
                runs[place].append(packed)
        for kind, numbers, sides, objects in noted:
            named = [UbObject(BufferKind(what), start, end, places[site]) for what, start, end, site in objects]
            notes.append(Note(kind, numbers, [Side(places[site], *rest) for site, *rest in sides], named))
    new_number = itertools.count(MAX_BLOCKS).__next__
    return notes, {place: Footprint.unpack(runs.pop(place), new_number) for place in list(runs)}
