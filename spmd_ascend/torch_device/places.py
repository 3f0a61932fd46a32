"""Where torch's streams and tensors are: on which Runtime, and under which handles.

A process may open one Runtime after another. torch's streams are only numbers, and each Runtime makes its own on first
use. A tensor belongs to the Runtime that was current when it was made.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Iterable

import torch

from spmd_ascend.bindings import open_runtimes
from spmd_ascend.bindings.handles import Event, Graph, Stream
from spmd_ascend.bindings.tensor_calls import TensorCalls
from spmd_ascend.libraries import attachments
from spmd_ascend.torch_device import adapter

StreamKey = tuple[int, int]
"""A device's index, and the id of one of torch's streams on it."""

DEFAULT_STREAM = 0


class Backing:
    """What one Runtime holds for torch."""

    def __init__(self, attachment: attachments.Attachment) -> None:
        self.attachment, self.runtime, self.calls = attachment, attachment.runtime, attachment.tensors
        self.dead: deque[Event | Graph] = deque()
        """A destructor may run while its thread holds the runtime's lock, so it only adds its handle here."""
        self._streams: dict[StreamKey, Stream] = {}
        self._thread = threading.local()
        self._process = os.getpid()

    @property
    def is_open(self) -> bool:
        return self.attachment.is_open

    def stream(self, key: StreamKey) -> Stream:
        if key not in self._streams:
            device, number = key
            label = "torch's default stream" if number == DEFAULT_STREAM else f"torch's stream {number}"
            label += f" on device {device}" if device else ""
            self._streams.setdefault(key, self.calls.create_stream(device, label))
        return self._streams[key]

    def is_capturing(self, key: StreamKey) -> bool:
        return key in self._streams and self.calls.is_capturing(self._streams[key])

    def follow_device(self, index: int) -> None:
        """Gives this thread's aclrt calls the device that torch has."""
        if getattr(self._thread, "device", 0) != index:
            self.calls.set_device(index)
            self._thread.device = index

    def destroy_dead(self) -> None:
        """A graph that is still being replayed stays for a later call."""
        for _ in range(len(self.dead)):
            try:
                handle = self.dead.popleft()
            except IndexError:  # another thread has taken the last
                return
            if isinstance(handle, Event):
                self.runtime.aclrtDestroyEvent(handle)
            elif self._is_being_replayed(handle):
                self.dead.append(handle)
            else:
                self.runtime.aclmdlRIDestroy(handle)

    def _is_being_replayed(self, graph: Graph) -> bool:
        with self.runtime._locked() as host:
            return bool(host.graphs.graph(graph.handle).unfinished_replays)

    def require_current(self, what: str) -> None:
        """`what` belongs to this Runtime, and is about to be used."""
        if os.getpid() != self._process:
            raise RuntimeError(f"{what} belongs to the parent of this forked process: make it in the child")
        if not self.is_open:
            raise RuntimeError(f"{what} belongs to a Runtime that has been closed: use it before that Runtime ends")
        if open_runtimes.find() is not self.runtime:
            raise RuntimeError(f"{what} belongs to another Runtime than the current one: make it inside this one")


class Block:
    """The memory of one storage. The adapter keeps this object until the storage dies."""

    __slots__ = ("address", "backing", "is_live")

    def __init__(self, backing: Backing, address: int) -> None:
        self.backing, self.address, self.is_live = backing, address, True

    def release(self) -> None:
        """It is called again if a signal interrupts it."""
        if self.is_live:
            self.is_live = False
            self.backing.calls.free(self.address)


_backings: dict[object, Backing] = {}
"""By their Runtimes."""


def current(device_index: int | None = None) -> Backing:
    """It starts the process's own runtime, if the caller has no other.

    The thread's aclrt calls get torch's current device, or the one that is about to become that.
    """
    attachment = attachments.current()
    backing = _backings.get(attachment.runtime)
    if backing is None:
        for earlier in list(_backings.values()):
            if not earlier.is_open:
                _backings.pop(earlier.runtime, None)
        backing = _backings.setdefault(attachment.runtime, Backing(attachment))
    backing.follow_device(adapter.native().current_device() if device_index is None else device_index)
    return backing


def in_use() -> Backing | None:
    """That of the current Runtime, if torch has used it. This is for questions, which must start no runtime."""
    return _backings.get(open_runtimes.find())


def current_stream(device_index: int) -> Stream:
    return current().stream((device_index, adapter.native().current_stream(device_index)))


def calls_for(tensors: Iterable[torch.Tensor]) -> TensorCalls:
    """Those of the current Runtime, which must be that of each npu tensor."""
    block_of = adapter.native().block_of
    for tensor in tensors:
        if not tensor.is_cpu and (block := block_of(tensor._cdata)):
            block.backing.require_current("this npu tensor")
    return current().calls
