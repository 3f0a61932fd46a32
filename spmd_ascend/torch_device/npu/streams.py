"""Streams and events. They are torch's own, with the names and the arguments that torch_npu adds."""

from __future__ import annotations

from typing import Self

import torch

from spmd_ascend.torch_device import adapter, callbacks
from spmd_ascend.torch_device.npu import devices
from spmd_ascend.torch_device.npu.devices import DeviceLike
from spmd_ascend.torch_device.places import DEFAULT_STREAM, StreamKey

_DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1.value


class Event(torch.Event):
    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> Self:
        if interprocess:
            raise NotImplementedError("torch.npu.Event(interprocess=True) is not emulated")
        event: Self = super().__new__(cls, "npu", enable_timing=enable_timing, blocking=blocking)
        return event

    def elapsed_time(self, end_event: torch.Event) -> float:
        """In milliseconds. torch's own method refuses an event of a subclass."""
        if not isinstance(end_event, torch.Event) or end_event.device.type != "npu":
            raise TypeError(f"this needs an event of the npu, and was given {end_event!r}")
        if not self.event_id or not end_event.event_id:
            raise RuntimeError("both events must have been recorded")
        event_of = adapter.native().event_of
        return callbacks.elapsed_time(event_of(self.event_id), event_of(end_event.event_id))


class Stream(torch.Stream):
    def __new__(cls, device: DeviceLike = None, priority: int = 0, **identity: int) -> Self:
        """`identity` names a stream that exists, by its stream_id, device_index and device_type."""
        stream: Self
        if identity:
            stream = super().__new__(cls, **identity)
        else:
            stream = super().__new__(cls, torch.device("npu", devices.index_of(device)), priority=priority)
        return stream

    @property
    def npu_stream(self) -> int:
        """The aclrtStream, on the current runtime."""
        return callbacks.stream_handle(key_of(self))

    @property
    def priority(self) -> int:
        return callbacks.priority_of(self.stream_id)

    def wait_event(self, event: torch.Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: torch.Stream) -> None:
        self.wait_event(stream.record_event())

    def record_event(self, event: torch.Event | None = None) -> torch.Event:
        event = Event() if event is None else event
        event.record(self)
        return event


def key_of(stream: torch.Stream | None) -> StreamKey:
    """None means the current stream."""
    stream = current_stream() if stream is None else stream
    if not isinstance(stream, torch.Stream) or stream.device.type != "npu":
        raise TypeError(f"this needs a stream of the npu, and was given {stream!r}")
    return stream.device_index, stream.stream_id


def _stream(device_index: int, stream_id: int) -> Stream:
    return Stream(stream_id=stream_id, device_index=device_index, device_type=_DEVICE_TYPE)


def default_stream(device: DeviceLike = None) -> Stream:
    return _stream(devices.index_of(device), DEFAULT_STREAM)


def current_stream(device: DeviceLike = None) -> Stream:
    index = devices.index_of(device)
    return _stream(index, adapter.native().current_stream(index))


def set_stream(stream: torch.Stream | None) -> None:
    """Its device becomes the current one too."""
    if stream is not None:
        torch.accelerator.set_stream(_stream(*key_of(stream)))


class StreamContext:
    """Makes that stream and its device the current ones within a `with` block. With None it does nothing."""

    def __init__(self, stream: torch.Stream | None) -> None:
        self.stream = stream
        self._earlier: list[tuple[Stream, Stream]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            self._earlier.append((current_stream(key_of(self.stream)[0]), current_stream()))
            set_stream(self.stream)

    def __exit__(self, *_error: object) -> None:
        if self.stream is not None:
            on_its_device, on_the_current_device = self._earlier.pop()
            set_stream(on_its_device)
            set_stream(on_the_current_device)


def stream(stream: torch.Stream | None) -> StreamContext:
    return StreamContext(stream)
