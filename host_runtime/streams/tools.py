"""The base class of the tools that watch a run on the host: the checker and the profiler.

The scheduler holds a list of tools, and the runtime tells each of them what happens. So the runtime knows no tool by
name, and a new tool only overrides the methods that it has a use for.
"""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.gm.memory import Allocation, CallSite, Heap, Operand, Rows
from host_runtime.streams.tasks import Call, Stream, Task


class Tool:
    """Every method does nothing by default, and is called with the scheduler's lock held."""

    def called(self, call: Call) -> None:
        """The current thread has begun a call of the runtime."""

    def queued(self, task: Task) -> None:
        """The task has been put on its stream, and has not started."""

    def finished(self, task: Task, succeeded: bool) -> None:
        """The task has ended, and is still at the head of its stream. Tasks that are dropped are not announced."""

    def allocated(self, heap: Heap, allocation: Allocation) -> None:
        """The program has allocated GM or pinned memory."""

    def freed(self, allocation: Allocation, call: Call) -> None:
        """The program has freed GM or pinned memory, which queued tasks may still use."""

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        """The host is making a blocking copy or fill. None stands for pageable memory, or for a fill's source."""

    def host_learned(self, call: Call, streams: Sequence[Stream], tasks: Sequence[Task]) -> None:
        """The host now knows that `tasks` have ended, and so has everything that `streams` have finished so far."""

    def host_touched(self, writes: bool, site: CallSite, edges: Sequence[int], callback: Task | None) -> None:
        """The program's own code has read or written pinned memory.

        `edges` holds the start and the end of each range. If the code is a host function or a callback for which its
        stream waits, `callback` is that task.
        """

    def program_ended(self) -> None:
        """The program has exited with status 0."""
