"""The three ways in which a stream's tasks go into a graph: a capture, building by hand, and an update."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from host_runtime.errors import AclError, CallError, Code, refusal
from host_runtime.graphs.graph import Graph, Node
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Recipe, Step, Stream, Task, TaskRunner

Release = Callable[[], None] | None


class CaptureMode(IntEnum):
    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


@dataclass(eq=False)
class TaskGroup:
    """Launches of a captured graph that can be replaced later."""

    graph: Graph
    stream: Stream
    nodes: list[Node] = field(default_factory=list)
    is_being_updated: bool = False


class Progress(NamedTuple):
    """How many nodes of each branch come before some point of a capture."""

    nodes: dict[Stream, int]


class Capture:
    """It began with `call`, on the stream `origin`. `failure` is the refusal that has made it invalid."""

    def __init__(self, graph: Graph, origin: Stream, mode: CaptureMode, call: Call) -> None:
        self.graph, self.handle, self.origin, self.mode, self.call = graph, graph.handle, origin, mode, call
        self.failure: AclError | None = None
        self.group: TaskGroup | None = None
        self.is_over = False
        self.external_events: set[Hashable] = set()
        self._awaited: dict[Stream, dict[Stream, int]] = {}
        """For each stream, how many nodes of each other branch it has waited for."""
        self.take_in(origin)

    def take_in(self, stream: Stream) -> None:
        stream.recorder, self._awaited[stream] = self, {}
        self.graph.add_branch(stream, is_head=True)

    def broken_by(self, code: Code, message: str) -> CallError:
        """The refusal of a call that the capture forbids. As on hardware, the capture then fails too."""
        error = refusal(code, message, self.call.detail("the capture began at"))
        self.failure = self.failure or error
        return error

    def record(self, stream: Stream, recipe: Recipe, call: Call, release: Release = None) -> None:
        self.add(stream, Node(recipe, call), release)

    def add(self, stream: Stream, node: Node, release: Release = None) -> None:
        if self.failure:
            raise self.invalidated()
        if self.group and stream is not self.group.stream:
            message = f"{self.group.stream} has a task group open, so no other stream of the capture takes tasks"
            raise self.broken_by(Code.ACL_ERROR_STREAM_TASK_GROUP_INTR, message)
        if self.group:
            _require_launch(node)
            self.group.nodes.append(node)
        self.graph.add(stream, node, release)

    def invalidated(self) -> AclError:
        """It is no new mistake, so it is not a CallError, and is not reported again."""
        assert self.failure is not None
        return AclError(Code.ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED, self.failure.findings)

    def progress_of(self, stream: Stream) -> Progress:
        return Progress({**self._awaited[stream], stream: len(self.graph.branches[stream].nodes)})

    def note_wait(self, stream: Stream, progress: Progress) -> None:
        awaited = self._awaited[stream]
        for other, nodes in progress.nodes.items():
            awaited[other] = max(awaited.get(other, 0), nodes)

    def unjoined(self) -> Stream | None:
        """A stream with a task that the origin has not waited for."""
        joined = self.progress_of(self.origin).nodes
        branches = self.graph.branches.items()
        return next((stream for stream, branch in branches if joined.get(stream, 0) < len(branch.nodes)), None)

    def end(self) -> None:
        self.is_over = True
        for stream in self.graph.branches:
            stream.recorder = None


def _require_launch(node: Node) -> None:
    if not isinstance(node.sample, Launch):
        raise refusal(Code.ACL_ERROR_RT_TASK_TYPE_NOT_SUPPORT, "a task group holds only launches of kernels")


class Builder:
    """For the streams that are bound to a graph which is built by hand."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.handle = graph, graph.handle

    def record(self, stream: Stream, recipe: Recipe, call: Call, release: Release = None) -> None:
        self.add(stream, Node(recipe, call), release)

    def add(self, stream: Stream, node: Node, release: Release = None) -> None:
        if self.graph.is_complete:
            raise refusal(Code.ACL_ERROR_RT_STREAM_MODEL, f"the stream is bound to {self.graph}, which is complete")
        self.graph.add(stream, node, release)


class Update:
    """Collects the launches that are to replace those of a task group."""

    def __init__(self, group: TaskGroup) -> None:
        self.group, self.handle = group, group.graph.handle
        self.nodes: list[Node] = []

    def record(self, stream: Stream, recipe: Recipe, call: Call, release: Release = None) -> None:
        node = Node(recipe, call)
        _require_launch(node)
        if len(self.nodes) == len(self.group.nodes):
            message = f"the update has more launches than the {len(self.nodes)} of its task group"
            raise refusal(Code.ACL_ERROR_RT_MODEL_UPDATE_FAILED, message)
        self.nodes.append(node)
        if release:
            self.group.graph.when_destroyed.append(release)


class ApplyUpdate(Task):
    """An update takes effect when its stream gets to it."""

    def __init__(self, update: Update) -> None:
        self._update = update

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        for node, new in zip(self._update.group.nodes, self._update.nodes, strict=False):
            node.recipe, node.call, node.sample = new.recipe, new.call, new.sample
        return Step.DONE
