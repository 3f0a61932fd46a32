"""Workers that serve one checked Runtime after another, for the pytest plugin."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from host_runtime.checks.options import CheckOptions
from host_runtime.findings import Finding
from spmd_ascend.bindings import settings
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.machine import Placement, check_seed


class SharedMachine:
    def __init__(self, device: str | None, backend: str, workers: int | None) -> None:
        self._mode = replace(Mode.on(device), check=CheckOptions(), raises_findings=True)
        deployment = settings.deployment_for(self._mode, Placement(backend, workers))
        self._resources = contextlib.ExitStack()
        self._machine = self._resources.enter_context(settings.machine_for(self._mode.device, deployment))
        self._current: Runtime | None = None
        self._test_has_passed = False

    @property
    def is_in_use(self) -> bool:
        return self._current is not None

    @contextlib.contextmanager
    def runtime(self, seed: int | None) -> Iterator[Runtime]:
        mode = replace(self._mode, seed=check_seed(seed)).as_ordered()
        with contextlib.ExitStack() as stack:
            with settings.starting_workers():
                workers = self._machine.all_workers() if mode.seed is None else self._machine.one_worker(0)
                memory, pool = stack.enter_context(workers)
            runtime = Runtime._on(mode, memory, pool)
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

    def take_unraised(self) -> list[Finding]:
        """What has been found in a test that failed before it waited."""
        if self._current is None or self._current._host.closed:
            return []
        with self._current._locked():
            return self._current._take_unraised()

    def close(self) -> None:
        self._resources.close()
