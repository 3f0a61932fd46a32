"""Carries NumPy arguments to GM and back for one launch.

Only the elements that the kernel changed are copied back, so what others store in the array meanwhile is kept. That is
found by comparison and not from the parameter's type, as kernels cast `const` away. Launches of one runtime that share
an array take turns, so that each sees the other's stores, as it would if the array were in GM.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from host_runtime import interrupts
from host_runtime.gm.memory import Rows
from host_runtime.host import Host
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream
from host_runtime.streams.waiters import Waiter
from spmd_ascend.bindings.arguments import Arguments, ArrayArgument

_LOCAL_PART_BYTES = 256 << 10
"""Compared at a time, which fits the processor's cache."""

_REMOTE_PART_BYTES = 32 << 20


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A view of a contiguous array."""
    return np.asarray(array).reshape(-1).view(np.uint8)


@dataclass
class _Span:
    """Host memory that one or more arguments cover."""

    start: int
    end: int
    members: list[tuple[int, ArrayArgument]]

    @property
    def is_input(self) -> bool:
        return all(argument.const or not argument.array.flags.writeable for _, argument in self.members)

    def conflicts_with(self, other: _Span) -> bool:
        return self.start < other.end and other.start < self.end and not (self.is_input and other.is_input)


def _spans(arrays: Sequence[ArrayArgument]) -> list[_Span]:
    """They are in the order of the parameters, because the host's addresses differ from run to run."""
    spans: list[_Span] = []
    with_starts = [(argument.array.ctypes.data, argument) for argument in arrays]
    for start, argument in sorted(with_starts, key=lambda pair: pair[0]):
        if not spans or start >= spans[-1].end:
            spans.append(_Span(start, start, []))
        spans[-1].end = max(spans[-1].end, start + argument.array.nbytes)
        spans[-1].members.append((start - spans[-1].start, argument))
    return sorted(spans, key=lambda span: min(argument.offset for _, argument in span.members))


class _Staged(NamedTuple):
    argument: ArrayArgument
    address: int
    sent: NDArray[np.uint8]


class _ArrayWaiter(Waiter):
    """Waits for the launches that have the same arrays in GM."""

    def __init__(self, call: Call, staging: Staging) -> None:
        super().__init__(call)
        self._staging = staging

    def reached(self) -> bool:
        return not self._staging.conflicting()

    def streams(self) -> Sequence[Stream]:
        return [other.stream for other in self._staging.conflicting()]


class Staging:
    """Arrays that overlap on the host overlap in GM too, so a kernel can work in place.

    `in_flight` is the runtime's list of the stagings whose arrays are now in GM.
    """

    def __init__(self, host: Host, stream: Stream, arguments: Arguments, in_flight: list[Staging]) -> None:
        self._host, self.stream, self._arguments, self._in_flight = host, stream, arguments, in_flight
        self._spans = _spans(arguments.arrays)
        self._allocations: list[int] = []
        self._staged: list[_Staged] = []
        self._task_number = 0

    def conflicting(self) -> list[Staging]:
        """The other launches that have one of these arrays in GM, where either launch may write it.

        A launch that can make no progress does not count, as it may be waiting for this one.
        """
        is_still = self._host.scheduler.is_still
        return [
            other
            for other in self._in_flight
            if any(own.conflicts_with(theirs) for own in self._spans for theirs in other._spans)
            and (not is_still or other.stream.has_passed(other._task_number))
        ]

    def copy_in(self) -> None:
        """The launch must be queued next, before the lock is let go."""
        host = self._host
        while self.conflicting():
            host.scheduler.wait(_ArrayWaiter(host.contexts.thread.call, self))
        self._in_flight.append(self)
        self._task_number = self.stream.submitted + 1
        for span in self._spans:
            self._allocations.append(host.allocator.aclrtMalloc(max(span.end - span.start, 1)))
            for offset, argument in span.members:
                address = self._allocations[-1] + offset
                self._arguments.set_address(argument.offset, address)
                if size := argument.array.nbytes:
                    sent = as_bytes(argument.array).copy()
                    host.memory.upload(address, sent.data, Rows(size))
                    self._staged.append(_Staged(argument, address, sent))
                    if host.checker:
                        host.checker.staged(address, size)

    def copy_back(self, kernel: str, expects_array: Callable[[int, Any], None]) -> None:
        scheduler, call = self._host.scheduler, self._host.contexts.thread.call
        refused = []
        for staged in self._staged:
            argument, changed = staged.argument, self._merge(staged)
            if changed or not argument.const:
                expects_array(staged.address, argument.array.dtype)
                scheduler.copied_back(call, self._host.process.submissions, staged.address, Rows(len(staged.sent)))
            if changed and not argument.array.flags.writeable:
                refused.append(staged)
        for argument, address, sent in refused:
            # A writable argument over the same memory may have brought the stores back.
            if not np.array_equal(as_bytes(argument.array), self._host.memory.read(address, len(sent))):
                raise ValueError(f"{kernel} wrote to '{argument.name}', and the array for it is read-only")

    def _merge(self, staged: _Staged) -> bool:
        """Stores what the kernel changed, if the array is writable. Returns whether it changed anything."""
        memory, array = self._host.memory, staged.argument.array
        is_word = array.itemsize in (2, 4, 8) and not array.dtype.fields
        unit = np.dtype(f"u{array.itemsize if is_word else 1}")
        step = _LOCAL_PART_BYTES if memory.gm_is_here else _REMOTE_PART_BYTES
        target, has_changed = as_bytes(array), False
        for start in range(0, array.nbytes, step):
            before = staged.sent[start : start + step]
            after = np.frombuffer(memory.read(staged.address + start, len(before)), unit)
            changed = after != before.view(unit)
            if changed.any():
                has_changed = True
                if array.flags.writeable:
                    np.copyto(target[start : start + step].view(unit), after, where=changed)
        return has_changed

    def close(self) -> None:
        if self in self._in_flight:
            self._in_flight.remove(self)
        with interrupts.cleaning_up():
            if not self._host.closed:
                for address in self._allocations:
                    self._host.allocator.aclrtFree(address)
        if self._host.scheduler.waiters:
            self._host.scheduler.nudge()
