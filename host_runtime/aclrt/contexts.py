"""The calls that make, choose and end contexts, and the calls on the devices and the streams that go with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from host_runtime.aclrt.state import FOREVER, PERSISTENT, RuntimeState, SharedState, look_up
from host_runtime.device import MAX_STREAMS
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.launches.launch import Launch, dropped_launch
from host_runtime.streams.callers import HostProcess
from host_runtime.streams.tasks import Chip, Context, Stream, VisibleDevice
from host_runtime.streams.waiters import TaskWaiter

STOP_ON_FAILURE = 1

_CPU_SCHEDULE = 0x10
_STREAM_CREATED, _STREAM_TO_BE_DESTROYED = 1, 2

HEAD_START_MS = 10
"""How long the device may work on a stream that is destroyed by force. An NPU would have begun on it long before."""


class Contexts(RuntimeState):
    """It is a process's one RuntimeState, because only these calls add and remove contexts and streams."""

    def __init__(self, shared: SharedState, process: HostProcess, listed_devices: str, is_seeded: bool) -> None:
        super().__init__(shared, process, listed_devices)
        self._is_seeded = is_seeded
        self._stream_state_callbacks: dict[bytes, Callable[[int, int], None]] = {}

    def close(self) -> None:
        """For a process that has ended, and whose streams are empty."""
        self._stream_state_callbacks.clear()
        for capture in self.captures:
            capture.end()
        for context in list(self._contexts.values()):
            self._destroy(context)

    # Devices

    def aclrtSetDevice(self, index: int) -> None:
        self.check_caller()
        device = self.visible_device(index)
        is_new = device.default_context is None
        self.thread.context = device.default_context = device.default_context or self._new_context(device)
        device.users += 1
        if is_new:
            self._announce(device.default_context.default_stream, _STREAM_CREATED)

    def aclrtResetDevice(self, index: int) -> None:
        self.check_caller()
        device = self.visible_device(index)
        if device.users <= 1 and device.default_context:
            self.refuse_if_captured(list(device.default_context.streams.values()))
        device.users = max(device.users - 1, 0)
        if device.users == 0 and device.default_context:
            context, device.default_context = device.default_context, None
            self._destroy(context)
            if not any(other.device is device for other in self._contexts.values()):
                device.peers.clear()

    def aclrtResetDeviceForce(self, index: int) -> None:
        self.check_caller()
        self.visible_device(index).users = 0
        self.aclrtResetDevice(index)

    def aclrtGetDevice(self) -> int:
        return self.current().device.index

    def aclrtSynchronizeDevice(self) -> None:
        self.aclrtSynchronizeDeviceWithTimeout(FOREVER)

    def aclrtSynchronizeDeviceWithTimeout(self, timeout: int) -> None:
        self.synchronize(list(self.current().streams.values()), timeout)

    def aclrtDeviceCanAccessPeer(self, index: int, peer: int) -> int:
        self._peer_of(self.visible_device(index), peer)
        return 1

    def aclrtDeviceEnablePeerAccess(self, peer: int, flags: int) -> None:
        device = self.current().device
        if flags:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"flags is {flags}, and must be 0")
        chip = self._peer_of(device, peer)
        device.peers[chip.index] = chip

    def aclrtDeviceDisablePeerAccess(self, peer: int) -> None:
        device = self.current().device
        device.peers.pop(self._peer_of(device, peer).index, None)

    def _peer_of(self, device: VisibleDevice, peer: int) -> Chip:
        if peer == device.index:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"device {peer} cannot be its own peer")
        return self.visible_device(peer).chip

    # Contexts

    def aclrtCreateContext(self, index: int) -> int:
        self.check_caller()
        context = self.thread.context = self._new_context(self.visible_device(index))
        self._announce(context.default_stream, _STREAM_CREATED)
        return context.handle

    def aclrtDestroyContext(self, handle: int) -> None:
        self.check_caller()
        context = look_up(self._contexts, handle, "context")
        if context is context.device.default_context:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the default context ends only with aclrtResetDevice")
        self.refuse_if_captured(list(context.streams.values()))
        self._destroy(context)

    def aclrtSetCurrentContext(self, handle: int) -> None:
        self.check_caller()
        self.thread.context = look_up(self._contexts, handle, "context")

    def aclrtGetCurrentContext(self) -> int:
        return self.current().handle

    def aclrtCtxGetCurrentDefaultStream(self) -> int:
        return self.current().default_stream.handle

    def _new_context(self, device: VisibleDevice) -> Context:
        context = Context(self.new_handle(), self.process, device, self.task_failed)
        context.default_stream = self._new_stream(context)
        self._contexts[context.handle] = context
        return context

    def _destroy(self, context: Context) -> None:
        for stream in list(context.streams.values()):
            self._announce(stream, _STREAM_TO_BE_DESTROYED)
        self.wait(list(context.streams.values()))
        if self._contexts.pop(context.handle, None):
            context.destroyed = True
            for stream in list(context.streams.values()):
                self._remove(stream)
            for listener in self.context_ended:
                listener(context)

    # Streams

    def _new_stream(self, context: Context) -> Stream:
        chip = context.chip
        if chip.in_use["streams"] >= MAX_STREAMS:
            message = f"a device has at most {MAX_STREAMS} streams, default ones included"
            raise refusal(Code.ACL_ERROR_RT_NO_STREAM_RESOURCE, message)
        stream = Stream(self.new_handle(), context.device.streams_made, context)
        self._streams[stream.handle] = context.streams[stream.handle] = stream
        chip.in_use["streams"] += 1
        context.device.streams_made += 1
        return stream

    def _remove(self, stream: Stream) -> None:
        """The stream still has tasks only if another thread queued them while this one waited."""
        if self._streams.pop(stream.handle, None):
            del stream.context.streams[stream.handle]
            stream.context.chip.in_use["streams"] -= 1
            self.scheduler.drop_tasks(stream)
            for listener in self.stream_ended:
                listener(stream)

    def set_stream_state_callback(self, name: bytes, callback: Callable[[int, int], None] | None) -> None:
        """It is given a stream's handle and an aclrtStreamState, on the thread that makes or destroys that stream."""
        if callback is None:
            self._stream_state_callbacks.pop(name, None)
        elif name in self._stream_state_callbacks:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "a callback is already registered under that name")
        else:
            self._stream_state_callbacks[name] = callback

    def _announce(self, stream: Stream, state: int) -> None:
        call = self.thread.call
        for callback in list(self._stream_state_callbacks.values()):
            with self.scheduler.unlocked():
                callback(stream.handle, state)
            self.thread.call = call  # the callback may have made calls of its own

    def aclrtCreateStream(self) -> int:
        return self.aclrtCreateStreamWithConfig(0, 0)

    def aclrtCreateStreamWithConfig(self, priority: int, flags: int) -> int:
        """The priority, and all flags but ACL_STREAM_PERSISTENT, are hints."""
        if flags & _CPU_SCHEDULE:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_STREAM_CPU_SCHEDULE is not emulated")
        self.warn_if_in_callback("create a stream")
        stream = self._new_stream(self.current())
        stream.priority, stream.flags = priority, flags
        self._announce(stream, _STREAM_CREATED)
        return stream.handle

    def _stream_to_destroy(self, handle: int) -> Stream:
        if not handle or (stream := self.stream(handle)) is self.current().default_stream:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the default stream cannot be destroyed")
        self.refuse_if_captured([stream])
        self._announce(stream, _STREAM_TO_BE_DESTROYED)
        return stream

    def aclrtDestroyStream(self, handle: int) -> None:
        stream = self._stream_to_destroy(handle)
        self.wait([stream])
        self._remove(stream)

    def aclrtDestroyStreamForce(self, handle: int) -> None:
        stream = self._stream_to_destroy(handle)
        if stream.timed_out_at < stream.submitted:  # after a timeout, to drop the work is the point
            self._remark_on_dropped_launch(stream)
        self.let_device_work()
        self.abort([stream])
        self._remove(stream)

    def _remark_on_dropped_launch(self, stream: Stream) -> None:
        """Unless it ends within the head start. The checker has no need of chance, and makes its own remark."""
        for tool in self.scheduler.tools:
            tool.abandoned(stream, self.thread.call)
        if not self._is_seeded:
            self.scheduler.wait(self.waiter_for([stream]), HEAD_START_MS * 1_000_000)
        if launch := next((task for task in reversed(stream.tasks) if isinstance(task, Launch)), None):
            self.scheduler.observer.report(dropped_launch(launch, self.thread.call))

    def aclrtStreamAbort(self, handle: int) -> None:
        stream = self.stream(handle)
        self.refuse_if_captured([stream])
        self.let_device_work()
        self.abort([stream])

    def abort(self, streams: Sequence[Stream]) -> None:
        """It returns once no worker runs their kernels, so that the program may reuse those kernels' memory."""
        for stream in streams:
            finding = Finding("acl", f"{stream} was aborted", [self.thread.call.detail("at")])
            stream.error = AclError(Code.ACL_ERROR_RT_STREAM_ABORT, [finding])
            self.scheduler.drop_tasks(stream)
        self.wait([*streams, *(branch for branch in self.scheduler.active if branch.parent in streams)])

    def aclrtStreamStop(self, handle: int) -> None:
        stream = self.stream(handle)
        if stream is stream.context.default_stream or stream.flags & PERSISTENT:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "it takes neither the default stream nor a persistent one")
        self.refuse_if_captured([stream])
        self.let_device_work()
        if stream.tasks and isinstance(head := stream.tasks[0], Launch):
            self.scheduler.stop_launch(head)
            self.scheduler.wait(TaskWaiter(self.thread.call, [(stream, head.number)]))

    def aclrtGetThreadLastTaskId(self) -> int:
        self.current()
        return self.thread.last_task.number if self.thread.last_task else 0

    def aclrtSetStreamFailureMode(self, handle: int, mode: int) -> None:
        stream = self.stream(handle)
        if mode not in (0, STOP_ON_FAILURE):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{mode} is not a failure mode")
        if stream.has_failure_mode:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the stream's failure mode can be set only once")
        stream.has_failure_mode = True
        stream.context.stops_on_failure |= mode == STOP_ON_FAILURE

    def aclrtStreamQuery(self, handle: int) -> int:
        stream = self.stream(handle)
        self.refuse_if_captured([stream])
        if not self.poll([stream], lambda: not stream.tasks):
            return 1
        self._collect_output([stream])
        self.host_learned([stream])
        return 0

    def aclrtSynchronizeStream(self, handle: int) -> None:
        self.aclrtSynchronizeStreamWithTimeout(handle, FOREVER)

    def aclrtSynchronizeStreamWithTimeout(self, handle: int, timeout: int) -> None:
        self.synchronize([self.stream(handle)], timeout)

    def aclrtStreamGetId(self, handle: int) -> int:
        return self.stream(handle).id

    def aclrtStreamGetPriority(self, handle: int) -> int:
        return self.stream(handle).priority

    def aclrtStreamGetFlags(self, handle: int) -> int:
        return self.stream(handle).flags
