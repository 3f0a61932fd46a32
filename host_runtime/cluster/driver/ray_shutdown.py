"""Protects our threads when a user's program, which is its own Ray driver, calls ray.shutdown().

There are two dangers. Ray has no hook for either, so this module wraps two of Ray's own functions.

1. If Ray shuts down while one of our threads is inside a call of Ray, that call may hang or end the whole process. So
   the wrapped `disconnect` first tells our threads to stop using Ray, and waits until they have.
2. After a shutdown, any call of Ray starts a new Ray with the default settings, which contact addresses beyond this
   machine. The setting that prevents this is read when Ray is imported, and would change the program's own calls too.
   So the wrapped `auto_init_ray` raises an error on our threads, and works as before on all others.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator

import ray
from ray._private import auto_init_hook, worker

from host_runtime.cluster.options import THREAD_NAME

SHUT_DOWN = "Ray was shut down while the runtime was open"

_PATIENCE_S = 30


class Connection:
    """This process's use of one Ray, from ray.init to ray.shutdown. `on_end` is called at the shutdown."""

    def __init__(self) -> None:
        self.on_end: set[Callable[[], None]] = set()
        self._changed = threading.Condition()
        self._users = 0
        self._has_ended = False

    @contextlib.contextmanager
    def held(self) -> Iterator[bool]:
        """Whether Ray may still be called. If so, a shutdown waits for the end of the block."""
        with self._changed:
            self._users += 1
            is_open = not self._has_ended
        try:
            yield is_open
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._has_ended = True
        for listener in list(self.on_end):
            listener()
        with self._changed:
            self._changed.wait_for(lambda: not self._users, _PATIENCE_S)


@functools.cache
def connection() -> Connection:
    """The connection to the Ray that is running now."""
    _wrap_ray()
    return Connection()


@functools.cache
def _wrap_ray() -> None:
    start_if_needed, disconnect = auto_init_hook.auto_init_ray, worker.disconnect

    def start_unless_on_our_thread() -> None:
        if threading.current_thread().name != THREAD_NAME:
            start_if_needed()  # type: ignore[no-untyped-call]
        elif not ray.is_initialized():
            raise ray.exceptions.RayError(SHUT_DOWN)

    def disconnect_after_our_threads(exiting_interpreter: bool = False) -> None:
        connection().end()
        connection.cache_clear()
        disconnect(exiting_interpreter)  # type: ignore[no-untyped-call]

    auto_init_hook.auto_init_ray, worker.disconnect = start_unless_on_our_thread, disconnect_after_our_threads
    os.register_at_fork(after_in_child=connection.cache_clear)  # a child has none of the threads
