"""The worker processes of a node, as its actor sees them, and what each is doing during a slice."""

from __future__ import annotations

import ctypes
import os
import select
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from workers import protocol
from workers.abi import NodeAnswer, NodeRequest, RequestKind, TeamState
from workers.commands import module_command
from workers.protocol import Range, Seconds, Slice, SliceResult

_NOTHING = (0, 0)

_LONGEST_HOLD_S = 0.05
"""How long an atomic may be held back, for others to join it."""


class Member:
    """`abandoned` and the range to close are told to it with its next message."""

    def __init__(self) -> None:
        self.control, their_control = socket.socketpair()
        self.requests, their_requests = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with their_control, their_requests:
            words, environment = module_command("workers.cluster.member", [their_control, their_requests])
            descriptors = their_control.fileno(), their_requests.fileno()
            self._process = subprocess.Popen(words, stdin=subprocess.DEVNULL, pass_fds=descriptors, env=environment)
        self.abandoned: list[int] = []
        self._to_close = _NOTHING

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
            raise ConnectionError(f"a worker {how}")

    def receive(self) -> bytes:
        try:
            return protocol.receive(self.control)
        except ConnectionError:
            self._process.wait()
            self.check_alive()
            raise

    def processor_s(self) -> float:
        return time.clock_gettime(~self._process.pid << 3 | 2)  # what clock_getcpuclockid() gives on Linux

    def interrupt(self) -> None:
        os.kill(self._process.pid, signal.SIGURG)

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self.control.close()
        self.requests.close()

    def close_range(self, start: int, end: int) -> None:
        """It gets one range that covers all of these. To close too much only costs it some requests."""
        before = self._to_close if self._to_close != _NOTHING else (start, end)
        self._to_close = min(before[0], start), max(before[1], end)

    def _take_range_to_close(self) -> Range:
        to_close, self._to_close = self._to_close, _NOTHING
        return to_close

    def start(self, work: Slice) -> None:
        abandoned, self.abandoned = self.abandoned, []
        work = work._replace(gm_to_close=[self._take_range_to_close()], gm_to_open=(), abandoned=abandoned)
        protocol.send(self.control, protocol.pack(work))

    def answer(self, is_granted: bool, found: int, to_open: Range) -> None:
        self.requests.send(bytes(NodeAnswer(is_granted, found, *self._take_range_to_close(), *to_open)))


@dataclass(eq=False)
class Request:
    """`committing_s` is the part of its wait so far that a commit has taken."""

    member: Member
    asked: NodeRequest
    committing_s: float = 0.0

    @property
    def kind(self) -> RequestKind:
        return RequestKind(self.asked.kind)


class Crew:
    """Members at work on one slice. Each is running, or has a request in `waiting`, or has ended with a result.

    There may be more of them than `cpus`.
    """

    def __init__(self, state: TeamState, members: int, cpus: int) -> None:
        self._state, self._cpus = state, cpus
        self._cpus_per_member = min(cpus / members, 1.0)
        self._running: set[Member] = set()
        self.waiting: deque[Request] = deque()
        self.results: dict[Member, list[SliceResult]] = {}
        self._started_at: dict[Member, float] = {}
        self._processor_s_before: dict[Member, float] = {}
        self._at_work_s = self._fetching_s = self._committing_s = self._atomics_s = 0.0

    def start(self, slices: Sequence[tuple[Member, Slice]]) -> None:
        self._state.active = len(slices)
        for member, work in slices:
            self._running.add(member)
            self._started_at[member] = time.monotonic()
            self._processor_s_before.setdefault(member, member.processor_s())
            member.start(work)

    def next_request(self) -> Request | None:
        """It stays in `waiting` until it is answered. There is none once all members have ended.

        Atomics are held back while other members keep the CPUs busy, so that one round trip serves many.
        """
        while self._running or self.waiting:
            if urgent := next((request for request in self.waiting if request.kind is not RequestKind.ATOMIC), None):
                return urgent
            if not self.waiting:
                self.listen()
                continue
            hold_s = self.waiting[0].asked.asked_at / 1e9 + _LONGEST_HOLD_S - time.monotonic()
            if len(self._running) <= self._cpus or hold_s <= 0:
                return self.waiting[0]
            self.listen(timeout_ms=hold_s * 1000)
        return None

    def stop(self) -> None:
        """Returns once no member is running. Each stops at its next fault, or when one of its blocks ends or waits."""
        self._state.must_pause = True
        while self._running:
            self.listen()
        self._state.must_pause = False

    def listen(self, timeout_ms: float | None = None) -> None:
        watcher, members = select.poll(), {}
        for member in self._running:
            for connection in (member.control, member.requests):
                watcher.register(connection, select.POLLIN)
                members[connection.fileno()] = member
        for descriptor, _ in watcher.poll(timeout_ms):
            member = members[descriptor]
            if member not in self._running:
                continue
            self._running.remove(member)
            if descriptor != member.control.fileno() and (asked := member.requests.recv(ctypes.sizeof(NodeRequest))):
                self.waiting.append(Request(member, NodeRequest.from_buffer_copy(asked)))
            else:
                self._note_result(member, protocol.unpack_result(member.receive()))

    def _note_result(self, member: Member, result: SliceResult) -> None:
        self.results.setdefault(member, []).append(result)
        self._at_work_s += time.monotonic() - self._started_at.pop(member)
        if result.faulted:
            self._state.end_block = 0  # all lower blocks have been drawn, and the lowest fault is the one to report

    def answer(self, request: Request, is_granted: bool = True, found: int = 0, to_open: Range = _NOTHING) -> None:
        self.waiting.remove(request)
        if request.kind is not RequestKind.ATOMIC:
            self._committing_s += request.committing_s
            self._fetching_s += time.monotonic() - request.asked.asked_at / 1e9 - request.committing_s
        self._running.add(request.member)
        request.member.answer(is_granted, found, to_open)

    def count_round_trip(self, seconds: float, atomics: int) -> None:
        """The time for which they were held back does not count, because other blocks computed then."""
        self._atomics_s += seconds * min(atomics, self._cpus)

    def processor_s(self) -> float:
        return sum(member.processor_s() - before for member, before in self._processor_s_before.items())

    def seconds(self) -> Seconds:
        """So far, of the CPUs. A wait counts as computing until it has ended."""
        at_work_s = self._at_work_s + sum(time.monotonic() - started_at for started_at in self._started_at.values())
        fetching, committing = self._cpus_per_member * self._fetching_s, self._cpus_per_member * self._committing_s
        computing = self._cpus_per_member * at_work_s - fetching - committing - self._atomics_s
        return Seconds(max(computing, 0.0), fetching, committing, self._atomics_s)
