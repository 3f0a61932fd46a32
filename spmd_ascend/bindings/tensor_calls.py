"""What a framework needs of a Runtime beyond the aclrt calls: cached memory, and computations in stream order."""

from __future__ import annotations

import contextlib
import ctypes
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from host_runtime import interrupts
from host_runtime.aclrt import copies
from host_runtime.aclrt.tensor_memory import Usage
from host_runtime.gm.memory import CallSite, Rows
from host_runtime.host import Host
from host_runtime.streams import tasks
from host_runtime.streams.callers import Call
from spmd_ascend.bindings.handles import DevicePointer, Event, Stream
from spmd_ascend.bindings.memory_calls import Buffer
from spmd_ascend.bindings.python_stacks import users_stack
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.bindings.workbench import Workbench
from workers.abi import Transfer


class TensorCalls:
    """Addresses are plain numbers. Each `name` is how reports speak of that work, as in "torch.add".

    A call with a stream acts on that stream's device, whichever is the thread's own.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self._host = runtime, runtime._host
        self._streams: dict[int, tasks.Stream] = {}
        self._deaths: deque[tuple[int, CallSite]] = deque()
        self.pinned_tensors: set[int] = set()
        """The addresses of those that are alive."""

    @property
    def is_checked(self) -> bool:
        return self._host.checker is not None

    # Devices and streams

    def set_device(self, index: int) -> None:
        """For this thread's aclrt calls, which include those of libraries."""
        with self.runtime._call("set_device", is_step=True) as host:
            host.contexts.aclrtSetDevice(index)

    def create_stream(self, device: int, label: str) -> Stream:
        """It is never destroyed. Reports call it by its `label`."""
        with self.runtime._call("Stream") as host, self._context_kept():
            host.contexts.aclrtSetDevice(device)
            handle = host.contexts.aclrtCreateStream()
            stream = self._streams[handle] = host.contexts.stream(handle)
            stream.label, stream.is_torchs = label, True
        return Stream(handle, self.runtime)

    def is_capturing(self, stream: Stream) -> bool:
        return self._stream(stream).recorder is not None

    def wait_event(self, stream: Stream, event: Event) -> None:
        """The event may be of another device."""
        with self.on_device_of(stream), self.runtime._call("wait_event") as host:
            host.events.wait_on_any_device(stream.handle, self.runtime._handle(event, Event))

    def _stream(self, stream: Stream) -> tasks.Stream:
        self.runtime._check_owner(stream, "the stream")
        return self._streams[stream.handle]

    @contextlib.contextmanager
    def _context_kept(self) -> Iterator[None]:
        thread = self._host.contexts.thread
        own = thread.context
        try:
            yield
        finally:
            thread.context = own

    @contextlib.contextmanager
    def on_device_of(self, stream: Stream) -> Iterator[None]:
        """For the Runtime's own methods, which refuse a stream of another device than the thread's."""
        with self._context_kept():
            self._host.contexts.thread.context = self._stream(stream).context
            yield

    # Memory

    def allocate(self, size: int, stream: Stream) -> int:
        """`size` is not 0. It raises AclError with ACL_ERROR_RT_MEMORY_ALLOCATION if there is no room."""
        with self.on_device_of(stream), self._memory_call() as host:
            return host.tensor_memory.allocate(size, stream.handle)

    def allocate_pinned(self, size: int) -> int:
        with self._memory_call() as host:
            self.pinned_tensors.add(address := host.tensor_memory.allocate_pinned(size))
            return address

    def free(self, address: int) -> None:
        """For GM or pinned memory. It takes no lock and never fails, so a destructor may call it at any time."""
        self.pinned_tensors.discard(address)
        self._deaths.append((address, users_stack()))

    def record_stream(self, address: int, stream: Stream) -> None:
        with self._memory_call() as host:
            host.tensor_memory.share(address, self._stream(stream))

    def empty_cache(self) -> None:
        with self._memory_call() as host:
            host.tensor_memory.empty_cache()

    def usage(self, device: int) -> Usage:
        with self._memory_call() as host:
            return host.tensor_memory.usage[host.contexts.visible_device(device).chip.gm]

    @contextlib.contextmanager
    def _memory_call(self) -> Iterator[Host]:
        with self.runtime._call("a tensor's allocation", is_step=True) as host:
            thread = host.contexts.thread.call.thread
            while self._deaths:
                address, site = self._deaths.popleft()
                host.tensor_memory.free(address, Call("a tensor's end", site, thread))
            yield host

    # Work

    def copy(self, name: str, target: int, source: int, size: int, stream: Stream, *, waits: bool) -> None:
        """Between GM and the host's memory, or within GM. Unless it `waits`, it is aclrtMemcpyAsync.

        Otherwise the host waits for the stream and then copies, as it always does for memory that is not pinned.
        """
        if self._is_pinned_by_another(source):
            pageable = ctypes.create_string_buffer(ctypes.string_at(source, size), size)
            self.copy(name, target, ctypes.addressof(pageable), size, stream, waits=waits)
        elif self._is_pinned_by_another(target):
            pageable = ctypes.create_string_buffer(size)
            self.copy(name, ctypes.addressof(pageable), source, size, stream, waits=waits)
            ctypes.memmove(target, pageable, size)
        else:
            self._copy(name, target, source, size, stream, waits)

    def _is_pinned_by_another(self, address: int) -> bool:
        """A tensor that another Runtime has pinned is pageable for this one."""
        pinned = self._host.memory.pinned
        return address in pinned and pinned.holding(address) is None

    def _copy(self, name: str, target: int, source: int, size: int, stream: Stream, waits: bool) -> None:
        with self.on_device_of(stream), self.runtime._wait(name) if waits else self.runtime._call(name) as host:
            if waits:
                host.contexts.aclrtSynchronizeStream(stream.handle)
            handle = None if waits else stream.handle
            transfer = host.copies.aclrtMemcpyAsync(target, size, source, size, copies.DEFAULT, handle)
            if transfer != Transfer.NOTHING:
                self.runtime._transfer(transfer, self._buffer(target, size), self._buffer(source, size), Rows(size))

    def _buffer(self, address: int, size: int) -> Buffer:
        if self._host.memory.gm_of(address):
            return DevicePointer(address, self.runtime)
        return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)

    def expect_array(self, address: int, dtype: Any) -> None:
        """Before a download: the NumPy dtype by which reports count and `stress` compares its elements."""
        with self.runtime._locked():
            self.runtime._expect_array(address, dtype)

    def synchronize(self, name: str, stream: Stream) -> None:
        with self.on_device_of(stream), self.runtime._wait(name) as host:
            host.contexts.aclrtSynchronizeStream(stream.handle)

    @contextlib.contextmanager
    def computing(self, name: str, stream: Stream) -> Iterator[Workbench]:
        """The block runs once the stream's earlier work is done, and counts as the stream's next task.

        It may allocate. It teaches the host nothing, so work that hands the host a value must `synchronize` after it.
        The stream must not be capturing.
        """
        own = self._stream(stream)
        with self.runtime._call(name) as host:
            call = host.contexts.thread.call
            host.computations.wait_for_turn(own)
        bench = Workbench(host, call)
        try:
            yield bench
        finally:
            with interrupts.deferred():
                extents = bench.finish()
                with self.runtime._call(name, is_step=True):
                    host.contexts.thread.call = call
                    host.computations.add(own, extents)

    def record(self, name: str, stream: Stream, work: Callable[[Workbench], None]) -> None:
        """For a stream that is capturing. Each replay calls `work` on a thread of the runtime's.

        It must call nothing of the Runtime, and so cannot allocate. It should hold addresses and not tensors, as a real
        graph keeps no tensor alive.
        """

        def replay() -> None:
            bench = Workbench(host, host.contexts.thread.callbacks[-1].call)
            work(bench)
            extents = bench.finish()
            with host.scheduler.lock:
                host.computations.replayed(extents)

        with self.on_device_of(stream), self.runtime._call(name) as host:
            self.runtime._start_thread_for(host.callbacks.host_function_thread_needed(stream.handle))
            host.computations.record(self._stream(stream), replay)
