"""Streams, and the contexts that own them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from host_runtime.errors import AclError
from host_runtime.launch import Launch

Task = Launch | Callable[[], None]


@dataclass(eq=False)
class Stream:
    """The head of `tasks` is the one that is running. Later tasks run even if it fails."""

    handle: int
    tasks: deque[Task] = field(default_factory=deque)
    submitted: int = 0
    error: AclError | None = None
    output: bytearray = field(default_factory=bytearray)

    @property
    def completed(self) -> int:
        return self.submitted - len(self.tasks)


@dataclass(eq=False)
class Context:
    handle: int
    default_stream: Stream
    streams: dict[int, Stream] = field(default_factory=dict)

    def all_streams(self) -> list[Stream]:
        return [self.default_stream, *self.streams.values()]
