"""What a run copied from GM to the host, kept so that runs under different seeds can be compared."""

from __future__ import annotations

import hashlib
import mmap
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from host_runtime.findings import Location
from host_runtime.gm.memory import Allocation, CallSite, Memory, Rows
from host_runtime.launches.arguments import PointerArgument
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Task
from host_runtime.streams.tools import Tool

if TYPE_CHECKING:
    import numpy as np

CHUNK_BYTES = 4096
DIGEST_BYTES = 8

KEPT_BYTES = 64 << 20
"""How many bytes of each run are kept whole. Past that, a difference is found to within a chunk."""

_ALWAYS_KEPT_BYTES = 256
"""A copy of this size takes less memory than its description."""

_OWN_PAGES_BYTES = 1 << 20


class Buffer(NamedTuple):
    """What tells downloads apart in any run of a program: the call's lines, and the memory's first name in a kernel."""

    stack: tuple[Location, ...]
    name: str


def digest(parts: Iterable[bytes]) -> bytes:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(len(part).to_bytes(8, "little"))
        whole.update(part)
    return whole.digest()[:16]


class PointerWatcher(Tool):
    """Notes the pointers that kernels are given, which have the names and the types that the user thinks in."""

    _memory: Memory

    def __init__(self) -> None:
        self._pointers = weakref.WeakKeyDictionary[Allocation, dict[tuple[str, str], PointerArgument]]()
        """For each kernel and parameter, its lowest pointer into the allocation."""

    def attached(self, memory: Memory) -> None:
        self._memory = memory

    def queued(self, task: Task) -> None:
        if isinstance(task, Launch) and not task.read_arguments:
            self._note_pointers(task)

    def finished(self, task: Task, succeeded: bool) -> None:
        if isinstance(task, Launch) and task.read_arguments and task.prepared:
            self._note_pointers(task)

    def _note_pointers(self, launch: Launch) -> None:
        for pointer in launch.pointer_arguments():
            if allocation := self._holding(pointer.address):
                known, key = self._pointers.setdefault(allocation, {}), (launch.kernel.name, pointer.name)
                if key not in known or pointer.address < known[key].address:
                    known[key] = pointer

    def _holding(self, address: int) -> Allocation | None:
        gm = self._memory.gm_of(address)
        return gm.holding(address) if gm else None

    def _pointers_beside(self, address: int) -> tuple[PointerArgument, ...]:
        """Those into the same allocation, the oldest first."""
        allocation = self._holding(address)
        return tuple(self._pointers.get(allocation, {}).values()) if allocation else ()


def first_name(pointers: Sequence[PointerArgument]) -> str:
    return pointers[0].name if pointers else ""


def _copy_of(data: bytes | memoryview | mmap.mmap) -> bytes | mmap.mmap:
    """A large one gets pages of its own. malloc would hold on to them, for each thread that has made such a copy."""
    if len(data) < _OWN_PAGES_BYTES:
        return bytes(data)
    pages = mmap.mmap(-1, len(data), mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    pages.write(data)
    return pages


class Download(NamedTuple):
    """`digests` has one for each chunk. `dtype` is that of the NumPy array which the bytes go to."""

    call_name: str
    site: CallSite
    thread: Hashable
    address: int
    rows: Rows
    digests: bytes
    data: bytes | memoryview | mmap.mmap | None
    pointers: tuple[PointerArgument, ...]
    dtype: np.dtype[Any] | None

    @property
    def size(self) -> int:
        return self.rows.width * self.rows.height


class Downloads(PointerWatcher):
    """The copies count in the order of their calls. Of a polling loop, only the last copy counts.

    The system decides the order of several threads or processes, so of their copies only the set of contents counts.
    """

    def __init__(self) -> None:
        super().__init__()
        self._copies: dict[tuple[str, int, int, Rows], Download] = {}
        self._dtypes: dict[int, np.dtype[Any]] = {}
        self._kept = 0

    def expects_array(self, address: int, dtype: np.dtype[Any]) -> None:
        self._dtypes[address] = dtype

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        data = self._memory.read(address, rows.extent(rows.source_pitch))
        if rows.height > 1:
            starts = (row * rows.source_pitch for row in range(rows.height))
            data = memoryview(b"".join(data[start : start + rows.width] for start in starts))
        chunks = (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))
        digests = b"".join(hashlib.sha256(chunk).digest()[:DIGEST_BYTES] for chunk in chunks)
        names = self._pointers_beside(address), self._dtypes.get(address)
        copy = Download(call.name, call.site, call.thread, address, rows, digests, data, *names)
        self.add(call.thread.process.name, tasks_before, copy)

    def add(self, owner: str, tasks_before: int, copy: Download) -> None:
        """`owner` names the process or the Runtime that made it. Its data may be a view, which is valid only now."""
        key = owner, tasks_before, copy.address, copy.rows
        if earlier := self._copies.pop(key, None):
            self._kept -= len(earlier.data or b"")
        has_room = copy.size <= max(KEPT_BYTES - self._kept, _ALWAYS_KEPT_BYTES)
        data = _copy_of(copy.data) if has_room and copy.data is not None else None
        self._kept += len(data or b"")
        self._copies[key] = copy._replace(data=data)

    @property
    def is_of_several_threads(self) -> bool:
        return len({copy.thread for copy in self._copies.values()}) > 1

    def _in_order(self) -> list[Download]:
        if self.is_of_several_threads:
            return sorted(self._copies.values(), key=lambda copy: copy.digests)
        return [self._copies[key] for key in sorted(self._copies)]

    def digest_of(self, copies: Iterable[Download] | None = None) -> bytes:
        """Of some of its copies, or by default of all."""
        digests = [copy.digests for copy in (self._in_order() if copies is None else copies)]
        return digest(dict.fromkeys(digests) if self.is_of_several_threads else digests)

    def by_buffer(self) -> dict[Buffer, list[Download]]:
        """This looks up source lines, which is slow, so it waits until seeds differ."""
        stacks: dict[CallSite, tuple[Location, ...]] = {}
        buffers = defaultdict(list)
        for copy in self._in_order():
            if copy.site not in stacks:
                stacks[copy.site] = tuple(copy.site())
            buffers[Buffer(stacks[copy.site], first_name(copy.pointers))].append(copy)
        return dict(buffers)

    def forget(self) -> None:
        """For a run that is no longer needed, but that something may still refer to, such as a traceback."""
        self._copies.clear()
