"""Takes in the processes of a run, and sees them off.

The first process is handed a control socket. A program that the run starts later finds the run's address in
SPMD_ASCEND_RUN, and connects to that for one. Over its control socket, a process sends a socket for each thread,
and one that it keeps open for as long as it lives. A child that it forks before any call shares the control socket, and
is a process of its own.
"""

from __future__ import annotations

import array
import contextlib
import errno
import os
import secrets
import select
import signal
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from host_runtime import limits
from host_runtime.aclrt.contexts import HEAD_START_MS
from host_runtime.errors import AclError, Code, SetupError
from host_runtime.findings import Finding, Location
from host_runtime.host import Devices, Host
from host_runtime.program import Program
from host_runtime.streams.callers import HostProcess
from host_runtime.user_process import built_programs, crashes
from host_runtime.user_process.clients import LAST_WAIT_MS, Client, ProgramBuilder, ProgramCode, building
from host_runtime.user_process.crashes import SignalReport
from host_runtime.user_process.python_channel import peer_of
from host_runtime.user_process.shim_server import ThreadServer
from workers import protocol

_LIFE_LINE = b"\1"
"""The message that brings the socket which a process keeps open. A thread's comes with a zero."""

_REPORT_PATIENCE_S = 0.5

_FIRST_CALL_S = 1.0
"""How long a program gets for its first call, if its script has ended while it was kept waiting for the devices."""


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


@dataclass(eq=False)
class _Visit:
    """A process from its first call until it has been tidied up after. It has no `client` while its kernels build."""

    id: int
    life_line: socket.socket
    client: Client | None = None
    is_over: threading.Event = field(default_factory=threading.Event)

    @property
    def is_running(self) -> bool:
        with contextlib.suppress(OSError, ValueError):
            poller = select.poll()
            poller.register(self.life_line, select.POLLRDHUP)
            return not poller.poll(0)
        return False


class Reception:
    """`first` is the program that the run starts with, or None for a script. `count` counts those that have called.

    `open_devices` is called once, when a program first needs them.
    """

    def __init__(
        self,
        open_devices: Callable[[], Devices],
        first: Program | None,
        builder: ProgramBuilder,
        report: Callable[[Finding], None],
    ) -> None:
        self._open_devices, self._builder, self._report = open_devices, builder, report
        self.devices = open_devices() if first else None
        self._opening = threading.Lock()
        self._first_code = ProgramCode(first) if first else None
        self.first_id = self.count = 0
        self.first_client: Client | None = None
        self._visits: dict[int, _Visit] = {}
        """The latest of each process id. A process that replaces its program makes another."""
        self._unfinished: dict[_Visit, None] = {}
        self._names = Counter[str]()
        self._keeps_work = False
        self._first_report = SignalReport(0)
        self._first_has_reported = threading.Event()
        self.address = f"spmd-ascend-{secrets.token_hex(12)}"
        self._door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._door.bind(f"\0{self.address}")  # an abstract name leaves no file behind
        self._door.listen(socket.SOMAXCONN)

    @property
    def _devices(self) -> Devices:
        with self._opening:
            self.devices = self.devices or self._open_devices()
            return self.devices

    def open(self, first_id: int, control: socket.socket | None) -> None:
        """Call this once the first process has been started."""
        self.first_id = first_id
        _in_background(self._admit_all)
        if control:
            _in_background(self._listen, control, self._first_code)
        else:
            self._first_has_reported.set()

    def close(self) -> None:
        with contextlib.suppress(OSError), self._door:
            self._door.shutdown(socket.SHUT_RDWR)
        if self.devices:
            self.devices.close()
            with self.devices.scheduler.lock:
                for client in self.clients():
                    client.host.end_threads()

    def clients(self) -> list[Client]:
        others = [visit.client for visit in list(self._unfinished) if visit.client]
        return list(dict.fromkeys([self.first_client, *others] if self.first_client else others))

    def running_ids(self) -> list[int]:
        return [visit.id for visit in list(self._unfinished) if visit.is_running]

    def wait_for_others(self) -> None:
        """Until the processes that have ended are tidied up after. For a script, also until all others have ended."""
        if self.devices is None and self._opening.locked():
            with self._opening:
                pass
            time.sleep(_FIRST_CALL_S)
        while visits := [visit for visit in list(self._unfinished) if not (self._first_code and visit.is_running)]:
            visits[0].is_over.wait()

    def keep_work_of_ended(self) -> None:
        """From now on, so that a time limit can say where each kernel was."""
        self._keeps_work = True

    # Control sockets

    def _admit_all(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._admit, self._door.accept()[0])

    def _is_first_source(self, process: int) -> bool:
        """Whether it runs the executable that was built from source for this run."""
        first = self._first_code.program if self._first_code else None
        if first is None or first.prebuilt or first.executable is None:
            return False
        return Path(f"/proc/{process}/exe").samefile(first.executable)

    def _has_devices(self) -> bool:
        try:
            return self._devices is not None
        except (SetupError, OSError) as error:
            self._report(Finding("setup", limits.explain(error), blames_machine=True))
            return False

    def _admit(self, control: socket.socket) -> None:
        """Gives a program the memory file, and the watcher if it must load that. Any user could have connected."""
        with contextlib.suppress(OSError), control, contextlib.ExitStack() as stack:
            process, user = peer_of(control)
            if user != os.geteuid() or not self._has_devices():
                return
            is_first_source, descriptors = self._is_first_source(process), [self._devices.scheduler.memory.descriptor]
            if self._devices.checker and not is_first_source:
                with building(self._devices.scheduler):
                    descriptors.append(stack.enter_context(self._builder.watcher().open("rb")).fileno())
            socket.send_fds(control, [b"\0"], descriptors)
            stack.close()
            self._listen(control, self._first_code if is_first_source else None, is_first=False)

    def _listen(self, control: socket.socket, code: ProgramCode | None, is_first: bool = True) -> None:
        """A message is either a new socket or the report of a signal, which waits for an answer."""
        with control, contextlib.suppress(ConnectionError):
            while (message := socket.recv_fds(control, 4096, 1))[0]:
                content, descriptors, flags, _ = message
                if flags & socket.MSG_CTRUNC:
                    shortage = limits.explain(OSError(errno.EMFILE, "each thread of the program takes one"))
                    self._report(Finding("setup", shortage, blames_machine=True))
                elif descriptors:
                    self._take(socket.socket(fileno=descriptors[0]), content == _LIFE_LINE, code, is_first)
                else:
                    self._note_signal(*array.array("q", content))
                    control.send(b"\0")
        if is_first:
            self._first_has_reported.set()

    def _take(self, connection: socket.socket, is_life_line: bool, code: ProgramCode | None, is_first: bool) -> None:
        process, _ = peer_of(connection)
        if is_life_line:
            visit = self._visits[process] = _Visit(process, connection)
            self._unfinished[visit] = None
            _in_background(self._attend, visit, code, is_first and process == self.first_id)
        elif process in self._visits and (client := self._visits[process].client):
            _in_background(ThreadServer(client, connection).serve)
        else:
            connection.close()

    # One process

    def _attend(self, visit: _Visit, code: ProgramCode | None, is_first: bool) -> None:
        """The end of the first process is left to whoever waits for it, and knows its status."""
        try:
            with contextlib.suppress(OSError):
                self._greet(visit, code, is_first)
                visit.life_line.recv(1)
            if visit.client and not is_first and not self._keeps_work:
                self._see_off(visit.client)
        finally:
            if not self._keeps_work:
                del self._unfinished[visit]
            visit.life_line.close()
            visit.is_over.set()

    def _greet(self, visit: _Visit, code: ProgramCode | None, is_first: bool) -> None:
        _, (listed_devices,), _, _ = protocol.unpack(protocol.receive(visit.life_line))
        try:
            client = self._new_client(visit.id, code, is_first, os.fsdecode(listed_devices))
        except AclError as error:
            for finding in error.findings:
                self._report(replace(finding, blames_machine=True))
            answer = [Code.ACL_ERROR_INVALID_FILE, [], b"", b"", 0]
        else:
            visit.client = client
            self.first_client = client if is_first else self.first_client
            answer = [0, [client.host.process.follows_threads], b"", b"", 0]
        protocol.send(visit.life_line, protocol.pack(answer))

    def _new_client(self, process: int, code: ProgramCode | None, is_first: bool, listed_devices: str) -> Client:
        if code is None:
            binaries = built_programs.binaries_of(process)
            with building(self._devices.scheduler):
                code, name = ProgramCode(self._builder.program(binaries)), binaries[0].name
        else:
            name = "" if is_first else "child"
        with self._devices.scheduler.lock:
            self.count += 1
            self._names[name] += 1
            name = f"{name} {self._names[name]}" if self._names[name] > 1 or name == "child" else name
            if self._devices.checker and code.program.watcher:
                self._devices.checker.serve_watcher()
        host = Host(self._devices, HostProcess(process, name, code.program.follows_threads), listed_devices)
        return Client(host, code, self._builder, self._report)

    def _see_off(self, client: Client) -> None:
        """A check, and a seed, need its queued work to run. Otherwise that gets only the time that hardware gives."""
        client.note_end(warns=True)
        needs_all_work = self._devices.checker or self._devices.is_seeded
        client.wait_for_queued_work(LAST_WAIT_MS if needs_all_work else HEAD_START_MS)
        client.release_all()

    # Signals

    def _note_signal(self, process: int, number: int, address: int, *frames: int) -> None:
        client = self._visits[process].client if process in self._visits else None
        is_first = process == self.first_id and client in (None, self.first_client)
        if is_first and self._first_code:
            self._first_report = SignalReport(number, address, self._first_code.site(process, frames))
            self._first_has_reported.set()
        elif client and number != signal.SIGURG:
            report, who = SignalReport(number, address, client.site(frames)), client.host.process.name
            self._report(crashes.describe(who, report, self._devices.scheduler.memory))

    def signal_report_of_first(self, number: int) -> SignalReport:
        self._first_has_reported.wait(_REPORT_PATIENCE_S)
        return self._first_report if self._first_report.number == number else SignalReport(number)

    def ask_where_first_is(self) -> Sequence[Location]:
        self._first_has_reported.clear()
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.first_id, signal.SIGURG)
        return self.signal_report_of_first(signal.SIGURG).site()
