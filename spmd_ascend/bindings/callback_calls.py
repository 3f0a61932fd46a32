"""The methods of Runtime that queue Python functions on streams, and run them."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import cast

from host_runtime import interrupts
from spmd_ascend.bindings import call_values
from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import ExceptionInfo, Stream
from spmd_ascend.bindings.plain_values import integer

Function = Callable[[], object]
ExceptionCallback = Callable[[ExceptionInfo], object]


class CallbackCalls(Calls):
    def aclrtLaunchHostFunc(self, stream: Stream | None, function: Function) -> None:
        """Queues `function`, to run on a thread of the runtime's. What it raises is the cause of the stream's error."""
        _check_callable(function)
        with self._call() as host:
            self._start_thread_for(host.callbacks.host_function_thread_needed(self._handle(stream)))
            host.callbacks.launch_host_function(self._handle(stream), function)

    def _start_thread_for(self, handle: int) -> None:
        if handle:
            threading.Thread(target=self._run_host_functions, args=(handle,), daemon=True).start()

    def _run_host_functions(self, handle: int) -> None:
        while True:
            with self._host.call("aclrtLaunchHostFunc", tuple, is_step=True):
                function = self._host.callbacks.next_host_function(handle)
            if function is None:
                return
            self._run(function)

    def _run(self, function: object) -> None:
        if isinstance(function, tuple):  # an exception callback, with the handle of its aclrtExceptionInfo
            function = functools.partial(function[0], ExceptionInfo(function[1], self))
        raised = None
        with self._host.call("", tuple, is_step=True):
            self._host.callbacks.callback_starts()
        try:
            with interrupts.allowed():
                cast(Function, function)()
        except BaseException as error:
            raised = error
        with self._host.call("", tuple, is_step=True):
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

    def aclrtProcessHostFunc(self, milliseconds: int) -> None:
        """Runs one host function on this thread, after waiting at most that long for one."""
        with interrupts.deferred():
            with self._call() as host:
                limit = integer(milliseconds, "milliseconds")
                function = host.callbacks.next_subscribed_host_function(threading.get_ident(), limit)
            self._run(function)

    def aclrtSetExceptionInfoCallback(self, function: ExceptionCallback | None) -> None:
        """Sets the one function that hears of each task that fails. It runs on a thread of the runtime's."""
        if function is not None:
            _check_callable(function, "one argument")
        with self._call() as host:
            self._start_thread_for(host.exceptions.exception_thread_needed())
            host.exceptions.set_exception_callback(function)

    def aclrtExceptionInfoCallbackRegister(self, function: ExceptionCallback) -> None:
        """Adds a function that hears of each task that fails. It runs on a thread of the runtime's."""
        _check_callable(function, "one argument")
        with self._call() as host:
            self._start_thread_for(host.exceptions.exception_thread_needed())
            host.exceptions.register_exception_callback(function)

    def aclrtExceptionInfoCallbackUnregister(self, function: ExceptionCallback) -> None:
        """Removes a function that aclrtExceptionInfoCallbackRegister added."""
        with self._call() as host:
            host.exceptions.unregister_exception_callback(function)

    def aclrtRegStreamStateCallback(self, name: str, function: Callable[[Stream, int], object] | None) -> None:
        """Has `function(stream, state)` called after each stream is created, and before each is destroyed."""

        def tell(handle: int, state: int) -> None:
            assert function is not None
            function(Stream(handle, self), state)

        if function is not None:
            _check_callable(function, "two arguments")
        with self._call() as host:
            host.contexts.set_stream_state_callback(call_values.text(name, "name"), None if function is None else tell)


def _check_callable(function: object, arguments: str = "no arguments") -> None:
    if not callable(function):
        raise TypeError(f"the function must be callable with {arguments}, and is {function!r}")
