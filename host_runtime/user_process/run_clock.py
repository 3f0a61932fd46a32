"""The time that `--timeout` limits."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator


class RunClock:
    """Real seconds, less those in which the emulator built kernels or started workers for a script's processes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._counted, self._running_since = 0.0, time.monotonic()

    def now(self) -> float:
        with self._lock:
            return self._counted + (0 if self._holders else time.monotonic() - self._running_since)

    def stop(self) -> None:
        with self._lock:
            if not self._holders:
                self._counted += time.monotonic() - self._running_since
            self._holders += 1

    def start(self) -> None:
        """It goes on once each `stop` has had its `start`."""
        with self._lock:
            self._holders -= 1
            self._running_since = time.monotonic()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()
