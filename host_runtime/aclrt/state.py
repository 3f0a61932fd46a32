"""What every family of aclrt calls needs: the caller's context, the streams by handle, and the ways to wait."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from host_runtime.device import Device
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.tasks import Call, Chip, Context, Stream, Task
from host_runtime.streams.waiters import TaskWaiter

FOREVER = -1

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


class RuntimeState:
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
        RuntimeState.raise_together([error for error in found if error])

    @staticmethod
    def raise_together(errors: Sequence[AclError]) -> None:
        """Raises one error with the findings of all and the code of the first. It does nothing if there are none."""
        if errors := list(dict.fromkeys(errors)):
            findings = [finding for error in errors for finding in error.findings]
            raise AclError(errors[0].code, findings) from errors[0].__cause__


def timed_out(code: Code, milliseconds: int) -> AclError:
    return AclError(code, [Finding("timeout", f"the work was not complete after {milliseconds / 1000:g} s")])
