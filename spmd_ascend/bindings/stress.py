"""stress(), for Python functions."""

from __future__ import annotations

import contextlib
import contextvars
import itertools
import numbers
import os
import pickle
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from host_runtime.errors import AclError, SetupError
from host_runtime.gm.memory import Memory
from host_runtime.pools.pool import WorkerPool
from host_runtime.streams.copied_back import CopiedBack
from spmd_ascend.bindings.calls import PythonObserver
from spmd_ascend.bindings.runtime import Runtime, check_timeout, load_device
from spmd_ascend.machine import Deployment, Machine, check_seed
from spmd_ascend.seed_sweep import MAX_PARALLEL, Sweep

_MAX_SEEDS = 1_000_000


@dataclass(frozen=True)
class SeedGroup:
    """Seeds that had the same outcome, and what the function returned or raised under them.

    `difference` says where the bytes that they copied back from GM first differ from those of the first group.
    """

    seeds: list[int]
    result: object
    error: Exception | None
    difference: str = ""


def _fingerprint(value: object) -> Hashable:
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return repr(value)


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, numbers.Integral) and not isinstance(seeds, bool):
        seeds = range(1, int(seeds) + 1)
    if not isinstance(seeds, Iterable) or isinstance(seeds, str | bytes):
        raise TypeError(f"seeds is {seeds!r}, and must be a count or a list of seeds")
    listed = list(itertools.islice(seeds, _MAX_SEEDS + 1))
    if not 1 <= len(listed) <= _MAX_SEEDS:
        raise ValueError(f"seeds gives {'too many' if listed else 'none'}, and must give 1 to {_MAX_SEEDS}")
    if None in listed:
        raise ValueError("seeds has None, and each must be a whole number")
    return [check_seed(seed) or 0 for seed in listed]


def stress(
    function: Callable[[Runtime], object],
    seeds: int | Iterable[int] = 32,
    *,
    device: str | os.PathLike[str] | None = None,
    backend: str = "ray",
    workers: int | None = None,
    timeout: float | None = None,
    address: str | None = None,
    nodes: int | None = None,
) -> list[SeedGroup]:
    """Calls `function` with a Runtime of each seed, from 1 on, and groups the seeds by outcome.

    Two outcomes are the same if the function returns or raises the same, and copies the same bytes back from GM. It
    runs on several threads at once, unless there is one worker. `Runtime(seed=...)` repeats a run.
    A failure of the emulator itself, such as a lost worker, is no outcome: it is raised.
    """
    if not callable(function):
        raise TypeError(f"function is {function!r}, and must be callable with a Runtime")
    chosen, description = _seeds(seeds), load_device(device)
    check_timeout(timeout)
    callers_context = contextvars.copy_context()
    running: dict[int, Runtime] = {}

    def run(seed: int, slot: int, memory: Memory, pool: WorkerPool) -> tuple[Hashable, tuple[SeedGroup, CopiedBack]]:
        return callers_context.copy().run(run_here, seed, slot, memory, pool)

    def run_here(
        seed: int, slot: int, memory: Memory, pool: WorkerPool
    ) -> tuple[Hashable, tuple[SeedGroup, CopiedBack]]:
        copied_back, result, error = CopiedBack(), None, None
        observer = PythonObserver(copied=lambda call, before, at, rows: copied_back.add(call, before, memory, at, rows))
        runtime = running[slot] = Runtime._on(description, device is not None, memory, pool, observer, seed, timeout)
        try:
            with runtime:
                result = function(runtime)
        except SetupError:
            raise
        except Exception as raised:
            error = raised
        if observer.own_failure:
            raise observer.own_failure
        raised_key = (
            (error.code, *(finding.kind for finding in error.findings)) if isinstance(error, AclError) else repr(error)
        )
        return (_fingerprint(result), raised_key, copied_back.key()), (SeedGroup([], result, error), copied_back)

    def stop() -> None:
        for runtime in list(running.values()):
            runtime._host.scheduler.end_waits()

    deployment = Deployment.choose(
        description, backend, workers, address, nodes, at_most=min(len(chosen), MAX_PARALLEL)
    )
    with contextlib.closing(Machine(description, deployment)) as machine:
        groups = Sweep(machine, run).over(chosen, min(machine.count_workers(), len(chosen)), stop)
    _, (_, first_copies) = groups[0]
    return [
        replace(group, seeds=its_seeds, difference=_difference(copies, first_copies))
        for its_seeds, (group, copies) in groups
    ]


def _difference(copies: CopiedBack, reference: CopiedBack) -> str:
    detail = copies.first_difference(reference)
    if detail is None:
        return ""
    if not detail.stack:
        return detail.text
    return f"{detail.text}, at {detail.stack[0].file}:{detail.stack[0].line}"
