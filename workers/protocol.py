"""The messages between the host runtime and a worker.

A message is one byte for its kind and then one msgpack value. A NamedTuple goes as an array of its fields. On a socket,
each message is sent behind its length.

The engine reads and writes some of these itself, with code that message_structs.py makes from the declarations here.
An `Annotated` field names its C++ type.
"""

from __future__ import annotations

import socket
import struct
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import msgpack

from workers.abi import U32, U64, MessageKind

ONE_NODE_FAULTS = ("needs-one-node", "frequent-atomics")
"""The faults of a launch that is spread over a cluster, and must start again on one node."""

Dim3 = tuple[int, int, int]
Range = tuple[int, int]

Alias = tuple[int, int, int]
"""A start, a size and a target: the addresses from the start on show the bytes that lie at the target."""

ONLY_IN_PYTHON = "only in Python"
"""In place of the C++ type of a last field that the engine leaves to its default."""

_LENGTH = struct.Struct("<I")


class Setup(NamedTuple):
    """Gives a worker its memory, and has it forget any earlier run. It answers with a Hello."""

    engine_library: bytes
    memory_path: str


class Hello(NamedTuple):
    process_id: int
    thread_id: int


class ProfileSpec(NamedTuple):
    """Two reads of UB conflict if their block numbers are equal modulo `read_banks`, and likewise two writes.

    The timeline keeps the events of the first `traced_blocks` blocks: up to `block_events` of each, and up to
    `launch_events` in all.
    """

    cores: U32
    dcache_lines: U32
    read_banks: U32
    write_banks: U32
    traced_blocks: U32
    block_events: U32
    launch_events: U32


class LaunchSpec(NamedTuple):
    """What stays the same in all slices of a launch.

    `meeting_place` is the address in GM of 32-bit words: the next block to draw, then a count for each flag and block.
    With `draws_blocks`, a free core that has been given no block draws the next. `seed` is None for a free schedule.
    A launch that `is_spread` runs on nodes that share no memory. One that `hands_over` has a fence or a wait, by which
    its blocks may pass data to each other. `static_arrays` has the offset and the size of each array. Under
    check, `allocations` has the start and the end of those in GM that bound its pointers, in rising order.
    Only an operator's launch has a `user_workspace`, which is where the kernel's own part of the workspace starts.
    """

    library: bytes
    entry: str
    unit: int
    per_thread: bool
    lockstep: bool
    grid: Annotated[Dim3, "dim3"]
    threads: Annotated[Dim3, "dim3"]
    arguments: Annotated[bytes, "AlignedBytes"]
    static_offsets: Sequence[U32]
    ub_bytes: U32
    dynamic_start: U32
    declared_end: U32
    usable_end: U32
    device: U32
    may_wait: bool
    seed: U64 | None
    checked: bool
    orders_blocks: bool
    static_arrays: Sequence[Range]
    has_atomics: bool
    tiling_key: U64
    hands_over: bool = False
    polls: bool = False
    has_barrier_workspace: bool = False
    is_spread: bool = False
    draws_blocks: bool = False
    meeting_place: U64 = 0
    profile: ProfileSpec | None = None
    allocations: Sequence[Range] = ()
    user_workspace: U64 = 0


class Slice(NamedTuple):
    """Go on with this launch's unfinished blocks for a while, and start those of `blocks` as `cores` come free.

    Under a seed, `blocks` are indices into the seed's order of the blocks, and time is logical and starts at `clock`.
    """

    launch_id: int
    spec: LaunchSpec
    cores: U32
    blocks: Range
    nanoseconds: U64
    clock: U64
    with_waits: bool
    gm_to_close: Sequence[Range]
    gm_to_open: Sequence[Range]
    abandoned: Sequence[int]
    aliases: Annotated[Sequence[Alias], ONLY_IN_PYTHON] = ()
    ended_aliases: Annotated[Sequence[Alias], ONLY_IN_PYTHON] = ()


class Record(NamedTuple):
    """A fault or a wait. `frames` are offsets into the kernel's library, innermost first."""

    kind: str
    numbers: Sequence[int]
    block: int
    threads: Sequence[int]
    frames: Sequence[int]
    text: bytes


class Seconds(NamedTuple):
    """What workers spent their time on, summed over them. `atomics` is the wait for results from the driver."""

    computing: float = 0.0
    fetching: float = 0.0
    committing: float = 0.0
    atomics: float = 0.0

    def plus(self, other: Seconds) -> Seconds:
        return Seconds(*(own + more for own, more in zip(self, other, strict=True)))


class Usage(NamedTuple):
    """What a node of a cluster has done in a slice.

    `started` has the blocks of each worker, and `reports` what their checkers or profiler packed. `fetched` and
    `written` have bytes by the first page of their allocation. `lost_address` is a byte that it could not get.
    `processor_s` is the CPU time of its workers.
    """

    seconds: Seconds = Seconds()
    started: Sequence[int] = ()
    fetched: Sequence[tuple[int, int]] = ()
    written: Sequence[tuple[int, int]] = ()
    reports: Sequence[bytes] = ()
    thrashes: bool = False
    lost_address: int = 0
    processor_s: float = 0.0


class Traffic(NamedTuple):
    """The driver's account of a slice on a cluster. `lost` says why the slice does not count."""

    node: int
    usage: Usage
    copied_bytes: int
    lost: str


class SliceResult(NamedTuple):
    """The answer to a Slice. `records` holds the fault if there was one, and otherwise the waits if asked for.

    `checked` is the checker's or the profiler's packed report, once the worker has run out of blocks or cannot go on.
    """

    logical_nanoseconds: int
    started: int
    unfinished: int
    may_draw: bool
    progressed: bool
    quiet_windows: int
    polling: bool
    faulted: bool
    records: Sequence[Record]
    warnings: Sequence[Record]
    output: Sequence[tuple[int, bytes]]
    checked: bytes
    traffic: Annotated[Traffic | None, ONLY_IN_PYTHON] = None


_KINDS: dict[type, MessageKind] = {Setup: MessageKind.SETUP, Slice: MessageKind.SLICE}


def pack(message: Sequence[object]) -> bytes:
    return _with_kind(_KINDS.get(type(message), MessageKind.PLAIN), message)


def pack_failure(cause: str) -> bytes:
    """What is sent in place of an answer that cannot be given. `unpack` gives the cause back."""
    return _with_kind(MessageKind.FAILURE, cause)


def _with_kind(kind: MessageKind, value: object) -> bytes:
    packed: bytes = msgpack.packb(value)
    return bytes([kind]) + packed


def is_failure(packed: bytes) -> bool:
    return packed[0] == MessageKind.FAILURE


def unpack(packed: bytes) -> Any:
    """The value of a message of any kind. Arrays come back as plain tuples."""
    return msgpack.unpackb(memoryview(packed)[1:], use_list=False)


def unpack_request(packed: bytes) -> Setup | Slice:
    match packed[0]:
        case MessageKind.SETUP:
            return Setup(*unpack(packed))
        case MessageKind.SLICE:
            work = Slice(*unpack(packed))
            spec = LaunchSpec(*work.spec)
            if spec.profile is not None:
                spec = spec._replace(profile=ProfileSpec(*spec.profile))
            return work._replace(spec=spec)
    raise ValueError(f"a message of kind {packed[0]} is not a request to a worker")


def unpack_result(packed: bytes) -> SliceResult:
    result = SliceResult(*unpack(packed))
    return result._replace(
        records=[Record(*fields) for fields in result.records],
        warnings=[Record(*fields) for fields in result.warnings],
        traffic=None if result.traffic is None else _traffic(*result.traffic),
    )


def _traffic(node: int, usage: Any, copied_bytes: int, lost: str) -> Traffic:
    return Traffic(node, Usage(Seconds(*usage[0]), *usage[1:]), copied_bytes, lost)


def send(connection: socket.socket, packed: bytes) -> None:
    connection.sendall(_LENGTH.pack(len(packed)) + packed, socket.MSG_NOSIGNAL)


def receive(connection: socket.socket) -> bytes:
    """Raises ConnectionError once the other end has gone."""
    (length,) = _LENGTH.unpack(_receive_exactly(connection, _LENGTH.size))
    return _receive_exactly(connection, length)


def _receive_exactly(connection: socket.socket, count: int) -> bytes:
    parts = []
    while count:
        parts.append(connection.recv(count, socket.MSG_WAITALL))
        if not parts[-1]:
            raise ConnectionError("the connection was closed")
        count -= len(parts[-1])
    return b"".join(parts)
