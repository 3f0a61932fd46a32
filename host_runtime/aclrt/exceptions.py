"""The callbacks that hear of each task that fails. They run on a thread of the runtime's, from a stream of its own."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import dataclass

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.callbacks import Callbacks
from host_runtime.aclrt.kernel_handles import KernelHandles
from host_runtime.aclrt.state import RuntimeState, look_up
from host_runtime.errors import AclError, Code, refusal
from host_runtime.gm.memory import Allocation
from host_runtime.launches import arguments
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream, Task


@dataclass
class _Failure:
    """`arguments` is a copy in GM, which is made if a callback asks for it."""

    task: Task
    code: int
    arguments: Allocation | None = None


class Exceptions:
    """A callback is opaque here. It is handed out with the handle that is its aclrtExceptionInfo."""

    def __init__(self, state: RuntimeState, callbacks: Callbacks, allocator: Allocator, kernels: KernelHandles) -> None:
        self._state, self._callbacks, self._allocator, self._kernels = state, callbacks, allocator, kernels
        self._thread_handle = state.new_handle()
        self._set: Hashable | None = None
        self._registered: dict[Hashable, None] = {}
        self._failures: dict[int, _Failure] = {}
        state.task_failed.append(self._task_failed)

    def exception_thread_needed(self) -> int:
        """As `Callbacks.own_thread_needed`. Call it before setting or registering a callback."""
        return self._callbacks.own_thread_needed(self._thread_handle)

    def set_exception_callback(self, callback: Hashable | None) -> None:
        self._set = callback

    def register_exception_callback(self, callback: Hashable) -> None:
        self._registered[callback] = None

    def unregister_exception_callback(self, callback: Hashable) -> None:
        self._registered.pop(callback, None)

    def close(self) -> None:
        self._set, self._registered = None, {}

    def _task_failed(self, task: Task, error: AclError) -> None:
        state = self._state
        if task.stream is state.exception_stream or state.scheduler.closed:
            return
        for callback in filter(None, [self._set, *self._registered]):
            if state.exception_stream is None:
                label = state.process.qualified("the exception callbacks")
                state.exception_stream = Stream(0, 0, task.stream.context, label=label)
            handle = state.new_handle()
            self._failures[handle] = _Failure(task, error.code)
            report = self._callbacks.on_own_thread(self._thread_handle, (callback, handle))
            report.is_queued_by_host, report.cause = False, task
            report.when_over = functools.partial(self._forget, handle)
            report.bind()
            call = Call("an exception callback", task.call.site, task.call.thread)
            state.scheduler.enqueue(state.exception_stream, report, call)

    def _forget(self, handle: int) -> None:
        if copy := self._failures.pop(handle).arguments:
            self._allocator.release(copy)

    def _failure(self, handle: int) -> _Failure:
        return look_up(self._failures, handle, "aclrtExceptionInfo")

    def aclrtGetTaskIdFromExceptionInfo(self, handle: int) -> int:
        return self._failure(handle).task.number

    def aclrtGetStreamIdFromExceptionInfo(self, handle: int) -> int:
        return self._failure(handle).task.stream.id

    def aclrtGetThreadIdFromExceptionInfo(self, handle: int) -> int:
        return self._failure(handle).task.call.thread.number

    def aclrtGetDeviceIdFromExceptionInfo(self, handle: int) -> int:
        return self._failure(handle).task.stream.context.device.index

    def aclrtGetErrorCodeFromExceptionInfo(self, handle: int) -> int:
        return self._failure(handle).code

    def _failed_launch(self, handle: int) -> Launch:
        task = self._failure(handle).task
        if not isinstance(task, Launch):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the task that failed is {task.call.name}, and no kernel")
        return task

    def aclrtGetFuncHandleFromExceptionInfo(self, handle: int) -> int:
        launch = self._failed_launch(handle)
        return self._kernels.handle_of(launch.program, launch.kernel)

    def aclrtGetArgsFromExceptionInfo(self, handle: int) -> tuple[int, int]:
        launch, failure = self._failed_launch(handle), self._failure(handle)
        struct = arguments.as_struct(launch.kernel, launch.spec.arguments)
        if struct and failure.arguments is None:
            failure.arguments = self._allocator.allocate_own(launch.chip.gm, struct, launch.call)
        return failure.arguments.start if failure.arguments else 0, len(struct)
