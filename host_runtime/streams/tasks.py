"""Streams, their tasks, and the contexts and devices that own them."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from host_runtime.errors import AclError
from host_runtime.findings import Detail
from host_runtime.gm.memory import CallSite, Heap, Memory, Rows


class Call(NamedTuple):
    """A call that the user's program made."""

    name: str
    site: CallSite

    def detail(self, text: str) -> Detail:
        return Detail(text, self.site())


Clock = dict["Stream | None", int]
"""The checker's vector clock: the number of the last known task of each stream, and the host's time under None."""


class Step(Enum):
    DONE = auto()
    MORE = auto()
    BLOCKED = auto()
    """The task is not tried again until something wakes its stream."""


class TaskRunner(Protocol):
    """What a task may ask of the scheduler that runs it."""

    memory: Memory

    def timestamp(self) -> int:
        """The time that an event records, in nanoseconds."""

    def wake(self, stream: Stream) -> None:
        """Has the task at the head of that stream tried again."""

    def watch_gm(self, task: Task, satisfied: Callable[[], bool]) -> None:
        """Wakes the task's stream once a write to GM has made `satisfied` true."""

    def gm_written(self) -> None:
        """Says that GM has changed, which may end the wait of a kernel or of a stream."""

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        """Says that the host gets those rows of GM."""


class Task:
    """Work on a stream. The scheduler sets the first four when it is queued; `serial` counts those of all streams."""

    stream: Stream
    number: int
    serial: int
    call: Call

    clock: Clock
    queued_at: int
    """The checker sets these two when the task is queued."""

    timeout_ns: int | None = None
    """For how long it may be blocked."""

    size = 0
    """The bytes that it moves."""

    seen_by_host = False
    """Whether host code can notice that it has run, with no call to the runtime."""

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        """Works on it, up to `size` bytes. An AclError ends it as failed."""
        raise NotImplementedError

    def leave(self, finished: bool) -> None:
        """It is off its stream: done, or else failed or dropped."""

    def needs(self) -> Iterable[Stream]:
        """While it is blocked: the streams that are known to hold something which would let it go on."""
        return ()

    def waited_for(self) -> Iterable[Task]:
        """Once it is done: the tasks of other streams that let it go on."""
        return ()

    def explain(self) -> list[Detail]:
        """While it is blocked: the lines of a report that say what it waits for."""
        return [self.call.detail(f"waiting: {self.stream} in {self.call.name}")]


@dataclass(eq=False)
class Stream:
    """The head of `tasks` is running. Tasks are numbered from 1, and `failed_at` is the last that failed."""

    handle: int
    id: int
    context: Context
    priority: int = 0
    flags: int = 0
    has_failure_mode: bool = False
    tasks: deque[Task] = field(default_factory=deque)
    submitted: int = 0
    error: AclError | None = None
    failed_at: int = 0
    output: bytearray = field(default_factory=bytearray)

    def has_passed(self, number: int) -> bool:
        return not self.tasks or self.tasks[0].number > number

    def __str__(self) -> str:
        name = "the default stream" if self is self.context.default_stream else f"stream {self.id}"
        return f"{name} of device {self.context.chip.index}" if self.context.chip.index else name


@dataclass(eq=False)
class Context:
    """`streams` includes the default one. `failure` is what halted a context that stops on failure."""

    handle: int
    chip: Chip
    default_stream: Stream = field(init=False)
    streams: dict[int, Stream] = field(default_factory=dict)
    stops_on_failure: bool = False
    failure: AclError | None = None
    destroyed: bool = False


@dataclass(eq=False)
class Chip:
    """The state of one device. `peers` are those to which it has enabled access, and `in_use` counts its resources."""

    index: int
    gm: Heap
    free_cores: int
    default_context: Context | None = None
    users: int = 0
    peers: dict[int, Chip] = field(default_factory=dict)
    in_use: Counter[str] = field(default_factory=Counter)
    streams_made: int = 0

    def reachable_gm(self) -> list[Heap]:
        return [self.gm, *(peer.gm for peer in self.peers.values())]
