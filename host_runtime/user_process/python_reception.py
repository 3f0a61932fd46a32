"""Takes in the Python processes of a run, and sees them off.

Each of their Runtimes has devices of its own, in that process. So this serves no calls. It gives a process the
command's orders, and passes on what the process tells.
"""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from host_runtime import limits
from host_runtime.findings import Finding, Location
from host_runtime.user_process import process_tree, python_channel
from host_runtime.user_process.python_channel import Helpers, Request, Signal
from host_runtime.user_process.run_clock import RunClock

_PATIENCE_S = 10.0
"""For an answer to a request, and for the end of a helper."""


class Listener(Protocol):
    """What the command wants of Python's Runtimes, and makes of their news. Several threads call it at once."""

    @property
    def orders(self) -> object: ...

    @property
    def gdb_input(self) -> int | None:
        """The descriptor that a process is to give to gdb."""

    @property
    def count(self) -> int:
        """How many callers of the runtime there have been, whose order only the system decides."""

    def hear(self, process: Visit, message: Any) -> None: ...

    def process_ended(self, process: Visit) -> None: ...


@dataclass(eq=False)
class Visit:
    """A process, from its first use of the package until it and its `helpers` have ended."""

    id: int
    is_script: bool
    connection: socket.socket
    requests: socket.socket
    helpers: Sequence[int] = ()
    is_running: bool = True
    answers: bool = True
    was_stopped: bool = False
    is_over: threading.Event = field(default_factory=threading.Event)

    def ask(self, request: Request) -> Any:
        """None if it does not answer, as when an extension keeps Python's other threads from running."""
        if self.answers:
            with contextlib.suppress(OSError):
                self.requests.settimeout(_PATIENCE_S)
                python_channel.send(self.requests, request)
                return python_channel.receive(self.requests)
        self.answers = False
        return None

    def note_helpers(self, ids: Sequence[int]) -> None:
        """In a namespace of its own, it has other ids for them, which are strangers' here."""
        known = {*self.helpers, *process_tree.descendants(self.id)}
        self.helpers = [helper for helper in ids if helper in known]

    def helper_ids(self) -> set[int]:
        """Those that are still running, with all below them."""
        running = [helper for helper in self.helpers if process_tree.threads(helper)]
        return {*running, *(below for helper in running for below in process_tree.descendants(helper))}

    def see_off_helpers(self) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while self.helper_ids() and time.monotonic() < deadline:
            time.sleep(0.01)
        process_tree.kill(self.helper_ids())


class PythonReception:
    def __init__(self, run: str, listener: Listener, clock: RunClock, report: Callable[[Finding], None]) -> None:
        self._listener, self._clock, self._report = listener, clock, report
        self._first_id = 0
        self._visits: dict[Visit, None] = {}
        self._door = socket.socket(socket.AF_UNIX)
        self._door.bind(python_channel.door_of(run))
        self._door.listen(socket.SOMAXCONN)

    def open(self, first_id: int) -> None:
        """Call this once the first process has been started."""
        self._first_id = first_id
        threading.Thread(target=self._admit_all, daemon=True).start()

    def running_ids(self) -> list[int]:
        return [visit.id for visit in list(self._visits) if visit.is_running]

    def helper_ids(self) -> set[int]:
        """To kill one could leave Ray's files behind."""
        return {helper for visit in list(self._visits) for helper in visit.helper_ids()}

    def wait_for_all(self) -> None:
        while visits := list(self._visits):
            visits[0].is_over.wait()

    def ask_where_script_is(self) -> Sequence[Location]:
        """Or else the first process that it has started."""
        visits = sorted(self._visits.copy(), key=lambda visit: not visit.is_script)
        return (visits[0].ask(Request.WHERE) or ()) if visits else ()

    def stop_launches(self) -> None:
        """Each process says where its kernels were, and makes no more calls."""
        self.note_stop()
        for visit in list(self._visits):
            visit.ask(Request.STOP)

    def note_stop(self) -> None:
        """The processes are about to be killed, so they are not to blame for what they leave undone."""
        for visit in list(self._visits):
            visit.was_stopped = True

    def dismiss(self, process: int) -> None:
        """For one that waits for its exit status. What it has told is still heard, and its helpers outlast this."""
        for visit in list(self._visits):
            if visit.id == process:
                visit.helpers = ()
                with contextlib.suppress(OSError):
                    visit.connection.shutdown(socket.SHUT_RD)
                visit.is_over.wait()

    def stop_admitting(self) -> None:
        with contextlib.suppress(OSError), self._door:
            self._door.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Call this once the processes have been killed. It returns when their helpers have ended too."""
        self.stop_admitting()
        for visit in list(self._visits):
            visit.is_over.wait(2 * _PATIENCE_S)

    def _admit_all(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._admit, args=(self._door.accept()[0],), daemon=True).start()

    def _admit(self, connection: socket.socket) -> None:
        """Any user could have connected."""
        with connection:
            process, user = python_channel.peer_of(connection)
            if user != os.geteuid():
                return
            requests, theirs = socket.socketpair()
            visit = Visit(process, process == self._first_id, connection, requests)
            self._visits[visit] = None
            try:
                self._greet(connection, theirs)
                self._listen(connection, visit)
            except ConnectionError:
                self._listener.process_ended(visit)
            except Exception as error:
                message = "a Python process cannot be understood, so it may have another release of spmd-ascend"
                self._report(Finding("setup", f"{message}: {limits.explain(error)}", blames_machine=True))
            finally:
                visit.is_running = False
                requests.close()
                visit.see_off_helpers()
                del self._visits[visit]
                visit.is_over.set()

    def _greet(self, connection: socket.socket, requests: socket.socket) -> None:
        gdb_input = self._listener.gdb_input
        with requests:
            socket.send_fds(connection, [b"\0"], [requests.fileno(), *([] if gdb_input is None else [gdb_input])])
        python_channel.send(connection, self._listener.orders)

    def _listen(self, connection: socket.socket, visit: Visit) -> None:
        """Until it raises."""
        stops = 0
        try:
            while True:
                message = python_channel.receive(connection)
                if message is Signal.PING:
                    python_channel.send(connection, None)
                elif message is Signal.STOP_CLOCK:
                    self._clock.stop()
                    stops += 1
                elif message is Signal.START_CLOCK:
                    self._clock.start()
                    stops -= 1
                elif isinstance(message, Helpers):
                    visit.note_helpers(message.ids)
                else:
                    self._listener.hear(visit, message)
        finally:
            for _ in range(stops):
                self._clock.start()
