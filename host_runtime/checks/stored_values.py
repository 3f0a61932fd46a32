"""Tells whether two stores that race have stored the same bytes, which makes their race a low one.

Method. A worker's checker sums up what each call stack stores in GM, and a fill or a copy is summed up here. Two such
sums agree if all their stores fit one pattern of eight bytes, or if memory now holds all that both have stored. The
second test reads memory, so it is made only for a race. UB is judged by the worker.

Source. See workers/native/checker/checks/stored_values.h.

What it can miss. It errs only towards "they differ": see that header. Of the host's copies, only those that a stream
makes into GM in one piece are known, and only where GM is on this machine.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from host_runtime.gm.memory import Memory
from workers.abi import LONGEST_STORE_RUN, MAX_STORE_RUNS, STORE_MULTIPLIER, StoreRun

_ALL_BITS = (1 << 64) - 1
_WORD_BYTES = 8
_RUN = np.dtype(StoreRun)
_PIECES_AT_ONCE = 1 << 18

_Words = NDArray[np.uint64]


class _KernelSum(NamedTuple):
    """`runs` are packed StoreRuns, from each report of a worker."""

    digest: int
    runs: tuple[bytes, ...]

    def is_in(self, memory: Memory) -> bool:
        runs = np.frombuffer(b"".join(self.runs), _RUN)
        found = 0
        for group in _near_each_other(runs[np.argsort(runs["start"])]):
            low, high = int(group["start"][0]), int((group["start"] + group["bytes"]).max())
            if not _is_allocated(memory, low):
                return False
            found += _digest_of(group, low, bytes(memory.read(low, high - low)))
        return found & _ALL_BITS == self.digest


class _CopySum(NamedTuple):
    address: int
    size: int
    checksum: int

    def is_in(self, memory: Memory) -> bool:
        return _is_allocated(memory, self.address) and zlib.crc32(memory.read(self.address, self.size)) == self.checksum


@dataclass(frozen=True)
class StoredValues:
    """`ones` and `zeros` are the bits that any store has set, and cleared, in its aligned word.

    As it is by default, it stands for values that are not known.
    """

    ones: int = _ALL_BITS
    zeros: int = _ALL_BITS
    total: _KernelSum | _CopySum | None = None

    @classmethod
    def of_kernel(cls, records: Sequence[tuple[int, int, int, bool, bytes]]) -> StoredValues:
        """From the records of one site (workers/native/checker/store_record.h)."""
        if not records:
            return UNKNOWN
        ones = zeros = 0
        for own_ones, own_zeros, *_ in records:
            ones, zeros = ones | own_ones & _ALL_BITS, zeros | own_zeros & _ALL_BITS
        _, _, digests, have_all_runs, runs = zip(*records, strict=True)
        is_whole = all(have_all_runs) and sum(map(len, runs)) <= MAX_STORE_RUNS * _RUN.itemsize
        return cls(ones, zeros, _KernelSum(sum(digests) & _ALL_BITS, runs) if is_whole else None)

    @classmethod
    def of_fill(cls, address: int, pattern: bytes) -> StoredValues:
        word = bytes(pattern[(offset - address) % len(pattern)] for offset in range(_WORD_BYTES))
        ones = int.from_bytes(word, "little")
        return cls(ones, ones ^ _ALL_BITS)

    @classmethod
    def of_copy(cls, target: int, source: memoryview) -> StoredValues:
        return cls(total=_CopySum(target, len(source), zlib.crc32(source)))

    def joined(self, other: StoredValues) -> StoredValues:
        """For two times that the same code has stored to the same bytes."""
        if self == other:
            return self
        return StoredValues(self.ones | other.ones, self.zeros | other.zeros)

    def agree_with(self, other: StoredValues, memory: Memory) -> bool:
        if (self.ones | other.ones) & (self.zeros | other.zeros) == 0:
            return True
        if self.total is None or other.total is None:
            return False
        return self.total.is_in(memory) and (other.total == self.total or other.total.is_in(memory))


UNKNOWN = StoredValues()


def _is_allocated(memory: Memory, address: int) -> bool:
    gm = memory.gm_of(address)
    return gm is not None and gm.holding(address) is not None


def _near_each_other(runs: NDArray[np.void]) -> Iterator[NDArray[np.void]]:
    """Groups of the sorted runs, each of which is small enough to be read and hashed at once."""
    pieces = np.cumsum(runs["bytes"] // runs["unit"] + 1, dtype=np.int64)
    is_new_group = (np.diff(runs["start"] // LONGEST_STORE_RUN) != 0) | (np.diff(pieces // _PIECES_AT_ONCE) != 0)
    yield from filter(len, np.split(runs, np.flatnonzero(is_new_group) + 1))


def _digest_of(runs: NDArray[np.void], low: int, content: bytes) -> int:
    """What the runs would sum up to, had they stored the `content` that lies at `low`."""
    starts, units = runs["start"], runs["unit"].astype(np.int64)
    ends, first_cells = starts + runs["bytes"], starts // units
    counts = (ends - 1) // units - first_cells + 1

    def for_pieces(of_runs: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.repeat(of_runs, counts)

    unit = for_pieces(units)
    cells = (np.arange(counts.sum()) + for_pieces(first_cells - (np.cumsum(counts) - counts))) * unit
    addresses = np.maximum(cells, for_pieces(starts))
    sizes = np.minimum(cells + unit, for_pieces(ends)) - addresses
    word_at_each_byte: _Words = np.ndarray(len(content), np.uint64, content + bytes(_WORD_BYTES), strides=(1,))
    masks = np.uint64(_ALL_BITS) >> (8 * (_WORD_BYTES - sizes)).astype(np.uint64)
    digests = _digest_of_store(addresses.astype(np.uint64), word_at_each_byte[addresses - low] & masks)
    return int((digests * np.repeat(runs["times"], counts)).sum())


def _digest_of_store(addresses: _Words, values: _Words) -> _Words:
    """As in spmd/abi/engine.h."""
    multiplier, half = np.uint64(STORE_MULTIPLIER), np.uint64(32)
    mixed: _Words = (addresses * multiplier ^ values) * multiplier
    mixed = (mixed ^ mixed >> half) * multiplier
    return mixed ^ mixed >> half
