"""Host code that streams run: host functions on threads of the runtime's, and callbacks on the program's own.

The code is in the user's program, so only that can call it. Its threads take the next call with `next_host_function` or
`aclrtProcessReport`, and say when it has returned. What they take is opaque here.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from host_runtime.aclrt.state import RuntimeState, nanoseconds
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail, Finding
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.tasks import Call, Step, Stream, Task, TaskRunner
from host_runtime.streams.waiters import Waiter

NO_BLOCK, BLOCK = 0, 1
_MAX_SUBSCRIBERS = 1024


@dataclass(eq=False)
class _CallbackThread:
    """A thread that runs callbacks or host functions. One that the runtime has started waits on `arrival`."""

    arrival: threading.Condition | None = None
    streams: set[Stream] = field(default_factory=set)
    queued: dict[_Callback, None] = field(default_factory=dict)
    due: deque[_Callback] = field(default_factory=deque)


class _Callback(Task):
    seen_by_host = True

    def __init__(self, scheduler: Scheduler, runner: _CallbackThread, code: object, blocks: bool) -> None:
        self._scheduler, self._runner, self.code, self._blocks = scheduler, runner, code, blocks
        self._is_due = self.returned = False
        self.error: AclError | None = None
        runner.queued[self] = None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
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
        why = "its thread does not call aclrtProcessReport" if self in self._runner.due else "it has not returned"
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


class _RunningCallbacks(threading.local):
    def __init__(self) -> None:
        self.callbacks: list[_Callback] = []


class Callbacks:
    def __init__(self, state: RuntimeState) -> None:
        self._state, self._scheduler = state, state.scheduler
        self._own_runners: dict[int, _CallbackThread] = {}
        """The threads for host functions, by the handle of their stream."""
        self._subscribers: dict[int, _CallbackThread] = {}
        """The program's threads that have subscribed to callbacks, by their id."""
        self._subscriber_of: dict[Stream, int] = {}
        self._running = _RunningCallbacks()
        state.stream_ended.append(self._stream_ended)

    def close(self) -> None:
        for runner in list(self._own_runners.values()):
            self._stream_ended(*runner.streams)

    def program_ended(self) -> None:
        """No thread is left to run them, so streams go past their host functions and callbacks."""
        for stream in self._state.all_streams():
            for task in stream.tasks:
                if isinstance(task, _Callback):
                    task.skip()
            self._scheduler.wake(stream)

    def _stream_ended(self, stream: Stream) -> None:
        if (runner := self._own_runners.pop(stream.handle, None)) and runner.arrival:
            runner.streams.clear()
            runner.arrival.notify()
        if stream in self._subscriber_of:
            self._unsubscribe(stream)

    # Host functions

    def host_function_thread_needed(self, handle: int) -> int:
        """If the stream has no such thread yet, its handle, with which the caller must start one. Otherwise 0."""
        stream = self._state.stream(handle)
        if stream.handle in self._own_runners:
            return 0
        self._own_runners[stream.handle] = _CallbackThread(threading.Condition(self._scheduler.lock), {stream})
        return stream.handle

    def launch_host_function(self, handle: int, code: object) -> None:
        stream = self._state.stream(handle)
        self._warn_if_mixed(stream)
        self._scheduler.check_accepts(stream)
        self._state.submit(stream, _Callback(self._scheduler, self._own_runners[stream.handle], code, blocks=True))

    def next_host_function(self, handle: int) -> object | None:
        """Waits for the stream's next host function. None means that the stream is gone."""
        self._state.thread.runs_host_functions = True
        runner = self._own_runners.get(handle)
        if runner is None:
            return None
        assert runner.arrival is not None
        self._scheduler.deadlock_finder.idle_threads += 1
        runner.arrival.wait_for(lambda: runner.due or not runner.streams)
        self._scheduler.deadlock_finder.idle_threads -= 1
        return self._take(runner) if runner.due else None

    def _take(self, runner: _CallbackThread) -> object:
        callback = runner.due.popleft()
        self._running.callbacks.append(callback)
        self._scheduler.deadlock_finder.callbacks[callback] = threading.get_ident()
        return callback.code

    def callback_signals(self) -> None:
        """The running callback may tell the program's other threads that its stream has got this far."""
        callback = self._running.callbacks[-1]
        self._state.host_learned([callback.stream], [callback])

    def holding_callback(self) -> Task | None:
        """The callback that this thread is running, if its stream waits for it."""
        last = self._running.callbacks[-1] if self._running.callbacks else None
        return last if last and not last.stream.has_passed(last.number) else None

    def callback_returned(self, raised: BaseException | None = None) -> None:
        """The callback that this thread took last has returned, or has raised."""
        callback = self._running.callbacks.pop()
        callback.returned = True
        del self._scheduler.deadlock_finder.callbacks[callback]
        if raised:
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

    def _warn_if_mixed(self, stream: Stream) -> None:
        if stream.handle in self._own_runners and stream in self._subscriber_of:
            self._state.warn("the manual forbids host functions and callbacks on one stream")

    # Callbacks

    def aclrtSubscribeReport(self, thread: int, handle: int) -> None:
        stream = self._state.stream(handle)
        runner = self._subscribers.get(thread, _CallbackThread())
        if stream in self._subscriber_of:
            why = "the stream already has a thread for its callbacks"
        elif any(other.context.chip is not stream.context.chip for other in runner.streams):
            why = "the thread already serves a stream of another device"
        elif thread not in self._subscribers and len(self._subscribers) >= _MAX_SUBSCRIBERS:
            why = f"at most {_MAX_SUBSCRIBERS} threads may be subscribed"
        else:
            runner.streams.add(stream)
            self._subscribers[thread], self._subscriber_of[stream] = runner, thread
            return
        raise refusal(Code.ACL_ERROR_RT_THREAD_SUBSCRIBE, why)

    def aclrtUnSubscribeReport(self, thread: int, handle: int) -> None:
        stream = self._state.stream(handle)
        if self._subscriber_of.get(stream) != thread:
            raise refusal(Code.ACL_ERROR_RT_THREAD_SUBSCRIBE, "that thread is not subscribed to the stream")
        self._unsubscribe(stream)

    def _unsubscribe(self, stream: Stream) -> None:
        thread = self._subscriber_of.pop(stream)
        self._subscribers[thread].streams.remove(stream)
        if not self._subscribers[thread].streams:
            del self._subscribers[thread]
        self._scheduler.nudge()

    def launch_callback(self, code: object, block_type: int, handle: int) -> None:
        stream = self._state.stream(handle)
        if block_type not in (NO_BLOCK, BLOCK):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{block_type} is not an aclrtCallbackBlockType")
        if stream not in self._subscriber_of:
            message = "no thread is subscribed to the stream: call aclrtSubscribeReport first"
            raise refusal(Code.ACL_ERROR_RT_STREAM_NO_CB_REG, message)
        self._warn_if_mixed(stream)
        self._scheduler.check_accepts(stream)
        runner = self._subscribers[self._subscriber_of[stream]]
        self._state.submit(stream, _Callback(self._scheduler, runner, code, block_type == BLOCK))

    def next_report(self, thread: int, timeout: int) -> object:
        """A correct program calls this in a loop even while unsubscribed. So that, and a timeout, are no findings."""
        self._state.check_caller()
        if timeout == 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the timeout is 0 ms, and must be -1 or positive")
        limit, runner = nanoseconds(timeout), self._subscribers.get(thread)
        if runner is None:
            raise AclError(Code.ACL_ERROR_RT_THREAD_SUBSCRIBE, [Finding("acl", "this thread is not subscribed")])
        self._scheduler.wait(_ReportWaiter(self._state.thread.call, runner), limit)
        if not runner.due:
            raise AclError(Code.ACL_ERROR_RT_REPORT_TIMEOUT, [Finding("timeout", "no callback came due")])
        return self._take(runner)
