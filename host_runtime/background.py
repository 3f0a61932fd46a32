"""Runs jobs beside their caller."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_AT_ONCE = min(32, (os.cpu_count() or 1) + 4)


class Background(Executor):
    """Each job has a thread of its own, so none is left idle.

    ThreadPoolExecutor refuses all work once the main thread has ended, though a script's other threads may go on.
    """

    def __init__(self) -> None:
        self._room = threading.Semaphore(_MOST_AT_ONCE)
        self._threads: list[threading.Thread] = []

    def submit(
        self, job: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        future: Future[_Result] = Future()

        def work() -> None:
            with self._room:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(job(*args, **kwargs))
                    except BaseException as error:
                        future.set_exception(error)

        thread = threading.Thread(target=work)
        thread.start()
        self._threads.append(thread)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if wait:
            for thread in self._threads:
                thread.join()
