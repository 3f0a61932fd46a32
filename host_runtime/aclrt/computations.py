"""Work that a device would do, and that Python code does in its place: a framework's own operators.

Method. The caller waits until the stream is empty, does the work, and queues a task that only says what the work has
touched. That wait teaches the checker nothing, so it sees an ordinary task of the stream, with all its races. In a
graph, the work is done again in each replay, by a thread of the runtime's.

What it can miss. The work is never late, so no seed shows the wrong values of a missing wait for it.
"""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.aclrt.callbacks import Callbacks
from host_runtime.aclrt.state import RuntimeState
from host_runtime.streams.tasks import Extents, Step, Stream, Task, TaskRunner


class _Done(Task):
    def __init__(self, extents: Sequence[Extents]) -> None:
        self.extents = extents

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        scheduler.gm_written()
        return Step.DONE


class Computations:
    def __init__(self, state: RuntimeState, callbacks: Callbacks) -> None:
        self._state, self._callbacks = state, callbacks

    def wait_for_turn(self, stream: Stream) -> None:
        """It raises the error of an earlier task, whose results the work might otherwise fail on."""
        self._state.check_accepts(stream)
        if any(not isinstance(task, _Done) for task in stream.tasks):
            self._state.wait_for(self._state.waiter_for([stream]), [stream])
        self._state.raise_errors([stream])

    def add(self, stream: Stream, extents: Sequence[Extents]) -> None:
        self._state.submit(stream, lambda: _Done(extents))

    def record(self, stream: Stream, code: object) -> None:
        """For a stream that is being captured, whose graph has a thread for host functions."""
        assert stream.recorder is not None
        graph = stream.recorder.handle

        def recipe() -> Task:
            task = self._callbacks.on_own_thread(graph, code)
            task.runs_host_code = task.seen_by_host = False
            return task

        self._state.submit(stream, recipe)

    def replayed(self, extents: Sequence[Extents]) -> None:
        """This thread has done the work of a graph's task."""
        self._state.thread.callbacks[-1].extents = extents
        self._state.scheduler.gm_written()
