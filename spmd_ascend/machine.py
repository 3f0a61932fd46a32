"""The workers and the memory that a run needs, for the command line and for Runtime alike."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral

from host_runtime.device import Device
from host_runtime.memory import Memory
from host_runtime.seeded_scheduler import MAX_SEED
from host_runtime.worker_pool import BACKENDS, OneWorker, WorkerPool
from spmd_ascend.compiler import support, toolchain
from workers.protocol import Setup


def check_seed(seed: int | None) -> int | None:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED):
        raise ValueError(f"seed is {seed!r}, and must be a whole number from 0 to {MAX_SEED}")
    return None if seed is None else int(seed)


def worker_count(workers: int | None, device: Device, seed: int | None) -> int:
    """A seeded run has one, so that nothing depends on their timing."""
    if workers is None:
        workers = min(len(os.sched_getaffinity(0)), device.cores)
    if isinstance(workers, bool) or not isinstance(workers, int) or not 1 <= workers <= device.cores:
        raise ValueError(f"workers is {workers!r}, and must be 1 to {device.cores}, the cores of {device.name}")
    return workers if seed is None else 1


class Machine:
    """Making one only begins its start-up, which goes on while the caller compiles."""

    def __init__(self, device: Device, backend: str, workers: int) -> None:
        if backend not in BACKENDS:
            raise ValueError(f"backend is {backend!r}, and must be {' or '.join(map(repr, BACKENDS))}")
        toolchain.find()
        self._device = device
        with contextlib.ExitStack() as stack:
            self.memory = stack.enter_context(contextlib.closing(Memory(device)))
            builder = stack.enter_context(ThreadPoolExecutor(1))
            self._engine = builder.submit(support.engine)
            builder.shutdown(wait=False)  # an idle thread would count as one that may yet end a kernel's wait
            self.pool = stack.enter_context(contextlib.closing(BACKENDS[backend](workers)))
            self._resources = stack.pop_all()

    def wait_until_ready(self) -> None:
        self.pool.connect(Setup(os.fsencode(self._engine.result()), self.memory.path))

    @contextlib.contextmanager
    def one_worker(self, index: int) -> Iterator[tuple[Memory, WorkerPool]]:
        """That worker alone, as good as new, with a memory of its own."""
        with (
            contextlib.closing(Memory(self._device)) as memory,
            contextlib.closing(OneWorker(self.pool, index)) as pool,
        ):
            pool.connect(Setup(os.fsencode(self._engine.result()), memory.path))
            yield memory, pool

    def close(self) -> None:
        self._resources.close()
