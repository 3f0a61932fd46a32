"""The base class of the tools that watch a run on the host: the checker, the profiler and those of `stress`.

The scheduler holds a list of tools, and the runtime tells each of them what happens. So the runtime knows no tool by
name, and a new tool only overrides the methods that it has a use for.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from host_runtime.gm.mappings import Mapping
from host_runtime.gm.memory import Allocation, Heap, Memory, Operand, Rows
from host_runtime.streams.callers import Call, HostProcess
from host_runtime.streams.tasks import Stream, Task
from workers.abi import Access


class Use(NamedTuple):
    """An access to an allocation. A kernel's has the `frames` of its call stack."""

    allocation: Allocation
    access: Access
    frames: tuple[int, ...]


class Tool:
    """By default it does nothing. Every method is called with the scheduler's lock held."""

    def attached(self, memory: Memory) -> None:
        """The devices have been made, and nothing has been called yet."""

    def called(self, call: Call) -> None:
        """The current thread has begun a call of the runtime."""

    def queued(self, task: Task) -> None:
        """The task has been put on its stream, and has not started."""

    def started(self, task: Task) -> None:
        """The task is at the head of its stream, and has been tried for the first time."""

    def finished(self, task: Task, succeeded: bool) -> None:
        """The task has ended, and is still at the head of its stream. Tasks that are dropped are not announced."""

    def used(self, task: Task, uses: Iterable[Use]) -> None:
        """Only in a checked run: what the task, which has ended, did to memory."""

    def abandoned(self, stream: Stream, call: Call) -> None:
        """The program is destroying the stream without waiting for it."""

    def allocated(self, heap: Heap, allocation: Allocation, is_runtimes: bool = False) -> None:
        """There is a new allocation. One that is the runtime's own is already filled, and is never a leak."""

    def freed(self, allocation: Allocation, call: Call | None) -> None:
        """An allocation has been freed, which queued tasks may still use. With no call, the runtime has freed it."""

    def tensor_made(self, allocation: Allocation, stream: Stream) -> None:
        """The new allocation is a tensor's, from the cache of that stream."""

    def tensor_freed(self, allocation: Allocation, call: Call, shared_with: Collection[Stream]) -> None:
        """Its tensor has died, so later ones of its stream may get its memory, once those streams are done with it."""

    def tensor_taken_back(self, allocation: Allocation, death: Call, call: Call) -> None:
        """From that call on, another tensor may have its memory, so no task that is queued later may use it."""

    def tensor_cache_emptied(self) -> None:
        """The memory of all dead tensors has gone back to the device, once their work was done."""

    def exported(self, allocation: Allocation) -> None:
        """Other processes may import the allocation from now on."""

    def imported(self, allocation: Allocation, call: Call) -> None:
        """The caller's process can now reach another's allocation."""

    def import_closed(self, allocation: Allocation, call: Call) -> None:
        """The caller's process has given up its import."""

    def mapped(self, mapping: Mapping) -> None:
        """Some reserved addresses now show the bytes of another allocation."""

    def unmapped(self, mapping: Mapping, call: Call) -> None:
        """The mapping is about to go, though queued tasks may still use it."""

    def host_copied(self, call: Call, rows: Rows, into: Operand | None, out_of: Operand | None = None) -> None:
        """The host is making a blocking copy. None stands for pageable memory, or for a fill's source."""

    def host_filled(self, call: Call, size: int, into: Operand, pattern: bytes) -> None:
        """The host is making a blocking fill, which by default counts as a copy."""
        self.host_copied(call, Rows(size), into)

    def expects_array(self, address: int, dtype: Any) -> None:
        """In Python, a NumPy array of that dtype is about to get the bytes at that address."""

    def copied_back(self, call: Call, tasks_before: int, address: int, rows: Rows) -> None:
        """The host is getting bytes from GM. They can be read now at that address, as the source of those rows."""

    def host_learned(self, call: Call, streams: Sequence[Stream], tasks: Sequence[Task]) -> None:
        """The host now knows that `tasks` have ended, and so has everything that `streams` have finished so far."""

    def callback_started(self, task: Task, call: Call) -> None:
        """The call's thread is about to run the task's host function or callback."""

    def callback_returned(self, task: Task, call: Call) -> None:
        """That function has returned. If its stream waits for it, the task has not finished yet."""

    def process_started(self, process: HostProcess) -> None:
        """The process is about to make its first call."""

    def process_ended(self, process: HostProcess) -> None:
        """It has exited, and its queued work is done. What it has left allocated is freed next."""

    def program_ended(self) -> None:
        """The run has ended with status 0."""
