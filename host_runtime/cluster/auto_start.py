"""Keeps the driver's threads from starting a Ray of their own, in a program that has called ray.shutdown().

After a shutdown, any call of Ray starts a new one with the defaults, which reach beyond this machine. To ask before
each call would leave a gap. The setting that turns this off is read at import, and would change the program's own calls
too. So the hook that all those calls go through is wrapped, and fails on our threads alone.
"""

from __future__ import annotations

import functools
import threading

import ray
from ray._private import auto_init_hook

from host_runtime.cluster.pool import THREAD_NAME

SHUT_DOWN = "Ray was shut down while the runtime was open"


@functools.cache
def forbid() -> None:
    start_if_needed = auto_init_hook.auto_init_ray

    def unless_ours() -> None:
        if threading.current_thread().name != THREAD_NAME:
            start_if_needed()  # type: ignore[no-untyped-call]
        elif not ray.is_initialized():
            raise ray.exceptions.RayError(SHUT_DOWN)

    auto_init_hook.auto_init_ray = unless_ours
