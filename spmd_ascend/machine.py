"""The workers and the memory that a run needs, for the command line and for Runtime alike."""

from __future__ import annotations

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

from host_runtime.device import Device
from host_runtime.memory import Memory
from host_runtime.worker_pool import BACKENDS
from spmd_ascend.compiler import support, toolchain
from workers.protocol import Setup


def worker_count(workers: int | None, device: Device) -> int:
    if workers is None:
        return min(len(os.sched_getaffinity(0)), device.cores)
    if isinstance(workers, bool) or not isinstance(workers, int) or not 1 <= workers <= device.cores:
        raise ValueError(f"workers is {workers!r}, and must be 1 to {device.cores}, the cores of {device.name}")
    return workers


class Machine:
    """Making one only begins its start-up, which goes on while the caller compiles."""

    def __init__(self, device: Device, backend: str, workers: int | None) -> None:
        if backend not in BACKENDS:
            raise ValueError(f"backend is {backend!r}, and must be {' or '.join(map(repr, BACKENDS))}")
        count = worker_count(workers, device)
        toolchain.find()
        with contextlib.ExitStack() as stack:
            self.memory = stack.enter_context(contextlib.closing(Memory(device)))
            builder = stack.enter_context(ThreadPoolExecutor(1))
            self._engine = builder.submit(support.engine)
            builder.shutdown(wait=False)  # an idle thread would count as one that may yet end a kernel's wait
            self.pool = stack.enter_context(contextlib.closing(BACKENDS[backend](count)))
            self._resources = stack.pop_all()

    def wait_until_ready(self) -> None:
        self.pool.connect(Setup(os.fsencode(self._engine.result()), self.memory.path))

    def close(self) -> None:
        self._resources.close()
