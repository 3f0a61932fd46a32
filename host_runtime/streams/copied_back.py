"""What a run copied from GM to the host, kept so that runs under different seeds can be compared."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from typing import NamedTuple

from host_runtime.findings import Detail, count
from host_runtime.gm.memory import Memory, Rows
from host_runtime.streams.callers import Call

_CHUNK_BYTES = 4096
_KEPT_BYTES = 16 << 20
"""How many bytes of each run are kept whole. Past that, a difference is found to within a chunk."""


class _Copy(NamedTuple):
    call: Call
    size: int
    digests: tuple[bytes, ...]
    data: bytes | None


class CopiedBack:
    """The copies count in the order of their calls. Of a polling loop, only the last copy counts.

    The system decides the order of several threads or processes, so of their copies only the set of contents counts.
    """

    def __init__(self) -> None:
        self._copies: dict[tuple[str, int, int, Rows], _Copy] = {}
        self._kept = 0

    def add(self, call: Call, tasks_before: int, memory: Memory, address: int, rows: Rows) -> None:
        data = memory.read(address, rows.extent(rows.source_pitch))
        if rows.height > 1:
            starts = (row * rows.source_pitch for row in range(rows.height))
            data = memoryview(b"".join(data[start : start + rows.width] for start in starts))
        chunks = (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))
        digests = tuple(hashlib.blake2b(chunk, digest_size=8).digest() for chunk in chunks)
        keeps = self._kept + len(data) <= _KEPT_BYTES
        if keeps:
            self._kept += len(data)
        key = call.thread.process.name, tasks_before, address, rows
        self._copies[key] = _Copy(call, len(data), digests, bytes(data) if keeps else None)

    def _is_of_several_threads(self) -> bool:
        return len({copy.call.thread for copy in self._copies.values()}) > 1

    def _in_order(self) -> list[_Copy]:
        if self._is_of_several_threads():
            by_content = {copy.digests: copy for copy in self._copies.values()}
            return [by_content[digests] for digests in sorted(by_content)]
        return [self._copies[key] for key in sorted(self._copies)]

    def key(self) -> Hashable:
        return tuple(copy.digests for copy in self._in_order())

    def first_difference(self, other: CopiedBack) -> Detail | None:
        own, others = self._in_order(), other._in_order()
        if self._is_of_several_threads():
            shared = {copy.digests for copy in own} & {copy.digests for copy in others}
            own, others = ([copy for copy in copies if copy.digests not in shared] for copies in (own, others))
        for one, another in zip(own, others, strict=False):
            if one.digests == another.digests:
                continue
            text = f"the {count(one.size, 'byte')} that {one.call.name} brings back"
            if one.size != another.size:
                return one.call.detail(f"{text} are {another.size} there")
            start = _CHUNK_BYTES * next(
                i for i, pair in enumerate(zip(one.digests, another.digests, strict=True)) if pair[0] != pair[1]
            )
            if one.data is None or another.data is None:
                return one.call.detail(f"{text} first differ in bytes {start}:{min(start + _CHUNK_BYTES, one.size)}")
            start = next(at for at in range(start, one.size) if one.data[at] != another.data[at]) // 4 * 4
            values = [data[start : start + 4].hex(" ") for data in (one.data, another.data)]
            return one.call.detail(f"{text} first differ at byte {start}: {values[0]} here, {values[1]} there")
        if len(own) == len(others):
            return None
        return max(own, others, key=len)[min(len(own), len(others))].call.detail("only one of the two makes this copy")
