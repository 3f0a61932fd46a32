"""The calls on devices, contexts and streams, and what every other call needs of those."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from host_runtime.device import MAX_STREAMS, Device
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.tasks import Call, Chip, Context, Stream, Task
from host_runtime.streams.waiters import TaskWaiter

FOREVER = -1
STOP_ON_FAILURE = 1

_UNEMULATED_STREAM_FLAGS = {0x4: "PERSISTENT", 0x10: "CPU_SCHEDULE", 0x20: "DEVICE_USE_ONLY"}

T = TypeVar("T")


class ThreadState(threading.local):
    """`runs_host_functions` marks a thread of the runtime's own."""

    context: Context | None = None
    call = Call("", tuple)
    output = b""
    runs_host_functions = False


def nanoseconds(milliseconds: int) -> int | None:
    if milliseconds < FOREVER:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {milliseconds} ms, and must be at least -1")
    return None if milliseconds == FOREVER else milliseconds * 1_000_000


def look_up(table: dict[int, T], handle: int, noun: str) -> T:
    if not handle:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"the {noun} is null")
    if handle not in table:
        raise refusal(Code.ACL_ERROR_RT_INVALID_HANDLE, f"the {noun} was destroyed, or never created")
    return table[handle]


class Contexts:
    def __init__(self, device: Device, scheduler: Scheduler, take_findings: Callable[[], Sequence[Finding]]) -> None:
        """`take_findings` returns what the checker has found since it was last asked."""
        self._take_findings = take_findings
        self.device, self.scheduler, self.memory = device, scheduler, scheduler.memory
        self.thread = ThreadState()
        self.new_handle = itertools.count(0x5AC0_0000_0000, 64).__next__
        self.chips = [Chip(index, gm, device.cores) for index, gm in enumerate(self.memory.gms)]
        self.context_ended: list[Callable[[Context], None]] = []
        self.stream_ended: list[Callable[[Stream], None]] = []
        self._contexts: dict[int, Context] = {}
        self._streams: dict[int, Stream] = {}

    # For all calls

    def chip(self, index: int) -> Chip:
        if not 0 <= index < len(self.chips):
            last = len(self.chips) - 1
            there = f"the devices are 0 to {last}" if last else "the profile has only device 0"
            raise refusal(Code.ACL_ERROR_RT_INVALID_DEVICEID, f"there is no device {index}: {there}")
        return self.chips[index]

    def check_caller(self) -> None:
        if self.scheduler.closed:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "the runtime has been closed")
        if self.thread.runs_host_functions:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "a host function must not call the runtime")

    def current(self) -> Context:
        self.check_caller()
        context = self.thread.context
        if context is None or context.destroyed:
            raise refusal(Code.ACL_ERROR_RT_CONTEXT_NULL, "this thread has no context: call aclrtSetDevice first")
        return context

    def stream(self, handle: int) -> Stream:
        context = self.current()
        stream = look_up(self._streams, handle, "stream") if handle else context.default_stream
        if stream.context is not context:
            own, other = context.chip.index, stream.context.chip.index
            owner = "another context" if own == other else f"device {other}, and the current device is {own}"
            raise refusal(Code.ACL_ERROR_RT_STREAM_CONTEXT, f"the stream belongs to {owner}")
        return stream

    def all_streams(self) -> list[Stream]:
        return list(self._streams.values())

    def submit(self, stream: Stream, task: Task) -> None:
        self.scheduler.submit(stream, task, self.thread.call)

    def warn(self, message: str) -> None:
        call = self.thread.call
        self.scheduler.observer.report(Finding("acl", f"{call.name}: {message}", [call.detail("at")], "warning"))

    def host_learned(self, streams: Sequence[Stream] = (), tasks: Sequence[Task] = ()) -> None:
        """The host now knows that those tasks are done, and so are all that those streams have finished."""
        for tool in self.scheduler.tools:
            tool.host_learned(self.thread.call, streams, tasks)
        if not self.scheduler.active:
            self.report_checks()

    def report_checks(self) -> None:
        for finding in self._take_findings():
            self.scheduler.observer.report_checked(finding)

    def let_device_work(self, watching: Sequence[Stream] | None = None) -> None:
        self.scheduler.let_device_work(self.thread.call, watching)

    def poll(self, streams: Sequence[Stream], is_done: Callable[[], bool]) -> bool:
        if not is_done():
            self.let_device_work(streams)
        if not is_done():
            self.scheduler.deadlock_finder.polled(self.thread.call, streams)
        return is_done()

    def wait_for(self, goals: Sequence[tuple[Stream, int]], timeout: int = FOREVER) -> bool:
        """Whether each stream passed the task of that number within `timeout` milliseconds."""
        limit, waiter = nanoseconds(timeout), TaskWaiter(self.thread.call, goals)
        if limit is not None:
            self.poll(list(waiter.streams()), waiter.reached)
        in_time = waiter.reached() if limit == 0 else self.scheduler.wait(waiter, limit)
        if not in_time:
            self.scheduler.deadlock_finder.polled(self.thread.call, waiter.streams())
        self._collect_output([stream for stream, _ in goals])
        return in_time

    def _collect_output(self, streams: Sequence[Stream]) -> None:
        self.thread.output += b"".join(stream.output for stream in streams)
        for stream in streams:
            stream.output.clear()

    def wait(self, streams: Sequence[Stream], timeout: int = FOREVER) -> None:
        """Waits for the tasks that the streams hold now."""
        if not self.wait_for([(stream, stream.submitted) for stream in streams], timeout):
            raise timed_out(Code.ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, timeout)
        self.host_learned(streams)

    def synchronize(self, streams: Sequence[Stream], timeout: int = FOREVER) -> None:
        self.wait(streams, timeout)
        self.raise_errors(streams)

    @staticmethod
    def raise_errors(streams: Sequence[Stream]) -> None:
        """Reading a stream's error clears it, but not that of a context which has stopped."""
        found = [*(stream.context.failure for stream in streams), *(stream.error for stream in streams)]
        for stream in streams:
            stream.error = None
        Contexts.raise_together([error for error in found if error])

    @staticmethod
    def raise_together(errors: Sequence[AclError]) -> None:
        """Raises one error with the findings of all and the code of the first. It does nothing if there are none."""
        if errors := list(dict.fromkeys(errors)):
            findings = [finding for error in errors for finding in error.findings]
            raise AclError(errors[0].code, findings) from errors[0].__cause__

    # Devices

    def aclrtSetDevice(self, device: int) -> None:
        self.check_caller()
        chip = self.chip(device)
        self.thread.context = chip.default_context = chip.default_context or self._new_context(chip)
        chip.users += 1

    def aclrtResetDevice(self, device: int) -> None:
        self.check_caller()
        chip = self.chip(device)
        chip.users = max(chip.users - 1, 0)
        if chip.users == 0 and chip.default_context:
            context, chip.default_context = chip.default_context, None
            self._destroy(context)
            if not any(other.chip is chip for other in self._contexts.values()):
                chip.peers.clear()

    def aclrtResetDeviceForce(self, device: int) -> None:
        self.check_caller()
        self.chip(device).users = 0
        self.aclrtResetDevice(device)

    def aclrtGetDevice(self) -> int:
        return self.current().chip.index

    def aclrtSynchronizeDevice(self) -> None:
        self.aclrtSynchronizeDeviceWithTimeout(FOREVER)

    def aclrtSynchronizeDeviceWithTimeout(self, timeout: int) -> None:
        self.synchronize(list(self.current().streams.values()), timeout)

    def aclrtDeviceCanAccessPeer(self, device: int, peer: int) -> int:
        self._peer_of(self.chip(device), peer)
        return 1

    def aclrtDeviceEnablePeerAccess(self, peer: int, flags: int) -> None:
        chip = self.current().chip
        if flags:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"flags is {flags}, and must be 0")
        chip.peers[peer] = self._peer_of(chip, peer)

    def aclrtDeviceDisablePeerAccess(self, peer: int) -> None:
        chip = self.current().chip
        chip.peers.pop(self._peer_of(chip, peer).index, None)

    def _peer_of(self, chip: Chip, peer: int) -> Chip:
        if peer == chip.index:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"device {peer} cannot be its own peer")
        return self.chip(peer)

    # Contexts

    def aclrtCreateContext(self, device: int) -> int:
        self.check_caller()
        self.thread.context = self._new_context(self.chip(device))
        return self.thread.context.handle

    def aclrtDestroyContext(self, handle: int) -> None:
        self.check_caller()
        context = look_up(self._contexts, handle, "context")
        if context is context.chip.default_context:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the default context ends only with aclrtResetDevice")
        self._destroy(context)

    def aclrtSetCurrentContext(self, handle: int) -> None:
        self.check_caller()
        self.thread.context = look_up(self._contexts, handle, "context")

    def aclrtGetCurrentContext(self) -> int:
        return self.current().handle

    def aclrtCtxGetCurrentDefaultStream(self) -> int:
        return self.current().default_stream.handle

    def _new_context(self, chip: Chip) -> Context:
        context = Context(self.new_handle(), chip)
        context.default_stream = self._new_stream(context)
        self._contexts[context.handle] = context
        return context

    def _destroy(self, context: Context) -> None:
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
        stream = Stream(self.new_handle(), chip.streams_made, context)
        self._streams[stream.handle] = context.streams[stream.handle] = stream
        chip.in_use["streams"] += 1
        chip.streams_made += 1
        return stream

    def _remove(self, stream: Stream) -> None:
        """The stream still has tasks only if another thread queued them while this one waited."""
        if self._streams.pop(stream.handle, None):
            del stream.context.streams[stream.handle]
            stream.context.chip.in_use["streams"] -= 1
            self.scheduler.drop_tasks(stream)
            for listener in self.stream_ended:
                listener(stream)

    def aclrtCreateStream(self) -> int:
        return self._new_stream(self.current()).handle

    def aclrtCreateStreamWithConfig(self, priority: int, flags: int) -> int:
        """The priority, and the flags that are allowed, are hints about speed."""
        for bit, name in _UNEMULATED_STREAM_FLAGS.items():
            if flags & bit:
                raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"ACL_STREAM_{name} is not emulated")
        stream = self._new_stream(self.current())
        stream.priority, stream.flags = priority, flags
        return stream.handle

    def _created_stream(self, handle: int) -> Stream:
        if not handle or self.stream(handle) is self.current().default_stream:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the default stream cannot be destroyed")
        return self.stream(handle)

    def aclrtDestroyStream(self, handle: int) -> None:
        stream = self._created_stream(handle)
        self.wait([stream])
        self._remove(stream)

    def aclrtDestroyStreamForce(self, handle: int) -> None:
        stream = self._created_stream(handle)
        self._abort(stream)
        self._remove(stream)

    def aclrtStreamAbort(self, handle: int) -> None:
        self._abort(self.stream(handle))

    def _abort(self, stream: Stream) -> None:
        """It returns once no worker runs the stream's kernel, so that the program may reuse that kernel's memory."""
        self.let_device_work()
        finding = Finding("acl", f"{stream} was aborted", [self.thread.call.detail("at")])
        stream.error = AclError(Code.ACL_ERROR_RT_STREAM_ABORT, [finding])
        self.scheduler.drop_tasks(stream)
        self.wait([stream])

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


def timed_out(code: Code, milliseconds: int) -> AclError:
    return AclError(code, [Finding("timeout", f"the work was not complete after {milliseconds / 1000:g} s")])
