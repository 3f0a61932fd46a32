"""What every family of aclrt calls needs: the caller's context, the streams by handle, and the ways to wait."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from host_runtime.device import Device
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail, Finding
from host_runtime.gm.memory import Allocation, Heap
from host_runtime.graphs.recorders import Capture, CaptureMode
from host_runtime.scheduling.scheduler import Scheduler
from host_runtime.streams.callers import Call, HostProcess, HostThread
from host_runtime.streams.tasks import Chip, Context, Recipe, Stream, Task, VisibleDevice
from host_runtime.streams.waiters import TaskWaiter, Waiter

FOREVER = -1
PERSISTENT = 0x4
VISIBLE_DEVICES = "ASCEND_RT_VISIBLE_DEVICES"

T = TypeVar("T")


class ThreadState(threading.local):
    """`runs_host_functions` marks a thread of the runtime's own. `callbacks` are those that it is now inside."""

    identity: HostThread | None = None
    context: Context | None = None
    call: Call
    output = b""
    runs_host_functions = False
    capture_mode = CaptureMode.GLOBAL
    last_task: Task | None = None

    def __init__(self) -> None:
        self.callbacks: list[Task] = []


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


def visible_indexes(chip_count: int, listed: str) -> list[int]:
    """As the manual says, the list ends before its first entry that is not the number of a later device.

    An empty one hides nothing, because Ray empties the variable in tasks that have reserved no NPU.
    """
    if not listed:
        return list(range(chip_count))
    visible: list[int] = []
    by_name = {str(index): index for index in range(chip_count)}
    for name in listed.split(","):
        if name not in by_name or (visible and by_name[name] <= visible[-1]):
            break
        visible.append(by_name[name])
    return visible


class SharedState:
    """What all processes of a run have in common. `take_findings` returns what the checker has newly found."""

    def __init__(self, device: Device, scheduler: Scheduler, take_findings: Callable[[], Sequence[Finding]]) -> None:
        self.device, self.scheduler, self.take_findings = device, scheduler, take_findings
        self.chips = [Chip(index, gm, device.cores) for index, gm in enumerate(scheduler.memory.gms)]
        self.new_handle = itertools.count(0x5AC0_0000_0000, 64).__next__


class RuntimeState:
    """That of one process. `listed_devices` is its ASCEND_RT_VISIBLE_DEVICES."""

    def __init__(self, shared: SharedState, process: HostProcess, listed_devices: str) -> None:
        self._shared, self.process, self._listed_devices = shared, process, listed_devices
        self.device, self.scheduler, self.memory = shared.device, shared.scheduler, shared.scheduler.memory
        self.chips, self.new_handle = shared.chips, shared.new_handle
        self.thread = ThreadState()
        visible = visible_indexes(len(shared.chips), listed_devices)
        self.devices = [VisibleDevice(own, shared.chips[index]) for own, index in enumerate(visible)]
        self.context_ended: list[Callable[[Context], None]] = []
        self.stream_ended: list[Callable[[Stream], None]] = []
        self.task_failed: list[Callable[[Task, AclError], None]] = []
        self.captures: list[Capture] = []
        self.imports: set[Allocation] = set()
        self.exception_stream: Stream | None = None
        """The runtime's own stream for the exception callbacks, once there is one."""
        self.device_is_relied_on = False
        self._contexts: dict[int, Context] = {}
        self._streams: dict[int, Stream] = {}

    def rely_on_device(self) -> Device:
        """For what the program is told of its chip, and for a launch. After that, it cannot become another."""
        self.device_is_relied_on = True
        return self.device

    def change_device(self, device: Device) -> None:
        self.device = self._shared.device = device
        for chip in self.chips:
            chip.free_cores = device.cores

    def visible_device(self, index: int) -> VisibleDevice:
        if not 0 <= index < len(self.devices):
            last = len(self.devices) - 1
            if self._listed_devices:
                left = {-1: "none", 0: "only device 0"}.get(last, f"the devices 0 to {last}")
                there = f"{VISIBLE_DEVICES} is {self._listed_devices!r}, which leaves {left}"
            else:
                there = f"the devices are 0 to {last}" if last else "the profile has only device 0"
            raise refusal(Code.ACL_ERROR_RT_INVALID_DEVICEID, f"there is no device {index}: {there}")
        return self.devices[index]

    def let_reach(self, device: VisibleDevice, gm: Heap) -> None:
        """Enables the device's peer access to that GM, unless it is its own."""
        if gm is not device.chip.gm and gm.device is not None:
            device.peers[gm.device] = self.chips[gm.device]

    def reaches(self, allocation: Allocation) -> bool:
        return allocation.owner is self.process or allocation in self.imports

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
            own, other = context.device.index, stream.context.device.index
            owner = "another context" if own == other else f"device {other}, and the current device is {own}"
            raise refusal(Code.ACL_ERROR_RT_STREAM_CONTEXT, f"the stream belongs to {owner}")
        return stream

    def all_streams(self) -> list[Stream]:
        return list(self._streams.values())

    def own_busy_streams(self) -> list[Stream]:
        """Those of this process that have tasks, the runtime's own included."""
        return [stream for stream in self.scheduler.active if stream.context.process is self.process]

    def check_accepts(self, stream: Stream) -> None:
        """Refuses a stream that can take no task now."""
        self.scheduler.check_accepts(stream)
        if stream.flags & PERSISTENT and stream.recorder is None:
            message = "a stream with ACL_STREAM_PERSISTENT takes tasks only after aclmdlRIBindStream"
            raise refusal(Code.ACL_ERROR_RT_STREAM_MODEL, message)
        if stream is stream.context.default_stream:
            for capture in self._captures_in(stream.context):
                if capture.call.thread is self.thread.identity or self._forbids_unsafe_calls(capture):
                    message = "the default stream cannot be used during a capture"
                    raise capture.broken_by(Code.ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, message)

    def submit(self, stream: Stream, recipe: Recipe, release: Callable[[], None] | None = None) -> None:
        """Queues the recipe's task, or adds it to the stream's graph. `release` frees what it needs, once it can."""
        self.check_accepts(stream)
        self.warn_if_in_callback("queue work")
        if stream.recorder:
            stream.recorder.record(stream, recipe, self.thread.call, release)
            return
        task = self.thread.last_task = recipe()
        task.stream, task.when_over = stream, release
        task.bind()
        self.scheduler.submit(stream, task, self.thread.call)

    def warn(self, message: str, *details: Detail) -> None:
        call = self.thread.call
        finding = Finding(
            "acl", f"{call.name}: {message}", [call.detail("at"), *details], "warning", calls=[call.number]
        )
        self.scheduler.observer.report(finding)

    def warn_if_in_callback(self, action: str) -> None:
        if self.thread.callbacks:
            message = f"the manual forbids a callback to {action}, which can fail or deadlock on hardware"
            self.warn(message, self.thread.callbacks[-1].call.detail("the callback was queued at"))

    # What a capture forbids

    def _captures_in(self, context: Context) -> list[Capture]:
        return [capture for capture in self.captures if capture.graph.context is context]

    def _forbids_unsafe_calls(self, capture: Capture) -> bool:
        if CaptureMode.RELAXED in (capture.mode, self.thread.capture_mode):
            return False
        is_global = capture.mode is self.thread.capture_mode is CaptureMode.GLOBAL
        return is_global or capture.call.thread is self.thread.identity

    def refuse_if_unsafe(self, code: Code = Code.ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT) -> None:
        """For the calls that copy or set memory at once, and so would not be replayed."""
        for capture in filter(self._forbids_unsafe_calls, self.captures):
            message = f"it would act now and not in each replay, which a capture in {capture.mode.name} mode forbids"
            raise capture.broken_by(code, message)

    @staticmethod
    def refuse_if_captured(streams: Sequence[Stream]) -> None:
        for stream in streams:
            if isinstance(stream.recorder, Capture):
                message = f"{stream} is being captured, so its work is not running"
                raise stream.recorder.broken_by(Code.ACL_ERROR_RT_STREAM_CAPTURED, message)

    # Waits

    def host_learned(self, streams: Sequence[Stream] = (), tasks: Sequence[Task] = ()) -> None:
        """The host now knows that those tasks are done, and so are all that those streams have finished."""
        for tool in self.scheduler.tools:
            tool.host_learned(self.thread.call, streams, tasks)
        if not self.scheduler.active:
            self.report_checks()

    def report_checks(self) -> None:
        for finding in self._shared.take_findings():
            self.scheduler.observer.report_checked(finding)

    def let_device_work(self, watching: Sequence[Stream] | None = None) -> None:
        self.scheduler.let_device_work(self.thread.call, watching)

    def poll(self, streams: Sequence[Stream], is_done: Callable[[], bool]) -> bool:
        if not is_done():
            self.let_device_work(streams)
        if not is_done():
            self.scheduler.deadlock_finder.polled(self.thread.call, streams)
        return is_done()

    def wait_for(self, waiter: Waiter, streams: Sequence[Stream], timeout: int = FOREVER) -> bool:
        """Whether the waiter's goal was reached within `timeout` milliseconds. It collects those streams' output."""
        self.warn_if_in_callback("wait for the device")
        limit = nanoseconds(timeout)
        if limit is not None:
            self.poll(list(waiter.streams()), waiter.reached)
        in_time = waiter.reached() if limit == 0 else self.scheduler.wait(waiter, limit)
        if not in_time:
            self.scheduler.deadlock_finder.polled(self.thread.call, waiter.streams())
            for stream in waiter.streams():
                stream.timed_out_at = stream.submitted
        self._collect_output(streams)
        return in_time

    def _collect_output(self, streams: Sequence[Stream]) -> None:
        self.thread.output += b"".join(stream.output for stream in streams)
        for stream in streams:
            stream.output.clear()

    def waiter_for(self, streams: Sequence[Stream]) -> TaskWaiter:
        """For the tasks that the streams hold now."""
        return TaskWaiter(self.thread.call, [(stream, stream.submitted) for stream in streams])

    def wait(self, streams: Sequence[Stream], timeout: int = FOREVER) -> None:
        if not self.wait_for(self.waiter_for(streams), streams, timeout):
            raise timed_out(Code.ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, timeout)
        self.host_learned(streams)

    def synchronize(self, streams: Sequence[Stream], timeout: int = FOREVER) -> None:
        self.refuse_if_captured(streams)
        self.wait(streams, timeout)
        self.raise_errors(streams)

    def raise_errors(self, streams: Sequence[Stream]) -> None:
        """Reading a stream's error clears it, but not that of a context which has stopped."""
        found = [*(stream.context.failure for stream in streams), *(stream.error for stream in streams)]
        for stream in streams:
            stream.error = None
        if any(found) and self.exception_stream and not self.thread.callbacks:
            self.wait([self.exception_stream])  # so the callbacks have seen an error before a call returns it
        self.raise_together([error for error in found if error])

    @staticmethod
    def raise_together(errors: Sequence[AclError]) -> None:
        """Raises one error with the findings of all and the code of the first. It does nothing if there are none."""
        if errors := list(dict.fromkeys(errors)):
            findings = [finding for error in errors for finding in error.findings]
            raise AclError(errors[0].code, findings) from errors[0].__cause__


def timed_out(code: Code, milliseconds: int) -> AclError:
    return AclError(code, [Finding("timeout", f"the work was not complete after {milliseconds / 1000:g} s")])
