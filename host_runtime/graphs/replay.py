"""One replay of a graph.

On the stream that replays it, it is two tasks: one starts the branches, and one waits for them. Each branch is an
ordinary stream that holds one task at a time. So the scheduler runs branches side by side, a seed reorders them, and
`check` finds their races, as for any streams.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from host_runtime.findings import Detail
from host_runtime.graphs.graph import Branch, Graph, Node
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Step, Stream, Task, TaskRunner, Touch


class Marker(Task):
    """A task that does nothing."""

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        return Step.DONE


class Replay:
    """Making it binds the graph's external records and waits. Its `start` and its `end` must be queued next."""

    def __init__(self, graph: Graph, stream: Stream, call: Call, scheduler: TaskRunner) -> None:
        self.graph, self._stream, self._call, self._scheduler = graph, stream, call, scheduler
        self._positions: dict[Branch, int] = {}
        """The next node of each branch that is running."""
        self._activations: dict[Branch, tuple[int, Task]] = {}
        self._last_tasks: dict[Branch, Task] = {}
        self._last_task: Task | None = None
        self._bound_early = {
            node: self._make(node, branch, behind=stream)
            for branch in graph.branches.values()
            for node in branch.nodes
            if node.binds_early
        }
        self.start, self.end = _Start(self), _End(self)
        graph.queued_starts[self.start] = graph.unfinished_replays[self.end] = None

    def _make(self, node: Node, branch: Branch, behind: Stream | None = None) -> Task:
        task = node.recipe()
        task.stream, task.is_queued_by_host = behind or branch.stream, False
        task.call = Call(node.call.name, node.call.site, self._call.thread, replayed_by=self._call)
        task.bind()
        return task

    def begin(self) -> None:
        self.graph.running = self
        for prepare in self.graph.before_replay:
            prepare()
        for branch in self.graph.branches.values():
            branch.stream.parent, branch.stream.output = self._stream, self._stream.output
            branch.stream.task_ended = functools.partial(self._go_on, branch)
            if branch.is_head:
                self.activate(branch, 0, self.start)

    def activate(self, branch: Branch, position: int, cause: Task) -> None:
        if branch in self._positions:
            self._activations[branch] = position, cause
            return
        self._positions[branch] = position
        marker = Marker()
        marker.is_queued_by_host, marker.cause = False, cause
        self._scheduler.enqueue(branch.stream, marker, Call(self._call.name, self._call.site, self._call.thread))

    def stop(self, task: Task) -> None:
        branch = next(branch for branch in self._positions if branch.stream is task.stream)
        self._positions[branch] = len(branch.nodes)

    def _go_on(self, branch: Branch, ended: Task) -> None:
        if branch.stream.tasks or branch not in self._positions:
            return  # it was a kernel of an earlier replay that has been aborted
        if branch.stream.error:
            self._stream.error, self._stream.failed_at = branch.stream.error, self.start.number
            branch.stream.error = None
        self._last_tasks[branch] = ended
        position = self._positions[branch]
        if position < len(branch.nodes):
            node, self._positions[branch] = branch.nodes[position], position + 1
            task = self._bound_early.pop(node, None) or self._make(node, branch)
            task.serial = self.start.serial
            if node is self.graph.end:
                self._last_task = task
            self._scheduler.enqueue(branch.stream, task, task.call)
            return
        del self._positions[branch]
        if branch in self._activations:
            self.activate(branch, *self._activations.pop(branch))
        elif not self._positions:
            self._scheduler.wake(self._stream)

    def running_streams(self) -> list[Stream]:
        return [branch.stream for branch in self._positions]

    def last_tasks(self) -> list[Task] | None:
        """Those that the stream's later work comes after, or None if the replay is not over."""
        if self._positions:
            return None
        if self.graph.end:
            return [self._last_task] if self._last_task else None
        return list(self._last_tasks.values())

    def close(self) -> None:
        """Whatever has not run by now is dropped."""
        for task in self._bound_early.values():
            task.leave(finished=False)
        del self.graph.unfinished_replays[self.end]
        if self.graph.running is not self:
            return
        self.graph.running = None
        for branch in self.graph.branches.values():
            branch.stream.task_ended = None
            self._scheduler.drop_tasks(branch.stream)
        for start in self.graph.queued_starts:
            if start.has_started:
                self._scheduler.wake(start.stream)


class _Start(Task):
    def __init__(self, replay: Replay) -> None:
        self._replay, self._graph = replay, replay.graph

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        if self._graph.running:
            return Step.BLOCKED
        self._replay.begin()
        return Step.DONE

    def leave(self, finished: bool) -> None:
        del self._graph.queued_starts[self]

    def needs(self) -> Iterable[Stream]:
        return [branch.stream for branch in self._graph.branches.values() if branch.stream.tasks]

    def explain(self) -> list[Detail]:
        return [self.call.detail(f"waiting: {self.stream}, until an earlier replay of {self._graph} has ended")]


class _End(Task):
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._samples = [node.sample for node in replay.graph.nodes()]
        self.seen_by_host = any(sample.seen_by_host for sample in self._samples)
        self.runs_host_code = any(sample.runs_host_code for sample in self._samples)

    def pinned_touches(self) -> Sequence[Touch]:
        return [touch for sample in self._samples for touch in sample.pinned_touches()]

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        return Step.BLOCKED if self._replay.last_tasks() is None else Step.DONE

    def leave(self, finished: bool) -> None:
        self._replay.close()

    def needs(self) -> Iterable[Stream]:
        return self._replay.running_streams()

    def waited_for(self) -> Iterable[Task]:
        return self._replay.last_tasks() or ()

    def explain(self) -> list[Detail]:
        graph, details = self._replay.graph, super().explain()
        if graph.end and not self._replay.running_streams():
            details.append(graph.end.call.detail(f"all streams of {graph} have stopped, and none has reached"))
        return details
