"""Workers that serve one checked Runtime after another, for the pytest plugin."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from host_runtime.checks.options import CheckOptions
from host_runtime.host import Host
from spmd_ascend import profiles
from spmd_ascend.calls import PythonObserver
from spmd_ascend.machine import Machine, Site, check_seed
from spmd_ascend.runtime import Runtime


class SharedMachine:
    def __init__(self, device: str, backend: str, workers: int | None) -> None:
        self._device = profiles.load(device)
        self._machine = Machine(self._device, Site.choose(self._device, backend, workers))
        self._current: Runtime | None = None

    @contextlib.contextmanager
    def runtime(self, seed: int | None) -> Iterator[Runtime]:
        seed, observer = check_seed(seed), PythonObserver()
        observer.keeps_errors = True
        self._machine.count_workers()
        with self._machine.all_workers() if seed is None else self._machine.one_worker(0) as (memory, pool):
            host = Host(self._device, memory, pool, observer, seed=seed, check=CheckOptions())
            runtime = self._current = Runtime._on(host, observer, seed)
            try:
                yield runtime
            finally:
                self._current = None
                if not host.closed:
                    with host.call("close", tuple):
                        host.stop_launches()  # or an endless kernel would keep its worker from the next test
                runtime._shut_down()

    def finish_test(self) -> None:
        """Waits for all work, and raises what nobody has seen."""
        if self._current:
            self._current._finish()

    def close(self) -> None:
        self._machine.close()
