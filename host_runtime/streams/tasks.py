"""Streams, their tasks, and the contexts and devices that own them."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol

from host_runtime.errors import AclError
from host_runtime.findings import Detail
from host_runtime.gm.memory import Allocation, Heap, Memory, Operand, Rows
from host_runtime.streams.callers import Call, HostProcess
from workers.abi import Access

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Step(Enum):
    DONE = auto()
    MORE = auto()
    BLOCKED = auto()
    """The task is not tried again until something wakes its stream."""


class Touch(NamedTuple):
    """Rows of memory that a task or a blocking call accesses."""

    operand: Operand
    access: Access
    width: int
    height: int = 1
    pitch: int = 0

    @property
    def end(self) -> int:
        return self.operand.address + (self.height - 1) * self.pitch + self.width


class Extents(NamedTuple):
    """Ranges of one allocation that a computation accesses, in any order. It keeps the states of the bytes itself."""

    allocation: Allocation
    access: Access
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


def touches_of_copy(rows: Rows, into: Operand | None, out_of: Operand | None = None) -> list[Touch]:
    """None stands for pageable memory, or for a fill's source."""
    ends = (into, Access.WRITE, rows.target_pitch), (out_of, Access.READ, rows.source_pitch)
    return [Touch(operand, access, rows.width, rows.height, pitch) for operand, access, pitch in ends if operand]


class TaskRunner(Protocol):
    """What a task may ask of the scheduler that runs it."""

    memory: Memory

    def timestamp(self) -> int:
        """The time that an event records, in nanoseconds."""

    def wake(self, stream: Stream) -> None:
        """Has the task at the head of that stream tried again."""

    def enqueue(self, stream: Stream, task: Task, call: Call) -> None:
        """Puts a task of the runtime's own making on a stream."""

    def drop_tasks(self, stream: Stream) -> None:
        """Stops the stream's running kernel, and drops its queue."""

    def watch_gm(self, task: Task, satisfied: Callable[[], bool]) -> None:
        """Wakes the task's stream once a write to GM has made `satisfied` true."""

    def gm_written(self) -> None:
        """Says that GM has changed, which may end the wait of a kernel or of a stream."""

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        """Says that the host gets those rows of GM."""


class Task:
    """Work on a stream. To make one changes nothing, so a graph can make it anew for each replay.

    The first four fields are set when it is queued. `serial` counts the tasks that its process has queued, and the
    tasks of a graph share that of their replay.
    """

    stream: Stream
    number: int
    call: Call
    serial = 0

    is_queued_by_host = True
    """False for the tasks of a graph, and others that the runtime queues by itself."""

    has_started = False

    touches: Sequence[Touch] = ()
    """What it accesses, as far as that is known beforehand."""

    extents: Sequence[Extents] = ()
    """For a computation that has ended: what it has accessed."""

    copies = False
    """Whether it gives its first touch the very bytes of its second."""

    fills_with = b""
    """For a fill: the pattern that it repeats."""

    cause: Task | None = None
    """For a task that the runtime has queued: one of another stream that it comes after."""

    awaited_with = ""
    """For a record: the call with which another stream can wait for it."""

    when_over: Callable[[], None] | None = None
    """Is called once it has left its stream, in whichever way."""

    timeout_ns: int | None = None
    """For how long it may be blocked."""

    size = 0
    """The bytes that it moves."""

    seen_by_host = False
    """Whether host code can notice that it has run, with no call to the runtime."""

    runs_host_code = False

    def bind(self) -> None:
        """Ties it to the event, notify or thread that it works with, as those stand now. It has its `stream` by now."""

    def pinned_touches(self) -> Sequence[Touch]:
        """The pinned memory that it may access, and that the host's own code must therefore leave alone."""
        return [touch for touch in self.touches if touch.operand.heap.device is None]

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
        return [self.cause] if self.cause else ()

    def explain(self) -> list[Detail]:
        """While it is blocked: the lines of a report that say what it waits for."""
        return [self.call.detail(f"waiting: {self.stream} in {self.call.name}")]


Recipe = Callable[[], Task]


class Recorder(Protocol):
    """Takes the tasks of a stream that is being captured, or is bound to a graph, or updates one."""

    @property
    def handle(self) -> int:
        """That of the graph."""

    def record(self, stream: Stream, recipe: Recipe, call: Call, release: Callable[[], None] | None = None) -> None:
        """`release` frees what the recipe's tasks need."""


@dataclass(eq=False)
class Stream:
    """The head of `tasks` is running. Tasks are numbered from 1, and `failed_at` is the last that failed.

    The runtime's own streams, such as the branches of a graph, have a `label` and no handle. Those of torch have a
    `label` too, and reports advise on them in torch's terms.
    """

    handle: int
    id: int
    context: Context
    label: str = ""
    is_torchs: bool = False
    priority: int = 0
    flags: int = 0
    has_failure_mode: bool = False
    tasks: deque[Task] = field(default_factory=deque)
    submitted: int = 0
    error: AclError | None = None
    failed_at: int = 0
    timed_out_at: int = 0
    """The last task that it had when a wait for it timed out."""
    output: bytearray = field(default_factory=bytearray)
    recorder: Recorder | None = None
    parent: Stream | None = None
    """For a branch of a graph: the stream that replays it."""
    task_ended: Callable[[Task], None] | None = None
    """For a branch of a graph: queues the next task."""

    def has_passed(self, number: int) -> bool:
        return not self.tasks or self.tasks[0].number > number

    def __str__(self) -> str:
        if self.label:
            return self.label
        name = "the default stream" if self is self.context.default_stream else f"stream {self.id}"
        if self.context.chip.index:
            name += f" of device {self.context.chip.index}"
        return self.context.process.qualified(name)


@dataclass(eq=False)
class Context:
    """`streams` includes the default one. `failure` is what halted a context that stops on failure."""

    handle: int
    process: HostProcess
    device: VisibleDevice
    task_failed: Sequence[Callable[[Task, AclError], None]]
    default_stream: Stream = field(init=False)
    streams: dict[int, Stream] = field(default_factory=dict)
    stops_on_failure: bool = False
    failure: AclError | None = None
    destroyed: bool = False

    @property
    def chip(self) -> Chip:
        return self.device.chip


@dataclass(eq=False)
class Chip:
    """What all processes share of one device. `in_use` counts its streams, events and notifies."""

    index: int
    gm: Heap
    free_cores: int
    in_use: Counter[str] = field(default_factory=Counter)


@dataclass(eq=False)
class VisibleDevice:
    """A chip as one process knows it: by `index`. `peers` are those to which that process has enabled access."""

    index: int
    chip: Chip
    default_context: Context | None = None
    users: int = 0
    peers: dict[int, Chip] = field(default_factory=dict)
    streams_made: int = 0

    def reachable_gm(self) -> list[Heap]:
        return [self.chip.gm, *(peer.gm for peer in self.peers.values())]
