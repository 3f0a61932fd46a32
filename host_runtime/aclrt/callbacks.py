"""Host code that streams run: host functions on threads of the runtime's, and callbacks on the program's own.

The code is in the user's program, so only that can call it. Its threads take the next call with `next_host_function` or
`aclrtProcessReport`, and say when it has returned. What they take is opaque here.
"""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from host_runtime.aclrt.state import RuntimeState, nanoseconds
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail, Finding
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Step, Stream, Task, TaskRunner
from host_runtime.streams.waiters import Waiter

NO_BLOCK, BLOCK = 0, 1
_MAX_SUBSCRIBERS = 1024


@dataclass(eq=False)
class _CallbackThread:
    """A thread that runs callbacks or host functions. One that the runtime has started waits on `arrival`.

    A thread of the program's takes them with the call `pump`.
    """

    arrival: threading.Condition | None = None
    pump: str = ""
    streams: set[Stream] = field(default_factory=set)
    queued: dict[Callback, None] = field(default_factory=dict)
    due: deque[Callback] = field(default_factory=deque)
    is_gone: bool = False


class Callback(Task):
    seen_by_host = runs_host_code = True

    def __init__(self, scheduler: Scheduler, runner: _CallbackThread, code: object, blocks: bool) -> None:
        self._scheduler, self._runner, self.code, self._blocks = scheduler, runner, code, blocks
        self._is_due = self.returned = False
        self.error: AclError | None = None

    def bind(self) -> None:
        self._runner.queued[self] = None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        if self._runner.is_gone:
            self.skip()
        if not self._is_due:
            self._is_due = True
            del self._runner.queued[self]
            self._runner.due.append(self)
            if self._runner.arrival:
                self._scheduler.deadlock_finder.callbacks[self] = None
                self._scheduler.host_function_started(self)
                self._runner.arrival.notify()
        if self.error:
            raise self.error
        return Step.DONE if self.returned or not self._blocks else Step.BLOCKED

    def leave(self, finished: bool) -> None:
        self._runner.queued.pop(self, None)
        if not finished and self in self._runner.due:
            self._runner.due.remove(self)
            self._scheduler.deadlock_finder.callbacks.pop(self, None)

    def skip(self) -> None:
        self.leave(finished=False)
        self._scheduler.deadlock_finder.callbacks.pop(self, None)
        self._is_due = self.returned = True

    def explain(self) -> list[Detail]:
        is_due = self in self._runner.due
        why = f"its thread does not call {self._runner.pump}" if is_due else "it has not returned"
        return [self.call.detail(f"waiting: {self.stream} for the callback of {self.call.name}, but {why}")]


class _ReportWaiter(Waiter):
    def __init__(self, call: Call, runner: _CallbackThread) -> None:
        super().__init__(call)
        self._runner = runner

    def reached(self) -> bool:
        return bool(self._runner.due) or not self._runner.streams

    def streams(self) -> Sequence[Stream]:
        first = next(iter(self._runner.queued), None)
        return [first.stream] if first else ()


class _Subscriptions:
    """The program's threads that take the callbacks, or else the host functions, of some streams."""

    def __init__(self, state: RuntimeState, pump: str) -> None:
        self._state, self._pump = state, pump
        self.by_thread: dict[int, _CallbackThread] = {}
        self.thread_of: dict[Stream, int] = {}

    def runner_of(self, stream: Stream) -> _CallbackThread | None:
        return self.by_thread[self.thread_of[stream]] if stream in self.thread_of else None

    def subscribe(self, thread: int, stream: Stream) -> None:
        runner = self.by_thread.get(thread, _CallbackThread(pump=self._pump))
        if stream in self.thread_of:
            why = "the stream already has a thread for its callbacks"
        elif any(other.context.chip is not stream.context.chip for other in runner.streams):
            why = "the thread already serves a stream of another device"
        elif thread not in self.by_thread and len(self.by_thread) >= _MAX_SUBSCRIBERS:
            why = f"at most {_MAX_SUBSCRIBERS} threads may be subscribed"
        else:
            runner.streams.add(stream)
            self.by_thread[thread], self.thread_of[stream] = runner, thread
            return
        raise refusal(Code.ACL_ERROR_RT_THREAD_SUBSCRIBE, why)

    def unsubscribe(self, thread: int, stream: Stream) -> None:
        if self.thread_of.get(stream) != thread:
            raise refusal(Code.ACL_ERROR_RT_THREAD_SUBSCRIBE, "that thread is not subscribed to the stream")
        del self.thread_of[stream]
        self.by_thread[thread].streams.remove(stream)
        if not self.by_thread[thread].streams:
            del self.by_thread[thread]
        self._state.scheduler.nudge()

    def wait_until_due(self, thread: int, timeout: int) -> _CallbackThread:
        """A correct program calls this in a loop even while unsubscribed. So that, and a timeout, are no findings."""
        self._state.check_caller()
        if timeout == 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the timeout is 0 ms, and must be -1 or positive")
        limit, runner = nanoseconds(timeout), self.by_thread.get(thread)
        if runner is None:
            raise AclError(Code.ACL_ERROR_RT_THREAD_SUBSCRIBE, [Finding("acl", "this thread is not subscribed")])
        self._state.scheduler.wait(_ReportWaiter(self._state.thread.call, runner), limit)
        if not runner.due:
            raise AclError(Code.ACL_ERROR_RT_REPORT_TIMEOUT, [Finding("timeout", "no callback came due")])
        return runner


class Callbacks:
    def __init__(self, state: RuntimeState) -> None:
        self._state, self._scheduler = state, state.scheduler
        self._own_runners: dict[int, _CallbackThread] = {}
        """The runtime's threads, by the handle of the stream or the graph that each serves."""
        self._for_callbacks = _Subscriptions(state, "aclrtProcessReport")
        self._for_host_functions = _Subscriptions(state, "aclrtProcessHostFunc")
        self._subscribed_ever: set[_CallbackThread] = set()
        state.stream_ended.append(self._stream_ended)

    def close(self) -> None:
        """No thread is left to run them, so streams go past their host functions and callbacks."""
        for runner in [*self._own_runners.values(), *self._subscribed_ever]:
            runner.is_gone = True
        for handle in list(self._own_runners):
            self.end_own_thread(handle)
        for callback in list(self._scheduler.deadlock_finder.callbacks):
            if isinstance(callback, Callback) and callback.stream.context.process is self._state.process:
                callback.skip()
        for stream in self._state.own_busy_streams():
            self._scheduler.wake(stream)

    def _stream_ended(self, stream: Stream) -> None:
        self.end_own_thread(stream.handle)
        for subscriptions in (self._for_callbacks, self._for_host_functions):
            if stream in subscriptions.thread_of:
                subscriptions.unsubscribe(subscriptions.thread_of[stream], stream)

    # The runtime's own threads

    def own_thread_needed(self, handle: int) -> int:
        """If there is no thread for that handle yet, the handle, with which the caller must start one. Otherwise 0."""
        if handle in self._own_runners:
            return 0
        self._own_runners[handle] = _CallbackThread(threading.Condition(self._scheduler.lock))
        return handle

    def end_own_thread(self, handle: int) -> None:
        if (runner := self._own_runners.pop(handle, None)) and runner.arrival:
            runner.arrival.notify()

    def on_own_thread(self, handle: int, code: object) -> Callback:
        return Callback(self._scheduler, self._own_runners[handle], code, blocks=True)

    def next_host_function(self, handle: int) -> object | None:
        """Waits for the next function of the thread with that handle. None means that the thread must end."""
        runner = self._own_runners.get(handle)
        if runner is None:
            return None
        assert runner.arrival is not None
        self._scheduler.deadlock_finder.idle_threads += 1
        runner.arrival.wait_for(lambda: runner.due or handle not in self._own_runners)
        self._scheduler.deadlock_finder.idle_threads -= 1
        if not runner.due or runner.is_gone:
            return None
        thread, stream = self._state.thread, runner.due[0].stream
        thread.runs_host_functions, thread.context = stream is not self._state.exception_stream, stream.context
        return self._take(runner)

    def _take(self, runner: _CallbackThread) -> object:
        callback = runner.due.popleft()
        self._state.thread.callbacks.append(callback)
        self._scheduler.deadlock_finder.callbacks[callback] = threading.get_ident()
        return callback.code

    def callback_starts(self) -> None:
        """This thread is about to run the callback that it took last."""
        if (callback := self._state.thread.callbacks[-1]).runs_host_code:
            for tool in self._scheduler.tools:
                tool.callback_started(callback, self._state.thread.call)

    def holding_callback(self) -> Task | None:
        """The callback that this thread is running, if its stream waits for it."""
        running = self._state.thread.callbacks
        return running[-1] if running and not running[-1].stream.has_passed(running[-1].number) else None

    def callback_returned(self, raised: BaseException | None = None) -> None:
        """The callback that this thread took last has returned, or has raised."""
        callback = self._state.thread.callbacks.pop()
        assert isinstance(callback, Callback)
        callback.returned = True
        self._scheduler.deadlock_finder.callbacks.pop(callback, None)
        for tool in self._scheduler.tools:
            tool.callback_returned(callback, self._state.thread.call)
        if isinstance(raised, AclError) and not callback.runs_host_code:
            callback.error = raised
        elif raised:
            message = f"the function of {callback.call.name} raised {raised!r}"
            callback.error = AclError(
                Code.ACL_ERROR_RT_INTERNAL_ERROR, [Finding("fault", message, [callback.call.detail("queued at")])]
            )
            callback.error.__cause__ = raised
        if callback.stream.tasks and callback.stream.tasks[0] is callback:
            self._scheduler.wake(callback.stream)
        elif callback.error:
            callback.stream.error = callback.error
        self._scheduler.nudge()

    # Host functions

    def _served_handle(self, stream: Stream) -> int:
        """A graph has a thread of its own, because it may outlive the streams that it was recorded on."""
        return stream.recorder.handle if stream.recorder else stream.handle

    def host_function_thread_needed(self, handle: int) -> int:
        """As `own_thread_needed`, for the next host function on that stream."""
        stream = self._state.stream(handle)
        if stream in self._for_host_functions.thread_of:
            return 0
        return self.own_thread_needed(self._served_handle(stream))

    def launch_host_function(self, handle: int, code: object) -> None:
        stream = self._state.stream(handle)
        runner = self._for_host_functions.runner_of(stream) or self._own_runners[self._served_handle(stream)]
        self._submit(stream, runner, code, blocks=True)

    def _submit(self, stream: Stream, runner: _CallbackThread, code: object, blocks: bool) -> None:
        if stream.handle in self._own_runners and stream in self._for_callbacks.thread_of:
            self._state.warn("the manual forbids host functions and callbacks on one stream")
        if runner.pump:
            self._subscribed_ever.add(runner)
        self._state.submit(stream, functools.partial(Callback, self._scheduler, runner, code, blocks))

    def aclrtSubscribeHostFunc(self, thread: int, handle: int) -> None:
        self._for_host_functions.subscribe(thread, self._created_stream(handle))

    def aclrtUnSubscribeHostFunc(self, thread: int, handle: int) -> None:
        self._for_host_functions.unsubscribe(thread, self._created_stream(handle))

    def _created_stream(self, handle: int) -> Stream:
        if not handle:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the stream is null")
        return self._state.stream(handle)

    def next_subscribed_host_function(self, thread: int, timeout: int) -> object:
        return self._take(self._for_host_functions.wait_until_due(thread, timeout))

    # Callbacks

    def aclrtSubscribeReport(self, thread: int, handle: int) -> None:
        self._for_callbacks.subscribe(thread, self._state.stream(handle))

    def aclrtUnSubscribeReport(self, thread: int, handle: int) -> None:
        self._for_callbacks.unsubscribe(thread, self._state.stream(handle))

    def launch_callback(self, code: object, block_type: int, handle: int) -> None:
        stream = self._state.stream(handle)
        if block_type not in (NO_BLOCK, BLOCK):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{block_type} is not an aclrtCallbackBlockType")
        runner = self._for_callbacks.runner_of(stream)
        if runner is None:
            message = "no thread is subscribed to the stream: call aclrtSubscribeReport first"
            raise refusal(Code.ACL_ERROR_RT_STREAM_NO_CB_REG, message)
        self._submit(stream, runner, code, blocks=block_type == BLOCK)

    def next_report(self, thread: int, timeout: int) -> object:
        return self._take(self._for_callbacks.wait_until_due(thread, timeout))
