"""A graph as it is recorded: for each stream that takes part, a branch with the recipes of that stream's tasks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Context, Recipe, Stream, Task


@dataclass(eq=False)
class Node:
    """Its task is made when a replay gets to it, so an update counts until then.

    With `binds_early`, the task is made and bound when the replay is queued, as if the host had queued it there.
    `sample` is a task that never runs, and only tells what kind they are.
    """

    recipe: Recipe
    call: Call
    binds_early: bool = False
    sample: Task = field(init=False)

    def __post_init__(self) -> None:
        self.sample = self.recipe()


@dataclass(eq=False)
class Branch:
    """It runs on a `stream` of the runtime's own. A head starts with each replay, and any other when activated."""

    stream: Stream
    is_head: bool
    nodes: list[Node] = field(default_factory=list)


class RunningReplay(Protocol):
    """What the tasks of a graph can do to the replay that runs them."""

    def activate(self, branch: Branch, position: int, cause: Task) -> None:
        """Runs the branch from that node on. If it is running, that happens once it has ended."""

    def stop(self, task: Task) -> None:
        """Ends the branch of that task after it."""


@dataclass(eq=False)
class Graph:
    """`branches` are by the stream that was recorded. Replays run one after another.

    A graph that is built by hand has an `end`, and what follows a replay comes only after that node.
    """

    handle: int
    id: int
    context: Context
    call: Call
    name: bytes = b""
    branches: dict[Stream, Branch] = field(default_factory=dict)
    end: Node | None = None
    is_complete: bool = False
    before_replay: list[Callable[[], None]] = field(default_factory=list)
    when_destroyed: list[Callable[[], None]] = field(default_factory=list)
    running: RunningReplay | None = None
    queued_starts: dict[Task, None] = field(default_factory=dict)
    unfinished_replays: dict[Task, None] = field(default_factory=dict)
    """The last task of each."""

    def add_branch(self, recorded: Stream, is_head: bool) -> None:
        own = Stream(0, recorded.id, self.context, label=f"{recorded} in {self}")
        self.branches[recorded] = Branch(own, is_head)

    def add(self, stream: Stream, node: Node, release: Callable[[], None] | None = None) -> Node:
        self.branches[stream].nodes.append(node)
        if release:
            self.when_destroyed.append(release)
        return node

    def nodes(self) -> list[Node]:
        return [node for branch in self.branches.values() for node in branch.nodes]

    def __str__(self) -> str:
        return f"graph {self.id}"
