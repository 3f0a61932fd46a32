"""The home of the atomics whose results kernels use. The driver alone knows every commit, so it carries them out.

Each is committed like any other write of its launch, so undoing the launch undoes it. A result costs a round trip.
Where that takes longer than spreading the launch saves, the launch is undone, and its atomics are refused.
"""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Sequence

import numpy as np

from host_runtime.cluster.driver.commits import Attempt, PageTable, Reader
from host_runtime.cluster.driver.nodes import Nodes
from host_runtime.cluster.driver.pages import Bundle, assemble
from workers.abi import PAGE_BYTES
from workers.cluster import pieces
from workers.cluster.messages import Atomic
from workers.cluster.pieces import Applier, Change

FREE_ATOMICS = 1000
"""How many of a kernel's atomics are carried out in a run, whatever they cost. That takes about a second."""

_SAMPLE_PER_NODE, _SAMPLE_PER_WORKER = 24, 8
"""How many of its atomics it takes to judge a launch. The first come before any of its work."""

_ASKING_S = 30e-6
"""About what a worker's CPU spends on asking for one result, which it would not on one node."""

_LEAST_SHARE = 0.25
"""Of a launch's time. With less, it is slow for some other reason than its atomics."""


def is_too_slow(attempt: Attempt, workers_per_node: Sequence[int]) -> bool:
    """Whether one node, with native atomics, would have done its work so far sooner than all of them have."""
    seconds, atomics = attempt.seconds, attempt.atomics_at_home
    if atomics < sum(_SAMPLE_PER_NODE + _SAMPLE_PER_WORKER * workers for workers in workers_per_node):
        return False
    work = attempt.processor_s - _ASKING_S * atomics + seconds.fetching + seconds.committing
    return work < sum(seconds) / len(workers_per_node) and seconds.atomics > _LEAST_SHARE * sum(seconds)


class Home:
    def __init__(self, nodes: Nodes, table: PageTable, engine: ctypes.CDLL) -> None:
        self._nodes, self._table, self._applier = nodes, table, Applier(engine)
        self._result_of = engine.spmd_result_of_atomic
        self._result_of.argtypes, self._result_of.restype = [ctypes.c_uint32, *[ctypes.c_uint64] * 3], ctypes.c_uint64
        self._scratch = np.empty(PAGE_BYTES, np.uint8)
        self._atomics_by_kernel = Counter[tuple[bytes, str]]()

    def carry_out(
        self, atomics: Sequence[Atomic], attempt: Attempt, reader: Reader, generation: int
    ) -> list[tuple[int, int]]:
        """What each found and what it left, or nothing if they are refused."""
        kernel = attempt.spec.library, attempt.spec.entry
        with self._nodes.changed:
            self._atomics_by_kernel[kernel] += len(atomics)
            attempt.atomics_at_home += len(atomics)
            if (
                self._atomics_by_kernel[kernel] > FREE_ATOMICS
                and is_too_slow(attempt, [slot.workers for slot in self._nodes.slots])
                and self._can_undo(attempt)
            ):
                self._table.undo(attempt, "a launch with which it shares atomics moved to one node")
                attempt.is_too_slow = True
            if attempt.undo_cause:
                return []
            attempt.reads_atomics = True
        return [self._carry_out_one(atomic, attempt, reader, generation) for atomic in atomics]

    def _can_undo(self, attempt: Attempt) -> bool:
        """If anyone else may rely on its writes, it stays spread, however slow that is."""
        is_watched = attempt.spec.hands_over and attempt.id in self._table.watched
        shares_results = any(other.reads_atomics for other in self._table.sharing_atomics_with(attempt))
        return not (attempt.undo_cause or attempt.has_dependents or is_watched or shares_results)

    def _carry_out_one(self, atomic: Atomic, attempt: Attempt, reader: Reader, generation: int) -> tuple[int, int]:
        """None of the page is lost, or the worker could not have touched it."""
        offset = atomic.address % PAGE_BYTES
        page, span = atomic.address - offset, (offset, offset + atomic.size)
        bundles: dict[Bundle | None, object] = {}
        while True:
            with self._nodes.changed:
                self._nodes.check(generation)
                entries = self._table.needed(page, span)
                missing = [entry.bundle for entry in entries if entry.bundle and entry.bundle not in bundles]
                if not missing:
                    assemble(self._applier, self._scratch, entries, bundles, span)
                    word = self._scratch[offset : offset + atomic.size]
                    return self._commit(atomic, int.from_bytes(word.tobytes(), "little"), attempt, reader)
            bundles.update(self._nodes.fetch(missing, generation))

    def _commit(self, atomic: Atomic, found: int, attempt: Attempt, reader: Reader) -> tuple[int, int]:
        left = self._result_of(atomic.code, found, atomic.operand, atomic.expected)
        offset = atomic.address % PAGE_BYTES
        piece = pieces.plain(offset, left.to_bytes(atomic.size, "little"))
        attempt.note_atomics(atomic.address - offset, piece.span)
        if left != found:
            self._table.commit([(Change(atomic.address - offset, piece), None)], attempt, reader)
            self._nodes.changed.notify_all()
        return found, left
