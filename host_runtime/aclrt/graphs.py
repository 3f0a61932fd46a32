"""The calls that replay, describe and destroy graphs, however they were made."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator

from host_runtime.aclrt.callbacks import Callbacks
from host_runtime.aclrt.state import RuntimeState, look_up
from host_runtime.errors import Code, refusal
from host_runtime.findings import short_name
from host_runtime.graphs.graph import Branch, Graph, Node
from host_runtime.graphs.recorders import Builder, Capture
from host_runtime.graphs.replay import Replay
from host_runtime.launches.launch import Launch
from host_runtime.streams.tasks import Context, Stream


def _name_of(node: Node) -> str:
    return node.sample.kernel.name if isinstance(node.sample, Launch) else node.call.name


def _line_of(node: Node) -> str:
    return "".join(f"{short_name(location.file)}:{location.line}" for location in node.call.site()[:1])


class Graphs:
    def __init__(self, state: RuntimeState, callbacks: Callbacks) -> None:
        self._state, self._callbacks = state, callbacks
        self._graphs: dict[int, Graph] = {}
        self._new_id = itertools.count(1).__next__
        state.context_ended.append(self._destroy_graphs_of)

    def create(self) -> Graph:
        graph = Graph(self._state.new_handle(), self._new_id(), self._state.current(), self._state.thread.call)
        self._graphs[graph.handle] = graph
        return graph

    def graph(self, handle: int) -> Graph:
        self._state.check_caller()
        return look_up(self._graphs, handle, "graph")

    def is_being_captured(self, graph: Graph) -> bool:
        return any(capture.graph is graph for capture in self._state.captures)

    def _not_being_captured(self, handle: int) -> Graph:
        graph = self.graph(handle)
        if self.is_being_captured(graph):
            message = f"{graph} is still being captured"
            raise refusal(Code.ACL_ERROR_RT_MODEL_CAPTURED, message, graph.call.detail("the capture began at"))
        return graph

    def aclmdlRIExecuteAsync(self, handle: int, stream_handle: int) -> None:
        self._replay(handle, self._state.stream(stream_handle))

    def aclmdlRIExecute(self, handle: int, timeout: int) -> None:
        context = self._state.current()
        stream = Stream(0, 0, context, label=context.process.qualified("the stream of aclmdlRIExecute"))
        self._replay(handle, stream)
        self._state.synchronize([stream], timeout)

    def _replay(self, handle: int, stream: Stream) -> None:
        graph, call, scheduler = self._not_being_captured(handle), self._state.thread.call, self._state.scheduler
        if not graph.is_complete:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{graph} is not complete: call aclmdlRIBuildEnd first")
        if graph.context is not stream.context:
            raise refusal(Code.ACL_ERROR_RT_MODEL_CONTEXT, f"{graph} belongs to another context")
        if isinstance(stream.recorder, Capture):
            raise stream.recorder.broken_by(Code.ACL_ERROR_RT_STREAM_CAPTURED, "a replay cannot itself be captured")
        if stream.recorder:
            raise refusal(Code.ACL_ERROR_RT_STREAM_MODEL, "the stream is bound to a graph, or is updating one")
        self._state.check_accepts(stream)
        self._state.warn_if_in_callback("queue work")
        replay = Replay(graph, stream, call, scheduler)
        scheduler.enqueue(stream, replay.start, call)
        scheduler.submit(stream, replay.end, call)

    def aclmdlRIDestroy(self, handle: int) -> None:
        graph = self._not_being_captured(handle)
        self.refuse_if_running(graph)
        self.discard(graph)

    def refuse_if_running(self, graph: Graph) -> None:
        self._state.let_device_work()
        if running := next(iter(graph.unfinished_replays), None):
            message = f"{graph} is still running: wait for {running.stream} first"
            raise refusal(Code.ACL_ERROR_RT_MODEL_RUNNING, message, running.call.detail("it is replayed at"))

    def discard(self, graph: Graph) -> None:
        del self._graphs[graph.handle]
        self._callbacks.end_own_thread(graph.handle)
        for stream in graph.branches:
            if isinstance(stream.recorder, Builder) and stream.recorder.graph is graph:
                stream.recorder = None
        for release in graph.when_destroyed:
            release()

    def _destroy_graphs_of(self, context: Context) -> None:
        for graph in [graph for graph in self._graphs.values() if graph.context is context]:
            self.discard(graph)

    def aclmdlRIGetId(self, handle: int) -> int:
        return self.graph(handle).id

    def aclmdlRISetName(self, handle: int, name: bytes) -> None:
        self.graph(handle).name = name

    def aclmdlRIGetName(self, handle: int) -> str:
        return self.graph(handle).name.decode(errors="replace")

    def _numbered_nodes(self, handle: int) -> Iterator[tuple[Branch, int, Node]]:
        for branch in self._not_being_captured(handle).branches.values():
            for number, node in enumerate(branch.nodes):
                yield branch, number, node

    def aclmdlRIDebugPrint(self, handle: int) -> None:
        for branch, number, node in self._numbered_nodes(handle):
            line = f"{branch.stream}, task {number}: {_name_of(node)} at {_line_of(node)}\n"
            self._state.thread.output += line.encode(errors="replace")

    def describe_as_json(self, handle: int) -> str:
        """What aclmdlRIDebugJsonPrint writes: the tasks of each branch, in the Trace Event format."""
        events = [
            {
                **{"ph": "X", "name": _name_of(node), "ts": number, "dur": 1},
                **{"pid": self.graph(handle).id, "tid": branch.stream.id, "args": {"line": _line_of(node)}},
            }
            for branch, number, node in self._numbered_nodes(handle)
        ]
        return json.dumps({"otherData": {"format": 1}, "traceEvents": events}, indent=1) + "\n"
