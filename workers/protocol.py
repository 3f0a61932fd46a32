"""The messages between the host runtime and a worker. Each is a msgpack array, sent behind its length."""

from __future__ import annotations

import socket
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack

from workers.abi import CROSS_CORE_FLAGS as CROSS_CORE_FLAGS
from workers.abi import OUTPUT_LIMIT as OUTPUT_LIMIT
from workers.abi import POISON as POISON

NEEDS_ONE_WORKER = "needs-one-worker"
"""The fault of a launch that defers its atomics, and turns out to need their results."""

Dim3 = tuple[int, int, int]
Range = tuple[int, int]

_LENGTH = struct.Struct("<I")


class Setup(NamedTuple):
    """Gives a worker its memory, and has it forget any earlier run. It answers with a Hello."""

    engine_library: bytes
    memory_path: str


class Hello(NamedTuple):
    process_id: int
    thread_id: int


class ProfileSpec(NamedTuple):
    """Reads, or writes, of UB blocks conflict where their numbers are equal modulo those banks.

    The last three limit the events of the timeline: to the first blocks, in each of those, and in all.
    """

    cores: int
    dcache_lines: int
    read_banks: int
    write_banks: int
    traced_blocks: int
    block_events: int
    launch_events: int


class LaunchSpec(NamedTuple):
    """`meeting_place` is in GM, and holds 32-bit words: the next block to draw, then a count for each flag and block.

    With `draws_blocks`, a free core that has been given no block draws the next. `seed` is None for a free schedule.
    With `defers_atomics`, the launch is spread over workers that share no memory. `profile` is a ProfileSpec.
    """

    library: bytes
    entry: str
    unit: int
    per_thread: bool
    lockstep: bool
    grid: Dim3
    threads: Dim3
    arguments: bytes
    static_offsets: Sequence[int]
    ub_bytes: int
    dynamic_start: int
    declared_end: int
    usable_end: int
    device: int
    may_wait: bool
    seed: int | None
    checked: bool
    orders_blocks: bool
    static_arrays: Sequence[Range]
    has_atomics: bool
    tiling_key: int
    defers_atomics: bool = False
    draws_blocks: bool = False
    meeting_place: int = 0
    profile: Sequence[int] = ()


class Slice(NamedTuple):
    """Go on with this launch's unfinished blocks for a while, and start those of `blocks` as `cores` come free.

    Under a seed, `blocks` are places in the order that it gives them, and time is logical and starts at `clock`.
    """

    launch_id: int
    spec: LaunchSpec
    cores: int
    blocks: Range
    nanoseconds: int
    clock: int
    with_waits: bool
    gm_to_close: Sequence[Range]
    gm_to_open: Sequence[Range]
    abandoned: Sequence[int]


class Record(NamedTuple):
    """A fault or a wait. `frames` are offsets into the kernel's library, innermost first."""

    kind: str
    numbers: Sequence[int]
    block: int
    threads: Sequence[int]
    frames: Sequence[int]
    text: bytes


class Traffic(NamedTuple):
    """What a slice moved on a cluster. `lost` says why it does not count, and `lost_address` what it could not get."""

    node: int
    fetched_bytes: int
    copied_bytes: int
    lost: str
    lost_address: int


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
    traffic: Traffic | None = None


def pack(message: Sequence[object]) -> bytes:
    packed: bytes = msgpack.packb(message)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, use_list=False)


def pack_failure(cause: str) -> bytes:
    """What stands in for the answer of a worker that cannot give one: a bare string."""
    packed: bytes = msgpack.packb(cause)
    return packed


def is_failure(packed: bytes) -> bool:
    return packed[0] & 0xE0 == 0xA0 or packed[0] in (0xD9, 0xDA, 0xDB)


def unpack_request(packed: bytes) -> Setup | Slice:
    fields = unpack(packed)
    if len(fields) == len(Setup._fields):
        return Setup(*fields)
    message = Slice(*fields)
    return message._replace(spec=LaunchSpec(*message.spec))


def unpack_result(packed: bytes) -> SliceResult:
    message = SliceResult(*unpack(packed))
    records, warnings = ([Record(*each) for each in listed] for listed in (message.records, message.warnings))
    return message._replace(records=records, warnings=warnings, traffic=message.traffic and Traffic(*message.traffic))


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
