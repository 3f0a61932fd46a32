"""Divides a node's slice among its workers, and makes one result of theirs. To the host, the node is one worker."""

from __future__ import annotations

import math
from collections.abc import Sequence

from workers.protocol import ONE_NODE_FAULTS, LaunchSpec, Record, Slice, SliceResult

_LEAST_FOR_ATOMICS, _MOST_FOR_ATOMICS = 8, 64


def members_for(spec: LaunchSpec, workers: int, awaits_atomics: bool) -> int:
    """How many processes run the launch on a node with that many workers.

    A seed, the profiler and the checker's order between blocks each need all blocks in one. A launch that waits for the
    results of atomics gets more than one for each worker, so that some blocks compute while others wait.
    """
    if spec.seed is not None or spec.profile is not None or spec.orders_blocks:
        return 1
    if awaits_atomics and spec.is_spread and spec.has_atomics:
        workers = max(workers, min(2 * workers, _MOST_FOR_ATOMICS), _LEAST_FOR_ATOMICS)
    return min(workers, math.prod(spec.grid))


def divide(work: Slice, unfinished: Sequence[int]) -> list[Slice]:
    """For workers that have so many `unfinished` blocks. They draw new ones from the TeamState, as cores come free.

    Blocks that can wait hold exactly the slice's cores. Others run one at a time in each worker.
    """
    if work.spec.seed is not None:
        return [work]  # a seed has its own order of the blocks
    cores = list(unfinished)
    for _ in range(work.cores - sum(unfinished)):
        cores[cores.index(min(cores))] += 1
    least = 0 if work.spec.may_wait else 1
    shared = work._replace(spec=work.spec._replace(draws_blocks=True), blocks=(0, 0))
    return [shared._replace(cores=max(count, least)) for count in cores]


def _rank(fault: Record) -> tuple[bool, bool, int]:
    """As the host ranks them. A launch that must move to one node starts again, whatever else went wrong."""
    return fault.kind not in ONE_NODE_FAULTS, fault.kind == "interrupted", fault.block


def merge(runs: Sequence[Sequence[SliceResult]]) -> SliceResult:
    """Each worker has run once or twice. The checker's reports are left out."""
    results = [result for results in runs for result in results]
    latest = [results[-1] for results in runs]
    faults = [result.records[0] for result in results if result.faulted]
    waiting = [result for result in latest if result.unfinished] or latest
    return SliceResult(
        logical_nanoseconds=sum(result.logical_nanoseconds for result in results),
        started=sum(result.started for result in results),
        unfinished=sum(result.unfinished for result in latest),
        may_draw=False,
        progressed=any(result.progressed for result in results),
        quiet_windows=min(result.quiet_windows for result in waiting),
        polling=any(result.polling for result in latest),
        faulted=bool(faults),
        records=[min(faults, key=_rank)] if faults else [record for result in latest for record in result.records],
        warnings=[record for result in results for record in result.warnings],
        output=[text for result in results for text in result.output],
        checked=b"",
    )
