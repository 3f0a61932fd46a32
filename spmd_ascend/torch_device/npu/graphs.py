"""Capturing and replaying graphs, on the runtime's aclmdlRI calls."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

import torch

from host_runtime.errors import AclError
from spmd_ascend.bindings import handles
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.torch_device import callbacks, places
from spmd_ascend.torch_device.npu import devices, streams
from spmd_ascend.torch_device.places import DEFAULT_STREAM, Backing, StreamKey

Pool = tuple[int, int]

_MODES = {
    "global": Runtime.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL,
    "thread_local": Runtime.ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
    "relaxed": Runtime.ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
}

_pool_numbers = itertools.count(1)

_capture_streams: dict[int, streams.Stream] = {}
"""By device, the stream that `graph` uses if it is given none."""


@contextlib.contextmanager
def _calling_on(stream: torch.Stream | None) -> Iterator[tuple[Runtime, handles.Stream]]:
    backing = places.current()
    handle = backing.stream(streams.key_of(stream))
    with backing.calls.on_device_of(handle):
        yield backing.runtime, handle


def is_current_stream_capturing() -> bool:
    return callbacks.is_capturing(streams.key_of(None))


def graph_pool_handle() -> Pool:
    """Graphs never share memory here, so a pool is only a name."""
    return 0, next(_pool_numbers)


class NPUGraph:
    def __init__(self) -> None:
        self._capturing: StreamKey | None = None
        self._captured: tuple[Backing, handles.Graph] | None = None
        self._pool: Pool | None = None
        self._device = 0

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        key = streams.key_of(None)
        if capture_error_mode not in _MODES:
            raise ValueError(f"capture_error_mode is {capture_error_mode!r}, and must be one of {', '.join(_MODES)}")
        if self._captured or self._capturing:
            raise RuntimeError("this NPUGraph has a capture already: reset() it, or make another")
        if key[1] == DEFAULT_STREAM:
            raise RuntimeError("a graph cannot be captured on the default stream: use torch.npu.graph, or a Stream")
        with _calling_on(None) as (runtime, stream):
            runtime.aclmdlRICaptureBegin(stream, _MODES[capture_error_mode])
        self._capturing, self._pool = key, pool or graph_pool_handle()

    def capture_end(self) -> None:
        if self._capturing is None:
            raise RuntimeError("this NPUGraph is not capturing: call capture_begin() first")
        if self._capturing != streams.key_of(None):
            raise RuntimeError("a capture must end on the stream that it began on")
        self._capturing = None
        with _calling_on(None) as (runtime, stream):
            self._captured = places.current(), runtime.aclmdlRICaptureEnd(stream)
        self._device = devices.current_device()

    def replay(self) -> None:
        """Queues it on the current stream of its device."""
        if self._captured is None:
            raise RuntimeError("this NPUGraph has captured nothing, so it cannot be replayed")
        backing, captured = self._captured
        backing.require_current("this NPUGraph")
        with _calling_on(streams.current_stream(self._device)) as (runtime, stream):
            runtime.aclmdlRIExecuteAsync(captured, stream)

    def pool(self) -> Pool:
        if self._pool is None:
            raise RuntimeError("this NPUGraph has captured nothing, so it has no pool")
        return self._pool

    def reset(self) -> None:
        captured, self._captured = self._captured, None
        if captured:
            backing, handle = captured
            backing.dead.append(handle)

    __del__ = reset


class graph:
    """Captures the work of a `with` block. As on a chip, it first waits for the device and empties the cache."""

    def __init__(
        self,
        npu_graph: NPUGraph,
        pool: Pool | None = None,
        stream: torch.Stream | None = None,
        auto_dispatch_capture: bool = False,
        capture_error_mode: str = "global",
    ) -> None:
        """`auto_dispatch_capture` concerns only the vendor's operators."""
        if stream is None:
            device = devices.current_device()
            stream = _capture_streams[device] = _capture_streams.get(device) or streams.Stream()
        self._graph, self._pool, self._stream, self._mode = npu_graph, pool, stream, capture_error_mode
        self._on_stream = contextlib.ExitStack()

    def __enter__(self) -> None:
        devices.synchronize()
        callbacks.empty_cache()
        with contextlib.ExitStack() as stack:
            stack.enter_context(streams.stream(self._stream))
            self._graph.capture_begin(self._pool, self._mode)
            self._on_stream = stack.pop_all()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        with self._on_stream:
            try:
                self._graph.capture_end()
            except AclError:
                if error is None:  # or else that is the cause
                    raise


class ExternalEvent:
    """Its records and waits reach into and out of graphs. A wait blocks until there is a record."""

    def __init__(self) -> None:
        self._made: tuple[Backing, handles.Event] | None = None

    def _handle(self, runtime: Runtime) -> handles.Event:
        self._made = self._made or (places.current(), runtime.aclrtCreateEventWithFlag(runtime.ACL_EVENT_EXTERNAL))
        backing, handle = self._made
        backing.require_current("this ExternalEvent")
        return handle

    def record(self, stream: torch.Stream | None = None) -> None:
        with _calling_on(stream) as (runtime, handle):
            runtime.aclrtRecordEvent(self._handle(runtime), handle)

    def wait(self, stream: torch.Stream | None = None) -> None:
        with _calling_on(stream) as (runtime, handle):
            runtime.aclrtStreamWaitEvent(handle, self._handle(runtime))

    def reset(self, stream: torch.Stream | None = None) -> None:
        with _calling_on(stream) as (runtime, handle):
            runtime.aclrtResetEvent(self._handle(runtime), handle)

    def __del__(self) -> None:
        if self._made:
            backing, handle = self._made
            backing.dead.append(handle)


def graph_task_group_begin(stream: torch.Stream) -> None:
    with _calling_on(stream) as (runtime, handle):
        runtime.aclmdlRICaptureTaskGrpBegin(handle)


def graph_task_group_end(stream: torch.Stream) -> handles.TaskGroup:
    with _calling_on(stream) as (runtime, handle):
        return runtime.aclmdlRICaptureTaskGrpEnd(handle)


def graph_task_update_begin(stream: torch.Stream, handle: handles.TaskGroup) -> None:
    with _calling_on(stream) as (runtime, own):
        runtime.aclmdlRICaptureTaskUpdateBegin(own, handle)


def graph_task_update_end(stream: torch.Stream) -> None:
    with _calling_on(stream) as (runtime, handle):
        runtime.aclmdlRICaptureTaskUpdateEnd(handle)
