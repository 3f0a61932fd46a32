"""Serves the socket of one thread of a C++ program, on a thread of its own."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator, Sequence

from host_runtime.gm.memory import CallSite
from host_runtime.streams.callers import HostThread
from host_runtime.user_process.clients import Client
from host_runtime.user_process.shim_calls import ThreadCalls
from workers import protocol
from workers.abi import UPCALL


class ThreadServer(ThreadCalls):
    def __init__(self, client: Client, connection: socket.socket) -> None:
        super().__init__(client)
        self._connection = connection
        self._thread_state: Sequence[int] = ()
        """What came with the last call: the thread's number, and then the arguments of `_note_other_threads`."""

    def serve(self) -> None:
        self._client.servers.own = self
        with self._connection, contextlib.suppress(ConnectionError):
            self._answer_calls()

    def _answer_calls(self) -> None:
        """Until the function that the shim was last asked to run returns."""
        while (request := protocol.unpack(protocol.receive(self._connection)))[0] != ":upcall_returned":
            step, arguments, frames, self._thread_state = request
            self._send(*self._answer(step, arguments, frames))

    def _send(self, code: int, integers: Sequence[int], text: bytes) -> None:
        time = self._checker.hosts.now if self._checker else 0
        protocol.send(self._connection, protocol.pack([code, integers, text, self._host.take_output(), time]))

    def upcall(self, function: int, *arguments: int) -> None:
        self._send(UPCALL, [function, *arguments], b"")
        self._answer_calls()

    @contextlib.contextmanager
    def _entered(self, name: str, site: CallSite, is_step: bool) -> Iterator[None]:
        state = self._host.contexts.thread
        state.identity = state.identity or HostThread(self._host.process, self._thread_state[0])
        with self._host.call(name, site, is_step):
            self._note_other_threads(*self._thread_state[1:])
            yield

    def _note_other_threads(self, is_only_thread: int, has_unseen_code: int, *heard: int) -> None:
        """`heard` has the number and the time of each thread from which this one has newly heard."""
        thread = self._host.contexts.thread.call.thread
        thread.is_only_thread = bool(is_only_thread)
        if self._checker and has_unseen_code:
            self._checker.hosts.lose_sight(thread.process)
        if self._checker and heard and thread.process.follows_threads:
            self._checker.hosts.heard_from_threads(thread, heard[0::2], heard[1::2])
