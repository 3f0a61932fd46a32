"""The aclrt API, for C++ programs and for Python alike. Handles and addresses are integers; failures are AclErrors."""

from __future__ import annotations

import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from enum import IntEnum

from host_runtime import addresses
from host_runtime.device import MAX_STREAMS, Device
from host_runtime.errors import AclError, Code, SetupError, refusal
from host_runtime.findings import Finding, count
from host_runtime.launch import Launch, LaunchSummary
from host_runtime.launch_rules import LaunchConfig
from host_runtime.memory import Heap, Memory, Site
from host_runtime.program import Kernel, Program
from host_runtime.scheduler import Scheduler
from host_runtime.streams import Context, Stream
from host_runtime.worker_pool import WorkerPool

_OTHER_THREADS_PATIENCE_S = 5.0


class Transfer(IntEnum):
    """What is left of a copy for the caller to do, as only it can reach its pageable memory."""

    NOTHING = 0
    WRITE_TARGET = 1
    READ_SOURCE = 2
    BOTH_PAGEABLE = 3


class _ThreadState(threading.local):
    context: Context | None = None


class Host:
    """Safe to call from several threads."""

    def __init__(
        self,
        device: Device,
        memory: Memory,
        pool: WorkerPool,
        *,
        count_threads: Callable[[], int],
        finished: Callable[[LaunchSummary, list[Finding]], None],
        time_limit: float | None = None,
    ) -> None:
        """`count_threads` gives the threads of the user's program, and `time_limit` is for each launch."""
        self.device, self.memory = device, memory
        self._count_threads, self._time_limit = count_threads, time_limit
        self._changed = threading.Condition()
        self._thread = _ThreadState()
        self._handles = itertools.count(0x5AC0_0000_0000, 64)
        self._contexts: dict[int, Context] = {}
        self._default_context: Context | None = None
        self._device_users = 0
        self._output = bytearray()
        self._waiting_threads = 0
        self._asked_at = -math.inf
        self.closed = False
        self._scheduler = Scheduler(pool, memory, self._changed, finished, self._patience)

    def close(self) -> None:
        self.closed = True
        self._scheduler.close()

    # Devices and contexts

    def set_device(self, device_id: int) -> None:
        self.check_device(device_id)
        with self._changed:
            self._device_users += 1
            self._thread.context = self._default_context = self._default_context or self._new_context()

    def reset_device(self, device_id: int) -> None:
        self.check_device(device_id)
        with self._changed:
            self._device_users = max(self._device_users - 1, 0)
            if self._device_users == 0 and self._default_context:
                context, self._default_context = self._default_context, None
                self._destroy(context)

    @staticmethod
    def check_device(device_id: int) -> None:
        if device_id != 0:
            raise refusal(Code.ACL_ERROR_RT_INVALID_DEVICEID, f"there is no device {device_id}: only 0 is emulated")

    def create_context(self, device_id: int) -> int:
        self.check_device(device_id)
        with self._changed:
            self._thread.context = self._new_context()
            return self._thread.context.handle

    def destroy_context(self, handle: int) -> None:
        with self._changed:
            context = self._context_of(handle)
            if context is self._default_context:
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the default context ends only with aclrtResetDevice")
            self._destroy(context)

    def set_current_context(self, handle: int) -> None:
        self._thread.context = self._context_of(handle)

    def current_context(self) -> Context:
        if self.closed:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "the runtime has been closed")
        context = self._thread.context
        if context is None or context.handle not in self._contexts:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "this thread has no context: call aclrtSetDevice first")
        return context

    def _new_context(self) -> Context:
        context = Context(next(self._handles), Stream(next(self._handles)))
        self._contexts[context.handle] = context
        return context

    def _context_of(self, handle: int) -> Context:
        if not handle:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the context is null")
        if handle not in self._contexts:
            raise refusal(Code.ACL_ERROR_RT_INVALID_HANDLE, "the context was destroyed, or never created")
        return self._contexts[handle]

    def _destroy(self, context: Context) -> None:
        self._wait(context.all_streams())
        self._contexts.pop(context.handle, None)

    # Streams

    def create_stream(self) -> int:
        with self._changed:
            context = self.current_context()
            if sum(len(each.streams) + 1 for each in self._contexts.values()) >= MAX_STREAMS:
                message = f"a device has at most {MAX_STREAMS} streams, default ones included"
                raise refusal(Code.ACL_ERROR_RT_NO_STREAM_RESOURCE, message)
            stream = Stream(next(self._handles))
            context.streams[stream.handle] = stream
            return stream.handle

    def destroy_stream(self, handle: int) -> None:
        if not handle:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the default stream cannot be destroyed")
        with self._changed:
            self._wait([self._stream_of(handle)])
            self.current_context().streams.pop(handle, None)

    def synchronize_stream(self, handle: int, timeout: float | None = None) -> None:
        with self._changed:
            self._synchronize([self._stream_of(handle)], timeout)

    def synchronize_device(self, timeout: float | None = None) -> None:
        with self._changed:
            self._synchronize(self.current_context().all_streams(), timeout)

    def stream_is_complete(self, handle: int) -> bool:
        with self._changed:
            stream = self._stream_of(handle)
            self._asked_at = time.monotonic()
            if not stream.tasks:
                self._wait([stream])
            return not stream.tasks

    def take_output(self) -> bytes:
        """What kernels have printed on the streams that the host has since waited for."""
        with self._changed:
            output, self._output = bytes(self._output), bytearray()
            return output

    def _all_streams(self) -> list[Stream]:
        return [stream for context in self._contexts.values() for stream in context.all_streams()]

    def _stream_of(self, handle: int) -> Stream:
        context = self.current_context()
        if not handle:
            return context.default_stream
        if handle in context.streams:
            return context.streams[handle]
        if any(handle in other.streams for other in self._contexts.values()):
            raise refusal(Code.ACL_ERROR_RT_STREAM_CONTEXT, "the stream belongs to another context")
        raise refusal(Code.ACL_ERROR_RT_INVALID_HANDLE, "the stream was destroyed, or never created")

    def _wait(self, streams: Sequence[Stream], timeout: float | None = None) -> None:
        """Waits for the tasks that the streams hold now."""
        goals = [(stream, stream.submitted) for stream in streams if stream.tasks]

        def reached() -> bool:
            while goals and goals[-1][0].completed >= goals[-1][1]:
                goals.pop()
            return not goals or self.closed or self._scheduler.broken is not None

        if timeout is None:
            self._scheduler.disturb()
        self._waiting_threads += timeout is None
        try:
            in_time = self._changed.wait_for(reached, timeout)
        finally:
            self._waiting_threads -= timeout is None
            self._asked_at = time.monotonic()
        for stream in streams:
            self._output += stream.output
            stream.output.clear()
        if self._scheduler.broken:
            raise SetupError(f"the device has stopped: {self._scheduler.broken}") from self._scheduler.broken
        if not in_time:
            finding = Finding("timeout", f"the work was not complete after {timeout:g} s")
            raise AclError(Code.ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, [finding])
        if goals:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "the runtime has been closed")

    def _synchronize(self, streams: Sequence[Stream], timeout: float | None) -> None:
        """Reading a stream's error clears it."""
        self._wait(streams, timeout)
        errors = [stream.error for stream in streams if stream.error]
        for stream in streams:
            stream.error = None
        if errors:
            raise AclError(errors[0].code, [finding for error in errors for finding in error.findings])

    def _patience(self) -> float:
        if self._waiting_threads >= self._count_threads():
            return 0
        asking = self._waiting_threads or time.monotonic() - self._asked_at < _OTHER_THREADS_PATIENCE_S
        return _OTHER_THREADS_PATIENCE_S if asking else math.inf

    # Memory

    def malloc(self, heap: Heap, size: int, site: Site) -> int:
        if size <= 0:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"cannot allocate {size} bytes")
        with self._changed:
            self.current_context()
            return self.memory.allocate(heap, size, site)

    def free(self, heap: Heap, address: int, site: Site) -> None:
        """Waits for no stream."""
        if not address:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer is null")
        with self._changed:
            if heap.free(address, site):
                return
            freed = heap.freed_at(address)
            if freed and freed[0].start == address:
                _, _, details = addresses.explain_shared(address, self.memory, {})
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory has already been freed", *details)
            maker = "aclrtMalloc" if heap is self.memory.gm else "aclrtMallocHost"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the pointer is not one that {maker} returned")

    def bytes_left(self, address: int) -> int | None:
        """From an address in GM to the end of its allocation, if it has one."""
        with self._changed:
            allocation = self.memory.gm.holding(address)
            return max(allocation.end - address, 0) if allocation else None

    def memcpy(self, target: int, room: int, source: int, size: int, stream: int | None = None) -> Transfer:
        """With no stream, it copies now and waits for nothing. The direction follows from the addresses."""
        if size == 0:
            return Transfer.NOTHING
        with self._changed:
            self.current_context()
            into, out_of = self._check_range("destination", target, size), self._check_range("source", source, size)
            self._check_room(size, room, "destMax")
            if stream is not None:
                queue = self._stream_of(stream)
                if self.memory.gm not in (into, out_of):
                    raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "it cannot copy from host to host")
                if into and out_of:
                    self._scheduler.submit(queue, lambda: self.memory.copy(target, source, size))
                    return Transfer.NOTHING
                self._synchronize([queue], None)  # pageable memory makes the copy a blocking one
            if into is self.memory.gm:
                self._scheduler.disturb()
        if into and out_of:
            self.memory.copy(target, source, size)
            return Transfer.NOTHING
        return Transfer.WRITE_TARGET if into else Transfer.READ_SOURCE if out_of else Transfer.BOTH_PAGEABLE

    def memset(self, target: int, room: int, value: int, size: int, stream: int | None = None) -> None:
        if size == 0:
            return
        with self._changed:
            self.current_context()
            if not self._check_range("destination", target, size):
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory is not from aclrtMalloc or aclrtMallocHost")
            self._check_room(size, room, "maxCount")
            if stream is not None:
                self._scheduler.submit(self._stream_of(stream), lambda: self.memory.fill(target, value, size))
                return
            self._scheduler.disturb()
        self.memory.fill(target, value, size)

    @staticmethod
    def _check_room(size: int, room: int, name: str) -> None:
        if not 0 <= size <= room:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"count is {size}, and {name} is {room}")

    def _check_range(self, role: str, address: int, size: int) -> Heap | None:
        """Returns None for pageable memory, of which nothing is known."""
        if not address:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"the {role} is null")
        heap = self.memory.heap_of(address)
        if heap is None:
            return None
        allocation = heap.holding(address)
        if allocation is None:
            kind, what, details = addresses.explain_shared(address, self.memory, {})
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the {role} is {what}", *details, kind=kind)
        if address + size > allocation.start + allocation.extent:
            message = f"count is {size}, and the {role} has {count(max(allocation.end - address, 0), 'byte')} left"
            details = addresses.allocated_at(allocation)
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, *details, kind="out-of-bounds")
        return heap

    # Launches

    def launch(self, program: Program, kernel: Kernel, config: LaunchConfig, arguments: bytes, site: Site) -> None:
        """Returns once the launch is queued."""
        with self._changed:
            stream = self._stream_of(config.stream)
            launch = Launch(program, kernel, config, arguments, site, self.device, self.memory)
            launch.time_limit = self._time_limit
            self._scheduler.submit(stream, launch)

    def unfinished_launches(self) -> list[Launch]:
        with self._changed:
            return [task for stream in self._all_streams() for task in stream.tasks if isinstance(task, Launch)]

    def stop_launches(self) -> None:
        """Drops what is queued, and ends the running launches as timed out, each with where it had got to."""
        with self._changed:
            streams = self._all_streams()
            for stream in streams:
                while len(stream.tasks) > 1:
                    stream.tasks.pop()
            for launch in self.unfinished_launches():
                launch.time_limit = 0
            self._wait(streams)
            for stream in streams:
                stream.error = None
