"""Vector clocks over the host's threads and the streams.

All agents share one counter for their times, so a time also says what was queued first. A clock is never changed once
it is made. So most tasks share the clock of the one before them, and cost nothing for each agent.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_REMEMBERED_CLOCKS = 128

Clock = Mapping["Agent", int]
"""For each agent, the time up to which its work is known to be done."""


class Agent:
    """Something that does one thing after another: a thread, or a lane of the tasks that `queuer` put on a stream.

    `time` is that of the last thing that it has done, and `known` is what it knows now.
    """

    def __init__(self, known: Clock, queuer: Agent | None = None) -> None:
        self.queuer, self.time = queuer, 0
        self._times, self._clocks = [0], [known]

    @property
    def known(self) -> Clock:
        return self._clocks[-1]

    def learn(self, time: int, known: Clock) -> None:
        if known is self.known:
            return
        self._times.append(time)
        self._clocks.append(known)
        if len(self._times) > 2 * _REMEMBERED_CLOCKS:
            del self._times[:-_REMEMBERED_CLOCKS], self._clocks[:-_REMEMBERED_CLOCKS]

    def forget(self) -> None:
        self._times, self._clocks = [0], [{}]

    def stamp_at(self, time: int) -> Stamp:
        """For a time that is too long ago, it has the oldest clock that is remembered, and so knows too much."""
        index = max(bisect.bisect_right(self._times, time) - 1, 0)
        return Stamp(self, min(time, self.time), self._clocks[index])


class Stamp(NamedTuple):
    """A point in an agent's work. It comes after that agent's and its queuer's work up to `time`, and after `known`."""

    agent: Agent
    time: int
    known: Clock

    def time_of(self, agent: Agent) -> int:
        is_own = agent is self.agent or agent is self.agent.queuer
        return self.time if is_own else self.known.get(agent, 0)

    def follows(self, other: Stamp) -> bool:
        return self.time_of(other.agent) >= other.time

    def just_before(self) -> Stamp:
        return Stamp(self.agent, self.time - 1, self.known)


def merged(clock: Clock, other: Clock) -> Clock:
    """It is the same object as `clock` if the other has nothing new."""
    if clock is other or not clock:
        return other or clock
    news = {agent: time for agent, time in other.items() if time > clock.get(agent, 0)}
    return {**clock, **news} if news else clock


def joined(clock: Clock, stamps: Iterable[Stamp]) -> Clock:
    """It is the same object as `clock` if they have nothing new."""
    news: dict[Agent, int] = {}
    seen = {id(clock): clock}
    for stamp in stamps:
        entries = [(agent, stamp.time) for agent in (stamp.agent, stamp.agent.queuer) if agent]
        if id(stamp.known) not in seen:
            seen[id(stamp.known)] = stamp.known
            entries += stamp.known.items()
        for agent, time in entries:
            if time > clock.get(agent, 0) and time > news.get(agent, 0):
                news[agent] = time
    return {**clock, **news} if news else clock
