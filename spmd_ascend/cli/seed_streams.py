"""The standard input and output of seeds. They pass through pipes, so no full disk can cut them short."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import itertools
import os
import select
import stat
import termios
import threading
from collections.abc import Iterator
from typing import IO

from host_runtime.errors import SetupError

MAX_BYTES = 1 << 30
"""The limit for each stream, because all of it is kept in memory."""

_CHUNK_BYTES = 1 << 16
_POLL_MS = 5


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb", buffering=0), os.fdopen(writing, "wb", buffering=0)


def _too_long(stream: str) -> SetupError:
    return SetupError(f"a seed's standard {stream} has over {MAX_BYTES >> 30} GiB, and all is kept: use a file for it")


class SharedInput:
    """Gives every seed the bytes of this process's standard input. A terminal gives none.

    A pipe may never end, or be meant for the shell's next command. So its first bytes are only looked at, and are taken
    from it once some seed has read them.
    """

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._size = self._untaken = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def for_seed(self) -> Iterator[IO[bytes]]:
        mode = os.fstat(0).st_mode
        if stat.S_ISREG(mode):
            with open("/proc/self/fd/0", "rb", buffering=0) as file:  # noqa: PTH123
                file.seek(os.lseek(0, 0, os.SEEK_CUR))
                yield file
        elif stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            reading, writing = _pipe()
            feeder = threading.Thread(target=self._feed, args=(writing,), daemon=True)
            with reading:
                feeder.start()
                yield reading
            feeder.join()
            if self._is_too_long():
                raise _too_long("input")
        else:
            with open(os.devnull, "rb") as nothing:  # noqa: PTH123
                yield nothing

    def _is_too_long(self) -> bool:
        return self._size > MAX_BYTES

    def _feed(self, pipe: IO[bytes]) -> None:
        with pipe, contextlib.suppress(BrokenPipeError):
            for index in itertools.count():
                while index == len(self._chunks) and not self._read_chunk(index):
                    _pause(pipe)
                if not self._chunks[index]:
                    return
                pipe.write(self._chunks[index])
                while index == 0 and _has_unread_bytes(pipe):
                    _pause(pipe)

    def _read_chunk(self, index: int) -> bool:
        """Returns whether chunk `index` has arrived. An empty chunk marks the end of the input."""
        with self._lock:
            if index < len(self._chunks):
                return True
            if self._untaken:
                os.read(0, self._untaken)
                self._untaken = 0
            if not select.select([0], [], [], 0)[0]:
                return False
            if index == 0 and stat.S_ISFIFO(os.fstat(0).st_mode):
                chunk = _peek()
                self._untaken = len(chunk)
            else:
                chunk = b"" if self._is_too_long() else os.read(0, _CHUNK_BYTES)
            self._chunks.append(chunk)
            self._size += len(chunk)
            return True


def _peek() -> bytes:
    reading, writing = _pipe()
    with reading:
        with writing:
            ctypes.CDLL(None).tee(0, writing.fileno(), _CHUNK_BYTES, 0)
        return reading.read()


def _pause(pipe: IO[bytes]) -> None:
    """Raises BrokenPipeError once the seed has ended."""
    watcher = select.poll()
    watcher.register(pipe, select.POLLERR)
    if watcher.poll(_POLL_MS):
        raise BrokenPipeError


def _has_unread_bytes(pipe: IO[bytes]) -> bool:
    return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


class Capture:
    """Keeps what is written to `file`."""

    def __init__(self, stream: str) -> None:
        self._stream, self._data = stream, bytearray()
        reading, self.file = _pipe()
        self._reader = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while len(self._data) <= MAX_BYTES and (chunk := pipe.read(_CHUNK_BYTES)):
                self._data += chunk

    def close(self) -> None:
        self.file.close()

    def result(self) -> bytes:
        """All that was written. Call it once the seed has ended."""
        self.close()
        self._reader.join()
        if len(self._data) > MAX_BYTES:
            raise _too_long(self._stream)
        return bytes(self._data)
