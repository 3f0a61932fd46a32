"""What a program from `cc` or CMake needs beyond one from source: its host code is in several binaries, and is not
instrumented."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from host_runtime import symbols
from host_runtime.findings import Location
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.tasks import Task

_MAPPING = re.compile(rb"^(\w+)-(\w+) ..(.). (\w+) \S+ \d+ *(.*)$", re.MULTILINE)
_NOT_THE_USERS = re.compile(
    r"/(usr/)?lib(64)?/.*|.*/(lib(c|pthread|stdc\+\+|c\+\+|gcc_s|gomp|[alt]san|ubsan|spmd_ascend|spmd_watcher))\.so[.\d]*"
)
_FIXED_ADDRESS_TYPE = b"\2\0"
"""ET_EXEC, at byte 16 of an ELF file."""


class _Code(NamedTuple):
    """A mapping of code. Its file's first mapping is at `base`."""

    start: int
    end: int
    file: str
    base: int


class LoadedBinaries:
    """Finds the source lines of a process's stacks. Their frames count from where its executable was moved to.

    With no `executable`, they are plain addresses, and only the libraries that `is_wanted` picks have lines.
    """

    def __init__(self, executable: Path | None, is_wanted: Callable[[str], bool] | None = None) -> None:
        self._executable, self._is_wanted, self._is_moved = "", is_wanted or is_users, False
        if executable:
            self._executable = os.path.realpath(executable)
            with executable.open("rb") as file:
                self._is_moved = file.read(18)[16:] != _FIXED_ADDRESS_TYPE
        self._origin = 0
        self._code: list[_Code] = []
        self._seen: set[int] = set()

    def note(self, process: int, frames: Sequence[int]) -> None:
        """Call this while the process lives, with each stack that a report may need."""
        if self._seen.issuperset(frames):
            return
        if not all(map(self._code_at, frames)):
            with contextlib.suppress(OSError):
                self._read(Path(f"/proc/{process}/maps").read_bytes())
        self._seen.update(frames)

    def _read(self, maps: bytes) -> None:
        code = {mapping.start: mapping for mapping in self._code}
        bases: dict[str, int] = {}
        for start, end, executable, offset, name in _MAPPING.findall(maps):
            file = os.fsdecode(name)
            if int(offset, 16) == 0:
                bases.setdefault(file, int(start, 16))
            if executable == b"x":
                code[int(start, 16)] = _Code(int(start, 16), int(end, 16), file, bases.get(file, 0))
        if self._is_moved:
            self._origin = bases.get(self._executable, self._origin)
        self._code = sorted(code.values())

    def _code_at(self, frame: int) -> _Code | None:
        address, code = frame + self._origin, self._code
        index = bisect.bisect(code, address, key=lambda mapping: mapping.start) - 1
        return code[index] if index >= 0 and address < code[index].end else None

    def files_of(self, frames: Sequence[int]) -> list[str]:
        return [code.file for code in map(self._code_at, frames) if code]

    def stack(self, frames: Sequence[int]) -> Sequence[Location]:
        locations: list[Location] = []
        for code, own in itertools.groupby(frames, self._code_at):
            if code is None or not Path(code.file).is_file():
                continue
            if code.file == self._executable:
                offsets = list(own)
            elif not self._is_wanted(code.file):
                continue
            else:
                offsets = [frame + self._origin - code.base for frame in own]
            locations += symbols.user_stack(Path(code.file), offsets, symbols.NotOfLibraries()).locations
        return tuple(locations)


def is_users(file: str) -> bool:
    """Whether that binary is neither the system's nor the emulator's."""
    return not _NOT_THE_USERS.fullmatch(file)


def binaries_of(process: int) -> list[Path]:
    """A running process's executable, and then the user's libraries that it has loaded."""
    mappings = _MAPPING.findall(Path(f"/proc/{process}/maps").read_bytes())
    files = [os.fsdecode(name) for _, _, executable, _, name in mappings if executable == b"x"]
    libraries = [Path(file) for file in files if is_users(file) and Path(file).is_file()]
    return list(dict.fromkeys([Path(f"/proc/{process}/exe").resolve(), *libraries]))


@contextlib.contextmanager
def preloaded(watcher: Path | None) -> Iterator[tuple[list[int], dict[str, str]]]:
    """The descriptors and the variables for a child that is to load it. LD_PRELOAD cannot spell a path with a space."""
    if watcher is None:
        yield [], {}
        return
    with watcher.open("rb") as file:
        libraries = filter(None, [f"/proc/self/fd/{file.fileno()}", os.environ.get("LD_PRELOAD")])
        yield [file.fileno()], {"LD_PRELOAD": ":".join(libraries)}


class CallbackDelay:
    """Starts host functions late, which their streams are free to do.

    The watcher cannot see whether one signals to the program's threads, so from its start they count as knowing of all
    before it on its stream. It is therefore held until the program waits for that stream. A program may also wait for
    it by its own means, so patience is limited, and halves each time that it runs out.
    """

    FIRST_PATIENCE_S = 0.25
    _POLL_S = 0.001

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._patience = scheduler, self.FIRST_PATIENCE_S

    def hold(self, callback: Task) -> None:
        deadline = time.monotonic() + self._patience
        while not any(callback.stream in waiter.streams() for waiter in self._scheduler.waiters):
            if time.monotonic() > deadline:
                self._patience /= 2
                return
            with self._scheduler.unlocked():
                time.sleep(self._POLL_S)
