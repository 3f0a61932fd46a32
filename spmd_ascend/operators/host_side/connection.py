"""One process of a host side, from its start to its end. native/host_side/messages.h describes what passes."""

from __future__ import annotations

import codecs
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
import weakref
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from host_runtime.device import Device
from host_runtime.errors import SetupError

TIME_LIMIT_S = 30.0
"""For one call of one function."""

TILING_CAPACITY = 256 << 10
MEMORY_LIMIT = 4 << 30

_LAST_WORDS_S = 2.0
_CHUNK = 1 << 16


class Ending(NamedTuple):
    """Why the process has ended, as native/host_side/endings.cpp tells it. `address` could not be reached."""

    cause: str
    text: str = ""
    signal: int = 0
    address: int = -1
    stack_pointer: int = 0
    frames: tuple[int, ...] = ()


class Connection:
    """What the process prints goes to Python's own sys.stdout and sys.stderr, so that a notebook shows it."""

    def __init__(self, executable: Path, device: Device) -> None:
        self._socket, theirs = socket.socketpair()
        self._owner = os.getpid()
        chip = (device.arch, device.cores, device.ub_bytes_for_tiling, device.gm_bytes)
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [executable, *map(str, (theirs.fileno(), self._owner, TILING_CAPACITY, MEMORY_LIMIT, *chip))],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is for Python alone
                )
            except OSError as error:
                self._socket.close()
                raise SetupError(f"cannot run {executable}: {error.strerror}") from None
        assert self._process.stdout and self._process.stderr
        self.close = weakref.finalize(self, _end, self._process, self._socket, self._owner)
        self._replies = msgpack.Unpacker(use_list=False, unicode_errors="surrogateescape")
        self._streams = {self._process.stdout.fileno(): "stdout", self._process.stderr.fileno(): "stderr"}
        self._decoders = {pipe: codecs.getincrementaldecoder("utf-8")("replace") for pipe in self._streams}
        self._poll = select.poll()
        for descriptor in (*self._streams, self._socket.fileno()):
            self._poll.register(descriptor, select.POLLIN)

    @property
    def is_usable(self) -> bool:
        """A forked Python must not share the process of its parent."""
        return self.close.alive and self._owner == os.getpid() and self._process.poll() is None

    def ask(self, request: bytes) -> dict[str, Any] | Ending:
        """After an ending, or an exception such as that of Ctrl-C, the connection is closed."""
        try:
            with contextlib.suppress(ConnectionError):
                self._socket.sendall(request, socket.MSG_NOSIGNAL)
            reply = self._reply(TIME_LIMIT_S) or self._interrupt()
        except BaseException:
            self.close()
            raise
        if isinstance(reply, Ending):
            self.close()
        return reply

    def _interrupt(self) -> Ending:
        self._process.send_signal(signal.SIGALRM)
        reply = self._reply(_LAST_WORDS_S)
        return Ending("timeout", frames=reply.frames if isinstance(reply, Ending) else ())

    def _reply(self, limit_s: float) -> dict[str, Any] | Ending | None:
        """None if the time is up. What was printed before the reply is passed on first."""
        deadline = time.monotonic() + limit_s
        while True:
            left_s = deadline - time.monotonic()
            ready = [descriptor for descriptor, _ in self._poll.poll(max(left_s, 0) * 1000)]
            for pipe in self._streams.keys() & ready:
                self._pass_on(pipe)
            if self._socket.fileno() in ready:
                if not self._receive():
                    return self._silent_ending()
                for reply in self._replies:
                    return reply if isinstance(reply, dict) else Ending._make((*reply[:5], reply[5:]))
            elif left_s <= 0:
                return None

    def _receive(self) -> bool:
        try:
            data = self._socket.recv(_CHUNK)
        except ConnectionError:
            return False
        self._replies.feed(data)
        return bool(data)

    def _pass_on(self, pipe: int) -> None:
        """One read empties a pipe."""
        if not (data := os.read(pipe, 16 * _CHUNK)):
            self._poll.unregister(pipe)
        elif stream := getattr(sys, self._streams[pipe]):
            stream.write(self._decoders[pipe].decode(data))
            stream.flush()

    def _silent_ending(self) -> Ending:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LAST_WORDS_S)
        code = self._process.returncode or 0
        return Ending("signal", signal=-code) if code < 0 else Ending("exit")


def _end(process: subprocess.Popen[bytes], ours: socket.socket, owner: int) -> None:
    ours.close()
    if os.getpid() == owner:
        with process:
            process.kill()
