"""The calls that build a graph by hand from persistent streams, and the labels and switches that steer its replays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from host_runtime.aclrt.graphs import Graphs
from host_runtime.aclrt.operands import MemoryTask, find_in_gm
from host_runtime.aclrt.state import PERSISTENT, RuntimeState, look_up
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.graphs.graph import Branch, Graph, Node
from host_runtime.graphs.recorders import Builder
from host_runtime.graphs.replay import Marker
from host_runtime.streams.tasks import Step, Stream, TaskRunner, Touch
from workers.abi import Access

_HEAD, _ACTIVATED_LATER = 0, 0x7FFF_FFFF
_MAX_LABELS = 65535
_CONDITIONS = (operator.eq, operator.ne, operator.gt, operator.ge, operator.lt, operator.le)
_BYTES_OF_COMPARED = (4, 8)


@dataclass(eq=False)
class _Label:
    """It has no `branch` until it is set."""

    branch: Branch | None = None
    position: int = 0


class _Jump(MemoryTask):
    """Reads some integers in GM, and goes on at the label that `choose` gives for them, if it gives one.

    Unless it `forks`, its own branch ends with the jump.
    """

    def __init__(
        self, graph: Graph, choose: Callable[..., _Label | None], values: Sequence[Touch], forks: bool = False
    ) -> None:
        super().__init__(*values)
        self._graph, self._choose, self._forks = graph, choose, forks

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(scheduler.memory)
        words = (scheduler.memory.read(touch.operand.address, touch.width) for touch in self.touches)
        label = self._choose(*(int.from_bytes(word, "little", signed=True) for word in words))
        if label is None:
            return Step.DONE
        if label.branch is None or label.branch not in self._graph.branches.values():
            message = f"{self.call.name} jumps to a label that is not set in {self._graph}"
            raise AclError(Code.ACL_ERROR_RT_PARAM_INVALID, [Finding("acl", message, [self.call.detail("queued at")])])
        assert self._graph.running is not None
        if not self._forks:
            self._graph.running.stop(self)
        self._graph.running.activate(label.branch, label.position, self)
        return Step.DONE


def _builder_of(stream: Stream, graph: Graph | None = None) -> Builder:
    builder = stream.recorder
    if not isinstance(builder, Builder) or graph not in (None, builder.graph):
        raise refusal(Code.ACL_ERROR_RT_STREAM_MODEL, f"{stream} is not bound to {graph or 'a graph'}")
    return builder


class BuiltGraphs:
    def __init__(self, state: RuntimeState, graphs: Graphs) -> None:
        self._state, self._graphs = state, graphs
        self._labels: dict[int, _Label] = {}
        self._label_lists: dict[int, list[_Label]] = {}

    def aclmdlRIBuildBegin(self, flags: int) -> int:
        if flags:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"flag is {flags}, and must be 0")
        return self._graphs.create().handle

    def _being_built(self, handle: int) -> Graph:
        graph = self._graphs.graph(handle)
        if graph.is_complete or self._graphs.is_being_captured(graph):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{graph} is complete, or is not from aclmdlRIBuildBegin")
        return graph

    def aclmdlRIBindStream(self, handle: int, stream_handle: int, flag: int) -> None:
        graph, stream = self._being_built(handle), self._state.stream(stream_handle)
        if flag not in (_HEAD, _ACTIVATED_LATER):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{flag:#x} is not an ACL_MODEL_STREAM_FLAG_ flag")
        if not stream.flags & PERSISTENT:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the stream was created without ACL_STREAM_PERSISTENT")
        if stream.recorder:
            raise refusal(Code.ACL_ERROR_RT_STREAM_MODEL, f"{stream} is already bound to a graph")
        if graph.context is not stream.context:
            raise refusal(Code.ACL_ERROR_RT_MODEL_CONTEXT, f"{graph} belongs to another context")
        stream.recorder = Builder(graph)
        graph.add_branch(stream, is_head=flag == _HEAD)

    def aclmdlRIUnbindStream(self, handle: int, stream_handle: int) -> None:
        graph, stream = self._graphs.graph(handle), self._state.stream(stream_handle)
        _builder_of(stream, graph)
        self._graphs.refuse_if_running(graph)
        stream.recorder = None
        del graph.branches[stream]

    def aclmdlRIEndTask(self, handle: int, stream_handle: int) -> None:
        graph, stream = self._being_built(handle), self._state.stream(stream_handle)
        builder = _builder_of(stream, graph)
        if graph.end:
            message = f"{graph} already has an end"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, graph.end.call.detail("which is at"))
        graph.end = Node(Marker, self._state.thread.call)
        builder.add(stream, graph.end)

    def aclmdlRIBuildEnd(self, handle: int) -> None:
        graph = self._being_built(handle)
        if not any(branch.is_head for branch in graph.branches.values()):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"no stream is bound to {graph} as a head")
        graph.is_complete = True

    # Switches

    def _start_of(self, handle: int, graph: Graph) -> _Label:
        stream = self._state.stream(handle)
        _builder_of(stream, graph)
        return _Label(graph.branches[stream])

    def _value(self, stream: Stream, role: str, address: int, size: int) -> Touch:
        return Touch(find_in_gm(self._state, stream, role, address, size), Access.READ, size)

    def aclrtActiveStream(self, active_handle: int, stream_handle: int) -> None:
        stream = self._state.stream(stream_handle)
        graph = _builder_of(stream).graph
        start = self._start_of(active_handle, graph)
        self._state.submit(stream, functools.partial(_Jump, graph, lambda: start, (), forks=True))

    def aclrtSwitchStream(
        self, left: int, condition: int, right: int, data_type: int, true_handle: int, stream_handle: int
    ) -> None:
        stream = self._state.stream(stream_handle)
        graph = _builder_of(stream).graph
        if condition not in range(len(_CONDITIONS)) or data_type not in range(len(_BYTES_OF_COMPARED)):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the aclrtCondition or the aclrtCompareDataType is unknown")
        start, holds, size = self._start_of(true_handle, graph), _CONDITIONS[condition], _BYTES_OF_COMPARED[data_type]
        values = self._value(stream, "left value", left, size), self._value(stream, "right value", right, size)
        self._state.submit(stream, functools.partial(_Jump, graph, lambda a, b: start if holds(a, b) else None, values))

    # Labels

    def aclrtCreateLabel(self) -> int:
        self._state.current()
        if len(self._labels) >= _MAX_LABELS:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"a process has at most {_MAX_LABELS} labels")
        handle = self._state.new_handle()
        self._labels[handle] = _Label()
        return handle

    def aclrtDestroyLabel(self, handle: int) -> None:
        look_up(self._labels, handle, "label")
        del self._labels[handle]

    def aclrtSetLabel(self, handle: int, stream_handle: int) -> None:
        label, stream = look_up(self._labels, handle, "label"), self._state.stream(stream_handle)
        branch = _builder_of(stream).graph.branches[stream]
        if label.branch:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the label has already been set")
        self._state.submit(stream, Marker)
        label.branch, label.position = branch, len(branch.nodes) - 1

    def aclrtCreateLabelList(self, handles: Sequence[int]) -> int:
        if not 0 < len(handles) <= _MAX_LABELS:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"a list has 1 to {_MAX_LABELS} labels, not {len(handles)}")
        labels, list_handle = [look_up(self._labels, handle, "label") for handle in handles], self._state.new_handle()
        self._label_lists[list_handle] = labels
        return list_handle

    def aclrtDestroyLabelList(self, handle: int) -> None:
        look_up(self._label_lists, handle, "list of labels")
        del self._label_lists[handle]

    def aclrtSwitchLabelByIndex(self, address: int, length: int, list_handle: int, stream_handle: int) -> None:
        """An index past the list goes to its last label."""
        labels, stream = look_up(self._label_lists, list_handle, "list of labels"), self._state.stream(stream_handle)
        graph = _builder_of(stream).graph
        if not 0 < length <= len(labels):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"maxValue is {length}, and the list has {len(labels)} labels")
        values = [self._value(stream, "index", address, 4)]
        jump = functools.partial(_Jump, graph, lambda index: labels[min(index % (1 << 32), length - 1)], values)
        self._state.submit(stream, jump)
