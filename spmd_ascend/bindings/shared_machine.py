"""Workers that serve one checked Runtime after another, for the pytest plugin."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from host_runtime.checks.options import CheckOptions
from spmd_ascend.bindings.calls import PythonObserver
from spmd_ascend.bindings.runtime import Runtime, load_device
from spmd_ascend.machine import Deployment, Machine, check_seed


class SharedMachine:
    def __init__(self, device: str | None, backend: str, workers: int | None) -> None:
        self._device, self._device_is_chosen = load_device(device), device is not None
        self._machine = Machine(self._device, Deployment.choose(self._device, backend, workers))
        self._current: Runtime | None = None
        self._test_has_passed = False

    @property
    def is_in_use(self) -> bool:
        return self._current is not None

    @contextlib.contextmanager
    def runtime(self, seed: int | None) -> Iterator[Runtime]:
        seed, observer = check_seed(seed), PythonObserver(CheckOptions())
        self._machine.count_workers()
        with self._machine.all_workers() if seed is None else self._machine.one_worker(0) as (memory, pool):
            runtime = Runtime._on(self._device, self._device_is_chosen, memory, pool, observer, seed)
            self._current, self._test_has_passed = runtime, False
            try:
                yield runtime
                if self._test_has_passed:
                    runtime._finish()  # other fixtures may have launched more as they were torn down
            finally:
                self._current = None
                if not runtime._host.closed:
                    with runtime._call("close"):
                        runtime._stop_launches()  # or an endless kernel would keep its worker from the next test
                runtime._shut_down()

    def finish_test(self) -> None:
        """Waits for all work, and raises what nobody has seen."""
        if self._current:
            self._current._finish()
            self._test_has_passed = True

    def close(self) -> None:
        self._machine.close()
