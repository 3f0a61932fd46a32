"""The command that runs this process, as in `spmd-ascend check script.py`, or that SPMD_ASCEND names, if any."""

from __future__ import annotations

import _thread
import contextlib
import itertools
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from host_runtime import findings, interrupts
from host_runtime.errors import SetupError
from host_runtime.findings import Location
from host_runtime.user_process import python_channel
from host_runtime.user_process.python_channel import RUN_VARIABLE, Helpers, Request, Signal
from spmd_ascend import script_messages
from spmd_ascend.bindings import companion, tracebacks
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.script_messages import GaveUp, Message, Orders, Sources


class Command:
    """This process's connection to it. Any thread may use it.

    `stoppers` has a function for each open Runtime, which ends its launches at the command's time limit.
    """

    def __init__(self, run: str) -> None:
        self._connection = socket.socket(socket.AF_UNIX)
        try:
            self._connection.settimeout(None)  # the script may have set a default
            self._connection.connect(python_channel.door_of(run))
            if python_channel.peer_of(self._connection)[1] != os.geteuid():
                raise PermissionError
            _, descriptors, _, _ = socket.recv_fds(self._connection, 1, 2)
            self.orders: Orders = python_channel.receive(self._connection)
        except OSError:
            self._connection.close()
            message = f"the run that started this process has ended, or is another user's: unset {RUN_VARIABLE}"
            raise SetupError(message) from None
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        self._requests = socket.socket(fileno=descriptors[0])
        self._requests.settimeout(None)
        self.gdb_input = descriptors[1] if self.orders.debugs else None
        self.runtime_numbers = itertools.count(1)
        self.stoppers: dict[Callable[[], None], None] = {}
        self._lock = threading.RLock()
        self._sources: dict[str, bytes] = {}
        self._helpers: list[int] = []
        self._has_started_workers = False
        self._stopping_thread: int | None = None
        _thread.start_new_thread(self._answer_requests, ())  # `threading` would show it to the script as one of its own

    def tell(self, message: Message | Signal | Helpers) -> None:
        with interrupts.deferred(), self._lock, contextlib.suppress(ConnectionError):
            python_channel.send(self._connection, message)

    def wait_until_heard(self) -> None:
        """So that what the command prints comes before what the script prints next."""
        with interrupts.deferred(), self._lock, contextlib.suppress(ConnectionError):
            python_channel.send(self._connection, Signal.PING)
            python_channel.receive(self._connection)

    def tell_sources(self) -> None:
        with interrupts.deferred(), self._lock:
            kept = findings.kept_sources()
            if new := {file: text for file, text in kept.items() if self._sources.get(file) != text}:
                self._sources = kept
                self.tell(Sources(new))

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        self.tell(Signal.STOP_CLOCK)
        try:
            yield
        finally:
            self.tell(Signal.START_CLOCK)

    def starting_workers(self) -> contextlib.AbstractContextManager[None]:
        """The clock stops only the first time, or a loop that opens Runtimes might never reach its time limit."""
        is_first, self._has_started_workers = not self._has_started_workers, True
        return self.clock_stopped() if is_first else contextlib.nullcontext()

    @contextlib.contextmanager
    def helped_by(self, ids: Sequence[int]) -> Iterator[None]:
        """For as long as those processes run."""
        with interrupts.deferred(), self._lock:
            self._helpers += ids
            self.tell(Helpers(self._helpers))
        try:
            yield
        finally:
            with interrupts.deferred(), self._lock:
                self._helpers = [helper for helper in self._helpers if helper not in ids]
                self.tell(Helpers(self._helpers))

    def hold_if_stopped(self) -> None:
        """After the time limit, no call returns: the script is about to be killed, and must not seem to go on."""
        if self._stopping_thread not in (None, threading.get_ident()):
            threading.Event().wait()

    def _answer_requests(self) -> None:
        """The command waits for this process to end. So if the command has gone, it was killed."""
        with contextlib.suppress(ConnectionError):
            while True:
                if python_channel.receive(self._requests) is Request.WHERE:
                    python_channel.send(self._requests, _stack_of_main_thread())
                else:
                    self._stop()
                    python_channel.send(self._requests, None)
        if not companion.is_own():  # that one ends the process with a status
            os.kill(os.getpid(), signal.SIGKILL)

    def _stop(self) -> None:
        self._stopping_thread = threading.get_ident()
        for stop in list(self.stoppers):
            stop()
        with contextlib.suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()

    def disown(self) -> None:
        """In a forked child, whose copies would keep the command from seeing its parent's end."""
        self._connection.close()
        self._requests.close()


def _stack_of_main_thread() -> list[Location]:
    frame, stack = sys._current_frames().get(threading.main_thread().ident or 0), []
    while frame:
        module = str(frame.f_globals.get("__name__")).partition(".")[0]
        if module not in sys.stdlib_module_names and not tracebacks.is_ours(frame.f_code.co_filename):
            stack.append(Location(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return stack


_joined: Command | None = None
_joining = threading.Lock()


def current() -> Command | None:
    """The first call connects to it."""
    global _joined
    with _joining:
        if _joined is None and (_joined := _join()):
            cache.around_build = _joined.clock_stopped
            tracebacks.shorten(_give_up)
        return _joined


def _join() -> Command | None:
    if run := os.environ.get(RUN_VARIABLE):
        return Command(run)
    if script_messages.is_command_line or not companion.is_wanted():
        return None
    if run := companion.inherited_address():
        with contextlib.suppress(SetupError):  # the parent has ended, or is on another machine
            return Command(run)
    return Command(companion.start())


def orders() -> Orders:
    command = current()
    return command.orders if command else Orders()


def _give_up(message: GaveUp) -> None:
    if _joined:
        _joined.tell(message)


def _forget() -> None:
    global _joined, _joining
    if _joined:
        _joined.disown()
    _joined, _joining, cache.around_build = None, threading.Lock(), contextlib.nullcontext


os.register_at_fork(after_in_child=_forget)
