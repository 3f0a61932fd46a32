"""The calls that capture the work of streams into a graph, and those that update a captured graph."""

from __future__ import annotations

import functools

from host_runtime.aclrt.graphs import Graphs
from host_runtime.aclrt.state import PERSISTENT, RuntimeState, look_up
from host_runtime.errors import Code, refusal
from host_runtime.graphs.recorders import ApplyUpdate, Capture, CaptureMode, TaskGroup, Update
from host_runtime.streams.tasks import Stream

_NOT_CAPTURED, _ACTIVE, _INVALIDATED = range(3)


def _mode(number: int) -> CaptureMode:
    if number not in list(CaptureMode):
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{number} is not an aclmdlRICaptureMode")
    return CaptureMode(number)


def _capture_of(stream: Stream) -> Capture:
    if not isinstance(stream.recorder, Capture):
        raise refusal(Code.ACL_ERROR_RT_STREAM_NOT_CAPTURED, f"{stream} is not being captured")
    return stream.recorder


class Captures:
    def __init__(self, state: RuntimeState, graphs: Graphs) -> None:
        self._state, self._graphs = state, graphs
        self._groups: dict[int, TaskGroup] = {}

    def aclmdlRICaptureBegin(self, stream_handle: int, mode: int) -> None:
        stream, chosen = self._state.stream(stream_handle), _mode(mode)
        if stream is stream.context.default_stream:
            raise refusal(Code.ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, "the default stream cannot be captured")
        if isinstance(stream.recorder, Capture):
            began = stream.recorder.call.detail("the capture began at")
            raise refusal(Code.ACL_ERROR_RT_STREAM_CAPTURED, f"{stream} is already being captured", began)
        if stream.recorder or stream.flags & PERSISTENT:
            raise refusal(Code.ACL_ERROR_RT_STREAM_MODEL, f"{stream} is persistent, or is updating a graph")
        self._state.captures.append(Capture(self._graphs.create(), stream, chosen, self._state.thread.call))

    def aclmdlRICaptureEnd(self, stream_handle: int) -> int:
        """A capture that fails here is over all the same, and leaves no graph."""
        stream = self._state.stream(stream_handle)
        capture = _capture_of(stream)
        began = capture.call.detail("the capture began at")
        if stream is not capture.origin:
            message = f"the capture began on {capture.origin}, and must end there"
            raise refusal(Code.ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED, message, began)
        if capture.mode is not CaptureMode.RELAXED and capture.call.thread is not self._state.thread.identity:
            message = f"a capture in {capture.mode.name} mode must end on the thread that began it"
            raise refusal(Code.ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD, message, began)
        capture.end()
        self._state.captures.remove(capture)
        if capture.failure:
            error = capture.invalidated()
        elif capture.group:
            error = refusal(Code.ACL_ERROR_STREAM_TASK_GROUP_STATUS, "a task group is still open", began)
        elif unjoined := capture.unjoined():
            message = f"{unjoined} has not come back to {stream}: record an event on it last, and wait for that"
            last = capture.graph.branches[unjoined].nodes[-1].call.detail(f"the last task of {unjoined} is")
            error = refusal(Code.ACL_ERROR_RT_STREAM_UNJOINED, message, last)
        else:
            capture.graph.is_complete = True
            return capture.graph.handle
        self._graphs.discard(capture.graph)
        raise error

    def aclmdlRICaptureGetInfo(self, stream_handle: int) -> tuple[int, int]:
        capture = self._state.stream(stream_handle).recorder
        if not isinstance(capture, Capture):
            return _NOT_CAPTURED, 0
        return _INVALIDATED if capture.failure else _ACTIVE, capture.graph.handle

    def aclmdlRICaptureThreadExchangeMode(self, mode: int) -> int:
        self._state.check_caller()
        before, self._state.thread.capture_mode = self._state.thread.capture_mode, _mode(mode)
        return before

    # Task groups

    def aclmdlRICaptureTaskGrpBegin(self, stream_handle: int) -> None:
        stream = self._state.stream(stream_handle)
        capture = _capture_of(stream)
        if capture.group:
            raise refusal(Code.ACL_ERROR_STREAM_TASK_GROUP_STATUS, f"{capture.group.stream} already has a group open")
        capture.group = TaskGroup(capture.graph, stream)

    def aclmdlRICaptureTaskGrpEnd(self, stream_handle: int) -> int:
        stream = self._state.stream(stream_handle)
        capture, handle = _capture_of(stream), self._state.new_handle()
        if capture.group is None or capture.group.stream is not stream:
            raise refusal(Code.ACL_ERROR_STREAM_TASK_GROUP_STATUS, f"{stream} has no task group open")
        self._groups[handle], capture.group = capture.group, None
        capture.graph.when_destroyed.append(functools.partial(self._groups.__delitem__, handle))
        return handle

    def aclmdlRICaptureTaskUpdateBegin(self, stream_handle: int, handle: int) -> None:
        stream, group = self._state.stream(stream_handle), look_up(self._groups, handle, "task group")
        self._state.refuse_if_captured([stream])
        if stream.recorder or group.is_being_updated:
            raise refusal(Code.ACL_ERROR_STREAM_TASK_GROUP_STATUS, "the stream or the group is already in an update")
        stream.recorder, group.is_being_updated = Update(group), True

    def aclmdlRICaptureTaskUpdateEnd(self, stream_handle: int) -> None:
        """An update with no launches changes nothing, as in the manual's own example."""
        stream = self._state.stream(stream_handle)
        update = stream.recorder
        if not isinstance(update, Update):
            raise refusal(Code.ACL_ERROR_STREAM_TASK_GROUP_STATUS, f"{stream} is not updating a task group")
        stream.recorder, update.group.is_being_updated = None, False
        if len(update.nodes) not in (0, len(update.group.nodes)):
            message = f"the update has only {len(update.nodes)} of its task group's {len(update.group.nodes)} launches"
            raise refusal(Code.ACL_ERROR_RT_MODEL_UPDATE_FAILED, message)
        self._state.submit(stream, functools.partial(ApplyUpdate, update))
