"""stress(), for Python functions."""

from __future__ import annotations

import contextlib
import os
import pickle
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from host_runtime.copied_back import CopiedBack
from host_runtime.errors import AclError
from host_runtime.memory import Memory
from host_runtime.worker_pool import WorkerPool
from spmd_ascend import profiles
from spmd_ascend.machine import Machine, Site, check_seed
from spmd_ascend.runtime import Runtime
from spmd_ascend.seed_sweep import MAX_PARALLEL, Sweep


@dataclass(frozen=True)
class Outcome:
    """What the function returned or raised under these seeds. `difference` is from the first outcome's copies."""

    seeds: list[int]
    result: object
    error: Exception | None
    difference: str = ""


def _fingerprint(value: object) -> Hashable:
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return repr(value)


def stress(
    function: Callable[[Runtime], object],
    seeds: int | Iterable[int] = 32,
    *,
    device: str | os.PathLike[str] = profiles.DEFAULT,
    backend: str = "ray",
    workers: int | None = None,
    timeout: float | None = None,
    address: str | None = None,
    nodes: int | None = None,
) -> list[Outcome]:
    """Calls `function` with a Runtime of each seed, from 1 on, and groups the seeds by outcome.

    Two outcomes are the same if the function returns or raises the same, and copies the same bytes back from GM. It
    runs on several threads at once, unless there is one worker. `Runtime(seed=...)` repeats a run.
    """
    chosen = [check_seed(seed) or 0 for seed in (range(1, seeds + 1) if isinstance(seeds, int) else seeds)]
    if not chosen:
        raise ValueError(f"seeds is {seeds!r}, which gives none")
    description = profiles.load(device)
    running: dict[int, Runtime] = {}

    def run(seed: int, slot: int, memory: Memory, pool: WorkerPool) -> tuple[Hashable, tuple[Outcome, CopiedBack]]:
        copied_back, result, error = CopiedBack(), None, None
        runtime = running[slot] = Runtime._for_this_thread(description, memory, pool, seed, timeout, copied_back)
        try:
            with runtime:
                result = function(runtime)
        except Exception as raised:
            error = raised
        raised_key = (
            (error.code, *(each.kind for each in error.findings)) if isinstance(error, AclError) else repr(error)
        )
        return (_fingerprint(result), raised_key, copied_back.key()), (Outcome([], result, error), copied_back)

    def stop() -> None:
        for runtime in list(running.values()):
            runtime._host.scheduler.end_waits()

    site = Site.choose(description, backend, workers, address, nodes, at_most=min(len(chosen), MAX_PARALLEL))
    with contextlib.closing(Machine(description, site)) as machine:
        groups = Sweep(machine, run).over(chosen, min(machine.count_workers(), len(chosen)), stop)
    outcomes = []
    for own, (outcome, copied_back) in groups:
        detail = copied_back.first_difference(groups[0][1][1])
        where = "".join(f", at {each.file}:{each.line}" for each in detail.stack[:1]) if detail else ""
        outcomes.append(replace(outcome, seeds=own, difference=detail.text + where if detail else ""))
    return outcomes
