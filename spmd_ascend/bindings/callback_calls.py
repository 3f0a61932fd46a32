"""The methods of Runtime that queue Python functions on streams, and run them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import cast

from host_runtime import interrupts
from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import Stream
from spmd_ascend.bindings.plain_values import integer

Function = Callable[[], object]


class CallbackCalls(Calls):
    def aclrtLaunchHostFunc(self, stream: Stream | None, function: Function) -> None:
        """Queues `function`, to run on a thread of the runtime's. What it raises is the cause of the stream's error."""
        _check_callable(function)
        with self._call() as host:
            if handle := host.callbacks.host_function_thread_needed(self._handle(stream)):
                threading.Thread(target=self._run_host_functions, args=(handle,), daemon=True).start()
            host.callbacks.launch_host_function(self._handle(stream), function)

    def _run_host_functions(self, stream: int) -> None:
        while True:
            with self._host.call("aclrtLaunchHostFunc", tuple):
                function = self._host.callbacks.next_host_function(stream)
            if function is None:
                return
            self._run(function)

    def _run(self, function: object) -> None:
        raised = None
        with self._host.call("", tuple):
            # Python code is not instrumented, so assume that it tells other threads how far its stream has got.
            self._host.callbacks.callback_signals()
        try:
            with interrupts.allowed():
                cast(Function, function)()
        except BaseException as error:
            raised = error
        with self._host.call("", tuple):
            self._host.callbacks.callback_returned(raised)
        if isinstance(raised, KeyboardInterrupt):
            raise raised

    def aclrtLaunchCallback(self, function: Function, block_type: int, stream: Stream | None = None) -> None:
        """Queues `function` for the subscribed thread. With ACL_CALLBACK_BLOCK, the stream waits for it."""
        _check_callable(function)
        with self._call() as host:
            host.callbacks.launch_callback(function, integer(block_type, "block_type"), self._handle(stream))

    def aclrtProcessReport(self, milliseconds: int) -> None:
        """Runs one callback on this thread, after waiting at most that long for one."""
        with interrupts.deferred():
            with self._call() as host:
                function = host.callbacks.next_report(threading.get_ident(), integer(milliseconds, "milliseconds"))
            self._run(function)


def _check_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"the function must be callable with no arguments, and is {function!r}")
