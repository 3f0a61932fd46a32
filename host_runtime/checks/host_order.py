"""What each thread of the host knows to be done.

Method. A thread learns from its own waits for the device, and from the threads that it synchronises with. The shim
follows those in the program itself (native/shim/threads.cpp), and with each call says up to which time this thread has
heard from each other one. Files, pipes and sockets count as one channel, the outside: a thread that writes to any of
them tells it all that it knows, and a thread that reads from any hears all that was told. That is also how processes
order each other.

Where that cannot be followed, all threads of a process are one agent, which tells and hears at each of its calls.

Source. The edges between threads are ThreadSanitizer's (Serebryany and Iskhodzhanov, 2009). The rest is our own.

What it can miss. It judges the order in which threads took their locks in this run. Unrelated input and output can
order two threads or processes by chance. Threads that count as one have no races.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from host_runtime.checks.clocks import Agent, Clock, Stamp, joined
from host_runtime.streams.callers import HostProcess, HostThread


class HostOrder:
    def __init__(self, outside_changed: Callable[[], None]) -> None:
        self.now = 0
        self.shares_memory = False
        self._outside_changed = outside_changed
        self._outside: Clock = {}
        self._known_at_start: dict[HostProcess, Clock] = {}
        """For each process that is running."""
        self._threads: dict[tuple[HostProcess, int], Agent] = {}
        self._whole_processes: dict[HostProcess, Agent] = {}

    def tick(self) -> int:
        self.now += 1
        return self.now

    def _agent(self, process: HostProcess, number: int) -> Agent:
        if not process.follows_threads:
            return self._whole_processes[process]
        if (process, number) not in self._threads:
            self._threads[process, number] = Agent(self._known_at_start[process])
        return self._threads[process, number]

    def stamp(self, thread: HostThread) -> Stamp:
        """What the thread knows now."""
        agent = self._agent(thread.process, thread.number)
        return Stamp(agent, self.now, agent.known)

    def act(self, thread: HostThread) -> Stamp:
        """The stamp of something that the thread does now."""
        agent = self._agent(thread.process, thread.number)
        agent.time = self.tick()
        return Stamp(agent, agent.time, agent.known)

    def learn(self, thread: HostThread, stamps: Iterable[Stamp]) -> None:
        agent = self._agent(thread.process, thread.number)
        agent.learn(self.tick(), joined(agent.known, stamps))

    def heard_from_threads(self, thread: HostThread, numbers: Sequence[int], times: Sequence[int]) -> None:
        others = (self._agent(thread.process, number) for number in numbers)
        self.learn(thread, [other.stamp_at(time) for other, time in zip(others, times, strict=True)])

    def is_alone(self, thread: HostThread) -> bool:
        """Whether all later work of the host will come after what this thread knows now."""
        is_only_thread = thread.is_only_thread or not thread.process.follows_threads
        is_only_process = len(self._known_at_start) == 1 and self.is_running(thread.process)
        return is_only_thread and is_only_process and not self.shares_memory

    def is_running(self, process: HostProcess) -> bool:
        return process in self._known_at_start

    def forget_if_known(self, thread: HostThread) -> bool:
        """If the thread knows of all that other threads have done, empties every clock and returns True."""
        stamp = self.stamp(thread)
        if any(stamp.time_of(agent) < agent.time for agent in self._threads.values()):
            return False
        stamp.agent.forget()
        self._threads = {key: agent for key, agent in self._threads.items() if agent is stamp.agent}
        self._outside, self._known_at_start[thread.process] = {}, {}
        return True

    # The outside

    def _latest(self, agents: Iterable[Agent]) -> list[Stamp]:
        return [agent.stamp_at(self.now) for agent in agents]

    def _all_told(self) -> Clock:
        return joined(self._outside, self._latest(self._whole_processes.values()))

    def tell_outside(self, thread: HostThread) -> None:
        self._tell(self._agent(thread.process, thread.number))

    def _tell(self, agent: Agent) -> None:
        before, self._outside = self._outside, joined(self._outside, self._latest([agent]))
        if self._outside is not before:
            self._outside_changed()

    def hear_outside(self, thread: HostThread) -> None:
        agent = self._agent(thread.process, thread.number)
        self.learn(thread, [Stamp(agent, 0, self._all_told())])

    def called(self, thread: HostThread) -> None:
        if not thread.process.follows_threads and (len(self._known_at_start) > 1 or self._outside):
            self.hear_outside(thread)
            self._outside_changed()

    # Processes

    def process_started(self, process: HostProcess) -> None:
        self._known_at_start[process] = self._all_told()
        if not process.follows_threads:
            self._whole_processes[process] = Agent(self._known_at_start[process])

    def _take_threads(self, process: HostProcess) -> list[Agent]:
        keys = [key for key in self._threads if key[0] is process]
        return [self._threads.pop(key) for key in keys]

    def lose_sight(self, process: HostProcess) -> None:
        """Its threads count as one from now on."""
        if process.follows_threads:
            process.follows_threads = False
            self._whole_processes[process] = Agent(joined(self._all_told(), self._latest(self._take_threads(process))))

    def process_ended(self, process: HostProcess) -> None:
        """Whoever hears of its end knows all that its threads did."""
        self.lose_sight(process)
        self._tell(self._whole_processes[process])
        del self._known_at_start[process]
