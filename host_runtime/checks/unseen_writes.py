"""Finds which bytes the host has written in memory that it shares with kernels, by whatever means it wrote them.

Method. In CPU mode, each run copies the buffers of GmAlloc in and out. Words that nothing has written leave GM with a
random mark that depends on their place, and those that come back with it are still unwritten. Pinned memory that
kernels reach is never copied. There, a page that the memory file has not been given yet is one that nobody has touched.

Source. The first is the canary of allocators that look for stray writes. Its use here, and the second, are our own.

What it can miss. In CPU mode, what the host copies or computes from unwritten bytes counts as written. So do the bytes
that a match by chance would accuse: the rest of a word of four, the first byte behind written ones, and a lone word of
a large buffer. A page of pinned memory counts as written once it is read or written anywhere, or a seed has filled it,
and also while a kernel runs that may wait for the host.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from host_runtime.checks.allocations import Allocations
from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation, Memory, Rows
from host_runtime.launches.launch import Launch
from workers.abi import GM_BASE, GM_PADDING, GM_WRITTEN, POISON, STATES_OFFSET

_WORD, _BLOCK = 4, 32
_PART_BYTES = 1 << 20
_SMALL_BUFFER_BYTES = 4096


class CpuModeBuffers:
    def __init__(self, memory: Memory, allocations: Allocations) -> None:
        self._memory, self._allocations = memory, allocations
        self._of_next_launch: list[Allocation] = []

    def _parts(self, buffer: Allocation) -> Iterator[tuple[int, NDArray[np.uint32]]]:
        """The address and the marks of each part. No byte of a mark is a small number of either sign."""
        end = buffer.end - buffer.size % _WORD
        for start in range(buffer.start, end, _PART_BYTES):
            words = min(end - start, _PART_BYTES) // _WORD
            bits = np.random.default_rng(start).integers(1 << 32, size=words, dtype=np.uint32)
            yield start, (bits & 0x7F7F7F7F) + np.uint32(0x70707070)

    def _read(self, address: int, words: int) -> NDArray[np.uint32]:
        return np.frombuffer(self._memory.read(address, words * _WORD), np.uint32)

    def _write(self, address: int, words: NDArray[np.uint32]) -> None:
        self._memory.upload(address, words.view(np.uint8).data, Rows(words.nbytes))

    def mark(self, address: int) -> None:
        """The buffer there is about to be copied to the host."""
        tracked = self._allocations.holding(address)
        tracked.is_staged = True
        self._of_next_launch.clear()  # the run has ended, or has not begun
        for start, marks in self._parts(tracked.allocation):
            if (is_unwritten := self._read(start + STATES_OFFSET, len(marks)) == 0).any():
                self._write(start, np.where(is_unwritten, marks, self._read(start, len(marks))))

    def unmark(self, address: int, is_seeded: bool) -> None:
        """The buffer has been copied from the host. Kernels find in the unwritten words what they would unchecked."""
        buffer = self._allocations.holding(address).allocation
        self._of_next_launch.append(buffer)
        fresh = np.uint32(POISON * 0x10001 if is_seeded else 0)
        for start, marks in self._parts(buffer):
            values = self._read(start, len(marks))
            is_marked = values == marks
            follows_mark = np.append(start == buffer.start, is_marked[:-1])
            if buffer.size > _SMALL_BUFFER_BYTES:
                is_marked &= follows_mark | np.append(is_marked[1:], False)
            if is_marked.any():
                states = np.where(is_marked, np.where(follows_mark, 0, GM_WRITTEN), GM_WRITTEN * 0x01010101)
                # A first byte that counts as written keeps its value.
                kept = np.where(follows_mark, fresh, fresh & 0xFFFFFF00 | values & 0xFF)
                self._write(start, np.where(is_marked, kept, values))
                self._write(start + STATES_OFFSET, states.astype(np.uint32))

    def launch_started(self) -> None:
        """Tests round their sizes up to whole blocks by hand, and kernels carry an input's padding into an output's.

        So where the written buffers of one size all end early in their last block, the others have padding from there.
        """
        buffers, self._of_next_launch = self._of_next_launch, []
        written = {buffer: self._written_in_last_block(buffer) for buffer in buffers if _is_whole_blocks(buffer)}
        for buffer in written:
            longest = max(length for other, length in written.items() if other.size == buffer.size)
            if not written[buffer] and 0 < longest < _BLOCK:
                padding = _BLOCK - longest
                self._memory.fill(buffer.end - padding + STATES_OFFSET, bytes([GM_PADDING]), padding)

    def _written_in_last_block(self, buffer: Allocation) -> int:
        return len(bytes(self._memory.read(buffer.end - _BLOCK + STATES_OFFSET, _BLOCK)).rstrip(b"\0"))


def _is_whole_blocks(buffer: Allocation) -> bool:
    return buffer.size % _BLOCK == 0


class MappedPinnedMemory:
    """All its bytes count as written, except while launches run."""

    def __init__(self, memory: Memory, running: dict[Launch, None]) -> None:
        """`running` is kept up to date by the scheduler."""
        self._memory, self._running = memory, running
        self._mappings: dict[Mapping, list[range]] = {}
        """Each with the addresses in GM that now count as unwritten."""

    def mapped(self, mapping: Mapping) -> None:
        self._mappings[mapping] = []

    def unmapped(self, mapping: Mapping) -> None:
        self._set_states(self._mappings.pop(mapping, []), GM_WRITTEN)

    def launch_started(self, launch: Launch) -> None:
        self.launch_ended()
        if self._mappings and not any(other.entry.may_wait for other in (launch, *self._running)):
            for mapping, untouched in self._mappings.items():
                untouched += self._untouched(mapping)
                self._set_states(untouched, 0)

    def launch_ended(self) -> None:
        for untouched in self._mappings.values():
            self._set_states(untouched, GM_WRITTEN)
            untouched.clear()

    def _set_states(self, ranges: list[range], state: int) -> None:
        for addresses in ranges:
            self._memory.fill(addresses.start + STATES_OFFSET, bytes([state]), len(addresses))

    def _untouched(self, mapping: Mapping) -> Iterator[range]:
        file, to_gm = self._memory.descriptor, GM_BASE - mapping.shift
        start, end = mapping.shown.start - GM_BASE, mapping.shown.stop - GM_BASE
        while start < end and (hole := os.lseek(file, start, os.SEEK_HOLE)) < end:
            start = end
            with contextlib.suppress(OSError):  # there is no more data
                start = min(os.lseek(file, hole, os.SEEK_DATA), end)
            yield range(hole + to_gm, start + to_gm)
