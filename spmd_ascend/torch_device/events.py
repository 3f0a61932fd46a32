"""torch's events, each of which is an aclrt event on the Runtime and the device of its latest record."""

from __future__ import annotations

from spmd_ascend.bindings import handles
from spmd_ascend.torch_device import places
from spmd_ascend.torch_device.places import Backing, StreamKey


class Event:
    """The adapter makes one at the first record. If its Runtime has closed, then all that it waited for is over."""

    def __init__(self, is_timed: bool) -> None:
        self._is_timed = is_timed
        self._made: tuple[Backing, handles.Event] | None = None

    def record(self, key: StreamKey) -> None:
        backing = places.current()
        runtime, stream = backing.runtime, backing.stream(key)
        with backing.calls.on_device_of(stream):
            if self._made is None or self._made[0] is not backing:
                self.release()
                backing.destroy_dead()
                flags = runtime.ACL_EVENT_SYNC | (runtime.ACL_EVENT_TIME_LINE if self._is_timed else 0)
                self._made = backing, runtime.aclrtCreateEventExWithFlag(flags)
            runtime.aclrtRecordEvent(self._made[1], stream)

    def block(self, key: StreamKey) -> None:
        if made := self._if_open():
            backing, handle = made
            backing.require_current("this event")
            backing.calls.wait_event(backing.stream(key), handle)

    def query(self) -> bool:
        if made := self._if_open():
            backing, handle = made
            return bool(backing.runtime.aclrtQueryEventStatus(handle))
        return True

    def synchronize(self) -> None:
        if made := self._if_open():
            backing, handle = made
            backing.runtime.aclrtSynchronizeEvent(handle)

    def milliseconds_until(self, end: Event) -> float:
        if self._made is None or end._made is None:
            raise RuntimeError("both events must have been recorded")
        if not (self._is_timed and end._is_timed):
            raise RuntimeError("both events must have been made with enable_timing=True")
        for backing, _ in (self._made, end._made):
            backing.require_current("this event")
        return backing.runtime.aclrtEventElapsedTime(self._made[1], end._made[1])

    def release(self) -> None:
        made, self._made = self._if_open(), None
        if made:
            backing, handle = made
            backing.dead.append(handle)

    def _if_open(self) -> tuple[Backing, handles.Event] | None:
        return self._made if self._made and self._made[0].is_open else None
