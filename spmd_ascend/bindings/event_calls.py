"""The methods of Runtime that order streams and host code. Arguments and results are the C functions'."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import cast

from host_runtime import interrupts
from host_runtime.aclrt import callbacks, events
from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import DevicePointer, Event, Notify, Stream
from spmd_ascend.bindings.plain_values import integer

Function = Callable[[], object]


class EventCalls(Calls):
    ACL_EVENT_SYNC, ACL_EVENT_TIME_LINE = events.SYNC, events.TIME_LINE
    ACL_EVENT_CAPTURE_STREAM_PROGRESS = events.CAPTURE_STREAM_PROGRESS
    ACL_EVENT_RECORDED_STATUS_NOT_READY, ACL_EVENT_RECORDED_STATUS_COMPLETE = 0, 1
    ACL_EVENT_WAIT_STATUS_COMPLETE, ACL_EVENT_WAIT_STATUS_NOT_READY = 0, 1
    ACL_STREAM_WAIT_VALUE_GEQ, ACL_STREAM_WAIT_VALUE_EQ, ACL_STREAM_WAIT_VALUE_AND, ACL_STREAM_WAIT_VALUE_NOR = range(4)
    ACL_CALLBACK_NO_BLOCK, ACL_CALLBACK_BLOCK = callbacks.NO_BLOCK, callbacks.BLOCK

    def aclrtCreateEvent(self) -> Event:
        with self._call() as host:
            return Event(host.events.aclrtCreateEvent(), self)

    def aclrtCreateEventWithFlag(self, flags: int) -> Event:
        with self._call() as host:
            return Event(host.events.aclrtCreateEventWithFlag(integer(flags, "flags")), self)

    def aclrtCreateEventExWithFlag(self, flags: int) -> Event:
        with self._call() as host:
            return Event(host.events.aclrtCreateEventExWithFlag(integer(flags, "flags")), self)

    def aclrtDestroyEvent(self, event: Event) -> None:
        with self._call() as host:
            host.events.aclrtDestroyEvent(self._handle(event, Event))

    def aclrtRecordEvent(self, event: Event, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.events.aclrtRecordEvent(self._handle(event, Event), self._handle(stream))

    def aclrtResetEvent(self, event: Event, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.events.aclrtResetEvent(self._handle(event, Event), self._handle(stream))

    def aclrtStreamWaitEvent(self, stream: Stream | None, event: Event) -> None:
        with self._call() as host:
            host.events.aclrtStreamWaitEvent(self._handle(stream), self._handle(event, Event))

    def aclrtStreamWaitEventWithTimeout(self, stream: Stream | None, event: Event, seconds: int) -> None:
        with self._call() as host:
            host.events.aclrtStreamWaitEventWithTimeout(
                self._handle(stream), self._handle(event, Event), integer(seconds, "seconds")
            )

    def aclrtSetOpWaitTimeout(self, seconds: int) -> None:
        with self._call() as host:
            host.events.aclrtSetOpWaitTimeout(integer(seconds, "seconds"))

    def aclrtQueryEventStatus(self, event: Event) -> int:
        """1 is complete."""
        with self._call() as host:
            return int(host.events.aclrtQueryEventStatus(self._handle(event, Event)))

    def aclrtQueryEventWaitStatus(self, event: Event) -> int:
        """0 is complete."""
        with self._call() as host:
            return int(host.events.aclrtQueryEventWaitStatus(self._handle(event, Event)))

    def aclrtSynchronizeEvent(self, event: Event) -> None:
        with self._wait() as host:
            host.events.aclrtSynchronizeEvent(self._handle(event, Event))

    def aclrtSynchronizeEventWithTimeout(self, event: Event, milliseconds: int) -> None:
        with self._wait() as host:
            host.events.aclrtSynchronizeEventWithTimeout(
                self._handle(event, Event), integer(milliseconds, "milliseconds")
            )

    def aclrtEventElapsedTime(self, start: Event, end: Event) -> float:
        """In milliseconds."""
        with self._call() as host:
            return host.events.aclrtEventElapsedTime(self._handle(start, Event), self._handle(end, Event))

    def aclrtCreateNotify(self, flags: int = 0) -> Notify:
        with self._call() as host:
            return Notify(host.signals.aclrtCreateNotify(integer(flags, "flags")), self)

    def aclrtDestroyNotify(self, notify: Notify) -> None:
        with self._call() as host:
            host.signals.aclrtDestroyNotify(self._handle(notify, Notify))

    def aclrtRecordNotify(self, notify: Notify, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.signals.aclrtRecordNotify(self._handle(notify, Notify), self._handle(stream))

    def aclrtWaitAndResetNotify(self, notify: Notify, stream: Stream | None = None, seconds: int = 0) -> None:
        with self._call() as host:
            host.signals.aclrtWaitAndResetNotify(
                self._handle(notify, Notify), self._handle(stream), integer(seconds, "seconds")
            )

    def aclrtValueWrite(self, word: DevicePointer, value: int, flag: int = 0, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.signals.aclrtValueWrite(
                self._word(word), integer(value, "value"), integer(flag, "flag"), self._handle(stream)
            )

    def aclrtValueWait(self, word: DevicePointer, value: int, flag: int = 0, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.signals.aclrtValueWait(
                self._word(word), integer(value, "value"), integer(flag, "flag"), self._handle(stream)
            )

    def _word(self, word: object) -> int:
        if not isinstance(word, DevicePointer):
            raise TypeError(f"the word must be a pointer from aclrtMalloc, and is {word!r}")
        self._check_owner(word, "the word")
        return word.address

    def aclrtLaunchHostFunc(self, stream: Stream | None, function: Function) -> None:
        """What `function` raises fails its task, and is the cause of the stream's error."""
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
            self._host.callbacks.callback_signals()  # or it may, for all that can be seen of Python code
        try:
            with interrupts.allowed():
                cast(Function, function)()
        except BaseException as error:
            raised = error
        with self._host.call("", tuple):
            self._host.callbacks.callback_returned(raised)
        if isinstance(raised, KeyboardInterrupt):
            raise raised

    def aclrtSubscribeReport(self, thread: int, stream: Stream | None = None) -> None:
        """`thread` is the `ident` of a threading.Thread."""
        with self._call() as host:
            host.callbacks.aclrtSubscribeReport(integer(thread, "thread"), self._handle(stream))

    def aclrtUnSubscribeReport(self, thread: int, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.callbacks.aclrtUnSubscribeReport(integer(thread, "thread"), self._handle(stream))

    def aclrtLaunchCallback(self, function: Function, block_type: int, stream: Stream | None = None) -> None:
        _check_callable(function)
        with self._call() as host:
            host.callbacks.launch_callback(function, integer(block_type, "block_type"), self._handle(stream))

    def aclrtProcessReport(self, milliseconds: int) -> None:
        """Runs one callback."""
        with interrupts.deferred():
            with self._call() as host:
                function = host.callbacks.next_report(threading.get_ident(), integer(milliseconds, "milliseconds"))
            self._run(function)


def _check_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"the function must be callable with no arguments, and is {function!r}")
